//! An output that asks for the same rows as another, and writes none.

use async_trait::async_trait;
use futures::TryStreamExt;
use futures::stream::select_all;
use punchline_sql::Table;

use crate::dag::Component;
use crate::registry::Role;
use crate::{Committed, Context, Output, Result, Rows, Staged};

struct Muted {
    output: Box<dyn Output>,
    /// Its `rejected` stream, which stays empty.
    publishes: bool,
    /// What keeps it from writing, such as a file that exists, does not keep its rows from being computed.
    is_checked: std::sync::OnceLock<bool>,
}

/// `component`, muted if it is an output.
pub(super) fn muted(component: Component) -> Component {
    let Role::Output(output) = component.role else { return component };
    let muted = Muted { output, publishes: !component.streams.is_empty(), is_checked: Default::default() };
    Component { role: Role::Output(Box::new(muted)), ..component }
}

#[async_trait]
impl Output for Muted {
    fn check(&self, subscriptions: usize, context: &Context) -> Result<()> {
        let context = Context { is_offline: true, is_dry: true, ..context.clone() };
        self.is_checked.get_or_init(|| self.output.check(subscriptions, &context).is_ok());
        Ok(())
    }

    fn writes_directly(&self) -> bool {
        self.publishes
    }

    fn plan(&self, dataset: Table) -> Result<Table> {
        if self.is_checked.get() == Some(&true) { self.output.plan(dataset) } else { Ok(dataset) }
    }

    async fn stage(&self, rows: Rows, _: &Context) -> Result<Box<dyn Staged>> {
        let mut batches = select_all(rows.partitions());
        while batches.try_next().await?.is_some() {}
        Ok(Box::new(Committed::default()))
    }
}
