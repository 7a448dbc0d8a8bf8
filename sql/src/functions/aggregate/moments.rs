//! Spread, shape, correlation and regression, by the one-pass updates that Spark uses (Welford's
//! and Pébay's), so that rounding goes the same way.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, AsArray, Float64Array};
use datafusion::arrow::datatypes::{DataType, Float64Type};
use datafusion::common::Result as RunResult;
use punchline_udf::{State, fields_are_state};

use super::aggregator::{Aggregator, Groups, aggregate};
use crate::error::Result;
use crate::functions::Call;
use crate::typed::Typed;

/// A summary of rows of doubles.
pub trait Summary: State {
    fn add_rows(args: &[ArrayRef], groups: Groups<Self>);
    fn merge(&mut self, later: Self);
    fn is_empty(&self) -> bool;
}

/// The aggregate that gives `statistic` of its summary, or NULL for no rows.
pub fn statistic<S: Summary>(call: Call, statistic: fn(&S) -> Option<f64>) -> Result<Typed> {
    aggregate(&call, call.args_as(&[DataType::Float64])?, DataType::Float64, Statistic(statistic))
}

struct Statistic<S>(fn(&S) -> Option<f64>);

impl<S: Summary> Aggregator for Statistic<S> {
    type State = S;

    fn update(&self, args: &[ArrayRef], groups: Groups<S>) -> RunResult<()> {
        S::add_rows(args, groups);
        Ok(())
    }

    fn merge(&self, summary: &mut S, later: S) {
        match (summary.is_empty(), later.is_empty()) {
            (_, true) => {}
            (true, false) => *summary = later,
            (false, false) => summary.merge(later),
        }
    }

    fn finish(&self, summaries: &[S]) -> RunResult<ArrayRef> {
        let results = summaries.iter().map(|summary| (self.0)(summary).filter(|_| !summary.is_empty()));
        Ok(Arc::new(results.collect::<Float64Array>()))
    }
}

/// Spark's division: NULL for a zero divisor.
fn ratio(dividend: f64, divisor: f64) -> Option<f64> {
    (divisor != 0.0).then(|| dividend / divisor)
}

/// The count, the mean, and the sums of the powers of the distances from the mean.
#[derive(Default, Clone)]
pub struct Moments {
    n: f64,
    mean: f64,
    m2: f64,
    m3: f64,
    m4: f64,
}

fields_are_state!(Moments { n, mean, m2, m3, m4 });

impl Moments {
    pub fn population_variance(&self) -> Option<f64> {
        ratio(self.m2, self.n)
    }

    pub fn sample_variance(&self) -> Option<f64> {
        ratio(self.m2, self.n - 1.0)
    }

    pub fn skewness(&self) -> Option<f64> {
        ratio(self.n.sqrt() * self.m3, (self.m2 * self.m2 * self.m2).sqrt())
    }

    pub fn kurtosis(&self) -> Option<f64> {
        Some(ratio(self.n * self.m4, self.m2 * self.m2)? - 3.0)
    }

    #[inline]
    fn add(&mut self, x: f64) {
        self.n += 1.0;
        let gap = x - self.mean;
        let step = gap / self.n;
        let (gap2, step2) = (gap * gap, step * step);
        self.mean += step;
        self.m2 += gap * (gap - step);
        self.m3 = self.m3 - 3.0 * step * self.m2 + gap * (gap2 - step2);
        self.m4 = self.m4 - 4.0 * step * self.m3 - 6.0 * step2 * self.m2 + gap * (gap * gap2 - step * step2);
    }
}

impl Summary for Moments {
    fn add_rows(args: &[ArrayRef], groups: Groups<Self>) {
        groups.each(args[0].as_primitive::<Float64Type>(), Self::add);
    }

    fn merge(&mut self, b: Self) {
        let a = &*self;
        let gap = b.mean - a.mean;
        let step = gap / (a.n + b.n);
        let cross = gap * step * a.n * b.n;
        *self = Self {
            n: a.n + b.n,
            mean: a.mean + step * b.n,
            m2: a.m2 + b.m2 + cross,
            m3: a.m3 + b.m3 + cross * step * (a.n - b.n) + 3.0 * step * (a.n * b.m2 - b.n * a.m2),
            m4: a.m4
                + b.m4
                + cross * step * step * (a.n * a.n - a.n * b.n + b.n * b.n)
                + 6.0 * step * step * (a.n * a.n * b.m2 + b.n * b.n * a.m2)
                + 4.0 * step * (a.n * b.m3 - b.n * a.m3),
        };
    }

    fn is_empty(&self) -> bool {
        self.n == 0.0
    }
}

/// The means of pairs `(y, x)`, and the sums of the products of their distances from the means.
#[derive(Default, Clone)]
pub struct Pairs {
    n: f64,
    mean_y: f64,
    mean_x: f64,
    pub syy: f64,
    pub sxx: f64,
    pub sxy: f64,
}

fields_are_state!(Pairs { n, mean_y, mean_x, syy, sxx, sxy });

impl Pairs {
    pub fn population_covariance(&self) -> Option<f64> {
        ratio(self.sxy, self.n)
    }

    pub fn sample_covariance(&self) -> Option<f64> {
        ratio(self.sxy, self.n - 1.0)
    }

    pub fn correlation(&self) -> Option<f64> {
        ratio(self.sxy, (self.syy * self.sxx).sqrt()).filter(|_| self.n > 1.0)
    }

    pub fn slope(&self) -> Option<f64> {
        ratio(self.sxy, self.sxx)
    }

    pub fn intercept(&self) -> Option<f64> {
        Some(self.mean_y - self.slope()? * self.mean_x)
    }

    pub fn r_squared(&self) -> Option<f64> {
        match (self.sxx == 0.0, self.syy == 0.0) {
            (true, _) => None,
            (false, true) => Some(1.0),
            (false, false) => self.correlation().map(|r| r * r),
        }
    }

    #[inline]
    fn add(&mut self, (y, x): (f64, f64)) {
        self.n += 1.0;
        let (gap_y, gap_x) = (y - self.mean_y, x - self.mean_x);
        self.mean_y += gap_y / self.n;
        self.mean_x += gap_x / self.n;
        self.sxy += gap_y * (x - self.mean_x);
        self.syy += gap_y * (y - self.mean_y);
        self.sxx += gap_x * (x - self.mean_x);
    }
}

impl Summary for Pairs {
    fn add_rows(args: &[ArrayRef], groups: Groups<Self>) {
        let column = |at: usize| args[at].as_primitive::<Float64Type>().iter();
        groups.each(column(0).zip(column(1)).map(|(y, x)| y.zip(x)), Self::add);
    }

    fn merge(&mut self, later: Self) {
        let n = self.n + later.n;
        let (gap_y, gap_x) = (later.mean_y - self.mean_y, later.mean_x - self.mean_x);
        let weight = self.n * later.n / n;
        self.sxy += later.sxy + gap_y * gap_x * weight;
        self.syy += later.syy + gap_y * gap_y * weight;
        self.sxx += later.sxx + gap_x * gap_x * weight;
        self.mean_y += gap_y / n * later.n;
        self.mean_x += gap_x / n * later.n;
        self.n = n;
    }

    fn is_empty(&self) -> bool {
        self.n == 0.0
    }
}
