//! Every type arrives exactly, or is refused.

use serde_json::json;

use super::database::*;
use crate::support::*;

/// For each `declared type | literal | Spark type | shown value`: reads it, and copies it to a table
/// of the same types, by a load and then by an upsert. A second row is all NULL.
fn check(database: &Database, cases: &str) {
    let cases: Vec<Vec<&str>> =
        cases.trim().lines().map(|line| line.split('|').map(str::trim).collect()).collect();
    let each = |piece: &dyn Fn(usize, &[&str]) -> String| {
        cases.iter().enumerate().map(|(at, case)| piece(at, case)).collect::<Vec<_>>().join(", ")
    };
    let columns = each(&|at, case| format!("c{at} {}", case[0]));
    database.ask(&format!(
        "CREATE TABLE t (id int, {columns}); CREATE TABLE copy (id int, {columns}); \
         INSERT INTO t VALUES (1, {}); INSERT INTO t (id) VALUES (2)",
        each(&|_, case| case[1].to_owned())
    ));
    let statement =
        format!("SELECT {} FROM db_data ORDER BY id", each(&|at, _| format!("typeof(c{at}), c{at}")));
    let shown = database.select(table("t"), &statement).table();
    let (values, nulls): (Vec<_>, Vec<_>) = (shown[1].split('|').collect(), shown[2].split('|').collect());
    for (at, case) in cases.iter().enumerate() {
        assert_eq!(
            [values[2 * at], values[2 * at + 1], nulls[2 * at + 1]],
            [case[2], case[3], "NULL"],
            "{case:?}"
        );
    }
    for keys in [json!([]), json!(["id"])] {
        let settings = json!({ "dbtable": "copy", "save_mode": "append", "key_columns": keys });
        database
            .sandbox
            .run(&[database.input(table("t")), database.output("out", "db", settings)])
            .succeeds();
        assert_eq!(database.select(table("copy"), &statement).table(), shown);
    }
}

#[test]
fn postgres_types() {
    let Some(database) = Database::new(Product::Postgres) else { return };
    database.ask("CREATE TYPE mood AS ENUM ('calm'); CREATE DOMAIN age AS int CHECK (VALUE > 0)");
    check(
        &database,
        r#"
        boolean | true | boolean | true
        smallint | -32768 | smallint | -32768
        age | 7 | int | 7
        bigint | 9223372036854775807 | bigint | 9223372036854775807
        real | 1.2345678 | float | 1.2345678
        float8 | 'NaN' | double | NaN
        numeric(38,1) | -9999999999999999999999999999999999999.9 | decimal(38,1) | -9999999999999999999999999999999999999.9
        numeric(12,7) | 0.00001 | decimal(12,7) | 0.0000100
        numeric(20,2) | 100000000 | decimal(20,2) | 100000000.00
        numeric(3,-2) | 12300 | decimal(5,0) | 12300
        numeric | 0 | decimal(38,18) | 0.000000000000000000
        numeric(60,3) | 1.5 | decimal(38,3) | 1.500
        varchar(9) | 'é😀' | string | é😀
        char(2) | 'ab' | string | ab
        bytea | '\x00ff' | binary | [00 FF]
        date | '0001-01-01' | date | 0001-01-01
        timestamp | '1969-12-31 23:59:59.999999' | timestamp | 1969-12-31 23:59:59.999999
        timestamptz(3) | '2024-06-01 12:00:00.5+05:30' | timestamp | 2024-06-01 06:30:00.5
        time | '24:00' | string | 24:00:00
        interval | '1 mon 2 days' | string | 1 mon 2 days
        uuid | 'A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11' | string | a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11
        json | '{"b":1, "a":2}' | string | {"b":1, "a":2}
        jsonb | '{"b":1, "a":2}' | string | {"a": 2, "b": 1}
        inet | '10.1.2.3' | string | 10.1.2.3
        bit | B'1' | boolean | true
        bit(3) | B'101' | string | 101
        mood | 'calm' | string | calm
        mood[] | '{calm,NULL}' | array<string> | [calm, NULL]
        int[] | '{1,NULL,3}' | array<int> | [1, NULL, 3]
        varchar(5)[] | '{}' | array<string> | []
        numeric(4,2)[] | '{1.5}' | array<decimal(4,2)> | [1.50]
        timestamp[] | '{2024-01-01 10:00}' | array<timestamp> | [2024-01-01 10:00:00]
        "#,
    );
    for value in
        ["'NaN'::numeric", "1e-39", "1e38", "'infinity'::date", "'-infinity'::timestamp", "'{{1}}'::int[]"]
    {
        database.read(json!({ "query": format!("SELECT {value} AS odd") })).fails(&["column `odd`", "cast"]);
    }
}

#[test]
fn mysql_types() {
    let Some(database) = Database::new(Product::MySql) else { return };
    check(
        &database,
        r#"
        boolean | true | boolean | true
        tinyint unsigned | 255 | int | 255
        mediumint | -8388608 | int | -8388608
        int unsigned | 4294967295 | bigint | 4294967295
        bigint | -9223372036854775808 | bigint | -9223372036854775808
        bigint unsigned | 18446744073709551615 | decimal(20,0) | 18446744073709551615
        float | 1.2345678 | float | 1.2345678
        double | 0.30000000000000004e0 | double | 0.30000000000000004
        decimal(38,10) | -1234567890123456789012345678.0123456789 | decimal(38,10) | -1234567890123456789012345678.0123456789
        decimal(5,0) unsigned | 99999 | decimal(5,0) | 99999
        bit | b'1' | boolean | true
        bit(64) | 18446744073709551615 | decimal(20,0) | 18446744073709551615
        varchar(9) | 'é😀' | string | é😀
        text character set latin1 | 'é' | string | é
        varchar(9) collate utf8mb4_bin | 'a' | string | a
        enum('calm') | 'calm' | string | calm
        json | '{"a": 1}' | string | {"a": 1}
        blob | x'00ff' | binary | [00 FF]
        date | '1000-01-01' | date | 1000-01-01
        datetime(6) | '9999-12-31 23:59:59.999999' | timestamp | 9999-12-31 23:59:59.999999
        timestamp null | '2024-06-01 06:30:00' | timestamp | 2024-06-01 06:30:00
        time | '-838:59:59' | string | -838:59:59
        year | 2024 | int | 2024
        "#,
    );
    database.ask("CREATE TABLE odd (day date, flag boolean); INSERT INTO odd VALUES ('0000-00-00', 2)");
    database.select(table("odd"), "SELECT day FROM db_data").fails(&["column `day`"]);
    database.select(table("odd"), "SELECT flag FROM db_data").fails(&["column `flag`"]);
    let as_number = json!({ "url": format!("{}?tinyInt1isBit=false", database.url), "dbtable": "odd" });
    assert_eq!(database.select(as_number, "SELECT flag FROM db_data").table(), ["flag", "2"]);
}

#[test]
fn sqlite_types() {
    let database = Database::new(Product::Sqlite).unwrap();
    check(
        &database,
        "
        boolean | 1 | boolean | true
        int | 9223372036854775807 | bigint | 9223372036854775807
        real | 0.1 | double | 0.1
        decimal(10,2) | 19.99 | decimal(10,2) | 19.99
        numeric | 2.5 | double | 2.5
        varchar(9) | 'é😀' | string | é😀
        blob | x'00ff' | binary | [00 FF]
        date | '2024-02-29' | date | 2024-02-29
        datetime | '2024-06-01T12:00:00.5+05:30' | timestamp | 2024-06-01 06:30:00.5
        | 7 | bigint | 7
        uuid | 'a-b' | string | a-b
        ",
    );
    let mixed = json!({ "query": "SELECT 1 AS a, 1 AS b UNION ALL SELECT 'x', 1.5" });
    assert_eq!(database.read(mixed).table(), ["a|b", "1|1.0", "x|1.5"]);
    database.ask("CREATE TABLE odd (n int); INSERT INTO odd VALUES (1.5)");
    database.read(table("odd")).fails(&["column `n`"]);
}

#[test]
fn a_new_table_holds_each_of_sparks_types() {
    let statement = "SELECT true AS a, 1Y AS b, 2S AS c, 3 AS d, -9223372036854775807L AS e, 1.5F AS f, 1e-300 AS g, \
        -0.05 AS h, 1234567890123456789012345678.0123456789 AS i, 'é😀' AS j, '' AS k, X'00ff' AS l, \
        DATE '0001-01-01' AS m, TIMESTAMP '2500-06-01 12:00:00.000001' AS n, TIMESTAMP_NTZ '1900-01-01' AS o, NULL AS p";
    let expected = run(&[rows(statement), vec![show(&["rows"])]].concat()).table();
    for database in databases() {
        database.write(statement, table("t")).succeeds();
        assert_eq!(database.read(table("t")).table(), expected);
        database.write("SELECT array(1, NULL) AS a, named_struct('k', 'v') AS s", table("nested")).succeeds();
        let statement = "SELECT replace(lower(string(a)), ' '), get_json_object(s, '$.k') FROM db_data";
        assert_eq!(database.select(table("nested"), statement).table()[1], "[1,null]|v");
    }
}

#[test]
fn times_without_a_zone_are_in_that_of_the_session() {
    for database in servers() {
        let (wall, instant) = match database.product {
            Product::Postgres => ("timestamp", "timestamptz"),
            _ => ("datetime", "timestamp"),
        };
        database.ask(&format!(
            "CREATE TABLE t (w {wall}, i {instant}); INSERT INTO t VALUES ('2024-06-01 12:00', '2024-06-01 12:00')"
        ));
        let in_paris = |settings| database.run_in("Europe/Paris", &[database.input(settings), show(&["db"])]);
        assert_eq!(in_paris(table("t")).table()[1], "2024-06-01 12:00:00|2024-06-01 14:00:00");
        let again = database.output("out", "db", json!({ "dbtable": "t", "save_mode": "append" }));
        database.run_in("Europe/Paris", &[database.input(table("t")), again]).succeeds();
        assert_eq!(database.ask("SELECT count(*) FROM t GROUP BY w, i"), ["2"]);
        for zone in ["Europe/Paris", "-03:00"] {
            let filter = sql("q", &["db"], "SELECT count(*) FROM db_data WHERE w = '2024-06-01 12:00:00'");
            assert_eq!(
                database.run_in(zone, &[database.input(table("t")), filter, show(&["q"])]).table()[1],
                "2"
            );
        }
        database.ask("UPDATE t SET w = '2024-03-31 02:30'");
        in_paris(table("t")).fails(&["column `w`", "preferTimestampNTZ"]);
        assert!(in_paris(json!({ "dbtable": "t", "preferTimestampNTZ": true })).table()[1].contains("02:30"));
    }
}

#[test]
fn a_value_is_never_changed_to_fit_its_column() {
    for database in databases() {
        database.ask("CREATE TABLE t (n int, d decimal(5,2), day date)");
        let append = || json!({ "dbtable": "t", "save_mode": "append" });
        for (value, column) in [
            ("1.5", "n"),
            ("'1.5'", "n"),
            ("'one'", "n"),
            ("1e30", "n"),
            ("DATE '2024-01-01'", "n"),
            ("1.234", "d"),
            ("1000", "d"),
            ("TIMESTAMP '2024-01-01 10:00:00'", "day"),
        ] {
            database
                .write(&format!("SELECT {value} AS {column}"), append())
                .fails(&[&format!("column `{column}`")]);
        }
        database.write("SELECT '12' AS n, 1.25D AS d, '2024-01-01' AS day", append()).succeeds();
        assert_eq!(database.ask("SELECT * FROM t"), ["12|1.25|2024-01-01"]);
        if database.product != Product::Sqlite {
            database.ask("DROP TABLE t; CREATE TABLE t (brief varchar(2), moment timestamp(0))");
            database.write("SELECT 'abc' AS brief", append()).fails(&["too long", "brief"]);
            database
                .write("SELECT TIMESTAMP '2024-01-01 10:00:00.5' AS moment", append())
                .fails(&["`moment`"]);
        }
        if database.product != Product::Postgres {
            database.write("SELECT double('NaN') AS x", table("nan")).fails(&["column `x`", "NaN"]);
        }
    }
}

#[test]
fn a_value_may_be_larger_than_a_packet() {
    for database in databases() {
        // MariaDB takes at most 16 MB by default.
        let count = match database.product {
            Product::MySql => database.ask("SELECT least(2200000, @@max_allowed_packet DIV 10)").remove(0),
            _ => "2200000".to_owned(),
        };
        let (text, bytes) = (format!("repeat('abcdef\u{e9}', {count})"), "unhex(repeat('FF00', 200000))");
        database
            .write(&format!("SELECT {text} AS `b?g`, 1 AS `:n`, {bytes} AS bytes"), table("t"))
            .succeeds();
        let statement = format!("SELECT `b?g` = {text} AND bytes = {bytes} AS same FROM db_data");
        assert_eq!(database.select(table("t"), &statement).table(), ["same", "true"]);
    }
}

#[test]
fn a_column_of_more_than_38_digits_gets_the_scale_that_its_values_need() {
    for database in servers() {
        let wide = if database.product == Product::Postgres { "numeric" } else { "decimal(65,30)" };
        database.ask(&format!(
            "CREATE TABLE t (large {wide}, small {wide}); \
             INSERT INTO t VALUES (NULL, 100000000000), (1234567890123456789012345.5, -0.123456789012345678901234567)"
        ));
        let settings = json!({ "dbtable": "t", "partitionColumn": "small", "numPartitions": 2 });
        let shown = database.select(settings.clone(), "SELECT typeof(max(large)), max(large) FROM db_data");
        assert_eq!(shown.table()[1], "decimal(38,13)|1234567890123456789012345.5000000000000");
        // Each value has a scale that holds it, but none holds both.
        database.select(settings.clone(), "SELECT small FROM db_data").fails(&["`small`", "not exactly"]);
        database.ask("DELETE FROM t WHERE large IS NULL");
        let shown = database.select(settings, "SELECT small = -0.123456789012345678901234567 FROM db_data");
        assert_eq!(shown.table()[1], "true");
    }
    let Some(database) = Database::new(Product::Postgres) else { return };
    let query = json!({ "query": "SELECT avg(n), array[avg(n), NULL] FROM (VALUES (0), (0), (1)) AS t(n)" });
    assert_eq!(database.read(query).table()[1], "0.33333333333333333333|[0.33333333333333333333, NULL]");
}

#[test]
fn sqlite_turns_no_string_into_another_number() {
    let database = Database::new(Product::Sqlite).unwrap();
    database.ask("CREATE TABLE t (code string, amount numeric)");
    let write = |row: &str| {
        database.write(&format!("SELECT {row}"), json!({ "dbtable": "t", "save_mode": "append" }))
    };
    for row in ["'007' AS code", "'1e3' AS code", "'0.12345678901234567890' AS amount"] {
        write(row).fails(&["SQLite would turn a string into a number"]);
    }
    write("'nan' AS code, '1.50' AS amount UNION ALL SELECT '7', '9007199254740993'").succeeds();
    assert_eq!(database.ask("SELECT * FROM t ORDER BY amount"), ["nan|1.5", "7|9007199254740993"]);
}
