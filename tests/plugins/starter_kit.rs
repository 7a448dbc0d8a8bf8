//! `register_udf` with the starter kit.

use super::*;

const CLASS: &str = "org.thales.punch.udf.starter.kit.StrToArrayString";

fn calling(class: &str, schema_ddl: &str) -> [Value; 3] {
    let function = json!({ "function_name": "f", "class_name": class, "schema_ddl": schema_ddl });
    let settings =
        json!({ "register_udf": [function], "statement": "SELECT f(s) AS a, size(F(s)) AS n FROM g_data" });
    [
        generator("g", json!([{ "s": "[1, 2.0]" }, { "s": "[]" }, { "s": "[a,,]" }])),
        node("sql", "q", &["g"], settings),
        show(&["q"]),
    ]
}

#[test]
fn a_function_comes_from_the_flag_or_the_environment() {
    let (sandbox, nodes, expected) =
        (Sandbox::new(), calling(CLASS, "ARRAY<STRING>"), ["a|n", "[1, 2.0]|2", "[]|1", "[a]|1"]);
    assert_eq!(sandbox.run_with(&nodes, &["--plugin", &starter_kit()]).table(), expected);
    let output = sandbox.job(&nodes).env("PUNCHLINE_PLUGINS", starter_kit()).output();
    assert_eq!(Outcome::from(output.unwrap()).table(), expected);
}

#[test]
fn a_class_that_is_not_loaded_says_how_to_load_it() {
    run(&calling(CLASS, "ARRAY<STRING>")).fails(&[CLASS, "register_udf[0].class_name", "--plugin"]);
    let misspelt = calling(&CLASS.replace("Array", "Aray"), "ARRAY<STRING>");
    Sandbox::new().run_with(&misspelt, &["--plugin", &starter_kit()]).fails(&[CLASS]);
}

#[test]
fn text_is_split_as_java_splits_it() {
    let statement = "SELECT StrToArrayString(s) a, size(StrToArrayString(s)) n
        FROM VALUES ('[,]'), ('[,a]'), ('é1 2,3é'), (NULL) t(s)";
    assert_eq!(rows(statement), ["[]|0", "[, a]|2", "[12, 3]|2", "NULL|-1"]);
    select("SELECT StrToArrayString('x')").fails(&[CLASS, "libpunch_starter_kit", "fewer than two"]);
}

#[test]
fn sum_aggregate_is_a_mean_of_integers() {
    let statement =
        "SELECT k, SumAggregate(n), typeof(SumAggregate(n)) FROM VALUES (1, 2L), (1, 22), (1, NULL),
        (1, 99), (2, -3), (2, -4), (3, NULL), (4, 2147483647), (4, 1) t(k, n) GROUP BY k ORDER BY k";
    assert_eq!(rows(statement), ["1|41|int", "2|-3|int", "3|NULL|int", "4|-1073741824|int"]);
}

#[test]
fn each_class_is_in_both_packages() {
    let listed = Sandbox::new().punchline(&["udf", "list", "--plugin", &starter_kit()]).succeeds().stdout;
    for package in ["org.thales.punch.udf.starter.kit", "io.github.starter.punchline.spark.udf"] {
        assert!(
            listed.contains(&format!("scalar     {package}.StrToArrayString(text STRING) -> ARRAY<STRING>"))
        );
        assert!(listed.contains(&format!("aggregate  {package}.SumAggregate(arg1 INT) -> INT")), "{listed}");
    }
}
