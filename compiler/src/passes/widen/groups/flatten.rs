//! Derives all of an item's ids from its local index, for gangs that run across the rows of a group.

use crate::ir::{Binary, Builder, Exit, Group, Instruction, Kernel, Op, Scalar};
use crate::passes::write::Write;

/// Leaves no `LocalId` or `GlobalId`, and puts the item in front of each panic's words.
pub(super) fn flatten(kernel: Kernel, group: Group) -> Kernel {
    let regions: Vec<_> = kernel.reachable_regions().collect();
    let mut out = Builder::resume(kernel);
    let (mut local, mut global) = (Vec::new(), Vec::new());
    let (prelude, ()) = out.inside_new_region(|out| {
        let index = out.define(Op::LocalIndex, Scalar::I64);
        // Narrow lanes divide more quickly.
        let index = out.resize(index, false, Scalar::I32);
        for dimension in 0..out.kernel.dimensions {
            let axis = out.kernel.axis(dimension);
            let (size, stride) = (group.size[axis].into(), group.size[axis + 1..].iter().product::<u32>().into());
            let steps = out.with(Binary::UnsignedDiv, index, stride);
            let id = out.with(Binary::UnsignedRem, steps, size);
            let (id, group_id) = (out.resize(id, false, Scalar::I64), out.define(Op::GroupId(dimension), Scalar::I64));
            let start = out.with(Binary::Mul, group_id, size);
            local.push(id);
            global.push(out.binary(Binary::Add, start, id));
        }
    });
    let (zero, mut kernel) = (out.index(0), out.kernel);
    for region in regions {
        let region = &mut kernel.regions[region];
        for Instruction { op, .. } in &mut region.instructions {
            match op {
                Op::LocalId(dimension) => *op = Op::Binary(Binary::Add, local[usize::from(*dimension)], zero),
                Op::GlobalId(dimension) => *op = Op::Binary(Binary::Add, global[usize::from(*dimension)], zero),
                Op::Assert { report, .. } => report.words.insert_from_slice(0, &global),
                _ => {}
            }
        }
        if let Exit::Panic(report) = &mut region.exit {
            report.words.insert_from_slice(0, &global);
        }
    }
    let prelude = std::mem::take(&mut kernel.regions[prelude].instructions);
    kernel.regions[kernel.body].instructions.splice(..0, prelude);
    kernel
}
