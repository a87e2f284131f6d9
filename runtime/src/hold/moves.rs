//! Lets a GPU's small copies, fills and reads join a batch as kernels, so that a loop which has them is still fused and a graph.

use std::{
    alloc::Layout,
    mem,
    sync::{Arc, Mutex},
};

use falx_compiler::{
    Location, LowerError, Program,
    ir::{Binary, Builder, FloatMode, Op, Scalar, Space},
    passes::Pass,
    source::Specialization,
};
use rustc_hash::FxHashMap;

use super::{graphs, habits::LaterKernel, has_batch, offer, prepare, put_own, release_own, take_own};
use crate::{
    Byte, Device, Event, Queue, Source,
    arguments::{Access, Argument, buffers, bytes_of},
    buffer::{MAX_SMALL_READ, Pattern, RawBuffer, Region},
    kernels::Settings,
    launch::{Launch, Request},
    lock,
    range::Extents,
};

#[derive(Default)]
pub struct Moves {
    /// By the address of their source, their settings and the magnitude of their range.
    kernels: Mutex<FxHashMap<(usize, Settings, u32), &'static LaterKernel>>,
    /// Pinned buffers for reads, which no thread is using.
    spare: Mutex<Vec<Arc<RawBuffer>>>,
}

impl Moves {
    pub fn trim(&self) {
        drop(mem::take(&mut *lock(&self.spare)));
    }
}

/// Holds back a fill of one buffer, or else a copy from the first to the second, if this thread has a batch for it to join.
pub fn offer_move(queue: &Queue, arguments: &[Argument], pattern: Option<&Pattern>) -> Option<Event> {
    let (timeline, (first, _)) = (queue.timeline().filter(|_| has_batch())?, buffers(arguments).next()?);
    buffers(arguments).all(|(it, _)| it.is_within_reach_of(timeline) && it.misalignment() == 0).then_some(())?;
    let (launch, unit) = launch(queue.device(), first, pattern.is_some())?;
    let Some(pattern) = pattern else { return offer(queue, &launch, arguments) };
    let bytes = pattern.unit();
    let word: [u8; 8] = std::array::from_fn(|at| bytes[at % bytes.len()]);
    let value = Argument::Value { bytes: bytes_of(&word), align: align_of::<u64>() };
    bytes.chunks(unit).all(|it| word.starts_with(it)).then(|| offer(queue, &launch, &[arguments[0], value]))?
}

/// Reads a few bytes that this thread's batch writes, by ending the batch with a copy to pinned memory. That is quicker than
/// the driver's copy, and can be a part of the batch's graph. It gives `None` for any failure, which it leaves to the caller.
pub fn read_with_batch(from: Region, to: &mut [Byte]) -> Option<()> {
    let batch = take_own().inspect(|batch| put_own(Some(batch.clone())))?;
    let queue = lock(&batch.list).as_ref().filter(|list| list.writes(from))?.queue.clone();
    let (device, timeline) = (queue.device(), queue.timeline()?);
    (to.len() <= MAX_SMALL_READ && from.is_within_reach_of(timeline) && from.misalignment() == 0).then_some(())?;
    let ((launch, _), spare) = (launch(device, from, false)?, &device.0.held.moves.spare);
    let old = lock(spare).pop();
    let pinned = old.or_else(|| RawBuffer::pinned(device, MAX_SMALL_READ, Layout::new::<u8>()).ok())?;
    let landing = pinned.all().part(0, to.len());
    let arguments = [Argument::buffer(from, Access::Read), Argument::buffer(landing, Access::Replace)];
    let addresses = [prepare(&queue, &arguments[..1], Some(&batch.job))?[0], landing.pinned_address(timeline)?];
    lock(&batch.list).as_mut()?.push(&launch, &arguments, &addresses);
    release_own();
    landing.failure().is_none().then(|| landing.read_into(to).ok())??;
    lock(spare).push(pinned);
    Some(())
}

/// A launch that copies or fills as many bytes as a region has, once its kernel is compiled, and the bytes of each item.
fn launch(device: Device, region: Region, fills: bool) -> Option<(Launch, usize)> {
    let (settings, unit) = (Settings::current(), region.element_align().min(size_of::<u64>()));
    let items = region.len.checked_mul(region.element_size() / unit)?;
    if !(1..=graphs::MAX_ITEMS).contains(&(items as u64)) || !settings.allows(Pass::Fuse) || !device.0.kernels.is_jit()
    {
        return None;
    }
    let (source, extents) = (SOURCES[usize::from(fills)][unit.ilog2() as usize], Extents::new([items]));
    let request = Request { source, extents, covering_group: None, continues: None, is_recorded: false };
    let key = (source as usize, settings, items.ilog2());
    let kernel = *lock(&device.0.held.moves.kernels).entry(key).or_insert_with(|| Box::leak(Box::default()));
    let kernel = (*kernel.get(settings, move || settings.apply(|| device.0.kernels.get(&request, true).ok()))?)?;
    Some((Launch::of(kernel, extents), unit))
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
