//! What is new in a folder. The position has how many bytes have been read of each file that is still there.

use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use punchline_runtime::{Advance, Context, Error, News, Position, Result, Start};
use punchline_sql::formats::Options;

use super::extent;
use crate::file::format::{Compression, Format};
use crate::file::input::data_file::{DataFile, Place};
use crate::file::input::listing::{Found, Listing, NO_MATCH};
use crate::file::location::Location;

const WILDCARDS: [char; 4] = ['*', '?', '[', '{'];
const LEAST_LISTING_GAP: Duration = Duration::from_millis(100);
/// A file that changed less long ago may still be being written.
const SETTLING_TIME: Duration = Duration::from_millis(300);
/// After this long, a last line needs no line break, and a file that keeps changing is taken for a log.
const QUIET_TIME: Duration = Duration::from_secs(2);
/// Ends the key of a file's [mark](extent::mark). No path goes on past a file.
const MARK_SUFFIX: &str = "/crc32";
/// Options under which a line break may not end a record, unless they have a usual value.
const WHOLE_FILE_OPTIONS: [&str; 5] = ["multiLine", "wholetext", "lineSep", "encoding", "charset"];
const USUAL: [&str; 4] = ["false", "UTF-8", "\n", "\r\n"];

pub struct Arrivals {
    format: Option<Format>,
    path: String,
    options: Options,
    most_files: usize,
    /// Where the part of the path before any wildcard may lead. Keys leave it out, so that they do
    /// not depend on the working directory.
    roots: [PathBuf; 2],
    /// Oldest first.
    waiting: VecDeque<Found>,
    /// Those of the last poll.
    offered: Vec<Found>,
    /// The keys of files that were read, and that have been removed or replaced.
    gone: Vec<String>,
    /// `None` if there is to be none.
    next_listing: Option<Instant>,
    /// Since when each file has been changing.
    busy: HashMap<String, Instant>,
    warnings: HashSet<String>,
    lag: Arc<AtomicU64>,
}

fn plain(path: &Path) -> PathBuf {
    let is_fixed = |part: &Component| !part.as_os_str().to_string_lossy().contains(WILDCARDS);
    path.components().filter(|part| *part != Component::CurDir).take_while(is_fixed).collect()
}

impl Arrivals {
    pub async fn watch(
        path: &str,
        format: Option<Format>,
        options: Options,
        most_files: usize,
        start: &Start<'_>,
        context: &Context,
    ) -> Result<Self> {
        let local =
            if let Location::Local(path) = Location::parse(path, context)? { Some(path) } else { None };
        let root = plain(local.as_deref().unwrap_or(Path::new("")));
        let roots = [root.clone(), plain(&context.folder).join(root)];
        if local.is_some() && !roots.iter().any(|root| Path::new(".").join(root).exists()) {
            return Err(
                Error::new(format!("{NO_MATCH} {path}")).with_help("create the folder first".to_owned())
            );
        }
        let mut arrivals = Self {
            path: path.to_owned(),
            options,
            most_files,
            roots,
            waiting: VecDeque::new(),
            offered: Vec::new(),
            gone: Vec::new(),
            next_listing: None,
            format,
            busy: HashMap::new(),
            warnings: HashSet::new(),
            lag: Arc::clone(&start.lag),
        };
        let deadline = Instant::now() + QUIET_TIME + SETTLING_TIME;
        while arrivals.look(start.position, context).await? && Instant::now() < deadline {
            tokio::time::sleep(LEAST_LISTING_GAP).await;
        }
        arrivals.next_listing.take_if(|_| start.until_idle);
        Ok(arrivals)
    }

    fn key(&self, file: &DataFile) -> String {
        let name: PathBuf =
            Path::new(&file.name).components().filter(|part| *part != Component::CurDir).collect();
        let inside = self.roots.iter().find_map(|root| name.strip_prefix(root).ok());
        inside.unwrap_or(&name).display().to_string()
    }

    fn warn_once(&mut self, warning: String) {
        if !self.warnings.contains(&warning) {
            tracing::warn!("{warning}");
            self.warnings.insert(warning);
        }
    }

    /// Oldest first. `None` if the path matches nothing, as when its volume is away.
    async fn list(&mut self, context: &Context) -> Result<Option<Vec<Found>>> {
        let (mut found, left_out) = match Listing::search(&self.path, &self.options, context).await {
            Err(error) if error.message.starts_with(NO_MATCH) => return Ok(None),
            // A file may go while the folder is listed.
            listed => listed.map_err(|error| error.clone().passing_if(error.setting.is_none()))?,
        };
        if left_out.is_some() {
            self.warn_once(format!(
                "{} has files in subfolders: set the option `recursiveFileLookup` to read them",
                self.path
            ));
        }
        found.sort_by_key(|(file, _)| file.modified);
        Ok(Some(found))
    }

    /// Whether what is added to `file` can be read by itself.
    fn can_grow(&self, file: &DataFile) -> bool {
        let format = self.format.or(Format::of(&self.path)).or(Format::of(&file.name)).unwrap_or(Format::Csv);
        let is_set = |name: &&str| {
            self.options
                .text(name)
                .is_some_and(|value| !USUAL.iter().any(|usual| usual.eq_ignore_ascii_case(value)))
        };
        matches!(file.place, Place::Local(_))
            && matches!(format, Format::Json | Format::Csv | Format::Text)
            && matches!(Compression::of(&file.name), Ok(Compression::None))
            && !WHOLE_FILE_OPTIONS.iter().any(is_set)
    }

    /// Whether `file` starts with the `size` bytes that were listed before, which had this `mark`.
    fn is_same(&self, file: &DataFile, size: u64, mark: Option<i64>) -> Result<bool> {
        Ok(match file.size.cmp(&size) {
            std::cmp::Ordering::Greater if mark.is_some() => Some(extent::mark(file, size)?) == mark,
            order => order.is_eq(),
        })
    }

    /// How much of `file` can be read by now.
    fn ready_size(&mut self, file: &DataFile, key: &str) -> Result<u64> {
        let (age, can_grow) = (file.modified.elapsed().unwrap_or(Duration::MAX), self.can_grow(file));
        if age >= QUIET_TIME || (age >= SETTLING_TIME && (!can_grow || extent::ends_with_break(file)?)) {
            self.busy.remove(key);
            return Ok(file.size);
        }
        let is_log =
            can_grow && self.busy.entry(key.to_owned()).or_insert_with(Instant::now).elapsed() >= QUIET_TIME;
        if is_log { extent::whole_lines(file) } else { Ok(0) }
    }

    /// Lists the folder. Tells whether something was left for later, as it has only just been written.
    async fn look(&mut self, position: &Position, context: &Context) -> Result<bool> {
        let (began, mut is_unsettled) = (Instant::now(), false);
        if let Some(found) = self.list(context).await? {
            let (mut present, mut waiting) = (HashSet::new(), VecDeque::new());
            for (file, folders) in found {
                let key = self.key(&file);
                let (mut read, marked) = (size_at(position, &key), mark_key(&key));
                if read > 0 && !self.is_same(&file, read, position.get(&marked).copied())? {
                    self.warn_once(format!(
                        "{} is not the file that was read under that name, and is read as a new one",
                        file.name
                    ));
                    read = 0;
                } else {
                    present.extend([key.clone(), marked]);
                }
                if read > 0 && extent::splits_line(&file, read)? {
                    let help =
                        "move the file away, and put the lines that were added in a new one".to_owned();
                    let reason =
                        format!("its last line was read at byte {read}, and has been continued since");
                    return Err(file.error(reason).with_help(help));
                }
                let size = if read < file.size { self.ready_size(&file, &key)? } else { read };
                is_unsettled |= size < file.size;
                if size > read {
                    waiting.push_back((DataFile { size, ..file }, folders));
                }
            }
            self.busy.retain(|key, _| present.contains(key));
            self.gone = position.keys().filter(|key| !present.contains(*key)).cloned().collect();
            self.waiting = waiting;
        }
        self.next_listing = Some(Instant::now() + LEAST_LISTING_GAP.max(began.elapsed() * 10));
        Ok(is_unsettled)
    }

    pub fn waiting(&self) -> Vec<Found> {
        self.waiting.iter().cloned().collect()
    }

    pub async fn poll(&mut self, position: &Position, context: &Context) -> Result<News> {
        let has_work = !(self.waiting.is_empty() && self.offered.is_empty() && self.gone.is_empty());
        if !has_work && self.next_listing.is_some_and(|due| due <= Instant::now()) {
            self.look(position, context).await?;
        }
        // An epoch of its own forgets files, so that one of the same name is then read from its start.
        let mut advance: Advance = self.gone.drain(..).map(|key| (key, None)).collect();
        while advance.is_empty()
            && self.offered.len() < self.most_files
            && let Some((file, folders)) = self.waiting.pop_front()
        {
            // It may have been listed before an unfinished epoch was repeated.
            let skipped = size_at(position, &self.key(&file));
            if skipped < file.size {
                self.offered.push((DataFile { skipped, ..file }, folders));
            }
        }
        for (file, _) in &self.offered {
            let key = self.key(file);
            // A file that cannot be read fails its epoch, which says why.
            let mark = self.can_grow(file).then(|| extent::mark(file, file.size).ok()).flatten();
            advance.extend(mark.map(|mark| (mark_key(&key), Some(mark))));
            advance.insert(key, Some(file.size.cast_signed()));
        }
        self.lag.store(self.waiting.len() as u64, Ordering::Relaxed);
        Ok(News { advance, is_behind: !self.waiting.is_empty(), lanes: Vec::new() })
    }

    /// The parts of files that `advance` adds to `position`.
    pub async fn files_of(
        &mut self,
        position: &Position,
        advance: &Advance,
        context: &Context,
    ) -> Result<Vec<Found>> {
        if !self.offered.is_empty() || advance.values().all(Option::is_none) {
            return Ok(std::mem::take(&mut self.offered));
        }
        let mut lost: BTreeMap<&String, i64> =
            advance.iter().filter_map(|(key, value)| Some((key, (*value)?))).collect();
        let mut files = Vec::new();
        for (file, folders) in self.list(context).await?.unwrap_or_default() {
            let (key, marked) = (self.key(&file), mark_key(&self.key(&file)));
            let Some(size) = lost.get(&key).map(|size| size.unsigned_abs()) else { continue };
            let skipped = size_at(position, &key);
            let is_same = self.is_same(&file, size, lost.get(&marked).copied())?;
            if is_same && (skipped > 0 || !extent::splits_line(&file, size)?) {
                lost.remove(&key);
                lost.remove(&marked);
                files.push((DataFile { skipped, size, ..file }, folders));
            }
        }
        // One that was mended after it failed its epoch is read anew.
        for key in lost.keys().filter(|key| !key.ends_with(MARK_SUFFIX)) {
            tracing::warn!("the file {key} was removed or replaced before its epoch was finished");
        }
        self.gone.extend(lost.into_keys().cloned());
        Ok(files)
    }
}

fn size_at(position: &Position, key: &str) -> u64 {
    position.get(key).map_or(0, |size| size.unsigned_abs())
}

fn mark_key(key: &str) -> String {
    format!("{key}{MARK_SUFFIX}")
}
