//! A bundle as bytes. `docs/bundles.md` describes them, and any change needs a new [`VERSION`].

use serde::{Deserialize, Serialize};

const MAGIC: &[u8; 8] = b"FALXBNDL";

/// The version of the format.
pub const VERSION: u32 = 1;

/// What a bundle holds.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Contents<'a> {
    /// The release of Falx that compiled it.
    pub release: &'a str,
    /// That Falx's [`SOURCE_HASH`](falx_backends::SOURCE_HASH).
    pub sources: &'a str,
    /// Each piece of code, with its place in `images`.
    pub entries: Vec<(Entry, u32)>,
    /// The code. Entries may share an image.
    #[serde(borrow)]
    pub images: Vec<&'a [u8]>,
}

/// One variant of one kernel for one target.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Entry {
    /// The kernel's name.
    pub kernel: String,
    /// The target's name.
    pub target: String,
    /// The launches that it serves, in words.
    pub variant: String,
    /// A hash of the kernel's IR, the target and the choices of the compilation. Only this picks an entry.
    pub key: [u8; 32],
}

/// Why some bytes are no bundle.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[expect(missing_docs, reason = "each variant's message says it")]
pub enum FormatError {
    #[error("it is empty; fill it with `falx bundle`, and build again if it is embedded")]
    Empty,
    #[error("it is not a Falx bundle")]
    Foreign,
    #[error(
        "it has format {0}, and this Falx reads format {VERSION}; make it again with the `falx bundle` of this version"
    )]
    Version(u32),
    #[error("it is damaged: its checksum is wrong; copy it again, or make it again with `falx bundle`")]
    Damaged,
}

impl<'a> Contents<'a> {
    /// Checks and reads a bundle, whichever Falx compiled its code.
    pub fn decode(bytes: &'a [u8]) -> Result<Self, FormatError> {
        bytes.first().ok_or(FormatError::Empty)?;
        let rest = bytes.strip_prefix(MAGIC).ok_or(FormatError::Foreign)?;
        let (version, rest) = rest.split_first_chunk().ok_or(FormatError::Damaged)?;
        match u32::from_le_bytes(*version) {
            VERSION => {}
            other => return Err(FormatError::Version(other)),
        }
        let body = rest.split_first_chunk().filter(|&(checksum, body)| blake3::hash(body) == *checksum);
        let contents = body.and_then(|(_, body)| postcard::from_bytes::<Self>(body).ok());
        let is_whole = |it: &Self| it.entries.iter().all(|&(_, image)| (image as usize) < it.images.len());
        contents.filter(is_whole).ok_or(FormatError::Damaged)
    }

    /// The bundle's bytes.
    pub fn encode(&self) -> Vec<u8> {
        let body = postcard::to_allocvec(self).expect("a vector takes all");
        [MAGIC, &VERSION.to_le_bytes()[..], blake3::hash(&body).as_bytes(), &body].concat()
    }

    /// Each entry with its image.
    pub fn code(&self) -> impl Iterator<Item = (&Entry, &'a [u8])> {
        self.entries.iter().map(|(entry, image)| (entry, self.images[*image as usize]))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sample() -> Contents<'static> {
        let entry = Entry { kernel: "k".into(), target: "t".into(), variant: "v".into(), key: [7; 32] };
        Contents { release: "r", sources: "s", entries: vec![(entry, 0)], images: vec![b"code"] }
    }

    #[test]
    fn the_bytes_are_as_documented() {
        let body = [&b"\x01r\x01s\x01\x01k\x01t\x01v"[..], &[7; 32], b"\x00\x01\x04code"].concat();
        let bytes = [&b"FALXBNDL\x01\0\0\0"[..], blake3::hash(&body).as_bytes(), &body].concat();
        assert_eq!(sample().encode(), bytes);
        assert_eq!(Contents::decode(&bytes), Ok(sample()));
    }

    #[test]
    fn every_flipped_bit_and_every_truncation_is_refused() {
        let whole = sample().encode();
        for bit in 0..whole.len() * 8 {
            let mut flipped = whole.clone();
            flipped[bit / 8] ^= 1 << (bit % 8);
            assert!(Contents::decode(&flipped).is_err() && Contents::decode(&whole[..bit / 8]).is_err(), "{bit}");
        }
        assert_eq!(Contents::decode(&[&whole[..], b"\n"].concat()), Err(FormatError::Damaged));
        assert_eq!(Contents::decode(b"FALXBNDL\x02\0\0\0"), Err(FormatError::Version(2)));
    }
}
