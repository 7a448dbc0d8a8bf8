//! Looks one partition of addresses up, and makes the join's rows.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use datafusion::arrow::array::{
    ArrayRef, AsArray, BooleanArray, RecordBatch, RecordBatchOptions, UInt32Array, new_null_array,
};
use datafusion::arrow::compute::{filter, take};
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::{JoinSide, Result};
use datafusion::physical_plan::SendableRecordBatchStream;
use datafusion::physical_plan::joins::utils::ColumnIndex;
use futures::TryStreamExt;

use super::index::Chains;
use super::networks::{Networks, evaluate};
use super::{Join, Lone};
use crate::functions::network::Address;

pub struct Probe {
    pub join: Arc<Join>,
    pub networks: Arc<Networks>,
    pub schema: SchemaRef,
    pub columns: Arc<[ColumnIndex]>,
    pub batch_size: usize,
    pub input: SendableRecordBatchStream,
    pub stage: Stage,
}

pub enum Stage {
    Reading,
    Matching(Box<Addresses>),
    /// The last partition to end gives the lone rows of the networks, from this one on.
    Closing(usize),
}

/// A batch that is being matched. It may have far more pairs than fit one batch.
pub struct Addresses {
    rows: RecordBatch,
    /// For each lookup, the networks of each row.
    chains: Vec<Vec<Chains>>,
    is_matched: Vec<bool>,
    next_row: usize,
    /// Pairs that have been found and not yet given, as rows of the networks and of this batch.
    pending: (UInt32Array, UInt32Array),
}

/// Some rows of one side.
type Picked<'a> = Option<(&'a RecordBatch, &'a UInt32Array)>;

impl Probe {
    /// The next batch, which may be empty.
    pub async fn next(&mut self) -> Result<Option<RecordBatch>> {
        loop {
            match std::mem::replace(&mut self.stage, Stage::Reading) {
                Stage::Reading => match self.input.try_next().await? {
                    Some(rows) => self.stage = Stage::Matching(Box::new(self.parse(rows)?)),
                    None if self.networks.probing.fetch_sub(1, Ordering::AcqRel) == 1 => {
                        self.stage = Stage::Closing(0)
                    }
                    None => return Ok(None),
                },
                Stage::Matching(mut batch) => {
                    if batch.pending.0.is_empty() {
                        self.look_up(&mut batch);
                    }
                    if batch.pending.0.is_empty() {
                        let (kind, side) = (self.join.address_rows, self.join.held.negate());
                        return self.lone(kind, side, &batch.rows, &batch.is_matched).map(Some);
                    }
                    let pairs = self.pairs(&mut batch)?;
                    self.stage = Stage::Matching(batch);
                    return Ok(Some(pairs));
                }
                Stage::Closing(from) => {
                    let Networks { rows, is_matched, .. } = &*self.networks;
                    let count = self.batch_size.min(rows.num_rows() - from);
                    if count == 0 || self.join.network_rows == Lone::None {
                        return Ok(None);
                    }
                    self.stage = Stage::Closing(from + count);
                    let flags =
                        is_matched[from..from + count].iter().map(|flag| flag.load(Ordering::Relaxed));
                    let (rows, flags) = (rows.slice(from, count), flags.collect::<Vec<_>>());
                    return self.lone(self.join.network_rows, self.join.held, &rows, &flags).map(Some);
                }
            }
        }
    }

    fn parse(&self, rows: RecordBatch) -> Result<Addresses> {
        let groups = self.networks.groups_of(&self.join, &rows)?;
        let chains = self.join.lookups.iter().zip(&self.networks.indexes).map(|(lookup, index)| {
            let texts = evaluate(&lookup.address, &rows)?;
            let addresses: Vec<_> =
                texts.as_string::<i32>().iter().map(|text| Address::parse(text?)).collect();
            let sought = groups.iter().zip(addresses).map(|(group, address)| group.zip(address));
            Ok(sought
                .map(|sought| sought.map_or(Chains::EMPTY, |(group, address)| index.chains(group, address)))
                .collect())
        });
        Ok(Addresses {
            chains: chains.collect::<Result<_>>()?,
            is_matched: vec![false; rows.num_rows()],
            next_row: 0,
            pending: (UInt32Array::new_null(0), UInt32Array::new_null(0)),
            rows,
        })
    }

    /// Finds the pairs of further rows, until they fill a batch.
    fn look_up(&self, batch: &mut Addresses) {
        let (join, networks) = (&*self.join, &*self.networks);
        // If only the fact of a match is asked for, one network settles an address, and a network that has
        // matched was settled together with those around it.
        let is_test = !join.gives_pairs && join.filter.is_none();
        let (wants_one, wants_new) = (
            is_test && join.network_rows == Lone::None,
            is_test && join.address_rows == Lone::None && join.lookups.len() == 1,
        );
        let (mut found, mut owners) =
            (Vec::with_capacity(self.batch_size), Vec::with_capacity(self.batch_size));
        while batch.next_row < batch.rows.num_rows() && found.len() < self.batch_size {
            let (row, earlier) = (batch.next_row, found.len());
            batch.next_row += 1;
            for (index, chains) in networks.indexes.iter().zip(&batch.chains) {
                index.follow(chains[row], |network| {
                    found.push(network);
                    owners.push(row as u32);
                    !(wants_one
                        || (wants_new && networks.is_matched[network as usize].load(Ordering::Relaxed)))
                });
            }
            if join.lookups.len() > 1 && found.len() > earlier + 1 {
                let mut own = found.split_off(earlier);
                own.sort_unstable();
                own.dedup();
                found.extend(own);
                owners.truncate(found.len());
            }
        }
        batch.pending = (found.into(), owners.into());
    }

    /// Settles a batch of the pending pairs.
    fn pairs(&self, batch: &mut Addresses) -> Result<RecordBatch> {
        let (count, join) = (batch.pending.0.len().min(self.batch_size), &*self.join);
        let split = |all: &mut UInt32Array| {
            std::mem::replace(all, all.slice(count, all.len() - count)).slice(0, count)
        };
        let (mut networks, mut addresses) = (split(&mut batch.pending.0), split(&mut batch.pending.1));
        let gather = |schema, columns, networks: &UInt32Array, addresses: &UInt32Array| {
            self.gather(
                schema,
                columns,
                Some((&self.networks.rows, networks)),
                Some((&batch.rows, addresses)),
                &[],
            )
        };
        if let Some(condition) = &join.filter {
            let candidates = gather(condition.schema(), condition.column_indices(), &networks, &addresses)?;
            let holds = evaluate(condition.expression(), &candidates)?;
            networks = filter(&networks, holds.as_boolean())?.as_primitive().clone();
            addresses = filter(&addresses, holds.as_boolean())?.as_primitive().clone();
        }
        let pairs = match join.gives_pairs {
            true => gather(&self.schema, &self.columns, &networks, &addresses)?,
            false => RecordBatch::new_empty(Arc::clone(&self.schema)),
        };
        addresses.values().iter().for_each(|row| batch.is_matched[*row as usize] = true);
        if join.network_rows != Lone::None {
            let flags = networks.values().iter().map(|row| &self.networks.is_matched[*row as usize]);
            // Writing only what changes keeps the cores from taking the flags from each other.
            flags
                .filter(|flag| !flag.load(Ordering::Relaxed))
                .for_each(|flag| flag.store(true, Ordering::Relaxed));
        }
        Ok(pairs)
    }

    /// Those of the `rows` of one side that the join gives by themselves.
    fn lone(
        &self,
        kind: Lone,
        side: JoinSide,
        rows: &RecordBatch,
        is_matched: &[bool],
    ) -> Result<RecordBatch> {
        if kind == Lone::None {
            return Ok(RecordBatch::new_empty(Arc::clone(&self.schema)));
        }
        let is_given =
            |row: &u32| kind == Lone::Marked || is_matched[*row as usize] == (kind == Lone::Matched);
        let picks: UInt32Array = (0..rows.num_rows() as u32).filter(is_given).collect::<Vec<_>>().into();
        let picked = Some((rows, &picks));
        let (networks, addresses) = if side == self.join.held { (picked, None) } else { (None, picked) };
        self.gather(&self.schema, &self.columns, networks, addresses, is_matched)
    }

    /// Rows of `columns`, with NULL in those of a side that is absent.
    fn gather(
        &self,
        schema: &SchemaRef,
        columns: &[ColumnIndex],
        networks: Picked,
        addresses: Picked,
        marks: &[bool],
    ) -> Result<RecordBatch> {
        let count = networks.or(addresses).map_or(0, |(_, picks)| picks.len());
        let columns = columns.iter().zip(schema.fields()).map(|(column, field)| {
            Ok(match if column.side == self.join.held { networks } else { addresses } {
                _ if column.side == JoinSide::None => {
                    Arc::new(BooleanArray::from(marks.to_vec())) as ArrayRef
                }
                Some((rows, picks)) => take(rows.column(column.index), picks, None)?,
                None => new_null_array(field.data_type(), count),
            })
        });
        let (columns, options) =
            (columns.collect::<Result<_>>()?, RecordBatchOptions::new().with_row_count(Some(count)));
        Ok(RecordBatch::try_new_with_options(Arc::clone(schema), columns, &options)?)
    }
}
