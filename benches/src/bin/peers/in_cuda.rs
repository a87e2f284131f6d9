//! A twin as CUDA C++. One without groups gets the best of a few block sizes.

use anyhow::Result;
use cudarc::driver::{CudaFunction, CudaSlice, LaunchConfig, PushKernelArg};
use falx_benches::Nvcc;

use crate::{Element, Peer, Twin};

const BLOCK_SIZES: [usize; 3] = [128, 256, 512];

const PRELUDE: &str = "
typedef unsigned char uchar;
#define local __shared__
#define barrier(fence) __syncthreads()
#define PICK(v, d) size_t(d == 0 ? v.x : d == 1 ? v.y : v.z)
#define get_local_id(d) PICK(threadIdx, d)
#define get_group_id(d) PICK(blockIdx, d)
#define get_global_id(d) (get_group_id(d) * PICK(blockDim, d) + get_local_id(d))
";

struct Cuda<A, B, C> {
    nvcc: Nvcc,
    function: CudaFunction,
    launches: Vec<LaunchConfig>,
    arguments: (CudaSlice<A>, CudaSlice<B>, CudaSlice<C>, usize),
}

pub fn new<A: Element, B: Element, C: Element>(
    twin: Twin,
    a: &[A],
    b: &[B],
    len: usize,
) -> Result<Option<Box<dyn Peer<C>>>> {
    let padded = |sizes: &[usize]| [0, 1, 2].map(|d| sizes.get(d).copied().unwrap_or(1));
    let range = padded(twin.range);
    let blocks: Vec<_> = match twin.group {
        Some(group) => vec![padded(group)],
        None => BLOCK_SIZES.map(|size| if range[1] == 1 { [size, 1, 1] } else { [32, size / 32, 1] }).into(),
    };
    let overhangs = (0..3).filter(|&d| blocks.iter().any(|block| range[d] % block[d] != 0));
    let guards: String = overhangs.map(|d| format!("if (get_global_id({d}) >= {}) return;", range[d])).collect();
    let Twin { types: [in_a, in_b, in_c], body, .. } = twin;
    let nvcc = Nvcc::compile(&format!(
        "{PRELUDE} extern \"C\" __global__ void twin(const {in_a}* __restrict__ a, const {in_b}* __restrict__ b, \
         {in_c}* __restrict__ c, size_t n) {{ {guards} {body} }}"
    ))?;
    let launch = |block: [usize; 3]| LaunchConfig {
        grid_dim: [0, 1, 2].map(|d| range[d].div_ceil(block[d]) as u32).into(),
        block_dim: block.map(|size| size as u32).into(),
        shared_mem_bytes: 0,
    };
    let c = nvcc.stream.clone_htod(falx::Buffer::<C>::zeroed(len).as_slice()?)?;
    let arguments = (nvcc.stream.clone_htod(a)?, nvcc.stream.clone_htod(b)?, c, twin.n);
    let (function, launches) = (nvcc.module.load_function("twin")?, blocks.into_iter().map(launch).collect());
    Ok(Some(Box::new(Cuda { nvcc, function, launches, arguments })))
}

impl<A: Element, B: Element, C: Element> Peer<C> for Cuda<A, B, C> {
    fn variants(&self) -> usize {
        self.launches.len()
    }

    fn run(&mut self, variant: usize, launches: usize) -> Result<()> {
        let (a, b, c, n) = &mut self.arguments;
        for _ in 0..launches {
            let mut launch = self.nvcc.stream.launch_builder(&self.function);
            // SAFETY: these are the kernel's parameters, and it keeps to the arrays as its checked original does.
            unsafe { launch.arg(&*a).arg(&*b).arg(&mut *c).arg(&*n).launch(self.launches[variant]) }?;
        }
        Ok(self.nvcc.stream.synchronize()?)
    }

    fn output(&mut self) -> Result<Vec<C>> {
        Ok(self.nvcc.stream.clone_dtoh(&self.arguments.2)?)
    }
}
