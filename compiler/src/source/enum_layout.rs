//! Finds how rustc laid out an enum, which stable Rust will not say, by looking at a value of each variant.
//!
//! rustc either puts a tag at offset zero, or keeps one variant untagged and gives the others values that one of its
//! fields, the niche, can never hold.

use std::mem::MaybeUninit;
use std::rc::Rc;

use falx_syntax::Primitive;

use super::layout::{number_in, scalar_of};
use super::{Definition, DeviceType, Layout, LayoutKind, Names, Tag, Words};
use crate::ir::Scalar;

/// What an enum must tell for its layout to be found.
pub struct EnumLayout<T> {
    /// Its variants.
    pub definition: &'static Definition,
    /// The offsets and layouts of a value's fields.
    pub fields: fn(&T) -> Vec<(usize, Layout)>,
    /// Whether a value is the variant of this index. It reads the tag alone, which must be valid.
    pub is_variant: unsafe fn(*const T, usize) -> bool,
}

impl<T: DeviceType> EnumLayout<T> {
    /// Finds the layout.
    pub fn discover(&self) -> Layout {
        let sample = |index, names| {
            let value = T::decode(&mut Words::of(&[index]));
            (Layout::record::<T>(names, (self.fields)(&value)), frozen_bytes(&value))
        };
        let holds_variant = |bytes: &[u8], index| self.holds_variant(bytes, index);
        Layout::of::<T>(discover(std::any::type_name::<T>(), self.definition, &sample, &holds_variant))
    }

    fn holds_variant(&self, bytes: &[u8], index: usize) -> bool {
        let mut value = MaybeUninit::<T>::uninit();
        // SAFETY: `bytes` has the size of `T`. Its tag is that of one sample or another, since a niche is a whole
        // scalar of the variant that has it.
        unsafe {
            value.as_mut_ptr().cast::<u8>().copy_from_nonoverlapping(bytes.as_ptr(), bytes.len());
            (self.is_variant)(value.as_ptr(), index)
        }
    }
}

type VariantTest<'a> = &'a dyn Fn(&[u8], usize) -> bool;

/// Not generic, so that it is compiled once and not for each of a user's types.
fn discover(
    type_name: &str,
    definition: &'static Definition,
    sample: &dyn Fn(u64, Names) -> (Layout, Vec<u8>),
    holds_variant: VariantTest<'_>,
) -> LayoutKind {
    let Definition::Enum(variants) = *definition else { unreachable!("only enums ask") };
    let samples = (0..).zip(variants).map(|(index, variant)| sample(index, variant.names));
    let (records, bytes): (Vec<_>, Vec<_>) = samples.map(|(record, bytes)| (Rc::new(record), bytes)).unzip();
    let tag = if variants.len() == 1 {
        Some(Tag { offset: 0, scalar: Scalar::I8, codes: vec![None] })
    } else if records.iter().any(|record| has_field_at_start(record)) {
        niche_tag(&records, &bytes, holds_variant)
    } else {
        leading_tag(&bytes)
    };
    match tag {
        Some(tag) => LayoutKind::Enum(variants, tag, records),
        None => LayoutKind::Unreadable(format!(
            "the layout of `{type_name}` is of a kind that Falx does not know; give the enum `#[repr(u8)]`"
        )),
    }
}

/// A tagged variant's fields lie around the niche, so only the untagged one has a scalar that passes the test.
fn niche_tag(records: &[Rc<Layout>], samples: &[Vec<u8>], holds_variant: VariantTest<'_>) -> Option<Tag> {
    records.iter().enumerate().find_map(|(untagged, record)| {
        niches_in(record, 0).into_iter().find_map(|Niche { offset, scalar, taken }| {
            let codes = codes_at(offset, scalar, samples).into_iter().enumerate();
            let codes: Vec<_> = codes.map(|(index, code)| (index != untagged).then_some(code)).collect();
            let is_taken = |code: &u128| taken.iter().any(|(known, width)| (code ^ known) << (128 - width.bits()) == 0);
            // The true niche alone turns the untagged sample into each other variant.
            let span = offset..offset + scalar.size() as usize;
            let converts = |(index, sample): (usize, &Vec<u8>)| {
                let mut changed = samples[untagged].clone();
                changed[span.clone()].copy_from_slice(&sample[span.clone()]);
                holds_variant(&changed, index)
            };
            let is_niche = !codes.iter().flatten().any(is_taken) && samples.iter().enumerate().all(converts);
            is_niche.then_some(Tag { offset, scalar, codes })
        })
    })
}

/// The widths that a tag could have in this many bytes, from the narrowest.
fn widths(size: usize) -> impl Iterator<Item = Scalar> {
    let all = [Scalar::I8, Scalar::I16, Scalar::I32, Scalar::I64, Scalar::I128];
    all.into_iter().take_while(move |scalar| scalar.size() as usize <= size)
}

/// The narrowest start of the samples that differs in each. It cannot reach past the true tag, which does.
fn leading_tag(samples: &[Vec<u8>]) -> Option<Tag> {
    widths(samples[0].len()).find_map(|scalar| {
        let codes = codes_at(0, scalar, samples);
        let distinct = codes.iter().collect::<rustc_hash::FxHashSet<_>>().len() == codes.len();
        distinct.then(|| Tag { offset: 0, scalar, codes: codes.into_iter().map(Some).collect() })
    })
}

fn codes_at(offset: usize, scalar: Scalar, samples: &[Vec<u8>]) -> Vec<u128> {
    samples.iter().map(|sample| number_in(&sample[offset..][..scalar.size() as usize])).collect()
}

fn has_field_at_start(record: &Layout) -> bool {
    matches!(&record.kind, LayoutKind::Record(_, fields) if fields.iter().any(|(at, field)| *at == 0 && field.size > 0))
}

/// A scalar that has invalid values, or the start of one.
struct Niche {
    offset: usize,
    scalar: Scalar,
    /// The codes that inner enums give their variants, each with the width that is known of it.
    taken: Vec<(u128, Scalar)>,
}

fn niches_in(layout: &Layout, offset: usize) -> Vec<Niche> {
    let plain = |scalar| vec![Niche { offset, scalar, taken: Vec::new() }];
    match &layout.kind {
        LayoutKind::Primitive(Primitive::Bool) => plain(Scalar::I8),
        LayoutKind::Primitive(Primitive::Char) => plain(scalar_of(Primitive::Char)),
        LayoutKind::Primitive(_) | LayoutKind::Array(_, 0) | LayoutKind::Unreadable(_) => Vec::new(),
        LayoutKind::Record(_, fields) => fields.iter().flat_map(|(at, field)| niches_in(field, offset + at)).collect(),
        LayoutKind::Array(element, _) => niches_in(element, offset),
        LayoutKind::Enum(variants, tag, records) => match tag.codes.iter().position(Option::is_none) {
            Some(untagged) => {
                let mut niches = niches_in(&records[untagged], offset);
                for niche in niches.iter_mut().filter(|niche| niche.offset == offset + tag.offset) {
                    niche.taken.extend(tag.codes.iter().flatten().map(|&code| (code, tag.scalar)));
                }
                niches
            }
            // A leading tag holds the discriminant, and may be wider than its own variants show.
            None => widths(layout.size)
                .map(|scalar| {
                    let taken = variants.iter().map(|it| (it.discriminant.cast_unsigned(), scalar)).collect();
                    Niche { offset, scalar, taken }
                })
                .collect(),
        },
    }
}

/// A value's bytes, with whatever its padding happens to hold.
fn frozen_bytes<T>(value: &T) -> Vec<u8> {
    let mut bytes = vec![0; size_of::<T>()];
    // SAFETY: both ranges are valid for that many bytes. Rust may not read padding, but assembly may, and what it
    // writes is initialised.
    unsafe {
        std::arch::asm!(
            "rep movsb",
            inout("rcx") bytes.len() => _,
            inout("rsi") std::ptr::from_ref(value) => _,
            inout("rdi") bytes.as_mut_ptr() => _,
            options(nostack, preserves_flags),
        );
    }
    bytes
}
