//! Finds the files that a path stands for, as Spark does.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use datafusion::arrow::datatypes::Fields;
use glob::{MatchOptions, Pattern};
use object_store::ObjectStoreExt;
use punchline_runtime::{Context, Error, Result};
use punchline_sql::formats::Options;

use super::data_file::{DataFile, Place};
use super::partitions::Partitions;
use crate::file::location::Location;
use crate::file::partition_name::{self, is_hidden};
use crate::file::s3::Bucket;
use crate::file::{in_options, off_thread, wrong_option};

pub const OPTIONS: &str = "recursiveFileLookup pathGlobFilter basePath";

/// Starts the message of the error for a path that leads nowhere.
pub const NO_MATCH: &str = "no file or folder matches";

/// It also ends a loop of symbolic links.
const MAX_FOLDER_DEPTH: usize = 32;
const MAX_ALTERNATIVES: usize = 10_000;
const GLOB: MatchOptions =
    MatchOptions { case_sensitive: true, require_literal_separator: true, require_literal_leading_dot: true };

/// Files in the order in which they are read.
#[derive(Debug)]
pub struct Listing {
    pub files: Vec<DataFile>,
    pub partitions: Partitions,
}

/// A file, with the folders between it and what the path names.
pub type Found = (DataFile, Vec<String>);

impl Listing {
    pub async fn find(
        path: &str,
        options: &Options,
        declared: Option<&Fields>,
        context: &Context,
    ) -> Result<Self> {
        let (found, left_out) = Self::search(path, options, context).await?;
        if let Some(message) = left_out {
            let help = "set the option `recursiveFileLookup` to true to read them";
            if found.is_empty() {
                return Err(Error::new(message).with_help(help.to_owned()));
            }
            tracing::warn!("{message}; {help}");
        }
        Self::of(found, declared, &context.sql)
    }

    /// The files in the order of their names, and what to say of those that are left out.
    pub async fn search(
        path: &str,
        options: &Options,
        context: &Context,
    ) -> Result<(Vec<Found>, Option<String>)> {
        let is_recursive = options.flag("recursiveFileLookup", false).map_err(in_options)?;
        let filter = options.text("pathGlobFilter").map(patterns).transpose();
        let filter = filter.map_err(|error| wrong_option("pathGlobFilter", &format!("a glob: {error}")))?;
        let mut found = match Location::parse(path, context)? {
            Location::Local(path) => {
                let beside = context.folder.clone();
                off_thread(move || local(&path, &beside)).await?
            }
            Location::S3(bucket, key) => objects(&bucket, &key).await?,
        };
        let last_name = |file: &DataFile| file.name.rsplit('/').next().unwrap_or_default().to_owned();
        found.retain(|(file, _)| {
            filter.iter().all(|any| any.iter().any(|pattern| pattern.matches(&last_name(file))))
        });
        found.sort_by(|(a, _), (b, _)| a.name.cmp(&b.name));
        found.dedup_by(|(a, _), (b, _)| a.name == b.name);

        if is_recursive {
            found.iter_mut().for_each(|(_, folders)| folders.clear());
            return Ok((found, None));
        }
        let left_out = leave_plain_folders(&mut found);
        if let Some(base) = options.text("basePath") {
            count_folders_from(base, &mut found)?;
        }
        Ok((found, left_out))
    }

    pub fn of(
        found: Vec<Found>,
        declared: Option<&Fields>,
        settings: &punchline_sql::Settings,
    ) -> Result<Self> {
        // An empty file has no rows in any format, and not even the header that some need.
        let (files, folders): (Vec<_>, Vec<_>) = found.into_iter().filter(|(file, _)| file.size > 0).unzip();
        let partitions = Partitions::new(&files, &folders, declared, settings)?;
        Ok(Self { files, partitions })
    }
}

/// Spark goes down only into folders named `column=value`.
fn leave_plain_folders(found: &mut Vec<Found>) -> Option<String> {
    let is_plain = |folder: &String| partition_name::parse(folder).is_none();
    let left: Vec<Found> = found.extract_if(.., |(_, folders)| folders.iter().any(is_plain)).collect();
    let (example, _) = left.first()?;
    Some(format!("{} file(s) are in subfolders, such as {}, and are not read", left.len(), example.name))
}

/// Lets the folders above what the path names be columns too.
fn count_folders_from(base: &str, found: &mut [Found]) -> Result<()> {
    let names = |path: &str| -> Vec<String> {
        let path = path.split_once(":/").map_or(path, |(_, rest)| rest);
        path.split('/').filter(|name| !matches!(*name, "" | ".")).map(String::from).collect()
    };
    let base = names(base);
    for (file, folders) in found {
        let path = names(&file.name);
        let start = (0..path.len())
            .find(|start| path[*start..].starts_with(&base) && start + base.len() < path.len());
        let start =
            start.ok_or_else(|| wrong_option("basePath", &format!("a folder above {}", file.name)))?;
        *folders = path[start + base.len()..path.len() - 1].to_vec();
    }
    Ok(())
}

/// The patterns of a Hadoop glob, which may also have `{a,b}`.
fn patterns(glob: &str) -> Result<Vec<Pattern>> {
    let (mut pending, mut patterns) = (vec![glob.to_owned()], Vec::new());
    while let Some(glob) = pending.pop() {
        let braces = glob.split_once('}').and_then(|(front, after)| Some((front.rsplit_once('{')?, after)));
        match braces {
            Some(((before, choices), after)) => {
                pending.extend(choices.split(',').map(|choice| [before, choice, after].concat()))
            }
            None => patterns.push(Pattern::new(&glob.replace("[^", "[!")).map_err(Error::new)?),
        }
        if pending.len() + patterns.len() > MAX_ALTERNATIVES {
            return Err(Error::new(format!("the glob has more than {MAX_ALTERNATIVES} alternatives")));
        }
    }
    Ok(patterns)
}

fn local(path: &Path, beside: &Path) -> Result<Vec<Found>> {
    let mut roots = roots(Path::new(""), path)?;
    if roots.is_empty() && path.is_relative() {
        roots = self::roots(beside, path)?;
    }
    if roots.is_empty() {
        let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
        let others = folder
            .read_dir()
            .into_iter()
            .flatten()
            .flatten()
            .map(|entry| entry.file_name().display().to_string());
        let help = punchline_sql::suggest(&path.file_name().unwrap_or_default().to_string_lossy(), others);
        return Err(Error::new(format!("{NO_MATCH} {}", path.display())).with_help(help));
    }
    let mut found = Vec::new();
    roots.into_iter().try_for_each(|root| walk(root, &mut Vec::new(), &mut found))?;
    Ok(found)
}

/// What `path` names in `folder`: itself, or else what it matches.
fn roots(folder: &Path, path: &Path) -> Result<Vec<PathBuf>> {
    let literal = folder.join(path);
    match literal.try_exists() {
        Ok(true) => return Ok(vec![literal]),
        Err(error) if error.kind() == std::io::ErrorKind::PermissionDenied => {
            return Err(Error::io("read", &literal, error));
        }
        _ => {}
    }
    let (folder, mut roots) = (PathBuf::from(Pattern::escape(&folder.to_string_lossy())), HashSet::new());
    for pattern in patterns(&path.to_string_lossy())? {
        for root in
            glob::glob_with(&folder.join(pattern.as_str()).to_string_lossy(), GLOB).map_err(Error::new)?
        {
            roots.insert(root.map_err(Error::new)?);
        }
    }
    Ok(roots
        .into_iter()
        .filter(|root| !is_hidden(&root.file_name().unwrap_or_default().to_string_lossy()))
        .collect())
}

/// `names` leads from the root to `path`.
fn walk(path: PathBuf, names: &mut Vec<String>, found: &mut Vec<Found>) -> Result<()> {
    let unreadable = |error| Error::io("read", &path, error);
    let metadata = path.metadata().map_err(unreadable)?;
    if metadata.is_file() {
        let folders = names[..names.len().saturating_sub(1)].to_vec();
        found.push((
            DataFile {
                name: path.display().to_string(),
                size: metadata.len(),
                skipped: 0,
                modified: metadata.modified().unwrap_or(std::time::UNIX_EPOCH),
                place: Place::Local(path),
            },
            folders,
        ));
        return Ok(());
    }
    if !metadata.is_dir() {
        return Err(Error::io("read", &path, "it is a pipe or a device; save its data in a file"));
    }
    if names.len() > MAX_FOLDER_DEPTH {
        return Err(Error::io("read", &path, format!("folders nest more than {MAX_FOLDER_DEPTH} deep")));
    }
    for entry in path.read_dir().map_err(unreadable)? {
        let entry = entry.map_err(unreadable)?;
        let name = entry.file_name().display().to_string();
        if !is_hidden(&name) {
            names.push(name);
            walk(entry.path(), names, found)?;
            names.pop();
        }
    }
    Ok(())
}

async fn objects(bucket: &Bucket, key: &str) -> Result<Vec<Found>> {
    let file = |object: object_store::ObjectMeta| DataFile {
        name: bucket.name(&object.location),
        size: object.size,
        skipped: 0,
        modified: object.last_modified.into(),
        place: Place::S3(bucket.clone(), object),
    };
    let folder =
        key.find(['*', '?', '[', '{']).map(|wildcard| key[..wildcard].rsplit_once('/').unwrap_or_default().0);
    if folder.is_none() && !key.is_empty() {
        match bucket.store.head(&bucket.path(key)?).await {
            Ok(object) if object.size > 0 => return Ok(vec![(file(object), Vec::new())]),
            Ok(_) if bucket.list(key).await?.is_empty() => return Ok(Vec::new()),
            Ok(_) | Err(object_store::Error::NotFound { .. }) => {}
            Err(error) => return Err(bucket.error("read", key, error)),
        }
    }
    let (patterns, mut exists, mut found) = (patterns(key)?, false, Vec::new());
    for object in bucket.list(folder.unwrap_or(key)).await? {
        let names: Vec<&str> = object.location.as_ref().split('/').collect();
        let is_root = |depth: &usize| {
            patterns.iter().any(|pattern| pattern.matches_with(&names[..*depth].join("/"), GLOB))
        };
        let Some(depth) = (0..=names.len()).find(is_root) else { continue };
        exists = true;
        // What a wildcard matches can be hidden too.
        if !names[depth.saturating_sub(folder.iter().len())..].iter().any(|name| is_hidden(name)) {
            let folders = names
                .get(depth..names.len() - 1)
                .unwrap_or_default()
                .iter()
                .map(|name| name.to_string())
                .collect();
            found.push((file(object), folders));
        }
    }
    if exists { Ok(found) } else { Err(Error::new(format!("{NO_MATCH} {}", bucket.name(key)))) }
}
