//! Keeps the cache's folder near its size cap.

use std::{
    cmp::Reverse,
    fs::{self, Metadata},
    io,
    path::{Path, PathBuf},
};

use super::Key;

/// Files are counted in whole blocks, as they fill the disk.
const BLOCK: u64 = 4096;

/// Removes the least recently used entries beyond the cap.
///
/// Listing a full folder takes longer than compiling a kernel, so it is done on average once for each 32nd of the cap
/// that is stored. The key's own bits are the dice, and so processes share no count.
pub fn after_store(folder: &Path, cap: u64, stored: Key, size: u64) {
    let dice = u64::from_le_bytes(*stored.0.first_chunk().expect("a key has 32 bytes"));
    if dice % (cap / 32).max(1) >= size.next_multiple_of(BLOCK) {
        return;
    }
    let mut total = 0;
    for (path, metadata) in entries(folder).unwrap_or_default() {
        total += metadata.len().next_multiple_of(BLOCK);
        if total > cap {
            _ = fs::remove_file(path);
        }
    }
}

/// The cache's files, the most recently used first.
pub fn entries(folder: &Path) -> io::Result<Vec<(PathBuf, Metadata)>> {
    let mut entries: Vec<_> = (fs::read_dir(folder)?.flatten())
        .filter(|file| file.file_name().to_str().is_some_and(is_ours))
        .filter_map(|file| file.metadata().ok().map(|metadata| (file.path(), metadata)))
        .collect();
    entries.sort_by_key(|(_, metadata)| Reverse(metadata.modified().ok()));
    Ok(entries)
}

/// Whether a file is an entry, or the draft that a killed process left. The folder may hold the user's files too.
fn is_ours(name: &str) -> bool {
    name.split_once('.').is_some_and(|(key, rest)| {
        blake3::Hash::from_hex(key).is_ok() && (rest == "kernel" || rest.ends_with(".draft"))
    })
}
