//! The traits through which a type describes itself, and their impls for other crates' types.

use std::cmp::Ordering;
use std::marker::PhantomData;
use std::mem::offset_of;
use std::num::Wrapping;
use std::ops::Range;
use std::rc::Rc;
use std::sync::atomic::Ordering as MemoryOrdering;

use falx_syntax::Primitive;
use num_complex::Complex;

use super::{Definition, Describer, EnumLayout, Layout, LayoutKind, Names, Plain, Variant};

/// A type that can cross between host and device: as a buffer's element, an argument, a constant or a printed value.
///
/// Derive it for a struct or an enum.
///
/// # Safety
///
/// The type has no interior mutability, and its layout is described truly. Only the derive can promise that.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be sent to a device",
    label = "not plain data that a device knows",
    note = "put `#[derive(DeviceType)]` on your own struct or enum; pass collections as slices of a `Buffer`",
    note = "a struct of slices is passed as `Name<'_>`, with the lifetime written"
)]
pub unsafe trait DeviceType: Sized + 'static {
    #[doc(hidden)]
    fn layout() -> Layout;

    /// Rebuilds a value from its primitives in order. An enum has its variant's index, then each variant's fields.
    #[doc(hidden)]
    fn decode(words: &mut Words<'_>) -> Self;
}

/// A struct or an enum that device code may construct.
///
/// `Owner` is a local type where `Self` belongs to another crate.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be built on a device",
    note = "put `#[derive(DeviceType)]` on its definition"
)]
pub trait Nominal<Owner = ()> {
    /// Its fields or variants.
    const DEFINITION: &'static Definition;
}

/// The type of a kernel's parameter.
#[diagnostic::on_unimplemented(
    message = "a kernel cannot take `{Self}`",
    note = "a kernel takes `&[T]`, `&mut [T]` and values, of types with `#[derive(DeviceType)]`"
)]
pub trait Parameter {
    /// What the launch passes for it.
    fn shape() -> ParameterShape;
}

/// What a launch passes for a parameter.
pub enum ParameterShape {
    /// Its bytes.
    Value(Layout),
    /// The same for a `#[constant]` parameter.
    Constant(Layout),
    /// A buffer's address and length.
    Buffer {
        /// The element's type.
        element: Layout,
        /// Whether it is taken by `&mut`.
        writable: bool,
    },
    /// The offset and the length of local memory with this element.
    Local(Layout),
    /// As for a writable buffer, with an element for each group.
    Reduction {
        /// The type of a group's total.
        element: Layout,
        /// Makes the value that the parameter refers to.
        start: Describer,
        /// Takes a reference to that value and the buffer, once the item is done.
        finish: Describer,
    },
    /// Each field in turn.
    Record(Names, Vec<ParameterShape>),
}

#[diagnostic::do_not_recommend]
impl<T: DeviceType> Parameter for T {
    fn shape() -> ParameterShape {
        ParameterShape::Value(T::layout())
    }
}

impl<T: DeviceType> Parameter for &[T] {
    fn shape() -> ParameterShape {
        ParameterShape::Buffer { element: T::layout(), writable: false }
    }
}

impl<T: DeviceType + Plain> Parameter for &mut [T] {
    fn shape() -> ParameterShape {
        ParameterShape::Buffer { element: T::layout(), writable: true }
    }
}

/// The words that a device sent, and the strings that they may stand for. Past the end, every word is zero.
#[derive(Default)]
pub struct Words<'a> {
    pub(crate) words: &'a [u64],
    pub(crate) texts: &'a [String],
}

impl<'a> Words<'a> {
    /// These words, with no strings.
    pub fn of(words: &'a [u64]) -> Self {
        Self { words, texts: &[] }
    }

    /// Takes a word.
    pub fn word(&mut self) -> u64 {
        self.words.split_off_first().copied().unwrap_or(0)
    }

    /// Takes a word that stands for a string.
    pub fn text(&mut self) -> String {
        let index = self.word() as usize;
        self.texts.get(index).cloned().unwrap_or_default()
    }

    /// The variant of this index, among one value of each.
    pub fn variant<T, const N: usize>(index: u64, variants: [T; N]) -> T {
        variants.into_iter().nth((index as usize).min(N - 1)).expect("an enum has a variant")
    }

    fn wide(&mut self) -> u128 {
        u128::from(self.word()) | u128::from(self.word()) << 64
    }
}

/// Implements [`DeviceType`] for a type that another crate defines.
macro_rules! device_type {
    ([$($generics:tt)*] $ty:ty, $layout:expr, |$words:ident| $decode:expr) => {
        // SAFETY: each use is on plain data, and takes its offsets from rustc.
        unsafe impl<$($generics)*> DeviceType for $ty {
            fn layout() -> Layout {
                $layout
            }

            fn decode($words: &mut Words<'_>) -> Self {
                $decode
            }
        }
    };
}

macro_rules! primitives {
    ($($($ty:ident $primitive:ident),* => |$words:ident| $decode:expr;)*) => {$($(
        device_type!([] $ty, Layout::of::<Self>(LayoutKind::Primitive(Primitive::$primitive)), |$words| $decode);
    )*)*};
}
primitives! {
    u8 U8, u16 U16, u32 U32, usize Usize, i8 I8, i16 I16, i32 I32, i64 I64, isize Isize => |words| words.word() as Self;
    u64 U64 => |words| words.word();
    u128 U128 => |words| words.wide();
    i128 I128 => |words| words.wide().cast_signed();
    f32 F32 => |words| Self::from_bits(words.word() as u32);
    f64 F64 => |words| Self::from_bits(words.word());
    bool Bool => |words| words.word() != 0;
    char Char => |words| Self::from_u32(words.word() as u32).unwrap_or_default();
}

device_type!([] half::f16, Layout::record::<Self>(&[], vec![(0, u16::layout())]), |words| Self::from_bits(u16::decode(words)));
device_type!([] half::bf16, Layout::record::<Self>(&[], vec![(0, u16::layout())]), |words| Self::from_bits(u16::decode(words)));
device_type!([T: ?Sized + 'static] PhantomData<T>, Layout::record::<Self>(&[], Vec::new()), |_words| Self);
device_type!(
    [T: DeviceType, const N: usize] [T; N],
    Layout::of::<Self>(LayoutKind::Array(Rc::new(T::layout()), N)),
    |words| std::array::from_fn(|_| T::decode(words))
);

impl<T: ?Sized> Nominal for PhantomData<T> {
    const DEFINITION: &'static Definition = &Definition::Struct(&[]);
}

device_type!([T: DeviceType] Wrapping<T>, Layout::record::<Self>(&[], vec![(0, T::layout())]), |words| Self(T::decode(words)));

impl<T> Nominal for Wrapping<T> {
    const DEFINITION: &'static Definition = &Definition::Struct(&[]);
}

macro_rules! structs {
    ($($name:ident { $($field:ident),* })*) => {$(
        impl<T> Nominal for $name<T> {
            const DEFINITION: &'static Definition = &Definition::Struct(&[$(stringify!($field)),*]);
        }
        device_type!(
            [T: DeviceType] $name<T>,
            Layout::record::<Self>(&[$(stringify!($field)),*], vec![$((offset_of!(Self, $field), T::layout())),*]),
            |words| Self { $($field: T::decode(words)),* }
        );
    )*};
}
structs! { Complex { re, im } Range { start, end } }

macro_rules! tuples {
    ($(($($element:ident $index:tt)*))*) => {$(
        device_type!(
            [$($element: DeviceType),*] ($($element,)*),
            Layout::record::<Self>(&[], vec![$((offset_of!(Self, $index), $element::layout())),*]),
            |words| ($($element::decode(words),)*)
        );
    )*};
}
device_type!([](), Layout::record::<Self>(&[], Vec::new()), |_words| {});
tuples! {
    (A 0) (A 0 B 1) (A 0 B 1 C 2) (A 0 B 1 C 2 D 3) (A 0 B 1 C 2 D 3 E 4) (A 0 B 1 C 2 D 3 E 4 F 5)
    (A 0 B 1 C 2 D 3 E 4 F 5 G 6) (A 0 B 1 C 2 D 3 E 4 F 5 G 6 H 7) (A 0 B 1 C 2 D 3 E 4 F 5 G 6 H 7 I 8)
    (A 0 B 1 C 2 D 3 E 4 F 5 G 6 H 7 I 8 J 9) (A 0 B 1 C 2 D 3 E 4 F 5 G 6 H 7 I 8 J 9 K 10)
    (A 0 B 1 C 2 D 3 E 4 F 5 G 6 H 7 I 8 J 9 K 10 L 11)
}

macro_rules! enums {
    ($($name:ident<$($generic:ident),*> { $($variant:ident $(($field:ident: $ty:ty))? = $discriminant:literal),* })*) => {$(
        impl<$($generic),*> Nominal for $name<$($generic),*> {
            const DEFINITION: &'static Definition = &Definition::Enum(&[
                $(Variant { name: stringify!($variant), names: &[], discriminant: $discriminant }),*
            ]);
        }
        device_type!(
            [$($generic: DeviceType),*] $name<$($generic),*>,
            EnumLayout {
                definition: Self::DEFINITION,
                fields: |whole: &Self| match whole {
                    $(Self::$variant $(($field))? => vec![$(Layout::field(whole, $field))?],)*
                    #[allow(unreachable_patterns, reason = "one of the enums is not exhaustive")]
                    _ => unreachable!("only listed variants are decoded"),
                },
                // SAFETY: the caller gives a valid tag, and a pattern that binds nothing reads nothing else.
                is_variant: |value, index| unsafe { [$(matches!(*value, Self::$variant { .. })),*][index] },
            }
            .discover(),
            |words| Words::variant(words.word(), [$(Self::$variant $((<$ty>::decode(words)))?),*])
        );
    )*};
}
enums! {
    Option<T> { None = 0, Some(value: T) = 1 }
    Result<T, E> { Ok(value: T) = 0, Err(error: E) = 1 }
    MemoryOrdering<> { Relaxed = 0, Release = 1, Acquire = 2, AcqRel = 3, SeqCst = 4 }
    Ordering<> { Less = -1, Equal = 0, Greater = 1 }
}
