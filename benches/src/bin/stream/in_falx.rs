//! Plain kernels, with their bounds checks.

use anyhow::Result;
use falx::prelude::*;

use crate::{Op, Peer, Real, SCALAR, arrays};

pub trait Kernels: Sized {
    fn launch(queue: &Queue, op: Op, arrays: &mut [Buffer<Self>; 3]) -> falx::Result<Event>;
}

macro_rules! kernels {
    ($module:ident $real:ty) => {
        mod $module {
            use super::*;

            #[kernel]
            fn copy(i: usize, a: &[$real], c: &mut [$real]) {
                c[i] = a[i];
            }

            #[kernel]
            fn mul(i: usize, scalar: $real, c: &[$real], b: &mut [$real]) {
                b[i] = scalar * c[i];
            }

            #[kernel]
            fn add(i: usize, a: &[$real], b: &[$real], c: &mut [$real]) {
                c[i] = a[i] + b[i];
            }

            #[kernel]
            fn triad(i: usize, scalar: $real, b: &[$real], c: &[$real], a: &mut [$real]) {
                a[i] = b[i] + scalar * c[i];
            }

            impl Kernels for $real {
                fn launch(queue: &Queue, op: Op, [a, b, c]: &mut [Buffer<Self>; 3]) -> falx::Result<Event> {
                    match op {
                        Op::Copy => queue.parallel_for(a.len(), copy(a, c)),
                        Op::Mul => queue.parallel_for(a.len(), mul(SCALAR.into(), c, b)),
                        Op::Add => queue.parallel_for(a.len(), add(a, b, c)),
                        Op::Triad => queue.parallel_for(a.len(), triad(SCALAR.into(), b, c, a)),
                    }
                }
            }
        }
    };
}
kernels!(single f32);
kernels!(double f64);

struct Falx<T> {
    queue: Queue,
    arrays: [Buffer<T>; 3],
}

pub fn new<T: Real>(queue: &Queue, len: usize) -> Result<Box<dyn Peer<T>>> {
    Ok(Box::new(Falx { queue: queue.clone(), arrays: arrays(len)? }))
}

impl<T: Real> Peer<T> for Falx<T> {
    fn run(&mut self, op: Op, _: usize, launches: usize) -> Result<()> {
        for _ in 0..launches {
            T::launch(&self.queue, op, &mut self.arrays)?;
        }
        Ok(self.queue.wait()?)
    }

    fn read(&mut self, array: usize) -> Result<Vec<T>> {
        Ok(self.arrays[array].to_vec()?)
    }
}
