//! Slices with a shape.

use std::ops::{Index, IndexMut};

use falx_compiler::source::{Definition, Nominal, Parameter, ParameterShape};
use falx_runtime::{ByValue, Read, Write, check_shape};

use crate::generated::binding::wrap_bound;
use crate::{Bound, DeviceType, Plain, Result, Storage, StorageMut, device};

macro_rules! view {
    ($(#[$doc:meta])* $name:ident, $access:ident, $storage:ident, [$($mutable:tt)?], [$($bound:tt)*]) => {
        $(#[$doc])*
        pub struct $name<'a, T, const D: usize> {
            /// As many as the product of `shape`.
            elements: &'a $($mutable)? [T],
            shape: [usize; D],
        }

        impl<T, const D: usize> Nominal for $name<'_, T, D> {
            const DEFINITION: &'static Definition = &Definition::Struct(FIELDS);
        }

        impl<T: DeviceType + $($bound)*, const D: usize> Parameter for $name<'_, T, D> {
            fn shape() -> ParameterShape {
                ParameterShape::Record(FIELDS, vec![<&$($mutable)? [T]>::shape(), <[usize; D]>::shape()])
            }
        }

        impl<T: DeviceType + $($bound)*, const D: usize> $name<'static, T, D> {
            /// A buffer with a shape, as the argument for a kernel's parameter of this type.
            ///
            /// # Errors
            ///
            /// The shape has another number of elements than the buffer.
            pub fn of(buffer: &$($mutable)? impl $storage<Element = T>, shape: [usize; D]) -> Result<Bound<Self, ($access<'_>, ByValue<[usize; D]>)>> {
                check_shape(&*buffer, &shape)?;
                // SAFETY: these are the two fields, and they agree.
                Ok(unsafe { wrap_bound(($access::new(buffer), ByValue::new(shape))) })
            }
        }

        #[device(library)]
        impl<'a, T, const D: usize> $name<'a, T, D> {
            /// Gives a slice a shape, on a device or on the host.
            ///
            /// # Panics
            ///
            /// If the shape has another number of elements.
            pub fn new(elements: &'a $($mutable)? [T], shape: [usize; D]) -> Self {
                let count = shape.iter().fold(1usize, |count, size| count.saturating_mul(*size));
                assert!(count == elements.len() && count != usize::MAX, "the shape {shape:?} does not fit {} elements", elements.len());
                Self { elements, shape }
            }

            /// The size in each dimension.
            pub fn shape(&self) -> [usize; D] {
                self.shape
            }

            /// The element at an index, unless that is outside.
            pub fn get(&self, index: [usize; D]) -> Option<&T> {
                // SAFETY: the offset is below the product of the shape.
                offset(index, self.shape).map(|offset| unsafe { self.elements.get_unchecked(offset) })
            }
        }

        #[device(library)]
        impl<T, const D: usize> Index<[usize; D]> for $name<'_, T, D> {
            type Output = T;

            fn index(&self, index: [usize; D]) -> &T {
                // SAFETY: the offset is below the product of the shape.
                unsafe { self.elements.get_unchecked(checked_offset(index, self.shape)) }
            }
        }
    };
}

const FIELDS: &[&str] = &["elements", "shape"];

view! {
    /// Elements in `D` dimensions, the last of them the fastest. `view[[y, x]]` checks each index.
    #[derive(Debug)]
    View, Read, Storage, [], [Sized]
}

view! {
    /// A [`View`] that can be written.
    #[derive(Debug)]
    ViewMut, Write, StorageMut, [mut], [Plain]
}

impl<T, const D: usize> Clone for View<'_, T, D> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T, const D: usize> Copy for View<'_, T, D> {}

#[device(library)]
impl<T, const D: usize> ViewMut<'_, T, D> {
    /// The element at an index, to be written, unless that is outside.
    pub fn get_mut(&mut self, index: [usize; D]) -> Option<&mut T> {
        let offset = offset(index, self.shape)?;
        // SAFETY: the offset is below the product of the shape.
        Some(unsafe { self.elements.get_unchecked_mut(offset) })
    }
}

#[device(library)]
impl<T, const D: usize> IndexMut<[usize; D]> for ViewMut<'_, T, D> {
    fn index_mut(&mut self, index: [usize; D]) -> &mut T {
        // SAFETY: the offset is below the product of the shape.
        unsafe { self.elements.get_unchecked_mut(checked_offset(index, self.shape)) }
    }
}

/// Calls `step` for each dimension. The first four are constants to lowering, so that the arrays stay in registers.
#[device(library)]
fn each_dimension<const D: usize>(mut step: impl FnMut(usize)) {
    let mut step_if_there = |dimension| {
        if dimension < D {
            step(dimension);
        }
    };
    step_if_there(0);
    step_if_there(1);
    step_if_there(2);
    step_if_there(3);
    if D > 4 {
        (4..D).for_each(step);
    }
}

#[device(library)]
fn offset<const D: usize>(index: [usize; D], shape: [usize; D]) -> Option<usize> {
    let mut is_inside = true;
    each_dimension::<D>(|dimension| is_inside &= index[dimension] < shape[dimension]);
    is_inside.then_some(flatten(index, shape))
}

/// One check for each dimension, since the vectoriser makes each of them a scalar test.
#[device(library)]
fn checked_offset<const D: usize>(index: [usize; D], shape: [usize; D]) -> usize {
    each_dimension::<D>(|dimension| {
        assert!(
            index[dimension] < shape[dimension],
            "index out of bounds: the shape is {shape:?} but the index is {index:?}"
        );
    });
    flatten(index, shape)
}

#[device(library)]
fn flatten<const D: usize>(index: [usize; D], shape: [usize; D]) -> usize {
    let mut offset = 0usize;
    each_dimension::<D>(|dimension| offset = offset.wrapping_mul(shape[dimension]).wrapping_add(index[dimension]));
    offset
}
