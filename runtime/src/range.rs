//! The shapes that a launch can have.

use std::ops::Range;

use falx_backends::driver::GroupLimits;

use crate::{Error, ErrorKind, Result, Storage};

/// The range of a kernel whose first parameter is `Item`.
///
/// | item | range |
/// | --- | --- |
/// | `usize` | `n`, or `start..end` |
/// | `[usize; 2]` | `[rows, columns]`, or `[top..bottom, left..right]` |
/// | `[usize; 3]` | `[z, y, x]`, or three such spans |
/// | `NdItem<D>` | an [`NdRange<D>`] |
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a range for a kernel whose item is `{Item}`",
    note = "a range has the item's own type: `n` for `usize`, `[rows, columns]` for `[usize; 2]`, `[z, y, x]` for `[usize; 3]`, and an `NdRange` for an `NdItem`"
)]
pub trait LaunchRange<Item> {
    /// Its type cannot be named outside this crate.
    #[doc(hidden)]
    fn extents(self) -> Extents;
}

/// A range that is divided into work-groups.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NdRange<const D: usize> {
    global: [usize; D],
    local: [usize; D],
}

impl<const D: usize> NdRange<D> {
    /// A range of `global` items in groups of `local`, in 1 to 3 dimensions. The last is the fastest.
    ///
    /// A launch fails unless each global size is a multiple of its local one. Each local size is compiled separately.
    pub fn new(global: [usize; D], local: [usize; D]) -> Self {
        const { assert!(1 <= D && D <= 3, "a range has 1 to 3 dimensions") };
        Self { global, local }
    }
}

/// The item of a kernel with work-groups.
#[doc(hidden)]
#[diagnostic::on_unimplemented(
    message = "an `NdRange` of {D} dimensions needs a kernel whose item is `NdItem<{D}>`, not `{Self}`"
)]
pub trait GroupItem<const D: usize> {}

/// A range as `[z, y, x]`.
#[derive(Clone, Copy)]
pub struct Extents {
    pub dimensions: usize,
    /// With ones in front.
    pub size: [usize; 3],
    /// Their product, unless that is more than a `u64` holds.
    pub items: u64,
    /// The first item, with zeros in front.
    pub offset: Option<[usize; 3]>,
    /// With ones in front.
    pub group: Option<[usize; 3]>,
}

#[inline]
fn padded<const D: usize>(sizes: [usize; D], padding: usize) -> [usize; 3] {
    let mut all = [padding; 3];
    all[3 - D..].copy_from_slice(&sizes);
    all
}

impl Extents {
    #[inline]
    pub fn new<const D: usize>(size: [usize; D]) -> Self {
        let items = size.iter().fold(1, |items: u64, &extent| items.saturating_mul(extent as u64));
        Self { dimensions: D, size: padded(size, 1), items, offset: None, group: None }
    }

    fn spanning<const D: usize>(spans: &[Range<usize>; D]) -> Self {
        let offset = Some(padded(spans.each_ref().map(|span| span.start), 0));
        Self { offset, ..Self::new(spans.each_ref().map(Range::len)) }
    }

    #[cold]
    pub fn too_many_items(&self) -> Error {
        Error::new(
            ErrorKind::Invalid,
            format!("the range {:?} has more than {} items", self.own(&self.size), isize::MAX),
        )
    }

    /// A triple without what is in front of the range's own dimensions.
    pub fn own<'a>(&self, triple: &'a [usize; 3]) -> &'a [usize] {
        &triple[3 - self.dimensions..]
    }

    /// Refuses groups that do not tile the range, or that a device cannot run.
    pub fn check_group(&self, group: [usize; 3], limits: &GroupLimits) -> Result<()> {
        let (global, local) = (self.own(&self.size), self.own(&group));
        let items = group.iter().fold(1, |items: usize, &size| items.saturating_mul(size));
        let most = limits.max_size.map(|size| size as usize);
        let reason = if items == 0 {
            format!("a group of {local:?} has no items")
        } else if std::iter::zip(global, local).any(|(global, &local)| !global.is_multiple_of(local)) {
            format!(
                "the range {global:?} is not a whole number of groups of {local:?}; round it up with `next_multiple_of`, \
                 and have the kernel skip the work, but no barrier, of the items past its end"
            )
        } else if items > limits.max_items as usize {
            format!("a group of {local:?} has too many items: this device allows {}", limits.max_items)
        } else if std::iter::zip(group, most).any(|(size, most)| size > most) {
            format!("a group of {local:?} is larger in some dimension than this device's {:?}", self.own(&most))
        } else {
            return Ok(());
        };
        Err(Error::new(ErrorKind::Invalid, reason))
    }
}

macro_rules! ranges {
    ($($range:ty => $($item:ty),*: $name:ident => $extents:expr;)*) => {$($(
        impl LaunchRange<$item> for $range {
            #[inline]
            fn extents(self) -> Extents {
                let $name = self;
                $extents
            }
        }
    )*)*};
}
ranges! {
    usize => usize, [usize; 1]: size => Extents::new([size]);
    [usize; 1] => usize, [usize; 1]: size => Extents::new(size);
    [usize; 2] => [usize; 2]: size => Extents::new(size);
    [usize; 3] => [usize; 3]: size => Extents::new(size);
    Range<usize> => usize, [usize; 1]: span => Extents::spanning(&[span]);
    [Range<usize>; 2] => [usize; 2]: spans => Extents::spanning(&spans);
    [Range<usize>; 3] => [usize; 3]: spans => Extents::spanning(&spans);
}

impl<const D: usize, Item: GroupItem<D>> LaunchRange<Item> for NdRange<D> {
    #[inline]
    fn extents(self) -> Extents {
        Extents { group: Some(padded(self.local, 1)), ..Extents::new(self.global) }
    }
}

/// Refuses a shape that has another number of elements than a buffer.
#[doc(hidden)]
pub fn check_shape(storage: &impl Storage, shape: &[usize]) -> Result<()> {
    let (count, length) =
        (shape.iter().fold(1, |count: u128, &size| count.saturating_mul(size as u128)), storage.region().len);
    if count == length as u128 {
        return Ok(());
    }
    Err(Error::new(
        ErrorKind::Invalid,
        format!("the shape {shape:?} has {count} elements, but the buffer has {length}"),
    ))
}
