//! Recording a sequence, and replaying it.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::Relaxed},
};

use falx::{Result, prelude::*};
use libtest_mimic::Trial;

use crate::{
    ordering::hold,
    support::{add_into, assert_says, compiles, increment, trials},
};

pub fn trials() -> Vec<Trial> {
    trials![
        a_replay_takes_new_scalars_and_swapped_buffers,
        a_recording_holds_reductions_copies_fills_and_parts,
        each_step_sees_all_of_the_step_before,
        each_replay_has_its_own_outcome,
        a_recording_refuses_what_it_cannot_replay,
        one_buffer_can_stand_for_two_that_are_read,
        replays_outlive_their_recording_and_wait_their_turn,
    ]
}

#[kernel]
fn shift(i: usize, from: &[u32], by: u32, to: &mut [u32]) {
    to[i] = from[i] + by;
}

fn a_replay_takes_new_scalars_and_swapped_buffers() -> Result<()> {
    let (queue, descriptions) = (Queue::new()?, Arc::new(AtomicUsize::new(0)));
    let (mut a, mut b, counter) = (Buffer::from([0, 10]), Buffer::zeroed(2), descriptions.clone());
    let mut recording = queue.record((&a, &mut b), (1, 2), move |sequence, (from, mut to), (by, increments)| {
        counter.fetch_add(1, Relaxed);
        sequence.parallel_for(from.len(), shift(&from, by, &mut to))?;
        (0..increments).try_for_each(|_| sequence.parallel_for(from.len(), increment(&mut to)))
    })?;
    assert_eq!(b.to_vec()?, [0, 0]);
    for _ in 0..10 {
        recording.replay((&a, &mut b))?;
        recording.replay((&b, &mut a))?;
    }
    assert_eq!((a.to_vec()?, descriptions.load(Relaxed)), (vec![60, 70], 1));

    // The last of these change the number of steps too.
    for scalars in (0..10).map(|by| (by, 2 + by / 8)) {
        recording.replay_with((&a, &mut b), scalars)?;
        std::mem::swap(&mut a, &mut b);
    }
    assert_eq!(a.to_vec()?, [127, 137]);
    let mut longer = Buffer::from([1; 7]);
    let (from, mut to) = longer.split_at_mut(3)?;
    recording.replay((&from, &mut to.slice_mut(1..)?))?;
    assert_eq!(longer.to_vec()?, [1, 1, 1, 1, 13, 13, 13]);
    queue.wait()
}

fn a_recording_holds_reductions_copies_fills_and_parts() -> Result<()> {
    #[kernel]
    fn total(i: usize, data: &[u32], sum: &mut Reducer<u32, falx::operators::Plus>) {
        *sum += data[i];
    }
    let (queue, mut data, mut sums) = (Queue::new()?, Buffer::from(vec![1; 1000]), Buffer::from([9; 5]));
    let mut wide = Buffer::<[u16; 3]>::zeroed(5);
    let buffers = (&mut data, &mut sums, &mut wide);
    let mut recording = queue.record(buffers, (), |sequence, (mut data, mut sums, mut wide), ()| {
        let (mut new, mut rest) = sums.split_at_mut(1)?;
        sequence.copy(&new, &mut rest.slice_mut(..1)?)?;
        sequence.fill(&mut data.slice_mut(..100)?, 5)?;
        sequence.fill(&mut wide, [1, 2, 3])?;
        sequence.parallel_for(0, increment(&mut data))?;
        sequence.parallel_for(900, increment(&mut data.slice_mut(100..)?))?;
        sequence.parallel_for(1000, total(&data, &mut new))?;
        sequence.parallel_for(1, increment(&mut rest.slice_mut(1..3)?.write_only()))
    })?;
    for _ in 0..6 {
        recording.replay((&mut data, &mut sums, &mut wide))?;
    }
    assert_eq!((sums.to_vec()?, wide.to_vec()?), (vec![6800, 5900, 1, 0, 9], vec![[1, 2, 3]; 5]));
    queue.record((), (), |_, (), ()| Ok(()))?.replay(())?.wait()
}

/// Each item reads what a distant one wrote, which on a GPU ran on another multiprocessor.
fn each_step_sees_all_of_the_step_before() -> Result<()> {
    #[kernel]
    fn mirror(i: usize, from: &[u32], to: &mut [u32]) {
        to[i] = from[from.len() - 1 - i] + 1;
    }
    let (queue, len) = (Queue::new()?, if compiles() { 50_000 } else { 50 });
    let (mut a, mut b) = (Buffer::from_iter(0..len), Buffer::zeroed(len as usize));
    let mut recording = queue.record((&mut a, &mut b), (), |sequence, (mut a, mut b), ()| {
        (0..20).try_for_each(|_| {
            sequence.parallel_for(a.len(), mirror(&a, &mut b))?;
            sequence.parallel_for(a.len(), mirror(&b, &mut a))
        })
    })?;
    (0..10).try_for_each(|_| recording.replay((&mut a, &mut b)).map(drop))?;
    assert!(a.to_vec()?.into_iter().eq(400..len + 400));
    Ok(())
}

fn each_replay_has_its_own_outcome() -> Result<()> {
    #[kernel]
    fn look_up(i: usize, indices: &[u32], out: &mut [u32]) {
        out[i] = indices[indices[i] as usize];
    }
    let (queue, [good, bad]) = (Queue::new()?, [[1, 0], [0, 7]].map(Buffer::from));
    let mut outputs = Vec::from_iter((0..12).map(|_| [(); 2].map(|()| Buffer::zeroed(2))));
    let [out, other] = &mut outputs[0];
    let mut recording = queue.record((&good, out, other), (), |sequence, (indices, mut out, mut other), ()| {
        sequence.parallel_for(2, increment(&mut other))?;
        sequence.parallel_for(2, look_up(&indices, &mut out))?;
        sequence.parallel_for(2, increment(&mut out))
    })?;
    let fails = |round: usize| round % 5 == 1;
    let replay = |(round, [out, other]): (usize, &mut [Buffer<u32>; 2])| {
        recording.replay((if fails(round) { &bad } else { &good }, out, other))
    };
    let events = outputs.iter_mut().enumerate().map(replay).collect::<Result<Vec<_>>>()?;
    for (round, (event, [out, other])) in events.iter().zip(&outputs).enumerate() {
        match event.wait() {
            Ok(()) => assert!(!fails(round) && out.to_vec()? == [1, 2] && other.to_vec()? == [1, 1]),
            Err(error) => {
                assert!(fails(round) && out.to_vec().is_err() && other.to_vec().is_err());
                assert_says(error, &["`look_up` panicked", "in item 1", "the index is 7"]);
            }
        }
    }
    Ok(())
}

fn a_recording_refuses_what_it_cannot_replay() -> Result<()> {
    #[kernel]
    fn chatter(i: usize) {
        println!("{}", i);
    }
    let (queue, mut data, stranger) = (Queue::new()?, Buffer::zeroed(2), Buffer::zeroed(2));
    let ignoring_the_error = queue.record(&mut data, (), move |sequence, mut data, ()| {
        _ = sequence.parallel_for(2, add_into(&stranger, &mut data));
        Ok(())
    });
    assert_says(ignoring_the_error.unwrap_err(), &["only the buffers that were given to `record`"]);
    let printing = queue.record((), (), |sequence, (), ()| sequence.parallel_for(1, chatter()));
    assert_says(printing.unwrap_err(), &["`chatter`", "prints cannot be recorded"]);

    let mut recording = queue.record(&mut data, 2, |sequence, mut data, len| {
        sequence.parallel_for(len, increment(&mut data.slice_mut(..len)?))
    })?;
    assert_says(recording.replay_with(&mut data, 3).unwrap_err(), &["0..3 is not within"]);
    assert!(data.to_vec().is_err());
    recording.replay_with(&mut data.write_only(), 1)?;
    assert_eq!(data.to_vec()?, [1, 0]);
    queue.wait()
}

fn one_buffer_can_stand_for_two_that_are_read() -> Result<()> {
    let (queue, one, ten, mut sum) = (Queue::new()?, Buffer::from([1]), Buffer::from([10]), Buffer::zeroed(1));
    let mut recording = queue.record((&one, &one, &mut sum), (), |sequence, (a, b, mut sum), ()| {
        [a, b].iter().try_for_each(|addend| sequence.parallel_for(1, add_into(addend, &mut sum)))
    })?;
    recording.replay((&one, &ten, &mut sum))?;
    recording.replay((&ten, &ten, &mut sum))?;
    assert_eq!(sum.get(0)?, 31);
    Ok(())
}

fn replays_outlive_their_recording_and_wait_their_turn() -> Result<()> {
    let (queue, mut data) = (Queue::new()?, Buffer::zeroed(3));
    let mut recording = queue.record(&mut data, (), |sequence, mut data, ()| {
        (0..20).try_for_each(|_| sequence.parallel_for(3, increment(&mut data)))
    })?;
    recording.replay(&mut data)?;
    let (open, _) = hold(&queue, &mut data)?;
    (0..9).try_for_each(|_| recording.replay(&mut data).map(drop))?;
    drop((recording, open));
    assert_eq!(data.to_vec()?, [200; 3]);
    Ok(())
}
