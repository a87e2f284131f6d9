//! Explicit memory, copies and streams of bytes.

use std::{
    error::Error as _,
    io::{self, Read, Write},
    panic,
};

use falx::{DeviceMemory, ErrorKind, PinnedMemory, Result, StorageMut, SubBufferMut, prelude::*};
use libtest_mimic::Trial;

use crate::support::{add_into, assert_says, increment, trials};

pub fn trials() -> Vec<Trial> {
    trials![
        a_copy_goes_between_any_two_kinds_of_memory,
        a_copy_passes_on_and_ends_failures,
        device_memory_is_used_only_on_its_device,
        kernels_work_on_pinned_memory_but_not_its_atomics,
        a_queue_fills_parts_with_any_element,
        large_transfers_keep_every_byte,
        a_stream_of_any_length_goes_through_one_buffer,
        a_reader_that_fails_leaves_its_elements_failed,
        a_writer_gets_each_part_or_its_error_comes_back,
    ]
}

/// A device with its own memory, other than the one under test.
fn other_device() -> Result<Device> {
    Device::check(16)
}

fn a_copy_goes_between_any_two_kinds_of_memory() -> Result<()> {
    type Body<'a> = &'a mut dyn FnMut(SubBufferMut<u32>) -> Result<()>;
    /// Each kind holds 1 to 6.
    fn with_memory(kind: usize, queue: &Queue, body: Body) -> Result<()> {
        fn prepare(memory: &mut impl StorageMut<Element = u32>, device: Device) -> Result<()> {
            Queue::on(device).upload(&[0, 1, 2, 3, 4, 5], memory)?;
            Queue::on(device).parallel_for(6, increment(memory)).map(drop)
        }
        let device = [queue.device(), Device::cpu()?, other_device()?][kind % 3];
        let (mut buffer, mut on_device) = (Buffer::zeroed(6), DeviceMemory::zeroed(device, 6)?);
        let mut pinned = PinnedMemory::zeroed(device, 6)?;
        let mut all = [buffer.slice_mut(..)?, on_device.slice_mut(..)?, pinned.slice_mut(..)?].into_iter();
        let mut memory = all.nth(kind / 3).unwrap();
        prepare(&mut memory, device)?;
        body(memory)
    }
    let queue = Queue::new()?;
    for (from_kind, to_kind) in (0..9).flat_map(|from| (0..9).map(move |to| (from, to))) {
        with_memory(from_kind, &queue, &mut |mut from| {
            with_memory(to_kind, &queue, &mut |mut to| {
                queue.copy(&from.slice(3..)?, &mut to.slice_mut(1..4)?)?;
                from.fill(0);
                assert_eq!(to.to_vec()?, [1, 4, 5, 6, 5, 6], "from kind {from_kind} to kind {to_kind}");
                from.copy_from_slice(&[1, 2, 3, 4, 5, 6])
            })
        })?;
    }
    queue.wait()
}

fn a_copy_passes_on_and_ends_failures() -> Result<()> {
    let queue = Queue::new()?;
    let [mut failed, mut heir, mut good] = [(); 3].map(|()| Buffer::zeroed(2));
    queue.parallel_for(2, increment(&mut good))?;
    queue.parallel_for(3, increment(&mut failed))?;
    assert!(queue.copy(&failed, &mut heir)?.wait().is_err());
    assert_says(heir.to_vec().unwrap_err(), &["`increment` panicked", "an earlier launch"]);
    queue.copy(&good, &mut heir)?;
    assert_eq!(heir.to_vec()?, [1, 1]);

    let error = queue.copy(&good.slice(1..)?, &mut heir).unwrap_err();
    assert_eq!(error.to_string(), "cannot copy 1 elements into a buffer of 2");
    assert!(heir.to_vec().is_err());
    queue.wait()
}

fn device_memory_is_used_only_on_its_device() -> Result<()> {
    let (queue, mut memory) = (Queue::new()?, DeviceMemory::from_slice(other_device()?, &[1, 2])?);
    assert_eq!(memory.device(), other_device()?);
    let refusals = [
        queue.parallel_for(2, add_into(&memory, &mut Buffer::zeroed(2))).unwrap_err(),
        queue.host_task(&memory, |_| Ok(()))?.wait().unwrap_err(),
        memory.slice(..)?.as_slice().unwrap_err(),
    ];
    for error in refusals {
        assert_eq!(error.kind(), ErrorKind::Invalid);
        assert_says(error, &["`DeviceMemory` is on", "check:16"]);
    }
    Queue::on(memory.device()).parallel_for(2, increment(&mut memory))?;
    assert_eq!((memory.to_vec()?, memory.get(1)?), (vec![2, 3], 3));
    assert_eq!(DeviceMemory::<u64>::zeroed(queue.device(), 1 << 50).unwrap_err().kind(), ErrorKind::OutOfMemory);
    Ok(())
}

fn kernels_work_on_pinned_memory_but_not_its_atomics() -> Result<()> {
    #[kernel]
    fn count(i: usize, addends: &[u32], total: &[AtomicU32]) {
        total[0].fetch_add(addends[i], Ordering::Relaxed);
    }
    let queue = Queue::new()?;
    let (mut pinned, mut total) = (PinnedMemory::zeroed(queue.device(), 3)?, Buffer::zeroed(1));
    pinned.as_mut_slice()?[1] = 5;
    queue.parallel_for(3, increment(&mut pinned))?;
    queue.parallel_for(3, count(&pinned, &mut total))?;
    assert_eq!((pinned.as_slice()?, total.get(0)?), (&[1, 6, 1][..], 8));
    match queue.parallel_for(1, count(&total, &mut pinned)) {
        Ok(_) => assert!(queue.device() == Device::cpu()? && pinned.get(0)? == 9),
        Err(error) => assert_says(error, &["`count`", "atomics cannot work on `PinnedMemory`"]),
    }
    Ok(())
}

fn a_queue_fills_parts_with_any_element() -> Result<()> {
    fn check<T: falx::Plain + PartialEq + std::fmt::Debug>(old: T, new: T) -> Result<()> {
        let (queue, mut expected) = (Queue::new()?, vec![old; 1003]);
        let (mut memory, mut copy) = (DeviceMemory::from_slice(queue.device(), &expected)?, Buffer::zeroed(1003));
        queue.fill(&mut memory.slice_mut(1..1000)?, new)?;
        queue.copy(&memory, &mut copy)?;
        expected[1..1000].fill(new);
        assert_eq!(copy.to_vec()?, expected);
        Ok(())
    }
    check(1_u8, 0xab)?;
    check(1_u16, 0x1234)?;
    check([1_u8; 4], [1, 2, 3, 4])?;
    check(1.0_f32, -2.5)?;
    check(1.0_f64, -2.5)?;
    check([9_u8; 3], [1, 2, 3])?;
    check((1_u8, 2_u64), (0, 0))
}

fn noise(len: usize) -> Vec<u8> {
    let mut bytes = vec![0; len];
    fastrand::Rng::with_seed(len as u64).fill(&mut bytes);
    bytes
}

/// Sizes around a staging chunk, and one that several threads share.
fn large_transfers_keep_every_byte() -> Result<()> {
    let queue = Queue::new()?;
    for len in [1 << 20, (1 << 20) + 1, (9 << 20) + 12_345] {
        let (bytes, mut back) = (noise(len), vec![0; len - 3]);
        let (source, mut memory) = (Buffer::from(bytes.clone()), DeviceMemory::zeroed(queue.device(), len)?);
        queue.prefetch(&source)?.wait()?;
        queue.copy(&source, &mut memory)?;
        memory.slice(3..)?.copy_to_slice(&mut back)?;
        assert!(back == bytes[3..] && memory.to_vec()? == bytes);
    }
    Ok(())
}

/// Gives a few bytes at a time, and is often interrupted.
struct Trickle<'a>(&'a [u8], fastrand::Rng);

impl Read for Trickle<'_> {
    fn read(&mut self, room: &mut [u8]) -> io::Result<usize> {
        match self.1.usize(..100_000) {
            ..10_000 => Err(io::ErrorKind::Interrupted.into()),
            most => (&mut self.0).take(most as u64).read(room),
        }
    }
}

fn a_stream_of_any_length_goes_through_one_buffer() -> Result<()> {
    let (queue, bytes) = (Queue::new()?, noise(3 * 2_000_001));
    let (mut reader, mut written) = (Trickle(&bytes, fastrand::Rng::with_seed(1)), Vec::new());
    let (mut window, mut counts) = (Buffer::<[u8; 3]>::zeroed(900_000), Vec::new());
    while let count @ 1.. = queue.read_from(&mut reader, &mut window)? {
        window.slice(..count)?.write_to(&mut written)?;
        assert!(window.slice(count..)?.to_vec()?.iter().all(|element| *element == [0; 3]));
        counts.push(count);
    }
    assert!(counts == [900_000, 900_000, 200_001] && written == bytes);
    Ok(())
}

struct Broken(fn() -> io::Error);

impl Read for Broken {
    fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
        Err(self.0())
    }
}

impl Write for Broken {
    fn write(&mut self, _: &[u8]) -> io::Result<usize> {
        Err(self.0())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

const UNPLUGGED: Broken = Broken(|| io::Error::new(io::ErrorKind::BrokenPipe, "unplugged"));

fn a_reader_that_fails_leaves_its_elements_failed() -> Result<()> {
    let (queue, mut buffer) = (Queue::new()?, Buffer::<u32>::zeroed(1 << 20));
    let start = || io::repeat(1).take((3 << 20) + 2);
    let error = queue.read_from(start().chain(UNPLUGGED), &mut buffer).unwrap_err();
    assert_eq!(error.source().unwrap().downcast_ref::<io::Error>().unwrap().kind(), io::ErrorKind::BrokenPipe);
    assert_eq!((error.kind(), buffer.get(0).unwrap_err().message()), (ErrorKind::Io, "unplugged"));

    assert_says(
        queue.read_from(start(), &mut buffer).unwrap_err(),
        &["ended 2 bytes into element 786432, which has 4"],
    );
    let panicking = start().chain(Broken(|| panic::resume_unwind(Box::new(()))));
    assert!(panic::catch_unwind(panic::AssertUnwindSafe(|| queue.read_from(panicking, &mut buffer))).is_err());
    assert_says(buffer.get(0).unwrap_err(), &["the reader panicked"]);

    assert_eq!((queue.read_from(io::repeat(2), &mut buffer)?, buffer.get(1000)?), (1 << 20, 0x0202_0202));
    Ok(())
}

fn a_writer_gets_each_part_or_its_error_comes_back() -> Result<()> {
    let (queue, mut buffer, mut bytes) = (Queue::new()?, Buffer::from([1_u32; 5]), Vec::new());
    queue.parallel_for(2, increment(&mut buffer.slice_mut(1..3)?))?;
    buffer.slice_mut(4..)?.fill(9);
    assert_eq!(buffer.slice(1..)?.write_to(UNPLUGGED).unwrap_err().to_string(), "unplugged");
    buffer.write_to(&mut bytes)?;
    assert_eq!(bytes, [1_u32, 2, 2, 1, 9].map(u32::to_ne_bytes).as_flattened());

    queue.parallel_for(6, increment(&mut buffer))?;
    assert!(buffer.write_to(&mut bytes).is_err() && bytes.len() == 20);
    Ok(())
}
