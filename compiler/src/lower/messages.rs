//! Panics and prints. The device sends a site and some words, and the host does the formatting.

use std::sync::Arc;

use cranelift_entity::PrimaryMap;
use falx_syntax::Message;

use super::value::Value;
use super::{Flow, Lowering, Stop};
use crate::ir::{self, Binary, Cast, Compare, Exit, Op, Report, Scalar, Site, Values};
use crate::source::{Answer, Layout, LayoutKind, Words, word_count};
use crate::{Location, MAX_PANIC_WORDS};

/// The most words that the arguments of one print may take.
const MAX_PRINT_WORDS: usize = 1024;

enum Text {
    Fixed(String),
    Formatted(fn(&mut Words<'_>) -> String),
}

#[derive(Default)]
pub(super) struct Messages {
    sites: PrimaryMap<Site, (Location, Text)>,
    /// The kernel's strings. On the device a `&str` is an index into these.
    strings: Vec<String>,
}

impl Messages {
    pub fn start_pass(&mut self) {
        self.sites.clear();
    }

    pub fn add(&mut self, location: Location, text: String) -> Site {
        self.sites.push((location, Text::Fixed(text)))
    }

    pub fn location(&self, site: Site) -> &Location {
        &self.sites[site].0
    }

    pub fn intern(&mut self, text: &str) -> u32 {
        let index = self.strings.iter().position(|known| known == text).unwrap_or_else(|| {
            self.strings.push(text.to_owned());
            self.strings.len() - 1
        });
        index as u32
    }

    pub fn text(&self, index: usize) -> &str {
        &self.strings[index]
    }

    pub fn finish(self) -> PrimaryMap<Site, crate::Message> {
        let strings: Arc<[String]> = self.strings.into();
        let messages = self.sites.into_iter().map(|(_, (location, text))| {
            let strings = strings.clone();
            let render = move |words: &[u64]| match &text {
                Text::Fixed(text) => text.clone(),
                Text::Formatted(format) => format(&mut Words { words, texts: &strings }),
            };
            crate::Message { location, render: Box::new(render) }
        });
        messages.collect()
    }
}

impl<'a> Lowering<'a> {
    fn report(&mut self, text: Text, words: Values) -> Report {
        Report { site: self.messages.sites.push((self.location(), text)), words }
    }

    /// Notes where the operation that follows stands in the source.
    pub(super) fn mark_source(&mut self) {
        let site = self.messages.add(self.location(), String::new());
        self.ir().push(Op::At(site), Values::new());
    }

    fn stop<T>(&mut self, report: Report) -> Flow<T> {
        self.ir().exit(Exit::Panic(report));
        Err(Stop::Diverged)
    }

    /// Ends code that rustc has proved dead. It panics, so that a fault in that reasoning could harm nothing.
    pub(super) fn unreachable<T>(&mut self) -> Flow<T> {
        let report = self.report(Text::Fixed("internal error: entered unreachable code".into()), Values::new());
        self.stop(report)
    }

    fn check(&mut self, condition: ir::Value, text: impl FnOnce() -> Text, words: Values) -> Flow<()> {
        if self.known(condition) == Some(1) {
            return Ok(());
        }
        let report = self.report(text(), words);
        if self.known(condition) == Some(0) {
            return self.stop(report);
        }
        self.ir().assert(condition, report);
        Ok(())
    }

    pub(super) fn panic_if(&mut self, fails: ir::Value, text: &str) -> Flow<()> {
        let holds = self.ir().not(fails);
        self.check(holds, || Text::Fixed(text.to_owned()), Values::new())
    }

    pub(super) fn check_index(&mut self, index: ir::Value, length: ir::Value) -> Flow<()> {
        let is_inside = self.ir().compare(Compare::UnsignedLess, index, length);
        let format = |words: &mut Words<'_>| {
            format!("index out of bounds: the len is {} but the index is {}", words.word(), words.word())
        };
        self.check(is_inside, || Text::Formatted(format), Values::from_slice(&[length, index]))
    }

    pub(super) fn panic(&mut self, message: &'a Message) -> Flow<Value<'a>> {
        let report = self.message(message, MAX_PANIC_WORDS)?;
        self.stop(report)
    }

    pub(super) fn print(&mut self, message: &'a Message) -> Flow<Value<'a>> {
        let report = self.message(message, MAX_PRINT_WORDS)?;
        self.ir().push(Op::Print(report), Values::new());
        Ok(Value::unit())
    }

    fn message(&mut self, message: &'a Message, limit: usize) -> Flow<Report> {
        let (probe, arguments) = match message {
            Message::Fixed(text) => return Ok(self.report(Text::Fixed(text.clone()), Values::new())),
            Message::Formatted(probe, arguments) => (probe, arguments),
        };
        let Answer::Format(layouts, format) = self.answer(*probe) else { return self.mismatch("a format") };
        let count = layouts.iter().map(word_count).fold(0, usize::saturating_add);
        if count > limit {
            return self.refuse(format!("this message formats {count} numbers, and the limit is {limit}"));
        }
        let mut words = Values::new();
        for (argument, layout) in std::iter::zip(self.values(arguments)?, &layouts) {
            let value = self.coerce(argument, 0)?;
            self.push_words(value, layout, &mut words)?;
        }
        Ok(self.report(Text::Formatted(format), words))
    }

    /// Appends what `DeviceType::decode` reads.
    fn push_words(&mut self, value: Value<'a>, layout: &Layout, words: &mut Values) -> Flow<()> {
        match (value, &layout.kind) {
            (Value::Scalar(_, value), LayoutKind::Primitive(_)) => self.push_scalar(value, words),
            (Value::Record(_, fields), LayoutKind::Record(_, layouts)) => {
                for (field, (_, layout)) in std::iter::zip(fields, layouts) {
                    self.push_words(field, layout, words)?;
                }
            }
            (Value::Array(array), LayoutKind::Array(layout, _)) => {
                for element in self.elements_of(array)? {
                    self.push_words(element, layout, words)?;
                }
            }
            (Value::Enum(_, tag, payloads), LayoutKind::Enum(.., layouts)) => {
                self.push_scalar(tag, words);
                for (payload, layout) in std::iter::zip(payloads, layouts) {
                    match payload {
                        Some(payload) => self.push_words(payload, layout, words)?,
                        None => words.extend(std::iter::repeat_n(self.ir().index(0), word_count(layout))),
                    }
                }
            }
            (_, LayoutKind::Unreadable(reason)) => return self.refuse(reason),
            _ => return self.mismatch("a value that can be formatted"),
        }
        Ok(())
    }

    fn push_scalar(&mut self, value: ir::Value, words: &mut Values) {
        let ir = self.ir();
        let ty = ir.kernel.type_of(value).scalar;
        let bits = ir.cast(Cast::Bits, value, ty.to_integer());
        words.push(ir.resize(bits, false, Scalar::I64));
        if ty == Scalar::I128 {
            let half = ir.constant(ty, 64);
            let high = ir.binary(Binary::UnsignedShr, bits, half);
            words.push(ir.resize(high, false, Scalar::I64));
        }
    }
}
