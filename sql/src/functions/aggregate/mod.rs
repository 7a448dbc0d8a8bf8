//! Aggregates. DataFusion's own serve outside windows, where they agree with Spark; each of the others
//! is an [`Aggregator`](aggregator::Aggregator).

mod accumulators;
mod aggregator;
mod basic;
mod bitmap;
mod codec;
mod collect;
mod count;
mod distinct;
mod doubles;
mod frames;
mod histogram;
mod hyperloglog;
mod moments;
mod percentile;
mod pick;
mod quantile_summary;
mod reduce;
mod sum;
mod tally;
mod values;

use std::cmp::Ordering::{Greater, Less};
use std::ops::RangeInclusive;

pub(super) use aggregator::over;
pub use aggregator::{Aggregator, Groups, aggregate};
pub use basic::BasicAggregate;
pub use count::compact_count_distinct;
use datafusion::arrow::datatypes::DataType;
use moments::{Moments, Pairs, statistic};
use percentile::Rule;

use super::{Build, Function, Kind, MANY};
use crate::error::{Result, SqlError};
use crate::typed::Typed;
use crate::types;

pub fn functions() -> Vec<Function> {
    let without_flag =
        |name: &str, args: &[String]| format!("{name}({})", args.first().map_or("", String::as_str));
    vec![
        row("count", 1..=MANY, count::count),
        row("count_if", 1..=1, count::count_if),
        row("approx_count_distinct", 1..=2, hyperloglog::approx_count_distinct).titled(without_flag),
        row("sum try_sum", 1..=1, sum::sum),
        row("avg mean try_avg", 1..=1, sum::avg),
        row("min", 1..=1, |call| pick::extreme(call, Less)),
        row("max", 1..=1, |call| pick::extreme(call, Greater)),
        row("min_by", 2..=2, |call| pick::extreme_by(call, Less)),
        row("max_by", 2..=2, |call| pick::extreme_by(call, Greater)),
        row("first first_value any_value", 1..=2, |call| pick::end(call, false)).titled(without_flag),
        row("last last_value", 1..=2, |call| pick::end(call, true)).titled(without_flag),
        row("mode", 1..=1, pick::mode),
        row("collect_list array_agg", 1..=1, collect::list)
            .titled(|_, args| format!("collect_list({})", args.join(", "))),
        row("collect_set", 1..=1, collect::set),
        row("bool_and every", 1..=1, |call| reduce::booleans(call, |a, b| a & b)),
        row("bool_or any some", 1..=1, |call| reduce::booleans(call, |a, b| a | b)),
        row("bit_and", 1..=1, |call| reduce::bits(call, |a, b| a & b)),
        row("bit_or", 1..=1, |call| reduce::bits(call, |a, b| a | b)),
        row("bit_xor", 1..=1, |call| reduce::bits(call, |a, b| a ^ b)),
        row("median", 1..=1, percentile::median),
        row("percentile", 2..=3, percentile::percentile).showing_defaults(&["1"]),
        row("percentile_cont", 1..=1, |call| percentile::within_group(call, Rule::Interpolate)),
        row("percentile_disc", 1..=1, |call| percentile::within_group(call, Rule::TakeNext)),
        row("percentile_approx approx_percentile", 2..=3, percentile::approximate)
            .showing_defaults(&["10000"]),
        row("histogram_numeric", 2..=2, histogram::histogram_numeric),
        row("variance var_samp", 1..=1, |call| statistic(call, Moments::sample_variance)),
        row("var_pop", 1..=1, |call| statistic(call, Moments::population_variance)),
        row("stddev std stddev_samp", 1..=1, |call| {
            statistic(call, |of: &Moments| Some(of.sample_variance()?.sqrt()))
        }),
        row("stddev_pop", 1..=1, |call| {
            statistic(call, |of: &Moments| Some(of.population_variance()?.sqrt()))
        }),
        row("skewness", 1..=1, |call| statistic(call, Moments::skewness)),
        row("kurtosis", 1..=1, |call| statistic(call, Moments::kurtosis)),
        row("covar_samp", 2..=2, |call| statistic(call, Pairs::sample_covariance)),
        row("covar_pop", 2..=2, |call| statistic(call, Pairs::population_covariance)),
        row("corr", 2..=2, |call| statistic(call, Pairs::correlation)),
        row("regr_count", 2..=2, count::regr_count),
        row("regr_avgy", 2..=2, |call| sum::paired_avg(call, 0)),
        row("regr_avgx", 2..=2, |call| sum::paired_avg(call, 1)),
        row("regr_slope", 2..=2, |call| statistic(call, Pairs::slope)),
        row("regr_intercept", 2..=2, |call| statistic(call, Pairs::intercept)),
        row("regr_r2", 2..=2, |call| statistic(call, Pairs::r_squared)),
        row("regr_sxx", 2..=2, |call| statistic(call, |pairs: &Pairs| Some(pairs.sxx))),
        row("regr_sxy", 2..=2, |call| statistic(call, |pairs: &Pairs| Some(pairs.sxy))),
        row("regr_syy", 2..=2, |call| statistic(call, |pairs: &Pairs| Some(pairs.syy))),
        row("bitmap_construct_agg", 1..=1, bitmap::construct),
        row("bitmap_or_agg", 1..=1, bitmap::union),
        Function::refused(
            "hll_sketch_agg hll_union_agg count_min_sketch",
            "it works on the bytes of a Java library's sketch",
        ),
    ]
}

fn row(names: &'static str, arity: RangeInclusive<usize>, build: Build) -> Function {
    Function::new(Kind::Aggregate, names, arity, build)
}

/// Whether DataFusion's aggregates compare values of this type as Spark does.
fn has_plain_order(data_type: &DataType) -> bool {
    types::is_atomic(data_type) && !data_type.is_floating()
}

fn require_no_map(value: &Typed, construct: &str) -> Result<()> {
    match types::contains(&value.data_type, &|inner| matches!(inner, DataType::Map(..))) {
        true => Err(SqlError::new(format!(
            "`{construct}` cannot compare maps, as in {}",
            types::name(&value.data_type)
        ))),
        false => Ok(()),
    }
}
