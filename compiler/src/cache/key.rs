//! The name of a piece of compiled code.

use std::{
    fmt,
    hash::{Hash, Hasher},
};

use crate::{ir, llvm};

/// A BLAKE3 hash of all that compiled code depends on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Key(pub [u8; 32]);

impl Key {
    /// The key of a kernel as lowered. `generator` names everything between it and the code but LLVM: Falx's own
    /// sources, the target, and the driver if that compiles. LLVM is found but not opened.
    pub fn new(kernel: &ir::Kernel, generator: &str) -> Result<Self, llvm::OpenError> {
        Ok(Self::of((llvm::identity()?, Self::for_any_llvm(kernel, generator))))
    }

    /// The same without LLVM, for code that was compiled elsewhere.
    pub fn for_any_llvm(kernel: &ir::Kernel, generator: &str) -> Self {
        // Taken apart so that a new field cannot be forgotten.
        let ir::Kernel { dimensions, group, range, float_mode, arguments_size, memories, values, regions, body, lines } =
            kernel;
        let lines =
            (!lines.is_empty()).then(|| (&lines.start, Vec::from_iter(kernel.instructions().map(|it| lines.of(it)))));
        Self::of((
            generator,
            dimensions,
            group,
            range,
            float_mode,
            arguments_size,
            memories,
            values,
            regions,
            body,
            lines,
            kernel.entry(),
        ))
    }

    /// The key of anything else.
    pub fn of(value: impl Hash) -> Self {
        let mut transcript = Transcript(Vec::new());
        value.hash(&mut transcript);
        Self(blake3::hash(&transcript.0).into())
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&blake3::Hash::from(self.0).to_hex())
    }
}

/// Collects what `Hash` writes, which by its contract is prefix-free: unequal values give unequal bytes.
struct Transcript(Vec<u8>);

impl Hasher for Transcript {
    fn write(&mut self, bytes: &[u8]) {
        self.0.extend_from_slice(bytes);
    }

    fn finish(&self) -> u64 {
        unreachable!("only the bytes are used")
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ir::{Builder, FloatMode, Scalar, Space};

    fn key(float_mode: FloatMode, table: &[u8], stored: u128, generator: &str) -> Key {
        let mut builder = Builder::new(1, float_mode);
        builder.new_memory(Space::Constant(table.to_vec()), 1);
        let buffer = builder.new_memory(Space::Buffer { address_at: 0, writable: true }, 4);
        let (offset, value) = (builder.index(0), builder.constant(Scalar::I32, stored));
        builder.store(buffer, offset, value);
        Key::new(&builder.kernel, generator).unwrap()
    }

    #[test]
    fn each_input_changes_the_key() {
        let plain = key(FloatMode::Exact, &[1], 7, "sm_90");
        assert_eq!(plain, key(FloatMode::Exact, &[1], 7, "sm_90"));
        assert_ne!(plain, key(FloatMode::Fast, &[1], 7, "sm_90"));
        assert_ne!(plain, key(FloatMode::Exact, &[2], 7, "sm_90"));
        assert_ne!(plain, key(FloatMode::Exact, &[1], 8, "sm_90"));
        assert_ne!(plain, key(FloatMode::Exact, &[1], 7, "sm_80"));
    }
}
