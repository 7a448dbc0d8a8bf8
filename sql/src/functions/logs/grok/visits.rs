//! Which steps have been tried at which positions of a line. To come to one again is to fail again.

use super::program::StepId;

/// Past this the line is given up.
const MOST_BYTES: usize = 256 << 20;

#[derive(Default)]
pub struct Visits {
    /// For each step, where its bits start in `bits`, once it has been tried anywhere.
    rows: Vec<Option<usize>>,
    bits: Vec<u64>,
    words_a_row: usize,
    /// The bits that were set inside the groups that are open.
    trail: Vec<u32>,
    open_groups: usize,
    is_full: bool,
}

impl Visits {
    pub fn reset(&mut self, steps: usize, length: usize) {
        self.rows.clear();
        self.rows.resize(steps, None);
        self.bits.clear();
        (self.words_a_row, self.is_full) = (length / 64 + 1, false);
    }

    /// Whether a visit could not be noted, so that failures since then prove nothing.
    pub fn is_full(&self) -> bool {
        self.is_full
    }

    /// Notes a visit, and tells whether it is the first.
    #[inline]
    pub fn is_new(&mut self, step: StepId, at: usize) -> bool {
        let Some(row) = self.rows[step as usize].or_else(|| self.add_row(step)) else { return false };
        let (word, bit) = (&mut self.bits[row + at / 64], 1 << (at % 64));
        let is_new = *word & bit == 0;
        *word |= bit;
        if is_new && self.open_groups > 0 {
            self.trail.push((row * 64 + at) as u32);
            self.is_full |= self.trail.len() * size_of::<u32>() > MOST_BYTES;
        }
        is_new
    }

    fn add_row(&mut self, step: StepId) -> Option<usize> {
        let (row, end) = (self.bits.len(), self.bits.len() + self.words_a_row);
        self.is_full |= end * size_of::<u64>() > MOST_BYTES;
        if !self.is_full {
            self.bits.resize(end, 0);
            self.rows[step as usize] = Some(row);
        }
        self.rows[step as usize]
    }

    /// Starts a group that is matched by itself. The result is for [`Self::leave`].
    pub fn enter(&mut self) -> usize {
        self.open_groups += 1;
        self.trail.len()
    }

    /// If the group has matched, its visits were not all failures, and are forgotten.
    pub fn leave(&mut self, mark: usize, has_matched: bool) {
        self.open_groups -= 1;
        for bit in self.trail.drain(mark..).filter(|_| has_matched) {
            self.bits[bit as usize / 64] &= !(1 << (bit % 64));
        }
    }
}
