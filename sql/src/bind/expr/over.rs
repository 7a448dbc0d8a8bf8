//! `OVER`: a function's partitions, order and frame.

use datafusion::arrow::datatypes::{DataType, IntervalMonthDayNano};
use datafusion::common::ScalarValue;
use datafusion::logical_expr::expr::WindowFunction;
use datafusion::logical_expr::{
    Expr as Logical, SortExpr, WindowFrame, WindowFrameBound, WindowFrameUnits, cast, lit,
};

use super::Bound;
use crate::bind::Binder;
use crate::bind::plans::{self, normalized};
use crate::bind::relation::require_comparable;
use crate::bind::scope::{Precedence, Scope};
use crate::error::{Result, SqlError, suggest};
use crate::functions::{Function, Kind};
use crate::syntax::tree::{self, Call, Expr, ExprKind, Frame, Literal, Window, WindowSpec};
use crate::time::Zone;
use crate::typed::Typed;
use crate::{coercion, types};

const MICROS_A_DAY: i64 = 86_400_000_000;

impl Binder<'_> {
    pub(super) fn over(
        &self,
        name: &str,
        function: &Function,
        call: &Call,
        window: &Window,
        scope: Scope,
    ) -> Result<Bound> {
        if !scope.allows_windows {
            return Err(SqlError::new(format!("a window function cannot stand in {}", scope.clause))
                .with_help("compute it in a subquery, and name its column here".to_string()));
        }
        let spec = spelled(window, scope)?;
        // A window function reads the input, and not the earlier items of its own select list.
        let inside = Scope {
            items: if matches!(scope.precedence, Precedence::Input) { &[] } else { scope.items },
            ..scope
        };
        let mut bound = self.build(name, function, call, inside)?;
        if function.kind == Kind::Window && spec.order_by.is_empty() {
            return Err(SqlError::new(format!("`{name}` needs ORDER BY in its window")));
        }

        let is_whole = spec.order_by.is_empty() && spec.frame.is_none();
        let needs_whole = ["median", "percentile_cont", "percentile_disc"].contains(&name);
        if needs_whole && !is_whole && self.user_function(name).is_none() {
            return Err(SqlError::new(format!("`{name}` takes no ORDER BY and no frame in its window")));
        }

        let mut parts = vec![];
        let (mut partition_by, mut keys) = (vec![], vec![]);
        for (at, expr) in spec.partition_by.iter().enumerate() {
            let key = self.window_key(expr, "PARTITION BY", inside)?;
            let comma = if at + 1 < spec.partition_by.len() { "," } else { "" };
            parts.push(format!("{}{}{comma}", if at == 0 { "PARTITION BY " } else { "" }, key.title));
            partition_by.extend((!key.value.is_constant()).then_some(key.value.expr));
        }
        let mut titles = vec![];
        for key in &spec.order_by {
            let Bound { value, title, .. } = self.window_key(&key.value, "ORDER BY", inside)?;
            let direction = if key.ascending { "ASC" } else { "DESC" };
            titles.push(format!(
                "{title} {direction} NULLS {}",
                if key.nulls_first { "FIRST" } else { "LAST" }
            ));
            keys.push(value);
        }
        parts.extend((!titles.is_empty()).then(|| format!("ORDER BY {}", titles.join(", "))));

        let (frame, frame_title) = self.frame_of(name, function.kind, call, spec, &mut keys)?;
        parts.push(frame_title);
        let mut order_by: Vec<SortExpr> = keys
            .iter()
            .zip(&spec.order_by)
            .flat_map(|(value, key)| plans::sort_keys(value.clone(), key))
            .collect();
        // DataFusion types a range by its first key, and knows only some types.
        let is_known = |of: &DataType| of.is_numeric() || *of == types::STRING || types::is_datetime(of);
        if frame.units == WindowFrameUnits::Range && !keys.first().is_some_and(|key| is_known(&key.data_type))
        {
            order_by.insert(0, lit(1).sort(true, true));
        }
        plans::replace(&mut bound.value.expr, |part| {
            let mut windowed = match part {
                Logical::WindowFunction(function) => WindowFunction::clone(function),
                Logical::AggregateFunction(aggregate) if function.kind == Kind::Aggregate => {
                    let mut windowed =
                        WindowFunction::new(aggregate.func.clone(), aggregate.params.args.clone());
                    windowed.params.filter = aggregate.params.filter.clone();
                    windowed.params.null_treatment = aggregate.params.null_treatment;
                    windowed
                }
                _ => return Ok(None),
            };
            let params = &mut windowed.params;
            (params.partition_by, params.order_by) = (partition_by.clone(), order_by.clone());
            params.window_frame = frame.clone();
            Ok(Some(windowed.into()))
        })?;
        let nulls = if call.ignore_nulls && name == "nth_value" { " ignore nulls" } else { "" };
        Ok(Bound::new(bound.value, format!("{}{nulls} OVER ({})", bound.title, parts.join(" "))))
    }

    fn window_key(&self, expr: &Expr, clause: &str, scope: Scope) -> Result<Bound> {
        let key = self.expr(expr, scope)?;
        require_comparable(&key.value.data_type, clause).map_err(|error| error.at(expr.span.clone()))?;
        Ok(Bound { value: normalized(key.value), ..key })
    }

    /// The frame that applies, and its title. A range may need its key in another type.
    fn frame_of(
        &self,
        name: &str,
        kind: Kind,
        call: &Call,
        spec: &WindowSpec,
        keys: &mut [Typed],
    ) -> Result<(WindowFrame, String)> {
        let so_far = |rows| Frame { rows, start: tree::Bound::Preceding(None), end: tree::Bound::CurrentRow };
        if kind == Kind::Window && name != "nth_value" {
            let (frame, mut title) = self.frame(&so_far(name != "cume_dist"), keys)?;
            if ["lag", "lead"].contains(&name) {
                let offset = call.args.get(1).map(|offset| self.constant(offset, "an offset")).transpose()?;
                let offset = offset.and_then(|(offset, _)| offset.to_string().parse().ok()).unwrap_or(1_i64);
                let offset = if name == "lag" { offset.wrapping_neg() } else { offset };
                title = format!("ROWS BETWEEN {offset} FOLLOWING AND {offset} FOLLOWING");
            }
            return match &spec.frame {
                Some(given) if self.frame(given, keys)?.1 != title => {
                    Err(SqlError::new(format!("`{name}` takes no frame: leave out ROWS or RANGE")))
                }
                _ => Ok((frame, title)),
            };
        }
        let whole = Frame { end: tree::Bound::Following(None), ..so_far(true) };
        let default = if keys.is_empty() { whole } else { so_far(false) };
        self.frame(spec.frame.as_ref().unwrap_or(&default), keys)
    }

    fn frame(&self, frame: &Frame, keys: &mut [Typed]) -> Result<(WindowFrame, String)> {
        use tree::Bound::{CurrentRow, Following, Preceding};
        let is_whole = matches!((&frame.start, &frame.end), (Preceding(None), Following(None)));
        if !frame.rows && keys.is_empty() && !is_whole {
            return Err(SqlError::new("a RANGE frame needs ORDER BY in its window"));
        }
        let mut end_of = |bound: &tree::Bound| -> Result<_> {
            let (precedes, offset) = match bound {
                CurrentRow => return Ok((WindowFrameBound::CurrentRow, "CURRENT ROW".to_string())),
                Preceding(offset) => (true, offset),
                Following(offset) => (false, offset),
            };
            let side = if precedes { "PRECEDING" } else { "FOLLOWING" };
            let (amount, is_negative, title) = match offset {
                None => (ScalarValue::UInt64(None), false, format!("UNBOUNDED {side}")),
                Some(offset) => {
                    let (amount, is_negative, given) = self
                        .offset(offset, frame.rows, keys)
                        .map_err(|error| error.at(offset.span.clone()))?;
                    // Spark no longer sees the minus sign of an offset that it has cast.
                    let is_cast = !frame.rows
                        && amount.data_type().is_numeric()
                        && amount.data_type() != given.value.data_type;
                    let title = match precedes && is_cast {
                        true => format!("(- {}) FOLLOWING", given.title),
                        false => format!("{} {side}", given.title),
                    };
                    (amount, is_negative, title)
                }
            };
            let bound = if ScalarValue::new_zero(&amount.data_type()).is_ok_and(|zero| zero == amount) {
                WindowFrameBound::CurrentRow
            } else if precedes != is_negative {
                WindowFrameBound::Preceding(amount)
            } else {
                WindowFrameBound::Following(amount)
            };
            Ok((bound, title))
        };
        let ((start, start_title), (end, end_title)) = (end_of(&frame.start)?, end_of(&frame.end)?);
        let is_backwards = match (&start, &end) {
            _ if matches!(frame.start, Following(None)) || matches!(frame.end, Preceding(None)) => true,
            _ if start.is_unbounded() || end.is_unbounded() => false,
            (WindowFrameBound::Preceding(start), WindowFrameBound::Preceding(end)) => start < end,
            (WindowFrameBound::Following(start), WindowFrameBound::Following(end)) => start > end,
            (WindowFrameBound::Following(_), _) | (_, WindowFrameBound::Preceding(_)) => true,
            _ => false,
        };
        if is_backwards {
            return Err(SqlError::new("the frame starts after its end"));
        }
        let units = if frame.rows || is_whole { WindowFrameUnits::Rows } else { WindowFrameUnits::Range };
        let title =
            format!("{} BETWEEN {start_title} AND {end_title}", if frame.rows { "ROWS" } else { "RANGE" });
        Ok((WindowFrame::new_bounds(units, start, end), title))
    }

    /// The size of an offset in the form that DataFusion wants, whether it is negative, and itself as given.
    fn offset(&self, offset: &Expr, rows: bool, keys: &mut [Typed]) -> Result<(ScalarValue, bool, Bound)> {
        let (amount, given) = self.constant(offset, "a frame")?;
        let settings = self.catalog.settings;
        let span = |months: i32, micros: i64| {
            let days = i32::try_from((micros / MICROS_A_DAY).abs()).unwrap_or(i32::MAX);
            let span = IntervalMonthDayNano::new(
                months.saturating_abs(),
                days,
                (micros % MICROS_A_DAY).abs() * 1000,
            );
            (ScalarValue::IntervalMonthDayNano(Some(span)), months < 0 || micros < 0)
        };
        let (amount, is_negative) = match (rows, &mut *keys, &amount) {
            (true, _, ScalarValue::Int32(Some(count))) => {
                (u64::from(count.unsigned_abs()).into(), *count < 0)
            }
            (true, ..) => return Err(SqlError::new("ROWS takes an int that is not NULL")),
            (_, [key], ScalarValue::Int32(Some(days))) if key.data_type == DataType::Date32 => {
                span(0, i64::from(*days).saturating_mul(MICROS_A_DAY))
            }
            (_, [key], ScalarValue::IntervalYearMonth(Some(months)))
                if types::is_datetime(&key.data_type) =>
            {
                in_zone(key, settings);
                span(*months, 0)
            }
            (_, [key], ScalarValue::DurationMicrosecond(Some(micros)))
                if matches!(key.data_type, DataType::Timestamp(..))
                    || (key.data_type == DataType::Date32 && micros % MICROS_A_DAY == 0) =>
            {
                in_zone(key, settings);
                span(0, *micros)
            }
            (_, [key], _) if key.data_type.is_numeric() && !amount.is_null() => {
                let is_text = matches!(offset.kind, ExprKind::Literal(Literal::String(_)));
                let cast = (given.value.data_type.is_numeric() || is_text)
                    .then(|| coercion::convert(given.value.clone(), &key.data_type, settings));
                let amount = cast.transpose()?.map(|cast| cast.constant()).transpose()?.flatten();
                let amount = amount.filter(|amount| !amount.is_null());
                let amount = amount
                    .ok_or_else(|| SqlError::new("this offset does not suit the type of the window's key"))?;
                match amount < ScalarValue::new_zero(&key.data_type)? {
                    true => (amount.arithmetic_negate()?, true),
                    false => (amount, false),
                }
            }
            (_, [key], _) => {
                let (key, offset) = (types::name(&key.data_type), types::name(&amount.data_type()));
                return Err(SqlError::new(format!(
                    "a RANGE over {key} cannot take an offset of type {offset}"
                )));
            }
            _ => return Err(SqlError::new("a RANGE with an offset needs exactly one ORDER BY key")),
        };
        Ok((amount, is_negative, given))
    }
}

/// Labels instants with the session's zone, in which DataFusion then adds days and months.
fn in_zone(key: &mut Typed, settings: &crate::Settings) {
    let zone = match settings.zone {
        Zone::Fixed { offset, .. } => format!(
            "{}{:02}:{:02}",
            if offset < 0 { '-' } else { '+' },
            offset.abs() / 3600,
            offset.abs() / 60 % 60
        ),
        Zone::Region(region) => region.name().into(),
    };
    if let DataType::Timestamp(unit, Some(own)) = &key.data_type
        && **own != zone
        && settings.zone != Zone::UTC
    {
        let zoned = DataType::Timestamp(*unit, Some(zone.into()));
        *key = Typed::new(cast(key.expr.clone(), zoned.clone()), zoned);
    }
}

/// The window that `window` is, or that it names.
fn spelled<'w>(mut window: &'w Window, scope: Scope<'w>) -> Result<&'w WindowSpec> {
    for _ in 0..=scope.named_windows.len() {
        let name = match window {
            Window::Spelled(spec) => return Ok(spec),
            Window::Named(name) => name,
        };
        let mut known = scope.named_windows.iter().filter(|(known, _)| known.text == name.text);
        window = match (known.next(), known.next()) {
            (Some((_, window)), None) => window,
            (Some(_), Some((twice, _))) => {
                return Err(SqlError::new(format!("the window `{}` is defined twice", name.text))
                    .at(twice.span.clone()));
            }
            (None, _) => {
                return Err(SqlError::new(format!("unknown window `{}`", name.text))
                    .with_help(suggest(&name.text, scope.named_windows.iter().map(|(known, _)| &known.text)))
                    .at(name.span.clone()));
            }
        };
    }
    Err(SqlError::new("the window is defined by itself"))
}
