//! Six kernels that were written after the optimiser, each at several sizes and in both forms.

use anyhow::Result;
use falx::prelude::*;
use falx::{SubBuffer, SubBufferMut};

use crate::twin::Twin;
use crate::{Bench, Element, Expected, allocate, random, random_bytes};

const TAPS: usize = 12;
const CHANNELS: usize = 48;
const COLUMNS: usize = 20;
const KEYS: usize = 5_000;

/// Defines a kernel that stores what a device function gives for each item, and a way to launch it in either form.
macro_rules! both_forms {
    ($launch:ident, $kernel:ident, $function:ident, $ty:ty) => {
        #[kernel(fp = contract)]
        fn $kernel(i: usize, a: &[$ty], b: &[f32], m: usize, c: &mut [$ty]) {
            c[i] = $function(i, a, b, m);
        }

        fn $launch(
            queue: &Queue,
            is_lambda: bool,
            (a, b, m): Inputs<$ty>,
            c: &mut SubBufferMut<$ty>,
        ) -> falx::Result<Event> {
            match is_lambda {
                true => queue.parallel_for(c.len(), lambda!(fp = contract, |i| c[i] = $function(i, a, b, m))),
                false => queue.parallel_for(c.len(), $kernel(a, b, m, c)),
            }
        }
    };
}

type Inputs<'a, T> = (&'a SubBuffer<'a, T>, &'a Buffer<f32>, usize);

#[device]
fn grey(i: usize, a: &[u8], _: &[f32], _: usize) -> u8 {
    ((77 * u32::from(a[3 * i]) + 150 * u32::from(a[3 * i + 1]) + 29 * u32::from(a[3 * i + 2])) >> 8) as u8
}
both_forms!(launch_grey, to_grey, grey, u8);

#[device]
fn biased(i: usize, a: &[f32], b: &[f32], m: usize) -> f32 {
    (a[i] - b[i / m % b.len()]).max(0.0)
}
both_forms!(launch_bias, add_bias, biased, f32);

/// Rows of the result are `m` wide.
#[device]
fn pooled(i: usize, a: &[f32], _: &[f32], m: usize) -> f32 {
    let at = i / m * 4 * m + i % m * 2;
    a[at].max(a[at + 1]).max(a[at + 2 * m].max(a[at + 2 * m + 1]))
}
both_forms!(launch_pool, pool, pooled, f32);

#[device]
fn smoothed(i: usize, a: &[f32], b: &[f32], _: usize) -> f32 {
    let mut sum = 0.0;
    for (tap, weight) in b.iter().enumerate() {
        sum += a[(i + tap).min(a.len() - 1)] * weight;
    }
    sum
}
both_forms!(launch_filter, filter, smoothed, f32);

#[device]
fn row_times(i: usize, a: &[f32], b: &[f32], m: usize) -> f32 {
    a[i * m..][..m].iter().zip(b).map(|(x, y)| x * y).sum()
}
both_forms!(launch_rows, multiply_rows, row_times, f32);

#[device]
fn rank(i: usize, a: &[f32], b: &[f32], _: usize) -> f32 {
    let (mut low, mut high) = (0, b.len());
    while low < high {
        let middle = (low + high) / 2;
        if b[middle] < a[i] { low = middle + 1 } else { high = middle }
    }
    low as f32
}
both_forms!(launch_search, search, rank, f32);

struct Shape<T> {
    name: &'static str,
    /// The twin's statements, in which `n` and `k` are the lengths of `a` and `b`.
    body: String,
    /// The elements of `a` for each of the result.
    ratio: usize,
    b: Buffer<f32>,
    m: usize,
    function: fn(usize, &[T], &[f32], usize) -> T,
    launch: fn(&Queue, bool, Inputs<T>, &mut SubBufferMut<T>) -> falx::Result<Event>,
}

pub fn run(bench: &mut Bench) -> Result<()> {
    if !bench.wants("untuned") {
        return Ok(());
    }
    let large = bench.size(1 << 23, 1 << 26);
    let body = "c[i] = (77 * a[3 * i] + 150 * a[3 * i + 1] + 29 * a[3 * i + 2]) >> 8;".into();
    let shape = Shape { name: "grey", body, ratio: 3, b: random(1, 2)?, m: 1, function: grey, launch: launch_grey };
    measure(bench, &shape, &random_bytes(3 * large, 1)?, "uchar")?;

    let mut keys = random(KEYS, 2)?.to_vec()?;
    keys.sort_by(f32::total_cmp);
    let bias = "c[i] = max(a[i] - b[i / m % k], 0.f);";
    let pool = "size_t at = i / m * 4 * m + i % m * 2;
        c[i] = max(max(a[at], a[at + 1]), max(a[at + 2 * m], a[at + 2 * m + 1]));";
    let filter =
        "float s = 0; for (size_t t = 0; t < k; t++) s += a[min((size_t)(i + t), (size_t)(n - 1))] * b[t]; c[i] = s;";
    let rows = "float s = 0; for (size_t j = 0; j < m; j++) s += a[i * m + j] * b[j]; c[i] = s;";
    let search = "size_t low = 0, high = k;
        while (low < high) { size_t middle = (low + high) / 2; if (b[middle] < a[i]) low = middle + 1; else high = middle; }
        c[i] = low;";
    let shape = |name, body: &str, ratio, b, m, function, launch| Shape {
        name,
        body: body.into(),
        ratio,
        b,
        m,
        function,
        launch,
    };
    let shapes: [Shape<f32>; 5] = [
        shape(
            "bias",
            bias,
            1,
            random(CHANNELS, 2)?,
            196,
            biased as fn(_, &_, &_, _) -> _,
            launch_bias as fn(&_, _, Inputs<_>, &mut SubBufferMut<_>) -> _,
        ),
        shape("pool", pool, 4, random(1, 2)?, 112, pooled, launch_pool),
        shape("filter", filter, 1, random(TAPS, 2)?, 1, smoothed, launch_filter),
        shape("rows", rows, COLUMNS, random(COLUMNS, 2)?, COLUMNS, row_times, launch_rows),
        shape("search", search, 1, allocate(&keys)?, 1, rank, launch_search),
    ];
    let a = &random(large, 1)?;
    shapes.iter().try_for_each(|shape| measure(bench, shape, a, "float"))
}

/// A small size, an odd one, all of `a`, and that from its second element on.
fn measure<T: Element>(bench: &mut Bench, shape: &Shape<T>, a: &Buffer<T>, ty: &str) -> Result<()> {
    let &Shape { ratio, ref b, m, function, launch, .. } = shape;
    let most = (a.len() - 4096) / ratio / 1024 * 1024;
    for (case, len, skip) in
        [("small", 10_000, 0), ("odd", (most / 7) | 1, 0), ("large", most, 0), ("unaligned", most, 1)]
    {
        // The last row of a pooling may be partial.
        let input = &a.slice(skip..skip + len * ratio + if ratio == 4 { 4 * m } else { 0 })?;
        let elements = &a.as_slice()?[skip..][..input.len()];
        let table = b.as_slice()?;
        let element = |i: usize| i.checked_sub(skip).map_or(0.0, |i| function(i, elements, table, m).into());
        // A twin has two sizes, so `k` and `m` share the second.
        let body = &format!(
            "size_t i = get_global_id(0), k = m >> 16, m_ = m & 65535; a += {skip}; c += {skip}; {{ size_t m = m_; {} }}",
            shape.body
        );
        for (form, is_lambda) in [("", false), (" lambda", true)] {
            let name = &format!("{} {case}{form}", shape.name);
            let (types, n, m) = ([ty, "float", ty], input.len(), b.len() << 16 | m);
            let twin = Twin { name, types, body, range: &[len], n, m, ..Twin::OF_FLOATS };
            bench.compare(twin, (a, b), Expected::new(skip + len, &element), |queue, c| {
                launch(queue, is_lambda, (input, b, shape.m), &mut c.slice_mut(skip..)?)
            })?;
        }
    }
    Ok(())
}
