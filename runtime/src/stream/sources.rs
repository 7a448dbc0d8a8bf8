//! The leaves of a plan that is made once, and run on other rows in each epoch.

use std::collections::HashMap;
use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::catalog::Session;
use datafusion::datasource::memory::MemorySourceConfig;
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryReservation};
use datafusion::physical_plan::ExecutionPlan;
use futures::channel::oneshot;
use futures::future::Shared;
use futures::{FutureExt, StreamExt, TryStreamExt, stream};
use parking_lot::Mutex;

use crate::exec::collect_in_order;
use crate::{Context, Error, FieldPath, Part, Result, Scan, Source, parts};

/// Stands for whichever source was last put in it.
#[derive(Debug)]
pub(super) struct Slot {
    schema: SchemaRef,
    current: Mutex<Option<Arc<dyn Source>>>,
}

impl Slot {
    pub fn new(schema: SchemaRef) -> Arc<Self> {
        Arc::new(Self { schema, current: Mutex::default() })
    }

    pub fn put(&self, source: Arc<dyn Source>) {
        *self.current.lock() = Some(source);
    }

    /// Puts in rows that are computed while the plan runs, and are then to be sent.
    pub fn promise(&self) -> oneshot::Sender<Vec<RecordBatch>> {
        let (sender, receiver) = oneshot::channel();
        self.put(Arc::new(Promised { schema: self.schema(), rows: receiver.shared() }));
        sender
    }
}

#[async_trait]
impl Source for Slot {
    fn schema(&self) -> SchemaRef {
        Arc::clone(&self.schema)
    }

    async fn scan(&self, scan: Scan<'_>, session: &dyn Session) -> Result<Arc<dyn ExecutionPlan>> {
        let current = self.current.lock().clone();
        match current {
            Some(source) => source.scan(scan, session).await,
            None => Ok(parts(Arc::new(self.schema.project(scan.columns)?), Vec::new(), None)),
        }
    }
}

#[derive(Debug)]
struct Promised {
    schema: SchemaRef,
    rows: Shared<oneshot::Receiver<Vec<RecordBatch>>>,
}

#[async_trait]
impl Source for Promised {
    fn schema(&self) -> SchemaRef {
        Arc::clone(&self.schema)
    }

    async fn scan(&self, scan: Scan<'_>, _: &dyn Session) -> Result<Arc<dyn ExecutionPlan>> {
        let (rows, columns) = (self.rows.clone(), scan.columns.to_vec());
        let part: Part = Box::new(move |_| {
            let columns = columns.clone();
            // Whatever broke the promise has its own error, which decides whether to try again.
            let rows = stream::once(rows.clone()).map_err(|_| Error::new("an earlier node failed").passing());
            let batches = rows.map_ok(|batches| stream::iter(batches).map(Ok)).try_flatten();
            batches.map(move |batch: Result<RecordBatch>| Ok(batch?.project(&columns)?)).boxed()
        });
        Ok(parts(Arc::new(self.schema.project(scan.columns)?), vec![part], None))
    }
}

/// The columns and the paths inside them.
type Wanted = (Vec<usize>, Vec<FieldPath>);

/// A batch input, of which what the plans read is kept in memory.
#[derive(Debug)]
pub(super) struct Held {
    source: Arc<dyn Source>,
    min_rows: u64,
    scans: Mutex<HashMap<Wanted, Vec<RecordBatch>>>,
    memory: Arc<MemoryReservation>,
}

impl Held {
    pub async fn new(source: Arc<dyn Source>, min_rows: u64, context: &Context) -> Result<Arc<Self>> {
        let source = source.widen_ahead().await?.unwrap_or(source);
        let memory = MemoryConsumer::new("batch input").register(&context.session.runtime_env().memory_pool);
        Ok(Arc::new(Self { source, min_rows, scans: Mutex::default(), memory: Arc::new(memory) }))
    }

    async fn load(&self, scan: Scan<'_>, session: &dyn Session) -> Result<Vec<RecordBatch>> {
        // A filter may hold the time, and so differ in each epoch.
        let plan = self.source.scan(Scan { filters: &[], limit: None, ..scan }, session).await?;
        let batches = collect_in_order(plan, session.task_ctx(), &self.memory).await.map_err(|error| {
            let help = "a stream keeps its batch inputs in memory: raise --memory-limit, or read less";
            if error.remedy == Some(crate::Remedy::Spill) { error.with_help(help.to_owned()) } else { error }
                .without_remedy()
        })?;
        let count = batches.iter().map(|batch| batch.num_rows() as u64).sum();
        crate::run::require_rows(count, self.min_rows).map(|()| batches)
    }
}

#[async_trait]
impl Source for Held {
    fn schema(&self) -> SchemaRef {
        self.source.schema()
    }

    async fn scan(&self, scan: Scan<'_>, session: &dyn Session) -> Result<Arc<dyn ExecutionPlan>> {
        let (wanted, schema) =
            ((scan.columns.to_vec(), scan.paths.to_vec()), self.schema().project(scan.columns)?);
        let known = self.scans.lock().get(&wanted).cloned();
        let batches = match known {
            Some(batches) => batches,
            None => self.load(scan, session).await?,
        };
        let schema = batches.first().map_or(Arc::new(schema), RecordBatch::schema);
        let plan = MemorySourceConfig::try_new_exec(std::slice::from_ref(&batches), schema, None)?;
        self.scans.lock().insert(wanted, batches);
        Ok(plan)
    }
}
