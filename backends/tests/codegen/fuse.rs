//! Random kernels that are fused do what they did in turn. A fused kernel has no checks that its surveys proved, so a wrong
//! proof shows as a stray access or a missed panic.

use falx_compiler::ir::{Binary, Compare, Exit, Kernel, Scalar, Space, Value};
use falx_compiler::passes::fuse::{Binding, Group, Member, Stage, fuse};
use fastrand::Rng;

use crate::fuzz::seeds;
use crate::interpret::interpret;
use crate::launch::Data;
use crate::random::{Author, Case, case};
use crate::sketch::Sketch;

/// Fuses kernels that all take the same buffers, and compares all but a dropped one. Gives whether they were fused.
fn check(kernels: &[Kernel], range: [u64; 3], buffers: &[Data], dropped: usize, seed: u64) -> Option<()> {
    let arguments = Vec::from_iter(buffers.iter().flat_map(|it| [0, it.length()]).flat_map(u64::to_le_bytes));
    let stages: Vec<_> = kernels.iter().map(|it| Stage::new(it).ok()).collect::<Option<_>>()?;
    let surveys = Vec::from_iter(stages.iter().map(|it| it.survey(range, &arguments)));
    let bindings = Vec::from_iter(kernels[0].memories.values().filter_map(|memory| {
        let Space::Buffer { address_at, writable: writes } = memory.space else { return None };
        let allocation = address_at as usize / 16;
        Some(Binding {
            address_at,
            allocation,
            elements: 0..buffers[allocation].length() as usize,
            writes,
            inherits: true,
        })
    }));
    let mut members = stages.iter().zip(&surveys).map(|(stage, survey)| Member { stage, survey, bindings: &bindings });
    let mut group = Group::new(members.next()?);
    members.try_for_each(|member| group.join(member)).ok()?;
    let fused = fuse(&Vec::from_iter(&stages), &group.recipe(|allocation| allocation == dropped)).kernel;
    fused.verify().unwrap_or_else(|error| panic!("seed {seed}: {error}"));

    // The fused kernel finds each buffer where the first stage does, and its length where each one does.
    let (mut expected, mut actual) = (buffers.to_vec(), vec![buffers.to_vec(); kernels.len()].concat());
    let panics = interpret(&kernels[0], range, &mut expected);
    assert_eq!(interpret(&fused, range, &mut actual), panics, "seed {seed}");
    if panics.is_empty() {
        kernels[1..].iter().for_each(|it| assert!(interpret(it, range, &mut expected).is_empty(), "seed {seed}"));
        (0..buffers.len())
            .filter(|&it| it != dropped)
            .for_each(|it| assert!(actual[it] == expected[it], "seed {seed}"));
    }
    Some(())
}

fn assert_some_fuse(usual: u64, share: u64, check: impl Fn(u64) -> Option<()>) {
    let (all, fused) = (seeds(usual).count() as u64, seeds(usual).filter_map(check).count() as u64);
    assert!(fused >= all / share, "only {fused} of {all} were fused");
}

#[test]
fn fusion_keeps_the_meaning_of_any_control_flow() {
    assert_some_fuse(60, 6, |seed| {
        let Case { kernel, range, buffers } = case(seed);
        check(&[kernel.clone(), kernel], range, &buffers, seed as usize % (buffers.len() + 1), seed)
    });
}

/// Some arithmetic on the item's position, which may wrap in a narrow type.
fn number(s: &mut Sketch, rng: &mut Rng, leaves: &[Value], depth: u32) -> Value {
    use Binary::*;
    if depth == 0 {
        return if rng.u8(..3) == 0 { s.index(rng.u64(..9)) } else { Author::pick(rng, leaves) };
    }
    let depths = [depth - 1, rng.u32(..depth)];
    let [a, b] = depths.map(|depth| number(s, rng, leaves, depth));
    let ty = Author::pick(rng, &[Scalar::I8, Scalar::I32, Scalar::I64, Scalar::I64]);
    let ([x, y], small) = ([a, b].map(|it| s.resize(it, false, ty)), rng.u128(1..6));
    let result = match rng.u8(..8) {
        0 | 1 => s.binary(Author::pick(rng, &[Add, Add, Sub, Mul]), x, y),
        2 => {
            let others =
                [And, Or, Xor, UnsignedMin, UnsignedMax, SignedMin, SignedMax, UnsignedSaturatingSub, UnsignedShr];
            s.binary(Author::pick(rng, &others), x, y)
        }
        3 => s.with(Author::pick(rng, &[UnsignedDiv, UnsignedRem, SignedDiv, SignedRem, Shl, SignedShr]), x, small),
        4 => {
            let condition = condition(s, rng, leaves, depth - 1);
            s.select(condition, x, y)
        }
        5 => s.with(Mul, x, Author::pick(rng, &[2, 3, 40, u128::MAX])),
        _ => s.with(Add, x, rng.i128(-3..9).cast_unsigned()),
    };
    s.resize(result, rng.bool(), Scalar::I64)
}

fn condition(s: &mut Sketch, rng: &mut Rng, leaves: &[Value], depth: u32) -> Value {
    use Compare::*;
    let (depths, ty) = ([rng.u32(..=depth), 0], Author::pick(rng, &[Scalar::I8, Scalar::I64, Scalar::I64]));
    let mut sides = depths.map(|depth| number(s, rng, leaves, depth)).map(|it| s.resize(it, false, ty));
    rng.shuffle(&mut sides);
    let all =
        [Equal, NotEqual, UnsignedLess, UnsignedLessOrEqual, SignedLess, SignedMulOverflows, UnsignedMulOverflows];
    let first = s.compare(Author::pick(rng, &all), sides[0], sides[1]);
    if rng.u8(..4) != 0 {
        return first;
    }
    let second = condition(s, rng, leaves, depth);
    s.binary(Author::pick(rng, &[Binary::And, Binary::Or, Binary::Xor]), first, second)
}

/// Moves an element between two buffers, at places that are often the same for all kernels of a seed.
fn mover(rng: &mut Rng, seed: u64, pitch: u128) -> Kernel {
    let mut s = Sketch::new(2);
    let (slices, [y, x]) = ([(); 2].map(|()| s.slice(Scalar::I32, true)), [0, 1].map(|it| s.id(it)));
    let row = s.with(Binary::Mul, y, pitch);
    let own = s.binary(Binary::Add, row, x);
    let leaves = [y, x, own, own, own, s.length(slices[0])];
    for _ in 0..rng.u8(..3) {
        let leaves_early = condition(&mut s, rng, &leaves, 2);
        s.when(leaves_early, |_, _| Exit::Return);
    }
    let [from, to] = [(); 2].map(|()| {
        let rng = &mut Rng::with_seed(if rng.u8(..3) == 0 { rng.u64(..) } else { seed });
        let depth = rng.u32(..4);
        number(&mut s, rng, &leaves, depth)
    });
    let (value, mark) = (s.read(Author::pick(rng, &slices), from), s.resize(own, false, Scalar::I32));
    let value = s.with(Binary::Mul, value, 5);
    let value = s.binary(Binary::Add, value, mark);
    s.write(Author::pick(rng, &slices), to, value);
    s.finish()
}

#[test]
fn surveys_prove_nothing_false_of_any_index() {
    assert_some_fuse(4000, 10, |seed| {
        let rng = &mut Rng::with_seed(!seed);
        let range = [1, rng.u64(1..4), rng.u64(1..7)];
        let (pitch, len) =
            ((range[2] + rng.u64(..3) - 1).into(), [rng.u128(1..24), rng.u128(250..260)][rng.usize(..2)]);
        let kernels = Vec::from_iter((0..rng.u8(2..4)).map(|_| mover(rng, seed, pitch)));
        let buffers = [0, 1000].map(|first| Data::new(Scalar::I32, first..first + len));
        check(&kernels, range, &buffers, rng.usize(..4), seed)
    });
}
