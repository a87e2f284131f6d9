//! Types as rustc lays them out.

use std::rc::Rc;

use falx_syntax::Primitive;

use super::DeviceType;
use crate::ir::Scalar;

/// The names of a record's fields, in order of declaration. Empty where they are numbered.
pub type Names = &'static [&'static str];

/// A struct or an enum, whatever its generic arguments.
#[derive(Debug)]
pub enum Definition {
    /// A struct's fields.
    Struct(Names),
    /// An enum's variants, in order of declaration.
    Enum(&'static [Variant]),
}

/// One variant of an enum.
#[derive(Debug)]
pub struct Variant {
    /// Its name.
    pub name: &'static str,
    /// Its fields.
    pub names: Names,
    /// What `as` gives for it, if the enum can be cast.
    pub discriminant: i128,
}

/// A type's size and parts.
#[derive(Debug)]
pub struct Layout {
    /// `size_of`.
    pub size: usize,
    /// `align_of`.
    pub align: usize,
    /// The parts.
    pub kind: LayoutKind,
}

/// What a type is made of.
#[derive(Debug)]
pub enum LayoutKind {
    /// One scalar.
    Primitive(Primitive),
    /// A struct or a tuple: each field with its offset.
    Record(Names, Vec<(usize, Rc<Layout>)>),
    /// An element and a length.
    Array(Rc<Layout>, usize),
    /// A record for each variant, with offsets from the start of the enum.
    Enum(&'static [Variant], Tag, Vec<Rc<Layout>>),
    /// A type that cannot be read from memory, and why.
    Unreadable(String),
}

/// The bytes that tell an enum's variants apart.
#[derive(Clone, Debug)]
pub struct Tag {
    /// Where they start.
    pub offset: usize,
    /// Their width.
    pub scalar: Scalar,
    /// What they hold for each variant. At most one has none: it is the variant of every other value.
    pub codes: Vec<Option<u128>>,
}

impl Layout {
    /// The layout of `T`, given its parts.
    pub fn of<T>(kind: LayoutKind) -> Self {
        Self { size: size_of::<T>(), align: align_of::<T>(), kind }
    }

    /// The layout of a struct or a tuple.
    pub fn record<T>(names: Names, fields: Vec<(usize, Layout)>) -> Self {
        Self::of::<T>(LayoutKind::record(std::any::type_name::<T>(), align_of::<T>(), names, fields))
    }

    /// The offset and layout of `field`, which is a part of `whole`.
    pub fn field<W, F: DeviceType>(whole: &W, field: &F) -> (usize, Layout) {
        (std::ptr::from_ref(field).addr() - std::ptr::from_ref(whole).addr(), F::layout())
    }

    /// Why a device cannot read this type, if it cannot.
    pub fn why_unreadable(&self) -> Option<&str> {
        match &self.kind {
            LayoutKind::Primitive(_) => None,
            LayoutKind::Record(_, fields) => fields.iter().find_map(|(_, field)| field.why_unreadable()),
            LayoutKind::Array(element, _) => element.why_unreadable(),
            LayoutKind::Enum(.., variants) => variants.iter().find_map(|variant| variant.why_unreadable()),
            LayoutKind::Unreadable(reason) => Some(reason),
        }
    }
}

impl LayoutKind {
    /// Not generic, so that it is compiled once and not for each of a user's types.
    fn record(type_name: &str, align: usize, names: Names, fields: Vec<(usize, Layout)>) -> Self {
        if fields.iter().any(|(offset, field)| !offset.is_multiple_of(field.align) || field.align > align) {
            return Self::Unreadable(format!("`{type_name}` is packed, so its fields are not aligned"));
        }
        Self::Record(names, fields.into_iter().map(|(at, field)| (at, Rc::new(field))).collect())
    }
}

impl Tag {
    /// The variant that these bytes stand for.
    pub(crate) fn variant_of(&self, code: u128) -> usize {
        let position = |wanted| self.codes.iter().position(|&code| code == wanted);
        position(Some(code)).or_else(|| position(None)).unwrap_or(0)
    }

    /// Whether there is anything to tell apart. If not, the tag takes no bytes.
    pub(crate) fn is_stored(&self) -> bool {
        self.codes.len() > 1
    }
}

/// The IR type that holds a primitive's value.
pub(crate) fn scalar_of(primitive: Primitive) -> Scalar {
    match primitive {
        Primitive::Bool => Scalar::Bool,
        Primitive::I8 | Primitive::U8 => Scalar::I8,
        Primitive::I16 | Primitive::U16 => Scalar::I16,
        Primitive::I32 | Primitive::U32 | Primitive::Char | Primitive::Text => Scalar::I32,
        Primitive::I64 | Primitive::U64 | Primitive::Isize | Primitive::Usize => Scalar::I64,
        Primitive::I128 | Primitive::U128 => Scalar::I128,
        Primitive::F32 => Scalar::F32,
        Primitive::F64 => Scalar::F64,
    }
}

/// The little-endian number in these bytes.
pub(crate) fn number_in(bytes: &[u8]) -> u128 {
    bytes.iter().rev().fold(0, |number, &byte| number << 8 | u128::from(byte))
}

/// How many words [`DeviceType::decode`] takes for a value of this layout.
pub(crate) fn word_count(layout: &Layout) -> usize {
    match &layout.kind {
        LayoutKind::Primitive(primitive) => scalar_of(*primitive).size().div_ceil(8) as usize,
        LayoutKind::Record(_, fields) => fields.iter().map(|(_, field)| word_count(field)).sum(),
        LayoutKind::Array(element, length) => word_count(element).saturating_mul(*length),
        LayoutKind::Enum(.., variants) => 1 + variants.iter().map(|variant| word_count(variant)).sum::<usize>(),
        LayoutKind::Unreadable(_) => 0,
    }
}
