//! `punchline sql`.

use punchline_runtime::{Error, Options, Result};

use crate::flags::LoadFlags;
use crate::terminal::Terminal;
use crate::{signals, threads};

#[derive(clap::Args)]
#[command(mut_arg("plugin", |flag| flag.hide(true)), mut_arg("resolver", |flag| flag.hide(true)))]
pub struct Flags {
    /// A query in Spark SQL
    #[arg(allow_hyphen_values = true)]
    statement: String,
    /// A file, a folder or a glob, whose extension tells its format. CSV must have a header
    #[arg(long = "table", value_name = "NAME=PATH", value_parser = table)]
    tables: Vec<(String, String)>,
    /// The most rows to print
    #[arg(long, value_name = "N", default_value_t = 100_000)]
    rows: u32,
    #[command(flatten)]
    load: LoadFlags,
}

fn table(text: &str) -> Result<(String, String), &'static str> {
    let (name, path) =
        text.split_once('=').filter(|(name, _)| !name.is_empty()).ok_or("expected NAME=PATH")?;
    Ok((name.to_owned(), path.to_owned()))
}

pub fn run(Flags { statement, tables, rows, load }: Flags, terminal: &Terminal) -> Result<()> {
    let options = Options { progress: terminal.progress(), ..load.options()? };
    let interruption = signals::interruption().map_err(Error::new)?;
    let summary =
        threads::block_on(punchline_nodes::run_statement(statement, tables, rows, options, interruption))?;
    for line in &summary.inputs {
        line.note.iter().for_each(|note| tracing::warn!("`{}`: {note}", line.component));
    }
    Ok(())
}
