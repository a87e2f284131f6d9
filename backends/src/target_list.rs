//! Lists of targets, as people write them: `generic, cuda:sm_90, hip:gfx942`.

use std::{fmt, str::FromStr};

use crate::{CpuLevel, Target, machine};

/// The name of the JIT in a list.
pub const GENERIC: &str = "generic";

/// A list of targets that is not empty.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TargetList {
    /// Whether it has `generic`: code that is made at run time, for any device and for particular launches.
    pub has_generic: bool,
    /// The vendor-specific ones, in order and without repeats.
    pub specific: Vec<Target>,
}

/// A word that names no target.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{problem}. The targets are:\n  {GENERIC}{}", every_target())]
pub struct TargetError {
    problem: String,
}

fn known() -> impl Iterator<Item = Target> {
    let nvidia = machine::compute_capabilities().map(|compute_capability| Target::Cuda { compute_capability });
    let amd = machine::amd_architectures(u32::MAX).into_iter().map(Target::amd);
    CpuLevel::ALL.into_iter().map(Target::Cpu).chain(nvidia).chain(amd)
}

fn every_target() -> String {
    let all: Vec<_> = known().collect();
    let line = |kin: &[Target]| format!("\n  {}", Vec::from_iter(kin.iter().map(Target::name)).join(", "));
    all.chunk_by(|a, b| a.kind() == b.kind()).map(line).collect()
}

impl TargetList {
    /// Only `generic`.
    pub const DEFAULT: Self = Self { has_generic: true, specific: Vec::new() };
}

/// Commas, semicolons or spaces part the targets, and case does not matter. As with AdaptiveCpp, an architecture may
/// follow another of its back end without the prefix: `cuda:sm_80,sm_90`.
impl FromStr for TargetList {
    type Err = TargetError;

    fn from_str(text: &str) -> Result<Self, TargetError> {
        let text = Vec::from_iter(text.split(':').map(str::trim)).join(":");
        let mut list = Self { has_generic: false, specific: Vec::new() };
        let mut last_kind = None;
        for word in text.split(|it: char| ",;".contains(it) || it.is_whitespace()).filter(|word| !word.is_empty()) {
            let name = word.to_lowercase();
            if name == GENERIC {
                list.has_generic = true;
                continue;
            }
            let is_meant = |it: &Target| name == it.name() || last_kind == Some(it.kind()) && name == it.to_string();
            let Some(target) = known().find(is_meant) else {
                let is_bare = known().any(|it| it.kind().to_string() == name.trim_end_matches(':'));
                let problem = if is_bare { "needs an architecture" } else { "is not a target" };
                return Err(TargetError { problem: format!("`{word}` {problem}") });
            };
            last_kind = Some(target.kind());
            if !list.specific.contains(&target) {
                list.specific.push(target);
            }
        }
        if list.has_generic || !list.specific.is_empty() {
            Ok(list)
        } else {
            Err(TargetError { problem: "the list is empty".into() })
        }
    }
}

impl fmt::Display for TargetList {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names =
            self.has_generic.then(|| GENERIC.to_owned()).into_iter().chain(self.specific.iter().map(Target::name));
        f.write_str(&Vec::from_iter(names).join(","))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lists_are_read_as_people_type_them() {
        for text in [
            "generic,cuda:sm_80,cuda:sm_90,hip:gfx90a",
            " CUDA : SM_80 , Generic; cuda:sm_90 HIP:GFX90A,\r\n",
            "cuda:sm_80,sm_90,sm_80;hip:gfx90a;generic",
        ] {
            assert_eq!(text.parse::<TargetList>().unwrap().to_string(), "generic,cuda:sm_80,cuda:sm_90,hip:gfx90a");
        }
    }

    #[test]
    fn a_bare_or_misspelt_target_is_named_beside_the_valid_ones() {
        let cases = [
            ("cuda", "`cuda` needs an architecture"),
            ("generic, HIP:", "`HIP:` needs an architecture"),
            ("cuda:sm90", "`cuda:sm90` is not a target"),
            ("sm_90", "`sm_90` is not a target"),
            ("cuda:sm_90,gfx942", "`gfx942` is not a target"),
            (" , ", "the list is empty"),
        ];
        for (text, problem) in cases {
            let error = text.parse::<TargetList>().unwrap_err().to_string();
            assert!(error.starts_with(problem), "{error}");
            assert!(["generic", "cpu:x86-64-v3", "cuda:sm_90", "hip:gfx942"].iter().all(|it| error.contains(it)));
        }
    }
}
