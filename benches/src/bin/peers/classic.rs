//! Seven textbook kernels.

use anyhow::Result;
use falx::prelude::*;

use crate::twin::Work;
use crate::{Bench, Expected, Twin, allocate, random};

#[kernel(fp = contract)]
fn triad(i: usize, a: &[f32], b: &[f32], c: &mut [f32]) {
    c[i] = a[i] + 0.4 * b[i];
}

#[kernel]
fn add_bytes(i: usize, a: &[u8], b: &[u8], c: &mut [u8]) {
    c[i] = a[i].saturating_add(b[i]);
}

#[device]
fn escape_time(u: usize, v: usize, n: usize) -> f32 {
    let (re, im) = (u as f32 * 3.0 / n as f32 - 2.0, v as f32 * 3.0 / n as f32 - 1.5);
    let (mut x, mut y, mut k) = (0.0_f32, 0.0_f32, 0);
    while k < 256 && x * x + y * y < 4.0 {
        (x, y) = (x * x - y * y + re, 2.0 * x * y + im);
        k += 1;
    }
    k as f32
}

#[kernel(fp = contract)]
fn mandelbrot([v, u]: [usize; 2], n: usize, c: &mut [f32]) {
    c[v * n + u] = escape_time(u, v, n);
}

#[device]
fn pull(i: usize, a: &[f32], n: usize) -> [f32; 3] {
    let (x, y, z) = (a[i], a[n + i], a[2 * n + i]);
    let (mut s, mut t, mut u) = (0.0, 0.0, 0.0);
    for j in 0..n {
        let (dx, dy, dz) = (a[j] - x, a[n + j] - y, a[2 * n + j] - z);
        let d = dx * dx + dy * dy + dz * dz + 0.01;
        let k = 1.0 / (d * d.sqrt());
        s += dx * k;
        t += dy * k;
        u += dz * k;
    }
    [s, t, u]
}

#[kernel(fp = contract)]
fn n_body(i: usize, a: &[f32], n: usize, c: &mut [f32]) {
    [c[i], c[n + i], c[2 * n + i]] = pull(i, a, n);
}

#[kernel(fp = contract)]
fn exp_log_sin(i: usize, a: &[f32], b: &[f32], c: &mut [f32]) {
    c[i] = a[i].exp() * b[i].ln() + a[i].sin();
}

#[kernel(fp = contract)]
fn tiled_product(item: NdItem<2>, a: &[f32], b: &[f32], n: usize, c: &mut [f32]) {
    let p: &mut [[f32; 16]; 16] = item.local();
    let q: &mut [[f32; 16]; 16] = item.local();
    let (y, x, v, u) = (item.global_id(0), item.global_id(1), item.local_id(0), item.local_id(1));
    let mut s = 0.0;
    for t in (0..n).step_by(16) {
        p[v][u] = a[y * n + t + u];
        q[v][u] = b[(t + v) * n + x];
        item.barrier();
        for k in 0..16 {
            s += p[v][k] * q[k][u];
        }
        item.barrier();
    }
    c[y * n + x] = s;
}

#[kernel(fp = contract)]
fn tree_sum(item: NdItem<1>, a: &[f32], c: &mut [f32]) {
    let t: &mut [f32; 256] = item.local();
    let l = item.local_id(0);
    t[l] = a[item.global_id(0)];
    let mut o = 128;
    while o > 0 {
        item.barrier();
        if l < o {
            t[l] += t[l + o];
        }
        o /= 2;
    }
    if l == 0 {
        c[item.group_id(0)] = t[0];
    }
}

pub fn run(bench: &mut Bench) -> Result<()> {
    let len = bench.size(1 << 24, 1 << 26);
    let (a, b) = (&random(len, 1)?, &random(len, 2)?);
    let (x, y) = (a.as_slice()?, b.as_slice()?);
    let base = Twin { range: &[len], work: Work::bytes(12 * len), ..Twin::OF_FLOATS };

    let twin = Twin { name: "triad", body: "size_t i = get_global_id(0); c[i] = a[i] + .4f * b[i];", ..base };
    let element = |i: usize| (x[i] + 0.4 * y[i]).into();
    bench.compare(twin, (a, b), Expected::new(len, &element), |queue, c| queue.parallel_for(len, triad(a, b, c)))?;

    if bench.wants("u8-add") {
        let bytes = |floats: &[f32]| allocate(&Vec::from_iter(floats.iter().flat_map(|float| float.to_le_bytes())));
        let (a, b, len) = (&bytes(x)?, &bytes(y)?, 4 * len);
        let body = "size_t i = get_global_id(0); c[i] = min(255, a[i] + b[i]);";
        let twin = Twin { name: "u8-add", types: ["uchar"; 3], body, range: &[len], ..base };
        let (x, y) = (a.as_slice()?, b.as_slice()?);
        let element = |i: usize| x[i].saturating_add(y[i]).into();
        bench.compare(twin, (a, b), Expected::new(len, &element), |queue, c| {
            queue.parallel_for(len, add_bytes(a, b, c))
        })?;
    }

    let n = bench.size(1024, 4096);
    let body = "size_t u = get_global_id(0), v = get_global_id(1);
        float cr = u * 3.f / n - 2, ci = v * 3.f / n - 1.5f, x = 0, y = 0;
        int k = 0;
        for (; k < 256 && x * x + y * y < 4; k++) { float t = x * x - y * y + cr; y = 2 * x * y + ci; x = t; }
        c[v * n + u] = k;";
    let element = |i| f64::from(escape_time(i % n, i / n, n));
    let rounds = (0..n * n).step_by(997).map(element).sum::<f64>() as usize * 997;
    let twin = Twin { name: "mandelbrot", body, range: &[n, n], n, work: Work::flops(8 * rounds), ..base };
    let expected = Expected { outliers: 0.01, ..Expected::new(n * n, &element) };
    bench.compare(twin, (a, b), expected, |queue, c| queue.parallel_for([n, n], mandelbrot(n, c)))?;

    let n = bench.size(8192, 1 << 16);
    let body = "size_t i = get_global_id(0);
        float x = a[i], y = a[n + i], z = a[2 * n + i], s = 0, t = 0, u = 0;
        for (size_t j = 0; j < n; j++) {
            float dx = a[j] - x, dy = a[n + j] - y, dz = a[2 * n + j] - z;
            float d = dx * dx + dy * dy + dz * dz + .01f, k = 1 / (d * sqrt(d));
            s += dx * k; t += dy * k; u += dz * k;
        }
        c[i] = s; c[n + i] = t; c[2 * n + i] = u;";
    let (twin, element) =
        (Twin { name: "n-body", body, range: &[n], n, work: Work::flops(18 * n * n), ..base }, |i: usize| {
            pull(i % n, x, n)[i / n].into()
        });
    // Thousands of pulls nearly cancel on a body in the middle.
    let expected = Expected { tolerance: 1e-3, outliers: 0.005, ..Expected::new(3 * n, &element) };
    bench.compare(twin, (a, b), expected, |queue, c| queue.parallel_for(n, n_body(a, n, c)))?;

    let body = "size_t i = get_global_id(0); c[i] = exp(a[i]) * log(b[i]) + sin(a[i]);";
    let (twin, element) =
        (Twin { name: "exp-log-sin", body, ..base }, |i: usize| (x[i].exp() * y[i].ln() + x[i].sin()).into());
    bench.compare(twin, (a, b), Expected::new(len, &element), |queue, c| {
        queue.parallel_for(len, exp_log_sin(a, b, c))
    })?;

    let n = bench.size(1024, 4096);
    let body = "local float p[16][16], q[16][16];
        size_t x = get_global_id(0), y = get_global_id(1), u = get_local_id(0), v = get_local_id(1);
        float s = 0;
        for (size_t t = 0; t < n; t += 16) {
            p[v][u] = a[y * n + t + u];
            q[v][u] = b[(t + v) * n + x];
            barrier(CLK_LOCAL_MEM_FENCE);
            for (int k = 0; k < 16; k++) s += p[v][k] * q[k][u];
            barrier(CLK_LOCAL_MEM_FENCE);
        }
        c[y * n + x] = s;";
    let twin = Twin {
        name: "tiled-product",
        body,
        range: &[n, n],
        group: Some(&[16, 16]),
        n,
        work: Work::flops(2 * n * n * n),
        ..base
    };
    let element = |i: usize| (0..n).map(|k| f64::from(x[i / n * n + k] * y[k * n + i % n])).sum();
    bench.compare(twin, (a, b), Expected::new(n * n, &element), |queue, c| {
        queue.parallel_for(NdRange::new([n, n], [16, 16]), tiled_product(a, b, n, c))
    })?;

    let body = "local float t[256];
        size_t l = get_local_id(0);
        t[l] = a[get_global_id(0)];
        for (size_t o = 128; o; o /= 2) { barrier(CLK_LOCAL_MEM_FENCE); if (l < o) t[l] += t[l + o]; }
        if (!l) c[get_group_id(0)] = t[0];";
    let twin = Twin { name: "tree-sum", body, group: Some(&[256]), work: Work::bytes(4 * len), ..base };
    let element = |group: usize| x[256 * group..][..256].iter().copied().map(f64::from).sum();
    bench.compare(twin, (a, b), Expected::new(len / 256, &element), |queue, c| {
        queue.parallel_for(NdRange::new([len], [256]), tree_sum(a, c))
    })
}
