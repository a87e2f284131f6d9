//! What buffers hold, and when.

use falx::{
    Device, DeviceKind, ErrorKind, Result,
    jit::{Pass, Settings},
    prelude::*,
};
use libtest_mimic::Trial;

use crate::support::{ALLOCATIONS, add_into, assert_says, compiles, increment, trials};

pub fn trials() -> Vec<Trial> {
    let anywhere = trials![
        each_constructor_gives_its_elements,
        the_cpu_works_in_the_vector_itself,
        a_host_overwrite_replaces_unread_results,
        fill_repeats_an_element_of_any_size,
        submitted_data_outlives_its_buffers,
        a_copy_of_another_length_is_refused,
        a_buffer_too_large_is_an_error_with_its_size,
        elements_need_not_be_plain_to_be_read,
        large_arguments_work_or_give_the_limit,
        bytemuck_casts_go_in_and_out,
    ];
    anywhere.into_iter().chain(trials![if compiles() => a_repeated_launch_allocates_nothing]).collect()
}

fn each_constructor_gives_its_elements() -> Result<()> {
    let mut spare_capacity = Vec::with_capacity(100);
    spare_capacity.extend([1, 2, 3]);
    let buffers: [Buffer<u32>; 5] =
        [spare_capacity.into(), [1, 2, 3].into(), (&[1, 2, 3]).into(), [1, 2, 3][..].into(), (1..=3).collect()];
    for mut buffer in buffers {
        Queue::new()?.parallel_for(buffer.len(), increment(&mut buffer))?;
        assert_eq!(buffer.to_vec()?, [2, 3, 4]);
    }
    for len in [1, 1000, 3 << 20] {
        assert!(Buffer::<u32>::zeroed(len).to_vec()? == vec![0; len]);
    }
    Ok(())
}

fn the_cpu_works_in_the_vector_itself() -> Result<()> {
    let elements = vec![7; 100];
    let start = elements.as_ptr();
    let mut buffer = Buffer::from(elements);
    let queue = Queue::on(Device::cpu()?);
    queue.parallel_for(100, increment(&mut buffer))?;
    assert_eq!((buffer.as_slice()?.as_ptr(), buffer.as_slice()?), (start, &[8; 100][..]));
    Ok(())
}

fn a_host_overwrite_replaces_unread_results() -> Result<()> {
    type Overwrite = fn(&mut Buffer<u32>) -> Result<()>;
    let cases: [(Overwrite, _); 3] = [
        (|buffer| buffer.copy_from_slice(&[2; 4]), [3, 3, 3, 3]),
        (
            |buffer| {
                buffer.fill(2);
                Ok(())
            },
            [3, 3, 3, 3],
        ),
        (|buffer| buffer.as_mut_slice().map(|all| all[..2].fill(2)), [3, 3, 2, 2]),
    ];
    let queue = Queue::new()?;
    for (overwrite, expected) in cases {
        let mut buffer = Buffer::zeroed(4);
        queue.parallel_for(4, increment(&mut buffer))?;
        overwrite(&mut buffer)?;
        queue.parallel_for(4, increment(&mut buffer))?;
        assert_eq!(buffer.to_vec()?, expected);
    }
    Ok(())
}

fn fill_repeats_an_element_of_any_size() -> Result<()> {
    #[kernel]
    fn bump_middle(i: usize, triples: &mut [[u8; 3]]) {
        triples[i][1] += 1;
    }
    for len in [0, 1, 2, 7, 1000] {
        let mut triples = Buffer::zeroed(len);
        triples.fill([1, 2, 3]);
        assert_eq!(triples.to_vec()?, vec![[1, 2, 3]; len]);
        triples.fill([4, 5, 6]);
        Queue::new()?.parallel_for(len, bump_middle(&mut triples))?;
        assert_eq!(triples.to_vec()?, vec![[4, 6, 6]; len]);
    }
    Ok(())
}

fn submitted_data_outlives_its_buffers() -> Result<()> {
    let len = if compiles() { 1 << 20 } else { 1 << 10 };
    let (first, second) = (Queue::new()?, Queue::new()?);
    let mut sum = Buffer::zeroed(len);
    for round in 1..=8 {
        let mut source = Buffer::from(vec![round; len]);
        first.parallel_for(len, add_into(&source, &mut sum))?;
        match round % 4 {
            0 => drop(source),
            1 => source.fill(1000),
            2 => source.as_mut_slice()?.fill(1000),
            _ => _ = second.parallel_for(len, increment(&mut source))?,
        }
    }
    drop(first);
    let mut copy = Buffer::zeroed(len);
    second.parallel_for(len, add_into(&sum, &mut copy))?;
    drop(sum);
    assert!(copy.to_vec()? == vec![36; len]);
    Ok(())
}

fn a_copy_of_another_length_is_refused() -> Result<()> {
    let mut buffer = Buffer::from([1_u32, 2, 3]);
    assert_eq!(buffer.copy_from_slice(&[9; 2]).unwrap_err().to_string(), "cannot copy 2 elements into a buffer of 3");
    assert_eq!(buffer.to_vec()?, [1, 2, 3]);
    Ok(())
}

fn a_buffer_too_large_is_an_error_with_its_size() -> Result<()> {
    let queue = Queue::new()?;
    for len in [1 << 58, usize::MAX] {
        let (huge, mut output) = (Buffer::zeroed(len), Buffer::zeroed(1));
        let error = queue.parallel_for(1, add_into(&huge, &mut output)).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::OutOfMemory);
        assert_says(&error, &["add_into", &format!("{} bytes", len as u128 * 4)]);
        assert_eq!(output.to_vec().unwrap_err().to_string(), error.to_string());
        assert_eq!(huge.to_vec().unwrap_err().kind(), ErrorKind::OutOfMemory);
    }
    let mut small = Buffer::zeroed(1);
    queue.parallel_for(1, increment(&mut small))?;
    queue.wait()?;
    assert_eq!(small.to_vec()?, [1]);
    Ok(())
}

fn elements_need_not_be_plain_to_be_read() -> Result<()> {
    #[kernel]
    fn count(i: usize, flags: &[bool], same: &[bool], counts: &mut [u32]) {
        counts[i] = flags[i] as u32 + same[i] as u32;
    }
    let (flags, mut counts) = (Buffer::from([true, false, true]), Buffer::zeroed(3));
    Queue::new()?.parallel_for(3, count(&flags, &flags, &mut counts))?;
    assert_eq!(counts.to_vec()?, [2, 0, 2]);
    Ok(())
}

fn large_arguments_work_or_give_the_limit() -> Result<()> {
    #[kernel]
    fn unpack<const N: usize>(i: usize, before: u8, table: [u32; N], after: u16, out: &mut [u32]) {
        out[i] = table[i] + before as u32 + after as u32;
    }
    fn run<const N: usize>(queue: &Queue) -> Result<()> {
        let mut out = Buffer::zeroed(N);
        queue.parallel_for(N, unpack(1, std::array::from_fn::<_, N, _>(|i| i as u32), 2, &mut out))?;
        assert!(out.to_vec()?.into_iter().eq(3..N as u32 + 3));
        Ok(())
    }
    let queue = Queue::new()?;
    run::<994>(&queue)?;
    match queue.device().kind() {
        DeviceKind::Cpu | DeviceKind::Check => run::<2000>(&queue)?,
        _ => assert_says(run::<2000>(&queue).unwrap_err(), &["unpack", "8024 bytes", "4000"]),
    }
    Ok(())
}

fn bytemuck_casts_go_in_and_out() -> Result<()> {
    let mut words = Buffer::<u32>::from(bytemuck::cast_vec(vec![1.0_f32, 2.0]));
    bytemuck::cast_slice_mut::<_, u8>(words.as_mut_slice()?)[0] = 4;
    Queue::new()?.parallel_for(2, increment(&mut words))?;
    assert_eq!(bytemuck::cast_slice::<_, u8>(words.as_slice()?), [5, 0, 0x80, 0x3f, 1, 0, 0, 0x40]);
    Ok(())
}

fn a_repeated_launch_allocates_nothing() -> Result<()> {
    let queue = Queue::new()?;
    let (ones, mut sum) = (Buffer::from([1; 4]), Buffer::zeroed(4));
    let mut allocations_of_a_batch = || {
        let before = ALLOCATIONS.get();
        // Launches that are held back share a few allocations.
        let singly = Settings::new().without(Pass::Fuse).without(Pass::Graphs);
        singly.apply(|| (0..3000).try_for_each(|_| queue.parallel_for(4, add_into(&ones, &mut sum)).map(drop)))?;
        queue.wait().map(|()| ALLOCATIONS.get() - before)
    };
    // The first batch compiles and fills the pools, which other tests' launches may draw on at any time.
    let mut batches = 1;
    while allocations_of_a_batch()? != 0 {
        batches += 1;
        assert!(batches < 100, "every batch allocated");
    }
    assert_eq!(sum.to_vec()?, [3000 * batches; 4]);
    Ok(())
}
