//! Compiles each kernel that the program launches for targets that the machine need not have.

use std::collections::BTreeSet;

use falx_backends::{Generator, Target, Widening, driver};
use falx_compiler::{Program, ir, source::Specialization};

use super::{
    Tool, identify,
    protocol::{Entry, Record},
    variant,
};
use crate::{
    Error, ErrorKind, Result, bundle, kernels::with_llvm, launch::Request, lock, range::Extents,
    reduction::covering_group,
};

impl Tool {
    /// Sends what the orders ask for of a kernel, which has been lowered to `launched` for this machine.
    pub fn compile_ahead(&self, request: &Request, launched: &Program, has_offset: bool) {
        let own_group = launched.kernel.group.map(|group| group.size);
        let has_covering_group = request.extents.group.is_none() && own_group.is_some();
        let source = request.source as usize;
        let groups = if has_covering_group && !self.bundle.is_empty() {
            covering_groups(&request.extents).into_iter().map(Some).collect()
        } else {
            vec![own_group]
        };
        for size in groups.into_iter().filter(|&size| lock(&self.seen).insert((source, size, has_offset))) {
            let jobs = self.bundle.iter().map(|it| (it, false)).chain(self.emit.iter().map(|it| (it, true)));
            for (target, is_for_reading) in jobs {
                let group = size.map(|size| ir::Group { size, sub_group_size: target.sub_group_size() });
                let architecture = target.architecture();
                let specialization =
                    Specialization { group, has_offset, traces: false, lines: is_for_reading, architecture };
                let outcome = (request.source)(specialization)
                    .map_err(Error::from)
                    .and_then(|program| with_llvm(|| self.send_code(&program, source, target, specialization)));
                if let Err(error) = outcome {
                    let reason = error.location().map_or(String::new(), |at| format!("{at}: ")) + error.message();
                    self.send(&Record::Failed { kernel: identify(launched, source), target: target.name(), reason });
                }
            }
        }
    }

    fn send_code(&self, program: &Program, source: usize, target: &Target, how: Specialization) -> Result<()> {
        let failed = |error| Error::new(ErrorKind::Compile, error);
        let generator = |widening: Widening| Generator { target, options: widening.into() };
        let mut codes = Vec::new();
        for &widening in bundle::widenings(target) {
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
fn covering_groups(extents: &Extents) -> BTreeSet<[u32; 3]> {
    let powers = || (0..=10).map(|bits| 1 << bits);
    let sizes = powers().flat_map(|rows| powers().map(move |columns| [1, rows, columns]));
    sizes.map(|size| covering_group(&Extents { size, ..*extents }).map(|it| it as u32)).collect()
}
