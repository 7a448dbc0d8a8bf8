//! The `punchline` command: a file for each subcommand, and no logic.

mod errors;
mod flags;
mod metrics;
mod plan;
mod run;
mod signals;
mod stream;
mod terminal;
mod threads;
mod udf;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Parser, Subcommand};
use punchline_runtime::Result;
use terminal::{LogFormat, Terminal};

// Batches are large, short-lived and freed on other threads, which the system allocator is slow at.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Runs Punch-style pipeline files, without Spark.
#[derive(Parser)]
#[command(version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Log more; twice for the plans
    #[arg(short, long, global = true, action = clap::ArgAction::Count)]
    verbose: u8,
    /// How to write the log, the summary and errors
    #[arg(long, global = true, value_name = "FORMAT", default_value = "text")]
    log_format: LogFormat,
    /// The Punch tenant, by which the resolver's rules select files
    #[arg(short, long, global = true)]
    tenant: Option<String>,
}

#[derive(Subcommand)]
enum Command {
    /// Run a punchline
    Run {
        /// A punchline in HOCON, Hjson, JSON or YAML
        file: PathBuf,
        #[command(flatten)]
        flags: run::Flags,
    },
    /// Run a punchline, with the flags of punchlinectl
    Start {
        /// A punchline in HOCON, Hjson, JSON or YAML
        #[arg(short, long, value_name = "FILE")]
        punchline: PathBuf,
        /// Both run the same way
        #[arg(short, long, value_parser = ["spark", "pyspark"], ignore_case = true)]
        runtime: Option<String>,
        /// JVM options, which are not used
        #[arg(long, hide = true, allow_hyphen_values = true)]
        childopts: Option<String>,
        #[command(flatten)]
        flags: run::Flags,
    },
    /// Start a plugin of your own SQL functions, or list those of one
    #[command(subcommand)]
    Udf(udf::Command),
    /// Run a punchline on a schedule, as planctl does
    #[command(subcommand)]
    Plan(plan::Command),
}

impl Command {
    fn execute(self, terminal: &Terminal) -> Result<()> {
        match self {
            Self::Run { file, flags } | Self::Start { punchline: file, flags, .. } => {
                run::run(&file, &flags, terminal).map_err(|error| error.in_file(&file))
            }
            Self::Udf(command) => command.execute(),
            Self::Plan(command) => command.execute(terminal),
        }
    }
}

fn main() -> ExitCode {
    let cli = match Cli::try_parse() {
        Ok(cli) => cli,
        Err(message) => {
            let _ = message.print();
            return if message.use_stderr() { ExitCode::FAILURE } else { ExitCode::SUCCESS };
        }
    };
    let terminal = Terminal::start(cli.verbose, cli.log_format);
    match threads::with_deep_stack(|| cli.command.execute(&terminal)) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            terminal.fail(&error);
            ExitCode::FAILURE
        }
    }
}
