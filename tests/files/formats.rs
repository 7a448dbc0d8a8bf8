//! What is written is read back.

use serde_json::json;

use super::*;

const FLAT: &str = r#"SELECT * FROM VALUES
    (1, 3000000000, 1.5D, true, ' a, "b"\\\\\n日本 ', DATE'1969-12-31', TIMESTAMP'2024-06-01 08:00:00.123'),
    (NULL, NULL, double('NaN'), NULL, NULL, NULL, NULL) AS t(i, l, f, b, s, d, t)"#;
const FLAT_COLUMNS: &str = "i INT, l BIGINT, f DOUBLE, b BOOLEAN, s STRING, d DATE, t TIMESTAMP";
const NESTED: &str = "SELECT array(1, NULL) AS a, map('k', 1.50) AS m, named_struct('x', array(named_struct('y', X'00FF'))) AS s";

/// The rows and types of `table`.
fn described(table: &str) -> String {
    format!("SELECT *, typeof(struct(*)) AS types FROM {table}")
}

#[track_caller]
fn round_trip(statement: &str, path: &str, options: Value, schema: Option<&str>) {
    let sandbox = Sandbox::new();
    let expected = run(&[sql("q", &[], &described(&format!("({statement})"))), show(&["q"])]).table();
    sandbox.save(statement, json!({ "path": path, "options": options })).succeeds();
    assert_eq!(
        sandbox.query(json!({ "path": path, "schema": schema }), &described("t_data")).table(),
        expected,
        "{path}"
    );
}

#[test]
fn typed_formats_keep_values_and_types() {
    for path in ["a.parquet", "a.arrow", "a.avro", "a.orc"] {
        for options in [json!({}), json!({ "compression": "zstd" }), json!({ "compression": "none" })] {
            round_trip(FLAT, path, options, None);
        }
    }
    for path in ["a.parquet", "a.arrow", "a.avro"] {
        round_trip(NESTED, path, json!({}), None);
    }
}

#[test]
fn text_formats_keep_values_under_any_compression() {
    for path in ["a.json", "a.json.gz", "a.csv", "a.csv.zst", "a.tsv"] {
        round_trip(FLAT, path, json!({}), Some(FLAT_COLUMNS));
    }
    round_trip("SELECT explode(array('a', NULL, 'b')) AS s", "a.csv", json!({}), Some("s STRING"));
    round_trip("SELECT explode(array('a,b', '', 'c')) AS value", "a.txt.gz", json!({}), None);
}

#[test]
fn csv_is_written_with_its_options() {
    let sandbox = Sandbox::new();
    let options = json!({ "header": true, "delimiter": ";", "nullValue": "-", "encoding": "latin1", "lineSep": "\r\n" });
    sandbox
        .save("SELECT 'é;\"' AS a, int(NULL) AS b", json!({ "path": "a.csv", "options": options }))
        .succeeds();
    assert_eq!(std::fs::read(sandbox.path("a.csv")).unwrap(), b"a;b\r\n\"\xe9;\"\"\";-\r\n");
}

#[test]
fn text_is_cut_at_any_line_ending_or_not_at_all() {
    assert_eq!(query("a.log", "a\r\n\nb\rc", json!({}), ALL).table(), ["value", "a", "", "b", "c"]);
    assert_eq!(query("a.log", "a\nb;c;", json!({ "lineSep": ";" }), ALL).table(), ["value", r"a\nb", "c"]);
    assert_eq!(query("a.log", "a\nb", json!({ "wholetext": true }), ALL).table(), ["value", r"a\nb"]);
}

#[test]
fn one_file_made_on_several_cores_keeps_the_order_of_its_input() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "in.json",
        (0..30_000).map(|n| format!("{{\"n\":{n},\"s\":\"{}\"}}\n", "x".repeat(80))).collect::<String>(),
    );
    for path in ["a.parquet", "a.json.gz", "a.csv", "a.arrow"] {
        let options = json!({ "header": true });
        let copy = [
            node("file_input", "i", &[], json!({ "path": "in.json" })),
            node("file_output", "o", &["i"], json!({ "path": path, "options": options })),
        ];
        sandbox.run(&copy).succeeds().says(&["30,000 rows"]);
        let table =
            sandbox.query(json!({ "path": path, "options": options }), "SELECT n FROM t_data").table();
        assert!(table[1..].iter().map(|n| n.parse::<i32>().unwrap()).eq(0..30_000), "{path}");
    }
}

#[test]
fn an_empty_dataset_still_has_its_columns() {
    for (path, format) in [
        ("a.parquet", "parquet"),
        ("b", "parquet"),
        ("c", "arrow"),
        ("d", "orc"),
        ("e", "avro"),
        ("f", "csv"),
    ] {
        let (sandbox, settings) =
            (Sandbox::new(), json!({ "path": path, "format": format, "options": { "header": true } }));
        sandbox.save("SELECT 1 AS n, 'x' AS s WHERE false", settings.clone()).succeeds();
        assert_eq!(sandbox.query(settings, ALL).table(), ["n|s"], "{format}");
    }
}

#[test]
fn files_with_other_columns_or_types_are_merged() {
    for format in ["parquet", "orc", "avro", "arrow"] {
        let sandbox = Sandbox::new();
        sandbox.save("SELECT 1 AS a", json!({ "path": format!("d/1.{format}") })).succeeds();
        sandbox
            .save("SELECT 'x' AS b, 3000000000 AS a", json!({ "path": format!("d/2.{format}") }))
            .succeeds();
        assert_eq!(sandbox.query(json!({ "path": "d" }), ALL).table(), ["a|b", "1|NULL", "3000000000|x"]);
        assert_eq!(
            sandbox.query(json!({ "path": "d" }), "SELECT max(b) AS b FROM t_data").table(),
            ["b", "x"]
        );
        sandbox.save("SELECT true AS a", json!({ "path": format!("d/3.{format}") })).succeeds();
        sandbox.query(json!({ "path": "d" }), ALL).fails(&[&format!("3.{format}"), "`a` is boolean"]);
    }
}

#[test]
fn a_cut_off_file_is_an_error_in_every_format() {
    for path in ["a.parquet", "a.arrow", "a.orc", "a.avro", "a.json.gz", "a.csv.zst"] {
        let sandbox = Sandbox::new();
        sandbox.save("SELECT id, md5(string(id)) AS s FROM range(20000)", json!({ "path": path })).succeeds();
        let bytes = std::fs::read(sandbox.path(path)).unwrap();
        sandbox.write(path, &bytes[..bytes.len() * 2 / 3]).query(json!({ "path": path }), ALL).fails(&[path]);
    }
}

#[test]
fn what_a_format_cannot_hold_is_refused_before_the_run() {
    let sandbox = Sandbox::new();
    for path in ["a.csv", "a.orc"] {
        sandbox.save(NESTED, json!({ "path": path })).fails(&["`a`", "array<int>"]);
    }
    sandbox.save("SELECT 1 AS a, 2 AS A", json!({ "path": "a.json" })).fails(&["two columns"]);
    sandbox.save("SELECT 1 AS `@a`", json!({ "path": "a.avro" })).fails(&["`@a`"]);
    sandbox.save("SELECT 1 AS a", json!({ "path": "a.txt" })).fails(&["one column"]);
    assert_eq!(sandbox.files(""), ["job.json"]);
}

#[test]
fn parquet_gives_the_fields_that_are_read_of_a_struct() {
    let sandbox = Sandbox::new();
    let rows = "SELECT id, if(id = 1, NULL, named_struct('a', id, 'm', map('k', id), 'b', named_struct('c', string(id), 'd', array(id)))) AS s FROM range(3)";
    sandbox.save(rows, json!({ "path": "d/1.parquet" })).succeeds();
    let read = |statement: &str| sandbox.query(json!({ "path": "d" }), statement).table().split_off(1);
    assert_eq!(read("SELECT s.b.c, s.m['k'] FROM t_data WHERE s.a > 0"), ["2|2"]);
    assert_eq!(read("SELECT s.b.d, s IS NULL FROM t_data WHERE id < 2"), ["[0]|false", "NULL|true"]);
    sandbox.save("SELECT named_struct('z', 1) AS s", json!({ "path": "d/2.parquet" })).succeeds();
    assert_eq!(read("SELECT count(s.a), count(*) FROM t_data"), ["2|4"]);
    assert_eq!(read("SELECT sum(s.z) FROM t_data"), ["1"]);
}

#[test]
fn nan_is_not_lost_to_the_bounds_of_a_parquet_file() {
    let sandbox = Sandbox::new();
    sandbox.save("SELECT explode(array(1D, double('NaN'))) AS x", json!({ "path": "a.parquet" })).succeeds();
    for statement in [
        "SELECT x FROM t_data WHERE x > 5",
        "SELECT x FROM t_data WHERE x != 1",
        "SELECT max(x) AS x FROM t_data",
    ] {
        assert_eq!(sandbox.query(json!({ "path": "a.parquet" }), statement).table(), ["x", "NaN"]);
    }
}

/// Such columns are read as dictionaries, and filtered before they are spelled out.
#[test]
fn parquet_strings_with_few_values_are_filtered_as_any_others() {
    const ROWS: &str = "SELECT id, element_at(array('', 'é', 'AIR', NULL), int(id % 4) + 1) AS short, \
        repeat('x', 30 + int(id % 5)) AS long, string(NULL) AS nothing, string(id div 15000) AS rising FROM range(40000)";
    let sandbox = Sandbox::new();
    for path in ["a.parquet", "a.arrow"] {
        sandbox.save(ROWS, json!({ "path": path })).succeeds();
    }
    let filters = [
        "true",
        "short = 'AIR'",
        "short IS NULL",
        "short <=> '' OR short IS NULL",
        "short NOT IN ('é', 'none') AND length(long) > 32",
        "nothing IS NULL AND rising >= '1' AND id % 7 = 0",
        "rising = '9'",
        "upper(short) LIKE 'É%' OR long = short",
        "IF(id < 0, raise_error(short) IS NULL, true) AND rand(1) < 2",
    ];
    for filter in filters {
        let statement = format!(
            "SELECT count(*), count(short), sum(hash(id, short, long, nothing, rising)) FROM t_data WHERE {filter}"
        );
        let read = |path| sandbox.query(json!({ "path": path }), &statement).table();
        assert_eq!(read("a.parquet"), read("a.arrow"), "{filter}");
    }
}
