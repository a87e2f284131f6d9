//! A plain sum of arrays at each element width, beside CUDA C++ that is vectorised by hand.

use anyhow::Result;
use falx::prelude::*;

use crate::twin::Twin;
use crate::{Bench, Element, Expected, allocate};

#[kernel]
fn add<T: falx::Number + falx::Plain>(i: usize, a: &[T], b: &[T], c: &mut [T]) {
    c[i] = a[i] + b[i];
}

pub fn run(bench: &mut Bench) -> Result<()> {
    let quad = |sum: &str| ["x", "y", "z", "w"].map(|lane| format!("r.{lane} = {sum}(p.{lane}, q.{lane});")).concat();
    measure(bench, ["1-byte", "uchar", "uint4", &quad("__vadd4")], |number| number)?;
    measure(bench, ["2-byte", "unsigned short", "uint4", &quad("__vadd2")], u16::from)?;
    measure(bench, ["4-byte", "float", "float4", &quad("__fadd_rn")], f32::from)?;
    measure(bench, ["8-byte", "double", "double2", "r.x = p.x + q.x; r.y = p.y + q.y;"], f64::from)
}

fn measure<T: Element + falx::Number>(
    bench: &mut Bench,
    [name, ty, vector, sum]: [&str; 4],
    of: fn(u8) -> T,
) -> Result<()> {
    const BYTES: usize = 1 << 28;
    if !bench.wants(name) || !bench.on_gpu() {
        return Ok(());
    }
    let (len, term) = (BYTES / size_of::<T>(), |i: usize, period: usize| of((i % period) as u8));
    let [a, b] = [101, 127].map(|period| allocate(&Vec::from_iter((0..len).map(|i| term(i, period)))));
    let (a, b) = (&a?, &b?);
    let body = &format!(
        "size_t i = get_global_id(0);
        {vector} p = ((const {vector}*)a)[i], q = ((const {vector}*)b)[i], r; {sum} (({vector}*)c)[i] = r;"
    );
    let twin = Twin { name, types: [ty; 3], body, range: &[BYTES / 16], ..Twin::OF_FLOATS };
    let element = |i: usize| term(i, 101).into() + term(i, 127).into();
    bench.compare(twin, (a, b), Expected::new(len, &element), |queue, c| queue.parallel_for(len, add(a, b, c)))
}
