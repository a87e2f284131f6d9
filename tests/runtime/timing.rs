//! Times on events, timers and spans. Only the order of times is checked.

use std::{
    fmt::Debug,
    sync::{Arc, Mutex},
};

use falx::{Result, Timer, prelude::*};
use libtest_mimic::Trial;
use tracing::{
    Metadata, Subscriber,
    field::Field,
    span::{Attributes, Id, Record},
};

use crate::support::{Outcome, Scenario, assert_says, compiles, increment, scenario, trials};

pub const SCENARIOS: &[Scenario] = &[("trace", trace)];

pub fn trials() -> Vec<Trial> {
    trials![timed_work_has_its_times_in_order, a_timer_covers_the_work_between_start_and_stop, spans_name_the_work]
}

#[kernel]
fn total(i: usize, data: &[u32], sum: &mut Reducer<u32, falx::operators::Plus>) {
    *sum += data[i];
}

fn timed_work_has_its_times_in_order() -> Result<()> {
    let (queue, len) = (Queue::new()?, if compiles() { 1 << 18 } else { 1 << 8 });
    let (timed, mut data, mut copy, mut sum) =
        (queue.timed(), Buffer::zeroed(len), Buffer::zeroed(len), Buffer::zeroed(1));
    let events = [
        timed.parallel_for(len, increment(&mut data))?,
        timed.copy(&data, &mut copy)?,
        timed.parallel_for(len, total(&copy, &mut sum))?,
    ];
    let timings = events.iter().map(Event::timing).collect::<Result<Vec<_>>>()?;
    // A driver's clock resolves half a microsecond.
    let in_order = |pair: &[falx::Timing]| pair[0].end <= pair[1].start + std::time::Duration::from_micros(1);
    assert!(timings.iter().all(|it| it.start < it.end) && timings.windows(2).all(in_order), "{timings:?}");
    assert_eq!((events[0].timing()?, sum.get(0)?), (timings[0], len as u32));
    timed.host_task(&data, |_| Ok(()))?.timing()?;

    assert_says(queue.parallel_for(1, increment(&mut data))?.timing().unwrap_err(), &["not timed", "queue.timed()"]);
    assert_says(timed.parallel_for(2, increment(&mut sum))?.timing().unwrap_err(), &["the len is 1"]);
    Ok(())
}

fn a_timer_covers_the_work_between_start_and_stop() -> Result<()> {
    let (queue, len) = (Queue::new()?, if compiles() { 1 << 20 } else { 1 << 8 });
    let (mut on_device, mut on_host) = (Timer::on(&queue), Timer::host());
    let mut buffers = [(); 3].map(|()| Buffer::zeroed(len));
    on_host.start()?;
    on_device.start()?;
    let events = buffers.each_mut().map(|data| queue.timed().parallel_for(len, increment(data)).unwrap());
    let (device_time, host_time) = (on_device.stop()?, on_host.stop()?);
    assert!(events.iter().all(|event| event.is_over() && event.timing().unwrap().duration() <= device_time));
    assert!(device_time <= host_time);
    assert_says(on_device.stop().unwrap_err(), &["not started"]);

    on_device.start()?;
    queue.parallel_for(len + 1, increment(&mut buffers[0]))?;
    assert_says(on_device.stop().unwrap_err(), &["`increment` panicked"]);
    Ok(())
}

/// Each span's name and fields, as a line.
#[derive(Clone, Default)]
struct Spans(Arc<Mutex<Vec<String>>>);

impl Subscriber for Spans {
    fn enabled(&self, _: &Metadata) -> bool {
        true
    }

    fn new_span(&self, span: &Attributes) -> Id {
        self.0.lock().unwrap().push(span.metadata().name().to_owned());
        let id = Id::from_u64(self.0.lock().unwrap().len() as u64);
        self.record(&id, &Record::new(span.values()));
        id
    }

    fn record(&self, id: &Id, values: &Record) {
        let line = &mut self.0.lock().unwrap()[id.into_u64() as usize - 1];
        values.record(&mut |field: &Field, value: &dyn Debug| *line += &format!(" {field}={value:?}"));
    }

    fn record_follows_from(&self, _: &Id, _: &Id) {}
    fn event(&self, _: &tracing::Event) {}
    fn enter(&self, _: &Id) {}
    fn exit(&self, _: &Id) {}
}

/// How many spans of this name some work enters on this thread. It needs a process of its own.
pub fn count_spans(name: &str, work: impl FnOnce() -> Result<()>) -> Result<usize> {
    let spans = Spans::default();
    tracing::subscriber::with_default(spans.clone(), work)?;
    Ok(spans.0.lock().unwrap().iter().filter(|line| line.starts_with(name)).count())
}

fn trace(_: &[String]) -> Result<()> {
    let (queue, spans, mut data) = (Queue::new()?, Spans::default(), Buffer::from([1; 5]));
    tracing::subscriber::with_default(spans.clone(), || {
        (0..2).try_for_each(|_| queue.parallel_for(5, increment(&mut data)).map(drop))?;
        data.get(0)
    })?;
    println!("{}", spans.0.lock().unwrap().join("\n"));
    Ok(())
}

/// In a process of its own, since `tracing` remembers for all threads whether a span is wanted.
fn spans_name_the_work() -> Result<()> {
    let expected = [
        r#"compile device="Falx's checking interpreter" kernel="increment""#,
        r#"launch kernel="increment" items=5"#,
        "copy direction=ToDevice bytes=20",
        r#"launch kernel="increment" items=5"#,
        "copy direction=ToHost bytes=4",
    ];
    assert_eq!(Vec::from_iter(scenario("trace").env("FALX_DEVICE", "check").succeeds().lines()), expected);

    let cache = tempfile::tempdir().unwrap();
    let mut on_the_cpu = scenario("trace");
    on_the_cpu.env("FALX_DEVICE", "cpu").env("FALX_CACHE_DIR", cache.path()).env_remove("FALX_CACHE_SIZE");
    assert_eq!([(); 2].map(|()| on_the_cpu.succeeds().contains("cached=true")), [false, true]);
    Ok(())
}
