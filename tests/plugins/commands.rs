//! `punchline udf new` and `punchline udf list`.

use super::*;

#[test]
fn a_new_crate_passes_its_test_and_serves_its_punchline() {
    let sandbox = Sandbox::new();
    let library = format!("debug/{}my_udfs{}", std::env::consts::DLL_PREFIX, std::env::consts::DLL_SUFFIX);
    assert!(sandbox.punchline(&["udf", "new", "My-UDFs"]).succeeds().stdout.contains(&library));
    assert!(sandbox.read("My-UDFs/src/lib.rs").lines().count() < 15);

    // With our versions there is nothing to download, and the folder keeps Arrow built for the next run.
    sandbox.write("My-UDFs/Cargo.lock", std::fs::read(repository("Cargo.lock")).unwrap());
    let target = format!("{}/new-plugin", env!("CARGO_TARGET_TMPDIR"));
    let cargo = |verb| {
        let mut command = Command::new(env!("CARGO"));
        command.args([verb, "--offline", "--target-dir", &target]).current_dir(sandbox.path("My-UDFs"));
        let outcome = Outcome::from(command.env("CARGO_INCREMENTAL", "0").output().unwrap()).succeeds();
        assert!(!outcome.stderr.contains("warning"), "{}", outcome.stderr);
        outcome.stdout
    };
    assert!(cargo("test").contains("1 passed"));
    cargo("build");

    let outcome =
        sandbox.punchline(&["run", "My-UDFs/example.hjson", "--plugin", &format!("{target}/{library}")]);
    assert_eq!(
        outcome.table()[1..],
        ["Ada@Example.ORG|example.org", "li@example.com|example.com", "NULL|NULL"]
    );
}

#[test]
fn the_c_example_builds_with_cc_alone() {
    let sandbox = Sandbox::new();
    let advice = sandbox.punchline(&["udf", "new", ".", "--language", "c"]).succeeds().stdout;
    let build = advice.lines().find_map(|line| line.trim().strip_prefix("cc ")).unwrap();
    let mut cc = Command::new("cc");
    cc.args(build.split(' ')).args(["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror"]);
    Outcome::from(cc.current_dir(sandbox.path(".")).output().unwrap()).succeeds();

    let outcome = sandbox.punchline(&["run", "example.hjson", "--plugin", "libexample.so"]);
    assert_eq!(outcome.table()[1..], ["NULL|[]|NULL", "Mbë|[1]|0.0", "Nqn|[0, 2, 3]|7.0"]);
    let listed = sandbox.punchline(&["udf", "list", "--plugin", "."]).succeeds().stdout;
    let expected = [
        "  table      example.Bits(mask BIGINT) -> ARRAY<STRUCT<position: INT, value: BIGINT>>",
        "  scalar     example.Rot13(text STRING) -> STRING",
        "  aggregate  example.Spread(number DOUBLE) -> DOUBLE",
    ];
    assert_eq!(listed.lines().skip(1).collect::<Vec<_>>(), expected);
}

#[test]
fn new_replaces_no_file() {
    let sandbox = Sandbox::new();
    sandbox.write("mine/Cargo.toml", "kept").punchline(&["udf", "new", "mine"]).fails(&["mine is not empty"]);
    sandbox
        .punchline(&["udf", "new", "mine/Cargo.toml"])
        .fails(&["cannot write a plugin in mine/Cargo.toml"]);
    assert_eq!((sandbox.files("mine").len(), sandbox.read("mine/Cargo.toml").as_str()), (1, "kept"));
}

#[test]
fn list_reads_the_environment_and_says_when_there_is_nothing() {
    let sandbox = Sandbox::new();
    let output = sandbox.command(&["udf", "list"]).env("PUNCHLINE_PLUGINS", test_plugin()).output();
    let listed = Outcome::from(output.unwrap()).succeeds().stdout;
    assert!(listed.contains("  scalar     test.Next() -> BIGINT, non-deterministic\n"), "{listed}");
    sandbox.punchline(&["udf", "list"]).fails(&["no functions", "--plugin"]);
    sandbox.punchline(&["udf", "list", "--plugin", "missing.so"]).fails(&["missing.so"]);
}
