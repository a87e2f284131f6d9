//! Small kernels, in the shape that lowering gives them.

use falx_compiler::ir::{Binary, Cast, Compare, Kernel, Op, Scalar, Unary, Value, Values};

use crate::sketch::{Sketch, break_with, continue_with};

/// `for index in 0..end { state = body(index, state) }`, with `next()` and the `match` on it inlined.
pub fn for_loop(
    s: &mut Sketch,
    end: Value,
    state: &[Value],
    mut body: impl FnMut(&mut Sketch, Value, &[Value]) -> Vec<Value>,
) -> Values {
    let types: Vec<_> = state.iter().map(|&value| s.kernel.type_of(value).scalar).collect();
    let (zero, none, some) = (s.index(0), s.constant(Scalar::I32, 0), s.constant(Scalar::I32, 1));
    s.repeat(&[&[zero, end], state].concat(), &types, |s, round, parameters| {
        let &[start, end, ref state @ ..] = parameters else { unreachable!() };
        let has_more = s.compare(Compare::UnsignedLess, start, end);
        let next = s.branch(has_more, &[Scalar::I32, Scalar::I64, Scalar::I64], |s, label, has_more| {
            break_with(
                label,
                &if has_more { [some, start, s.with(Binary::Add, start, 1)] } else { [none, zero, start] },
            )
        });
        s.block(&[], |s, label| {
            let is_some = s.compare(Compare::Equal, next[0], some);
            s.when(is_some, |s, _| continue_with(round, &[vec![next[2], end], body(s, next[1], state)].concat()));
            break_with(label, &[])
        });
        break_with(round, state)
    })
}

pub fn float(s: &mut Sketch, number: f32) -> Value {
    s.constant(Scalar::F32, number.to_bits().into())
}

/// `c[i] = a[i] + b[i] * b[i]`
pub fn triad(ty: Scalar) -> Kernel {
    let mut s = Sketch::new(1);
    let (a, b, c, i) = (s.slice(ty, false), s.slice(ty, false), s.slice(ty, true), s.id(0));
    let (add, mul) = if ty.is_float() { (Binary::FloatAdd, Binary::FloatMul) } else { (Binary::Add, Binary::Mul) };
    let (x, y, z) = (s.read(a, i), s.read(b, i), s.read(b, i));
    let product = s.binary(mul, y, z);
    let sum = s.binary(add, x, product);
    s.write(c, i, sum);
    s.finish()
}

/// `out[i] = cross(a[i], a[last - i])`, on structs of three `f32`.
pub fn cross_products() -> Kernel {
    let mut s = Sketch::new(1);
    let (a, out, i) = (s.slice(Scalar::F32, false), s.slice(Scalar::F32, true), s.id(0));
    let (start, length) = (s.with(Binary::Mul, i, 3), s.length(a));
    let end = s.binary(Binary::Sub, length, start);
    for field in 0..3 {
        let [p, q, r, t] = [(start, 1, 0), (end, 2, 3), (start, 2, 0), (end, 1, 3)].map(|(base, step, back)| {
            let index = s.with(Binary::Add, base, u128::wrapping_sub((field + step) % 3, back));
            s.read(a, index)
        });
        let (left, right) = (s.binary(Binary::FloatMul, p, q), s.binary(Binary::FloatMul, r, t));
        let (index, value) = (s.with(Binary::Add, start, field), s.binary(Binary::FloatSub, left, right));
        s.write(out, index, value);
    }
    s.finish()
}

/// The escape time of each point of a 1024 by 1024 grid.
pub fn mandelbrot() -> Kernel {
    let mut s = Sketch::new(2);
    let (out, row, column) = (s.slice(Scalar::I32, true), s.id(0), s.id(1));
    let [ci, cr] = [(row, -1.5), (column, -2.0)].map(|(id, low)| {
        let (id, scale, low) =
            (s.cast(Cast::UnsignedToFloat, id, Scalar::F32), float(&mut s, 3.0 / 1024.0), float(&mut s, low));
        s.define(Op::MulAdd(id, scale, low), Scalar::F32)
    });
    let (zero, none, four) = (float(&mut s, 0.0), s.constant(Scalar::I32, 0), float(&mut s, 4.0));
    let count = s.repeat(&[none, zero, zero], &[Scalar::I32], |s, round, parameters| {
        let &[count, x, y] = parameters else { unreachable!() };
        let (has_more, yy) = (s.test(Compare::UnsignedLess, count, 256), s.binary(Binary::FloatMul, y, y));
        let norm = s.define(Op::MulAdd(x, x, yy), Scalar::F32);
        let is_near = s.compare(Compare::FloatLess, norm, four);
        let goes_on = s.binary(Binary::And, has_more, is_near);
        s.when(goes_on, |s, _| {
            let (rest, twice) = (s.binary(Binary::FloatSub, cr, yy), s.binary(Binary::FloatAdd, x, x));
            let [x, y] = [Op::MulAdd(x, x, rest), Op::MulAdd(twice, y, ci)].map(|op| s.define(op, Scalar::F32));
            continue_with(round, &[s.with(Binary::Add, count, 1), x, y])
        });
        break_with(round, &[count])
    });
    let start = s.with(Binary::Mul, row, 1024);
    let index = s.binary(Binary::Add, start, column);
    s.write(out, index, count[0]);
    s.finish()
}

/// `out[i] = sum over j of sqrt(|a[j] - a[i]|)`
pub fn all_pairs() -> Kernel {
    let mut s = Sketch::new(1);
    let (a, out, i) = (s.slice(Scalar::F32, false), s.slice(Scalar::F32, true), s.id(0));
    let (own, length, zero) = (s.read(a, i), s.length(a), float(&mut s, 0.0));
    let sum = for_loop(&mut s, length, &[zero], |s, j, state| {
        let other = s.read(a, j);
        let difference = s.binary(Binary::FloatSub, other, own);
        let distance = s.unary(Unary::Abs, difference);
        let root = s.unary(Unary::Sqrt, distance);
        vec![s.binary(Binary::FloatAdd, state[0], root)]
    });
    s.write(out, i, sum[0]);
    s.finish()
}
