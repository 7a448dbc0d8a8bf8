//! `histogram_numeric`: the streaming histogram of Ben-Haim and Tom-Tov.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, Float64Array, StructArray};
use datafusion::arrow::datatypes::{DataType, Fields};
use datafusion::common::Result as RunResult;
use punchline_udf::fields_are_state;

use super::aggregator::{Aggregator, Groups, aggregate};
use super::codec::lists;
use super::doubles::{Doubles, measurable, size_argument};
use crate::error::Result;
use crate::functions::Call;
use crate::typed::Typed;
use crate::types;

/// Spark breaks ties between equally close bins with `java.util.Random`, from this seed.
const SEED: u64 = 31183;

pub fn histogram_numeric(call: Call) -> Result<Typed> {
    let value = measurable(&call)?;
    let fields =
        Fields::from(vec![types::field("x", value.data_type.clone()), types::field("y", DataType::Float64)]);
    let returns = types::array(DataType::Struct(fields.clone()));
    let doubles = Doubles::new(&call, value.data_type.clone());
    let most_bins = size_argument(&call, 1, 2)? as usize;
    aggregate(&call, vec![value], returns, Histogram { most_bins, doubles, fields })
}

#[derive(Default, Clone)]
struct Bins {
    /// Each bin's centre and height, by centre.
    bins: Vec<(f64, f64)>,
    random: Option<u64>,
}

fields_are_state!(Bins { bins, random });

impl Bins {
    /// Java's `nextDouble`.
    fn draw(&mut self) -> f64 {
        const MULTIPLIER: u64 = 0x5_DEEC_E66D;
        let state = self.random.get_or_insert(SEED ^ MULTIPLIER);
        let mut bits = |count: u32| {
            *state = state.wrapping_mul(MULTIPLIER).wrapping_add(11) % (1 << 48);
            *state >> (48 - count)
        };
        (bits(26) << 27 | bits(27)) as f64 / (1_u64 << 53) as f64
    }

    /// Joins the closest bins until few enough are left.
    fn trim(&mut self, most_bins: usize) {
        while self.bins.len() > most_bins {
            let (mut closest, mut least_gap, mut ties) = (0, self.bins[1].0 - self.bins[0].0, 1.0);
            for at in 1..self.bins.len() - 1 {
                let gap = self.bins[at + 1].0 - self.bins[at].0;
                if gap < least_gap {
                    (closest, least_gap, ties) = (at, gap, 1.0);
                } else if gap == least_gap {
                    ties += 1.0;
                    if self.draw() <= 1.0 / ties {
                        closest = at;
                    }
                }
            }
            let (right, left) = (self.bins.remove(closest + 1), &mut self.bins[closest]);
            let height = left.1 + right.1;
            *left = (left.0 * (left.1 / height) + right.0 / height * right.1, height);
        }
    }
}

struct Histogram {
    most_bins: usize,
    doubles: Doubles,
    fields: Fields,
}

impl Aggregator for Histogram {
    type State = Bins;
    const MERGES_ROWS: bool = false;

    fn update(&self, args: &[ArrayRef], groups: Groups<Bins>) -> RunResult<()> {
        groups.each(&self.doubles.read(&args[0])?, |state, value| {
            let at = state.bins.partition_point(|(centre, _)| *centre < value);
            match state.bins.get_mut(at) {
                Some((centre, height)) if *centre == value => *height += 1.0,
                _ => state.bins.insert(at, (value, 1.0)),
            }
            state.trim(self.most_bins);
        });
        Ok(())
    }

    fn merge(&self, state: &mut Bins, later: Bins) {
        state.bins.extend(later.bins);
        state.bins.sort_by(|a, b| a.0.total_cmp(&b.0));
        state.trim(self.most_bins);
    }

    fn finish(&self, states: &[Bins]) -> RunResult<ArrayRef> {
        let (centres, heights): (Vec<f64>, Vec<f64>) =
            states.iter().flat_map(|state| state.bins.clone()).unzip();
        let columns = vec![self.doubles.restore(centres.into())?, Arc::new(Float64Array::from(heights))];
        let items = Arc::new(StructArray::try_new(self.fields.clone(), columns, None)?);
        lists(items, states.iter().map(|state| Some(state.bins.len()).filter(|length| *length > 0)))
    }
}
