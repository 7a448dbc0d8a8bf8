//! The `jdbc_output` node.
//!
//! `target` finds out what is there, `columns` matches the dataset to it, and `writing` loads the
//! rows in a transaction that stays open until the whole run has succeeded.

mod columns;
mod commits;
mod target;
mod writing;

use std::sync::{Arc, OnceLock};

use async_trait::async_trait;
use futures::StreamExt;
use punchline_runtime::{Committed, Context, Error, Node, Output, Properties, Result, Rows, Secret, Staged};
use punchline_sql::Table;
use schemars::JsonSchema;
use serde::Deserialize;
use tokio::sync::{mpsc, oneshot};

use self::columns::Layout;
use self::target::{Action, Target};
use self::writing::Writing;
use crate::file::{SaveMode, off_thread};

/// Writes a table in PostgreSQL, MySQL, MariaDB or SQLite. It changes only when the whole run has
/// succeeded. See [Databases](databases.md#writing).
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct JdbcOutput {
    /// As for `jdbc_input`.
    url: Secret,
    /// `table` or `schema.table`. It is created if need be.
    dbtable: String,
    /// By default, the URL's.
    user: Option<String>,
    /// By default, the URL's.
    password: Option<Secret>,
    /// What to do when the table exists. By default `error_if_exists`, or `append` with `key_columns` or in
    /// a stream.
    save_mode: Option<SaveMode>,
    /// Makes `overwrite` keep the table, with its types, indexes and grants, and replace only its rows.
    #[serde(default)]
    truncate: bool,
    /// Columns of the table. A row updates the one that has the same values in them, or else is added.
    #[serde(default)]
    key_columns: Vec<String>,
    /// For a column of the dataset, the column of the table. Others match by name.
    #[serde(default)]
    mapping: Properties,
    /// Not used: the URL chooses the driver.
    #[serde(rename = "driver")]
    _driver: Option<String>,
    /// Not used: rows are always loaded in bulk.
    #[serde(rename = "batchsize", alias = "batchSize")]
    _batch_size: Option<i64>,
    /// Not used: one transaction has one connection.
    #[serde(rename = "numPartitions")]
    _num_partitions: Option<i64>,
    #[serde(skip)]
    checked: OnceLock<Arc<Target>>,
    /// In a stream, the table once an epoch has made it.
    #[serde(skip)]
    created: OnceLock<Arc<Target>>,
}

impl Node for JdbcOutput {
    const TYPE: &'static str = "jdbc_output";
}

impl JdbcOutput {
    fn checked(&self) -> Result<&Arc<Target>> {
        self.checked.get().ok_or_else(|| Error::new("the output was not checked"))
    }
}

/// A table that was not touched, and why.
struct LeftAlone(&'static str);

impl Staged for LeftAlone {
    fn commit(self: Box<Self>) -> Result<Committed> {
        Ok(Committed { rows: 0, note: Some(self.0.to_owned()) })
    }
}

#[async_trait]
impl Output for JdbcOutput {
    fn check(&self, subscriptions: usize, context: &Context) -> Result<()> {
        crate::file::require_one_dataset(Self::TYPE, subscriptions)?;
        if context.is_offline {
            return target::address(self).map(drop);
        }
        let target = Target::find(self, context)?;
        self.checked.get_or_init(|| Arc::new(target));
        Ok(())
    }

    fn is_remote(&self) -> bool {
        true
    }

    fn target(&self) -> Option<String> {
        let target = self.checked.get()?;
        let is_shared = target.action == Action::Add && self.key_columns.is_empty();
        (!is_shared).then(|| target.place())
    }

    fn replaces_data(&self) -> bool {
        self.checked.get().is_some_and(|target| matches!(target.action, Action::Replace | Action::Refill))
    }

    fn plan(&self, dataset: Table) -> Result<Table> {
        // Offline, nothing is known of the table.
        let target = self.checked.get();
        if target.is_none_or(|target| target.action != Action::Ignore) && !dataset.names.is_empty() {
            let layout = Layout::new(dataset.schema(), self)?;
            if let Some(Target { columns: Some(columns), table, .. }) = target.map(Arc::as_ref) {
                layout.matched(columns, table)?;
            }
        }
        Ok(dataset)
    }

    async fn stage(&self, rows: Rows, context: &Context) -> Result<Box<dyn Staged>> {
        let mut target = Arc::clone(self.created.get().unwrap_or(self.checked()?));
        if let Some(label) = context.label.as_ref().filter(|_| target.action == Action::Create) {
            label.claim(&target.place())?;
            // An earlier epoch has made the table since.
            if label.is_epoch() {
                target = Arc::new(tokio::task::block_in_place(|| Target::find(self, context))?);
                if target.action == Action::Add {
                    self.created.get_or_init(|| Arc::clone(&target));
                }
            }
        }
        if target.action == Action::Ignore {
            return Ok(Box::new(LeftAlone("the table exists, and `save_mode` is `ignore`")));
        }
        if rows.schema.fields().is_empty() {
            return Ok(Box::new(LeftAlone("the dataset has no columns, so the table was left as it is")));
        }
        let layout = Layout::new(Arc::clone(&rows.schema), self)?;
        // The rows end with a `None`. If the channel closes before it, the run has failed elsewhere.
        let (sender, mut receiver) = mpsc::channel(2);
        let (finish, finished) = oneshot::channel();
        let step = rows.step.clone();
        let writing = off_thread(move || {
            let cancelled = || Some(Err(Error::new("the output was cancelled")));
            let mut batches = std::iter::from_fn(|| receiver.blocking_recv().unwrap_or_else(cancelled));
            // If nobody waits for it any more, it is rolled back here.
            drop(finish.send(Writing::stage(target, step, &layout, &mut batches)));
            Ok(())
        });
        context.background.spawn(async move { drop(writing.await) });
        // Only an upsert depends on the order of rows, and keeping it has later partitions wait on disk.
        let partitions = if self.key_columns.is_empty() { rows.partitions() } else { vec![rows.in_order()?] };
        let mut batches =
            futures::stream::select_all(partitions).map(Some).chain(futures::stream::iter([None]));
        let feeding = async {
            while let Some(batch) = batches.next().await
                && sender.send(batch).await.is_ok()
            {}
            std::future::pending().await
        };
        let staged = tokio::select! { staged = finished => staged, never = feeding => never };
        Ok(match staged.map_err(Error::task_stopped)?? {
            Some(writing) => Box::new(writing),
            None => Box::new(LeftAlone("an earlier attempt wrote these rows")),
        })
    }
}
