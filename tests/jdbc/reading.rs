//! What is pushed to the database, and how rows are shared among connections.

use serde_json::json;

use super::database::*;
use crate::support::*;

#[test]
fn filters_mean_what_they_do_in_spark_whatever_the_collation() {
    for database in databases() {
        let collation = match database.product {
            Product::Postgres => {
                database.ask("CREATE COLLATION loose (provider = icu, locale = 'und-u-ks-level1', deterministic = false)");
                "COLLATE loose"
            }
            Product::MySql => "CHARACTER SET latin1 COLLATE latin1_swedish_ci",
            Product::Sqlite => "COLLATE NOCASE",
        };
        database.ask(&format!(
            "CREATE TABLE t (id int, s varchar(9) {collation}, d decimal(5,2), day date); INSERT INTO t VALUES \
             (1, 'a', 1.5, '2024-01-01'), (2, 'A', 2, '2024-01-02'), (3, 'a ', NULL, NULL), (4, 'B', -1, NULL), \
             (5, NULL, 0, NULL), (6, 'é', 0, NULL), (7, 'x''y', 0, NULL)"
        ));
        for (filter, ids) in [
            ("s = 'a'", "1"),
            ("s <> 'a'", "2 3 4 6 7"),
            ("s NOT IN ('a', 'b', 'e', 'f')", "2 3 4 6 7"),
            ("s IN ('A', \"x'y\", 'e', '\\\\')", "2 7"),
            ("s < 'a'", "2 4"),
            ("s = '😀' OR s = 'é'", "6"),
            ("NOT (s = 'a' OR id > 2)", "2"),
            ("s LIKE 'a%' OR id = 5", "1 3 5"),
            ("s IS NULL OR d > 1.501", "2 5"),
            ("id > 1.5 AND id < 5000000000 AND day >= '2024-01-01'", "2"),
            ("id NOT IN (1, 2, 3, NULL) OR d IS NULL", "3"),
        ] {
            let shown =
                database.select(table("t"), &format!("SELECT id FROM db_data WHERE {filter} ORDER BY id"));
            assert_eq!(shown.table()[1..].join(" "), ids, "{filter}");
        }
        let first = database.select(table("t"), "SELECT id FROM db_data WHERE s = 'A' LIMIT 1");
        assert_eq!(first.table(), ["id", "2"]);
    }
}

#[test]
fn columns_filters_and_limits_reach_the_database() {
    for database in databases() {
        database.write("SELECT id, 'x' AS unread FROM range(1000)", table("t")).succeeds();
        let filtered =
            database.select(table("t"), "SELECT id FROM db_data WHERE id >= 998").says(&[">= 998"]);
        assert_eq!(filtered.table(), ["id", "998", "999"]);
        assert!(!filtered.stderr.contains("unread"));
        assert_eq!(
            database.select(table("t"), "SELECT id FROM db_data LIMIT 3").says(&["LIMIT 3"]).table().len(),
            4
        );
        assert_eq!(
            database.select(table("t"), "SELECT count(*) FROM db_data").says(&["count(*)"]).table()[1],
            "1000"
        );
        for settings in [
            json!({ "query": "SELECT max(id) AS most FROM t; " }),
            json!({ "query": "SELECT max(id) AS most FROM t -- the last" }),
            table("(SELECT max(id) AS most FROM t) AS m"),
            table("(SELECT max(id) AS most FROM t)"),
        ] {
            assert_eq!(database.read(settings).table(), ["most", "999"]);
        }
    }
}

#[test]
fn partitions_hold_each_row_once() {
    let statement = "SELECT id, nullif(id % 100 - 50, 7) AS k, date_add(DATE '2024-01-01', int(nullif(id % 90, 3))) AS day, \
        timestamp_seconds(id * 1000) AS moment, id / 7 AS part, int(NULL) AS nothing, 'x' AS word, \
        CAST(id AS decimal(30,2)) AS exact, \
        if(id % 2 = 0, 9223372036854775807L, -9223372036854775807L) AS wide FROM range(10000)";
    for database in databases() {
        database.write(statement, table("t")).succeeds();
        let cut = |column: &str| json!({ "dbtable": "t", "partitionColumn": column, "numPartitions": "4" });
        let mut bounded = cut("k");
        (bounded["lowerBound"], bounded["upperBound"]) = (json!(0), json!("10"));
        for settings in
            ["K", "day", "moment", "part", "nothing", "wide"].map(cut).into_iter().chain([bounded])
        {
            let shown = database.select(settings, "SELECT count(*), sum(id) FROM db_data");
            assert_eq!(shown.table()[1], "10000|49995000");
        }
        let mut as_text = cut("exact");
        (as_text["lowerBound"], as_text["upperBound"]) = (json!(0), json!(200));
        assert_eq!(database.select(as_text, "SELECT count(*) FROM db_data").table()[1], "10000");
        database.read(cut("word")).fails(&["partitionColumn", "`word`"]);
        database.read(cut("momant")).fails(&["partitionColumn", "`moment`"]);
    }
}

#[test]
fn the_partitions_of_postgres_share_a_snapshot() {
    let Some(database) = Database::new(Product::Postgres) else { return };
    let query = "SELECT id, pg_backend_pid() AS connection, current_setting('transaction_isolation') AS isolation, \
        pg_current_snapshot()::text AS snapshot FROM generate_series(1, 100) AS id";
    let mut job = database.sandbox.job(&[
        database.input(json!({ "query": query, "partitionColumn": "id", "numPartitions": 8 })),
        sql(
            "q",
            &["db"],
            "SELECT count(DISTINCT connection), count(DISTINCT snapshot), max(isolation) FROM db_data",
        ),
        show(&["q"]),
    ]);
    let mut running = job.spawn().unwrap();
    // Each of these makes later snapshots differ.
    while running.try_wait().unwrap().is_none() {
        database.ask("SELECT pg_current_xact_id()");
    }
    assert_eq!(Outcome::from(running.wait_with_output().unwrap()).table()[1], "8|1|repeatable read");
}

#[test]
fn what_is_missing_is_named() {
    for database in databases() {
        database.ask("CREATE TABLE t (id int)");
        database.read(table("absent")).fails(&["dbtable", "absent"]);
        database.read(json!({ "query": "SELECT absent FROM t" })).fails(&["query", "absent"]);
        database.read(json!({ "query": "SELECT 1; DROP TABLE t" })).fails(&["query"]);
        database.read(json!({})).fails(&["exactly one of `dbtable` and `query`"]);
        assert_eq!(database.read(table("t")).table(), ["id"]);
    }
}

#[test]
fn reading_creates_no_sqlite_file() {
    let database = Database::new(Product::Sqlite).unwrap();
    database.read(table("t")).fails(&["test.db", "no such file"]);
    assert_eq!(database.sandbox.files(""), ["job.json"]);
}

#[test]
fn the_example_copies_the_orders_that_its_page_says() {
    let sandbox = Sandbox::new();
    sandbox.punchline(&["run", repository("punchlines/copy_database.hjson").to_str().unwrap()]).succeeds();
    let copy = json!({ "url": "jdbc:sqlite:out/warehouse.db", "dbtable": "shipped" });
    for input in [
        node("jdbc_input", "i", &[], copy),
        node("file_input", "i", &[], json!({ "path": "out/shipped.parquet" })),
    ] {
        let totals = sql("q", &["i"], "SELECT count(*), sum(total) FROM i_data");
        assert_eq!(sandbox.run(&[input, totals, show(&["q"])]).table()[1], "5|645.14");
    }
}

#[test]
fn a_query_keeps_its_order() {
    for database in databases() {
        database.ask("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1), (2), (3)");
        for settings in [
            json!({ "query": "SELECT id FROM t ORDER BY id DESC -- newest first" }),
            json!({ "query": "SELECT id FROM t ORDER BY id DESC LIMIT 3" }),
            json!({ "dbtable": "(SELECT id FROM t ORDER BY id DESC) AS newest" }),
        ] {
            assert_eq!(database.select(settings, "SELECT id FROM db_data LIMIT 2").table(), ["id", "3", "2"]);
        }
    }
}
