//! The Kubernetes forms of Punch 7 and 8, and the nodes that are out of reach.

use serde_json::{Value, json};

use crate::support::*;

fn eight(nodes: Value) -> Value {
    json!({
        "apiVersion": "punchline.punchplatform.io/v2", "kind": "SparkPunchline", "metadata": {"name": "job"},
        "spec": {"containers": {"serviceAccount": "admin"}, "dag": nodes},
    })
}

fn run_file(sandbox: &Sandbox, file: &Value) -> Outcome {
    sandbox.write("job.yaml", format!("{file:#}")).punchline(&["run", "job.yaml", "--plugin", &starter_kit()])
}

fn run_eight(nodes: Value) -> Outcome {
    run_file(&Sandbox::new(), &eight(nodes))
}

fn people(out: Value) -> Value {
    let messages = json!([{"name": "ann", "age": 31}, {"name": "bob", "age": 17}]);
    json!({"id": "people", "kind": "source", "type": "generator", "settings": {"messages": messages}, "out": out})
}

fn statements(settings: Value, out: Value) -> Value {
    json!({"id": "sql", "kind": "function", "type": "sql", "settings": settings, "out": out})
}

fn print() -> Value {
    json!({"id": "print", "kind": "sink", "type": "show"})
}

#[test]
fn a_sparkline_runs_with_its_properties() {
    let dag = [sql("time", &[], "SELECT CAST(timestamp_seconds(0) AS STRING) AS t"), show(&["time"])];
    let settings = json!({"spark.sql.session.timeZone": "Asia/Tokyo"});
    let mut file = json!({"kind": "Sparkline", "spec": {"settings": settings, "punchline": {"dag": dag}}});
    assert_eq!(run_file(&Sandbox::new(), &file).table(), ["t", "1970-01-01 09:00:00"]);
    file["spec"]["settings"] = json!({"spark.sql.ansi.enabled": true});
    run_file(&Sandbox::new(), &file).fails(&["spec.settings.spark.sql.ansi.enabled"]);
}

#[test]
fn out_names_the_readers_and_the_tables() {
    let list = json!([
        {"output_table_name": "adults", "statement": "SELECT name FROM people_default WHERE age > 18"},
        {"output_table_name": "people_all", "statement": "SELECT split_list('[a, b]') AS list FROM people_all"},
    ]);
    let udfs =
        json!([{"name": "split_list", "class_name": "org.thales.punch.udf.starter.kit.StrToArrayString"}]);
    let out = json!([{"id": "print", "table": "adults"}, {"id": "print", "table": "people_all"}]);
    let outcome = run_eight(json!([
        print(),
        statements(json!({"statements": list, "udfs": udfs}), out),
        people(json!([{"id": "sql"}, {"id": "sql", "table": "all"}])),
    ]));
    assert_eq!(outcome.table(), ["name", "ann", "list", "[a, b]", "[a, b]"]);
    assert!(outcome.stdout.contains("sql_adults"), "{}", outcome.stdout);
}

#[test]
fn the_only_result_is_the_default_table() {
    let statement = "SELECT max(age) AS oldest FROM people_default";
    for entry in [json!({"statement": statement}), json!({"statement": statement, "output_table_name": "x"})]
    {
        let sql = statements(json!({"statements": [entry]}), json!([{"id": "print"}]));
        assert_eq!(
            run_eight(json!([people(json!([{"id": "sql"}])), sql, print()])).table(),
            ["oldest", "31"]
        );
    }
}

#[test]
fn columns_choose_what_is_sent() {
    let columns = json!([{"name": "name", "type": "string"}, {"name": "age", "type": "double"}]);
    let outcome = run_eight(json!([people(json!([{"id": "print", "columns": columns}])), print()]));
    assert_eq!(outcome.table(), ["name|age", "ann|31.0", "bob|17.0"]);
    assert!(outcome.stdout.contains("people_default"), "{}", outcome.stdout);

    let list = json!({"statements": [{"output_table_name": "t", "statement": "SELECT 1 AS a, 2 AS b"}]});
    let sql = statements(list, json!([{"id": "print", "table": "t", "columns": ["b"]}]));
    assert_eq!(run_eight(json!([sql, print()])).table(), ["b", "2"]);
    run_eight(json!([people(json!([{"id": "print", "columns": ["nme"]}])), print()]))
        .fails(&["component `people`, setting `out`", "did you mean `name`"]);
}

#[test]
fn a_generator_repeats_and_numbers_its_messages() {
    let mut source = people(json!([{"id": "print"}]));
    source["settings"] = json!({"messages": [{"host": "a%{n}"}, {"host": "b%{n}"}], "messages_size": 3, "counter_tag": "%{n}"});
    assert_eq!(run_eight(json!([source, print()])).table(), ["host", "a0", "b1", "a2"]);
    source["settings"]["messages_size"] = json!(u64::MAX);
    run_eight(json!([source, print()])).fails(&["messages_size", "too many"]);
}

#[test]
fn a_file_is_a_sink_or_a_source() {
    let (sandbox, settings) = (Sandbox::new(), json!({"path": "saved", "options": {"header": true}}));
    let sink = json!({"id": "save", "kind": "sink", "type": "file", "settings": settings});
    run_file(&sandbox, &eight(json!([people(json!([{"id": "save"}])), sink]))).succeeds();
    let source = json!({"id": "read", "kind": "source", "type": "file", "settings": settings, "out": [{"id": "print"}]});
    assert_eq!(
        run_file(&sandbox, &eight(json!([source, print()]))).table(),
        ["age|name", "31|ann", "17|bob"]
    );
}

#[test]
fn elasticsearch_is_a_sink_or_a_source() {
    let Some(cluster) = crate::elastic::Cluster::connect() else { return };
    let (host, port) = cluster.url.trim_start_matches("http://").split_once(':').unwrap();
    let mut settings = json!({
        "http_hosts": [{"host": host, "port": port, "scheme": "http"}],
        "security": {"credentials": {"username": "reader", "password": "hush"}},
        "index": {"type": "constant", "value": cluster.name("people")},
    });
    let source = json!({"id": "read", "kind": "source", "type": "elasticsearch", "settings": settings, "out": [{"id": "print"}]});
    settings["document"] = json!({"id_column": "name", "column_fields": ["age"]});
    let sink = json!({"id": "save", "kind": "sink", "type": "elasticsearch", "settings": settings});
    run_eight(json!([people(json!([{"id": "save"}])), sink])).succeeds();
    assert_eq!(cluster.hits("people")[0]["_id"], "ann");
    assert_eq!(crate::elastic::sorted(&run_eight(json!([source, print()]))), ["age", "17", "31"]);
}

#[test]
fn faults_are_told_in_the_words_of_the_file() {
    let list = json!({"statements": [{"output_table_name": "default", "statement": "SELECT nme FROM people_default"}]});
    let sql = statements(list, json!([{"id": "print"}]));
    run_eight(json!([people(json!([{"id": "sql"}])), sql, print()]))
        .fails(&["component `sql`, setting `statements[0].statement`", "did you mean `name`"]);
    run_eight(json!([people(json!([{"id": "prnt"}])), print()])).fails(&[
        "no node has the id `prnt`",
        "out[0].id",
        "did you mean `print`",
    ]);
    let mut source = people(json!([{"id": "print"}]));
    source["settings"] = json!({});
    run_eight(json!([source, print()])).fails(&["`messages` is required"]);
    run_file(&Sandbox::new(), &json!({"kind": "SparkPunchline", "spec": {}})).fails(&["no `spec.dag`"]);
    run_eight(json!([people(json!([])), print()])).fails(&["no node sends rows", "`out`"]);
    run_eight(json!([])).fails(&["setting `spec.dag`"]);
}

#[test]
fn what_is_out_of_reach_is_refused_by_name() {
    for (name, instead) in [
        ("mllib", "plugin"),
        ("python_elastic_input", "`elastic_input`"),
        ("punchlet_node", "`sql`"),
        ("elasticsearch_output", "`elastic_output`"),
        ("org.example.CustomSource", "plugin"),
    ] {
        run(&[node(name, "old", &[], json!({}))]).fails(&[&format!("`{name}`"), "cannot run here", instead]);
    }
    let mut custom = node("scorer", "old", &[], json!({}));
    custom["package"] = json!("nodes.scoring");
    run(&[custom]).fails(&["`scorer` is a custom node"]);
    let storm = json!({"runtime": "storm", "dag": [node("syslog_input", "old", &[], json!({}))]});
    run_file(&Sandbox::new(), &storm).fails(&["Storm punchlines", "`syslog_input`", "log collector"]);
    let hook = json!({"settings": {"spark.pre_punchline_execution": "hooks.first"}, "dag": [sql("s", &[], "SELECT 1")]});
    run_file(&Sandbox::new(), &hook).fails(&["`spark.pre_punchline_execution` is a Python hook"]);
    let udf = json!({"statement": "SELECT f()", "register_udf": [{"function_name": "f", "function_definition": "m.f"}]});
    run(&[node("sql", "s", &[], udf)]).fails(&["`f` is in Python", "plugin"]);
    run_file(&Sandbox::new(), &json!({"kind": "Stormline", "spec": {}}))
        .fails(&["`Stormline`", "kafka_stream_input"]);
}
