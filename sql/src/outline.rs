//! Tables of which not all is known, for [reviewing](crate::Statement::review) statements that cannot be planned.
//!
//! A column whose type is not known has the NULL type. Columns whose names are not known have a
//! *stand-in*: one column with a name that none can spell, which `*` and joins carry along like any other.

use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, Fields, Schema};
use datafusion::common::DFSchema;
use datafusion::logical_expr::{EmptyRelation, LogicalPlan};

use crate::error::Result;
use crate::table::Table;
use crate::types;

/// The stand-in for any number of columns, of any names.
pub(crate) const ANY_COLUMNS: &str = "\0";

/// The stand-in for what a faulty item of a select list may be called once it is mended: one of the
/// `known` columns or their fields, a generator's column, or the text of an expression.
pub(crate) fn other_names<'a>(known: impl Iterator<Item = (&'a str, &'a DataType)>) -> String {
    let mut names = "\0col\0pos\0key\0value".to_owned();
    let mut pending: Vec<_> = known.collect();
    while let Some((name, data_type)) = pending.pop() {
        names.extend(["\0", name]);
        match data_type {
            DataType::Struct(fields) => {
                pending.extend(fields.iter().map(|field| (field.name().as_str(), field.data_type())))
            }
            DataType::List(element) => pending.push(("", element.data_type())),
            _ => {}
        }
    }
    names
}

pub(crate) fn is_stand_in(column: &str) -> bool {
    column.starts_with(ANY_COLUMNS)
}

/// Whether `column` is a stand-in, and one of the columns behind it may be called `name`.
pub(crate) fn stands_for(column: &str, name: &str) -> bool {
    let name = name.to_lowercase();
    is_stand_in(column)
        && (column == ANY_COLUMNS
            || name.contains(['(', '['])
            || column.split('\0').any(|known| known.to_lowercase() == name))
}

impl Table {
    /// A table without rows. The type of a column is NULL if it is not known.
    pub fn of_columns(columns: &Fields) -> Result<Self> {
        let numbered = columns
            .iter()
            .enumerate()
            .map(|(at, column)| types::field(format!("c{at}"), column.data_type().clone()));
        let schema = Arc::new(DFSchema::try_from(Schema::new(numbered.collect::<Vec<_>>()))?);
        Ok(Self {
            plan: LogicalPlan::EmptyRelation(EmptyRelation { produce_one_row: false, schema }),
            names: columns.iter().map(|column| column.name().clone()).collect(),
        })
    }

    /// A table that may have any columns. Only a review can read it.
    pub fn unknown() -> Result<Self> {
        Self::of_columns(&vec![types::field(ANY_COLUMNS, DataType::Null)].into())
    }

    /// Whether the name and the type of every column are known.
    pub fn is_complete(&self) -> bool {
        self.plan.schema().fields().iter().all(|column| !column.data_type().is_null())
    }

    /// Without what stands for columns that are not known.
    pub fn known_part(&self) -> Result<Self> {
        let schema = self.schema();
        Self::of_columns(
            &schema.fields().iter().filter(|column| !is_stand_in(column.name())).cloned().collect(),
        )
    }

    /// Whether it is certain that `path`, a name that may have dots, is no column and no field of one.
    pub fn surely_lacks(&self, path: &str) -> bool {
        let first = path.split('.').next().unwrap_or(path);
        self.names.iter().zip(self.plan.schema().fields()).all(|(name, field)| {
            let may_hold = field.data_type().is_null() && name.eq_ignore_ascii_case(first);
            !may_hold && !stands_for(name, path) && !stands_for(name, first)
        })
    }
}
