//! Scalar functions: their types, their NULLs, and when they are called.

use super::*;

#[test]
fn null_gives_null_unless_the_parameter_is_an_option() {
    let statement = "SELECT Repeat(s, n), OrElse(s, 'none') FROM VALUES ('ab', 2), (NULL, 1), ('c', NULL), ('d', -1) t(s, n)";
    let expected = ["Repeat(s, n)|OrElse(s, none)", "abab|ab", "NULL|none", "NULL|c", "NULL|d"];
    assert_eq!(select(statement).table(), expected);
    assert_eq!(rows("SELECT Repeat(NULL, NULL), OrElse(NULL, 'x'), Total(NULL)"), ["NULL|x|NULL"]);
}

#[test]
fn arguments_get_the_implicit_casts_of_spark() {
    let statement = "SELECT Repeat(id, id), Repeat(1.5, '2'), Repeat('x', 4294967298), Total(array(id, 4L)),
        Tomorrow('1969-12-31') FROM range(3, 4)";
    assert_eq!(rows(statement), ["333|1.51.5|xx|7|1970-01-01"]);
    select("SELECT Repeat('a', true)").fails(&["argument 2 of `Repeat` must be int, not boolean"]);
    select("SELECT Repeat('a')").fails(&["`Repeat` takes 2 argument(s), not 1"]);
}

#[test]
fn every_type_crosses_both_ways() {
    let numbers = "named_struct('flag', id = 0, 'tiny', -1Y, 'small', 2S, 'int', 3, 'big', id, 'float', 1.5F,
        'double', -2.5D, 'exact', 1234.56)";
    let times = "named_struct('day', date_add(DATE '0001-01-01', int(id)), 'instant', TIMESTAMP '1969-12-31 23:59:59.999999',
        'wall', TIMESTAMP_NTZ '2024-02-29 01:02:03', 'span', INTERVAL '-1 02:03:04.5' DAY TO SECOND,
        'months', INTERVAL '1-2' YEAR TO MONTH, 'mixed', make_interval(0, 1, 0, 2, 3))";
    let nested = "named_struct('type', if(id = 0, NULL, X'00FF'), 'lists', array(array('a', NULL, string(id)), NULL, array()),
        'pairs', map('a', struct(1, string(NULL)), 'b', NULL))";
    for (class, value) in [("Numbers", numbers), ("Times", times), ("Nested", nested)] {
        // The offset makes the arrays slices.
        let from = format!("FROM (SELECT if(id = 3, NULL, {value}) v FROM range(-11, 5) LIMIT 20 OFFSET 11)");
        let expected = rows(&format!("SELECT v, typeof(v) {from}"));
        assert_eq!(rows(&format!("SELECT {class}(v), typeof({class}(v)) {from}")), expected);
        assert_eq!(expected.len(), 5);
    }
}

#[test]
fn a_function_of_whole_arrays_may_return_its_argument_or_another_form_of_its_type() {
    let statement = "SELECT Same(a), upper(Dictionary(s)) FROM (SELECT * FROM VALUES
        (array('x'), 'skipped'), (array(), 'a'), (NULL, NULL), (array('b', NULL), 'a') t(a, s) LIMIT 3 OFFSET 1)";
    assert_eq!(rows(statement), ["[]|A", "NULL|NULL", "[b, NULL]|A"]);
}

#[test]
fn a_non_deterministic_function_is_called_for_each_row_and_each_call() {
    let statement =
        "SELECT count(DISTINCT a), count_if(a = b) FROM (SELECT Next() a, Next() b FROM range(20000))";
    assert_eq!(rows(statement), ["20000|0"]);
}

#[test]
fn a_condition_keeps_a_function_from_the_rows_that_would_fail_it() {
    let from = "FROM VALUES ('1'), ('x'), ('7') t(s)";
    assert_eq!(rows(&format!("SELECT s {from} WHERE s RLIKE '^[0-9]' AND Parse(s) > 1")), ["7"]);
    let statement = format!(
        "SELECT if(s = 'x', 0, Parse(s)), s = 'x' OR Parse(s) > 1, if(s = 'y', Parse('y'), 2) {from}"
    );
    assert_eq!(rows(&statement), ["1|false|2", "0|true|2", "7|true|2"]);
}

#[test]
fn schema_ddl_is_the_result_type_if_it_loses_nothing() {
    let typed =
        |call: &str, ddl: &str| select_with(&format!("SELECT {call}, typeof({call})"), json!(ddl), &[]);
    for (call, ddl, expected) in [
        ("Parse('7')", "Integer", "7|int"),
        ("Parse('7')", "BIGINT", "7|bigint"),
        ("Parse('7')", "double", "7.0|double"),
        ("Parse('7')", "DECIMAL(12, 2)", "7.00|decimal(12,2)"),
        ("Parse('7')", "STRING", "7|string"),
        ("AddUp(7)", "DECIMAL(19, 0)", "7|decimal(19,0)"),
        ("Tally('a', 2)", "name STRING, weight STRING", "{a, 2}|struct<name:string,weight:string>"),
    ] {
        assert_eq!(typed(call, ddl).table()[1], expected);
    }
    for (call, ddl, declared) in [
        ("Parse('7')", "smallint", "returns int"),
        ("Parse('7')", "float", "returns int"),
        ("AddUp(7)", "double", "returns bigint"),
        ("StrToArrayString('[1]')", "array<int>", "returns array<string>"),
        ("Tally('a', 2)", "struct<col2:string,col1:string>", "returns struct<col1:string,col2:bigint>"),
    ] {
        typed(call, ddl).fails(&[declared, ddl, "register_udf[0].schema_ddl"]);
    }
}
