//! Gathers documents into requests, and keeps a few of them on their way.

use std::collections::{BTreeSet, HashSet};
use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;

use datafusion::arrow::array::{StringArray, UInt64Array};
use datafusion::arrow::compute::take_record_batch;
use futures::TryStreamExt;
use punchline_runtime::{Background, Batches, Committed, Error, Result};
use serde_json::{Map, Value, json};
use tokio::sync::mpsc;

use super::bulk::{Receipt, Sender};
use super::documents::{Document, Encoder};
use crate::elastic::client::{Method, Request, escape};
use crate::http::Outcome;

const BULK_BYTES: usize = 4 << 20;
/// A run that is going to fail counts its rejected rows, but not for ever.
const MOST_UNWANTED_REJECTIONS: u64 = 10_000;
/// Keeps the line of a request within what servers take.
const INDICES_A_REFRESH: usize = 10;

/// The lane of a request, and how it ended.
type Ending = (usize, Result<Receipt>);

pub struct Writer {
    sender: Arc<Sender>,
    mappings: Option<Map<String, Value>>,
    bulk_rows: usize,
    concurrency: usize,
    background: Background,
    /// Rows with one id share a lane, whose requests go one after another. Without ids there is one
    /// lane, and no waiting.
    lanes: Vec<Lane>,
    endings: (mpsc::UnboundedSender<Ending>, mpsc::UnboundedReceiver<Ending>),
    prepared: HashSet<String>,
    touched: BTreeSet<String>,
    written: u64,
    rejected: u64,
    first_rejection: Option<String>,
}

#[derive(Default)]
struct Lane {
    documents: Vec<Document>,
    bytes: usize,
    on_their_way: usize,
}

impl Writer {
    pub fn new(
        sender: Sender,
        mappings: Option<Map<String, Value>>,
        bulk_rows: usize,
        concurrency: usize,
        background: Background,
    ) -> Self {
        Self {
            lanes: (0..if sender.has_ids { concurrency } else { 1 }).map(|_| Lane::default()).collect(),
            sender: Arc::new(sender),
            mappings,
            bulk_rows,
            concurrency,
            background,
            endings: mpsc::unbounded_channel(),
            prepared: HashSet::new(),
            touched: BTreeSet::new(),
            written: 0,
            rejected: 0,
            first_rejection: None,
        }
    }

    /// Waits for its requests even after a failure, so that the count of written rows is right.
    pub async fn write(&mut self, batches: Batches, encoder: Encoder) -> Result<()> {
        let mut outcome = self.send_all(batches, encoder).await;
        while self.on_their_way() > 0 {
            outcome = outcome.and(self.await_one().await);
        }
        outcome
    }

    async fn send_all(&mut self, mut batches: Batches, mut encoder: Encoder) -> Result<()> {
        let hasher = RandomState::new();
        if let Some(index) = encoder.fixed_index()? {
            self.prepare(&index).await?;
        }
        while let Some(batch) = batches.try_next().await? {
            let mut faulty = Vec::new();
            for document in encoder.encode(batch)? {
                match document.fault() {
                    Some(fault) => faulty.push((document, fault)),
                    None => self.add(document.id().map_or(0, |id| hasher.hash_one(id)), document).await?,
                }
            }
            self.reject(faulty)?;
        }
        for lane in 0..self.lanes.len() {
            self.flush(lane).await?;
        }
        Ok(())
    }

    async fn add(&mut self, hash: u64, document: Document) -> Result<()> {
        self.prepare(document.index()).await?;
        let (at, goes_alone) = (hash as usize % self.lanes.len(), document.spans_lines());
        if goes_alone {
            self.flush(at).await?;
        }
        let lane = &mut self.lanes[at];
        lane.bytes += document.source().len();
        lane.documents.push(document);
        if goes_alone || lane.bytes >= BULK_BYTES || lane.documents.len() >= self.bulk_rows {
            self.flush(at).await?;
        }
        Ok(())
    }

    fn on_their_way(&self) -> usize {
        self.lanes.iter().map(|lane| lane.on_their_way).sum()
    }

    async fn flush(&mut self, at: usize) -> Result<()> {
        if self.lanes[at].documents.is_empty() {
            return Ok(());
        }
        while self.on_their_way() >= self.concurrency
            || (self.sender.has_ids && self.lanes[at].on_their_way > 0)
        {
            self.await_one().await?;
        }
        let lane = &mut self.lanes[at];
        let documents = std::mem::take(&mut lane.documents);
        (lane.bytes, lane.on_their_way) = (0, lane.on_their_way + 1);
        let (sender, endings) = (Arc::clone(&self.sender), self.endings.0.clone());
        // In the background, so that what a request writes is counted even if the run is cancelled.
        self.background.spawn(async move {
            let receipt = sender.deliver(documents, || !endings.is_closed()).await;
            drop(endings.send((at, receipt)));
        });
        Ok(())
    }

    async fn await_one(&mut self) -> Result<()> {
        let (lane, receipt) = self.endings.1.recv().await.ok_or_else(|| Error::new("a request was lost"))?;
        self.lanes[lane].on_their_way -= 1;
        let Receipt { written, indices, rejected } = receipt?;
        self.written += written;
        self.touched.extend(indices);
        self.reject(rejected)
    }

    fn reject(&mut self, rejected: Vec<(Document, String)>) -> Result<()> {
        self.rejected += rejected.len() as u64;
        if let (None, Some((document, reason))) = (&self.first_rejection, rejected.first()) {
            let id = document.id().filter(|id| (1..100).contains(&id.len()));
            self.first_rejection =
                Some(format!("{}: {reason}", id.map_or("one".to_owned(), |id| format!("`{id}`"))));
        }
        if !self.sender.ledger.takes_rejected() {
            return if self.rejected > MOST_UNWANTED_REJECTIONS {
                Err(self.rejection("at least "))
            } else {
                Ok(())
            };
        }
        for run in rejected.chunk_by(|(a, _), (b, _)| Arc::ptr_eq(&a.batch, &b.batch)) {
            let positions: UInt64Array = run.iter().map(|(document, _)| document.row as u64).collect();
            let reasons = StringArray::from_iter_values(run.iter().map(|(_, reason)| reason));
            self.sender.ledger.reject(&take_record_batch(&run[0].0.batch.rows, &positions)?, reasons)?;
        }
        Ok(())
    }

    fn rejection(&self, hedge: &str) -> Error {
        let example = self.first_rejection.as_deref().unwrap_or_default();
        Error::new(format!("{hedge}{} row(s) were rejected, such as {example}", self.rejected)).with_help(
            "publish a stream called `rejected` to get such rows with their reasons, and go on".to_owned(),
        )
    }

    /// Creates `index` with the mappings, unless something of that name exists.
    async fn prepare(&mut self, index: &str) -> Result<()> {
        let Some(mappings) = self.mappings.as_ref().filter(|_| !self.prepared.contains(index)) else {
            return Ok(());
        };
        let (client, path) = (&self.sender.client, format!("/{}", escape(index)));
        let created = match client.send(&Request::new(Method::HEAD, &path)).await {
            Err(failure) if failure.outcome == Outcome::Status(404) => {
                client.send(&Request::new(Method::PUT, path).json(&json!({"mappings": mappings}))).await
            }
            exists => exists,
        };
        match created {
            // Rows for an index with a wrong name are rejected one by one.
            Err(failure)
                if !matches!(
                    failure.kind(),
                    "resource_already_exists_exception" | "invalid_index_name_exception"
                ) =>
            {
                Err(Error::from(failure).followed_by(format!("`{index}` was not created")))
            }
            _ => {
                self.prepared.insert(index.to_owned());
                Ok(())
            }
        }
    }

    /// A `refresh` lets the next job see the documents at once.
    pub async fn finish(self, refresh: bool) -> Result<Committed> {
        let names: Vec<String> = self.touched.iter().filter(|_| refresh).map(|index| escape(index)).collect();
        for some in names.chunks(INDICES_A_REFRESH) {
            let request = Request::new(Method::POST, format!("/{}/_refresh", some.join(",")));
            if let Err(failure) = self.sender.client.send(&request).await {
                tracing::warn!(
                    "the documents are written, but may not be visible yet: {}",
                    Error::from(failure)
                );
            }
        }
        if self.rejected > 0 && !self.sender.ledger.takes_rejected() {
            return Err(self.rejection(""));
        }
        let note = (self.rejected > 0).then(|| format!("{} row(s) were rejected", self.rejected));
        Ok(Committed { rows: self.written, note })
    }
}
