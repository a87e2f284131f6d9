//! What the compiler needs to know of each target. LLVM cannot be asked which processors it knows, and may abort on
//! one that it does not, so they are listed here.

use falx_compiler::llvm::{Isa, Machine};
use falx_compiler::passes::{Hardware, Simd};

use crate::{CpuLevel, GenerateError, Target};

/// Each compute capability, the first PTX version that has it, and the first supported LLVM that knows it.
const NVIDIA: [((u32, u32), u32, u32); 18] = [
    ((5, 0), 40, 19),
    ((5, 2), 41, 19),
    ((5, 3), 42, 19),
    ((6, 0), 50, 19),
    ((6, 1), 50, 19),
    ((6, 2), 50, 19),
    ((7, 0), 60, 19),
    ((7, 2), 61, 19),
    ((7, 5), 63, 19),
    ((8, 0), 70, 19),
    ((8, 6), 71, 19),
    ((8, 7), 74, 19),
    ((8, 9), 78, 19),
    ((9, 0), 78, 19),
    ((10, 0), 86, 20),
    ((10, 3), 88, 21),
    ((12, 0), 87, 20),
    ((12, 1), 88, 21),
];

/// The first version whose shuffles and votes wait for their warp.
const OLDEST_PTX: u32 = 60;

/// AMD's architectures, by the first supported LLVM that knows them.
const AMD: [(u32, &str); 2] = [
    (
        19,
        "gfx900 gfx902 gfx904 gfx906 gfx908 gfx909 gfx90a gfx90c gfx942 gfx1010 gfx1011 gfx1012 gfx1013 gfx1030 \
         gfx1031 gfx1032 gfx1033 gfx1034 gfx1035 gfx1036 gfx1100 gfx1101 gfx1102 gfx1103 gfx1150 gfx1151 gfx1152 \
         gfx1200 gfx1201",
    ),
    (20, "gfx950 gfx1153"),
];

pub(crate) fn hardware(target: &Target) -> Hardware {
    let Target::Cpu(level) = target else { return Hardware::Gpu };
    Hardware::Cpu(match level {
        CpuLevel::V1 | CpuLevel::V2 => Simd { register_size: 16, registers: 16, maskable_size: u32::MAX },
        CpuLevel::V3 => Simd { register_size: 32, registers: 16, maskable_size: 4 },
        CpuLevel::V4 => Simd { register_size: 64, registers: 32, maskable_size: 1 },
    })
}

/// Whether NVIDIA's assembler is known to round correctly from this GPU's estimates with the steps that Falx takes.
pub(crate) fn has_known_estimates(target: &Target) -> bool {
    matches!(target, Target::Cuda { compute_capability } if ((7, 5)..=(12, 1)).contains(compute_capability))
}

/// The machine that the major version `llvm` compiles a target's code for.
pub(crate) fn select(target: &Target, llvm: u32) -> Result<Machine, GenerateError> {
    let unknown = |known: String| GenerateError::UnknownArchitecture { target: target.to_string(), llvm, known };
    let plain = |isa, processor| Machine { isa, processor, features: String::new(), code_object_version: 0 };
    match target {
        Target::Cpu(_) => Ok(plain(Isa::X86, target.to_string())),
        // The driver compiles PTX for any GPU that is at least as new as its target.
        Target::Cuda { compute_capability } => {
            let newest =
                NVIDIA.iter().rfind(|(capability, _, since)| capability <= compute_capability && *since <= llvm);
            let ((major, minor), ptx, _) = newest.ok_or_else(|| unknown("sm_50 and later".into()))?;
            let features = format!("+ptx{}", ptx.max(&OLDEST_PTX));
            Ok(Machine { features, ..plain(Isa::Nvptx, format!("sm_{major}{minor}")) })
        }
        &Target::Amd { ref architecture, wave_size, code_object_version } => {
            let known = amd_architectures(llvm);
            // CDNA has no other waves, and in RDNA's waves of 64 a shuffle reaches only its own half.
            let usual = Target::amd(architecture).sub_group_size();
            if !known.contains(&architecture.as_str()) {
                Err(unknown(known.join(", ")))
            } else if wave_size != usual || !(4..=5).contains(&code_object_version) {
                Err(unknown(format!("{architecture} with waves of {usual}, in code object version 4 or 5")))
            } else {
                Ok(Machine { code_object_version, ..plain(Isa::Amdgpu, architecture.clone()) })
            }
        }
    }
}

pub(crate) fn compute_capabilities() -> impl Iterator<Item = (u32, u32)> {
    NVIDIA.iter().map(|&(capability, ..)| capability)
}

/// The AMD architectures that Falx compiles for with this major version of LLVM.
pub(crate) fn amd_architectures(llvm: u32) -> Vec<&'static str> {
    AMD.iter().filter(|(since, _)| *since <= llvm).flat_map(|(_, names)| names.split(' ')).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_gpu_newer_than_llvm_gets_the_newest_ptx_that_llvm_knows() {
        let processor =
            |compute_capability, llvm| select(&Target::Cuda { compute_capability }, llvm).map(|it| it.processor);
        assert_eq!(processor((12, 0), 19).unwrap(), "sm_90");
        assert_eq!(processor((12, 0), 22).unwrap(), "sm_120");
        assert_eq!(processor((31, 0), 22).unwrap(), "sm_121");
        assert!(processor((3, 5), 22).unwrap_err().to_string().contains("sm_50 and later"));
    }

    #[test]
    fn an_amd_architecture_newer_than_llvm_is_an_error() {
        let target = Target::amd("gfx950");
        let error = select(&target, 19).unwrap_err().to_string();
        assert!(error.starts_with("cannot compile for `gfx950`: with LLVM 19, Falx knows gfx900, "), "{error}");
        assert_eq!(select(&target, 22).unwrap().processor, "gfx950");
    }

    #[test]
    fn an_unusual_wave_size_or_code_object_version_is_an_error() {
        for (wave_size, code_object_version) in [(64, 5), (32, 3)] {
            let target = Target::Amd { architecture: "gfx1100".into(), wave_size, code_object_version };
            let error = select(&target, 22).unwrap_err().to_string();
            assert!(error.contains(&format!("`gfx1100-wave{wave_size}-v{code_object_version}`")), "{error}");
            assert!(error.ends_with("knows gfx1100 with waves of 32, in code object version 4 or 5"), "{error}");
        }
    }
}
