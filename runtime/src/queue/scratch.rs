//! Buffers whose first values do not matter.

use falx_compiler::Plain;

use super::Queue;
use crate::{Buffer, Result, Storage};

impl Queue {
    /// A buffer on this queue's device that is not zeroed, for work that writes each element before it reads it.
    ///
    /// Its values are unspecified, and may be those of a buffer that this process has dropped.
    ///
    /// # Errors
    ///
    /// Memory runs out.
    pub fn scratch<T: Plain>(&self, len: usize) -> Result<Buffer<T>> {
        let buffer = Buffer::zeroed(len);
        if let Some(timeline) = self.timeline().filter(|_| len > 0) {
            buffer.region().overwrite(Some(timeline), |_| Ok(()))?;
        }
        Ok(buffer)
    }
}
