//! [`Code`] as the bytes that the cache stores: the machine code, a line for its entry and for each note, and a trailer.

use std::io::Write;

use falx_compiler::passes::{Note, Pass};

use super::{DriverError, Result};
use crate::{Code, GroupNeeds};

/// The machine code's size, the items per thread, the group's size and threads or zeros, and its area's size.
type Trailer = [[u8; 8]; 9];

/// The image of some code.
pub fn pack(Code { mut bytes, entry, items_per_thread, group, notes }: Code) -> Vec<u8> {
    let GroupNeeds { size, threads, area_size } = group.unwrap_or_default();
    let [[z, y, x], [deep, high, wide]] = [size, threads].map(|sizes| sizes.map(u64::from));
    let trailer: Trailer =
        [bytes.len() as u64, items_per_thread.into(), z, y, x, deep, high, wide, area_size].map(u64::to_le_bytes);
    writeln!(bytes, "{entry}").expect("a vector takes all");
    for Note { pass, is_done, text, .. } in notes {
        writeln!(bytes, "{pass} {is_done} {text}").expect("a vector takes all");
    }
    bytes.extend(trailer.as_flattened());
    bytes
}

pub fn unpack(image: &[u8]) -> Result<Code> {
    let cut_short = || DriverError::Failed("the image is cut short".into());
    let (bytes, trailer) = image.split_last_chunk::<{ size_of::<Trailer>() }>().ok_or_else(cut_short)?;
    let [size, items, z, y, x, deep, high, wide, area_size] =
        std::array::from_fn(|index| u64::from_le_bytes(trailer.as_chunks().0[index]));
    let (bytes, text) = bytes.split_at_checked(size as usize).ok_or_else(cut_short)?;
    let group = (x != 0).then_some(GroupNeeds {
        size: [z, y, x].map(|size| size as u32),
        threads: [deep, high, wide].map(|size| size as u32),
        area_size,
    });
    let text = String::from_utf8_lossy(text);
    let (entry, notes) = text.split_once('\n').ok_or_else(cut_short)?;
    let notes = notes.lines().filter_map(note).collect();
    Ok(Code { bytes: bytes.to_vec(), entry: entry.into(), items_per_thread: items as u32, group, notes })
}

fn note(line: &str) -> Option<Note> {
    let (name, rest) = line.split_once(' ')?;
    let (pass, (is_done, text)) = (Pass::ALL.into_iter().find(|pass| pass.name() == name)?, rest.split_once(' ')?);
    Some(if is_done == "true" { pass.did(text) } else { pass.skipped(text) })
}

/// What the passes said when they made an image.
pub fn notes(image: &[u8]) -> Result<Vec<Note>> {
    Ok(unpack(image)?.notes)
}
