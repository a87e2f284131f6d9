//! Fits more groups on a multiprocessor, where that takes a few registers fewer and no spills.
//!
//! A group that waits at a barrier leaves its multiprocessor to the other groups there, so their number sets the pace.
//! NVIDIA's assembler does not weigh that.

use std::{ffi::CString, ptr};

use cudarc::driver::sys::CUfunction_attribute as Attribute;

use super::{api::call, kernel::assemble};
use crate::{abi::ENTRY, driver::Result};

/// The registers of a multiprocessor, and the step in which a thread gets them, on every GPU that CUDA 12 supports.
const REGISTERS: u32 = 64 << 10;
const STEP: u32 = 8;
/// A kernel with more registers has work of its own to overlap.
const MAX_REGISTERS: u32 = 64;

/// Assembles a kernel whose groups have this many items, for the current context.
pub fn assemble_densely(ptx: &[u8], items: u32, resident_threads: u32) -> Result<Vec<u8>> {
    let (plain, text) = (assemble(ptx.to_vec())?, String::from_utf8_lossy(ptx));
    if !text.contains("bar.sync") {
        return Ok(plain);
    }
    let [registers, spilled] = resources(&plain)?;
    let Some(groups) = denser(registers, items, resident_threads) else { return Ok(plain) };
    let dense = assemble(text.replacen(".reqntid", &format!(".minnctapersm {groups}\n.reqntid"), 1).into_bytes())?;
    Ok(if resources(&dense)?[1] <= spilled { dense } else { plain })
}

/// The groups that would fit with one step fewer of registers, if those are more.
fn denser(registers: u32, items: u32, resident_threads: u32) -> Option<u32> {
    const MAX_RESIDENT_GROUPS: u32 = 16;
    let (threads, registers) = (items.next_multiple_of(32), registers.next_multiple_of(STEP));
    let fitting =
        |registers: u32| ((REGISTERS / registers.max(1)).min(resident_threads) / threads).min(MAX_RESIDENT_GROUPS);
    Some(fitting(registers.saturating_sub(STEP)))
        .filter(|&groups| registers <= MAX_REGISTERS && groups > fitting(registers))
}

/// The registers of a thread, and its bytes of stack.
fn resources(machine_code: &[u8]) -> Result<[u32; 2]> {
    let entry = CString::new(ENTRY).expect("the name has no NUL");
    let (mut module, mut function, mut registers, mut stack) = (ptr::null_mut(), ptr::null_mut(), 0, 0);
    // SAFETY: the driver made the code, each call writes only the variable that it is given, and nothing has launched
    // from the module.
    unsafe {
        call!(cuModuleLoadData(&mut module, machine_code.as_ptr().cast()))?;
        let asked = call!(cuModuleGetFunction(&mut function, module, entry.as_ptr()))
            .and_then(|()| call!(cuFuncGetAttribute(&mut registers, Attribute::CU_FUNC_ATTRIBUTE_NUM_REGS, function)))
            .and_then(|()| {
                call!(cuFuncGetAttribute(&mut stack, Attribute::CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES, function))
            });
        _ = call!(cuModuleUnload(module));
        asked.map(|()| [registers as u32, stack as u32])
    }
}

#[cfg(test)]
mod tests {
    use super::denser;

    #[test]
    fn registers_are_given_up_only_for_more_groups() {
        assert_eq!(denser(38, 256, 2048), Some(8));
        assert_eq!(denser(40, 1024, 2048), Some(2));
        assert_eq!(denser(32, 256, 2048), None);
        assert_eq!(denser(48, 1024, 2048), None);
        assert_eq!(denser(40, 256, 1536), None);
        assert_eq!(denser(128, 256, 2048), None);
    }
}
