//! What a specialised kernel knows of a number that each launch gives it.

/// Some of the bits of a number. The default knows none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Known {
    /// Which bits are known.
    pub mask: u64,
    /// Their values, and zeros elsewhere.
    pub bits: u64,
}

impl Known {
    /// All bits of a number.
    pub const fn exactly(number: u64) -> Self {
        Self { mask: u64::MAX, bits: number }
    }

    /// The number, if all of it is known.
    pub fn exact(self) -> Option<u64> {
        (self.mask == u64::MAX).then_some(self.bits)
    }

    /// The greatest that the number can be.
    pub fn most(self) -> u64 {
        self.bits | !self.mask
    }

    /// Whether the number can be this one.
    #[inline]
    pub fn admits(self, number: u64) -> bool {
        number & self.mask == self.bits
    }

    /// What is left when only the bits of `mask` are kept.
    pub fn keeping(self, mask: u64) -> Self {
        Self { mask: self.mask & mask, bits: self.bits & mask }
    }

    /// How many of its lowest bits are known.
    pub fn low_bits(self) -> u32 {
        self.mask.trailing_ones()
    }
}
