//! The threads that a subcommand works on.

use std::time::Duration;

use punchline_runtime::{Error, Result};

/// Plans and nested values are walked recursively, up to the stated limits of depth. Only the part of a
/// stack that is used takes memory.
const STACK_BYTES: usize = 256 << 20;

pub fn with_deep_stack<T: Send>(work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(STACK_BYTES);
        let thread = thread.spawn_scoped(scope, work).map_err(Error::new)?;
        thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

/// Drives `work`, with a worker for each core.
pub fn block_on<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    // Cancelled tasks remove their staged files as they are dropped.
    const CLEAN_UP: Duration = Duration::from_secs(10);

    let workers =
        tokio::runtime::Builder::new_multi_thread().enable_all().thread_stack_size(STACK_BYTES).build();
    let workers = workers.map_err(Error::new)?;
    let outcome = workers.block_on(work);
    workers.shutdown_timeout(CLEAN_UP);
    outcome
}
