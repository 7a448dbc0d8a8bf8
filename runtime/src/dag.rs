//! The nodes of a punchline, checked and in the order of their subscriptions.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use punchline_sql::suggest;
use serde::Deserialize;

use crate::load::Spelling;
use crate::registry::Role;
use crate::stream::Watermark;
use crate::{Error, Interval, Properties, Result, Source, StreamInput};

/// A valid punchline.
pub struct Dag {
    /// Each comes after those it subscribes to, and otherwise in the order of the file.
    pub(crate) components: Vec<Component>,
    pub(crate) properties: Properties,
    pub(crate) folder: PathBuf,
    pub(crate) spelling: Spelling,
}

pub(crate) struct Component {
    pub name: String,
    pub type_name: &'static str,
    pub role: Role,
    pub min_rows: u64,
    pub refresh: Option<Interval>,
    pub watermark: Option<Watermark>,
    pub streams: Vec<String>,
    pub subscriptions: Vec<Subscription>,
}

#[derive(Deserialize)]
pub(crate) struct Subscription {
    component: String,
    stream: String,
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

    pub fn skips_empty(&self) -> bool {
        matches!(&self.role, Role::Transform(transform) if transform.skips_empty())
    }

    /// Places an error in this node.
    pub fn blame(&self, error: Error) -> Error {
        error.in_component(&self.name)
    }

    fn check_role(&self) -> Result<()> {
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

    pub(crate) fn new(mut components: Vec<Component>, properties: Properties, path: &Path) -> Result<Self> {
        check_names(&components)?;
        find_publishers(&mut components)?;
        components.iter().try_for_each(Component::check_role)?;
        let ranks = ranks(&components)?;
        for subscription in components.iter_mut().flat_map(|component| &mut component.subscriptions) {
            subscription.publisher = ranks[subscription.publisher];
        }
        let mut ranked: Vec<_> = ranks.into_iter().zip(components).collect();
        ranked.sort_by_key(|(rank, _)| *rank);
        let components = ranked.into_iter().map(|(_, component)| component).collect();
        Ok(Self {
            components,
            properties,
            folder: path.parent().unwrap_or(path).to_owned(),
            spelling: Spelling::default(),
        })
    }
}

fn check_names(components: &[Component]) -> Result<()> {
    let (mut names, mut datasets) = (HashMap::new(), HashMap::new());
    for component in components {
        if let Some(other) = names.insert(&component.name, component.type_name) {
            let message =
                format!("duplicate component: a `{other}` node is also called `{}`", component.name);
            return Err(
                component.blame(Error::new(message).with_help("give each node its own name".to_owned()))
            );
        }
        for dataset in component.datasets() {
            // SQL ignores the case of a table's name.
            if let Some(other) = datasets.insert(dataset.to_lowercase(), &component.name) {
                let error = Error::new(format!(
                    "two datasets are named `{dataset}`: `{other}` already publishes one"
                ));
                let help = "a dataset is named component_stream; rename a component or a stream".to_owned();
                return Err(component.blame(error.with_help(help).in_setting("publish")));
            }
        }
    }
    Ok(())
}

fn find_publishers(components: &mut [Component]) -> Result<()> {
    let published: indexmap::IndexMap<String, Vec<String>> =
        components.iter().map(|component| (component.name.clone(), component.streams.clone())).collect();
    for component in components {
        for (at, Subscription { component: from, stream, publisher }) in
            component.subscriptions.iter_mut().enumerate()
        {
            let error = match published.get_full(from) {
                Some((position, _, streams)) if streams.contains(stream) => {
                    *publisher = position;
                    continue;
                }
                Some((.., streams)) => {
                    let help = suggest(stream, streams).unwrap_or(format!("add `{stream}` to its `publish`"));
                    Error::new(format!("`{from}` does not publish a stream `{stream}`")).with_help(help)
                }
                None => {
                    let others = published.keys().filter(|name| **name != component.name);
                    Error::new(format!("there is no component `{from}`")).with_help(suggest(from, others))
                }
            };
            return Err(error.in_setting(format!("subscribe[{at}]")).in_component(&component.name));
        }
    }
    Ok(())
}

/// The place of each component in the order of running.
fn ranks(components: &[Component]) -> Result<Vec<usize>> {
    let mut waiting: Vec<usize> = components.iter().map(|component| component.subscriptions.len()).collect();
    let mut subscribers = vec![Vec::new(); components.len()];
    for (at, component) in components.iter().enumerate() {
        component.subscriptions.iter().for_each(|subscription| subscribers[subscription.publisher].push(at));
    }
    let mut ready: BinaryHeap<_> =
        (0..components.len()).filter(|at| waiting[*at] == 0).map(Reverse).collect();
    let (mut ranks, mut ranked) = (vec![0; components.len()], 0);
    while let Some(Reverse(at)) = ready.pop() {
        (ranks[at], ranked) = (ranked, ranked + 1);
        for &subscriber in &subscribers[at] {
            waiting[subscriber] -= 1;
            if waiting[subscriber] == 0 {
                ready.push(Reverse(subscriber));
            }
        }
    }
    match waiting.iter().position(|count| *count > 0) {
        Some(stuck) => Err(cycle(components, &waiting, stuck)),
        None => Ok(ranks),
    }
}

/// Going upstream from a node that never became ready must come back to one already passed.
fn cycle(components: &[Component], waiting: &[usize], mut at: usize) -> Error {
    let mut trail = indexmap::IndexSet::new();
    while trail.insert(at) {
        let mut publishers = components[at].subscriptions.iter().map(|subscription| subscription.publisher);
        at = publishers.find(|publisher| waiting[*publisher] > 0).unwrap_or(at);
    }
    let round = trail.iter().skip_while(|passed| **passed != at).chain([&at]);
    let mut names: Vec<&str> = round.map(|at| components[*at].name.as_str()).collect();
    names.reverse();
    components[at].blame(
        Error::new(format!("the subscriptions form a cycle: {}", names.join(" -> "))).in_setting("subscribe"),
    )
}
