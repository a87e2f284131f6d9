//! The types of IR values.

/// The type of one lane.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[expect(missing_docs)]
pub enum Scalar {
    Bool,
    I8,
    I16,
    I32,
    I64,
    I128,
    F32,
    F64,
}

impl Scalar {
    /// The width in bits.
    pub fn bits(self) -> u32 {
        match self {
            Self::Bool => 1,
            Self::I8 => 8,
            Self::I16 => 16,
            Self::I32 | Self::F32 => 32,
            Self::I64 | Self::F64 => 64,
            Self::I128 => 128,
        }
    }

    /// The size in bytes.
    pub fn size(self) -> u32 {
        self.bits().div_ceil(8)
    }

    /// Whether this is `F32` or `F64`.
    pub fn is_float(self) -> bool {
        matches!(self, Self::F32 | Self::F64)
    }

    /// Whether this is an integer other than `Bool`.
    pub fn is_integer(self) -> bool {
        self != Self::Bool && !self.is_float()
    }

    /// The integer type of the same width.
    pub fn to_integer(self) -> Self {
        match self {
            Self::F32 => Self::I32,
            Self::F64 => Self::I64,
            integer => integer,
        }
    }

    /// The value with every bit set.
    pub fn mask(self) -> u128 {
        u128::MAX >> (128 - self.bits())
    }

    /// Reads bits of this type as a signed number.
    pub fn to_signed(self, bits: u128) -> i128 {
        let spare = 128 - self.bits();
        (bits << spare).cast_signed() >> spare
    }
}

/// The type of a value. Only widening makes values of several lanes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Type {
    /// The type of each lane.
    pub scalar: Scalar,
    /// The number of lanes.
    pub lanes: u16,
}

impl Type {
    /// The most lanes that a value may have. Their number is always a power of two.
    pub const MAX_LANES: u16 = 64;
}

impl From<Scalar> for Type {
    fn from(scalar: Scalar) -> Self {
        Self { scalar, lanes: 1 }
    }
}
