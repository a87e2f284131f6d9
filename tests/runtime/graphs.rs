//! A repeating run of small launches becomes a graph by itself: on a GPU that has graphs, and over the mock driver.

use std::thread;

use falx::{
    DeviceKind, Result,
    jit::{Pass, Settings},
    prelude::*,
};
use libtest_mimic::Trial;

use crate::{
    fusion::{notes, started},
    mock::{Mock, mock_runs},
    support::{Outcome, Scenario, add_into, assert_says, cuda_runs, trials},
};

pub const SCENARIOS: &[Scenario] = &[("graphs", all_on_the_best_device)];

pub fn trials() -> Vec<Trial> {
    let real = trials![if cuda_runs() => runs_become_graphs_on_a_real_gpu];
    let mocked = trials![if mock_runs() => runs_become_graphs_over_the_mock, a_refused_capture_leaves_single_launches];
    real.into_iter().chain(mocked).collect()
}

fn runs_become_graphs_on_a_real_gpu() -> Result<()> {
    all(&Queue::on(Device::cuda(0)?))
}

fn runs_become_graphs_over_the_mock() -> Result<()> {
    let mock = Mock::build(&[]);
    ["12000", "12030"].into_iter().for_each(|it| _ = mock.scenario("graphs").env("MOCK_VERSION", it).succeeds());
    Ok(())
}

fn a_refused_capture_leaves_single_launches() -> Result<()> {
    let mock = Mock::build(&[]);
    for call in ["cuStreamBeginCapture", "cuGraphInstantiateWithFlags"] {
        assert_says(mock.scenario("graphs").env("MOCK_FAIL", call).succeeds(), &["injected"]);
    }
    Ok(())
}

fn all_on_the_best_device(_: &[String]) -> Result<()> {
    all(&Queue::new()?)
}

fn all(queue: &Queue) -> Result<()> {
    ping_pong(queue)?;
    a_short_run_between_reads(queue)?;
    a_panic_in_the_middle(queue)?;
    thread::scope(|scope| [(); 3].map(|()| scope.spawn(|| ping_pong(queue))).map(|it| it.join().unwrap()))
        .into_iter()
        .collect::<Result<()>>()?;
    if queue.device().kind() == DeviceKind::Cuda {
        changing_arguments(queue)?;
    }
    assert_says(notes("add_into"), &["graphs: runs in a graph"]);
    Ok(())
}

/// Repeats work until it starts a graph. On a busy machine, a batch can be cut anywhere.
fn until_a_graph(mut work: impl FnMut() -> Result<()>) -> Result<()> {
    let settings = Settings::new().without(Pass::Fuse).without(Pass::Specialize).without(Pass::Tune);
    let mut graphs = 0;
    for _ in 0..20_000 {
        graphs += started(settings, &mut work)?.iter().filter(|it| it.starts_with("graph")).count();
        if graphs >= 3 {
            return Ok(());
        }
    }
    panic!("no graph was made:\n{}", notes("add_into"));
}

/// Two buffers that are added to each other in turn, and what they should hold.
struct Fibonacci([Buffer<u32>; 2], [u32; 2]);

impl Fibonacci {
    fn new() -> Self {
        Self([Buffer::from([1; 4]), Buffer::zeroed(4)], [1, 0])
    }

    fn step(&mut self, queue: &Queue, items: usize) -> Result<Event> {
        let Self([a, b], [x, y]) = self;
        let event = queue.parallel_for(items, add_into(a, b));
        (*x, *y) = (y.wrapping_add(*x), *x);
        self.0.swap(0, 1);
        event
    }

    fn check(&self) -> Result<()> {
        assert_eq!([self.0[0].get(0)?, self.0[1].get(0)?], self.1);
        Ok(())
    }
}

/// The pattern breaks off at an odd length, so that each round starts with the other buffer.
fn ping_pong(queue: &Queue) -> Result<()> {
    let mut numbers = Fibonacci::new();
    until_a_graph(|| (0..301).try_for_each(|_| numbers.step(queue, 4).map(drop)).and_then(|()| numbers.check()))
}

fn a_short_run_between_reads(queue: &Queue) -> Result<()> {
    let mut numbers = Fibonacci::new();
    until_a_graph(|| (0..6).try_for_each(|_| numbers.step(queue, 4).map(drop)).and_then(|()| numbers.check()))
}

fn changing_arguments(queue: &Queue) -> Result<()> {
    let (mut numbers, mut rng) = (Fibonacci::new(), fastrand::Rng::with_seed(3));
    until_a_graph(|| {
        (0..20).try_for_each(|_| numbers.step(queue, rng.usize(1..=4)).map(drop)).and_then(|()| numbers.check())
    })
}

/// Of two runs that take turns, only one fails, and only from the launch that panics.
fn a_panic_in_the_middle(queue: &Queue) -> Result<()> {
    let [mut healthy, mut failing] = [(); 2].map(|()| Fibonacci::new());
    until_a_graph(|| {
        failing.0.iter_mut().for_each(|it| _ = it.clear_failure());
        let mut events = Vec::new();
        for step in 0..8 {
            events.push((healthy.step(queue, 4)?, failing.step(queue, if step == 5 { 5 } else { 4 })?));
        }
        for (step, (healthy, failing)) in events.into_iter().enumerate() {
            healthy.wait()?;
            let error =
                failing.wait().err().map(|it| (it.item().map(<[_]>::to_vec), it.to_string().contains("earlier")));
            assert_eq!(error, (step >= 5).then(|| (Some(vec![4]), step > 5)));
        }
        assert!(failing.0.iter().all(|it| it.get(0).is_err()));
        healthy.check()
    })
}
