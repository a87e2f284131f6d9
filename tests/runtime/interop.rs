//! Lending and adopting memory and streams.

use std::{panic, ptr, sync::Arc};

use cudarc::driver::{CudaContext, DevicePtr, result};
use falx::{DeviceMemory, ErrorKind, Result, prelude::*};
use libtest_mimic::Trial;

use crate::{
    ordering::hold,
    support::{add_into, assert_says, cuda_runs, increment, trials},
};

pub fn trials() -> Vec<Trial> {
    let anywhere = trials![
        lent_pointers_hold_the_current_elements,
        a_failed_interop_call_fails_its_outputs,
        adopted_memory_is_kept_until_its_work_is_over,
        the_cpu_has_no_streams,
    ];
    let on_cuda = trials![if cuda_runs() => cuda_calls_run_between_kernels, cuda_memory_and_streams_are_adopted];
    anywhere.into_iter().chain(on_cuda).collect()
}

/// The host can follow the pointers of these devices.
fn transparent_devices() -> Result<[Device; 2]> {
    Ok([Device::cpu()?, Device::check(32)?])
}

fn lent_pointers_hold_the_current_elements() -> Result<()> {
    for device in transparent_devices()? {
        let (queue, mut a, mut b) = (Queue::on(device), Buffer::from([1, 2, 3]), Buffer::zeroed(2));
        Queue::new()?.parallel_for(3, increment(&mut a))?;
        queue.interop((&a.slice(1..)?, &mut b), |_, (a, b)| {
            // SAFETY: both are lent for this call.
            unsafe { (*b).copy_from_slice(&*a) };
            Ok(())
        })?;
        Queue::new()?.parallel_for(2, increment(&mut b))?;
        assert_eq!(b.to_vec()?, [4, 5]);
    }
    Ok(())
}

fn a_failed_interop_call_fails_its_outputs() -> Result<()> {
    let (queue, mut data) = (Queue::new()?, Buffer::<u32>::zeroed(1));
    let error = queue.interop(&mut data, |_, _| Err("no licence".into())).unwrap_err();
    assert_eq!((error.kind(), error.message()), (ErrorKind::Task, "an interop call failed: no licence"));
    assert!(queue.interop(&data, |_, _| unreachable!())?.wait().is_err());

    let panicking = || queue.interop(&mut data.write_only(), |_, _| panic::resume_unwind(Box::new(())));
    assert!(panic::catch_unwind(panic::AssertUnwindSafe(panicking)).is_err());
    assert_says(data.get(0).unwrap_err(), &["it panicked"]);
    queue.wait()
}

fn adopted_memory_is_kept_until_its_work_is_over() -> Result<()> {
    for device in transparent_devices()? {
        let (queue, mut elements, mut sum) = (Queue::on(device), vec![1_u32, 2, 3], Buffer::zeroed(2));
        let (start, owner) = (elements.as_mut_ptr(), Arc::new(elements));
        // SAFETY: the vector is the memory's alone, and these devices work in the host's memory.
        let mut memory = unsafe { DeviceMemory::adopt(device, start.add(1), 2, owner.clone()) }?;
        let (open, _) = hold(&queue, &mut sum)?;
        queue.parallel_for(2, increment(&mut memory))?;
        queue.parallel_for(2, add_into(&memory, &mut sum))?;
        drop(memory);
        assert_eq!(Arc::strong_count(&owner), 2);
        drop(open);
        queue.wait()?;
        assert_eq!((sum.to_vec()?, Arc::strong_count(&owner)), (vec![3, 4], 1));
        // SAFETY: as above.
        unsafe { DeviceMemory::adopt(device, start, 2, owner.clone()) }?.fill(9);
        device.trim();
        assert_eq!(*owner, [9, 9, 4]);

        for bad in [ptr::null_mut(), start.wrapping_byte_add(1)] {
            // SAFETY: the address is refused.
            assert_says(
                unsafe { DeviceMemory::adopt(device, bad, 1, ()) }.unwrap_err(),
                &["cannot be the address of 1 `u32`"],
            );
        }
    }
    Ok(())
}

fn the_cpu_has_no_streams() -> Result<()> {
    assert_says(Queue::with_own_stream(Device::cpu()?).unwrap_err(), &["has no streams"]);
    assert!(Queue::new()?.stream().is_none());
    Ok(())
}

const LEN: usize = 1 << 22;

fn cuda_calls_run_between_kernels() -> Result<()> {
    for queue in [Queue::on(Device::cuda(0)?), Queue::with_own_stream(Device::cuda(0)?)?] {
        let (mut a, mut b) = (Buffer::zeroed(LEN), Buffer::<u32>::zeroed(LEN));
        (0..50).try_for_each(|_| queue.parallel_for(LEN, increment(&mut a)).map(drop))?;
        let copied = queue.timed().interop((&a, &mut b), |stream, (a, b)| {
            assert!(queue.stream().is_none_or(|own| own == stream));
            // SAFETY: both are lent for work on this stream.
            Ok(unsafe { result::memcpy_dtod_async(b.addr() as u64, a.addr() as u64, 4 * LEN, stream.cast()) }?)
        })?;
        queue.parallel_for(LEN, increment(&mut a))?;
        queue.parallel_for(LEN, add_into(&a, &mut b))?;
        assert!(b.to_vec()? == vec![101; LEN] && !copied.timing()?.duration().is_zero());
    }
    Ok(())
}

/// The memory starts at an odd element, and cudarc reads it with no wait but the stream's own order.
fn cuda_memory_and_streams_are_adopted() -> Result<()> {
    let (device, stream) = (Device::cuda(0)?, CudaContext::new(0).unwrap().new_stream().unwrap());
    let theirs = Arc::new(stream.clone_htod(&vec![5_u32; LEN]).unwrap());
    let start = ptr::without_provenance_mut::<u32>(theirs.device_ptr(&stream).0 as usize);
    stream.synchronize().unwrap();
    // SAFETY: both are of the primary context, and are kept by their owners. cudarc only reads, in the stream's order.
    let (queue, mut memory) = unsafe {
        let queue = Queue::adopt_stream(device, stream.cu_stream().cast(), stream.clone())?;
        (queue, DeviceMemory::adopt(device, start.wrapping_add(1), LEN - 1, theirs.clone())?)
    };
    (0..50).try_for_each(|_| queue.parallel_for(LEN - 1, increment(&mut memory)).map(drop))?;
    let seen = stream.clone_dtoh(&*theirs).unwrap();
    stream.synchronize().unwrap();
    assert!(seen[0] == 5 && seen[1..] == vec![55; LEN - 1]);
    drop((memory, queue));
    assert_eq!(Arc::strong_count(&theirs), 1);
    Ok(())
}
