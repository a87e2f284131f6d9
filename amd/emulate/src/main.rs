//! `emulate`: runs a command on an emulated AMD GPU.

use std::process::{Command, ExitCode};
use std::{env, error::Error};

use falx_emulate::{Architecture, Machine};

const USAGE: &str = "usage: emulate [--rocm FOLDER] gfx942|gfx1100 COMMAND [ARGUMENT...]

Runs the command with FALX_DEVICE=hip on an emulated GPU.

  --rocm FOLDER   uses the real HIP runtime in FOLDER/lib, on a mock kernel driver, instead of a mock of HIP";

fn main() -> ExitCode {
    run(&env::args().skip(1).collect::<Vec<_>>()).unwrap_or_else(|error| {
        eprintln!("{error}");
        ExitCode::FAILURE
    })
}

fn run(arguments: &[String]) -> Result<ExitCode, Box<dyn Error>> {
    let (rocm, rest) = match arguments {
        [flag, folder, rest @ ..] if flag == "--rocm" => (Some(folder), rest),
        rest => (None, rest),
    };
    let [architecture, program, arguments @ ..] = rest else { return Err(USAGE.into()) };
    let architecture: Architecture = architecture.parse()?;
    let machine = match rocm {
        Some(rocm) => Machine::with_real_hip(architecture, rocm.as_ref())?,
        None => Machine::with_mock_hip(&[architecture])?,
    };
    let status = machine.host(Command::new(program).args(arguments)).status();
    let status = status.map_err(|error| format!("cannot run {program}: {error}"))?;
    Ok(ExitCode::from(status.code().ok_or_else(|| format!("{program} ended with {status}"))? as u8))
}
