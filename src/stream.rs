//! `punchline run` on a punchline that has a stream input.

use std::path::{Path, PathBuf};

use punchline_runtime::{Dag, Error, Metrics, Options, Result, StateFolder, StreamOptions, Summary};

use crate::{metrics, signals, threads};

#[derive(clap::Args)]
#[group(id = "stream")]
#[command(next_help_heading = "Streams")]
pub struct Flags {
    /// The folder from which the stream resumes [default: one under the user's state directory]
    #[arg(long, value_name = "DIR")]
    checkpoint: Option<PathBuf>,
    /// Process what is there now, and exit. Open windows stay in the checkpoint
    #[arg(long)]
    until_idle: bool,
    /// Serve /metrics, for Prometheus, and /health, such as on 127.0.0.1:9464
    #[arg(long, value_name = "ADDRESS")]
    metrics: Option<String>,
}

impl Flags {
    pub fn note_unused(&self) {
        if self.checkpoint.is_some() || self.metrics.is_some() {
            tracing::warn!("the punchline has no stream input, so --checkpoint and --metrics have no effect");
        }
    }
}

pub fn run(file: &Path, dag: Dag, options: Options, flags: &Flags) -> Result<Summary> {
    let stop = signals::request_to_stop().map_err(Error::new)?;
    // One file run with other variables is another job.
    let variables: Vec<&str> =
        options.variables.values().iter().flat_map(|(key, value)| [key.as_str(), value]).collect();
    let checkpoint = flags
        .checkpoint
        .clone()
        .map_or_else(|| StateFolder::default_for("checkpoints", file, &variables), Ok)?;
    let stream = StreamOptions { checkpoint, until_idle: flags.until_idle, metrics: Metrics::default() };
    if let Some(address) = &flags.metrics {
        metrics::serve(address, stream.metrics.clone())?;
    }
    threads::block_on(punchline_runtime::run_stream(dag, options, stream, stop))
}
