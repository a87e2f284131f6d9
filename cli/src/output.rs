//! Results as text or JSON, and figures as people read them.

use std::{
    fmt::Display,
    fs,
    io::{self, Write},
    path::Path,
};

use anyhow::{Context, Result};
use comfy_table::{Table, presets};
use serde::Serialize;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Format {
    Text,
    Json,
}

impl Format {
    /// Writes a command's result. Nothing else goes to stdout.
    pub fn print(self, result: &(impl Display + Serialize)) -> Result<()> {
        let text = if self == Self::Json { serde_json::to_string_pretty(result)? } else { result.to_string() };
        Ok(writeln!(io::stdout(), "{}", text.trim_end())?)
    }
}

/// Says on stderr what is going on.
pub fn progress(step: impl Display) {
    eprintln!("falx: {step}");
}

pub fn table(header: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let mut table = Table::new();
    table.load_style(presets::NOTHING).set_header(header).add_rows(rows);
    table.column_iter_mut().for_each(|column| _ = column.set_padding((0, 2)));
    table.trim_fmt()
}

/// Finds out before any long work whether a file's folder can be made.
pub fn prepare_file(path: &Path) -> Result<()> {
    let is_folder = path.is_dir() || path.to_string_lossy().ends_with('/');
    anyhow::ensure!(!is_folder, "{} is a folder; name a file", path.display());
    path.parent().map_or(Ok(()), create_folder)
}

pub fn create_folder(path: &Path) -> Result<()> {
    fs::create_dir_all(path).with_context(|| format!("cannot create {}", path.display()))
}

pub fn write_file(path: &Path, contents: impl AsRef<[u8]>) -> Result<()> {
    fs::write(path, contents).with_context(|| format!("cannot write {}", path.display()))
}

pub fn bytes(count: u64) -> String {
    scaled(count as f64, 1024.0, &["B", "KiB", "MiB", "GiB", "TiB"])
}

pub fn seconds(time: f64) -> String {
    scaled(time * 1e9, 1000.0, &["ns", "µs", "ms", "s"])
}

/// Three digits, in the largest unit that gives at least 1.
fn scaled(mut value: f64, step: f64, units: &[&str]) -> String {
    let mut unit = 0;
    while value >= step && unit + 1 < units.len() {
        (value, unit) = (value / step, unit + 1);
    }
    let decimals = if unit == 0 || value.fract() == 0.0 { 0 } else { 2 - (value.log10() as usize).min(2) };
    format!("{value:.decimals$} {}", units[unit])
}

pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// Tells things of one name apart, as `add` and `add-2`.
pub fn unique(name: &str, is_taken: impl Fn(&str) -> bool) -> String {
    let mut names = std::iter::once(name.to_owned()).chain((2..).map(|number| format!("{name}-{number}")));
    names.find(|it| !is_taken(it)).expect("the numbers do not end")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn figures_have_three_digits_and_a_unit() {
        assert_eq!([0, 1023, 1536, 256 << 20].map(bytes), ["0 B", "1023 B", "1.50 KiB", "256 MiB"]);
        assert_eq!([0.0, 2.346e-6, 0.04561, 4321.4].map(seconds), ["0 ns", "2.35 µs", "45.6 ms", "4321 s"]);
    }
}
