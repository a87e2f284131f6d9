//! Line information, as `.file` and `.loc` directives and no other DWARF.

use std::{ffi::c_char, ptr, sync::Arc};

use inkwell::builder::Builder;
use inkwell::llvm_sys::core::LLVMSetCurrentDebugLocation2;
use inkwell::llvm_sys::debuginfo as di;
use inkwell::llvm_sys::prelude::{LLVMContextRef, LLVMDIBuilderRef, LLVMMetadataRef};
use inkwell::module::{FlagBehavior, Module};
use inkwell::values::{AsValueRef, FunctionValue};
use rustc_hash::FxHashMap;

use crate::ir::Line;

/// `DICompileUnit::DebugDirectivesOnly`. With any other kind PTX is marked `debug`, which the driver does not optimise.
const DIRECTIVES_ONLY: u32 = 3;

unsafe extern "C" {
    /// As in llvm-sys, whose enum of kinds lacks that one. LLVM passes the number on as it is.
    fn LLVMDIBuilderCreateCompileUnit(
        builder: LLVMDIBuilderRef,
        language: di::LLVMDWARFSourceLanguage,
        file: LLVMMetadataRef,
        producer: *const c_char,
        producer_length: usize,
        is_optimised: i32,
        flags: *const c_char,
        flags_length: usize,
        runtime_version: u32,
        split_name: *const c_char,
        split_name_length: usize,
        kind: u32,
        dwo_id: u32,
        splits_inlining: i32,
        is_for_profiling: i32,
        sysroot: *const c_char,
        sysroot_length: usize,
        sdk: *const c_char,
        sdk_length: usize,
    ) -> LLVMMetadataRef;
}

/// Dropping it completes the module's metadata, so it may not outlive the module.
pub(super) struct Locator {
    context: LLVMContextRef,
    builder: LLVMDIBuilderRef,
    function: LLVMMetadataRef,
    /// The function's scope in each file.
    scopes: FxHashMap<Arc<str>, LLVMMetadataRef>,
}

impl Locator {
    pub(super) fn new(module: &Module<'_>, function: FunctionValue<'_>, first: &Line) -> Self {
        let context = module.get_context();
        // SAFETY: the module and the function are live, and each text comes with its length.
        unsafe {
            let version = context.i32_type().const_int(di::LLVMDebugMetadataVersion().into(), false);
            module.add_basic_value_flag("Debug Info Version", FlagBehavior::Warning, version);
            let builder = di::LLVMCreateDIBuilder(module.as_mut_ptr());
            let (file, none) = (create_file(builder, &first.file), c"".as_ptr());
            let language = di::LLVMDWARFSourceLanguage::LLVMDWARFSourceLanguageRust;
            #[rustfmt::skip]
            LLVMDIBuilderCreateCompileUnit(
                builder, language, file, none, 0, 1, none, 0, 0, none, 0, DIRECTIVES_ONLY, 0, 0, 0, none, 0, none, 0,
            );
            let ty = di::LLVMDIBuilderCreateSubroutineType(builder, file, ptr::null_mut(), 0, di::LLVMDIFlagZero);
            let (name, line) = (function.get_name(), first.number);
            #[rustfmt::skip]
            let scope = di::LLVMDIBuilderCreateFunction(
                builder, file, name.as_ptr(), name.count_bytes(), none, 0, file, line, ty, 0, 1, line, di::LLVMDIFlagZero, 1,
            );
            di::LLVMSetSubprogram(function.as_value_ref(), scope);
            let scopes = FxHashMap::from_iter([(first.file.clone(), scope)]);
            Self { context: context.raw(), builder, function: scope, scopes }
        }
    }

    /// Gives the line to what `code` builds from now on.
    pub(super) fn move_to(&mut self, code: &Builder<'_>, line: &Line) {
        // SAFETY: all the handles are of one live context.
        unsafe {
            let scope = *self.scopes.entry(line.file.clone()).or_insert_with(|| {
                let file = create_file(self.builder, &line.file);
                di::LLVMDIBuilderCreateLexicalBlockFile(self.builder, self.function, file, 0)
            });
            let location = di::LLVMDIBuilderCreateDebugLocation(self.context, line.number, 0, scope, ptr::null_mut());
            LLVMSetCurrentDebugLocation2(code.as_mut_ptr(), location);
        }
    }
}

impl Drop for Locator {
    fn drop(&mut self) {
        // SAFETY: the module is still live, and the builder is not used again.
        unsafe {
            di::LLVMDIBuilderFinalize(self.builder);
            di::LLVMDisposeDIBuilder(self.builder);
        }
    }
}

/// # Safety
///
/// The builder is live.
unsafe fn create_file(builder: LLVMDIBuilderRef, path: &str) -> LLVMMetadataRef {
    // SAFETY: the caller's promise, and each text comes with its length.
    unsafe { di::LLVMDIBuilderCreateFile(builder, path.as_ptr().cast(), path.len(), c"".as_ptr(), 0) }
}
