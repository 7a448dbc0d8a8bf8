//! The `file_input` and `file_output` nodes, and what they share.

mod format;
mod input;
mod location;
mod output;
mod partition_name;
mod s3;

pub use input::{FileInput, FileStreamInput, declared_json, read_instant};
pub use output::{FileOutput, ParquetFile, Replacement, SaveMode, require_one_dataset};
use punchline_runtime::{Error, Properties, Result};
use punchline_sql::SqlError;
use punchline_sql::formats::Options;

/// The `options` of a node, whose names must be in `known`.
fn options(given: &Properties, known: &[&str]) -> Result<Options> {
    Options::among(known, given.0.clone()).map_err(in_options)
}

fn in_options(error: SqlError) -> Error {
    Error::from(error).in_setting("options")
}

fn wrong_option(name: &str, expected: &str) -> Error {
    Error::new(format!("expected {expected}")).in_setting(name).in_setting("options")
}

/// The choice that the option `name` makes, in any case.
fn choice<T: Copy>(options: &Options, name: &str, choices: &[(&str, T)]) -> Result<Option<T>> {
    let choose = |given: &str| {
        let found = choices.iter().find(|(known, _)| known.eq_ignore_ascii_case(given));
        let names: Vec<&str> = choices.iter().map(|(known, _)| *known).collect();
        found
            .map(|(_, choice)| *choice)
            .ok_or_else(|| wrong_option(name, &format!("one of {}, not `{given}`", names.join(", "))))
    };
    options.text(name).map(choose).transpose()
}

fn count(options: &Options, name: &str) -> Result<usize> {
    options.text(name).map_or(Ok(0), |text| {
        text.trim().parse().map_err(|_| wrong_option(name, "a whole number, 0 or more"))
    })
}

/// Runs blocking work on a thread of its own, which an interrupted run does not wait for.
pub async fn off_thread<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    let (sender, receiver) = tokio::sync::oneshot::channel();
    std::thread::Builder::new().spawn(move || drop(sender.send(work()))).map_err(Error::new)?;
    receiver.await.map_err(Error::task_stopped)?
}
