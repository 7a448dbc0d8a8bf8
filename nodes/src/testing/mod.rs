//! `punchline test`: runs a punchline with rows in the place of some datasets, and compares others.

mod expectation;
mod fixture;
mod values;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use expectation::{Expectation, Expected};
use fixture::{Fixture, Given};
use indexmap::IndexMap;
use punchline_runtime::{Document, Error, Options, Properties, Rehearsal, Result, parse_settings};
use serde::de::value::MapAccessDeserializer;
use serde::de::{MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::{Map, Value};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct TestFile {
    /// From the folder of the test file.
    punchline: PathBuf,
    #[serde(default)]
    variables: Properties,
    now: Option<String>,
    tests: Vec<Test>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Test {
    name: String,
    #[serde(default)]
    variables: Properties,
    now: Option<String>,
    #[serde(default)]
    given: IndexMap<String, OrRows<Given>>,
    expect: IndexMap<String, OrRows<Expected>>,
}

type Row = Map<String, Value>;

/// An object with `rows`, or those alone.
struct OrRows<T>(T);

impl<'de, T: Deserialize<'de> + From<Vec<Row>>> Deserialize<'de> for OrRows<T> {
    fn deserialize<D: Deserializer<'de>>(reader: D) -> Result<Self, D::Error> {
        struct Either<T>(std::marker::PhantomData<T>);
        impl<'de, T: Deserialize<'de> + From<Vec<Row>>> Visitor<'de> for Either<T> {
            type Value = T;

            fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
                f.write_str("a list of rows, or an object with `rows`")
            }

            fn visit_seq<S: SeqAccess<'de>>(self, mut rows: S) -> Result<T, S::Error> {
                std::iter::from_fn(|| rows.next_element().transpose())
                    .collect::<Result<Vec<Row>, _>>()
                    .map(T::from)
            }

            fn visit_map<M: MapAccess<'de>>(self, members: M) -> Result<T, M::Error> {
                T::deserialize(MapAccessDeserializer::new(members))
            }
        }
        reader.deserialize_any(Either(std::marker::PhantomData)).map(Self)
    }
}

/// How one test ended.
pub struct Verdict {
    pub name: String,
    /// For each dataset that is not as expected, how it differs. An error if the test could not run.
    pub differences: Result<Vec<String>>,
}

impl Verdict {
    pub fn has_passed(&self) -> bool {
        self.differences.as_ref().is_ok_and(Vec::is_empty)
    }
}

/// `path` itself, or if it is a folder the files under it that have `.test.` in their names.
pub fn test_files(path: &Path) -> Result<Vec<PathBuf>> {
    if !path.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let pattern = format!("{}/**/*.test.*", glob::Pattern::escape(&path.to_string_lossy()));
    let found =
        glob::glob(&pattern).map_err(Error::new)?.collect::<Result<Vec<_>, _>>().map_err(Error::new)?;
    match found.is_empty() {
        true => Err(Error::new("the folder has no file named like `job.test.hjson`").in_file(path)),
        false => Ok(found),
    }
}

/// Runs the tests of one file, each with its own `options`. No connection is opened, and no output runs.
pub async fn run_tests(path: &Path, options: impl Fn() -> Result<Options>) -> Result<Vec<Verdict>> {
    let is_test_file = |tree: &Row| tree.get("tests").is_some_and(Value::is_array);
    let Document { tree, origin, .. } = Document::open(path, &options()?.variables, is_test_file)?;
    let TestFile { punchline, variables, now, tests } = read(tree).map_err(|error| origin.place(error))?;
    let punchline = path.parent().unwrap_or(path).join(punchline);
    let mut verdicts = Vec::new();
    for (at, mut test) in tests.into_iter().enumerate() {
        test.variables.0 = variables.0.clone().into_iter().chain(test.variables.0).collect();
        test.now = test.now.or(now.clone());
        let name = test.name.clone();
        let blame = |error: Error| origin.place(error.in_setting(format!("tests[{at}]")));
        verdicts.push(Verdict { name, differences: test.run(&punchline, options()?, &blame).await });
    }
    Ok(verdicts)
}

fn read(tree: Row) -> Result<TestFile> {
    if !tree.contains_key("punchline") && !tree.contains_key("tests") {
        let help = "a test file names its `punchline` and lists `tests`: see `punchline test --help`";
        return Err(Error::new("this is not a test file").with_help(help.to_owned()));
    }
    let file: TestFile = parse_settings(&tree.into())?;
    match file.tests.iter().position(|test| test.expect.is_empty()) {
        Some(at) => {
            Err(Error::new("expected one or more datasets").in_setting(format!("tests[{at}].expect")))
        }
        None if file.tests.is_empty() => Err(Error::new("expected one or more tests").in_setting("tests")),
        None => Ok(file),
    }
}

impl Test {
    /// `blame` places a fault of the test itself.
    async fn run(
        self,
        punchline: &Path,
        mut options: Options,
        blame: &dyn Fn(Error) -> Error,
    ) -> Result<Vec<String>> {
        options.variables = options.variables.over(self.variables.0.into_iter().collect());
        let now = self.now.as_deref().map(values::instant).transpose();
        options.now = now.map_err(|error| blame(error.in_setting("now")))?;
        let dag = punchline_runtime::load(punchline, &options.variables, &crate::registry())?;
        let mut rehearsal = Rehearsal::new(dag, options).offline();
        let context = rehearsal.context()?;
        for (dataset, OrRows(given)) in self.given {
            let declared = rehearsal.declared_columns(&dataset, &context).await;
            let fixture = declared.and_then(|declared| Fixture::new(given, declared, &context.sql));
            let replaced = fixture.and_then(|fixture| rehearsal.replace(&dataset, Box::new(fixture)));
            replaced.map_err(|error| blame(error.in_setting(&dataset).in_setting("given")))?;
        }
        let mut outcomes = Vec::new();
        for (dataset, OrRows(expected)) in self.expect {
            let difference = Arc::default();
            let watched = rehearsal
                .watch(&dataset, Box::new(Expectation { expected, difference: Arc::clone(&difference) }));
            watched.map_err(|error| blame(error.in_setting(&dataset).in_setting("expect")))?;
            outcomes.push(difference);
        }
        rehearsal.run(std::future::pending()).await?;
        Ok(outcomes.iter().filter_map(|difference| difference.lock().take()).collect())
    }
}
