//! Streams to and from databases and Elasticsearch.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::kills::{ROWS_A_FILE, backlog, survive};
use super::*;
use crate::elastic::{Answer, Cluster, Proxy};
use crate::jdbc::{databases, table};

#[test]
fn a_database_gets_each_row_once() {
    for database in databases() {
        let (sandbox, rows) = (&database.sandbox, 40 * ROWS_A_FILE);
        let outputs = [database.output("one", "in", table("t")), database.output("two", "in", table("u"))];
        let nodes = [&[backlog(sandbox, 40)][..], &outputs].concat();
        survive(sandbox, &nodes, 10);
        sandbox.arrive("last.json", [json!({"id": -1})]);
        sandbox.until_idle(&nodes).succeeds();
        forget_last_commit(sandbox);
        sandbox.until_idle(&nodes).succeeds().says(&["repeating epoch 40"]);
        for name in ["t", "u"] {
            assert_eq!(
                database.ask(&format!("SELECT count(*), count(DISTINCT id) FROM {name}")),
                [format!("{0}|{0}", rows + 1)]
            );
        }
        assert_eq!(database.ask("SELECT step FROM punchline_commits"), ["40", "40"]);
    }
}

#[test]
fn elasticsearch_gets_each_row_once_with_ids_or_without() {
    let Some(cluster) = Cluster::connect() else { return };
    let sandbox = Sandbox::new();
    let mut keyed = cluster.output("q", "keyed", json!({"id_column": "random", "op_type": "create"}));
    keyed["component"] = json!("keyed");
    let random = sql("q", &["in"], "SELECT id, uuid() AS random FROM in_data");
    let nodes = [backlog(&sandbox, 40), random, cluster.output("q", "plain", json!({})), keyed];
    survive(&sandbox, &nodes, 15);
    for index in ["plain", "keyed"] {
        let mut ids: Vec<_> =
            cluster.hits(index).iter().map(|hit| hit["_source"]["id"].as_u64().unwrap() as usize).collect();
        ids.sort();
        assert!(ids.into_iter().eq(0..40 * ROWS_A_FILE), "{index}");
    }
}

#[test]
fn an_outage_is_waited_out_and_rejected_rows_go_on() {
    let Some(cluster) = Cluster::connect() else { return };
    cluster.create("out", json!({"mappings": {"properties": {"k": {"type": "long"}}}}), [""; 0]);
    let (sandbox, is_down) = (Sandbox::new(), Arc::new(AtomicBool::new(true)));
    let seen = Arc::clone(&is_down);
    // The rows are written, and the answer is lost.
    let proxy =
        Proxy::start(&cluster, move |request| match (request.forward(), seen.load(Ordering::Relaxed)) {
            (_, true) => Answer::status(503),
            (answer, false) => answer,
        });
    let [output, rejected] =
        publishing(cluster.output("in", "out", json!({"nodes": [proxy.url], "retries": 0})), "rejected");
    sandbox.arrive("1.json", [event(0, "1"), event(0, "one")]);
    let mut running = sandbox.follow(&[files(json!({})), output, rejected], &["--metrics", "127.0.0.1:0"]);
    running.says("retrying in 400ms");
    assert_eq!(running.page("/health").0, 503);
    is_down.store(false, Ordering::Relaxed);
    eventually(|| running.page("/health").0 == 200);
    running.terminate();
    assert_eq!((cluster.hits("out").len(), sandbox.rows("rejected", "k")), (1, vec!["one".to_owned()]));
}

#[test]
fn an_index_is_followed_by_its_time_and_after_a_delay() {
    let Some(cluster) = Cluster::connect() else { return };
    let (sandbox, now) = (Sandbox::new(), UNIX_EPOCH.elapsed().unwrap().as_millis() as u64);
    let mappings = json!({"mappings": {"properties": {"ts": {"type": "date"}, "k": {"type": "keyword"}}}});
    cluster.create(
        "logs-1",
        mappings.clone(),
        [event(0, "before"), event(60, "a"), json!({"ts": now - 60_000, "k": "recent"})],
    );
    let run = |field: &str, delay: &str| {
        let mut input = cluster.input(
            "in",
            "logs-*",
            json!({"timestamp_field": field, "delay": delay, "start": "2024-06-01T10:01:00Z"}),
        );
        input["type"] = json!("elastic_stream_input");
        sandbox.until_idle(&[input, save("out", "in")])
    };
    run("k", "1h").fails(&["no date field `k`"]);
    run("ts", "1h").succeeds();
    assert_eq!(sandbox.rows("out", "k"), ["a"]);
    cluster.create("logs-2", mappings, [event(61, "b")]);
    run("ts", "1h").succeeds();
    forget_last_commit(&sandbox);
    run("ts", "1s").succeeds();
    assert_eq!(sandbox.rows("out", "k"), ["a", "b", "recent"]);
}
