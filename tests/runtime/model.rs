//! Random work over several queues and devices gives what running it in order would.

use falx::{Device, Result, prelude::*};
use libtest_mimic::Trial;

use crate::support::{Outcome, Scenario, add_into, cuda_runs, scenario, trials};

pub const SCENARIOS: &[Scenario] = &[("model", model)];

pub fn trials() -> Vec<Trial> {
    trials![two_cpu_queues, the_cpu_and_check].into_iter().chain(trials![if cuda_runs() => the_cpu_and_a_gpu]).collect()
}

fn two_cpu_queues() -> Result<()> {
    scenario("model").args(["cpu", "cpu"]).succeeds();
    Ok(())
}

fn the_cpu_and_check() -> Result<()> {
    scenario("model").args(["cpu", "check", "check", "check:64"]).succeeds();
    Ok(())
}

fn the_cpu_and_a_gpu() -> Result<()> {
    scenario("model").args(["cpu", "cuda", "cuda", "cuda"]).succeeds();
    Ok(())
}

/// Each argument is the device of one queue.
fn model(devices: &[String]) -> Result<()> {
    const LEN: usize = 37;
    let queues = devices.iter().map(|name| name.parse::<Device>().map(Queue::on)).collect::<Result<Vec<_>>>()?;
    // Each buffer with what it should hold, or `None` if it should be failed.
    let mut slots: Vec<(Buffer<u32>, Option<Vec<u32>>)> =
        (0..5).map(|_| (Buffer::zeroed(LEN), Some(vec![0; LEN]))).collect();
    let (mut random, mut events, mut compared) = (fastrand::Rng::with_seed(1), Vec::new(), 0);
    for step in 0..20_000 {
        random.shuffle(&mut slots);
        let [(source, source_model), (target, model), ..] = slots.as_mut_slice() else { unreachable!() };
        let queue = &queues[random.usize(..queues.len())];
        let fresh: Vec<u32> = (0..LEN).map(|_| random.u32(..)).collect();
        match random.u8(..100) {
            roll @ 0..60 => {
                let items = if roll < 2 { LEN + 3 } else { random.usize(1..=LEN) };
                let event = queue.parallel_for(items, add_into(&*source, &mut *target))?;
                *model = model.take().zip(source_model.as_ref()).filter(|_| items <= LEN).map(|(mut sum, source)| {
                    (0..items).for_each(|i| sum[i] = sum[i].wrapping_add(source[i]));
                    sum
                });
                events.push((event, model.is_some()));
            }
            60..70 => {
                assert_eq!(target.to_vec().ok(), *model, "step {step}");
                compared += usize::from(model.is_some());
            }
            70..76 => {
                target.fill(fresh[0]);
                *model = Some(vec![fresh[0]; LEN]);
            }
            76..82 => {
                target.copy_from_slice(&fresh)?;
                *model = Some(fresh);
            }
            82..88 => match (target.as_mut_slice(), model) {
                (Ok(actual), Some(model)) => (actual[3], model[3]) = (fresh[0], fresh[0]),
                (actual, model) => assert!(actual.is_err() && model.is_none(), "step {step}"),
            },
            88..91 => (*target, *model) = (Buffer::from(fresh.clone()), Some(fresh)),
            91..94 => (*target, *model) = (Buffer::zeroed(LEN), Some(vec![0; LEN])),
            94..98 => {
                assert_eq!(target.clear_failure().is_none(), model.is_some(), "step {step}");
                model.get_or_insert(target.to_vec()?);
            }
            _ => _ = queue.wait(),
        }
    }
    assert!(events.iter().all(|(event, succeeds)| event.wait().is_ok() == *succeeds));
    assert!(compared > 1000 && events.iter().filter(|(_, succeeds)| !succeeds).count() > 300);
    Ok(())
}
