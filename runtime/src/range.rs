//! The shapes that a launch can have.

/// The range of a kernel whose first parameter is `Item`: `n`, `[rows, columns]` or `[z, y, x]`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a range for a kernel whose item is `{Item}`",
    note = "a range has the item's own type: `n`, `[rows, columns]` or `[z, y, x]`, all `usize`"
)]
pub trait LaunchRange<Item> {
    /// The range as `[z, y, x]`, with ones in front. Its type cannot be named outside this crate.
    #[doc(hidden)]
    fn extents(self) -> Extents;
}

/// A range as `[z, y, x]`.
pub struct Extents(pub [usize; 3]);

macro_rules! ranges {
    ($($range:ty => $item:ty: $pattern:pat => $extents:expr;)*) => {$(
        impl LaunchRange<$item> for $range {
            #[inline]
            fn extents(self) -> Extents {
                let $pattern = self;
                Extents($extents)
            }
        }
    )*};
}
ranges! {
    usize => usize: x => [1, 1, x];
    usize => [usize; 1]: x => [1, 1, x];
    [usize; 1] => usize: [x] => [1, 1, x];
    [usize; 1] => [usize; 1]: [x] => [1, 1, x];
    [usize; 2] => [usize; 2]: [y, x] => [1, y, x];
    [usize; 3] => [usize; 3]: all => all;
}
