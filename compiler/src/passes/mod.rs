//! Transformations from IR to IR.

mod affine;
pub mod fuse;
mod hoist;
mod interval;
mod loads_first;
mod merge;
mod narrow;
mod registers;
mod rounding;
mod simplify;
mod specialize;
mod switches;
mod widen;
mod write;

pub use hoist::hoist_checks;
pub use loads_first::loads_first;
pub use merge::merge_accesses;
pub use narrow::narrow;
pub use registers::arrays_to_registers;
pub use rounding::overlap_rounding;
pub use simplify::simplify;
pub use specialize::{Input, Role, all_inputs, inputs, specialize, with_constants};
pub use switches::{Note, Pass, Passes};
pub use widen::{
    Area, Capacity, Hardware, Simd, ThreadProgram, Tiling, Widening, distribute, has_gathers, tile, tilings,
};

use crate::ir::{Kernel, Op};

/// Makes each [`Op::HasApproximations`] a constant.
pub fn settle_approximations(kernel: &mut Kernel, available: bool) {
    for region in kernel.regions.values_mut() {
        for question in region.instructions.extract_if(.., |it| it.op == Op::HasApproximations) {
            kernel.values[question.results[0]].constant = Some(available.into());
        }
    }
}
