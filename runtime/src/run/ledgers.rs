//! The outputs that write as they go.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::registry::Role;
use crate::{Dag, Error, Ledger};

/// By the position of the component.
#[derive(Clone)]
pub(crate) struct Ledgers(BTreeMap<usize, Arc<Ledger>>);

impl Ledgers {
    pub fn new(dag: &Dag) -> Self {
        let is_direct =
            |at: &usize| matches!(&dag.components[*at].role, Role::Output(node) if node.writes_directly());
        Self((0..dag.components.len()).filter(is_direct).map(|at| (at, Arc::default())).collect())
    }

    pub fn get(&self, component: usize) -> Option<&Arc<Ledger>> {
        self.0.get(&component)
    }

    /// For each component, whether it depends on the rejected rows of an output that has not finished.
    pub fn waiting(&self, dag: &Dag) -> Vec<bool> {
        let mut waiting: Vec<bool> = Vec::new();
        for component in &dag.components {
            let holds_up =
                |at: usize| waiting[at] || self.get(at).is_some_and(|ledger| !ledger.is_finished());
            waiting.push(component.subscriptions.iter().any(|from| holds_up(from.publisher)));
        }
        waiting
    }

    /// Adds what stays written although the run failed.
    pub fn explain(&self, error: Error, dag: &Dag) -> Error {
        self.0.iter().fold(error, |error, (at, ledger)| {
            let name = &dag.components[*at].name;
            match ledger.written() {
                0 if error.component.as_ref() != Some(name) || error.setting.is_some() => error,
                rows => error.followed_by(format!("`{name}` had written {rows} row(s)")),
            }
        })
    }
}
