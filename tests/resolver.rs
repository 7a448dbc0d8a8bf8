//! Resolver files, cluster names and secrets.

use serde_json::{Value, json};

use crate::elastic::Cluster;
use crate::support::*;

const TITLES: &str = "{
  # Paths that only Punch's other files have, which need not even be JSONPath.
  health: {
    match: .elasticsearch[?(@.a size 2)]
    additional_values: { a: 1 }
  }
  tenants: {
    selection: {
      tenant: acme
      channel: *
      runtime: spark
    }
    match: $.dag[?(@.type=='show' && @.component =~ /SH.*/i)].settings
    additional_values: {
      title: for acme
    }
  }
  everyone: {
    match: $.dag[?(@.type in ['show', 'other'])].settings
    additional_values: {
      title: for everyone
      num_rows: 1
    }
  }
}";

fn two_rows() -> Value {
    generator("rows", json!([{"n": 1}, {"n": 2}]))
}

fn rule(path: &str, values: Value) -> String {
    json!({"the_rule": {"match": path, "additional_values": values}}).to_string()
}

#[test]
fn rules_select_files_and_never_replace_a_value() {
    let sandbox = Sandbox::new();
    sandbox.write("conf/resolv.hjson", TITLES);
    let nodes = [two_rows(), node("show", "show", &["rows"], Value::Null)];
    let outcome = sandbox.run_with(&nodes, &["--resolver", "conf/resolv.hjson"]);
    assert_eq!((outcome.table().len(), outcome.stdout.lines().next()), (2, Some("for everyone")));

    let mut command = sandbox.job(&[two_rows(), show(&["rows"])]);
    let outcome: Outcome =
        command.args(["-t", "acme"]).env("PUNCHPLATFORM_CONF_DIR", "conf").output().unwrap().into();
    assert_eq!((outcome.table().len(), outcome.stdout.lines().next()), (3, Some("for acme")));

    let old = "tenants/acme/channels/logs/job.json";
    sandbox.write(old, json!({"job": nodes}).to_string());
    assert!(
        sandbox.punchline(&["run", old, "--resolver", "conf/resolv.hjson"]).stdout.starts_with("for acme")
    );
}

#[test]
fn a_fault_names_the_rule() {
    let sandbox = Sandbox::new();
    let run = |resolver: String| {
        sandbox.write("r.yaml", resolver).run_with(&[two_rows(), show(&["rows"])], &["--resolver", "r.yaml"])
    };
    run(rule("$.dag[1].settings", json!({"titel": "x"})))
        .fails(&["`titel` comes from the rule `the_rule` of r.yaml"]);
    run(rule("$.dag[?(@.type=='show'].settings", json!({}))).fails(&[
        "r.yaml",
        "the_rule.match",
        "not a JSONPath",
    ]);
    run(rule("$.dag[1].settings", json!({"title": "@{UNSET_IN_TESTS}"})))
        .fails(&["UNSET_IN_TESTS is not set"]);
    run("a: {match: $}".to_owned()).fails(&["`additional_values` is required"]);
    sandbox.run_with(&[two_rows()], &["--resolver", "absent.yaml"]).fails(&["absent.yaml"]);
}

#[test]
fn secrets_come_from_files_and_are_not_shown() {
    let sandbox = Sandbox::new();
    let values =
        json!({"path": "@{PUNCHPLATFORM_SECRETS_DIR}/@{PUNCHPLATFORM_RUNTIME_SECRETS.out.name}.json"});
    sandbox.write("r.yaml", rule("$.dag[?(@.type=='file_output')].settings", values));
    let run = |secrets: &str, nodes: &[Value]| -> Outcome {
        let mut command = sandbox.write("vault/user_secrets.json", secrets).job(nodes);
        command
            .args(["--resolver", "r.yaml"])
            .env("PUNCHPLATFORM_SECRETS_DIR", "vault")
            .output()
            .unwrap()
            .into()
    };
    let nodes = [two_rows(), node("file_output", "save", &["rows"], json!({}))];
    run(r#"{"other": "hush"}"#, &nodes).fails(&["there is no secret `out.name`", "user_secrets.json"]);
    assert!(!run(r#"{"out": ["hush""#, &nodes).fails(&["user_secrets.json"]).stderr.contains("hush"));
    run("{}", &[sql("s", &[], "SELECT '@{PUNCHPLATFORM_RUNTIME_SECRETS.a}'")]).fails(&["cannot go in SQL"]);
    // What looks like a variable in a secret is text.
    run(r#"{"out": {"name": "a{{b}}"}}"#, &nodes).succeeds();
    assert_eq!(sandbox.read("vault/a{{b}}.json").lines().count(), 2);
}

#[test]
fn a_cluster_is_found_by_its_name() {
    let Some(cluster) = Cluster::connect() else { return };
    let (host, port) = cluster.url.trim_start_matches("http://").split_once(':').unwrap();
    let sandbox = Sandbox::new();
    let path = "$.dag[?(@.settings.es_cluster=='by_rule')].settings";
    sandbox.write("conf/resolv.yml", rule(path, json!({"nodes": [host], "port": port})));
    let save = |name: &str| -> Outcome {
        let settings = json!({"index": cluster.name(name), "es_cluster": name});
        let mut command = sandbox.job(&[two_rows(), node("elastic_output", "save", &["rows"], settings)]);
        command.env("PUNCHPLATFORM_CONF_DIR", "conf").output().unwrap().into()
    };
    save("by_rule").succeeds();
    save("described").fails(&["no address is known for the cluster `described`", "es_cluster"]);
    let described = json!({"nodes": {"first": {"http_api_address": host}}, "http_api_port": port});
    let platform = json!({"elasticsearch": {"clusters": {"described": described}}});
    sandbox.write("conf/punchplatform.properties", platform.to_string());
    save("described").succeeds();
    save("describe").fails(&["did you mean `described`"]);
    assert_eq!([cluster.hits("by_rule").len(), cluster.hits("described").len()], [2, 2]);
}
