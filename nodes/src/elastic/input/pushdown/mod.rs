//! Work that the server does in our place, when its answer is that of reading every `_source`.
//!
//! The server answers only for the documents whose index holds each field involved faithfully. All
//! others are read and go through the plan as usual, so a NULL or an overlong value needs no case of
//! its own. Fields with several values are counted out first.

mod filter;
mod groups;
mod literal;

use datafusion::arrow::datatypes::DataType;
use datafusion::logical_expr::Expr;
use punchline_runtime::{Error, FirstRows, Result};
use serde_json::{Value, json};

use self::filter::Predicate;
use super::schema::{Indexed, Metadata, Origin};
use super::search::{Search, all};
use super::source::{Documents, Remainder};
use crate::elastic::client::Failure;

/// Why the server has not answered.
enum Stop {
    /// The documents must be read, for this reason.
    Declined(String),
    Failed(Error),
}

impl From<String> for Stop {
    fn from(reason: String) -> Self {
        Self::Declined(reason)
    }
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

/// A server has limits on clauses, terms and buckets, which a plain read does not meet.
impl From<Failure> for Stop {
    fn from(failure: Failure) -> Self {
        match failure.is_denial() || failure.is_over_limit() {
            true => Self::Declined(Error::from(failure).to_string()),
            false => Self::Failed(failure.into()),
        }
    }
}

impl Documents {
    /// A clause that keeps at least the documents that pass `filters`.
    pub async fn scan_filter(&self, filters: &[Expr], is_logged: bool) -> Result<Option<Value>> {
        if filters.is_empty() {
            return Ok(None);
        }
        let work = async {
            let predicate = self.predicate(filters).await?;
            let (clause, reasons) = (predicate.superset(), predicate.reasons().join("; "));
            if clause == all([]) {
                return Err(Stop::Declined(reasons));
            }
            // Only the server knows its limits.
            self.target.count(clause.clone(), Some(1)).await?;
            let kept = if reasons.is_empty() { reasons } else { format!(", in part, as {reasons}") };
            Ok((clause, format!("the filter on {}{kept}", names(predicate.fields()))))
        };
        self.attempt("the filter", is_logged, work).await
    }

    pub async fn first_rows(&self, wanted: FirstRows<'_>) -> Result<Option<Remainder>> {
        let work = async {
            let count = wanted.count;
            if count > self.target.layout.window {
                return Err(format!("the server gives {} hits at most", self.target.layout.window).into());
            }
            let keys = wanted.order.iter().map(|key| self.sortable(without_widening(&key.expr)));
            let keys = keys.collect::<Result<Vec<_>, _>>()?;
            let (filter, mut fields) = self.exact_filter(wanted.filters).await?;
            for key in &keys {
                self.require_single(key).await?;
            }
            let sort = keys.iter().zip(wanted.order).map(|(field, key)| {
                let order = if key.asc { "asc" } else { "desc" };
                json!({&field.name: {"order": order, "unmapped_type": field.mapped_type}})
            });
            let sort = if keys.is_empty() { json!(["_doc"]) } else { sort.collect() };
            let order = if keys.is_empty() { String::new() } else { format!("ORDER BY {} ", names(&keys)) };
            let summary = format!("{}{order}LIMIT {count}", filter_summary(&fields));
            fields.extend(keys);
            let answered = faithful(&fields);
            let query = self.target.matching([answered.clone(), filter]);
            self.target.count(query.clone(), Some(1)).await?;
            Ok((Remainder { answered, answer: Some(Search::First { query, sort, count }) }, summary))
        };
        self.attempt(if wanted.order.is_empty() { "LIMIT" } else { "ORDER BY with LIMIT" }, true, work).await
    }

    /// Runs `work`, which also says what it pushed down, and logs that or the reason why not.
    async fn attempt<T>(
        &self,
        what: &str,
        is_logged: bool,
        work: impl Future<Output = Result<(T, String), Stop>>,
    ) -> Result<Option<T>> {
        let outcome = if self.pushes_down { work.await } else { Err("pushdown is off".to_owned().into()) };
        let (answer, message) = match outcome {
            Ok((answer, summary)) => (Some(answer), format!("pushed down {summary}")),
            Err(Stop::Declined(reason)) => (None, format!("did not push down {what}: {reason}")),
            Err(Stop::Failed(error)) => return Err(error),
        };
        if is_logged {
            self.target.tell(message);
        }
        Ok(answer)
    }

    /// The field that `expr` is.
    fn field(&self, expr: &Expr) -> Result<Indexed, String> {
        let (column, names) = self.columns.behind(expr).ok_or("a value is computed, and not a field")?;
        if let Origin::Metadata(Metadata::Id) = column.origin {
            return Ok(Indexed::id());
        }
        let name = || [&[column.name.as_str()], names.as_slice()].concat().join(".");
        let leaf = column.leaf(&names).ok_or_else(|| format!("`{}` is not one value of a field", name()))?;
        self.target.mapping.indexed(&leaf)
    }

    fn sortable(&self, expr: &Expr) -> Result<Indexed, String> {
        Some(self.field(expr)?).filter(|field| !field.is_id()).ok_or("`_id` has no doc values".to_owned())
    }

    async fn require_single(&self, field: &Indexed) -> Result<(), Stop> {
        match field.is_id() || self.has_single_values(&field.path, &field.name).await? {
            true => Ok(()),
            false => Err(several_values(field)),
        }
    }

    async fn predicate(&self, filters: &[Expr]) -> Result<Predicate> {
        let mut predicate = Predicate::new(filters, &|expr| self.field(expr));
        for field in predicate.fields() {
            match self.require_single(&field).await {
                Ok(()) => {}
                Err(Stop::Declined(reason)) => predicate.forget(&field, &reason),
                Err(Stop::Failed(error)) => return Err(error),
            }
        }
        Ok(predicate)
    }

    /// The clause that is `filters` for the documents that hold its fields faithfully, and those fields.
    /// From here on, the server's answer and the remainder must see the same documents.
    async fn exact_filter(&self, filters: &[Expr]) -> Result<(Value, Vec<Indexed>), Stop> {
        Predicate::new(filters, &|expr| self.field(expr)).exact()?;
        self.target.freeze().await?;
        let predicate = self.predicate(filters).await?;
        Ok((predicate.exact()?, predicate.fields()))
    }
}

/// `expr` without the casts that keep each value, and so the order of values.
fn without_widening(expr: &Expr) -> &Expr {
    match expr {
        Expr::Cast(cast)
            if matches!(cast.field.data_type(), DataType::Int16 | DataType::Int32 | DataType::Int64) =>
        {
            without_widening(&cast.expr)
        }
        other => other,
    }
}

fn several_values(field: &Indexed) -> Stop {
    Stop::Declined(format!("`{}` has several values in some documents", field.path))
}

fn faithful(fields: &[Indexed]) -> Value {
    let distinct = fields.iter().enumerate().filter(|(at, field)| !fields[..*at].contains(field));
    all(distinct.map(|(_, field)| field.faithful()))
}

fn names(fields: impl AsRef<[Indexed]>) -> String {
    fields.as_ref().iter().map(|field| format!("`{}`", field.path)).collect::<Vec<_>>().join(", ")
}

fn filter_summary(fields: &[Indexed]) -> String {
    if fields.is_empty() { String::new() } else { format!("the filter on {}, and ", names(fields)) }
}
