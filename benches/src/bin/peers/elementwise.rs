//! Textbook workloads in which each item looks after one element.

use anyhow::Result;
use falx::operators::Plus;
use falx::prelude::*;
use half::f16;

use crate::twin::{Step, Twin, Work};
use crate::{Bench, Expected, allocate, random, random_bytes};

#[kernel(fp = contract)]
fn scale(i: usize, a: &[f16], factor: f16, c: &mut [f16]) {
    c[i] = a[i] * factor;
}

#[device]
fn mix(a: u8, b: u8, weight: u32) -> u8 {
    ((u32::from(a) * weight + u32::from(b) * (256 - weight)) >> 8) as u8
}

#[kernel]
fn blend(i: usize, a: &[u8], b: &[u8], weight: u32, c: &mut [u8]) {
    c[i] = mix(a[i], b[i], weight);
}

#[kernel(fp = contract)]
fn total(i: usize, terms: &[f32], sum: &mut Reducer<f32, Plus>) {
    *sum += terms[i];
}

const RATE: f32 = 0.02;
const VOLATILITY: f32 = 0.3;

/// A European call option that has a year to run.
#[device]
fn call_price(spot: f32, strike: f32) -> f32 {
    let normal = |x: f32| 0.5 + 0.5 * falx::math::f32::erf(x * std::f32::consts::FRAC_1_SQRT_2);
    let d = ((spot / strike).ln() + RATE + 0.5 * VOLATILITY * VOLATILITY) / VOLATILITY;
    spot * normal(d) - strike * (-RATE).exp() * normal(d - VOLATILITY)
}

#[kernel(fp = contract)]
fn black_scholes(i: usize, spots: &[f32], strikes: &[f32], prices: &mut [f32]) {
    prices[i] = call_price(spots[i], strikes[i]);
}

pub fn run(bench: &mut Bench) -> Result<()> {
    let len = bench.size(1 << 24, 1 << 26);
    let (a, b) = (&random(len, 1)?, &random(len, 2)?);
    let (x, y) = (a.as_slice()?, b.as_slice()?);
    let base = Twin { range: &[len], work: Work::bytes(12 * len), ..Twin::OF_FLOATS };
    let step = |body| Step { body, range: base.range, group: None };

    if bench.wants("f16-scale") {
        let (a, len) = (&allocate(&Vec::from_iter(x.iter().chain(y).copied().map(f16::from_f32)))?, 2 * len);
        let body = "int i = get_global_id(0); scale_half(c, a, i, .75f);";
        let twin =
            Twin { name: "f16-scale", types: ["half"; 3], body, range: &[len], work: Work::bytes(4 * len), ..base };
        let (halves, factor) = (a.as_slice()?, f16::from_f32(0.75));
        let element = |i: usize| (halves[i] * factor).into();
        bench.compare(twin, (a, a), Expected::new(len, &element), |queue, c| {
            queue.parallel_for(len, scale(a, factor, c))
        })?;
    }

    if bench.wants("u8-blend") {
        let (a, b, len) = (&random_bytes(4 * len, 1)?, &random_bytes(4 * len, 2)?, 4 * len);
        let body = "int i = get_global_id(0); unsigned w = n; c[i] = (a[i] * w + b[i] * (256 - w)) >> 8;";
        let twin = Twin { name: "u8-blend", types: ["uchar"; 3], body, range: &[len], n: 77, ..base };
        let (x, y) = (a.as_slice()?, b.as_slice()?);
        let element = |i: usize| mix(x[i], y[i], 77).into();
        bench.compare(twin, (a, b), Expected::new(len, &element), |queue, c| {
            queue.parallel_for(len, blend(a, b, 77, c))
        })?;
    }

    let mut d = Buffer::<f32>::zeroed(len);
    let later = &[
        step("int i = get_global_id(0); c[i] = d[i] * d[i];"),
        step("int i = get_global_id(0); d[i] = c[i] * 3 + 1;"),
        step("int i = get_global_id(0); c[i] = sqrt(d[i]);"),
    ];
    let twin =
        Twin { name: "chain", body: "int i = get_global_id(0); d[i] = a[i] - b[i];", later, scratch: len, ..base };
    let element = |i: usize| ((x[i] - y[i]).powi(2) * 3.0 + 1.0).sqrt().into();
    bench.compare(twin, (a, b), Expected::new(len, &element), |queue, c| {
        queue.parallel_for(len, lambda!(fp = contract, |i| d[i] = a[i] - b[i]))?;
        queue.parallel_for(len, lambda!(fp = contract, |i| c[i] = d[i] * d[i]))?;
        queue.parallel_for(len, lambda!(fp = contract, |i| d[i] = c[i] * 3.0 + 1.0))?;
        queue.parallel_for(len, lambda!(fp = contract, |i| c[i] = d[i].sqrt()))
    })?;

    let body = "local float t[256];
        int l = get_local_id(0);
        t[l] = d[get_global_id(0)];
        for (int o = 128; o; o /= 2) { barrier(CLK_LOCAL_MEM_FENCE); if (l < o) t[l] += t[l + o]; }
        if (!l) atomic_add_float(c, t[0]);";
    let later = &[Step { group: Some(&[256]), ..step(body) }];
    let body = "int i = get_global_id(0); d[i] = a[i] * b[i]; if (!i) c[0] = 0;";
    let twin = Twin { name: "map-sum", body, later, scratch: len, work: Work::bytes(8 * len), ..base };
    let sum = x.iter().zip(y).map(|(x, y)| f64::from(x * y)).sum();
    let element = |_| sum;
    // The twin adds each group's total to one `f32`.
    bench.compare(twin, (a, b), Expected { tolerance: 2e-3, ..Expected::new(1, &element) }, |queue, c| {
        queue.parallel_for(len, lambda!(fp = contract, |i| d[i] = a[i] * b[i]))?;
        queue.parallel_for(len, total(&d, c))
    })?;

    let body = "int i = get_global_id(0);
        float r = .02f, v = .3f, s = a[i], k = b[i], e = (log(s / k) + r + .5f * v * v) / v;
        c[i] = s * (.5f + .5f * erf(e * .70710678f)) - k * exp(-r) * (.5f + .5f * erf((e - v) * .70710678f));";
    let element = |i: usize| call_price(x[i], y[i]).into();
    bench.compare(Twin { name: "black-scholes", body, ..base }, (a, b), Expected::new(len, &element), |queue, c| {
        queue.parallel_for(len, black_scholes(a, b, c))
    })
}
