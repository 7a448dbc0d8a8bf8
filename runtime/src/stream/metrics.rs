//! What a stream has done since this process began.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use indexmap::IndexMap;
use parking_lot::Mutex;

use super::watermark::Tally;
use crate::dag::Component;
use crate::{Line, Summary};

/// The upper bounds of the histogram of epochs, in seconds.
const BUCKETS: [f64; 9] = [0.001, 0.005, 0.025, 0.1, 0.5, 2.5, 10.0, 60.0, f64::INFINITY];
/// Late rows are logged no more often.
const LATE_LOG_GAP: Duration = Duration::from_secs(5);

/// A handle that another thread can read while the stream runs.
#[derive(Clone, Default)]
pub struct Metrics(Arc<Mutex<Figures>>);

#[derive(Default)]
struct Figures {
    inputs: IndexMap<String, Counts>,
    outputs: IndexMap<String, Counts>,
    /// How many took no longer than each of [`BUCKETS`].
    epochs: [u64; BUCKETS.len()],
    busy: Duration,
    retries: u64,
    open_groups: usize,
    /// The component that is out.
    outage: Option<String>,
}

#[derive(Default)]
struct Counts {
    node_type: &'static str,
    rows: u64,
    late: u64,
    rejected: u64,
    lag: Arc<AtomicU64>,
    watermark: Option<i64>,
    /// The late rows that nobody has been told of, unless they are published.
    untold: Option<u64>,
    last_told: Option<Instant>,
}

impl Metrics {
    /// Gives the gauge of its lag.
    pub(super) fn add_input(&self, input: &Component) -> Arc<AtomicU64> {
        let untold = (!input.publishes("late")).then_some(0);
        let counts = Counts { node_type: input.type_name, untold, ..Counts::default() };
        Arc::clone(&self.0.lock().inputs.entry(input.name.clone()).or_insert(counts).lag)
    }

    pub(super) fn note_input(&self, name: &str, tally: &Tally, watermark: Option<i64>) {
        if let Some(counts) = self.0.lock().inputs.get_mut(name) {
            counts.rows += tally.rows;
            counts.late += tally.late;
            counts.rejected += tally.rejected;
            counts.untold = counts.untold.map(|untold| untold + tally.late);
            counts.watermark = watermark;
        }
    }

    pub(super) fn note_output(&self, output: &Component, rows: u64, rejected: u64) {
        let outputs = &mut self.0.lock().outputs;
        let counts = outputs.entry(output.name.clone()).or_default();
        (counts.node_type, counts.rows, counts.rejected) =
            (output.type_name, counts.rows + rows, counts.rejected + rejected);
    }

    pub(super) fn note_epoch(&self, elapsed: Duration, open_groups: usize) {
        let figures = &mut *self.0.lock();
        for (count, bound) in figures.epochs.iter_mut().zip(BUCKETS) {
            *count += u64::from(elapsed.as_secs_f64() <= bound);
        }
        (figures.busy, figures.open_groups) = (figures.busy + elapsed, open_groups);
    }

    pub(super) fn note_outage(&self, component: Option<&str>) {
        let figures = &mut *self.0.lock();
        figures.retries += u64::from(component.is_some());
        figures.outage = component.map(str::to_owned);
    }

    pub(super) fn log_late_rows(&self, is_last_chance: bool) {
        for (name, counts) in &mut self.0.lock().inputs {
            let is_due = is_last_chance || counts.last_told.is_none_or(|told| told.elapsed() > LATE_LOG_GAP);
            if let Some(rows) = counts.untold.filter(|rows| *rows > 0 && is_due) {
                tracing::warn!(
                    "`{name}`: {rows} late row(s), which closed windows leave out; \
                     publish a stream called `late` to keep them, or raise the watermark's `delay`"
                );
                (counts.untold, counts.last_told) = (Some(0), Some(Instant::now()));
            }
        }
    }

    pub(super) fn summary(&self) -> Summary {
        let figures = self.0.lock();
        let line = |(name, counts): (&String, &Counts)| {
            let notes = [(counts.late, "late"), (counts.rejected, "rejected")]
                .into_iter()
                .filter(|(rows, _)| *rows > 0);
            let note = notes
                .map(|(rows, kind)| format!("{rows} {kind}"))
                .reduce(|all, note| format!("{all}, {note}"));
            Line {
                component: name.clone(),
                node_type: counts.node_type,
                rows: counts.rows,
                elapsed: figures.busy,
                note,
            }
        };
        let (inputs, outputs) =
            (figures.inputs.iter().map(line).collect(), figures.outputs.iter().map(line).collect());
        Summary { inputs, outputs, ..Summary::default() }
    }

    /// The component whose outage is being waited out.
    pub fn outage(&self) -> Option<String> {
        self.0.lock().outage.clone()
    }

    /// In the text format of Prometheus.
    pub fn to_prometheus(&self) -> String {
        let (figures, mut text) = (self.0.lock(), String::new());
        let mut family = |name: &str, kind: &str, help: &str, samples: Vec<(String, f64)>| {
            text += &format!("# HELP punchline_{name} {help}\n# TYPE punchline_{name} {kind}\n");
            text.extend(samples.iter().map(|(labels, value)| format!("punchline_{name}{labels} {value}\n")));
        };
        let each = |nodes: &IndexMap<String, Counts>, value: fn(&Counts) -> Option<f64>| -> Vec<_> {
            let escaped = |name: &str| name.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n");
            let label = |name| format!("{{component=\"{}\"}}", escaped(name));
            nodes.iter().filter_map(|(name, counts)| Some((label(name), value(counts)?))).collect()
        };
        let one = |value: u64| vec![(String::new(), value as f64)];
        let Figures { inputs, outputs, epochs, .. } = &*figures;
        let count = epochs[BUCKETS.len() - 1];
        let rejected = [inputs, outputs].map(|nodes| each(nodes, |node| Some(node.rejected as f64))).concat();
        let lags = each(inputs, |input| Some(input.lag.load(Ordering::Relaxed) as f64));
        let watermarks = each(inputs, |input| Some(input.watermark? as f64 / 1e6));
        family("input_rows_total", "counter", "Rows read.", each(inputs, |input| Some(input.rows as f64)));
        family(
            "output_rows_total",
            "counter",
            "Rows written.",
            each(outputs, |output| Some(output.rows as f64)),
        );
        family(
            "late_rows_total",
            "counter",
            "Rows that came late.",
            each(inputs, |input| Some(input.late as f64)),
        );
        family("rejected_rows_total", "counter", "Rows sent to a rejected stream.", rejected);
        family("input_lag", "gauge", "Messages, files or documents that wait.", lags);
        family("watermark_seconds", "gauge", "The watermark, in Unix time.", watermarks);
        family("open_groups", "gauge", "Partial results of open windows.", one(figures.open_groups as u64));
        family("retries_total", "counter", "Attempts that met an outage.", one(figures.retries));
        family("epochs_total", "counter", "Epochs committed.", one(count));
        let bucket = |(bound, count): (&f64, &u64)| {
            (format!("_bucket{{le=\"{bound}\"}}").replace("inf", "+Inf"), *count as f64)
        };
        let totals = [("_sum".to_owned(), figures.busy.as_secs_f64()), ("_count".to_owned(), count as f64)];
        let times = BUCKETS.iter().zip(epochs).map(bucket).chain(totals).collect();
        family("epoch_duration_seconds", "histogram", "The time that epochs took.", times);
        text
    }
}
