//! The code for groups and atomics, where random kernels would not tell.

use falx_backends::{Stage, Target, Widening};
use falx_compiler::ir::{AtomicOp, Binary, Compare, Exit, Kernel, Op, Ordering, Scalar, Scope, Space, Values};

use crate::assembly::{AVX512, H100, amd, expect};
use crate::launch::{Data, cpus, load, run, run_logging};
use crate::sketch::{Sketch, break_with, continue_with};

const MAXWELL: Target = Target::Cuda { compute_capability: (5, 0) };

fn in_groups(items: u32, target: &Target) -> Sketch {
    Sketch::new(1).in_groups([1, 1, items], target.sub_group_size())
}

/// Sums each group's elements in a tree, in a tile of this many bytes.
fn tree_sum(items: u32, size: u32, target: &Target) -> Kernel {
    let mut s = in_groups(items, target);
    let (a, out, tile) =
        (s.slice(Scalar::I32, false), s.slice(Scalar::I32, true), s.new_memory(Space::Local { size }, 4));
    let (i, own, group) = (s.id(0), s.define(Op::LocalId(0), Scalar::I64), s.define(Op::GroupId(0), Scalar::I64));
    let (value, offset) = (s.read(a, i), s.with(Binary::Mul, own, 4));
    s.store(tile, offset, value);
    for step in (0..items.ilog2()).rev().map(|level| 1 << level) {
        s.barrier(Scope::Group);
        let is_active = s.test(Compare::UnsignedLess, own, step);
        s.when(is_active, |s, label| {
            let other = s.with(Binary::Add, offset, 4 * step);
            let [a, b] = [offset, other].map(|offset| s.load(tile, offset, Scalar::I32));
            let sum = s.binary(Binary::Add, a, b);
            s.store(tile, offset, sum);
            if step == 1 {
                s.write(out, group, sum);
            }
            break_with(label, &[])
        });
    }
    s.finish()
}

/// One atomic access, whose result is kept.
fn one_atomic(op: AtomicOp, ty: Scalar, is_local: bool, how: (Ordering, Scope), target: &Target) -> Kernel {
    let mut s = in_groups(128, target);
    let (cells, out, i) = (s.slice(ty, true), s.slice(ty, true), s.id(0));
    let memory = if is_local { s.new_memory(Space::Local { size: 64 }, 8) } else { cells.memory };
    let (value, index) = (s.read(out, i), s.with(Binary::And, i, 7));
    let old = s.atomic(op, (memory, index, ty), &vec![value; op.arity()], how);
    s.write(out, i, old);
    s.finish()
}

#[test]
fn a_gpus_group_has_its_shape_barriers_and_local_memory() {
    let present = [".reqntid 256", "bar.sync", "ld.shared", "st.shared", ".extern .shared"];
    expect(&tree_sum(256, 1024, &H100), &H100, Stage::Assembly, &present, &[".local"]);
    for target in amd() {
        let wave = format!("wavefront_size: {}", target.sub_group_size());
        let present = ["s_barrier", "ds_", "max_flat_workgroup_size: 256", &wave, "private_segment_fixed_size: 0"];
        let kernel = tree_sum(256, 1024, &target);
        expect(&kernel, &target, Stage::Assembly, &present, &["flat_load", "flat_store"]);
        let fences = [r#"fence syncscope("workgroup") release"#, r#"fence syncscope("workgroup") acquire"#];
        expect(&kernel, &target, Stage::LlvmIr, &fences, &["load addrspace(3) invariant"]);
    }
}

#[test]
fn orderings_and_scopes_reach_the_instructions() {
    use {AtomicOp::*, Ordering::*, Scalar::*};
    let cases = [
        (
            FloatAdd,
            F32,
            false,
            (Relaxed, Scope::Device),
            "atom.relaxed.gpu.global.add.f32",
            r#"fadd "agent" monotonic"#,
        ),
        (
            FloatAdd,
            F64,
            false,
            (Release, Scope::Group),
            "atom.release.cta.global.add.f64",
            r#"fadd "workgroup" release"#,
        ),
        (
            UnsignedMin,
            I64,
            true,
            (Relaxed, Scope::Device),
            "atom.relaxed.cta.shared.min.u64",
            r#"umin addrspace(3) "workgroup""#,
        ),
        (Sub, I32, false, (AcqRel, Scope::System), "atom.acq_rel.sys.global.add.u32", "atomicrmw sub acq_rel"),
        (Load, I32, false, (Acquire, Scope::Device), "ld.acquire.gpu.global.b32", r#"load atomic "agent" acquire"#),
        (Store, I64, false, (SeqCst, Scope::Device), "fence.sc.gpu", r#"store atomic "agent" seq_cst"#),
        (
            CompareExchange,
            I32,
            true,
            (AcqRel, Scope::SubGroup),
            "atom.acq_rel.cta.shared.cas.b32",
            r#"cmpxchg "wavefront" acq_rel acquire"#,
        ),
    ];
    for (op, ty, is_local, how, in_ptx, in_llvm) in cases {
        expect(&one_atomic(op, ty, is_local, how, &H100), &H100, Stage::Assembly, &[in_ptx], &[]);
        let fence: &[&str] = if how.0 == Relaxed { &[] } else { &["membar"] };
        expect(&one_atomic(op, ty, is_local, how, &MAXWELL), &MAXWELL, Stage::Assembly, fence, &[".relaxed"]);
        for target in amd() {
            expect(&one_atomic(op, ty, is_local, how, &target), &target, Stage::LlvmIr, &[in_llvm], &[]);
        }
    }
    for target in amd() {
        let add = |is_local| one_atomic(FloatAdd, F32, is_local, (Relaxed, Scope::Device), &target);
        if target == Target::amd("gfx1030") {
            expect(&add(false), &target, Stage::Assembly, &["global_atomic_cmpswap"], &[]);
        } else {
            expect(&add(false), &target, Stage::Assembly, &["global_atomic_add_f32"], &["cmpswap"]);
        }
        expect(&add(true), &target, Stage::Assembly, &["ds_add_rtn_f32"], &["ds_cmp"]);
    }
    expect(&one_atomic(Add, I32, true, (SeqCst, Scope::Device), &AVX512), &AVX512, Stage::Assembly, &[], &["lock"]);
}

#[test]
fn a_shuffle_is_one_instruction() {
    let shuffle = |target: &Target| {
        let mut s = in_groups(64, target);
        let (a, i, own) = (s.slice(Scalar::F32, true), s.id(0), s.define(Op::LocalIndex, Scalar::I64));
        let (value, own) = (s.read(a, i), s.resize(own, false, Scalar::I32));
        let lane = s.with(Binary::Xor, own, 5);
        let other = s.define(Op::Shuffle { value, lane }, Scalar::F32);
        s.write(a, i, other);
        s.finish()
    };
    expect(&shuffle(&H100), &H100, Stage::Assembly, &["shfl.sync.idx"], &[".shared"]);
    expect(&shuffle(&AVX512), &AVX512, Stage::Assembly, &["vperm zmm"], &["insert", "vpextr", "gather"]);
    amd().for_each(|target| expect(&shuffle(&target), &target, Stage::Assembly, &["ds_bpermute_b32"], &[]));
}

#[test]
fn a_small_group_is_written_out_and_a_large_one_is_looped_over() {
    let loops = |items| {
        let text = falx_backends::Generator::new(&AVX512).text(&tree_sum(items, 4 * items, &AVX512), Stage::Widened);
        text.unwrap().matches("loop ").count()
    };
    assert_eq!(loops(256), 1);
    assert!(loops(1024) <= 12);
    for (target, items) in cpus().flat_map(|target| [2, 256, 1024].map(|items| (target.clone(), items))) {
        // A tile this large does not go on the stack.
        let (loaded, count) =
            (load(&tree_sum(items, 200 << 10, &target), &target, Widening::WherePays), u128::from(items));
        let mut buffers = [Data::new(Scalar::I32, 0..3 * count), Data::new(Scalar::I32, [0; 3])];
        assert!(run(&loaded, [1, 1, 3 * u64::from(items)], &mut buffers).is_none());
        assert_eq!(buffers[1], Data::new(Scalar::I32, (0..3).map(|group| (group * count..(group + 1) * count).sum())));
    }
}

/// Each item waits for the next one of its group, which on the CPU has not started, and prints when its turn comes.
#[test]
fn an_item_can_wait_for_a_later_one_or_hear_that_it_failed() {
    let chain = |doomed, target: &Target| {
        let mut s = in_groups(5, target);
        let (turns, i) = (s.slice(Scalar::I64, true), s.id(0));
        let place = (turns.memory, s.index(0), Scalar::I64);
        s.repeat(&[], &[], |s, label, _| {
            let (turn, has_failed) = (
                s.atomic(AtomicOp::Load, place, &[], (Ordering::Acquire, Scope::Device)),
                s.define(Op::HasFailed, Scalar::Bool),
            );
            s.when(has_failed, |_, _| Exit::Return);
            let is_own = s.compare(Compare::Equal, turn, i);
            s.when(is_own, |_, _| break_with(label, &[]));
            continue_with(label, &[])
        });
        let (holds, report, next) = (s.test(Compare::NotEqual, i, doomed), s.report(&[i]), s.with(Binary::Sub, i, 1));
        s.assert(holds, report.clone());
        s.push(Op::Print(report), Values::new());
        s.atomic(AtomicOp::Store, place, &[next], (Ordering::Release, Scope::Device));
        s.barrier(Scope::Group);
        s.finish()
    };
    let target = cpus().last().unwrap();
    for (doomed, printed) in [(9, &[4, 3, 2, 1, 0][..]), (2, &[4, 3])] {
        let (loaded, mut log) =
            (load(&chain(doomed, &target), &target, Widening::WherePays), [0, 10, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0]);
        let record = run_logging(&loaded, [1, 1, 5], &mut [Data::new(Scalar::I64, [4])], &mut log);
        assert_eq!(record.map(|it| it.item), (doomed == 2).then_some([0, 0, 2]));
        assert_eq!(log[2..][..log[0] as usize].chunks(2).map(|record| record[1]).collect::<Vec<_>>(), printed);
    }
    expect(&chain(2, &H100), &H100, Stage::Assembly, &["ld.relaxed.gpu.global.b64"], &[]);
    amd().for_each(|target| expect(&chain(2, &target), &target, Stage::LlvmIr, &["asm s_endpgm"], &[]));
}
