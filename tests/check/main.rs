//! What the `check` device reports, and what it does not. These tests ignore `FALX_DEVICE`, unless they say otherwise.

mod barriers;
mod examples;
mod mutation;
mod ordering;
mod progress;
mod races;

use falx::{Error, ErrorKind, prelude::*};

fn check() -> Queue {
    Queue::on(Device::check(32).unwrap())
}

/// What a launch that must fail has found.
#[track_caller]
fn finding(launch: falx::Result<Event>) -> Error {
    let error = launch.unwrap().wait().expect_err("nothing was found");
    assert_eq!(error.kind(), ErrorKind::Check, "{error}");
    error
}

/// An error's text, with the code of each line that it names in place of the position.
fn quoted(error: &Error) -> String {
    const SOURCES: &[(&str, &str)] = &[
        ("check/barriers.rs", include_str!("barriers.rs")),
        ("check/ordering.rs", include_str!("ordering.rs")),
        ("check/progress.rs", include_str!("progress.rs")),
        ("check/races.rs", include_str!("races.rs")),
        ("examples/histogram.rs", include_str!("../../examples/histogram.rs")),
        ("examples/matrix_product.rs", include_str!("../../examples/matrix_product.rs")),
        ("examples/n_body.rs", include_str!("../../examples/n_body.rs")),
        ("examples/tree_reduction.rs", include_str!("../../examples/tree_reduction.rs")),
    ];
    let quote = |word: &str| {
        let [path, line, column] = word.split(':').collect::<Vec<_>>()[..] else { return None };
        let (_, source) = SOURCES.iter().find(|(name, _)| path.ends_with(name))?;
        let code = source.lines().nth(line.parse::<usize>().ok()? - 1)?;
        Some(format!("`{}`{}", code.trim(), column.trim_start_matches(char::is_numeric)))
    };
    let words =
        |line: &str| line.split(' ').map(|word| quote(word).unwrap_or(word.into())).collect::<Vec<_>>().join(" ");
    error.message().lines().map(words).collect::<Vec<_>>().join("\n")
}

#[track_caller]
fn assert_says(error: &Error, parts: &[&str]) {
    let text = quoted(error);
    for part in parts {
        assert!(text.contains(part), "expected {part:?} in:\n{text}");
    }
}
