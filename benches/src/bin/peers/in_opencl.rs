//! A twin on the first OpenCL runtime that has a CPU device, in memory that Falx allocated as it does its own.

use std::{any::Any, ptr};

use anyhow::{Result, anyhow};
use opencl3::{
    command_queue::CommandQueue,
    context::Context,
    device::{CL_DEVICE_TYPE_CPU, Device, get_all_devices},
    kernel::Kernel,
    memory::{Buffer, CL_MEM_USE_HOST_PTR, ClMem},
    platform::Platform,
    program::Program,
    types::CL_BLOCKING,
};

use crate::{Element, Peer, Twin, allocate};

const PRELUDE: &str = "
#define scale_half(to, from, i, factor) vstore_half(vload_half(i, from) * factor, i, to)
void atomic_add_float(volatile global float* cell, float term) {
    for (uint old = as_uint(*cell), seen;; old = seen)
        if ((seen = atomic_cmpxchg((volatile global uint*)cell, old, as_uint(as_float(old) + term))) == old) return;
}
";

struct OpenCl<A, B, C> {
    queue: CommandQueue,
    /// Each step, with its range and any group.
    steps: Vec<(Kernel, Vec<usize>, Option<Vec<usize>>)>,
    order: Vec<usize>,
    arguments: (Buffer<A>, Buffer<B>, [Buffer<C>; 2]),
    len: usize,
    /// Declared after `arguments`, which live in it, so that it is dropped after them.
    _memory: Vec<Box<dyn Any>>,
}

fn device() -> Option<Device> {
    get_all_devices(CL_DEVICE_TYPE_CPU).ok()?.first().copied().map(Device::new)
}

/// Says which runtime it is.
pub fn describe() -> Result<String> {
    let Some(device) = device() else { return Ok("no OpenCL runtime has a CPU device".into()) };
    Ok(format!("OpenCL is {} {}", Platform::new(device.platform()?).name()?, device.driver_version()?))
}

/// Gives nothing if no such runtime is installed.
pub fn new<A: Element, B: Element, C: Element>(
    twin: Twin,
    a: &[A],
    b: &[B],
    len: usize,
) -> Result<Option<Box<dyn Peer<C>>>> {
    let Some(device) = device() else { return Ok(None) };
    let context = Context::from_device(&device)?;
    let (mut source, parameters) = (PRELUDE.to_owned(), twin.parameters("global", "restrict"));
    for (index, step) in twin.steps().iter().enumerate() {
        source += &format!("kernel void step{index}({parameters}) {{ {} }}\n", step.body);
    }
    let program = Program::create_and_build_from_source(&context, &source, "").map_err(|log| anyhow!(log))?;
    let (mut memory, mut steps) = (Vec::new(), Vec::new());
    let mut zeros = |len| place(&context, falx::Buffer::zeroed(len).as_slice()?, &mut memory);
    let written = [zeros(len)?, zeros(twin.scratch)?];
    let (a, b) = (place(&context, a, &mut memory)?, place(&context, b, &mut memory)?);
    for (index, step) in twin.steps().iter().enumerate() {
        let kernel = Kernel::create(&program, &format!("step{index}"))?;
        // SAFETY: these are the kernel's parameters, and they live as long as it does.
        unsafe {
            (0..)
                .zip([a.get(), b.get(), written[0].get(), written[1].get()])
                .try_for_each(|(at, it)| kernel.set_arg(at, &it))?;
            (4..).zip([twin.n, twin.m]).try_for_each(|(at, it)| kernel.set_arg(at, &it))?;
        }
        steps.push((kernel, step.range.into(), step.group.map(Vec::from)));
    }
    let (queue, order) = (CommandQueue::create_default(&context, 0)?, twin.order());
    Ok(Some(Box::new(OpenCl { queue, steps, order, arguments: (a, b, written), len, _memory: memory })))
}

fn place<T: Element>(context: &Context, elements: &[T], memory: &mut Vec<Box<dyn Any>>) -> Result<Buffer<T>> {
    let mut own = Box::new(allocate(elements)?);
    let start = own.as_mut_slice()?.as_mut_ptr().cast();
    memory.push(own);
    // SAFETY: the memory has this length, does not move, and outlives the OpenCL buffer, its only user.
    Ok(unsafe { Buffer::create(context, CL_MEM_USE_HOST_PTR, elements.len(), start) }?)
}

impl<A, B, C: Element> Peer<C> for OpenCl<A, B, C> {
    fn variants(&self) -> usize {
        1
    }

    fn run(&mut self, _: usize, launches: usize) -> Result<()> {
        for &index in (0..launches).flat_map(|_| &self.order) {
            let (kernel, range, group) = &self.steps[index];
            let (dimensions, group) = (range.len() as u32, group.as_ref().map_or(ptr::null(), |it| it.as_ptr()));
            // SAFETY: the sizes have these dimensions, and the kernel keeps to the arrays as its checked original does.
            unsafe {
                self.queue.enqueue_nd_range_kernel(kernel.get(), dimensions, ptr::null(), range.as_ptr(), group, &[])
            }?;
        }
        Ok(self.queue.finish()?)
    }

    fn output(&mut self) -> Result<Vec<C>> {
        let mut elements = falx::Buffer::zeroed(self.len).to_vec()?;
        // SAFETY: the lengths are equal, and the read blocks.
        unsafe { self.queue.enqueue_read_buffer(&self.arguments.2[0], CL_BLOCKING, 0, &mut elements, &[]) }?;
        Ok(elements)
    }
}
