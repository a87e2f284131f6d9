//! Reductions as kernel arguments.
//!
//! Each group leaves its total in a buffer that the runtime makes, and further launches combine those. The order depends
//! on the range and the device alone.

use std::marker::PhantomData;
use std::ops::AddAssign;

use falx_compiler::source::{Parameter, ParameterShape};
use falx_runtime::{Reduce, StorageMut, TOTALS_PER_ITEM};

use super::operators::{Operator, Plus};
use super::{Group, NdItem};
use crate::generated::binding::{One, floats, source_of};
use crate::generated::probe::{describer_of, never};
use crate::{DeviceType, Number, Plain, device};

/// One item's share of a reduction.
///
/// A kernel's `&mut Reducer<T, O>` takes a `&mut Buffer<T>` of one element. The launch sets that to all the values that
/// its items combined, or to the operator's identity if there were none.
pub struct Reducer<T, O> {
    value: T,
    operator: PhantomData<O>,
}

impl<T, O> falx_compiler::source::Nominal for Reducer<T, O> {
    const DEFINITION: &'static falx_compiler::source::Definition =
        &falx_compiler::source::Definition::Struct(&["value", "operator"]);
}

#[device(library)]
impl<T: DeviceType + Plain, O: Operator<T>> Reducer<T, O> {
    /// One that holds the identity, with which the host can call the functions that a kernel does.
    #[expect(
        clippy::new_without_default,
        reason = "a device takes defaults from the host, and this is no `DeviceType`"
    )]
    pub fn new() -> Self {
        Self { value: O::identity(), operator: PhantomData }
    }

    /// Adds a value to the reduction.
    pub fn combine(&mut self, value: T) {
        self.value = O::combine(self.value, value);
    }

    /// What has been combined into this one.
    pub fn into_value(self) -> T {
        self.value
    }

    /// Leaves the group's total among those of all groups.
    fn finish(&self, totals: &mut [T]) {
        let group = Group(());
        let total = group.reduce_with(self.value, O::combine);
        if group.local_id() == 0 {
            totals[group.id()] = total;
        }
    }
}

#[device(library)]
impl<T: Number> AddAssign<T> for Reducer<T, Plus> {
    fn add_assign(&mut self, value: T) {
        self.combine(value);
    }
}

#[device]
#[allow(dead_code, reason = "only its twin is used")]
fn combine_totals<T: DeviceType + Plain, O: Operator<T>>(item: NdItem<1>, from: &[T], to: &mut [T]) {
    let (mut reducer, size) = (Reducer::<T, O>::new(), item.local_range(0));
    let first = item.group_id(0) * size * TOTALS_PER_ITEM + item.local_id(0);
    for index in (first..from.len()).step_by(size).take(TOTALS_PER_ITEM) {
        reducer.combine(from[index]);
    }
    reducer.finish(to);
}

impl<T: DeviceType + Plain, O: Operator<T>> Parameter for &mut Reducer<T, O> {
    fn shape() -> ParameterShape {
        ParameterShape::Reduction {
            element: T::layout(),
            start: describer_of(|| Reducer::<T, O>::new__marked_device()),
            finish: describer_of(|| Reducer::<T, O>::finish__marked_device(never(), never())),
        }
    }
}

/// How a kernel binds a [`Reducer`].
#[diagnostic::on_unimplemented(
    message = "a kernel cannot take `{Self}`",
    note = "its value must be a `DeviceType` for which any bits are valid, and its operator an `Operator` of that"
)]
pub trait Reduction {
    /// The type of the result.
    type Value;

    /// Binds the buffer for the result.
    fn bind(result: &mut impl StorageMut<Element = Self::Value>) -> Reduce<'_>;
}

impl<T: DeviceType + Plain, O: Operator<T>> Reduction for Reducer<T, O> {
    type Value = T;

    fn bind(result: &mut impl StorageMut<Element = T>) -> Reduce<'_> {
        let combine = source_of::<NdItem<1>, (One<&[T]>, One<&mut [T]>), floats::Strict, _>(|| {
            combine_totals::device_code::<T, O>(never(), never(), never())
        });
        // SAFETY: that kernel takes an `NdItem<1>`, and then reads one buffer of `T` and writes another.
        unsafe { Reduce::new(result, combine) }
    }
}
