//! What the `falx` command and the program that it runs say to each other, through two files in a folder.

use std::time::Duration;

use serde::{Deserialize, Serialize};

pub use crate::bundle::format::Entry;

/// The environment variable that names the folder.
pub const VARIABLE: &str = "FALX_TOOL";

/// The file with the [`Orders`]. Its number is the version of all that is here.
pub const ORDERS_FILE: &str = "orders-1";

const _: () =
    assert!(crate::bundle::format::VERSION == 1, "the command writes a program's bundle, so renumber the orders");

/// The file that each process appends whole [`Record`]s to.
pub const RECORDS_FILE: &str = "records";

/// What the command wants to know.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Orders {
    /// The vendor-specific targets for which to send each kernel's [`Record::Bundled`].
    pub bundle: Vec<String>,
    /// Those for which to send its [`Record::Emitted`].
    pub emit: Vec<String>,
    /// Whether to send the code that the devices get, and the time of each launch.
    pub watches: bool,
    /// Whether a [`Listing`] has the stages before its assembly.
    pub all_stages: bool,
    /// Whether to send [`Record::Digest`]s, which makes launches wait.
    pub digests: bool,
}

/// Names a piece of compiled code, in every run.
pub type CodeId = [u8; 32];

/// Names one instantiation of a kernel, in every run of one executable.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct KernelId {
    /// Its name.
    pub name: String,
    /// The file of its body.
    pub file: String,
    /// The line at which that starts.
    pub line: u32,
    /// The offset of its source in the executable.
    pub source: u64,
}

/// One compilation, as texts.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Listing {
    /// The target's name.
    pub target: String,
    /// The launches that it serves, in words.
    pub variant: String,
    /// The simplified IR of one item.
    pub falx_ir: String,
    /// LLVM IR before its passes.
    pub plain_llvm_ir: String,
    /// LLVM IR after them.
    pub llvm_ir: String,
    /// Assembly or PTX.
    pub assembly: String,
    /// AMD's code object.
    pub code_object: Vec<u8>,
    /// The bytes of local memory that it declares.
    pub local_size: u64,
}

/// Something that the program did.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[expect(missing_docs, reason = "each variant's text covers its fields")]
pub enum Record {
    /// A process with this release and these sources of Falx has read the orders.
    Hello { release: String, sources: String },
    /// An entry for a bundle, and its image.
    Bundled(Entry, Vec<u8>),
    /// A kernel's code for a vendor-specific target.
    Emitted(KernelId, Listing),
    /// A kernel cannot be compiled for a target.
    Failed { target: String, reason: String },
    /// Code was compiled for a device, whose driver may know a thread's registers and bytes of stack.
    Compiled { code: CodeId, time: Duration, listing: Listing, resources: Option<[u32; 2]> },
    /// A kernel starts with this code on the device of this name. A process numbers its kernels from 0.
    Ready { process: u32, number: u32, kernel: KernelId, device: String, code: CodeId },
    /// A kernel ran, at a time from the process's first launch.
    Ran { process: u32, number: u32, code: CodeId, start: Duration, time: Duration },
    /// What the optimiser said of a kernel, and whether each is something that it did.
    Notes { process: u32, number: u32, notes: Vec<(bool, String)> },
    /// A hash of all that a launch could write. A kernel's launches are counted from 1.
    Digest { source: u64, launch: u64, hash: [u8; 32] },
}

impl Record {
    /// Appends its length and its bytes.
    pub fn encode(&self, bytes: &mut Vec<u8>) {
        let body = postcard::to_allocvec(self).expect("a vector takes all");
        bytes.extend((body.len() as u64).to_le_bytes());
        bytes.extend(body);
    }

    /// Takes the first record off some bytes, if they have all of it.
    pub fn take(bytes: &mut &[u8]) -> Option<Result<Self, postcard::Error>> {
        let (length, rest) = bytes.split_first_chunk()?;
        let (body, rest) = rest.split_at_checked(u64::from_le_bytes(*length) as usize)?;
        *bytes = rest;
        Some(postcard::from_bytes(body))
    }
}

impl Orders {
    /// The contents of their file.
    pub fn encode(&self) -> Vec<u8> {
        postcard::to_allocvec(self).expect("a vector takes all")
    }
}
