//! The program's side of the `falx` command. Without that command none of this runs.
//!
//! Only the program has its kernels' sources, and its Falx may be another than the command's. So it does the compiling,
//! and the command stores and shows what it sends.

mod ahead;
mod digests;
pub mod protocol;
mod watch;

use std::{
    env,
    fs::{self, File},
    io::{self, Write},
    path::Path,
    process,
    sync::{Mutex, OnceLock},
};

use falx_backends::{GenerateError, Generator, Options, SOURCE_HASH, Stage, Target, TargetList};
use falx_compiler::{Program, ir};

pub use self::ahead::{Limits, is_listing, list, list_grouped};
use self::protocol::{KernelId, Listing, ORDERS_FILE, Orders, RECORDS_FILE, Record, VARIABLE};
pub use crate::bundle::format;
use crate::{Error, ErrorKind, Result, kernels::local_size, lock};

/// The connection to the command.
pub(crate) struct Tool {
    pub orders: Orders,
    bundle: Vec<Target>,
    emit: Vec<Target>,
    records: File,
    seen: Mutex<ahead::Seen>,
    watch: Mutex<watch::Watch>,
    launches: Mutex<digests::Counts>,
}

static TOOL: OnceLock<Result<Option<Tool>, String>> = OnceLock::new();

/// Reads the command's orders, once, if it is running this program.
pub(crate) fn connect() -> Result<Option<&'static Tool>> {
    let open = || env::var_os(VARIABLE).filter(|it| !it.is_empty()).map(|it| Tool::open(it.as_ref())).transpose();
    TOOL.get_or_init(open).as_ref().map(Option::as_ref).map_err(|message| Error::new(ErrorKind::Invalid, message))
}

/// The connection, if a device is open and there is one.
#[inline(always)]
pub(crate) fn connected() -> Option<&'static Tool> {
    TOOL.get()?.as_ref().ok()?.as_ref()
}

impl Tool {
    fn open(folder: &Path) -> Result<Self, String> {
        let orders = fs::read(folder.join(ORDERS_FILE)).ok().and_then(|bytes| postcard::from_bytes(&bytes).ok());
        let orders: Orders = orders.ok_or_else(|| {
            let release = env!("CARGO_PKG_VERSION");
            format!(
                "this `falx` command does not match the program's Falx {release}; install `falx-cli` of that version"
            )
        })?;
        let parse = |names: &[String]| match names {
            [] => Ok(Vec::new()),
            _ => names.join(",").parse::<TargetList>().map(|list| list.specific).map_err(|error| error.to_string()),
        };
        let records = File::options().append(true).open(folder.join(RECORDS_FILE));
        let records = records.map_err(|error| format!("cannot write to {}: {error}", folder.display()))?;
        let (bundle, emit) = (parse(&orders.bundle)?, parse(&orders.emit)?);
        let (seen, watch, launches) = Default::default();
        let tool = Self { orders, bundle, emit, records, seen, watch, launches };
        tool.send(&Record::Hello { release: env!("CARGO_PKG_VERSION").into(), sources: SOURCE_HASH.into() });
        Ok(tool)
    }

    /// Whether kernels need their source lines.
    pub fn wants_lines(&self) -> bool {
        self.orders.watches
    }

    fn send(&self, record: &Record) {
        let mut bytes = Vec::new();
        record.encode(&mut bytes);
        self.write(&bytes);
    }

    /// One write keeps the records of several processes apart. The command must not take a part of them for all.
    fn write(&self, bytes: &[u8]) {
        static TURN: Mutex<()> = Mutex::new(());
        let _turn = lock(&TURN);
        if let Err(error) = (&self.records).write_all(bytes) {
            _ = writeln!(io::stderr(), "falx: cannot report to the `falx` command: {error}");
            process::abort();
        }
    }

    fn listing(&self, kernel: &ir::Kernel, target: &Target, options: Options) -> Result<Listing, GenerateError> {
        let generator = Generator { target, options };
        let text = |stage| generator.text(kernel, stage);
        let mut listing = Listing {
            target: target.name(),
            variant: variant(kernel),
            assembly: text(Stage::Assembly)?,
            local_size: local_size(kernel),
            ..Listing::default()
        };
        if self.orders.all_stages {
            (listing.falx_ir, listing.plain_llvm_ir, listing.llvm_ir) =
                (text(Stage::Simplified)?, text(Stage::PlainLlvmIr)?, text(Stage::LlvmIr)?);
            if let Target::Amd { .. } = target {
                listing.code_object = generator.code(kernel)?.bytes;
            }
        }
        Ok(listing)
    }
}

/// Its groups, in words, if it has any.
fn variant(kernel: &ir::Kernel) -> String {
    let sizes = kernel.group.iter().flat_map(|group| &group.size[kernel.axis(0)..]);
    let shape = Vec::from_iter(sizes.map(u32::to_string)).join("x");
    if shape.is_empty() { shape } else { format!("groups of {shape}") }
}

/// An address that does not depend on where the executable is loaded.
fn offset(source: usize) -> u64 {
    source.wrapping_sub((&raw const TOOL).addr()) as u64
}

fn identify(program: &Program, source: usize) -> KernelId {
    let (file, line) = (program.location.file.clone(), program.location.line);
    KernelId { name: program.name.clone(), file, line, source: offset(source) }
}
