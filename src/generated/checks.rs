//! Turns a slot into an answer where that needs a bound. Generated code calls these at the user's span, so a missing
//! bound is reported there, and once.

// Nothing here runs. After `loop {}`, a returned type may mention lifetimes that are local.
#![allow(unreachable_code, clippy::empty_loop)]

use falx_compiler::source::{Constant, Nominal};

use super::probe::{
    Call, Constructed, Describe, Evaluated, FormatArguments, Formatted, Operands, Out, Probe, Slot, Twin, Typed, never,
    slot,
};
use crate::mirror::*;

fn call<R, D: Describe, S: ?Sized>(_: Twin<R, D, S>) -> Slot<Call<D>> {
    slot()
}

macro_rules! on_operands {
    ($([$($bound:tt)*] $($name:ident $mirror:ident $twin:ident,)*;)*) => {
        $(on_operands!(@each [$($bound)*] $($name $mirror $twin,)*);)*
    };
    (@each $bound:tt $($name:ident $mirror:ident $twin:ident,)*) => {$(on_operands!(@one $bound $name $mirror $twin);)*};
    (@one [$($bound:tt)*] $name:ident $mirror:ident $twin:ident) => {
        pub fn $name<L: $mirror<R> + $($bound)*, R: $($bound)*>(_: Slot<Operands<L, R>>) -> impl Probe {
            loop {}
            call(L::$twin(never(), never()))
        }
    };
}
on_operands! {
    [Sized]
    add DeviceAdd add__marked_device, add_assign DeviceAddAssign add_assign__marked_device,
    sub DeviceSub sub__marked_device, sub_assign DeviceSubAssign sub_assign__marked_device,
    mul DeviceMul mul__marked_device, mul_assign DeviceMulAssign mul_assign__marked_device,
    div DeviceDiv div__marked_device, div_assign DeviceDivAssign div_assign__marked_device,
    rem DeviceRem rem__marked_device, rem_assign DeviceRemAssign rem_assign__marked_device,
    bitand DeviceBitAnd bitand__marked_device, bitand_assign DeviceBitAndAssign bitand_assign__marked_device,
    bitor DeviceBitOr bitor__marked_device, bitor_assign DeviceBitOrAssign bitor_assign__marked_device,
    bitxor DeviceBitXor bitxor__marked_device, bitxor_assign DeviceBitXorAssign bitxor_assign__marked_device,
    shl DeviceShl shl__marked_device, shl_assign DeviceShlAssign shl_assign__marked_device,
    shr DeviceShr shr__marked_device, shr_assign DeviceShrAssign shr_assign__marked_device,;
    [?Sized]
    eq DevicePartialEq eq__marked_device, ne DevicePartialEq ne__marked_device,
    lt DevicePartialOrd lt__marked_device, le DevicePartialOrd le__marked_device,
    gt DevicePartialOrd gt__marked_device, ge DevicePartialOrd ge__marked_device,;
}

pub fn neg<T: DeviceNeg>(_: Slot<Typed<T>>) -> impl Probe {
    loop {}
    call(T::neg__marked_device(never()))
}

pub fn not<T: DeviceNot>(_: Slot<Typed<T>>) -> impl Probe {
    loop {}
    call(T::not__marked_device(never()))
}

/// Answers the probes of a `for` loop, in their order.
pub fn iterate<T: DeviceIntoIterator>(_: Slot<Typed<T>>) -> impl Probe {
    loop {}
    (
        call(T::into_iter__marked_device(never())),
        call(T::IntoIter::counted_rounds__marked_device(never())),
        call(T::IntoIter::item_at__marked_device(never(), never())),
        call(T::IntoIter::has_empty_rounds__marked_device()),
        call(T::IntoIter::next__marked_device(never())),
        call(T::IntoIter::next_round__marked_device(never())),
    )
}

pub fn nominal<T: Nominal<Owner>, Owner>(_: Slot<Typed<T>>) -> impl Probe {
    slot::<Constructed<T, Owner>>()
}

pub fn constant<T: Constant, F: Fn(&mut Out<T>)>(slot: Slot<Evaluated<T, F>>) -> impl Probe {
    slot
}

pub fn format<A: FormatArguments, F: Fn(A::Values) -> String>(slot: Slot<Formatted<A, F>>) -> impl Probe {
    slot
}
