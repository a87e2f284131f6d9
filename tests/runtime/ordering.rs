//! Events, host tasks and awaiting.

use std::{
    error::Error as _,
    num::ParseIntError,
    panic,
    pin::pin,
    sync::{
        Arc, Barrier,
        atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst},
        mpsc::{self, Sender},
    },
    task::{Context, Poll, Wake},
    thread,
};

use falx::{ErrorKind, Result, prelude::*};
use libtest_mimic::Trial;

use crate::support::{add_into, assert_says, increment, trials};

pub fn trials() -> Vec<Trial> {
    trials![
        a_host_task_runs_between_kernels,
        submitting_behind_a_host_task_does_not_block,
        independent_host_tasks_run_side_by_side,
        a_failed_host_task_fails_what_depends_on_it,
        a_host_task_can_submit_but_not_wait_for_its_queue,
        work_follows_an_event_and_takes_its_failure,
        an_event_wakes_whoever_awaits_it,
        few_jobs_pile_up_behind_slow_host_tasks,
        host_tasks_keep_few_dropped_buffers_alive,
        any_number_of_host_tasks_can_wait_for_their_own_work,
        a_tasks_error_may_own_a_buffer,
        a_failed_upload_leaves_no_old_elements_to_read,
        a_scope_keeps_the_results_beside_a_failure,
    ]
}

/// A host task that holds a buffer until the sender is dropped.
pub fn hold(queue: &Queue, buffer: &mut Buffer<u32>) -> Result<(Sender<()>, Event)> {
    let (open, gate) = mpsc::channel();
    let event = queue.host_task(buffer, move |_| {
        _ = gate.recv();
        Ok(())
    })?;
    Ok((open, event))
}

fn a_host_task_runs_between_kernels() -> Result<()> {
    let (queue, mut a, mut b) = (Queue::new()?, Buffer::from([1, 2, 3]), Buffer::zeroed(3));
    queue.parallel_for(3, increment(&mut a))?;
    queue.host_task((&a.slice(1..)?, &mut b), |(a, b)| {
        b.fill(a.iter().sum());
        Ok(())
    })?;
    queue.parallel_for(3, add_into(&b, &mut a))?;
    drop(b);
    assert_eq!(a.to_vec()?, [9, 10, 11]);
    queue.wait()
}

fn submitting_behind_a_host_task_does_not_block() -> Result<()> {
    #[kernel]
    fn total(i: usize, data: &[u32], sum: &mut Reducer<u32, falx::operators::Plus>) {
        *sum += data[i];
    }
    let (queue, cpu) = (Queue::new()?, Queue::on(Device::cpu()?));
    let [mut held, mut copy, mut free, mut sum] = [4, 4, 4, 1].map(Buffer::zeroed);
    let (open, task) = hold(&queue, &mut held)?;
    let later = [
        queue.parallel_for(4, increment(&mut held))?,
        cpu.parallel_for(4, increment(&mut held))?,
        queue.copy(&held, &mut copy)?,
        queue.fill(&mut held, 7)?,
        queue.parallel_for(4, total(&copy, &mut sum))?,
    ];
    queue.parallel_for(4, increment(&mut free))?.wait()?;
    assert!(free.to_vec()? == [1; 4] && !task.is_over() && !later.iter().any(Event::is_over));
    drop(open);
    assert_eq!((sum.get(0)?, held.to_vec()?), (8, vec![7; 4]));
    queue.wait().and(cpu.wait())?;
    assert!(later.iter().all(Event::is_over));
    Ok(())
}

/// Each waits for the others, so the test hangs unless they overlap.
fn independent_host_tasks_run_side_by_side() -> Result<()> {
    let (queue, input, mut output) = (Queue::new()?, Buffer::from([5_u32]), Buffer::zeroed(6));
    let all_running = Arc::new(Barrier::new(6));
    for index in 0..6 {
        let all_running = all_running.clone();
        queue.host_task((&input, &mut output.slice_mut(index..=index)?), move |(input, output)| {
            all_running.wait();
            output[0] = input[0] + index as u32;
            Ok(())
        })?;
    }
    assert_eq!(output.to_vec()?, [5, 6, 7, 8, 9, 10]);
    Ok(())
}

fn a_failed_host_task_fails_what_depends_on_it() -> Result<()> {
    let (queue, mut first, mut second) = (Queue::new()?, Buffer::zeroed(1), Buffer::zeroed(1));
    queue.host_task(&mut first, |first| {
        first[0] = "many".parse()?;
        Ok(())
    })?;
    queue.parallel_for(1, add_into(&first, &mut second))?;
    let skipped = queue.host_task(&second, |_| std::process::abort())?;
    let error = queue.wait().unwrap_err();
    assert!(error.kind() == ErrorKind::Task && error.source().unwrap().is::<ParseIntError>());
    assert_says(skipped.wait().unwrap_err(), &["a host task failed: invalid digit", "an earlier launch or task"]);

    let panicked = queue.host_task(&mut first.write_only(), |_| panic::resume_unwind(Box::new("on purpose")))?;
    assert_eq!(panicked.wait().unwrap_err().to_string(), "a host task panicked: on purpose");
    assert!(first.to_vec().is_err() && second.to_vec().is_err());
    queue.wait()
}

fn a_host_task_can_submit_but_not_wait_for_its_queue() -> Result<()> {
    let (queue, mut out) = (Queue::new()?, Buffer::zeroed(1));
    let own_queue = queue.clone();
    queue.host_task(&mut out, move |out| {
        let mut inner = Buffer::from([41]);
        own_queue.parallel_for(1, increment(&mut inner))?.wait()?;
        assert_says(own_queue.wait().unwrap_err(), &["cannot wait for its own queue"]);
        out[0] = inner.get(0)?;
        Ok(())
    })?;
    assert_eq!(out.get(0)?, 42);
    Ok(())
}

fn work_follows_an_event_and_takes_its_failure() -> Result<()> {
    let queues = [Queue::new()?, Queue::on(Device::cpu()?), Queue::on(Device::check(16)?)];
    for (first, second) in queues.iter().flat_map(|first| queues.iter().map(move |second| (first, second))) {
        let [mut a, mut b, mut c] = [(); 3].map(|()| Buffer::zeroed(1));
        let (open, _) = hold(first, &mut a)?;
        let earlier = first.parallel_for(1, increment(&mut a))?;
        let later = second.after(&earlier).parallel_for(1, increment(&mut b))?;
        let saw_it_over = Arc::new(AtomicBool::new(false));
        let (seen, earlier) = (saw_it_over.clone(), earlier.clone());
        let last = first.after(&later).host_task((), move |()| {
            seen.store(earlier.is_over(), SeqCst);
            Ok(())
        })?;
        assert!(!later.is_over());
        drop(open);
        last.wait()?;
        assert!(saw_it_over.load(SeqCst) && b.get(0)? == 1);

        let failed = first.parallel_for(2, increment(&mut a))?;
        let doomed = second.after(&last).after(&failed);
        let events = [doomed.parallel_for(1, increment(&mut b))?, doomed.parallel_for(0, increment(&mut c))?];
        assert!(events.iter().all(|event| event.wait().is_err()) && b.get(0).is_err());
        assert!(doomed.upload(&[1], &mut c).is_err());
    }
    Ok(())
}

/// An executor that sleeps until it is woken, and calls `when_pending` before each sleep.
pub fn block_on<F: IntoFuture>(future: F, mut when_pending: impl FnMut()) -> F::Output {
    struct Signal(Sender<()>);
    impl Wake for Signal {
        fn wake(self: Arc<Self>) {
            _ = self.0.send(());
        }
    }
    let mut future = pin!(future.into_future());
    loop {
        // A new waker for each poll, as when a task moves between executors.
        let (wake, woken) = mpsc::channel();
        let waker = Arc::new(Signal(wake)).into();
        match future.as_mut().poll(&mut Context::from_waker(&waker)) {
            Poll::Ready(output) => return output,
            Poll::Pending => when_pending(),
        }
        woken.recv().unwrap();
    }
}

fn an_event_wakes_whoever_awaits_it() -> Result<()> {
    let (queue, mut data) = (Queue::new()?, Buffer::zeroed(2));
    let mut open = Some(hold(&queue, &mut data)?.0);
    let task = async {
        queue.parallel_for(2, increment(&mut data))?.await?;
        let sum = data.to_vec()?;
        Ok::<_, falx::Error>((sum, queue.parallel_for(3, increment(&mut data))?.await))
    };
    let (sum, overrun) = thread::scope(|scope| scope.spawn(|| block_on(task, || open = None)).join().unwrap())?;
    assert!(open.is_none() && sum == [1, 1]);
    assert_says(overrun.unwrap_err(), &["the len is 2"]);
    Ok(())
}

fn few_jobs_pile_up_behind_slow_host_tasks() -> Result<()> {
    let (queue, mut data, done) = (Queue::new()?, Buffer::zeroed(1), Arc::new(AtomicUsize::new(0)));
    for submitted in 1..=5000 {
        let counter = done.clone();
        queue.host_task(&mut data, move |data: &mut [u32]| {
            thread::sleep(std::time::Duration::from_micros(20));
            data[0] = counter.fetch_add(1, SeqCst) as u32;
            Ok(())
        })?;
        assert!(submitted - done.load(SeqCst) <= 1024);
    }
    assert_eq!(data.get(0)?, 4999);
    Ok(())
}

fn host_tasks_keep_few_dropped_buffers_alive() -> Result<()> {
    let (queue, mut order, done) = (Queue::new()?, Buffer::<u32>::zeroed(1), Arc::new(AtomicUsize::new(0)));
    for submitted in 0..12 {
        let (large, done_too) = (Buffer::<u8>::zeroed(100 << 20), done.clone());
        queue.host_task((&large, &mut order), move |_| {
            thread::sleep(std::time::Duration::from_millis(5));
            done_too.fetch_add(1, SeqCst);
            Ok(())
        })?;
        assert!(submitted - done.load(SeqCst).min(submitted) <= 2);
    }
    queue.wait()
}

fn any_number_of_host_tasks_can_wait_for_their_own_work() -> Result<()> {
    let (queue, done) = (Queue::new()?, Arc::new(AtomicUsize::new(0)));
    // Each task waits for the next, so all are on threads at once.
    fn nest(queue: Queue, depth: usize, done: Arc<AtomicUsize>) -> Result<()> {
        if depth > 0 {
            let (inner, done) = (queue.clone(), done.clone());
            queue.host_task((), move |()| Ok(nest(inner, depth - 1, done)?))?.wait()?;
        }
        done.fetch_add(1, SeqCst);
        Ok(())
    }
    nest(queue, 100, done.clone())?;
    assert_eq!(done.load(SeqCst), 101);
    Ok(())
}

fn a_tasks_error_may_own_a_buffer() -> Result<()> {
    let (queue, mut output, mut sent) = (Queue::new()?, Buffer::<u32>::zeroed(4), Buffer::<u32>::zeroed(4));
    queue.fill(&mut output, 1)?;
    queue.fill(&mut sent, 2)?.wait()?;
    let sender = mpsc::channel().0;
    queue.host_task(&mut output, move |_| Ok(sender.send(sent)?))?;
    assert_says(queue.wait().unwrap_err(), &["closed channel"]);
    drop(output);
    Ok(())
}

fn a_failed_upload_leaves_no_old_elements_to_read() -> Result<()> {
    let (queue, mut first, mut second) = (Queue::new()?, Buffer::from([5_u32]), Buffer::from([5_u32]));
    let doomed = queue.after(&queue.host_task((), |()| Err("no input".into()))?);
    assert!(doomed.upload(&[1], &mut first).is_err() && doomed.read_from(&[1; 4][..], &mut second).is_err());
    [first, second].iter().for_each(|buffer| assert_says(buffer.to_vec().unwrap_err(), &["no input"]));
    Ok(())
}

fn a_scope_keeps_the_results_beside_a_failure() -> Result<()> {
    let (queue, mut data) = (Queue::new()?, [1_u32; 8]);
    let outcome = falx::scope(|scope| {
        let mut whole = scope.borrow_mut(&mut data);
        let (mut healthy, mut failed) = whole.split_at_mut(4)?;
        queue.parallel_for(4, increment(&mut healthy))?;
        queue.host_task(&mut failed, |_| Err("no input".into())).map(drop)
    });
    assert_says(outcome.unwrap_err(), &["no input"]);
    assert_eq!(data[..4], [2; 4]);
    Ok(())
}
