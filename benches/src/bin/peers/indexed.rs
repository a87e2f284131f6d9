//! Textbook workloads whose items reach for other elements than their own.

use anyhow::Result;
use falx::prelude::*;

use crate::twin::{Step, Twin, Work};
use crate::{Bench, Expected, allocate, random, random_bytes};

#[path = "../../../../examples/histogram.rs"]
#[allow(dead_code, reason = "only its kernel is timed")]
mod histogram;

/// The image has a margin of `radius` on each side.
#[device]
fn filtered(image: &[f32], weights: &[f32], [y, x]: [usize; 2], n: usize, radius: usize) -> f32 {
    let (side, mut sum) = (2 * radius + 1, 0.0);
    for v in 0..side {
        for u in 0..side {
            sum += image[(y + v) * (n + 2 * radius) + x + u] * weights[v * side + u];
        }
    }
    sum
}

#[kernel(fp = contract)]
fn convolve([y, x]: [usize; 2], image: &[f32], weights: &[f32], n: usize, radius: usize, c: &mut [f32]) {
    c[y * n + x] = filtered(image, weights, [y, x], n, radius);
}

#[kernel]
fn transpose(item: NdItem<2>, a: &[f32], n: usize, c: &mut [f32]) {
    let tile: &mut [[f32; 33]; 32] = item.local();
    let (top, left, v, u) = (32 * item.group_id(0), 32 * item.group_id(1), item.local_id(0), item.local_id(1));
    for row in (0..32).step_by(8) {
        tile[v + row][u] = a[(top + v + row) * n + left + u];
    }
    item.barrier();
    for row in (0..32).step_by(8) {
        c[(left + v + row) * n + top + u] = tile[u][v + row];
    }
}

#[device]
fn row_product(row: usize, starts: &[u32], columns: &[u32], values: &[f32], vector: &[f32]) -> f32 {
    let mut sum = 0.0;
    for at in starts[row] as usize..starts[row + 1] as usize {
        sum += values[at] * vector[columns[at] as usize];
    }
    sum
}

#[kernel(fp = contract)]
fn sparse_product(row: usize, starts: &[u32], columns: &[u32], values: &[f32], vector: &[f32], c: &mut [f32]) {
    c[row] = row_product(row, starts, columns, values, vector);
}

#[device]
fn relaxed(from: &[f32], [y, x]: [usize; 2], n: usize) -> f32 {
    let i = y * n + x;
    if y == 0 || x == 0 || y == n - 1 || x == n - 1 {
        return from[i];
    }
    0.25 * (from[i - 1] + from[i + 1] + from[i - n] + from[i + n])
}

#[kernel(fp = contract)]
fn jacobi([y, x]: [usize; 2], from: &[f32], n: usize, to: &mut [f32]) {
    to[y * n + x] = relaxed(from, [y, x], n);
}

pub fn run(bench: &mut Bench) -> Result<()> {
    let workloads = [
        ("convolution", convolution as fn(&mut Bench, Twin) -> _),
        ("transpose", transposition),
        ("histogram", counting),
        ("csr-product", sparse),
        ("jacobi", relaxation),
    ];
    for (name, run) in workloads {
        if bench.wants(name) {
            run(bench, Twin { name, ..Twin::OF_FLOATS })?;
        }
    }
    Ok(())
}

fn convolution(bench: &mut Bench, base: Twin) -> Result<()> {
    let (n, radius) = (bench.size(2048, 8192), 2);
    let (a, b) = (&random((n + 2 * radius).pow(2), 1)?, &random((2 * radius + 1).pow(2), 2)?);
    let body = "int x = get_global_id(0), y = get_global_id(1), w = n, r = m, side = 2 * r + 1;
        float s = 0;
        for (int v = 0; v < side; v++)
            for (int u = 0; u < side; u++) s += a[(y + v) * (w + 2 * r) + x + u] * b[v * side + u];
        c[y * w + x] = s;";
    let work = Work { bytes: 8 * n * n, flops: 2 * b.len() * n * n };
    let (twin, image, weights) =
        (Twin { body, range: &[n, n], n, m: radius, work, ..base }, a.as_slice()?, b.as_slice()?);
    let element = |i: usize| filtered(image, weights, [i / n, i % n], n, radius).into();
    bench.compare(twin, (a, b), Expected::new(n * n, &element), |queue, c| {
        queue.parallel_for([n, n], convolve(a, b, n, radius, c))
    })
}

fn transposition(bench: &mut Bench, base: Twin) -> Result<()> {
    let n = bench.size(4096, 8192);
    let (a, b) = (&random(n * n, 1)?, &random(1, 2)?);
    let body = "local float t[32][33];
        int left = 32 * get_group_id(0), top = 32 * get_group_id(1), u = get_local_id(0), v = get_local_id(1), w = n;
        for (int r = 0; r < 32; r += 8) t[v + r][u] = a[(top + v + r) * w + left + u];
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int r = 0; r < 32; r += 8) c[(left + v + r) * w + top + u] = t[u][v + r];";
    let twin = Twin { body, range: &[n, n / 4], group: Some(&[32, 8]), n, work: Work::bytes(8 * n * n), ..base };
    let matrix = a.as_slice()?;
    let element = |i: usize| matrix[i % n * n + i / n].into();
    bench.compare(twin, (a, b), Expected::new(n * n, &element), |queue, c| {
        queue.parallel_for(NdRange::new([n / 4, n], [8, 32]), transpose(a, n, c))
    })
}

fn counting(bench: &mut Bench, base: Twin) -> Result<()> {
    let n = bench.size(1 << 24, 1 << 28);
    let (a, b, items) = (&random_bytes(n, 1)?, &random(1, 2)?, n / 32);
    let body = "local unsigned t[256];
        int l = get_local_id(0);
        t[l] = 0;
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int i = get_global_id(0); i < (int)n; i += (int)m) atomic_add(&t[a[i]], 1u);
        barrier(CLK_LOCAL_MEM_FENCE);
        atomic_add(&c[l], t[l]);";
    let later = &[Step { body, range: &[items], group: Some(&[256]) }];
    let (types, body) = (["uchar", "float", "unsigned"], "c[get_global_id(0)] = 0;");
    let twin = Twin { types, body, range: &[256], later, n, m: items, work: Work::bytes(n), ..base };
    let mut counts = [0; 256];
    a.as_slice()?.iter().for_each(|&byte| counts[usize::from(byte)] += 1);
    let element = |bin: usize| f64::from(counts[bin]);
    bench.compare(twin, (a, b), Expected { tolerance: 0.0, ..Expected::new(256, &element) }, |queue, c| {
        queue.fill(c, 0)?;
        queue.parallel_for(NdRange::new([items], [256]), histogram::count(a, c))
    })
}

/// Rows have 4 to 27 elements, near the diagonal.
fn sparse(bench: &mut Bench, base: Twin) -> Result<()> {
    let (n, mut rng) = (bench.size(1 << 19, 1 << 22), fastrand::Rng::with_seed(3));
    let (mut starts, mut columns) = (vec![0], Vec::new());
    for row in 0..n {
        let count = rng.usize(4..28);
        columns.extend((0..count).map(|_| ((row + rng.usize(..1024)) % n) as u32));
        starts.push(columns.len() as u32);
    }
    let m = columns.len();
    let (a, b) = (&random(m + n, 1)?, &allocate(&[&columns[..], &starts].concat())?);
    let body = "int row = get_global_id(0);
        float s = 0;
        for (unsigned at = (b + m)[row]; at < (b + m)[row + 1]; at++) s += a[at] * (a + m)[b[at]];
        c[row] = s;";
    let (types, work) = (["float", "unsigned", "float"], Work::bytes(8 * m + 12 * n));
    let (twin, (values, vector)) = (Twin { types, body, range: &[n], m, work, ..base }, a.as_slice()?.split_at(m));
    let element = |row: usize| row_product(row, &starts, &columns, values, vector).into();
    bench.compare(twin, (a, b), Expected::new(n, &element), |queue, c| {
        queue.parallel_for(n, sparse_product(&b.slice(m..)?, &b.slice(..m)?, &a.slice(..m)?, &a.slice(m..)?, c))
    })
}

fn relaxation(bench: &mut Bench, base: Twin) -> Result<()> {
    const STEPS: usize = 1000;
    let n = 128;
    let (a, b, range) = (&random(n * n, 1)?, &random(1, 2)?, &[n, n]);
    let [there, back] = [("c", "d"), ("d", "c")].map(|(from, to)| {
        format!(
            "int x = get_global_id(0), y = get_global_id(1), w = n, i = y * w + x;
            {to}[i] = !y || !x || y == w - 1 || x == w - 1
                ? {from}[i] : .25f * ({from}[i - 1] + {from}[i + 1] + {from}[i - w] + {from}[i + w]);"
        )
    });
    let later = &[&there, &back].map(|body| Step { body, range, group: None });
    let body = "int i = get_global_id(1) * n + get_global_id(0); c[i] = a[i];";
    let work = Work { bytes: 8 * n * n, flops: 4 * STEPS * n * n };
    let twin = Twin { body, range, later, repeats: STEPS / 2, n, scratch: n * n, work, ..base };
    let step = |grid: Vec<f32>, _| Vec::from_iter((0..n * n).map(|i| relaxed(&grid, [i / n, i % n], n)));
    let (grid, mut d) = ((0..STEPS).fold(a.to_vec()?, step), Buffer::zeroed(n * n));
    let element = |i: usize| grid[i].into();
    bench.compare(twin, (a, b), Expected::new(n * n, &element), |queue, c| {
        (0..STEPS / 2).try_fold(queue.copy(a, c)?, |_, _| {
            queue.parallel_for([n, n], jacobi(c, n, &mut d))?;
            queue.parallel_for([n, n], jacobi(&d, n, c))
        })
    })
}
