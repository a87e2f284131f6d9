//! Runs each generated program as a test.

use falx_fuzz::Case;

include!(concat!(env!("OUT_DIR"), "/cases.rs"));

fn main() -> std::process::ExitCode {
    falx_fuzz::run(CASES)
}
