//! The three kinds of node. A node's struct is its settings.

use std::any::Any;
use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::datatypes::{Fields, SchemaRef};
use punchline_sql::Table;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use crate::{Context, Datasets, Error, Result, Rows, Source, StreamInput, Summary};

/// A node type. Its doc comments, and its fields', are the reference that users read.
pub trait Node: DeserializeOwned + JsonSchema + 'static {
    /// What `type` says in a punchline.
    const TYPE: &'static str;
    /// Other names for it.
    const ALIASES: &'static [&'static str] = &[];
    /// A setting that holds data, in which a `{{ variable }}` without a value stays as text.
    const DATA_SETTING: Option<&'static str> = None;
    /// Keys that people write in the place of a setting, each with that setting.
    const MISTAKEN: &'static [(&'static str, &'static str)] = &[];

    /// Brings the settings into the form of the struct, where they have several.
    fn tidy(_settings: &mut Map<String, Value>) -> Result<()> {
        Ok(())
    }

    /// The map of options in which `key` belongs, if it is found among the settings themselves.
    fn home_of(_key: &str) -> Option<&'static str> {
        None
    }
}

/// A node that brings rows in.
#[async_trait]
pub trait Input: Send + Sync {
    /// Finds the data and its columns, reading as little as it can.
    /// `check --connect` and `explain` call it too, so it must consume and commit nothing.
    async fn open(&self, context: &Context) -> Result<Arc<dyn Source>>;

    /// Finds the faults and the columns that it can without a connection, and writes nothing.
    async fn open_offline(&self, _context: &Context) -> Result<Offline> {
        Ok(Offline::Unknown)
    }

    /// The columns that its settings give, whatever its data and its other settings are.
    fn declared_columns(&self, _context: &Context) -> Option<SchemaRef> {
        None
    }

    /// Those of its `rejected` stream, if it fills that only while it is followed.
    fn rejected_columns(&self) -> Option<Fields> {
        None
    }

    /// Itself, if it has no end. A run then follows it, and [`Self::open`] gives what it holds now.
    fn as_stream(&self) -> Option<&dyn StreamInput> {
        None
    }
}

/// What an input can tell without a connection.
pub enum Offline {
    /// Its data is on this machine.
    Opened(Arc<dyn Source>),
    /// Its settings give its columns, and this source has no rows.
    Columns(Arc<dyn Source>),
    /// Only its server knows its columns.
    Unknown,
    /// Its settings have faults, in spite of which it can tell something.
    Despite(Error, Box<Offline>),
}

/// A node that makes datasets from others.
pub trait Transform: Send + Sync {
    /// Finds the faults that need no columns to be found, before any input is opened.
    fn check(&self, subscribed: &[String], streams: &[String], context: &Context) -> Result<()>;

    /// Whether it publishes empty datasets when any that it subscribes to is empty.
    fn skips_empty(&self) -> bool;

    /// A table for each of `streams`, made from the named `inputs`.
    fn plan(
        &self,
        inputs: Vec<(String, Table)>,
        streams: &[String],
        datasets: &mut Datasets,
        context: &Context,
    ) -> Result<Vec<Table>>;

    /// In place of [`Self::plan`], when it has faults or its `inputs` are [known only in
    /// part](Table::unknown): finds what is certainly wrong, apart from what [`Self::check`] finds.
    fn review(
        &self,
        _inputs: Vec<(String, Table)>,
        _streams: &[String],
        _context: &Context,
    ) -> Result<Review> {
        Ok(Review::default())
    }

    /// The SQL that its settings hold.
    fn written_sql(&self) -> Vec<&str> {
        Vec::new()
    }
}

/// What a transform can tell without being planned.
#[derive(Default)]
pub struct Review {
    pub faults: Vec<Error>,
    /// What is known of the columns of each stream, if anything.
    pub tables: Vec<Table>,
}

/// Takes the place of a node of an unknown type, so that the others can be checked.
pub(crate) struct Unreadable;

impl Transform for Unreadable {
    fn check(&self, _: &[String], _: &[String], _: &Context) -> Result<()> {
        Ok(())
    }

    fn skips_empty(&self) -> bool {
        false
    }

    fn plan(
        &self,
        _: Vec<(String, Table)>,
        _: &[String],
        _: &mut Datasets,
        _: &Context,
    ) -> Result<Vec<Table>> {
        Err(Error::new("the node could not be read"))
    }
}

/// A node that takes rows out.
#[async_trait]
pub trait Output: Send + Sync {
    /// Finds the faults that need no rows to be found, given how many datasets it subscribes to. It
    /// writes nothing, and opens no connection if the context [is offline](Context::is_offline).
    fn check(&self, subscriptions: usize, context: &Context) -> Result<()>;

    /// Whether it writes to a server, which an offline [`Self::check`] has not seen.
    fn is_remote(&self) -> bool {
        false
    }

    /// For `check --connect`: tests the connection and the credentials, if [`Self::check`] has not.
    /// It changes nothing on the server, and sends no row.
    async fn probe(&self, _context: &Context) -> Result<()> {
        Ok(())
    }

    /// What it writes to, if no other output may write there.
    fn target(&self) -> Option<String> {
        None
    }

    /// What else it writes to, besides [`Self::target`].
    fn other_targets(&self) -> Vec<String> {
        Vec::new()
    }

    /// Whether it tells its readers about the run. It then always learns which datasets were
    /// [skipped](Rows::is_skipped), and commits after the other outputs.
    fn describes_run(&self) -> bool {
        false
    }

    /// Whether it tells others that the results are there, and so commits last of all.
    fn announces(&self) -> bool {
        false
    }

    /// Whether committing would remove data that is there now.
    fn replaces_data(&self) -> bool {
        false
    }

    /// Whether rows reach their target as they come, so that [`Self::stage`] cannot be undone. It is
    /// then called once for each dataset, after the run's assumptions have been checked, and the node
    /// may publish the rows that it [rejects](crate::Ledger::reject).
    fn writes_directly(&self) -> bool {
        false
    }

    /// Whether it passes rows on as messages: it gains nothing from waiting for more, and a repeat may
    /// send one twice.
    fn is_queue(&self) -> bool {
        false
    }

    /// Finds the faults that show only in the columns of all its named datasets together.
    fn check_together(&self, _datasets: &[(String, Table)]) -> Result<()> {
        Ok(())
    }

    /// The rows that it wants of a dataset, so that sources can stop early. Columns are checked here.
    fn plan(&self, dataset: Table) -> Result<Table>;

    /// Takes one dataset's rows, without showing them to anyone yet.
    async fn stage(&self, rows: Rows, context: &Context) -> Result<Box<dyn Staged>>;

    /// Commits what it staged, one for each subscription and in their order. `run` is the summary so far.
    async fn commit(
        &self,
        staged: Vec<Box<dyn Staged>>,
        _run: &Summary,
        _context: &Context,
    ) -> Result<Vec<Committed>> {
        staged.into_iter().map(Staged::commit).collect()
    }
}

/// Rows that wait for the whole run to succeed. Dropping them leaves no trace.
pub trait Staged: Any + Send {
    fn commit(self: Box<Self>) -> Result<Committed>;
}

/// What an output did.
#[derive(Debug, Default)]
pub struct Committed {
    pub rows: u64,
    /// Anything that the summary should add.
    pub note: Option<String>,
}

/// Rows that are written already.
impl Staged for Committed {
    fn commit(self: Box<Self>) -> Result<Committed> {
        Ok(*self)
    }
}
