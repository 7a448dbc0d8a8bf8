//! `check`. After a change of wording, run with INSTA_UPDATE=always and read what changed in `snapshots/`.

use std::fs;

use serde_json::{Value, json};

use super::{Tripwire, each};
use crate::support::*;

#[test]
fn each_mistake_is_told_once_with_its_line_and_a_suggestion() {
    let cases: Vec<_> = fs::read_dir(repository("tests/checking/mistakes")).unwrap().flatten().collect();
    assert!(cases.len() > 5);
    for case in cases {
        let (sandbox, name) = (Sandbox::new(), case.file_name().into_string().unwrap());
        sandbox.write(&name, fs::read(case.path()).unwrap()).write("towns.csv", "name,size\nPorto,3\n");
        let outcome = sandbox.punchline(&["check", &name]);
        assert_eq!((outcome.code, outcome.stderr.as_str()), (Some(1), ""), "{name}");
        insta::assert_snapshot!(name.as_str(), outcome.stdout);

        let json = sandbox.punchline(&["check", &name, "--format", "json"]).stdout;
        for fault in serde_json::from_str::<Value>(&json).unwrap()["faults"].as_array().unwrap() {
            assert!(
                fault["file"] == name && fault["line"].is_u64() && fault["suggestion"].is_string(),
                "{fault}"
            );
        }
    }
}

#[test]
fn run_gives_the_line_too() {
    let text = fs::read_to_string(repository("punchlines/top_five.conf")).unwrap();
    let sandbox = Sandbox::new();
    sandbox.write("data/metrics.json", r#"{"metricset": {"name": "cpu"}}"#);
    for (right, wrong) in
        [("BY events", "BY evnts"), ("type = show", "type = shw"), ("metrics.json", "other.json")]
    {
        let line = text.lines().position(|line| line.contains(right)).unwrap() + 1;
        let outcome = sandbox.write("a.conf", text.replace(right, wrong)).punchline(&["run", "a.conf"]);
        outcome.fails(&[&format!("a.conf, line {line},")]);
    }
}

#[test]
fn every_example_is_free_of_faults() {
    let entries = fs::read_dir(repository("punchlines")).unwrap().map(|entry| entry.unwrap().path());
    let examples = entries.filter(|path| path.is_file());
    let sandbox = Sandbox::new();
    let outcome: Outcome =
        sandbox.command(&["check", "--plugin", &starter_kit()]).args(examples).output().unwrap().into();
    assert_eq!(outcome.code, Some(0), "{}", outcome.stdout);
    outcome.prints(&["top_five.conf: ok, 3 nodes\n"]);
    assert_eq!(fs::read_dir(sandbox.path("")).unwrap().count(), 0);
}

#[test]
fn the_example_of_the_help_runs() {
    let sandbox = Sandbox::new();
    let help = sandbox.punchline(&["--help"]).stdout;
    let example = &help[help.find("  dag: [").unwrap()..help.find("Each published").unwrap()];
    sandbox.write("job.hjson", example).punchline(&["check", "job.hjson"]).succeeds();
    assert_eq!(sandbox.punchline(&["run", "job.hjson"]).table(), ["name", "Ada"]);
}

#[test]
fn no_server_is_contacted_and_each_is_named() {
    let (sandbox, tripwire) = (Sandbox::new(), Tripwire::new());
    let address = tripwire.address();
    let columns = json!([{ "field": "id", "type": "long" }]);
    let mut nodes = vec![
        node(
            "elastic_input",
            "typed",
            &[],
            json!({ "nodes": address, "index": "a", "output_columns": columns }),
        ),
        node("elastic_input", "untyped", &[], json!({ "nodes": address, "index": "a" })),
        node(
            "jdbc_input",
            "table",
            &[],
            json!({ "url": format!("jdbc:mysql://me@{address}/shop"), "dbtable": "a" }),
        ),
        node("file_input", "lake", &[], json!({ "path": "s3://bucket/a.json", "schema": "id BIGINT" })),
        sql("known", &["typed", "lake"], "SELECT id FROM typed_data JOIN lake_data USING (id)"),
        sql("unknown", &["untyped", "table"], "SELECT a.b, c FROM untyped_data, table_data"),
        node("file_output", "archive", &["known"], json!({ "path": "s3://bucket/out" })),
    ];
    nodes.extend(tripwire.outputs("known"));
    let settings = json!({ "fs.s3a.endpoint": format!("http://{address}"), "fs.s3a.access.key": "a", "fs.s3a.secret.key": "b" });
    sandbox.write("job.json", json!({ "settings": settings, "dag": nodes }).to_string());
    let modified = || sandbox.path("").metadata().unwrap().modified().unwrap();
    let before = modified();
    let outcome = sandbox.punchline(&["check", "job.json", "--format", "json"]).succeeds();
    let findings: Value = serde_json::from_str(&outcome.stdout).unwrap();
    assert_eq!(
        each(&findings["unverified"], "component"),
        ["typed", "untyped", "table", "lake", "unknown", "archive", "out0", "out1", "out2", "out6"]
    );
    tripwire.assert_untouched();
    assert_eq!(modified(), before);
}

#[test]
fn connect_finds_tables_and_their_columns() {
    let sandbox = Sandbox::new();
    let url = format!("jdbc:sqlite:{}", repository("punchlines/data/shop.db").display());
    let nodes = [
        node("jdbc_input", "orders", &[], json!({ "url": url, "dbtable": "orders" })),
        node("jdbc_input", "lost", &[], json!({ "url": url, "dbtable": "nothing" })),
        sql("q", &["orders"], "SELECT custmer FROM orders_data"),
        node("jdbc_output", "again", &["orders"], json!({ "url": url, "dbtable": "orders" })),
        node("jdbc_output", "new", &["orders"], json!({ "url": "jdbc:sqlite:new.db", "dbtable": "orders" })),
    ];
    assert_eq!(sandbox.findings(&nodes, &[])["ok"], true);
    assert_eq!(
        each(&sandbox.findings(&nodes, &["--connect"])["faults"], "component"),
        ["lost", "q", "again"]
    );
    assert_eq!(sandbox.files(""), ["job.json"]);
}

#[test]
fn connect_leaves_alone_a_node_whose_settings_are_at_fault() {
    let tripwire = Tripwire::new();
    let settings = json!({ "nodes": tripwire.address(), "index": "a", "credentials": "me" });
    let findings = Sandbox::new().findings(&[node("elastic_input", "e", &[], settings)], &["--connect"]);
    assert_eq!(each(&findings["faults"], "setting"), ["credentials"]);
    tripwire.assert_untouched();
}

#[test]
fn a_column_that_comes_after_the_sample_is_no_fault() {
    let sandbox = Sandbox::new();
    sandbox.write("a.json", "{\"early\": 1}\n".repeat(300_000) + "{\"late\": 1}\n");
    let nodes = [
        node("file_input", "f", &[], json!({ "path": "a.json" })),
        sql("q", &["f"], "SELECT late, never FROM f_data"),
    ];
    assert_eq!(each(&sandbox.findings(&nodes, &[])["faults"], "message"), ["unknown column `never`"]);
}

#[test]
fn a_file_that_cannot_be_read_does_not_hide_the_next() {
    let sandbox = Sandbox::new();
    sandbox
        .write("cut.json", "{\n \"dag\": [")
        .write("good.json", json!({ "dag": [sql("q", &[], "SELECT 1")] }).to_string());
    let outcome = sandbox.punchline(&["check", "none.json", "cut.json", "good.json"]);
    assert_eq!(outcome.prints(&["none.json: 1 fault", "cut.json, line 2", "good.json: ok"]).code, Some(1));
}
