//! Runs the thread programs of GPUs on the CPU, one thread at a time, to check how they share out a range.

use falx_backends::cpu::Loaded;
use falx_backends::{Code, Widening};
use falx_compiler::ir::{Builder, Kernel, Launch, Op, Scalar, Space};
use falx_compiler::llvm::{self, Isa, Machine, Output};
use falx_compiler::passes::{Hardware, distribute, simplify};

use crate::launch::{Data, run};
use crate::samples::triad;

/// Loads a GPU's code for a 1-D kernel. It reads its grid's first item, end and thread from one more buffer.
fn load_as_gpu(kernel: &Kernel) -> (Loaded, u64) {
    let mut program = distribute(&simplify(kernel.clone()), Hardware::Gpu, Widening::WherePays);
    let mut builder = Builder::like(kernel);
    builder.kernel = program.kernel;
    let memory = builder.new_memory(Space::Buffer { address_at: kernel.arguments_size, writable: false }, 8);
    let offsets =
        [(Launch::First, 0), (Launch::End, 8), (Launch::Thread, 16)].map(|(fact, at)| (fact, builder.index(at)));
    program.kernel = Kernel { arguments_size: kernel.arguments_size + 16, ..builder.kernel };
    for instruction in program.kernel.regions.values_mut().flat_map(|region| &mut region.instructions) {
        if let Some(&(_, offset)) = offsets.iter().find(|&&(fact, _)| instruction.op == Op::Launch(fact, 0)) {
            instruction.op = Op::Load { memory, offset };
        }
    }
    let machine =
        Machine { isa: Isa::X86, processor: "x86-64".into(), features: String::new(), code_object_version: 0 };
    let bytes = llvm::compile(llvm::open().unwrap(), &program, &machine, Output::Object).unwrap();
    (
        Loaded::new(&Code {
            bytes,
            entry: program.kernel.entry(),
            items_per_thread: 1,
            group: None,
            notes: Vec::new(),
        })
        .unwrap(),
        program.items.into(),
    )
}

fn grid(first: u64, end: u64, thread: u64) -> Data {
    Data::new(Scalar::I64, [first, end, thread].map(u128::from))
}

#[test]
fn threads_cover_exactly_their_part_of_the_range() {
    for ty in [Scalar::I8, Scalar::I32, Scalar::I64] {
        let (loaded, items) = load_as_gpu(&triad(ty));
        for (first, end) in (1..=48).map(|end| (0, end)).chain([(items, 37)]) {
            let mut buffers = [Data::new(ty, 0..48), Data::new(ty, [2; 48]), Data::new(ty, [0; 48]), grid(0, 0, 0)];
            for thread in 0..end / items + 3 {
                buffers[3] = grid(first, end, thread);
                assert!(run(&loaded, [1; 3], &mut buffers).is_none());
            }
            let expected = (0..48).map(|i| if (first..end).contains(&i) { u128::from(i + 4) } else { 0 });
            assert_eq!(buffers[2], Data::new(ty, expected), "{first}..{end}");
        }
    }
}

#[test]
fn a_thread_past_a_buffer_reports_its_own_item() {
    let (loaded, items) = load_as_gpu(&triad(Scalar::I32));
    for end in [21, 40] {
        let data = |length| Data::new(Scalar::I32, 0..length);
        let record = run(&loaded, [1; 3], &mut [data(40), data(16), data(40), grid(0, end, 20 / items)]).unwrap();
        assert_eq!((record.site, record.item, &record.words[..2]), (1, [0, 0, 20], &[20, 16][..]));
    }
}
