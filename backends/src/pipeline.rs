//! Which passes a kernel's IR goes through for a target, and what they report.

use falx_compiler::abi::GPU_BUFFER_ALIGN;
use falx_compiler::ir::{FloatMode, Kernel, Op, Space};
use falx_compiler::passes::{self, Capacity, Hardware, Note, Pass, ThreadProgram, Widening};

use crate::generate::on_deep_stack;
use crate::{GenerateError, Generator, MAX_GPU_ARGUMENTS_SIZE, MAX_PRIVATE_SIZE, Options, Target, machine};

/// The ways to compile a kernel, and why none is widened if that is so on a GPU.
type Choices = (Vec<Options>, Option<&'static str>);

impl Generator<'_> {
    fn is_gpu(self) -> bool {
        !matches!(self.target, Target::Cpu(_))
    }

    fn allows(self, pass: Pass) -> bool {
        !self.options.off.contains(pass)
    }

    /// The ways to compile a specialised kernel that are worth timing, the likeliest first. A GPU's thread gets at most so
    /// many items. If it gets one in every way, this also says why.
    pub fn choices(self, kernel: &Kernel, items_per_thread: u64) -> Result<Choices, GenerateError> {
        on_deep_stack(|| {
            let (kernel, own) = (&self.simplify(kernel)?, self.options);
            let [always, never] = [Widening::Always, Widening::Never].map(|widening| Options { widening, ..own });
            if !self.allows(Pass::Widen) {
                return Ok((vec![never], None));
            } else if !self.is_gpu() {
                let is_in_doubt =
                    own.widening == Widening::WherePays && kernel.group.is_none() && passes::has_gathers(kernel);
                return Ok((if is_in_doubt { vec![own, always, never] } else { vec![own] }, None));
            }
            let capacity = Capacity { sub_group_size: self.target.sub_group_size(), items_per_thread };
            let (tilings, obstacle) = passes::tilings(kernel, capacity);
            let tiled = tilings.into_iter().map(|tiling| Options { tiling: Some(tiling), ..never });
            Ok((self.prefers_vectors(kernel).then_some(own).into_iter().chain(tiled).collect(), obstacle))
        })
    }

    /// Where sizes vary, checks are left. A GPU's vector needs one for each buffer, and a tile one for each item.
    fn prefers_vectors(self, kernel: &Kernel) -> bool {
        let is_aligned = |memory| {
            let data = &kernel.memories[memory];
            !matches!(data.space, Space::Buffer { .. }) || data.address.most().is_multiple_of(GPU_BUFFER_ALIGN.into())
        };
        kernel.range[2].exact().is_none()
            && kernel.used_memories().into_iter().all(is_aligned)
            && passes::distribute(kernel, Hardware::Gpu, self.options.widening).items > 1
    }

    pub(crate) fn simplify(self, kernel: &Kernel) -> Result<Kernel, GenerateError> {
        kernel.verify()?;
        let target = self.target.sub_group_size();
        if let Some(kernel) = kernel.group.map(|group| group.sub_group_size).filter(|&size| size != target) {
            return Err(GenerateError::WrongSubGroupSize { kernel, target });
        }
        let is_gpu = self.is_gpu();
        let mut kernel = kernel.clone();
        passes::settle_approximations(&mut kernel, is_gpu);
        if !is_gpu {
            // They give barriers their lines, and a CPU's barriers are no instructions.
            kernel.regions.values_mut().for_each(|region| region.instructions.retain(|it| !matches!(it.op, Op::At(_))));
        }
        let kernel = passes::arrays_to_registers(passes::simplify(kernel), is_gpu);
        match kernel.private_size() {
            size if size > MAX_PRIVATE_SIZE => Err(GenerateError::PrivateArraysTooLarge(size)),
            _ if is_gpu && kernel.arguments_size > MAX_GPU_ARGUMENTS_SIZE => {
                Err(GenerateError::ArgumentsTooLarge(kernel.arguments_size))
            }
            _ => Ok(kernel),
        }
    }

    pub(crate) fn widen(self, simplified: &Kernel, notes: &mut Vec<Note>) -> Result<ThreadProgram, GenerateError> {
        let tiling = self.options.tiling;
        let mut source = match tiling {
            Some(tiling) => passes::simplify(passes::tile(simplified, tiling, self.target.sub_group_size())),
            None => simplified.clone(),
        };
        let mut hoisted =
            |count: usize, what| notes.extend((count > 0).then(|| Pass::Hoist.did(format!("{what}: {count}"))));
        // A CPU's checks run beside its vector work, and it guesses its way past them to the next load.
        if self.is_gpu() && self.allows(Pass::Hoist) {
            let loops;
            (source, loops) = passes::hoist_checks(source);
            passes::loads_first(&mut source);
            hoisted(loops, "loops whose checks or loads have moved out of the way");
        }
        let widening = if self.allows(Pass::Widen) { self.options.widening } else { Widening::Never };
        let program = ThreadProgram { tiling, ..passes::distribute(&source, machine::hardware(self.target), widening) };
        let (mut kernel, mut wide_accesses) = (passes::simplify(program.kernel), 0);
        if self.is_gpu() && kernel.is_specialized() {
            if self.allows(Pass::Widen) {
                (kernel, wide_accesses) = passes::merge_accesses(&kernel);
            }
            let is_exact = kernel.float_mode == FloatMode::Exact;
            if self.allows(Pass::Hoist) && is_exact && machine::has_known_estimates(self.target) {
                let count;
                (kernel, count) = passes::overlap_rounding(&kernel);
                hoisted(count, "square roots and quotients that share their rare paths");
            }
            kernel = passes::simplify(passes::narrow(&kernel));
        }
        kernel.verify()?;
        let program = ThreadProgram { kernel, ..program };
        notes.extend(self.notes(simplified, &program, wide_accesses));
        Ok(program)
    }

    fn notes(self, simplified: &Kernel, program: &ThreadProgram, wide_accesses: usize) -> Vec<Note> {
        let checks = simplified.instructions().filter(|it| matches!(it.op, Op::Assert { .. })).count();
        let code = if simplified.is_specialized() { "specialised" } else { "unspecialised" };
        let lanes = program.items.max(if simplified.group.is_some() { program.register_lanes } else { 1 });
        let widening = match program.tiling {
            _ if !self.allows(Pass::Widen) => Pass::Widen.skipped("it is turned off"),
            Some(tiling) => Pass::Widen.did(format!("{tiling}, and {wide_accesses} wide accesses")),
            None if lanes > 1 => Pass::Widen.did(format!("the {code} code runs {lanes} items at once")),
            None if !self.is_gpu() => {
                Pass::Widen.skipped(format!("the {code} code is too long, waits, prints or would not gain"))
            }
            None => {
                Pass::Widen.skipped(format!("{code} code has vectors only for a large, aligned stream of elements"))
            }
        };
        let proved = simplified.is_specialized().then(|| {
            Pass::Specialize.did(match checks {
                0 => "every check is proved".into(),
                _ => format!("all checks but {checks} are proved"),
            })
        });
        proved.into_iter().chain([widening]).collect()
    }
}
