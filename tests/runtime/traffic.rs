//! What is asked of a driver that works, as the mock's trace shows it.

use falx::jit::{Pass, Settings};
use falx::{DeviceMemory, PinnedMemory, Result, prelude::*};
use libtest_mimic::Trial;

use crate::{
    mock::{Mock, mock_runs},
    ordering::block_on,
    support::{Outcome, Scenario, add_into, trials},
};

pub const SCENARIOS: &[Scenario] =
    &[("transfers", transfers), ("overlap", overlap), ("outrun", outrun), ("pool", pool), ("replays", replays)];

pub fn trials() -> Vec<Trial> {
    trials![if mock_runs() =>
        data_moves_only_when_it_is_needed_elsewhere,
        work_waits_only_for_what_it_depends_on,
        random_work_on_two_gpus_and_the_cpu_keeps_its_order,
        memory_is_bounded_when_the_host_outruns_the_device,
        the_pool_reuses_memory_and_gives_it_back,
        a_replay_is_one_graph_launch_where_the_driver_has_graphs,
    ]
}

/// What a scenario prints after `start`, between commas.
fn log(mock: &Mock, scenario: &str, traced: &str) -> String {
    let log = mock.scenario(scenario).env("MOCK_TRACE", traced).succeeds();
    Vec::from_iter(log.lines().skip_while(|&line| line != "start").skip(1)).join(", ")
}

fn transfers(_: &[String]) -> Result<()> {
    let (gpu, cpu) = (Queue::new()?, Queue::on(Device::cpu()?));
    let (input, mut sum) = (Buffer::from([1; 100]), Buffer::zeroed(100));
    println!("start");
    for (name, queue) in [("gpu", &gpu), ("gpu", &gpu), ("cpu", &cpu), ("gpu", &gpu)] {
        println!("{name}");
        queue.parallel_for(100, add_into(&input, &mut sum))?;
    }
    println!("read twice");
    assert_eq!([sum.as_slice()?, sum.as_slice()?, input.as_slice()?], [[4; 100], [4; 100], [1; 100]]);
    println!("fill and read one");
    sum.fill(7);
    gpu.parallel_for(100, add_into(&input, &mut sum))?;
    assert_eq!(sum.get(50)?, 8);
    println!("change a part");
    sum.slice_mut(10..20)?.as_mut_slice()?[0] = 0;
    gpu.parallel_for(100, add_into(&input, &mut sum))?;
    println!("overwrite");
    sum.copy_from_slice(&[9; 100])?;
    assert_eq!(sum.to_vec()?, [9; 100]);
    println!("write only");
    gpu.parallel_for(100, add_into(&input, &mut sum.write_only()))?;
    cpu.parallel_for(100, add_into(&input, &mut sum.write_only()))?;
    let held = Settings::new().without(Pass::Fuse).without(Pass::Specialize).eager();
    held.apply(|| gpu.parallel_for(100, add_into(&input, &mut sum.write_only())))?;
    gpu.wait()
}

fn data_moves_only_when_it_is_needed_elsewhere() -> Result<()> {
    let expected = "gpu, cuMemcpyHtoD 400, gpu, cpu, cuMemcpyDtoH 400, gpu, cuMemcpyHtoD 400, \
                    read twice, cuMemcpyDtoH 400, fill and read one, cuMemcpyDtoH 4, \
                    change a part, cuMemcpyDtoH 40, cuMemcpyHtoD 40, overwrite, write only";
    assert_eq!(log(&Mock::build(&[]), "transfers", "cuMemcpyHtoD,cuMemcpyDtoH"), expected);
    Ok(())
}

/// The mock runs only what a wait needs. Each launch has a range of its own.
fn overlap(_: &[String]) -> Result<()> {
    let (queue, input) = (Queue::new()?, Buffer::from([1; 20]));
    let [mut a, mut b, mut c] = [(); 3].map(|()| Buffer::zeroed(20));
    let launch =
        |items, source: &Buffer<u32>, target: &mut Buffer<u32>| queue.parallel_for(items, add_into(source, target));
    println!("start\nindependent");
    launch(1, &input, &mut a)?;
    launch(2, &input, &mut b)?.wait()?;
    queue.wait()?;

    println!("fan out");
    launch(3, &input, &mut a)?;
    launch(4, &a, &mut b)?;
    launch(5, &a, &mut c)?.wait()?;
    queue.wait()?;

    println!("halves");
    let (mut left, mut right) = a.split_at_mut(10)?;
    queue.parallel_for(6, add_into(&input, &mut left))?;
    queue.parallel_for(7, add_into(&input, &mut right))?;
    right.to_vec()?;
    queue.wait()?;

    println!("copies");
    launch(8, &input, &mut a)?;
    let (mut pinned, mut memory) =
        (PinnedMemory::zeroed(queue.device(), 20)?, DeviceMemory::zeroed(queue.device(), 20)?);
    queue.upload(&[3; 20], &mut memory)?;
    queue.copy(&memory, &mut pinned)?;
    assert_eq!(pinned.as_slice()?, [3; 20]);

    println!("other queue");
    let other = Queue::new()?;
    other.parallel_for(9, add_into(&input, &mut b))?;
    other.wait()?;

    println!("event");
    let earlier = launch(10, &input, &mut a)?;
    launch(11, &input, &mut a)?;
    block_on(other.after(&earlier).parallel_for(12, add_into(&input, &mut b))?, || ())
}

fn work_waits_only_for_what_it_depends_on() -> Result<()> {
    let expected = "independent, ran 2, ran 1, fan out, ran 3, ran 5, ran 4, halves, ran 7, ran 6, \
                    copies, other queue, ran 9, event, ran 8, ran 10, ran 12";
    assert_eq!(log(&Mock::build(&[]), "overlap", "ran"), expected);
    Ok(())
}

fn random_work_on_two_gpus_and_the_cpu_keeps_its_order() -> Result<()> {
    let mock = Mock::build(&[]);
    mock.scenario("model").args(["5", "cpu", "cuda:0", "cuda:1", "cuda:0"]).succeeds();
    mock.scenario("model").args(["6", "cuda", "cuda", "cuda"]).succeeds();
    Ok(())
}

/// The mock runs nothing until it is waited for, has 64 MiB, and aborts once its queues or events grow too many.
fn outrun(_: &[String]) -> Result<()> {
    let (queue, one, mut sum) = (Queue::new()?, Buffer::from([1]), Buffer::zeroed(1));
    for _ in 0..10_000 {
        let mut passing = Buffer::zeroed(1);
        queue.parallel_for(1, add_into(&one, &mut passing))?;
        queue.parallel_for(1, add_into(&passing, &mut sum))?;
    }
    for _ in 0..50 {
        queue.parallel_for(1, add_into(&Buffer::zeroed(1 << 20), &mut sum))?;
    }
    assert_eq!(sum.to_vec()?, [10_000]);
    queue.parallel_for(1, add_into(&Buffer::zeroed(20 << 20), &mut sum)).map(drop)
}

fn memory_is_bounded_when_the_host_outruns_the_device() -> Result<()> {
    let parts = ["OutOfMemory", "cannot allocate 83886080 bytes", "of 67108864 free"];
    Mock::build(&[]).scenario("outrun").fails_with(&parts);
    Ok(())
}

fn pool(_: &[String]) -> Result<()> {
    let device = Device::best()?;
    let free = device.free_memory()? as usize;
    println!("start");
    for len in [(7 << 20) - 100, 7 << 20, (7 << 20) - 5000] {
        DeviceMemory::<u8>::zeroed(device, len)?;
    }
    println!("all");
    DeviceMemory::<u8>::zeroed(device, free)?;
    assert_eq!(device.free_memory()? as usize, free);
    Ok(())
}

/// All of the memory is first asked for in vain, and then too large to keep.
fn the_pool_reuses_memory_and_gives_it_back() -> Result<()> {
    let expected = "cuMemAlloc, all, cuMemAlloc, cuMemFree, cuMemAlloc, cuMemFree";
    assert_eq!(log(&Mock::build(&[]), "pool", "cuMemAlloc,cuMemFree"), expected);
    Ok(())
}

fn replays(_: &[String]) -> Result<()> {
    let (queue, mut a, mut b) = (Queue::new()?, Buffer::from([1]), Buffer::zeroed(1));
    let mut recording = queue.record((&a, &mut b), (), |sequence, (source, mut target), ()| {
        (0..2).try_for_each(|_| sequence.parallel_for(1, add_into(&source, &mut target)))
    })?;
    for round in 0..4 {
        if round == 3 {
            println!("start");
        }
        recording.replay((&a, &mut b))?;
        recording.replay((&b, &mut a))?;
    }
    assert_eq!((a.get(0)?, b.get(0)?), (985, 408));
    Ok(())
}

fn a_replay_is_one_graph_launch_where_the_driver_has_graphs() -> Result<()> {
    let traced = "cuLaunch,cuStreamBeginCapture,cuGraphLaunch,cuMemAlloc";
    assert_eq!(log(&Mock::build(&[]), "replays", traced), ["cuGraphLaunch"; 2].join(", "));
    assert_eq!(log(&Mock::build(&["--cfg=no_graphs"]), "replays", traced), ["cuLaunchKernel"; 4].join(", "));
    // A newer driver can start each step early.
    let newer =
        Mock::build(&[]).scenario("replays").env("MOCK_VERSION", "12030").env("MOCK_TRACE", "cuLaunch").succeeds();
    assert!(newer.contains("cuLaunchKernelEx\n") && !newer.contains("cuLaunchKernel\n"), "{newer}");
    Ok(())
}
