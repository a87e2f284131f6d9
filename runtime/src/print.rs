//! The output of a kernel that prints.

use falx_backends::abi::LogHeader;
use falx_compiler::{Program, ir::Site};

use crate::{Buffer, Result, Storage};

const HEADER_WORDS: usize = size_of::<LogHeader>() / 8;

/// How many words one launch may print: one for each print, and those of its arguments.
const CAPACITY: usize = 1 << 19;

/// A [`LogHeader`] and the records after it.
pub struct Log(pub Buffer<u64>);

impl Log {
    pub fn new() -> Self {
        let mut words = vec![0; HEADER_WORDS + CAPACITY];
        words[std::mem::offset_of!(LogHeader, capacity) / 8] = CAPACITY as u64;
        Self(words.into())
    }

    /// Waits for the launch, and prints what it logged, even if it went on to panic.
    pub fn print(&self, program: &Program) -> Result<()> {
        // Not `clear_failure`, after which the panic would count as returned to the user.
        self.0.region().set_failure(None);
        let (header, mut records) = self.0.as_slice()?.split_at(HEADER_WORDS);
        let asked = header[std::mem::offset_of!(LogHeader, used) / 8];
        let mut text = String::new();
        // The first record that did not fit left zeros in its place.
        while let Some(&first) = records.first()
            && let Some(([_, words @ ..], rest)) = records.split_at_checked(first as u32 as usize)
        {
            text += &(program.messages[Site::from_u32((first >> 32) as u32)].render)(words);
            records = rest;
        }
        // `print!`, and not a write to stdout, so that a test's output is captured.
        print!("{text}");
        let kept = (CAPACITY - records.len()) as u64;
        if asked > kept {
            let (name, lost, room) = (&program.name, (asked - kept) * 8, CAPACITY * 8);
            eprintln!(
                "falx: kernel `{name}` printed more than its log of {room} bytes holds; {lost} bytes did not fit"
            );
        }
        Ok(())
    }
}
