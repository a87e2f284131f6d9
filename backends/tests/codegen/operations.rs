//! Every operation on every type: it compiles for every target, and wherever it can run gives the reference's bits.

use falx_amd_emulator::Architecture;
use falx_backends::{Generator, Widening};
use falx_compiler::ir::{Binary, Cast, Compare, FloatMode, Kernel, Op, Scalar, Unary, Value};

use crate::fuzz::{check, check_emulated};
use crate::launch::{Data, cpus, gpus, load};
use crate::sketch::{Sketch, break_with};

pub const TYPES: [Scalar; 8] = {
    use Scalar::*;
    [Bool, I8, I16, I32, I64, I128, F32, F64]
};

const UNARY: [Unary; 12] = {
    use Unary::*;
    [
        CountOnes,
        LeadingZeros,
        TrailingZeros,
        SwapBytes,
        ReverseBits,
        Negate,
        Abs,
        Sqrt,
        Floor,
        Ceil,
        Trunc,
        RoundTiesEven,
    ]
};

#[rustfmt::skip]
const BINARY: [Binary; 27] = {
    use Binary::*;
    [
        Add, Sub, Mul, SignedDiv, UnsignedDiv, SignedRem, UnsignedRem, And, Or, Xor, Shl, SignedShr, UnsignedShr,
        SignedMin, UnsignedMin, SignedMax, UnsignedMax, SignedSaturatingAdd, UnsignedSaturatingAdd,
        SignedSaturatingSub, UnsignedSaturatingSub, FloatAdd, FloatSub, FloatMul, FloatDiv, FloatMin, FloatMax,
    ]
};

#[rustfmt::skip]
const COMPARE: [Compare; 11] = {
    use Compare::*;
    [
        Equal, NotEqual, SignedLess, SignedLessOrEqual, UnsignedLess, UnsignedLessOrEqual, FloatEqual, FloatLess,
        FloatLessOrEqual, SignedMulOverflows, UnsignedMulOverflows,
    ]
};

#[rustfmt::skip]
const CAST: [Cast; 11] = {
    use Cast::*;
    [
        Truncate, ZeroExtend, SignExtend, SignedToFloat, UnsignedToFloat, FloatToSigned, FloatToUnsigned, FloatToFloat,
        Bits, HalfToFloat, FloatToHalf,
    ]
};

/// Each operation that takes the type of `a` and `b`, with the type of its result.
pub fn operations(ty: Scalar, a: Value, b: Value) -> Vec<(Op, Scalar)> {
    let mut all = Vec::new();
    all.extend(UNARY.into_iter().filter(|op| op.takes(ty)).map(|op| (Op::Unary(op, a), ty)));
    all.extend(BINARY.into_iter().filter(|op| op.takes(ty)).map(|op| (Op::Binary(op, a, b), ty)));
    all.extend(COMPARE.into_iter().filter(|op| op.takes(ty)).map(|op| (Op::Compare(op, a, b), Scalar::Bool)));
    for to in TYPES {
        all.extend(CAST.into_iter().filter(|op| op.takes(ty, to)).map(|op| (Op::Cast(op, a), to)));
    }
    all.extend(ty.is_float().then_some((Op::MulAdd(a, b, a), ty)));
    all
}

/// Appends an operation so that it cannot trap, and so that what the IR leaves open does not show.
pub fn append(s: &mut Sketch, op: Op, ty: Scalar) -> Value {
    match op {
        Op::Binary(_, a, divisor) if !s.kernel.is_speculable(&op) => {
            let (is_zero, is_minus_one) =
                (s.test(Compare::Equal, divisor, 0), s.test(Compare::Equal, divisor, u128::MAX));
            let traps = s.binary(Binary::Or, is_zero, is_minus_one);
            s.branch(traps, &[ty], |s, label, traps| {
                break_with(label, &[if traps { a } else { s.define(op.clone(), ty) }])
            })[0]
        }
        Op::Binary(Binary::FloatMin | Binary::FloatMax, ..) => {
            let either_zero = s.define(op, ty);
            s.with(Binary::FloatAdd, either_zero, 0)
        }
        Op::Cast(cast @ (Cast::Bits | Cast::FloatToHalf), a) => {
            let a = storable(s, a);
            s.define(Op::Cast(cast, a), ty)
        }
        _ => s.define(op, ty),
    }
}

/// A value with its `Bool` as a byte, and its NaN as one fixed number.
pub fn storable(s: &mut Sketch, value: Value) -> Value {
    match s.kernel.type_of(value).scalar {
        Scalar::Bool => s.cast(Cast::ZeroExtend, value, Scalar::I8),
        ty if ty.is_float() => {
            let (is_number, stand_in) = (s.compare(Compare::FloatEqual, value, value), s.constant(ty, 0x4123_4567));
            s.select(is_number, value, stand_in)
        }
        _ => value,
    }
}

/// The values at which operations on a type go wrong.
pub fn edge_cases(ty: Scalar) -> Vec<u128> {
    let powers = [7, 8, 15, 16, 24, 31, 32, 53, 63, 64].map(|power| 2_f64.powi(power));
    let numbers = [0.0, 0.1, 0.5, 1.0, 1.5, 2.5, 255.5, 65_520.0, 3e-8, 1e-40, 1e-310, 3e38, f64::INFINITY, f64::NAN];
    let floats = numbers.into_iter().chain(powers).flat_map(|number| [number, -number]);
    let top = 1 << (ty.bits() - 1);
    let integers =
        [0, 1, 2, 3, 7, 33, 65, 129, 0x7c00, top, top - 1, 1 << (ty.bits() / 2), 0x0123_4567_89ab_cdef_f00d_1357];
    match ty {
        Scalar::F32 => floats.map(|number| (number as f32).to_bits().into()).chain([0x7f80_0001]).collect(),
        Scalar::F64 => floats.map(|number| number.to_bits().into()).chain([0x7ff0 << 48 | 1]).collect(),
        _ => integers
            .into_iter()
            .flat_map(|bits: u128| [bits, bits.wrapping_neg()])
            .map(|bits| bits & ty.mask())
            .collect(),
    }
}

/// A kernel that stores each operation on `ty`, and buffers with each pair of edge cases.
fn tabulate(ty: Scalar) -> (Kernel, Vec<Data>) {
    let element = if ty == Scalar::Bool { Scalar::I8 } else { ty };
    let cases = edge_cases(element);
    let count = cases.len() * cases.len();
    let firsts = cases.iter().flat_map(|&a| std::iter::repeat_n(a, cases.len()));
    let mut buffers = vec![Data::new(element, firsts), Data::new(element, cases.repeat(cases.len()))];
    let mut s = Sketch::new(1);
    let i = s.id(0);
    let [a, b] = [(); 2].map(|()| {
        let slice = s.slice(element, false);
        let value = s.read(slice, i);
        if ty == Scalar::Bool { s.test(Compare::SignedLess, value, 0) } else { value }
    });
    for (op, result) in operations(ty, a, b) {
        let value = append(&mut s, op, result);
        let value = storable(&mut s, value);
        let element = s.kernel.type_of(value).scalar;
        let output = s.slice(element, true);
        s.write(output, i, value);
        buffers.push(Data::new(element, vec![0; count]));
    }
    (s.finish(), buffers)
}

#[test]
fn each_operation_gives_the_reference_bits_on_each_cpu() {
    for ty in TYPES {
        let (kernel, buffers) = tabulate(ty);
        for target in cpus() {
            for widening in [Widening::Never, Widening::Always] {
                let loaded = load(&kernel, &target, widening);
                check(
                    &kernel,
                    &loaded,
                    [1, 1, buffers[0].length()],
                    &buffers,
                    &format!("{ty:?} on {target}, {widening:?}"),
                );
            }
        }
    }
}

#[test]
fn each_operation_gives_the_reference_bits_on_each_emulated_gpu() {
    for (ty, architecture) in TYPES.into_iter().flat_map(|ty| Architecture::ALL.map(|it| (ty, it))) {
        let (kernel, buffers) = tabulate(ty);
        for widening in [Widening::Never, Widening::Always] {
            let (range, what) = ([1, 1, buffers[0].length()], format!("{ty:?} on {architecture}, {widening:?}"));
            check_emulated(&kernel, (architecture, widening.into()), range, &buffers, &what);
        }
    }
}

#[test]
fn each_operation_compiles_for_each_target_in_each_float_mode() {
    for ty in TYPES {
        let (mut kernel, _) = tabulate(ty);
        for target in gpus() {
            assert!(!Generator::new(&target).code(&kernel).unwrap().bytes.is_empty());
        }
        kernel.float_mode = FloatMode::Fast;
        for target in gpus().filter(|_| ty.is_float()) {
            assert!(!Generator::new(&target).code(&kernel).unwrap().bytes.is_empty());
        }
        for target in cpus().filter(|_| ty.is_float()) {
            load(&kernel, &target, Widening::Always);
        }
    }
}
