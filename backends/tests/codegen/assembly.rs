//! What the generated code must look like, where running it would not tell or is not possible here.

use falx_backends::{CpuLevel, Generator, Stage, Target, generate};
use falx_compiler::ir::{Binary, Cast, Compare, Exit, FloatMode, Kernel, Op, Scalar, Space, Unary, Value};
use object::{Object, ObjectKind, ObjectSection, ObjectSymbol};

use crate::launch::gpus;
use crate::samples::{all_pairs, cross_products, mandelbrot, triad};
use crate::sketch::{Sketch, break_with};

pub const H100: Target = Target::Cuda { compute_capability: (9, 0) };
pub const AVX512: Target = Target::Cpu(CpuLevel::V4);

pub fn amd() -> impl Iterator<Item = Target> {
    gpus().filter(|target| matches!(target, Target::Amd { .. }))
}

/// Each of `present` is in the text, and none of `absent`. The words of a pattern match parts of one line.
#[track_caller]
pub fn expect(kernel: &Kernel, target: &Target, stage: Stage, present: &[&str], absent: &[&str]) {
    let text = Generator::new(target).text(kernel, stage).unwrap();
    let has = |pattern: &str| text.lines().any(|line| pattern.split(' ').all(|word| line.contains(word)));
    present.iter().for_each(|pattern| assert!(has(pattern), "{target} lacks `{pattern}`:\n{text}"));
    absent.iter().for_each(|pattern| assert!(!has(pattern), "{target} has `{pattern}`:\n{text}"));
}

/// `out[i] = f(a[i + shift])` on `f32`.
fn map(shift: u128, f: impl FnOnce(&mut Sketch, Value) -> Value) -> Kernel {
    let mut s = Sketch::new(1);
    let (a, out, i) = (s.slice(Scalar::F32, false), s.slice(Scalar::F32, true), s.id(0));
    let index = s.with(Binary::Add, i, shift);
    let value = s.read(a, index);
    let value = f(&mut s, value);
    s.write(out, i, value);
    s.finish()
}

#[test]
fn a_streaming_kernel_moves_16_bytes_at_a_time_on_gpus() {
    for (ty, items, vector) in [(Scalar::I8, 16, ".v4."), (Scalar::F32, 4, ".v4."), (Scalar::F64, 2, ".v2.")] {
        let kernel = triad(ty);
        assert_eq!(generate(&kernel, &H100).unwrap().items_per_thread, items);
        // LLVM 19 stores a vector of bytes in four words.
        let splits = ty == Scalar::I8 && falx_compiler::llvm::open().unwrap().version().major < 22;
        let (load, store) =
            (format!("ld.global.nc {vector}"), format!("st.global {}", if splits { "32" } else { vector }));
        expect(&kernel, &H100, Stage::Assembly, &[".version 7.8", &load, &store], &[".local", "call"]);
        for target in amd() {
            let wide =
                if target.sub_group_size() == 64 || target == Target::amd("gfx1030") { "dwordx4" } else { "b128" };
            let present =
                [&format!("global_load_{wide}"), &format!("global_store_{wide}"), "private_segment_fixed_size: 0"];
            expect(&kernel, &target, Stage::Assembly, &present, &["flat_load", "flat_store", "hostcall"]);
        }
    }
}

#[test]
fn a_gpu_widens_only_what_it_knows_to_be_aligned() {
    let items = |shift| generate(&map(shift, |_, value| value), &H100).unwrap().items_per_thread;
    assert_eq!([0, 1, 2, 4].map(items), [4, 1, 1, 4]);
}

#[test]
fn a_guard_on_the_item_costs_no_masks_but_one_on_data_keeps_a_gpu_narrow() {
    let guarded = |by_data: bool| {
        map(0, |s, x| {
            let i = s.id(0);
            let is_out = if by_data { s.test(Compare::FloatLess, x, 0) } else { s.test(Compare::Equal, i, 1000) };
            s.when(is_out, |_, _| Exit::Return);
            x
        })
    };
    assert_eq!([false, true].map(|by_data| generate(&guarded(by_data), &H100).unwrap().items_per_thread), [4, 1]);
    expect(&guarded(false), &AVX512, Stage::Widened, &["stream_lanes"], &["boolx32"]);
}

#[test]
fn a_gpu_widens_through_a_branch_that_only_computes() {
    let kernel = map(0, |s, x| {
        let (table, is_rare) = (s.new_memory(Space::Constant((0..64).collect()), 4), s.test(Compare::FloatLess, x, 0));
        s.branch(is_rare, &[Scalar::F32], |s, label, is_rare| {
            let bits = s.cast(Cast::FloatToUnsigned, x, Scalar::I64);
            let offset = s.with(Binary::And, bits, 60);
            break_with(label, &[if is_rare { s.load(table, offset, Scalar::F32) } else { x }])
        })[0]
    });
    gpus().for_each(|target| assert_eq!(generate(&kernel, &target).unwrap().items_per_thread, 4, "{target}"));
}

#[test]
fn exact_floats_are_neither_fused_nor_approximated() {
    let mut kernel = map(0, |s, x| {
        let (square, root) = (s.binary(Binary::FloatMul, x, x), s.unary(Unary::Sqrt, x));
        let sum = s.binary(Binary::FloatAdd, square, root);
        s.binary(Binary::FloatDiv, sum, x)
    });
    expect(
        &kernel,
        &H100,
        Stage::Assembly,
        &["mul.rn.f32", "add.rn.f32", "div.rn.f32", "sqrt.rn.f32"],
        &["fma", "ftz"],
    );
    expect(&kernel, &AVX512, Stage::Assembly, &["vdivps", "vsqrtps"], &["vfmadd", "vrcp"]);
    for target in amd() {
        expect(&kernel, &target, Stage::Assembly, &["v_div_fixup_f32", "float_denorm_mode_32 3"], &[]);
    }
    kernel.float_mode = FloatMode::Fast;
    expect(&kernel, &H100, Stage::Assembly, &["mul.rn.ftz", "add.rn.ftz", "div.rn.ftz"], &["fma", "approx"]);
    expect(&kernel, &H100, Stage::LlvmIr, &["fadd float"], &["reassoc", "nsz", "contract", "nnan", "ninf", "fast"]);
}

#[test]
fn approximate_division_and_roots_are_quick_on_gpus_and_exact_on_the_cpu() {
    let mut kernel = map(0, |s, x| {
        let (root, one) = (s.unary(Unary::ApproximateSqrt, x), s.constant(Scalar::F32, 1_f32.to_bits().into()));
        let reciprocal = s.binary(Binary::ApproximateDiv, one, root);
        s.binary(Binary::ApproximateDiv, reciprocal, x)
    });
    kernel.float_mode = FloatMode::Fast;
    expect(&kernel, &H100, Stage::Assembly, &["sqrt.approx", "rcp.approx", "div.full"], &[".rn."]);
    expect(&kernel, &AVX512, Stage::Assembly, &["vdivps", "vsqrtps"], &["vrcp"]);
    for target in amd() {
        expect(&kernel, &target, Stage::Assembly, &["v_sqrt_f32", "v_rcp_f32"], &["v_div_fixup_f32"]);
    }
}

#[test]
fn only_gpus_have_approximations() {
    let mut kernel = map(0, |s, x| {
        let available = s.define(Op::HasApproximations, Scalar::Bool);
        let all = [Unary::ApproximateExp2, Unary::ApproximateLog2, Unary::ApproximateSin, Unary::ApproximateCos];
        s.branch(available, &[Scalar::F32], |s, label, available| {
            break_with(
                label,
                &[if available { all.into_iter().fold(x, |x, op| s.unary(op, x)) } else { s.unary(Unary::Sqrt, x) }],
            )
        })[0]
    });
    kernel.float_mode = FloatMode::Fast;
    expect(&kernel, &H100, Stage::Assembly, &["ex2.approx", "lg2.approx", "sin.approx", "cos.approx"], &["sqrt"]);
    expect(&kernel, &AVX512, Stage::Assembly, &["sqrt"], &[]);
    for target in amd() {
        expect(&kernel, &target, Stage::Assembly, &["v_exp_f32", "v_log_f32", "v_sin_f32", "v_cos_f32"], &["sqrt"]);
    }
}

#[test]
fn each_cpu_level_uses_its_widest_registers_and_no_wider() {
    let levels = [(CpuLevel::V1, "xmm", "ymm"), (CpuLevel::V3, "ymm", "zmm"), (CpuLevel::V4, "zmm", "gather")];
    for (level, register, absent) in levels {
        let present = [&format!("mulps {register}")[..], &format!("movntps {register}")];
        expect(&triad(Scalar::F32), &Target::Cpu(level), Stage::Assembly, &present, &[absent, "call"]);
    }
    expect(&triad(Scalar::I8), &AVX512, Stage::Assembly, &["vpaddb zmm"], &[]);
}

#[test]
fn uniform_values_stay_scalar_and_several_vectors_are_in_flight() {
    let present = ["loop i64 f32x64", ": f32 load", "f32x64 sqrt", "f32x16 load_lanes"];
    expect(&all_pairs(), &AVX512, Stage::Widened, &present, &["i64x64"]);
    // The counter of a divergent loop is the same in all lanes that are still in it.
    expect(&mandelbrot(), &AVX512, Stage::Widened, &["loop boolx64 f32x64", ": i32 add 1_i32"], &["i32x64 add 1_i32"]);
}

#[test]
fn fields_of_neighbouring_structs_are_shuffled_rather_than_gathered() {
    let present = ["f32x32 load_lanes stride 3", "f32x32 load_lanes stride -3", "store_lanes stride 3"];
    expect(&cross_products(), &AVX512, Stage::Widened, &present, &["i64x32 mul 4_i64"]);
}

#[test]
fn an_index_from_writable_memory_is_frozen_before_its_check() {
    let mut s = Sketch::new(1);
    let (slice, i) = (s.slice(Scalar::I64, true), s.id(0));
    let index = s.read(slice, i);
    s.write(slice, index, i);
    expect(&s.finish(), &H100, Stage::LlvmIr, &["freeze i64"], &[]);
}

#[test]
fn an_amd_code_object_is_linked() {
    const TABLE: [u8; 16] = *b"a constant table";
    let mut s = Sketch::new(1);
    let (out, table, i) = (s.slice(Scalar::I8, true), s.new_memory(Space::Constant(TABLE.into()), 1), s.id(0));
    let is_inside = s.test(Compare::UnsignedLess, i, 16);
    s.when(is_inside, |s, label| {
        let entry = s.load(table, i, Scalar::I8);
        s.write(out, i, entry);
        break_with(label, &[])
    });
    let kernel = s.finish();
    for target in amd() {
        let bytes = generate(&kernel, &target).unwrap().bytes;
        let file = object::read::elf::ElfFile64::<object::LittleEndian>::parse(&bytes[..]).unwrap();
        assert_eq!(file.kind(), ObjectKind::Dynamic);
        assert!(file.sections().all(|section| section.relocations().next().is_none()));
        let address =
            |name| file.dynamic_symbols().find(|symbol| symbol.name() == Ok(name)).unwrap().address() as usize;
        // The descriptor holds the distance from itself to the code.
        let (descriptor, entry) = (address("falx_kernel.kd"), address("falx_kernel"));
        assert_eq!(bytes[descriptor + 16..][..8], entry.wrapping_sub(descriptor).to_le_bytes());
        assert_eq!(entry % 256, 0);
        assert!(bytes.windows(TABLE.len()).any(|window| window == TABLE));
    }
}

#[test]
fn x86_sets_up_a_large_frame_before_any_branch() {
    let kernel = map(0, |s, value| {
        let array = s.new_memory(Space::Private { element: Scalar::F32, count: 12_000 }, 4);
        let (i, start) = (s.id(0), s.index(0));
        let offset = s.with(Binary::And, i, 0x7ffc);
        s.store(array, offset, value);
        s.load(array, start, Scalar::F32)
    });
    let text = Generator::new(&AVX512).text(&kernel, Stage::Assembly).unwrap();
    let (probe, branch) = (text.find("$4096, %rsp").unwrap(), text.find("\tj").unwrap());
    assert!(probe < branch, "{text}");
}

#[test]
fn avx2_shuffles_in_registers_and_scatters_without_a_branch_for_each_lane() {
    let mut s = Sketch::new(1).in_groups([1, 1, 16], 16);
    let (a, out, i) = (s.slice(Scalar::I32, false), s.slice(Scalar::I32, true), s.id(0));
    let own = s.read(a, i);
    let value = s.define(Op::Shuffle { value: own, lane: own }, Scalar::I32);
    let is_small = s.test(Compare::UnsignedLess, own, 100);
    s.when(is_small, |s, label| {
        let place = s.cast(Cast::ZeroExtend, value, Scalar::I64);
        s.write(out, place, own);
        break_with(label, &[])
    });
    let (kernel, avx2) = (s.finish(), Target::Cpu(CpuLevel::V3));
    expect(&kernel, &avx2, Stage::Assembly, &["vperm"], &["vpinsrd"]);
    expect(&kernel, &avx2, Stage::LlvmIr, &["call scatter true"], &[]);
}
