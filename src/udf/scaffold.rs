//! `punchline udf new`. The binary carries the SDK and the headers, so a plugin needs nothing else of ours.

use std::env::consts::{DLL_PREFIX, DLL_SUFFIX};
use std::fs;
use std::path::Path;

use punchline_runtime::{Error, Result};

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Language {
    Rust,
    C,
}

/// A path in the new folder, and the text of the file.
type File = (&'static str, &'static str);

macro_rules! from_udf {
    ($path:expr) => {
        include_str!(concat!("../../udf/", $path))
    };
}

macro_rules! sdk_sources {
    ($($path:literal)+) => {
        &[$((concat!("punchline-udf/src/", $path), from_udf!(concat!("src/", $path)))),+]
    };
}

const SDK: &[File] = sdk_sources!(
    "abi.rs" "lib.rs" "state.rs"
    "sdk/aggregate.rs" "sdk/boundary.rs" "sdk/mod.rs" "sdk/rows.rs" "sdk/scalar.rs"
    "sdk/values/collections.rs" "sdk/values/fixed.rs" "sdk/values/mod.rs" "sdk/values/records.rs"
    "sdk/values/text.rs"
);

const RUST: &[File] = &[
    ("Cargo.toml", from_udf!("template/manifest.toml")),
    ("src/lib.rs", from_udf!("template/lib.rs")),
    ("example.hjson", from_udf!("template/example.hjson")),
    (".gitignore", "/target\n"),
    ("punchline-udf/Cargo.toml", from_udf!("template/sdk.toml")),
];

const C: &[File] = &[
    ("example.c", from_udf!("c/example.c")),
    ("example.hjson", from_udf!("c/example.hjson")),
    ("punchline_udf.h", from_udf!("include/punchline_udf.h")),
    ("punchline_arrays.h", from_udf!("include/punchline_arrays.h")),
];

/// Fills `folder`, and gives the words that say what to do next.
pub fn write(folder: &Path, language: Language) -> Result<String> {
    let cannot = |error| Error::io("write a plugin in", folder, error);
    fs::create_dir_all(folder).map_err(cannot)?;
    let mut entries = folder.read_dir().map_err(cannot)?.flatten();
    if entries.any(|entry| entry.file_name() != ".git") {
        return Err(Error::new(format!("{} is not empty", folder.display()))
            .with_help("name a new folder, so that no file is replaced".to_owned()));
    }
    let name =
        crate_name(&folder.canonicalize().map_err(cannot)?.file_name().unwrap_or_default().to_string_lossy());
    let (files, build, library) = match language {
        Language::Rust => (
            [RUST, SDK].concat(),
            "cargo test\n  cargo build",
            format!("target/debug/{DLL_PREFIX}{}{DLL_SUFFIX}", name.replace('-', "_")),
        ),
        Language::C => {
            (C.to_vec(), "cc -O2 -shared -fPIC example.c -o libexample.so", "libexample.so".into())
        }
    };
    for (path, text) in files {
        let text = text
            .replace("@name@", &name)
            .replace("@library@", &library)
            .replace("@version@", env!("CARGO_PKG_VERSION"))
            .replace("@rust_version@", env!("CARGO_PKG_RUST_VERSION"));
        let path = folder.join(path);
        path.parent()
            .map_or(Ok(()), fs::create_dir_all)
            .and_then(|()| fs::write(&path, text))
            .map_err(cannot)?;
    }
    let folder = folder.display();
    Ok(format!(
        "Wrote a plugin in {folder}. In that folder:\n\n  {build}\n  punchline run example.hjson --plugin {library}\n"
    ))
}

/// The name of a folder, made into one that Cargo takes.
fn crate_name(folder: &str) -> String {
    const TAKEN: &[&str] =
        &["alloc", "core", "crate", "proc_macro", "punchline_udf", "self", "std", "super", "test"];
    let name = folder.to_lowercase().replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_");
    let is_free =
        name.starts_with(|c: char| c.is_ascii_alphabetic()) && !TAKEN.contains(&&*name.replace('-', "_"));
    if is_free { name } else { format!("udf_{name}") }
}
