//! The faults of SQL: all that are certain, and none that only follow from another.

use serde_json::{Value, json};

use super::each;
use crate::support::*;

/// Checks each statement in a node of its own. Its faults must have the words given, one each.
#[track_caller]
fn assert_faults(cases: &[(&str, &[&str])]) {
    let rows =
        json!([{ "name": "a", "size": 1, "tags": ["x"], "host": { "ip": "1" }, "time": "2024-01-01" }]);
    let mut nodes = vec![generator("g", rows), node("elastic_input", "e", &[], json!({ "index": "a" }))];
    for (at, (statements, _)) in cases.iter().enumerate() {
        let named = statements.split("; ").zip(["t", "u"]);
        let list: Vec<Value> =
            named.map(|(text, name)| json!({ "output_table_name": name, "statement": text })).collect();
        let mut node = node("sql", &format!("q{at}"), &["g", "e"], json!({ "statement_list": list }));
        node["publish"] = json!([]);
        nodes.push(node);
    }
    let faults = &Sandbox::new().findings(&nodes, &[])["faults"];
    let (components, messages) = (each(faults, "component"), each(faults, "message"));
    let wrong = cases.iter().enumerate().filter_map(|(at, (statements, words))| {
        let own = components.iter().zip(&messages).filter(|(component, _)| **component == format!("q{at}"));
        let own: Vec<_> = own.map(|(_, message)| message).collect();
        let fits =
            own.len() == words.len() && own.iter().zip(*words).all(|(message, word)| message.contains(word));
        (!fits).then(|| format!("{statements}\n  {own:?}\n"))
    });
    assert_eq!(wrong.collect::<String>(), "");
}

#[test]
fn no_fault_hides_another() {
    assert_faults(&[
        ("SELECT nme, sze FROM g_data WHERE tgs IS NULL ORDER BY hst", &["`nme`", "`sze`", "`tgs`", "`hst`"]),
        ("SELECT lowr(nme), host.pi FROM g_data", &["`lowr`", "`nme`", "`pi`"]),
        ("SELECT nme FROM g_dta", &["`nme`", "`g_dta`"]),
        ("SELECT name, sum(sze) FROM g_data", &["`name` is neither", "`sze`"]),
        ("SELECT name FROM g_data WHERE size ORDER BY 2 LIMIT -1", &["boolean", "position", "LIMIT"]),
        ("SELECT nme FROM g_data WHERE count(sze) > 1", &["`nme`", "aggregate", "`sze`"]),
        ("SELECT nme FROM g_data UNION SELECT name, sze FROM g_data", &["`nme`", "1 and 2", "`sze`"]),
        (
            "WITH w AS (SELECT nme, size FROM g_data) SELECT lowr(size), other FROM w",
            &["`nme`", "`lowr`", "`other`"],
        ),
        (
            "SELECT a.nme FROM g_data a JOIN g_data b ON a.sze = b.size WHERE name = ''",
            &["nme", "sze", "ambiguous"],
        ),
        ("SELEC nme FORM g_data WHER sze > 1", &["`SELEC`", "`nme`", "`FORM`", "`WHER`", "`sze`"]),
        ("SELECT name,, sze FROM g_data", &["syntax", "`sze`"]),
        ("SELECT nme, size FROM g_data; SELECT sze FROM t", &["`nme`", "`sze`"]),
        ("SELECT ) FROM g_data; SELECT a, lowr(b) FROM t", &["syntax", "`lowr`"]),
        ("SELECT tag, nme FROM g_data LATERAL VIEW explod(tags) v AS tag", &["`nme`", "`explod`"]),
        ("SELECT name, count(*) FROM g_data GROUP BY name HAVING sum(sze) > 1 AND foo", &["`sze`", "`foo`"]),
    ]);
}

#[test]
fn no_fault_follows_from_another() {
    assert_faults(&[
        ("SELECT name, count(*) FROM g_data GROUP BY nme", &["`nme`"]),
        ("SELECT cont(*) AS n FROM g_data ORDER BY count(*)", &["`cont`"]),
        ("SELECT explode(tgs) AS tag FROM g_data; SELECT upper(tag) FROM t", &["`tgs`"]),
        ("SELECT explod(tags) FROM g_data; SELECT col FROM t", &["`explod`"]),
        ("SELECT nme FROM g_data; SELECT name FROM t", &["`nme`"]),
        ("SELECT host.pi FROM g_data; SELECT ip FROM t", &["`pi`"]),
        ("SELECT hst AS h FROM g_data; SELECT h.ip, size(h), h.* FROM t", &["`hst`"]),
        ("SELECT sum(sze) FROM g_data; SELECT `sum(size)` FROM t", &["`sze`"]),
        ("SELECT window.start, count(*) FROM g_data GROUP BY window(tme, '1 minute')", &["`tme`"]),
        ("SELECT DISTINCT g.nme FROM g_data g ORDER BY g.name", &["nme"]),
        ("SELECT name FROM g_data WHERE size IN (SELECT sze FROM g_data)", &["`sze`"]),
        ("SELECT x, y.z FROM other JOIN another USING (id)", &["`other`", "`another`"]),
        ("SELECT name FROM g_data GROUP BY 3", &["position"]),
        ("WITH w AS (SELECT nme AS n FROM g_data) SELECT * FROM w, w AS v", &["`nme`"]),
    ]);
}

#[test]
fn what_is_certain_is_found_without_the_columns() {
    assert_faults(&[
        ("SELECT lowr(a), substring(b) FROM e_data", &["`lowr`", "argument(s)"]),
        ("SELECT a, b.c AS d FROM e_data; SELECT a, d.x, c FROM t", &["`c`"]),
        ("SELECT e.a, g.nme, other FROM e_data e JOIN g_data g ON e.a = g.name", &["nme"]),
        ("SELECT a FROM e_data WHERE max(b) > 1", &["aggregate"]),
    ]);
}

#[test]
fn what_may_be_right_is_no_fault() {
    let statements = [
        "SELECT * FROM e_data ORDER BY 7; SELECT a.b.c, d[0], e.* FROM t",
        "SELECT sum(x) AS x, avg(x) AS y, user.id FROM e_data GROUP BY user.id HAVING y > 1",
        "SELECT * FROM e_data UNION ALL SELECT 1, 2, 3",
        "SELECT explode(a), inline(b) FROM e_data; SELECT anything FROM t",
        "SELECT k, v FROM e_data LATERAL VIEW explode(m) m AS k, v",
        "SELECT transform(a, x -> x.y + 1), to_json(struct(*)) FROM e_data",
        "SELECT name FROM g_data WHERE EXISTS (SELECT 1 FROM e_data WHERE size.x = name)",
        "SELECT row_number() OVER (PARTITION BY a ORDER BY b) FROM e_data NATURAL JOIN g_data",
        "SELECT * FROM e_data PIVOT (sum(a) FOR b IN ('x', 'y')); SELECT x FROM t",
        "SELECT CAST(a AS INT) FROM e_data; SELECT a + 1 FROM t",
        "SELECT a, a FROM e_data ORDER BY a",
    ];
    assert_faults(&statements.map(|statement| (statement, &[][..])));
}
