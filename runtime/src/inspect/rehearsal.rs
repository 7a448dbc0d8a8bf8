//! A run in which no output of the punchline takes part: chosen datasets are watched, and may be replaced.

use std::collections::{HashMap, HashSet};

use datafusion::arrow::datatypes::SchemaRef;
use punchline_sql::suggest;

use super::bounded::bounded;
use super::muted::muted;
use crate::dag::{Component, Subscription};
use crate::registry::Role;
use crate::{Context, Dag, Error, Input, Offline, Options, Output, Result, Summary, Transform};

pub struct Rehearsal {
    dag: Dag,
    options: Options,
    is_offline: bool,
    replaced: Vec<(Subscription, Box<dyn Input>)>,
    watched: Vec<(Subscription, Box<dyn Output>)>,
}

impl Rehearsal {
    pub fn new(dag: Dag, options: Options) -> Self {
        Self { dag, options, is_offline: false, replaced: Vec::new(), watched: Vec::new() }
    }

    /// Of a `transform` that reads the named `inputs`, in their order, and whose result `output` watches.
    pub fn of_nodes(
        inputs: Vec<(String, Box<dyn Input>)>,
        transform: Box<dyn Transform>,
        output: Box<dyn Output>,
        options: Options,
    ) -> Self {
        let publishing = |name: &str, type_name, role| Component {
            streams: vec!["data".to_owned()],
            ..Component::new(name.to_owned(), type_name, role)
        };
        let from = |publisher: usize, component: &Component| Subscription {
            component: component.name.clone(),
            stream: "data".to_owned(),
            publisher,
        };
        let mut components: Vec<_> =
            inputs.into_iter().map(|(name, input)| publishing(&name, "input", Role::Input(input))).collect();
        let subscriptions = components.iter().enumerate().map(|(at, input)| from(at, input)).collect();
        let last = Component { subscriptions, ..publishing("", "transform", Role::Transform(transform)) };
        let watched = vec![(from(components.len(), &last), output)];
        components.push(last);
        Self { watched, ..Self::new(Dag { components, ..Dag::default() }, options) }
    }

    /// Refuses the inputs that need a connection.
    pub fn offline(self) -> Self {
        Self { is_offline: true, ..self }
    }

    /// One in which nothing is written, and no connection opened.
    pub fn context(&self) -> Result<Context> {
        let context = Context::new(&self.dag, &self.options).map_err(|error| self.dag.origin.place(error))?;
        Ok(Context { is_offline: true, is_dry: true, ..context })
    }

    /// The columns of `dataset`, if it is an input whose settings give them.
    pub async fn declared_columns(&self, dataset: &str, context: &Context) -> Result<Option<SchemaRef>> {
        let Subscription { publisher, stream, .. } = self.find(dataset)?;
        let input = match &self.dag.components[publisher].role {
            Role::Input(input) if stream != "rejected" => input,
            _ => return Ok(None),
        };
        Ok(match input.declared_columns(context) {
            None if let Ok(Offline::Columns(source)) = input.open_offline(context).await => {
                Some(source.schema())
            }
            declared => declared,
        })
    }

    pub fn replace(&mut self, dataset: &str, input: Box<dyn Input>) -> Result<()> {
        self.replaced.push((self.find(dataset)?, input));
        Ok(())
    }

    /// Hands the rows of `dataset` to `output`.
    pub fn watch(&mut self, dataset: &str, output: Box<dyn Output>) -> Result<()> {
        self.watched.push((self.find(dataset)?, output));
        Ok(())
    }

    /// Runs only the nodes that the watched datasets need.
    pub async fn run(self, cancel: impl Future<Output = ()>) -> Result<Summary> {
        let Self { mut dag, options, is_offline, replaced, watched } = self;
        let mut replaced: HashMap<String, _> =
            replaced.into_iter().map(|each| (each.0.dataset(), each)).collect();
        let mut needed: HashSet<String> = watched.iter().map(|(from, _)| from.dataset()).collect();
        let (mut kept, is_stream) = (Vec::new(), dag.is_stream());
        for component in std::mem::take(&mut dag.components).into_iter().rev() {
            let wanted: Vec<String> = component.datasets().filter(|name| needed.contains(name)).collect();
            let runs = wanted.iter().any(|name| !replaced.contains_key(name));
            // Coming after the node, a stand-in publishes over its dataset.
            for (from, input) in wanted.iter().filter_map(|name| replaced.remove(name)) {
                let stand_in = Component::new(from.component, "fixture", Role::Input(input));
                kept.push(Component { streams: vec![from.stream], ..stand_in });
            }
            if runs {
                needed.extend(component.subscriptions.iter().map(Subscription::dataset));
                kept.push(muted(bounded(component, is_stream, is_offline)));
            }
        }
        kept.reverse();
        kept.extend(watched.into_iter().map(|(from, output)| {
            let watcher = Component::new(from.dataset(), "watcher", Role::Output(output));
            Component { subscriptions: vec![from], ..watcher }
        }));
        let mut publishers = HashMap::new();
        for (at, component) in kept.iter_mut().enumerate() {
            component.subscriptions.iter_mut().for_each(|from| from.publisher = publishers[&from.dataset()]);
            publishers.extend(component.datasets().map(|name| (name, at)));
        }
        let summary = crate::run(Dag { components: kept, ..dag }, options, cancel).await?;
        Ok(Summary { outputs: Vec::new(), ..summary })
    }

    /// As in SQL, the case of the name does not matter.
    fn find(&self, dataset: &str) -> Result<Subscription> {
        let mut all = self.dag.components.iter().enumerate().flat_map(|(publisher, node)| {
            let from = move |stream: &String| Subscription {
                component: node.name.clone(),
                stream: stream.clone(),
                publisher,
            };
            node.streams.iter().map(from)
        });
        let names: Vec<String> = all.clone().map(|from| from.dataset()).collect();
        all.find(|from| from.dataset().to_lowercase() == dataset.to_lowercase()).ok_or_else(|| {
            let of_component = names.iter().find(|name| name.starts_with(&format!("{dataset}_")));
            let help = of_component
                .map(|name| format!("did you mean `{name}`? A dataset is named component_stream"));
            Error::new(format!("there is no dataset `{dataset}`"))
                .with_help(help.or_else(|| suggest(dataset, &names)))
        })
    }
}
