//! Follows the time of events through a plan, to learn which windows a watermark can close.

use datafusion::arrow::datatypes::DataType;
use datafusion::common::DFSchema;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::logical_expr::{Expr, ExprSchemable};
use punchline_sql::field_access;
use punchline_sql::functions::datetime::window::Grid;

/// A time that is computed in more steps is not followed. Each node could double their number.
const MOST_STEPS: usize = 1000;

/// What a column of an endless dataset has to do with time.
#[derive(Debug, Clone, Default)]
pub enum Origin {
    #[default]
    Unrelated,
    /// It is computed from nothing but the watermark column, of one input or of each in a union.
    Time(Vec<Clock>),
    Window(Window),
}

/// The time of one input's rows.
#[derive(Debug, Clone, PartialEq)]
pub struct Clock {
    /// The position of the component.
    pub input: usize,
    /// In terms of the input's columns. `None` for the time of a window that has closed.
    pub time: Option<Expr>,
}

#[derive(Debug, Clone)]
pub struct Window {
    pub grid: Grid,
    pub clocks: Vec<Clock>,
    pub form: Form,
    /// Whether all rows of a window come in one epoch.
    pub is_closed: bool,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Form {
    /// Sliding windows on their way through a generator.
    Wrapped,
    Bounds,
    Start,
    End,
}

/// The columns that an expression reads.
pub struct Scope<'a> {
    pub schema: &'a DFSchema,
    pub origins: &'a [Origin],
}

impl Scope<'_> {
    #[recursive::recursive]
    pub fn origin(&self, expr: &Expr) -> Origin {
        let argument = match expr {
            Expr::Alias(alias) => return self.origin(&alias.expr),
            Expr::Column(column) => {
                return self
                    .schema
                    .maybe_index_of_column(column)
                    .map(|at| self.origins[at].clone())
                    .unwrap_or_default();
            }
            Expr::ScalarFunction(call) if call.args.len() == 1 => self.origin(&call.args[0]),
            _ => Origin::Unrelated,
        };
        let is_call_of = |name: &str| matches!(expr, Expr::ScalarFunction(call) if call.name() == name);
        match (argument, Grid::of_call(expr)) {
            (Origin::Time(clocks), Some((grid, _))) => {
                Origin::Window(Window { grid, clocks, form: self.form(expr), is_closed: false })
            }
            (Origin::Window(window), _) => {
                match (window.form, field_access(expr).and_then(|(_, path)| path.last().copied())) {
                    (Form::Wrapped, _) => Origin::Window(Window { form: self.form(expr), ..window }),
                    (Form::Bounds, Some("start")) => Origin::Window(Window { form: Form::Start, ..window }),
                    (Form::Bounds, Some("end")) => Origin::Window(Window { form: Form::End, ..window }),
                    (Form::Bounds, _) if window.is_closed && is_call_of("window_time") => Origin::Time(
                        window.clocks.into_iter().map(|clock| Clock { time: None, ..clock }).collect(),
                    ),
                    _ => Origin::Unrelated,
                }
            }
            _ => self.computed_time(expr).map_or(Origin::Unrelated, Origin::Time),
        }
    }

    fn form(&self, windows: &Expr) -> Form {
        match windows.get_type(self.schema) {
            Ok(DataType::Struct(fields)) if fields.len() == 2 => Form::Bounds,
            _ => Form::Wrapped,
        }
    }

    fn computed_time(&self, expr: &Expr) -> Option<Vec<Clock>> {
        let columns = Vec::from_iter(expr.column_refs());
        let [column] = columns[..] else { return None };
        let Origin::Time(clocks) = &self.origins[self.schema.maybe_index_of_column(column)?] else {
            return None;
        };
        let inlined = clocks.iter().map(|Clock { input, time }| {
            let time =
                time.as_ref().filter(|time| !expr.is_volatile() && steps(time) * steps(expr) < MOST_STEPS)?;
            let replace = |part| {
                Ok(if let Expr::Column(_) = part {
                    Transformed::yes(time.clone())
                } else {
                    Transformed::no(part)
                })
            };
            Some(Clock { input: *input, time: Some(expr.clone().transform_up(replace).ok()?.data) })
        });
        inlined.collect()
    }
}

fn steps(expr: &Expr) -> usize {
    let mut count = 0;
    let _ = expr.apply(|_| {
        count += 1;
        Ok(TreeNodeRecursion::Continue)
    });
    count
}

/// Whether `time` reads its input only through `field`, the watermark's.
pub fn reads_only(time: &Expr, field: &Expr) -> bool {
    let stray = time.apply(|part| {
        Ok(match part {
            _ if part == field => TreeNodeRecursion::Jump,
            Expr::Column(_) => TreeNodeRecursion::Stop,
            _ => TreeNodeRecursion::Continue,
        })
    });
    matches!(stray, Ok(TreeNodeRecursion::Continue | TreeNodeRecursion::Jump))
}
