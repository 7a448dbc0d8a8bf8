//! Puts staged files in place with one rename, so that a reader sees all of them or none.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use punchline_runtime::{Committed, Error, Result, Staged};
use rustix::fs::{CWD, RenameFlags, renameat_with};

use super::Written;
use super::saving::{Existing, Ignored, SUCCESS, Saving};
use super::staging::{self, Staging, take_turn};

/// `path` from the root, through any symbolic links: it is their target that is replaced.
pub fn resolve(path: &Path) -> Result<PathBuf> {
    let absolute = std::path::absolute(path).map_err(|error| Error::io("write", path, error))?;
    let real = |above: &Path| Some(above.canonicalize().ok()?.join(absolute.strip_prefix(above).ok()?));
    Ok(absolute.ancestors().find_map(real).unwrap_or(absolute.clone()).components().collect())
}

pub fn existing(path: &Path) -> Result<Existing> {
    let found = match path.metadata() {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Existing::Nothing),
        Ok(metadata) if metadata.is_file() => Ok(Existing::File),
        Ok(metadata) if metadata.is_dir() => files_under(path).map(Existing::Folder),
        Ok(_) => Err(io::Error::other("it is a pipe or a device")),
        Err(error) => Err(error),
    };
    found.map_err(|error| Error::io("write", path, error))
}

/// Symbolic links are not followed.
fn files_under(root: &Path) -> io::Result<Vec<PathBuf>> {
    let (mut files, mut folders) = (Vec::new(), vec![PathBuf::new()]);
    while let Some(folder) = folders.pop() {
        for entry in root.join(&folder).read_dir()? {
            let entry = entry?;
            let name = entry.file_name();
            if !name.to_string_lossy().starts_with(staging::PREFIX) && name != "lost+found" {
                if entry.file_type()?.is_dir() { &mut folders } else { &mut files }.push(folder.join(name));
            }
        }
    }
    Ok(files)
}

pub struct Pending {
    pub path: PathBuf,
    pub saving: Saving,
    pub staging: Arc<Staging>,
    pub written: Written,
}

impl Staged for Pending {
    fn commit(self: Box<Self>) -> Result<Committed> {
        let failed = |error| Error::io("write", &self.path, error);
        let parent = self.path.parent().unwrap_or(&self.path);
        fs::create_dir_all(parent).map_err(failed)?;
        let _turn = take_turn(parent);
        // Another run may have written there since this one began.
        let existing = if self.saving.needs_listing() { existing(&self.path)? } else { Existing::Nothing };
        let Some(replaced) = self.saving.replaced(&existing, &self.written.files)? else {
            return Box::new(Ignored).commit();
        };
        // A run that is recorded as done is not repeated, so a power cut must not take its files.
        if self.saving.step.is_some() {
            self.sync_staged().map_err(failed)?;
        }
        match existing {
            _ if self.saving.is_epoch => self.add_epoch(&replaced),
            Existing::Nothing => fs::rename(self.staging.data(), &self.path),
            Existing::File => replace_file(&self.staging.data(), &self.path),
            Existing::Folder(_) => self.change_folder(&replaced),
        }
        .map_err(failed)?;
        Ok(self.written.committed())
    }
}

pub fn replace_file(new: &Path, old: &Path) -> io::Result<()> {
    File::open(new)?.sync_all()?;
    copy_access(old, new)?;
    fs::rename(new, old)
}

impl Pending {
    fn sync_staged(&self) -> io::Result<()> {
        // Joining the empty path would add a slash.
        let staged = |file| self.staging.data().join(file).components().collect::<PathBuf>();
        self.written.files.iter().try_for_each(|file| File::open(staged(file))?.sync_all())
    }

    /// Swapping the folder would link every file of the earlier epochs.
    fn add_epoch(&self, replaced: &[PathBuf]) -> io::Result<()> {
        fs::create_dir_all(&self.path)?;
        self.move_each(replaced)?;
        File::create(self.path.join(SUCCESS))?;
        let folders: HashSet<&Path> =
            self.written.files.iter().flat_map(|file| file.ancestors().skip(1)).collect();
        folders.into_iter().try_for_each(|folder| File::open(self.path.join(folder))?.sync_all())
    }

    fn change_folder(&self, replaced: &[PathBuf]) -> io::Result<()> {
        if !replaced.is_empty() {
            // The old data may go only when a power cut can no longer take the new.
            self.sync_staged()?;
        }
        // A day's run changes one partition, however many the folder has.
        let mut changed = self.written.files.iter().chain(replaced);
        if let Some(first) = changed.next() {
            let holds_all = |folder: &&Path| changed.clone().all(|file| file.starts_with(folder));
            let folder = first.ancestors().skip(1).find(holds_all).unwrap_or(Path::new(""));
            if let Err(error) = self.swap(folder, replaced) {
                tracing::debug!(
                    "{} cannot be swapped ({error}); moving its files one by one",
                    self.path.display()
                );
                self.move_each(replaced)?;
            }
        }
        File::create(self.path.join(SUCCESS)).map(drop)
    }

    /// Completes the staged `folder` with links to the files that stay, and exchanges the two.
    fn swap(&self, folder: &Path, replaced: &[PathBuf]) -> io::Result<()> {
        let (old, new) = (self.path.join(folder), self.staging.data().join(folder));
        if !old.exists() {
            fs::create_dir_all(old.parent().unwrap_or(&old))?;
            return fs::rename(new, old);
        }
        // A process would be left working in a folder that is gone.
        if std::env::current_dir()?.starts_with(&old) || new.starts_with(&old) {
            return Err(io::Error::other("it is in use"));
        }
        let replaced: HashSet<&Path> =
            replaced.iter().filter_map(|file| file.strip_prefix(folder).ok()).collect();
        fs::create_dir_all(&new)?;
        link_missing(&old, &new, &replaced)?;
        copy_access(&old, &new)?;
        renameat_with(CWD, &new, CWD, &old, RenameFlags::EXCHANGE)?;
        // Another program may have added a file in between.
        let _ = link_missing(&new, &old, &replaced);
        Ok(())
    }

    /// For a mount point, or a file system that cannot exchange. `_SUCCESS` is away meanwhile.
    fn move_each(&self, replaced: &[PathBuf]) -> io::Result<()> {
        let _ = fs::remove_file(self.path.join(SUCCESS));
        for file in &self.written.files {
            let place = self.path.join(file);
            fs::create_dir_all(place.parent().unwrap_or(&place))?;
            fs::rename(self.staging.data().join(file), place)?;
        }
        for file in replaced.iter().filter(|file| *file != Path::new(SUCCESS)) {
            fs::remove_file(self.path.join(file))?;
            let mut folders = file.ancestors().skip(1).filter(|folder| !folder.as_os_str().is_empty());
            folders.all(|folder| fs::remove_dir(self.path.join(folder)).is_ok());
        }
        Ok(())
    }
}

/// Gives `to` each file of `from` that it lacks, but for `left_out`.
fn link_missing(from: &Path, to: &Path, left_out: &HashSet<&Path>) -> io::Result<()> {
    for file in files_under(from)?.iter().filter(|file| !left_out.contains(file.as_path())) {
        let missing: Vec<&Path> =
            file.ancestors().skip(1).filter(|folder| !to.join(folder).exists()).collect();
        for folder in missing.into_iter().rev() {
            fs::create_dir(to.join(folder))?;
            copy_access(&from.join(folder), &to.join(folder))?;
        }
        if !to.join(file).is_file() {
            fs::hard_link(from.join(file), to.join(file))?;
        }
    }
    Ok(())
}

/// What was private stays private. Only root can keep another's ownership.
fn copy_access(from: &Path, to: &Path) -> io::Result<()> {
    let metadata = from.metadata()?;
    let _ = std::os::unix::fs::chown(to, None, Some(metadata.gid()));
    let _ = std::os::unix::fs::chown(to, Some(metadata.uid()), None);
    fs::set_permissions(to, metadata.permissions())
}
