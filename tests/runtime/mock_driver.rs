//! A stand-in for `libcuda.so.1`, which `driver.rs` builds on its own.
//!
//! It has two GPUs of 16 MiB. Every kernel is `add_into`. Queued work runs as late as it may, and memory is scribbled
//! on when it is allocated and freed, so that a missing wait gives a wrong answer.
//!
//! - `MOCK_VERSION`: what `cuDriverGetVersion` gives.
//! - `MOCK_FAIL`: a function whose first call fails, or the number of the one call that does.
//! - `MOCK_TRACE`: prefixes, between commas, of the functions whose calls are printed.
#![allow(non_snake_case, unsafe_op_in_unsafe_fn)]

use std::{
    cell::Cell,
    collections::{BTreeMap, VecDeque},
    env,
    ffi::c_char,
    ptr,
    sync::Mutex,
};

const MEMORY: usize = 16 << 20;
const MACHINE_CODE: &[u8; 8] = b"machine!";

#[derive(Default)]
struct Driver {
    calls: usize,
    has_failed: bool,
    /// Sizes by address.
    allocations: BTreeMap<usize, usize>,
    /// Each GPU's work that has not run, and how much has. A stream's or context's handle is its GPU's number plus one.
    queues: [(VecDeque<Box<dyn FnOnce() + Send>>, usize); 2],
    /// For each event, its stream and how much work is before it.
    events: Vec<(usize, usize)>,
}

static DRIVER: Mutex<Option<Driver>> = Mutex::new(None);
thread_local!(static CONTEXTS: Cell<[usize; 2]> = const { Cell::new([0; 2]) });

impl Driver {
    fn fails(&mut self, function: &str, detail: String) -> bool {
        let function = function.trim_end_matches("_v2").trim_end_matches("Async");
        if env::var("MOCK_TRACE").is_ok_and(|all| all.split(',').any(|prefix| function.starts_with(prefix))) {
            println!("{function}{detail}");
        }
        let chosen = env::var("MOCK_FAIL").is_ok_and(|it| it == function || it == self.calls.to_string());
        self.calls += 1;
        chosen && !std::mem::replace(&mut self.has_failed, true)
    }

    fn queue(&mut self, stream: usize, work: impl FnOnce() + Send + 'static) {
        assert_eq!(CONTEXTS.get()[0], stream, "the stream's context is not current");
        self.queues[stream - 1].0.push_back(Box::new(work));
        assert!(self.queues[stream - 1].0.len() <= 2000, "the queue grows without bound");
    }

    fn run(&mut self, stream: usize, until: usize) {
        let (work, done) = &mut self.queues[stream - 1];
        while *done < until
            && let Some(next) = work.pop_front()
        {
            next();
            *done += 1;
        }
    }

    fn free_bytes(&self) -> usize {
        MEMORY - self.allocations.values().sum::<usize>()
    }
}

fn leak(size: usize) -> usize {
    vec![u128::MAX / 3; size.div_ceil(16)].leak().as_mut_ptr() as usize
}

/// Defines functions that succeed unless they `return` a code. What follows a `;` is shown in the trace.
macro_rules! functions {
    ($driver:ident: $(
        $(#[$cfg:meta])? $name:ident($($parameter:tt: $type:ty),* $(; $detail:ident)?) $body:block
    )*) => {$(
        $(#[$cfg])?
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($parameter: $type),*) -> u32 {
            let mut driver = DRIVER.lock().unwrap();
            let $driver = driver.get_or_insert_default();
            if $driver.fails(stringify!($name), String::new() $(+ &format!(" {}", $detail))?) {
                // A real driver runs nothing more after a wait has failed.
                (1..=2).for_each(|stream| $driver.run(stream, usize::MAX));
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
    cuMemFreeHost(_: usize) {}
    cuStreamWaitEvent(_: usize, event: usize, _: u32) { driver.run(driver.events[event].0, driver.events[event].1) }
    cuEventQuery(event: usize) { driver.run(driver.events[event].0, driver.events[event].1) }
    cuEventElapsedTime(out: *mut f32, _: usize, _: usize) { *out = 0.0 }
    cuMemsetD32Async(to: usize, word: u32, count: usize, stream: usize) {
        driver.queue(stream, move || std::slice::from_raw_parts_mut(to as *mut u32, count).fill(word))
    }
    cuDevicePrimaryCtxRetain(out: *mut usize, device: i32) { *out = device as usize + 1 }
    cuCtxGetCurrent(out: *mut usize) { *out = CONTEXTS.get()[0] }
    cuCtxSetCurrent(context: usize) { CONTEXTS.set([context, 0]) }
    cuCtxPushCurrent_v2(context: usize) { CONTEXTS.set([context, CONTEXTS.get()[0]]) }
    cuCtxPopCurrent_v2(_: *mut usize) { CONTEXTS.set([CONTEXTS.get()[1], 0]) }
    cuStreamCreate(out: *mut usize, _: u32) { *out = CONTEXTS.get()[0] }
    cuStreamSynchronize(stream: usize) { driver.run(stream, usize::MAX) }
    cuEventCreate(out: *mut usize, _: u32) {
        *out = driver.events.len();
        driver.events.push((1, 0));
    }
    cuEventRecord(event: usize, stream: usize) {
        let (work, done) = &driver.queues[stream - 1];
        driver.events[event] = (stream, done + work.len());
    }
    cuEventSynchronize(event: usize) { driver.run(driver.events[event].0, driver.events[event].1) }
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
    cuMemGetInfo_v2(free: *mut usize, total: *mut usize) { (*free, *total) = (driver.free_bytes(), MEMORY) }
    cuMemAlloc_v2(out: *mut usize, size: usize) {
        if size > driver.free_bytes() {
            return 2;
        }
        *out = leak(size);
        driver.allocations.insert(*out, size);
    }
    cuMemFree_v2(address: usize) {
        (address as *mut u8).write_bytes(0xdd, driver.allocations.remove(&address).unwrap())
    }
    cuMemHostAlloc(out: *mut usize, size: usize, _: u32) { *out = leak(size) }
    cuMemHostGetDevicePointer_v2(out: *mut usize, address: usize, _: u32) { *out = address }
    cuMemsetD8Async(to: usize, byte: u8, size: usize, stream: usize) {
        driver.queue(stream, move || (to as *mut u8).write_bytes(byte, size))
    }
    cuMemcpyDtoDAsync_v2(to: usize, from: usize, size: usize, stream: usize) {
        driver.queue(stream, copy(from, to, size))
    }
    cuMemcpyHtoDAsync_v2(to: usize, from: usize, size: usize, stream: usize; size) {
        driver.queue(stream, copy(from, to, size))
    }
    cuMemcpyDtoHAsync_v2(to: usize, from: usize, size: usize, stream: usize; size) {
        driver.queue(stream, copy(from, to, size))
    }
    cuLaunchKernel(
        _: usize, _: u32, _: u32, _: u32, _: u32, _: u32, _: u32, _: u32,
        stream: usize, block: *const *const [usize; 16]
    ) {
        let block = **block;
        driver.queue(stream, move || add_into(block))
    }
}

unsafe fn copy(from: usize, to: usize, size: usize) -> impl FnOnce() + Send {
    move || ptr::copy_nonoverlapping(from as *const u8, to as *mut u8, size)
}

unsafe fn add_into(
    [_, _, items, _, _, _, serial, _, panic, _, _, _, source, source_len, target, target_len]: [usize; 16],
) {
    let len = source_len.min(target_len);
    for i in 0..items.min(len) {
        let target = (target as *mut u32).add(i);
        *target = (*target).wrapping_add(*(source as *const u32).add(i));
    }
    if items > len {
        *(panic as *mut [usize; 7]) = [serial, 0, 0, 0, len, len, len];
    }
}
