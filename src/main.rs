//! The `punchline` command: a file for each subcommand, and no logic.

mod check;
mod completions;
mod errors;
mod explain;
mod flags;
mod graph;
mod metrics;
mod plan;
mod run;
mod schema;
mod signals;
mod sql;
mod stream;
mod terminal;
mod test;
mod threads;
mod udf;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};
use punchline_runtime::Result;
use terminal::{LogFormat, Terminal};

// Batches are large, short-lived and freed on other threads, which the system allocator is slow at.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const EXAMPLE: &str = r#"A punchline of three nodes, to save as job.hjson for `punchline check` and `punchline run`:

  dag: [
    { type: "dataset_generator", component: "people", publish: [{ stream: "data" }]
      settings: { input_data: [{ name: "Ada", age: 36 }, { name: "Tom", age: 9 }] } }
    { type: "sql", component: "adults", publish: [{ stream: "data" }]
      subscribe: [{ component: "people", stream: "data" }]
      settings: { statement: "SELECT name FROM people_data WHERE age >= 18" } }
    { type: "show", component: "screen", subscribe: [{ component: "adults", stream: "data" }] }
  ]

Each published stream is a dataset, and a table in SQL, named component_stream."#;

/// Runs Punch-style pipeline files, without Spark.
#[derive(Parser)]
#[command(version, after_help = EXAMPLE)]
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
    /// Find every mistake that can be found without running, each with its line and a suggestion
    Check(check::Flags),
    /// Print each dataset's columns, what is fused or shared, and the requests sent to servers
    Explain(explain::Flags),
    /// Print the DAG as Mermaid or DOT
    Graph(graph::Flags),
    /// Run tests, which replace datasets with rows and compare others; no server is contacted
    Test(test::Flags),
    /// Run one SQL statement on files
    Sql(sql::Flags),
    /// Print the JSON Schema of a punchline, for editors
    Schema,
    /// Print the completion script for a shell
    Completions(completions::Flags),
}

impl Command {
    /// Whether its result is all that it has to say, unless -v asks for more.
    fn is_quiet(&self) -> bool {
        matches!(self, Self::Check(_) | Self::Explain(_) | Self::Graph(_) | Self::Test(_) | Self::Sql(_))
    }

    /// Tells whether it succeeded. One that did not, and gives no error, has already said why.
    fn execute(self, terminal: &Terminal) -> Result<bool> {
        let done = match self {
            Self::Check(flags) => return check::run(&flags),
            Self::Test(flags) => return test::run(&flags),
            Self::Explain(flags) => explain::run(&flags, terminal),
            Self::Graph(flags) => graph::run(&flags),
            Self::Sql(flags) => sql::run(flags, terminal),
            Self::Schema => schema::run(),
            Self::Completions(flags) => completions::run(&flags, Cli::command()),
            Self::Run { file, flags } | Self::Start { punchline: file, flags, .. } => {
                run::run(&file, &flags, terminal).map_err(|error| error.in_file(&file))
            }
            Self::Udf(command) => command.execute(),
            Self::Plan(command) => command.execute(terminal),
        };
        done.map(|()| true)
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
    let terminal = Terminal::start(cli.verbose, cli.command.is_quiet(), cli.log_format);
    match threads::with_deep_stack(|| cli.command.execute(&terminal)) {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::FAILURE,
        Err(error) => {
            terminal.fail(&error);
            ExitCode::FAILURE
        }
    }
}
