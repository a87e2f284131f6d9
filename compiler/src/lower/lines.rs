//! Gives instructions their source lines, if those were asked for.

use std::{env, path::Path, sync::Arc};

use super::Lowering;
use crate::ir::{Kernel, Line, Op};

impl Lowering<'_> {
    /// The line of the innermost expression of the user's own code.
    pub(super) fn line(&mut self) -> Option<Line> {
        let (instance, at) = self.position?;
        let path = &instance.function.files[at.file as usize];
        let file = self.source_files.entry(path).or_insert_with(|| find(path)).clone();
        Some(Line { file, number: at.line })
    }
}

/// rustc names a file relative to its workspace, which is most often above the executable. The working folder comes second,
/// since it may be another project with the same file names.
fn find(path: &str) -> Arc<str> {
    let starts = [env::current_exe(), env::current_dir()];
    let mut candidates = starts.iter().flatten().flat_map(|start| start.ancestors()).map(|folder| folder.join(path));
    candidates.find(|it| it.is_file()).as_deref().and_then(Path::to_str).unwrap_or(path).into()
}

/// Drops each [`Op::At`] but those that give a barrier its line.
pub(super) fn drop_marks(kernel: &mut Kernel) {
    let has_lines = !kernel.lines.is_empty();
    for region in kernel.regions.values_mut() {
        let mut rest = std::mem::take(&mut region.instructions).into_iter().peekable();
        while let Some(instruction) = rest.next() {
            let is_before_barrier = rest.peek().is_some_and(|next| matches!(next.op, Op::Barrier(_)));
            if !matches!(instruction.op, Op::At(_)) || has_lines && is_before_barrier {
                region.instructions.push(instruction);
            }
        }
    }
}
