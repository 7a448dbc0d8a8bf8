//! From a file to a validated [`Dag`].

mod dialect;
mod interval;
mod nodes;
mod properties;
mod resolver;
mod settings;
mod syntax;
mod variables;

use std::io::Read;
use std::path::Path;

use punchline_sql::suggest;
use serde_json::{Map, Value};

pub(crate) use dialect::{Spelling, is_resource, out_of_reach};
pub use interval::Interval;
pub(crate) use nodes::InputSettings;
pub use properties::Properties;
pub use resolver::Resolver;
pub(crate) use resolver::Scope;
pub use settings::parse_settings;
pub(crate) use syntax::Tree;
pub use variables::Variables;

use crate::{Dag, Error, Registry, Result};

const MAX_FILE_BYTES: u64 = 64 << 20;

/// The top-level keys that hold the nodes: Punch 6's, then Punch 5's.
const DAG_KEYS: [&str; 2] = ["dag", "job"];
/// The top-level keys that hold Spark properties: Punch 5's, then Punch 6's, which win.
const PROPERTY_KEYS: [&str; 2] = ["spark_settings", "settings"];

/// Reads the punchline at `path`, and checks all that can be checked without its data.
pub fn load(path: &Path, variables: &Variables, registry: &Registry) -> Result<Dag> {
    let (top, variables) = read_tree(path, variables, syntax::is_punchline)?;
    let dialect::Translation { top, spelling, faults } = dialect::translate(top, path, &variables)?;
    Error::gather::<()>(faults.into_iter().map(Err))?;
    let dag = read_dag(top, path, &variables, registry).map_err(|error| spelling.restore(error))?;
    Ok(Dag { spelling, ..dag })
}

/// The tree of a file in any syntax, and the variables as they still apply to it. Of two syntaxes that
/// can read it, the right one gives a tree that `is_meant`.
pub(crate) fn read_tree(
    path: &Path,
    variables: &Variables,
    is_meant: fn(&syntax::Tree) -> bool,
) -> Result<(syntax::Tree, Variables)> {
    syntax::parse(&read_text(path)?, path, variables, is_meant)
}

fn read_dag(mut top: syntax::Tree, path: &Path, variables: &Variables, registry: &Registry) -> Result<Dag> {
    if top.get("runtime").is_some_and(|runtime| runtime == "storm") {
        let help = "only Spark punchlines run here: `spark`, `pyspark` or `*`".to_owned();
        return Err(Error::new("Storm punchlines are not supported").with_help(help).in_setting("runtime"));
    }
    let mut properties = Properties::default();
    for key in PROPERTY_KEYS {
        let mut value = top.remove(key).unwrap_or_default();
        let read =
            variables.fill(&mut value, false).and_then(|()| parse_settings::<Option<Properties>>(&value));
        properties.0.extend(read.map_err(|error| error.in_setting(key))?.unwrap_or_default().0);
    }
    let (key, list) = node_list(&top)?;
    let nodes = list.iter().enumerate().map(|(at, node)| {
        nodes::read(node, variables, registry).map_err(|error| match error.component {
            Some(_) => error,
            None => error.in_setting(format!("{key}[{at}]")),
        })
    });
    Dag::new(nodes.collect::<Result<_>>()?, properties, path)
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
        [(_, Value::Array(_)), (_, Value::Array(_))] => {
            Err(Error::new("both `dag` and `job` list nodes")
                .with_help("put them all under `dag`".to_owned()))
        }
        [(key, Value::Array(nodes)), ..] if !nodes.is_empty() => Ok((key, nodes)),
        [(key, _), ..] => Err(Error::new("expected a list of one or more nodes").in_setting(key)),
        [] => {
            let misspelt = top.iter().find(|(_, value)| value[0].get("component").is_some());
            let help = misspelt.and_then(|(key, _)| Some(format!("`{key}`: {}", suggest(key, DAG_KEYS)?)));
            Err(Error::new("the file has no `dag`, the list of nodes").with_help(help))
        }
    }
}
