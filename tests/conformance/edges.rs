//! The values on which arithmetic tends to go wrong.

/// Small numbers, and the neighbours of the ends, the middle and the half-width of an integer type.
macro_rules! integers {
    ($ty:ty) => {{
        let (half, small) = (1i128 << (<$ty>::BITS / 2), [0, 1, 2, 3, 7, 10, 64, 100, -1, -2, -7i128]);
        let wide = [half - 1, half, -half, 0x1234_5678_9abc_def0_0fed_cba9_8765_4321];
        let ends = [<$ty>::MIN, <$ty>::MIN + 1, <$ty>::MAX / 2, <$ty>::MAX / 2 + 1, <$ty>::MAX - 1, <$ty>::MAX];
        small.into_iter().chain(wide).map(|value| value as $ty).chain(ends).collect::<Vec<$ty>>()
    }};
}
pub(crate) use integers;

/// Zeros, subnormals, ties, the ends of the integers' ranges, infinities and NaN, with both signs.
macro_rules! floats {
    ($ty:ty) => {{
        let ordinary: [$ty; 13] = [0.0, 0.1, 0.5, 1.0, 1.5, 2.0, 2.5, 7.0, 127.9, 255.5, 300.0, 65536.0, 1e20];
        let tiny = [<$ty>::from_bits(1), <$ty>::MIN_POSITIVE, <$ty>::EPSILON, (0.5 as $ty).next_down()];
        let large = [1.0 / <$ty>::EPSILON - 0.5, 1.0 / <$ty>::EPSILON + 1.0, <$ty>::MAX, <$ty>::INFINITY, <$ty>::NAN];
        ordinary.into_iter().chain(tiny).chain(large).flat_map(|value| [value, -value]).collect::<Vec<$ty>>()
    }};
}
pub(crate) use floats;

/// The same random words on every run.
pub fn random_words(count: usize) -> impl Iterator<Item = u64> {
    let mut random = fastrand::Rng::with_seed(1);
    (0..count).map(move |_| random.u64(..))
}
