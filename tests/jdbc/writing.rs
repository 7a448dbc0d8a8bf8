//! Save modes, upserts and mappings, and that a failure changes nothing.

use serde_json::{Value, json};

use super::database::*;
use crate::support::*;

const ALL: &str = "SELECT * FROM t ORDER BY 1";

fn mode(save_mode: &str) -> Value {
    json!({ "dbtable": "t", "save_mode": save_mode })
}

fn truncating() -> Value {
    json!({ "dbtable": "t", "save_mode": "overwrite", "truncate": true })
}

#[test]
fn each_save_mode_creates_a_table_and_treats_an_old_one_in_its_way() {
    for database in databases() {
        for name in ["error_if_exists", "append", "overwrite", "ignore"] {
            database.ask("DROP TABLE IF EXISTS t");
            database.write("SELECT 1 AS id", mode(name)).succeeds();
            assert_eq!(database.ask(ALL), ["1"]);
        }
        database.write("SELECT 2 AS id", table("t")).fails(&["`t` already exists", "save_mode"]);
        database.write("SELECT 3 AS other", mode("ignore")).succeeds().says(&["ignore"]);
        database.write("SELECT 4 AS ID", mode("append")).succeeds();
        assert_eq!(database.ask(ALL), ["1", "4"]);
        database.write("SELECT 'new' AS shape, 5 AS id", mode("overwrite")).succeeds();
        assert_eq!(database.ask(ALL), ["new|5"]);
        database.write("SELECT 6 AS id", truncating()).succeeds();
        assert_eq!((database.ask(ALL), database.tables()), (vec!["NULL|6".to_owned()], vec!["t".to_owned()]));
    }
}

#[test]
fn the_last_row_of_a_key_wins() {
    for database in databases() {
        database.ask(
            "CREATE TABLE t (a int, b varchar(9), v int, kept int DEFAULT 0, PRIMARY KEY (a, b)); \
             INSERT INTO t VALUES (1, 'x', 10, 7), (2, 'x', 20, 8)",
        );
        let statement =
            "SELECT * FROM VALUES (1, 'x', 11), (3, 'y', 30), (1, 'x', 12), (3, 'y', 31) AS v(a, b, v)";
        let upsert = |name: &str| json!({ "dbtable": name, "key_columns": ["a", "b"] });
        for _ in 0..2 {
            database.write(statement, upsert("t")).succeeds();
            assert_eq!(database.ask(ALL), ["1|x|12|7", "2|x|20|8", "3|y|31|0"]);
        }
        database.write("SELECT 1 AS a, string(NULL) AS b", upsert("t")).fails(&["`b`", "NULL"]);
        database.write("SELECT 1 AS a", upsert("t")).fails(&["key_columns", "`b`"]);
        database.write(statement, upsert("fresh")).succeeds();
        database.write("SELECT * FROM VALUES (1, 'x'), (1, 'X') AS v(a, b)", upsert("fresh")).succeeds();
        assert_eq!(database.ask("SELECT * FROM fresh ORDER BY a, b"), ["1|X|NULL", "1|x|12", "3|y|31"]);
    }
}

#[test]
fn columns_match_by_mapping_and_then_by_name() {
    for database in databases() {
        database.ask("CREATE TABLE t (id int, label varchar(9), extra int DEFAULT 9)");
        let mapped = |mapping| json!({ "dbtable": "t", "save_mode": "append", "mapping": mapping });
        let statement = "SELECT 'one' AS name, 1 AS id";
        database.write(statement, mapped(json!({}))).fails(&["no column `name`", "mapping"]);
        database.write(statement, mapped(json!({ "nmae": "label" }))).fails(&["mapping", "`nmae`"]);
        database.write(statement, mapped(json!({ "name": "ID" }))).fails(&["two columns"]);
        database.write(statement, mapped(json!({ "name": "label" }))).succeeds();
        assert_eq!(database.ask(ALL), ["1|one|9"]);
    }
}

#[test]
fn a_failed_run_leaves_the_old_table() {
    let failing = "SELECT if(id < 30000, id, raise_error('late')) AS id FROM range(30001)";
    for database in databases() {
        database.write(failing, mode("overwrite")).fails(&["late"]);
        assert_eq!(database.sandbox.files(""), ["job.json"]);
        database.ask("CREATE TABLE t (id bigint PRIMARY KEY); INSERT INTO t VALUES (-1)");
        for settings in [mode("overwrite"), mode("append"), truncating()] {
            database.write(failing, settings.clone()).fails(&["late"]);
            let elsewhere =
                [sql("bad", &["rows"], failing), show(&["bad"]), database.output("out", "rows", settings)];
            database.sandbox.run(&[rows("SELECT 5 AS id"), elsewhere.to_vec()].concat()).fails(&["late"]);
        }
        let both =
            [database.output("first", "rows", table("other")), database.output("out", "rows", truncating())];
        database
            .sandbox
            .run(&[rows("SELECT 1 AS id FROM range(2)"), both.to_vec()].concat())
            .fails(&["says"]);
        assert_eq!((database.ask(ALL), database.tables()), (vec!["-1".to_owned()], vec!["t".to_owned()]));
    }
}

#[test]
fn a_table_can_be_read_and_written_in_one_run() {
    for database in databases() {
        database.write("SELECT id FROM range(40000)", table("t")).succeeds();
        for (settings, limit, expected) in [
            (mode("append"), 40000, "80000"),
            (truncating(), 70000, "70000"),
            (mode("overwrite"), 60000, "60000"),
            (mode("overwrite"), 5, "5"),
        ] {
            let nodes = [
                database.input(json!({ "dbtable": "t", "partitionColumn": "id", "numPartitions": 3 })),
                sql(
                    "q",
                    &["db"],
                    &format!("SELECT id + 1 AS id FROM db_data WHERE id % 1 = 0 LIMIT {limit}"),
                ),
                database.output("out", "q", settings),
                database.output("copy", "q", json!({ "dbtable": "copy", "save_mode": "overwrite" })),
            ];
            database.sandbox.run(&nodes).succeeds();
            assert_eq!(database.ask("SELECT count(*) FROM t"), [expected]);
            assert_eq!(database.ask("SELECT count(*) FROM copy"), [limit.to_string()]);
        }
    }
}

#[test]
fn a_repeated_attempt_writes_its_rows_once() {
    let lines: String = (0..60000).map(|id| format!("{{\"id\": {id}, \"pad\": \"{:0100}\"}}\n", 0)).collect();
    for database in databases() {
        database.sandbox.write("in.json", lines.clone() + "{\"id\": 0.5}\n");
        database.ask("CREATE TABLE t (id double precision PRIMARY KEY)");
        let nodes = [
            node("file_input", "in", &[], json!({ "path": "in.json" })),
            sql("q", &["in"], "SELECT id FROM in_data"),
            database.output("old", "q", mode("append")),
            database.output("new", "q", table("u")),
        ];
        database.sandbox.run_with(&nodes, &["-v"]).succeeds().says(&["running again"]);
        assert_eq!(database.ask("SELECT count(*) FROM t UNION ALL SELECT count(*) FROM u"), ["60001"; 2]);
        assert_eq!(database.tables(), ["t", "u"]);
    }
}

#[test]
fn a_skipped_dataset_empties_no_table() {
    for database in databases() {
        database.ask("CREATE TABLE nothing_yet (id int); CREATE TABLE t (id int); INSERT INTO t VALUES (1)");
        let nodes = [
            database.input(table("nothing_yet")),
            sql("q", &["db"], "SELECT * FROM db_data"),
            database.output("out", "q", mode("overwrite")),
        ];
        database.sandbox.run(&nodes).succeeds();
        assert_eq!((database.ask(ALL), database.tables().len()), (vec!["1".to_owned()], 2));
    }
}

#[test]
fn an_overwrite_harms_no_other_table() {
    for database in databases() {
        database.ask(
            "CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1); CREATE VIEW v AS SELECT * FROM t; \
             CREATE TABLE child (id int, FOREIGN KEY (id) REFERENCES t (id) ON DELETE CASCADE)",
        );
        for settings in [mode("overwrite"), truncating()] {
            database.write("SELECT 2 AS id", settings).fails(&["foreign key of `child`"]);
        }
        database
            .write("SELECT 2 AS id", json!({ "dbtable": "v", "save_mode": "overwrite" }))
            .fails(&["is a view"]);
        if database.product == Product::MySql {
            database.ask("DROP TABLE child; ALTER TABLE t ENGINE = MyISAM");
            database.write("SELECT 2 AS id", mode("append")).fails(&["MyISAM", "transactions"]);
        }
    }
}

#[test]
fn names_and_values_are_never_sql() {
    let (name, text) = (r#"a"b`c'd\; DROP TABLE t; --"#, r#"'); DROP TABLE t; -- \' " ` %s ? $1 \"#);
    for database in databases() {
        database.ask("CREATE TABLE t (id int)");
        let settings =
            json!({ "dbtable": name, "mapping": { "v": name, "k": "select" }, "key_columns": name });
        for _ in 0..2 {
            let nodes = [
                generator("g", json!([{ "v": text, "k": 1 }])),
                database.output("out", "g", settings.clone()),
            ];
            database.sandbox.run(&nodes).succeeds();
        }
        let escaped = text.replace('\\', "\\\\").replace('\'', "\\'");
        let statement =
            format!("SELECT `{0}`, `select` FROM db_data WHERE `{0}` = '{escaped}'", name.replace('`', "``"));
        assert_eq!(database.select(table(name), &statement).table()[1..], [format!("{text}|1")]);
        database.write("SELECT 1 AS id", table("\"v1.2\"")).succeeds();
        assert_eq!(database.tables(), [name, "t", "v1.2"]);
    }
}

#[test]
fn postgres_folds_bare_names_and_cuts_none_short() {
    let Some(database) = Database::new(Product::Postgres) else { return };
    database.ask("CREATE SCHEMA sales");
    for _ in 0..2 {
        database
            .write("SELECT 1 AS Id", json!({ "dbtable": "Sales.Orders", "save_mode": "overwrite" }))
            .succeeds();
    }
    assert_eq!(database.ask("SELECT \"Id\" FROM sales.orders"), ["1"]);
    let in_schema = json!({ "url": format!("{}?currentSchema=sales", database.url), "dbtable": "orders" });
    assert_eq!(database.read(in_schema).table(), ["Id", "1"]);
    database.write(&format!("SELECT 1 AS {}", "n".repeat(64)), table("t")).fails(&["63 bytes"]);
}

#[test]
fn keys_that_differ_only_at_their_end_are_different_keys() {
    for database in databases() {
        database.ask("CREATE TABLE t (url text, n int)");
        let statement = "SELECT repeat('x', 2000) || (id % 3) AS url, id AS n FROM range(4)";
        database.write(statement, json!({ "dbtable": "t", "key_columns": ["url"] })).succeeds();
        assert_eq!(database.ask("SELECT n FROM t ORDER BY n"), ["1", "2", "3"]);
    }
}

#[test]
fn an_upsert_takes_a_key_that_postgres_would_number_itself() {
    let Some(database) = Database::new(Product::Postgres) else { return };
    database.ask("CREATE TABLE t (id int GENERATED ALWAYS AS IDENTITY, n int); INSERT INTO t (n) VALUES (0)");
    database
        .write("SELECT id, 5 AS n FROM range(1, 3)", json!({ "dbtable": "t", "key_columns": ["id"] }))
        .succeeds();
    assert_eq!(database.ask("SELECT * FROM t ORDER BY id"), ["1|5", "2|5"]);
}
