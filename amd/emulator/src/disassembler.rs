//! LLVM's disassembler, through its C functions.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::sync::LazyLock;
use std::{env, fs, path::PathBuf, ptr};

use libloading::Library;

use crate::{Architecture, Result};

type Handle = *mut c_void;
type Text = *const c_char;
type Create = unsafe extern "C" fn(Text, Text, Text, Handle, c_int, Handle, Handle) -> Handle;
type Disassemble = unsafe extern "C" fn(Handle, *const u8, u64, u64, *mut u8, usize) -> usize;

static LLVM: LazyLock<Result<(Create, Disassemble)>> = LazyLock::new(|| {
    let path = find().ok_or("the toolchain has no libLLVM for the emulator: set FALX_LLVM to the path of one")?;
    // SAFETY: these are LLVM's functions, with their signatures. The library is never closed.
    let open = || unsafe {
        let library = Box::leak(Box::new(Library::new(&path)?));
        for part in ["TargetInfo", "TargetMC", "Disassembler"] {
            library.get::<unsafe extern "C" fn()>(format!("LLVMInitializeAMDGPU{part}"))?();
        }
        Ok((*library.get("LLVMCreateDisasmCPUFeatures")?, *library.get("LLVMDisasmInstruction")?))
    };
    open().map_err(|error: libloading::Error| format!("cannot use {}: {error}", path.display()))
});

/// The toolchain's comes first, so that the emulator stays the same whichever LLVM compiles the kernels.
fn find() -> Option<PathBuf> {
    let mut files = fs::read_dir(env!("TOOLCHAIN_LIBRARIES")).into_iter().flatten().flatten();
    let own = files.find(|file| file.file_name().to_string_lossy().starts_with("libLLVM.so."));
    own.map(|file| file.path()).or_else(|| env::var_os("FALX_LLVM").map(PathBuf::from))
}

/// A disassembler for one wave size. It is never freed.
pub struct Disassembler {
    handle: Handle,
    disassemble: Disassemble,
}

// SAFETY: LLVM's disassembler belongs to no thread.
unsafe impl Send for Disassembler {}

impl Disassembler {
    pub fn new(architecture: Architecture, lanes: usize) -> Result<Self> {
        let (create, disassemble) = LLVM.clone()?;
        let [processor, features] = [architecture.to_string(), format!("+wavefrontsize{lanes}")]
            .map(|text| CString::new(text).expect("it has no NUL"));
        let (triple, none) = (c"amdgcn-amd-amdhsa", ptr::null_mut());
        // SAFETY: the three strings end in NUL, and the callbacks are optional.
        let handle = unsafe { create(triple.as_ptr(), processor.as_ptr(), features.as_ptr(), none, 0, none, none) };
        if handle.is_null() {
            Err(format!("LLVM cannot read {architecture}"))
        } else {
            Ok(Self { handle, disassemble })
        }
    }

    /// The text and length of the first instruction, if the bytes start with one.
    pub fn first(&mut self, bytes: &[u8]) -> Option<(String, usize)> {
        let mut text = [0; 256];
        // SAFETY: it stays within both lengths.
        let length = unsafe {
            (self.disassemble)(self.handle, bytes.as_ptr(), bytes.len() as u64, 0, text.as_mut_ptr(), text.len())
        };
        let text = CStr::from_bytes_until_nul(&text).ok()?.to_string_lossy();
        (length > 0).then(|| (text.trim().to_owned(), length))
    }
}
