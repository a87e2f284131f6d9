//! What each item starts from.

use falx::DeviceType;
use fastrand::Rng;
use half::{bf16, f16};

macro_rules! input {
    ($($ty:ident: $fixed:expr),*) => {
        /// One item's values. The generator lists these fields too.
        #[derive(Clone, Copy, Debug, DeviceType)]
        #[expect(missing_docs, reason = "the types say it all")]
        pub struct Input {
            $(pub $ty: [$ty; 3],)*
            pub long: [u16; 35],
            pub option: Option<char>,
            pub results: [Result<(u8, i64), f32>; 2],
        }

        /// The input of functions whose signature has no room for one.
        pub const FIXED_INPUT: Input =
            Input { $($ty: $fixed,)* long: [7; 35], option: Some('x'), results: [Ok((1, -2)), Err(0.5)] };

        impl Input {
            /// Some inputs have only small values, which rarely overflow.
            pub(crate) fn random(random: &mut Rng) -> Self {
                let source = &mut Source { is_mild: random.bool(), random };
                Self {
                    $($ty: std::array::from_fn(|_| Draw::draw(source)),)*
                    long: std::array::from_fn(|_| Draw::draw(source)),
                    option: bool::draw(source).then(|| Draw::draw(source)),
                    results: std::array::from_fn(|_| match bool::draw(source) {
                        true => Ok((Draw::draw(source), Draw::draw(source))),
                        false => Err(Draw::draw(source)),
                    }),
                }
            }
        }
    };
}

input! {
    i8: [1, -2, i8::MIN], i16: [2, -3, i16::MAX], i32: [3, -1, 0], i64: [4, -5, i64::MIN], i128: [5, -6, i128::MAX],
    isize: [6, -7, 0], u8: [1, 2, u8::MAX], u16: [0, 3, 300], u32: [3, 4, u32::MAX], u64: [4, 0, 1 << 40],
    u128: [5, 6, 1 << 100], usize: [0, 7, 2], f32: [1.5, -0.0, 1e20], f64: [0.1, -3.0, f64::INFINITY],
    f16: [f16::ONE, f16::MAX, f16::PI], bf16: [bf16::E, bf16::NAN, bf16::NEG_ONE], bool: [true, false, true], char: ['a', '0', 'é']
}

struct Source<'r> {
    random: &'r mut Rng,
    is_mild: bool,
}

trait Draw {
    fn draw(source: &mut Source<'_>) -> Self;
}

macro_rules! integers {
    ($($ty:ty)*) => {$(
        impl Draw for $ty {
            fn draw(Source { random, is_mild }: &mut Source<'_>) -> Self {
                let near = random.i8(-2..3) as Self;
                match if *is_mild { 0 } else { random.u8(..6) } {
                    0 => random.i8(if Self::MIN == 0 { 0..10 } else { -5..10 }) as Self,
                    1 => near,
                    2 => Self::MAX.wrapping_add(near),
                    3 => ((1 as Self) << random.u32(..Self::BITS)).wrapping_add(near),
                    4 => random.u128(..) as Self >> random.u32(..Self::BITS),
                    _ => random.u128(..) as Self,
                }
            }
        }
    )*};
}
integers!(i8 i16 i32 i64 i128 isize u8 u16 u32 u64 u128 usize);

macro_rules! floats {
    ($($ty:ident $bits:ident)*) => {$(
        impl Draw for $ty {
            fn draw(source: &mut Source<'_>) -> Self {
                let edges = [0.0, 0.5, 1.0, Self::MAX, Self::MIN_POSITIVE, Self::from_bits(1), Self::INFINITY, Self::NAN];
                let magnitude = match source.random.u8(..if source.is_mild { 2 } else { 5 }) {
                    0 => Self::from(source.random.u8(..20)) / 2.0,
                    1 => source.random.$ty() * 4.0,
                    2 => edges[source.random.usize(..edges.len())],
                    3 => i128::draw(source) as Self,
                    _ => crate::support::canonical(Self::from_bits(source.random.$bits(..))),
                };
                if source.random.u8(..3) == 0 { -magnitude } else { magnitude }
            }
        }
    )*};
}
floats!(f32 u32 f64 u64);

impl Draw for f16 {
    fn draw(source: &mut Source<'_>) -> Self {
        Self::from_f32(f32::draw(source))
    }
}

impl Draw for bf16 {
    fn draw(source: &mut Source<'_>) -> Self {
        Self::from_f32(f32::draw(source))
    }
}

impl Draw for bool {
    fn draw(source: &mut Source<'_>) -> Self {
        source.random.bool()
    }
}

impl Draw for char {
    fn draw(source: &mut Source<'_>) -> Self {
        if source.is_mild { source.random.alphanumeric() } else { source.random.char(..) }
    }
}
