//! What `save_mode` allows, and which of the existing files new ones replace.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use punchline_runtime::{Committed, Error, Label, Result, Staged, Step};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::file::format::Format;
use crate::file::partition_name::{self, is_hidden};

/// The file whose presence tells readers that a folder is complete.
pub const SUCCESS: &str = "_SUCCESS";

pub const AS_FOLDER: &str = "leave out the extension, or end the path with `/`, to write a folder of parts";

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, serde::Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(extend("x-other-form" = { "enum": ["error", "default"] }))]
pub enum SaveMode {
    #[default]
    #[serde(alias = "error", alias = "default")]
    ErrorIfExists,
    Overwrite,
    Append,
    Ignore,
}

impl SaveMode {
    /// What it comes to in a run that may find its job's own rows at `target`.
    pub fn under(self, label: &Label, target: &str, exists: bool) -> Result<Self> {
        let is_foreign = exists && !label.has_claimed(target);
        match self {
            Self::Append => Ok(self),
            _ if label.is_epoch() && is_foreign => {
                let help =
                    "set `save_mode` to append, or remove it; to resume a stream, name its --checkpoint";
                Err(Error::new(format!("{target} already exists, and a stream can only add to it"))
                    .with_help(help.to_owned())
                    .in_setting("save_mode"))
            }
            _ if label.is_epoch() => Ok(Self::Append),
            Self::ErrorIfExists if exists && !is_foreign => Ok(Self::Overwrite),
            _ => Ok(self),
        }
    }
}

/// How the names of the files of `step` start.
pub fn prefix_of(step: &Step) -> String {
    format!("part-{}-", step.name())
}

/// What is at an output's path.
pub enum Existing {
    Nothing,
    File,
    /// With the relative path of every file under it.
    Folder(Vec<PathBuf>),
}

impl Existing {
    /// An empty folder is what `mktemp -d` or a mounted volume gives, and holds nothing to protect.
    pub fn is_nothing(&self) -> bool {
        !matches!(self, Self::File) && self.files().is_empty()
    }

    pub fn files(&self) -> &[PathBuf] {
        if let Self::Folder(files) = self { files } else { &[] }
    }
}

#[derive(Clone)]
pub struct Saving {
    /// The path as the user wrote it.
    pub name: String,
    pub mode: SaveMode,
    pub format: Format,
    pub is_one_file: bool,
    pub partition_by: Vec<String>,
    /// Whether `overwrite` replaces all partitions, and not only those written.
    pub is_static: bool,
    /// Whether the files are one of a stream's many additions.
    pub is_epoch: bool,
    /// The files of an earlier attempt at it are replaced.
    pub step: Option<Step>,
}

/// An output that `ignore` left alone.
pub struct Ignored;

impl Staged for Ignored {
    fn commit(self: Box<Self>) -> Result<Committed> {
        Ok(Committed { rows: 0, note: Some("the path exists, and `save_mode` is `ignore`".to_owned()) })
    }
}

impl Saving {
    /// Refuses what cannot be saved over `existing`, whatever the rows.
    pub fn check(&self, existing: &Existing) -> Result<()> {
        let name = &self.name;
        let fault = |setting: &str, message: String, help: &str| {
            Err(Error::new(message).with_help(help.to_owned()).in_setting(setting))
        };
        if self.is_one_file && self.mode == SaveMode::Append {
            return fault("save_mode", format!("`append` needs a folder, and {name} is one file"), AS_FOLDER);
        }
        if self.is_one_file && !self.partition_by.is_empty() {
            return fault(
                "partition_by",
                format!("`partition_by` needs a folder, and {name} is one file"),
                AS_FOLDER,
            );
        }
        match (self.mode, existing) {
            _ if existing.is_nothing() => Ok(()),
            (SaveMode::Ignore, _) => Ok(()),
            (SaveMode::ErrorIfExists, _) => fault(
                "path",
                format!("{name} already exists"),
                "set `save_mode` to overwrite, append or ignore",
            ),
            (_, Existing::File) if self.is_one_file => Ok(()),
            (_, Existing::Folder(files)) if !self.is_one_file => self.check_folder(files),
            _ => fault(
                "path",
                format!("{name} is a file where a folder is to be written, or the reverse"),
                "remove it, or choose another path",
            ),
        }
    }

    fn check_folder(&self, files: &[PathBuf]) -> Result<()> {
        let name = &self.name;
        if let Some(other) = files.iter().find(|file| self.mode == SaveMode::Overwrite && !self.is_data(file))
        {
            let message =
                format!("{name} holds {}, which is not data, so it is not overwritten", other.display());
            return Err(Error::new(message)
                .with_help("give the output a folder of its own".to_owned())
                .in_setting("path"));
        }
        let wanted: Vec<String> = self.partition_by.iter().map(|column| column.to_lowercase()).collect();
        let columns = |file: &Path| -> Option<Vec<String>> {
            folders(file).map(|folder| Some(partition_name::parse(&folder)?.0.to_lowercase())).collect()
        };
        let mut kept =
            files.iter().filter(|file| !self.replaces_all() && self.is_data(file) && !is_marker(file));
        match kept.find(|file| columns(file).is_some_and(|columns| columns != wanted)) {
            None => Ok(()),
            Some(other) => Err(Error::new(format!(
                "{name} is partitioned in another way: it holds {}",
                other.display()
            ))
            .with_help(
                "use the same columns, or `overwrite` with the option `partitionOverwriteMode: static`"
                    .to_owned(),
            )
            .in_setting("partition_by")),
        }
    }

    /// Whether the commit must look at the folder, which would cost a stream more with each epoch.
    pub fn needs_listing(&self) -> bool {
        !self.is_epoch || self.step.as_ref().is_some_and(|step| step.may_repeat)
    }

    fn replaces_all(&self) -> bool {
        self.mode == SaveMode::Overwrite && (self.is_static || self.partition_by.is_empty())
    }

    /// Whether a job could have written `file`. A `.txt` is more often a note than a dataset.
    fn is_data(&self, file: &Path) -> bool {
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        let is_like_ours =
            self.format != Format::Text && Format::of(&name) == Some(self.format) && !is_hidden(&name);
        let is_partitioned = folders(file).all(|folder| partition_name::parse(&folder).is_some());
        is_marker(file) || (is_partitioned && (name.starts_with("part-") || is_like_ours))
    }

    /// The files of `existing` that go when `new` ones come. `None` if the output is to be left alone.
    pub fn replaced(&self, existing: &Existing, new: &[PathBuf]) -> Result<Option<Vec<PathBuf>>> {
        self.check(existing)?;
        if self.mode == SaveMode::Ignore && !existing.is_nothing() {
            return Ok(None);
        }
        // Writers differ in what they escape: `a%20b` and `a b` are one partition.
        let partition = |file: &Path| -> Vec<_> {
            folders(file).map(|folder| partition_name::parse(&folder).map(|(_, value)| value)).collect()
        };
        let written: HashSet<_> = new.iter().map(|file| partition(file)).collect();
        let prefix = self.step.as_ref().map(prefix_of);
        let goes = |file: &&PathBuf| {
            let name = file.file_name().unwrap_or_default().to_string_lossy();
            self.replaces_all()
                || (self.mode == SaveMode::Overwrite && written.contains(&partition(file)))
                || prefix.as_ref().is_some_and(|prefix| name.starts_with(prefix))
        };
        // A repeat's file takes the place of its namesake as it comes.
        let new: HashSet<_> = new.iter().collect();
        Ok(Some(existing.files().iter().filter(goes).filter(|file| !new.contains(file)).cloned().collect()))
    }
}

fn folders(file: &Path) -> impl Iterator<Item = std::borrow::Cow<'_, str>> {
    file.parent().into_iter().flatten().map(|name| name.to_string_lossy())
}

/// What Spark, Hadoop and file browsers leave beside data.
fn is_marker(file: &Path) -> bool {
    const STARTS: [&str; 6] =
        [SUCCESS, "_metadata", "_common_metadata", "_committed_", "_started_", ".DS_Store"];
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    STARTS.iter().any(|start| name.starts_with(start))
        || (name.starts_with('.') && name.ends_with(".crc"))
        || file.starts_with("_temporary")
}
