//! The `ioctl`s of `/dev/kfd`, with the numbers and layouts of `linux/kfd_ioctl.h`.
//!
//! All of the driver's memory is one sparse file, which the runtime maps as it would the device's.

use std::ffi::{c_int, c_ulong, c_void};
use std::os::fd::{AsRawFd, FromRawFd, IntoRawFd};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{LazyLock, Mutex, OnceLock};
use std::{collections::BTreeMap, fs::File, mem::ManuallyDrop, os::unix::fs::MetadataExt, ptr};

use crate::queues::{self, Queue};

/// As in the topology.
const GPU_ID: u32 = 1;
const MEMORY_SIZE: u64 = 4 << 30;
/// The start of the file is left to doorbells, which nothing reads.
const FIRST_OFFSET: u64 = 1 << 20;

const IN_VRAM: u32 = 1;
const FROM_USER: u32 = 4;

static FILE: OnceLock<File> = OnceLock::new();

/// Opens the device or its render node, which are the same here.
pub fn open() -> c_int {
    let file = FILE.get_or_init(|| {
        // SAFETY: the name is a C string, and nothing else has the new descriptor.
        let file = unsafe { File::from_raw_fd(libc::memfd_create(c"mock-kfd".as_ptr(), libc::MFD_CLOEXEC)) };
        file.set_len(1 << 50).expect("a memory file can be sparse");
        LazyLock::force(&queues::GPU);
        file
    });
    file.try_clone().map_or(-1, IntoRawFd::into_raw_fd)
}

pub fn owns(descriptor: c_int) -> bool {
    let identity = |file: &File| file.metadata().ok().map(|it| (it.dev(), it.ino()));
    // SAFETY: the descriptor is only looked at, and not closed.
    let other = || ManuallyDrop::new(unsafe { File::from_raw_fd(descriptor) });
    descriptor >= 0 && FILE.get().is_some_and(|own| identity(own) == identity(&other()))
}

#[repr(C)]
#[derive(Clone, Copy)]
struct Allocate {
    address: u64,
    size: u64,
    handle: u64,
    /// In the file, or the user's pointer.
    offset: u64,
    gpu: u32,
    flags: u32,
}

/// By handle, each with the address at which the emulator sees its bytes.
struct Allocations {
    live: BTreeMap<u64, (Allocate, usize)>,
    next_offset: u64,
}

static ALLOCATIONS: Mutex<Allocations> = Mutex::new(Allocations { live: BTreeMap::new(), next_offset: FIRST_OFFSET });

impl Allocations {
    fn available(&self) -> u64 {
        MEMORY_SIZE - self.live.values().filter(|(it, _)| it.flags & IN_VRAM != 0).map(|(it, _)| it.size).sum::<u64>()
    }

    fn allocate(&mut self, request: &mut Allocate) -> Result<(), c_int> {
        if request.flags & IN_VRAM != 0 && request.size > self.available() {
            return Err(libc::ENOMEM);
        }
        request.handle = self.next_offset;
        self.next_offset += request.size.max(1).next_multiple_of(4096);
        let mut host = request.offset as *mut c_void;
        if request.flags & FROM_USER == 0 {
            request.offset = request.handle;
            let (file, access) = (FILE.wait().as_raw_fd(), libc::PROT_READ | libc::PROT_WRITE);
            // SAFETY: it is a new mapping, of a part of the file that nothing else has.
            host = unsafe {
                libc::mmap(ptr::null_mut(), request.size as _, access, libc::MAP_SHARED, file, request.offset as _)
            };
        }
        if host == libc::MAP_FAILED {
            return Err(libc::ENOMEM);
        }
        self.live.insert(request.handle, (*request, host as usize));
        Ok(())
    }

    fn free(&mut self, handle: u64) -> Result<(), c_int> {
        let (Allocate { address, size, flags, .. }, host) = self.live.remove(&handle).ok_or(libc::EINVAL)?;
        queues::gpu().memory.remove(address);
        if flags & FROM_USER == 0 {
            // SAFETY: `allocate` made this mapping, and the emulator no longer has it.
            unsafe {
                libc::madvise(host as _, size as _, libc::MADV_REMOVE);
                libc::munmap(host as _, size as _);
            }
        }
        Ok(())
    }
}

/// Carries out a request, or gives the `errno`.
///
/// # Safety
///
/// `argument` points to the request's struct, and memory is mapped for the GPU only while it is valid.
pub unsafe fn control(request: c_ulong, argument: *mut c_void) -> Result<(), c_int> {
    static EVENTS: AtomicU32 = AtomicU32::new(0);
    let allocations = || ALLOCATIONS.lock().expect("no holder panics");
    // The structs are reached as arrays of 64-bit and of 32-bit fields.
    let (long, word) = (argument.cast::<u64>(), argument.cast::<u32>());
    // SAFETY: the caller's promise. Each index is that of a field of the request's struct.
    unsafe {
        match request & 0xff {
            GET_VERSION => *word.cast() = [1, 11],
            GET_CLOCK_COUNTERS => *long.cast() = [queues::now(), queues::now(), queues::now(), 1_000_000_000],
            GET_PROCESS_APERTURES => {
                *word.add(2) = 1;
                // The first and last address of local, scratch and global memory.
                let apertures =
                    [1 << 48, 1 << 48 | 0xffff_ffff, 2 << 48, 2 << 48 | 0xffff_ffff, 1 << 24, (1 << 47) - 1];
                if let Some((ranges, gpu)) = (*long as *mut [u64; 7]).as_mut().map(|it| it.split_at_mut(6)) {
                    ranges.copy_from_slice(&apertures);
                    gpu[0] = GPU_ID.into();
                }
            }
            AVAILABLE_MEMORY => *long = allocations().available(),
            ALLOCATE => allocations().allocate(&mut *argument.cast())?,
            FREE => allocations().free(*long)?,
            MAP | UNMAP => {
                let (Allocate { address, size, .. }, host) = *allocations().live.get(&*long).ok_or(libc::EINVAL)?;
                match request & 0xff {
                    MAP => queues::gpu().memory.map(address, host as _, size as _),
                    _ => _ = queues::gpu().memory.remove(address),
                }
                // It succeeded on each device.
                *word.add(5) = *word.add(4);
            }
            CREATE_QUEUE => {
                let [ring, write_index, read_index] = *long.cast();
                let id = queues::add(Queue { ring, size: (*word.add(8)).into(), write_index, read_index });
                // The doorbell's offset, and the queue's id.
                (*long.add(3), *word.add(13)) = (8 * u64::from(id), id);
            }
            DESTROY_QUEUE => queues::remove(*word),
            CREATE_EVENT => {
                // The data that triggers it, its id and its slot.
                let id = 1 + EVENTS.fetch_add(1, Relaxed) % 4095;
                (*word.add(2), *word.add(6), *word.add(7)) = (id, id, id);
            }
            // The runtime looks at its signals again after any wait, so each may be said to time out.
            WAIT_EVENTS => {
                queues::wait_for_news();
                *word.add(5) = 1;
            }
            SET_EVENT => queues::announce(),
            SET_XNACK_MODE => *word = 0,
            number if HARMLESS.contains(&number) => {}
            _ => return Err(libc::EINVAL),
        }
    }
    Ok(())
}

const GET_VERSION: c_ulong = 0x01;
const CREATE_QUEUE: c_ulong = 0x02;
const DESTROY_QUEUE: c_ulong = 0x03;
const GET_CLOCK_COUNTERS: c_ulong = 0x05;
const CREATE_EVENT: c_ulong = 0x08;
const SET_EVENT: c_ulong = 0x0a;
const WAIT_EVENTS: c_ulong = 0x0c;
const GET_PROCESS_APERTURES: c_ulong = 0x14;
const ALLOCATE: c_ulong = 0x16;
const FREE: c_ulong = 0x17;
const MAP: c_ulong = 0x18;
const UNMAP: c_ulong = 0x19;
const SET_XNACK_MODE: c_ulong = 0x21;
const AVAILABLE_MEMORY: c_ulong = 0x23;
/// Setting the memory policy, updating a queue, destroying and resetting an event, placing scratch memory, asking for
/// the tiling, setting the trap handler, taking the address space, masking compute units, and enabling the runtime.
const HARMLESS: [c_ulong; 10] = [0x04, 0x07, 0x09, 0x0b, 0x11, 0x12, 0x13, 0x15, 0x1a, 0x25];
