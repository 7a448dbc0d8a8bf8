//! What is at the output's table, and so what is to be done.

use std::sync::{Arc, OnceLock};

use punchline_runtime::{Context, Error, Label, Result};
use punchline_sql::Settings;

use super::JdbcOutput;
use crate::file::SaveMode;
use crate::jdbc::address::locate;
use crate::jdbc::database::{Access, Column, Database, fetch_text};
use crate::jdbc::name::TableName;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Action {
    Create,
    /// Puts a new table in the place of the old one.
    Replace,
    /// Deletes the table's rows, and adds ours.
    Refill,
    Add,
    Ignore,
}

pub struct Target {
    pub database: Arc<dyn Database>,
    pub table: TableName,
    pub action: Action,
    /// Those of the table, if rows go into one that exists.
    pub columns: Option<Vec<Column>>,
    pub settings: Settings,
    /// Set once the table of [commits](super::commits) is known to be there.
    pub has_commits: OnceLock<()>,
}

fn place(table: &TableName, database: &dyn Database) -> String {
    format!("{table} in {}", database.place())
}

pub fn address(node: &JdbcOutput) -> Result<(Arc<dyn Database>, TableName)> {
    let database = locate(&node.url, node.user.as_deref(), node.password.as_ref(), None)?;
    let table = TableName::parse(&node.dbtable, &*database).map_err(|error| error.in_setting("dbtable"))?;
    Ok((database, table))
}

impl Target {
    pub fn place(&self) -> String {
        place(&self.table, &*self.database)
    }

    pub fn find(node: &JdbcOutput, context: &Context) -> Result<Self> {
        let (database, table) = address(node)?;
        let adds = !node.key_columns.is_empty() || context.label.as_ref().is_some_and(Label::is_epoch);
        let mut mode =
            node.save_mode.unwrap_or(if adds { SaveMode::Append } else { SaveMode::ErrorIfExists });
        let refuse = |reason: String, help: &str| {
            Err(Error::new(format!("{table} {reason}")).with_help(help.to_owned()).in_setting("dbtable"))
        };
        let mut connection = database.connect(Access::Write)?;
        let mut ask =
            |query: Option<String>| query.map_or(Ok(None), |query| fetch_text(&mut *connection, &query));
        let kind = ask(database.kind_of(&table))?;
        if let Some(label) = &context.label {
            mode = mode.under(label, &place(&table, &*database), kind.is_some())?;
        }
        let action = match (kind, mode) {
            (None, _) => Action::Create,
            (_, SaveMode::Ignore) => Action::Ignore,
            (_, SaveMode::ErrorIfExists) => {
                return refuse("already exists".to_owned(), "set `save_mode` to overwrite, append or ignore");
            }
            (Some(kind), _) if kind != "table" => {
                return refuse(format!("is a {kind}"), "write to a table that has transactions");
            }
            (_, SaveMode::Append) => Action::Add,
            // A cascade would delete the rows of the other table too.
            _ if let Some(other) = ask(database.referrers_of(&table))? => {
                let reason = format!("is not overwritten, as a foreign key of `{other}` refers to it");
                return refuse(reason, "use `append` with `key_columns`");
            }
            _ if node.truncate => Action::Refill,
            _ => Action::Replace,
        };
        let is_kept = matches!(action, Action::Add | Action::Refill);
        let columns = is_kept.then(|| connection.describe(&table.sql(&*database))).transpose()?;
        Ok(Self {
            database,
            table,
            action,
            columns,
            settings: context.sql.clone(),
            has_commits: OnceLock::new(),
        })
    }
}
