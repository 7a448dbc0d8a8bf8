//! Windows, watermarks and late rows.

use rand::{Rng, SeedableRng};

use super::*;

#[test]
fn a_window_is_emitted_once_and_only_it_drops_late_rows() {
    let sandbox = Sandbox::new();
    let [input, late] = publishing(files(watermark("30s")), "late");
    let nodes = [input, late, sql("q", &["in"], COUNT), save("out", "q"), save("all", "in")];
    let mut names = 0..;
    let mut run = |events: &[(u32, &str)]| {
        sandbox
            .arrive(&format!("{}.json", names.next().unwrap()), events.iter().map(|(at, k)| event(*at, k)));
        sandbox.until_idle(&nodes).succeeds();
        sandbox.rows("out", "start k n")
    };
    assert_eq!(run(&[(0, "a"), (89, "a")]), [""; 0]);
    // It is behind the watermark, but its window is open.
    assert_eq!(run(&[(1, "a"), (90, "b")]), ["10:00|a|2"]);
    assert_eq!(run(&[(59, "late"), (60, "a"), (150, "c")]), ["10:00|a|2", "10:01|a|2", "10:01|b|1"]);
    assert_eq!(sandbox.rows("late", "k"), ["late"]);
    assert_eq!(sandbox.lines("all").len(), 7);
}

#[test]
fn late_rows_are_counted_and_the_future_does_not_make_the_present_late() {
    let sandbox = Sandbox::new();
    let seconds = sql(
        "q",
        &["in"],
        "SELECT count(*) AS n FROM in_data GROUP BY window(timestamp_seconds(id), '1 minute')",
    );
    let nodes = [files(json!({"watermark": {"column": "id", "delay": "1 hour"}})), seconds, save("out", "q")];
    let now = UNIX_EPOCH.elapsed().unwrap().as_secs();
    sandbox.arrive("1.json", [json!({"id": 60}), json!({"id": now * 2}), json!({})]);
    sandbox.until_idle(&nodes).succeeds();
    sandbox.arrive("2.json", [json!({"id": now}), json!({"id": 61}), json!({"id": 62})]);
    sandbox.until_idle(&nodes).succeeds().says(&["2 late row(s)"]);
    assert_eq!(sandbox.rows("out", "n"), ["1"]);
}

#[test]
fn closed_windows_equal_those_of_a_batch_run() {
    let statements = [
        "SELECT window, k, count(*), count(DISTINCT id % 7), sum(id), avg(id), min(k), max(ts), percentile(id, 0.5), \
         sort_array(collect_list(id)), count_if(id > 9), sum(id) FILTER (WHERE k = 'a'), round(stddev(id), 6), \
         approx_count_distinct(id), max_by(k, id) FROM in_data GROUP BY window(ts, '2 minutes'), k HAVING count(*) > 1",
        "SELECT window, count(*) FROM in_data JOIN t_data USING (k) GROUP BY window(ts, '5 minutes', '2 minutes', '10 seconds')",
        "SELECT DISTINCT w.start, k FROM (SELECT window(ts, '1 minute') AS w, k FROM in_data)",
        "SELECT * FROM (SELECT *, rank() OVER (PARTITION BY window ORDER BY n DESC) AS r FROM \
         (SELECT window, k, count(*) AS n FROM in_data GROUP BY window(ts, '3 minutes'), k)) WHERE r = 1",
        "SELECT window, max(n) FROM (SELECT window AS w, count(*) AS n FROM in_data GROUP BY window(ts, '1 minute')) \
         GROUP BY window(w, '10 minutes')",
        "SELECT window, count(*) FROM (SELECT ts FROM in_data UNION ALL SELECT ts FROM in_data WHERE k = 'a') GROUP BY window(ts, '1 hour')",
    ];
    let (sandbox, mut random) = (Sandbox::new(), rand::rngs::StdRng::seed_from_u64(8));
    let nodes = |kind: &str, prefix: &str| {
        let mut input = files(json!({"schema": "ts STRING, k STRING, id BIGINT"}));
        input["type"] = json!(kind);
        if kind == "file_stream_input" {
            input["settings"] = merged(
                input["settings"].take(),
                merged(watermark("3m"), json!({"options": {"maxFilesPerTrigger": 2}})),
            );
        }
        let mut nodes = vec![input, generator("t", json!([{"k": "a"}, {"k": "b"}]))];
        for (at, statement) in statements.iter().enumerate() {
            nodes.extend([
                sql(&format!("q{at}"), &["in", "t"], statement),
                save(&format!("{prefix}{at}"), &format!("q{at}")),
            ]);
        }
        nodes
    };
    for file in 0..24 {
        let row = |id| {
            merged(
                event(file * 60 + random.random_range(0..180), ["a", "b", "c"][random.random_range(0..3)]),
                json!({"id": id}),
            )
        };
        sandbox.arrive(&format!("{file}.json"), (file * 20..file * 20 + 20).map(row).collect::<Vec<_>>());
        if file % 8 == 7 {
            sandbox.until_idle(&nodes("file_stream_input", "stream")).succeeds();
        }
    }
    sandbox.run(&nodes("file_input", "batch")).succeeds();
    sandbox.arrive("last.json", [event(9000, "end")]);
    sandbox.until_idle(&nodes("file_stream_input", "stream")).succeeds();
    for (at, statement) in statements.iter().enumerate() {
        assert!(!sandbox.lines(&format!("batch{at}")).is_empty());
        assert_eq!(
            sandbox.lines(&format!("stream{at}")),
            sandbox.lines(&format!("batch{at}")),
            "{statement}"
        );
    }
}

#[test]
fn the_watermark_may_be_a_nested_field_and_a_window_must_be_on_it() {
    let sandbox = Sandbox::new();
    let settings = json!({"schema": "e STRUCT<ts: TIMESTAMP, other: TIMESTAMP>", "watermark": {"column": "e.ts", "delay": "0s"}});
    let run = |field: &str| {
        let count = sql(
            "q",
            &["in"],
            &format!("SELECT count(*) AS n FROM in_data GROUP BY window(e.{field}, '1 minute')"),
        );
        sandbox.until_idle(&[files(settings.clone()), count, save("out", "q")])
    };
    sandbox.arrive("1.json", [0, 1, 60].map(|at| json!({"e": event(at, "")})));
    run("other").fails(&["not on the watermark column"]);
    run("ts").succeeds();
    assert_eq!(sandbox.rows("out", "n"), ["2"]);
}

#[test]
fn the_example_prints_the_minutes_that_have_closed() {
    let example = repository("punchlines/streams/events_per_minute.conf");
    let arguments = ["run", example.to_str().unwrap(), "--checkpoint", "state", "--until-idle"];
    let rows = Sandbox::new().punchline(&arguments).table();
    let events = rows[1..].iter().map(|row| row.rsplit('|').next().unwrap().parse::<u32>().unwrap());
    assert_eq!(events.sum::<u32>(), 7 * 12);
}
