//! The first OpenCL runtime that has a CPU device.

use anyhow::{Context as _, Result, anyhow};
use opencl3::{
    command_queue::CommandQueue,
    context::Context,
    device::{CL_DEVICE_TYPE_CPU, Device, get_all_devices},
    kernel::{ExecuteKernel, Kernel},
    memory::{Buffer, CL_MEM_USE_HOST_PTR},
    program::Program,
    types::CL_BLOCKING,
};

use crate::{OPS, Op, Peer, Real, SCALAR, arrays};

const SOURCE: &str = "
#define KERNEL(name, body) \
    kernel void name(global REAL* restrict a, global REAL* restrict b, global REAL* restrict c, REAL scalar) { \
        size_t i = get_global_id(0); \
        body; \
    }
KERNEL(copy, c[i] = a[i])
KERNEL(mul, b[i] = scalar * c[i])
KERNEL(add, c[i] = a[i] + b[i])
KERNEL(triad, a[i] = b[i] + scalar * c[i])
";

struct OpenCl<T> {
    queue: CommandQueue,
    program: Program,
    arrays: Vec<Buffer<T>>,
    /// Declared after `arrays`, which live in it, so that it is dropped after them.
    memory: [falx::Buffer<T>; 3],
}

pub fn new<T: Real>(len: usize) -> Result<Box<dyn Peer<T>>> {
    let devices = get_all_devices(CL_DEVICE_TYPE_CPU).context("found no OpenCL runtime")?;
    let device = Device::new(*devices.first().context("no OpenCL runtime has a CPU device")?);
    println!("OpenCL is {} {}", device.vendor()?, device.driver_version()?);
    let context = Context::from_device(&device)?;
    let program = Program::create_and_build_from_source(&context, SOURCE, &format!("-DREAL={}", T::IN_C));
    let (mut memory, mut buffers) = (arrays::<T>(len)?, Vec::new());
    for array in &mut memory {
        // SAFETY: the memory has this length, does not move, and outlives the OpenCL buffer, its only user.
        buffers.push(unsafe {
            Buffer::create(&context, CL_MEM_USE_HOST_PTR, len, array.as_mut_slice()?.as_mut_ptr().cast())
        }?);
    }
    let queue = CommandQueue::create_default(&context, 0)?;
    Ok(Box::new(OpenCl { queue, program: program.map_err(|log| anyhow!(log))?, arrays: buffers, memory }))
}

impl<T: Real> Peer<T> for OpenCl<T> {
    fn run(&mut self, op: Op, _: usize, launches: usize) -> Result<()> {
        let (kernel, scalar) = (Kernel::create(&self.program, OPS[op as usize].1)?, T::from(SCALAR));
        for _ in 0..launches {
            let mut launch = ExecuteKernel::new(&kernel);
            // SAFETY: these are the kernel's parameters, and the range is the arrays' length.
            unsafe {
                self.arrays.iter().for_each(|array| _ = launch.set_arg(array));
                launch.set_arg(&scalar).set_global_work_size(self.memory[0].len()).enqueue_nd_range(&self.queue)?;
            }
        }
        Ok(self.queue.finish()?)
    }

    fn read(&mut self, array: usize) -> Result<Vec<T>> {
        let mut elements = vec![T::from(0.0); self.memory[array].len()];
        // SAFETY: the lengths are equal, and the read blocks.
        unsafe { self.queue.enqueue_read_buffer(&self.arrays[array], CL_BLOCKING, 0, &mut elements, &[]) }?;
        Ok(elements)
    }
}
