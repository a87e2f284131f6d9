//! The sixteen textbook workloads as a table and a chart, beside what the hardware can do.

use std::{collections::HashMap, fmt::Write, fs, path::Path};

use anyhow::Result;
use falx::prelude::*;
use falx_benches::seconds;
use plotters::prelude::*;

use crate::{Bench, random, twin::Work};

pub const TEXTBOOK: [&str; 16] = [
    "triad",
    "f16-scale",
    "u8-blend",
    "chain",
    "map-sum",
    "convolution",
    "3-D",
    "transpose",
    "tiled-product",
    "n-body",
    "mandelbrot",
    "black-scholes",
    "histogram",
    "csr-product",
    "tree-sum",
    "jacobi",
];

/// One workload's times, in ms.
pub struct Row {
    pub name: String,
    pub work: Work,
    /// Falx's first run, with its data in place.
    pub first: f64,
    /// The time until the optimiser had nothing more to do, with the runs meanwhile.
    pub warm_up: f64,
    pub own: f64,
    pub peer: f64,
}

impl Row {
    pub fn ratio(&self) -> f64 {
        self.peer / self.own
    }
}

pub fn geometric_mean<'a>(rows: impl ExactSizeIterator<Item = &'a Row>) -> f64 {
    let count = rows.len() as f64;
    (rows.map(|row| row.ratio().ln()).sum::<f64>() / count).exp()
}

const CHAINS: usize = 8;
const CHAIN_LENGTH: usize = 1024;

#[kernel]
fn multiply_and_add(i: usize, starts: &[f32], ends: &mut [f32]) {
    let mut values: [f32; CHAINS] = std::array::from_fn(|chain| starts[i] + chain as f32);
    for _ in 0..CHAIN_LENGTH {
        values = values.map(|value| value.mul_add(0.999, 0.5));
    }
    ends[i] = values.iter().sum();
}

/// The bytes and the operations that the device gets through in a ms, at best.
fn limits(bench: &Bench) -> Result<[f64; 2]> {
    let (len, queue) = (bench.size(1 << 25, 1 << 28), &bench.queue);
    let (from, mut to, items) = (random(len, 1)?, Buffer::<f32>::zeroed(len), len / 64);
    let (mut copying, mut computing) = (f64::INFINITY, f64::INFINITY);
    for _ in 0..40 {
        falx::jit::wait_for_compiles();
        copying = copying.min(seconds(|| Ok(queue.parallel_for(len, lambda!(|i| to[i] = from[i]))?.wait()?))?);
        computing =
            computing.min(seconds(|| Ok(queue.parallel_for(items, multiply_and_add(&from, &mut to))?.wait()?))?);
    }
    Ok([(8 * len) as f64 / copying / 1e3, (2 * CHAINS * CHAIN_LENGTH * items) as f64 / computing / 1e3])
}

/// Prints the table, and writes `textbook.md` and `textbook.svg`. It does nothing unless all sixteen have run.
pub fn write(bench: &Bench, triton: &HashMap<String, f64>, folder: Option<&Path>) -> Result<()> {
    let found = TEXTBOOK.iter().map(|name| bench.rows.iter().find(|row| row.name == *name));
    let Some(rows) = found.collect::<Option<Vec<_>>>() else { return Ok(()) };
    let ([bytes, flops], peer) = (limits(bench)?, bench.peer_name());
    let mut table =
        format!("{}: {:.0} GB/s and {:.0} GFLOP/s at best\n\n", bench.queue.device(), bytes / 1e6, flops / 1e6);
    writeln!(
        table,
        "| | Falx, ms | {peer}, ms | ratio | Triton, ms | share of the limit | first run, ms | warm-up, ms |"
    )?;
    writeln!(table, "| --- | --- | --- | --- | --- | --- | --- | --- |")?;
    for row @ Row { name, work, first, warm_up, own, peer } in &rows {
        let triton = triton.get(name).map_or(String::new(), |ms| format!("{ms:.3}"));
        let share = 100.0 * (work.bytes as f64 / bytes).max(work.flops as f64 / flops) / own;
        writeln!(
            table,
            "| `{name}` | {own:.3} | {peer:.3} | {:.2} | {triton} | {share:.0}% | {first:.0} | {warm_up:.0} |",
            row.ratio()
        )?;
    }
    writeln!(table, "| geometric mean | | | **{:.2}** | | | | |", geometric_mean(rows.iter().copied()))?;
    println!("\n{table}");
    let Some(folder) = folder else { return Ok(()) };
    fs::create_dir_all(folder)?;
    fs::write(folder.join("textbook.md"), table)?;
    draw(&folder.join("textbook.svg"), &format!("Falx's speed over {peer}'s"), &rows)
}

fn draw(path: &Path, title: &str, rows: &[&Row]) -> Result<()> {
    let area = SVGBackend::new(path, (720, 480)).into_drawing_area();
    area.fill(&WHITE)?;
    let (widest, last) = (rows.iter().map(|row| row.ratio()).fold(2.0, f64::max), rows.len() - 1);
    let mut chart = ChartBuilder::on(&area)
        .caption(title, ("sans-serif", 18))
        .margin(12)
        .x_label_area_size(28)
        .y_label_area_size(100)
        .build_cartesian_2d(0.0..1.05 * widest, (0..last).into_segmented())?;
    let label = |place: &SegmentValue<usize>| match place {
        SegmentValue::CenterOf(place) => rows[last - place].name.clone(),
        _ => String::new(),
    };
    chart
        .configure_mesh()
        .disable_y_mesh()
        .light_line_style(TRANSPARENT)
        .y_labels(rows.len())
        .y_label_formatter(&label)
        .draw()?;
    let bars = rows.iter().rev().map(|row| row.ratio()).enumerate();
    chart.draw_series(Histogram::horizontal(&chart).style(BLUE.mix(0.6).filled()).margin(3).data(bars))?;
    chart.draw_series([PathElement::new([(1.0, SegmentValue::Exact(0)), (1.0, SegmentValue::Last)], BLACK)])?;
    Ok(area.present()?)
}

#[test]
fn the_chart_names_each_workload() {
    let rows = TEXTBOOK.map(|name| Row {
        name: name.into(),
        work: Work::bytes(1),
        first: 1.0,
        warm_up: 1.0,
        own: 1.0,
        peer: name.len() as f64 / 4.0,
    });
    let file = tempfile::NamedTempFile::new().unwrap();
    draw(file.path(), "title", &rows.each_ref()).unwrap();
    let chart = fs::read_to_string(file.path()).unwrap();
    assert!(TEXTBOOK.iter().all(|name| chart.contains(name)), "{chart}");
}
