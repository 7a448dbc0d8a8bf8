//! The nodes of a punchline, checked and in the order of their subscriptions.

use std::path::PathBuf;
use std::sync::Arc;

use datafusion::arrow::datatypes::Fields;
use serde::Deserialize;

use crate::load::{Damage, Origin};
use crate::registry::Role;
use crate::stream::Watermark;
use crate::{Error, Interval, Properties, Result, Source, StreamInput};

/// A valid punchline.
#[derive(Default)]
pub struct Dag {
    /// Each comes after those it subscribes to, and otherwise in the order of the file.
    pub(crate) components: Vec<Component>,
    pub(crate) properties: Properties,
    pub(crate) folder: PathBuf,
    pub(crate) origin: Arc<Origin>,
}

pub(crate) struct Component {
    pub name: String,
    /// In the file's list of nodes.
    pub position: usize,
    pub type_name: &'static str,
    pub role: Role,
    pub min_rows: u64,
    pub refresh: Option<Interval>,
    pub watermark: Option<Watermark>,
    pub streams: Vec<String>,
    pub subscriptions: Vec<Subscription>,
    /// None is left in a DAG that runs.
    pub damage: Damage,
}

#[derive(Deserialize)]
pub(crate) struct Subscription {
    pub component: String,
    pub stream: String,
    /// Where `component` is in the DAG.
    #[serde(skip)]
    pub publisher: usize,
}

impl Subscription {
    pub fn dataset(&self) -> String {
        dataset_name(&self.component, &self.stream)
    }
}

fn dataset_name(component: &str, stream: &str) -> String {
    format!("{component}_{stream}")
}

impl Component {
    /// One that is in no file, and is not wired yet.
    pub fn new(name: String, type_name: &'static str, role: Role) -> Self {
        Self {
            name,
            position: usize::MAX,
            type_name,
            role,
            min_rows: 0,
            refresh: None,
            watermark: None,
            streams: Vec::new(),
            subscriptions: Vec::new(),
            damage: Damage::default(),
        }
    }

    pub fn is_input(&self) -> bool {
        matches!(self.role, Role::Input(_))
    }

    pub fn is_output(&self) -> bool {
        matches!(self.role, Role::Output(_))
    }

    /// Notes that a subscription was cut.
    pub fn lose_subscription(&mut self) {
        (self.damage.is_faulty, self.damage.is_incomplete, self.damage.may_read_anything) =
            (true, true, true);
    }

    /// The names of the datasets that it publishes.
    pub fn datasets(&self) -> impl Iterator<Item = String> {
        self.streams.iter().map(|stream| dataset_name(&self.name, stream))
    }

    pub fn publishes(&self, stream: &str) -> bool {
        self.streams.iter().any(|own| own == stream)
    }

    /// The node, if it is an input that has no end.
    pub fn stream(&self) -> Option<&dyn StreamInput> {
        if let Role::Input(input) = &self.role { input.as_stream() } else { None }
    }

    pub fn is_stream(&self) -> bool {
        self.stream().is_some()
    }

    /// `source`, with its bad records if this input publishes them.
    pub fn with_its_streams(&self, source: Arc<dyn Source>) -> Arc<dyn Source> {
        self.publishes("rejected").then(|| source.with_rejected()).flatten().unwrap_or(source)
    }

    /// See [`Input::rejected_columns`](crate::Input::rejected_columns).
    pub fn rejected_columns(&self) -> Option<Fields> {
        if let Role::Input(input) = &self.role { input.rejected_columns() } else { None }
    }

    pub fn skips_empty(&self) -> bool {
        matches!(&self.role, Role::Transform(transform) if transform.skips_empty())
    }

    /// Places an error in this node.
    pub fn blame(&self, error: Error) -> Error {
        error.change_each(|fault| {
            if fault.component.is_none() {
                (fault.component, fault.position) = (Some(self.name.clone()), Some(self.position));
            }
        })
    }

    pub fn check_role(&self) -> Result<()> {
        let fault = |setting, message: &str| {
            Err(self.blame(Error::new(format!("`{}` {message}", self.type_name)).in_setting(setting)))
        };
        match (&self.role, self.subscriptions.is_empty(), self.streams.is_empty()) {
            (Role::Input(_), false, _) => fault("subscribe", "is an input, and cannot subscribe"),
            (Role::Output(_), true, _) => fault("subscribe", "is an output, and must subscribe to a stream"),
            (Role::Output(node), _, false) if node.writes_directly() => match self.subscriptions.len() {
                _ if self.streams != ["rejected"] => {
                    fault("publish", "can publish only a stream called `rejected`")
                }
                1 => Ok(()),
                _ => fault("subscribe", "must subscribe to one stream, to publish its rejected rows"),
            },
            (Role::Output(_), _, false) => fault("publish", "is an output, and publishes nothing"),
            _ => Ok(()),
        }
    }
}

impl Dag {
    /// Whether it has an input that has no end, and so is for [`run_stream`](crate::run_stream).
    pub fn is_stream(&self) -> bool {
        self.components.iter().any(Component::is_stream)
    }
}
