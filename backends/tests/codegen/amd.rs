//! What AMD code must look like in ways that the emulator cannot tell, since it has no caches and no clock.

use falx_backends::{Generator, Stage, Target, generate};
use falx_compiler::ir::{AtomicOp, Binary, Kernel, Op, Ordering, Scalar, Scope, Space};

use crate::assembly::{amd, expect};
use crate::samples::{all_pairs, cross_products, mandelbrot, triad};
use crate::sketch::Sketch;

/// The instructions of one family's memory model, as LLVM's guide to the AMDGPU back end gives them. The words of a
/// pattern match parts of one line.
struct Model {
    /// Waits until stores to a buffer are done.
    await_stores: &'static str,
    /// Drops what a group's other waves may have overwritten. CDNA's share one cache.
    refresh_group: &'static [&'static str],
    /// Before a release, for the device and for the system.
    write_back: [&'static [&'static str]; 2],
    /// After an acquire, likewise.
    invalidate: [&'static str; 2],
    /// Takes a load past the caches that are not the whole device's.
    bypass: &'static str,
}

fn model(target: &Target) -> Model {
    let rdna = |bypass| Model {
        await_stores: "s_waitcnt_vscnt 0x0",
        refresh_group: &["buffer_gl0_inv"],
        write_back: [&[], &[]],
        invalidate: ["buffer_gl1_inv"; 2],
        bypass,
    };
    let cdna = |write_back, invalidate, bypass| Model {
        await_stores: "s_waitcnt vmcnt(0)",
        refresh_group: &[],
        write_back,
        invalidate,
        bypass,
    };
    match target.to_string().as_str() {
        "gfx90a" => cdna([&[], &["buffer_wbl2"]], ["buffer_wbinvl1_vol", "buffer_invl2"], "glc"),
        "gfx942" | "gfx950" => {
            cdna([&["buffer_wbl2 sc1"], &["buffer_wbl2 sc0 sc1"]], ["buffer_inv sc1", "buffer_inv sc0 sc1"], "sc1")
        }
        "gfx1030" => rdna("glc dlc"),
        "gfx1100" => rdna("glc"),
        _ => Model {
            await_stores: "s_wait_storecnt 0x0",
            refresh_group: &["global_inv SCOPE_SE"],
            write_back: [&[], &["global_wb SCOPE_SYS"]],
            invalidate: ["global_inv SCOPE_DEV", "global_inv SCOPE_SYS"],
            bypass: "SCOPE_DEV",
        },
    }
}

/// What waits for other waves, touches a cache, or retries.
const COSTLY: [&str; 6] = ["s_barrier", "buffer_ inv", "global_inv", "buffer_wb", "global_wb", "cmpswap"];

/// The bytes of scratch memory for each lane.
fn scratch_size(kernel: &Kernel, target: &Target) -> u32 {
    let text = Generator::new(target).text(kernel, Stage::Assembly).unwrap();
    text.lines().find_map(|line| line.trim().strip_prefix(".private_segment_fixed_size: ")).unwrap().parse().unwrap()
}

#[track_caller]
fn expect_in_order(kernel: &Kernel, target: &Target, patterns: &[&[&str]]) {
    let text = Generator::new(target).text(kernel, Stage::Assembly).unwrap();
    let mut lines = text.lines();
    for pattern in patterns.concat() {
        let is_found = lines.any(|line| pattern.split(' ').all(|word| line.contains(word)));
        assert!(is_found, "{target} lacks `{pattern}` in its place among {patterns:?}:\n{text}");
    }
}

/// Stores to a buffer and to local memory, does `between`, and then loads a neighbour's elements of both. It has no
/// checks, so that all its atomics and fences are those of `between`.
fn exchange(target: &Target, between: impl FnOnce(&mut Sketch)) -> Kernel {
    let mut s = Sketch::new(1).in_groups([1, 1, 256], target.sub_group_size());
    let (buffer, tile) = (s.slice(Scalar::I64, true).memory, s.new_memory(Space::Local { size: 2048 }, 8));
    let id = s.define(Op::LocalId(0), Scalar::I64);
    let own = s.with(Binary::Mul, id, 8);
    let other = s.with(Binary::Xor, own, 1024);
    [buffer, tile].into_iter().for_each(|memory| s.store(memory, own, id));
    between(&mut s);
    let [a, b] = [buffer, tile].map(|memory| s.load(memory, other, Scalar::I64));
    let sum = s.binary(Binary::Add, a, b);
    s.store(buffer, own, sum);
    s.finish()
}

fn around_atomic(target: &Target, op: AtomicOp, how: (Ordering, Scope)) -> Kernel {
    exchange(target, |s| {
        let (cells, id) = (s.slice(Scalar::I64, true).memory, s.define(Op::LocalId(0), Scalar::I64));
        let old = s.atomic(op, (cells, id, Scalar::I64), &vec![id; op.arity()], how);
        let unrelated = s.slice(Scalar::I64, true).memory;
        s.store(unrelated, old, old);
    })
}

#[test]
fn a_barrier_waits_for_stores_and_refreshes_loads() {
    for target in amd() {
        let Model { await_stores, refresh_group, invalidate, .. } = model(&target);
        let kernel = exchange(&target, |s| s.barrier(Scope::Group));
        // A CDNA group's accesses to a buffer stay in order by themselves.
        let published: &[&str] = if refresh_group.is_empty() { &[] } else { &[await_stores] };
        expect_in_order(
            &kernel,
            &target,
            &[&["global_store"], published, &["s_barrier"], refresh_group, &["global_load"]],
        );
        let await_local = if target.to_string() == "gfx1201" { "s_wait dscnt 0x0" } else { "s_waitcnt lgkmcnt(0)" };
        expect_in_order(&kernel, &target, &[&["ds_ b64", await_local, "s_barrier", "ds_ b64"]]);
        expect(&kernel, &target, Stage::Assembly, &[], &[invalidate[0]]);
    }
}

#[test]
fn a_sub_groups_barrier_only_keeps_the_order() {
    for target in amd() {
        let kernel = exchange(&target, |s| s.barrier(Scope::SubGroup));
        expect(&kernel, &target, Stage::LlvmIr, &["call amdgcn.wave.barrier", r#"fence "wavefront" acquire"#], &[]);
        expect(&kernel, &target, Stage::Assembly, &[], &COSTLY);
    }
}

#[test]
fn releases_and_acquires_reach_the_caches_of_their_scope() {
    for target in amd() {
        let Model { await_stores, refresh_group, write_back, invalidate, .. } = model(&target);
        for (level, scope) in [Scope::Device, Scope::System].into_iter().enumerate() {
            let (release, acquire) = (&[write_back[level], &[await_stores]].concat(), &[invalidate[level]]);
            let around = |middle| [&["global_store"], &release[..], middle, acquire, &["global_load"]];
            let update = around_atomic(&target, AtomicOp::Add, (Ordering::AcqRel, scope));
            expect_in_order(&update, &target, &around(&["global_atomic_add"]));
            let fence = exchange(&target, |s| s.push(Op::Fence(Ordering::SeqCst, scope), Default::default()));
            expect_in_order(&fence, &target, &around(&[]));

            let load = around_atomic(&target, AtomicOp::Load, (Ordering::Acquire, scope));
            expect_in_order(&load, &target, &[&["global_load"], acquire, &["global_load"]]);
            let store = around_atomic(&target, AtomicOp::Store, (Ordering::Release, scope));
            expect_in_order(&store, &target, &[&["global_store"], release, &["global_store"]]);
            expect(&store, &target, Stage::Assembly, &[], &["buffer_ inv", "global_inv"]);
        }
        let in_group = around_atomic(&target, AtomicOp::Add, (Ordering::AcqRel, Scope::Group));
        expect_in_order(&in_group, &target, &[&["global_atomic_add"], refresh_group, &["global_load"]]);
        expect(&in_group, &target, Stage::Assembly, &[], &[invalidate[0], "buffer_wbl2"]);
    }
}

#[test]
fn a_relaxed_atomic_is_one_instruction_that_the_whole_device_sees() {
    use AtomicOp::*;
    for target in amd() {
        let relaxed = |op| around_atomic(&target, op, (Ordering::Relaxed, Scope::Device));
        let load = format!("global_load {}", model(&target).bypass);
        expect(&relaxed(Load), &target, Stage::Assembly, &[&load], &COSTLY);
        for op in [Swap, Add, Sub, And, Or, Xor, SignedMin, UnsignedMax] {
            expect(&relaxed(op), &target, Stage::Assembly, &["global_atomic"], &COSTLY);
        }
    }
}

#[test]
fn simple_kernels_use_neither_flat_addresses_nor_scratch_memory() {
    for target in amd() {
        let tiled = exchange(&target, |s| s.barrier(Scope::Group));
        for kernel in [triad(Scalar::F64), cross_products(), mandelbrot(), all_pairs(), tiled] {
            let present = ["global_store", "uses_dynamic_stack: false"];
            let absent =
                ["flat_load", "flat_store", "flat_atomic", "scratch_load", "buffer_load", "s_swappc", "hostcall"];
            expect(&kernel, &target, Stage::Assembly, &present, &absent);
            assert_eq!(scratch_size(&kernel, &target), 0, "{target}");
        }
    }
}

#[test]
fn a_large_array_is_in_scratch_memory_and_a_table_is_in_the_code_object() {
    let mut s = Sketch::new(1);
    let (out, i) = (s.slice(Scalar::I32, true), s.id(0));
    let array = s.new_memory(Space::Private { element: Scalar::I32, count: 1024 }, 4);
    let table = s.new_memory(Space::Constant((0..4096).map(|byte| byte as u8).collect()), 4);
    let (offset, start) = (s.with(Binary::And, i, 4092), s.index(0));
    let entry = s.load(table, offset, Scalar::I32);
    s.store(array, offset, entry);
    let first = s.load(array, start, Scalar::I32);
    s.write(out, i, first);
    let kernel = s.finish();
    for target in amd() {
        let is_buffered = matches!(target.to_string().as_str(), "gfx90a" | "gfx1030");
        let present = [if is_buffered { "buffer_store" } else { "scratch_store" }, "table@rel32", "global_load"];
        expect(&kernel, &target, Stage::Assembly, &present, &["flat_load", "flat_store"]);
        assert!((4096..4200).contains(&scratch_size(&kernel, &target)), "{target}");
    }
}

#[test]
fn the_code_object_has_the_targets_version() {
    for (version, size_source) in [(4, "user_sgpr_dispatch_ptr 1"), (5, "hidden_group_size_x")] {
        let target = Target::Amd { architecture: "gfx1100".into(), wave_size: 32, code_object_version: version };
        // ELF's ABI version counts from code object version 2.
        assert_eq!(u32::from(generate(&triad(Scalar::F32), &target).unwrap().bytes[8]), version - 2);
        expect(&triad(Scalar::F32), &target, Stage::Assembly, &[size_source], &[]);
    }
}
