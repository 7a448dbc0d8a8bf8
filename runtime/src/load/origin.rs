//! The file that something was read from, kept to say where its faults are.

use std::path::PathBuf;

use super::Spelling;
use super::lines::Lines;
use super::syntax::Syntax;
use crate::Error;

#[derive(Default)]
pub struct Origin {
    pub(super) path: Option<PathBuf>,
    pub(super) text: String,
    pub(super) syntax: Syntax,
    pub(super) spelling: Spelling,
}

impl Origin {
    /// Puts each fault in the file's own words, and gives it the file and its line.
    pub fn place(&self, error: Error) -> Error {
        self.add_lines(self.spelling.restore(error))
    }

    pub(super) fn add_lines(&self, error: Error) -> Error {
        let Some(path) = &self.path else { return error };
        let lines = Lines::new(&self.text, self.syntax);
        error.in_file(path).change_each(|fault| {
            if fault.file.as_ref() == Some(path) {
                fault.line = fault.line.or_else(|| lines.of(fault));
            }
        })
    }
}
