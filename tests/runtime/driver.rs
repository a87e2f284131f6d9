//! The CUDA back end over `mock_driver.rs`: drivers that are old or fail, and what is asked of one that works.

use std::{
    io::Write,
    process::{Command, Stdio},
};

use falx::{Device, Result, prelude::*};
use libtest_mimic::Trial;
use tempfile::{TempDir, tempdir};

use crate::support::{Outcome, Scenario, add_into, assert_says, scenario, trials};

pub const SCENARIOS: &[Scenario] = &[("transfers", transfers), ("outrun", outrun), ("recover", recover)];

pub fn trials() -> Vec<Trial> {
    // A real driver could be found before the mock.
    let has_driver = !Device::cuda(0).is_err_and(|error| error.message().contains("there is no CUDA driver"));
    let has_rustc = Command::new("rustc").arg("--version").output().is_ok_and(|it| it.status.success());
    trials![if has_rustc && !has_driver =>
        no_driver_says_what_is_needed,
        an_unfit_driver_says_why_and_leaves_the_cpu,
        data_moves_only_when_it_is_needed_elsewhere,
        random_work_on_two_gpus_and_the_cpu_keeps_its_order,
        memory_is_bounded_when_the_host_outruns_the_device,
        a_refused_launch_gives_its_figures_and_fails_its_output,
        each_failing_call_is_an_error_or_harmless,
        the_cache_holds_machine_code_for_one_driver,
    ]
}

/// A folder with the mock in it, under the versioned name alone.
struct Mock(TempDir);

impl Mock {
    fn build(flags: &[&str]) -> Self {
        let folder = tempdir().unwrap();
        let mut rustc = Command::new("rustc");
        rustc.args(["-", "--edition=2024", "--crate-type=cdylib", "-o"]).arg(folder.path().join("libcuda.so.1"));
        let mut rustc = rustc.args(flags).stdin(Stdio::piped()).spawn().unwrap();
        rustc.stdin.take().unwrap().write_all(include_bytes!("mock_driver.rs")).unwrap();
        assert!(rustc.wait().unwrap().success());
        Self(folder)
    }

    fn scenario(&self, name: &str) -> Command {
        let mut command = scenario(name);
        command.env("LD_LIBRARY_PATH", self.0.path()).env("FALX_DEVICE", "cuda");
        command
    }
}

fn no_driver_says_what_is_needed() -> Result<()> {
    scenario("device").env("FALX_DEVICE", "cuda").fails_with(&["there is no CUDA driver", "libcuda.so.1", "CUDA 12.0"]);
    Ok(())
}

fn an_unfit_driver_says_why_and_leaves_the_cpu() -> Result<()> {
    let (whole, partial) = (Mock::build(&[]), Mock::build(&["--cfg=no_linker"]));
    assert_eq!(whole.scenario("device").env_remove("FALX_DEVICE").succeeds(), "Mock GPU (cuda:0, sm_90)\n");
    whole.scenario("device").env("FALX_DEVICE", "cuda:2").fails_with(&["device 2", "the driver has 2"]);
    for (mock, (variable, value), parts) in [
        (&whole, ("MOCK_VERSION", "11040"), ["is for CUDA 11.4", "CUDA 12.0 or later"]),
        (&whole, ("MOCK_FAIL", "cuInit"), ["cannot start", "cuInit gave error 999, MOCK_ERROR"]),
        (&partial, ("MOCK_VERSION", "13000"), ["lacks `cuLinkCreate_v2`", "CUDA 12.0 or later"]),
    ] {
        mock.scenario("device").env(variable, value).fails_with(&parts);
        assert_says(mock.scenario("device").env(variable, value).env_remove("FALX_DEVICE").succeeds(), &["(cpu, "]);
    }
    Ok(())
}

/// The mock prints a line for each transfer.
fn transfers(_: &[String]) -> Result<()> {
    let (gpu, cpu) = (Queue::new()?, Queue::on(Device::cpu()?));
    let (input, mut sum) = (Buffer::from([1; 100]), Buffer::zeroed(100));
    println!("started");
    for (name, queue) in [("gpu", &gpu), ("gpu", &gpu), ("cpu", &cpu), ("gpu", &gpu)] {
        println!("{name}");
        queue.parallel_for(100, add_into(&input, &mut sum))?;
    }
    println!("read twice");
    assert_eq!([sum.as_slice()?, sum.as_slice()?, input.as_slice()?], [[4; 100], [4; 100], [1; 100]]);
    println!("fill");
    sum.fill(7);
    gpu.parallel_for(100, add_into(&input, &mut sum))?;
    assert_eq!(sum.to_vec()?, [8; 100]);
    println!("overwrite");
    gpu.parallel_for(100, add_into(&input, &mut sum))?;
    sum.copy_from_slice(&[9; 100])?;
    assert_eq!(sum.to_vec()?, [9; 100]);
    gpu.wait()
}

fn data_moves_only_when_it_is_needed_elsewhere() -> Result<()> {
    let log = Mock::build(&[]).scenario("transfers").env("MOCK_TRACE", "cuMemcpyHtoD,cuMemcpyDtoH").succeeds();
    let expected = "gpu, cuMemcpyHtoD 400, gpu, cpu, cuMemcpyDtoH 400, gpu, cuMemcpyHtoD 400, \
                    read twice, cuMemcpyDtoH 400, fill, cuMemcpyDtoH 400, overwrite";
    assert_eq!(log.lines().skip_while(|&line| line != "started").skip(1).collect::<Vec<_>>().join(", "), expected);
    Ok(())
}

fn random_work_on_two_gpus_and_the_cpu_keeps_its_order() -> Result<()> {
    Mock::build(&[]).scenario("model").args(["cpu", "cuda:0", "cuda:0", "cuda:1"]).succeeds();
    Ok(())
}

/// The mock runs nothing until it is waited for, has 64 MiB, and refuses a queue of over 4,000 launches.
fn outrun(_: &[String]) -> Result<()> {
    let (queue, one, mut sum) = (Queue::new()?, Buffer::from([1]), Buffer::zeroed(1));
    for _ in 0..10_000 {
        queue.parallel_for(1, add_into(&one, &mut sum))?;
    }
    for _ in 0..100 {
        queue.parallel_for(1, add_into(&Buffer::zeroed(1 << 20), &mut sum))?;
    }
    assert_eq!(sum.to_vec()?, [10_000]);
    queue.parallel_for(1, add_into(&Buffer::zeroed(20 << 20), &mut sum)).map(drop)
}

fn memory_is_bounded_when_the_host_outruns_the_device() -> Result<()> {
    Mock::build(&[]).scenario("outrun").fails_with(&[
        "OutOfMemory",
        "cannot allocate 83886080 bytes",
        "of 67108864 free",
    ]);
    Ok(())
}

/// Prints the first error, and checks that no wrong data is read after it and that the same work then succeeds.
fn recover(_: &[String]) -> Result<()> {
    let (input, mut sum) = (Buffer::from([1; 100]), Buffer::zeroed(100));
    for _ in 0..2 {
        sum.fill(1);
        let launched =
            Queue::new().map(|queue| queue.parallel_for(100, add_into(&input, &mut sum)).and_then(|_| queue.wait()));
        match (launched, sum.to_vec()) {
            (Ok(Ok(())), Ok(sum)) => {
                assert_eq!(sum, [2; 100]);
                return Ok(());
            }
            (Ok(Err(error)), Ok(_)) => panic!("the output can be read after: {error}"),
            (Err(error) | Ok(Err(error)), _) | (_, Err(error)) => println!("{error}"),
        }
    }
    panic!("one failed call was not recovered from")
}

fn a_refused_launch_gives_its_figures_and_fails_its_output() -> Result<()> {
    let log = Mock::build(&[]).scenario("recover").env("MOCK_FAIL", "cuLaunchKernel").succeeds();
    assert_says(log, &["kernel `add_into` failed: cannot launch 1×1×1 groups of ", "cuLaunchKernel gave error 999"]);
    Ok(())
}

fn each_failing_call_is_an_error_or_harmless() -> Result<()> {
    let mock = Mock::build(&[]);
    let calls = mock.scenario("recover").env("MOCK_TRACE", "cu").succeeds();
    assert!(calls.lines().count() > 40, "{calls}");
    for (number, call) in calls.lines().map(|line| line.split(' ').next().unwrap()).enumerate() {
        let log = mock.scenario("recover").env("MOCK_FAIL", number.to_string()).succeeds();
        // A spare marker or an early load of the compiler can be done without, and a failed clean-up is no concern.
        let may_pass =
            ["cuEventCreate", "cuEventRecord", "cuLinkCreate", "cuLinkDestroy", "cuCtxGetCurrent", "cuCtxSetCurrent"]
                .contains(&call);
        let log = log.split_once('\n').unwrap().1;
        assert!(log.contains(call) || may_pass && log.is_empty(), "call {number}, {call}: {log}");
    }
    Ok(())
}

fn the_cache_holds_machine_code_for_one_driver() -> Result<()> {
    let (mock, cache) = (Mock::build(&[]), tempdir().unwrap());
    let links = |version| {
        let mut command = mock.scenario("recover");
        command.env_remove("FALX_CACHE_SIZE").env("FALX_CACHE_DIR", cache.path());
        command.env("MOCK_TRACE", "cuLinkComplete").env("MOCK_VERSION", version).succeeds().lines().count()
    };
    assert_eq!(["12000", "12000", "13000"].map(links), [1, 0, 1]);
    Ok(())
}
