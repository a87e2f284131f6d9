//! [`Code`] as the bytes that the cache stores.

use super::{DriverError, Result};
use crate::Code;

pub fn pack(Code { mut bytes, items_per_thread }: Code) -> Vec<u8> {
    bytes.extend(items_per_thread.to_le_bytes());
    bytes
}

pub fn unpack(image: &[u8]) -> Result<Code> {
    let (bytes, items) =
        image.split_last_chunk().ok_or_else(|| DriverError::Failed("the image is cut short".into()))?;
    Ok(Code { bytes: bytes.to_vec(), items_per_thread: u32::from_le_bytes(*items) })
}
