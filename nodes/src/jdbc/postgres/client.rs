//! The driver's asynchronous client, behind calls that block.

use std::error::Error as _;

use bytes::Bytes;
use futures::{SinkExt, StreamExt};
use punchline_runtime::{Error, Result};
use tokio::runtime::Runtime;
use tokio_postgres::config::SslMode;
use tokio_postgres::{Config, Statement};
use tokio_postgres_rustls::MakeRustlsConnect;

use crate::jdbc::address::{CONNECT_TIMEOUT, PROBE_AFTER, Server};
use crate::jdbc::tls::Mode;

/// How many rows to take from the driver each time that we wait for it.
const ROWS_A_WAIT: usize = 1024;

pub struct Client {
    inner: tokio_postgres::Client,
    engine: Engine,
}

/// Runs one connection on whichever thread waits for it, so that no row crosses threads.
struct Engine(Option<Runtime>);

impl Engine {
    fn wait<T>(&self, work: impl Future<Output = T>) -> Result<T> {
        let runtime = self.0.as_ref().ok_or_else(|| Error::new("the connection is closed"))?;
        // Outputs are checked and committed from inside the run's own runtime.
        Ok(tokio::task::block_in_place(|| runtime.block_on(work)))
    }

    fn ask<T>(&self, request: impl Future<Output = Result<T, tokio_postgres::Error>>) -> Result<T> {
        self.wait(request)?.map_err(refusal)
    }
}

impl Drop for Engine {
    /// Hangs up. Simply dropping a runtime is not allowed inside another.
    fn drop(&mut self) {
        if let Some(runtime) = self.0.take() {
            runtime.shutdown_background();
        }
    }
}

impl Client {
    pub fn connect(server: &Server) -> Result<Self> {
        let runtime =
            tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(Error::new)?;
        let (engine, tls) = (Engine(Some(runtime)), MakeRustlsConnect::new(server.tls.client_config()?));
        let inner = engine.wait(async {
            let login = tokio::time::timeout(CONNECT_TIMEOUT * 3, config(server).connect(tls)).await;
            let (client, connection) =
                login.map_err(|_| Error::new("the server does not answer").passing())?.map_err(refusal)?;
            tokio::spawn(connection);
            Result::<_>::Ok(client)
        })??;
        Ok(Self { inner, engine })
    }

    pub fn execute(&self, statements: &str) -> Result<()> {
        self.engine.ask(self.inner.batch_execute(statements))
    }

    pub fn prepare(&self, query: &str) -> Result<Statement> {
        self.engine.ask(self.inner.prepare(query))
    }

    /// Hands each message of a `COPY TO` to `handle`.
    pub fn copy_out(&self, statement: &str, mut handle: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
        let messages = self.engine.ask(self.inner.copy_out(statement))?;
        let mut chunks = std::pin::pin!(messages.ready_chunks(ROWS_A_WAIT));
        while let Some(chunk) = self.engine.wait(chunks.next())? {
            chunk.into_iter().try_for_each(|message| handle(&message.map_err(refusal)?))?;
        }
        Ok(())
    }

    /// Runs a `COPY FROM` with the data that `produce` sends.
    pub fn copy_in(
        &self,
        statement: &str,
        produce: impl FnOnce(&mut dyn FnMut(&[u8]) -> Result<()>) -> Result<()>,
    ) -> Result<()> {
        let mut sink = std::pin::pin!(self.engine.ask(self.inner.copy_in::<_, Bytes>(statement))?);
        produce(&mut |data| self.engine.ask(sink.send(Bytes::copy_from_slice(data))))?;
        self.engine.ask(sink.finish()).map(drop)
    }
}

fn config(server: &Server) -> Config {
    let given = |name| server.parameters.get(name);
    let mut config = Config::new();
    config.host(&server.host).port(server.port).dbname(&server.database).user(&server.user);
    config.connect_timeout(CONNECT_TIMEOUT).keepalives_idle(PROBE_AFTER).keepalives_interval(PROBE_AFTER);
    config.application_name(given("ApplicationName").or(given("application_name")).unwrap_or("punchline"));
    config.ssl_mode(match server.tls.mode {
        Mode::Disable => SslMode::Disable,
        Mode::Prefer => SslMode::Prefer,
        _ => SslMode::Require,
    });
    if let Some(password) = &server.password {
        config.password(password.expose());
    }
    if let Some(options) = given("options") {
        config.options(options);
    }
    config
}

#[cold]
fn refusal(error: tokio_postgres::Error) -> Error {
    let Some(said) = error.as_db_error() else {
        let cause = error.source().map(|cause| format!(": {cause}")).unwrap_or_default();
        let start = if error.is_closed() { "the connection was lost: " } else { "" };
        let is_outage = error.is_closed() || error.source().is_some_and(|cause| cause.is::<std::io::Error>());
        return Error::new(format!("{start}{error}{cause}")).passing_if(is_outage);
    };
    // The class of a shutdown, or of a session that an administrator ended.
    let start =
        if said.code().code().starts_with("57P") { "the connection was lost" } else { "PostgreSQL says" };
    // The context of a `COPY` names the column, after a table that may be a passing one of ours.
    let column = said.where_().and_then(|context| context.split_once(", column "));
    let facts = said
        .detail()
        .map(str::to_owned)
        .into_iter()
        .chain(column.map(|(_, name)| format!("in column `{name}`")));
    // A lost connection, a deadlock, a lack of resources, a shutdown, a lock, or a standby.
    let is_outage =
        ["08", "40", "53", "57P", "55P03", "25006"].iter().any(|class| said.code().code().starts_with(class));
    let error = Error::new(format!("{start}: {}", said.message())).passing_if(is_outage);
    facts.fold(error, Error::followed_by).with_help(said.hint().map(str::to_owned))
}
