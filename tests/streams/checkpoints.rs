//! What a checkpoint refuses, and what it keeps.

use super::*;

fn counting(input: Value, statement: &str) -> [Value; 3] {
    [files(merged(watermark("0s"), input)), sql("q", &["in"], statement), save("out", "q")]
}

#[test]
fn an_incompatible_change_is_refused_with_its_reason() {
    let sandbox = Sandbox::new();
    sandbox.write("other/1.json", "").arrive("1.json", [event(0, "a")]);
    sandbox.until_idle(&counting(json!({}), COUNT)).succeeds();
    let changes = [
        (json!({"path": "other"}), COUNT.to_owned(), "now reads the files of other"),
        (json!({}), COUNT.replace("1 minute", "2 minutes"), "their length"),
        (json!({}), COUNT.replace("count(*)", "sum(id)"), "its SQL"),
        (json!({"schema": "ts TIMESTAMP, k INT"}), COUNT.to_owned(), "the type of a key"),
        (json!({}), "SELECT * FROM in_data".to_owned(), "would be lost"),
    ];
    for (input, statement, reason) in changes {
        sandbox.until_idle(&counting(input, &statement)).fails(&["incompatible with the checkpoint", reason]);
    }
    sandbox.arrive("2.json", [event(1, "a"), event(70, "a")]);
    let harmless = counting(watermark("5s"), &COUNT.replace(" FROM", "\n  FROM"));
    sandbox.until_idle(&[&harmless[..], &[save("more", "in")]].concat()).succeeds();
    assert_eq!(sandbox.rows("out", "start n"), ["10:00|2"]);
}

#[test]
fn a_second_process_a_later_version_and_damage_are_refused() {
    let (sandbox, nodes) = (Sandbox::new(), counting(json!({}), COUNT));
    sandbox.arrive("1.json", [event(0, "a")]);
    let mut running = sandbox.follow(&nodes, &["-v"]);
    running.says("epoch 0 took");
    sandbox.until_idle(&nodes).fails(&["locked", "another process"]);
    running.terminate();

    let journal = sandbox.read("state/journal.jsonl");
    let with_journal = |text: &str| sandbox.write("state/journal.jsonl", text).until_idle(&nodes);
    with_journal(&journal.replace("\"version\":1", "\"version\":2")).fails(&["has version 2"]);
    with_journal("").fails(&["damaged", "line 1"]);
    with_journal(&journal.replace("{\"begin\"", "{\"begun\"")).fails(&["damaged", "line 2"]);
    with_journal(&format!("{journal}{{\"begin\":{{\"epo")).succeeds();
    sandbox.write("state/windows/0-0.arrow", "rubbish").until_idle(&nodes).fails(&["damaged", "0-0.arrow"]);
}

/// Its bytes were written by the first release that had streams, and must never be written anew.
#[test]
fn a_checkpoint_of_version_1_is_resumed() {
    let sandbox = Sandbox::new();
    for name in ["journal.jsonl", "windows/0-0.arrow"] {
        sandbox.write(
            &format!("state/{name}"),
            std::fs::read(repository(&format!("tests/streams/version-1/{name}"))).unwrap(),
        );
    }
    sandbox.arrive("1.json", [merged(event(0, "a"), json!({"id": 1}))]);
    sandbox.arrive("2.json", [merged(event(1, "a"), json!({"id": 3})), event(60, "b")]);
    let statement = "SELECT count(*) AS n, count(DISTINCT id) AS kinds, sum(id) AS sum, avg(id) AS mean, min(id) AS least, \
                     percentile(id, 0.5) AS median, collect_list(id) AS ids FROM in_data GROUP BY window(ts, '1 minute'), k";
    sandbox.until_idle(&counting(json!({}), statement)).succeeds().says(&["resumed at epoch 1"]);
    assert_eq!(sandbox.rows("out", "n kinds sum mean least median ids"), ["2|2|4|2.0|1|2.0|[1,3]"]);
}

#[test]
fn it_is_pruned_as_it_goes() {
    let sandbox = Sandbox::new();
    (0..200).for_each(|at| sandbox.arrive(&format!("{at}.json"), [event(at * 20, "a")]));
    sandbox.until_idle(&counting(json!({"options": {"maxFilesPerTrigger": 1}}), COUNT)).succeeds();
    assert_eq!(sandbox.rows("out", "n"), ["3"; 66]);
    assert_eq!(sandbox.files("state"), ["journal.jsonl", "lock", "windows/0-199.arrow"]);
    assert!(sandbox.read("state/journal.jsonl").lines().count() < 300);
}

#[test]
fn by_default_it_is_under_the_state_directory() {
    let sandbox = Sandbox::new();
    sandbox.arrive("1.json", [event(0, "a")]);
    for verb in ["started", "resumed"] {
        let mut command = sandbox.job(&[files(json!({})), save("out", "in")]);
        let outcome: Outcome =
            command.arg("--until-idle").env("XDG_STATE_HOME", sandbox.path("home")).output().unwrap().into();
        outcome.succeeds().says(&[verb, "home/punchline/checkpoints/job-"]);
    }
    assert_eq!(sandbox.lines("out").len(), 1);
}
