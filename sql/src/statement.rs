//! Parsing and planning one statement.

use std::collections::BTreeMap;

use crate::bind;
use crate::error::{Result, SqlError};
use crate::functions::UserFunction;
use crate::settings::Settings;
use crate::syntax::{self, tree::Root};
use crate::table::Table;

/// All that a statement can name. Names ignore case.
#[derive(Clone, Copy)]
pub struct Catalog<'a> {
    /// A later table hides an earlier one of the same name.
    pub tables: &'a [(String, Table)],
    /// They hide built-in functions of the same name.
    pub functions: &'a [UserFunction],
    /// The values of `:name`, each a string.
    pub parameters: &'a BTreeMap<String, String>,
    pub settings: &'a Settings,
}

impl<'a> Catalog<'a> {
    pub(crate) fn table(&self, name: &str) -> Option<&'a Table> {
        let name = name.to_lowercase();
        self.tables.iter().rfind(|(known, _)| known.to_lowercase() == name).map(|(_, table)| table)
    }
}

/// Gives a table that stands for another, whose rows are then computed once however often they are read.
pub type Share<'a> = &'a dyn Fn(Table) -> Result<Table>;

/// What a statement does with its rows.
#[derive(Debug, Clone)]
pub struct Planned {
    /// The table that `INSERT` or `CREATE` makes or extends.
    pub target: Option<String>,
    /// The result of a query, or the whole of `target` afterwards.
    pub table: Table,
}

/// A statement whose syntax is right.
#[derive(Debug)]
pub struct Statement {
    root: Root,
    text: String,
}

impl Statement {
    pub fn parse(text: &str) -> Result<Self> {
        Ok(Self { root: syntax::parse_statement(text, false)?, text: text.into() })
    }

    /// Every syntax error that can be told, and the statement that was probably meant.
    pub fn parse_mending(text: &str) -> (Vec<SqlError>, Option<Self>) {
        let (faults, root) = syntax::parse_mending(text, false);
        (faults, root.map(|root| Self { root, text: text.into() }))
    }

    /// The table that `INSERT` or `CREATE` makes or extends.
    pub fn target(&self) -> Option<&str> {
        self.root.target.as_ref().map(|target| target.table.name.text.as_str())
    }

    /// The tables of the catalog that it reads, as it spells them.
    pub fn tables_read(&self) -> Vec<&str> {
        self.root.tables.iter().map(String::as_str).collect()
    }

    /// A plan that stands alone: a `WITH` table is computed each time that it is read.
    pub fn plan(&self, catalog: Catalog) -> Result<Planned> {
        self.bind(catalog, None)
    }

    /// A plan in which `share` has been applied to all that may be read twice.
    pub fn plan_sharing(&self, catalog: Catalog, share: Share) -> Result<Planned> {
        self.bind(catalog, Some(share))
    }

    /// Every fault that is certain, and what is known of the result's columns, which have no rows.
    /// The tables of `catalog` may be such results too, or [unknown](Table::unknown).
    pub fn review(&self, catalog: Catalog) -> Result<(Vec<SqlError>, Table)> {
        let raw = catalog.settings.raw_strings.then(|| syntax::parse_mending(&self.text, true).1).flatten();
        let (mut faults, table) = bind::review(raw.as_ref().unwrap_or(&self.root), catalog)?;
        faults.extend(refuse_variables(&self.text).err().filter(|_| catalog.settings.substitutes_variables));
        let faults = faults.into_iter().map(|fault| fault.at(0..self.text.len()));
        Ok((faults.collect(), Table::of_columns(table.schema().fields())?))
    }

    fn bind(&self, catalog: Catalog, share: Option<Share>) -> Result<Planned> {
        if catalog.settings.substitutes_variables {
            refuse_variables(&self.text)?;
        }
        let raw =
            catalog.settings.raw_strings.then(|| syntax::parse_statement(&self.text, true)).transpose()?;
        let table = bind::statement(raw.as_ref().unwrap_or(&self.root), catalog, share);
        let table = table.map_err(|error| error.at(0..self.text.len()))?;
        Ok(Planned { target: self.target().map(str::to_owned), table })
    }
}

/// Spark replaces `${name}`, even in a string, by one of its properties or else by nothing.
fn refuse_variables(text: &str) -> Result<()> {
    let word = |start: usize| text[start..].split(char::is_whitespace).next().unwrap_or_default();
    let end = |start| word(start).find('}').filter(|end| *end > "${".len()).map(|end| start + end + 1);
    match text.match_indices("${").find_map(|(start, _)| Some(start..end(start)?)) {
        None => Ok(()),
        Some(span) => Err(SqlError::unsupported("Spark's substitution of `${...}`").at(span).with_help(
            "write :name or {{ name }} for a variable; to keep the text, set spark.sql.variable.substitute to false".to_string(),
        )),
    }
}
