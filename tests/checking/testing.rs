//! `test`.

use serde_json::{Value, json};

use super::Tripwire;
use crate::support::*;

fn test(sandbox: &Sandbox, nodes: &[Value], tests: Value) -> Outcome {
    sandbox.write("jobs/job.json", format!("{:#}", json!({ "dag": nodes })));
    sandbox.write("jobs/job.test.json", format!("{:#}", json!({ "punchline": "job.json", "tests": tests })));
    sandbox.punchline(&["test", "jobs/job.test.json"])
}

#[test]
fn the_tests_of_the_examples_pass() {
    let (sandbox, folder) = (Sandbox::new(), repository("punchlines"));
    let outcome = sandbox.punchline(&["test", folder.to_str().unwrap(), "--plugin", &starter_kit()]);
    outcome.prints(&["top_five.test.hjson", " passed, 0 failed"]).succeeds();
    assert!(sandbox.files("").is_empty());
}

#[test]
fn any_dataset_can_be_replaced_and_no_server_or_output_is_reached() {
    let (sandbox, tripwire) = (Sandbox::new(), Tripwire::new());
    let columns = json!([{ "field": "@timestamp", "alias": "time", "type": "timestamp" }, { "field": "n" }]);
    let nodes = [
        node(
            "elastic_input",
            "e",
            &[],
            json!({ "nodes": tripwire.address(), "index": "a", "output_columns": columns }),
        ),
        sql("hours", &["e"], "SELECT hour(time + INTERVAL 1 HOUR) AS hour, n FROM e_data"),
        sql("total", &["hours"], "SELECT sum(n) AS n, :who AS who, current_date() AS day FROM hours_data"),
    ];
    let nodes = [&nodes[..], &tripwire.outputs("total")].concat();
    let tests = json!([
        { "name": "an input", "given": { "e_data": [{ "time": "2024-06-01T08:00:00Z", "n": 2 }] },
          "expect": { "hours_data": [{ "hour": 9, "n": 2 }] } },
        { "name": "a later dataset", "given": { "hours_data": [{ "n": 2 }, { "n": 3 }] },
          "variables": { "who": "me" }, "now": "2020-02-29T10:00:00Z",
          "expect": { "total_data": [{ "n": 5, "who": "me", "day": "2020-02-29" }] } },
        { "name": "no rows", "given": { "hours_data": [] }, "variables": { "who": "me" }, "expect": { "total_data": [] } },
    ]);
    test(&sandbox, &nodes, tests).prints(&["3 passed, 0 failed"]).succeeds();
    let tests = json!([{ "name": "no fixture", "expect": { "hours_data": [] } }]);
    assert_eq!(test(&sandbox, &nodes, tests).prints(&["list rows for `e_data` under `given`"]).code, Some(1));
    tripwire.assert_untouched();
    assert_eq!(sandbox.files(""), ["jobs/job.json", "jobs/job.test.json"]);
}

#[test]
fn a_failure_shows_what_differs() {
    let nodes = [generator("g", json!([{ "n": 1, "s": "a" }, { "n": 2 }, { "n": 3, "s": "c" }]))];
    let rows = json!([{ "n": 3, "s": "c" }, { "n": 1, "s": "a" }, { "n": 2 }]);
    let tests = json!([
        { "name": "any order", "expect": { "g_data": rows } },
        { "name": "one order", "expect": { "g_data": { "ordered": true, "rows": rows } } },
        { "name": "values", "expect": { "g_data": [{ "n": "1", "s": "a" }, { "n": 2, "t": 0 }, { "n": 3 }] } },
        { "name": "a dataset", "expect": { "g_dta": [] } },
        { "name": "a fixture", "given": { "g_data": { "schema": "n INT", "rows": [{ "m": 1 }] } }, "expect": { "g_data": [] } },
    ]);
    let outcome = test(&Sandbox::new(), &nodes, tests);
    assert_eq!(outcome.code, Some(1));
    insta::assert_snapshot!(outcome.stdout);
}

#[test]
fn values_are_compared_by_their_types() {
    let cases = [
        ("0.1D + 0.2D", json!(0.3), json!(0.3001)),
        ("2D", json!(2), json!("two")),
        ("double('NaN')", json!("NaN"), json!(null)),
        ("1.50", json!(1.5), json!(1.504)),
        ("100", json!(100.0), json!(1)),
        ("12345678901234567890.12", json!("12345678901234567890.12"), json!("12345678901234567890.13")),
        ("9007199254740993", json!(9007199254740993_i64), json!(9007199254740992_i64)),
        (
            "TIMESTAMP '2024-06-01 08:00:00.000001'",
            json!("2024-06-01T10:00:00.000001+02:00"),
            json!("2024-06-01 08:00:00"),
        ),
        ("'null'", json!("null"), json!(null)),
        ("true", json!(true), json!("true")),
        ("array(named_struct('a', 1, 'b', NULL), NULL)", json!([{ "a": 1 }, null]), json!([{ "a": 1 }])),
        ("map('b', 1, 'a', 2)", json!({ "a": 2, "b": 1 }), json!({ "a": 2 })),
    ];
    for (value, right, wrong) in cases {
        let case = |name, value| json!({ "name": name, "expect": { "q_data": [{ "v": value }] } });
        let nodes = [sql("q", &[], &format!("SELECT {value} AS v"))];
        let outcome = test(&Sandbox::new(), &nodes, json!([case("right", right), case("wrong", wrong)]));
        outcome.prints(&["ok   jobs/job.test.json: right", "FAIL jobs/job.test.json: wrong"]);
    }
}

#[test]
fn a_file_that_tests_nothing_fails() {
    let sandbox = Sandbox::new();
    for tests in [json!([]), json!([{ "name": "a", "expect": {} }]), json!([{ "name": "a", "expected": {} }])]
    {
        assert_eq!(test(&sandbox, &[sql("q", &[], "SELECT 1")], tests).code, Some(1));
    }
    assert_eq!(sandbox.punchline(&["test", "jobs/job.json"]).prints(&["not a test file"]).code, Some(1));
}
