//! Ticks, dates and variables.

use super::*;

#[test]
fn a_past_start_is_caught_up_to_and_including_the_stop() {
    let sandbox = sandbox_with(&plan(json!({})), &showing("concat_ws(' ', '{{ from }}', '{{to}}', now())"));
    let expected = [
        "2024-03-05T09:59+0000 2024-03-05T10:00+0000 2024-03-05 10:00:00",
        "2024-03-05T10:00+0000 2024-03-05T10:01+0000 2024-03-05 10:01:00",
        "2024-03-05T10:01+0000 2024-03-05T10:02+0000 2024-03-05 10:02:00",
    ];
    assert_eq!(shown(&start(&sandbox, &[])), expected);
    // Without a place for it, there is no cursor.
    assert_eq!(shown(&start(&sandbox, &["--runtime", "pyspark", "--spark-cluster", "common"])), expected);
}

#[test]
fn the_model_fills_the_template_unless_the_command_line_does() {
    let mut plan = plan(json!({"stop": "2024-03-05T10:00Z"}));
    plan["model"] = json!({
        "n": 5, "site": {"name": "north"}, "who": "plan",
        "dates": {"week": {"duration": "-P1W", "format": "YYYY-ww uuuu +00:00"}, "plain": {}},
    });
    plan["plan_settings"] = plan.as_object_mut().unwrap().remove("settings").unwrap();
    let value = "concat_ws(' ', {{ n }}, '{{ site.name }}', :who, '{{ week }}', '{{ plain }}')";
    let outcome = start(&sandbox_with(&plan, &showing(value)), &["-D", "who=me"]);
    assert_eq!(shown(&outcome), ["5 north me 2024-09 2024 +00:00 2024-03-05T10:00:00Z"]);
}

#[test]
fn days_follow_the_calendar_of_the_time_zone() {
    let mut plan = plan(json!({"cron": "0 0 * * *", "timezone": "Europe/Paris"}));
    plan["model"]["dates"]["from"]["offset"] = json!("-PT1d");
    let sandbox = sandbox_with(&plan, &showing("concat_ws(' ', '{{ from }}', '{{ to }}', hour(now()))"));
    let expected =
        ["2024-03-30T00:00+0100 2024-03-31T00:00+0100 23", "2024-03-31T00:00+0100 2024-04-01T00:00+0200 22"];
    assert_eq!(shown(&backfill(&sandbox, "2024-03-31", "2024-04-01")), expected);
}

#[test]
fn a_tick_waits_for_its_time_and_its_delay() {
    let clock = || chrono::Utc::now();
    let stop = clock() + chrono::TimeDelta::seconds(2);
    let settings = json!({"cron": "* * * * * *", "start": clock().to_rfc3339(), "stop": stop.to_rfc3339(), "delay": "PT1s"});
    let ticks = shown(&start(&sandbox_with(&plan(settings), &showing("unix_timestamp()")), &[]));
    assert_eq!(ticks, [stop.timestamp() - 1, stop.timestamp()].map(|tick| tick.to_string()));
    assert!(clock().timestamp() > stop.timestamp());
}

#[test]
fn a_plan_of_punch_8_holds_its_punchline() {
    let dag = json!([
        {"id": "in", "kind": "source", "type": "generator", "settings": {"messages": [{"v": "{{ .from }}"}]},
         "out": [{"id": "print"}]},
        {"id": "print", "kind": "sink", "type": "show", "settings": {"truncate": false}},
    ]);
    let dates = json!({"from": {"offset": "-1h30m", "format": "2006-01-02T15:04:05-0700"}});
    let spec =
        json!({"kind": "SparkPunchline", "interval": "10s", "dates": dates, "templateSpec": {"dag": dag}});
    let sandbox = sandbox_with(&json!({"kind": "Plan", "spec": spec}), &[]);
    let times = ["--from", "2024-03-05 10:00:01", "--to", "2024-03-05 10:00:20"];
    let outcome = sandbox.punchline(&[&RUN[..4], &times].concat());
    assert_eq!(shown(&outcome), ["2024-03-05T08:30:10+0000", "2024-03-05T08:30:20+0000"]);
    sandbox.punchline(&["run", "plan.json"]).fails(&["punchline plan"]);
}

#[test]
fn mistakes_are_named_before_any_tick() {
    for (settings, words) in [
        (json!({"cron": null}), ["plan.json, line 1", "`cron` is required"]),
        (json!({"cron": "61 * * * *"}), ["settings.cron", "not a cron expression"]),
        (json!({"cron": "0 0 30 2 *"}), ["settings.cron", "never comes"]),
        (json!({"timezone": "Mars/Olympus"}), ["settings.timezone", "unknown time zone"]),
        (json!({"start": "yesterday"}), ["settings.start", "is not a time"]),
        (json!({"start": "2025-01-01"}), ["settings.stop", "before `start`"]),
        (json!({"delay": "P5m"}), ["settings.delay", "five months"]),
        (json!({"dealy": "PT5m"}), ["unknown setting `dealy`", "did you mean `delay`"]),
    ] {
        start(&sandbox_with(&plan(settings), &showing("1")), &[]).fails(&words);
    }
    let yearly = plan(json!({"cron": "@yearly", "start": null, "stop": null}));
    start(&sandbox_with(&yearly, &showing("{{ form }}")), &[]).fails(&["job.json", "`form` has no value"]);
    start(&sandbox_with(&yearly, &showing("nothing FROM")), &[]).fails(&["job.json", "statement"]);
    start(&sandbox_with(&yearly, &showing("1")), &["--last-committed"]).fails(&["`persistence`"]);
    let endless = [node("file_stream_input", "tick", &[], json!({"path": "in"})), show(&["tick"])];
    start(&sandbox_with(&yearly, &endless), &[]).fails(&["stream input"]);
    backfill(&sandbox_with(&yearly, &showing("1")), "2024-02-01", "2024-01-01").fails(&["before --from"]);
}

#[test]
fn the_examples_run() {
    let path = |name: &str| repository(&format!("punchlines/{name}")).display().to_string();
    let (plan, template) = (path("plans/monthly.plan.yaml"), path("plans/monthly_sales.yaml"));
    let sandbox = Sandbox::new();
    sandbox.punchline(&["plan", "start", "--plan", &plan, "--template", &template]).succeeds();
    assert_eq!(sandbox.files("out").len(), 3);
    assert!(sandbox.punchline(&["run", &path("kubernetes/best_products.yaml")]).table().len() == 4);
}
