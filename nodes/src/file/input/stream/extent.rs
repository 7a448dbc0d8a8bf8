//! How much of a file of lines can be read while it may still grow, and whether it is the same file.

use std::io::Read;

use punchline_runtime::Result;

use crate::file::input::data_file::DataFile;

/// How far back the last line break is looked for.
const TAIL_BYTES: u64 = 256 << 10;
const MARKED_BYTES: u64 = 256;

/// The bytes from `length` before `end`, up to it.
fn before(file: &DataFile, end: u64, length: u64) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let read = file.read(end.saturating_sub(length)..end).and_then(|mut range| range.read_to_end(&mut bytes));
    // The file may have gone since it was listed.
    read.map(|_| bytes).map_err(|error| file.error(error).passing())
}

fn is_break(byte: &u8) -> bool {
    matches!(byte, b'\n' | b'\r')
}

/// A checksum of what comes just before `end`, which tells a file that has grown from another.
pub fn mark(file: &DataFile, end: u64) -> Result<i64> {
    Ok(crc32fast::hash(&before(file, end, MARKED_BYTES)?).into())
}

pub fn ends_with_break(file: &DataFile) -> Result<bool> {
    Ok(before(file, file.size, 1)?.iter().any(is_break))
}

/// Where the last whole line ends, or 0 if none ends near the end of the file.
pub fn whole_lines(file: &DataFile) -> Result<u64> {
    let unfinished = before(file, file.size, TAIL_BYTES)?.iter().rev().position(is_break);
    Ok(unfinished.map_or(0, |length| file.size - length as u64))
}

/// Whether a line goes on across `offset`.
pub fn splits_line(file: &DataFile, offset: u64) -> Result<bool> {
    Ok(offset < file.size && !before(file, offset + 1, 2)?.iter().any(is_break))
}
