//! How light moves through a scene of spheres.

use falx::prelude::*;

use super::random::Random;
use super::vector::Vec3;

const MAX_BOUNCES: usize = 12;

/// A nearer hit is the surface that the ray has just left.
const MIN_DISTANCE: f32 = 1e-3;

/// Its direction has length 1.
#[derive(Clone, Copy, DeviceType)]
pub struct Ray {
    pub origin: Vec3,
    pub direction: Vec3,
}

#[derive(Clone, Copy, DeviceType)]
pub enum Material {
    Matte(Vec3),
    Metal { tint: Vec3, roughness: f32 },
    Glass { refractive_index: f32 },
    Lamp(Vec3),
}

#[derive(Clone, Copy, DeviceType)]
pub struct Sphere {
    pub center: Vec3,
    pub radius: f32,
    pub material: Material,
}

#[derive(DeviceType)]
struct Hit {
    point: Vec3,
    /// It faces the ray.
    normal: Vec3,
    is_inside: bool,
    material: Material,
}

#[device]
impl Sphere {
    fn distance_along(&self, ray: &Ray) -> Option<f32> {
        let to_center = self.center - ray.origin;
        let middle = to_center.dot(ray.direction);
        let miss = to_center - ray.direction * middle;
        let half_chord_squared = self.radius * self.radius - miss.dot(miss);
        let half_chord = (half_chord_squared >= 0.0).then(|| half_chord_squared.sqrt())?;
        [middle - half_chord, middle + half_chord].into_iter().find(|&distance| distance > MIN_DISTANCE)
    }
}

#[device]
fn first_hit(spheres: &[Sphere], ray: &Ray) -> Option<Hit> {
    let (distance, sphere) = spheres
        .iter()
        .filter_map(|sphere| Some((sphere.distance_along(ray)?, sphere)))
        .min_by(|(a, _), (b, _)| a.total_cmp(b))?;
    let point = ray.origin + ray.direction * distance;
    let outward = (point - sphere.center).normalized();
    let is_inside = outward.dot(ray.direction) > 0.0;
    Some(Hit { point, normal: if is_inside { -outward } else { outward }, is_inside, material: sphere.material })
}

/// Reflects or refracts, with Schlick's odds. `ratio` is the refractive index before the surface over that behind it.
#[device]
fn through_glass(direction: Vec3, normal: Vec3, ratio: f32, random: &mut Random) -> Vec3 {
    let cos_before = -direction.dot(normal);
    let cos_behind_squared = 1.0 - ratio * ratio * (1.0 - cos_before * cos_before);
    let head_on = (1.0 - ratio) / (1.0 + ratio);
    let (head_on, grazing) = (head_on * head_on, 1.0 - cos_before);
    let reflectance = head_on + (1.0 - head_on) * grazing * (grazing * grazing) * (grazing * grazing);
    if cos_behind_squared < 0.0 || random.fraction() < reflectance {
        direction.reflected(normal)
    } else {
        direction * ratio + normal * (ratio * cos_before - cos_behind_squared.sqrt())
    }
}

#[device]
fn sky(direction: Vec3) -> Vec3 {
    const HORIZON: Vec3 = Vec3::new(0.9, 0.75, 0.6);
    const ZENITH: Vec3 = Vec3::new(0.2, 0.35, 0.7);
    HORIZON + (ZENITH - HORIZON) * direction.y.max(0.0).sqrt()
}

/// One sample of the light that arrives against a ray.
#[device]
pub fn radiance(spheres: &[Sphere], mut ray: Ray, random: &mut Random) -> Vec3 {
    let mut color = Vec3::ONE;
    for _ in 0..MAX_BOUNCES {
        let Some(hit) = first_hit(spheres, &ray) else {
            color *= sky(ray.direction);
            return color;
        };
        let direction = match hit.material {
            Material::Lamp(light) => {
                color *= light;
                return color;
            }
            Material::Matte(albedo) => {
                color *= albedo;
                // Just under 1, so that the two cannot cancel.
                hit.normal + random.direction() * 0.999
            }
            Material::Metal { tint, roughness } => {
                color *= tint;
                ray.direction.reflected(hit.normal) + random.direction() * roughness
            }
            Material::Glass { refractive_index } => {
                let ratio = if hit.is_inside { refractive_index } else { refractive_index.recip() };
                through_glass(ray.direction, hit.normal, ratio, random)
            }
        };
        ray = Ray { origin: hit.point, direction: direction.normalized() };
    }
    Vec3::ZERO
}
