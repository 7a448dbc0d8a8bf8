//! What a run has done so far, and what it did in the end.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

/// The rows that have passed one input or output.
#[derive(Debug, Default)]
pub struct Gauge {
    pub component: String,
    rows: AtomicU64,
    /// When it first and last moved.
    span: Mutex<Option<(Instant, Instant)>>,
}

impl Gauge {
    pub(crate) fn of(component: &str) -> Self {
        Self { component: component.to_owned(), ..Self::default() }
    }

    pub fn rows(&self) -> u64 {
        self.rows.load(Ordering::Relaxed)
    }

    pub(crate) fn elapsed(&self) -> Duration {
        self.span.lock().map(|(first, last)| last - first).unwrap_or_default()
    }

    pub(crate) fn has_started(&self) -> bool {
        self.span.lock().is_some()
    }

    /// Notes that there are at least this many rows.
    pub(crate) fn record(&self, rows: u64) {
        self.rows.fetch_max(rows, Ordering::Relaxed);
        let now = Instant::now();
        self.span.lock().get_or_insert((now, now)).1 = now;
    }
}

/// The gauges of a run, for a display to poll.
#[derive(Clone, Default)]
pub struct Progress {
    gauges: Arc<Mutex<Gauges>>,
    statements: Arc<Mutex<Vec<(String, String)>>>,
    on_end: Option<Arc<dyn Fn() + Send + Sync>>,
}

/// By component and dataset.
type Gauges = indexmap::IndexMap<(String, String), Arc<Gauge>>;

impl Progress {
    /// `on_end` is called before results are printed, so that a display can get out of their way.
    pub fn ending_with(on_end: impl Fn() + Send + Sync + 'static) -> Self {
        Self { on_end: Some(Arc::new(on_end)), ..Self::default() }
    }

    pub(crate) fn end(&self) {
        self.on_end.iter().for_each(|on_end| on_end());
    }

    pub fn gauges(&self) -> Vec<Arc<Gauge>> {
        self.gauges.lock().values().cloned().collect()
    }

    /// What each gauge that has moved shows now.
    pub fn passages(&self) -> Vec<Passage> {
        let gauges = self.gauges.lock();
        let started = gauges.iter().filter(|(_, gauge)| gauge.has_started());
        let passage = |((component, dataset), gauge): (&(String, String), &Arc<Gauge>)| Passage {
            component: component.clone(),
            dataset: dataset.clone(),
            rows: gauge.rows(),
            elapsed: gauge.elapsed(),
        };
        started.map(passage).collect()
    }

    /// As in the [`Summary`], for the latest attempt.
    pub fn statements(&self) -> Vec<(String, String)> {
        self.statements.lock().clone()
    }

    pub(crate) fn note_statements(&self, statements: &[(String, String)]) {
        *self.statements.lock() = statements.to_vec();
    }

    /// A gauge at zero, in the place of any earlier attempt's.
    pub(crate) fn start(&self, component: &str, dataset: &str) -> Arc<Gauge> {
        let gauge = Arc::new(Gauge::of(component));
        self.gauges.lock().insert((component.to_owned(), dataset.to_owned()), Arc::clone(&gauge));
        gauge
    }
}

/// The rows that came from an input, or went to an output.
pub struct Passage {
    pub component: String,
    /// Empty for an input.
    pub dataset: String,
    pub rows: u64,
    pub elapsed: Duration,
}

/// What a successful run did.
#[derive(Debug, Default)]
pub struct Summary {
    pub inputs: Vec<Line>,
    pub outputs: Vec<Line>,
    /// Results that may not be what the author expects.
    pub warnings: Vec<String>,
    /// Each SQL statement, with its variables filled, after the name of its component.
    pub statements: Vec<(String, String)>,
}

/// One input, or one dataset of an output.
#[derive(Debug)]
pub struct Line {
    pub component: String,
    pub node_type: &'static str,
    pub rows: u64,
    pub elapsed: Duration,
    pub note: Option<String>,
}
