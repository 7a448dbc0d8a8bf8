//! Aggregate functions, compared with the built-in ones that do the same.

use super::*;

/// Two partitions, so that states are saved and merged.
const NUMBERS: &str =
    "(SELECT id, id % 7 k, if(id % 5 = 0, NULL, id % 1000) n, string(id % 13) s FROM range(9000)
    UNION ALL SELECT id, id % 11, id % 100, NULL FROM range(9000, 12000))";

/// Checks that both sides agree on each of `count` rows, with `clause` after each call.
#[track_caller]
fn agree(clause: &str, rest: &str, count: usize) {
    let ours = format!("struct(AddUp(n) {clause}, Set(s) {clause}, Rows() {clause})");
    let theirs =
        format!("struct(nvl(sum(n) {clause}, 0), sort_array(collect_set(s) {clause}), count(*) {clause})");
    let both = format!("SELECT {ours} ours, {theirs} theirs FROM {NUMBERS} {rest}");
    let statement = format!("SELECT count(*), count_if(ours = theirs) FROM ({both})");
    assert_eq!(rows(&statement), [format!("{count}|{count}")], "{clause} {rest}");
}

#[test]
fn groups_are_as_those_of_built_in_aggregates() {
    agree("", "", 1);
    agree("", "WHERE id < 0", 1);
    agree("", "GROUP BY k", 11);
    agree("", "GROUP BY id", 12_000);
    agree("", "GROUP BY ROLLUP (k)", 12);
    agree("FILTER (WHERE n > 900)", "", 1);
    agree("FILTER (WHERE n > 900)", "GROUP BY k", 11);
}

#[test]
fn windows_are_as_those_of_built_in_aggregates() {
    for frame in [
        "",
        "ORDER BY id",
        "ORDER BY n",
        "ORDER BY id ROWS BETWEEN 2 PRECEDING AND 1 PRECEDING",
        "ORDER BY id RANGE BETWEEN 500 PRECEDING AND 300 FOLLOWING",
        "ORDER BY id ROWS BETWEEN CURRENT ROW AND UNBOUNDED FOLLOWING",
    ] {
        agree(&format!("OVER (PARTITION BY k {frame})"), "WHERE id BETWEEN 8500 AND 9199", 700);
    }
}

#[test]
fn distinct_having_and_subqueries_take_it_too() {
    let statement = "SELECT id % 3 k, AddUp(DISTINCT id div 6) FROM range(14) GROUP BY k HAVING Rows() = 5
        ORDER BY AddUp(id) DESC";
    assert_eq!(rows(statement), ["1|3", "0|3"]);
    let statement = "SELECT id, (SELECT AddUp(DISTINCT b.id div 2) FROM range(6) b WHERE b.id < a.id)
        FROM range(0, 7, 3) a ORDER BY id";
    assert_eq!(rows(statement), ["0|0", "3|1", "6|3"]);
}

#[test]
fn several_arguments_and_nulls_reach_the_state() {
    let statement =
        "SELECT Tally(s, n) FROM VALUES ('a', 2), (NULL, 2), (NULL, 3), ('a', NULL), ('b', 4) t(s, n)";
    assert_eq!(select(statement).table(), ["Tally(s, n)", "{NULL, 5}"]);
}

#[test]
fn two_calls_of_a_non_deterministic_aggregate_are_two() {
    assert_eq!(rows("SELECT Ticket(id) = Ticket(id) FROM range(3)"), ["false"]);
}

#[test]
fn states_spill_past_the_memory_limit() {
    let statement = "SELECT count(*), sum(size(texts)) FROM
        (SELECT Set(repeat('x', 500) || id) texts FROM range(120000) GROUP BY id % 60000)";
    assert_eq!(select_with(statement, Value::Null, &["--memory-limit", "48MB"]).table()[1], "60000|120000");
}

#[test]
fn it_stands_only_where_an_aggregate_can() {
    select("SELECT 1 FROM range(3) WHERE AddUp(id) > 1")
        .fails(&["the aggregate `AddUp` cannot stand in WHERE"]);
    select("SELECT Parse('1') OVER ()").fails(&["`Parse` does not take OVER"]);
}
