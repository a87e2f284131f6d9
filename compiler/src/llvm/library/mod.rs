//! Opens libLLVM at run time, so that a build needs none and a cache hit loads none.
//!
//! inkwell calls LLVM's C functions by name. `jumps` defines those names, `search` picks the file, and [`open`] points
//! the one at the other. Under the `link-llvm` feature the linker does all three.

#[cfg(not(feature = "link-llvm"))]
mod jumps;
#[cfg(not(feature = "link-llvm"))]
mod search;
#[cfg(not(feature = "link-llvm"))]
mod symbols;

use std::{
    fmt,
    path::{Path, PathBuf},
    sync::OnceLock,
};

/// Proof that LLVM's C functions can be called.
#[derive(Debug)]
pub struct Library {
    version: Version,
    path: Option<PathBuf>,
}

impl Library {
    /// The version that the library reports.
    pub fn version(&self) -> Version {
        self.version
    }

    /// The file that was opened, unless LLVM is linked in.
    pub fn path(&self) -> Option<&Path> {
        self.path.as_deref()
    }
}

/// A release of LLVM.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
#[expect(missing_docs)]
pub struct Version {
    pub major: u32,
    pub minor: u32,
    pub patch: u32,
}

type GetVersion = unsafe extern "C" fn(*mut u32, *mut u32, *mut u32);

impl Version {
    /// # Safety
    ///
    /// `get` is `LLVMGetVersion`.
    unsafe fn ask(get: GetVersion) -> Self {
        let mut version = Self::default();
        // SAFETY: it writes one integer through each pointer.
        unsafe { get(&mut version.major, &mut version.minor, &mut version.patch) };
        version
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}.{}", self.major, self.minor, self.patch)
    }
}

/// There is no LLVM that Falx can use.
#[derive(Clone, Debug, thiserror::Error)]
#[error(
    "{problem}\nFalx needs libLLVM 19 to 23 to compile a kernel. Set FALX_LLVM to the path of one, or unset it and \
     put one beside the executable. A rustup toolchain has one in `$(rustc --print sysroot)/lib`, and Debian's \
     package is `libllvm19`."
)]
pub struct OpenError {
    problem: String,
}

static LIBRARY: OnceLock<Result<Library, OpenError>> = OnceLock::new();

/// Opens LLVM, once. No inkwell function may be called before this has succeeded.
pub fn open() -> Result<&'static Library, OpenError> {
    LIBRARY.get_or_init(load).as_ref().map_err(Clone::clone)
}

/// Whether [`open`] has succeeded. Another library, such as HIP, may have an LLVM open without that.
pub fn is_open() -> bool {
    LIBRARY.get().is_some_and(Result::is_ok)
}

/// Text that tells the LLVM which [`open`] would use from any other. This does not open it.
pub fn identity() -> Result<&'static str, OpenError> {
    cfg_select! {
        feature = "link-llvm" => { Ok(env!("FALX_LINKED_LLVM")) }
        _ => { Ok(&search::find()?.identity) }
    }
}

#[cfg(feature = "link-llvm")]
fn load() -> Result<Library, OpenError> {
    // SAFETY: it is the function that `ask` wants.
    Ok(Library { version: unsafe { Version::ask(inkwell::llvm_sys::core::LLVMGetVersion) }, path: None })
}

#[cfg(not(feature = "link-llvm"))]
fn load() -> Result<Library, OpenError> {
    let found = search::find()?;
    match jumps::bind(&found.path) {
        Ok(version) => Ok(Library { version, path: Some(found.path.clone()) }),
        Err(reason) => {
            Err(OpenError { problem: format!("cannot use {} ({}): {reason}", found.path.display(), found.origin) })
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn inkwell_reaches_the_opened_library() {
        let version = super::open().unwrap().version();
        assert_eq!(inkwell::support::get_llvm_version(), (version.major, version.minor, version.patch));
        let context = inkwell::context::Context::create();
        assert!(context.create_module("probe").to_string().contains("probe"));
    }
}
