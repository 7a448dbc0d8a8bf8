//! Waits for a server that is down.

use std::time::{Duration, Instant};

use futures::FutureExt;
use futures::future::{LocalBoxFuture, Shared};

use super::Metrics;
use crate::{BackOff, Error, Result};

const BACK_OFF: BackOff = BackOff { first: Duration::from_millis(200), longest: Duration::from_secs(10) };
/// How long a run that is meant to end goes on trying.
const PATIENCE_UNTIL_IDLE: Duration = Duration::from_secs(60);

pub(super) struct Patience<'a> {
    stop: Shared<LocalBoxFuture<'a, ()>>,
    until_idle: bool,
    metrics: Metrics,
    /// When the outage began, and how many pauses it has had.
    outage: Option<(Instant, u32)>,
}

impl<'a> Patience<'a> {
    pub fn new(stop: impl Future<Output = ()> + 'a, until_idle: bool, metrics: Metrics) -> Self {
        Self { stop: stop.boxed_local().shared(), until_idle, metrics, outage: None }
    }

    pub fn is_stopping(&self) -> bool {
        self.stop.clone().now_or_never().is_some()
    }

    /// Ends early if the stream is told to stop.
    pub async fn sleep(&self, duration: Duration) {
        let _ = tokio::time::timeout(duration, self.stop.clone()).await;
    }

    /// Pauses before another attempt, or gives `error` back if there is to be none.
    pub async fn wait_out(&mut self, error: Error) -> Result<()> {
        let (began, pauses) = self.outage.unwrap_or((Instant::now(), 0));
        if !error.is_passing || self.is_stopping() {
            return Err(error);
        }
        if self.until_idle && began.elapsed() > PATIENCE_UNTIL_IDLE {
            return Err(error.followed_by(format!("it was retried for {} s", began.elapsed().as_secs())));
        }
        let (pause, component) = (BACK_OFF.pause(pauses), error.component.as_deref().unwrap_or_default());
        tracing::warn!("`{component}`: {error}; retrying in {pause:?}");
        self.outage = Some((began, pauses.saturating_add(1)));
        self.metrics.note_outage(Some(component));
        self.sleep(pause).await;
        if self.is_stopping() { Err(error) } else { Ok(()) }
    }

    pub fn note_success(&mut self) {
        if let Some((began, _)) = self.outage.take() {
            tracing::info!("the outage is over, after {} s", began.elapsed().as_secs());
            self.metrics.note_outage(None);
        }
    }

    pub async fn retry<T>(&mut self, mut work: impl AsyncFnMut() -> Result<T>) -> Result<T> {
        loop {
            match work().await {
                Err(error) => self.wait_out(error).await?,
                done => {
                    self.note_success();
                    return done;
                }
            }
        }
    }
}
