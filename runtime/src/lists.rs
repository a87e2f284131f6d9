//! Lists of borrowed buffers, for work that is not one kernel.

use std::ptr;

use crate::{
    Storage, StorageMut, SubBuffer, SubBufferMut,
    arguments::{Access, Argument, List},
    buffer::Region,
};

/// The buffers of a host task, an interop call or a recording: `&buffer` to read, `&mut buffer` to write, `()`, or a tuple
/// of up to 12 of these.
pub trait Buffers {
    /// The same list with `&'static [T]` for each buffer that is read, and `&'static mut [T]` for each that is written.
    type Shape: Shape;

    /// Appends each buffer, depth first. Its type cannot be named outside this crate, which seals the trait.
    #[doc(hidden)]
    fn list<'a>(&'a self, list: &mut List<'a>);
}

/// The address and length of each buffer.
pub type Located<'a> = &'a mut dyn Iterator<Item = (*mut u8, usize)>;

/// What work gets in place of its [`Buffers`].
pub trait Shape: 'static {
    /// `&[T]` and `&mut [T]`.
    type Slices<'a>;
    /// [`SubBuffer`] and [`SubBufferMut`].
    type Views<'a>;
    /// `*const [T]` and `*mut [T]`.
    type Pointers;

    /// # Safety
    ///
    /// The buffers have this shape, and are on the host and borrowed as it says for `'a`.
    #[doc(hidden)]
    unsafe fn slices<'a>(located: Located) -> Self::Slices<'a>;

    /// # Safety
    ///
    /// The regions have this shape, and are borrowed as it says.
    #[doc(hidden)]
    unsafe fn views<'a>(regions: &mut dyn Iterator<Item = Region<'a>>) -> Self::Views<'a>;

    #[doc(hidden)]
    fn pointers(located: Located) -> Self::Pointers;
}

impl<S: Storage<Element: Copy + Send + Sync + 'static>> Buffers for &S {
    type Shape = &'static [S::Element];

    fn list<'a>(&'a self, list: &mut List<'a>) {
        list.push(Argument::buffer(self.region(), Access::Read));
    }
}

impl<S: StorageMut<Element: Copy + Send + Sync + 'static>> Buffers for &mut S {
    type Shape = &'static mut [S::Element];

    fn list<'a>(&'a self, list: &mut List<'a>) {
        list.push(Argument::buffer(S::region(self), S::access(self)));
    }
}

macro_rules! buffer_shapes {
    ($([$($mutable:tt)?] $pointer:tt $view:ident;)*) => {$(
        impl<T: 'static> Shape for &'static $($mutable)? [T] {
            type Slices<'a> = &'a $($mutable)? [T];
            type Views<'a> = $view<'a, T>;
            type Pointers = *$pointer [T];

            unsafe fn slices<'a>(located: Located) -> Self::Slices<'a> {
                // SAFETY: the caller's promise.
                unsafe { &$($mutable)? *Self::pointers(located) }
            }

            unsafe fn views<'a>(regions: &mut dyn Iterator<Item = Region<'a>>) -> Self::Views<'a> {
                $view::new(regions.next().expect("each buffer has one"))
            }

            fn pointers(located: Located) -> Self::Pointers {
                let (start, len) = located.next().expect("each buffer has one");
                ptr::slice_from_raw_parts_mut(start.cast(), len)
            }
        }
    )*};
}
buffer_shapes! {
    [] const SubBuffer;
    [mut] mut SubBufferMut;
}

macro_rules! tuples {
    ($($name:ident $index:tt)*) => {
        #[allow(unused_variables, reason = "the empty tuple lists nothing")]
        impl<$($name: Buffers),*> Buffers for ($($name,)*) {
            type Shape = ($($name::Shape,)*);

            fn list<'a>(&'a self, list: &mut List<'a>) {
                $(self.$index.list(list);)*
            }
        }

        #[allow(unused_variables, unused_unsafe, clippy::unused_unit, reason = "the empty tuple takes nothing")]
        impl<$($name: Shape),*> Shape for ($($name,)*) {
            type Slices<'a> = ($($name::Slices<'a>,)*);
            type Views<'a> = ($($name::Views<'a>,)*);
            type Pointers = ($($name::Pointers,)*);

            unsafe fn slices<'a>(located: Located) -> Self::Slices<'a> {
                // SAFETY: the caller's promise, for each part.
                unsafe { ($($name::slices(located),)*) }
            }

            unsafe fn views<'a>(regions: &mut dyn Iterator<Item = Region<'a>>) -> Self::Views<'a> {
                // SAFETY: the caller's promise, for each part.
                unsafe { ($($name::views(regions),)*) }
            }

            fn pointers(located: Located) -> Self::Pointers {
                ($($name::pointers(located),)*)
            }
        }
    };
}

macro_rules! tuples_up_to {
    ([$($done:tt)*]) => { tuples!($($done)*); };
    ([$($done:tt)*] $name:ident $index:tt $($rest:tt)*) => {
        tuples!($($done)*);
        tuples_up_to!([$($done)* $name $index] $($rest)*);
    };
}
tuples_up_to!([] A 0 B 1 C 2 D 3 E 4 F 5 G 6 H 7 I 8 J 9 K 10 L 11);
