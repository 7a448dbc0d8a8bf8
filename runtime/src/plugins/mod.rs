//! The runtime's side of the plugin ABI: loads libraries and calls their functions.

mod function;
mod library;
mod result;
mod state;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use function::Function;
pub use state::GroupState;

use crate::{Error, Result};

/// The functions of all loaded libraries, by class name.
#[derive(Debug, Default)]
pub struct Plugins(BTreeMap<String, Arc<Function>>);

impl Plugins {
    /// Loads each path: a library, or a folder of them. This runs their code, but calls no function.
    pub fn load(paths: &[PathBuf]) -> Result<Self> {
        let mut files = BTreeSet::new();
        for path in paths {
            files.extend(libraries_at(path).map_err(|error| fault(path, error))?);
        }
        let mut functions = BTreeMap::<String, Arc<Function>>::new();
        for file in files {
            for function in library::open(&file)? {
                let function = function?;
                if let Some(other) = functions.insert(function.class_name.clone(), Arc::new(function)) {
                    let (class, library) = (&other.class_name, other.library.display());
                    return Err(match other.library == file {
                        true => fault(&file, format!("it lists the class `{class}` twice")),
                        false => fault(&file, format!("the class `{class}` is also in {library}"))
                            .with_help("load only one of the two; PUNCHLINE_PLUGINS may list one".to_owned()),
                    });
                }
            }
        }
        Ok(Self(functions))
    }

    /// The function of this class.
    pub fn get(&self, class_name: &str) -> Option<&Arc<Function>> {
        self.0.get(class_name)
    }

    /// Every function, in the order of their classes.
    pub fn functions(&self) -> impl Iterator<Item = &Function> {
        self.0.values().map(Arc::as_ref)
    }
}

fn fault(library: &Path, message: impl Display) -> Error {
    Error::new(format!("plugin {}: {message}", library.display()))
}

fn libraries_at(path: &Path) -> std::io::Result<Vec<PathBuf>> {
    // An absolute path also keeps the system from searching for a bare name.
    let path = path.canonicalize()?;
    if !path.is_dir() {
        return Ok(vec![path]);
    }
    let files = path.read_dir()?.map(|entry| Ok(entry?.path())).collect::<std::io::Result<Vec<_>>>()?;
    let is_library =
        |file: &&PathBuf| file.extension().is_some_and(|end| end == std::env::consts::DLL_EXTENSION);
    // A broken link stays as it is, so that loading it names it.
    let resolved = |file: &PathBuf| file.canonicalize().unwrap_or_else(|_| file.clone());
    Ok(files.iter().filter(is_library).map(resolved).collect())
}
