//! A stream of bytes as blocks of checked text.

use std::io::{ErrorKind, Read};

use crate::error::{Error, Fault, Result};

/// The size of the largest record.
pub const MAX_RECORD_BYTES: usize = 512 << 20;

/// Small enough to stay in a core's cache between being read, validated and decoded.
const BLOCK_BYTES: usize = 64 << 10;

/// Each block starts with what was not consumed of the one before.
pub struct Blocks<R> {
    reader: R,
    buffer: Vec<u8>,
    /// What `buffer` holds that is not consumed.
    unread: std::ops::Range<usize>,
    consumed: u64,
}

/// Text that may end inside a record.
#[derive(Debug, Clone, Copy)]
pub struct Block<'a> {
    /// Whole characters.
    pub text: &'a str,
    /// How many bytes of the stream come before it.
    pub offset: u64,
    /// Whether the stream ends with it.
    pub is_last: bool,
}

impl<R: Read> Blocks<R> {
    /// Starts at the reader's position, from which offsets count.
    pub fn new(reader: R) -> Self {
        Self { reader, buffer: Vec::new(), unread: 0..0, consumed: 0 }
    }

    /// How many bytes have been consumed in all.
    pub fn consumed(&self) -> u64 {
        self.consumed
    }

    /// Leaves the first `bytes` of the last block out of the next.
    pub fn consume(&mut self, bytes: usize) {
        self.unread.start += bytes;
        self.consumed += bytes as u64;
    }

    /// Reads on.
    pub fn next_block(&mut self) -> Result<Block<'_>> {
        let offset = self.consumed;
        let is_last = self.fill().map_err(|fault| Error::new(0, fault).after(offset))?;
        let text = whole_characters(&self.buffer[self.unread.clone()], is_last);
        Ok(Block { text: text.map_err(|error| error.after(offset))?, offset, is_last })
    }

    fn fill(&mut self) -> Result<bool, Fault> {
        let kept = self.unread.len();
        if kept >= MAX_RECORD_BYTES {
            return Err(Fault::TooLarge);
        }
        self.buffer.copy_within(self.unread.clone(), 0);
        self.unread = 0..kept;
        // Doubling keeps the time linear in the size of a large record.
        let size = (kept + BLOCK_BYTES.max(kept)).min(MAX_RECORD_BYTES);
        self.buffer.resize(size.max(self.buffer.len()), 0);
        while self.unread.end < size {
            match self.reader.read(&mut self.buffer[self.unread.end..size]) {
                Ok(0) => return Ok(true),
                Ok(read) => self.unread.end += read,
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) => return Err(Fault::Io(error)),
            }
        }
        Ok(false)
    }
}

/// The text of `bytes`, less a last character that the next block completes.
fn whole_characters(bytes: &[u8], is_last: bool) -> Result<&str> {
    let is_continuation = |byte: &&u8| **byte & 0xC0 == 0x80;
    let open = match bytes.last() {
        Some(last) if !is_last && !last.is_ascii() => {
            bytes.iter().rev().take(3).take_while(is_continuation).count() + 1
        }
        _ => 0,
    };
    simdutf8::compat::from_utf8(&bytes[..bytes.len() - open])
        .map_err(|error| Error::new(error.valid_up_to(), Fault::NotUtf8))
}
