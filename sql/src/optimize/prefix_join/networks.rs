//! The side of the join that is held in memory.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use datafusion::arrow::array::{Array, ArrayRef, AsArray, RecordBatch};
use datafusion::arrow::compute::concat_batches;
use datafusion::arrow::row::{RowConverter, SortField};
use datafusion::common::Result;
use datafusion::common::utils::memory::get_record_batch_memory_size;
use datafusion::execution::memory_pool::MemoryReservation;
use datafusion::physical_expr::PhysicalExprRef;
use datafusion::physical_plan::SendableRecordBatchStream;
use futures::TryStreamExt;
use hashbrown::HashMap;

use super::Join;
use super::index::Index;
use crate::functions::network::Network;
use crate::ordering::normalize;

/// About the most that a row takes in an index while that is built.
const BYTES_A_ROW: usize = 128;
/// The same for a group of rows with equal keys, apart from the keys.
const BYTES_A_GROUP: usize = 320;

pub struct Networks {
    pub rows: RecordBatch,
    /// One for each lookup of the join.
    pub indexes: Vec<Index>,
    /// Numbers the values of the join's keys, if it has any.
    groups: Option<(RowConverter, HashMap<Vec<u8>, u32>)>,
    pub is_matched: Vec<AtomicBool>,
    /// How many partitions of addresses have not ended.
    pub probing: AtomicUsize,
    _memory: MemoryReservation,
}

pub fn evaluate(expr: &PhysicalExprRef, rows: &RecordBatch) -> Result<ArrayRef> {
    expr.evaluate(rows)?.into_array(rows.num_rows())
}

impl Networks {
    pub async fn collect(
        join: Arc<Join>,
        mut input: SendableRecordBatchStream,
        partitions: usize,
        memory: MemoryReservation,
    ) -> Result<Arc<Self>> {
        let mut batches = vec![];
        while let Some(batch) = input.try_next().await? {
            memory.try_grow(
                get_record_batch_memory_size(&batch) + batch.num_rows() * BYTES_A_ROW * join.lookups.len(),
            )?;
            batches.push(batch);
        }
        let rows = concat_batches(&input.schema(), &batches)?;
        drop(batches);

        let keys = join.keys.iter().map(|key| normalize(&evaluate(&key.network, &rows)?));
        let keys = keys.collect::<Result<Vec<_>>>()?;
        let (mut groups, mut group_of) = (None, vec![Some(0); rows.num_rows()]);
        if !keys.is_empty() {
            let converter =
                RowConverter::new(keys.iter().map(|key| SortField::new(key.data_type().clone())).collect())?;
            let nulls: Vec<_> = keys.iter().filter_map(|key| key.logical_nulls()).collect();
            let mut numbers = HashMap::new();
            for (row, key) in converter.convert_columns(&keys)?.iter().enumerate() {
                let next = numbers.len() as u32;
                let is_valid = nulls.iter().all(|nulls| nulls.is_valid(row));
                group_of[row] = is_valid.then(|| *numbers.entry_ref(key.data()).or_insert(next));
            }
            memory.try_grow(numbers.keys().map(|key: &Vec<u8>| key.len() + BYTES_A_GROUP).sum())?;
            groups = Some((converter, numbers));
        }
        let indexes = join.lookups.iter().map(|lookup| {
            let texts = evaluate(&lookup.network, &rows)?;
            let networks = texts.as_string::<i32>().iter().zip(&group_of);
            let networks = networks.map(|(text, group)| group.zip(Network::parse(text?)));
            Ok(Index::new(groups.as_ref().map_or(1, |(_, numbers)| numbers.len()), networks))
        });
        Ok(Arc::new(Self {
            indexes: indexes.collect::<Result<_>>()?,
            groups,
            is_matched: (0..rows.num_rows()).map(|_| AtomicBool::new(false)).collect(),
            probing: AtomicUsize::new(partitions),
            rows,
            _memory: memory,
        }))
    }

    /// For each row of `addresses`, the group of the networks whose keys equal its own.
    pub fn groups_of(&self, join: &Join, addresses: &RecordBatch) -> Result<Vec<Option<u32>>> {
        let Some((converter, numbers)) = &self.groups else { return Ok(vec![Some(0); addresses.num_rows()]) };
        let keys = join.keys.iter().map(|key| normalize(&evaluate(&key.address, addresses)?));
        let keys = converter.convert_columns(&keys.collect::<Result<Vec<_>>>()?)?;
        Ok(keys.iter().map(|key| numbers.get(key.data()).copied()).collect())
    }
}
