//! What code is generated for.

use std::fmt;

use falx_compiler::source::Architecture;

use crate::{GenerateError, driver::DeviceKind};

/// A kind of device. Its text names all that generated code depends on, so it can stand in a cache key.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Target {
    /// An x86-64 processor.
    Cpu(CpuLevel),
    /// An NVIDIA GPU.
    Cuda {
        /// The major and minor version: `(9, 0)` for an H100.
        compute_capability: (u32, u32),
    },
    /// An AMD GPU.
    Amd {
        /// The architecture's name without features, such as `gfx942`.
        architecture: String,
        /// The lanes of a wave.
        wave_size: u32,
        /// The code object version: 4 or 5.
        code_object_version: u32,
    },
}

impl Target {
    /// An AMD architecture, such as `gfx942`, as ROCm 6 and later run it.
    pub fn amd(architecture: &str) -> Self {
        let wave_size = if architecture.starts_with("gfx9") { 64 } else { 32 };
        Self::Amd { architecture: architecture.into(), wave_size, code_object_version: 5 }
    }

    /// This machine's processor, capped at the level that the environment variable `FALX_CPU` names.
    pub fn host() -> Result<Self, GenerateError> {
        let detected = CpuLevel::detect()?;
        let Some(cap) = std::env::var_os("FALX_CPU").filter(|cap| !cap.is_empty()) else {
            return Ok(Self::Cpu(detected));
        };
        let is_named = |level: &CpuLevel| cap.to_string_lossy().trim().eq_ignore_ascii_case(level.name());
        let level = CpuLevel::ALL.into_iter().find(is_named);
        let level = level.ok_or_else(|| GenerateError::UnknownCpuLevel(cap.to_string_lossy().into_owned()))?;
        Ok(Self::Cpu(level.min(detected)))
    }

    /// The back end that runs its code.
    pub fn kind(&self) -> DeviceKind {
        match self {
            Self::Cpu(_) => DeviceKind::Cpu,
            Self::Cuda { .. } => DeviceKind::Cuda,
            Self::Amd { .. } => DeviceKind::Hip,
        }
    }

    /// Its name in a [`TargetList`](crate::TargetList), such as `cuda:sm_90`.
    pub fn name(&self) -> String {
        format!("{}:{self}", self.kind())
    }

    /// What a kernel is told of it.
    pub fn architecture(&self) -> Architecture {
        match self {
            Self::Cpu(level) => Architecture::Cpu(*level as u16 + 1),
            Self::Cuda { compute_capability: (major, minor) } => Architecture::Cuda((10 * major + minor) as u16),
            Self::Amd { architecture, .. } => {
                Architecture::Hip(u16::from_str_radix(architecture.trim_start_matches("gfx"), 16).unwrap_or(0))
            }
        }
    }

    /// The newest of `targets` whose code runs on a device of this one. CPUs and NVIDIA's GPUs run older code too.
    pub fn best_of<'a>(&self, targets: impl IntoIterator<Item = &'a Self>) -> Option<&'a Self> {
        let runs = |target: &&Self| match (self, target) {
            (Self::Cpu(_), Self::Cpu(_)) | (Self::Cuda { .. }, Self::Cuda { .. }) => *target <= self,
            _ => *target == self,
        };
        targets.into_iter().filter(runs).max()
    }

    /// The items of a full sub-group.
    pub fn sub_group_size(&self) -> u32 {
        match self {
            Self::Cpu(_) => 16,
            Self::Cuda { .. } => 32,
            Self::Amd { wave_size, .. } => *wave_size,
        }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Cpu(level) => f.write_str(level.name()),
            Self::Cuda { compute_capability: (major, minor) } => write!(f, "sm_{major}{minor}"),
            Self::Amd { architecture, .. } if *self == Self::amd(architecture) => f.write_str(architecture),
            Self::Amd { architecture, wave_size, code_object_version } => {
                write!(f, "{architecture}-wave{wave_size}-v{code_object_version}")
            }
        }
    }
}

/// A feature level of the x86-64 psABI. Code uses no instruction beyond its level.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum CpuLevel {
    /// SSE2.
    V1,
    /// SSE4.2.
    V2,
    /// AVX2 and FMA.
    V3,
    /// AVX-512.
    V4,
}

impl CpuLevel {
    /// Every level, lowest first.
    pub const ALL: [Self; 4] = [Self::V1, Self::V2, Self::V3, Self::V4];

    /// The name that the psABI, LLVM and `FALX_CPU` use.
    pub fn name(self) -> &'static str {
        match self {
            Self::V1 => "x86-64",
            Self::V2 => "x86-64-v2",
            Self::V3 => "x86-64-v3",
            Self::V4 => "x86-64-v4",
        }
    }

    /// The highest level that this machine runs.
    pub fn detect() -> Result<Self, GenerateError> {
        #[cfg(all(target_arch = "x86_64", target_os = "linux"))]
        {
            macro_rules! has {
                ($($feature:tt)*) => { $(std::arch::is_x86_feature_detected!($feature))&&* };
            }
            let steps = [
                has!("cmpxchg16b" "popcnt" "sse3" "ssse3" "sse4.1" "sse4.2"),
                has!("avx" "avx2" "bmi1" "bmi2" "f16c" "fma" "lzcnt" "movbe" "xsave"),
                has!("avx512f" "avx512bw" "avx512cd" "avx512dq" "avx512vl"),
            ];
            Ok(Self::ALL[steps.into_iter().take_while(|&has| has).count()])
        }
        #[cfg(not(all(target_arch = "x86_64", target_os = "linux")))]
        Err(GenerateError::UnsupportedHost)
    }
}
