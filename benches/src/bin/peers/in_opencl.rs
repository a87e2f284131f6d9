//! A twin on the first OpenCL runtime that has a CPU device, in memory that Falx allocated as it does its own.

use std::any::Any;

use anyhow::{Result, anyhow};
use opencl3::{
    command_queue::CommandQueue,
    context::Context,
    device::{CL_DEVICE_TYPE_CPU, Device, get_all_devices},
    kernel::{ExecuteKernel, Kernel},
    memory::{Buffer, CL_MEM_USE_HOST_PTR},
    platform::Platform,
    program::Program,
    types::CL_BLOCKING,
};

use crate::{Element, Peer, Twin, allocate};

struct OpenCl<A, B, C> {
    queue: CommandQueue,
    kernel: Kernel,
    range: Vec<usize>,
    group: Option<Vec<usize>>,
    arguments: (Buffer<A>, Buffer<B>, Buffer<C>, u64),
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
    let Twin { types: [in_a, in_b, in_c], body, .. } = twin;
    let source = format!(
        "kernel void twin(global const {in_a}* restrict a, global const {in_b}* restrict b, \
         global {in_c}* restrict c, ulong n) {{ {body} }}"
    );
    let program = Program::create_and_build_from_source(&context, &source, "").map_err(|log| anyhow!(log))?;
    let mut memory = Vec::new();
    let c = place(&context, falx::Buffer::zeroed(len).as_slice()?, &mut memory)?;
    Ok(Some(Box::new(OpenCl {
        queue: CommandQueue::create_default(&context, 0)?,
        kernel: Kernel::create(&program, "twin")?,
        range: twin.range.into(),
        group: twin.group.map(Vec::from),
        arguments: (place(&context, a, &mut memory)?, place(&context, b, &mut memory)?, c, twin.n as u64),
        len,
        _memory: memory,
    })))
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
        let (a, b, c, n) = &self.arguments;
        for _ in 0..launches {
            let mut launch = ExecuteKernel::new(&self.kernel);
            if let Some(group) = &self.group {
                launch.set_local_work_sizes(group);
            }
            // SAFETY: these are the kernel's parameters, and it keeps to the arrays as its checked original does.
            unsafe {
                launch.set_arg(a).set_arg(b).set_arg(c).set_arg(n);
                launch.set_global_work_sizes(&self.range).enqueue_nd_range(&self.queue)?;
            }
        }
        Ok(self.queue.finish()?)
    }

    fn output(&mut self) -> Result<Vec<C>> {
        let mut elements = falx::Buffer::zeroed(self.len).to_vec()?;
        // SAFETY: the lengths are equal, and the read blocks.
        unsafe { self.queue.enqueue_read_buffer(&self.arguments.2, CL_BLOCKING, 0, &mut elements, &[]) }?;
        Ok(elements)
    }
}
