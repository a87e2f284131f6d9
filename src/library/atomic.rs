//! The methods of atomics.

use std::sync::atomic::Ordering;

use falx_compiler::ir::AtomicOp;
use falx_compiler::source::{Atomic, Callee, Intrinsic};

use super::integer::Integer;
use super::intrinsics::{float_max, float_min, negate, reinterpret, represent};
use crate::atomic::{Scope, Scoped};
use crate::{Number, device};

macro_rules! intrinsics {
    ($(fn $name:ident($($operand:ident),*) -> $result:ty = $signed:ident $unsigned:ident $float:ident;)*) => {$(
        #[device(model)]
        fn $name<A: Atomic>(cell: &A, order: Ordering, scope: Scope, $($operand: A::Value),*) -> $result {
            built_in!(Callee::Intrinsic(Intrinsic::Atomic([AtomicOp::$signed, AtomicOp::$unsigned, AtomicOp::$float])))
        }
    )*};
}
// Floats never get to the operations that they lack.
intrinsics! {
    fn raw_load() -> A::Value = Load Load Load;
    fn raw_store(value) -> () = Store Store Store;
    fn raw_swap(value) -> A::Value = Swap Swap Swap;
    fn raw_compare_exchange(current, new) -> A::Value = CompareExchange CompareExchange CompareExchange;
    fn raw_add(value) -> A::Value = Add Add FloatAdd;
    fn raw_sub(value) -> A::Value = Sub Sub Sub;
    fn raw_and(value) -> A::Value = And And And;
    fn raw_or(value) -> A::Value = Or Or Or;
    fn raw_xor(value) -> A::Value = Xor Xor Xor;
    fn raw_min(value) -> A::Value = SignedMin UnsignedMin UnsignedMin;
    fn raw_max(value) -> A::Value = SignedMax UnsignedMax UnsignedMax;
}

#[device(model)]
pub fn raw_fence(order: Ordering, scope: Scope) {
    built_in!(Callee::Intrinsic(Intrinsic::Fence))
}

#[device(model)]
fn is_float<T: Number>() -> bool {
    on_host!(T::from_f64(0.5) != T::ZERO)
}

#[device(model)]
fn same_bits<T: Number>(a: T, b: T) -> bool {
    if size_of::<T>() == 4 {
        reinterpret(a, 0u32) == reinterpret(b, 0u32)
    } else {
        reinterpret(a, 0u64) == reinterpret(b, 0u64)
    }
}

#[device(model)]
impl<A: Atomic<Value: Number>> AtomicMethods<A> for A {
    fn modelled_cell(&self) -> &A {
        self
    }
    fn modelled_scope(&self) -> Scope {
        Scope::Device
    }
}

#[device(model)]
impl<A: Atomic<Value: Number>> AtomicMethods<A> for Scoped<'_, A> {
    fn modelled_cell(self: &(&A, Scope)) -> &A {
        self.0
    }
    fn modelled_scope(self: &(&A, Scope)) -> Scope {
        self.1
    }
}

#[device(model)]
pub trait AtomicMethods<A: Atomic<Value: Number>> {
    fn modelled_cell(&self) -> &A;
    fn modelled_scope(&self) -> Scope;

    fn scoped(&self, scope: Scope) -> Scoped<'_, A> {
        represent((self.modelled_cell(), scope))
    }

    fn get_mut(&mut self) -> &mut A::Value {
        represent(self.modelled_cell())
    }

    fn load(&self, order: Ordering) -> A::Value {
        assert!(!matches!(order, Ordering::Release), "there is no such thing as a release load");
        assert!(!matches!(order, Ordering::AcqRel), "there is no such thing as an acquire-release load");
        raw_load(self.modelled_cell(), order, self.modelled_scope())
    }

    fn store(&self, value: A::Value, order: Ordering) {
        assert!(!matches!(order, Ordering::Acquire), "there is no such thing as an acquire store");
        assert!(!matches!(order, Ordering::AcqRel), "there is no such thing as an acquire-release store");
        raw_store(self.modelled_cell(), order, self.modelled_scope(), value);
    }

    fn compare_exchange(
        &self,
        current: A::Value,
        new: A::Value,
        success: Ordering,
        failure: Ordering,
    ) -> Result<A::Value, A::Value> {
        // The IR has one ordering for both outcomes.
        let order = match (failure, success) {
            (Ordering::Release, _) => panic!("there is no such thing as a release failure ordering"),
            (Ordering::AcqRel, _) => panic!("there is no such thing as an acquire-release failure ordering"),
            (Ordering::Acquire, Ordering::Relaxed) | (Ordering::SeqCst, _) => failure,
            (Ordering::Acquire, Ordering::Release) => Ordering::AcqRel,
            _ => success,
        };
        let old = raw_compare_exchange(self.modelled_cell(), order, self.modelled_scope(), current, new);
        if same_bits(old, current) { Ok(old) } else { Err(old) }
    }

    fn compare_exchange_weak(
        &self,
        current: A::Value,
        new: A::Value,
        success: Ordering,
        failure: Ordering,
    ) -> Result<A::Value, A::Value> {
        self.compare_exchange(current, new, success, failure)
    }

    fn fetch_update<F: FnMut(A::Value) -> Option<A::Value>>(
        &self,
        set: Ordering,
        fetch: Ordering,
        mut update: F,
    ) -> Result<A::Value, A::Value> {
        let mut current = self.load(fetch);
        while let Some(new) = update(current) {
            match self.compare_exchange(current, new, set, fetch) {
                Ok(old) => return Ok(old),
                Err(old) => current = old,
            }
        }
        Err(current)
    }

    /// An operation that the IR lacks.
    fn modelled_change(&self, order: Ordering, new: impl Fn(A::Value) -> A::Value) -> A::Value {
        self.fetch_update(order, Ordering::Relaxed, |old| Some(new(old))).unwrap_or_else(|old| old)
    }

    fn swap(&self, value: A::Value, order: Ordering) -> A::Value {
        raw_swap(self.modelled_cell(), order, self.modelled_scope(), value)
    }
    fn fetch_add(&self, value: A::Value, order: Ordering) -> A::Value {
        raw_add(self.modelled_cell(), order, self.modelled_scope(), value)
    }
    fn fetch_and(&self, value: A::Value, order: Ordering) -> A::Value
    where
        A::Value: Integer,
    {
        raw_and(self.modelled_cell(), order, self.modelled_scope(), value)
    }
    fn fetch_or(&self, value: A::Value, order: Ordering) -> A::Value
    where
        A::Value: Integer,
    {
        raw_or(self.modelled_cell(), order, self.modelled_scope(), value)
    }
    fn fetch_xor(&self, value: A::Value, order: Ordering) -> A::Value
    where
        A::Value: Integer,
    {
        raw_xor(self.modelled_cell(), order, self.modelled_scope(), value)
    }

    fn fetch_nand(&self, value: A::Value, order: Ordering) -> A::Value
    where
        A::Value: Integer,
    {
        self.modelled_change(order, |old| !(old & value))
    }

    fn fetch_sub(&self, value: A::Value, order: Ordering) -> A::Value {
        if is_float::<A::Value>() {
            self.fetch_add(negate(value), order)
        } else {
            raw_sub(self.modelled_cell(), order, self.modelled_scope(), value)
        }
    }

    fn fetch_min(&self, value: A::Value, order: Ordering) -> A::Value {
        if is_float::<A::Value>() {
            self.modelled_change(order, |old| float_min(old, value))
        } else {
            raw_min(self.modelled_cell(), order, self.modelled_scope(), value)
        }
    }

    fn fetch_max(&self, value: A::Value, order: Ordering) -> A::Value {
        if is_float::<A::Value>() {
            self.modelled_change(order, |old| float_max(old, value))
        } else {
            raw_max(self.modelled_cell(), order, self.modelled_scope(), value)
        }
    }
}
