//! Table functions.

use super::*;

const LINES: &str = "(VALUES (1, 'to be'), (2, ''), (3, NULL), (4, 'or') t(id, line))";

#[test]
fn lateral_view_gives_a_row_for_each_element() {
    let statement = format!("SELECT id, w.* FROM {LINES} LATERAL VIEW Words(line) w");
    assert_eq!(select(&statement).table(), ["id|position|word", "1|1|to", "1|2|be", "4|1|or"]);
    let statement = format!("SELECT id, n, text FROM {LINES} LATERAL VIEW OUTER Words(line) w AS n, text");
    assert_eq!(rows(&statement), ["1|1|to", "1|2|be", "2|NULL|NULL", "3|NULL|NULL", "4|1|or"]);
}

#[test]
fn it_stands_wherever_explode_can() {
    assert_eq!(select("SELECT UpTo(2L)").table(), ["col", "1", "2"]);
    assert_eq!(rows("SELECT * FROM Words('a b')"), ["1|a", "2|b"]);
    assert_eq!(rows("SELECT * FROM range(3), LATERAL UpTo(id)"), ["1|1", "2|1", "2|2"]);
    assert_eq!(
        rows("SELECT count(*), sum(col) FROM range(20000) LATERAL VIEW UpTo(id % 4) t"),
        ["30000|50000"]
    );
    select("SELECT 1 + UpTo(2)").fails(&["`UpTo` gives rows, so it cannot stand here"]);
    select("SELECT 1 FROM range(1) LATERAL VIEW Parse('1') t").fails(&["only a generator"]);
}

#[test]
fn schema_ddl_names_and_widens_its_columns() {
    let typed = |call: &str, ddl: &str| select_with(&format!("SELECT {call}"), json!(ddl), &[]);
    for ddl in ["n DOUBLE, w STRING", "STRUCT<n: DOUBLE, w: STRING>", "ARRAY<STRUCT<n: DOUBLE, w: STRING>>"] {
        assert_eq!(typed("Words('a')", ddl).table(), ["n|w", "1.0|a"]);
    }
    assert_eq!(typed("UpTo(1)", "n DOUBLE").table(), ["n", "1.0"]);
    assert_eq!(typed("UpTo(1)", "DOUBLE").table(), ["col", "1.0"]);
    assert_eq!(typed("UpTo(1)", "ARRAY<DOUBLE>").table(), ["col", "1.0"]);
    typed("Words('a')", "word STRING").fails(&["struct<position:int,word:string>", "struct<word:string>"]);
}
