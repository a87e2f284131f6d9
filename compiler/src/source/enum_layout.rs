//! Finds how rustc laid out an enum, which stable Rust will not say, by looking at a value of each variant.
//!
//! rustc either puts a tag at offset zero, or keeps one variant untagged and gives the others values that one of its
//! fields, the niche, can never hold.

use std::mem::MaybeUninit;
use std::rc::Rc;

use falx_syntax::Primitive;

use super::layout::{number_in, scalar_of};
use super::{Definition, DeviceType, Layout, LayoutKind, Tag, Words};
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
        let Definition::Enum(variants) = *self.definition else { unreachable!("only enums ask") };
        let samples: Vec<T> = (0..variants.len() as u64)
            .map(|index| T::decode(&mut Words { words: &[index], ..Words::default() }))
            .collect();
        let records: Vec<_> = std::iter::zip(variants, &samples)
            .map(|(variant, sample)| Rc::new(Layout::record::<T>(variant.names, (self.fields)(sample))))
            .collect();
        let bytes: Vec<_> = samples.iter().map(frozen_bytes).collect();
        let tag = if variants.len() == 1 {
            Some(Tag { offset: 0, scalar: Scalar::I8, codes: vec![None] })
        } else if records.iter().any(|record| has_field_at_start(record)) {
            self.niche_tag(&records, &bytes)
        } else {
            leading_tag(&bytes)
        };
        Layout::of::<T>(match tag {
            Some(tag) => LayoutKind::Enum(variants, tag, records),
            None => LayoutKind::Unreadable(format!(
                "the layout of `{}` is of a kind that Falx does not know; give the enum `#[repr(u8)]`",
                std::any::type_name::<T>()
            )),
        })
    }

    /// A tagged variant's fields lie around the niche, so only the untagged one has a scalar that passes the test.
    fn niche_tag(&self, records: &[Rc<Layout>], samples: &[Vec<u8>]) -> Option<Tag> {
        records.iter().enumerate().find_map(|(untagged, record)| {
            let mut niches = Vec::new();
            collect_niches(record, 0, &mut niches);
            let (offset, scalar) = niches.into_iter().find(|&(offset, scalar)| {
                // The true niche alone turns the untagged sample into each other variant.
                let span = offset..offset + scalar.size() as usize;
                samples.iter().enumerate().all(|(index, sample)| {
                    let mut changed = samples[untagged].clone();
                    changed[span.clone()].copy_from_slice(&sample[span.clone()]);
                    self.holds_variant(&changed, index)
                })
            })?;
            let codes = codes_at(offset, scalar, samples).into_iter().enumerate();
            Some(Tag {
                offset,
                scalar,
                codes: codes.map(|(index, code)| (index != untagged).then_some(code)).collect(),
            })
        })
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

/// The narrowest start of the samples that differs in each. It cannot reach past the true tag, which does.
fn leading_tag(samples: &[Vec<u8>]) -> Option<Tag> {
    let widths = [Scalar::I8, Scalar::I16, Scalar::I32, Scalar::I64, Scalar::I128];
    widths.into_iter().take_while(|scalar| scalar.size() as usize <= samples[0].len()).find_map(|scalar| {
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

/// Lists the scalars in a type that have invalid values.
fn collect_niches(layout: &Layout, offset: usize, niches: &mut Vec<(usize, Scalar)>) {
    match &layout.kind {
        LayoutKind::Primitive(Primitive::Bool) => niches.push((offset, Scalar::I8)),
        LayoutKind::Primitive(Primitive::Char) => niches.push((offset, scalar_of(Primitive::Char))),
        LayoutKind::Primitive(_) | LayoutKind::Array(_, 0) | LayoutKind::Unreadable(_) => {}
        LayoutKind::Record(_, fields) => {
            fields.iter().for_each(|(at, field)| collect_niches(field, offset + at, niches))
        }
        LayoutKind::Array(element, _) => collect_niches(element, offset, niches),
        LayoutKind::Enum(_, tag, _) if tag.is_stored() => niches.push((offset + tag.offset, tag.scalar)),
        LayoutKind::Enum(.., variants) => collect_niches(&variants[0], offset, niches),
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
