//! Writes random device functions that are well typed, borrow-correct and sure to end.
//!
//! The grammar is the data in `rules/`. To cover another method or construct, add a line there.

mod choose_type;
mod family;
mod groups;
mod holes;
mod literals;
mod patterns;
mod rules;
mod scope;
mod types;
mod writer;

use std::ops::Range;

use self::family::{Family, local};
use self::scope::{Access, Home, Variable};
use self::types::Ty;
use self::writer::Writer;

/// How many neighbouring seeds share their types, constants and helper functions.
const FAMILY_SIZE: u64 = 25;

const STATEMENTS: u32 = 9;
const FUEL_EACH: u32 = 4;

/// The source of one module.
pub struct Module {
    /// Its name, and that of its file.
    pub name: String,
    /// Its items.
    pub source: String,
    /// The seeds whose programs it holds. Each is a type such as `Seed7`, with the lines of its impl.
    pub programs: Vec<(u64, Range<usize>)>,
    /// The seeds whose work-group kernels it holds. Each is a kernel such as `groups7`, with its lines.
    pub kernels: Vec<(u64, Range<usize>)>,
}

/// What a seed gives.
#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    /// A function, to compare with rustc's code.
    Functions,
    /// A work-group kernel, to compare with the `check` device.
    Groups,
}

/// The programs of these seeds, for a crate in which overflow panics or wraps.
pub fn modules(seeds: Range<u64>, kinds: &[Kind], checks_overflow: bool) -> impl Iterator<Item = Module> {
    let grammar = groups::Grammar::new();
    (seeds.start / FAMILY_SIZE..seeds.end.div_ceil(FAMILY_SIZE)).map(move |number| {
        let family = Family::new(number, checks_overflow);
        let mut source = indent(&family.source);
        let mut append = |item: String| {
            let first_line = source.lines().count();
            source += &indent(&item);
            first_line..source.lines().count()
        };
        let own = seeds.start.max(number * FAMILY_SIZE)..seeds.end.min((number + 1) * FAMILY_SIZE);
        let seeds_of = |kind| own.clone().filter(move |_| kinds.contains(&kind));
        let programs = seeds_of(Kind::Functions).map(|seed| (seed, append(program(&family, seed)))).collect();
        let kernels = seeds_of(Kind::Groups).map(|seed| (seed, append(grammar.kernel(seed)))).collect();
        Module { name: format!("family{number}"), source, programs, kernels }
    })
}

fn program(family: &Family, seed: u64) -> String {
    let mut writer = Writer::new(family, seed);
    writer.result = match writer.type_for('T') {
        ty if writer.random.u8(..4) == 0 => Ty::parse(&format!("Option<{ty}>")),
        ty => ty,
    };
    writer.risks = writer.pick(&[0, 1, 1, 2]);
    let parameters = [("(*digest)", "Digest"), ("(*cells)", "[u32; 4]")]
        .map(|(path, ty)| Variable { home: Home::Borrowed, ..local(path, Ty::parse(ty), Access::Write) });
    let body = writer.body(parameters.into(), STATEMENTS, FUEL_EACH);
    format!(
        "pub struct Seed{seed};\n#[device]\nimpl Program for Seed{seed} {{\ntype Result = {};\n\
         fn run(input: &Input, digest: &mut Digest, cells: &mut [u32; 4]) -> Self::Result {{{body}}}\n}}",
        writer.result
    )
}

fn indent(source: &str) -> String {
    let mut depth = 0;
    let lines = source.lines().map(str::trim).filter(|line| !line.is_empty()).map(|line| {
        let margin = "    ".repeat(depth - usize::from(line.starts_with('}')));
        depth = depth + line.matches('{').count() - line.matches('}').count();
        format!("{margin}{line}\n")
    });
    lines.collect()
}
