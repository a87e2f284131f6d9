//! A twin as CUDA C++. It gets the better of 64-bit and 32-bit sizes and indices, and its steps without groups the best of
//! a few block sizes.

use anyhow::Result;
use cudarc::driver::{CudaFunction, CudaSlice, LaunchConfig, PushKernelArg};
use falx_benches::Nvcc;

use crate::twin::Step;
use crate::{Element, Peer, Twin};

const BLOCK_SIZES: [usize; 3] = [128, 256, 512];

const INDEX_TYPES: [&str; 2] = ["unsigned long", "int"];

const PRELUDE: &str = "
typedef unsigned char uchar;
typedef unsigned long ulong;
#pragma nv_diag_suppress declared_but_not_referenced
#define local __shared__
#define atomic_add atomicAdd
#define atomic_add_float atomicAdd
#define scale_half(to, from, i, factor) to[i] = from[i] * __half(factor)
#define barrier(fence) __syncthreads()
#define PICK(v, d) Index(d == 0 ? v.x : d == 1 ? v.y : v.z)
#define get_local_id(d) PICK(threadIdx, d)
#define get_group_id(d) PICK(blockIdx, d)
#define get_global_id(d) (get_group_id(d) * PICK(blockDim, d) + get_local_id(d))
";

struct Cuda<A, B, C> {
    nvcc: Nvcc,
    /// Each step for each index type, with its launch for each block size.
    steps: Vec<([CudaFunction; INDEX_TYPES.len()], [LaunchConfig; BLOCK_SIZES.len()])>,
    order: Vec<usize>,
    variants: usize,
    arguments: (CudaSlice<A>, CudaSlice<B>, [CudaSlice<C>; 2], [usize; 2]),
}

fn padded(sizes: &[usize]) -> [usize; 3] {
    [0, 1, 2].map(|d| sizes.get(d).copied().unwrap_or(1))
}

fn blocks(step: &Step) -> [[usize; 3]; BLOCK_SIZES.len()] {
    BLOCK_SIZES.map(|size| match step.group {
        Some(group) => padded(group),
        None if padded(step.range)[1] == 1 => [size, 1, 1],
        None => [32, size / 32, 1],
    })
}

pub fn new<A: Element, B: Element, C: Element>(
    twin: Twin,
    a: &[A],
    b: &[B],
    len: usize,
) -> Result<Option<Box<dyn Peer<C>>>> {
    let (mut source, parameters) = (PRELUDE.to_owned(), twin.parameters("", "__restrict__"));
    if twin.types.contains(&"half") {
        source.insert_str(0, "#include <cuda_fp16.h>\n");
    }
    for (index, step) in twin.steps().iter().enumerate() {
        let range = padded(step.range);
        let overhangs = (0..3).filter(|&d| blocks(step).iter().any(|block| !range[d].is_multiple_of(block[d])));
        let guards: String = overhangs.map(|d| format!("if (get_global_id({d}) >= {}) return;", range[d])).collect();
        let body = step.body.replace("size_t", "Index");
        for (form, ty) in INDEX_TYPES.iter().enumerate() {
            source += &format!(
                "extern \"C\" __global__ void step{index}_{form}({parameters}) {{ typedef {ty} Index; \
                 const Index sizes[2] = {{ Index(n), Index(m) }}; {{ const Index n = sizes[0], m = sizes[1]; {guards} {body} }} }}\n"
            );
        }
    }
    let (nvcc, mut steps) = (Nvcc::compile(&source)?, Vec::new());
    for (index, step) in twin.steps().iter().enumerate() {
        let launch = |block: [usize; 3]| LaunchConfig {
            grid_dim: [0, 1, 2].map(|d| padded(step.range)[d].div_ceil(block[d]) as u32).into(),
            block_dim: block.map(|size| size as u32).into(),
            shared_mem_bytes: 0,
        };
        let [wide, narrow] = [0, 1].map(|form| nvcc.module.load_function(&format!("step{index}_{form}")));
        steps.push(([wide?, narrow?], blocks(step).map(launch)));
    }
    let zeros = |len| anyhow::Ok(nvcc.stream.clone_htod(falx::Buffer::<C>::zeroed(len).as_slice()?)?);
    let written = [zeros(len)?, zeros(twin.scratch)?];
    let arguments = (nvcc.stream.clone_htod(a)?, nvcc.stream.clone_htod(b)?, written, [twin.n, twin.m]);
    let variants = if twin.steps().iter().all(|step| step.group.is_some()) { 1 } else { BLOCK_SIZES.len() };
    Ok(Some(Box::new(Cuda { nvcc, steps, order: twin.order(), variants, arguments })))
}

impl<A: Element, B: Element, C: Element> Peer<C> for Cuda<A, B, C> {
    fn variants(&self) -> usize {
        self.variants * INDEX_TYPES.len()
    }

    fn run(&mut self, variant: usize, launches: usize) -> Result<()> {
        let (a, b, [c, d], [n, m]) = &mut self.arguments;
        for &index in (0..launches).flat_map(|_| &self.order) {
            let (functions, configurations) = &self.steps[index];
            let mut launch = self.nvcc.stream.launch_builder(&functions[variant % INDEX_TYPES.len()]);
            launch.arg(&*a).arg(&*b).arg(&mut *c).arg(&mut *d).arg(&*n).arg(&*m);
            // SAFETY: these are the kernel's parameters, and it keeps to the arrays as its checked original does.
            unsafe { launch.launch(configurations[variant / INDEX_TYPES.len()]) }?;
        }
        Ok(self.nvcc.stream.synchronize()?)
    }

    fn output(&mut self) -> Result<Vec<C>> {
        Ok(self.nvcc.stream.clone_dtoh(&self.arguments.2[0])?)
    }
}
