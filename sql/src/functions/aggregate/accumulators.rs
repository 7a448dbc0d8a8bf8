//! DataFusion's two kinds of accumulator, for any [`Aggregator`].

use std::fmt;
use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, AsArray, BooleanArray, LargeBinaryBuilder};
use datafusion::arrow::compute::prep_null_mask_filter;
use datafusion::common::{Result, ScalarValue, internal_datafusion_err};
use datafusion::logical_expr::{Accumulator, EmitTo, GroupsAccumulator};
use punchline_udf::State;

use super::aggregator::{Aggregator, Groups};
use crate::ordering::unsign_nans;

fn save<S: State>(states: &[S]) -> ArrayRef {
    let (mut saved, mut bytes) = (LargeBinaryBuilder::new(), vec![]);
    for state in states {
        bytes.clear();
        state.write(&mut bytes);
        saved.append_value(&bytes);
    }
    Arc::new(saved.finish())
}

fn merge_saved<A: Aggregator>(aggregator: &A, saved: &ArrayRef, groups: Groups<A::State>) -> Result<()> {
    let mut intact = true;
    groups.each(saved.as_binary::<i64>(), |state, mut bytes| match A::State::read(&mut bytes) {
        Some(later) => aggregator.merge(state, later),
        None => intact = false,
    });
    intact.then_some(()).ok_or_else(|| internal_datafusion_err!("the state of an aggregate is damaged"))
}

/// For `GROUP BY`.
pub struct Grouped<A: Aggregator> {
    aggregator: Arc<A>,
    states: Vec<A::State>,
}

impl<A: Aggregator> Grouped<A> {
    pub fn new(aggregator: Arc<A>) -> Self {
        Self { aggregator, states: vec![] }
    }
}

impl<A: Aggregator> GroupsAccumulator for Grouped<A> {
    fn update_batch(
        &mut self,
        args: &[ArrayRef],
        places: &[usize],
        filter: Option<&BooleanArray>,
        group_count: usize,
    ) -> Result<()> {
        self.states.resize_with(group_count, Default::default);
        let null_as_false = filter.filter(|filter| filter.null_count() > 0).map(prep_null_mask_filter);
        let filter = null_as_false.as_ref().or(filter);
        self.aggregator.update(args, Groups { states: &mut self.states, places: Some(places), filter })
    }

    fn merge_batch(&mut self, saved: &[ArrayRef], places: &[usize], group_count: usize) -> Result<()> {
        self.states.resize_with(group_count, Default::default);
        let groups = Groups { states: &mut self.states, places: Some(places), filter: None };
        merge_saved(&*self.aggregator, &saved[0], groups)
    }

    fn evaluate(&mut self, emit: EmitTo) -> Result<ArrayRef> {
        self.aggregator.finish(&emit.take_needed(&mut self.states)).map(unsign_nans)
    }

    fn state(&mut self, emit: EmitTo) -> Result<Vec<ArrayRef>> {
        Ok(vec![save(&emit.take_needed(&mut self.states))])
    }

    fn convert_to_state(&self, args: &[ArrayRef], filter: Option<&BooleanArray>) -> Result<Vec<ArrayRef>> {
        let places: Vec<usize> = (0..args[0].len()).collect();
        let mut group_per_row = Self::new(Arc::clone(&self.aggregator));
        group_per_row.update_batch(args, &places, filter, places.len())?;
        group_per_row.state(EmitTo::All)
    }

    /// It is asked after every batch, so a sample of the groups stands for all.
    fn size(&self) -> usize {
        const SAMPLE: usize = 256;
        let step = self.states.len().div_ceil(SAMPLE).max(1);
        let heap: usize = self.states.iter().step_by(step).map(State::heap_size).sum();
        self.states.capacity() * size_of::<A::State>() + heap * step
    }
}

/// For a whole table.
pub struct Single<A: Aggregator> {
    aggregator: Arc<A>,
    state: A::State,
}

impl<A: Aggregator> Single<A> {
    pub fn new(aggregator: Arc<A>) -> Self {
        Self { aggregator, state: Default::default() }
    }
}

impl<A: Aggregator> fmt::Debug for Single<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(std::any::type_name::<Self>())
    }
}

impl<A: Aggregator> Accumulator for Single<A> {
    fn update_batch(&mut self, args: &[ArrayRef]) -> Result<()> {
        self.aggregator.update(args, Groups::one(&mut self.state))
    }

    fn merge_batch(&mut self, saved: &[ArrayRef]) -> Result<()> {
        merge_saved(&*self.aggregator, &saved[0], Groups::one(&mut self.state))
    }

    fn evaluate(&mut self) -> Result<ScalarValue> {
        let result = self.aggregator.finish(std::slice::from_ref(&self.state))?;
        ScalarValue::try_from_array(&unsign_nans(result), 0)
    }

    fn state(&mut self) -> Result<Vec<ScalarValue>> {
        Ok(vec![ScalarValue::try_from_array(&save(std::slice::from_ref(&self.state)), 0)?])
    }

    fn size(&self) -> usize {
        size_of_val(self) + self.state.heap_size()
    }
}
