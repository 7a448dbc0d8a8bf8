//! A grouping by a window of time, whose partial results are kept from one epoch to the next.

use std::sync::Arc;

use datafusion::arrow::array::{AsArray, BooleanArray, Int64Array, RecordBatch};
use datafusion::arrow::compute::{filter_record_batch, min};
use datafusion::arrow::datatypes::{Schema, SchemaRef};
use datafusion::common::DFSchema;
use datafusion::execution::memory_pool::MemoryReservation;
use datafusion::execution::{SessionStateBuilder, TaskContext};
use datafusion::logical_expr::{Aggregate, EmptyRelation, Expr, LogicalPlan, Projection, ident};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::aggregates::{AggregateExec, AggregateMode};
use futures::StreamExt;
use indexmap::IndexSet;
use punchline_sql::time::column;
use punchline_sql::types;

use super::program::{Form, Window};
use crate::exec::{collect_in_order, named_like, relabel, size_of_rows};
use crate::{Context, Error, Part, Result, parts};

/// The most files that hold the state of one grouping.
const MOST_PARTS: usize = 64;

/// DataFusion's aggregation, in its three steps: rows to partial results, to fewer, and to results.
pub(super) struct Grouping {
    template: AggregateExec,
    /// That of the partial results: the keys, then the state of each aggregate.
    pub schema: SchemaRef,
    /// The position of the key that is `window`.
    key: usize,
    pub window: Window,
}

/// The partial results of the open windows. A group may have a row in each part.
#[derive(Clone, Default)]
pub(super) struct Open {
    /// One for each file in the checkpoint.
    pub parts: Vec<Vec<RecordBatch>>,
    /// When the first of them ends.
    first_end: Option<i64>,
}

/// What an epoch makes of an [`Open`].
pub(super) struct Outcome {
    pub closed: Vec<RecordBatch>,
    pub open: Open,
    /// How many of its parts are those of the epoch before. There is at most one more.
    pub kept_parts: usize,
}

/// The plan of what `aggregate` reads, and the same aggregate over a table with those columns.
pub(super) fn split(aggregate: &Aggregate) -> Result<(LogicalPlan, LogicalPlan)> {
    let mut reads = IndexSet::new();
    let mut column = |expr: &Expr| ident(format!("c{}", reads.insert_full(expr.clone().unalias()).0));
    let keys: Vec<Expr> = aggregate.group_expr.iter().map(&mut column).collect();
    let calls = aggregate.aggr_expr.iter().enumerate().map(|(at, expr)| match expr.clone().unalias() {
        Expr::AggregateFunction(mut call) if call.params.order_by.is_empty() => {
            let arguments = call.params.args.iter_mut().chain(call.params.filter.as_deref_mut());
            arguments.filter(|arg| !matches!(arg, Expr::Literal(..))).for_each(|arg| *arg = column(arg));
            Ok(Expr::AggregateFunction(call).alias(format!("a{at}")))
        }
        _ => Err(Error::new("an aggregate that sorts its rows is not supported on a stream")),
    });
    let calls = calls.collect::<Result<Vec<_>>>()?;
    let reads = reads.into_iter().enumerate().map(|(at, expr)| expr.alias(format!("c{at}")));
    let input = Projection::try_new(reads.collect(), Arc::clone(&aggregate.input))?;
    let schema = Arc::new(DFSchema::try_from(nullable(input.schema.as_arrow()))?);
    let table = LogicalPlan::EmptyRelation(EmptyRelation { produce_one_row: false, schema });
    Ok((
        LogicalPlan::Projection(input),
        LogicalPlan::Aggregate(Aggregate::try_new(Arc::new(table), keys, calls)?),
    ))
}

fn nullable(schema: &Schema) -> SchemaRef {
    let fields = schema.fields().iter().map(|field| types::field(field.name(), field.data_type().clone()));
    Arc::new(Schema::new(fields.collect::<Vec<_>>()))
}

impl Grouping {
    /// `aggregate` comes from [`split`].
    pub async fn new(aggregate: LogicalPlan, key: usize, window: Window, context: &Context) -> Result<Self> {
        // An optimiser would fold the table that has no rows, and merge the steps.
        let plain = SessionStateBuilder::new().with_config(context.session.config().clone());
        let plain = plain.with_optimizer_rules(Vec::new()).with_physical_optimizer_rules(Vec::new()).build();
        let plan = plain.create_physical_plan(&aggregate).await?;
        let first_step = plan.children().into_iter().find_map(|step| step.downcast_ref::<AggregateExec>());
        let template = first_step.ok_or_else(|| Error::new("the grouping was not planned in steps"))?.clone();
        Ok(Self { schema: nullable(&template.schema()), template, key, window })
    }

    /// The plan that gives the partial results of `rows`.
    pub fn partial(&self, rows: Arc<dyn ExecutionPlan>) -> Result<Arc<dyn ExecutionPlan>> {
        self.step(AggregateMode::Partial, named_like(rows, &self.template.input_schema())?)
    }

    fn step(&self, mode: AggregateMode, input: Arc<dyn ExecutionPlan>) -> Result<Arc<dyn ExecutionPlan>> {
        let (template, calls) = (&self.template, self.template.aggr_expr().to_vec());
        let (keys, filters) = match mode {
            AggregateMode::Partial => (template.group_expr().clone(), template.filter_expr().to_vec()),
            _ => (template.group_expr().as_final(), vec![None; calls.len()]),
        };
        Ok(Arc::new(AggregateExec::try_new(mode, keys, calls, filters, input, template.input_schema())?))
    }

    async fn merge(
        &self,
        mode: AggregateMode,
        partials: Vec<RecordBatch>,
        task: &Arc<TaskContext>,
        memory: &Arc<MemoryReservation>,
    ) -> Result<Vec<RecordBatch>> {
        if partials.is_empty() {
            return Ok(partials);
        }
        let part: Part = Box::new(move |_| futures::stream::iter(partials.clone()).map(Ok).boxed());
        let plan = self.step(mode, parts(Arc::clone(&self.schema), vec![part], None))?;
        collect_in_order(plan, Arc::clone(task), memory).await
    }

    /// When the window of each row ends.
    fn ends(&self, partials: &RecordBatch) -> Result<Int64Array> {
        let key = partials.column(self.key);
        Ok(match self.window.form {
            Form::Start => column::numbers(key)?.unary(|start| start.saturating_add(self.window.grid.length)),
            Form::End => column::numbers(key)?,
            _ => column::numbers(key.as_struct().column(1))?,
        })
    }

    /// The rows of `partials` whose window's end is `wanted`.
    fn select(&self, partials: &[RecordBatch], wanted: impl Fn(i64) -> bool) -> Result<Vec<RecordBatch>> {
        let selected = partials.iter().map(|batch| {
            let mask = BooleanArray::from_unary(&self.ends(batch)?, &wanted);
            relabel(filter_record_batch(batch, &mask)?, &self.schema)
        });
        selected.filter(|batch| !batch.as_ref().is_ok_and(|batch| batch.num_rows() == 0)).collect()
    }

    /// `open` with another part.
    pub fn with_part(&self, mut open: Open, part: Vec<RecordBatch>) -> Result<Open> {
        for batch in &part {
            open.first_end = open.first_end.into_iter().chain(min(&self.ends(batch)?)).min();
        }
        open.parts.extend(Some(part).filter(|part| !part.is_empty()));
        Ok(open)
    }

    /// Adds the `fresh` partial results of an epoch, which took the watermark from `before` to `after`.
    pub async fn advance(
        &self,
        open: &Open,
        fresh: &[RecordBatch],
        [before, after]: [Option<i64>; 2],
        task: &Arc<TaskContext>,
        memory: &Arc<MemoryReservation>,
    ) -> Result<Outcome> {
        let kept_parts = open.parts.len();
        let open = self.with_part(open.clone(), self.select(fresh, |end| Some(end) > before)?)?;
        let rows: Vec<usize> =
            open.parts.iter().map(|part| part.iter().map(RecordBatch::num_rows).sum()).collect();
        // Merging only when the later parts outweigh the first keeps the cost of an epoch near that of its rows.
        let is_loose = rows.split_first().is_some_and(|(first, later)| later.iter().sum::<usize>() >= *first);
        if !is_loose && rows.len() <= MOST_PARTS && open.first_end.is_none_or(|end| Some(end) > after) {
            return Ok(Outcome { closed: Vec::new(), open, kept_parts });
        }
        let all = open.parts.concat();
        let closed = self
            .merge(AggregateMode::Final, self.select(&all, |end| Some(end) <= after)?, task, memory)
            .await?;
        let left = self.merge(
            AggregateMode::PartialReduce,
            self.select(&all, |end| Some(end) > after)?,
            task,
            memory,
        );
        let open = self.with_part(Open::default(), self.select(&left.await?, |_| true)?)?;
        Ok(Outcome { closed, open, kept_parts: 0 })
    }
}

impl Open {
    pub fn rows(&self) -> usize {
        self.parts.iter().flatten().map(RecordBatch::num_rows).sum()
    }

    pub fn bytes(&self) -> usize {
        self.parts.iter().flatten().map(size_of_rows).sum()
    }
}
