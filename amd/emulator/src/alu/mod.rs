//! Scalar and vector arithmetic: finds an instruction in the tables, and binds its operands and modifiers.

mod compare;
mod division;
mod float;
mod integer;
mod operand;
mod operation;
mod scalar;

use operand::{Destination, Field, Source};
use operation::{Function, Operation, Type};

use crate::syntax::{Operand, Place, Statement};
use crate::wave::{Action, EXEC, Surroundings, VCC, Wave};
use crate::{Architecture, Result};

const UNKNOWN: &str = "the emulator does not know this opcode";

/// An operation with its operands. Dual and packed instructions have two.
struct Slot {
    sources: Vec<Source>,
    results: Vec<(Function, Destination)>,
}

impl Slot {
    /// `operands` has the destinations, and then the sources.
    fn bind(operation: Operation, operands: &[Operand]) -> Result<Self> {
        let Operation { inputs, results, saturates } = operation;
        if operands.len() != results.len() + inputs.len() {
            return Err(format!("it should have {} operands", results.len() + inputs.len()));
        }
        let sources = operands[results.len()..].iter().zip(inputs).map(|(&operand, ty)| Source::new(operand, ty));
        let results = results.into_iter().zip(operands).map(|((ty, function), operand)| {
            (function, Destination { clamps: saturates, ..Destination::new(operand.place, ty) })
        });
        Ok(Self { sources: sources.collect(), results: results.collect() })
    }

    fn destination(&mut self) -> &mut Destination {
        &mut self.results[0].1
    }
}

/// All sources are read before any result is written.
#[inline]
fn run(slots: &[Slot], wave: &mut Wave, surroundings: &mut Surroundings, lanes: usize, active: u64) {
    let workspace = &mut *surroundings.workspace;
    let mut results = workspace.results.iter_mut();
    for slot in slots {
        for (position, (source, values)) in slot.sources.iter().zip(&mut workspace.inputs).enumerate() {
            source.read(wave, position, &mut values[..lanes]);
        }
        for ((function, _), values) in slot.results.iter().zip(&mut results) {
            function(&workspace.inputs, &mut values[..lanes]);
        }
    }
    for ((_, destination), values) in slots.iter().flat_map(|slot| &slot.results).zip(&mut workspace.results) {
        destination.write(wave, values, lanes, active);
    }
}

pub fn decode(statements: &mut [Statement], architecture: Architecture) -> Result<Action> {
    if statements[0].mnemonic.starts_with("s_") {
        return scalar::decode(&statements[0]);
    }
    let (is_dual, mut slots) = (statements.len() > 1, Vec::new());
    for statement in statements {
        let mnemonic = statement.mnemonic.clone();
        match mnemonic.strip_prefix("v_").ok_or(UNKNOWN)? {
            name if let Some(name) = name.strip_prefix("pk_") => slots.extend(packed(name, statement)?),
            name if name.starts_with("fma_mix") => slots.push(mixed(name, statement)?),
            name => slots.push(plain(name, statement, is_dual, architecture)?),
        }
    }
    Ok(Box::new(move |wave, surroundings| {
        run(&slots, wave, surroundings, wave.lanes, wave.mask(EXEC));
        Ok(())
    }))
}

/// Splits `cvt_f32_u32` into `cvt` and its types.
fn split(name: &str) -> (String, Vec<Type>) {
    let words = name.split('_').filter(|word| Type::parse(word).is_none() && *word != "nc");
    (words.collect::<Vec<_>>().join("_"), name.split('_').filter_map(Type::parse).collect())
}

fn vector_operation(name: &str) -> Result<Operation> {
    let (verb, types) = split(name);
    let found = match verb.split_once('_') {
        Some(("cmp" | "cmpx", relation)) => compare::operation(relation, &types),
        _ if types.iter().any(|ty| matches!(ty, Type::Float(_))) => float::operation(&verb, &types),
        _ => integer::operation(&verb, &types),
    };
    found.ok_or_else(|| UNKNOWN.into())
}

fn plain(name: &str, statement: &mut Statement, is_dual: bool, architecture: Architecture) -> Result<Slot> {
    let mut operands = statement.operands.clone();
    let mask = |register| Operand::from(Place::Scalar(register, 2));
    if name.starts_with("fmac_") {
        operands.push(operands[0]);
    } else if name.starts_with("div_fmas_") || is_dual && name.starts_with("cndmask_") {
        operands.push(mask(VCC));
    } else if name.starts_with("cmpx_") {
        // CDNA's writes a second mask, and so has one operand too many for this.
        operands.insert(0, mask(EXEC));
    }
    let mut slot = Slot::bind(vector_operation(name)?, &operands)?;

    let halves = statement.take_flags("op_sel").unwrap_or_default();
    for (source, _) in slot.sources.iter_mut().zip(&halves[..halves.len().saturating_sub(1)]).filter(|it| *it.1) {
        source.field = Field::half(16, true);
    }
    // On CDNA, the 16-bit instructions that are older than `op_sel` clear the high half, and LLVM relies on it.
    // Old ones with three sources are named `legacy`.
    let is_new = slot.sources.len() > 2 && !name.contains("_legacy_") || matches!(name, "add_i16" | "sub_i16");
    let preserves = architecture == Architecture::Gfx1100 || is_new;
    let destination = slot.destination();
    if destination.ty.bits() == 16 {
        let is_high = operands[0].is_high_half || halves.last() == Some(&true);
        (destination.field, destination.preserves) = (Field::half(16, is_high), preserves);
    }
    destination.clamps |= statement.take("clamp").is_some();
    let [factor, divisor] = [statement.take_number("mul")?, statement.take_number("div")?].map(|it| it.unwrap_or(1));
    destination.scale = factor as f64 / divisor as f64;
    select_sub_words(&mut slot, statement)?;
    Ok(slot)
}

/// CDNA's SDWA encoding, which reads and writes any byte or half of a register.
fn select_sub_words(slot: &mut Slot, statement: &mut Statement) -> Result<()> {
    let mut field = |modifier| {
        statement.take(modifier).map(|name| match name.split_once('_') {
            Some((unit, index)) => {
                let bits = if unit == "BYTE" { 8 } else { 16 };
                Field { shift: bits * index.parse::<u32>().expect("LLVM prints a digit"), bits }
            }
            None => Field::half(32, false),
        })
    };
    for (source, modifier) in slot.sources.iter_mut().zip(["src0_sel", "src1_sel"]) {
        source.field = field(modifier).unwrap_or(source.field);
    }
    if let Some(field) = field("dst_sel") {
        slot.destination().field = field;
        slot.destination().preserves = match statement.take("dst_unused") {
            Some("UNUSED_PAD") => false,
            Some("UNUSED_PRESERVE") => true,
            other => return Err(format!("the emulator does not know {other:?}")),
        };
    }
    Ok(())
}

/// The same operation on both halves of its operands.
fn packed(name: &str, statement: &mut Statement) -> Result<[Slot; 2]> {
    let clamps = statement.take("clamp").is_some();
    let low_picks = statement.take_flags("op_sel").unwrap_or(vec![false; 3]);
    let high_picks = statement.take_flags("op_sel_hi").unwrap_or(vec![true; 3]);
    let mut half = |is_high: bool| {
        let negations = statement.take_flags(if is_high { "neg_hi" } else { "neg_lo" }).unwrap_or(vec![false; 3]);
        let (mut operands, mut picks) =
            (statement.operands.clone(), if is_high { &high_picks[..] } else { &low_picks });
        if name == "mov_b32" {
            // Each half comes from a source of its own.
            operands.remove(2 - usize::from(is_high));
            picks = &low_picks[usize::from(is_high)..];
        }
        let mut slot = Slot::bind(vector_operation(name)?, &operands)?;
        let bits = slot.destination().ty.bits();
        for ((source, &pick), negates) in slot.sources.iter_mut().zip(picks).zip(negations) {
            (source.field, source.operand.negates) = (Field::half(bits, pick), negates);
        }
        let destination = slot.destination();
        destination.clamps = clamps;
        match destination.place {
            Place::Vector(first, 2) => destination.place = Place::Vector(first + usize::from(is_high), 1),
            _ => (destination.field, destination.preserves) = (Field::half(bits, is_high), true),
        }
        Result::Ok(slot)
    };
    Ok([half(false)?, half(true)?])
}

/// A fused multiply-add of `f32`, where each operand may be an `f16` instead.
fn mixed(name: &str, statement: &mut Statement) -> Result<Slot> {
    let [picks, are_halves] = ["op_sel", "op_sel_hi"].map(|list| statement.take_flags(list).unwrap_or(vec![false; 3]));
    // A narrow result is rounded only once.
    let mut operation = vector_operation(if name == "fma_mix_f32" { "fma_f32" } else { "fma_f16" })?;
    operation.inputs = are_halves.iter().map(|&is_half| Type::Float(if is_half { 16 } else { 32 })).collect();
    let mut slot = Slot::bind(operation, &statement.operands)?;
    for (source, pick) in slot.sources.iter_mut().zip(picks).filter(|(source, _)| source.ty.bits() == 16) {
        source.field = Field::half(16, pick);
    }
    let destination = slot.destination();
    destination.clamps = statement.take("clamp").is_some();
    if destination.ty.bits() == 16 {
        (destination.field, destination.preserves) = (Field::half(16, name == "fma_mixhi_f16"), true);
    }
    Ok(slot)
}
