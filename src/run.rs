//! `punchline run`.

use std::path::Path;
use std::time::Instant;

use punchline_runtime::{Error, Options, Result};

use crate::flags::LoadFlags;
use crate::terminal::Terminal;
use crate::{signals, stream, threads};

#[derive(clap::Args)]
pub struct Flags {
    #[command(flatten)]
    load: LoadFlags,
    #[command(flatten)]
    stream: stream::Flags,
}

pub fn run(file: &Path, flags: &Flags, terminal: &Terminal) -> Result<()> {
    let started = Instant::now();
    let (dag, options) = flags.load.load(file)?;
    if dag.is_stream() {
        terminal.summarise(&stream::run(file, dag, options, &flags.stream)?, started.elapsed());
        return Ok(());
    }
    flags.stream.note_unused();
    let options = Options { progress: terminal.progress(), ..options };
    let interruption = signals::interruption().map_err(Error::new)?;
    let summary = threads::block_on(punchline_runtime::run(dag, options, interruption))?;
    terminal.summarise(&summary, started.elapsed());
    Ok(())
}
