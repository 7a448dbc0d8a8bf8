//! The archive, and when files are replaced.

use std::fs::{self, File};
use std::io::Read;

use super::*;

/// Unpacks `all.zip` into `unpacked/`, and gives the names of its entries.
fn unpack(sandbox: &Sandbox) -> Vec<String> {
    zip::ZipArchive::new(File::open(sandbox.path("all.zip")).unwrap())
        .unwrap()
        .extract(sandbox.path("unpacked"))
        .unwrap();
    sandbox.files("unpacked")
}

#[test]
fn the_archive_has_the_page_every_row_the_sql_and_the_summary() {
    let sandbox = Sandbox::new();
    let nodes = [
        generator("sizes", json!([{ "n": 30_000 }])),
        sql("many", &["sizes"], "SELECT explode(sequence(1, n)) AS id FROM sizes_data"),
        node("query", "../top", &["many"], json!({ "summarize": { "column": "id", "aggregation": "max" } })),
        report(&["many", "../top"], json!({ "archive": "all.zip" })),
        node("file_output", "copy", &["many"], json!({ "path": "copy.csv" })),
    ];
    sandbox.run(&nodes).succeeds().says(&["the page shows the first 1,000"]);
    let names = [
        "data/%2E%2E%2Ftop_data.parquet",
        "data/many_data.parquet",
        "report.html",
        "statements.sql",
        "summary.json",
    ];
    assert_eq!(unpack(&sandbox), names);
    assert_eq!(sandbox.read("unpacked/report.html"), sandbox.read("report.html"));
    assert_eq!(
        sandbox.read("unpacked/statements.sql"),
        "-- many\nSELECT explode(sequence(1, n)) AS id FROM sizes_data;\n\n-- ../top\nSELECT max(`id`) AS max_id\nFROM many_data;\n"
    );
    let summary: Value = serde_json::from_str(&sandbox.read("unpacked/summary.json")).unwrap();
    let rows = ["inputs", "outputs", "datasets"].map(|list| summary[list][0]["rows"].as_u64());
    assert_eq!(rows, [Some(1), Some(30_000), Some(30_000)]);

    let back = node("file_input", "back", &[], json!({ "path": "unpacked/data/many_data.parquet" }));
    let total = sql("total", &["back"], "SELECT count(*), sum(id) FROM back_data");
    assert_eq!(sandbox.run(&[back, total, show(&["total"])]).table()[1], "30000|450015000");
}

#[test]
fn a_secret_that_was_filled_into_a_statement_stays_out() {
    let sandbox = Sandbox::new();
    let rule = json!({ "column": "digest", "operator": "!=", "value": "${API_TOKEN}" });
    let nodes = [
        sql(
            "hashed",
            &[],
            "SELECT md5('{{ db_password }}' || '{{ day }}' || 'x{{ pepper }}') AS digest, 1 AS {{ sort_key }}",
        ),
        node("query", "rows", &["hashed"], json!({ "filter": { "rules": rule } })),
        report(&["rows"], json!({ "archive": "all.zip" })),
    ];
    let mut command = sandbox.job(&nodes);
    command.args(["-D", "db_password=hunter2", "-D", "day=2024-06-01", "-D", "pepper=cayenne"]);
    command.args(["-D", "sort_key=dig"]).env("API_TOKEN", "it's-opensesame");
    let log = Outcome::from(command.output().unwrap()).succeeds().says(&["<> '{{ API_TOKEN }}'"]).stderr;
    assert!(!log.contains("opensesame"));
    // Entries are not compressed, so this sees all of them.
    let archive = String::from_utf8_lossy(&fs::read(sandbox.path("all.zip")).unwrap()).into_owned();
    let statement =
        "md5('{{ db_password }}' || '2024-06-01' || 'x{{ pepper }}') AS digest, 1 AS {{ sort_key }};";
    assert!(archive.contains(statement) && archive.contains("'{{ API_TOKEN }}'"), "{archive}");
    assert!(!archive.contains("hunter2") && !archive.contains("opensesame"));
}

#[test]
fn files_are_replaced_whole_and_only_by_a_run_that_succeeds() {
    let sandbox = Sandbox::new();
    let job = |title: &str, other: &str| {
        let settings = json!({ "path": "out/page.html", "archive": "out/all.zip", "title": title });
        sandbox.run(&[
            sql("rows", &[], "SELECT 1"),
            report(&["rows"], settings),
            sql("other", &[], other),
            show(&["other"]),
        ])
    };
    let contents = || ["out/page.html", "out/all.zip"].map(|name| fs::read(sandbox.path(name)).unwrap());
    job("Monday", "SELECT 1").succeeds();
    let (before, mut reader) = (contents(), File::open(sandbox.path("out/page.html")).unwrap());

    job("Tuesday", "SELECT assert_true(id < 99999) FROM range(100000)").fails(&["`other`"]);
    assert!(contents() == before);
    job("Wednesday", "SELECT 1").succeeds();
    assert!(contents().iter().all(|bytes| String::from_utf8_lossy(bytes).contains("Wednesday")));
    assert_eq!(sandbox.files(""), ["job.json", "out/all.zip", "out/page.html"]);

    let mut seen = Vec::new();
    reader.read_to_end(&mut seen).unwrap();
    assert!(seen == before[0], "a reader of the old page must see all of it");
}

#[test]
fn skipped_datasets_alone_replace_neither_the_page_nor_the_archive() {
    let sandbox = Sandbox::new();
    sandbox.write("report.html", "old").write("all.zip", "old");
    let nodes = [
        generator("feed", json!([])),
        sql("rows", &["feed"], "SELECT name, total FROM feed_data"),
        report(&["rows"], json!({ "archive": "all.zip", "formats": { "total": "8.2" } })),
    ];
    sandbox
        .run(&nodes)
        .succeeds()
        .says(&["`rows_data` was skipped, so the existing report was left as it is"]);
    assert_eq!([sandbox.read("report.html"), sandbox.read("all.zip")], ["old", "old"]);

    fs::remove_file(sandbox.path("report.html")).unwrap();
    sandbox.run(&nodes).succeeds().says(&["the existing archive was left as it is"]);
    assert!(sandbox.read("report.html").contains("was skipped"));
    assert_eq!(sandbox.read("all.zip"), "old");
}
