//! Random numbers, in a stream for each pixel.

use std::f32::consts::TAU;

use falx::prelude::*;

use super::vector::Vec3;

/// A Weyl sequence put through an integer hash.
#[derive(DeviceType)]
pub struct Random {
    state: u32,
}

#[device]
fn hash(word: u32) -> u32 {
    let mixed = [0x7feb_352d, 0x846c_a68b].into_iter().fold(word, |it, factor| (it ^ (it >> 16)).wrapping_mul(factor));
    mixed ^ (mixed >> 16)
}

#[device]
impl Random {
    pub fn new(seed: u32) -> Self {
        Self { state: hash(seed) }
    }

    /// Uniform from 0 up to 1.
    pub fn fraction(&mut self) -> f32 {
        self.state = self.state.wrapping_add(0x9e37_79b9);
        (hash(self.state) >> 8) as f32 / (1 << 24) as f32
    }

    /// Uniform on the unit sphere.
    pub fn direction(&mut self) -> Vec3 {
        let z = 2.0 * self.fraction() - 1.0;
        // Unlike the method of `std`, this has the same bits on the host as on a device.
        let (sin, cos) = falx::math::f32::sin_cos(TAU * self.fraction());
        let radius = (1.0 - z * z).sqrt();
        Vec3::new(radius * cos, radius * sin, z)
    }
}
