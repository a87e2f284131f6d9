//! The question about the target, and inline assembly.

use falx::prelude::*;
use falx::target::{self, Target};
use falx::{DeviceKind, ErrorKind};

use crate::harness::queue;

#[path = "../../examples/inline_assembly.rs"]
#[expect(dead_code, reason = "its `main` is not run")]
mod example;

#[test]
fn the_example_gives_the_hosts_sums() {
    assert_eq!(example::run(&queue(), 3000).unwrap(), 1000);
}

#[test]
fn a_kernel_is_told_its_devices_architecture() {
    #[kernel]
    fn ask(_: usize, answer: &mut [[u32; 2]]) {
        answer[0] = match target::current() {
            Target::Portable => [0, 0],
            Target::Cpu { level } => [1, level],
            Target::Cuda { sm } => [2, sm],
            Target::Hip { gfx } => [3, gfx],
        };
    }
    let (queue, mut answer) = (queue(), Buffer::zeroed(1));
    queue.parallel_for(1, ask(&mut answer)).unwrap();
    let name = match answer.to_vec().unwrap()[0] {
        [0, _] => "(check:".to_owned(),
        [1, 1] => "x86-64)".to_owned(),
        [1, level] => format!("x86-64-v{level})"),
        [2, sm] => format!("sm_{sm})"),
        [_, gfx] => format!("gfx{gfx:x}"),
    };
    assert!(queue.device().to_string().contains(&name), "{name} on {}", queue.device());
    assert_eq!(target::current(), Target::Portable);
}

#[device]
fn is_nvidia() -> bool {
    matches!(target::current(), Target::Cuda { sm } if sm >= 50)
}

/// Each width of register, several instructions in one text, and the usual ways to ask.
#[device]
fn mixed(word: u32, float: f32) -> [u64; 4] {
    let (long, short, here) = (u64::from(word) << 20, word as u16, target::current());
    // SAFETY: each only computes its result.
    let (a, b, c, d): (u32, f32, u64, u16) = unsafe {
        if is_nvidia() {
            (
                target::ptx("{ .reg .b32 t$; brev.b32 t$, %1; xor.b32 %0, t$, %1; }", (word,)),
                target::ptx("add.rn.f32 %0, %1, %2;", (float, 1.5_f32)),
                target::ptx("shl.b64 %0, %1, 3;", (long,)),
                target::ptx("not.b16 %0, %1;", (short,)),
            )
        } else if let Target::Hip { .. } = here {
            (
                target::amdgcn("v_bfrev_b32 %0, %1\nv_xor_b32 %0, %0, %1", (word,)),
                target::amdgcn("v_add_f32 %0, %1, %2", (float, 1.5_f32)),
                target::amdgcn("v_lshlrev_b64 %0, 3, %1", (long,)),
                !short,
            )
        } else {
            (word.reverse_bits() ^ word, float + 1.5, long << 3, !short)
        }
    };
    [u64::from(a), u64::from(b.to_bits()), c, u64::from(d)]
}

#[test]
fn each_kind_of_register_passes_through_assembly() {
    let words = Buffer::from(Vec::from_iter((0..203_u32).map(|it| it.wrapping_mul(0x9e37_79b9))));
    let mut sums = Buffer::<u32>::zeroed(203);
    let sum = lambda!(|i| sums[i] = mixed(words[i], i as f32).iter().fold(0, |sum, &it| sum ^ (it ^ it >> 32) as u32));
    queue().parallel_for(203, sum).unwrap();
    let on_host = |(i, word)| mixed(word, i as f32).iter().fold(0, |sum, &it| sum ^ (it ^ it >> 32) as u32);
    assert_eq!(sums.to_vec().unwrap(), Vec::from_iter(words.to_vec().unwrap().into_iter().enumerate().map(on_host)));
}

#[test]
fn volatile_assembly_may_differ_between_items() {
    #[kernel]
    fn lanes(item: NdItem<1>, lanes: &mut [u32]) {
        // SAFETY: these read the item's own place, or do nothing.
        lanes[item.global_id(0)] = unsafe {
            match target::current() {
                Target::Cuda { .. } => {
                    target::ptx_volatile::<()>("membar.cta;", ());
                    target::ptx_volatile("mov.u32 %0, %laneid;", ())
                }
                Target::Hip { .. } => {
                    target::amdgcn_volatile::<()>("s_nop 0", ());
                    target::amdgcn_volatile("v_mbcnt_lo_u32_b32 %0, -1, 0", ())
                }
                _ => item.local_id(0) as u32,
            }
        };
    }
    let mut found = Buffer::zeroed(64);
    queue().parallel_for(NdRange::new([64], [32]), lanes(&mut found)).unwrap();
    assert_eq!(found.to_vec().unwrap(), Vec::from_iter((0..64).map(|it| it % 32)));
}

#[test]
fn bad_assembly_is_an_error_and_the_next_launch_works() {
    #[kernel]
    fn wrong<const CASE: u32>(i: usize, out: &mut [u32]) {
        // SAFETY: none of it is ever run.
        out[i] = unsafe {
            match (CASE, target::current()) {
                (0, Target::Cuda { .. }) => target::amdgcn("v_mov_b32 %0, 1", ()),
                (0, _) => target::ptx("mov.u32 %0, 1;", ()),
                (1, Target::Cuda { .. }) => target::ptx("mov.u32 %0, %1;", ()),
                (1, Target::Hip { .. }) => target::amdgcn("v_mov_b32 %0, %1", ()),
                (2, Target::Cuda { .. }) => target::ptx("nonsense %0;", ()),
                (2, Target::Hip { .. }) => target::amdgcn("nonsense %0", ()),
                _ => 7,
            }
        };
    }
    let (queue, mut out) = (queue(), Buffer::zeroed(1));
    let error = queue.parallel_for(1, wrong::<0>(&mut out)).unwrap_err();
    assert!(error.message().contains("= target::current()`"), "{error}");
    assert_eq!((error.kind(), &*error.location().unwrap().file), (ErrorKind::Compile, file!()));
    if queue.device().is_gpu() {
        let error = queue.parallel_for(1, wrong::<1>(&mut out)).unwrap_err();
        assert!(error.message().contains("names `%1`, but has 1 registers"), "{error}");
        let error = queue.parallel_for(1, wrong::<2>(&mut out)).unwrap_err();
        let reason = if queue.device().kind() == DeviceKind::Cuda { "nonsense" } else { "invalid instruction" };
        assert!(error.kind() == ErrorKind::Compile && error.message().contains(reason), "{error}");
    }
    let mut out = Buffer::zeroed(1);
    queue.parallel_for(1, wrong::<3>(&mut out)).unwrap();
    assert_eq!(out.to_vec().unwrap(), [7]);
}
