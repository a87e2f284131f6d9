//! The number types of other crates. Each operation takes the steps that its crate takes, so that it rounds alike.

/// Implements an operator on values and references by a function of two values, and its assigning form if named.
macro_rules! operator {
    ($generics:tt $name:ident $method:ident: $left:ty, $right:ty => $result:ty = $function:path) => {
        const _: () = {
            use core::ops::$name as Host;

            operator!(@value $generics $name $method [] $left, [] $right => $result = $function; [] []);
            operator!(@value $generics $name $method [] $left, [&'b] $right => $result = $function; [] [*]);
            operator!(@value $generics $name $method [&'a] $left, [] $right => $result = $function; [*] []);
            operator!(@value $generics $name $method [&'a] $left, [&'b] $right => $result = $function; [*] [*]);
        };
    };
    ($generics:tt $name:ident $method:ident, $assign:ident $assign_method:ident: $left:ty, $right:ty = $function:path) => {
        operator!($generics $name $method: $left, $right => $left = $function);
        const _: () = {
            use core::ops::$assign as Host;

            operator!(@assign $generics $assign $assign_method $left, [] $right = $function; []);
            operator!(@assign $generics $assign $assign_method $left, [&'b] $right = $function; [*]);
        };
    };
    (
        @value [$($generics:tt)*] $name:ident $method:ident [$(&$a:lifetime)?] $left:ty, [$(&$b:lifetime)?] $right:ty
            => $result:ty = $function:path; [$($read_left:tt)?] [$($read_right:tt)?]
    ) => {
        #[device(model)]
        #[diagnostic::do_not_recommend]
        impl<$($a,)? $($b,)? $($generics)*> $name<$(&$b)? $right> for $(&$a)? $left
        where
            Self: Host<$(&$b)? $right, Output = $result>,
        {
            fn $method(self, right: $(&$b)? $right) -> $result {
                $function($($read_left)? self, $($read_right)? right)
            }
        }
    };
    (
        @assign [$($generics:tt)*] $name:ident $method:ident $left:ty, [$(&$b:lifetime)?] $right:ty = $function:path;
        [$($read:tt)?]
    ) => {
        #[device(model)]
        #[diagnostic::do_not_recommend]
        impl<$($b,)? $($generics)*> $name<$(&$b)? $right> for $left
        where
            Self: Host<$(&$b)? $right>,
        {
            fn $method(&mut self, right: $(&$b)? $right) {
                *self = $function(*self, $($read)? right);
            }
        }
    };
}

/// The five operators and their assigning forms, by these functions.
macro_rules! arithmetic {
    ($generics:tt $left:ty, $right:ty = $add:path, $sub:path, $mul:path, $div:path, $rem:path) => {
        operator!($generics Add add, AddAssign add_assign: $left, $right = $add);
        operator!($generics Sub sub, SubAssign sub_assign: $left, $right = $sub);
        operator!($generics Mul mul, MulAssign mul_assign: $left, $right = $mul);
        operator!($generics Div div, DivAssign div_assign: $left, $right = $div);
        operator!($generics Rem rem, RemAssign rem_assign: $left, $right = $rem);
    };
}

pub mod complex;
mod complex_operators;
pub mod half;
mod wrapping;
