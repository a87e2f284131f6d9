//! The types that kernels may write to a buffer.

/// A type for which any bits are a valid value, so that items which race on it can do no harm.
///
/// `#[derive(DeviceType)]` implements this for a struct whose fields are all `Plain`.
///
/// # Safety
///
/// The contract of `bytemuck::AnyBitPattern`: every bit pattern is valid. Padding is allowed.
#[diagnostic::on_unimplemented(
    message = "kernels cannot write to a buffer of `{Self}`",
    label = "not every bit pattern is a valid `{Self}`",
    note = "items that race could leave an invalid value; use numbers, or arrays, tuples and structs of them"
)]
pub unsafe trait Plain: Copy + Send + Sync + 'static {}

macro_rules! numbers {
    ($($number:ty)*) => {$(
        // SAFETY: any bits are a valid number.
        unsafe impl Plain for $number {}
    )*};
}
numbers!(u8 u16 u32 u64 u128 usize i8 i16 i32 i64 i128 isize f32 f64 half::f16 half::bf16);

// SAFETY: an array is its elements and nothing else.
unsafe impl<T: Plain, const N: usize> Plain for [T; N] {}

// SAFETY: the struct is two `T` and nothing else.
unsafe impl<T: Plain> Plain for num_complex::Complex<T> {}

// SAFETY: the struct is a `T` and nothing else.
unsafe impl<T: Plain> Plain for std::num::Wrapping<T> {}

macro_rules! tuples {
    ($(($($element:ident)*))*) => {$(
        // SAFETY: a tuple is its elements and padding.
        unsafe impl<$($element: Plain),*> Plain for ($($element,)*) {}
    )*};
}
tuples! {
    () (A) (A B) (A B C) (A B C D) (A B C D E) (A B C D E F) (A B C D E F G) (A B C D E F G H) (A B C D E F G H I)
    (A B C D E F G H I J) (A B C D E F G H I J K) (A B C D E F G H I J K L)
}
