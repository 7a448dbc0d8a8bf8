//! The opened input, and its scans.

use std::collections::BTreeSet;
use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::array::{AsArray, RecordBatch, RecordBatchOptions};
use datafusion::arrow::datatypes::{DataType, Int64Type, Schema, SchemaRef};
use datafusion::catalog::Session;
use datafusion::physical_plan::ExecutionPlan;
use futures::{StreamExt, stream};
use indexmap::IndexSet;
use parking_lot::Mutex;
use punchline_runtime::{Batches, Error, Part, Result, Scan, Source, parts};
use punchline_sql::{Settings, types};
use tokio::sync::mpsc;

use super::partitions::Partitions;
use crate::columns::repeated;
use crate::file::off_thread;
use crate::jdbc::database::{Access, Column, Connection, Database, list};
use crate::jdbc::values::{Collector, convert};

/// How many rows a batch without columns stands for.
const COUNTED_ROWS: i64 = 1 << 16;

/// A table or a query.
#[derive(Clone)]
pub struct Relation {
    pub database: Arc<dyn Database>,
    /// What follows `FROM`.
    pub from: String,
    pub columns: Vec<Column>,
    /// As users see them: a time without a zone may have become an instant.
    pub schema: SchemaRef,
    pub settings: Settings,
    pub pushes_filters: bool,
    keeps_wall_clocks: bool,
    pub partitions: Arc<Partitions>,
}

impl Relation {
    pub fn new(
        database: Arc<dyn Database>,
        from: String,
        columns: Vec<Column>,
        settings: Settings,
        keeps_wall_clocks: bool,
    ) -> Result<Self> {
        if let Some(name) = repeated(columns.iter().map(|column| &column.name)) {
            return Err(Error::new(format!("two columns are called `{name}`"))
                .with_help("rename one with AS".to_owned()));
        }
        let (schema, partitions) = (schema_of(&columns, keeps_wall_clocks), Arc::default());
        Ok(Self {
            database,
            from,
            columns,
            schema,
            settings,
            pushes_filters: true,
            keeps_wall_clocks,
            partitions,
        })
    }

    /// A connection that sees what the other partitions do.
    pub fn connect(&self) -> Result<Box<dyn Connection>> {
        let mut connection = self.database.connect(Access::Read)?;
        if let Some(snapshot) = &self.partitions.snapshot {
            connection.execute(&snapshot.statement)?;
        }
        Ok(connection)
    }

    pub fn into_source(self) -> Arc<dyn Source> {
        Arc::new(RelationSource(Arc::new(self), Mutex::default()))
    }

    fn query(&self, columns: &[Column], conditions: &[String], limit: Option<usize>) -> String {
        let mut rows = self.from.clone();
        if !conditions.is_empty() {
            rows += &format!(" WHERE {}", conditions.join(" AND "));
        }
        if let Some(limit) = limit.and_then(|limit| i64::try_from(limit).ok()) {
            rows += &format!(" LIMIT {limit}");
        }
        match columns {
            [] => format!("SELECT count(*) FROM (SELECT 1 AS one FROM {rows}) AS counted"),
            _ => format!("SELECT {} FROM {rows}", list(columns.iter().map(|column| &column.expression))),
        }
    }
}

fn schema_of(columns: &[Column], keeps_wall_clocks: bool) -> SchemaRef {
    let fields = columns.iter().map(|column| {
        let own = &column.data_type;
        types::field(&column.name, if keeps_wall_clocks { own.clone() } else { with_instants(own) })
    });
    Arc::new(Schema::new(fields.collect::<Vec<_>>()))
}

fn with_instants(data_type: &DataType) -> DataType {
    match data_type {
        DataType::Timestamp(..) => types::timestamp(),
        DataType::List(item) => types::array(with_instants(item.data_type())),
        other => other.clone(),
    }
}

/// With the requests of its scans.
struct RelationSource(Arc<Relation>, Mutex<IndexSet<String>>);

impl std::fmt::Debug for RelationSource {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.0.database.place())
    }
}

#[async_trait]
impl Source for RelationSource {
    fn schema(&self) -> SchemaRef {
        Arc::clone(&self.0.schema)
    }

    async fn scan(&self, scan: Scan<'_>, _: &dyn Session) -> Result<Arc<dyn ExecutionPlan>> {
        let relation = &self.0;
        let schema = Arc::new(relation.schema.project(scan.columns)?);
        let columns: Vec<Column> = scan.columns.iter().map(|at| relation.columns[*at].clone()).collect();
        let filters = scan.filters.iter().filter(|_| relation.pushes_filters);
        let conditions: Vec<String> = filters.filter_map(|filter| relation.condition(filter)).collect();
        let limit = scan.limit.filter(|_| scan.filters.is_empty());
        tracing::info!("{self:?}: {}", relation.query(&columns, &conditions, limit));
        self.note_declined(&scan);
        let each = relation.partitions.conditions.iter().map(|range| -> Part {
            let conditions: Vec<String> = conditions.iter().chain(range).cloned().collect();
            let reading = Arc::new(Reading {
                query: relation.query(&columns, &conditions, limit),
                relation: Arc::clone(relation),
                columns: columns.clone(),
                schema: Arc::clone(&schema),
            });
            self.1.lock().insert(format!("asks {self:?}: {}", reading.query));
            Box::new(move |_| Arc::clone(&reading).start())
        });
        Ok(parts(Arc::clone(&schema), each.collect(), None))
    }

    async fn widen(&self) -> Result<Option<Arc<dyn Source>>> {
        let old = Arc::clone(&self.0);
        off_thread(move || {
            let columns = super::digits::measured(&old)?;
            let schema = schema_of(&columns, old.keeps_wall_clocks);
            Ok((schema != old.schema)
                .then(|| Relation { columns, schema, ..Relation::clone(&old) }.into_source()))
        })
        .await
    }

    async fn widen_ahead(&self) -> Result<Option<Arc<dyn Source>>> {
        self.widen().await
    }

    fn requests(&self) -> Vec<String> {
        self.1.lock().iter().cloned().collect()
    }
}

impl RelationSource {
    fn note_declined(&self, scan: &Scan) {
        let (relation, mut requests) = (&self.0, self.1.lock());
        for filter in scan
            .filters
            .iter()
            .filter(|filter| !relation.pushes_filters || relation.condition(filter).is_none())
        {
            let reason = match relation.pushes_filters {
                true => "it is computed, or the database may not compare these values as Spark does",
                false => "`pushDownPredicate` is false",
            };
            let columns: BTreeSet<&str> =
                filter.column_refs().into_iter().map(|column| column.name.as_str()).collect();
            requests.insert(format!(
                "did not push down the filter on `{}`: {reason}",
                Vec::from_iter(columns).join("`, `")
            ));
        }
    }
}

/// One partition of a scan.
struct Reading {
    relation: Arc<Relation>,
    query: String,
    columns: Vec<Column>,
    schema: SchemaRef,
}

impl Reading {
    /// Connects when the first batch is asked for, and hangs up when no more are wanted.
    fn start(self: Arc<Self>) -> Batches {
        let (sender, mut receiver) = mpsc::channel(2);
        let reading = off_thread(move || {
            self.read(&|batch| sender.blocking_send(batch).map_err(|_| Error::new("the scan was cancelled")))
        });
        let failure = stream::once(reading).filter_map(|outcome| async { outcome.err().map(Err) });
        stream::select(failure, stream::poll_fn(move |context| receiver.poll_recv(context)).map(Ok)).boxed()
    }

    fn read(&self, send: &dyn Fn(RecordBatch) -> Result<()>) -> Result<()> {
        let (mut connection, settings) = (self.relation.connect()?, &self.relation.settings);
        if !self.columns.is_empty() {
            let mut emit = |batch| send(self.as_users_see(&batch)?);
            return Collector::new(&self.columns, settings, &mut emit).read(&mut *connection, &self.query);
        }
        let mut emit = |batch: RecordBatch| {
            let count = batch.column(0).as_primitive::<Int64Type>().value(0);
            (0..count).step_by(COUNTED_ROWS as usize).try_for_each(|start| {
                let rows = COUNTED_ROWS.min(count - start) as usize;
                let options = RecordBatchOptions::new().with_row_count(Some(rows));
                send(RecordBatch::try_new_with_options(Arc::clone(&self.schema), Vec::new(), &options)?)
            })
        };
        Collector::new(&[Column::number("count")], settings, &mut emit).read(&mut *connection, &self.query)
    }

    fn as_users_see(&self, batch: &RecordBatch) -> Result<RecordBatch> {
        let settings = &self.relation.settings;
        let arrays = batch.columns().iter().zip(self.schema.fields()).map(|(array, field)| {
            convert(array, field.data_type(), settings).map_err(|_| {
                let (name, zone) = (field.name(), &settings.zone_name);
                Error::new(format!("column `{name}`: it holds a time that clocks skip in {zone}"))
                    .with_help("set `preferTimestampNTZ: true`".to_owned())
            })
        });
        Ok(RecordBatch::try_new(Arc::clone(&self.schema), arrays.collect::<Result<_>>()?)?)
    }
}
