//! `punchline explain`.

use std::path::PathBuf;

use punchline_runtime::{Error, Options, Result};

use crate::flags::LoadFlags;
use crate::terminal::{Terminal, print};
use crate::{signals, threads};

#[derive(clap::Args)]
pub struct Flags {
    /// A punchline in HOCON, Hjson, JSON or YAML
    file: PathBuf,
    /// Also compute the rows, without writing them, and add their number and the time
    #[arg(long)]
    analyze: bool,
    #[command(flatten)]
    load: LoadFlags,
}

pub fn run(flags: &Flags, terminal: &Terminal) -> Result<()> {
    let (dag, options) = flags.load.load(&flags.file)?;
    let options = Options { progress: terminal.progress(), ..options };
    let interruption = signals::interruption().map_err(Error::new)?;
    let variables = options.variables.clone();
    let text = threads::block_on(punchline_runtime::explain(dag, options, flags.analyze, interruption))?;
    print(&punchline_nodes::for_terminal(&text, &variables))
}
