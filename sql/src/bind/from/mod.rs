//! What follows `FROM`.

mod join;
mod pivot;
mod rows;

use datafusion::common::ScalarValue;
use datafusion::logical_expr::LogicalPlanBuilder;

use super::expr::generator_call;
use super::generate::Generator;
use super::plans;
use super::relation::Relation;
use super::scope::Scope;
use super::{Binder, limits};
use crate::error::{Result, SqlError};
use crate::optimize::BROADCAST_LABEL;
use crate::outline::ANY_COLUMNS;
use crate::syntax::tree::{Expr, ExprKind, Name, Primary, Sample, Source, Step};
use crate::typed::Typed;

impl Binder<'_> {
    #[recursive::recursive]
    pub(super) fn source(&self, source: &Source) -> Result<Relation> {
        limits::SOURCE_STEPS
            .check(source.steps.iter().filter(|step| !matches!(step, Step::Alias(_))).count())?;
        let start = self.mark();
        let mut rows =
            self.excused(self.primary(&source.first), start)?.map_or_else(Relation::unknown, Ok)?;
        self.doubts_any(rows.types());
        for step in &source.steps {
            rows = match step {
                Step::LateralView { alias, columns, .. } if self.is_reviewing() => {
                    let mark = self.mark();
                    match (self.excused(self.step(rows.clone(), step), mark)?, &columns[..]) {
                        (Some(rows), _) => rows,
                        (None, []) => rows.with_unknown(ANY_COLUMNS, Some(alias))?,
                        (None, _) => columns
                            .iter()
                            .try_fold(rows, |rows, name| rows.with_unknown(&name.text, Some(alias)))?,
                    }
                }
                _ => self.excused(self.step(rows, step), start)?.map_or_else(Relation::unknown, Ok)?,
            };
        }
        Ok(rows)
    }

    fn primary(&self, primary: &Primary) -> Result<Relation> {
        match primary {
            Primary::OneRow => Ok(Relation::one_row()),
            Primary::Table(name) => {
                let rows = self.table(name).map_err(|error| error.at(name.span.clone()))?;
                self.hinted(rows.qualified(&name.text), name)
            }
            Primary::Query(query) => self.query(query)?.qualified("__auto_generated_subquery_name").trimmed(),
            Primary::Values(rows) => self.values(rows),
            Primary::Function(call) => self.table_function(call).map_err(|error| error.at(call.span.clone())),
            Primary::Nested(source) => self.source(source),
        }
    }

    fn step(&self, rows: Relation, step: &Step) -> Result<Relation> {
        match step {
            Step::Alias(alias) => self.hinted(rows.aliased(alias)?, &alias.name),
            Step::Sample(sample) => self.sample(rows, sample),
            Step::Join(join) => self.join(rows, join).map_err(|error| error.at(join.span.clone())),
            Step::LateralView { generator, outer, alias, columns } => {
                self.lateral_view(rows, generator, *outer, Some(alias), columns)
            }
            Step::Pivot(pivot) => self.pivot(rows, pivot),
            Step::Unpivot(unpivot) => self.unpivot(rows, unpivot),
        }
    }

    /// Labels the columns of a table that a hint names, which is how the physical plan recognises it.
    fn hinted(&self, mut rows: Relation, name: &Name) -> Result<Relation> {
        if self.broadcast.contains(&name.text.to_lowercase()) {
            let mut exprs = vec![];
            for attribute in &mut rows.attributes {
                let column = plans::fresh(&format!("{BROADCAST_LABEL}{}", attribute.name));
                exprs.push(plans::named(attribute.expr(), &column));
                attribute.column = column;
            }
            rows.plan = plans::project(rows.plan, exprs)?;
        }
        Ok(rows)
    }

    fn sample(&self, rows: Relation, sample: &Sample) -> Result<Relation> {
        let plan = match sample {
            Sample::Rows(count) => LogicalPlanBuilder::new(rows.plan)
                .limit(0, Some(self.row_count(count, "TABLESAMPLE")?))?
                .build()?,
            Sample::Fraction { fraction, seed } => {
                let seed = seed.iter().map(|seed| Typed::literal(ScalarValue::from(*seed))).collect();
                let is_drawn = self.apply("<", vec![self.apply("rand", seed)?, Typed::literal(*fraction)])?;
                plans::filter(rows.plan, vec![is_drawn.expr])?
            }
        };
        Ok(Relation { plan, ..rows })
    }

    /// Each of `rows`, beside the rows that the generator `call` gives for it.
    fn lateral_view(
        &self,
        mut rows: Relation,
        call: &Expr,
        outer: bool,
        table: Option<&Name>,
        columns: &[Name],
    ) -> Result<Relation> {
        let placed = |error: SqlError| error.at(call.span.clone());
        let Some((generator, is_outer)) = generator_call(call, self) else {
            if let ExprKind::Call(call) = &call.kind {
                self.function(call).map_err(placed)?;
            }
            return Err(placed(SqlError::new("only a generator, such as `explode`, can stand here")));
        };
        let array = self.generator(generator, Scope::new("a generator", &rows.attributes)).map_err(placed)?;
        let mut generator = Generator::new(array, outer || is_outer, columns)?;
        rows.plan = self.generate(rows.plan, &generator).map_err(placed)?;
        for output in &mut generator.outputs {
            output.qualifier = table.map(|table| table.text.to_lowercase());
        }
        rows.attributes.extend(generator.outputs);
        Ok(rows)
    }
}
