//! Heat flow on a plate with a hot top edge, with a band of rows for each MPI rank.
//!
//! ```sh
//! cargo build --release && mpirun -n 4 target/release/heat
//! ```
//!
//! Each rank takes a device by its local rank, and all share one kernel cache. At each step the ranks exchange their
//! outermost rows while their devices work on the rows between. Rank 0 then solves the whole plate alone, and compares.

mod stencil;

use std::{mem, ops::Range, process::ExitCode};

use falx::{Buffer, Device, Queue, Result};
use mpi::{datatype::PartitionMut, point_to_point::send_receive_into, topology::SimpleCommunicator, traits::*};
use stencil::{COLUMNS, diffuse};

const ROWS: usize = 250;
const STEPS: usize = 400;

fn elements(rows: Range<usize>) -> Range<usize> {
    rows.start * COLUMNS..rows.end * COLUMNS
}

/// The plate's rows that a rank owns.
fn band(rank: i32, ranks: i32) -> Range<usize> {
    ROWS * rank as usize / ranks as usize..ROWS * (rank as usize + 1) / ranks as usize
}

/// This rank's rows after the last step.
fn solve(queue: &Queue, world: &impl Communicator) -> Result<Vec<f64>> {
    let band = band(world.rank(), world.size());
    let rows = band.len();
    // Row 0 and the last row are the halo: a neighbour's row, or the plate's edge. Warm spots make every band matter.
    let start = elements(band.start..band.end + 2).map(|at| match at {
        ..COLUMNS => 100.0,
        _ if at % 997 == 0 => 500.0,
        _ => 0.0,
    });
    let (mut old, mut new) = (Buffer::from_iter(start.clone()), Buffer::from_iter(start));
    for _ in 0..STEPS {
        let mut advance = |old: &Buffer<f64>, rows: Range<usize>| {
            let (from, mut to) =
                (old.slice(elements(rows.start - 1..rows.end + 1))?, new.slice_mut(elements(rows.clone()))?);
            queue.parallel_for([rows.len(), COLUMNS], diffuse(&from, &mut to))
        };
        advance(&old, 2..rows)?;
        // That launch uses no halo row and writes none of `old`, so the exchange does not wait for it.
        exchange(queue, world, &mut old, world.rank() - 1, [1, 0])?;
        exchange(queue, world, &mut old, world.rank() + 1, [rows, rows + 1])?;
        advance(&old, 1..2)?;
        advance(&old, rows..rows + 1)?;
        mem::swap(&mut old, &mut new);
    }
    old.slice(elements(1..rows + 1))?.to_vec()
}

/// Sends one row to a neighbour, if there is one, and takes a halo row from it.
fn exchange(
    queue: &Queue,
    world: &impl Communicator,
    plate: &mut Buffer<f64>,
    neighbour: i32,
    [own, halo]: [usize; 2],
) -> Result<()> {
    if !(0..world.size()).contains(&neighbour) {
        return Ok(());
    }
    let (neighbour, mut received) = (world.process_at_rank(neighbour), [0.0; COLUMNS]);
    send_receive_into(plate.slice(elements(own..own + 1))?.as_slice()?, &neighbour, &mut received[..], &neighbour);
    queue.upload(&received, &mut plate.slice_mut(elements(halo..halo + 1))?)
}

fn run(world: &SimpleCommunicator) -> Result<bool> {
    let local_rank = world.split_shared(world.rank()).rank();
    let queue = Queue::on(Device::for_rank(local_rank as usize)?);
    println!("rank {} has rows {:?} on {}", world.rank(), band(world.rank(), world.size()), queue.device());
    let (own, root) = (solve(&queue, world)?, world.process_at_rank(0));
    if world.rank() != 0 {
        root.gather_varcount_into(&own[..]);
        return Ok(true);
    }
    let bands = (0..world.size()).map(|rank| elements(band(rank, world.size())));
    let (counts, starts): (Vec<_>, Vec<_>) = bands.map(|band| (band.len() as i32, band.start as i32)).unzip();
    let mut plate = vec![0.0; ROWS * COLUMNS];
    root.gather_varcount_into_root(&own[..], &mut PartitionMut::new(&mut plate[..], counts, starts));

    let matches = plate == solve(&queue, &SimpleCommunicator::self_comm())?;
    let (mean, verdict) =
        (plate.iter().sum::<f64>() / plate.len() as f64, if matches { "matches" } else { "differs from" });
    println!(
        "the mean is {mean:.6} after {STEPS} steps, and the plate of {} ranks {verdict} that of one",
        world.size()
    );
    Ok(matches)
}

fn main() -> ExitCode {
    let universe = mpi::initialize().expect("MPI starts once");
    let world = universe.world();
    if world.size() as usize > ROWS / 2 {
        eprintln!("each rank needs two rows, so use at most {}", ROWS / 2);
        return ExitCode::FAILURE;
    }
    match run(&world) {
        Ok(matches) => ExitCode::from(u8::from(!matches)),
        Err(error) => {
            // The other ranks would wait for this one.
            eprintln!("rank {}: {error}", world.rank());
            world.abort(1)
        }
    }
}
