//! The state of one wave, and what its instructions see.

use crate::syntax::Place;
use crate::{Memory, Result};

pub const VCC: usize = 106;
pub const M0: usize = 125;
pub const EXEC: usize = 126;
/// CDNA's accumulation registers follow the vector registers.
pub const ACCUMULATORS: usize = 256;

/// The high halves of flat addresses in local and scratch memory.
pub const LOCAL_APERTURE: i64 = 0x1_0000;
pub const SCRATCH_APERTURE: i64 = 0x2_0000;

/// One value for each lane.
pub type Lanes = [i64; 64];

/// A decoded instruction. The wave's `pc` is past it when it runs.
pub type Action = Box<dyn Fn(&mut Wave, &mut Surroundings<'_>) -> Result<()> + Send>;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Status {
    Running,
    AtBarrier,
    Ended,
}

pub struct Wave {
    pub status: Status,
    pub pc: u64,
    /// 32 or 64.
    pub lanes: usize,
    pub scalars: [u32; 128],
    pub scc: bool,
    pub vectors: Vec<[u32; 64]>,
    /// What indexing adds to the vector register of each source, and lastly of the destination.
    pub indices: [usize; 4],
    /// Whether subnormal `f32` become zero.
    pub flushes: bool,
    /// Each lane's scratch memory in turn.
    pub scratch: Vec<u8>,
    pub instructions_run: u64,
}

/// What a wave shares with others.
pub struct Surroundings<'a> {
    pub global: &'a mut Memory,
    pub local: &'a mut [u8],
    pub workspace: &'a mut Workspace,
}

/// Room for an instruction's values, which is too large to clear each time.
pub struct Workspace {
    pub inputs: [Lanes; 4],
    pub results: [Lanes; 2],
}

impl Wave {
    pub fn new() -> Self {
        Self {
            status: Status::Ended,
            pc: 0,
            lanes: 64,
            scalars: [0; _],
            scc: false,
            vectors: vec![[0; _]; 2 * ACCUMULATORS],
            indices: [0; _],
            flushes: false,
            scratch: Vec::new(),
            instructions_run: 0,
        }
    }

    /// A bit for each lane.
    pub fn all_lanes(&self) -> u64 {
        u64::MAX >> (64 - self.lanes)
    }

    /// The mask that starts at a scalar register.
    pub fn mask(&self, register: usize) -> u64 {
        self.scalar(Place::Scalar(register, 2)) as u64 & self.all_lanes()
    }

    pub fn active_lanes(&self) -> impl Iterator<Item = usize> + use<> {
        set_bits(self.mask(EXEC))
    }

    /// A value that is the same in all lanes. One register is extended with zeros.
    #[inline]
    pub fn scalar(&self, place: Place) -> i64 {
        match place {
            Place::Scalar(first, 1) => self.scalars[first].into(),
            Place::Scalar(first, _) => join(self.scalars[first], self.scalars[first + 1]),
            Place::Scc => self.scc.into(),
            Place::Null => 0,
            Place::Integer(integer) => integer,
            Place::Literal(bits) => bits.into(),
            Place::Float(float) => (float as f32).to_bits().into(),
            Place::Vector(..) => unreachable!("no encoding has a vector register here"),
        }
    }

    #[inline]
    pub fn set_scalar(&mut self, place: Place, value: i64) {
        match place {
            Place::Scalar(first, 1) => self.scalars[first] = value as u32,
            Place::Scalar(first, _) => {
                self.scalars[first..][..2].copy_from_slice(&[value as u32, (value >> 32) as u32])
            }
            Place::Scc => self.scc = value != 0,
            _ => {}
        }
    }

    /// One lane's value.
    #[inline]
    pub fn lane(&self, place: Place, lane: usize) -> i64 {
        match place {
            Place::Vector(first, 1) => self.vectors[first][lane].into(),
            Place::Vector(first, _) => join(self.vectors[first][lane], self.vectors[first + 1][lane]),
            _ => self.scalar(place),
        }
    }
}

#[inline]
pub fn join(low: u32, high: u32) -> i64 {
    i64::from(low) | i64::from(high) << 32
}

pub fn set_bits(mut mask: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lowest = (mask != 0).then(|| mask.trailing_zeros() as usize);
        mask &= mask.wrapping_sub(1);
        lowest
    })
}

/// An instruction that touches nothing but its wave.
pub fn in_wave(action: impl Fn(&mut Wave) + Send + 'static) -> Action {
    Box::new(move |wave, _| {
        action(wave);
        Ok(())
    })
}
