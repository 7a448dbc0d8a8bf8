//! A plan, with the names by which a statement knows its columns.

use std::collections::HashSet;

use datafusion::common::Column;
use datafusion::logical_expr::{Expr, LogicalPlan};

use super::plans::{self, fresh, named};
use crate::error::{Result, SqlError};
use crate::ordering;
use crate::syntax::tree::{Alias, Name};
use crate::table::Table;
use crate::typed::Typed;
use crate::types::{self, IntervalFields};
use datafusion::arrow::datatypes::DataType;

/// A column as a statement knows it. Several may stand for the same column of the plan.
#[derive(Debug, Clone)]
pub struct Attribute {
    pub name: String,
    /// `name` in lower case.
    pub key: String,
    /// The name of its table, in lower case.
    pub qualifier: Option<String>,
    pub column: Column,
    pub data_type: DataType,
    pub interval_fields: Option<IntervalFields>,
    /// Whether only a qualified name finds it, as for the keys that `USING` merges.
    pub is_hidden: bool,
}

impl Attribute {
    /// A new column, to hold values like `value`.
    pub fn new(name: &str, value: &Typed) -> Self {
        Self {
            name: name.into(),
            key: name.to_lowercase(),
            qualifier: None,
            column: fresh(name),
            data_type: value.data_type.clone(),
            interval_fields: value.interval_fields,
            is_hidden: false,
        }
    }

    pub fn expr(&self) -> Expr {
        Expr::Column(self.column.clone())
    }

    pub fn value(&self) -> Typed {
        Typed { expr: self.expr(), data_type: self.data_type.clone(), interval_fields: self.interval_fields }
    }

    pub fn rename(&mut self, name: &str) {
        (self.name, self.key) = (name.into(), name.to_lowercase());
    }
}

/// The plan may have more columns than the attributes name.
#[derive(Debug, Clone)]
pub struct Relation {
    pub plan: LogicalPlan,
    pub attributes: Vec<Attribute>,
}

impl Relation {
    pub fn one_row() -> Self {
        Self { plan: plans::one_row(), attributes: vec![] }
    }

    /// Named values over `input`, each in a new column.
    pub fn of(input: LogicalPlan, values: impl IntoIterator<Item = (String, Typed)>) -> Result<Self> {
        let define = |(name, value): (String, Typed)| {
            let attribute = Attribute::new(&name, &value);
            (named(value.expr, &attribute.column), attribute)
        };
        let (exprs, attributes) = values.into_iter().map(define).unzip();
        Ok(Self { plan: plans::project(input, exprs)?, attributes })
    }

    pub fn of_table(table: &Table) -> Result<Self> {
        let values = table.plan.schema().iter().map(|(qualifier, field)| {
            Typed::new(Expr::Column(Column::from((qualifier, field))), field.data_type().clone())
        });
        Self::of(table.plan.clone(), table.names.iter().cloned().zip(values))
    }

    pub fn visible(&self) -> impl Iterator<Item = &Attribute> {
        self.attributes.iter().filter(|attribute| !attribute.is_hidden)
    }

    pub fn types(&self) -> impl Iterator<Item = &DataType> {
        self.attributes.iter().map(|attribute| &attribute.data_type)
    }

    /// The same rows in new columns, one for each visible attribute.
    pub fn renewed(&self) -> Result<Self> {
        Self::of(self.plan.clone(), self.visible().map(|old| (old.name.clone(), old.value())))
    }

    /// The plan's columns that the attributes name, each once.
    pub fn distinct_columns(&self) -> Vec<Expr> {
        let mut seen = HashSet::new();
        self.attributes.iter().filter(|each| seen.insert(&each.column)).map(Attribute::expr).collect()
    }

    /// Without the columns that no attribute names.
    pub fn trimmed(self) -> Result<Self> {
        let columns = self.distinct_columns();
        if columns.len() == self.plan.schema().fields().len() {
            return Ok(self);
        }
        Ok(Self { plan: plans::project(self.plan, columns)?, ..self })
    }

    pub fn qualified(mut self, table: &str) -> Self {
        self.attributes.retain(|attribute| !attribute.is_hidden);
        self.attributes.iter_mut().for_each(|attribute| attribute.qualifier = Some(table.to_lowercase()));
        self
    }

    pub fn aliased(self, alias: &Alias) -> Result<Self> {
        let mut relation = self.qualified(&alias.name.text);
        rename_all(&mut relation.attributes, &alias.columns)?;
        Ok(relation)
    }

    /// Without repeated rows. `construct` asks for it.
    pub fn distinct(self, construct: &str) -> Result<Self> {
        self.require_comparable(construct)?;
        let has_floats = |each: &Attribute| types::contains(&each.data_type, &DataType::is_floating);
        let mut relation = self;
        if relation.attributes.iter().any(has_floats) {
            let mut computed = plans::Computed::default();
            for attribute in &mut relation.attributes {
                if let Expr::Column(column) = computed.column(plans::normalized(attribute.value()).expr) {
                    attribute.column = column;
                }
            }
            relation.plan = computed.add_to(relation.plan)?;
        }
        let keys = relation.distinct_columns();
        Ok(Self { plan: plans::aggregate(relation.plan, keys, vec![])?, ..relation })
    }

    pub fn require_comparable(&self, construct: &str) -> Result<()> {
        self.visible().try_for_each(|attribute| require_comparable(&attribute.data_type, construct))
    }

    pub fn into_table(self) -> Result<Table> {
        let names = self.visible().map(|attribute| attribute.name.clone()).collect();
        let is_exact = self.visible().map(|attribute| &attribute.column).eq(&self.plan.schema().columns());
        Ok(Table { plan: if is_exact { self.plan } else { self.renewed()?.plan }, names })
    }
}

/// Gives each attribute the name at its position, unless there are no names.
pub fn rename_all(attributes: &mut [Attribute], names: &[Name]) -> Result<()> {
    if let (Some(first), Some(last)) = (names.first(), names.last())
        && names.len() != attributes.len()
    {
        let message = format!("{} name(s) are given for {} column(s)", names.len(), attributes.len());
        return Err(SqlError::new(message).at(first.span.start..last.span.end));
    }
    attributes.iter_mut().zip(names).for_each(|(attribute, name)| attribute.rename(&name.text));
    Ok(())
}

pub fn require_comparable(data_type: &DataType, construct: &str) -> Result<()> {
    match ordering::is_orderable(data_type) {
        true => Ok(()),
        false => Err(SqlError::new(format!(
            "{construct} cannot compare values of type {}",
            types::name(data_type)
        ))),
    }
}
