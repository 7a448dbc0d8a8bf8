//! Any [`Aggregator`] over the frames of a window.
//!
//! Nothing is ever subtracted from a state, which would leave rounding errors and infinities behind.
//! A frame that grows carries on from the one before; one that slides starts again.

use std::ops::Range;

use datafusion::arrow::array::{Array, ArrayRef, BooleanArray, UInt64Array};
use datafusion::arrow::compute::{concat, take};
use datafusion::common::Result;
use punchline_udf::State;

use super::aggregator::{Aggregator, Groups};
use crate::ordering::unsign_nans;

/// States are turned into results once they hold about this much.
const MOST_PENDING_BYTES: usize = 1 << 20;
/// Up to this many rows are added one by one, as Spark does, so that sums round as Spark's do.
const NARROW: usize = 64;
/// How many states of one level of the tree make one of the next.
const FAN_IN: usize = 8;

/// The result on each of `frames`, which are rows of `args`.
pub fn over_frames<A: Aggregator>(
    aggregator: &A,
    args: &[ArrayRef],
    frames: &[Range<usize>],
) -> Result<ArrayRef> {
    let runs = || frames.chunk_by(PartialEq::eq);
    let distinct: Vec<_> = runs().map(|run| run[0].clone()).collect();
    let results = match distinct.is_sorted_by(|a, b| a.end <= b.start) {
        true => apart(aggregator, args, &distinct)?,
        false => overlapping(aggregator, args, &distinct)?,
    };
    if distinct.len() == frames.len() {
        return Ok(unsign_nans(results));
    }
    let sources = (0..).zip(runs()).flat_map(|(at, run)| std::iter::repeat_n(at, run.len()));
    Ok(take(&unsign_nans(results), &UInt64Array::from_iter_values(sources), None)?)
}

/// Frames that share no row, such as whole partitions, are plain groups.
fn apart<A: Aggregator>(aggregator: &A, args: &[ArrayRef], frames: &[Range<usize>]) -> Result<ArrayRef> {
    let (mut places, mut kept) = (vec![0; args[0].len()], vec![false; args[0].len()]);
    for (place, frame) in frames.iter().enumerate() {
        places[frame.clone()].fill(place);
        kept[frame.clone()].fill(true);
    }
    let filter = kept.contains(&false).then(|| BooleanArray::from(kept));
    let mut states = vec![A::State::default(); frames.len()];
    aggregator
        .update(args, Groups { states: &mut states, places: Some(&places), filter: filter.as_ref() })?;
    aggregator.finish(&states)
}

fn overlapping<A: Aggregator>(
    aggregator: &A,
    args: &[ArrayRef],
    frames: &[Range<usize>],
) -> Result<ArrayRef> {
    let mut rows = Rows { aggregator, args, levels: vec![] };
    let (mut state, mut held) = (A::State::default(), 0..0);
    let (mut results, mut pending, mut pending_bytes) = (vec![], vec![], 0);
    for frame in frames {
        if frame.start != held.start || frame.end < held.end {
            (state, held) = (Default::default(), frame.start..frame.start);
        }
        rows.add(&mut state, held.end..frame.end)?;
        held.end = frame.end;
        if pending_bytes > MOST_PENDING_BYTES {
            results.push(aggregator.finish(&pending)?);
            pending.clear();
            pending_bytes = 0;
        }
        pending_bytes += size_of_val(&state) + state.heap_size();
        pending.push(state.clone());
    }
    results.push(aggregator.finish(&pending)?);
    Ok(concat(&results.iter().map(AsRef::as_ref).collect::<Vec<&dyn Array>>())?)
}

/// Adds any run of rows to a state, in time that grows with the logarithm of its length.
struct Rows<'a, A: Aggregator> {
    aggregator: &'a A,
    args: &'a [ArrayRef],
    /// The state of each row, then of each [`FAN_IN`] of those, and so on. Made when first needed.
    levels: Vec<Vec<A::State>>,
}

impl<A: Aggregator> Rows<'_, A> {
    #[inline]
    fn add(&mut self, state: &mut A::State, rows: Range<usize>) -> Result<()> {
        if !A::MERGES_ROWS {
            let args: Vec<_> = self.args.iter().map(|arg| arg.slice(rows.start, rows.len())).collect();
            return self.aggregator.update(&args, Groups::one(state));
        }
        if self.levels.is_empty() {
            let places: Vec<usize> = (0..self.args[0].len()).collect();
            let mut states = vec![A::State::default(); places.len()];
            self.aggregator
                .update(self.args, Groups { states: &mut states, places: Some(&places), filter: None })?;
            self.levels.push(states);
        }
        match rows.len() <= NARROW {
            true => self.merge(state, &self.levels[0][rows]),
            false => self.climb(state, 0, rows),
        }
        Ok(())
    }

    /// Takes the ragged ends of `span` from `level`, and its middle from the levels above.
    fn climb(&mut self, state: &mut A::State, level: usize, span: Range<usize>) {
        let above = span.start.div_ceil(FAN_IN)..span.end / FAN_IN;
        if above.is_empty() {
            return self.merge(state, &self.levels[level][span]);
        }
        if self.levels.len() == level + 1 {
            let joined = self.levels[level].chunks(FAN_IN).map(|states| {
                let mut joined = A::State::default();
                self.merge(&mut joined, states);
                joined
            });
            self.levels.push(joined.collect());
        }
        self.merge(state, &self.levels[level][span.start..above.start * FAN_IN]);
        self.climb(state, level + 1, above.clone());
        self.merge(state, &self.levels[level][above.end * FAN_IN..span.end]);
    }

    #[inline]
    fn merge(&self, state: &mut A::State, later: &[A::State]) {
        later.iter().for_each(|later| self.aggregator.merge(state, later.clone()));
    }
}
