//! Cuts a stream of bytes into records, a block at a time.

use std::io::Read;

use crate::blocks::Blocks;
use crate::error::{Error, Fault, Result};
use crate::scanner::Scanner;
use crate::simd::stops::Stops;

/// The records of a stream: objects one after another, on lines or not, or inside arrays.
pub struct Records<R> {
    blocks: Blocks<R>,
    stops: Stops,
    place: Place,
    has_comments: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Place {
    Top,
    ArrayStart,
    AfterElement,
}

impl<R: Read> Records<R> {
    /// Starts at the reader's position, from which errors count their offset.
    pub fn new(reader: R) -> Self {
        Self { blocks: Blocks::new(reader), stops: Stops::default(), place: Place::Top, has_comments: false }
    }

    /// Whether to step over comments.
    pub fn with_comments(self, has_comments: bool) -> Self {
        Self { has_comments, ..self }
    }

    /// How many bytes the records so far took.
    pub fn consumed(&self) -> u64 {
        self.blocks.consumed()
    }

    /// Has `visit` read each record of the next block, and tells whether any block is left.
    ///
    /// A record that the block's end cuts is visited again with the next block, so `visit` must
    /// undo its work when it fails.
    pub fn next_block(&mut self, mut visit: impl FnMut(&mut Scanner) -> Result<()>) -> Result<bool> {
        self.next_block_with(&mut visit, |_, _| 0, |visit, scanner| visit(scanner))
    }

    /// The same, but first lets `many` take whole records from the start of the block, and tell their bytes.
    pub fn next_block_with<T>(
        &mut self,
        reader: &mut T,
        many: impl FnOnce(&mut T, &str) -> usize,
        one: impl Fn(&mut T, &mut Scanner) -> Result<()>,
    ) -> Result<bool> {
        let block = self.blocks.next_block()?;
        let taken = if self.place == Place::Top { many(reader, block.text) } else { 0 };
        if taken > 0 {
            self.blocks.consume(taken);
            return Ok(true);
        }
        let mut visit = |scanner: &mut Scanner| one(reader, scanner);
        let (mut scanner, mut done) = (Scanner::indexed(block.text, &mut self.stops), 0);
        if self.has_comments {
            scanner = scanner.with_comments();
        }
        while !scanner.is_at_end() {
            done = scanner.offset();
            match step(self.place, &mut scanner, &mut visit) {
                Ok(place) => (self.place, done) = (place, scanner.offset()),
                Err(error) if !matches!(error.fault(), Fault::CutOff) => {
                    return Err(error.after(block.offset));
                }
                Err(_) if block.is_last => return Err(Error::new(done, Fault::CutOff).after(block.offset)),
                Err(_) => break,
            }
        }
        if block.is_last && self.place != Place::Top {
            return Err(Error::new(done, Fault::CutOff).after(block.offset));
        }
        let more = !block.is_last;
        self.blocks.consume(done);
        Ok(more)
    }
}

/// Reads one record, or one bracket around records.
fn step(
    place: Place,
    scanner: &mut Scanner,
    visit: &mut impl FnMut(&mut Scanner) -> Result<()>,
) -> Result<Place> {
    match place {
        Place::Top if scanner.take(b'[') => return Ok(Place::ArrayStart),
        Place::Top => return visit(scanner).map(|()| Place::Top),
        _ if scanner.take(b']') => return Ok(Place::Top),
        Place::AfterElement => scanner.punctuation(b',', "`,` or `]`")?,
        Place::ArrayStart => {}
    }
    visit(scanner).map(|()| Place::AfterElement)
}
