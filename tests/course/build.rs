//! Makes a module of each chapter's example, of its exercise, and of the exercise with the solution's diff applied.

use std::{env, fmt::Write, fs, io, path::Path};

const COURSE: &str = "../../docs/course";

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed={COURSE}");
    let mut code = String::new();
    for file in fs::read_dir(COURSE)? {
        let path = file?.path();
        let name = path.file_stem().unwrap_or_default().to_string_lossy().replace('-', "_");
        if name == "README" {
            continue;
        }
        let page = fs::read_to_string(&path)?;
        let (&[example, exercise], &[diff]) = (&blocks(&page, "rust")[..], &blocks(&page, "diff")[..]) else {
            panic!("{name} must have an example, an exercise and a solution");
        };
        let side = |sign| Vec::from_iter(diff.lines().filter_map(|line| line.strip_prefix(sign))).join("\n");
        assert_eq!(exercise.matches(&side('-')).count(), 1, "the solution of {name} must fit its exercise");
        let solution = exercise.replace(&side('-'), &side('+'));
        _ = writeln!(code, "chapter!(chapter_{name} {{ {example} }} {{ {exercise} }} {{ {solution} }});");
    }
    fs::write(Path::new(&env::var_os("OUT_DIR").expect("cargo sets it")).join("chapters.rs"), code)
}

fn blocks<'a>(page: &'a str, language: &str) -> Vec<&'a str> {
    page.split("```").skip(1).step_by(2).filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n')).collect()
}
