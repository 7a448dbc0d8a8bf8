//! How far the time of an input's events has come.

use std::collections::{BTreeMap, HashMap};
use std::time::{Duration, Instant};

use datafusion::arrow::array::{Array, AsArray};
use datafusion::arrow::datatypes::Int32Type;
use futures::TryStreamExt;
use punchline_sql::time::column;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Lane;
use crate::{Batches, Interval, Result};

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Watermark {
    /// The column, or the dotted path of the field, with each row's time.
    pub column: String,
    /// How far behind the latest row another may come, such as `30s`.
    pub delay: Interval,
    /// How long a silent Kafka partition holds the watermark back. By default, `5s`.
    idle_timeout: Option<Interval>,
}

/// Times are in microseconds.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct EventTime {
    /// It never goes back.
    pub watermark: Option<i64>,
    /// By lane.
    pub latest: BTreeMap<i32, i64>,
}

impl EventTime {
    /// Takes the `latest` times of an epoch that began at `clock`.
    pub fn observe(&mut self, latest: &BTreeMap<i32, i64>, clock: i64) {
        for (lane, time) in latest {
            let known = self.latest.entry(*lane).or_insert(i64::MIN);
            *known = (*known).max(clock.min(*time));
        }
    }

    /// The watermark goes with the slowest of the `active` lanes, or with the fastest if all are idle.
    pub fn next_watermark(&self, active: &[i32], delay: Interval) -> Option<i64> {
        let slowest = active.iter().map(|lane| self.latest.get(lane)).min();
        let reached = slowest.unwrap_or_else(|| self.latest.values().max());
        reached.map(|time| time.saturating_sub(delay.micros())).max(self.watermark)
    }
}

/// When each lane last gave a row.
#[derive(Default)]
pub(super) struct Activity(HashMap<i32, Instant>);

impl Activity {
    /// The lanes that hold the watermark back. A run that is about to end cannot wait for a silent one.
    pub fn active(&mut self, lanes: &[Lane], settings: &Watermark, until_idle: bool) -> Vec<i32> {
        const USUAL_TIMEOUT: Duration = Duration::from_secs(5);
        let (now, timeout) = (Instant::now(), settings.idle_timeout.map_or(USUAL_TIMEOUT, |given| given.0));
        let is_active = |lane: &&Lane| {
            let last = self.0.entry(lane.number).or_insert(now);
            if lane.has_rows {
                *last = now;
            }
            lane.is_behind || (!until_idle && now - *last < timeout)
        };
        lanes.iter().filter(is_active).map(|lane| lane.number).collect()
    }
}

/// What an input gave in an epoch.
#[derive(Default)]
pub(super) struct Tally {
    pub rows: u64,
    pub late: u64,
    pub rejected: u64,
    pub latest: BTreeMap<i32, i64>,
}

impl Tally {
    pub const TIME: &str = "time";
    pub const LANE: &str = "lane";
    pub const IS_REJECTED: &str = "is_rejected";

    /// `batches` have those of the three columns that the input has.
    pub async fn of(mut batches: Batches, late_before: i64) -> Result<Self> {
        let mut tally = Self::default();
        while let Some(batch) = batches.try_next().await? {
            let rejected = batch.column_by_name(Self::IS_REJECTED).map(|column| column.as_boolean());
            tally.rows += batch.num_rows() as u64;
            tally.rejected += rejected.map_or(0, |rejected| rejected.true_count() as u64);
            let Some(times) = batch.column_by_name(Self::TIME).map(column::numbers).transpose()? else {
                continue;
            };
            let lanes = batch.column_by_name(Self::LANE).map(|column| column.as_primitive::<Int32Type>());
            let mut start = 0;
            while start < times.len() {
                let lane = lanes.map_or(0, |lanes| lanes.value(start));
                let run =
                    lanes.and_then(|lanes| lanes.values()[start..].iter().position(|other| *other != lane));
                let end = run.map_or(times.len(), |length| start + length);
                let counts =
                    |row: &usize| times.is_valid(*row) && rejected.is_none_or(|bad| !bad.value(*row));
                let latest = (start..end).filter(counts).map(|row| times.value(row));
                let latest = latest.inspect(|time| tally.late += u64::from(*time < late_before)).max();
                latest.into_iter().for_each(|time| tally.note(lane, time));
                start = end;
            }
        }
        Ok(tally)
    }

    pub fn plus(mut self, other: Self) -> Self {
        other.latest.into_iter().for_each(|(lane, time)| self.note(lane, time));
        Self {
            rows: self.rows + other.rows,
            late: self.late + other.late,
            rejected: self.rejected + other.rejected,
            ..self
        }
    }

    fn note(&mut self, lane: i32, time: i64) {
        self.latest.entry(lane).and_modify(|latest| *latest = time.max(*latest)).or_insert(time);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_follows_the_slowest_active_lane_and_neither_goes_back_nor_passes_the_clock() {
        let (mut time, delay) = (EventTime::default(), Interval(Duration::from_micros(10)));
        time.observe(&[(0, 100), (1, 5000)].into(), 1000);
        assert_eq!(time.next_watermark(&[0, 1, 2], delay), None);
        assert_eq!(time.next_watermark(&[0, 1], delay), Some(90));
        time.watermark = time.next_watermark(&[], delay);
        assert_eq!(time.watermark, Some(990));
        assert_eq!(time.next_watermark(&[0], delay), Some(990));
    }
}
