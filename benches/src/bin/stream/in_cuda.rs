//! Plain CUDA C++, a thread for each element, at each of a few block sizes.

use anyhow::Result;
pub use cudarc::driver::DeviceRepr as Element;
use cudarc::driver::{CudaSlice, DevicePtr};
use falx_benches::Nvcc;

use crate::{OPS, Op, Peer, Real, SCALAR, arrays};

const BLOCK_SIZES: [u32; 4] = [128, 256, 512, 1024];

const SOURCE: &str = r#"
#define KERNEL(name, body) \
    extern "C" __global__ void name(REAL* __restrict__ a, REAL* __restrict__ b, REAL* __restrict__ c, \
                                    REAL scalar, size_t n) { \
        size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x; \
        if (i < n) body; \
    }
KERNEL(copy, c[i] = a[i])
KERNEL(mul, b[i] = scalar * c[i])
KERNEL(add, c[i] = a[i] + b[i])
KERNEL(triad, a[i] = b[i] + scalar * c[i])
"#;

struct Cuda<T> {
    nvcc: Nvcc,
    arrays: Vec<CudaSlice<T>>,
}

pub fn new<T: Real>(len: usize) -> Result<Box<dyn Peer<T>>> {
    let nvcc = Nvcc::compile(&SOURCE.replace("REAL", T::IN_C))?;
    let upload = |array: &falx::Buffer<T>| Ok(nvcc.stream.clone_htod(array.as_slice()?)?);
    let arrays = arrays(len)?.iter().map(upload).collect::<Result<_>>()?;
    Ok(Box::new(Cuda { nvcc, arrays }))
}

impl<T: Real> Peer<T> for Cuda<T> {
    fn variants(&self) -> usize {
        BLOCK_SIZES.len()
    }

    fn run(&mut self, op: Op, variant: usize, launches: usize) -> Result<()> {
        let function = self.nvcc.module.load_function(OPS[op as usize].1)?;
        let [mut a, mut b, mut c] = [0, 1, 2].map(|array| self.arrays[array].device_ptr(&self.nvcc.stream).0);
        let (mut scalar, mut len) = (T::from(SCALAR), self.arrays[0].len());
        let mut parameters = [
            (&raw mut a).cast(),
            (&raw mut b).cast(),
            (&raw mut c).cast(),
            (&raw mut scalar).cast(),
            (&raw mut len).cast(),
        ];
        for _ in 0..launches {
            // SAFETY: these are the kernel's parameters.
            unsafe { self.nvcc.launch(function.cu_function(), len, BLOCK_SIZES[variant], &mut parameters) }?;
        }
        Ok(self.nvcc.stream.synchronize()?)
    }

    fn read(&mut self, array: usize) -> Result<Vec<T>> {
        Ok(self.nvcc.stream.clone_dtoh(&self.arrays[array])?)
    }
}
