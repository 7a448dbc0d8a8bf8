//! Plans a scan: which documents to fetch, in how many searches, and from where in the index.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use datafusion::arrow::array::{RecordBatch, RecordBatchOptions};
use datafusion::physical_plan::ExecutionPlan;
use futures::{StreamExt, TryStreamExt, stream};
use punchline_runtime::{Batches, Error, Part, Remedy, Result, Scan, unordered_parts};
use serde_json::{Value, json};

use super::decode::Reader;
use super::schema::{Columns, Origin};
use super::search::{Search, all, not, pages};
use super::source::{Documents, Remainder};

/// Each doc value costs the server about a quarter of what a whole `_source` does.
const MOST_DOC_VALUES: usize = 4;
/// A search spends most of its time waiting for the server.
const SEARCHES_A_CORE: usize = 2;
const MOST_SEARCHES: usize = 16;

/// What the searches of one scan have in common.
struct Reading {
    documents: Arc<Documents>,
    columns: Columns,
    uses_doc_values: bool,
    page_size: usize,
    /// If the searches find every document: how many have not ended.
    unfinished: Option<AtomicUsize>,
}

impl Documents {
    pub async fn plan_scan(
        self: &Arc<Self>,
        scan: Scan<'_>,
        remainder: Option<&Remainder>,
        cores: usize,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let (target, columns) = (&self.target, self.columns.narrowed(scan.columns, scan.paths));
        columns.check_conflicts(&target.mapping)?;
        if self.note_scan(&scan) && self.pushes_down {
            target.freeze().await?;
        }
        let unanswered = remainder.map(|remainder| not(remainder.answered.clone()));
        let limit = scan.limit.filter(|_| self.pushes_down);
        let small = target.page_size(false).await?;
        let filter = self.scan_filter(scan.filters, remainder.is_none()).await?;
        let query = target.matching(unanswered.into_iter().chain(filter));
        if scan.columns.is_empty() && self.pushes_down && remainder.is_none() {
            target.note_count(&query, limit);
            return Ok(only_count(target.count(query, limit).await?, &columns));
        }

        let hits = target.count(query.clone(), Some(small + 1)).await? as usize;
        let is_large = hits > small && limit.is_none_or(|limit| limit > small);
        let uses_doc_values = is_large && self.suits_doc_values(&columns, &query).await?;
        let page_size = if hits == 0 { small } else { target.page_size(!uses_doc_values).await? };
        let mut searches = match limit {
            _ if hits == 0 => Vec::new(),
            Some(count) if count <= page_size => {
                target.tell(format!("pushed down LIMIT {count}"));
                vec![Search::First { query: query.clone(), sort: json!(["_doc"]), count }]
            }
            _ => target
                .layout
                .split(&query, if is_large { (cores * SEARCHES_A_CORE).min(MOST_SEARCHES) } else { 1 }),
        };
        searches.extend(remainder.and_then(|remainder| remainder.answer.clone()));
        match (remainder, uses_doc_values) {
            (_, true) => target.tell("reading doc values".to_owned()),
            (Some(_), _) if hits > 0 => {
                target.tell("also reading the documents whose values the index lacks".to_owned());
            }
            _ => {}
        }
        if !uses_doc_values {
            self.knowledge.lock().searches.extend(searches.iter().cloned());
        }
        let content = Reader::new(columns.clone(), Arc::clone(&target.mapping), uses_doc_values).request();
        searches
            .iter()
            .for_each(|search| target.note_search(&search.body(content.clone(), page_size, target)));
        if hits == 0 && remainder.is_none() {
            target.note_count(&query, Some(small + 1));
        }
        let finds_all = query == target.query && limit.is_none();
        let unfinished = finds_all.then(|| AtomicUsize::new(searches.len()));
        let schema = columns.schema();
        let reading = Arc::new(Reading {
            documents: Arc::clone(self),
            columns,
            uses_doc_values,
            page_size,
            unfinished,
        });
        let part = |search: Search| -> Part {
            let reading = Arc::clone(&reading);
            Box::new(move |_| Arc::clone(&reading).batches(search.clone()))
        };
        Ok(unordered_parts(schema, searches.into_iter().map(part).collect()))
    }

    /// Tells whether an earlier scan reads documents too, so that the two must see the same ones.
    fn note_scan(&self, scan: &Scan) -> bool {
        let mut knowledge = self.knowledge.lock();
        let is_second = knowledge.paths.is_some() && !scan.columns.is_empty();
        knowledge.paths.get_or_insert_default().extend(scan.paths.iter().cloned());
        // A bare LIMIT may give any rows, and to look at a few must not cost a pass over all.
        if scan.limit.is_none() {
            knowledge.to_verify.extend(scan.paths.iter().cloned());
        }
        is_second
    }

    /// Whether the columns are few, and the index holds them for each hit of `query`.
    async fn suits_doc_values(&self, columns: &Columns, query: &Value) -> Result<bool> {
        let leaves = columns.leaves();
        let fields = leaves.iter().map(|leaf| {
            self.target
                .mapping
                .indexed(leaf)
                .ok()
                .filter(|field| !leaf.is_in_array && field.name == leaf.path)
        });
        let is_cheaper = (1..=MOST_DOC_VALUES).contains(&leaves.len())
            && !columns.0.iter().any(|column| matches!(column.origin, Origin::Metadata(_)));
        let Some(fields) = fields.collect::<Option<Vec<_>>>().filter(|_| is_cheaper) else {
            return Ok(false);
        };
        let unfaithful = all([query.clone(), not(all(fields.iter().map(|field| field.faithful())))]);
        Ok(self.pushes_down && self.trusts_doc_values && self.target.count(unfaithful, Some(1)).await? == 0)
    }
}

fn only_count(rows: u64, columns: &Columns) -> Arc<dyn ExecutionPlan> {
    const BATCH_ROWS: usize = 8192;
    let (rows, schema) = (rows as usize, columns.schema());
    let part: Part = Box::new(move |_| {
        let schema = Arc::clone(&schema);
        let batches = (0..rows).step_by(BATCH_ROWS).map(move |start| {
            let options = RecordBatchOptions::new().with_row_count(Some(BATCH_ROWS.min(rows - start)));
            RecordBatch::try_new_with_options(Arc::clone(&schema), vec![], &options).map_err(Error::from)
        });
        stream::iter(batches).boxed()
    });
    unordered_parts(columns.schema(), vec![part])
}

impl Reading {
    fn batches(self: Arc<Self>, search: Search) -> Batches {
        let target = Arc::clone(&self.documents.target);
        let mut reader = Reader::new(self.columns.clone(), Arc::clone(&target.mapping), self.uses_doc_values);
        let reading = Arc::clone(&self);
        let batches = pages(target, search, reader.request(), self.page_size).map(move |page| {
            let page = page?;
            let batch = reader.read(&page.text).inspect_err(|error| reading.note_failure(error))?;
            page.check(batch.num_rows()).map(|()| Some(batch))
        });
        let end = stream::once(async move {
            self.note_end();
            Ok(None)
        });
        batches.chain(end).try_filter_map(|batch| async { Ok(batch) }).boxed()
    }

    fn note_failure(&self, error: &Error) {
        let mut knowledge = self.documents.knowledge.lock();
        match error.remedy {
            Some(Remedy::Widen) if self.uses_doc_values => knowledge.has_unfit_doc_values = true,
            Some(Remedy::Widen) => knowledge.has_met_array = true,
            _ => {}
        }
    }

    fn note_end(&self) {
        if self.unfinished.as_ref().is_some_and(|count| count.fetch_sub(1, Ordering::Relaxed) == 1) {
            self.documents.note_verified(self.columns.leaves().into_iter().map(|leaf| leaf.path));
        }
    }
}
