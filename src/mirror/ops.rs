//! The operators.

use core::ops;

use falx_compiler::source::{BinaryOp, Callee, Operator, UnaryOp};

use crate::device;

/// A primitive, or a reference to one: what Rust's own operators take.
#[doc(hidden)]
pub trait Operand {}

macro_rules! operands {
    ($($ty:ty)*) => {$(
        impl Operand for $ty {}
        impl Operand for &$ty {}
    )*};
}
operands!(bool u8 u16 u32 u64 u128 usize i8 i16 i32 i64 i128 isize f32 f64);

/// Declares the mirror of an operator. The impls for primitives name the mirror itself, so that `#[device]` adds no bounds.
macro_rules! mirror {
    ($name:ident $symbol:literal $($definition:tt)*) => {
        #[doc = concat!("[`", stringify!($name), "`](ops::", stringify!($name), ") on a device.")]
        #[diagnostic::on_unimplemented(
            message = "this operator on `{Self}` cannot run on a device",
            label = $symbol,
            note = "put `#[device]` on its impl. In generic code that has no `#[device]`, add the bound `falx::Number`, or this trait from `falx::mirror`"
        )]
        #[device(mirror)]
        $($definition)*
    };
}

macro_rules! binary {
    ($($name:ident $mirror:ident $method:ident $symbol:literal, $assign:ident $assign_mirror:ident $assign_method:ident $assign_symbol:literal;)*) => {$(
        mirror! { $name $symbol
            pub trait $mirror<R = Self>: ops::$name<R> + Sized {
                fn $method(self, right: R) -> Self::Output;
            }
        }
        mirror! { $assign $assign_symbol
            pub trait $assign_mirror<R = Self>: ops::$assign<R> {
                fn $assign_method(&mut self, right: R);
            }
        }
        const _: () = {
            use ops::{$assign as HostAssign, $name as Host};

            #[device(model)]
            #[diagnostic::do_not_recommend]
            impl<L: Operand + Host<R>, R: Operand> $mirror<R> for L {
                fn $method(self, right: R) -> Self::Output {
                    built_in!(Callee::Operator(Operator::Binary(BinaryOp::$name)))
                }
            }

            #[device(model)]
            #[diagnostic::do_not_recommend]
            impl<L: Operand + HostAssign<R>, R: Operand> $assign_mirror<R> for L {
                fn $assign_method(&mut self, right: R) {
                    built_in!(Callee::Operator(Operator::Assign(BinaryOp::$name)))
                }
            }
        };
    )*};
}
binary! {
    Add DeviceAdd add "no `#[device] impl Add`", AddAssign DeviceAddAssign add_assign "no `#[device] impl AddAssign`";
    Sub DeviceSub sub "no `#[device] impl Sub`", SubAssign DeviceSubAssign sub_assign "no `#[device] impl SubAssign`";
    Mul DeviceMul mul "no `#[device] impl Mul`", MulAssign DeviceMulAssign mul_assign "no `#[device] impl MulAssign`";
    Div DeviceDiv div "no `#[device] impl Div`", DivAssign DeviceDivAssign div_assign "no `#[device] impl DivAssign`";
    Rem DeviceRem rem "no `#[device] impl Rem`", RemAssign DeviceRemAssign rem_assign "no `#[device] impl RemAssign`";
    Shl DeviceShl shl "no `#[device] impl Shl`", ShlAssign DeviceShlAssign shl_assign "no `#[device] impl ShlAssign`";
    Shr DeviceShr shr "no `#[device] impl Shr`", ShrAssign DeviceShrAssign shr_assign "no `#[device] impl ShrAssign`";
    BitAnd DeviceBitAnd bitand "no `#[device] impl BitAnd`",
        BitAndAssign DeviceBitAndAssign bitand_assign "no `#[device] impl BitAndAssign`";
    BitOr DeviceBitOr bitor "no `#[device] impl BitOr`",
        BitOrAssign DeviceBitOrAssign bitor_assign "no `#[device] impl BitOrAssign`";
    BitXor DeviceBitXor bitxor "no `#[device] impl BitXor`",
        BitXorAssign DeviceBitXorAssign bitxor_assign "no `#[device] impl BitXorAssign`";
}

macro_rules! unary {
    ($($name:ident $mirror:ident $method:ident $symbol:literal;)*) => {$(
        mirror! { $name $symbol
            pub trait $mirror: ops::$name + Sized {
                fn $method(self) -> Self::Output;
            }
        }
        const _: () = {
            use ops::$name as Host;

            #[device(model)]
            #[diagnostic::do_not_recommend]
            impl<T: Operand + Host> $mirror for T {
                fn $method(self) -> Self::Output {
                    built_in!(Callee::Operator(Operator::Unary(UnaryOp::$name)))
                }
            }
        };
    )*};
}
unary! {
    Neg DeviceNeg neg "no `#[device] impl Neg`";
    Not DeviceNot not "no `#[device] impl Not`";
}

mirror! { Index "no `#[device] impl Index`"
    pub trait DeviceIndex<I>: ops::Index<I> {
        fn index(&self, index: I) -> &Self::Output;
    }
}

mirror! { IndexMut "no `#[device] impl IndexMut`"
    pub trait DeviceIndexMut<I>: ops::IndexMut<I> + DeviceIndex<I> {
        fn index_mut(&mut self, index: I) -> &mut Self::Output;
    }
}
