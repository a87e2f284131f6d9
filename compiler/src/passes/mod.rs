//! Transformations from IR to IR.

pub mod fuse;
mod hoist;
mod loads_first;
mod simplify;
mod switches;
mod widen;
mod write;

pub use hoist::hoist_checks;
pub use loads_first::loads_first;
pub use simplify::simplify;
pub use switches::{Note, Pass, Passes};
pub use widen::{Area, Hardware, Simd, ThreadProgram, Widening, distribute};

use crate::ir::{Kernel, Op};

/// Makes each [`Op::HasApproximations`] a constant.
pub fn settle_approximations(kernel: &mut Kernel, available: bool) {
    for region in kernel.regions.values_mut() {
        for question in region.instructions.extract_if(.., |it| it.op == Op::HasApproximations) {
            kernel.values[question.results[0]].constant = Some(available.into());
        }
    }
}
