//! Solves a sparse linear system by conjugate gradients.
//!
//! Each step is a kernel of its own, as in a textbook, and its scalars stay on the device. Falx fuses the product with the
//! dot product after it, and both updates with the next one. Run with `FALX_REPORT=1` to see that.

use falx::{operators::Plus, prelude::*};

/// The norm of the residual at which to stop, relative to that of the right side.
pub const TOLERANCE: f64 = 1e-8;

/// A symmetric positive definite matrix in compressed rows, and a right side.
pub struct System {
    /// Where each row starts in `columns` and `values`, and where the last one ends.
    pub starts: Vec<u32>,
    /// The column of each value.
    pub columns: Vec<u32>,
    /// The elements that are not zero.
    pub values: Vec<f64>,
    /// What the product should be.
    pub right: Vec<f64>,
}

#[device]
fn row_product(row: usize, starts: &[u32], columns: &[u32], values: &[f64], vector: &[f64]) -> f64 {
    let mut sum = 0.0;
    for at in starts[row] as usize..starts[row + 1] as usize {
        sum += values[at] * vector[columns[at] as usize];
    }
    sum
}

#[kernel(fp = contract)]
fn multiply(row: usize, starts: &[u32], columns: &[u32], values: &[f64], vector: &[f64], product: &mut [f64]) {
    product[row] = row_product(row, starts, columns, values, vector);
}

#[kernel(fp = contract)]
fn dot(i: usize, a: &[f64], b: &[f64], sum: &mut Reducer<f64, Plus>) {
    *sum += a[i] * b[i];
}

/// `y += sign * (above / below) * x`
#[kernel(fp = contract)]
fn add_multiple(i: usize, sign: f64, above: &[f64], below: &[f64], x: &[f64], y: &mut [f64]) {
    y[i] += sign * (above[0] / below[0]) * x[i];
}

#[kernel(fp = contract)]
fn turn(i: usize, new_norm: &[f64], norm: &[f64], residual: &[f64], direction: &mut [f64]) {
    direction[i] = residual[i] + new_norm[0] / norm[0] * direction[i];
}

/// Gives the solution and the number of iterations, or `None` if it has not converged after as many as there are rows.
pub fn solve(queue: &Queue, system: &System) -> falx::Result<Option<(Vec<f64>, usize)>> {
    falx::scope(|scope| {
        let (starts, columns) = (scope.borrow(&system.starts), scope.borrow(&system.columns));
        let (values, right, n) = (scope.borrow(&system.values), scope.borrow(&system.right), system.right.len());
        let [mut x, mut residual, mut direction, mut product] = [(); 4].map(|()| Buffer::zeroed(n));
        // The norms are squared.
        let [mut norm, mut new_norm, mut curvature] = [(); 3].map(|()| Buffer::zeroed(1));
        queue.copy(&right, &mut residual)?;
        queue.copy(&residual, &mut direction)?;
        queue.parallel_for(n, dot(&residual, &residual, &mut norm))?;
        let goal = norm.get(0)? * TOLERANCE * TOLERANCE;
        for iteration in 0..=n {
            if norm.get(0)? <= goal {
                return Ok(Some((x.to_vec()?, iteration)));
            }
            queue.parallel_for(n, multiply(&starts, &columns, &values, &direction, &mut product))?;
            queue.parallel_for(n, dot(&direction, &product, &mut curvature))?;
            queue.parallel_for(n, add_multiple(1.0, &norm, &curvature, &direction, &mut x))?;
            queue.parallel_for(n, add_multiple(-1.0, &norm, &curvature, &product, &mut residual))?;
            queue.parallel_for(n, dot(&residual, &residual, &mut new_norm))?;
            queue.parallel_for(n, turn(&new_norm, &norm, &residual, &mut direction))?;
            std::mem::swap(&mut norm, &mut new_norm);
        }
        Ok(None)
    })
}

/// Poisson's equation on a square grid, with random sources.
pub fn poisson(side: usize) -> System {
    let mut rng = fastrand::Rng::with_seed(1);
    let right = Vec::from_iter((0..side * side).map(|_| rng.f64() - 0.5));
    let mut system = System { starts: vec![0], columns: Vec::new(), values: Vec::new(), right };
    for (y, x) in (0..side).flat_map(|y| (0..side).map(move |x| (y, x))) {
        let points = [(y.wrapping_sub(1), x), (y, x.wrapping_sub(1)), (y, x), (y, x + 1), (y + 1, x)];
        for (row, column) in points.into_iter().filter(|&(row, column)| row < side && column < side) {
            system.columns.push((row * side + column) as u32);
            system.values.push(if (row, column) == (y, x) { 4.0 } else { -1.0 });
        }
        system.starts.push(system.columns.len() as u32);
    }
    system
}

/// Checks a solution by its true residual, which drifts a little from the one that the solver updates.
pub fn check(System { starts, columns, values, right }: &System, x: &[f64]) {
    let residual = |row: usize| right[row] - row_product(row, starts, columns, values, x);
    let norm = |element: &dyn Fn(usize) -> f64| (0..right.len()).map(|i| element(i).powi(2)).sum::<f64>().sqrt();
    assert!(norm(&residual) <= 2.0 * TOLERANCE * norm(&|i| right[i]), "the residual is {}", norm(&residual));
}

/// Solves and checks a system, and gives the number of iterations.
pub fn run(queue: &Queue, side: usize) -> falx::Result<usize> {
    let system = poisson(side);
    let (x, iterations) = solve(queue, &system)?.expect("the matrix is positive definite");
    check(&system, &x);
    Ok(iterations)
}

fn main() -> falx::Result<()> {
    let queue = Queue::new()?;
    println!("A grid of 256 × 256 converged in {} iterations on {}", run(&queue, 256)?, queue.device());
    Ok(())
}
