//! Plans that read, write and keep their cursor in Elasticsearch.

use super::*;
use crate::elastic::Cluster;

#[test]
fn the_cursor_is_a_document_for_each_tick() {
    let Some(cluster) = Cluster::connect() else { return };
    let persistence =
        json!([{"type": "elasticsearch", "index_name": cluster.name("cursor"), "es_cluster": "main"}]);
    let sandbox = sandbox_with(&plan(json!({"persistence": persistence})), &showing("'{{ at }}'"));
    let rules = json!({
        "cursor": {"match": "$.settings.persistence[*]", "additional_values": {"nodes": [cluster.url]}},
        "tuning": {"match": "$.settings", "additional_values": {"topology.workers": 1}},
    });
    sandbox.write("resolv.yaml", rules.to_string());
    let kept = ["--last-committed", "--resolver", "resolv.yaml"];
    let on_cursor = |arguments: &[&str]| sandbox.punchline(&[&["plan"], arguments, &kept].concat());

    assert_eq!(shown(&start(&sandbox, &kept)), ["1000", "1001", "1002"]);
    let hits = cluster.hits("cursor-*");
    let times: Vec<_> = hits.iter().map(|hit| &hit["_source"]["plan"]["checkpoint_interval"]).collect();
    assert_eq!(times, ["2024-03-05T10:00:00Z", "2024-03-05T10:01:00Z", "2024-03-05T10:02:00Z"]);
    assert!(shown(&start(&sandbox, &kept)).is_empty());
    // Another tenant's plan of the same name has its own.
    assert_eq!(shown(&start(&sandbox, &[&kept[..], &["-t", "acme"]].concat())).len(), 3);

    assert_eq!(on_cursor(&["list-cursor", "--plan", "plan.json"]).stdout, "minutes\t2024-03-05T10:02:00Z\n");
    let index = cluster.name("cursor");
    assert_eq!(on_cursor(&["list-cursor", "--index-name-pattern", &index]).stdout.lines().count(), 2);
    on_cursor(&["reset-cursor", "--index-name-pattern", &index]).fails(&["--plan-id"]);
    on_cursor(&[
        "reset-cursor",
        "--index-name-pattern",
        &index,
        "--plan-id",
        "minutes",
        "--to",
        "2024-03-05T10:01Z",
    ])
    .succeeds();
    assert_eq!(shown(&start(&sandbox, &kept)), ["1002"]);
    on_cursor(&["reset-cursor", "--plan", "plan.json"]).succeeds();
    assert_eq!(shown(&start(&sandbox, &kept)).len(), 3);
}

#[test]
fn a_retry_does_not_index_rows_twice() {
    let Some(cluster) = Cluster::connect() else { return };
    let nodes = [
        sql("rows", &[], "SELECT uuid() AS id FROM range(10)"),
        cluster.output("rows", "saved", json!({})),
        node("file_output", "fails", &["rows"], json!({"path": "taken/{{ at }}.json"})),
    ];
    let sandbox = sandbox_with(&plan(json!({"stop": "2024-03-05T10:00Z"})), &nodes);
    start(sandbox.write("taken", ""), &["--checkpoint", "state"]).fails(&["retry 3 of 3"]);
    std::fs::remove_file(sandbox.path("taken")).unwrap();
    start(&sandbox, &["--checkpoint", "state"]).succeeds();
    assert_eq!(cluster.hits("saved").len(), 10);
}

#[test]
fn now_is_the_tick_in_queries_and_index_names() {
    let Some(cluster) = Cluster::connect() else { return };
    let properties =
        json!({"t": {"type": "date"}, "d": {"type": "date", "format": "dd/MM/yyyy"}, "w": {"type": "text"}});
    let times = ["04T23:00:00", "05T09:58:30", "05T09:59:00", "05T09:59:30", "05T10:00:00"];
    let documents = times.map(|time| json!({"t": format!("2024-03-{time}Z"), "d": "05/03/2024", "w": "now"}));
    cluster.create("logs-2024.03.05", json!({"mappings": {"properties": properties}}), documents);
    let index = format!("<{}>", cluster.name("logs-{now/d}"));
    let at_ten = |settings: Value, value: &str| {
        let input = cluster.input("logs", "", merged(json!({"index": index}), settings));
        let nodes =
            [input, sql("tick", &["logs"], &format!("SELECT {value} FROM logs_data")), show(&["tick"])];
        start(&sandbox_with(&plan(json!({"stop": "2024-03-05T10:00Z", "max_retries": 0})), &nodes), &[])
    };
    let text = |query: &str| json!({"query_string": {"query": query}});
    for (query, count) in [
        (json!({"range": {"t": {"gte": "now-1m", "lt": "now"}}}), "2"),
        (json!({"range": {"t": {"gte": "{{ from }}", "lt": "{{ to }}"}}}), "2"),
        (json!({"range": {"d": {"gte": "now/d", "lte": "05/03/2024"}}}), "5"),
        (json!({"term": {"t": "now/d"}}), "4"),
        (text("t:[now-1m TO now} AND w:now"), "2"),
        (text("t:>=now-1m"), "3"),
        (text("t:(>=now\\/d AND <now)"), "3"),
    ] {
        assert_eq!(shown(&at_ten(json!({"query": query}), "count(*)")), [count], "{query}");
    }
    at_ten(json!({"query": text("d:>now-1d")}), "count(*)").fails(&["tick's time", "`range`"]);
    let ranges = json!({"aggs": {"last": {"date_range": {"field": "t", "ranges": [{"from": "now-1m", "to": "now"}]}}}});
    assert_eq!(shown(&at_ten(json!({"query": ranges, "aggregation": true}), "buckets[0].doc_count")), ["2"]);

    for (name, index) in [
        ("daily-2024.03.05", json!({"type": "daily", "prefix": cluster.name("daily-")})),
        ("dated-2024.02", json!(format!("<{}>", cluster.name("dated-{now-1M{yyyy.MM}}")))),
    ] {
        let nodes = [sql("row", &[], "SELECT 1 AS n"), cluster.output("row", "", json!({"index": index}))];
        start(&sandbox_with(&plan(json!({})), &nodes), &[]).succeeds();
        assert_eq!(cluster.hits(name).len(), 3);
    }
}
