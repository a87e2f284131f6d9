//! The `check` device: an interpreter that finds data races, reads of unwritten local memory and missed collectives.
//!
//! It runs a kernel as lowered, so no access has been optimised away, and takes each operation's meaning from
//! [`ir::fold`]. `code` flattens the kernel, `launch` picks a group, `group` picks an item and `item` runs it. Each
//! access to shared memory goes to a `shadow`, which asks `order` about the earlier ones that it conflicts with. A
//! launch uses one thread and no chance, so it finds the same on every run.

mod accelerator;
mod code;
mod finding;
mod group;
mod item;
mod launch;
mod memory;
mod order;
mod shadow;
#[cfg(test)]
mod tests;

use std::ptr;

use falx_compiler::{ir, passes};
pub use finding::{AccessKind, Finding, Step};

use self::{accelerator::OwnMemory, code::Code, launch::Launch};
use super::{
    Accelerator, Backend, Block, DeviceKind, DriverError, Engine, Executable, GroupLimits, Result, Stream,
    block::freeze,
};
use crate::{
    GenerateError, MAX_PRIVATE_SIZE, Widening,
    abi::{ARGUMENTS_AT, PanicRecord},
    generate::on_deep_stack,
};

pub struct Check {
    sub_group_size: u32,
    memory: OwnMemory,
}

impl Check {
    pub fn open(sub_group_size: usize) -> Result<Self> {
        match sub_group_size {
            16 | 32 | 64 => Ok(Self { sub_group_size: sub_group_size as u32, memory: OwnMemory::default() }),
            size => Err(DriverError::Unavailable(format!("`check` has sub-groups of 16, 32 or 64 items, not {size}"))),
        }
    }
}

impl Backend for Check {
    fn kind(&self) -> DeviceKind {
        DeviceKind::Check
    }

    fn name(&self) -> &str {
        "Falx's checking interpreter"
    }

    /// It takes whatever the CPU does, which is as much as any device.
    fn groups(&self) -> GroupLimits {
        super::cpu::group_limits(self.sub_group_size)
    }

    fn processors(&self) -> usize {
        1
    }

    fn widening(&self, _: u64) -> Widening {
        Widening::Never
    }

    fn engine(&self) -> Engine<'_> {
        Engine::Interpreter(prepare)
    }

    fn accelerator(&self) -> Option<&dyn Accelerator> {
        Some(&self.memory)
    }

    fn traces(&self) -> bool {
        true
    }
}

fn prepare(kernel: &ir::Kernel) -> Result<Box<dyn Executable>> {
    let code = on_deep_stack(|| {
        kernel.verify()?;
        let mut kernel = kernel.clone();
        passes::settle_approximations(&mut kernel, false);
        // The limit is on the arrays that other devices are left with.
        if kernel.private_size() > MAX_PRIVATE_SIZE
            && let size = passes::simplify(kernel.clone()).private_size()
            && size > MAX_PRIVATE_SIZE
        {
            return Err(GenerateError::PrivateArraysTooLarge(size));
        }
        Ok(code::flatten(&kernel))
    })?;
    Ok(Box::new(code.map_err(|op| DriverError::Compile(format!("invalid IR: one item cannot run {op:?}")))?))
}

/// Why a launch stops early.
enum Failure {
    Panic {
        site: ir::Site,
        item: [u64; 3],
        words: Vec<u64>,
    },
    Found(Box<Finding>),
    /// It has more of something than can be counted.
    TooLarge(&'static str),
    /// The kernel breaks a rule of the IR.
    Invalid(&'static str),
}

impl From<Finding> for Failure {
    fn from(finding: Finding) -> Self {
        Self::Found(Box::new(finding))
    }
}

impl Executable for Code {
    unsafe fn launch(&self, block: &mut Block, _: Stream) -> Result<()> {
        let header = *block.header();
        // SAFETY: the caller's promise, and the launch is over before this returns.
        let outcome = unsafe { Launch::new(self, header, &freeze(block.bytes())[ARGUMENTS_AT..]) }.run();
        let (item, (site, words)) = match outcome {
            Ok(()) => return Ok(()),
            Err(Failure::Panic { site, item, words }) => (item, (site.as_u32().into(), words)),
            Err(Failure::Found(finding)) => ([0; 3], finding.encode()),
            Err(Failure::TooLarge(limit)) => {
                return Err(DriverError::Failed(format!("`check` can follow at most {limit} in one launch")));
            }
            Err(Failure::Invalid(fault)) => return Err(DriverError::Failed(format!("invalid IR: {fault}"))),
        };
        let mut record = PanicRecord { serial: header.serial, site, item, words: [0; _] };
        record.words[..words.len()].copy_from_slice(&words);
        // SAFETY: the header names a record that is this launch's alone.
        unsafe { ptr::with_exposed_provenance_mut::<PanicRecord>(header.panic as usize).write(record) };
        Ok(())
    }
}
