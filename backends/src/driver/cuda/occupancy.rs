//! Fits more groups on a multiprocessor, where that takes a few registers fewer and no spills.
//!
//! A group that waits at a barrier leaves its multiprocessor to the other groups there, so their number sets the pace.
//! NVIDIA's assembler does not weigh that.

use super::{api::Driver, assemble::assemble};
use crate::Code;
use crate::driver::{Result, gpu::with_function};

const FUNCTION_STACK_SIZE: u32 = 3;
const FUNCTION_REGISTERS: u32 = 4;

/// The registers of a multiprocessor, and the step in which a thread gets them, on every GPU that CUDA 12 supports.
const REGISTERS: u32 = 64 << 10;
const STEP: u32 = 8;
/// A kernel with more registers has work of its own to overlap.
const MAX_REGISTERS: u32 = 64;

/// Assembles a kernel whose groups have this many items, for the current context.
pub fn assemble_densely(driver: &Driver, code: &Code, items: u32, resident_threads: u32) -> Result<Vec<u8>> {
    let (plain, text) = (assemble(&driver.own, code.bytes.clone())?, String::from_utf8_lossy(&code.bytes));
    if !text.contains("bar.sync") {
        return Ok(plain);
    }
    let [registers, spilled] = resources(driver, &plain, &code.entry)?;
    let Some(groups) = denser(registers, items, resident_threads) else { return Ok(plain) };
    let dense =
        assemble(&driver.own, text.replacen(".reqntid", &format!(".minnctapersm {groups}\n.reqntid"), 1).into_bytes())?;
    Ok(if resources(driver, &dense, &code.entry)?[1] <= spilled { dense } else { plain })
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
pub fn resources(driver: &Driver, machine_code: &[u8], entry: &str) -> Result<[u32; 2]> {
    let (mut registers, mut stack) = (0, 0);
    // SAFETY: the driver made the code, and each call writes only the variable that it is given.
    unsafe {
        with_function(&driver.shared, machine_code, entry, |function| {
            driver.own.function_attribute(&mut registers, FUNCTION_REGISTERS, function)?;
            driver.own.function_attribute(&mut stack, FUNCTION_STACK_SIZE, function)?;
            Ok(false)
        })
    }?;
    Ok([registers, stack])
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
