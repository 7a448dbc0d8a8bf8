//! `punchline run`.

use std::path::Path;
use std::time::Instant;

use punchline_runtime::{Error, Options, Result};

use crate::flags::LoadFlags;
use crate::terminal::Terminal;
use crate::{signals, threads};

#[derive(clap::Args)]
pub struct Flags {
    #[command(flatten)]
    load: LoadFlags,
}

pub fn run(file: &Path, flags: &Flags, terminal: &Terminal) -> Result<()> {
    let started = Instant::now();
    let (dag, options) = flags.load.load(file)?;
    let options = Options { progress: terminal.progress(), ..options };
    let interruption = signals::interruption().map_err(Error::new)?;
    let summary = threads::block_on(punchline_runtime::run(dag, options, interruption))?;
    terminal.summarise(&summary, started.elapsed());
    Ok(())
}
