//! Cuts files into a run of consecutive bytes for each core.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};

use punchline_runtime::{Error, Result};

use super::data_file::DataFile;

/// Less is not worth a core of its own.
const LEAST_BYTES_A_RUN: u64 = 1 << 20;
/// Opening a file takes about as long as reading this much.
const BYTES_TO_OPEN: u64 = 16 << 10;

/// The records of a file that start within `bytes`.
#[derive(Debug, Clone)]
pub struct Piece {
    /// A position in the listing.
    pub file: usize,
    pub bytes: Range<u64>,
}

impl Piece {
    pub fn whole(file: usize, files: &[DataFile]) -> Self {
        Self { file, bytes: 0..files[file].size }
    }
}

/// At most `most` runs of about the same size, which cover the `chosen` files in order.
pub fn cut(
    files: &[DataFile],
    chosen: &[usize],
    most: usize,
    can_split: impl Fn(&DataFile) -> bool,
) -> Vec<Vec<Piece>> {
    let total =
        chosen.iter().map(|at| files[*at].size + BYTES_TO_OPEN).sum::<u64>().saturating_sub(BYTES_TO_OPEN);
    let share = total.div_ceil((total / LEAST_BYTES_A_RUN).clamp(1, most as u64)).max(1);
    let mut runs = vec![Vec::new(); most];
    let mut before = 0;
    for &at in chosen {
        let size = files[at].size;
        let crosses = before / share != (before + size) / share;
        let splits = crosses && size > LEAST_BYTES_A_RUN && can_split(&files[at]);
        let mut start = files[at].skipped;
        while start < size {
            let end = if splits { (((before + start) / share + 1) * share - before).min(size) } else { size };
            runs[((before + start.midpoint(end)) / share) as usize]
                .push(Piece { file: at, bytes: start..end });
            start = end;
        }
        before += size + BYTES_TO_OPEN;
    }
    runs.retain(|run| !run.is_empty());
    runs
}

/// What `visit` makes of every piece of `files`, in order, using all cores.
pub fn visit_all<T: Send>(
    files: &[DataFile],
    can_split: impl Fn(&DataFile) -> bool,
    start: impl Fn() -> T + Sync,
    visit: impl Fn(&mut T, &Piece) -> Result<()> + Sync,
) -> Result<Vec<T>> {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let runs = cut(files, &(0..files.len()).collect::<Vec<_>>(), cores, can_split);
    let has_failed = AtomicBool::new(false);
    let visit_run = |run: &[Piece]| {
        let mut found = start();
        for piece in run.iter().take_while(|_| !has_failed.load(Ordering::Relaxed)) {
            visit(&mut found, piece).inspect_err(|_| has_failed.store(true, Ordering::Relaxed))?;
        }
        Ok(found)
    };
    std::thread::scope(|scope| {
        let threads: Vec<_> = runs.iter().map(|run| scope.spawn(|| visit_run(run))).collect();
        threads.into_iter().map(|thread| thread.join().map_err(Error::task_stopped)?).collect()
    })
}

/// The files to infer from at first, spread over the listing, and how many bytes of each.
pub fn sample(files: &[DataFile]) -> (impl Iterator<Item = Piece>, u64) {
    const MOST_FILES: usize = 8;
    const BYTES: u64 = 1 << 20;
    let count = files.len().min(MOST_FILES);
    let positions = (0..count).map(move |at| at * (files.len() - 1) / (count - 1).max(1));
    (positions.map(|at| Piece::whole(at, files)), BYTES / count.max(1) as u64)
}
