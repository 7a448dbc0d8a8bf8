//! Plugins: the starter kit, the functions of `rust/`, and libraries built from C.

mod aggregates;
mod commands;
mod faults;
mod scalars;
mod starter_kit;
mod tables;

use std::process::Command;

use serde_json::{Value, json};

use crate::support::*;

fn test_plugin() -> String {
    built_library("punchline_test_plugin")
}

/// Runs `statement`, in which a capitalised function is the class of that name in `rust/` or the starter kit.
fn select(statement: &str) -> Outcome {
    select_with(statement, Value::Null, &[])
}

fn select_with(statement: &str, schema_ddl: Value, flags: &[&str]) -> Outcome {
    let called = statement.split('(').filter_map(|before| before.rsplit(|c: char| !c.is_alphabetic()).next());
    let is_class = |name: &&str| name.starts_with(char::is_uppercase) && name.contains(char::is_lowercase);
    let register = |name| {
        let is_punchs = ["StrToArrayString", "SumAggregate"].contains(&name);
        let package = if is_punchs { "org.thales.punch.udf.starter.kit" } else { "test" };
        json!({ "function_name": name, "class_name": format!("{package}.{name}"), "schema_ddl": schema_ddl })
    };
    let functions: Vec<_> = called.filter(is_class).map(register).collect();
    let nodes =
        [node("sql", "q", &[], json!({ "register_udf": functions, "statement": statement })), show(&["q"])];
    Sandbox::new()
        .run_with(&nodes, &[&["--plugin", &test_plugin(), "--plugin", &starter_kit()], flags].concat())
}

/// What [`select`] shows, without the header.
#[track_caller]
fn rows(statement: &str) -> Vec<String> {
    select(statement).table().split_off(1)
}

/// Builds a C file of the repository as `library` in the sandbox.
fn compile(sandbox: &Sandbox, source: &str, library: &str, flags: &[&str]) {
    let mut command = Command::new("cc");
    command.args(["-shared", "-fPIC", "-I"]).arg(repository("udf/include")).args(flags);
    Outcome::from(command.arg(repository(source)).arg("-o").arg(sandbox.path(library)).output().unwrap())
        .succeeds();
}
