//! `grok`: Logstash's patterns. One is read into a tree, compiled to steps, and matched against each line.

mod classes;
mod compile;
mod fields;
mod matcher;
mod program;
mod syntax;
#[cfg(test)]
mod tests;
mod tree;
mod visits;

use std::collections::BTreeMap;
use std::sync::Once;

use datafusion::arrow::array::{Array, ArrayRef, StringArray};
use datafusion::common::Result as RunResult;
use fields::Layout;
use matcher::{Matcher, Verdict};
use program::Program;
use tree::Pattern;

use crate::error::{Result, SqlError};
use crate::functions::Call;
use crate::functions::extraction::{Reads, extraction};
use crate::functions::json::required_text;
use crate::kernel::nulls_at;
use crate::typed::Typed;

pub fn grok(call: Call) -> Result<Typed> {
    let (source, own) = (required_text(&call, 1)?, &call.settings.grok_patterns);
    let unusable =
        |error| SqlError { message: format!("the pattern of `grok` cannot be used: {error}"), ..error };
    let pattern = parse(&source, own).map_err(unusable)?;
    let layout = Layout::of(&pattern.captures).map_err(unusable)?;
    extraction(&call, 0, (&source, own), layout.data_type(), move |reads| {
        let extractor = Extractor::new(&pattern, &layout, reads).map_err(unusable)?;
        Ok(Box::new(move |lines| extractor.extract(lines)))
    })
}

/// The user's `own` patterns hide the usual ones.
fn parse(source: &str, own: &BTreeMap<String, String>) -> Result<Pattern> {
    let own = own.iter().map(|(name, text)| (name.as_str(), text.as_str()));
    syntax::parse(source, &own.chain(grok::patterns().iter().copied()).collect::<Vec<_>>())
}

struct Extractor {
    program: Program,
    layout: Layout,
    /// The captures that are read.
    captures: Vec<usize>,
}

impl Extractor {
    fn new(pattern: &Pattern, layout: &Layout, reads: &Reads) -> Result<Self> {
        let mut wanted = vec![false; pattern.captures.len()];
        let layout = layout.only(Some(reads), &mut wanted);
        let captures = (0..wanted.len()).filter(|at| wanted[*at]).collect();
        Ok(Self { program: compile::compile(pattern, &wanted)?, layout, captures })
    }

    fn extract(&self, lines: &StringArray) -> RunResult<ArrayRef> {
        let (mut matcher, mut unmatched) = (Matcher::new(&self.program), vec![]);
        let mut found = vec![vec![]; self.captures.last().map_or(0, |last| last + 1)];
        self.captures.iter().for_each(|capture| found[*capture] = vec![None; lines.len()]);
        for (row, line) in lines.iter().enumerate() {
            match line.map(|line| (line, matcher.find(line))) {
                Some((line, Verdict::Match)) => {
                    self.captures
                        .iter()
                        .for_each(|capture| found[*capture][row] = matcher.capture(*capture, line));
                    continue;
                }
                Some((line, Verdict::TooCostly)) => warn_of(line),
                _ => {}
            }
            unmatched.push(row);
        }
        self.layout.array(&found, lines.len(), &nulls_at(&unmatched, lines.len()))
    }
}

/// To fail the run would let whoever writes one line of a log stop its processing.
fn warn_of(line: &str) {
    static WARNING: Once = Once::new();
    WARNING.call_once(|| {
        tracing::warn!(
            "`grok` gave up on a line of {} bytes that took too many steps; such lines give NULL",
            line.len()
        )
    });
}
