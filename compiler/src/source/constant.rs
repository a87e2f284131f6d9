//! Constants, which the host evaluates and the kernel carries as bytes.

use super::layout::{number_in, scalar_of};
use super::{DeviceType, Layout, LayoutKind};

/// The type of a constant that device code may use.
#[diagnostic::on_unimplemented(
    message = "a constant of type `{Self}` cannot be used on a device",
    note = "a constant is a `DeviceType`, a reference to one or to a slice of them, or a string",
    note = "if the type is generic, give it the bound `DeviceType`"
)]
pub trait Constant {
    /// The value, as the compiler reads it.
    fn value(&self) -> ConstantValue;
}

/// A constant's contents. Padding is zero, so that equal constants give equal cache keys.
pub enum ConstantValue {
    /// A value.
    Data(Layout, Vec<u8>),
    /// A reference to a value.
    Reference(Layout, Vec<u8>),
    /// A reference to a number of elements.
    Slice(Layout, Vec<u8>, usize),
    /// An array of references.
    Array(Vec<ConstantValue>),
    /// A string.
    Text(String),
}

impl ConstantValue {
    /// A reference to this value.
    pub fn reference<T: DeviceType>(value: &T) -> Self {
        let (layout, bytes) = bytes_of(std::slice::from_ref(value));
        Self::Reference(layout, bytes)
    }
}

#[diagnostic::do_not_recommend]
impl<T: DeviceType> Constant for T {
    fn value(&self) -> ConstantValue {
        let (layout, bytes) = bytes_of(std::slice::from_ref(self));
        ConstantValue::Data(layout, bytes)
    }
}

impl<T: DeviceType, const N: usize> Constant for &[T; N] {
    fn value(&self) -> ConstantValue {
        ConstantValue::reference(*self)
    }
}

/// A reference cannot be covered for all types at once, since another crate could make it a `DeviceType`.
macro_rules! references {
    ($($ty:ty)*) => {$(
        impl Constant for &$ty {
            fn value(&self) -> ConstantValue {
                ConstantValue::reference(*self)
            }
        }
    )*};
}
references!(u8 u16 u32 u64 u128 usize i8 i16 i32 i64 i128 isize f32 f64 bool char);

impl<T: DeviceType> Constant for &[T] {
    fn value(&self) -> ConstantValue {
        let (layout, bytes) = bytes_of(self);
        ConstantValue::Slice(layout, bytes, self.len())
    }
}

impl<T: DeviceType, const N: usize> Constant for [&[T]; N] {
    fn value(&self) -> ConstantValue {
        ConstantValue::Array(self.iter().map(Constant::value).collect())
    }
}

impl Constant for &str {
    fn value(&self) -> ConstantValue {
        ConstantValue::Text((*self).to_owned())
    }
}

fn bytes_of<T: DeviceType>(values: &[T]) -> (Layout, Vec<u8>) {
    let layout = T::layout();
    let mut bytes = vec![0; size_of_val(values)];
    for (value, to) in values.iter().zip(bytes.chunks_exact_mut(layout.size.max(1))) {
        // SAFETY: `DeviceType` promises that this is the layout of `value`.
        unsafe { copy_without_padding(&layout, std::ptr::from_ref(value).cast(), to) };
    }
    (layout, bytes)
}

/// # Safety
///
/// `from` points to a valid value of this layout.
unsafe fn copy_without_padding(layout: &Layout, from: *const u8, to: &mut [u8]) {
    // SAFETY: every offset is that of a part of the value, and only its scalars and tags are read.
    unsafe {
        let mut copy_scalar = |offset: usize, size: u32| {
            let bytes = std::slice::from_raw_parts(from.add(offset), size as usize);
            to[offset..][..bytes.len()].copy_from_slice(bytes);
            number_in(bytes)
        };
        match &layout.kind {
            LayoutKind::Primitive(primitive) => _ = copy_scalar(0, scalar_of(*primitive).size()),
            LayoutKind::Record(_, fields) => {
                fields.iter().for_each(|(at, field)| copy_without_padding(field, from.add(*at), &mut to[*at..]));
            }
            LayoutKind::Array(element, length) => {
                for at in (0..*length).map(|index| index * element.size) {
                    copy_without_padding(element, from.add(at), &mut to[at..]);
                }
            }
            LayoutKind::Enum(_, tag, variants) => {
                let code = if tag.is_stored() { copy_scalar(tag.offset, tag.scalar.size()) } else { 0 };
                copy_without_padding(&variants[tag.variant_of(code)], from, to);
            }
            LayoutKind::Unreadable(_) => {}
        }
    }
}
