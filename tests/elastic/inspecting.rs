//! `explain` and `check --connect`.

use serde_json::json;

use super::cluster::Cluster;
use crate::checking::each;
use crate::support::*;

#[test]
fn explain_gives_the_requests_and_the_reasons() {
    let Some(cluster) = Cluster::connect() else { return };
    cluster.create_numbers(10);
    let explain = |statement: &str| {
        let nodes = [cluster.input("e", "numbers", json!({})), sql("q", &["e"], statement), show(&["q"])];
        Sandbox::new().apply("explain", &nodes, &[]).succeeds()
    };
    let search = format!("POST /{}/_search", cluster.name("numbers"));
    explain("SELECT parity, count(*) FROM e_data WHERE n > 3 GROUP BY parity").prints(&[
        &search,
        r#""terms":{"field":"parity""#,
        r#""range":{"n""#,
        "pushed down",
    ]);
    explain("SELECT n FROM e_data WHERE reverse(parity) = 'ddo'").prints(&[
        &search,
        r#""_source""#,
        "did not push down the filter: ",
    ]);
}

#[test]
fn connect_finds_indices_and_their_columns_and_writes_nothing() {
    let Some(cluster) = Cluster::connect() else { return };
    cluster.create_numbers(2);
    let nodes = [
        cluster.input("e", "numbers", json!({})),
        cluster.input("lost", "nothing", json!({})),
        sql("q", &["e"], "SELECT party FROM e_data"),
        cluster.output("e", "copy", json!({})),
    ];
    assert_eq!(each(&Sandbox::new().findings(&nodes, &["--connect"])["faults"], "component"), ["lost", "q"]);
    assert_eq!(cluster.call("GET", &cluster.name("copy*"), ""), json!({}));
}
