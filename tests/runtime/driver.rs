//! The CUDA back end over `mock_driver.rs`: drivers that are old, or that fail.

use std::{collections::BTreeSet, process::Command};

use falx::{DeviceKind, DeviceMemory, PinnedMemory, Result, Timer, prelude::*};
use libtest_mimic::Trial;
use rayon::prelude::*;

use crate::{
    mock::{Mock, mock_runs},
    ordering::{block_on, hold},
    support::{Outcome, Scenario, add_into, assert_says, scenario, trials},
};

pub const SCENARIOS: &[Scenario] = &[("recover", recover), ("tour", tour), ("list", list), ("rank", rank)];

pub fn trials() -> Vec<Trial> {
    trials![if mock_runs() =>
        no_driver_says_what_is_needed,
        an_unfit_driver_says_why_and_leaves_the_cpu,
        gpus_are_listed_without_being_started,
        ranks_take_gpus_in_turn,
        a_refused_launch_gives_its_figures_and_fails_its_output,
        each_failing_call_of_a_first_launch_is_an_error_or_harmless,
        each_failing_call_of_any_other_work_is_an_error_or_harmless,
        a_device_can_be_lost_at_any_call,
        the_cache_holds_machine_code_for_one_driver,
    ]
}

fn no_driver_says_what_is_needed() -> Result<()> {
    let parts = ["there is no CUDA driver", "libcuda.so.1", "CUDA 12.0"];
    scenario("device").env("FALX_DEVICE", "cuda").fails_with(&parts);
    assert_says(scenario("list").succeeds(), &parts);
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
        assert_says(mock.scenario("list").env(variable, value).succeeds(), &parts);
    }
    // A GPU that another process has to itself leaves the next.
    let mut busy = whole.scenario("device");
    assert_says(busy.env_remove("FALX_DEVICE").env("MOCK_FAIL", "cuDevicePrimaryCtxRetain").succeeds(), &["(cuda:1, "]);
    Ok(())
}

fn list(_: &[String]) -> Result<()> {
    let chosen = Device::select(|device| (device.kind() == DeviceKind::Cuda).then_some(device.index()));
    println!("{chosen:?}\n{:?}", Vec::from_iter(Device::all().iter().map(|it| (it.kind(), it.index()))));
    Ok(())
}

fn gpus_are_listed_without_being_started() -> Result<()> {
    let log = Mock::build(&[]).scenario("list").env("MOCK_TRACE", "cuDevicePrimary,cuMem").succeeds();
    assert_eq!(log, "Ok(Mock GPU (cuda:1, sm_90))\n[(Cuda, 0), (Cuda, 1), (Cpu, 0)]\n");
    Ok(())
}

fn rank(arguments: &[String]) -> Result<()> {
    Device::for_rank(arguments[0].parse().unwrap()).map(|device| println!("{}", device.index()))
}

fn ranks_take_gpus_in_turn() -> Result<()> {
    let mock = Mock::build(&[]);
    for (choice, rank, index) in [("", 0, 0), ("", 1, 1), ("", 2, 0), ("cuda", 3, 1), ("cuda:0", 1, 0)] {
        let mut command = mock.scenario("rank");
        let log =
            command.arg(rank.to_string()).env("FALX_DEVICE", choice).env("MOCK_TRACE", "cuDevicePrimary").succeeds();
        assert_eq!(log, format!("cuDevicePrimaryCtxRetain {index}\n{index}\n"));
    }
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

/// Takes a sum through every kind of work, going on after errors, which it prints. A sum that can be read must be right.
/// Unless the argument says that the device is lost, the same work then succeeds and leaves nothing allocated.
fn tour(arguments: &[String]) -> Result<()> {
    let Some(device) = shown(Device::best()) else { return Ok(()) };
    let free = shown(device.free_memory());
    shown(tour_once(device));
    if arguments.is_empty() {
        println!("again");
        if tour_once(device).inspect_err(|error| println!("{error}")).is_err() {
            tour_once(device)?;
        }
        device.trim();
        if let Some((before, after)) = free.zip(shown(device.free_memory())) {
            println!("leaked {}", before - after);
        }
    }
    Ok(())
}

fn shown<T>(result: Result<T>) -> Option<T> {
    result.inspect_err(|error| println!("{error}")).ok()
}

fn tour_once(device: Device) -> Result<()> {
    /// More than one staging chunk.
    const LARGE: usize = 300_000;
    let (queue, own) = (Queue::on(device), Queue::with_own_stream(device)?);
    let (mut ones, mut side, mut sum) = (Buffer::from(vec![1; LARGE]), Buffer::zeroed(4), Buffer::zeroed(4));
    let (mut pinned, mut memory) = (PinnedMemory::zeroed(device, 4)?, DeviceMemory::zeroed(device, 4)?);
    let mut recording = queue.record((&side, &mut sum), (), |sequence, (source, mut target), ()| {
        sequence.parallel_for(4, add_into(&source, &mut target))
    })?;
    let (mut timer, mut pairs) = (Timer::on(&queue), Buffer::zeroed(3));
    let is_timing = shown(timer.start()).is_some();
    side.fill(0x100);
    let events = [
        queue.parallel_for(4, add_into(&ones, &mut sum)),
        own.parallel_for(4, add_into(&ones, &mut side)),
        queue.timed().parallel_for(4, add_into(&side, &mut sum)),
        queue.copy(&sum, &mut pinned),
        queue.copy(&pinned, &mut memory),
        queue.fill(&mut pairs, [1_u32, 2]),
        queue.interop(&memory, |_, _| Ok(())),
        queue.copy(&memory, &mut side),
        recording.replay((&side, &mut sum)),
    ];
    let timed = events[2].clone().and_then(|event| event.timing());
    let mut outcome = events.into_iter().try_for_each(|event| event?.wait()).and(timed.map(drop));
    // One thread waits at a time, since a failed wait for what another has seen end would be no error.
    let (open, _) = hold(&queue, &mut sum)?;
    let deferred = queue.parallel_for(4, add_into(&sum, &mut ones));
    drop(open);
    outcome = outcome.and(deferred.and_then(|event| block_on(event, || ())));
    let mut bytes = Vec::new();
    let reads = [
        ones.to_vec().map(|ones| assert!(ones[..4] == [0x205; 4] && ones[4..] == vec![1; LARGE - 4])),
        sum.write_to(&mut bytes).map(|()| assert_eq!(bytes, [0x204_u32.to_ne_bytes(); 4].as_flattened())),
        pinned.as_slice().map(|pinned| assert_eq!(pinned, [0x102; 4])),
        queue.read_from(&[7; 16][..], &mut memory).and_then(|_| memory.get(3)).map(|it| assert_eq!(it, 0x0707_0707)),
        if is_timing { timer.stop().map(drop) } else { Ok(()) },
    ];
    reads.into_iter().fold(outcome, Result::and).and(queue.wait()).and(own.wait())
}

/// Has each of some calls fail in turn, and gives the functions that did.
fn fail_each(command: impl Fn() -> Command + Sync, calls: std::ops::Range<usize>) -> BTreeSet<String> {
    // Work can do without a marker or an early load of the compiler, and a failed clean-up is no concern. Code
    // from the cache that does not load is compiled again.
    const HARMLESS: &str = "cuEventCreate cuEventRecord cuEventQuery cuLinkCreate cuLinkDestroy cuGraphDestroy \
                            cuGraphExecDestroy cuCtxGetCurrent cuCtxSetCurrent cuMemFree cuMemFreeHost \
                            cuModuleLoadData cuModuleGetFunction cuModuleUnload";
    let fail = |number: usize| {
        let log = command().env("MOCK_FAIL", number.to_string()).succeeds();
        let (call, rest) = log.split_once("injected ")?.1.split_once('\n').unwrap();
        let errors = Vec::from_iter(rest.lines().filter(|line| line.contains(" gave error ")));
        assert!(errors.iter().all(|line| line.contains(call)), "call {number}: {log}");
        assert!(!errors.is_empty() || HARMLESS.split(' ').any(|it| it == call), "call {number}: {log}");
        // What the driver refused to free is all that may be left.
        let may_leak = call.contains("Free") || call.contains("Destroy") || call.starts_with("cuCtx");
        assert!(
            may_leak || rest.lines().all(|line| !line.starts_with("leaked") || line == "leaked 0"),
            "call {number}: {log}"
        );
        Some(call.to_owned())
    };
    calls.into_par_iter().filter_map(fail).collect()
}

fn each_failing_call_of_a_first_launch_is_an_error_or_harmless() -> Result<()> {
    let mock = Mock::build(&[]);
    let calls = mock.scenario("recover").env("MOCK_TRACE", "cu").succeeds().lines().count();
    let failed = fail_each(|| mock.scenario("recover"), 0..calls);
    assert!(["cuInit", "cuLinkComplete", "cuModuleGetFunction", "cuMemcpyDtoH"].iter().all(|it| failed.contains(*it)));
    Ok(())
}

/// How many calls the first tour makes, with its kernel in the cache.
fn calls_of_a_tour(mock: &Mock) -> usize {
    assert_says(mock.cached_scenario("tour").succeeds(), &["again\nleaked 0\n"]);
    mock.cached_scenario("tour").env("MOCK_TRACE", "cu").succeeds().lines().take_while(|&line| line != "again").count()
}

fn each_failing_call_of_any_other_work_is_an_error_or_harmless() -> Result<()> {
    let mock = Mock::build(&[]);
    let failed = fail_each(|| mock.cached_scenario("tour"), 0..calls_of_a_tour(&mock));
    let reached = "cuStreamWaitEvent cuEventSynchronize cuEventQuery cuEventElapsedTime cuMemHostAlloc cuMemsetD32 \
                   cuMemcpyDtoD cuStreamEndCapture cuGraphInstantiateWithFlags cuGraphLaunch";
    assert!(reached.split(' ').all(|call| failed.contains(call)), "{failed:?}");
    Ok(())
}

fn a_device_can_be_lost_at_any_call() -> Result<()> {
    let mock = Mock::build(&[]);
    let calls = calls_of_a_tour(&mock);
    let lose = |number: &usize| {
        let log = mock.cached_scenario("tour").arg("lost").env("MOCK_FAIL", format!("{number}..")).succeeds();
        log.contains("gave error 999, MOCK_ERROR")
    };
    // Only the last few calls are mere clean-up.
    assert!((0..calls).into_par_iter().filter(lose).count() > calls - 10);
    Ok(())
}

fn the_cache_holds_machine_code_for_one_driver() -> Result<()> {
    let mock = Mock::build(&[]);
    let links = |version| {
        let mut command = mock.cached_scenario("recover");
        command.env("MOCK_TRACE", "cuLinkComplete").env("MOCK_VERSION", version).succeeds().lines().count()
    };
    assert_eq!(["12000", "12000", "13000"].map(links), [1, 0, 1]);
    Ok(())
}
