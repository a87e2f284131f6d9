//! Calls cuBLAS, through cudarc, on Falx's buffers between two kernels: one layer of a neural network.
//!
//! It needs an NVIDIA GPU, and `libcublas.so` on the library path.

use std::error::Error;

use cudarc::cublas::{result as cublas, sys};
use falx::prelude::*;

const N: usize = 512;

/// Small whole numbers, so that every order of summing gives the same floats.
#[device]
fn entry(seed: usize, row: usize, column: usize) -> f32 {
    ((seed * row + 3 * column) % 7) as f32 - 3.0
}

/// Fills a matrix.
#[kernel]
pub fn generate([row, column]: [usize; 2], seed: usize, matrix: &mut [f32]) {
    matrix[row * N + column] = entry(seed, row, column);
}

/// Replaces negative values with zero.
#[kernel]
pub fn rectify(i: usize, values: &mut [f32]) {
    values[i] = values[i].max(0.0);
}

fn main() -> Result<(), Box<dyn Error>> {
    let queue = Queue::on(Device::cuda(0)?);
    // SAFETY: it only tries to open the library.
    if !unsafe { sys::is_culib_present() } {
        return Err("libcublas.so is not on the library path".into());
    }
    let [mut a, mut b, mut product] = [(); 3].map(|()| Buffer::zeroed(N * N));
    queue.parallel_for([N, N], generate(1, &mut a))?;
    queue.parallel_for([N, N], generate(5, &mut b))?;

    let mut handle = None;
    queue.interop((&a, &b, &mut product.write_only()), |stream, (a, b, product)| {
        let (handle, n, as_is) =
            (*handle.insert(cublas::create_handle()?), N as i32, sys::cublasOperation_t::CUBLAS_OP_N);
        // SAFETY: each matrix has N × N elements, and is lent for work on this stream.
        unsafe {
            cublas::set_stream(handle, stream.cast())?;
            // cuBLAS is column-major, so the factors change places.
            cublas::sgemm(handle, as_is, as_is, n, n, n, &1.0, b.cast(), n, a.cast(), n, &0.0, product.cast(), n)?;
        }
        Ok(())
    })?;

    queue.parallel_for(N * N, rectify(&mut product))?;
    let product = product.to_vec()?;
    // SAFETY: its work is over, and it is not used again.
    handle.map(|handle| unsafe { cublas::destroy_handle(handle) }).transpose()?;

    let expected = |i: usize| (0..N).map(|k| entry(1, i / N, k) * entry(5, k, i % N)).sum::<f32>().max(0.0);
    assert!((0..N * N).all(|i| product[i] == expected(i)));
    println!("kernel, cuBLAS, kernel on {}: all {} elements are right", queue.device(), N * N);
    Ok(())
}
