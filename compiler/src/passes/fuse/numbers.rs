//! What is known of an integer in one launch: its bounds, and how it follows from the item's position.

use crate::ir::{Binary, Cast, Scalar, fold};
use crate::passes::interval::Bounds;

/// The bounds of the item's position, as `[z, y, x]`.
pub type Items = [Bounds; 3];

/// `constant + strides · position`, modulo the width of the value's type.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Linear {
    pub strides: [i64; 3],
    pub constant: i64,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Number {
    pub bounds: Bounds,
    pub linear: Option<Linear>,
}

impl Linear {
    fn combine(self, other: Self, ty: Scalar, op: impl Fn(i64, i64) -> i64) -> Self {
        let term = |a, b| ty.to_signed(u128::from(op(a, b).cast_unsigned())) as i64;
        let strides = [0, 1, 2].map(|axis| term(self.strides[axis], other.strides[axis]));
        Self { strides, constant: term(self.constant, other.constant) }
    }

    fn times(self, factor: u128, ty: Scalar) -> Self {
        self.combine(self, ty, |term, _| term.wrapping_mul(factor as i64))
    }

    /// Its least and greatest value, before any wrapping. Positions are small enough for this to be exact.
    pub fn extremes(self, items: &Items) -> [i128; 2] {
        self.strides.into_iter().zip(items).fold([self.constant.into(); 2], |[low, high], (stride, position)| {
            let [a, b] = [position.low, position.high].map(|it| i128::from(stride) * it as i128);
            [low + a.min(b), high + a.max(b)]
        })
    }

    /// Its bounds, if it does not wrap.
    pub fn exact(self, items: &Items, ty: Scalar) -> Option<Bounds> {
        let [low, high] = self.extremes(items).map(|it| u128::try_from(it).ok().filter(|&it| it <= ty.mask()));
        Some(Bounds { low: low?, high: high? })
    }

    /// The least and greatest of `self - other`, if neither wraps.
    pub fn difference(self, other: Self, items: &Items, ty: Scalar) -> Option<[i128; 2]> {
        self.exact(items, ty).and(other.exact(items, ty))?;
        let [z, y, x] = [0, 1, 2].map(|axis| self.strides[axis].checked_sub(other.strides[axis]));
        Some(Self { strides: [z?, y?, x?], constant: self.constant.checked_sub(other.constant)? }.extremes(items))
    }
}

impl From<Bounds> for Number {
    fn from(bounds: Bounds) -> Self {
        Self { bounds, linear: None }
    }
}

impl Number {
    pub fn constant(ty: Scalar, bits: u128) -> Self {
        let is_linear = ty.is_integer() && ty != Scalar::I128;
        let linear = is_linear.then(|| Linear { strides: [0; 3], constant: ty.to_signed(bits) as i64 });
        Self { bounds: Bounds { low: bits, high: bits }, linear }
    }

    /// What holds of a value that is one of the two.
    pub fn or(self, other: Self) -> Self {
        let linear = self.linear.filter(|_| self.linear == other.linear);
        Self { bounds: self.bounds.join(other.bounds), linear }
    }

    pub fn binary(self, op: Binary, other: Self, ty: Scalar) -> Self {
        let (a, b) = (self.bounds, other.bounds);
        if let Some(bits) = a.only().zip(b.only()).and_then(|(a, b)| fold::binary(op, ty, a, b)) {
            return Self::constant(ty, bits);
        }
        let linear = self.linear.zip(other.linear).and_then(|(x, y)| match (op, a.only(), b.only()) {
            (Binary::Add, ..) => Some(x.combine(y, ty, i64::wrapping_add)),
            (Binary::Sub, ..) => Some(x.combine(y, ty, i64::wrapping_sub)),
            (Binary::Mul, _, Some(factor)) => Some(x.times(factor, ty)),
            (Binary::Mul, Some(factor), _) => Some(y.times(factor, ty)),
            (Binary::Shl, _, Some(amount)) => Some(x.times(1 << (amount % u128::from(ty.bits())), ty)),
            _ => None,
        });
        let bounds = Bounds::of_binary(op, a, b, ty);
        Self { bounds: bounds.unwrap_or(Bounds::all(ty)), linear }
    }

    pub fn cast(self, op: Cast, from: Scalar, to: Scalar, items: &Items) -> Self {
        let Self { bounds, linear } = self;
        if let Some(bits) = bounds.only().and_then(|bits| fold::cast(op, from, to, bits)) {
            return Self::constant(to, bits);
        }
        let extended =
            Self { bounds, linear: linear.filter(|it| to != Scalar::I128 && it.exact(items, from).is_some()) };
        match op {
            Cast::ZeroExtend => extended,
            Cast::SignExtend if bounds.is_natural(from) => extended,
            Cast::Truncate => Self {
                bounds: if bounds.high <= to.mask() { bounds } else { Bounds::all(to) },
                linear: linear.map(|it| it.times(1, to)),
            },
            _ => Bounds::all(to).into(),
        }
    }
}
