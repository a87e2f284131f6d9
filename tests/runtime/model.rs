//! Random work over several queues, threads and devices gives what running it in order would.
//!
//! Each round takes two buffers. All threads read parts of the first, and each has a part of the second to itself. The
//! model of an element is its value, or `None` if it should be failed.

use std::{ops::Range, thread};

use falx::{PinnedMemory, Recording, Result, SubBuffer, SubBufferMut, prelude::*};
use fastrand::Rng;
use libtest_mimic::Trial;

use crate::support::{Outcome, Scenario, add_into, gpu, scenario, trials};

pub const SCENARIOS: &[Scenario] = &[("model", model)];

const LEN: usize = 61;
const THREADS: usize = 3;
const ROUNDS: usize = 600;

pub fn trials() -> Vec<Trial> {
    trials![two_cpu_queues, the_cpu_and_check]
        .into_iter()
        .chain(trials![if gpu().is_some() => the_cpu_and_a_gpu])
        .collect()
}

fn two_cpu_queues() -> Result<()> {
    scenario("model").args(["1", "cpu", "cpu"]).succeeds();
    Ok(())
}

fn the_cpu_and_check() -> Result<()> {
    scenario("model").args(["2", "cpu", "check", "check", "check:64"]).succeeds();
    Ok(())
}

fn the_cpu_and_a_gpu() -> Result<()> {
    let gpu = gpu().unwrap();
    scenario("model").args(["3", "cpu", gpu, gpu, gpu]).succeeds();
    scenario("model").args(["4", gpu, gpu]).succeeds();
    Ok(())
}

type Model = [Option<u32>];

enum Memory {
    Buffer(Buffer<u32>),
    Pinned(PinnedMemory<u32>),
}

impl Memory {
    fn new(random: &mut Rng, queues: &[Queue]) -> Result<(Self, Vec<Option<u32>>)> {
        let elements = Vec::from_iter((0..LEN).map(|_| random.u32(..)));
        Ok(match random.u8(..4) {
            0 => (Self::Buffer(Buffer::zeroed(LEN)), vec![Some(0); LEN]),
            1 => (
                Self::Pinned(PinnedMemory::zeroed(queues[random.usize(..queues.len())].device(), LEN)?),
                vec![Some(0); LEN],
            ),
            _ => (Self::Buffer(elements.clone().into()), elements.into_iter().map(Some).collect()),
        })
    }

    fn all(&mut self) -> Result<SubBufferMut<'_, u32>> {
        match self {
            Self::Buffer(buffer) => buffer.slice_mut(..),
            Self::Pinned(memory) => memory.slice_mut(..),
        }
    }
}

/// The arguments are a seed, and the device of each queue. The last queue has a stream of its own if it can.
fn model(arguments: &[String]) -> Result<()> {
    let mut random = Rng::with_seed(arguments[0].parse().unwrap());
    let mut queues = arguments[1..].iter().map(|name| name.parse().map(Queue::on)).collect::<Result<Vec<_>>>()?;
    let last = queues.pop().unwrap();
    queues.push(Queue::with_own_stream(last.device()).unwrap_or(last));
    let mut slots = (0..6).map(|_| Memory::new(&mut random, &queues)).collect::<Result<Vec<_>>>()?;
    let mut players = [(); THREADS].map(|()| Player::new(random.fork(), &queues).unwrap());
    for _ in 0..ROUNDS {
        random.shuffle(&mut slots);
        let [(source, source_model), (target, model), dropped, ..] = slots.as_mut_slice() else { unreachable!() };
        if random.u8(..3) == 0 {
            *dropped = Memory::new(&mut random, &queues)?;
        }
        let (source, source_model, mut target) = (source.all()?, source_model.as_slice(), target.all()?);
        let source = source.slice(..)?;
        if random.bool() {
            players[0].play(source, source_model, target, model)?;
            continue;
        }
        let cuts = [random.usize(1..LEN / 2), random.usize(1..LEN / 2)];
        let ((first, mut rest), (first_model, rest_model)) =
            (target.split_at_mut(cuts[0])?, model.split_at_mut(cuts[0]));
        let ((second, third), (second_model, third_model)) =
            (rest.split_at_mut(cuts[1])?, rest_model.split_at_mut(cuts[1]));
        thread::scope(|scope| {
            let parts = [(first, first_model), (second, second_model), (third, third_model)];
            for (player, (target, model)) in players.iter_mut().zip(parts) {
                scope.spawn(move || player.play(source, source_model, target, model).unwrap());
            }
        });
    }
    for (memory, model) in &mut slots {
        let memory = memory.all()?;
        assert_eq!(Vec::from_iter((0..LEN).map(|index| memory.get(index).ok())), *model);
    }
    let events = Vec::from_iter(players.iter().flat_map(|player| &player.events));
    assert!(events.iter().all(|(event, succeeds)| event.wait().is_ok() == *succeeds));
    let (compared, failed) =
        (players.iter().map(|it| it.compared).sum::<usize>(), events.iter().filter(|it| !it.1).count());
    assert!(compared > 500 && failed > 300 && events.len() > 2 * failed, "{compared} {failed} {}", events.len());
    Ok(())
}

/// Adds its first buffer to its second, as often as its scalar says.
type Repeated = Recording<(&'static [u32], &'static mut [u32]), u32>;

/// What one thread keeps from round to round.
struct Player {
    random: Rng,
    queues: Vec<(Queue, Repeated)>,
    /// Each with whether it should succeed.
    events: Vec<(Event, bool)>,
    compared: usize,
}

fn values(model: &Model) -> Option<Vec<u32>> {
    model.iter().copied().collect()
}

/// The model of adding `times` a source to a target. Gives whether that succeeds.
fn add(source: Option<Vec<u32>>, times: u32, model: &mut Model) -> bool {
    let both = source.zip(values(model));
    for (index, element) in model.iter_mut().enumerate() {
        *element = both.as_ref().map(|(source, old)| old[index].wrapping_add(source[index].wrapping_mul(times)));
    }
    both.is_some()
}

impl Player {
    fn new(random: Rng, queues: &[Queue]) -> Result<Self> {
        let record = |queue: &Queue| {
            let buffers = (&Buffer::zeroed(1), &mut Buffer::zeroed(1));
            let recording = queue.record(buffers, 1, |sequence, (source, mut target), times| {
                (0..times).try_for_each(|_| sequence.parallel_for(source.len(), add_into(&source, &mut target)))
            })?;
            Ok((queue.clone(), recording))
        };
        Ok(Self { random, queues: queues.iter().map(record).collect::<Result<_>>()?, events: Vec::new(), compared: 0 })
    }

    fn play(
        &mut self,
        source: SubBuffer<u32>,
        source_model: &Model,
        mut target: SubBufferMut<u32>,
        model: &mut Model,
    ) -> Result<()> {
        for _ in 0..self.random.usize(1..16) {
            let len = if self.random.bool() { model.len() } else { self.random.usize(1..=model.len()) };
            let [from, to] = [LEN, model.len()].map(|room| self.part(len, room));
            self.step(
                source.slice(from.clone())?,
                values(&source_model[from]),
                target.slice_mut(to.clone())?,
                &mut model[to],
            )?;
        }
        Ok(())
    }

    fn part(&mut self, len: usize, room: usize) -> Range<usize> {
        let start = self.random.usize(..=room - len);
        start..start + len
    }

    fn step(
        &mut self,
        source: SubBuffer<u32>,
        addends: Option<Vec<u32>>,
        mut target: SubBufferMut<u32>,
        model: &mut Model,
    ) -> Result<()> {
        let (len, place) = (model.len(), self.random.usize(..self.queues.len()));
        let (queue, recording) = &mut self.queues[place];
        let fresh = Vec::from_iter((0..len).map(|_| self.random.u32(..)));
        let replace = |model: &mut Model, values: &[u32]| (0..len).for_each(|index| model[index] = Some(values[index]));
        let submitted = match self.random.u8(..100) {
            0..24 => (queue.parallel_for(len, add_into(&source, &mut target))?, add(addends, 1, model)),
            24 => (queue.parallel_for(len + 3, add_into(&source, &mut target))?, add(None, 1, model)),
            25..29 if let Some((event, succeeds)) = self.events.last() => {
                let launch = queue.after(event).timed().parallel_for(len, add_into(&source, &mut target))?;
                (launch, add(addends.filter(|_| *succeeds), 1, model))
            }
            25..35 => {
                model.fill(Some(0));
                (queue.parallel_for(len, add_into(&source, &mut target.write_only()))?, add(addends, 1, model))
            }
            35..43 => {
                model.fill(Some(0));
                (queue.copy(&source, &mut target)?, add(addends, 1, model))
            }
            43..49 => {
                let task = queue.host_task((&source, &mut target), |(source, target)| {
                    target.iter_mut().zip(source).for_each(|(sum, addend)| *sum = sum.wrapping_add(*addend));
                    Ok(())
                })?;
                (task, add(addends, 1, model))
            }
            49..56 => {
                let times = self.random.u32(1..4);
                (recording.replay_with((&source, &mut target), times)?, add(addends, times, model))
            }
            56..60 => {
                model.fill(Some(fresh[0]));
                (queue.fill(&mut target, fresh[0])?, true)
            }
            60..63 => (queue.prefetch(&source)?, addends.is_some()),
            roll => {
                match roll {
                    63..68 => assert_eq!(source.to_vec().ok(), addends),
                    68..71 => assert_eq!(source.as_slice().ok(), addends.as_deref()),
                    71..78 => assert_eq!(target.to_vec().ok(), values(model)),
                    78..81 => match target.as_mut_slice() {
                        Ok(actual) => {
                            assert_eq!(Some(actual.to_vec()), values(model));
                            (actual[0], model[0]) = (fresh[0], Some(fresh[0]));
                        }
                        Err(_) => assert_eq!(values(model), None),
                    },
                    81..85 => {
                        target.fill(fresh[0]);
                        model.fill(Some(fresh[0]));
                    }
                    85..89 => target.copy_from_slice(&fresh).map(|()| replace(model, &fresh))?,
                    89..92 => queue.upload(&fresh, &mut target).map(|()| replace(model, &fresh))?,
                    92..95 => {
                        queue.read_from(bytemuck::cast_slice(&fresh), &mut target).map(|_| replace(model, &fresh))?
                    }
                    95..99 => {
                        assert_eq!(target.clear_failure().is_none(), values(model).is_some());
                        let actual = target.to_vec()?;
                        assert!(
                            model.iter().zip(&actual).all(|(expected, actual)| expected.is_none_or(|it| it == *actual))
                        );
                        replace(model, &actual);
                    }
                    _ => _ = queue.wait(),
                }
                self.compared += usize::from(roll < 81 && values(model).is_some());
                return Ok(());
            }
        };
        self.events.push(submitted);
        Ok(())
    }
}
