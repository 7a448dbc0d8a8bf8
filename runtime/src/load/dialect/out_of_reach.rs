//! The nodes of Punch that cannot run here, and what does their work.

use serde_json::Value;

use crate::load::{PROPERTY_KEYS, Properties, Tree, parse_settings};
use crate::{Error, Result};

pub(super) const INSTEAD_OF_STORM: &str = "write it as a Spark punchline: `kafka_stream_input` or \
    `file_stream_input` to read, `sql` in place of punchlets, and any output; see docs/from-punch.md";
const INSTEAD_OF_CODE: &str = "do its work in a `sql` node, with a plugin for any function that SQL lacks";

/// Names, of which one that ends in `*` stands for all that start so; what they are; what to use.
const NODES: &[(&str, &str, &str)] = &[
    (
        "mllib* file_model_input file_model_output mlflow*",
        "needs Spark's MLlib",
        "train outside the punchline, and apply the model in a `sql` node, as a formula or a plugin function",
    ),
    ("python_elastic_input", "is a Python node", "use `elastic_input`"),
    ("python_elastic_output", "is a Python node", "use `elastic_output`"),
    ("python_file_input", "is a Python node", "use `file_input`"),
    ("python_file_output", "is a Python node", "use `file_output`"),
    ("python_show", "is a Python node", "use `show`"),
    ("python* pyspark* notebook jupyter*", "is a Python node", INSTEAD_OF_CODE),
    ("punch punch_batch punch_stream", "runs punchlets", INSTEAD_OF_CODE),
    ("punchlet*", "is a Storm node that runs punchlets", INSTEAD_OF_CODE),
    ("elastic_query_stats", "is a node of Punch alone", "use `elastic_input` with `aggregation: true`"),
    ("union", "is a node of Punch alone", "use UNION ALL in a `sql` node"),
    ("to_json", "is a node of Punch alone", "use the function `to_json` in a `sql` node"),
    ("extraction_input elasticsearch_input elasticsearch_source", "is a Storm node", "use `elastic_input`"),
    ("elasticsearch_output elasticsearch_sink", "is a Storm node", "use `elastic_output`"),
    ("kafka_source", "is a Storm node", "use `kafka_stream_input`"),
    ("kafka_sink", "is a Storm node", "use `kafka_stream_output`"),
    ("generator_input generator_source", "is a Storm node", "use `dataset_generator`"),
    ("archive_reader* archive_input", "is a Storm node", "use `file_input`"),
    ("archive_output", "is a Storm node", "use `file_output`"),
    ("filter_node", "is a Storm node", "use WHERE in a `sql` node"),
    (
        "syslog_input syslog_source lumberjack_input lumberjack_source relp_input snmp_input",
        "is a Storm node that listens on a port",
        "let a log collector write to Kafka or to files, and use `kafka_stream_input` or `file_stream_input`",
    ),
    (
        "syslog_output syslog_sink lumberjack_output lumberjack_sink",
        "is a Storm node",
        "use `kafka_stream_output`, and let a log collector forward the topic",
    ),
];

/// Why a node of this type cannot run, if it is one of Punch's.
pub(crate) fn out_of_reach(name: &str) -> Option<Error> {
    let is_named =
        |pattern: &str| pattern.strip_suffix('*').map_or(pattern == name, |start| name.starts_with(start));
    let listed = NODES.iter().find(|(names, ..)| names.split(' ').any(is_named));
    match listed {
        Some((_, what, instead)) => Some(refusal(name, what, instead)),
        // Punch 8 names a custom node by its class.
        None => name.contains('.').then(|| custom_node(name)),
    }
}

pub(in crate::load) fn custom_node(name: &str) -> Error {
    refusal(name, "is a custom node in Java or Python", INSTEAD_OF_CODE)
}

fn refusal(name: &str, what: &str, instead: &str) -> Error {
    Error::new(format!("the node type `{name}` {what}, and cannot run here")).with_help(instead.to_owned())
}

/// Refuses a Storm punchline, and those of its nodes that have no twin of the same name.
pub(super) fn refuse_storm(top: &Tree) -> Result<()> {
    if top.get("runtime").is_none_or(|runtime| runtime != "storm") {
        return Ok(());
    }
    let whole = Error::new("Storm punchlines are not supported").with_help(INSTEAD_OF_STORM.to_owned());
    let nodes = top.get("dag").and_then(Value::as_array).into_iter().flatten().filter_map(|node| {
        Some(
            out_of_reach(node["type"].as_str()?)?
                .in_setting("type")
                .in_component(node["component"].as_str()?),
        )
    });
    Err(nodes.fold(whole.in_setting("runtime"), Error::and))
}

/// An error for each property that names Python code to run around the punchline.
pub(super) fn hooks(top: &Tree) -> impl Iterator<Item = Error> {
    let properties =
        PROPERTY_KEYS.into_iter().filter_map(|key| Some((key, parse_settings(top.get(key)?).ok()?)));
    properties.flat_map(|(key, Properties(properties))| {
        let hooks = properties
            .into_iter()
            .filter(|(name, code)| name.ends_with("_punchline_execution") && !code.is_empty());
        hooks.map(move |(name, _)| {
            let help =
                "run that code before or after `punchline`; SQL functions come from plugins".to_owned();
            Error::new(format!("`{name}` is a Python hook, and cannot run here"))
                .with_help(help)
                .in_setting(name)
                .in_setting(key)
        })
    })
}

pub(super) fn refuse_python_functions(node: &Value) -> Result<()> {
    let functions = node["settings"]["register_udf"].as_array();
    let refusals = functions.into_iter().flatten().enumerate().filter_map(|(at, function)| {
        function.get("function_definition")?;
        let name = function["function_name"].as_str().unwrap_or_default();
        let help = "write it as a plugin, and give its `class_name`".to_owned();
        let error =
            Error::new(format!("the function `{name}` is in Python, and cannot run here")).with_help(help);
        Some(Err(error.in_setting(format!("register_udf[{at}].function_definition"))))
    });
    Error::gather::<()>(refusals).map(drop)
}
