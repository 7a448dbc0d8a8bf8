//! Turns strings that a source gives as dictionaries into plain ones. A filter on one is first tried on
//! each distinct string, so that the rows which fail it are never spelled out.

use std::sync::Arc;

use datafusion::arrow::array::{
    Array, ArrayRef, AsArray, BooleanArray, Int32DictionaryArray, RecordBatch, RecordBatchOptions,
    StringArray, new_null_array,
};
use datafusion::arrow::buffer::{BooleanBuffer, OffsetBuffer};
use datafusion::arrow::compute::{concat, filter_record_batch, take};
use datafusion::arrow::datatypes::{DataType, Int32Type, Schema, SchemaRef};
use datafusion::config::ConfigOptions;
use datafusion::error::Result;
use datafusion::execution::TaskContext;
use datafusion::physical_expr::EquivalenceProperties;
use datafusion::physical_plan::filter_pushdown::{
    ChildFilterDescription, FilterDescription, FilterPushdownPhase,
};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{
    ChildStats, DisplayAs, DisplayFormatType, ExecutionPlan, PhysicalExpr, PlanProperties,
    SendableRecordBatchStream, Statistics, StatisticsArgs,
};
use futures::StreamExt;

use super::plain_operator;

/// A column of strings that comes as a dictionary with 32-bit keys.
#[derive(Debug, Clone)]
pub struct Packed {
    pub column: usize,
    /// Rows that fail it may be left out. It reads a batch of this one column, as plain strings.
    pub filter: Option<Arc<dyn PhysicalExpr>>,
}

/// `input` with plain strings in its `packed` columns.
pub fn unpacked(input: Arc<dyn ExecutionPlan>, packed: Vec<Packed>) -> Arc<dyn ExecutionPlan> {
    if packed.is_empty() {
        return input;
    }
    let mut fields = input.schema().fields().to_vec();
    for Packed { column, .. } in &packed {
        fields[*column] = Arc::new(fields[*column].as_ref().clone().with_data_type(DataType::Utf8));
    }
    let columns = EquivalenceProperties::new(Arc::new(Schema::new(fields)));
    let properties = Arc::new(input.properties().as_ref().clone().with_eq_properties(columns));
    Arc::new(UnpackExec { input, packed, properties })
}

#[derive(Debug)]
struct UnpackExec {
    input: Arc<dyn ExecutionPlan>,
    packed: Vec<Packed>,
    properties: Arc<PlanProperties>,
}

/// Strings up to this long are copied in one step.
const SHORT: usize = 32;

/// What is known of the strings of one dictionary, which many batches share.
struct Entries {
    strings: StringArray,
    /// Whether each passes the filter, and last whether NULL does.
    passes: Option<Vec<bool>>,
    /// Each with its length, if all are short.
    padded: Option<Vec<([u8; SHORT], u8)>>,
}

impl Entries {
    fn new(strings: &StringArray, filter: Option<&Arc<dyn PhysicalExpr>>) -> Self {
        let padded = |text: Option<&str>| {
            let (mut bytes, text) = ([0; SHORT], text?.as_bytes());
            bytes.get_mut(..text.len())?.copy_from_slice(text);
            Some((bytes, text.len() as u8))
        };
        // A filter that fails may do so on a string that no row has, so it is left to the rows.
        let passes = filter.and_then(|filter| passes(strings, filter.as_ref()).ok().flatten());
        Self { strings: strings.clone(), passes, padded: strings.iter().map(padded).collect() }
    }

    fn are(&self, strings: &StringArray) -> bool {
        self.strings.offsets().ptr_eq(strings.offsets()) && self.strings.values().ptr_eq(strings.values())
    }

    fn passing(&self, array: &Int32DictionaryArray) -> Option<BooleanBuffer> {
        let ((null_passes, passes), keys) = (self.passes.as_ref()?.split_last()?, array.keys().values());
        let passing =
            BooleanBuffer::collect_bool(keys.len(), |row| passes.get(keys[row] as usize) == Some(&true));
        Some(match array.nulls() {
            Some(nulls) if *null_passes => &passing | &!nulls.inner(),
            Some(nulls) => &passing & nulls.inner(),
            None => passing,
        })
    }

    fn spelled(&self, array: &Int32DictionaryArray) -> Result<ArrayRef> {
        let Some(padded) = self.padded.as_ref().filter(|_| array.len() < i32::MAX as usize / SHORT) else {
            return Ok(take(&self.strings, array.keys(), None)?);
        };
        let longest = padded.iter().map(|(_, length)| usize::from(*length)).max().unwrap_or(0);
        let (mut bytes, mut ends) = (vec![0; array.len() * longest + SHORT], vec![0; array.len() + 1]);
        let mut end = 0;
        for (row, (key, slot)) in array.keys().values().iter().zip(&mut ends[1..]).enumerate() {
            if let Some((text, length)) = padded.get(*key as usize) {
                bytes[end..end + SHORT].copy_from_slice(text);
                end += usize::from(*length) * usize::from(array.keys().is_valid(row));
            }
            *slot = end as i32;
        }
        bytes.truncate(end);
        Ok(Arc::new(StringArray::try_new(
            OffsetBuffer::new(ends.into()),
            bytes.into(),
            array.nulls().cloned(),
        )?))
    }
}

fn passes(strings: &StringArray, filter: &dyn PhysicalExpr) -> Result<Option<Vec<bool>>> {
    let batch = RecordBatch::try_from_iter([("", concat(&[strings, &new_null_array(&DataType::Utf8, 1)])?)])?;
    let outcomes = filter.evaluate(&batch)?.into_array(batch.num_rows())?;
    Ok(outcomes.as_boolean_opt().map(|all| all.iter().map(|passes| passes == Some(true)).collect()))
}

/// `known` has the dictionary that each packed column had last.
fn unpack(
    batch: RecordBatch,
    packed: &[Packed],
    known: &mut [Option<Entries>],
    schema: &SchemaRef,
) -> Result<RecordBatch> {
    let mut passing: Option<BooleanBuffer> = None;
    for (Packed { column, filter }, known) in packed.iter().zip(&mut *known) {
        let array = batch.column(*column).as_dictionary::<Int32Type>();
        let strings = array.values().as_string();
        known.take_if(|known| !known.are(strings));
        if let Some(own) = known.get_or_insert_with(|| Entries::new(strings, filter.as_ref())).passing(array)
        {
            passing = Some(passing.map_or(own.clone(), |others| &others & &own));
        }
    }
    let batch = match passing {
        Some(passing) => filter_record_batch(&batch, &BooleanArray::new(passing, None))?,
        None => batch,
    };
    let (_, mut columns, rows) = batch.into_parts();
    for (Packed { column, .. }, known) in packed.iter().zip(known.iter().flatten()) {
        columns[*column] = known.spelled(columns[*column].as_dictionary())?;
    }
    let options = RecordBatchOptions::new().with_row_count(Some(rows));
    Ok(RecordBatch::try_new_with_options(Arc::clone(schema), columns, &options)?)
}

impl DisplayAs for UnpackExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "UnpackExec: {} column(s)", self.packed.len())
    }
}

impl ExecutionPlan for UnpackExec {
    plain_operator!("UnpackExec");

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        vec![&self.input]
    }

    fn with_new_children(
        self: Arc<Self>,
        mut children: Vec<Arc<dyn ExecutionPlan>>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        Ok(unpacked(children.swap_remove(0), self.packed.clone()))
    }

    fn execute(&self, partition: usize, context: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        let (packed, schema) = (self.packed.clone(), self.schema());
        let mut known: Vec<_> = packed.iter().map(|_| None).collect();
        let batches = self.input.execute(partition, context)?;
        let batches = batches.map(move |batch| unpack(batch?, &packed, &mut known, &schema));
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), batches)))
    }

    fn maintains_input_order(&self) -> Vec<bool> {
        vec![true]
    }

    fn child_stats_requests(&self, partition: Option<usize>) -> Vec<ChildStats> {
        vec![ChildStats::At(partition)]
    }

    /// The filters are applied again above, and estimated there.
    fn statistics_from_inputs(
        &self,
        inputs: &[Arc<Statistics>],
        _: &StatisticsArgs,
    ) -> Result<Arc<Statistics>> {
        Ok(Arc::new(inputs[0].as_ref().clone().to_inexact()))
    }

    fn gather_filters_for_pushdown(
        &self,
        _: FilterPushdownPhase,
        filters: Vec<Arc<dyn PhysicalExpr>>,
        _: &ConfigOptions,
    ) -> Result<FilterDescription> {
        let is_plain = |at: &usize| self.packed.iter().all(|packed| packed.column != *at);
        let plain = (0..self.schema().fields().len()).filter(is_plain).collect();
        let child = ChildFilterDescription::from_child_with_allowed_indices(&filters, plain, &self.input)?;
        Ok(FilterDescription::new().with_child(child))
    }
}
