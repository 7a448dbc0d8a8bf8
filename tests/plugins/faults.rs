//! Each fault of a plugin exits 1, names the library and the function, and writes nothing.

use super::*;

/// Runs `statement`, with `class` as `f`, into a file.
fn write_with(sandbox: &Sandbox, class: &str, statement: &str, plugins: &[&str]) -> Outcome {
    let settings =
        json!({ "register_udf": [{ "function_name": "f", "class_name": class }], "statement": statement });
    let output = node("file_output", "out", &["q"], json!({ "format": "json", "path": "out/rows" }));
    let flags: Vec<_> = plugins.iter().flat_map(|plugin| ["--plugin", plugin]).collect();
    let outcome = sandbox.run_with(&[node("sql", "q", &[], settings), output], &flags);
    assert_eq!(sandbox.files("out").is_empty(), outcome.code != Some(0), "{}", outcome.stderr);
    outcome
}

fn with_faulty(sandbox: &Sandbox, fault: &str, plugins: &[&str]) -> Outcome {
    write_with(sandbox, "c.Faulty", &format!("SELECT f('{fault}')"), plugins)
}

#[test]
fn a_file_that_is_no_library_is_named() {
    let sandbox = Sandbox::new();
    with_faulty(&sandbox, "", &["missing.so"]).fails(&["plugin missing.so", "No such file"]);
    with_faulty(&sandbox, "", &["job.json"]).fails(&["job.json: it is not a shared library"]);
}

#[test]
fn a_library_that_breaks_the_abi_is_refused_when_it_is_loaded() {
    let sandbox = Sandbox::new();
    for (flags, said) in [
        (&["-DNO_VERSION"][..], "it is not a punchline plugin"),
        (&["-DNO_FUNCTIONS"], "it is not a punchline plugin"),
        (&["-DVERSION=2"], "it has ABI version 2; rebuild it for version 1"),
        (&["-DUNRESOLVED"], "defined_nowhere"),
        (&["-DCOUNT=SIZE_MAX"], "it lists the class `c.Faulty` twice"),
        (&["-DRETURNS=\"TEXT\""], "`c.Faulty` is declared wrongly: in `TEXT`, unknown type"),
        (
            &["-DRETURNS=\"INT\"", "-DFLAGS=PUNCHLINE_TABLE"],
            "`c.Faulty` is declared wrongly: a table function",
        ),
        (&["-DFLAGS=64"], "`c.Faulty` is declared wrongly: its flags"),
    ] {
        compile(&sandbox, "tests/plugins/faulty.c", "faulty.so", flags);
        with_faulty(&sandbox, "", &["faulty.so"]).fails(&["faulty.so: ", said]);
    }
}

#[test]
fn a_class_in_two_libraries_names_both_but_one_library_may_be_given_twice() {
    let sandbox = Sandbox::new();
    compile(&sandbox, "tests/plugins/faulty.c", "one.so", &[]);
    sandbox.write("more/two.so", std::fs::read(sandbox.path("one.so")).unwrap());
    with_faulty(&sandbox, "", &["one.so", "more"]).fails(&[
        "one.so",
        "two.so",
        "the class `c.Faulty` is also in",
    ]);
    with_faulty(&sandbox, "", &["more/two.so", "more"]).succeeds();
}

#[test]
fn an_array_that_is_not_valid_is_refused() {
    let sandbox = Sandbox::new();
    compile(&sandbox, "tests/plugins/faulty.c", "faulty.so", &[]);
    for (fault, said) in [
        ("silence", "it returned 7, and no message"),
        ("nothing", "it returned no array"),
        ("format", "schema is not filled in"),
        ("child types", "schema is not filled in"),
        ("buffers", "without the buffers or children of array<string>"),
        ("children", "without the buffers or children of array<string>"),
        ("utf8", "UTF8"),
        ("offsets", "not valid"),
        ("elements", "not valid"),
    ] {
        with_faulty(&sandbox, fault, &["faulty.so"]).fails(&["faulty.so: `c.Faulty` failed: ", said]);
    }
}

#[test]
fn an_error_a_panic_or_a_wrong_result_fails_the_run() {
    let parts = "(SELECT * FROM range(2) UNION ALL SELECT * FROM range(2, 4))";
    for (class, statement, said) in [
        ("Parse", "SELECT f(if(id < 30000, id, 'x')) FROM range(40000)", "invalid digit"),
        ("Parse", "SELECT f('x')", "invalid digit"),
        ("Panics", "SELECT f(id) FROM range(3)", "a panic at tests/plugins/rust/src/lib.rs:"),
        ("Total", "SELECT f(array(1, NULL))", "a NULL INT, which only an `Option` can take"),
        ("Tomorrow", "SELECT f(date_from_unix_date(2000000000))", "DATE is out of range"),
        ("Cents", "SELECT f(100000)", "too large"),
        ("WrongType", "SELECT f(id) FROM range(3)", "it returned double, and declares int"),
        ("WrongLength", "SELECT f(id) FROM range(3)", "it returned 4 values for 3 rows"),
        ("NoRows", "SELECT * FROM range(3) LATERAL VIEW f(id) t", "no rows today"),
        ("BadAdd", "SELECT f(id) FROM range(3)", "0 is too much"),
        ("BadMerge", &format!("SELECT f(id) FROM {parts}"), "is too much"),
        ("BadMerge", &format!("SELECT f(id) FROM {parts} GROUP BY id % 2"), "is too much"),
        ("BadMerge", "SELECT f(id) OVER (ORDER BY id) FROM range(3)", "is too much"),
        ("BadFinish", "SELECT f(id) FROM range(4)", "attempt to divide by zero"),
    ] {
        let outcome = write_with(&Sandbox::new(), &format!("test.{class}"), statement, &[&test_plugin()]);
        outcome.fails(&["punchline_test_plugin", &format!("`test.{class}` failed: "), said]);
    }
}
