//! From a syntax tree to a DataFusion plan: names are resolved, and Spark's types and casts applied.
//!
//! Every column of a plan gets a name of its own from [`plans::fresh`], so DataFusion never resolves a
//! name. What users call a column is kept beside the plan, in a [`relation::Relation`].

mod expr;
mod from;
mod generate;
mod limits;
mod plans;
mod query;
mod relation;
mod review;
mod scope;
mod select;
mod set_operation;
mod share;
mod subquery;
mod write;

use std::cell::{Cell, RefCell};
use std::collections::HashMap;

use self::query::Definition;
use self::relation::{Attribute, Relation};
use self::review::{Mark, Review};
use crate::error::{Result, SqlError};
use crate::functions;
use crate::statement::{Catalog, Share};
use crate::syntax::tree::Root;
use crate::table::Table;
use crate::typed::Typed;

/// The result of a query, or the whole of the table that the statement writes.
pub fn statement(root: &Root, catalog: Catalog, share: Option<Share>) -> Result<Table> {
    bind(root, catalog, share, &State::default())
}

/// The faults of a statement, and a table that is good only for its columns.
pub fn review(root: &Root, catalog: Catalog) -> Result<(Vec<SqlError>, Table)> {
    let state = State { review: Some(Review::default()), ..State::default() };
    let table = bind(root, catalog, None, &state)?;
    Ok((state.review.map(|review| review.faults.take()).unwrap_or_default(), table))
}

fn bind(root: &Root, catalog: Catalog, share: Option<Share>, state: &State) -> Result<Table> {
    let binder = Binder { catalog, share, state, definitions: None, outer: &[], nesting: 0, broadcast: &[] };
    let mut rows = binder.query(&root.query)?;
    if let Some(target) = &root.target {
        let written = binder.write(target, rows).map_err(|error| error.at(target.table.name.span.clone()));
        rows = binder.excused(written, Mark::START)?.map_or_else(Relation::unknown, Ok)?;
    }
    rows.into_table()
}

/// What a query can see around it. The rules of binding are its methods.
#[derive(Clone, Copy)]
struct Binder<'a> {
    catalog: Catalog<'a>,
    share: Option<Share<'a>>,
    state: &'a State,
    /// The latest table that `WITH` has defined.
    definitions: Option<&'a Definition<'a>>,
    /// The columns of the enclosing query, in a subquery. As in Spark, those further out are not seen.
    outer: &'a [Attribute],
    /// How many subqueries in expressions enclose it.
    nesting: usize,
    /// The tables that the hints of the current `SELECT` name.
    broadcast: &'a [String],
}

/// What is gathered while one statement is bound.
#[derive(Default)]
struct State {
    /// The subqueries that will become joins, by the name of the call that stands for each.
    subqueries: RefCell<HashMap<String, subquery::Pending>>,
    /// How deep the expression being bound is.
    depth: Cell<usize>,
    /// Set if binding goes on past faults.
    review: Option<Review>,
}

impl Binder<'_> {
    fn apply(&self, function: &str, args: Vec<Typed>) -> Result<Typed> {
        functions::apply(function, args, self.catalog.settings)
    }
}
