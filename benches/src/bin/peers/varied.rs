//! Five kernels of other shapes: gathers, structs, `f64`, three dimensions and odd sizes.

use anyhow::Result;
use falx::prelude::*;

use crate::twin::Work;
use crate::{Bench, Expected, Twin, allocate, random};

/// Sums the entries of a table that each item's eight indices pick.
#[kernel(fp = contract)]
fn gather(i: usize, a: &[f32], b: &[u32], n: usize, c: &mut [f32]) {
    let mut sum = 0.0;
    for k in 0..8 {
        sum += a[b[k * n + i] as usize];
    }
    c[i] = sum;
}

#[derive(Clone, Copy, DeviceType)]
#[repr(C)]
struct Sphere {
    centre: [f32; 3],
    radius: f32,
}

#[device]
fn nearest_hit(spheres: &[Sphere], u: f32, v: f32) -> f32 {
    let mut nearest = 9.0_f32;
    for &Sphere { centre: [x, y, z], radius } in spheres {
        let depth = 0.01 * radius * radius - (x - u) * (x - u) - (y - v) * (y - v);
        if depth > 0.0 {
            nearest = nearest.min(z - depth.sqrt());
        }
    }
    nearest
}

/// Casts parallel rays at an array of structs.
#[kernel(fp = contract)]
fn cast_rays(i: usize, a: &[Sphere], b: &[f32], c: &mut [f32]) {
    c[i] = nearest_hit(a, b[2 * i], b[2 * i + 1]);
}

#[device]
fn integrate(mut x: f64, mut v: f64) -> f64 {
    for _ in 0..100 {
        v -= 0.01 * x / (1.0 + x * x);
        x += 0.01 * v;
    }
    x
}

#[kernel(fp = contract)]
fn oscillators(i: usize, a: &[f64], b: &[f64], c: &mut [f64]) {
    c[i] = integrate(a[i], b[i]);
}

#[device]
fn laplacian(a: &[f32], [z, y, x]: [usize; 3], n: usize) -> f32 {
    let m = n + 2;
    let i = ((z + 1) * m + y + 1) * m + x + 1;
    a[i - 1] + a[i + 1] + a[i - m] + a[i + m] + a[i - m * m] + a[i + m * m] - 6.0 * a[i]
}

#[kernel(fp = contract)]
fn stencil([z, y, x]: [usize; 3], a: &[f32], n: usize, c: &mut [f32]) {
    c[(z * n + y) * n + x] = laplacian(a, [z, y, x], n);
}

/// An inclusive scan of each group of 100.
#[kernel(fp = contract)]
fn scan(item: NdItem<1>, a: &[f32], c: &mut [f32]) {
    let t: &mut [f32; 100] = item.local();
    let l = item.local_id(0);
    t[l] = a[item.global_id(0)];
    let mut o = 1;
    while o < 100 {
        item.barrier();
        let before = if l >= o { t[l - o] } else { 0.0 };
        item.barrier();
        t[l] += before;
        o *= 2;
    }
    c[item.global_id(0)] = t[l];
}

pub fn run(bench: &mut Bench) -> Result<()> {
    let n = bench.size(1 << 20, 1 << 23);
    let base = Twin { range: &[n], n, ..Twin::OF_FLOATS };

    if bench.wants("gather") {
        let mut rng = fastrand::Rng::with_seed(3);
        let (a, b) = (&random(1 << 16, 1)?, &allocate(&Vec::from_iter((0..8 * n).map(|_| rng.u32(..1 << 16))))?);
        let body =
            "size_t i = get_global_id(0); float s = 0; for (int k = 0; k < 8; k++) s += a[b[k * n + i]]; c[i] = s;";
        let twin = Twin { name: "gather", types: ["float", "unsigned", "float"], body, ..base };
        let (table, indices) = (a.as_slice()?, b.as_slice()?);
        let element = |i: usize| (0..8).map(|k| f64::from(table[indices[k * n + i] as usize])).sum();
        bench
            .compare(twin, (a, b), Expected::new(n, &element), |queue, c| queue.parallel_for(n, gather(a, b, n, c)))?;
    }

    if bench.wants("structs") {
        let (fields, b) = (&random(4 * 64, 1)?, &random(2 * n, 2)?);
        let sphere = |&[x, y, z, radius]: &[f32; 4]| Sphere { centre: [x, y, z], radius };
        let a = &fields.as_slice()?.as_chunks().0.iter().map(sphere).collect::<Buffer<_>>();
        let body = "size_t i = get_global_id(0);
            float u = b[2 * i], v = b[2 * i + 1], nearest = 9;
            for (size_t j = 0; j < n; j++) {
                float x = a[4 * j], y = a[4 * j + 1], z = a[4 * j + 2], r = a[4 * j + 3];
                float depth = .01f * r * r - (x - u) * (x - u) - (y - v) * (y - v);
                if (depth > 0) nearest = fmin(nearest, z - sqrt(depth));
            }
            c[i] = nearest;";
        let (spheres, rays) = (a.as_slice()?, b.as_slice()?);
        let element = |i: usize| nearest_hit(spheres, rays[2 * i], rays[2 * i + 1]).into();
        let (twin, expected) = (
            Twin { name: "structs", body, n: a.len(), ..base },
            Expected { outliers: 0.003, ..Expected::new(n, &element) },
        );
        bench.compare(twin, (fields, b), expected, |queue, c| queue.parallel_for(n, cast_rays(a, b, c)))?;
    }

    if bench.wants("f64") {
        let n = n / 4;
        let doubles = |seed| allocate(&Vec::from_iter(random(n, seed)?.as_slice()?.iter().copied().map(f64::from)));
        let (a, b) = (&doubles(1)?, &doubles(2)?);
        let body = "size_t i = get_global_id(0);
            double x = a[i], v = b[i];
            for (int k = 0; k < 100; k++) { v -= .01 * x / (1 + x * x); x += .01 * v; }
            c[i] = x;";
        let (twin, x, v) =
            (Twin { name: "f64", types: ["double"; 3], body, range: &[n], ..base }, a.as_slice()?, b.as_slice()?);
        let element = |i: usize| integrate(x[i], v[i]);
        let expected = Expected { tolerance: 1e-12, ..Expected::new(n, &element) };
        bench.compare(twin, (a, b), expected, |queue, c| queue.parallel_for(n, oscillators(a, b, c)))?;
    }

    if bench.wants("3-D") {
        let n = bench.size(201, 401);
        let (a, b) = (&random((n + 2).pow(3), 1)?, &random(1, 2)?);
        let body = "size_t x = get_global_id(0), y = get_global_id(1), z = get_global_id(2);
            size_t w = n + 2, i = ((z + 1) * w + y + 1) * w + x + 1;
            c[(z * n + y) * n + x] = a[i - 1] + a[i + 1] + a[i - w] + a[i + w] + a[i - w * w] + a[i + w * w] - 6 * a[i];";
        let (twin, grid) =
            (Twin { name: "3-D", body, range: &[n; 3], n, work: Work::bytes(8 * n.pow(3)), ..base }, a.as_slice()?);
        let element = |i: usize| laplacian(grid, [i / n / n, i / n % n, i % n], n).into();
        bench.compare(twin, (a, b), Expected::new(n.pow(3), &element), |queue, c| {
            queue.parallel_for([n; 3], stencil(a, n, c))
        })?;
    }

    if bench.wants("odd-groups") {
        let n = 100 * bench.size(40_001, 320_001);
        let (a, b) = (&random(n, 1)?, &random(1, 2)?);
        let body = "local float t[100];
            size_t l = get_local_id(0);
            t[l] = a[get_global_id(0)];
            for (size_t o = 1; o < 100; o *= 2) {
                barrier(CLK_LOCAL_MEM_FENCE);
                float before = l >= o ? t[l - o] : 0;
                barrier(CLK_LOCAL_MEM_FENCE);
                t[l] += before;
            }
            c[get_global_id(0)] = t[l];";
        let (twin, terms) =
            (Twin { name: "odd-groups", body, range: &[n], group: Some(&[100]), ..base }, a.as_slice()?);
        let element = |i: usize| terms[i / 100 * 100..=i].iter().copied().map(f64::from).sum();
        bench.compare(twin, (a, b), Expected::new(n, &element), |queue, c| {
            queue.parallel_for(NdRange::new([n], [100]), scan(a, c))
        })?;
    }
    Ok(())
}
