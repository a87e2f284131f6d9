//! Kernels that were compiled ahead of time, and that a program can run without LLVM.

pub mod format;

use std::{
    collections::{BTreeSet, HashMap},
    env, fs,
    sync::{LazyLock, Mutex, OnceLock},
};

use falx_backends::{GENERIC, SOURCE_HASH, Target, TargetList, Widening};
use falx_compiler::{Program, cache::Key, ir};

use self::format::Contents;
use crate::{
    Arguments, Error, ErrorKind, KernelCall, LaunchRange, Queue, Result,
    arguments::List,
    launch::{Launch, Request},
    lock, reduction, tool,
};

/// All the bundles of this process together.
#[derive(Default)]
struct Shelf {
    images: HashMap<Key, &'static [u8]>,
    /// The kernels that each target has.
    kernels: HashMap<Target, BTreeSet<String>>,
}

static SHELF: LazyLock<Mutex<Shelf>> = LazyLock::new(Mutex::default);

/// Lets later launches take their code from a bundle that `falx bundle` made, so that they need no LLVM.
///
/// The bytes may come from `include_bytes!`, or from a file through [`Vec::leak`]. Under the `falx` command this does
/// nothing, so an empty or outdated file does not keep a program from being bundled.
///
/// # Errors
///
/// The bundle is damaged, or another version of Falx made it. None of it is then used.
///
/// # Safety
///
/// A bundle is machine code, and its checksum is no signature. It must come from a source that you would run a program
/// from.
pub unsafe fn load_bundle(bytes: &'static [u8]) -> Result<()> {
    if tool::connect()?.is_some() {
        return Ok(());
    }
    shelve(bytes).map_err(|reason| Error::new(ErrorKind::Invalid, format!("cannot use the bundle: {reason}")))
}

/// Loads the bundle that `FALX_BUNDLE` names, once.
pub fn read_environment() -> Result<()> {
    static OUTCOME: OnceLock<Result<(), String>> = OnceLock::new();
    let load = || {
        let Some(path) = env::var_os("FALX_BUNDLE").filter(|path| !path.is_empty()) else { return Ok(()) };
        let outcome = fs::read(&path).map_err(|error| error.to_string()).and_then(|bytes| shelve(bytes.leak()));
        outcome.map_err(|reason| format!("cannot use {} (FALX_BUNDLE): {reason}", path.display()))
    };
    OUTCOME.get_or_init(load).clone().map_err(|message| Error::new(ErrorKind::Invalid, message))
}

fn shelve(bytes: &'static [u8]) -> Result<(), String> {
    let contents = Contents::decode(bytes).map_err(|error| error.to_string())?;
    if contents.sources != SOURCE_HASH {
        return Err(format!(
            "it is from Falx {} (sources {:.12}), and this program has Falx {} (sources {SOURCE_HASH:.12}); make it again \
             with `falx bundle`",
            contents.release,
            contents.sources,
            env!("CARGO_PKG_VERSION"),
        ));
    }
    let mut shelf = lock(&SHELF);
    for (entry, image) in contents.code() {
        shelf.images.insert(Key(entry.key), image);
        for target in entry.target.parse::<TargetList>().into_iter().flat_map(|list| list.specific) {
            shelf.kernels.entry(target).or_default().insert(entry.kernel.clone());
        }
    }
    Ok(())
}

/// The code of a kernel that a bundle holds for a target. Together they serve every size and alignment.
pub fn widenings(kernel: &ir::Kernel, target: &Target) -> &'static [Widening] {
    match target {
        Target::Cpu(_) => &[Widening::WherePays],
        _ if kernel.group.is_some() => &[Widening::Never],
        _ => &[Widening::WherePays, Widening::Never],
    }
}

/// Anything that changes a kernel's code changes its key, so a stale entry is never found.
pub fn key(kernel: &ir::Kernel, target: &Target, widening: Widening) -> Key {
    Key::for_any_llvm(kernel, &format!("{SOURCE_HASH} {target} {widening:?}"))
}

/// The bundled image that serves where code of this widening would.
pub fn find(kernel: &ir::Kernel, target: &Target, widening: Widening) -> Option<&'static [u8]> {
    lock(&SHELF).kernels.get(target)?;
    let held = widenings(kernel, target);
    let key = key(kernel, target, if held.contains(&widening) { widening } else { held[0] });
    lock(&SHELF).images.get(&key).copied()
}

/// The targets that have code, newest first.
pub fn targets() -> Vec<Target> {
    let all: BTreeSet<_> = lock(&SHELF).kernels.keys().cloned().collect();
    all.into_iter().rev().collect()
}

/// Says why no bundle serves a program on a device that runs `usable`, if there is a bundle.
pub fn explain_miss(program: &Program, usable: &[Target]) -> Option<String> {
    let all = Some(targets()).filter(|all| !all.is_empty())?;
    let shelf = lock(&SHELF);
    let kernels: Vec<_> = usable.iter().filter_map(|target| shelf.kernels.get(target)).collect();
    Some(if kernels.is_empty() {
        let held = TargetList { has_generic: false, specific: all };
        format!(
            "the bundle is for {held}, and this device needs {}",
            usable.first().map_or(GENERIC.into(), Target::name)
        )
    } else if kernels.iter().any(|names| names.contains(&program.name)) {
        "the bundle has other code of this name: from before an edit, or for another build profile, generic argument or \
         form of range; make it again with `falx bundle`"
            .into()
    } else {
        "the bundle lacks this kernel; launch it or pass it to `Queue::precompile` in the run that `falx bundle` sees"
            .into()
    })
}

impl Queue {
    /// Compiles what [`parallel_for`](Self::parallel_for) would, and runs nothing. The buffers may be empty.
    ///
    /// This takes the compile out of a first launch, and lists a kernel for `falx bundle` and `falx emit`.
    ///
    /// # Errors
    ///
    /// The kernel cannot be compiled, or its groups are too large for the device.
    pub fn precompile<Item, A: Arguments>(
        &self,
        range: impl LaunchRange<Item>,
        call: KernelCall<Item, A>,
    ) -> Result<()> {
        let (request, mut arguments) = (
            Request {
                source: call.source,
                extents: range.extents(),
                covering_group: None,
                continues: None,
                is_recorded: false,
            },
            List::new(),
        );
        call.arguments.list(&mut arguments);
        if reduction::is_among(&arguments) {
            reduction::each_step(self.device(), &request, &arguments, &mut |_, _| Ok(()))
        } else {
            Launch::new(self.device(), &request, &arguments).map(drop)
        }
    }
}
