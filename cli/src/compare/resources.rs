//! The registers and spills of compiled code.

use std::collections::{HashMap, HashSet};

use super::runs::Code;
use crate::marks::Syntax;

/// A thread's vector registers, and the bytes that it spills from them.
pub fn of(Code { listing, resources, .. }: &Code) -> Option<[u32; 2]> {
    let assembly = &*listing.assembly;
    match Syntax::of_target(&listing.target) {
        // The stack holds the private arrays that PTX declares, and the rest of it is spills.
        Syntax::Ptx => resources.map(|[registers, stack]| {
            [registers, stack.saturating_sub(number_after(assembly, "__local_depot0[").unwrap_or(0))]
        }),
        Syntax::Amdgcn => {
            Some([number_after(assembly, ".vgpr_count:")?, 4 * number_after(assembly, ".vgpr_spill_count:")?])
        }
        _ => Some(of_x86(assembly)),
    }
}

fn number_after(text: &str, name: &str) -> Option<u32> {
    leading_number(text.split_once(name)?.1.trim_start())
}

fn leading_number(text: &str) -> Option<u32> {
    text.split(|it: char| !it.is_ascii_digit()).next()?.parse().ok()
}

/// LLVM comments on each spill, as in `vmovups %zmm3, 64(%rsp) # 64-byte Spill`.
fn of_x86(assembly: &str) -> [u32; 2] {
    let registers: HashSet<_> =
        assembly.split('%').filter_map(|it| leading_number(it.get(1..)?.strip_prefix("mm")?)).collect();
    let slots = assembly.lines().filter(|line| line.ends_with(" Spill")).filter_map(|line| {
        let (instruction, comment) = line.rsplit_once('#')?;
        Some((instruction.split_whitespace().last()?, leading_number(comment.trim())?))
    });
    [registers.len() as u32, slots.collect::<HashMap<_, _>>().values().sum()]
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_register_or_a_slot_counts_once() {
        let assembly = "\tvaddps\t%zmm1, %zmm12, %zmm1\n\tvmovups\t%xmm12, 64(%rsp)   # 16-byte Spill\n\
            \tvmovups\t%xmm1, 64(%rsp)   # 16-byte Spill\n\tmovq\t%rax, 8(%rsp) # 8-byte Spill\n\tmovq\t8(%rsp), %rax # 8-byte Reload";
        assert_eq!(super::of_x86(assembly), [2, 24]);
    }
}
