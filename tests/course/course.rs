//! Each example of the course runs, each solution prints `solved`, and no exercise does as it is given.

#![allow(clippy::all, reason = "the course spells things out")]

use std::{env, process::Command, thread};

const CHILD: &str = "COURSE_CHILD";

/// Runs a program in a process of its own, as a student does. Gives whether it ended well, and what it printed.
fn run(main: fn() -> falx::Result<()>) -> (bool, String) {
    if env::var_os(CHILD).is_some() {
        std::process::exit(main().inspect_err(|error| println!("{error}")).is_err().into());
    }
    let mut command = Command::new(env::current_exe().unwrap());
    command.args(["--exact", thread::current().name().unwrap(), "--nocapture"]).env(CHILD, "1");
    let output = command.output().unwrap();
    let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert!(text.contains("running 1 test"), "{text}");
    (output.status.success(), text)
}

macro_rules! program {
    ($name:ident { $($code:tt)* } $is_right:expr) => {
        mod $name {
            $($code)*

            #[test]
            fn behaves() {
                let (has_passed, text) = crate::run(main);
                let is_right: fn(bool, bool) -> bool = $is_right;
                assert!(is_right(has_passed, text.contains("solved\n")), "{text}");
            }
        }
    };
}

macro_rules! chapter {
    ($name:ident $example:tt $exercise:tt $solution:tt) => {
        mod $name {
            program!(example $example |has_passed, _| has_passed);
            #[allow(unused, reason = "it is not finished")]
            mod unfinished {
                program!(exercise $exercise |has_passed, is_solved| !has_passed && !is_solved);
            }
            program!(solution $solution |has_passed, is_solved| has_passed && is_solved);
        }
    };
}

include!(concat!(env!("OUT_DIR"), "/chapters.rs"));

#[test]
fn every_other_page_with_rust_is_a_doctest() {
    for page in std::fs::read_dir("../../docs").unwrap().map(Result::unwrap).filter(|it| it.path().is_file()) {
        let has_rust = std::fs::read_to_string(page.path()).unwrap().contains("```rust");
        let name = format!("\"../docs/{}\"", page.file_name().display());
        assert!(!has_rust || include_str!("../../src/lib.rs").contains(&name), "src/lib.rs must include {name}");
    }
}
