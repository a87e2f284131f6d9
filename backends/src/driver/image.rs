//! [`Code`] as the bytes that the cache stores.

use super::{DriverError, Result};
use crate::{Code, GroupNeeds};

/// What follows the code: the items per thread, the group's size or zeros, and its area's size.
type Trailer = [[u8; 8]; 5];

pub fn pack(Code { mut bytes, items_per_thread, group }: Code) -> Vec<u8> {
    let GroupNeeds { size: [z, y, x], area_size } = group.unwrap_or(GroupNeeds { size: [0; 3], area_size: 0 });
    let trailer: Trailer = [items_per_thread.into(), z.into(), y.into(), x.into(), area_size].map(u64::to_le_bytes);
    bytes.extend(trailer.as_flattened());
    bytes
}

pub fn unpack(image: &[u8]) -> Result<Code> {
    let (bytes, trailer) = image
        .split_last_chunk::<{ size_of::<Trailer>() }>()
        .ok_or_else(|| DriverError::Failed("the image is cut short".into()))?;
    let [items, z, y, x, area_size] = std::array::from_fn(|index| u64::from_le_bytes(trailer.as_chunks().0[index]));
    let group = (x != 0).then_some(GroupNeeds { size: [z, y, x].map(|size| size as u32), area_size });
    Ok(Code { bytes: bytes.to_vec(), items_per_thread: items as u32, group })
}
