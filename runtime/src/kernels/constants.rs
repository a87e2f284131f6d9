//! `#[constant]` parameters: a kernel of its own for each of their values.

use std::sync::atomic::{AtomicUsize, Ordering};

use falx_backends::{
    abi::ARGUMENTS_AT,
    driver::{Block, DriverError},
};
use falx_compiler::{
    Program,
    cache::OnceMap,
    passes::{self, Input, Pass},
};
use smallvec::SmallVec;

use super::Kernel;

/// Past this many values, a parameter is not the constant that it was said to be.
const MAX_VALUES: usize = 64;

pub struct Constants {
    inputs: Vec<Input>,
    kernels: OnceMap<SmallVec<[u64; 4]>, Kernel>,
    count: AtomicUsize,
}

impl Constants {
    /// Nothing, if the program's code reads no such parameter.
    pub fn of(program: &Program) -> Option<Self> {
        let is_marked = |input: &Input| {
            let at = input.at.wrapping_sub(ARGUMENTS_AT) as u64;
            program.constants.iter().any(|bytes| bytes.contains(&at))
        };
        let mut inputs = if program.constants.is_empty() { Vec::new() } else { passes::all_inputs(&program.kernel) };
        inputs.retain(is_marked);
        (!inputs.is_empty()).then(|| Self { inputs, kernels: OnceMap::new(), count: AtomicUsize::new(0) })
    }

    /// The kernel for a launch's values, which is compiled now if they are new.
    pub fn kernel(&self, general: &'static Kernel, block: &mut Block) -> Result<&'static Kernel, DriverError> {
        let values: SmallVec<_> = self.inputs.iter().map(|input| input.read(block.words())).collect();
        if let Some(kernel) = self.kernels.get(&values) {
            return Ok(kernel);
        }
        if self.count.load(Ordering::Relaxed) >= MAX_VALUES {
            general
                .notes
                .add(Pass::Specialize.skipped(format!("its `#[constant]`s have had over {MAX_VALUES} values")));
            return Ok(general);
        }
        let make = || {
            self.count.fetch_add(1, Ordering::Relaxed);
            let kernel = passes::with_constants(
                &general.program.kernel,
                self.inputs.iter().copied().zip(values.iter().copied()),
            );
            general.notes.add(Pass::Specialize.did("each value of its `#[constant]`s has code of its own"));
            let program = Program::derived(general.program.name.clone(), kernel, &general.program);
            general.workshop.make(|| Ok(program), general.variant, Some(general))
        };
        self.kernels.get_or_make(values.clone(), make).map_err(|error| DriverError::Compile(error.message().into()))
    }
}
