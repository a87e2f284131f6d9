//! `core`'s `Wrapping`, whose operators are the `wrapping_` methods.

use core::cmp::Ordering;
use core::iter::{Product as HostProduct, Sum as HostSum};
use core::num::Wrapping;
use core::ops::{Neg as HostNeg, Not as HostNot};

use crate::device;
use crate::library::integer::Integer;

macro_rules! wrapping {
    ($($name:ident $method:ident, $assign:ident $assign_method:ident: |$a:ident, $b:ident| $value:expr;)*) => {$(
        const _: () = {
            #[device(model)]
            fn with_integer<T: Integer>(left: Wrapping<T>, $b: T) -> Wrapping<T> {
                let $a = left.0;
                Wrapping($value)
            }

            #[device(model)]
            fn with_wrapping<T: Integer>(left: Wrapping<T>, right: Wrapping<T>) -> Wrapping<T> {
                with_integer(left, right.0)
            }

            operator!([T: Integer] $name $method, $assign $assign_method: Wrapping<T>, Wrapping<T> = with_wrapping);
            use core::ops::$assign as Host;
            operator!(@assign [T: Integer] $assign $assign_method Wrapping<T>, [] T = with_integer; []);
        };
    )*};
}
wrapping! {
    Add add, AddAssign add_assign: |a, b| a.wrapping_add(b);
    Sub sub, SubAssign sub_assign: |a, b| a.wrapping_sub(b);
    Mul mul, MulAssign mul_assign: |a, b| a.wrapping_mul(b);
    Div div, DivAssign div_assign: |a, b| a.wrapping_div(b);
    Rem rem, RemAssign rem_assign: |a, b| a.wrapping_rem(b);
    BitAnd bitand, BitAndAssign bitand_assign: |a, b| a & b;
    BitOr bitor, BitOrAssign bitor_assign: |a, b| a | b;
    BitXor bitxor, BitXorAssign bitxor_assign: |a, b| a ^ b;
}

#[device(model)]
fn shift_left<T: Integer>(value: Wrapping<T>, n: usize) -> Wrapping<T> {
    Wrapping(value.0.wrapping_shl(n as u32))
}

#[device(model)]
fn shift_right<T: Integer>(value: Wrapping<T>, n: usize) -> Wrapping<T> {
    Wrapping(value.0.wrapping_shr(n as u32))
}

operator!([T: Integer] Shl shl, ShlAssign shl_assign: Wrapping<T>, usize = shift_left);
operator!([T: Integer] Shr shr, ShrAssign shr_assign: Wrapping<T>, usize = shift_right);

macro_rules! of_values_and_references {
    ($([$($lifetime:lifetime)?] $item:ty;)*) => {$(
        #[device(model)]
        impl<$($lifetime,)? T: Integer> Neg for $item where Self: HostNeg<Output = Wrapping<T>> {
            fn neg(self) -> Wrapping<T> { Wrapping(self.0.wrapping_neg()) }
        }

        #[device(model)]
        impl<$($lifetime,)? T: Integer> Not for $item where Self: HostNot<Output = Wrapping<T>> {
            fn not(self) -> Wrapping<T> { Wrapping(!self.0) }
        }

        #[device(model)]
        impl<$($lifetime,)? T: Integer> Sum<$item> for Wrapping<T> where Self: HostSum<$item> {
            fn sum<I: Iterator<Item = $item>>(items: I) -> Self {
                Wrapping(items.fold(T::ZERO, |sum, item| sum.wrapping_add(item.0)))
            }
        }

        #[device(model)]
        impl<$($lifetime,)? T: Integer> Product<$item> for Wrapping<T> where Self: HostProduct<$item> {
            fn product<I: Iterator<Item = $item>>(items: I) -> Self {
                Wrapping(items.fold(T::ONE, |product, item| product.wrapping_mul(item.0)))
            }
        }
    )*};
}
of_values_and_references!([] Wrapping<T>; ['a] &'a Wrapping<T>;);

#[device(model)]
impl<T: PartialEq> PartialEq for Wrapping<T> {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}

#[device(model)]
impl<T: PartialOrd> PartialOrd for Wrapping<T> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        PartialOrd::partial_cmp(&self.0, &other.0)
    }
}

#[device(model)]
impl<T: Ord> Ord for Wrapping<T> {
    fn cmp(&self, other: &Self) -> Ordering {
        Ord::cmp(&self.0, &other.0)
    }
}
