//! What a launch costs on the device of `FALX_DEVICE`: repeated, from the disk cache, and for a new kernel.

mod first;
mod repeated;

use std::env;

use anyhow::{Result, bail};
use falx::Queue;

fn main() -> Result<()> {
    match env::args().nth(1).as_deref() {
        None => {
            let queue = Queue::new()?;
            println!("{}", queue.device());
            repeated::compare(&queue)?;
            first::compare(&queue)
        }
        Some(first::FALX_CHILD) => first::launch_new_kernels(),
        Some(first::NVRTC_CHILD) => first::compile_with_nvrtc(),
        Some(_) => bail!("usage: launch"),
    }
}
