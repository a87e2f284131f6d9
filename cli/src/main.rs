//! The `falx` command.

mod bundle;
mod cache;
mod compare;
mod emit;
mod info;
mod lists;
mod marks;
mod output;
mod program;
mod signals;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

use crate::output::Format;

/// Shows what Falx finds on this machine, and what it makes of a program's kernels.
#[derive(Parser)]
#[command(name = "falx", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Print the result as JSON
    #[arg(long, global = true)]
    json: bool,
}

#[derive(Subcommand)]
enum Command {
    /// Show the devices and their limits, the LLVM in use, and why a back end is missing
    Info,
    /// Write the IR and the assembly of each kernel that a program launches, marked with its Rust source
    Emit(emit::Arguments),
    /// Run a program under generic and vendor-specific targets on each device, and compare its kernels
    Compare(compare::Arguments),
    /// Compile a program's kernels into one file, with which it runs where there is no LLVM
    Bundle(bundle::Arguments),
    /// List, measure or clear the kernel cache
    #[command(subcommand)]
    Cache(cache::Action),
}

fn main() -> ExitCode {
    // SAFETY: there is no other thread yet. Like any other filter, the command then ends quietly before `head`.
    unsafe { libc::signal(libc::SIGPIPE, libc::SIG_DFL) };
    let Cli { command, json } = Cli::parse();
    let format = if json { Format::Json } else { Format::Text };
    let outcome = match command {
        Command::Info => info::run(format),
        Command::Emit(arguments) => emit::run(&arguments, format),
        Command::Compare(arguments) => {
            // SAFETY: as above. Either could hide a device from the command, and the program takes neither.
            ["FALX_TARGETS", "FALX_BUNDLE"].into_iter().for_each(|name| unsafe { std::env::remove_var(name) });
            compare::run(&arguments, format)
        }
        Command::Bundle(arguments) => bundle::run(&arguments, format),
        Command::Cache(action) => cache::run(action, format),
    };
    signals::obey();
    outcome.map_or_else(
        |error| {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}
