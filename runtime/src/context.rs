//! What a node can know of the run that it is part of.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use datafusion::execution::SessionState;
use tokio::sync::RwLock;

use crate::plugins::Plugins;
use crate::{Dag, Erased, Error, Label, Options, Properties, Result, Variables, exec};

#[derive(Clone)]
pub struct Context {
    /// What the properties mean for SQL, and the instant that `now` is for the whole run.
    pub sql: punchline_sql::Settings,
    pub properties: Properties,
    pub variables: Variables,
    pub plugins: Arc<Plugins>,
    /// The folder that holds the punchline.
    pub folder: PathBuf,
    pub session: Erased<SessionState>,
    pub background: Background,
    /// Whether `now` is the tick of a plan, which no server's clock agrees with.
    pub is_tick: bool,
    /// Set if the run may be repeated.
    pub label: Option<Label>,
    /// Whether no connection may be opened, as in `check` and `test`.
    pub is_offline: bool,
    /// Whether no output will run, so that not even a trial file may be written.
    pub is_dry: bool,
}

impl Context {
    pub(crate) fn new(dag: &Dag, options: &Options) -> Result<Self> {
        let mut sql = punchline_sql::Settings::new(options.now.unwrap_or_else(chrono::Utc::now));
        for (key, value) in &dag.properties.0 {
            sql.set(key, value).map_err(|error| Error::from(error).in_setting(key).in_setting("settings"))?;
        }
        Ok(Self {
            sql,
            properties: dag.properties.clone(),
            variables: options.variables.clone(),
            plugins: Arc::new(Plugins::load(&options.plugins)?),
            folder: dag.folder.clone(),
            session: exec::session(options.memory_limit.unwrap_or_else(exec::default_memory_limit))?.into(),
            background: Background::default(),
            is_tick: options.now.is_some(),
            label: options.label.clone(),
            is_offline: false,
            is_dry: false,
        })
    }
}

/// Tasks that free something on a server, which the run waits for even after a failure.
#[derive(Debug, Clone, Default)]
pub struct Background(Arc<RwLock<()>>);

impl Background {
    /// Runs `task` to its end. It must stop soon once nobody wants its results.
    pub fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        let running = Arc::clone(&self.0).try_read_owned();
        tokio::spawn(async move {
            task.await;
            drop(running);
        });
    }

    /// Waits for the tasks, but not for a server that has stopped answering.
    pub(crate) async fn finish(&self) {
        const PATIENCE: Duration = Duration::from_secs(5);
        if tokio::time::timeout(PATIENCE, self.0.write()).await.is_err() {
            tracing::warn!("a server did not answer in time, and will free our requests when they expire");
        }
    }
}
