//! Moves bodies under each other's gravity.
//!
//! Every body pulls on every other, so each group stages the bodies through local memory, a tile at a time. The physics
//! is in `#[device]` functions, with which the host checks the result.

use falx::prelude::*;

/// The bodies of a tile, and the items of a group.
const TILE: usize = 64;

const TIME_STEP: f32 = 0.01;

/// Added to each squared distance. It keeps close encounters finite, and makes a body's pull on itself zero.
const SOFTENING: f32 = 0.01;

/// A point mass.
#[derive(Clone, Copy, Debug, PartialEq, DeviceType)]
pub struct Body {
    position: [f32; 3],
    velocity: [f32; 3],
    mass: f32,
}

#[device]
impl Body {
    fn feel(&mut self, other: &Self) {
        let [x, y, z] = [0, 1, 2].map(|axis| other.position[axis] - self.position[axis]);
        let squared = x * x + y * y + z * z + SOFTENING;
        let kick = TIME_STEP * other.mass / (squared * squared.sqrt());
        self.velocity[0] += kick * x;
        self.velocity[1] += kick * y;
        self.velocity[2] += kick * z;
    }

    fn drift(&mut self) {
        for axis in 0..3 {
            self.position[axis] += TIME_STEP * self.velocity[axis];
        }
    }
}

/// Moves each body by one time step. It writes to a second buffer, because other groups are still reading the first.
#[kernel]
pub fn step(item: NdItem<1>, before: &[Body], after: &mut [Body]) {
    let tile: &mut [Body; TILE] = item.local();
    let (i, own) = (item.global_id(0), item.local_id(0));
    // Items past the last body still fill tiles and meet the others at barriers.
    let mut body = before[i.min(before.len() - 1)];

    for start in (0..before.len()).step_by(TILE) {
        let count = TILE.min(before.len() - start);
        if own < count {
            tile[own] = before[start + own];
        }
        item.barrier();
        for other in &tile[..count] {
            body.feel(other);
        }
        item.barrier();
    }
    if i < after.len() {
        body.drift();
        after[i] = body;
    }
}

/// A flat spiral of unit radius and mass, set turning.
pub fn galaxy(count: usize) -> Vec<Body> {
    let body = |index: usize| {
        let radius = ((index + 1) as f32 / count as f32).sqrt();
        let (sin, cos) = (index as f32 * 2.4).sin_cos();
        let (x, y) = (radius * cos, radius * sin);
        Body { position: [x, y, 0.05 * sin], velocity: [-y, x, 0.0], mass: 1.0 / count as f32 }
    };
    (0..count).map(body).collect()
}

fn step_on_host(before: &[Body]) -> Vec<Body> {
    let moved = |mut body: Body| {
        before.iter().for_each(|other| body.feel(other));
        body.drift();
        body
    };
    before.iter().copied().map(moved).collect()
}

/// Simulates a galaxy, and checks that every body ends exactly where it does on the host.
pub fn run(queue: &Queue, count: usize, steps: usize) -> falx::Result<()> {
    let (mut before, mut after) = (Buffer::from(galaxy(count)), Buffer::zeroed(count));
    for _ in 0..steps {
        queue.parallel_for(NdRange::new([count.next_multiple_of(TILE)], [TILE]), step(&before, &mut after))?;
        std::mem::swap(&mut before, &mut after);
    }
    assert_eq!(before.to_vec()?, (0..steps).fold(galaxy(count), |bodies, _| step_on_host(&bodies)));
    Ok(())
}

fn main() -> falx::Result<()> {
    let queue = Queue::new()?;
    run(&queue, 1000, 10)?;
    println!("After 10 steps, 1,000 bodies are exactly where the host has them on {}", queue.device());
    Ok(())
}
