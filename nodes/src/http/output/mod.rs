//! The `http_output` node: calls a webhook.

mod bodies;
mod endpoint;
mod outbox;

use std::any::Any;
use std::collections::BTreeMap;
use std::num::{NonZeroU64, NonZeroUsize};
use std::sync::OnceLock;

use async_trait::async_trait;
use bodies::Bodies;
use endpoint::Endpoint;
use futures::TryStreamExt;
use outbox::{Framing, Outbox};
use punchline_runtime::{Committed, Context, Error, Node, Output, Result, Rows, Secret, Staged, Summary};
use punchline_sql::Table;
use schemars::JsonSchema;
use serde::Deserialize;

use super::Tls;

const DEFAULT_ROWS_A_REQUEST: usize = 100;

/// Sends the rows of one dataset to a [webhook](webhooks.md), once every other output has committed. For
/// no rows it sends nothing.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct HttpOutput {
    /// An `http` or `https` URL. Only its host and port are ever shown.
    url: Secret,
    /// By default, `POST`.
    method: Option<Method>,
    /// A value for each header's name. The values are never shown.
    #[serde(default)]
    headers: BTreeMap<String, Secret>,
    /// The column that is the body: text or bytes as they are, and a struct, map or array as JSON. Without
    /// it, the body is a JSON array of rows.
    body_column: Option<String>,
    /// The most rows in one request. By default 100, or 1 with `body_column`, whose values are
    /// otherwise sent one to a line.
    batch_size: Option<NonZeroUsize>,
    /// With more rows than this the run fails, and nothing is sent or committed. In a stream it is
    /// for each epoch.
    max_rows: Option<u64>,
    /// How often to repeat a request that is answered with 429 or 5xx. By default, 6.
    retries: Option<u32>,
    /// How long the server may stay silent during a request. By default, 120.
    timeout_seconds: Option<NonZeroU64>,
    /// Whom to trust, and who to be, with an `https` URL.
    tls: Option<Tls>,
    /// The URL of an HTTP proxy to go through.
    proxy: Option<Secret>,
    #[serde(skip)]
    endpoint: OnceLock<Result<Endpoint>>,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "UPPERCASE")]
enum Method {
    Post,
    Put,
    Patch,
    Delete,
    Get,
}

impl Node for HttpOutput {
    const TYPE: &'static str = "http_output";
}

impl HttpOutput {
    fn endpoint(&self) -> Result<&Endpoint> {
        self.endpoint.get_or_init(|| Endpoint::new(self)).as_ref().map_err(Error::clone)
    }

    fn framing(&self) -> Framing {
        match (&self.body_column, self.batch_size.map(NonZeroUsize::get)) {
            (None, rows) => Framing::Array(rows.unwrap_or(DEFAULT_ROWS_A_REQUEST)),
            (Some(_), None | Some(1)) => Framing::Single,
            (Some(_), Some(rows)) => Framing::Lines(rows),
        }
    }
}

#[async_trait]
impl Output for HttpOutput {
    fn check(&self, subscriptions: usize, _: &Context) -> Result<()> {
        if subscriptions != 1 {
            let error = Error::new(format!("it sends one dataset, and subscribes to {subscriptions}"));
            return Err(error.with_help("unite them in a `sql` node".to_owned()).in_setting("subscribe"));
        }
        self.endpoint().map(drop)
    }

    fn is_remote(&self) -> bool {
        true
    }

    async fn probe(&self, _: &Context) -> Result<()> {
        self.endpoint()?.connect().await
    }

    fn announces(&self) -> bool {
        true
    }

    fn plan(&self, dataset: Table) -> Result<Table> {
        bodies::plan(dataset, self.body_column.as_deref())
    }

    async fn stage(&self, rows: Rows, context: &Context) -> Result<Box<dyn Staged>> {
        let bodies = Bodies::new(self.body_column.is_some(), &context.sql)?;
        // A repeat of an epoch or a tick sends the same rows in the same order, and so under the same keys.
        let (origin, mut batches) = match rows.step.clone() {
            Some(step) => (step.name(), rows.saved(&step).await?.0),
            None => (uuid::Uuid::new_v4().to_string(), rows.in_order()?),
        };
        let mut outbox = Outbox::new(origin, self.framing());
        while let Some(batch) = batches.try_next().await? {
            if let Some(most) = self.max_rows.filter(|most| outbox.rows() + batch.num_rows() as u64 > *most) {
                let error = Error::new(format!("there are more than {most} row(s), so none was sent"));
                return Err(error
                    .with_help("filter or group the rows, or raise `max_rows`".to_owned())
                    .in_setting("max_rows"));
            }
            bodies.each(batch, |body| outbox.add(body))?;
        }
        Ok(Box::new(outbox))
    }

    async fn commit(&self, staged: Vec<Box<dyn Staged>>, _: &Summary, _: &Context) -> Result<Vec<Committed>> {
        let mut committed = Vec::new();
        for mut staged in staged {
            if let Some(outbox) = (staged.as_mut() as &mut dyn Any).downcast_mut::<Outbox>() {
                outbox.send(self.endpoint()?).await?;
            }
            committed.push(staged.commit()?);
        }
        Ok(committed)
    }
}
