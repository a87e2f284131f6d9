//! Takes the disassembler's text apart.

use crate::Result;
use crate::wave::{ACCUMULATORS, EXEC, LOCAL_APERTURE, M0, SCRATCH_APERTURE, VCC};

/// Modifiers that only steer the caches.
const CACHE_HINTS: [&str; 6] = ["glc", "slc", "dlc", "sc0", "sc1", "nt"];

/// Where an operand's bits are. Registers come as the first one's number, and a count.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Place {
    Scalar(usize, usize),
    Vector(usize, usize),
    /// The scalar condition code.
    Scc,
    /// Reads as zero, and drops what is written.
    Null,
    /// A constant that is the same at any width.
    Integer(i64),
    /// A constant of 32 bits, whose meaning at 64 depends on the type.
    Literal(u32),
    /// A constant in the format that the instruction takes.
    Float(f64),
}

#[derive(Clone, Copy, Debug)]
pub struct Operand {
    pub place: Place,
    pub negates: bool,
    pub takes_magnitude: bool,
    pub extends_sign: bool,
    pub is_high_half: bool,
}

impl From<Place> for Operand {
    fn from(place: Place) -> Self {
        Self { place, negates: false, takes_magnitude: false, extends_sign: false, is_high_half: false }
    }
}

/// One instruction, or one half of a dual instruction.
pub struct Statement<'t> {
    /// Without what only names an encoding.
    pub mnemonic: String,
    pub operands: Vec<Operand>,
    /// Those that nothing has taken yet.
    modifiers: Vec<(&'t str, &'t str)>,
}

impl<'t> Statement<'t> {
    pub fn parse(text: &'t str) -> Result<Self> {
        let mut words = text.split_whitespace().map(|word| word.trim_end_matches(','));
        let mnemonic = words.next().unwrap_or_default().replace("v_dual_", "v_");
        let mnemonic = ["_e32", "_e64", "_sdwa"].iter().fold(mnemonic, |name, encoding| name.replace(encoding, ""));
        let (mut operands, mut modifiers) = (Vec::new(), Vec::new());
        for word in words {
            match operand(word) {
                Some(operand) => operands.push(operand),
                None => modifiers.push(word.split_once(':').unwrap_or((word, ""))),
            }
        }
        Ok(Self { mnemonic, operands, modifiers })
    }

    /// The places of exactly `N` operands.
    pub fn places<const N: usize>(&self) -> Result<[Place; N]> {
        let places: Vec<_> = self.operands.iter().map(|operand| operand.place).collect();
        places.try_into().map_err(|_| format!("it should have {N} operands"))
    }

    /// Takes a modifier's value, which is empty for a flag.
    pub fn take(&mut self, name: &str) -> Option<&'t str> {
        let index = self.modifiers.iter().position(|(found, _)| *found == name)?;
        Some(self.modifiers.remove(index).1)
    }

    pub fn take_number(&mut self, name: &str) -> Result<Option<i64>> {
        self.take(name).map(|text| number(text).ok_or_else(|| format!("its `{name}` is no number"))).transpose()
    }

    /// Takes a list such as `op_sel:[1,0]`.
    pub fn take_flags(&mut self, name: &str) -> Option<Vec<bool>> {
        Some(self.take(name)?.trim_matches(['[', ']']).split(',').map(|flag| flag == "1").collect())
    }

    /// Refuses a modifier that would be ignored.
    pub fn finish(self) -> Result<()> {
        let unknown = self.modifiers.iter().find(|(name, _)| !CACHE_HINTS.contains(name));
        unknown.map_or(Ok(()), |(name, _)| Err(format!("the emulator does not know `{name}` here")))
    }
}

fn operand(word: &str) -> Option<Operand> {
    let within = |open, close| word.strip_prefix(open)?.strip_suffix(close);
    if let Some(place) = place(word) {
        Some(place.into())
    } else if let Some(inner) = word.strip_prefix('-').or_else(|| within("neg(", ")")) {
        Some(Operand { negates: true, ..operand(inner)? })
    } else if let Some(inner) = within("|", "|") {
        Some(Operand { takes_magnitude: true, ..operand(inner)? })
    } else if let Some(inner) = within("sext(", ")") {
        Some(Operand { extends_sign: true, ..operand(inner)? })
    } else if let Some(inner) = within("", ".h") {
        Some(Operand { is_high_half: true, ..operand(inner)? })
    } else {
        operand(within("", ".l").or_else(|| within("lit(", ")"))?)
    }
}

fn place(word: &str) -> Option<Place> {
    Some(match word {
        "vcc" => Place::Scalar(VCC, 2),
        "vcc_lo" => Place::Scalar(VCC, 1),
        "vcc_hi" => Place::Scalar(VCC + 1, 1),
        "exec" => Place::Scalar(EXEC, 2),
        "exec_lo" => Place::Scalar(EXEC, 1),
        "exec_hi" => Place::Scalar(EXEC + 1, 1),
        "m0" => Place::Scalar(M0, 1),
        "src_scc" => Place::Scc,
        "null" | "off" => Place::Null,
        "src_shared_base" => Place::Integer(LOCAL_APERTURE << 32),
        "src_private_base" => Place::Integer(SCRATCH_APERTURE << 32),
        _ if word.starts_with("0x") => Place::Literal(number(word)? as u32),
        _ if let Ok(integer) = word.parse() => Place::Integer(integer),
        _ if word.starts_with("0.15915494") => Place::Float(f64::from_bits(0x3fc4_5f30_6dc9_c882)),
        _ if let Ok(float) = word.parse() => Place::Float(float),
        _ => {
            let (file, range) = word.split_at_checked(1)?;
            let range = range.trim_matches(['[', ']']);
            let (first, last) = range.split_once(':').unwrap_or((range, range));
            let (first, last): (usize, usize) = (first.parse().ok()?, last.parse().ok()?);
            match file {
                "s" => Place::Scalar(first, last + 1 - first),
                "v" => Place::Vector(first, last + 1 - first),
                "a" => Place::Vector(ACCUMULATORS + first, last + 1 - first),
                _ => return None,
            }
        }
    })
}

fn number(text: &str) -> Option<i64> {
    match text.split_once("0x") {
        Some((sign, digits)) => {
            let magnitude = u64::from_str_radix(digits, 16).ok()? as i64;
            Some(if sign == "-" { -magnitude } else { magnitude })
        }
        None => text.parse().ok(),
    }
}
