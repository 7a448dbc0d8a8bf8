//! The datasets of a stream input: its rows, those that are late or rejected, and their tally.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

use datafusion::arrow::array::BooleanArray;
use datafusion::arrow::datatypes::{DataType, Schema, SchemaRef};
use datafusion::common::Column;
use datafusion::logical_expr::{Expr, LogicalPlanBuilder};
use punchline_sql::functions::collection::field;
use punchline_sql::kernel::volatile_kernel;
use punchline_sql::time::column;
use punchline_sql::typed::Typed;
use punchline_sql::{Settings, Table, cast, suggest, types};

use super::lineage::{Clock, Origin, reads_only};
use super::{Draft, input_table};
use crate::dag::Component;
use crate::plan::{DatasetId, Mixed};
use crate::stream::LANE_COLUMN;
use crate::stream::sources::Slot;
use crate::stream::watermark::Tally;
use crate::{Error, Result};

pub(in crate::stream) struct StreamPlan {
    pub slot: Arc<Slot>,
    /// Rows with an earlier time are late.
    pub late_before: Arc<AtomicI64>,
    /// The columns that its [`Tally`] is made from.
    pub tallied: SchemaRef,
}

pub(super) struct StreamDraft {
    pub plan: StreamPlan,
    rows: Mixed,
    /// What `watermark.column` names.
    field: Option<Typed>,
    /// What the windows make of it.
    time: Option<Expr>,
    late: Option<DatasetId>,
}

impl Draft<'_> {
    pub(super) fn add_stream(&mut self, at: usize, component: &Component, schema: SchemaRef) -> Result<()> {
        if component.min_rows > 0 || component.refresh.is_some() {
            let setting = if component.min_rows > 0 { "min_rows" } else { "refresh" };
            return Err(Error::new("it is for a batch input, and this one is a stream").in_setting(setting));
        }
        let slot = Slot::new(schema);
        let rows = Mixed(self.datasets.add_input(input_table(slot.clone(), &component.name))?.1);
        let field =
            component.watermark.as_ref().map(|given| find_field(&rows, &given.column, &self.context.sql));
        let field = field.transpose().map_err(|error| error.in_setting("watermark.column"))?;
        let origin = |column: Column| match &field {
            Some(field) if field.expr.column_refs().contains(&column) => {
                Origin::Time(vec![Clock { input: at, time: Some(column.into()) }])
            }
            _ => Origin::Unrelated,
        };
        self.flows.push(Some(rows.0.plan.schema().columns().into_iter().map(origin).collect()));
        let (accepted, mut late) = (self.datasets.add(rows.accepted(None)?)?.1, None);
        self.apply_rules(component)?;

        for (stream, name) in component.streams.iter().zip(component.datasets()) {
            let table = match stream.as_str() {
                "late" if field.is_none() => {
                    Err(Error::new("only an input with a `watermark` has a `late` stream"))
                }
                // Which rows are late is known once the windows are.
                "late" => self.datasets.add_empty(Some(&accepted)).map(|(id, table)| {
                    late = Some(id);
                    table
                }),
                "rejected" => rows.rejected().and_then(|table| self.datasets.define(table)),
                _ => Ok(accepted.clone()),
            };
            let table = table.map_err(|error| error.in_setting("publish"))?;
            self.note_endless(&table);
            self.published.insert(name, table);
        }
        let plan =
            StreamPlan { slot, late_before: Arc::new(i64::MIN.into()), tallied: Arc::new(Schema::empty()) };
        self.streams.insert(at, StreamDraft { plan, rows, field, time: None, late });
        Ok(())
    }
}

impl StreamDraft {
    /// Takes the time that a window is of.
    pub fn use_time(&mut self, time: &Expr, input: &str) -> Result<()> {
        if !self.field.as_ref().is_some_and(|field| reads_only(time, &field.expr)) {
            return Err(Error::new(format!(
                "the window is not on the watermark column of `{input}`, so it would never close"
            )));
        }
        match self.time.get_or_insert_with(|| time.clone()) == time {
            true => Ok(()),
            false => Err(Error::new(format!(
                "two windows compute different times from the watermark column of `{input}`"
            ))
            .with_help("compute the time once, in a node before them".to_owned())),
        }
    }

    /// Defines the late rows, and gives the dataset that a [`Tally`] is made from.
    pub fn finish(&mut self, datasets: &mut crate::Datasets, settings: &Settings) -> Result<DatasetId> {
        let time = match (&self.time, &self.field) {
            (Some(time), _) => Some(Typed::new(time.clone(), types::timestamp())),
            (None, field) => {
                field.clone().map(|field| cast::cast(field, &types::timestamp(), settings)).transpose()?
            }
        };
        if let Some((late, time)) = self.late.zip(time.clone()) {
            let limit = Arc::clone(&self.plan.late_before);
            let is_late = volatile_kernel("is_late", vec![time], DataType::Boolean, move |batch| {
                let (times, limit) = (column::numbers(&batch.column(0)?)?, limit.load(Ordering::Relaxed));
                Ok(Arc::new(BooleanArray::from_unary(&times, |time| time < limit)))
            });
            datasets.redefine(late, self.rows.accepted(Some(is_late.expr))?.plan)?;
        }
        let columns = [
            (Tally::TIME, time.map(|time| time.expr)),
            (Tally::LANE, self.rows.column(LANE_COLUMN).map(|lane| lane.expr)),
            (Tally::IS_REJECTED, self.rows.is_rejected()),
        ];
        let columns = columns.into_iter().filter_map(|(name, expr)| Some(expr?.alias(name)));
        let plan = LogicalPlanBuilder::from(self.rows.0.plan.clone()).project(columns)?.build()?;
        let (id, table) = datasets.add(Table::from_plan(plan)?)?;
        self.plan.tallied = table.schema();
        Ok(id)
    }
}

fn find_field(rows: &Mixed, path: &str, settings: &Settings) -> Result<Typed> {
    let (path, mut names) = (path.trim_matches('`'), path.split('.'));
    let found = match (rows.column(path), names.next().and_then(|first| rows.column(first))) {
        (Some(column), _) => column,
        (None, Some(column)) => names.try_fold(column, |value, name| field(value, name, settings))?,
        (None, None) => {
            let help = suggest(path, rows.accepted(None)?.names);
            return Err(Error::new(format!("unknown column `{path}`")).with_help(help));
        }
    };
    match &found.data_type {
        time if types::is_datetime(time) || time.is_numeric() || *time == types::STRING => Ok(found),
        other => Err(Error::new(format!("`{path}` is a {}, and not a time", types::name(other)))),
    }
}
