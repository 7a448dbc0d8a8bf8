//! A stream as a batch: what its inputs hold now, with no checkpoint, and with every window closed.

use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::datatypes::Fields;
use punchline_sql::Table;

use crate::dag::Component;
use crate::registry::Role;
use crate::{Context, Datasets, Error, Input, Offline, Result, Source, Transform};

/// `component` in a run that ends. If that `is_offline`, it may open no connection.
pub(super) fn bounded(component: Component, is_of_stream: bool, is_offline: bool) -> Component {
    let datasets = component.datasets().collect();
    let role = match component.role {
        Role::Input(input) => Role::Input(Box::new(Bounded { input, is_offline, datasets })),
        Role::Transform(node) if is_of_stream => Role::Transform(Box::new(NeverSkipped(node))),
        other => other,
    };
    Component { role, ..component }
}

struct Bounded {
    input: Box<dyn Input>,
    is_offline: bool,
    datasets: Vec<String>,
}

#[async_trait]
impl Input for Bounded {
    async fn open(&self, context: &Context) -> Result<Arc<dyn Source>> {
        if !self.is_offline {
            return self.input.open(context).await;
        }
        match self.input.open_offline(&Context { is_offline: true, ..context.clone() }).await? {
            Offline::Opened(source) => Ok(source),
            Offline::Despite(error, _) => Err(error),
            Offline::Columns(_) | Offline::Unknown => {
                Err(Error::new("it needs a connection, and a test opens none")
                    .with_help(format!("list rows for `{}` under `given`", self.datasets.join("`, `"))))
            }
        }
    }

    fn rejected_columns(&self) -> Option<Fields> {
        self.input.rejected_columns()
    }
}

/// The empty-dataset rule does not apply to a stream.
struct NeverSkipped(Box<dyn Transform>);

impl Transform for NeverSkipped {
    fn check(&self, subscribed: &[String], streams: &[String], context: &Context) -> Result<()> {
        self.0.check(subscribed, streams, context)
    }

    fn skips_empty(&self) -> bool {
        false
    }

    fn plan(
        &self,
        inputs: Vec<(String, Table)>,
        streams: &[String],
        datasets: &mut Datasets,
        context: &Context,
    ) -> Result<Vec<Table>> {
        self.0.plan(inputs, streams, datasets, context)
    }
}
