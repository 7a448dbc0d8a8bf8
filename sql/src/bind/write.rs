//! `INSERT` and `CREATE ... AS`: the whole of the table afterwards.

use datafusion::arrow::datatypes::DataType;

use super::Binder;
use super::relation::{Attribute, Relation};
use super::scope;
use super::scope::Scope;
use super::set_operation::union;
use crate::cast::{cast, try_cast};
use crate::error::{Result, SqlError};
use crate::kernel::kernel;
use crate::syntax::tree::{Name, Target, WriteMode};
use crate::typed::Typed;
use crate::types;

impl Binder<'_> {
    pub(super) fn write(&self, target: &Target, rows: Relation) -> Result<Relation> {
        let name = &target.table.name.text;
        let existing = self.catalog.table(name).map(Relation::of_table).transpose()?;
        self.doubts_any(existing.iter().flat_map(Relation::types));
        match (target.mode, existing) {
            (_, None) | (WriteMode::Replace, _) => {
                let rows = rows.aliased(&target.table)?;
                let mut seen = std::collections::HashSet::new();
                match rows.attributes.iter().find(|column| !seen.insert(&column.key)) {
                    Some(twice) => {
                        Err(SqlError::new(format!("`{name}` would have two columns named `{}`", twice.name)))
                    }
                    None => Ok(rows.clone()),
                }
            }
            (WriteMode::Create, Some(_)) => Err(SqlError::new(format!("the table `{name}` already exists"))
                .with_help("use CREATE OR REPLACE, or INSERT INTO".to_string())),
            (WriteMode::CreateIfAbsent, Some(existing)) => Ok(existing),
            (WriteMode::Overwrite, Some(existing)) => self.fit(rows, &existing, &target.table.columns),
            (WriteMode::Append, Some(existing)) => {
                let more = self.fit(rows, &existing, &target.table.columns)?;
                union(existing, vec![more])
            }
        }
    }

    /// `rows` with the columns of `table`. They fill those `listed`, or else all, by position.
    fn fit(&self, rows: Relation, table: &Relation, listed: &[Name]) -> Result<Relation> {
        let mut filled: Vec<&Attribute> = if listed.is_empty() { table.visible().collect() } else { vec![] };
        for path in listed.chunks(1) {
            let found = scope::find(&table.attributes, path)?;
            let column =
                found.ok_or_else(|| Scope::new("INSERT", &table.attributes).unknown(path, &[]))?.attribute;
            if filled.iter().any(|other| other.column == column.column) {
                return Err(SqlError::new(format!("the column `{}` is listed twice", column.name)));
            }
            filled.push(column);
        }
        let given: Vec<_> = rows.visible().collect();
        if given.len() != filled.len() {
            return Err(SqlError::new(format!(
                "INSERT gives {} column(s) for {}",
                given.len(),
                filled.len()
            )));
        }
        let value = |column: &Attribute| {
            let value = match filled.iter().position(|other| other.column == column.column) {
                Some(at) => self.stored(given[at].value(), column)?,
                None => Typed::null(&column.data_type)?,
            };
            Ok((column.name.clone(), value))
        };
        let values = table.visible().map(value).collect::<Result<Vec<_>>>()?;
        Relation::of(rows.plan.clone(), values)
    }

    /// `value` in the type of `column`. As in Spark, a number that does not fit fails the run.
    fn stored(&self, value: Typed, column: &Attribute) -> Result<Typed> {
        let (from, to) = (&value.data_type, &column.data_type);
        if !is_storable(from, to) {
            let (name, from, to) = (&column.name, types::name(from), types::name(to));
            return Err(SqlError::new(format!("the column `{name}` holds {to}, and cannot take {from}"))
                .with_help("convert the value with CAST".to_string()));
        }
        if from == to || !(from.is_numeric() && to.is_numeric()) {
            return cast(value, to, self.catalog.settings);
        }
        let args = vec![try_cast(value.clone(), to, self.catalog.settings)?, value];
        let message =
            format!("a value is too large for the column `{}`, which holds {}", column.name, types::name(to));
        Ok(kernel(format!("store {}", column.name), args, to.clone(), move |batch| {
            match batch.args[0].null_count() > batch.args[1].null_count() {
                true => datafusion::common::exec_err!("{message}"),
                false => Ok(batch.args[0].clone()),
            }
        }))
    }
}

fn is_storable(from: &DataType, to: &DataType) -> bool {
    match (from, to) {
        (DataType::Null, _) => true,
        (_, DataType::Utf8) => types::is_atomic(from),
        (DataType::List(from), DataType::List(to)) | (DataType::Map(from, _), DataType::Map(to, _)) => {
            is_storable(from.data_type(), to.data_type())
        }
        (DataType::Struct(from), DataType::Struct(to)) => {
            from.len() == to.len()
                && from.iter().zip(to).all(|(from, to)| is_storable(from.data_type(), to.data_type()))
        }
        _ => {
            from == to
                || (from.is_numeric() && to.is_numeric())
                || (types::is_datetime(from) && types::is_datetime(to))
        }
    }
}
