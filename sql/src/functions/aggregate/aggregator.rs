//! How an aggregate is written here, once, and how that becomes a DataFusion expression.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Range;
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, BooleanArray};
use datafusion::arrow::datatypes::{DataType, FieldRef};
use datafusion::common::{Result, ScalarValue, internal_err};
use datafusion::logical_expr::function::{AccumulatorArgs, StateFieldsArgs};
use datafusion::logical_expr::utils::format_state_name;
use datafusion::logical_expr::{
    Accumulator, AggregateUDF, AggregateUDFImpl, GroupsAccumulator, Signature, Volatility,
};
use punchline_udf::State;

use super::accumulators::{Grouped, Single};
use super::distinct::Distinct;
use super::frames::over_frames;
use crate::functions::Call;
use crate::typed::Typed;
use crate::types;

/// An aggregate. It serves for groups, for a whole table and for any window frame.
pub trait Aggregator: Send + Sync + 'static {
    /// What is known of one group. The default stands for no rows.
    type State: State;

    /// Whether a window may keep a state for each row and merge them. It may not if a row's state is
    /// large, or if merging gives another result than updating.
    const MERGES_ROWS: bool = true;

    /// Adds rows of `args` to their groups.
    fn update(&self, args: &[ArrayRef], groups: Groups<Self::State>) -> Result<()>;

    /// Adds what was learnt from later rows.
    fn merge(&self, state: &mut Self::State, later: Self::State);

    /// A result for each of `states`.
    fn finish(&self, states: &[Self::State]) -> Result<ArrayRef>;
}

/// The states that the rows of a batch belong to.
pub struct Groups<'a, S> {
    pub states: &'a mut [S],
    /// Each row's place in `states`, or nothing if there is one group.
    pub places: Option<&'a [usize]>,
    /// Which rows count, where there are places. It has no nulls.
    pub filter: Option<&'a BooleanArray>,
}

impl<'a, S> Groups<'a, S> {
    pub fn one(state: &'a mut S) -> Self {
        Self { states: std::slice::from_mut(state), places: None, filter: None }
    }

    /// Calls `add` with each row's state and value, except where the value is `None`.
    #[inline]
    pub fn each<V>(self, values: impl IntoIterator<Item = Option<V>>, mut add: impl FnMut(&mut S, V)) {
        let values = values.into_iter();
        match (self.places, self.filter) {
            (None, _) => {
                let state = &mut self.states[0];
                values.flatten().for_each(|value| add(state, value));
            }
            (Some(places), None) => values.zip(places).for_each(|(value, &place)| {
                if let Some(value) = value {
                    add(&mut self.states[place], value);
                }
            }),
            (Some(places), Some(filter)) => {
                values.zip(places).zip(filter.values()).for_each(|((value, &place), is_kept)| {
                    if let Some(value) = value.filter(|_| is_kept) {
                        add(&mut self.states[place], value);
                    }
                });
            }
        }
    }
}

/// Applies `aggregator` to `args`, or to their distinct rows if `call` says so. It may hold anything
/// worked out from the call's constant arguments and clauses.
pub fn aggregate<A: Aggregator>(
    call: &Call,
    args: Vec<Typed>,
    returns: DataType,
    aggregator: A,
) -> crate::Result<Typed> {
    if !call.distinct {
        return expression(call, args, returns, aggregator);
    }
    let distinct = Distinct::new(aggregator, &args)?;
    expression(call, args, returns, distinct)
}

fn expression<A: Aggregator>(
    call: &Call,
    args: Vec<Typed>,
    returns: DataType,
    aggregator: A,
) -> crate::Result<Typed> {
    // DataFusion takes aggregates of the same name and arguments for the same.
    let mut hasher = DefaultHasher::new();
    for arg in &call.args {
        arg.is_constant().then_some(&arg.expr).hash(&mut hasher);
    }
    let descends = call.within_group.as_ref().map(|(_, descends)| descends);
    (std::any::type_name::<A>(), &returns, call.ignore_nulls, descends).hash(&mut hasher);
    let function = Function {
        name: format!("{}{}#{:x}", call.name, if call.distinct { "_distinct" } else { "" }, hasher.finish()),
        signature: Signature::any(args.len(), Volatility::Immutable),
        returns: returns.clone(),
        aggregator: Arc::new(aggregator),
    };
    let args = args.into_iter().map(|arg| arg.expr).collect();
    Ok(Typed::new(AggregateUDF::new_from_impl(function).call(args), returns))
}

/// The result of the aggregate `function` on each of `frames`, which are rows of `args`.
pub fn over(function: &AggregateUDF, args: &[ArrayRef], frames: &[Range<usize>]) -> Result<ArrayRef> {
    match function.inner().downcast_ref::<Function>() {
        Some(function) => function.aggregator.over(args, frames),
        None => internal_err!("`{}` was not built for a window", function.name()),
    }
}

/// An [`Aggregator`] with its types forgotten.
trait AnyAggregator: Send + Sync {
    fn single(self: Arc<Self>) -> Box<dyn Accumulator>;
    fn grouped(self: Arc<Self>) -> Box<dyn GroupsAccumulator>;
    fn over(&self, args: &[ArrayRef], frames: &[Range<usize>]) -> Result<ArrayRef>;
}

impl<A: Aggregator> AnyAggregator for A {
    fn single(self: Arc<Self>) -> Box<dyn Accumulator> {
        Box::new(Single::new(self))
    }

    fn grouped(self: Arc<Self>) -> Box<dyn GroupsAccumulator> {
        Box::new(Grouped::new(self))
    }

    fn over(&self, args: &[ArrayRef], frames: &[Range<usize>]) -> Result<ArrayRef> {
        over_frames(self, args, frames)
    }
}

struct Function {
    name: String,
    signature: Signature,
    returns: DataType,
    aggregator: Arc<dyn AnyAggregator>,
}

impl std::fmt::Debug for Function {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}", self.name)
    }
}

impl PartialEq for Function {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl Eq for Function {}

impl Hash for Function {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.name.hash(state);
    }
}

impl AggregateUDFImpl for Function {
    fn name(&self) -> &str {
        &self.name
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(self.returns.clone())
    }

    fn state_fields(&self, args: StateFieldsArgs) -> Result<Vec<FieldRef>> {
        Ok(vec![types::field(format_state_name(args.name, "state"), DataType::LargeBinary)])
    }

    fn accumulator(&self, _: AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
        Ok(Arc::clone(&self.aggregator).single())
    }

    fn groups_accumulator_supported(&self, _: AccumulatorArgs) -> bool {
        true
    }

    fn create_groups_accumulator(&self, _: AccumulatorArgs) -> Result<Box<dyn GroupsAccumulator>> {
        Ok(Arc::clone(&self.aggregator).grouped())
    }

    /// The result for no rows.
    fn default_value(&self, _: &DataType) -> Result<ScalarValue> {
        Arc::clone(&self.aggregator).single().evaluate()
    }
}
