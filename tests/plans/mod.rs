//! `punchline plan`.

mod cursor;
mod elastic;
mod schedule;

use serde_json::{Value, json};

use crate::elastic::merged;
use crate::support::*;

const START: [&str; 6] = ["plan", "start", "--plan", "plan.json", "--template", "job.json"];
const RUN: [&str; 6] = ["plan", "run", "--plan", "plan.json", "--template", "job.json"];

/// A plan with the ticks 10:00, 10:01 and 10:02 of a day long past, unless `settings` say otherwise.
fn plan(settings: Value) -> Value {
    let usual = json!({
        "cron": "* * * * *", "start": "2024-03-05T10:00:00Z", "stop": "2024-03-05T11:02:00+01:00",
        "retry_delay": "10ms",
    });
    let dates = json!({
        "from": {"offset": "-PT1m", "format": "yyyy-MM-dd'T'HH:mmZ"},
        "to": {"format": "yyyy-MM-dd'T'HH:mmZ"},
        "at": {"format": "HHmm"},
    });
    json!({"name": "minutes", "model": {"dates": dates}, "settings": merged(usual, settings)})
}

fn sandbox_with(plan: &Value, nodes: &[Value]) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("plan.json", plan.to_string()).job(nodes);
    sandbox
}

/// Shows one `value` at each tick.
fn showing(value: &str) -> [Value; 2] {
    [sql("tick", &[], &format!("SELECT {value} AS v")), show(&["tick"])]
}

/// What [`showing`] printed.
#[track_caller]
fn shown(outcome: &Outcome) -> Vec<String> {
    outcome.table().into_iter().skip(1).step_by(2).collect()
}

fn start(sandbox: &Sandbox, flags: &[&str]) -> Outcome {
    sandbox.punchline(&[&START, flags].concat())
}

fn backfill(sandbox: &Sandbox, from: &str, to: &str) -> Outcome {
    sandbox.punchline(&[&RUN[..], &["--from", from, "--to", to]].concat())
}
