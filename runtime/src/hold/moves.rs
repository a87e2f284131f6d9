//! Lets a GPU's small copies and fills join a batch as kernels, so that a loop which has them is still fused and a graph.

use std::sync::Mutex;

use falx_compiler::{
    Location, LowerError, Program,
    ir::{Binary, Builder, FloatMode, Op, Scalar, Space},
    passes::Pass,
    source::Specialization,
};
use rustc_hash::FxHashMap;

use super::{graphs, habits::LaterKernel, has_batch, offer};
use crate::{
    Event, Queue, Source,
    arguments::{Argument, buffers, bytes_of},
    buffer::Pattern,
    kernels::Settings,
    launch::{Launch, Request},
    lock,
    range::Extents,
};

/// By the address of their source, their settings and the magnitude of their range.
#[derive(Default)]
pub struct Moves(Mutex<FxHashMap<(usize, Settings, u32), &'static LaterKernel>>);

/// Holds back a fill of one buffer, or else a copy from the first to the second, if this thread has a batch for it to join.
pub fn offer_move(queue: &Queue, arguments: &[Argument], pattern: Option<&Pattern>) -> Option<Event> {
    let (timeline, device) = (queue.timeline().filter(|_| has_batch())?, queue.device());
    let (to, _) = buffers(arguments).last()?;
    let unit = to.element_align().min(size_of::<u64>());
    let items =
        to.len.checked_mul(to.element_size() / unit).filter(|&it| (1..=graphs::MAX_ITEMS).contains(&(it as u64)))?;
    let settings = Settings::current();
    if !settings.allows(Pass::Fuse)
        || !device.0.kernels.is_jit()
        || !buffers(arguments).all(|(it, _)| it.is_within_reach_of(timeline) && it.misalignment() == 0)
    {
        return None;
    }
    let source = SOURCES[usize::from(pattern.is_some())][unit.ilog2() as usize];
    let extents = Extents::new([items]);
    let request = Request { source, extents, covering_group: None, continues: None, is_recorded: false };
    let mut moves = lock(&device.0.held.moves.0);
    let kernel = *moves.entry((source as usize, settings, items.ilog2())).or_insert_with(|| Box::leak(Box::default()));
    drop(moves);
    let kernel = (*kernel.get(settings, move || settings.apply(|| device.0.kernels.get(&request, true).ok()))?)?;
    let launch = Launch::of(kernel, extents);
    let Some(pattern) = pattern else { return offer(queue, &launch, arguments) };
    let bytes = pattern.unit();
    let word: [u8; 8] = std::array::from_fn(|at| bytes[at % bytes.len()]);
    let value = Argument::Value { bytes: bytes_of(&word), align: align_of::<u64>() };
    bytes.chunks(unit).all(|it| word.starts_with(it)).then(|| offer(queue, &launch, &[arguments[0], value]))?
}

/// For copies and for fills, by the logarithm of the bytes that an item moves.
const SOURCES: [[Source; 4]; 2] = [
    [source::<false, 0>, source::<false, 1>, source::<false, 2>, source::<false, 3>],
    [source::<true, 0>, source::<true, 1>, source::<true, 2>, source::<true, 3>],
];

/// It checks no bounds, since its range is made from its buffers' size.
fn source<const FILLS: bool, const LOG: usize>(_: Specialization) -> Result<Program, LowerError> {
    let (mut ir, ty) = (Builder::new(1, FloatMode::Exact), [Scalar::I8, Scalar::I16, Scalar::I32, Scalar::I64][LOG]);
    let arguments = ir.new_memory(Space::Arguments, 16);
    let (item, size) = (ir.define(Op::GlobalId(0), Scalar::I64), ir.index(ty.size().into()));
    let (offset, second) = (ir.binary(Binary::Mul, item, size), ir.index(16));
    let first = ir.new_memory(Space::Buffer { address_at: 0, writable: FILLS }, ty.size());
    let (to, value) = match FILLS {
        true => (first, ir.load(arguments, second, ty)),
        false => {
            (ir.new_memory(Space::Buffer { address_at: 16, writable: true }, ty.size()), ir.load(first, offset, ty))
        }
    };
    ir.store(to, offset, value);
    ir.kernel.arguments_size = if FILLS { 24 } else { 32 };
    let (name, location) =
        (if FILLS { "fill" } else { "copy" }, Location { file: file!().into(), line: line!(), column: 1 });
    Ok(Program {
        name: name.into(),
        location,
        kernel: ir.kernel,
        messages: Default::default(),
        origins: Default::default(),
        constants: Default::default(),
    })
}
