//! `sum` and `avg`, with Spark's result types and its ways of overflowing.

use std::marker::PhantomData;
use std::ops::RangeInclusive;
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, AsArray, Float64Array, PrimitiveArray};
use datafusion::arrow::datatypes::DataType::{Decimal128, Duration, Float64, Int64, Interval, Timestamp};
use datafusion::arrow::datatypes::{
    ArrowPrimitiveType, DECIMAL128_MAX_PRECISION, DataType, Decimal128Type, DurationMicrosecondType,
    Float64Type, Int64Type, IntervalUnit, IntervalYearMonthType, i256,
};
use datafusion::common::{Result as RunResult, exec_err};
use datafusion::functions_aggregate::expr_fn;
use datafusion::logical_expr::when;
use punchline_udf::fields_are_state;

use super::aggregator::{Aggregator, Groups, aggregate};
use super::reduce::reduce;
use crate::cast::cast;
use crate::error::Result;
use crate::functions::Call;
use crate::typed::Typed;

/// The digits that a sum of decimals has more than its terms.
const SUM_DIGITS: u8 = 10;
/// The decimal places that a mean has more than its terms.
const MEAN_PLACES: u8 = 4;
/// Spark's optimiser works out a mean of up to so many digits in doubles, which shows in its rounding.
const DOUBLE_DIGITS: u8 = 15;

pub fn sum(call: Call) -> Result<Typed> {
    if !call.args[0].data_type.is_integer() {
        return total(&call, Outcome::Sum);
    }
    let value = call.arg_as(0, &Int64)?;
    if call.name == "try_sum" {
        return exact::<Int64Type>(&call, value, Int64, i64::MIN.into()..=i64::MAX.into(), Outcome::Sum);
    }
    if call.windowed {
        return reduce::<Int64Type, _>(&call, value, i64::wrapping_add);
    }
    let native = if call.distinct { expr_fn::sum_distinct } else { expr_fn::sum };
    Ok(Typed::new(native(value.expr), Int64))
}

pub fn avg(call: Call) -> Result<Typed> {
    total(&call, Outcome::Mean)
}

/// `regr_avgy` and `regr_avgx`: the mean of one argument, where neither is NULL.
pub fn paired_avg(call: Call, at: usize) -> Result<Typed> {
    let number = |at: usize| match call.args[at].data_type.is_numeric() {
        true => Ok(call.args[at].clone()),
        false => call.arg_as(at, &Float64),
    };
    let (value, other) = (number(at)?, number(1 - at)?);
    let paired = Typed::new(when(other.expr.is_not_null(), value.expr).end()?, value.data_type);
    avg(Call { args: vec![paired], ..call })
}

#[derive(Clone, Copy, PartialEq)]
enum Outcome {
    Sum,
    Mean,
}

fn total(call: &Call, outcome: Outcome) -> Result<Typed> {
    let value = call.args[0].clone();
    let data_type = value.data_type.clone();
    let interval_fields = value.interval_fields.filter(|_| outcome == Outcome::Sum);
    let result = match data_type {
        Decimal128(precision, scale) => decimal(call, value, precision, scale, outcome),
        Interval(IntervalUnit::YearMonth) => {
            exact::<IntervalYearMonthType>(call, value, data_type, i32::MIN.into()..=i32::MAX.into(), outcome)
        }
        Duration(_) => exact::<DurationMicrosecondType>(
            call,
            value,
            data_type,
            i64::MIN.into()..=i64::MAX.into(),
            outcome,
        ),
        Timestamp(_, Some(_)) => {
            aggregate(call, vec![cast(value, &Float64, call.settings)?], Float64, Doubles(outcome))
        }
        // Two bigints that are distinct may be the same double.
        Int64 if call.distinct => aggregate(call, vec![value], Float64, Doubles(outcome)),
        _ => aggregate(call, vec![call.arg_as(0, &Float64)?], Float64, Doubles(outcome)),
    }?;
    Ok(Typed { interval_fields, ..result })
}

fn decimal(call: &Call, value: Typed, precision: u8, scale: i8, outcome: Outcome) -> Result<Typed> {
    let wider = |digits: u8, more: u8| (digits + more).min(DECIMAL128_MAX_PRECISION);
    let largest = 10_i128.pow(wider(precision, SUM_DIGITS).into()) - 1;
    let returns = match outcome {
        Outcome::Sum => Decimal128(wider(precision, SUM_DIGITS), scale),
        Outcome::Mean => Decimal128(wider(precision, MEAN_PLACES), wider(scale as u8, MEAN_PLACES) as i8),
    };
    if outcome == Outcome::Mean && precision + MEAN_PLACES <= DOUBLE_DIGITS {
        let mean = aggregate(call, vec![value], Float64, ShortDecimalMean { scale })?;
        return cast(mean, &returns, call.settings);
    }
    exact::<Decimal128Type>(call, value, returns, -largest..=largest, outcome)
}

#[derive(Default, Clone)]
struct DoubleTotal {
    sum: f64,
    count: i64,
}

fields_are_state!(DoubleTotal { sum, count });

impl DoubleTotal {
    #[inline]
    fn add(&mut self, sum: f64, count: i64) {
        self.sum += sum;
        self.count += count;
    }

    fn results(totals: &[Self], result: impl Fn(f64, f64) -> f64) -> RunResult<ArrayRef> {
        let results =
            totals.iter().map(|total| (total.count > 0).then(|| result(total.sum, total.count as f64)));
        Ok(Arc::new(results.collect::<Float64Array>()))
    }
}

/// Adds in the order of the rows, as Spark does, so that the last digit is Spark's too.
struct Doubles(Outcome);

impl Aggregator for Doubles {
    type State = DoubleTotal;

    fn update(&self, args: &[ArrayRef], groups: Groups<DoubleTotal>) -> RunResult<()> {
        let values = datafusion::arrow::compute::cast(&args[0], &Float64)?;
        groups.each(values.as_primitive::<Float64Type>(), |total, value| total.add(value, 1));
        Ok(())
    }

    fn merge(&self, total: &mut DoubleTotal, later: DoubleTotal) {
        total.add(later.sum, later.count);
    }

    fn finish(&self, totals: &[DoubleTotal]) -> RunResult<ArrayRef> {
        DoubleTotal::results(totals, |sum, count| if self.0 == Outcome::Mean { sum / count } else { sum })
    }
}

/// The mean of decimals as a double, from their unscaled digits.
struct ShortDecimalMean {
    scale: i8,
}

impl Aggregator for ShortDecimalMean {
    type State = DoubleTotal;

    fn update(&self, args: &[ArrayRef], groups: Groups<DoubleTotal>) -> RunResult<()> {
        groups.each(args[0].as_primitive::<Decimal128Type>(), |total, digits| {
            total.add(digits as i64 as f64, 1)
        });
        Ok(())
    }

    fn merge(&self, total: &mut DoubleTotal, later: DoubleTotal) {
        Doubles(Outcome::Mean).merge(total, later);
    }

    fn finish(&self, totals: &[DoubleTotal]) -> RunResult<ArrayRef> {
        DoubleTotal::results(totals, |sum, count| sum / count / 10_f64.powi(self.scale.into()))
    }
}

#[derive(Default, Clone)]
struct ExactTotal {
    sum: i128,
    count: i64,
    overflowed: bool,
}

fields_are_state!(ExactTotal { sum, count, overflowed });

/// Integers, decimals and intervals, whose sum must stay within `bounds`.
struct Exact<T> {
    bounds: RangeInclusive<i128>,
    outcome: Outcome,
    returns: DataType,
    /// What a mean is multiplied by, for its extra decimal places.
    rescale: i128,
    /// Whether an overflow fails the run, and does not just give NULL.
    strict: bool,
    values: PhantomData<fn(T)>,
}

fn exact<T>(
    call: &Call,
    value: Typed,
    returns: DataType,
    bounds: RangeInclusive<i128>,
    outcome: Outcome,
) -> Result<Typed>
where
    T: ArrowPrimitiveType<Native: Into<i128> + TryFrom<i128>>,
{
    let (rescale, strict) = match (&value.data_type, &returns) {
        (Decimal128(_, from), Decimal128(_, to)) => (10_i128.pow(to.abs_diff(*from).into()), false),
        _ => (1, !call.name.starts_with("try_")),
    };
    let exact =
        Exact::<T> { bounds, outcome, returns: returns.clone(), rescale, strict, values: PhantomData };
    aggregate(call, vec![value], returns, exact)
}

impl<T> Exact<T> {
    #[inline]
    fn add(&self, total: &mut ExactTotal, sum: i128, count: i64) {
        match total.sum.checked_add(sum).filter(|sum| self.bounds.contains(sum)) {
            Some(sum) => total.sum = sum,
            None => total.overflowed = true,
        }
        total.count += count;
    }

    fn result(&self, total: &ExactTotal) -> Option<i128> {
        if total.count == 0 || total.overflowed {
            return None;
        }
        if self.outcome == Outcome::Sum {
            return Some(total.sum);
        }
        // Half the divisor, added away from zero, rounds half up.
        let twice = i256::from_i128(total.sum) * i256::from_i128(2 * self.rescale);
        let count = i128::from(total.count);
        let mean = (twice + i256::from_i128(count * total.sum.signum())) / i256::from_i128(2 * count);
        mean.to_i128().filter(|mean| mean.unsigned_abs() < 10_u128.pow(DECIMAL128_MAX_PRECISION.into()))
    }
}

impl<T: ArrowPrimitiveType<Native: Into<i128> + TryFrom<i128>>> Aggregator for Exact<T> {
    type State = ExactTotal;

    fn update(&self, args: &[ArrayRef], groups: Groups<ExactTotal>) -> RunResult<()> {
        groups.each(args[0].as_primitive::<T>(), |total, value| self.add(total, value.into(), 1));
        Ok(())
    }

    fn merge(&self, total: &mut ExactTotal, later: ExactTotal) {
        self.add(total, later.sum, later.count);
        total.overflowed |= later.overflowed;
    }

    fn finish(&self, totals: &[ExactTotal]) -> RunResult<ArrayRef> {
        if self.strict && totals.iter().any(|total| total.overflowed) {
            return exec_err!("a sum of intervals overflows; `try_sum` and `try_avg` give NULL instead");
        }
        let results = totals.iter().map(|total| T::Native::try_from(self.result(total)?).ok());
        Ok(Arc::new(results.collect::<PrimitiveArray<T>>().with_data_type(self.returns.clone())))
    }
}
