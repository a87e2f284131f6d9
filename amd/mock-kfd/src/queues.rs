//! The GPU's command processor: a thread that takes HSA's packets from each queue in turn.

use std::sync::atomic::{AtomicI64, AtomicU8, AtomicU64, Ordering::SeqCst};
use std::sync::{Condvar, LazyLock, Mutex, MutexGuard, Once};
use std::time::{Duration, Instant};
use std::{env, process, thread};

use falx_amd_emulator::Gpu;

const PACKET_SIZE: u64 = 64;
const VENDOR: u8 = 0;
const INVALID: u8 = 1;
const DISPATCH: u8 = 2;
const BARRIER_AND: u8 = 3;
const BARRIER_OR: u8 = 5;
/// The vendor's packet that waits for a signal to have some value. The others here only flush caches.
const BARRIER_VALUE: u64 = 2;

/// A doorbell is a plain store, so the thread has to keep looking.
const PAUSE: Duration = Duration::from_micros(100);

pub static GPU: LazyLock<Mutex<Gpu>> = LazyLock::new(|| {
    let gpu = env::var("MOCK_KFD_GPU").unwrap_or_default().parse().and_then(Gpu::new);
    Mutex::new(gpu.unwrap_or_else(|problem| fail(&problem)))
});
static QUEUES: Mutex<Vec<Option<Queue>>> = Mutex::new(Vec::new());
static NEWS: (Mutex<()>, Condvar) = (Mutex::new(()), Condvar::new());

/// The runtime, too, aborts the process when a GPU faults.
fn fail(problem: &str) -> ! {
    eprintln!("the emulated GPU failed: {problem}");
    process::abort()
}

pub fn gpu() -> MutexGuard<'static, Gpu> {
    GPU.lock().unwrap_or_else(|_| fail("the emulator panicked"))
}

fn queues() -> MutexGuard<'static, Vec<Option<Queue>>> {
    QUEUES.lock().unwrap_or_else(|_| fail("the emulator panicked"))
}

/// The GPU's clock, in nanoseconds.
pub fn now() -> u64 {
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    START.elapsed().as_nanos() as u64 + 1
}

/// Returns when a packet is done or an event is set, or soon anyway.
pub fn wait_for_news() {
    drop(NEWS.0.lock().map(|guard| NEWS.1.wait_timeout(guard, 10 * PAUSE)));
}

pub fn announce() {
    NEWS.1.notify_all();
}

/// The addresses of a ring of packets, and its size in bytes.
pub struct Queue {
    pub ring: u64,
    pub size: u64,
    pub write_index: u64,
    pub read_index: u64,
}

/// Starts serving a queue, and gives its id.
///
/// # Safety
///
/// Its memory, and the signals that its packets name, are valid until it is removed.
pub unsafe fn add(queue: Queue) -> u32 {
    static START: Once = Once::new();
    START.call_once(|| drop(thread::spawn(|| std::panic::catch_unwind(serve).map_err(|_| fail("it panicked")))));
    let mut queues = queues();
    queues.push(Some(queue));
    queues.len() as u32 - 1
}

pub fn remove(id: u32) {
    queues().get_mut(id as usize).map(Option::take);
}

fn serve() {
    loop {
        // SAFETY: the promise of `add`.
        let done = queues().iter().flatten().filter(|queue| unsafe { queue.step() }).count();
        if done == 0 { thread::sleep(PAUSE) } else { announce() }
    }
}

/// An `amd_signal_t`.
#[repr(C)]
struct Signal {
    kind: i64,
    value: AtomicI64,
    event: [u64; 2],
    started: AtomicU64,
    ended: AtomicU64,
}

impl Queue {
    /// Carries out the next packet, unless there is none or it has to wait.
    ///
    /// # Safety
    ///
    /// As for [`add`].
    unsafe fn step(&self) -> bool {
        // SAFETY: the caller's promise. The runtime writes a packet's type last, and then leaves the packet alone.
        unsafe {
            let [read, written] = [self.read_index, self.write_index].map(|it| AtomicU64::from_ptr(it as _));
            let address = self.ring + read.load(SeqCst) * PACKET_SIZE % self.size;
            let kind = AtomicU8::from_ptr(address as _);
            if read.load(SeqCst) >= written.load(SeqCst) || kind.load(SeqCst) == INVALID {
                return false;
            }
            let (packet, started) = (*(address as *const [u64; 8]), now());
            let signal = |handle: u64| (handle as *const Signal).as_ref();
            let awaited = || packet[1..6].iter().filter_map(|&handle| signal(handle)).map(|it| it.value.load(SeqCst));
            let is_done = match kind.load(SeqCst) {
                DISPATCH => gpu().dispatch(address).map_or_else(|problem| fail(&problem), |()| true),
                BARRIER_AND => awaited().all(|value| value == 0),
                BARRIER_OR => awaited().any(|value| value == 0),
                VENDOR if packet[0] >> 16 & 0xff == BARRIER_VALUE => signal(packet[1]).is_none_or(|signal| {
                    let (found, wanted) = (signal.value.load(SeqCst) & packet[3] as i64, packet[2] as i64);
                    [found == wanted, found != wanted, found < wanted, found >= wanted][packet[4] as usize & 3]
                }),
                VENDOR => true,
                other => fail(&format!("a packet has type {other}")),
            };
            if is_done {
                kind.store(INVALID, SeqCst);
                read.fetch_add(1, SeqCst);
                if let Some(signal) = signal(packet[7]) {
                    signal.started.store(started, SeqCst);
                    signal.ended.store(now(), SeqCst);
                    signal.value.fetch_sub(1, SeqCst);
                }
            }
            is_done
        }
    }
}
