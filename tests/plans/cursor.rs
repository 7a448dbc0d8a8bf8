//! The cursor in a folder, failures, and kills.

use std::io::{BufRead, BufReader};
use std::process::Child;
use std::time::Duration;

use rand::prelude::*;
use rustix::process::{Pid, Signal, kill_process};

use super::*;

const KEPT: [&str; 2] = ["--checkpoint", "state"];

fn on_cursor(sandbox: &Sandbox, verb: &str, flags: &[&str]) -> Outcome {
    sandbox.punchline(&[&["plan", verb], &KEPT[..], flags].concat())
}

/// Starts the plan, and waits until it logs `words`.
fn started(sandbox: &Sandbox, words: &str) -> Child {
    let mut child = sandbox.command(&START).args(KEPT).spawn().unwrap();
    let mut log = BufReader::new(child.stderr.as_mut().unwrap()).lines();
    assert!(log.any(|line| line.unwrap().contains(words)), "{words} was not logged");
    child
}

/// Each tick reads a file of its own, and appends it to a folder and to a table.
fn copying() -> [Value; 3] {
    let table = json!({"url": "jdbc:sqlite:out.db", "dbtable": "rows", "save_mode": "append"});
    [
        node("file_input", "read", &[], json!({"path": "in/{{ at }}.json"})),
        node(
            "file_output",
            "files",
            &["read"],
            json!({"path": "out", "format": "json", "save_mode": "append"}),
        ),
        node("jdbc_output", "table", &["read"], table),
    ]
}

/// Checks that each output of [`copying`] has the numbers below `count`, once each.
#[track_caller]
fn assert_copied(sandbox: &Sandbox, count: usize) {
    let expected: Vec<_> = (0..count).map(|n| n.to_string()).collect();
    for input in [
        node("file_input", "saved", &[], json!({"path": "out", "format": "json"})),
        node("jdbc_input", "saved", &[], json!({"url": "jdbc:sqlite:out.db", "dbtable": "rows"})),
    ] {
        let nodes = [input, sql("all", &["saved"], "SELECT n FROM saved_data ORDER BY n"), show(&["all"])];
        sandbox.write("read.json", json!({"dag": nodes}).to_string());
        assert_eq!(sandbox.punchline(&["run", "read.json"]).table()[1..], expected);
    }
}

fn provide(sandbox: &Sandbox, minutes: impl IntoIterator<Item = usize>) {
    for n in minutes {
        sandbox.write(&format!("in/{}{:02}.json", 10 + n / 60, n % 60), json!({"n": n}).to_string());
    }
}

#[test]
fn a_restart_resumes_and_a_reset_starts_again() {
    let sandbox = sandbox_with(&plan(json!({})), &showing("'{{ at }}'"));
    assert_eq!(on_cursor(&sandbox, "list-cursor", &[]).succeeds().stdout, "");
    assert_eq!(shown(&start(&sandbox, &KEPT)), ["1000", "1001", "1002"]);
    sandbox.write("plan.json", plan(json!({"stop": "2024-03-05T10:03:59Z"})).to_string());
    assert_eq!(shown(&start(&sandbox, &KEPT)), ["1003"]);
    assert_eq!(shown(&backfill(&sandbox, "2024-03-05T09:00Z", "2024-03-05T09:01Z")), ["0900", "0901"]);
    for flags in [&[][..], &["--plan", "plan.json"], &["--plan-id", "minutes"]] {
        assert_eq!(on_cursor(&sandbox, "list-cursor", flags).stdout, "minutes\t2024-03-05T10:03:00Z\n");
    }
    on_cursor(&sandbox, "reset-cursor", &["--to", "2024-03-05T10:01:30Z"]).succeeds();
    assert_eq!(shown(&start(&sandbox, &KEPT)), ["1002", "1003"]);
    on_cursor(&sandbox, "reset-cursor", &["--plan-id", "minutes"]).succeeds();
    assert_eq!(shown(&start(&sandbox, &KEPT)).len(), 4);
}

#[test]
fn a_cursor_that_is_not_this_plans_is_refused() {
    let sandbox = sandbox_with(&plan(json!({})), &showing("1"));
    start(&sandbox, &KEPT).succeeds();
    let saved = sandbox.read("state/cursor.json");
    for (text, words) in [
        (saved.replace("minutes", "hours"), "the plan `hours`"),
        (saved.replace("\"version\": 1", "\"version\": 2"), "version 2"),
        (saved[..40].to_owned(), "damaged"),
    ] {
        start(sandbox.write("state/cursor.json", text), &KEPT).fails(&[words]);
    }
}

#[test]
fn a_failed_tick_is_retried_and_never_skipped() {
    let sandbox = sandbox_with(&plan(json!({"max_retries": 2})), &copying());
    provide(&sandbox, [0, 2]);
    let failed = start(&sandbox, &KEPT).fails(&["retry 2 of 2", "stops at the tick 2024-03-05T10:01:00Z"]);
    assert_eq!(failed.stderr.matches("; retry").count(), 2);
    assert!(on_cursor(&sandbox, "list-cursor", &[]).stdout.contains("10:00:00"));

    sandbox.write("plan.json", plan(json!({"max_retries": 12})).to_string());
    let child = started(&sandbox, "retry 1 of 12");
    provide(&sandbox, [1]);
    Outcome::from(child.wait_with_output().unwrap()).succeeds();
    assert_copied(&sandbox, 3);
}

#[test]
fn the_first_tick_is_owed_even_without_a_start() {
    let settings = json!({"cron": "* * * * * *", "start": null, "stop": null, "max_retries": 0});
    let sandbox = sandbox_with(&plan(settings), &showing("raise_error('no')"));
    let last_tick = || start(&sandbox, &KEPT).fails(&[]).stderr.rsplit("the tick").next().unwrap().to_owned();
    assert_eq!(last_tick(), last_tick());
}

#[test]
fn an_unfinished_backfill_goes_on_and_a_finished_one_runs_again() {
    let sandbox = sandbox_with(&plan(json!({"max_retries": 0})), &copying());
    let run = || backfill(&sandbox, "2024-03-05T10:00Z", "2024-03-05T10:02Z");
    provide(&sandbox, [0, 2]);
    run().fails(&["10:01:00Z"]);
    provide(&sandbox, [1]);
    run().succeeds();
    assert_copied(&sandbox, 3);
    std::fs::remove_dir_all(sandbox.path("out")).unwrap();
    rusqlite::Connection::open(sandbox.path("out.db")).unwrap().execute("DELETE FROM rows", []).unwrap();
    run().succeeds();
    assert_copied(&sandbox, 3);
}

#[test]
fn a_waiting_plan_holds_its_folder_and_stops_cleanly() {
    let sandbox = sandbox_with(&plan(json!({"cron": "@yearly", "start": null, "stop": null})), &showing("1"));
    let child = started(&sandbox, "the next run");
    start(&sandbox, &KEPT).fails(&["locked"]);
    on_cursor(&sandbox, "reset-cursor", &[]).fails(&["locked"]);
    assert_eq!(on_cursor(&sandbox, "list-cursor", &[]).stdout, "minutes\tnone\n");
    kill_process(Pid::from_child(&child), Signal::TERM).unwrap();
    Outcome::from(child.wait_with_output().unwrap()).succeeds();
}

#[test]
fn kills_neither_lose_nor_repeat_a_row() {
    const TICKS: usize = 60;
    let sandbox = sandbox_with(&plan(json!({"stop": "2024-03-05T10:59:00Z"})), &copying());
    provide(&sandbox, 0..TICKS);
    let mut random = StdRng::seed_from_u64(8);
    for _ in 0..25 {
        let mut child = started(&sandbox, "cursor");
        std::thread::sleep(Duration::from_millis(random.random_range(0..100)));
        child.kill().unwrap();
        child.wait().unwrap();
    }
    start(&sandbox, &KEPT).succeeds();
    assert_copied(&sandbox, TICKS);
}
