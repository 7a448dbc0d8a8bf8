//! A side table that says which epoch or tick each output wrote last.
//!
//! It changes in the same transaction as the rows, so a repeat knows whether they are there.

use parking_lot::Mutex;
use punchline_runtime::{Result, Step};

use super::target::{Action, Target};
use crate::jdbc::database::{Access, Connection, NewTable, fetch_text};
use crate::jdbc::name::TableName;

const DEFINITION: &str = "(writer VARCHAR(32) NOT NULL, step BIGINT NOT NULL, PRIMARY KEY (writer, step))";

fn table(target: &Target) -> TableName {
    target.table.with_name("punchline_commits".to_owned())
}

/// Creates the side table, unless it exists.
pub fn prepare(target: &Target, staging: String) -> Result<()> {
    static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
    let (database, name, _turn) = (&*target.database, table(target), ONE_AT_A_TIME.lock());
    let exists = || -> Result<bool> {
        let query = database.kind_of(&name).unwrap_or_default();
        Ok(fetch_text(&mut *database.connect(Access::Write)?, &query)?.is_some())
    };
    if exists()? {
        return Ok(());
    }
    let (staging, definition) = (name.with_name(staging), DEFINITION.to_owned());
    let new_table = NewTable { staging, name: name.clone(), definition, replaces: false };
    let mut connection = database.connect(Access::Write)?;
    let created =
        connection.execute(&format!("CREATE TABLE {} {DEFINITION}", new_table.staging.sql(database)));
    let Err(error) = created.and_then(|()| connection.commit(Some(&new_table))) else { return Ok(()) };
    connection.discard(&new_table);
    drop(connection);
    // Another job may have been faster.
    if exists()? { Ok(()) } else { Err(error.with_help(format!("create the table {name} {DEFINITION}"))) }
}

pub fn has(
    connection: &mut dyn Connection,
    target: &Target,
    Step { writer, number, .. }: &Step,
) -> Result<bool> {
    let table = table(target).sql(&*target.database);
    let query = format!("SELECT writer FROM {table} WHERE writer = '{writer}' AND step = {number}");
    Ok(fetch_text(connection, &query)?.is_some())
}

/// The key makes it fail if a killed process's commit of the same step was still on its way.
pub fn record(
    connection: &mut dyn Connection,
    target: &Target,
    Step { writer, number, .. }: &Step,
) -> Result<()> {
    let table = table(target).sql(&*target.database);
    // MySQL names a new table only after the commit, so the step can be there without the table.
    let others =
        if target.action == Action::Create { String::new() } else { format!(" AND step <> {number}") };
    connection.change(vec![
        format!("DELETE FROM {table} WHERE writer = '{writer}'{others}"),
        format!("INSERT INTO {table} (writer, step) VALUES ('{writer}', {number})"),
    ])
}
