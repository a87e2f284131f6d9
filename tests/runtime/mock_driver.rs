//! A stand-in for `libcuda.so.1`, which `driver.rs` builds on its own.
//!
//! It has two GPUs that share 64 MiB. Pinned memory counts toward that, and so does a byte for each graph, so that any
//! leak shows. Every kernel is `add_into`. Queued work runs as late as it may, so that a missing wait gives a wrong
//! answer, and it aborts on memory that is not allocated.
//!
//! - `MOCK_VERSION`: what `cuDriverGetVersion` gives.
//! - `MOCK_FAIL`: a function whose first call fails, the number of the one call that does, or `N..` for all from there on.
//!   The first to fail prints `injected` and its name.
//! - `MOCK_TRACE`: prefixes, between commas, of the functions whose calls are printed. `ran` prints each kernel's range
//!   as it runs.
#![allow(non_snake_case, unsafe_op_in_unsafe_fn)]

use std::{
    cell::Cell,
    collections::{BTreeMap, VecDeque},
    env,
    ffi::c_char,
    ptr, slice,
    sync::{LazyLock, Mutex},
};

const MEMORY: usize = 64 << 20;
const MACHINE_CODE: &[u8; 8] = b"machine!";
const NOT_READY: u32 = 600;

static FAIL: LazyLock<String> = LazyLock::new(|| env::var("MOCK_FAIL").unwrap_or_default());
static TRACE: LazyLock<String> = LazyLock::new(|| env::var("MOCK_TRACE").unwrap_or_default());

#[derive(Clone)]
enum Work {
    Set {
        to: usize,
        unit: Vec<u8>,
        count: usize,
    },
    /// `device` has those of the two addresses that must be the driver's.
    Copy {
        from: usize,
        to: usize,
        size: usize,
        device: Vec<usize>,
    },
    Kernel([usize; 16]),
    /// A stream, and how much of its work comes first.
    Follow(usize, usize),
}

#[derive(Default)]
struct Stream {
    context: usize,
    waiting: VecDeque<Work>,
    done: usize,
    captured: Option<Vec<Work>>,
}

#[derive(Clone, Copy, Default)]
struct Event {
    stream: usize,
    /// How much of the stream's work is before it.
    place: usize,
    was_queried: bool,
}

/// A handle is an index plus one. A context's is its GPU's number plus one.
#[derive(Default)]
struct Driver {
    calls: usize,
    has_failed: bool,
    /// Sizes by address.
    allocations: BTreeMap<usize, usize>,
    streams: Vec<Stream>,
    events: Vec<Event>,
    graphs: BTreeMap<usize, Vec<Work>>,
}

static DRIVER: Mutex<Option<Driver>> = Mutex::new(None);
thread_local!(static CONTEXTS: Cell<[usize; 2]> = const { Cell::new([0; 2]) });

fn trace(name: &str, detail: impl FnOnce() -> String) {
    if !TRACE.is_empty() && TRACE.split(',').any(|prefix| name.starts_with(prefix)) {
        println!("{name}{}", detail());
    }
}

impl Driver {
    fn fails(&mut self, function: &str, detail: impl FnOnce() -> String) -> bool {
        let function = function.trim_end_matches("_v2").trim_end_matches("Async");
        trace(function, detail);
        self.calls += 1;
        let fails = match FAIL.strip_suffix("..") {
            Some(first) => self.calls > first.parse().unwrap() && !function.starts_with("cuGetError"),
            None => !self.has_failed && (*FAIL == function || FAIL.parse() == Ok(self.calls - 1)),
        };
        if fails && !std::mem::replace(&mut self.has_failed, true) {
            println!("injected {function}");
        }
        if fails && function.ends_with("Synchronize") {
            // A real driver runs nothing more after a wait has failed.
            (1..=self.streams.len()).for_each(|stream| self.run(stream, usize::MAX));
        }
        fails
    }

    fn queue(&mut self, stream: usize, work: Work) {
        let stream = &mut self.streams[stream - 1];
        assert_eq!(CONTEXTS.get()[0], stream.context, "the stream's context is not current");
        match &mut stream.captured {
            Some(captured) => captured.push(work),
            None => stream.waiting.push_back(work),
        }
        assert!(stream.waiting.len() <= 4000, "the queue grows without bound");
    }

    fn run(&mut self, stream: usize, until: usize) {
        while self.streams[stream - 1].done < until
            && let Some(work) = self.streams[stream - 1].waiting.pop_front()
        {
            // SAFETY: the driver's memory is checked, and the rest is as safe as a real driver makes it.
            unsafe { self.perform(work) };
            self.streams[stream - 1].done += 1;
        }
    }

    unsafe fn perform(&mut self, work: Work) {
        match work {
            Work::Set { to, unit, count } => {
                self.check(to, unit.len() * count);
                (to as *mut u8).copy_from(unit.repeat(count).as_ptr(), unit.len() * count);
            }
            Work::Copy { from, to, size, device } => {
                device.into_iter().for_each(|address| self.check(address, size));
                ptr::copy_nonoverlapping(from as *const u8, to as *mut u8, size);
            }
            Work::Kernel([_, _, items, _, _, _, serial, _, panic, _, _, _, source, source_len, target, target_len]) => {
                trace("ran", || format!(" {items}"));
                [(source, 4 * source_len), (target, 4 * target_len), (panic, 56)]
                    .into_iter()
                    .for_each(|(at, size)| self.check(at, size));
                let len = source_len.min(target_len);
                let source = slice::from_raw_parts(source as *const u32, items.min(len));
                for (i, addend) in source.iter().enumerate() {
                    *(target as *mut u32).add(i) = addend.wrapping_add(*(target as *mut u32).add(i));
                }
                if items > len {
                    *(panic as *mut [usize; 7]) = [serial, 0, 0, 0, len, len, len];
                }
            }
            Work::Follow(stream, place) => self.run(stream, place),
        }
    }

    fn check(&self, address: usize, size: usize) {
        let before = self.allocations.range(..=address).next_back();
        assert!(size == 0 || before.is_some_and(|(start, len)| address + size <= start + len), "a stray access");
    }

    fn reach(&mut self, event: usize) {
        let Event { stream, place, .. } = self.events[event - 1];
        self.run(stream, place);
    }

    fn free_bytes(&self) -> usize {
        MEMORY - self.allocations.values().sum::<usize>() - self.graphs.len()
    }

    /// Addresses are never used twice.
    unsafe fn allocate(&mut self, out: *mut usize, size: usize) -> u32 {
        if size > self.free_bytes() {
            return 2;
        }
        *out = (vec![0xa5_u8; size + 256].leak().as_mut_ptr() as usize).next_multiple_of(256);
        self.allocations.insert(*out, size);
        0
    }

    fn add_graph(&mut self, work: Vec<Work>) -> usize {
        self.graphs.insert(self.calls, work);
        self.calls
    }
}

/// Defines functions that succeed unless they `return` a code. What follows a `;` is shown in the trace.
macro_rules! functions {
    ($driver:ident: $(
        $(#[$cfg:meta])? $name:ident($($parameter:tt: $type:ty),* $(; $detail:ident)?) $body:block
    )*) => {$(
        $(#[$cfg])?
        #[unsafe(no_mangle)]
        #[allow(unreachable_code)]
        unsafe extern "C" fn $name($($parameter: $type),*) -> u32 {
            let mut driver = DRIVER.lock().unwrap();
            let $driver = driver.get_or_insert_default();
            if $driver.fails(stringify!($name), || String::new() $(+ &format!(" {}", $detail))?) {
                return 999;
            }
            $body;
            0
        }
    )*};
}
functions! { driver:
    cuDriverGetVersion(out: *mut i32) { *out = env::var("MOCK_VERSION").map_or(12_000, |it| it.parse().unwrap()) }
    cuGetErrorName(_: u32, out: *mut *const c_char) { *out = c"MOCK_ERROR".as_ptr() }
    cuGetErrorString(_: u32, out: *mut *const c_char) { *out = c"as the test asked".as_ptr() }
    cuInit(_: u32) {}
    cuDeviceGetCount(out: *mut i32) { *out = 2 }
    cuDeviceGet(out: *mut i32, index: i32) { *out = index }
    cuDeviceGetName(out: *mut u8, _: i32, _: i32) { out.copy_from(b"Mock GPU\0".as_ptr(), 9) }
    cuDeviceGetAttribute(out: *mut i32, attribute: u32, _: i32) {
        *out = match attribute { 75 => 9, 10 | 16 | 39 => 32, 1..=4 => 1024, 97 => 64 << 10, _ => 0 }
    }
    cuDeviceTotalMem_v2(out: *mut usize, _: i32) { *out = MEMORY }
    cuDevicePrimaryCtxRetain(out: *mut usize, device: i32; device) { *out = device as usize + 1 }
    cuCtxGetCurrent(out: *mut usize) { *out = CONTEXTS.get()[0] }
    cuCtxSetCurrent(context: usize) { CONTEXTS.set([context, 0]) }
    cuCtxPushCurrent_v2(context: usize) { CONTEXTS.set([context, CONTEXTS.get()[0]]) }
    cuCtxPopCurrent_v2(_: *mut usize) { CONTEXTS.set([CONTEXTS.get()[1], 0]) }

    cuStreamCreate(out: *mut usize, _: u32) {
        driver.streams.push(Stream { context: CONTEXTS.get()[0], ..Stream::default() });
        *out = driver.streams.len();
    }
    cuStreamSynchronize(stream: usize) { driver.run(stream, usize::MAX) }
    cuStreamWaitEvent(stream: usize, event: usize, _: u32) {
        driver.queue(stream, Work::Follow(driver.events[event - 1].stream, driver.events[event - 1].place))
    }
    cuEventCreate(out: *mut usize, _: u32) {
        driver.events.push(Event::default());
        assert!(driver.events.len() <= 4000, "events are made without bound");
        *out = driver.events.len();
    }
    cuEventRecord(event: usize, stream: usize) {
        let place = driver.streams[stream - 1].done + driver.streams[stream - 1].waiting.len();
        driver.events[event - 1] = Event { stream, place, was_queried: false };
    }
    cuEventQuery(event: usize) {
        if !std::mem::replace(&mut driver.events[event - 1].was_queried, true) {
            return NOT_READY;
        }
        driver.reach(event)
    }
    cuEventSynchronize(event: usize) { driver.reach(event) }
    cuEventElapsedTime(out: *mut f32, first: usize, second: usize) {
        let events = [first, second].map(|event| driver.events[event - 1]);
        if events.iter().any(|event| driver.streams[event.stream - 1].done < event.place) {
            return NOT_READY;
        }
        *out = events[1].place as f32 - events[0].place as f32
    }

    #[cfg(not(no_linker))]
    cuLinkCreate_v2(_: u32, _: usize, _: usize, out: *mut usize) { *out = 1 }
    cuLinkAddData_v2(_: usize, _: u32, ptx: *const u8, size: usize) { assert_eq!(*ptx.add(size - 1), 0) }
    cuLinkComplete(_: usize, out: *mut *const u8, size: *mut usize) { (*out, *size) = (MACHINE_CODE.as_ptr(), 8) }
    cuLinkDestroy(_: usize) {}
    cuModuleLoadData(_: *mut usize, image: *const [u8; 8]) { assert_eq!(&*image, MACHINE_CODE) }
    cuModuleGetFunction(_: *mut usize, _: usize, _: usize) {}
    cuModuleUnload(_: usize) {}
    cuFuncGetAttribute(out: *mut i32, _: u32, _: usize) { *out = 0 }
    cuFuncSetAttribute(_: usize, _: u32, _: i32) {}
    cuLaunchKernel(
        _: usize, _: u32, _: u32, _: u32, _: u32, _: u32, _: u32, _: u32,
        stream: usize, block: *const *const [usize; 16]
    ) { driver.queue(stream, Work::Kernel(**block)) }
    cuLaunchKernelEx(configuration: *const [usize; 7], _: usize, block: *const *const [usize; 16]) {
        driver.queue((*configuration)[4], Work::Kernel(**block))
    }

    cuMemGetInfo_v2(free: *mut usize, total: *mut usize) { (*free, *total) = (driver.free_bytes(), MEMORY) }
    cuMemAlloc_v2(out: *mut usize, size: usize) { return driver.allocate(out, size) }
    cuMemFree_v2(address: usize) { driver.allocations.remove(&address).unwrap() }
    cuMemHostAlloc(out: *mut usize, size: usize, _: u32) { return driver.allocate(out, size) }
    cuMemHostGetDevicePointer_v2(out: *mut usize, address: usize, _: u32) { *out = address }
    cuMemFreeHost(address: usize) { driver.allocations.remove(&address).unwrap() }
    cuMemsetD8Async(to: usize, byte: u8, count: usize, stream: usize) {
        driver.queue(stream, Work::Set { to, unit: vec![byte], count })
    }
    cuMemsetD32Async(to: usize, word: u32, count: usize, stream: usize) {
        driver.queue(stream, Work::Set { to, unit: word.to_le_bytes().into(), count })
    }
    cuMemcpyDtoDAsync_v2(to: usize, from: usize, size: usize, stream: usize) {
        driver.queue(stream, Work::Copy { from, to, size, device: vec![from, to] })
    }
    cuMemcpyHtoDAsync_v2(to: usize, from: usize, size: usize, stream: usize; size) {
        driver.queue(stream, Work::Copy { from, to, size, device: vec![to] })
    }
    cuMemcpyDtoHAsync_v2(to: usize, from: usize, size: usize, stream: usize; size) {
        driver.queue(stream, Work::Copy { from, to, size, device: vec![from] })
    }

    #[cfg(not(no_graphs))]
    cuStreamBeginCapture_v2(stream: usize, _: u32) { assert!(driver.streams[stream - 1].captured.replace(Vec::new()).is_none()) }
    cuStreamEndCapture(stream: usize, out: *mut usize) {
        let work = driver.streams[stream - 1].captured.take().unwrap();
        *out = driver.add_graph(work);
    }
    cuGraphInstantiateWithFlags(out: *mut usize, template: usize, _: u64) { *out = driver.add_graph(driver.graphs[&template].clone()) }
    cuGraphExecUpdate(graph: usize, template: usize, _: usize, _: usize) {
        if driver.graphs[&graph].len() != driver.graphs[&template].len() {
            return 910;
        }
        driver.graphs.insert(graph, driver.graphs[&template].clone());
    }
    cuGraphLaunch(graph: usize, stream: usize) {
        driver.graphs[&graph].clone().into_iter().for_each(|work| driver.queue(stream, work))
    }
    cuGraphDestroy(template: usize) { driver.graphs.remove(&template).unwrap() }
    cuGraphExecDestroy(graph: usize) { driver.graphs.remove(&graph).unwrap() }
}
