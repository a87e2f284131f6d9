//! `cargo xtask pack`: tests, examples and benchmarks for a GPU host that has no Rust.

use std::{
    env,
    ffi::OsStr,
    fs::{self, File},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    process::{Command, Stdio},
    thread,
};

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;

const USAGE: &str = "usage: cargo xtask pack [--release] [NAME...]

Packs programs and libLLVM into dist/. Copy that folder to a host and use dist/run there.

  NAME        an integration test, an example or a benchmark; without any, all that run with no Rust installed
  --release   optimises the tests too; examples and benchmarks always are";

/// The tests that are packed by default. Others call cargo or need no device.
const DEVICE_TESTS: [&str; 4] = ["check", "conformance", "properties", "runtime"];

const MOST_BYTES: u64 = 64 << 20;

fn main() -> Result<()> {
    let arguments: Vec<String> = env::args().skip(1).collect();
    let (flags, words): (Vec<&str>, Vec<&str>) =
        arguments.iter().map(String::as_str).partition(|it| it.starts_with('-'));
    match (words.as_slice(), flags.as_slice()) {
        (_, ["--help" | "-h"]) => println!("{USAGE}"),
        (["pack", names @ ..], [] | ["--release"]) => pack(names, !flags.is_empty())?,
        _ => bail!(USAGE),
    }
    Ok(())
}

fn pack(names: &[&str], optimise_tests: bool) -> Result<()> {
    let metadata: Value = serde_json::from_str(&run(cargo().args(["metadata", "--no-deps", "--format-version=1"]))?)?;
    let folder = |key: &str| metadata[key].as_str().map(PathBuf::from).context("cargo metadata names no folder");
    let (dist, staging) = (folder("workspace_root")?.join("dist"), folder("target_directory")?.join("pack"));
    let programs = choose(&metadata, names)?;
    fs::create_dir_all(&dist)?;
    thread::scope(|scope| {
        let llvm = scope.spawn(|| pack_llvm(&dist));
        pack_programs(&programs, optimise_tests, &staging, &dist)?;
        llvm.join().expect("packing LLVM does not panic")
    })?;
    fs::write(dist.join("run"), include_str!("run.sh"))?;
    fs::set_permissions(dist.join("run"), fs::Permissions::from_mode(0o755))?;

    let size = fs::read_dir(&dist)?.map(|file| Ok(file?.metadata()?.len())).sum::<Result<u64>>()?;
    ensure!(size <= MOST_BYTES, "{} holds {size} bytes, over {MOST_BYTES}; name fewer programs", dist.display());
    let names: Vec<_> = programs.iter().map(|it| it.name).collect();
    println!("packed {} into {} ({:.1} MiB)", names.join(", "), dist.display(), size as f64 / f64::from(1 << 20));
    Ok(())
}

#[derive(Clone, Copy)]
struct Program<'a> {
    /// `test`, `example` or `bin`, as in cargo's flags.
    kind: &'a str,
    name: &'a str,
}

fn choose<'a>(metadata: &'a Value, names: &[&str]) -> Result<Vec<Program<'a>>> {
    let list = |value: &'a Value| value.as_array().into_iter().flatten();
    let all: Vec<_> = list(&metadata["packages"])
        .flat_map(|package| list(&package["targets"]))
        .filter_map(|target| Some(Program { kind: target["kind"][0].as_str()?, name: target["name"].as_str()? }))
        .filter(|it| {
            ["test", "example", "bin"].contains(&it.kind) && ![env!("CARGO_PKG_NAME"), "emulate"].contains(&it.name)
        })
        .collect();
    if names.is_empty() {
        return Ok(all.into_iter().filter(|it| it.kind != "test" || DEVICE_TESTS.contains(&it.name)).collect());
    }
    let known = all.iter().map(|it| it.name).collect::<Vec<_>>().join(", ");
    let find = |name| all.iter().find(|it| it.name == name).with_context(|| format!("`{name}` is none of {known}"));
    names.iter().map(|&name| find(name).copied()).collect()
}

fn pack_programs(programs: &[Program], optimise_tests: bool, staging: &Path, dist: &Path) -> Result<()> {
    _ = fs::remove_dir_all(staging);
    fs::create_dir_all(staging)?;
    let (optimised, plain): (Vec<&Program>, _) = programs.iter().partition(|it| it.kind != "test" || optimise_tests);
    for (profile, programs) in [("release", optimised), ("test", plain)].into_iter().filter(|it| !it.1.is_empty()) {
        let mut build = cargo();
        build.args(["build", "--workspace", "--message-format=json-render-diagnostics", "--profile", profile]);
        build.args(programs.iter().map(|it| format!("--{}={}", it.kind, it.name)));
        for line in run(&mut build)?.lines() {
            let message: Value = serde_json::from_str(line)?;
            if let Some(executable) = message["executable"].as_str()
                && let Some(program) = programs.iter().find(|it| message["target"]["name"] == it.name)
            {
                run(Command::new("strip").arg(executable).arg("-o").arg(staging.join(program.name)))?;
            }
        }
    }
    // The programs share much of their code, which one large dictionary finds.
    let mut tar = Command::new("tar");
    tar.args(["--create", "--use-compress-program=xz --x86 --lzma2=preset=1,dict=64MiB", "--file"]);
    run(tar.arg(dist.join("programs.tar.xz")).arg("--directory").arg(staging).arg("."))?;
    Ok(())
}

/// Packs the toolchain's libLLVM, which cannot be stripped. It takes minutes, so the result is kept.
fn pack_llvm(dist: &Path) -> Result<()> {
    let sysroot = run(Command::new("rustc").args(["--print", "sysroot"]))?;
    let library = libraries(&Path::new(sysroot.trim()).join("lib"))?.pop().context("this toolchain has no libLLVM")?;
    let packed = dist.join(library.file_name().expect("it is a file")).with_added_extension("xz");
    if packed.exists() {
        return Ok(());
    }
    libraries(dist)?.into_iter().try_for_each(fs::remove_file)?;
    eprintln!("packing {}; this takes a few minutes, once", library.display());
    let draft = packed.with_added_extension("draft");
    let mut xz = Command::new("nice");
    run(xz
        .args(["xz", "--x86", "--lzma2=preset=6,dict=64MiB", "--stdout"])
        .arg(library)
        .stdout(File::create(&draft)?))?;
    Ok(fs::rename(draft, packed)?)
}

fn libraries(folder: &Path) -> Result<Vec<PathBuf>> {
    let is_llvm = |name: &OsStr| name.to_string_lossy().starts_with("libLLVM.so.");
    Ok(fs::read_dir(folder)?.flatten().filter(|file| is_llvm(&file.file_name())).map(|file| file.path()).collect())
}

fn cargo() -> Command {
    Command::new(env::var_os("CARGO").unwrap_or("cargo".into()))
}

/// Runs a command with its errors shown, and gives its output.
fn run(command: &mut Command) -> Result<String> {
    let output = command.stderr(Stdio::inherit()).output().with_context(|| format!("cannot run {command:?}"))?;
    ensure!(output.status.success(), "{command:?} ended with {}", output.status);
    Ok(String::from_utf8(output.stdout)?)
}
