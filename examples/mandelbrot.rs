//! Draws the Mandelbrot set to a PNG file, named by the first argument.
//!
//! Pixels do not depend on each other, so a plain two-dimensional range is enough. Neighbours can take very different
//! numbers of rounds, and the kernel need not care.

use std::{error::Error, fs::File, io::BufWriter};

use falx::math::f32::log2;
use falx::prelude::*;

const ROUNDS: u32 = 256;

/// After how many rounds z ← z² + c runs away, with a fraction that hides the bands between whole numbers.
#[device]
fn escape_time(c_re: f32, c_im: f32) -> Option<f32> {
    let (mut re, mut im) = (0.0_f32, 0.0_f32);
    for round in 0..ROUNDS {
        (re, im) = (re * re - im * im + c_re, 2.0 * re * im + c_im);
        let squared = re * re + im * im;
        if squared > 256.0 {
            return Some(round as f32 + 4.0 - log2(log2(squared)));
        }
    }
    None
}

#[device]
fn colour([y, x]: [usize; 2], [height, width]: [usize; 2]) -> [u8; 3] {
    let scale = 2.4 / height as f32;
    let (re, im) = ((x as f32 - width as f32 / 2.0) * scale - 0.7, (y as f32 - height as f32 / 2.0) * scale);
    let Some(time) = escape_time(re, im) else { return [0; 3] };
    // From dark blue to white: each channel rises at its own pace, and `as` stops it at 255.
    [time * time / 6.0, time * 6.0, 20.0 + time * 12.0].map(|channel| channel as u8)
}

/// Colours one pixel.
#[kernel]
pub fn draw(pixel: [usize; 2], mut image: ViewMut<'_, [u8; 3], 2>) {
    image[pixel] = colour(pixel, image.shape());
}

/// Draws the set, and checks each pixel against the host's.
pub fn run(queue: &Queue, [height, width]: [usize; 2]) -> falx::Result<Vec<[u8; 3]>> {
    let mut image = Buffer::zeroed(height * width);
    queue.parallel_for([height, width], draw(ViewMut::of(&mut image, [height, width])?))?;
    let pixels = image.to_vec()?;
    for (at, &found) in pixels.iter().enumerate() {
        assert_eq!(found, colour([at / width, at % width], [height, width]));
    }
    Ok(pixels)
}

fn main() -> Result<(), Box<dyn Error>> {
    let path = std::env::args().nth(1).unwrap_or_else(|| "mandelbrot.png".into());
    let (queue, [height, width]) = (Queue::new()?, [600, 800]);
    let pixels = run(&queue, [height, width])?;

    let mut encoder = png::Encoder::new(BufWriter::new(File::create(&path)?), width as u32, height as u32);
    encoder.set_color(png::ColorType::Rgb);
    let mut writer = encoder.write_header()?;
    writer.write_image_data(pixels.as_flattened())?;
    writer.finish()?;
    println!("Drew {path} on {}", queue.device());
    Ok(())
}
