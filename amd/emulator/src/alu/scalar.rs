//! The scalar unit's arithmetic, whose flag is the condition code.

use super::operation::{I32, Operation, Type, U32, extend, integers, ones};
use super::{Slot, UNKNOWN, compare, integer, run, split};
use crate::Result;
use crate::syntax::{Operand, Place, Statement};
use crate::wave::{Action, EXEC};

/// These set the condition code to whether their result is not zero.
const TESTING: &str =
    "and or xor not nand nor xnor andn1 andn2 orn1 orn2 and_not0 and_not1 or_not0 or_not1 lshl lshr ashr bfe bcnt1 abs";

pub fn decode(statement: &Statement) -> Result<Action> {
    let (verb, types) = split(&statement.mnemonic["s_".len()..]);
    let mut operands = statement.operands.clone();
    let verb = expand(&verb, &types, &mut operands);

    // `s_and_saveexec_b32 d, a` stands for `exec = a & exec`, with the old `exec` left in `d`.
    let mut saved = None;
    let verb = verb.strip_suffix("_saveexec").map_or(verb.as_str(), |verb| {
        let exec = Operand::from(Place::Scalar(EXEC, types[0].bits() as usize / 32));
        saved = Some((operands[0].place, exec.place));
        operands = vec![exec, operands[1], exec];
        verb
    });
    let operation = operation(verb, &types).ok_or(UNKNOWN)?;
    let result = operation.results[0].0;
    if let Some(position) = operation.results.iter().position(|(ty, _)| *ty == Type::Flag) {
        operands.insert(position, Place::Scc.into());
    }
    operands.extend(operation.inputs.contains(&Type::Flag).then_some(Operand::from(Place::Scc)));
    let tests = TESTING.split(' ').any(|name| name == verb);
    let slots = [Slot::bind(operation, &operands)?];
    Ok(Box::new(move |wave, surroundings| {
        let before = saved.map(|(to, exec)| (to, wave.scalar(exec)));
        run(&slots, wave, surroundings, 1, 1);
        if tests {
            wave.scc = surroundings.workspace.results[0][0] & ones(result.bits()) != 0;
        }
        if let Some((to, exec)) = before {
            wave.set_scalar(to, exec);
        }
        Ok(())
    }))
}

/// Rewrites the forms with a 16-bit constant, or whose destination is also a source.
fn expand(verb: &str, types: &[Type], operands: &mut Vec<Operand>) -> String {
    let (stem, rest) = verb.split_at(verb.find('_').unwrap_or(verb.len()));
    if matches!(stem, "addk" | "mulk" | "bitset0" | "bitset1") {
        operands.insert(1, operands[0]);
    }
    let (true, Some(constant)) = (matches!(stem, "movk" | "addk" | "mulk" | "cmpk"), operands.last_mut()) else {
        return verb.into();
    };
    if let Place::Literal(bits) = constant.place {
        constant.place = Place::Integer(extend(bits.into(), 16, types == [I32]));
    }
    format!("{}{rest}", stem.trim_end_matches('k'))
}

fn operation(verb: &str, types: &[Type]) -> Option<Operation> {
    let &ty = types.last()?;
    let (last, is_signed) = (i64::from(ty.bits()) - 1, matches!(ty, Type::Signed(_)));
    let overflows = |exact: i64| i32::try_from(exact).is_err();
    let same_as_vector = |verb| integer::operation(verb, types);
    Some(match verb {
        _ if let Some(relation) = verb.strip_prefix("cmp_") => compare::operation(relation, types)?,
        "mov" | "not" | "and" | "or" | "xor" | "xnor" | "mul" | "mul_hi" | "brev" | "clz" | "ctz" => {
            same_as_vector(verb)?
        }
        "bfm" => same_as_vector(verb)?.taking(0, U32).taking(1, U32),
        "sext" => same_as_vector("cvt")?,
        "ff1" => same_as_vector("ctz")?,
        "flbit" | "cls" if is_signed => integer::operation("cls", &[ty])?.giving(I32),
        "flbit" => same_as_vector("clz")?,
        "bcnt1" => integers(ty, |[a]| a.count_ones().into()).giving(I32),
        "add" if is_signed => same_as_vector(verb)?.with_flag(move |[a, b]: [i64; 2]| overflows(a + b)),
        "sub" if is_signed => same_as_vector(verb)?.with_flag(move |[a, b]: [i64; 2]| overflows(a - b)),
        "add" | "sub" | "addc" | "subb" => integer::carrying(&format!("{verb}_co"))?,
        "lshl1_add" | "lshl2_add" | "lshl3_add" | "lshl4_add" => {
            let by: u32 = verb[4..5].parse().ok()?;
            integers(ty, move |[a, b]| (a << by) + b).with_flag(move |[a, b]: [i64; 2]| ((a << by) + b) >> 32 != 0)
        }
        "min" => same_as_vector(verb)?.with_flag(|[a, b]: [i64; 2]| a < b),
        "max" => same_as_vector(verb)?.with_flag(|[a, b]: [i64; 2]| a >= b),
        "abs" => integers(ty, |[a]| a.abs()),
        "cselect" => integers(ty, |[a, b, flag]| if flag == 1 { a } else { b }).taking(2, Type::Flag),
        "nand" => integers(ty, |[a, b]| !(a & b)),
        "nor" => integers(ty, |[a, b]| !(a | b)),
        "andn1" | "and_not0" => integers(ty, |[a, b]| !a & b),
        "andn2" | "and_not1" => integers(ty, |[a, b]| a & !b),
        "orn1" | "or_not0" => integers(ty, |[a, b]| !a | b),
        "orn2" | "or_not1" => integers(ty, |[a, b]| a | !b),
        "lshl" => integers(ty, move |[a, by]| a << (by & last)).taking(1, U32),
        "lshr" => integers(ty, move |[a, by]| (a as u64 >> (by & last)) as i64).taking(1, U32),
        "ashr" => integers(ty, move |[a, by]| a >> (by & last)).taking(1, U32),
        "bfe" => {
            let field = move |[a, how]: [i64; 2]| {
                let shifted = if is_signed { a >> (how & last) } else { (a as u64 >> (how & last)) as i64 };
                extend(shifted, (how as u32 >> 16 & 0x7f).min(64), is_signed)
            };
            integers(ty, field).taking(1, U32)
        }
        "bitset0" => integers(ty, move |[a, bit]| a & !(1 << (bit & last))),
        "bitset1" => integers(ty, move |[a, bit]| a | 1 << (bit & last)),
        "bitcmp0" => integers(ty, move |[a, bit]| !a >> (bit & last) & 1).giving(Type::Flag),
        "bitcmp1" => integers(ty, move |[a, bit]| a >> (bit & last) & 1).giving(Type::Flag),
        "pack_ll" | "pack_lh" | "pack_hl" | "pack_hh" => {
            let [low, high] = [5, 6].map(|index| if verb.as_bytes()[index] == b'h' { 16 } else { 0 });
            integers(U32, move |[a, b]| a >> low & 0xffff | b >> high << 16)
        }
        _ => return None,
    })
}
