//! Which files are new. The position has the size of each file that has been read and is still there.

use std::collections::{HashSet, VecDeque};
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use punchline_runtime::{Advance, Context, Error, News, Position, Result, Start};
use punchline_sql::formats::Options;

use crate::file::input::data_file::DataFile;
use crate::file::input::listing::{Found, Listing, NO_MATCH};
use crate::file::location::Location;

const WILDCARDS: [char; 4] = ['*', '?', '[', '{'];
const LEAST_LISTING_GAP: Duration = Duration::from_millis(100);
/// A file that changed less long ago may still be being written.
const SETTLING_TIME: Duration = Duration::from_millis(300);

pub struct Arrivals {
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
    /// Files that were read, and that the last listing lacked.
    gone: Vec<String>,
    /// `None` if there is to be none.
    next_listing: Option<Instant>,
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
            warnings: HashSet::new(),
            lag: Arc::clone(&start.lag),
        };
        if arrivals.look(start.position, context).await? {
            tokio::time::sleep(SETTLING_TIME).await;
            arrivals.look(start.position, context).await?;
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
            listed => listed?,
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

    /// Lists the folder. Tells whether a new file was left for later, as it has only just been written.
    async fn look(&mut self, position: &Position, context: &Context) -> Result<bool> {
        let (began, mut is_unsettled) = (Instant::now(), false);
        if let Some(found) = self.list(context).await? {
            let mut present = HashSet::new();
            self.waiting.clear();
            for (file, folders) in found {
                let key = self.key(&file);
                match position.get(&key) {
                    Some(size) if *size != file.size.cast_signed() => self.warn_once(format!(
                        "{} changed after it was read, and is not read again: write under a name that starts with a dot, then rename",
                        file.name
                    )),
                    Some(_) => {}
                    None if file.modified.elapsed().is_ok_and(|age| age < SETTLING_TIME) => is_unsettled = true,
                    // An empty file is one that has not been written yet.
                    None if file.size == 0 => {}
                    None => self.waiting.push_back((file, folders)),
                }
                present.insert(key);
            }
            self.gone = position.keys().filter(|key| !present.contains(*key)).cloned().collect();
        }
        self.next_listing = Some(Instant::now() + LEAST_LISTING_GAP.max(began.elapsed() * 10));
        Ok(is_unsettled)
    }

    pub fn waiting(&self) -> Vec<Found> {
        self.waiting.iter().cloned().collect()
    }

    pub async fn poll(&mut self, position: &Position, context: &Context) -> Result<News> {
        if self.waiting.is_empty() && self.next_listing.is_some_and(|due| due <= Instant::now()) {
            // A file may go while the folder is listed.
            self.look(position, context).await.map_err(Error::passing)?;
        }
        let mut advance: Advance = self.gone.drain(..).map(|key| (key, None)).collect();
        while self.offered.len() < self.most_files
            && let Some(found) = self.waiting.pop_front()
        {
            // It may have been listed before an unfinished epoch was repeated.
            let key = self.key(&found.0);
            if !position.contains_key(&key) {
                advance.insert(key, Some(found.0.size.cast_signed()));
                self.offered.push(found);
            }
        }
        self.lag.store(self.waiting.len() as u64, Ordering::Relaxed);
        Ok(News { advance, is_behind: !self.waiting.is_empty(), lanes: Vec::new() })
    }

    pub async fn files_of(&mut self, advance: &Advance, context: &Context) -> Result<Vec<Found>> {
        let mut wanted: HashSet<&String> =
            advance.iter().filter(|(_, size)| size.is_some()).map(|(key, _)| key).collect();
        if self.offered.len() == wanted.len() {
            return Ok(std::mem::take(&mut self.offered));
        }
        let mut found = self.list(context).await?.unwrap_or_default();
        found.retain(|(file, _)| wanted.remove(&self.key(file)));
        wanted
            .iter()
            .for_each(|key| tracing::warn!("the file {key} was removed before its epoch was finished"));
        Ok(found)
    }
}
