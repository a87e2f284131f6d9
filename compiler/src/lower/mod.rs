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
mod expressions;
mod intrinsics;
mod memory;
mod messages;
mod operators;
mod patterns;
mod places;
mod sharing;
mod ssa;
mod storage;
mod value;

use falx_syntax::Position;
use rustc_hash::FxHashMap;
use typed_arena::Arena;

use self::calls::{Context, Frame, Instance};
use self::messages::Messages;
use self::ssa::Ssa;
use self::storage::Storage;
use self::value::{Array, Operand, Value};
use crate::ir::{self, Exit, FloatMode, Op, Scalar};
use crate::source::{FloatChoice, KernelSource, LayoutKind, Primitive, Support};
use crate::{Location, LowerError, Program};

/// The most expressions that a kernel may have once every call is inlined.
const MAX_EXPRESSIONS: usize = 1_000_000;

/// The most times that a kernel is lowered before its shapes must have settled.
const MAX_PASSES: usize = 64;

/// Lowering recurses as deep as the code nests and as far as a variable's assignments chain. Untouched pages are free.
const STACK_SIZE: usize = 512 << 20;

/// Turns one instantiation of a kernel into IR.
pub fn lower(source: KernelSource) -> Result<Program, LowerError> {
    let work = move || {
        let instances = Arena::new();
        Lowering::new(&source, &instances).run(&source)
    };
    let thread = std::thread::Builder::new().name("falx-lower".into()).stack_size(STACK_SIZE).spawn(work);
    match thread {
        Ok(thread) => thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
        // Where no such thread can be had, the caller's stack serves all but the largest kernels.
        Err(_) => work(),
    }
}

/// Why lowering did not come back with a value.
enum Stop {
    /// Control does not get here. The current region has its exit.
    Diverged,
    /// The kernel cannot be compiled.
    Refused(Box<(Location, String)>),
}

type Flow<T> = Result<T, Stop>;

struct Lowering<'a> {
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
    expressions: usize,
}

impl<'a> Lowering<'a> {
    fn new(source: &KernelSource, arena: &'a Arena<Instance>) -> Self {
        let dimensions = if let LayoutKind::Array(_, length) = (source.item)().kind { length as u8 } else { 1 };
        let mode = if source.floats == FloatChoice::Fast { FloatMode::Fast } else { FloatMode::Exact };
        Self {
            floats: source.floats,
            support: source.support,
            arena,
            instances: FxHashMap::default(),
            contexts: FxHashMap::default(),
            constants: FxHashMap::default(),
            storage: Storage::default(),
            messages: Messages::default(),
            ssa: Ssa::new(ir::Builder::new(dimensions, mode)),
            frames: Vec::new(),
            position: None,
            expressions: 0,
        }
    }

    fn run(mut self, source: &KernelSource) -> Result<Program, LowerError> {
        let kernel = self.instance(source.function).expect("a kernel is written in Rust");
        self.position = Some((kernel, kernel.function.body.value.at));
        let name = kernel.function.name.clone();
        match self.settle(source) {
            Err(Stop::Refused(refusal)) => Err(LowerError { kernel: name, location: refusal.0, reason: refusal.1 }),
            _ => Ok(Program { name, kernel: self.ssa.finish(), messages: self.messages.finish() }),
        }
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
            let mut arguments = vec![Operand::Value(self.item(source))];
            for parameter in &parameters {
                arguments.push(self.argument(parameter)?);
            }
            match self.inline(source.function, &source.function, arguments) {
                Ok(_) => self.ir().exit(Exit::Return),
                Err(Stop::Diverged) => {}
                Err(refused) => return Err(refused),
            }
            if self.storage.is_settled() {
                return Ok(());
            }
        }
        self.refuse(format!("its loops hand references or variants along a chain of over {MAX_PASSES} variables"))
    }

    fn item(&mut self, source: &KernelSource) -> Value<'a> {
        let builder = self.ir();
        let mut ids: Vec<_> = (0..builder.kernel.dimensions)
            .map(|dimension| Value::Scalar(Primitive::Usize, builder.define(Op::GlobalId(dimension), Scalar::I64)))
            .collect();
        if matches!((source.item)().kind, LayoutKind::Array(..)) {
            Value::Array(Array::Elements(ids))
        } else {
            ids.remove(0)
        }
    }

    fn ir(&mut self) -> &mut ir::Builder {
        &mut self.ssa.builder
    }

    fn known(&self, value: ir::Value) -> Option<u128> {
        self.ssa.builder.kernel.constant(value)
    }

    fn location(&self) -> Location {
        let (instance, at) = self.position.expect("lowering starts at the kernel's position");
        Location { file: instance.function.files[at.file as usize].clone(), line: at.line, column: at.column }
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
        if self.expressions > MAX_EXPRESSIONS {
            return self.refuse(format!(
                "with every call inlined it has over {MAX_EXPRESSIONS} expressions; split it, or turn repeated calls \
                 into a loop"
            ));
        }
        Ok(())
    }
}
