//! Ctrl-C and SIGTERM.

use std::time::Duration;

use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::oneshot;

/// Longer than a run waits for its servers and tasks. Planning cannot be cancelled at all.
const PATIENCE: Duration = Duration::from_secs(20);

/// Ends at the first signal. A second one, or a run that does not stop, ends the process.
pub fn interruption() -> std::io::Result<impl Future<Output = ()>> {
    listen(PATIENCE)
}

/// The same for a stream, which may take as long as it needs to finish its epoch.
pub fn request_to_stop() -> std::io::Result<impl Future<Output = ()>> {
    listen(Duration::MAX)
}

/// It listens on a thread of its own, so that it is heard while every worker is busy.
fn listen(patience: Duration) -> std::io::Result<impl Future<Output = ()>> {
    let listener = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let (mut interrupt, mut terminate) = {
        let _inside = listener.enter();
        (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?)
    };
    let (sender, first) = oneshot::channel();
    std::thread::Builder::new().spawn(move || {
        listener.block_on(async {
            let mut next = async || tokio::select! { _ = interrupt.recv() => {}, _ = terminate.recv() => {} };
            next().await;
            let _ = sender.send(());
            let _ = tokio::time::timeout(patience, next()).await;
        });
        std::process::exit(1);
    })?;
    Ok(async { drop(first.await) })
}
