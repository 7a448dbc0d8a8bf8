//! Parsing log lines, looking addresses up, and calling a webhook.

mod grok;
mod line_formats;
mod mmdb;
mod mmdb_writer;
mod networks;
mod webhook;

use serde_json::{Value, json};

use crate::support::*;

/// A `sql` node with these `settings` that reads `lines`, whose column is `line`.
fn on_lines(sandbox: &Sandbox, lines: &[&str], settings: Value) -> Outcome {
    let rows = lines.iter().map(|line| json!({ "line": line })).collect();
    sandbox.run(&[generator("lines", rows), node("sql", "query", &["lines"], settings), show(&["query"])])
}

/// The value of `expression` on each line, as JSON.
fn values(expression: &str, lines: &[&str], mut settings: Value) -> Vec<Value> {
    settings["statement"] = format!("SELECT to_json(named_struct('v', {expression})) FROM lines_data").into();
    let shown = on_lines(&Sandbox::new(), lines, settings).table();
    shown[1..].iter().map(|row| serde_json::from_str::<Value>(row).unwrap()["v"].take()).collect()
}
