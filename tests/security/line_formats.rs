//! Syslog, key-value pairs and CEF.

use serde_json::{Value, json};

use super::values;
use crate::support::*;

#[track_caller]
fn check(expression: &str, cases: &[(&str, Value)]) {
    let lines: Vec<_> = cases.iter().map(|(line, _)| *line).collect();
    let found = values(expression, &lines, json!({}));
    assert_eq!(found.len(), cases.len());
    for ((line, expected), found) in cases.iter().zip(found) {
        assert_eq!(found, *expected, "{line}");
    }
}

#[test]
fn syslog_of_rfc_5424() {
    check(
        "parse_syslog(line)",
        &[
            (
                "<165>1 2024-06-03T09:14:02.250+02:00 gate app 007 M1 [a@1 x=\"q\\\"\\]\\n\" y=\"\"][b] \u{feff}hi there",
                json!({ "priority": 165, "facility": 20, "severity": 5, "facility_name": "local4",
                    "severity_name": "notice", "version": 1, "timestamp": "2024-06-03T07:14:02.250Z",
                    "hostname": "gate", "appname": "app", "procid": "007", "msgid": "M1", "message": "hi there",
                    "structured_data": { "a@1": { "x": "q\"]\\n", "y": "" }, "b": {} } }),
            ),
            (
                "<0>1 - - - - - -",
                json!({ "priority": 0, "facility": 0, "severity": 0, "facility_name": "kern",
                    "severity_name": "emerg", "version": 1 }),
            ),
            ("<192>1 - - - - - -", Value::Null),
            ("<1>1 2024-13-03T09:14:02Z h a - - - m", Value::Null),
            ("<1>1 - h a - - [a x=\"open m", Value::Null),
            ("<1>1 - h", Value::Null),
        ],
    );
}

#[test]
fn syslog_of_rfc_3164() {
    let parts = "transform(array(parse_syslog(line)), s -> array(date_format(s.timestamp, 'MM-dd HH:mm:ss.S'), \
        s.hostname, s.appname, s.procid, s.message))[0]";
    let time = "06-03 09:14:02.0";
    check(
        parts,
        &[
            (
                "<34>Jun  3 09:14:02 gate su: 'su root' failed",
                json!([time, "gate", "su", null, "'su root' failed"]),
            ),
            ("Jun 03 09:14:02 gate sshd[12]: a: b", json!([time, "gate", "sshd", "12", "a: b"])),
            ("<13>Jun 3 09:14:02 cron[1]: no host", json!([time, null, "cron", "1", "no host"])),
            (
                "Jun  3 09:14:02 ::1 last message repeated",
                json!([time, "::1", null, null, "last message repeated"]),
            ),
            (
                "Jun  3 2020 09:14:02.5 h kernel: [1.5] [A b=\"c\"]",
                json!(["06-03 09:14:02.5", "h", "kernel", null, "[1.5] [A b=\"c\"]"]),
            ),
            ("2024-06-03T10:14:02+0100 h app: m\n", json!([time, "h", "app", null, "m"])),
            ("Jun  3 09:14:02 h CEF:0", json!([time, "h", null, null, "CEF:0"])),
        ],
    );
    let lines =
        ["", "hello", "<34>", "<34>hello", "Jun 31 09:14:02 h a: m", "Jun  3 24:14:02 h a: m", "é é é é"];
    check("parse_syslog(line)", &lines.map(|line| (line, Value::Null)));
}

#[test]
fn a_syslog_time_is_in_the_zone_of_the_session() {
    let sandbox = Sandbox::new();
    let statement = "SELECT unix_timestamp(parse_syslog('Jan  1 1970 02:00:00 h a: m').timestamp)";
    let nodes = [sql("query", &[], statement), show(&["query"])];
    sandbox.write(
        "job.json",
        json!({ "dag": nodes, "settings": { "spark.sql.session.timeZone": "+01:00" } }).to_string(),
    );
    assert_eq!(sandbox.punchline(&["run", "job.json"]).table()[1], "3600");
}

#[test]
fn pairs() {
    check(
        "parse_kv(line)",
        &[
            (
                r#"a=1 b="x \"y\" z=2" c='é f' d= e=u?v=w"#,
                json!({ "a": "1", "b": "x \"y\" z=2", "c": "é f", "d": "", "e": "u?v=w" }),
            ),
            (
                r#"[BLOCK] "a b=c" SYN a=1 a=2 =3 p="C:\tmp" q="open"#,
                json!({ "a": "2", "p": r"C:\tmp", "q": "\"open" }),
            ),
            ("no pairs here", Value::Null),
            ("", Value::Null),
        ],
    );
    check(
        "parse_kv(line, ',;', ':')",
        &[(r#"a: 1 2, b :"x,y";c:d:e"#, json!({ "a": "1 2", "b": "x,y", "c": "d:e" }))],
    );
}

#[test]
fn cef() {
    let event = |name: &str, extensions: Value| {
        json!({ "version": 0, "device_vendor": "Acme", "device_product": "Wall", "device_version": "1.0",
            "signature_id": "7", "name": name, "severity": "High", "extensions": extensions })
    };
    check(
        "parse_cef(line)",
        &[
            (
                r"<13>Jun  3 09:14:02 h CEF:0|Acme|Wall|1.0|7|a\|b\\|High|src=192.0.2.1 msg=x y\=z\n|w  e= url=/?a=b&c=d ",
                event(
                    r"a|b\",
                    json!({ "src": "192.0.2.1", "msg": "x y=z\n|w ", "e": "", "url": "/?a=b&c=d" }),
                ),
            ),
            ("CEF:0|Acme|Wall|1.0|7|n|High|", event("n", json!({}))),
            ("CEF:0|Acme|Wall|1.0|7|n|High", event("n", json!({}))),
            ("CEF:0|Acme|Wall|1.0|7|n|src=192.0.2.1", Value::Null),
            ("CEF:x|Acme|Wall|1.0|7|n|High|", Value::Null),
            ("CEF:0|Acme\\", Value::Null),
        ],
    );
}
