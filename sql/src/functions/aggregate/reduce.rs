//! Aggregates that combine numbers two at a time: bits, booleans, and the extremes of floats.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, AsArray, PrimitiveArray};
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::{ArrowPrimitiveType, DataType, Float64Type, Int64Type};
use datafusion::common::Result as RunResult;
use punchline_udf::State;

use super::aggregator::{Aggregator, Groups, aggregate};
use crate::error::Result;
use crate::functions::Call;
use crate::typed::Typed;

pub fn bits(call: Call, combine: impl Fn(i64, i64) -> i64 + Send + Sync + 'static) -> Result<Typed> {
    let value = match &call.args[0] {
        value if value.data_type.is_integer() => value.clone(),
        value if value.data_type.is_null() => call.arg_as(0, &DataType::Int32)?,
        _ => return Err(call.wrong_type(0, "an integer")),
    };
    reduce::<Int64Type, _>(&call, value, combine)
}

pub fn booleans(call: Call, combine: impl Fn(i64, i64) -> i64 + Send + Sync + 'static) -> Result<Typed> {
    reduce::<Int64Type, _>(&call, call.arg_as(0, &DataType::Boolean)?, combine)
}

/// NaN is above every number, and of two zeros the earlier stays.
pub fn float_extreme(call: &Call, greatest: bool) -> Result<Typed> {
    let is_above = |a: f64, b: f64| a > b || (a.is_nan() && !b.is_nan());
    reduce::<Float64Type, _>(call, call.args[0].clone(), move |kept, next| {
        let wins = if greatest { is_above(next, kept) } else { is_above(kept, next) };
        if wins { next } else { kept }
    })
}

pub fn reduce<T, F>(call: &Call, value: Typed, combine: F) -> Result<Typed>
where
    T: ArrowPrimitiveType<Native: State>,
    F: Fn(T::Native, T::Native) -> T::Native + Send + Sync + 'static,
{
    let returns = value.data_type.clone();
    let reduce = Reduce::<T, F> { combine, returns: returns.clone(), wide: std::marker::PhantomData };
    aggregate(call, vec![value], returns, reduce)
}

/// Works on values widened to `T`, and narrows the result again.
struct Reduce<T, F> {
    combine: F,
    returns: DataType,
    wide: std::marker::PhantomData<fn(T)>,
}

impl<T, F> Aggregator for Reduce<T, F>
where
    T: ArrowPrimitiveType<Native: State>,
    F: Fn(T::Native, T::Native) -> T::Native + Send + Sync + 'static,
{
    type State = Option<T::Native>;

    fn update(&self, args: &[ArrayRef], groups: Groups<Self::State>) -> RunResult<()> {
        groups.each(cast(&args[0], &T::DATA_TYPE)?.as_primitive::<T>(), |state, next| {
            self.merge(state, Some(next))
        });
        Ok(())
    }

    #[inline]
    fn merge(&self, state: &mut Self::State, later: Self::State) {
        *state = state.zip(later).map(|(kept, next)| (self.combine)(kept, next)).or(*state).or(later);
    }

    fn finish(&self, states: &[Self::State]) -> RunResult<ArrayRef> {
        let wide: ArrayRef = Arc::new(states.iter().collect::<PrimitiveArray<T>>());
        Ok(cast(&wide, &self.returns)?)
    }
}
