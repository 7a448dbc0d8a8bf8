//! Streams and Kafka under `check`, `explain`, `--preview` and `test`.

use serde_json::{Value, json};

use super::{Tripwire, each};
use crate::support::*;

const WINDOWS: &str = "SELECT window.start, count(*) AS n FROM events_data GROUP BY window(ts, '1 minute')";

fn events(kind: &str, mut settings: Value) -> Value {
    (settings["format"], settings["schema"]) = (json!("json"), json!("ts TIMESTAMP, host STRING"));
    settings["watermark"] = json!({ "column": "ts", "delay": "1m" });
    let mut events = node(kind, "events", &[], settings);
    events["publish"] = json!([{ "stream": "data" }, { "stream": "late" }, { "stream": "rejected" }]);
    events
}

#[test]
fn check_finds_each_thing_that_a_stream_refuses() {
    let (sandbox, tripwire) = (Sandbox::new(), Tripwire::new());
    let broker = json!({ "topic": "a", "kafka.bootstrap.servers": tripwire.address() });
    let nodes = [
        events("kafka_stream_input", broker.clone()),
        sql("windows", &["events"], WINDOWS),
        sql("sorted", &["events"], "SELECT * FROM events_data ORDER BY host"),
        sql("misspelt", &["events"], "SELECT hst FROM events_data"),
        sql("totals", &["events"], "SELECT host, count(*) FROM events_data GROUP BY host"),
        node("kafka_stream_output", "sent", &["windows"], broker),
        node("file_output", "one_file", &["windows"], json!({ "path": "out.json" })),
    ];
    let findings = sandbox.findings(&nodes, &[]);
    assert_eq!(each(&findings["faults"], "component"), ["sorted", "misspelt", "totals", "one_file"]);
    assert!(each(&findings["unverified"], "component").starts_with(&["events".into(), "sent".into()]));

    let test = json!({ "name": "a", "given": { "events_data": [{ "ts": "2024-01-01 10:00:30" }] },
        "expect": { "windows_data": [{ "start": "2024-01-01 10:00:00", "n": 1 }] } });
    let unreplaced = json!({ "name": "b", "expect": { "windows_data": [] } });
    sandbox.write("a.json", json!({ "punchline": "job.json", "tests": [test, unreplaced] }).to_string());
    sandbox.punchline(&["test", "a.json"]).prints(&["ok   a.json: a", "it needs a connection"]);
    tripwire.assert_untouched();
}

#[test]
fn a_stream_is_previewed_and_explained_without_a_checkpoint() {
    let sandbox = Sandbox::new();
    sandbox.write("in/a.json", r#"{"ts": "2024-01-01T10:00:30Z", "host": "a"}"#).write("out/part-0.csv", "");
    let mut reasons = sql("reasons", &[], "SELECT count(reason) AS n FROM events_rejected");
    reasons["subscribe"] = json!([{ "component": "events", "stream": "rejected" }]);
    let nodes = [
        events("file_stream_input", json!({ "path": "in" })),
        sql("windows", &["events"], WINDOWS),
        node("file_output", "saved", &["windows"], json!({ "path": "out" })),
    ];
    assert_eq!(sandbox.findings(&nodes, &[])["faults"], json!([]));
    let preview = |dataset| {
        sandbox
            .apply(
                "run",
                &[&nodes[..], &[reasons.clone()]].concat(),
                &["--preview", dataset, "--checkpoint", "state"],
            )
            .table()
    };
    assert_eq!(preview("windows_data"), ["start|n", "2024-01-01 10:00:00|1"]);
    assert_eq!(preview("events_late"), ["ts|host"]);
    assert_eq!(preview("reasons_data"), ["n", "0"]);
    sandbox
        .apply("explain", &nodes, &["--analyze"])
        .prints(&["This is a stream", "reads windows_data: 1 row"]);
    assert_eq!(sandbox.files(""), ["in/a.json", "job.json", "out/part-0.csv"]);
}
