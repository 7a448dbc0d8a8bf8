use serde_json::json;

use super::{on_lines, values};
use crate::support::*;

#[test]
fn an_access_log_gives_the_fields_of_logstash() {
    let lines = [
        r#"::1 - ann [03/Jun/2024:09:14:02 +0200] "GET /a?b=é HTTP/1.1" 200 51 "-" "a \"b\"""#,
        r#"web.example - - [03/Jun/2024:09:14:02 -0700] "\x16\x03" 400 - "" "-""#,
        "not a request",
    ];
    let expected = [
        json!({ "clientip": "::1", "ident": "-", "auth": "ann", "timestamp": "03/Jun/2024:09:14:02 +0200",
            "verb": "GET", "request": "/a?b=é", "httpversion": "1.1", "response": "200", "bytes": "51",
            "referrer": "\"-\"", "agent": r#""a \"b\"""# }),
        json!({ "clientip": "web.example", "ident": "-", "auth": "-", "timestamp": "03/Jun/2024:09:14:02 -0700",
            "rawrequest": r"\x16\x03", "response": "400", "referrer": "\"\"", "agent": "\"-\"" }),
        json!(null),
    ];
    assert_eq!(values("grok(line, '%{COMBINEDAPACHELOG}')", &lines, json!({})), expected);
}

#[test]
fn captures_are_typed_nested_and_merged() {
    let own = json!({ "grok_patterns": { "ID": "#%{INT:[user][id]:int}", "WORD": "[a-z]+" } });
    let call = r"grok(line, r'^(?:%{ID}|%{WORD:[user][name]}) \[%{NUMBER:n:int}\] (?:x%{INT:f:float}|(?<f:float>\S+))$')";
    let lines = ["#9000000000 [1.9] x2", "ann [-3] 0.5", "ann [99999999999999999999] many", "Ann [1] 1"];
    let expected = [
        json!({ "user": { "id": 9_000_000_000i64 }, "n": 1, "f": 2.0 }),
        json!({ "user": { "name": "ann" }, "n": -3, "f": 0.5 }),
        json!({ "user": { "name": "ann" } }),
        json!(null),
    ];
    assert_eq!(values(call, &lines, own), expected);
    assert_eq!(
        values("grok(line, '%{URI} %{INT:port:int}').port", &["http://a:80/ 7"], json!({})),
        [json!(7)]
    );
}

#[test]
fn each_node_has_its_own_patterns() {
    let parse = |name, reads, pattern| {
        let statement = format!("SELECT *, grok(line, '%{{OWN:x}}').x AS {name} FROM {reads}_data");
        node("sql", name, &[reads], json!({ "statement": statement, "grok_patterns": { "OWN": pattern } }))
    };
    let lines = generator("lines", json!([{ "line": "a1" }]));
    let nodes =
        [lines, parse("first", "lines", "[a-z]"), parse("second", "first", "[0-9]"), show(&["second"])];
    assert_eq!(run(&nodes).table()[1], "a1|a|1");
}

#[test]
fn every_reader_gets_the_fields_that_it_reads() {
    let sandbox = Sandbox::new();
    sandbox.write("lines.log", "a 1 x\nb 2 y\n?\n");
    let lines = node("file_input", "lines", &[], json!({ "path": "lines.log", "format": "text" }));
    let parse = sql(
        "parse",
        &["lines"],
        "SELECT value, grok(value, '%{WORD:w} %{INT:[n][i]:int} %{WORD:[n][t]}') p FROM lines_data",
    );
    let readers = [
        ("SELECT value FROM parse_data WHERE p IS NULL", vec!["?"]),
        ("SELECT p.w FROM parse_data WHERE p.n.i > 1 AND value <> ''", vec!["b"]),
        ("SELECT concat(p IS NULL, to_json(p.n)) FROM parse_data LIMIT 1", vec![r#"false{"i":1,"t":"x"}"#]),
        ("SELECT max(q.t) FROM (SELECT p.n q FROM parse_data ORDER BY p.w LIMIT 2)", vec!["x"]),
        ("SELECT count(DISTINCT p) FROM parse_data", vec!["2"]),
        ("SELECT a.p.w FROM parse_data a JOIN parse_data b ON a.p.n.i = b.p.n.i + 1", vec!["b"]),
    ];
    for (statement, expected) in &readers {
        let nodes = [lines.clone(), parse.clone(), sql("read", &["parse"], statement), show(&["read"])];
        assert_eq!(sandbox.run(&nodes).table()[1..], *expected, "{statement}");
    }
    let both = [
        lines,
        parse,
        sql("a", &["parse"], readers[0].0),
        sql("b", &["parse"], readers[1].0),
        show(&["a", "b"]),
    ];
    assert_eq!(sandbox.run(&both).table(), ["value", "?", "w", "b"]);
}

#[test]
fn a_filter_on_the_result_does_not_parse_again() {
    let sandbox = Sandbox::new();
    sandbox.write("lines.log", "a 1\n?\n");
    let lines = node("file_input", "lines", &[], json!({ "path": "lines.log", "format": "text" }));
    let statement =
        "SELECT p.* FROM (SELECT grok(value, '%{WORD:w} %{INT:i}') p FROM lines_data) WHERE p IS NOT NULL";
    let outcome = sandbox.run_with(&[lines, sql("parse", &["lines"], statement), show(&["parse"])], &["-vv"]);
    assert_eq!(outcome.table(), ["w|i", "a|1"]);
    assert_eq!(outcome.stderr.matches("grok#").count(), 1, "{}", outcome.stderr);
}

#[test]
fn a_line_that_takes_too_many_steps_is_null_with_a_warning() {
    let statement = r"SELECT grok(line, r'(?=a*!)a(?<x>\d|!a)') IS NULL FROM lines_data";
    let outcome =
        on_lines(&Sandbox::new(), &[&("a".repeat(5000) + "!"), "a!a"], json!({ "statement": statement }));
    assert_eq!(outcome.says(&["gave up on a line of 5001 bytes"]).table()[1..], ["true", "false"]);
}

#[test]
fn a_bad_pattern_says_what_is_wrong() {
    let deep = format!("'{}'", "(".repeat(5000));
    let deep_class = format!("'{}'", "[".repeat(50_000));
    for (pattern, words) in [
        ("line", "must be a constant"),
        ("'%{NUMBR:n}'", "did you mean `NUMBER`"),
        ("'%{INT:n:bool}'", "unknown type `bool`"),
        ("'%{LOOP}'", "`LOOP` is defined by itself"),
        ("'%{OPEN}'", "never closed, in the definition of `OPEN`"),
        (r"'\[%{HTTPDATE:t}\]'", "is between `[` and `]`"),
        (r"r'(a)\1'", "linear time"),
        ("'(?<=a+)b'", "fixed length"),
        ("'%{INT:a} %{INT:[a][b]}'", "both a value and a struct"),
        ("'((ab){999}){999}'", "65535 steps"),
        (&deep, "nested over"),
        (&deep_class, "it ends inside"),
    ] {
        let statement = format!("SELECT grok(line, {pattern}) FROM lines_data");
        let settings =
            json!({ "statement": statement, "grok_patterns": { "LOOP": "a%{LOOP}", "OPEN": "(" } });
        on_lines(&Sandbox::new(), &["a"], settings).fails(&[words]);
    }
}

#[test]
fn the_example_routes_its_failure() {
    let example = repository("punchlines/parse_logs.conf");
    let shown = Sandbox::new().punchline(&["run", example.to_str().unwrap()]).table();
    assert_eq!(shown[1], "200|4|0.031|2024-06-03 09:14:02");
    assert_eq!(shown[5..], ["line", "198.51.100.7 - - [03/Jun/2024:09:16:"]);
}
