//! The Greenwald-Khanna summary behind `percentile_approx`, with Spark's buffer and thresholds.

use punchline_udf::fields_are_state;

/// How many values wait before they are sorted into the samples.
const BUFFER: usize = 50_000;
/// From how many samples a summary is compressed as it grows.
const MOST_SAMPLES: usize = 10_000;

#[derive(Default, Clone, Copy)]
struct Sample {
    value: f64,
    /// How far its least possible rank is past that of the sample before it.
    gap: i64,
    /// How far its greatest possible rank is past its least.
    doubt: i64,
}

fields_are_state!(Sample { value, gap, doubt });

/// In its methods, `error` is the share of the count by which a rank may be off.
#[derive(Default, Clone)]
pub struct QuantileSummary {
    samples: Vec<Sample>,
    /// How many values the samples stand for.
    count: i64,
    waiting: Vec<f64>,
    compressed: bool,
}

fields_are_state!(QuantileSummary { samples, count, waiting, compressed });

impl QuantileSummary {
    pub fn add(&mut self, value: f64, error: f64) {
        self.waiting.push(if value.is_nan() { f64::NAN } else { value });
        self.compressed = false;
        if self.waiting.len() >= BUFFER {
            self.absorb_waiting(error);
            if self.samples.len() >= MOST_SAMPLES {
                self.compress(error);
            }
        }
    }

    pub fn merge(&mut self, mut later: Self, error: f64) {
        self.compress(error);
        later.compress(error);
        if self.count == 0 {
            *self = later;
        } else if later.count > 0 {
            // Once a side has had a sample, the other's may be off by that side's whole tolerance.
            let doubts = [later.tolerance(error) as i64, self.tolerance(error) as i64];
            let sides = [std::mem::take(&mut self.samples), later.samples];
            let mut next = [0, 0];
            while let (Some(ours), Some(theirs)) = (sides[0].get(next[0]), sides[1].get(next[1])) {
                let (side, sample) = if ours.value < theirs.value { (0, ours) } else { (1, theirs) };
                let doubt = sample.doubt + if next[1 - side] > 0 { doubts[side] } else { 0 };
                self.samples.push(Sample { doubt, ..*sample });
                next[side] += 1;
            }
            self.samples.extend(sides[0][next[0]..].iter().chain(&sides[1][next[1]..]));
            self.count += later.count;
            self.compressed = false;
            self.compress(error);
        }
    }

    /// A value for each of `fractions`, or none at all if the summary is empty.
    pub fn query(&self, fractions: &[f64], error: f64) -> Vec<f64> {
        let mut summary = self.clone();
        summary.compress(error);
        let Self { samples, count, .. } = &summary;
        let slack = samples.iter().map(|sample| sample.gap + sample.doubt).max().unwrap_or(0) / 2;
        let find = |fraction: &f64| {
            if *fraction <= error {
                return samples.first();
            }
            let rank = (fraction * *count as f64).ceil() as i64;
            let mut least_rank = 0;
            let near = samples.iter().find(|sample| {
                least_rank += sample.gap;
                (least_rank + sample.doubt - slack..=least_rank + slack).contains(&rank)
            });
            near.filter(|_| *fraction < 1.0 - error).or(samples.last())
        };
        fractions.iter().filter_map(find).map(|sample| sample.value).collect()
    }

    fn tolerance(&self, error: f64) -> f64 {
        2.0 * error * self.count as f64
    }

    fn absorb_waiting(&mut self, error: f64) {
        let mut waiting = std::mem::take(&mut self.waiting);
        waiting.sort_unstable_by(f64::total_cmp);
        let mut old = std::mem::take(&mut self.samples).into_iter().peekable();
        for (at, &value) in waiting.iter().enumerate() {
            self.samples.extend(std::iter::from_fn(|| old.next_if(|sample| sample.value <= value)));
            self.count += 1;
            let is_extreme = self.samples.is_empty() || (old.peek().is_none() && at + 1 == waiting.len());
            let doubt = if is_extreme { 0 } else { self.tolerance(error) as i64 };
            self.samples.push(Sample { value, gap: 1, doubt });
        }
        self.samples.extend(old);
    }

    /// From the top down, folds each sample into the next while that stays within the tolerance.
    fn compress(&mut self, error: f64) {
        if std::mem::replace(&mut self.compressed, true) {
            return;
        }
        self.absorb_waiting(error);
        let tolerance = self.tolerance(error);
        let [least, middle @ .., greatest] = self.samples.as_slice() else { return };
        let (mut kept, mut open) = (vec![], *greatest);
        for sample in middle.iter().rev() {
            if ((sample.gap + open.gap + open.doubt) as f64) < tolerance {
                open.gap += sample.gap;
            } else {
                kept.push(std::mem::replace(&mut open, *sample));
            }
        }
        kept.push(open);
        kept.extend(Some(least).filter(|least| least.value <= open.value));
        kept.reverse();
        self.samples = kept;
    }
}
