//! `punchline check`.

use std::path::PathBuf;

use punchline_runtime::{Fault, Findings, Result};
use serde_json::{Value, json};

use crate::flags::LoadFlags;
use crate::terminal::{counted, print};
use crate::{errors, threads};

#[derive(clap::Args)]
pub struct Flags {
    /// Punchlines in HOCON, Hjson, JSON or YAML
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Also test each connection, credential, index and table, and take columns from the servers
    #[arg(long)]
    connect: bool,
    #[arg(long, default_value = "text")]
    format: Format,
    #[command(flatten)]
    load: LoadFlags,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Format {
    Text,
    /// One object, for editors and CI
    Json,
}

/// Tells whether every file is free of faults.
pub fn run(flags: &Flags) -> Result<bool> {
    let (options, registry) = (flags.load.options()?, punchline_nodes::registry());
    let all = threads::block_on(async {
        let mut all = Vec::new();
        for file in &flags.files {
            all.push(punchline_runtime::check(file, &options, &registry, flags.connect).await);
        }
        Ok(all)
    })?;
    let is_clean = all.iter().all(|findings| findings.faults.is_empty());
    let texts =
        flags.files.iter().zip(&all).map(|(file, findings)| as_text(&file.display().to_string(), findings));
    print(&match flags.format {
        Format::Text => texts.collect::<String>(),
        Format::Json => {
            let faults: Vec<_> = all.iter().flat_map(|findings| &findings.faults).map(as_json).collect();
            let unverified: Vec<_> =
                all.iter().flat_map(|findings| &findings.unverified).map(as_json).collect();
            format!("{:#}\n", json!({ "ok": is_clean, "faults": faults, "unverified": unverified }))
        }
    })?;
    Ok(is_clean)
}

fn as_text(file: &str, Findings { nodes, faults, unverified }: &Findings) -> String {
    let mut text: String = faults.iter().map(|fault| errors::describe_one(fault) + "\n").collect();
    for Fault { component, message, help, .. } in unverified {
        text += &format!("not verified: `{}`: {message}", component.as_deref().unwrap_or_default());
        text.extend(help.iter().map(|help| format!("; {help}")));
        text.push('\n');
    }
    let verdict = if faults.is_empty() {
        format!("ok, {}", counted(*nodes, "node"))
    } else {
        counted(faults.len(), "fault")
    };
    text += &format!("{file}: {verdict}");
    text.extend(
        (!unverified.is_empty())
            .then(|| format!(", {} not fully verified", counted(unverified.len(), "node"))),
    );
    text + "\n"
}

fn as_json(fault: &Fault) -> Value {
    let fault = errors::without_secrets(fault);
    json!({
        "file": fault.file.as_ref().map(|file| file.to_string_lossy()),
        "line": fault.line,
        "component": fault.component,
        "setting": fault.setting,
        "message": fault.message,
        "suggestion": fault.help,
        "excerpt": fault.excerpt.as_ref().and_then(errors::with_caret),
    })
}
