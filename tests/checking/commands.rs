//! `explain`, `run --preview`, `run --report`, `graph`, `sql`, `schema` and `completions`.

use std::fs;

use serde_json::{Value, json};

use super::Tripwire;
use crate::support::*;

fn chain() -> Vec<Value> {
    vec![
        generator("g", json!([{ "n": 1, "s": "a" }, { "n": 2, "s": "b" }, { "n": 3, "s": "b" }])),
        sql("large", &["g"], "SELECT * FROM g_data WHERE n > 1"),
        node(
            "query",
            "groups",
            &["large"],
            json!({ "group_by": "s", "summarize": { "aggregation": "count" } }),
        ),
    ]
}

#[test]
fn explain_tells_columns_sharing_and_generated_sql() {
    let mut nodes = chain();
    nodes.extend([sql("idle", &["g"], "SELECT n FROM g_data"), show(&["groups", "large"])]);
    insta::assert_snapshot!(Sandbox::new().apply("explain", &nodes, &[]).succeeds().stdout);
}

#[test]
fn explain_gives_the_query_of_a_database_and_what_it_was_spared() {
    let url = format!("jdbc:sqlite:{}", repository("punchlines/data/shop.db").display());
    let nodes = [
        node("jdbc_input", "o", &[], json!({ "url": url, "dbtable": "orders" })),
        sql("q", &["o"], "SELECT id FROM o_data WHERE id > 3 AND reverse(customer) = 'a'"),
        show(&["q"]),
    ];
    let outcome = Sandbox::new().apply("explain", &nodes, &[]).succeeds();
    outcome.prints(&["SELECT ", " > 3", "did not push down the filter on `customer`: it is computed"]);
}

#[test]
fn analyze_and_preview_compute_rows_and_run_no_output() {
    let (sandbox, tripwire) = (Sandbox::new(), Tripwire::new());
    let nodes = [chain(), tripwire.outputs("groups")].concat();
    sandbox.write("out/rows.json", "kept");
    let analysis = sandbox.apply("explain", &nodes, &["--analyze"]).succeeds();
    let analysis = analysis.prints(&[
        "read 3 rows in ",
        "fused into `groups`; 2 rows\n",
        "reads groups_data: 1 row in ",
    ]);
    assert!(!analysis.stdout.contains("Show node result"));

    assert_eq!(sandbox.apply("run", &nodes, &["--preview", "large_data"]).table(), ["n|s", "2|b", "3|b"]);
    assert_eq!(sandbox.apply("run", &nodes, &["--preview", "g_data", "--rows", "1"]).table(), ["n|s", "1|a"]);
    sandbox.apply("run", &nodes, &["--preview", "large"]).fails(&["did you mean `large_data`"]);
    tripwire.assert_untouched();
    assert_eq!(
        (sandbox.files(""), sandbox.read("out/rows.json")),
        (vec!["job.json".into(), "out/rows.json".into()], "kept".into())
    );
}

#[test]
fn a_preview_of_rejected_rows_sends_none() {
    let tripwire = Tripwire::new();
    let mut output = tripwire.outputs("g").remove(0);
    output["publish"] = json!([{ "stream": "rejected" }]);
    let outcome = Sandbox::new().apply("run", &[chain().remove(0), output], &["--preview", "out0_rejected"]);
    assert_eq!(outcome.table(), ["n|s|reason"]);
    tripwire.assert_untouched();
}

#[test]
fn a_report_tells_of_a_run_that_succeeded_or_failed() {
    let sandbox = Sandbox::new();
    let report = |nodes: &[Value], code: i32, words: &[&str]| {
        assert_eq!(
            sandbox.apply("run", nodes, &["--report", "pages/run.html", "-Dtoken=hunter2"]).code,
            Some(code)
        );
        let page = sandbox.read("pages/run.html");
        words.iter().for_each(|word| assert!(page.contains(word), "{word:?} is not in:\n{page}"));
        assert!(!page.contains("<b>") && !page.contains("hunter2"));
    };
    let shown = [chain(), vec![show(&["groups"])]].concat();
    report(
        &shown,
        0,
        &["Succeeded", "<svg", ">3 rows, ", ">1 row, ", "WHERE n &gt; 1", "GROUP BY s", "Finished in"],
    );
    let failing = [
        chain().remove(0),
        sql("<b>", &["g"], "SELECT raise_error('<b>' || s || '{{ token }}') FROM g_data"),
        show(&["<b>"]),
    ];
    report(&failing, 1, &["Failed", "class=\"failed\"", "&lt;b&gt;a"]);
    let misspelt = [node(
        "jdbc_input",
        "o",
        &[],
        json!({ "url": "jdbc:mysql://me:hunter2@db.invalid/a", "dbtabel": "a" }),
    )];
    report(&misspelt, 1, &["Failed", "<svg", "unknown setting `dbtabel`"]);
    sandbox.apply("run", &shown, &["--report", "job.json"]).fails(&["would replace the punchline"]);
}

#[test]
fn graph_keeps_names_as_text() {
    let nodes = [
        generator("end", json!([])),
        sql("a \"b\" <c>", &["end"], "SELECT 1"),
        show(&["a \"b\" <c>", "end"]),
    ];
    let graph = |flags| Sandbox::new().apply("graph", &nodes, flags).succeeds().stdout;
    insta::assert_snapshot!(graph(&[]) + &graph(&["--format", "dot"]));
}

#[test]
fn sql_runs_one_statement_on_files() {
    let sandbox = Sandbox::new();
    sandbox
        .write("a.csv", "id,size\n1,10\n2,9\n")
        .write("b/part.json", "{\"id\": 2, \"name\": \"a name of more than twenty letters\"}");
    let sql = |statement: &str| {
        sandbox.punchline(&["sql", statement, "--table", "a=a.csv", "--table", "B=b", "-Dx=it's"])
    };
    assert_eq!(sql("SELECT max(size), :x AS x FROM a").table(), ["max(size)|x", "10|it's"]);
    assert_eq!(
        sql("SELECT name FROM a JOIN b USING (id)").table(),
        ["name", "a name of more than twenty letters"]
    );
    assert_eq!(sandbox.punchline(&["sql", "SELECT * FROM range(500)"]).table().len(), 501);
    let refused = sql("SELECT sze FROM a").fails(&["unknown column `sze`", "^^^", "`size`"]);
    assert!(!refused.stderr.contains("component"));
    sandbox.punchline(&["sql", "SELECT * FROM t"]).fails(&["--table t=PATH"]);
    sandbox.punchline(&["sql", "SELECT * FROM t", "--table", "t=c.csv"]).fails(&["the table `t`", "c.csv"]);
}

#[test]
fn the_schema_accepts_every_example_and_refuses_mistakes() {
    let schema = serde_json::from_str(&Sandbox::new().punchline(&["schema"]).succeeds().stdout).unwrap();
    let (mut schemas, mut compiler) = (boon::Schemas::new(), boon::Compiler::new());
    compiler.add_resource("urn:punchline", schema).unwrap();
    let index = compiler.compile("urn:punchline", &mut schemas).unwrap();
    let validate = |tree: &Value| schemas.validate(tree, index).map_err(|error| format!("{error:#}"));

    let variables = ["node=a", "index=b", "archive=c"].map(String::from);
    let variables = punchline_runtime::Variables::parse(&variables).unwrap();
    let mut folders = vec![repository("punchlines")];
    let mut count = 0;
    while let Some(folder) = folders.pop() {
        for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
            let is_punchline =
                |tree: &serde_json::Map<String, Value>| tree.contains_key("dag") || tree.contains_key("spec");
            if path.is_dir() {
                folders.extend((!path.ends_with("data")).then_some(path));
            } else if let Ok(document) = punchline_runtime::Document::open(&path, &variables, is_punchline)
                && is_punchline(&document.tree)
            {
                assert_eq!(validate(&document.tree.into()), Ok(()), "{}", path.display());
                count += 1;
            }
        }
    }
    assert!(count > 7);

    let accepts = |kind, settings| validate(&json!({ "dag": [node(kind, "n", &["m"], settings)] })).is_ok();
    assert!(accepts(
        "show",
        json!({ "num_rows": "5", "truncate": "FALSE", "vertical": "{{ v }}", "title": null })
    ));
    assert!(accepts(
        "file_output",
        json!({ "path": "a", "save_mode": "ErrorIfExists", "partition_by": "day" })
    ));
    assert!(accepts(
        "elastic_batch_output",
        json!({ "index": "a", "http_hosts": [], "nodes": { "host": "a" } })
    ));
    assert!(!accepts("shw", json!({})) && !accepts("file_output", json!({})));
    assert!(!accepts("show", json!({ "num_row": 5 })) && !accepts("show", json!({ "num_rows": "many" })));
    assert!(!accepts("file_output", json!({ "path": "a", "format": "xml" })));
}

#[test]
fn completions_know_the_commands_and_their_flags() {
    for shell in ["bash", "zsh", "fish"] {
        Sandbox::new()
            .punchline(&["completions", shell])
            .succeeds()
            .prints(&["explain", "connect", "preview"]);
    }
}
