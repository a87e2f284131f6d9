//! Lowers a kernel's syntax to IR, by abstract interpretation.
//!
//! rustc has checked the code, so this only follows it: every call is inlined, and each [`Value`] carries
//! its own type. Structs and enums fall apart into scalars, and a reference becomes a choice among known places, so no
//! pointer reaches the IR.
//!
//! A variable's [shape](storage) grows with what is assigned to it: `None`, then `Some` of something. When a loop grows
//! a shape that it has already read, the kernel is lowered again with the shapes kept, until nothing changes.

mod calls;
mod closures;
mod control;
mod converge;
mod expressions;
mod groups;
mod intrinsics;
mod lines;
mod memory;
mod messages;
mod operators;
mod patterns;
mod places;
mod sharing;
mod ssa;
mod storage;
mod value;
mod vendor;
mod words;

use std::sync::Arc;

use falx_syntax::Position;
use rustc_hash::FxHashMap;
use typed_arena::Arena;

use self::calls::{Context, Frame, Instance};
use self::messages::Messages;
use self::ssa::Ssa;
use self::storage::Storage;
use self::value::{Operand, Value};
use crate::ir::{self, Exit, FloatMode};
use crate::source::{FloatChoice, ItemForm, KernelSource, Specialization, Support};
use crate::{Location, LowerError, Origin, Program};

/// The most expressions that a kernel may have once every call is inlined.
const MAX_EXPRESSIONS: usize = 1_000_000;

/// The most times that a kernel is lowered before its shapes must have settled.
const MAX_PASSES: usize = 64;

/// Lowering recurses as deep as the code nests and as far as a variable's assignments chain. Untouched pages are free.
const STACK_SIZE: usize = 512 << 20;

/// Turns one instantiation of a kernel into IR.
pub fn lower(source: KernelSource, specialization: Specialization) -> Result<Program, LowerError> {
    let work = move |budget| {
        let instances = Arena::new();
        Lowering::new(&source, specialization, budget, &instances).run(&source)
    };
    // Waiting for a thread can take longer than all the rest of a launch from the cache.
    if let Some(outcome) = work(Some(Budget::from_here())) {
        return outcome;
    }
    let unbounded = move || work(None).expect("only a budget makes lowering give up");
    match std::thread::Builder::new().name("falx-lower".into()).stack_size(STACK_SIZE).spawn(unbounded) {
        Ok(thread) => thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
        // Where no such thread can be had, the caller's stack serves all but the largest kernels.
        Err(_) => unbounded(),
    }
}

/// What lowering may use of a stack that it does not own.
#[derive(Clone, Copy)]
struct Budget {
    lowest_address: usize,
}

impl Budget {
    const STACK: usize = 128 << 10;
    /// Resolving a variable recurses once for each branch that assigns it, which no expression sees.
    const EXPRESSIONS: usize = 1000;

    fn from_here() -> Self {
        Self { lowest_address: stack_address().saturating_sub(Self::STACK) }
    }

    fn is_spent(self, expressions: usize) -> bool {
        expressions > Self::EXPRESSIONS || stack_address() < self.lowest_address
    }
}

fn stack_address() -> usize {
    let marker = 0_u8;
    std::ptr::from_ref(std::hint::black_box(&marker)).addr()
}

/// Why lowering did not come back with a value.
enum Stop {
    /// Control does not get here. The current region has its exit.
    Diverged,
    /// The kernel cannot be compiled.
    Refused(Box<(Location, String)>),
    /// It is too large for its [`Budget`].
    OverBudget,
}

type Flow<T> = Result<T, Stop>;

struct Lowering<'a> {
    specialization: Specialization,
    budget: Option<Budget>,
    /// Where the first item's position stands, if the launch has one.
    offsets: Option<(ir::Memory, u64)>,
    locals: FxHashMap<groups::LocalKey, value::Node>,
    origins: FxHashMap<ir::Memory, Origin>,
    constant_arguments: Vec<std::ops::Range<u64>>,
    /// Where each `If` comes from, in a kernel with groups.
    branches: FxHashMap<ir::Label, (&'a Instance, Position)>,
    item: ItemForm,
    floats: FloatChoice,
    support: &'static Support,
    arena: &'a Arena<Instance>,
    instances: FxHashMap<usize, &'a Instance>,
    contexts: FxHashMap<(Context, usize), Context>,
    constants: FxHashMap<(usize, falx_syntax::Probe), memory::Table>,
    storage: Storage<'a>,
    messages: Messages,
    ssa: Ssa,
    frames: Vec<Frame<'a>>,
    /// The innermost expression of the user's own code.
    position: Option<(&'a Instance, Position)>,
    /// The full path of each file that has a line.
    source_files: FxHashMap<&'a str, Arc<str>>,
    expressions: usize,
}

impl<'a> Lowering<'a> {
    fn new(
        source: &KernelSource,
        specialization: Specialization,
        budget: Option<Budget>,
        arena: &'a Arena<Instance>,
    ) -> Self {
        let mode = if source.floats == FloatChoice::Fast { FloatMode::Fast } else { FloatMode::Exact };
        let mut builder = ir::Builder::new(source.dimensions, mode);
        builder.kernel.group = specialization.group;
        Self {
            specialization,
            budget,
            offsets: None,
            locals: FxHashMap::default(),
            origins: FxHashMap::default(),
            constant_arguments: Vec::new(),
            branches: FxHashMap::default(),
            item: source.item,
            floats: source.floats,
            support: source.support,
            arena,
            instances: FxHashMap::default(),
            contexts: FxHashMap::default(),
            constants: FxHashMap::default(),
            storage: Storage::default(),
            messages: Messages::default(),
            ssa: Ssa::new(builder),
            frames: Vec::new(),
            position: None,
            source_files: FxHashMap::default(),
            expressions: 0,
        }
    }

    /// Gives nothing if the budget does not do.
    fn run(mut self, source: &KernelSource) -> Option<Result<Program, LowerError>> {
        let kernel = self.instance(source.function).expect("a kernel is written in Rust");
        self.position = Some((kernel, kernel.function.body.value.at));
        let name = kernel.function.name.clone();
        let program = match self.settle(source) {
            Err(Stop::OverBudget) => return None,
            Err(Stop::Refused(refusal)) => Err(*refusal),
            _ => self.finish(name.clone()),
        };
        Some(program.map_err(|(location, reason)| LowerError { kernel: name, location, reason }))
    }

    fn finish(mut self, name: String) -> Result<Program, (Location, String)> {
        let location = self.location();
        let start = self.specialization.lines.then(|| self.line()).flatten();
        let mut builder = self.ssa.finish();
        (builder.kernel.lines.start, builder.line) = (start, None);
        builder.kernel.lines.name = self.specialization.lines.then(|| name.as_str().into());
        converge::converge(&mut builder, &mut self.messages, &|label| locate(self.branches[&label]))?;
        if !self.specialization.traces {
            lines::drop_marks(&mut builder.kernel);
        }
        Ok(Program {
            name,
            location,
            kernel: builder.kernel,
            messages: self.messages.finish(),
            origins: self.origins,
            constants: self.constant_arguments,
        })
    }

    fn settle(&mut self, source: &KernelSource) -> Flow<()> {
        let mut shapes = Vec::new();
        (source.parameters)(&mut shapes);
        let parameters = self.lay_out_parameters(shapes)?;
        for _ in 0..MAX_PASSES {
            self.ssa.restart();
            self.storage.start_pass();
            self.messages.start_pass();
            self.expressions = 0;
            match self.kernel(source, &parameters) {
                Ok(()) => self.ir().exit(Exit::Return),
                Err(Stop::Diverged) => {}
                Err(refused) => return Err(refused),
            }
            if self.storage.is_settled() {
                return Ok(());
            }
        }
        self.refuse(format!("its loops hand references or variants along a chain of over {MAX_PASSES} variables"))
    }

    /// One pass over the kernel function, and the reductions after it.
    fn kernel(&mut self, source: &KernelSource, parameters: &[memory::Argument]) -> Flow<()> {
        if source.item == ItemForm::Grouped {
            self.group()?;
        }
        let mut reductions = Vec::new();
        let mut arguments = vec![Operand::Value(self.item(source.item))];
        for parameter in parameters {
            arguments.push(self.argument(parameter, &mut reductions)?);
        }
        let is_padded = source.item != ItemForm::Grouped && self.specialization.group.is_some();
        let runs = if is_padded { self.is_in_range() } else { self.ir().boolean(true) };
        self.branch(runs, |this| this.inline(source.function, &source.function, arguments), |_| Ok(Value::unit()))?;
        reductions.into_iter().try_for_each(|(finish, arguments)| self.apply(*finish, finish, arguments).map(drop))
    }

    fn ir(&mut self) -> &mut ir::Builder {
        if self.specialization.lines {
            self.ssa.builder.line = self.line();
        }
        &mut self.ssa.builder
    }

    fn known(&self, value: ir::Value) -> Option<u128> {
        self.ssa.builder.kernel.constant(value)
    }

    fn location(&self) -> Location {
        locate(self.position.expect("lowering starts at the kernel's position"))
    }

    fn refuse<T>(&self, reason: impl Into<String>) -> Flow<T> {
        Err(Stop::Refused(Box::new((self.location(), reason.into()))))
    }

    /// Refuses code that rustc accepted, but whose values are not what lowering took them for.
    fn mismatch<T>(&self, expected: &str) -> Flow<T> {
        self.refuse(format!(
            "expected {expected} here. If a reference or a function is coerced at this point, spell the conversion out"
        ))
    }

    /// Counts work toward the size limit.
    fn spend(&mut self) -> Flow<()> {
        self.expressions += 1;
        if self.budget.is_some_and(|budget| budget.is_spent(self.expressions)) {
            return Err(Stop::OverBudget);
        }
        if self.expressions > MAX_EXPRESSIONS {
            return self.refuse(format!(
                "with every call inlined it has over {MAX_EXPRESSIONS} expressions; split it, or turn repeated calls \
                 into a loop"
            ));
        }
        Ok(())
    }
}

fn locate((instance, at): (&Instance, Position)) -> Location {
    Location { file: instance.function.files[at.file as usize].clone(), line: at.line, column: at.column }
}
