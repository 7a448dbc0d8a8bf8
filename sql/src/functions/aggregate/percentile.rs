//! Percentiles: the exact ones, and the call of the approximate one.

use datafusion::arrow::array::{Array, ArrayRef, AsArray, Float64Array};
use datafusion::arrow::datatypes::{DataType, Float64Type, Int64Type};
use datafusion::common::{Result as RunResult, exec_err};
use punchline_udf::fields_are_state;

use super::aggregator::{Aggregator, Groups, aggregate};
use super::codec::lists;
use super::doubles::{Doubles, measurable, size_argument};
use super::quantile_summary::QuantileSummary;
use crate::error::{Result, SqlError};
use crate::functions::Call;
use crate::typed::Typed;
use crate::types;

const DEFAULT_ACCURACY: i32 = 10_000;

pub fn percentile(call: Call) -> Result<Typed> {
    let frequency = match call.args.get(2).map(|frequency| &frequency.data_type) {
        None => None,
        Some(data_type) if data_type.is_integer() || data_type.is_null() => {
            Some(call.arg_as(2, &DataType::Int64)?)
        }
        Some(_) => return Err(call.wrong_type(2, "an integer")),
    };
    exact(&call, frequency, Rule::Interpolate, false)
}

pub fn median(mut call: Call) -> Result<Typed> {
    call.args.push(Typed::literal(0.5));
    percentile(call)
}

/// `percentile_cont` and `percentile_disc`.
pub fn within_group(mut call: Call, rule: Rule) -> Result<Typed> {
    let Some((value, descends)) = call.within_group.clone() else {
        return Err(SqlError::new(format!("`{}` needs WITHIN GROUP (ORDER BY ...)", call.name)));
    };
    call.args.insert(0, value);
    exact(&call, None, rule, descends)
}

pub fn approximate(call: Call) -> Result<Typed> {
    let value = measurable(&call)?;
    let accuracy = match call.args.get(2) {
        None => DEFAULT_ACCURACY,
        Some(accuracy) if accuracy.data_type.is_integer() => size_argument(&call, 2, 1)?,
        Some(_) => return Err(call.wrong_type(2, "an integer")),
    };
    let wanted = Wanted::new(&call, value.data_type.clone())?;
    let (returns, interval_fields) = (wanted.returns(), value.interval_fields.filter(|_| !wanted.as_array));
    let approximate = Approximate { wanted, error: 1.0 / f64::from(accuracy) };
    Ok(Typed { interval_fields, ..aggregate(&call, vec![value], returns, approximate)? })
}

fn exact(call: &Call, frequency: Option<Typed>, rule: Rule, descends: bool) -> Result<Typed> {
    let value = match &call.args[0] {
        value if types::is_ansi_interval(&value.data_type) => value.clone(),
        _ => call.arg_as(0, &DataType::Float64)?,
    };
    let wanted = Wanted::new(call, value.data_type.clone())?;
    let args = [value].into_iter().chain(frequency).collect();
    aggregate(call, args, wanted.returns(), Exact { wanted, rule, descends })
}

/// The fractions of argument 1, and the form of their results.
struct Wanted {
    fractions: Vec<f64>,
    as_array: bool,
    doubles: Doubles,
}

impl Wanted {
    fn new(call: &Call, data_type: DataType) -> Result<Self> {
        let as_array = matches!(call.args[1].data_type, DataType::List(_));
        let given = match as_array {
            true => call.constant_as(1, &types::array(DataType::Float64))?.to_array()?,
            false => call.constant_as(1, &DataType::Float64)?.to_array()?,
        };
        let items = if as_array { given.as_list::<i32>().value(0) } else { given.clone() };
        // Spark reads a NULL in the array as zero.
        let fractions: Vec<f64> =
            items.as_primitive::<Float64Type>().iter().map(Option::unwrap_or_default).collect();
        if given.is_null(0) || !fractions.iter().all(|fraction| (0.0..=1.0).contains(fraction)) {
            return Err(SqlError::new(format!("the percentages of `{}` must be from 0 to 1", call.name)));
        }
        Ok(Self { fractions, as_array, doubles: Doubles::new(call, data_type) })
    }

    fn returns(&self) -> DataType {
        let one = self.doubles.data_type.clone();
        if self.as_array { types::array(one) } else { one }
    }

    /// From each group's values for all the fractions. No values give NULL.
    fn results(&self, groups: Vec<Vec<f64>>) -> RunResult<ArrayRef> {
        if !self.as_array {
            return self.doubles.restore(groups.iter().map(|values| values.first().copied()).collect());
        }
        let items = self.doubles.restore(Float64Array::from(groups.concat()))?;
        lists(items, groups.iter().map(|values| Some(values.len()).filter(|length| *length > 0)))
    }
}

/// What to do when a percentile falls between two values.
#[derive(Clone, Copy)]
pub enum Rule {
    Interpolate,
    TakeNext,
}

struct Exact {
    wanted: Wanted,
    rule: Rule,
    descends: bool,
}

#[derive(Default, Clone)]
struct Seen {
    values: Vec<f64>,
    /// One for each value, or none if the call gives no frequencies.
    frequencies: Vec<i64>,
}

fields_are_state!(Seen { values, frequencies });

impl Seen {
    fn add(&mut self, value: f64) {
        // A NaN with its sign set would sort first.
        self.values.push(if value.is_nan() { f64::NAN } else { value });
    }
}

impl Exact {
    fn percentiles(&self, seen: &Seen) -> Vec<f64> {
        let order = |a: &f64, b: &f64| if self.descends { b.total_cmp(a) } else { a.total_cmp(b) };
        if seen.frequencies.is_empty() {
            let mut values = seen.values.clone();
            return self.at_ranks(seen.values.len() as i64, |rank| {
                let at = (rank.max(1) as usize - 1).min(values.len().checked_sub(1)?);
                Some(*values.select_nth_unstable_by(at, order).1)
            });
        }
        let mut sorted: Vec<_> = seen.values.iter().copied().zip(seen.frequencies.iter().copied()).collect();
        sorted.sort_unstable_by(|a, b| order(&a.0, &b.0));
        let mut total = 0_i64;
        for (_, frequency) in &mut sorted {
            total = total.saturating_add(*frequency);
            *frequency = total;
        }
        self.at_ranks(total, |rank| {
            let at = sorted.partition_point(|(_, reached)| *reached < rank);
            sorted.get(at).or(sorted.last()).map(|(value, _)| *value)
        })
    }

    /// The percentiles of `total` values, given the value at each rank from 1.
    fn at_ranks(&self, total: i64, mut at_rank: impl FnMut(i64) -> Option<f64>) -> Vec<f64> {
        let percentile = |fraction: &f64| match self.rule {
            Rule::TakeNext => at_rank((total as f64 * fraction).ceil() as i64),
            Rule::Interpolate => {
                let place = (total - 1) as f64 * fraction;
                let (below, above) =
                    (at_rank((place.floor() + 1.0) as i64)?, at_rank((place.ceil() + 1.0) as i64)?);
                let between = (place.ceil() - place) * below + (place - place.floor()) * above;
                Some(if below == above { below } else { between })
            }
        };
        self.wanted.fractions.iter().filter_map(percentile).collect()
    }
}

impl Aggregator for Exact {
    type State = Seen;

    fn update(&self, args: &[ArrayRef], groups: Groups<Seen>) -> RunResult<()> {
        let values = self.wanted.doubles.read(&args[0])?;
        let Some(frequencies) = args.get(1) else {
            groups.each(&values, Seen::add);
            return Ok(());
        };
        let rows = values.iter().zip(frequencies.as_primitive::<Int64Type>());
        let mut negative = false;
        groups.each(rows.map(|(value, frequency)| value.zip(frequency)), |seen, (value, frequency)| {
            negative |= frequency < 0;
            if frequency > 0 {
                seen.add(value);
                seen.frequencies.push(frequency);
            }
        });
        if negative { exec_err!("a frequency given to `percentile` is negative") } else { Ok(()) }
    }

    fn merge(&self, seen: &mut Seen, later: Seen) {
        seen.values.extend(later.values);
        seen.frequencies.extend(later.frequencies);
    }

    fn finish(&self, states: &[Seen]) -> RunResult<ArrayRef> {
        self.wanted.results(states.iter().map(|seen| self.percentiles(seen)).collect())
    }
}

struct Approximate {
    wanted: Wanted,
    error: f64,
}

impl Aggregator for Approximate {
    type State = QuantileSummary;
    const MERGES_ROWS: bool = false;

    fn update(&self, args: &[ArrayRef], groups: Groups<QuantileSummary>) -> RunResult<()> {
        groups.each(&self.wanted.doubles.read(&args[0])?, |summary, value| summary.add(value, self.error));
        Ok(())
    }

    fn merge(&self, summary: &mut QuantileSummary, later: QuantileSummary) {
        summary.merge(later, self.error);
    }

    fn finish(&self, summaries: &[QuantileSummary]) -> RunResult<ArrayRef> {
        let query = |summary: &QuantileSummary| summary.query(&self.wanted.fractions, self.error);
        self.wanted.results(summaries.iter().map(query).collect())
    }
}
