//! Soft spheres that push each other apart in a periodic box.
//!
//! The box is cut into cells as wide as a sphere, and each cell has a linked list of its particles. So a particle looks at
//! 27 cells, however many particles there are.

use falx::prelude::*;

/// Lengths are in diameters.
pub const TIME_STEP: f32 = 0.01;
const STIFFNESS: f32 = 20.0;
const DRAG: f32 = 0.5;

/// Ends a cell's list.
const NONE: u32 = u32::MAX;

/// One sphere, of unit mass.
#[derive(Clone, Copy, Debug, DeviceType)]
#[repr(C)]
pub struct Particle {
    /// Each coordinate is from zero up to the side of the box.
    pub position: [f32; 3],
    /// In diameters for each unit of time.
    pub velocity: [f32; 3],
}

#[device]
impl Particle {
    fn cell(&self, side: u32) -> [u32; 3] {
        self.position.map(|it| (it as u32).min(side - 1))
    }

    /// Adds the push of another's nearest image.
    fn feel(&self, other: &Self, side: f32, force: &mut [f32; 3]) {
        let apart: [f32; 3] = std::array::from_fn(|axis| nearest(self.position[axis] - other.position[axis], side));
        let square = apart[0] * apart[0] + apart[1] * apart[1] + apart[2] * apart[2];
        if square < 1.0 {
            for axis in 0..3 {
                force[axis] += STIFFNESS * (1.0 - square) * apart[axis];
            }
        }
    }

    fn kick(&mut self, force: [f32; 3]) {
        self.velocity =
            std::array::from_fn(|axis| self.velocity[axis] + TIME_STEP * (force[axis] - DRAG * self.velocity[axis]));
    }

    fn drift(&mut self, side: f32) {
        for axis in 0..3 {
            let moved = self.position[axis] + TIME_STEP * self.velocity[axis];
            self.position[axis] = moved - side * (moved / side).floor();
        }
    }
}

#[device]
fn nearest(difference: f32, side: f32) -> f32 {
    if difference > 0.5 * side {
        difference - side
    } else if difference < -0.5 * side {
        difference + side
    } else {
        difference
    }
}

#[device]
fn index([x, y, z]: [u32; 3], side: u32) -> usize {
    ((z * side + y) * side + x) as usize
}

/// The cell at a step of -1, 0 or 1 along an axis.
#[device]
fn beside(cell: u32, step: i32, side: u32) -> u32 {
    match cell as i32 + step {
        -1 => side - 1,
        next if next == side as i32 => 0,
        next => next as u32,
    }
}

#[kernel]
fn clear(cell: usize, firsts: &mut [u32]) {
    firsts[cell] = NONE;
}

#[kernel]
fn link(i: usize, particles: &[Particle], side: u32, firsts: &[AtomicU32], next: &mut [u32]) {
    next[i] = firsts[index(particles[i].cell(side), side)].swap(i as u32, Ordering::Relaxed);
}

/// A particle meets itself too, which adds nothing.
#[kernel(fp = contract)]
fn push(i: usize, particles: &[Particle], side: u32, firsts: &[u32], next: &[u32], forces: &mut [[f32; 3]]) {
    let (own, mut force) = (particles[i], [0.0; 3]);
    let [x, y, z] = own.cell(side);
    for dz in -1..2 {
        for dy in -1..2 {
            for dx in -1..2 {
                let mut other = firsts[index([beside(x, dx, side), beside(y, dy, side), beside(z, dz, side)], side)];
                while other != NONE {
                    own.feel(&particles[other as usize], side as f32, &mut force);
                    other = next[other as usize];
                }
            }
        }
    }
    forces[i] = force;
}

#[kernel(fp = contract)]
fn kick(i: usize, forces: &[[f32; 3]], particles: &mut [Particle]) {
    particles[i].kick(forces[i]);
}

#[kernel(fp = contract)]
fn drift(i: usize, side: f32, particles: &mut [Particle]) {
    particles[i].drift(side);
}

/// Moves particles in a box whose side is at least 3.
pub fn simulate(queue: &Queue, start: &[Particle], side: u32, steps: usize, end: &mut [Particle]) -> falx::Result<()> {
    let (n, cells) = (start.len(), side.pow(3) as usize);
    let (mut particles, mut forces) = (Buffer::zeroed(n), Buffer::zeroed(n));
    let (mut firsts, mut next) = (Buffer::zeroed(cells), Buffer::zeroed(n));
    queue.upload(start, &mut particles)?;
    for _ in 0..steps {
        queue.parallel_for(cells, clear(&mut firsts))?;
        queue.parallel_for(n, link(&particles, side, &mut firsts, &mut next))?;
        queue.parallel_for(n, push(&particles, side, &firsts, &next, &mut forces))?;
        queue.parallel_for(n, kick(&forces, &mut particles))?;
        queue.parallel_for(n, drift(side as f32, &mut particles))?;
    }
    particles.copy_to_slice(end)
}

/// Two particles at rest in each cell, at random places.
pub fn scatter(side: u32) -> Vec<Particle> {
    let mut rng = fastrand::Rng::with_seed(2);
    let cells = (0..side.pow(3)).map(|cell| [cell % side, cell / side % side, cell / side / side]);
    let place = |cell: [u32; 3]| Particle { position: cell.map(|it| it as f32 + 0.99 * rng.f32()), velocity: [0.0; 3] };
    cells.flat_map(|cell| [cell; 2]).map(place).collect()
}

/// Checks that two runs agree. The order of a cell's list varies, and with it the rounding of each force.
pub fn check(found: &[Particle], expected: &[Particle], side: u32) {
    assert_eq!(found.len(), expected.len());
    for (found, expected) in found.iter().zip(expected) {
        let is_close = |axis: usize| {
            let apart = nearest(found.position[axis] - expected.position[axis], side as f32);
            apart.abs() < 2e-3 && (found.velocity[axis] - expected.velocity[axis]).abs() < 1e-2
        };
        assert!((0..3).all(is_close), "{found:?} is not {expected:?}");
    }
}

/// Checks a simulation against one on the host that compares all pairs, and gives its kinetic energy.
pub fn run(queue: &Queue, side: u32, steps: usize) -> falx::Result<f32> {
    let (mut expected, mut found) = (scatter(side), scatter(side));
    simulate(queue, &expected, side, steps, &mut found)?;
    for _ in 0..steps {
        let before = expected.clone();
        for particle in &mut expected {
            let mut force = [0.0; 3];
            before.iter().for_each(|other| particle.feel(other, side as f32, &mut force));
            particle.kick(force);
            particle.drift(side as f32);
        }
    }
    check(&found, &expected, side);
    Ok(found.iter().flat_map(|it| it.velocity).map(|speed| 0.5 * speed * speed).sum())
}

fn main() -> falx::Result<()> {
    let queue = Queue::new()?;
    println!("After 50 steps on {}, 1,024 particles have an energy of {:.0}", queue.device(), run(&queue, 8, 50)?);
    Ok(())
}
