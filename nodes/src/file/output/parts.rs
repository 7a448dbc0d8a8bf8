//! Encodes each partition of a dataset on its own core, into one file or a folder of parts.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use datafusion::arrow::array::{Array, AsArray, RecordBatch};
use datafusion::arrow::compute::interleave_record_batch;
use datafusion::arrow::datatypes::{DataType, SchemaRef};
use datafusion::common::runtime::SpawnedTask;
use futures::TryStreamExt;
use indexmap::IndexMap;
use punchline_runtime::{Batches, Error, Result, Rows};
use punchline_sql::{Settings, cast, suggest, types};

use super::Written;
use super::encoding::{Encoder, Encoding, Fault};
use super::saving::{SUCCESS, prefix_of};
use super::staging::Staging;
use crate::file::partition_name;

/// Rows wait until they take this much, so that each folder gets many at once.
const WAITING_BYTES: usize = 32 << 20;
/// For each core. A folder past these gets a new part each time.
const MOST_OPEN_FILES: usize = 16;

pub fn failed(cause: impl Into<Fault>) -> Error {
    Error::new(format!("cannot write the output: {}", cause.into()))
}

/// Runs `tasks` on all cores. The first failure cancels the others.
async fn in_parallel<T: Send + 'static>(
    tasks: impl Iterator<Item = impl Future<Output = Result<T>> + Send + 'static>,
) -> Result<Vec<T>> {
    let tasks = tasks.map(SpawnedTask::spawn).map(|task| async { task.await.map_err(Error::task_stopped)? });
    futures::future::try_join_all(tasks.collect::<Vec<_>>()).await
}

/// Later partitions go to files of their own, whose bytes are then added to the first.
pub async fn write_one(rows: Rows, encoding: &Encoding, staging: &Arc<Staging>) -> Result<Written> {
    let schema = Arc::clone(&rows.schema);
    let partitions = if encoding.can_join() { rows.partitions() } else { vec![rows.in_order()?] };
    let sequels: Vec<PathBuf> = (1..partitions.len()).map(|at| staging.scratch(at)).collect();
    let tasks = partitions.into_iter().enumerate().map(|(at, mut batches)| {
        let (encoding, schema, staging) = (encoding.clone(), Arc::clone(&schema), Arc::clone(staging));
        async move {
            let path = if at == 0 { staging.data() } else { staging.scratch(at) };
            let (mut encoder, mut rows) = (encoding.create(&path, &schema, at > 0).map_err(failed)?, 0);
            while let Some(batch) = batches.try_next().await? {
                rows += batch.num_rows() as u64;
                encoder.write(&batch).map_err(failed)?;
            }
            match at {
                0 => encoder.release().map(|()| (Some(encoder), rows)),
                _ => encoder.finish(&[]).map(|()| (None, rows)),
            }
            .map_err(failed)
        }
    });
    let (first, rows): (Vec<_>, Vec<u64>) = in_parallel(tasks).await?.into_iter().unzip();
    first.into_iter().flatten().try_for_each(|encoder| encoder.finish(&sequels)).map_err(failed)?;
    Ok(Written { files: vec![PathBuf::new()], rows: rows.iter().sum() })
}

/// Which columns name folders, and which are stored in the files.
#[derive(Clone)]
pub struct Layout {
    keys: Vec<usize>,
    others: Vec<usize>,
    pub stored: SchemaRef,
}

impl Layout {
    pub fn new(schema: &SchemaRef, partition_by: &[String]) -> Result<Self> {
        let (columns, mut keys) = (schema.fields(), Vec::new());
        let fault = |message: String| Error::new(message).in_setting("partition_by");
        // An empty dataset may have no columns.
        for name in partition_by.iter().filter(|_| !columns.is_empty()) {
            let Some(at) =
                columns.iter().position(|column| column.name().to_lowercase() == name.to_lowercase())
            else {
                return Err(fault(format!("unknown column `{name}`"))
                    .with_help(suggest(name, columns.iter().map(|column| column.name()))));
            };
            let data_type = columns[at].data_type();
            if data_type.is_nested()
                || *data_type == DataType::Binary
                || name.starts_with('.')
                || keys.contains(&at)
            {
                return Err(fault(format!(
                    "`{name}`, which is {}, cannot name a folder here",
                    types::name(data_type)
                )));
            }
            keys.push(at);
        }
        let others: Vec<usize> = (0..columns.len()).filter(|at| !keys.contains(at)).collect();
        if others.is_empty() && !keys.is_empty() {
            return Err(fault("it takes every column, and leaves none for the files".to_owned()));
        }
        Ok(Self { stored: Arc::new(schema.project(&others)?), keys, others })
    }
}

/// With `needs_part`, a dataset without rows still gives a file.
pub async fn write_many(
    rows: Rows,
    partition_by: &[String],
    needs_part: bool,
    encoding: &Encoding,
    staging: &Arc<Staging>,
    settings: &Settings,
) -> Result<Written> {
    let (layout, run) = (Layout::new(&rows.schema, partition_by)?, uuid::Uuid::new_v4());
    let prefix = rows.step.as_ref().map(prefix_of);
    std::fs::create_dir(staging.data())
        .and_then(|()| std::fs::write(staging.data().join(SUCCESS), ""))
        .map_err(failed)?;
    let writer = |task: usize| Parts {
        name: prefix.as_ref().map_or(format!("part-{task:05}-{run}"), |prefix| format!("{prefix}{task:05}")),
        layout: layout.clone(),
        encoding: encoding.clone(),
        staging: Arc::clone(staging),
        open: HashMap::new(),
        written: Written::default(),
    };
    let tasks = rows
        .partitions()
        .into_iter()
        .enumerate()
        .map(|(task, batches)| writer(task).write_all(batches, settings.clone()));
    let mut all = Written::default();
    for Written { files, rows } in in_parallel(tasks).await? {
        all.files.extend(files);
        all.rows += rows;
    }
    if all.files.is_empty() && needs_part {
        let mut parts = writer(0);
        parts.create(Path::new("")).and_then(|encoder| encoder.finish(&[])).map_err(failed)?;
        return Ok(parts.written);
    }
    Ok(all)
}

/// The files of one task.
struct Parts {
    name: String,
    layout: Layout,
    encoding: Encoding,
    staging: Arc<Staging>,
    open: HashMap<PathBuf, Box<dyn Encoder>>,
    written: Written,
}

/// Rows that are not written yet.
#[derive(Default)]
struct Waiting {
    batches: Vec<RecordBatch>,
    bytes: usize,
    /// The batch and row of each, by the values that name its folder.
    rows: IndexMap<Vec<String>, Vec<(usize, usize)>>,
}

impl Parts {
    async fn write_all(mut self, mut batches: Batches, settings: Settings) -> Result<Written> {
        let (mut waiting, mut names) = (Waiting::default(), Vec::new());
        while let Some(batch) = batches.try_next().await? {
            self.written.rows += batch.num_rows() as u64;
            if self.layout.keys.is_empty() {
                self.write(
                    PathBuf::new(),
                    [Ok(batch)].into_iter().filter(|batch| batch.iter().all(|batch| batch.num_rows() > 0)),
                )
                .map_err(failed)?;
                continue;
            }
            names = self.layout.keys.iter().map(|at| batch.schema_ref().field(*at).name().clone()).collect();
            waiting.add(&batch, &self.layout, &settings)?;
            if waiting.bytes > WAITING_BYTES {
                self.deal_out(std::mem::take(&mut waiting), &names).map_err(failed)?;
            }
        }
        self.deal_out(waiting, &names).map_err(failed)?;
        self.open.into_values().try_for_each(|encoder| encoder.finish(&[])).map_err(failed)?;
        Ok(self.written)
    }

    fn deal_out(&mut self, waiting: Waiting, names: &[String]) -> Result<(), Fault> {
        const BATCH_ROWS: usize = 8192;
        let (batches, folders): (Vec<&RecordBatch>, _) =
            (waiting.batches.iter().collect(), waiting.rows.len());
        for (values, rows) in &waiting.rows {
            let folder: PathBuf = names
                .iter()
                .zip(values)
                .map(|(name, value)| partition_name::format(name, Some(value)))
                .collect();
            self.write(
                folder,
                rows.chunks(BATCH_ROWS).map(|rows| Ok(interleave_record_batch(&batches, rows)?)),
            )?;
        }
        // One file may grow in memory, but not many at once.
        self.open.values_mut().filter(|_| folders > 1).try_for_each(|encoder| encoder.release())
    }

    fn write(
        &mut self,
        folder: PathBuf,
        batches: impl Iterator<Item = Result<RecordBatch, Fault>>,
    ) -> Result<(), Fault> {
        let mut batches = batches.peekable();
        if batches.peek().is_none() {
            return Ok(());
        }
        let mut encoder = self.open.remove(&folder).map_or_else(|| self.create(&folder), Ok)?;
        batches.try_for_each(|batch| encoder.write(&batch?))?;
        if self.open.len() == MOST_OPEN_FILES {
            return encoder.finish(&[]);
        }
        self.open.insert(folder, encoder);
        Ok(())
    }

    fn create(&mut self, folder: &Path) -> Result<Box<dyn Encoder>, Fault> {
        let name = format!("{}-{:05}.{}", self.name, self.written.files.len(), self.encoding.extension());
        std::fs::create_dir_all(self.staging.data().join(folder))?;
        let file = self.written.files.push_mut(folder.join(name));
        self.encoding.create(&self.staging.data().join(file), &self.layout.stored, false)
    }
}

impl Waiting {
    fn add(&mut self, batch: &RecordBatch, layout: &Layout, settings: &Settings) -> Result<()> {
        let texts =
            layout.keys.iter().map(|at| cast::cast_array(batch.column(*at), &types::STRING, settings));
        let texts = texts.collect::<Result<Vec<_>, _>>()?;
        let mut key = vec![String::new(); texts.len()];
        for row in 0..batch.num_rows() {
            // NULL and the empty string share a folder, as in Spark.
            for (value, texts) in key.iter_mut().zip(&texts) {
                (if texts.is_valid(row) { texts.as_string::<i32>().value(row) } else { "" })
                    .clone_into(value);
            }
            let at = self
                .rows
                .get_index_of(&key)
                .unwrap_or_else(|| self.rows.insert_full(key.clone(), Vec::new()).0);
            self.rows[at].push((self.batches.len(), row));
        }
        let stored = self.batches.push_mut(batch.project(&layout.others)?);
        self.bytes += stored.get_array_memory_size() + stored.num_rows() * size_of::<(usize, usize)>();
        Ok(())
    }
}
