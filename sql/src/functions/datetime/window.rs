//! Windows of time to group by: `window`, `session_window` and `window_time`.

use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, AsArray, Int64Array, ListArray, StructArray};
use datafusion::arrow::buffer::{NullBuffer, OffsetBuffer};
use datafusion::arrow::datatypes::{DataType, Fields};
use datafusion::common::{ScalarValue, exec_err};
use datafusion::logical_expr::Expr;

use super::arithmetic::shift;
use super::support::{RunResult, any_timestamp};
use crate::cast::cast;
use crate::error::{Result, SqlError};
use crate::functions::Call;
use crate::kernel::kernel;
use crate::time::column;
use crate::time::interval::Span;
use crate::typed::Typed;
use crate::types::{self, CALENDAR_INTERVAL, STRING};

/// The most windows that one batch may make.
const MOST_WINDOWS: usize = 1 << 27;

/// Where windows lie, in microseconds.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Grid {
    pub length: i64,
    pub slide: i64,
    pub offset: i64,
}

impl Grid {
    fn of(call: &Call) -> Result<Self> {
        let length = duration(call, 1)?;
        let slide = if call.args.len() > 2 { duration(call, 2)? } else { length };
        let offset = if call.args.len() > 3 { duration(call, 3)? } else { 0 };
        if slide <= 0 || slide > length || offset.unsigned_abs() >= slide.unsigned_abs() {
            return Err(SqlError::new(
                "a window's slide must be positive, no longer than the window, and longer than its start time",
            ));
        }
        Ok(Self { length, slide, offset })
    }

    /// The name of a kernel that puts times in these windows.
    fn name(self) -> String {
        format!("window#{},{},{}", self.length, self.slide, self.offset)
    }

    /// The windows and the time, if `expr` is a call of `window`.
    pub fn of_call(expr: &Expr) -> Option<(Self, &Expr)> {
        let Expr::ScalarFunction(call) = expr else { return None };
        let mut numbers = call.name().strip_prefix("window#")?.split(',').map(str::parse);
        let mut next = || numbers.next()?.ok();
        Some((Self { length: next()?, slide: next()?, offset: next()? }, call.args.first()?))
    }

    /// The earliest time that is in no window which ends by `limit`.
    pub fn first_time_open(self, limit: i64) -> i64 {
        self.last_start(limit.saturating_sub(self.length)).saturating_add(self.length)
    }

    /// The start of the latest window that holds `time`.
    fn last_start(self, time: i64) -> i64 {
        time.wrapping_sub(time.wrapping_sub(self.offset).rem_euclid(self.slide))
    }

    /// The `STRUCT<start, end>` of each window that starts at one of `starts`.
    fn bounds(self, starts: Int64Array, time_type: &DataType) -> RunResult<ArrayRef> {
        let (ends, nulls) = (starts.unary(|start| start.wrapping_add(self.length)), starts.nulls().cloned());
        let columns = vec![column::from_numbers(starts, time_type)?, column::from_numbers(ends, time_type)?];
        Ok(Arc::new(StructArray::try_new(bounds_fields(time_type), columns, nulls)?))
    }
}

/// A literal such as `'5 minutes'`, or a count of microseconds.
fn duration(call: &Call, at: usize) -> Result<i64> {
    match &call.args[at].expr {
        Expr::Literal(ScalarValue::Int32(Some(micros)), _) => Ok((*micros).into()),
        Expr::Literal(ScalarValue::Int64(Some(micros)), _) => Ok(*micros),
        Expr::Literal(ScalarValue::Utf8(Some(text)), _) => {
            Span::parse(text).filter(|span| span.months == 0).and_then(Span::duration).ok_or_else(|| {
                SqlError::new(format!("'{text}' is not a duration in weeks, days or shorter units"))
            })
        }
        _ => Err(call.wrong_type(at, "a literal such as '5 minutes'")),
    }
}

fn bounds_fields(time_type: &DataType) -> Fields {
    ["start", "end"].into_iter().map(|name| types::field(name, time_type.clone())).collect()
}

/// The first argument as a time. A window stands for its last microsecond, so that windows can be chained.
fn event_time(call: &Call) -> Result<Typed> {
    last_instant(&call.args[0]).map_or_else(|| any_timestamp(call, 0), Ok)
}

fn last_instant(window: &Typed) -> Option<Typed> {
    let DataType::Struct(fields) = &window.data_type else { return None };
    let time_type = fields.first()?.data_type().clone();
    if !matches!(time_type, DataType::Timestamp(..)) || *fields != bounds_fields(&time_type) {
        return None;
    }
    Some(kernel("window_time", vec![window.clone()], time_type.clone(), move |batch| {
        let windows = batch.args[0].as_struct();
        let (_, lasts, nulls) = column::numbers(windows.column(1))?.into_parts();
        let lasts = Int64Array::new(lasts, NullBuffer::union(nulls.as_ref(), windows.nulls()));
        column::from_numbers(lasts.unary(|end| end.wrapping_sub(1)), &time_type)
    }))
}

pub fn window_time(call: Call) -> Result<Typed> {
    last_instant(&call.args[0])
        .ok_or_else(|| call.wrong_type(0, "the result of `window` or `session_window`"))
}

/// The one window of each row, if windows do not overlap. It is NULL for a NULL time, a row that Spark drops.
pub fn tumbling(call: &Call) -> Result<Option<Typed>> {
    if !(2..=4).contains(&call.args.len()) {
        return Ok(None);
    }
    let (grid, time) = (Grid::of(call)?, event_time(call)?);
    if grid.slide != grid.length {
        return Ok(None);
    }
    let returns = DataType::Struct(bounds_fields(&time.data_type));
    Ok(Some(kernel(grid.name(), vec![time], returns, move |batch| {
        let times = &batch.args[0];
        grid.bounds(column::numbers(times)?.unary(|time| grid.last_start(time)), times.data_type())
    })))
}

/// Every window that holds the time, from the latest.
pub fn windows(call: Call) -> Result<Typed> {
    let (grid, time) = (Grid::of(&call)?, event_time(&call)?);
    let fields = Fields::from(vec![types::field("window", DataType::Struct(bounds_fields(&time.data_type)))]);
    let element = types::element(DataType::Struct(fields.clone()));
    Ok(kernel(grid.name(), vec![time], DataType::List(Arc::clone(&element)), move |batch| {
        let (mut starts, mut counts) = (vec![], Vec::with_capacity(batch.rows));
        for time in &column::numbers(&batch.args[0])? {
            let last = time.map_or(0, |time| grid.last_start(time));
            let count = time.map_or(0, |time| (grid.length - time.wrapping_sub(last) - 1) / grid.slide + 1);
            if starts.len() + count as usize > MOST_WINDOWS {
                return exec_err!("`window` makes too many windows: use a longer slide");
            }
            starts.extend((0..count).map(|back| last.wrapping_sub(back * grid.slide)));
            counts.push(count as usize);
        }
        let bounds = grid.bounds(starts.into(), batch.args[0].data_type())?;
        let rows = Arc::new(StructArray::try_new(fields.clone(), vec![bounds], None)?);
        Ok(Arc::new(ListArray::try_new(
            Arc::clone(&element),
            OffsetBuffer::from_lengths(counts),
            rows,
            None,
        )?))
    }))
}

/// For `session_window(time, gap)`: the time, and the end of the session if no other row follows.
pub fn session_bounds(call: &Call) -> Result<(Typed, Typed)> {
    let [_, gap] = call.args.as_slice() else {
        return Err(SqlError::new("`session_window` takes a time and a gap"));
    };
    if !matches!(gap.data_type, STRING | CALENDAR_INTERVAL | DataType::Null) {
        return Err(call.wrong_type(1, "a string such as '5 minutes'"));
    }
    let time = event_time(call)?;
    Ok((time.clone(), shift(call, time, cast(gap.clone(), &CALENDAR_INTERVAL, call.settings)?, 1)?))
}

/// The binder merges sessions when it groups, and never calls this builder for them.
pub fn session_outside_grouping(_: Call) -> Result<Typed> {
    Err(SqlError::unsupported("`session_window` outside GROUP BY"))
}
