//! The comparison as one page, which has no script and loads nothing. `html!` escapes every text.

use std::collections::BTreeMap;

use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::report::{Agreement, COLUMNS, Kernel, Report, Row};
use crate::{
    marks::{Block, Sources, Syntax, blocks, short_name},
    output::seconds,
};

/// The steps of a timeline. Launches that share one are drawn as one.
const STEPS: f64 = 1000.0;
/// The most lines of one listing. `falx emit` gives all.
const MAX_LINES: usize = 4000;
/// The colours that the style has.
const COLOURS: usize = 8;

pub fn page(report: &Report) -> String {
    let mut sources = Sources::default();
    let totals = |time: fn(&super::report::SetupSummary) -> f64| {
        let finished = report.setups.iter().enumerate().filter(|(_, it)| it.failure.is_none());
        bars(report, finished.map(|(index, it)| (index, time(it))).collect())
    };
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'";
                title { "falx compare: " (report.program) }
                style { (PreEscaped(include_str!("page.css"))) }
            }
            body {
                h1 { "falx compare" }
                p { code { (report.program) } }
                p.bad[report.results_agree == Some(false)] { (report.verdict()) }
                @for setup in &report.setups {
                    @if let Some(failure) = setup.failure { p.bad { (setup.title()) ": " (failure) } }
                }
                div.pair {
                    section { h2 { "All launches" } (totals(|it| it.kernel_seconds)) }
                    section { h2 { "All compiles" } (totals(|it| it.compile_seconds)) }
                }
                h2 { "Timeline" }
                p.aside { "From each run's first launch, with a warm cache. The gaps are transfers and the host's own work." }
                nav {
                    @for (index, kernel) in report.kernels.iter().enumerate() {
                        a href={ "#kernel-" (index) } { span class={ "key c" (index % COLOURS) } {} (kernel.name) }
                    }
                }
                @for setup in 0..report.setups.len() { (timeline(report, setup)) }
                @for (index, kernel) in report.kernels.iter().enumerate() {
                    section id={ "kernel-" (index) } { (kernel_section(report, kernel, &mut sources)) }
                }
            }
        }
    };
    page.into_string()
}

/// A time for each setup. Each device has its own scale, since a CPU's bar would flatten a GPU's.
fn bars(report: &Report, times: Vec<(usize, f64)>) -> Markup {
    let device = |&(setup, _): &(usize, f64)| &report.setups[setup];
    html! {
        @for times in times.chunk_by(|a, b| device(a).device == device(b).device) {
            @let longest = times.iter().map(|it| it.1).fold(f64::MIN_POSITIVE, f64::max);
            div.chart {
                span.aside.wide { (device(&times[0]).device_name) " (" (device(&times[0]).device) ")" }
                @for it in times {
                    span { (device(it).target) }
                    span { span.bar.generic[device(it).target == falx_backends::GENERIC] style=(format!("width:{:.1}%", 100.0 * it.1 / longest)) {} }
                    span.figure { (seconds(it.1)) }
                }
            }
        }
    }
}

fn timeline(report: &Report, setup: usize) -> Markup {
    let launches = |setup| {
        let rows =
            report.kernels.iter().enumerate().flat_map(|(index, it)| it.rows.iter().map(move |row| (index, row)));
        let own = rows.filter(move |(_, row)| row.setup == setup);
        own.flat_map(|(kernel, row)| row.timeline.iter().map(move |it| (kernel, it.start, it.start + it.time)))
    };
    let end_of = |setup| launches(setup).map(|(.., end)| end.as_secs_f64()).fold(0.0, f64::max);
    let kin = (0..report.setups.len()).filter(|&it| report.setups[it].device == report.setups[setup].device);
    let scale = STEPS / kin.map(end_of).fold(f64::MIN_POSITIVE, f64::max);
    let mut spans = BTreeMap::new();
    for (kernel, start, end) in launches(setup) {
        let (count, last) = spans.entry(((start.as_secs_f64() * scale) as u32, kernel)).or_insert((0, 0));
        (*count, *last) = (*count + 1, (*last).max((end.as_secs_f64() * scale) as u32));
    }
    html! {
        div.chart.timeline {
            span { (report.setups[setup].title()) }
            svg viewBox={ "0 0 " (STEPS) " 1" } preserveAspectRatio="none" role="img" aria-label="launches over time" {
                @for (&(first, kernel), &(count, last)) in &spans {
                    rect class={ "c" (kernel % COLOURS) } x=(first) width=((last - first).max(1)) height="1" {
                        title { (report.kernels[kernel].name) " × " (count) " at " (seconds(f64::from(first) / scale)) }
                    }
                }
            }
            span.figure { (seconds(end_of(setup))) }
        }
    }
}

fn kernel_section(report: &Report, kernel: &Kernel, sources: &mut Sources) -> Markup {
    html! {
        h2 { (kernel.name) " " span.aside { (kernel.file) ":" (kernel.line) } }
        (bars(report, kernel.rows.iter().filter_map(|row| Some((row.setup, row.median_seconds?))).collect()))
        div.scroll {
            table.figures {
                tr { @for column in COLUMNS { th { (column) } } }
                @for row in &kernel.rows {
                    tr.bad[row.results == Agreement::Different] { @for cell in report.cells(row) { td { (cell) } } }
                }
            }
        }
        @for row in &kernel.rows {
            h3 { (report.setups[row.setup].title()) }
            ul { @for note in &row.notes { li.aside[!note.is_done] { (note.text) } } }
            (code(row, sources))
        }
    }
}

fn code(row: &Row, sources: &mut Sources) -> Markup {
    let Some(listing) = row.listing else { return html! {} };
    let syntax = Syntax::of_target(&listing.target);
    // Directives and comments are left out. Some labels start with a dot too.
    let is_code = |line: &&str| {
        let line = line.trim();
        let is_label = line.starts_with(".LBB") || line.starts_with("$L__BB");
        is_label || !(line.is_empty() || line.starts_with(['.', '$']) || line.starts_with(syntax.comment()))
    };
    let text = listing.assembly.split(".Lfunc_end").next().unwrap_or_default();
    let mut parts = blocks(text, syntax);
    parts.iter_mut().for_each(|block| block.lines.retain(is_code));
    for line in parts.iter_mut().flat_map(|block| &mut block.lines).filter(|line| !line.ends_with("Spill")) {
        *line = line.split(&format!(" {} ", syntax.comment())).next().unwrap_or_default().trim_end();
    }
    parts.retain(|block| !block.lines.is_empty());
    let (total, mut room) = (parts.iter().map(|block| block.lines.len()).sum::<usize>(), MAX_LINES);
    for block in &mut parts {
        block.lines.truncate(room);
        room -= block.lines.len();
    }
    html! {
        details {
            summary { "Source and generated code, " (total) " lines for " (listing.target) }
            div.scroll {
                table.code {
                    @for Block { place, lines } in parts.iter().filter(|block| !block.lines.is_empty()) {
                        tr {
                            td { @if let Some(place) = place { span.aside { (short_name(place)) } pre { (sources.text(place)) } } }
                            td { pre { (lines.join("\n")) } }
                        }
                    }
                }
            }
            @if total > MAX_LINES { p.aside { "These are the first " (MAX_LINES) ". `falx emit` writes them all." } }
        }
    }
}
