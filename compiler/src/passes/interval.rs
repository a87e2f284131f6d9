//! Interval arithmetic on unsigned integers that wrap.

use crate::ir::{Binary, Scalar};

/// Every lane of a value is in `low..=high`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Bounds {
    pub low: u128,
    pub high: u128,
}

impl Bounds {
    pub fn all(ty: Scalar) -> Self {
        Self::up_to(ty.mask())
    }

    /// The value, if there is just one.
    pub fn only(self) -> Option<u128> {
        (self.low == self.high).then_some(self.low)
    }

    pub fn up_to(high: u128) -> Self {
        Self { low: 0, high }
    }

    pub fn join(self, other: Self) -> Self {
        Self { low: self.low.min(other.low), high: self.high.max(other.high) }
    }

    /// Bounds that contradict each other hold only in code that never runs, where either will do.
    pub fn meet(self, other: Self) -> Self {
        let both = Self { low: self.low.max(other.low), high: self.high.min(other.high) };
        if both.low <= both.high { both } else { self }
    }

    /// The same modulo the type's size, unless only some of the values wrap.
    pub fn wrapped(self, ty: Scalar) -> Option<Self> {
        let Self { low, high } = self;
        (low & !ty.mask() == high & !ty.mask()).then_some(Self { low: low & ty.mask(), high: high & ty.mask() })
    }

    /// Whether no value is negative when read with a sign.
    pub fn is_natural(self, ty: Scalar) -> bool {
        self.high <= ty.mask() >> 1
    }

    /// The bounds of an operation's result, if those of its operands give any.
    pub fn of_binary(op: Binary, a: Self, b: Self, ty: Scalar) -> Option<Self> {
        use Binary::*;
        let amount = b.only().map(|amount| amount as u32 % ty.bits());
        let each = |op: fn(u128, u128) -> u128| Self { low: op(a.low, b.low), high: op(a.high, b.high) };
        let ones = u128::MAX.unbounded_shr((a.high | b.high).leading_zeros());
        let are_natural = a.is_natural(ty) && b.is_natural(ty);
        let op = match op {
            SignedDiv if are_natural => UnsignedDiv,
            SignedRem if are_natural => UnsignedRem,
            SignedMin if are_natural => UnsignedMin,
            SignedMax if are_natural => UnsignedMax,
            SignedShr if a.is_natural(ty) => UnsignedShr,
            op => op,
        };
        let exact = match op {
            Add => Self { low: a.low.checked_add(b.low)?, high: a.high.checked_add(b.high)? },
            Sub => Self { low: a.low.checked_sub(b.high)?, high: a.high - b.low },
            Mul => Self { low: a.low.checked_mul(b.low)?, high: a.high.checked_mul(b.high)? },
            Shl => Self { low: a.low.checked_mul(1 << amount?)?, high: a.high.checked_mul(1 << amount?)? },
            UnsignedShr => amount.map_or(Self::up_to(a.high), |by| Self { low: a.low >> by, high: a.high >> by }),
            UnsignedDiv => Self { low: a.low / b.high.max(1), high: a.high / b.low.max(1) },
            UnsignedRem => Self::up_to(a.high.min(b.high.checked_sub(1)?)),
            And => Self::up_to(a.high.min(b.high)),
            Or => Self { low: a.low.max(b.low), high: ones },
            Xor => Self::up_to(ones),
            UnsignedMin => each(u128::min),
            UnsignedMax => each(u128::max),
            SignedMax if b.is_natural(ty) => Self { low: b.low, high: ty.mask() >> 1 },
            SignedMax if a.is_natural(ty) => Self { low: a.low, high: ty.mask() >> 1 },
            UnsignedSaturatingSub => Self { low: a.low.saturating_sub(b.high), high: a.high.saturating_sub(b.low) },
            _ => return None,
        };
        exact.wrapped(ty)
    }
}
