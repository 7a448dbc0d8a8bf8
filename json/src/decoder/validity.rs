//! Which rows of a column are null, kept so that a row that is not costs one addition.

use std::ops::Range;

use arrow::array::BooleanBufferBuilder;
use arrow::buffer::NullBuffer;

#[derive(Default)]
pub(crate) struct Validity {
    rows: usize,
    /// The runs of nulls, in order.
    gaps: Vec<Range<usize>>,
}

impl Validity {
    /// The number of rows written.
    #[inline(always)]
    pub fn len(&self) -> usize {
        self.rows
    }

    #[inline(always)]
    pub fn append_non_null(&mut self) {
        self.rows += 1;
    }

    /// Adds nulls up to `rows`.
    pub fn pad(&mut self, rows: usize) {
        self.gaps.push(self.rows..rows);
        self.rows = rows;
    }

    pub fn truncate(&mut self, rows: usize) {
        self.rows = self.rows.min(rows);
        while self.gaps.pop_if(|gap| gap.start >= rows).is_some() {}
        if let Some(last) = self.gaps.last_mut() {
            last.end = last.end.min(rows);
        }
    }

    /// `None` if no row is null. It is then empty.
    pub fn finish(&mut self) -> Option<NullBuffer> {
        let rows = std::mem::take(&mut self.rows);
        let mut bits = (!self.gaps.is_empty()).then(|| BooleanBufferBuilder::new(rows))?;
        bits.append_n(rows, false);
        let (bytes, mut start) = (bits.as_slice_mut(), 0);
        for gap in self.gaps.drain(..).chain(std::iter::once(rows..rows)) {
            (start..gap.start).for_each(|row| bytes[row / 8] |= 1 << (row % 8));
            start = gap.end;
        }
        Some(bits.finish().into())
    }
}
