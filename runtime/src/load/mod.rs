//! From a file to a validated [`Dag`].

mod damage;
mod dialect;
mod interval;
mod lines;
mod mend;
mod nodes;
mod origin;
pub(crate) mod path;
mod properties;
mod resolver;
mod settings;
mod syntax;
mod variables;

use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use punchline_sql::meant;
use serde_json::{Map, Value};

pub(crate) use damage::Damage;
pub(crate) use dialect::{Spelling, is_resource, out_of_reach};
pub use interval::Interval;
pub(crate) use nodes::InputSettings;
pub use origin::Origin;
pub use properties::Properties;
pub use resolver::Resolver;
pub(crate) use resolver::Scope;
pub(crate) use settings::keys_of;
pub use settings::parse_settings;
pub(crate) use syntax::Tree;
pub use variables::Variables;

use crate::dag::Component;
use crate::{Dag, Error, Graph, Registry, Result, wiring};

const MAX_FILE_BYTES: u64 = 64 << 20;

/// The top-level keys that hold the nodes: Punch 6's, then Punch 5's.
const DAG_KEYS: [&str; 2] = ["dag", "job"];
/// The top-level keys that hold Spark properties: Punch 5's, then Punch 6's, which win.
const PROPERTY_KEYS: [&str; 2] = ["spark_settings", "settings"];

/// Reads the punchline at `path`, and checks all that can be checked without its data.
pub fn load(path: &Path, variables: &Variables, registry: &Registry) -> Result<Dag> {
    read(path, variables, registry)?.finish()
}

/// A punchline as far as it could be read, with what was probably meant in the place of its faults.
pub struct Draft {
    pub(crate) dag: Dag,
    pub(crate) faults: Vec<Error>,
}

impl Draft {
    pub fn graph(&self) -> Graph {
        Graph::of(&self.dag)
    }

    pub fn finish(self) -> Result<Dag> {
        Error::any(self.faults).map(|()| self.dag)
    }
}

/// It fails only if the file has no nodes that can be told apart.
pub fn read(path: &Path, variables: &Variables, registry: &Registry) -> Result<Draft> {
    let Document { tree, variables, mut origin, unfilled } =
        Document::read(path, variables, syntax::is_punchline)?;
    let translation = dialect::translate(tree, path, &variables).map_err(|error| origin.add_lines(error))?;
    origin.spelling = translation.spelling;
    let mut faults = Vec::new();
    let dag = read_dag(translation.top, &variables, registry, &mut faults);
    let (mut components, properties) = dag.map_err(|error| origin.place(error))?;
    for fault in translation.faults.iter().flat_map(Error::each) {
        let is_blamed = |component: &&mut Component| fault.component.as_ref() == Some(&component.name);
        for component in components.iter_mut().filter(is_blamed) {
            (component.damage.is_faulty, component.damage.is_incomplete) = (true, true);
        }
    }
    let components = wiring::connect(components, &mut faults);
    faults.retain(|fault| unfilled.iter().all(|told| told.message != fault.message));
    let own = Error::any(faults).map_err(|error| origin.spelling.restore(error)).err();
    let all = Error::any(unfilled.into_iter().chain(translation.faults).chain(own));
    let faults = Vec::from_iter(all.map_err(|error| origin.add_lines(error)).err());
    let folder = path.parent().unwrap_or(path).to_owned();
    Ok(Draft { dag: Dag { components, properties, folder, origin: Arc::new(origin) }, faults })
}

/// A file in any syntax.
pub struct Document {
    pub tree: Map<String, Value>,
    pub origin: Origin,
    /// As they still apply to the tree.
    pub(crate) variables: Variables,
    unfilled: Vec<Error>,
}

impl Document {
    /// Of two syntaxes that can read it, the right one gives a tree that `is_meant`.
    pub fn open(
        path: &Path,
        variables: &Variables,
        is_meant: fn(&Map<String, Value>) -> bool,
    ) -> Result<Self> {
        let mut document = Self::read(path, variables, is_meant)?;
        Error::any(std::mem::take(&mut document.unfilled)).map_err(|error| error.in_file(path))?;
        Ok(document)
    }

    fn read(path: &Path, variables: &Variables, is_meant: fn(&syntax::Tree) -> bool) -> Result<Self> {
        let text = read_text(path).map_err(|error| error.in_file(path))?;
        let parsed = syntax::parse(&text, path, variables, is_meant).map_err(|error| error.in_file(path));
        let syntax::Parsed { tree, syntax, unfilled } = parsed?;
        let variables =
            if syntax == syntax::Syntax::Hocon { variables.after_hocon() } else { variables.clone() };
        let origin = Origin { path: Some(path.to_owned()), text, syntax, ..Origin::default() };
        Ok(Self { tree, origin, variables, unfilled })
    }
}

/// The tree of a [`Document`], and the variables as they still apply to it.
pub(crate) fn read_tree(
    path: &Path,
    variables: &Variables,
    is_meant: fn(&syntax::Tree) -> bool,
) -> Result<(syntax::Tree, Variables)> {
    Document::open(path, variables, is_meant).map(|document| (document.tree, document.variables))
}

fn read_dag(
    mut top: syntax::Tree,
    variables: &Variables,
    registry: &Registry,
    faults: &mut Vec<Error>,
) -> Result<(Vec<Component>, Properties)> {
    let mut properties = Properties::default();
    for key in PROPERTY_KEYS {
        let mut value = top.remove(key).unwrap_or_default();
        match variables.fill(&mut value, false).and_then(|()| parse_settings::<Option<Properties>>(&value)) {
            Ok(read) => properties.0.extend(read.unwrap_or_default().0),
            Err(error) => faults.extend(error.in_setting(key).each().cloned().map(Error::from)),
        }
    }
    let misspelt =
        top.iter().find(|(_, value)| value[0].get("component").is_some()).map(|(key, _)| key.clone());
    if let Some(key) = misspelt.filter(|_| DAG_KEYS.iter().all(|key| !top.contains_key(*key))) {
        let help = format!("`{key}`: did you mean `{}`?", meant(&key, DAG_KEYS).unwrap_or(DAG_KEYS[0]));
        faults.push(no_nodes().with_help(help).in_setting(&key));
        let nodes = top.remove(&key).unwrap_or_default();
        top.insert(DAG_KEYS[0].to_owned(), nodes);
    }
    let (key, list) = node_list(&top)?;
    let components = list.iter().enumerate().map(|(at, node)| {
        let (component, own) = nodes::read(node, (key, at), variables, registry);
        faults.extend(own);
        component
    });
    Ok((components.collect(), properties))
}

fn read_text(path: &Path) -> Result<String> {
    let mut bytes = Vec::new();
    let read =
        std::fs::File::open(path).and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes));
    if read.map_err(|error| Error::new(format!("cannot read the file: {error}")))? as u64 > MAX_FILE_BYTES {
        return Err(Error::new(format!("the file is larger than {} MB", MAX_FILE_BYTES >> 20)));
    }
    match encoding_rs::UTF_8.decode(&bytes) {
        (_, _, true) => {
            Err(Error::new("the file is not UTF-8 text").with_help("save it as UTF-8".to_owned()))
        }
        (text, ..) if text.trim().is_empty() => Err(Error::new("the file is empty")),
        (text, ..) => Ok(text.into_owned()),
    }
}

fn node_list(top: &Map<String, Value>) -> Result<(&'static str, &[Value])> {
    let found: Vec<_> = DAG_KEYS.into_iter().filter_map(|key| Some((key, top.get(key)?))).collect();
    match found[..] {
        [(_, Value::Array(_)), (_, Value::Array(_))] => Err(Error::new("both `dag` and `job` list nodes")
            .with_help("put them all under `dag`".to_owned())
            .in_setting("job")),
        [(key, Value::Array(nodes)), ..] if !nodes.is_empty() => Ok((key, nodes)),
        [(key, _), ..] => Err(Error::new("expected a list of one or more nodes").in_setting(key)),
        [] => Err(no_nodes().at_line(1)),
    }
}

fn no_nodes() -> Error {
    Error::new("the file has no `dag`, the list of nodes")
}
