//! Awaiting an event on any executor.
//!
//! One thread polls the events that are being awaited. A driver's callback would hold up its stream, and a blocked thread
//! could watch only one.

use std::{
    mem,
    pin::Pin,
    sync::{Arc, Condvar, Mutex, PoisonError, Weak},
    task::{Context, Poll, Waker},
    thread,
    time::Duration,
};

use crate::{
    Event, Result,
    jobs::{guard_exit, holding_off_exit},
    lock,
};

/// The pause between polls grows from the first to the second for as long as nothing happens.
const PAUSES: [Duration; 2] = [Duration::from_micros(20), Duration::from_millis(1)];

/// What `event.await` polls.
#[derive(Debug)]
pub struct EventFuture {
    event: Event,
    /// Shared with the watcher, from the first poll.
    waker: Option<Arc<Mutex<Waker>>>,
}

struct Watched {
    /// Those that the watcher has not taken yet.
    new: Vec<(Event, Weak<Mutex<Waker>>)>,
    has_watcher: bool,
}

static WATCHED: Mutex<Watched> = Mutex::new(Watched { new: Vec::new(), has_watcher: false });
static NEWS: Condvar = Condvar::new();

impl IntoFuture for Event {
    type Output = Result<()>;
    type IntoFuture = EventFuture;

    fn into_future(self) -> EventFuture {
        EventFuture { event: self, waker: None }
    }
}

impl Future for EventFuture {
    type Output = Result<()>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<Result<()>> {
        // The waker is in place before the event is looked at, so that no wake is lost between the two.
        if let Some(waker) = &self.waker {
            lock(waker).clone_from(context.waker());
        }
        if self.event.is_over() {
            return Poll::Ready(self.event.wait());
        }
        if self.waker.is_none() {
            let (waker, mut watched) = (Arc::new(Mutex::new(context.waker().clone())), lock(&WATCHED));
            watched.has_watcher =
                watched.has_watcher || thread::Builder::new().name("falx-watcher".into()).spawn(watch).is_ok();
            if watched.has_watcher {
                watched.new.push((self.event.clone(), Arc::downgrade(&waker)));
                self.waker = Some(waker);
                NEWS.notify_one();
            } else {
                drop(watched);
                context.waker().wake_by_ref();
            }
        }
        Poll::Pending
    }
}

fn watch() {
    guard_exit();
    let (mut events, mut pause) = (Vec::new(), PAUSES[0]);
    loop {
        let patience = if events.is_empty() { Duration::MAX } else { pause };
        let woken = NEWS.wait_timeout_while(lock(&WATCHED), patience, |watched| watched.new.is_empty());
        let new = mem::take(&mut woken.unwrap_or_else(PoisonError::into_inner).0.new);
        pause = if new.is_empty() { (pause * 5 / 4).min(PAUSES[1]) } else { PAUSES[0] };
        events.extend(new);
        let is_finished = |(event, waker): &mut (Event, Weak<_>)| waker.strong_count() == 0 || event.is_over();
        let finished: Vec<_> = holding_off_exit(|| events.extract_if(.., is_finished).collect());
        for waker in finished.into_iter().filter_map(|(_, waker)| waker.upgrade()) {
            let waker = lock(&waker).clone();
            // One executor's panic must not leave the others' events unwatched.
            _ = std::panic::catch_unwind(|| waker.wake());
        }
    }
}
