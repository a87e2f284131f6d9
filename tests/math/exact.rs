//! Results that users expect to be exact.

macro_rules! exact_results {
    ($float:ident) => {
        mod $float {
            use std::$float::consts::{E, FRAC_PI_2, FRAC_PI_4, PI};

            use falx::math::$float::*;

            use crate::functions::Precision;
            use crate::samples::Samples;

            const INTEGERS_END: u64 = 1 << $float::MANTISSA_DIGITS;

            #[test]
            fn powers_of_two() {
                let mut power = $float::from_bits(1);
                for n in $float::MIN_EXP - $float::MANTISSA_DIGITS as i32..$float::MAX_EXP {
                    let n = n as $float;
                    assert_eq!((exp2(n), powf(2.0, n), powf(0.5, -n)), (power, power, power));
                    assert_eq!((log2(power), log(power, 2.0)), (n, n));
                    power *= 2.0;
                }
            }

            #[test]
            fn powers_of_ten() {
                for n in $float::MIN_10_EXP..=$float::MAX_10_EXP {
                    assert_eq!(log10(format!("1e{n}").parse().unwrap()), n as $float);
                }
            }

            #[test]
            fn powers_of_integers() {
                for base in 2..3000u64 {
                    for n in 1..=INTEGERS_END.ilog(base) {
                        let (power, base, n) = (base.pow(n) as $float, base as $float, n as $float);
                        assert_eq!((powf(base, n), log(power, base)), (power, n));
                        assert_eq!(powf(-base, n), if n % 2.0 == 0.0 { power } else { -power });
                    }
                    assert_eq!(powf((base * base) as $float, 0.5), base as $float);
                }
            }

            #[test]
            fn cubes() {
                for root in (1..).take_while(|root: &u64| root.pow(3) < INTEGERS_END) {
                    let (cube, root) = (root.pow(3) as $float, root as $float);
                    assert_eq!((cbrt(cube), cbrt(-cube / 4096.0)), (root, -root / 16.0));
                }
            }

            #[test]
            fn pythagorean_triples() {
                for scale in [$float::from_bits(1), 1.0, exp2(($float::MAX_EXP - 5) as $float)] {
                    for (x, y, length) in [(3.0, 4.0, 5.0), (-12.0, 5.0, 13.0), (20.0, -21.0, 29.0), (0.0, 7.0, 7.0)] {
                        assert_eq!(hypot(x * scale, y * scale), length * scale);
                    }
                }
            }

            #[test]
            fn landmarks() {
                assert_eq!([exp(0.0), ln(E), cosh(0.0), tanh(20.0), erf(6.0), erfc(0.0)], [1.0; 6]);
                assert_eq!([ln(1.0), acos(1.0), acosh(1.0), erfc(30.0)], [0.0; 4]);
                assert_eq!([sin(FRAC_PI_2), cos(0.0), -cos(PI), -exp_m1(-40.0), erfc(-6.0) / 2.0], [1.0; 5]);
                assert_eq!([asin(1.0), acos(0.0), atan($float::INFINITY), atan2(1.0, 0.0)], [FRAC_PI_2; 4]);
                assert_eq!([atan(1.0), atan2(7.0, 7.0)], [FRAC_PI_4; 2]);
                assert_eq!([acos(-1.0), atan2(0.0, -1.0), atan2(0.0, -0.0)], [PI; 3]);
            }

            #[test]
            fn saturating_functions_stay_in_range() {
                for x in (0..40_000).map(|step| step as $float / 1000.0) {
                    assert!(erf(x) <= 1.0 && tanh(x) <= 1.0 && exp_m1(-x) >= -1.0 && cosh(x / 1e4) >= 1.0, "{x}");
                }
            }

            #[test]
            fn sin_cos_is_sin_and_cos() {
                let angles = Samples::new(Precision::Double, 2).map(|(x, _)| x as $float);
                for x in angles.filter(|x| x.is_finite()).take(10_000) {
                    assert_eq!(sin_cos(x), (sin(x), cos(x)));
                }
            }
        }
    };
}
exact_results!(f32);
exact_results!(f64);
