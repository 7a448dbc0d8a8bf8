//! A mistake in a punchline is reported before any node runs, with its place and a suggestion.

use serde_json::{Value, json};

use crate::support::*;

/// Runs `nodes` beside a generator `g` and an output that would print if anything ran.
#[track_caller]
fn refused(nodes: &[Value], words: &[&str]) {
    let good =
        [generator("g", json!([{ "name": "a", "size": 1 }])), node("show", "first", &["g"], json!({}))];
    run(&[&good, nodes].concat()).fails(words).says(&["job.json"]);
}

fn statements(list: Value) -> Value {
    node("sql", "q", &["g"], json!({ "statement_list": list }))
}

#[test]
fn unknown_names_get_the_nearest() {
    refused(&[node("shwo", "s", &["g"], json!({}))], &["component `s`", "`shwo`", "did you mean `show`"]);
    refused(
        &[node("show", "s", &["g"], json!({ "num_row": 1 }))],
        &["component `s`", "`num_row`", "`num_rows`"],
    );
    refused(
        &[sql("q", &["g"], "SELECT * FROM g_dta")],
        &["component `q`", "setting `statement`", "`g_data`", "^^^^^"],
    );
    refused(
        &[sql("q", &["g"], "SELECT lower(nme) FROM g_data")],
        &["component `q`", "`name`", "|              ^^^\n"],
    );
    refused(&[sql("q", &["g"], "SELECT lowr(name) FROM g_data")], &["`lower`"]);
    refused(&[node("show", "s", &["gg"], json!({}))], &["no component `gg`", "`g`"]);
}

#[test]
fn a_setting_of_the_wrong_kind_is_named() {
    refused(&[node("show", "s", &["g"], json!({ "num_rows": -1 }))], &["setting `num_rows`", "whole number"]);
    refused(
        &[node("dataset_generator", "h", &[], json!({}))],
        &["component `h`", "`input_data` is required"],
    );
}

#[test]
fn a_syntax_error_in_sql_has_a_caret_on_its_line() {
    let list = json!([{ "output_table_name": "data", "statement": "SELECT name\nFROM g_data\nWHERE )" }]);
    refused(&[statements(list)], &["statement_list[0].statement", "3 | WHERE )\n    |       ^\n"]);
}

#[test]
fn names_must_be_unique() {
    refused(&[generator("g", json!([]))], &["duplicate component"]);
    let publishing = |name: &str, stream: &str| {
        let mut node = generator(name, json!([]));
        node["publish"] = json!([{ "stream": stream }]);
        node
    };
    refused(&[publishing("a_b", "c"), publishing("a", "b_c")], &["two datasets", "`a_b_c`"]);
}

#[test]
fn a_cycle_is_printed() {
    refused(
        &[sql("a", &["c"], "SELECT 1"), sql("b", &["a"], "SELECT 1"), sql("c", &["b"], "SELECT 1")],
        &["a -> b -> c -> a"],
    );
}

#[test]
fn a_node_has_exactly_one_kind_of_statement() {
    refused(&[node("sql", "q", &[], json!({}))], &["`statement` or `statement_list`"]);
    refused(
        &[node("sql", "q", &[], json!({ "statement": "SELECT 1", "statement_list": [] }))],
        &["not both"],
    );
}

#[test]
fn every_stream_is_made_and_every_inserted_table_is_used() {
    refused(
        &[statements(json!([{ "output_table_name": "date", "statement": "SELECT 1" }]))],
        &["`data`", "`date`"],
    );
    let list = json!([
        { "statement": "INSERT OVERWRITE TABLE lost SELECT 1" },
        { "output_table_name": "data", "statement": "SELECT 1" },
    ]);
    refused(&[statements(list)], &["`lost`", "nothing reads or publishes"]);
}

#[test]
fn a_secret_in_a_statement_is_not_quoted_by_its_error() {
    let sandbox = Sandbox::new();
    let statement = "SELECT sha2(concat('{{ salt }}', nme), 256), {{ salt }} FROM g_data";
    let nodes = [generator("g", json!([{ "name": "a" }])), sql("q", &["g"], statement), show(&["q"])];
    sandbox.write("job.json", json!({ "dag": nodes }).to_string());
    for command in ["run", "check", "check --format json", "run --log-format json"] {
        let arguments = format!("{command} job.json -D salt=swordfish_and_more");
        let output = sandbox.command(&arguments.split(' ').collect::<Vec<_>>()).output().unwrap();
        let said = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert!(said.contains("nme") && !said.contains("swordfish"), "{said}");
        assert!(command != "run" || said.contains(&format!("|{}^^^\n", " ".repeat(34))), "{said}");
    }
}
