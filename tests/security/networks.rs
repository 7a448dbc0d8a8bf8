//! `cidr_contains`, alone and as the condition of a join.

use serde_json::{Value, json};

use super::values;
use crate::support::*;

#[test]
fn a_network_holds_its_addresses() {
    let cases = [
        ("10.0.0.0/8 10.255.255.255", json!(true)),
        ("10.0.0.0/8 11.0.0.0", json!(false)),
        ("10.1.2.3/255.0.0.0 10.0.0.0", json!(true)),
        ("0.0.0.0/0 255.255.255.255", json!(true)),
        ("10.0.0.1 10.0.0.1", json!(true)),
        ("10.0.0.0/8 ::ffff:10.0.0.1", json!(true)),
        ("0.0.0.0/0 ::1", json!(false)),
        ("::/0 10.0.0.1", json!(false)),
        ("2001:DB8::/32 2001:db8:ffff::1", json!(true)),
        ("fe80::/10 fe80::1%eth0", json!(true)),
        ("10.0.0.0/33 10.0.0.1", Value::Null),
        ("10.0.0.0/ 10.0.0.1", Value::Null),
        ("10.0.0.0/8 010.0.0.1", Value::Null),
        ("10.0.0.0/8 10.0.0", Value::Null),
        ("10.0.0.0/8 10.0.0.1/32", Value::Null),
        ("10.0.0.0/8", Value::Null),
    ];
    let (lines, expected): (Vec<_>, Vec<_>) = cases.into_iter().unzip();
    assert_eq!(
        values("cidr_contains(split(line, ' ')[0], split(line, ' ')[1])", &lines, json!({})),
        expected
    );
}

/// Two files of addresses and two of networks, which overlap, repeat, and are sometimes no network.
fn inputs(sandbox: &Sandbox) -> [Value; 2] {
    let address = |n: u32| match n % 9 {
        0 => Value::Null,
        1 => "nonsense".into(),
        2 | 3 => format!("2001:db8:{}::{}", n % 4, n % 5).into(),
        4 => format!("::ffff:10.{}.0.{}", n % 4, n % 5).into(),
        _ => format!("{}.{}.0.{}", 10 + n % 7 / 5, n % 4, n % 5).into(),
    };
    let tenant = |n: u32| (!n.is_multiple_of(7)).then_some(n % 3);
    for part in 0..2 {
        let addresses = (0..60)
            .map(|n| n * 2 + part)
            .map(|n| json!({ "id": n, "ip": address(n), "other": address(n * 5 + 3), "tenant": tenant(n) }));
        let networks = (0..20).map(|n| n * 2 + part).map(|n| {
            let cidr = address(n + 3)
                .as_str()
                .map(|first| format!("{first}/{}", [8, 16, 30, 32, 48, 127, 32][n as usize % 7]));
            json!({ "net": n, "cidr": cidr, "tenant": tenant(n) })
        });
        sandbox.write(&format!("a/{part}.json"), addresses.map(|row| format!("{row}\n")).collect::<String>());
        sandbox.write(&format!("n/{part}.json"), networks.map(|row| format!("{row}\n")).collect::<String>());
    }
    ["a", "n"].map(|name| node("file_input", name, &[], json!({ "path": name, "format": "json" })))
}

#[test]
fn every_kind_of_join_is_a_lookup_and_gives_what_trying_every_pair_does() {
    let sandbox = Sandbox::new();
    let inputs = inputs(&sandbox);
    let mut forms = vec!["SELECT id, net FROM a_data a, n_data n WHERE {}".to_owned()];
    for (own, left, right) in [("id", "a_data a", "n_data n"), ("net", "n_data n", "a_data a")] {
        forms.extend(
            ["INNER", "LEFT", "RIGHT", "FULL"]
                .map(|kind| format!("SELECT id, net FROM {left} {kind} JOIN {right} ON {{}}")),
        );
        forms.extend(
            ["SEMI", "ANTI"]
                .map(|kind| format!("SELECT {own}, 0 FROM {left} LEFT {kind} JOIN {right} ON {{}}")),
        );
        let exists = format!("EXISTS (SELECT 1 FROM {right} WHERE {{}})");
        forms.extend(
            ["", "NOT", "tenant = 1 OR"]
                .map(|test| format!("SELECT {own}, 0 FROM {left} WHERE {test} {exists}")),
        );
    }
    for condition in [
        "cidr_contains(cidr, ip)",
        "id % 4 <> net % 3 AND cidr_contains(trim(cidr), lower(ip)) IS TRUE AND net > 3",
        "a.tenant = n.tenant AND cidr_contains(cidr, ip)",
        "cidr_contains(cidr, ip) OR cidr_contains(cidr, other)",
        "cidr_contains(cidr, ip) AND id > net OR cidr_contains(cidr, other)",
    ] {
        let run = |condition: &str| {
            let parts = forms
                .iter()
                .enumerate()
                .map(|(at, form)| format!("SELECT {at}, * FROM ({})", form.replace("{}", condition)));
            let query = sql("query", &["a", "n"], &parts.collect::<Vec<_>>().join(" UNION ALL "));
            let outcome = sandbox.run_with(&[&inputs[..], &[query, show(&["query"])]].concat(), &["-vv"]);
            let mut rows = outcome.table();
            rows.sort();
            (rows, outcome.stderr.matches("PrefixJoinExec").count())
        };
        let (found, lookups) = run(condition);
        let (expected, none) = run(&format!("if({condition}, 1, 0) + hash(id, net) % 1 > 0"));
        assert_eq!((lookups, none), (forms.len(), 0), "{condition}");
        assert!(expected.len() > 1000);
        assert_eq!(found, expected, "{condition}");
    }
}

#[test]
fn a_join_may_give_many_batches_or_none() {
    let tables = "WITH a AS (SELECT concat('10.0.', id DIV 250, '.', id % 250) ip FROM range(20000)), \
        n AS (SELECT id, IF(id < 3, '10.0.0.0/8', IF(id < 10000, '10.0.0.0', '11.0.0.0/8')) cidr FROM range(30000))";
    for (query, expected) in [
        ("SELECT count(*), count(ip) FROM a FULL JOIN n ON cidr_contains(cidr, ip)", "89997|69997"),
        ("SELECT count(*) FROM a JOIN n ON id < 3 AND cidr_contains(cidr, url_decode(ip))", "60000"),
        ("SELECT count(*) FROM n LEFT SEMI JOIN a ON cidr_contains(cidr, ip)", "10000"),
        ("SELECT count(*) FROM a LEFT JOIN n ON cidr_contains(cidr, ip) AND hash(id) = 0", "20000"),
        ("SELECT count(*) FROM (SELECT * FROM a JOIN n ON cidr_contains(cidr, ip) LIMIT 5)", "5"),
        ("SELECT sum((SELECT max(id) FROM n WHERE cidr_contains(cidr, ip))) FROM a", "49997"),
    ] {
        let outcome = Sandbox::new()
            .run_with(&[sql("query", &[], &format!("{tables} {query}")), show(&["query"])], &["-vv"]);
        assert_eq!(outcome.says(&["PrefixJoinExec"]).table()[1], expected, "{query}");
    }
}
