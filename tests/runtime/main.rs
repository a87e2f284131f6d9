//! The runtime's tests, on whichever device `FALX_DEVICE` names.
//!
//! What depends on a whole process (the environment, the disk cache, the exit status) runs this binary again as a
//! *scenario*.

mod buffers;
mod cache;
mod copies;
mod devices;
mod driver;
mod failures;
mod fusion;
mod graphs;
mod hip;
mod interop;
mod llvm;
mod mock;
mod model;
mod optimiser;
mod ordering;
mod parts;
mod recordings;
mod sequences;
mod sizes;
mod support;
mod threads;
mod timing;
mod traffic;

use std::{env, process::ExitCode};

use libtest_mimic::Arguments;

#[global_allocator]
static ALLOCATOR: support::CountingAllocator = support::CountingAllocator;

fn main() -> ExitCode {
    let arguments: Vec<String> = env::args().collect();
    if let [_, flag, name, rest @ ..] = arguments.as_slice()
        && flag == "--scenario"
    {
        let scenarios = [
            cache::SCENARIOS,
            devices::SCENARIOS,
            driver::SCENARIOS,
            failures::SCENARIOS,
            graphs::SCENARIOS,
            hip::SCENARIOS,
            model::SCENARIOS,
            optimiser::SCENARIOS,
            sequences::SCENARIOS,
            threads::SCENARIOS,
            timing::SCENARIOS,
            traffic::SCENARIOS,
        ];
        let (_, run) = scenarios.into_iter().flatten().find(|(known, _)| known == name).expect("a known scenario");
        return run(rest).map_or_else(support::exit_with, |()| ExitCode::SUCCESS);
    }
    let modules = [
        buffers::trials,
        cache::trials,
        copies::trials,
        devices::trials,
        driver::trials,
        failures::trials,
        fusion::trials,
        graphs::trials,
        hip::trials,
        interop::trials,
        llvm::trials,
        model::trials,
        optimiser::trials,
        ordering::trials,
        parts::trials,
        recordings::trials,
        sequences::trials,
        sizes::trials,
        threads::trials,
        timing::trials,
        traffic::trials,
    ];
    libtest_mimic::run(&Arguments::from_args(), modules.into_iter().flat_map(|trials| trials()).collect()).exit_code()
}
