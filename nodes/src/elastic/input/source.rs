//! The opened input, as the runtime sees it.

use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::catalog::Session;
use datafusion::physical_plan::ExecutionPlan;
use parking_lot::Mutex;
use punchline_runtime::{FirstRows, Grouping, Groups, Result, Scan, Source};
use serde_json::Value;

use super::census::Knowledge;
use super::schema::{Arrays, Columns, Wanted};
use super::search::{Search, Target};

/// The documents of a target, under one assumption of which fields are arrays.
#[derive(Debug)]
pub struct Documents {
    pub target: Arc<Target>,
    pub wanted: Wanted,
    pub arrays: Arrays,
    pub columns: Columns,
    pub pushes_down: bool,
    /// Whether doc values are still worth trying.
    pub trusts_doc_values: bool,
    pub knowledge: Mutex<Knowledge>,
}

/// What is left to read once the server has answered for some documents.
#[derive(Debug, Clone)]
pub struct Remainder {
    /// The documents that it answered for.
    pub answered: Value,
    /// Its answer, if that is made of documents.
    pub answer: Option<Search>,
}

#[derive(Debug)]
struct DocumentSource {
    documents: Arc<Documents>,
    remainder: Option<Remainder>,
}

impl Documents {
    pub async fn open(target: Target, wanted: Wanted, arrays: Arrays, pushes_down: bool) -> Result<Self> {
        let mut documents = Self {
            columns: Columns::new(&wanted, &target.mapping, &arrays)?,
            target: Arc::new(target),
            wanted,
            arrays,
            pushes_down,
            trusts_doc_values: true,
            knowledge: Mutex::default(),
        };
        documents.learn_from_sample().await?;
        Ok(documents)
    }

    pub fn into_source(self) -> Arc<dyn Source> {
        Arc::new(DocumentSource { documents: Arc::new(self), remainder: None })
    }

    fn with_arrays(&self, arrays: Arrays, trusts_doc_values: bool) -> Result<Arc<dyn Source>> {
        let wider = Self {
            columns: Columns::new(&self.wanted, &self.target.mapping, &arrays)?,
            target: Arc::clone(&self.target),
            wanted: self.wanted.clone(),
            arrays,
            pushes_down: self.pushes_down,
            trusts_doc_values,
            knowledge: Mutex::default(),
        };
        Ok(wider.into_source())
    }

    async fn wider(&self, replays_scans: bool) -> Result<Option<Arc<dyn Source>>> {
        let arrays = self.find_arrays(replays_scans).await?;
        let trusts_doc_values = self.trusts_doc_values && !self.knowledge.lock().has_unfit_doc_values;
        let is_same = arrays == self.arrays && trusts_doc_values == self.trusts_doc_values;
        (!is_same).then(|| self.with_arrays(arrays, trusts_doc_values)).transpose()
    }
}

impl DocumentSource {
    fn left_with(&self, remainder: Remainder) -> Arc<dyn Source> {
        Arc::new(Self { documents: Arc::clone(&self.documents), remainder: Some(remainder) })
    }
}

#[async_trait]
impl Source for DocumentSource {
    fn schema(&self) -> SchemaRef {
        self.documents.columns.schema()
    }

    async fn scan(&self, scan: Scan<'_>, session: &dyn Session) -> Result<Arc<dyn ExecutionPlan>> {
        self.documents.plan_scan(scan, self.remainder.as_ref(), session.config().target_partitions()).await
    }

    fn requests(&self) -> Vec<String> {
        self.documents.target.journal()
    }

    fn takes_work(&self) -> bool {
        true
    }

    async fn first_rows(&self, wanted: FirstRows<'_>) -> Result<Option<Arc<dyn Source>>> {
        Ok(self.documents.first_rows(wanted).await?.map(|remainder| self.left_with(remainder)))
    }

    async fn groups(&self, wanted: Grouping<'_>) -> Result<Option<Groups>> {
        let Some((partials, rows, remainder)) = self.documents.groups(wanted).await? else { return Ok(None) };
        Ok(Some(Groups { partials, rows, rest: self.left_with(remainder) }))
    }

    fn is_cheap_to_reread_in_part(&self) -> bool {
        self.documents.pushes_down && self.documents.target.has_snapshots()
    }

    fn is_unverified(&self) -> bool {
        !self.documents.unverified().is_empty()
    }

    async fn widen(&self) -> Result<Option<Arc<dyn Source>>> {
        self.documents.wider(false).await
    }

    async fn widen_ahead(&self) -> Result<Option<Arc<dyn Source>>> {
        self.documents.wider(true).await
    }
}
