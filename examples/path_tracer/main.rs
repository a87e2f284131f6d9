//! Path-traces a scene of spheres on the best device, and writes it to the PNG file that the argument names.

mod camera;
mod random;
mod trace;
mod vector;

use std::error::Error;
use std::fs::File;
use std::io::BufWriter;

use camera::Camera;
use falx::prelude::*;
use random::Random;
use trace::{Material, Sphere};
use vector::Vec3;

/// Traces the rays of one pixel.
#[kernel]
pub fn shade([y, x]: [usize; 2], camera: Camera, spheres: &[Sphere], pixels: &mut [[u8; 3]]) {
    pixels[y * camera.width + x] = camera.pixel(spheres, [y, x]);
}

fn render(queue: &Queue, camera: Camera, spheres: &[Sphere]) -> falx::Result<Vec<[u8; 3]>> {
    let mut pixels = Buffer::zeroed(camera.height * camera.width);
    queue.parallel_for([camera.height, camera.width], shade(camera, &Buffer::from(spheres), &mut pixels))?;
    pixels.to_vec()
}

/// Three large spheres on the ground, in a ring of small ones.
pub fn scene(size: [usize; 2], samples: u32) -> (Camera, Vec<Sphere>) {
    const GROUND_RADIUS: f32 = 200.0;
    let ground = Sphere {
        center: Vec3::new(0.0, -GROUND_RADIUS, 0.0),
        radius: GROUND_RADIUS,
        material: Material::Matte(Vec3::ONE * 0.5),
    };
    let resting = |x, z, radius, material| {
        let up = Vec3::new(x, GROUND_RADIUS, z).normalized();
        Sphere { center: ground.center + up * (GROUND_RADIUS + radius), radius, material }
    };
    let mut spheres = vec![
        ground,
        resting(-2.1, 0.0, 1.0, Material::Matte(Vec3::new(0.7, 0.15, 0.1))),
        resting(0.0, 0.0, 1.0, Material::Glass { refractive_index: 1.5 }),
        resting(2.1, 0.0, 1.0, Material::Metal { tint: Vec3::new(0.9, 0.8, 0.6), roughness: 0.02 }),
    ];
    let mut random = Random::new(1);
    spheres.extend((0..20u8).map(|n| {
        let (sin, cos) = (f32::from(n) * 18.0).to_radians().sin_cos();
        let color = (random.direction() + Vec3::ONE) / 2.0;
        let material = match n % 4 {
            0 => Material::Lamp(color * 3.0),
            1 => Material::Metal { tint: color, roughness: 0.3 },
            _ => Material::Matte(color),
        };
        resting(3.8 * cos, 2.8 * sin, 0.3, material)
    }));
    (Camera::new(size, samples, Vec3::new(2.0, 3.0, 10.0), Vec3::new(0.0, 0.5, 0.0)), spheres)
}

fn main() -> Result<(), Box<dyn Error>> {
    let path = std::env::args().nth(1).unwrap_or_else(|| "path_tracer.png".into());
    let queue = Queue::new()?;
    let (camera, spheres) = scene([450, 800], 64);
    let pixels = render(&queue, camera, &spheres)?;

    let mut encoder =
        png::Encoder::new(BufWriter::new(File::create(&path)?), camera.width as u32, camera.height as u32);
    encoder.set_color(png::ColorType::Rgb);
    let mut writer = encoder.write_header()?;
    writer.write_image_data(pixels.as_flattened())?;
    writer.finish()?;
    println!("Rendered {path} on {}", queue.device());
    Ok(())
}

#[test]
fn the_device_draws_what_the_host_draws() {
    let (camera, spheres) = scene([27, 48], 4);
    let on_host: Vec<_> = (0..27 * 48).map(|at| camera.pixel(&spheres, [at / 48, at % 48])).collect();
    assert!(on_host.iter().collect::<std::collections::HashSet<_>>().len() > 500, "the picture is blank");
    assert_eq!(render(&Queue::new().unwrap(), camera, &spheres).unwrap(), on_host);
}
