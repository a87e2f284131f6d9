//! Where a panic comes back and what it leaves behind, and what kernels print.

use falx::{ErrorKind, Result, prelude::*};
use libtest_mimic::Trial;

use crate::support::{Outcome, Scenario, add_into, assert_says, increment, scenario, trials};

pub const SCENARIOS: &[Scenario] = &[("print", print)];

pub fn trials() -> Vec<Trial> {
    trials![
        a_bad_index_names_its_place_and_the_next_launch_works,
        the_item_has_each_dimension,
        a_wait_does_not_repeat_what_was_returned,
        a_failure_stays_with_its_own_queue_and_event,
        a_failure_spreads_to_results_until_they_are_replaced,
        each_of_many_launches_has_its_own_outcome,
        prints_come_out_even_before_a_panic,
        prints_that_do_not_fit_are_counted,
    ]
}

fn a_bad_index_names_its_place_and_the_next_launch_works() -> Result<()> {
    let line = line!() + 3;
    #[kernel]
    fn overrun(i: usize, data: &mut [u32]) {
        data[i] = 1;
    }
    let (queue, mut data) = (Queue::new()?, Buffer::zeroed(5));
    queue.parallel_for(32, overrun(&mut data))?;
    let error = queue.wait().unwrap_err();
    let (location, &[item]) = (error.location().unwrap(), error.item().unwrap()) else { panic!("{error}") };
    assert!((5..32).contains(&item));
    assert_eq!((error.kind(), error.kernel()), (ErrorKind::Panic, Some("overrun")));
    assert_eq!((location.file.as_str(), location.line), (file!(), line));
    assert_eq!(error.message(), format!("index out of bounds: the len is 5 but the index is {item}"));
    assert_eq!(
        error.to_string(),
        format!("kernel `overrun` panicked at {location} in item {item}: {}", error.message())
    );
    assert_eq!(data.to_vec().unwrap_err().to_string(), error.to_string());

    let mut other = Buffer::zeroed(5);
    queue.parallel_for(5, overrun(&mut other))?;
    queue.wait()?;
    assert_eq!(other.to_vec()?, [1; 5]);
    Ok(())
}

fn the_item_has_each_dimension() -> Result<()> {
    #[kernel]
    fn one_bad_item([z, y, x]: [usize; 3], nothing: &[u32], out: &mut [u32]) {
        if z == 2 && y == 30 && x == 400 {
            out[0] = nothing[0];
        }
    }
    let event = Queue::new()?.parallel_for([3, 50, 500], one_bad_item(&Buffer::zeroed(0), &mut Buffer::zeroed(1)))?;
    let error = event.wait().unwrap_err();
    assert_eq!(error.item().unwrap(), [2, 30, 400]);
    assert_says(error, &["in item [2, 30, 400]"]);
    Ok(())
}

fn a_wait_does_not_repeat_what_was_returned() -> Result<()> {
    let (queue, mut read, mut unread) = (Queue::new()?, Buffer::zeroed(1), Buffer::zeroed(2));
    queue.parallel_for(2, increment(&mut read))?;
    queue.parallel_for(3, increment(&mut unread))?;
    assert_says(read.to_vec().unwrap_err(), &["the len is 1"]);
    assert_says(queue.wait().unwrap_err(), &["the len is 2"]);
    queue.wait()
}

fn a_failure_stays_with_its_own_queue_and_event() -> Result<()> {
    let (failing, working) = (Queue::new()?, Queue::new()?);
    let (input, mut bad, mut good) = (Buffer::from([1, 2]), Buffer::zeroed(2), Buffer::zeroed(2));
    let failed = failing.parallel_for(3, add_into(&input, &mut bad))?;
    working.parallel_for(2, add_into(&input, &mut good))?.wait()?;
    working.wait()?;
    assert_eq!((input.to_vec()?, good.to_vec()?), (vec![1, 2], vec![1, 2]));
    assert!(failing.clone().wait().is_err() && failed.wait().is_err() && failed.wait().is_err());
    Ok(())
}

fn a_failure_spreads_to_results_until_they_are_replaced() -> Result<()> {
    let queue = Queue::new()?;
    let [mut origin, mut before, mut child, mut grandchild] = [(); 4].map(|()| Buffer::from([1, 1]));
    queue.parallel_for(2, add_into(&origin, &mut before))?;
    queue.parallel_for(3, increment(&mut origin))?;
    queue.parallel_for(2, add_into(&origin, &mut child))?;
    queue.parallel_for(2, add_into(&child, &mut grandchild))?;
    assert_says(grandchild.to_vec().unwrap_err(), &["`increment` panicked", "the index is 2", "an earlier launch"]);
    assert_eq!(before.to_vec()?, [2, 2]);

    queue.parallel_for(2, increment(&mut origin))?;
    assert_says(queue.wait().unwrap_err(), &["`increment` panicked"]);
    assert!(origin.as_slice().is_err() && child.as_mut_slice().is_err());

    assert_eq!(origin.clear_failure().unwrap().kind(), ErrorKind::Panic);
    assert!(origin.to_vec()?.iter().all(|value| (1..=3).contains(value)) && origin.clear_failure().is_none());
    child.fill(5);
    grandchild.copy_from_slice(&[10, 20])?;
    queue.parallel_for(2, add_into(&child, &mut grandchild))?;
    assert_eq!(grandchild.to_vec()?, [15, 25]);
    queue.wait()
}

/// More than a GPU has in flight, so that each panic record is used again.
fn each_of_many_launches_has_its_own_outcome() -> Result<()> {
    let (queue, mut buffers) = (Queue::new()?, Vec::new());
    let mut events = Vec::new();
    let mut count = Buffer::zeroed(1);
    for launch in 0..3000 {
        events.push(if launch % 32 == 0 {
            buffers.push(Buffer::zeroed(launch));
            queue.parallel_for(launch + 1, increment(buffers.last_mut().unwrap()))?
        } else {
            queue.parallel_for(1, increment(&mut count))?
        });
    }
    for (launch, event) in events.iter().enumerate() {
        assert_eq!(event.wait().err().map(|error| error.item().unwrap()[0]), (launch % 32 == 0).then_some(launch));
    }
    assert_eq!(count.to_vec()?, [3000 - buffers.len() as u32]);
    Ok(())
}

fn print(arguments: &[String]) -> Result<()> {
    #[kernel]
    fn chatter(i: usize, data: &mut [u32]) {
        println!("item {}", i);
        data[i] = 1;
    }
    let (queue, [items, len]) = (Queue::new()?, [0, 1].map(|place| arguments[place].parse().unwrap()));
    queue.parallel_for(items, chatter(&mut Buffer::zeroed(len)))?;
    println!("failed: {}", queue.wait().is_err());
    Ok(())
}

fn prints_come_out_even_before_a_panic() -> Result<()> {
    assert_eq!(scenario("print").args(["1", "0"]).succeeds(), "item 0\nfailed: true\n");
    Ok(())
}

fn prints_that_do_not_fit_are_counted() -> Result<()> {
    let (stdout, stderr) = scenario("print").args(["300000", "300000"]).ends_well();
    let printed = stdout.lines().filter(|line| line.starts_with("item ")).count();
    assert!(printed > 100_000 && stdout.ends_with("failed: false\n"));
    assert_says(stderr, &["`chatter`", &format!("; {} bytes did not fit", (300_000 - printed) * 16)]);
    Ok(())
}
