//! Rayon over loops that rustc compiles for the widest vectors of the CPU that runs them.

use anyhow::Result;
use falx::Buffer;
use rayon::prelude::*;

use crate::{Op, Peer, Real, SCALAR, arrays};

const CHUNK: usize = 1 << 16;

struct Rayon<T>([Buffer<T>; 3]);

pub fn new<T: Real>(len: usize) -> Result<Box<dyn Peer<T>>> {
    Ok(Box::new(Rayon(arrays(len)?)))
}

impl<T: Real> Peer<T> for Rayon<T> {
    fn run(&mut self, op: Op, _: usize, launches: usize) -> Result<()> {
        let [a, b, c] = &mut self.0;
        let (a, b, c) = (a.as_mut_slice()?, b.as_mut_slice()?, c.as_mut_slice()?);
        for _ in 0..launches {
            let chunks = (a.par_chunks_mut(CHUNK), b.par_chunks_mut(CHUNK), c.par_chunks_mut(CHUNK));
            chunks.into_par_iter().for_each(|(a, b, c)| native(op, [a, b, c]));
        }
        Ok(())
    }

    fn read(&mut self, array: usize) -> Result<Vec<T>> {
        Ok(self.0[array].to_vec()?)
    }
}

fn native<T: Real>(op: Op, arrays: [&mut [T]; 3]) {
    falx_benches::with_widest_vectors(
        #[inline(always)]
        || loops(op, arrays),
    );
}

#[inline(always)]
fn loops<T: Real>(op: Op, [a, b, c]: [&mut [T]; 3]) {
    let (len, scalar) = (a.len(), T::from(SCALAR));
    let (b, c) = (&mut b[..len], &mut c[..len]);
    match op {
        Op::Copy => c.copy_from_slice(a),
        Op::Mul => {
            for i in 0..len {
                b[i] = scalar * c[i];
            }
        }
        Op::Add => {
            for i in 0..len {
                c[i] = a[i] + b[i];
            }
        }
        Op::Triad => {
            for i in 0..len {
                a[i] = b[i] + scalar * c[i];
            }
        }
    }
}
