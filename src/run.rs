//! `punchline run`.

use std::path::{Path, PathBuf};
use std::time::Instant;

use punchline_nodes::{Failure, RunReport};
use punchline_runtime::{Dag, Error, Fault, Options, Result, Summary};

use crate::flags::LoadFlags;
use crate::terminal::Terminal;
use crate::{errors, signals, stream, threads};

#[derive(clap::Args)]
pub struct Flags {
    /// Print the first rows of a dataset, named component_stream, and run no output
    #[arg(long, value_name = "DATASET")]
    preview: Option<String>,
    /// How many rows to preview
    #[arg(long, value_name = "N", default_value_t = 20, requires = "preview")]
    rows: u32,
    /// Save a page about the run, whether it fails or not: its DAG with rows and time, the SQL and the log
    #[arg(long, value_name = "FILE.html", conflicts_with = "preview")]
    report: Option<PathBuf>,
    #[command(flatten)]
    load: LoadFlags,
    #[command(flatten)]
    stream: stream::Flags,
}

pub fn run(file: &Path, flags: &Flags, terminal: &Terminal) -> Result<()> {
    let mut report = flags.report.as_deref().map(|path| RunReport::new(path, file)).transpose()?;
    report.iter().for_each(|_| terminal.keep_transcript());
    let started = Instant::now();
    let outcome = flags.load.options().and_then(|options| {
        report.iter_mut().for_each(|report| report.variables = options.variables.clone());
        let draft = punchline_runtime::read(file, &options.variables, &punchline_nodes::registry())?;
        report.iter_mut().for_each(|report| report.graph = draft.graph());
        let dag = draft.finish()?;
        if dag.is_stream() && flags.preview.is_none() {
            return stream::run(file, dag, options, &flags.stream);
        }
        let progress = terminal.progress();
        report.iter_mut().for_each(|report| report.progress = progress.clone());
        execute(dag, Options { progress, ..options }, flags)
    });
    let outcome = outcome.inspect(|summary| terminal.summarise(summary, started.elapsed()));
    let Some(report) = report else { return outcome.map(drop) };
    let failure = |error: &Error| Failure {
        // An excerpt may be cut in the middle of a secret, which could then not be recognised.
        text: errors::describe(
            &error
                .clone()
                .change_each(|fault| *fault = Fault { excerpt: None, ..errors::without_secrets(fault) }),
        ),
        components: error.each().filter_map(|fault| fault.component.clone()).collect(),
    };
    let saved = report.save(outcome.as_ref().map_err(failure), &terminal.transcript());
    Error::any(outcome.err().into_iter().chain(saved.err()))
}

fn execute(dag: Dag, options: Options, flags: &Flags) -> Result<Summary> {
    if !dag.is_stream() {
        flags.stream.note_unused();
    }
    let interruption = signals::interruption().map_err(Error::new)?;
    match &flags.preview {
        Some(dataset) => {
            threads::block_on(punchline_nodes::preview(dag, options, dataset, flags.rows, interruption))
        }
        None => threads::block_on(punchline_runtime::run(dag, options, interruption)),
    }
}
