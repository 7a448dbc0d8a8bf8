//! `punchline graph`.

use std::path::PathBuf;

use punchline_runtime::{Graph, Result};

use crate::flags::LoadFlags;
use crate::terminal::print;

#[derive(clap::Args)]
pub struct Flags {
    /// A punchline in HOCON, Hjson, JSON or YAML
    file: PathBuf,
    #[arg(long, default_value = "mermaid")]
    format: Format,
    #[command(flatten)]
    load: LoadFlags,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    /// For Markdown
    Mermaid,
    /// For Graphviz
    Dot,
}

pub fn run(flags: &Flags) -> Result<()> {
    let graph = Graph::of(&flags.load.load(&flags.file)?.0);
    print(&match flags.format {
        Format::Mermaid => graph.mermaid(),
        Format::Dot => graph.dot(),
    })
}
