//! A stand-in for `libamdhip64` that runs kernels on the emulator, so that tests need no ROCm.
//!
//! It has the functions that Falx needs, and no graphs. Work is over when its call returns. It is stricter than HIP: a
//! device's addresses mean nothing on the host, and a call must name only what belongs to the current device.
//!
//! | variable | meaning |
//! | --- | --- |
//! | `MOCK_HIP_GPUS` | the architectures, with commas between them |
//! | `HIP_VISIBLE_DEVICES` | `-1` hides them all |
//! | `MOCK_HIP_VERSION` | what `hipRuntimeGetVersion` gives |

mod exports;

use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};
use std::{cell::Cell, env, time::Instant};

use falx_amd_emulator::{Architecture, Gpu, Module};

const MEMORY_SIZE: usize = 4 << 30;

/// A `hipError_t` and the cause, which `hipGetErrorString` gives.
struct Failure(u32, String);

type Outcome<T = ()> = Result<T, Failure>;

fn invalid(cause: impl ToString) -> Failure {
    Failure(1, cause.to_string())
}

struct Device {
    name: String,
    /// `None` for an architecture that can be listed but not run.
    gpu: Option<Gpu>,
    allocated: usize,
}

/// What a handle stands for.
enum Object {
    Stream,
    Event { is_timed: bool, recorded: Option<Instant> },
    Module(Module),
    Function(falx_amd_emulator::Kernel),
    Destroyed,
}

struct Runtime {
    version: i32,
    devices: Vec<Device>,
    /// With their devices. A handle is an index, plus one.
    objects: Vec<(usize, Object)>,
}

thread_local!(static CURRENT_DEVICE: Cell<usize> = const { Cell::new(0) });

impl Runtime {
    fn lock() -> MutexGuard<'static, Self> {
        static RUNTIME: LazyLock<Mutex<Runtime>> = LazyLock::new(|| {
            let device = |name: &str| {
                let gpu = name.parse::<Architecture>().ok().map(|it| Gpu::new(it).expect("the emulator starts"));
                Device { name: name.into(), gpu, allocated: 0 }
            };
            let names = env::var("MOCK_HIP_GPUS").ok().filter(|_| env::var("HIP_VISIBLE_DEVICES") != Ok("-1".into()));
            let devices = names.unwrap_or_default().split_terminator(',').map(device).collect();
            let version = env::var("MOCK_HIP_VERSION").map_or(60_342_134, |it| it.parse().expect("it is a number"));
            Mutex::new(Runtime { version, devices, objects: Vec::new() })
        });
        RUNTIME.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn device(&mut self, index: usize) -> Outcome<&mut Device> {
        self.devices.get_mut(index).ok_or_else(|| Failure(101, "invalid device ordinal".into()))
    }

    fn current(&mut self) -> Outcome<&mut Device> {
        self.device(CURRENT_DEVICE.get())
    }

    fn gpu(&mut self) -> Outcome<&mut Gpu> {
        self.current()?.gpu.as_mut().ok_or_else(|| invalid("the emulator cannot run this GPU"))
    }

    fn add(&mut self, object: Object) -> usize {
        self.objects.push((CURRENT_DEVICE.get(), object));
        self.objects.len()
    }

    fn object(&mut self, handle: usize) -> Outcome<&mut Object> {
        match self.objects.get_mut(handle.wrapping_sub(1)) {
            Some((device, object)) if *device == CURRENT_DEVICE.get() => Ok(object),
            _ => Err(bad_handle()),
        }
    }

    fn check_stream(&mut self, handle: usize) -> Outcome {
        if matches!(self.object(handle)?, Object::Stream) { Ok(()) } else { Err(bad_handle()) }
    }

    /// Whether an event is timed, and when it was recorded. An event may be of any device.
    fn event(&self, handle: usize) -> Outcome<(bool, Option<Instant>)> {
        match self.objects.get(handle.wrapping_sub(1)) {
            Some(&(_, Object::Event { is_timed, recorded })) => Ok((is_timed, recorded)),
            _ => Err(bad_handle()),
        }
    }

    /// The memory that a call on a stream works on.
    fn bytes(&mut self, stream: usize, address: u64, size: usize) -> Outcome<&mut [u8]> {
        self.check_stream(stream)?;
        self.gpu()?.memory.bytes(address, size).map_err(invalid)
    }
}

fn bad_handle() -> Failure {
    Failure(400, "the handle is of another kind or device".into())
}
