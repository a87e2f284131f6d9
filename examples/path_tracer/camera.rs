//! From pixels to rays, and from light to bytes.

use falx::prelude::*;

use super::random::Random;
use super::trace::{Ray, Sphere, radiance};
use super::vector::Vec3;

/// A pinhole camera.
#[derive(Clone, Copy, DeviceType)]
pub struct Camera {
    pub width: usize,
    pub height: usize,
    samples: u32,
    eye: Vec3,
    /// The direction of the picture's top left corner, and the steps from there of one pixel.
    corner: Vec3,
    right: Vec3,
    down: Vec3,
}

impl Camera {
    pub fn new([height, width]: [usize; 2], samples: u32, eye: Vec3, target: Vec3) -> Self {
        const VERTICAL_VIEW: f32 = 0.5;
        let forward = (target - eye).normalized();
        let right = forward.cross(Vec3::new(0.0, 1.0, 0.0)).normalized() * (VERTICAL_VIEW / height as f32);
        let down = forward.cross(right);
        let corner = forward - (right * width as f32 + down * height as f32) / 2.0;
        Self { width, height, samples, eye, corner, right, down }
    }

    /// A pixel's red, green and blue.
    #[device]
    pub fn pixel(&self, spheres: &[Sphere], [y, x]: [usize; 2]) -> [u8; 3] {
        let mut random = Random::new((y * self.width + x) as u32);
        let mut total = Vec3::ZERO;
        for _ in 0..self.samples {
            let across = self.right * (x as f32 + random.fraction());
            let direction = self.corner + across + self.down * (y as f32 + random.fraction());
            total += radiance(spheres, Ray { origin: self.eye, direction: direction.normalized() }, &mut random);
        }
        let Vec3 { x: red, y: green, z: blue } = total / self.samples as f32;
        // The root stands in for a display's gamma.
        [red, green, blue].map(|light| (light.sqrt() * 256.0) as u8)
    }
}
