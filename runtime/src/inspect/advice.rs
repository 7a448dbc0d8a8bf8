//! A suggestion for a fault that came without one.

use crate::error::Flaw;
use crate::load::path::join;
use crate::reference::describe;
use crate::{Dag, Fault, Registry};

pub(super) fn advise(fault: &mut Fault, dag: &Dag, registry: &Registry) {
    if fault.help.is_none() {
        fault.help = for_statement(fault).or_else(|| for_node(fault, dag, registry));
    }
}

fn for_statement(fault: &Fault) -> Option<String> {
    let excerpt = fault.excerpt.as_ref()?;
    let advice = match fault.message.as_str() {
        message if message.starts_with("syntax error") && excerpt.span.is_empty() => {
            "complete it, or close what is open"
        }
        message if message.starts_with("syntax error") => {
            "look for a missing or stray word, comma or bracket at the mark"
        }
        message if message.starts_with("unknown type") => {
            "write one such as STRING, INT, BIGINT, DOUBLE, BOOLEAN, DATE, TIMESTAMP or ARRAY<STRING>"
        }
        message if message.contains("never closed") => "add the closing mark",
        message if message.contains("not supported") => {
            "write it another way; docs/sql.md lists what is supported"
        }
        message if message.contains("argument(s)") => "give it as many arguments as it takes",
        _ => "change the marked part; a value of the wrong type may need a CAST",
    };
    Some(advice.to_owned())
}

/// What the reference says of the setting.
fn for_node(fault: &Fault, dag: &Dag, registry: &Registry) -> Option<String> {
    let component = dag.components.iter().find(|component| Some(component.position) == fault.position)?;
    let missing = if let Some(Flaw::Missing(name)) = &fault.flaw { *name } else { "" };
    let setting = join(fault.setting.as_deref().unwrap_or_default(), missing);
    let wiring = match setting.split(['.', '[']).next() {
        Some("type") => Some("give the node a `type`; docs/nodes.md lists them"),
        Some("component") => Some("give the node a name in `component`"),
        Some("publish") => Some("list its streams in `publish`, each as { stream: NAME }"),
        Some("subscribe") => {
            Some("list what it reads in `subscribe`, each as { component: NAME, stream: NAME }")
        }
        _ => None,
    };
    wiring.map(str::to_owned).or_else(|| {
        let node_type = registry.find(component.type_name).ok()?;
        let meaning = describe((node_type.schema)().as_value(), &setting);
        Some(meaning.unwrap_or(format!("see the settings of `{}` in docs/nodes.md", node_type.name)))
    })
}
