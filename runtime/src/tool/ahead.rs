//! Compiles each kernel that the program launches for targets that the machine need not have.

use std::collections::HashSet;

use falx_backends::{Generator, Target, Widening, driver};
use falx_compiler::{Program, ir, source::Specialization};

use super::{
    Tool, connected, identify,
    protocol::{Entry, Record},
    variant,
};
use crate::{
    Device, DeviceKind, Error, ErrorKind, KernelCall, Result, Source, bundle, kernels::with_llvm, launch::Request,
    lock, range::Extents, reduction::covering_group,
};

/// What the choice of a kernel and its groups may depend on, if a bundle is to hold every outcome.
#[derive(Clone, Copy)]
#[expect(missing_docs, reason = "each is what `Device`'s method of that name gives")]
pub struct Limits {
    pub kind: DeviceKind,
    pub sub_group_size: usize,
    pub local_memory_size: usize,
}

impl From<Device> for Limits {
    fn from(device: Device) -> Self {
        Self {
            kind: device.kind(),
            sub_group_size: device.sub_group_size(),
            local_memory_size: device.local_memory_size(),
        }
    }
}

impl Limits {
    /// Those of the devices that may run a target's code.
    fn of(target: &Target) -> impl Iterator<Item = Self> {
        let kibibytes: &[usize] = match target {
            Target::Cpu(_) => &[256],
            Target::Cuda { .. } => &[48, 64, 96, 99, 163, 227],
            Target::Amd { .. } => &[64, 160],
        };
        let (kind, sub_group_size) = (target.kind(), target.sub_group_size() as usize);
        kibibytes.iter().map(move |size| Self { kind, sub_group_size, local_memory_size: size << 10 })
    }
}

/// Whether the `falx` command wants code for other devices than this one.
pub fn is_listing() -> bool {
    connected().is_some_and(|tool| tool.ahead().next().is_some())
}

/// Lists a kernel for a plain range, which other arguments than this run's would launch.
pub fn list<I, A>(call: &KernelCall<I, A>) {
    connected().inspect(|tool| tool.compile_each(call.source, false, &|_| vec![None]));
}

/// Lists a kernel with the group that it has on each device that launches it. Its launch in this run then adds nothing.
pub fn list_grouped<I, A>(call: &KernelCall<I, A>, group: &dyn Fn(Limits) -> Option<[usize; 3]>) {
    let Some(tool) = connected() else { return };
    let groups = |target: &Target| Limits::of(target).filter_map(group).map(Some).collect();
    tool.compile_each(call.source, false, &groups);
    lock(&tool.seen).listed.insert(call.source as usize);
}

/// The size of a kernel's groups, if it has any.
type Shape = Option<[usize; 3]>;

/// What has been compiled ahead.
#[derive(Default)]
pub struct Seen {
    /// A source, its groups, whether it has an offset, and a place in [`Tool::ahead`].
    compiled: HashSet<(usize, Shape, bool, usize)>,
    listed: HashSet<usize>,
}

impl Tool {
    /// Sends what the orders ask for of a kernel that is about to be launched.
    pub fn compile_ahead(&self, Request { source, extents, covering_group, .. }: &Request) {
        let shapes = match (extents.group, covering_group) {
            _ if lock(&self.seen).listed.contains(&(*source as usize)) => return,
            (None, Some(_)) if !self.bundle.is_empty() => covering_groups(extents),
            (own, &covering) => vec![own.or(covering)],
        };
        self.compile_each(*source, extents.offset.is_some(), &|_| shapes.clone());
    }

    /// Each target to compile for, and whether its code is for reading.
    fn ahead(&self) -> impl Iterator<Item = (&Target, bool)> {
        self.bundle.iter().map(|it| (it, false)).chain(self.emit.iter().map(|it| (it, true)))
    }

    fn compile_each(&self, source: Source, has_offset: bool, shapes: &dyn Fn(&Target) -> Vec<Shape>) {
        for (place, (target, lines)) in self.ahead().enumerate() {
            let is_new = |&shape: &Shape| lock(&self.seen).compiled.insert((source as usize, shape, has_offset, place));
            for shape in shapes(target).into_iter().filter(is_new) {
                let (sub_group_size, architecture) = (target.sub_group_size(), target.architecture());
                let group = shape.map(|size| ir::Group { size: size.map(|it| it as u32), sub_group_size });
                let how = Specialization { group, has_offset, lines, architecture, ..Specialization::default() };
                let outcome = source(how).map_err(Error::from).and_then(|program| {
                    let sent = with_llvm(|| self.send_code(&program, source as usize, target, how));
                    sent.map_err(|error| error.in_kernel(&program))
                });
                if let Err(error) = outcome {
                    self.send(&Record::Failed { target: target.name(), reason: error.to_string() });
                }
            }
        }
    }

    fn send_code(&self, program: &Program, source: usize, target: &Target, how: Specialization) -> Result<()> {
        let failed = |error| Error::new(ErrorKind::Compile, error);
        let generator = |widening: Widening| Generator { target, options: widening.into() };
        let mut codes = Vec::new();
        for &widening in bundle::widenings(&program.kernel, target) {
            codes.push((widening, generator(widening).code(&program.kernel).map_err(failed)?));
        }
        let differ = codes.iter().any(|(_, code)| code.bytes != codes[0].1.bytes);
        for (index, (widening, code)) in codes.into_iter().enumerate() {
            let sizes = differ.then_some(if widening == Widening::Never { "small or unaligned" } else { "large" });
            let words =
                [&*variant(&program.kernel), sizes.unwrap_or(""), if how.has_offset { "with an offset" } else { "" }];
            let variant = Vec::from_iter(words.into_iter().filter(|it| !it.is_empty())).join(", ");
            if !how.lines {
                let key = bundle::key(&program.kernel, target, widening).0;
                let entry = Entry { kernel: program.name.clone(), target: target.name(), variant, key };
                self.send(&Record::Bundled(entry, driver::pack(code)));
            } else if differ || index == 0 {
                let listing = self.listing(&program.kernel, target, widening.into()).map_err(failed)?;
                self.send(&Record::Emitted(identify(program, source), super::Listing { variant, ..listing }));
            }
        }
        Ok(())
    }
}

/// Every shape of the groups that a plain range with reductions can get. Each of its sizes counts as a power of two.
fn covering_groups(extents: &Extents) -> Vec<Shape> {
    let powers = || (0..=10).map(|bits| 1 << bits);
    let sizes = powers().flat_map(|rows| powers().map(move |columns| [1, rows, columns]));
    sizes.map(|size| Some(covering_group(&Extents { size, ..*extents }))).collect()
}
