//! `punchline udf`.

mod scaffold;

use std::collections::BTreeMap;
use std::io::Write;
use std::path::PathBuf;

use punchline_runtime::plugins::{Function, Plugins};
use punchline_runtime::{Error, Result};
use scaffold::Language;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Write a plugin that works, with a punchline that uses it
    New {
        /// A new or empty folder, which gives the plugin its name
        #[arg(value_name = "DIR")]
        folder: PathBuf,
        #[arg(long, value_enum, default_value_t = Language::Rust)]
        language: Language,
    },
    /// Print the classes and signatures of plugins
    List {
        /// A library of functions, or a folder of them. PUNCHLINE_PLUGINS lists more, as PATH does
        #[arg(long, value_name = "PATH")]
        plugin: Vec<PathBuf>,
    },
}

impl Command {
    pub fn execute(self) -> Result<()> {
        let text = match self {
            Self::New { folder, language } => scaffold::write(&folder, language)?,
            Self::List { plugin } => listing(&Plugins::load(&crate::flags::plugins(&plugin))?)?,
        };
        match std::io::stdout().write_all(text.as_bytes()) {
            Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => Err(Error::new(error)),
            _ => Ok(()),
        }
    }
}

fn listing(plugins: &Plugins) -> Result<String> {
    let mut libraries = BTreeMap::<_, String>::new();
    for function @ Function { class_name, signature, library, .. } in plugins.functions() {
        let note = if function.is_deterministic { "" } else { ", non-deterministic" };
        *libraries.entry(library).or_default() +=
            &format!("  {:9}  {class_name}{signature}{note}\n", function.kind_name());
    }
    if libraries.is_empty() {
        return Err(Error::new("no functions were found")
            .with_help("name a library, or a folder that has one, with --plugin PATH".to_owned()));
    }
    Ok(libraries.iter().map(|(library, lines)| format!("{}\n{lines}", library.display())).collect())
}
