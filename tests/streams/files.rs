//! `file_stream_input`, and what any stream does.

use super::*;

fn ids(range: std::ops::Range<u32>) -> impl Iterator<Item = Value> {
    range.map(|id| json!({"id": id}))
}

#[test]
fn each_run_reads_the_files_that_are_new_and_oldest_first() {
    let sandbox = Sandbox::new();
    let one_at_a_time = json!({"schema": "id BIGINT", "options": {"maxFilesPerTrigger": 1}});
    let nodes = [files(one_at_a_time), show(&["in"]), save("out", "in")];
    sandbox.arrive("z.json", ids(0..1));
    sandbox.arrive("a.json", ids(1..2));
    sandbox.write("in/.unfinished.json", "{");
    assert_eq!(sandbox.until_idle(&nodes).table(), ["id", "0", "id", "1"]);
    assert_eq!(sandbox.until_idle(&nodes).table(), [""; 0]);
    sandbox.arrive("m.json", ids(2..4));
    sandbox.arrive("a.json", [1, 10].map(|id| json!({"id": id})));
    sandbox.until_idle(&nodes).succeeds().says(&["resumed at epoch 2"]);
    assert_eq!(sandbox.rows("out", "id"), ["0", "10", "1", "2", "3"]);

    std::fs::remove_file(sandbox.path("in/z.json")).unwrap();
    sandbox.until_idle(&nodes).succeeds();
    sandbox.arrive("z.json", ids(4..5));
    assert_eq!(sandbox.until_idle(&nodes).table(), ["id", "4"]);
}

#[test]
fn a_file_that_grows_is_read_on_and_one_that_is_replaced_is_new() {
    let sandbox = Sandbox::new();
    let nodes =
        [files(json!({"schema": "id INT", "format": "csv", "options": {"header": true}})), save("out", "in")];
    let run = |text: &str| {
        sandbox.write("in/log.csv", text);
        File::open(sandbox.path("in/log.csv")).unwrap().set_modified(UNIX_EPOCH).unwrap();
        sandbox.until_idle(&nodes)
    };
    run("id\noops\n").fails(&["log.csv, line 2"]);
    run("id\n1\n").succeeds().says(&["replaced before its epoch"]);
    run("id\n1\n2").succeeds();
    // The repeat must read the same bytes, although more have come.
    forget_last_commit(&sandbox);
    run("id\n1\n2\n3").succeeds().says(&["repeating"]);
    run("id\n1\n2\n34\n").fails(&["has been continued"]);
    run("id\n5\n6\n7\n8\n").succeeds().says(&["read as a new one"]);
    assert_eq!(sandbox.rows("out", "id"), ["1", "2", "3", "5", "6", "7", "8"]);
}

#[test]
fn nothing_runs_until_every_input_has_columns() {
    let sandbox = Sandbox::new();
    let other = node("file_stream_input", "other", &[], json!({"path": "other/*.json"}));
    let both = sql("q", &["in", "other"], "SELECT id FROM in_data UNION ALL SELECT id FROM other_data");
    let nodes = [files(json!({})), other, both, save("out", "q")];
    sandbox.write("other/notes.txt", "").arrive("1.json", ids(0..1));
    let mut running = sandbox.follow(&nodes, &[]);
    running.says("nothing runs until `other`");
    sandbox.write("other/1.json", "{\"id\":1}\n");
    eventually(|| sandbox.lines("out").len() >= 2);
    running.terminate();
    assert_eq!(sandbox.rows("out", "id"), ["0", "1"]);
}

#[test]
fn inferred_columns_are_remembered_and_widened() {
    let sandbox = Sandbox::new();
    let nodes = [
        files(json!({"schema": null, "format": null})),
        sql("q", &["in"], "SELECT *, a + 1 AS next FROM in_data"),
        save("out", "q"),
    ];
    std::fs::create_dir(sandbox.path("in")).unwrap();
    sandbox.until_idle(&nodes).succeeds();
    sandbox.arrive("day=1/1.json", [json!({"a": 1})]);
    sandbox.until_idle(&nodes).succeeds();
    sandbox.arrive("day=2/2.json", [json!({"b": {"c": true}})]);
    sandbox.until_idle(&nodes).succeeds();
    assert_eq!(sandbox.lines("out"), [r#"{"a":1,"day":1,"next":2}"#, r#"{"b":{"c":true},"day":2}"#]);
}

#[test]
fn csv_and_parquet_are_followed_too() {
    let sandbox = Sandbox::new();
    let csv = files(json!({"schema": null, "format": "csv", "options": {"header": true}}));
    let parquet = node(
        "file_output",
        "copy",
        &["in"],
        json!({"path": "copy", "format": "parquet", "partition_by": "k"}),
    );
    let reader = [files(json!({"path": "copy", "schema": null, "format": null})), save("out", "in")];
    for (name, row) in [("1.csv", "1,a"), ("2.csv", "2,b")] {
        sandbox.arrive(name, ["id,k", row]);
        sandbox.until_idle(&[csv.clone(), parquet.clone()]).succeeds();
        sandbox.run_with(&reader, &["--checkpoint", "other", "--until-idle"]).succeeds();
    }
    assert_eq!(sandbox.rows("out", "id k"), ["1|a", "2|b"]);
}

#[test]
fn a_bad_record_stops_the_run_until_rejected_is_published() {
    let sandbox = Sandbox::new();
    sandbox.arrive("1.json", [r#"{"id":1}"#, "{oops", r#"{"id":"x"}"#, r#"{"id":2}"#]);
    sandbox.until_idle(&[files(json!({})), save("out", "in")]).fails(&["1.json, line 2", "`rejected`"]);
    let [input, rejected] = publishing(files(json!({})), "rejected");
    sandbox.until_idle(&[input, rejected, save("out", "in")]).succeeds().says(&["2 rejected"]);
    assert_eq!(sandbox.lines("out"), [r#"{"id":1}"#, r#"{"id":2}"#]);
    assert_eq!(sandbox.rows("rejected", "file value"), [r#"in/1.json|{"id":"x"}"#, "in/1.json|{oops"]);
}

#[test]
fn a_batch_input_is_joined_and_reloaded_only_with_refresh() {
    let sandbox = Sandbox::new();
    let table = |name, refresh: Value| {
        node("file_input", name, &[], json!({"path": "names.json", "refresh": refresh}))
    };
    let join = "SELECT id, f.name AS fresh, s.name AS stale FROM in_data \
                LEFT JOIN fresh_data f USING (id) LEFT JOIN stale_data s USING (id)";
    let tables = [table("fresh", json!("1ms")), table("stale", Value::Null)];
    let rest = [
        files(json!({})),
        sql("q", &["in", "fresh", "stale"], join),
        save("out", "q"),
        save("once", "stale"),
    ];
    sandbox.write("names.json", r#"{"id":1,"name":"old"}"#).arrive("1.json", ids(1..2));
    let mut running = sandbox.follow(&[&tables[..], &rest].concat(), &[]);
    for (epochs, names) in [(1, r#"{"id":1,"name":"new"}"#), (2, "{broken"), (3, "")] {
        eventually(|| sandbox.lines("out").len() == epochs);
        sandbox.write("names.json", names).arrive(&format!("{}.json", epochs + 1), ids(1..2));
    }
    eventually(|| sandbox.lines("out").len() == 4);
    running.says("`fresh` was not refreshed");
    running.terminate();
    assert_eq!(sandbox.rows("out", "fresh stale"), ["new|old", "new|old", "old|old", "null|old"]);
    assert_eq!(sandbox.rows("once", "name"), ["old"]);
}

#[test]
fn the_time_is_that_of_the_epoch() {
    let sandbox = Sandbox::new();
    (0..3).for_each(|id| sandbox.arrive(&format!("{id}.json"), ids(id..id + 1)));
    let now = sql("q", &["in"], "SELECT unix_micros(current_timestamp()) AS now FROM in_data");
    sandbox
        .until_idle(&[files(json!({"options": {"maxFilesPerTrigger": 1}})), now, save("out", "q")])
        .succeeds();
    assert_eq!(sandbox.lines("out").into_iter().collect::<std::collections::HashSet<_>>().len(), 3);
}

#[test]
fn sql_that_has_no_right_answer_is_refused_before_the_run() {
    let refused = [
        ("SELECT k, count(*) FROM in_data GROUP BY k", "without a window"),
        ("SELECT max(id) FROM in_data", "without a window"),
        (
            "SELECT count(*) FROM in_data GROUP BY window(timestamp_seconds(id), '1 minute')",
            "watermark column",
        ),
        ("SELECT count(*) FROM in_data GROUP BY ROLLUP (window(ts, '1 minute'), k)", "without a window"),
        ("SELECT count(*) FROM in_data GROUP BY session_window(ts, '1 minute')", "session_window"),
        ("SELECT DISTINCT k FROM in_data", "DISTINCT"),
        ("SELECT * FROM in_data ORDER BY id", "ORDER BY"),
        ("SELECT * FROM in_data LIMIT 3", "LIMIT"),
        ("SELECT row_number() OVER (PARTITION BY k ORDER BY id) FROM in_data", "window function"),
        ("SELECT a.id FROM in_data a JOIN in_data b USING (k)", "two streams"),
        ("SELECT k FROM t_data LEFT JOIN in_data USING (k)", "keeps the rows of a batch"),
        ("SELECT k FROM t_data WHERE k NOT IN (SELECT k FROM in_data)", "endless"),
        ("SELECT k FROM t_data UNION ALL SELECT k FROM in_data", "UNION"),
        ("SELECT monotonically_increasing_id() FROM in_data", "restart"),
    ];
    let sandbox = Sandbox::new();
    sandbox.arrive("1.json", [event(0, "a")]);
    for (statement, reason) in refused {
        let nodes = [
            files(watermark("0s")),
            generator("t", json!([{"k": "a"}])),
            sql("q", &["in", "t"], statement),
            save("out", "q"),
        ];
        sandbox.until_idle(&nodes).fails(&["no right answer", reason, "component `q`"]);
    }
    sandbox
        .until_idle(&[files(json!({})), sql("q", &["in"], COUNT), save("out", "q")])
        .fails(&["`watermark`"]);
    assert!(!sandbox.path("out").exists());
}

#[test]
fn generators_and_subqueries_on_batch_datasets_run() {
    let sandbox = Sandbox::new();
    sandbox.arrive("1.json", [event(0, "a,b"), event(0, "c")]);
    let statement = "SELECT part, (SELECT count(*) FROM t_data) AS n FROM in_data LATERAL VIEW explode(split(k, ',')) AS part \
                     WHERE part NOT IN (SELECT k FROM t_data) AND NOT EXISTS (SELECT 1 FROM t_data t WHERE t.k = upper(part))";
    let table = generator("t", json!([{"k": "a"}, {"k": "C"}]));
    sandbox
        .until_idle(&[files(json!({})), table, sql("q", &["in", "t"], statement), save("out", "q")])
        .succeeds();
    assert_eq!(sandbox.rows("out", "part n"), ["b|2"]);
}

#[test]
fn a_stream_only_adds_to_a_folder() {
    let sandbox = Sandbox::new();
    sandbox.write("out/part-0.json", "{\"id\":9}\n").arrive("1.json", ids(0..1));
    let run =
        |settings| sandbox.until_idle(&[files(json!({})), node("file_output", "out", &["in"], settings)]);
    run(json!({"path": "one.json"})).fails(&["is one file"]);
    run(json!({"path": "out", "format": "json", "save_mode": "overwrite"})).fails(&["can only add"]);
    run(json!({"path": "out", "format": "json", "save_mode": "append"})).succeeds();
    assert_eq!(sandbox.rows("out", "id"), ["0", "9"]);
}

#[test]
fn metrics_and_a_json_log_tell_what_was_done() {
    let sandbox = Sandbox::new();
    sandbox.arrive("1.json", ids(0..3));
    let report = node("report", "page", &["in"], json!({"path": "page.html"}));
    let mut running =
        sandbox.follow(&[files(json!({})), save("out", "in"), report], &["--metrics", "127.0.0.1:0"]);
    eventually(|| running.page("/metrics").1.contains("punchline_epochs_total 1\n"));
    let (_, page) = running.page("/metrics");
    for line in [
        "input_rows_total{component=\"in\"} 3",
        "output_rows_total{component=\"out\"} 3",
        "input_lag{component=\"in\"} 0",
        "seconds_bucket{le=\"+Inf\"} 1",
    ] {
        assert!(page.contains(line), "{line} is not in:\n{page}");
    }
    assert_eq!((running.page("/health").0, running.page("/other").0), (200, 404));
    running.terminate().says(&["wrote"]);
    assert!(sandbox.read("page.html").contains("in_data"));

    sandbox.arrive("2.json", ["{oops"]);
    let outcome =
        sandbox.punchline(&["run", "job.json", "--checkpoint", "state", "--log-format", "json"]).fails(&[]);
    let events: Vec<Value> = outcome.stderr.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!([&events[0]["level"], &events[1]["level"], &events[1]["component"]], ["INFO", "ERROR", "in"]);
}
