//! `punchline completions`.

use clap_complete::Shell;
use punchline_runtime::Result;

use crate::terminal::print;

#[derive(clap::Args)]
#[command(after_help = "For example, in ~/.bashrc: source <(punchline completions bash)")]
pub struct Flags {
    shell: Shell,
}

pub fn run(flags: &Flags, mut command: clap::Command) -> Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(flags.shell, &mut command, "punchline", &mut script);
    print(&String::from_utf8_lossy(&script))
}
