//! Handles work on any thread, and a process can end at any time.

use std::{
    cell::RefCell,
    mem, process,
    sync::{Mutex, atomic::Ordering::Relaxed},
    task::{Context, Waker},
    thread,
};

use falx::{Error, Event, Result, prelude::*};
use libtest_mimic::Trial;
use rayon::prelude::*;

use crate::support::{LIVE_BYTES, Outcome, Scenario, add_into, compiles, increment, scenario, trials};

pub const SCENARIOS: &[Scenario] = &[("leave", leave), ("level", level)];

pub fn trials() -> Vec<Trial> {
    trials![
        create_launch_read_and_drop_on_different_threads,
        threads_share_a_queue_and_an_input,
        rayon_workers_can_launch,
        a_process_ends_cleanly_with_work_pending,
        memory_stays_level_when_the_host_never_waits,
    ]
}

fn on_new_thread<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    thread::scope(|scope| scope.spawn(work).join().unwrap())
}

fn create_launch_read_and_drop_on_different_threads() -> Result<()> {
    fn shareable<T: Send + Sync + 'static>() {}
    shareable::<(Queue, Buffer<u32>, Event, Error)>();

    let (queue, mut data) = on_new_thread(|| Queue::new().map(|queue| (queue, Buffer::from([1, 2]))))?;
    let event = on_new_thread(|| queue.parallel_for(2, increment(&mut data)))?;
    on_new_thread(|| event.wait())?;
    assert_eq!(on_new_thread(|| data.to_vec())?, [2, 3]);
    on_new_thread(|| drop((queue, data, event)));
    Ok(())
}

fn threads_share_a_queue_and_an_input() -> Result<()> {
    let (queue, input, total) = (Queue::new()?, Buffer::from_iter(0..100), Mutex::new(Buffer::zeroed(100)));
    let work = || {
        let mut own = Buffer::zeroed(100);
        for _ in 0..500 {
            queue.parallel_for(100, add_into(&input, &mut own))?;
        }
        assert!(own.to_vec()?.into_iter().eq((0..100).map(|it| it * 500)));
        Queue::new()?.parallel_for(100, add_into(&own, &mut *total.lock().unwrap())).map(drop)
    };
    thread::scope(|scope| [(); 8].map(|()| scope.spawn(work)).into_iter().try_for_each(|it| it.join().unwrap()))?;
    assert!(total.lock().unwrap().to_vec()?.into_iter().eq((0..100).map(|it| it * 4000)));
    Ok(())
}

/// A worker that waits for its own launch takes up other tasks, which launch with the same input.
fn rayon_workers_can_launch() -> Result<()> {
    let len = if compiles() { 1 << 21 } else { 1 << 10 };
    let (queue, input) = (Queue::new()?, Buffer::from(vec![3; len]));
    (0..32).into_par_iter().try_for_each(|_| {
        let mut sum = Buffer::zeroed(len);
        queue.parallel_for(len, add_into(&input, &mut sum))?;
        assert!(sum.as_slice()? == input.as_slice()?);
        Ok(())
    })
}

fn leave(arguments: &[String]) -> Result<()> {
    type Handles = Option<(Queue, Buffer<u32>, Event)>;
    static IN_STATIC: Mutex<Handles> = Mutex::new(None);
    thread_local!(static IN_THREAD: RefCell<Handles> = const { RefCell::new(None) });

    let busy = || -> Result<Handles> {
        let (queue, mut data) = (Queue::new()?, Buffer::zeroed(if compiles() { 1 << 22 } else { 1 << 8 }));
        let events: Result<Vec<_>> = (0..50).map(|_| queue.parallel_for(data.len(), increment(&mut data))).collect();
        // Jobs keep calling the driver, and one host task never ends.
        let mut other = Buffer::zeroed(64);
        for _ in 0..200 {
            queue.host_task(&mut other, |_| Ok(()))?;
            queue.parallel_for(64, increment(&mut other))?;
        }
        let never = queue.host_task((), |()| {
            loop {
                thread::park();
            }
        })?;
        let last = events?.remove(49);
        for event in [never, last.clone()] {
            let mut future = Box::pin(event.into_future());
            _ = future.as_mut().poll(&mut Context::from_waker(Waker::noop()));
            mem::forget(future);
        }
        Ok(Some((queue, data, last)))
    };
    // Registered before anything of Falx's, so destroyed after it.
    IN_THREAD.set(None);
    on_new_thread(|| busy().map(|handles| IN_THREAD.set(handles)))?;
    *IN_STATIC.lock().unwrap() = busy()?;
    IN_THREAD.set(busy()?);
    println!("leaving");
    if arguments[0] == "exit" {
        process::exit(0);
    }
    Ok(())
}

fn a_process_ends_cleanly_with_work_pending() -> Result<()> {
    for way in ["return", "exit"] {
        assert_eq!(scenario("leave").arg(way).succeeds(), "leaving\n");
    }
    Ok(())
}

/// Drops buffers that queued work uses, and prints the most MiB that the device and the host held in each half of the run.
/// Other processes change a GPU's figure, so only the host's is checked. That of `check` is a part of it.
fn level(arguments: &[String]) -> Result<()> {
    let (queue, len) = (Queue::new()?, arguments[0].parse().unwrap());
    let slack: usize = arguments[1].parse().unwrap();
    let (device, mut sum) = (queue.device(), Buffer::zeroed(len));
    // `check` would take too long over the whole buffer.
    let (items, free) = (if compiles() { len } else { 1 }, device.free_memory()?);
    let mut half = || {
        (0..1500).try_fold([0; 2], |[on_device, on_host]: [usize; 2], round| {
            let mut passing = Buffer::zeroed(len);
            queue.parallel_for(items, increment(&mut passing))?;
            queue.parallel_for(items, add_into(&passing, &mut sum))?;
            let held = if round % 100 == 0 { free.saturating_sub(device.free_memory()?) as usize } else { 0 };
            Ok::<_, Error>([on_device.max(held), on_host.max(LIVE_BYTES.load(Relaxed))])
        })
    };
    let (first, second) = (half()?, half()?);
    println!("device and host: {:?}", [first, second].map(|half| half.map(|bytes| bytes >> 20)));
    assert!(second[1] < first[1] + slack && second[1] < 300 << 20, "{first:?} {second:?}");
    assert_eq!(sum.get(0)?, 3000);
    Ok(())
}

fn memory_stays_level_when_the_host_never_waits() -> Result<()> {
    scenario("level").args(["1000", "65536"]).env("FALX_OFF", "all").succeeds();
    // The optimiser's code, schedules and graphs are bounded, but may still be on their way.
    scenario("level").args(["1000", "16000000"]).succeeds();
    scenario("level").args(["262144", "65536"]).env("FALX_DEVICE", "check").succeeds();
    Ok(())
}
