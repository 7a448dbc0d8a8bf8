//! Finds all the faults of a query, whose tables may be known only in part.
//!
//! Writing the statement stops at the first name that is no column. So that column is made up, and the
//! statement is written again.

use datafusion::arrow::datatypes::DataType;
use punchline_runtime::{Context, Error, Result, Review};
use punchline_sql::{Table, types};

use super::text::Text;
use super::{Query, statement};
use crate::sql::Script;

const MOST_MADE_UP: usize = 200;

pub fn review(
    query: &Query,
    mut inputs: Vec<(String, Table)>,
    streams: &[String],
    context: &Context,
) -> Result<Review> {
    let Ok(order) = query.tables(&inputs.iter().map(|(name, _)| name.as_str()).collect::<Vec<_>>()) else {
        return Ok(Review::default());
    };
    let (mut faults, mut made_up) = (Vec::new(), Vec::<String>::new());
    let text: Text = loop {
        let known = inputs.iter().map(|(name, table)| Ok((name.clone(), table.known_part()?)));
        let error = match statement::write(query, &known.collect::<Result<Vec<_>>>()?, context) {
            Ok(text) => break text,
            Err(error) => error,
        };
        let is_certain = |name: &str| {
            let column = name.split_once('.').map_or(name, |(_, column)| column);
            order.iter().all(|at| inputs[*at].1.surely_lacks(name) && inputs[*at].1.surely_lacks(column))
        };
        let Some(name) = error.unknown_column().filter(|_| made_up.len() < MOST_MADE_UP).map(str::to_owned)
        else {
            faults.extend((made_up.is_empty() || !faults.is_empty()).then_some(error));
            return Ok(Review { faults, tables: Vec::new() });
        };
        let is_certain = is_certain(&name);
        let table = &mut inputs[order[joined_table(&error)]].1;
        let columns = [&table.schema().fields()[..], &[types::field(&name, DataType::Null)]].concat();
        *table = Table::of_columns(&columns.into())?;
        faults.extend(is_certain.then_some(error));
        made_up.push(name);
    };
    let mut review = Script::single(&text.sql).review(inputs, streams, &[], context)?;
    review
        .faults
        .retain(|fault| !fault.unknown_column().is_some_and(|name| made_up.iter().any(|own| own == name)));
    // The name of a made-up column says little of what the real one is called in the result.
    if !faults.is_empty() || made_up.iter().any(|name| name.contains('.')) {
        review.tables.clear();
    }
    faults.extend(review.faults.into_iter().map(|fault| text.blame(fault)));
    Ok(Review { faults, ..review })
}

/// The position in the query of the table that `error` looked in: the joined one for the right of a join.
fn joined_table(error: &Error) -> usize {
    let join =
        error.setting.as_deref().and_then(|setting| setting.strip_suffix(".right")?.strip_prefix("joins["));
    join.and_then(|rest| rest.split(']').next()?.parse::<usize>().ok()).map_or(0, |at| at + 1)
}
