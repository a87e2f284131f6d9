//! Adds two vectors on the best device. `FALX_DEVICE=cpu`, `cuda` or `hip` picks another.

use falx::prelude::*;

/// Adds one pair of elements.
#[kernel]
pub fn add_elements(i: usize, a: &[f32], b: &[f32], c: &mut [f32]) {
    c[i] = a[i] + b[i];
}

fn add(queue: &Queue, a: Vec<f32>, b: Vec<f32>) -> falx::Result<Vec<f32>> {
    let (a, b) = (Buffer::from(a), Buffer::from(b));
    let mut c = Buffer::zeroed(a.len());
    queue.parallel_for(a.len(), add_elements(&a, &b, &mut c))?;
    c.to_vec()
}

fn main() -> falx::Result<()> {
    let queue = Queue::new()?;
    println!("Running on {}", queue.device());
    let sum = add(&queue, vec![1.0, 2.0, 3.0, 4.0, 5.0], vec![-1.0, 2.0, -3.0, 4.0, -5.0])?;
    println!("{sum:?}");
    Ok(())
}
