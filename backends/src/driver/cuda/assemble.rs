//! From PTX to machine code, with the driver's compiler. The GPU must be current.

use std::{
    ffi::{CStr, c_void},
    ptr, slice,
};

use super::api::Own;
use crate::driver::{DriverError, Result};

const JIT_ERROR_LOG_BUFFER: u32 = 5;
const JIT_ERROR_LOG_BUFFER_SIZE: u32 = 6;
const JIT_GENERATE_LINE_INFO: u32 = 13;
const JIT_INPUT_PTX: u32 = 1;

/// Has the driver load its compiler, as it does for its first linker.
pub fn load_compiler(api: &Own) -> Result<()> {
    let mut linker = 0;
    // SAFETY: there are no options, and the linker is destroyed once.
    unsafe {
        api.create_linker(0, ptr::null_mut(), ptr::null_mut(), &mut linker)?;
        Ok(api.destroy_linker(linker)?)
    }
}

/// The driver's linker is the only way to get the machine code back.
pub fn assemble(api: &Own, mut ptx: Vec<u8>) -> Result<Vec<u8>> {
    if ptx.last() != Some(&0) {
        ptx.push(0);
    }
    let mut log = [0_u8; 4096];
    let mut options = [JIT_ERROR_LOG_BUFFER, JIT_ERROR_LOG_BUFFER_SIZE, JIT_GENERATE_LINE_INFO];
    let has_lines = String::from_utf8_lossy(&ptx).contains("\t.loc\t");
    let number = ptr::without_provenance_mut;
    let mut values = [log.as_mut_ptr().cast::<c_void>(), number(log.len() - 1), number(has_lines.into())];
    let (mut linker, mut cubin, mut size) = (0, ptr::null(), 0);
    // SAFETY: the options and the log outlive the linker, and its output is copied before it is destroyed.
    let machine_code = unsafe {
        api.create_linker(options.len() as u32, options.as_mut_ptr(), values.as_mut_ptr(), &mut linker)?;
        let (text, name) = (ptx.as_mut_ptr(), c"kernel".as_ptr());
        let machine_code = api
            .add_to_linker(linker, JIT_INPUT_PTX, text, ptx.len(), name, 0, ptr::null_mut(), ptr::null_mut())
            .and_then(|()| api.complete_linker(linker, &mut cubin, &mut size))
            .map(|()| slice::from_raw_parts(cubin, size).to_vec());
        _ = api.destroy_linker(linker);
        machine_code
    };
    machine_code.map_err(|refusal| {
        let log = CStr::from_bytes_until_nul(&log).unwrap_or_default().to_string_lossy();
        DriverError::Compile(format!("{}\n{log}", DriverError::from(refusal)).trim_end().to_owned())
    })
}
