//! Sends one group of documents until each is written or rejected, and none twice.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use parking_lot::RwLock;
use punchline_runtime::{Error, Ledger, Result};
use serde::Deserialize;
use serde_json::Value;

use super::Operation;
use super::documents::Document;
use crate::elastic::client::{Client, Failure, Method, Request, escape, reason, unreadable};
use crate::http::{Outcome, pause};

const CONFLICT: u16 = 409;
const TOO_LARGE: u16 = 413;
const BUSY: u16 = 429;
const UNAVAILABLE: u16 = 503;

pub struct Sender {
    pub client: Client,
    pub ledger: Arc<Ledger>,
    pub has_ids: bool,
    /// Whether the whole run can be repeated without harm.
    pub can_repeat: bool,
    /// Whether an id that exists already was written by an earlier attempt of ours.
    pub owns_conflicts: bool,
    operation: Option<Operation>,
    /// Empty, or a parameter and an `&`.
    pipeline: String,
    /// The targets that turned out to be data streams, which take only `create`.
    data_streams: RwLock<HashSet<String>>,
}

#[derive(Default)]
pub struct Receipt {
    pub written: u64,
    pub indices: HashSet<String>,
    pub rejected: Vec<(Document, String)>,
}

/// The server's answer for one document.
#[derive(Deserialize)]
struct Verdict {
    status: u16,
    #[serde(default)]
    error: Value,
}

#[derive(Deserialize)]
struct BulkReply<'a> {
    #[serde(borrow)]
    items: Vec<HashMap<&'a str, Verdict>>,
}

impl Sender {
    pub fn new(
        client: Client,
        ledger: Arc<Ledger>,
        operation: Option<Operation>,
        has_ids: bool,
        pipeline: Option<&str>,
    ) -> Self {
        let pipeline = pipeline.map(|name| format!("pipeline={}&", escape(name))).unwrap_or_default();
        Self {
            client,
            ledger,
            has_ids,
            can_repeat: false,
            owns_conflicts: false,
            operation,
            pipeline,
            data_streams: RwLock::default(),
        }
    }

    /// It gives up between two requests once `is_wanted` is false.
    pub async fn deliver(&self, documents: Vec<Document>, is_wanted: impl Fn() -> bool) -> Result<Receipt> {
        let (mut receipt, mut stack) = (Receipt::default(), vec![documents]);
        let (mut retries, mut may_be_written) = (0, false);
        while let Some(mut documents) = stack.pop().filter(|_| is_wanted()) {
            let sent = documents.len();
            let (again, hindrance) = match self.send(&documents).await {
                Ok(verdicts) => self.settle(documents, verdicts, may_be_written, &mut receipt)?,
                Err(failure) if failure.outcome == Outcome::Status(TOO_LARGE) && sent > 1 => {
                    stack.extend([documents.split_off(sent / 2), documents]);
                    continue;
                }
                Err(failure) if failure.outcome == Outcome::Status(TOO_LARGE) => {
                    receipt.rejected.extend(
                        documents.pop().map(|only| (only, "it is too large for the server".to_owned())),
                    );
                    continue;
                }
                Err(failure) if !failure.outcome.is_uncertain() => return Err(failure.into()),
                Err(failure) if self.has_ids && failure.outcome.is_passing() => {
                    may_be_written = true;
                    (documents, Error::from(failure))
                }
                Err(failure) => {
                    let help = "with `id_column`, a request whose answer is lost can be sent again without duplicates";
                    let error = Error::from(failure)
                        .followed_by(format!("its {sent} row(s) may or may not be written"));
                    return Err(if self.has_ids { error } else { error.with_help(help.to_owned()) });
                }
            };
            // A server that takes some documents each time is only slow.
            retries = if again.len() < sent { 0 } else { retries + 1 };
            if retries > self.client.retries {
                return Err(hindrance);
            }
            if !again.is_empty() {
                pause(retries.saturating_sub(1)).await;
                stack.push(again);
            }
        }
        Ok(receipt)
    }

    /// Books each verdict. Gives the documents to send again, and the error if that is to no avail.
    fn settle(
        &self,
        documents: Vec<Document>,
        verdicts: Vec<Verdict>,
        may_be_written: bool,
        receipt: &mut Receipt,
    ) -> Result<(Vec<Document>, Error)> {
        if verdicts.len() != documents.len() {
            return Err(unreadable(format!(
                "it has {} items for {} documents",
                verdicts.len(),
                documents.len()
            )));
        }
        let (mut again, mut delayed_ids, mut cause) = (Vec::new(), HashSet::new(), String::new());
        let (before, mut doubts) = (receipt.written, 0);
        for (document, Verdict { status, error }) in documents.iter().zip(verdicts) {
            if status == BUSY || (status == 400 && self.learns_of_data_stream(document, &error)) {
                cause = reason(&error);
                delayed_ids.extend(document.id());
                again.push(document.clone());
            } else if document.id().is_some_and(|id| delayed_ids.contains(id))
                && self.action(document) != "create"
            {
                // It must overwrite the earlier row with its id, and not the reverse.
                again.push(document.clone());
            } else if status < 300
                || (status == CONFLICT && self.owns_conflicts && self.action(document) == "create")
            {
                receipt.written += 1;
                if !receipt.indices.contains(document.index()) {
                    receipt.indices.insert(document.index().to_owned());
                }
            } else if status == CONFLICT && may_be_written {
                doubts += 1;
            } else if status == UNAVAILABLE && self.can_repeat {
                return Err(Error::new(format!("the server cannot take rows: {}", reason(&error))).passing());
            } else {
                receipt.rejected.push((document.clone(), reason(&error)));
            }
        }
        self.ledger.add_written(receipt.written - before);
        if doubts > 0 {
            return Err(Error::new(format!(
                "an answer was lost, and {doubts} id(s) of its request now exist: it or an earlier writer made them"
            )).passing());
        }
        let hindrance =
            Error::new(format!("the server keeps refusing {} row(s) with 429: {cause}", again.len()));
        Ok((
            again,
            hindrance.with_help("lower `concurrent_requests`, or raise `retries`".to_owned()).passing(),
        ))
    }

    fn learns_of_data_stream(&self, document: &Document, error: &Value) -> bool {
        let wants_create = self.operation.is_none() && reason(error).contains("op_type of create");
        if wants_create {
            self.data_streams.write().insert(document.index().to_owned());
        }
        wants_create
    }

    fn action(&self, document: &Document) -> &'static str {
        match self.operation {
            Some(Operation::Update | Operation::Upsert) => "update",
            Some(Operation::Index) => "index",
            None if self.has_ids && !self.data_streams.read().contains(document.index()) => "index",
            Some(Operation::Create) | None => "create",
        }
    }

    async fn send(&self, documents: &[Document]) -> Result<Vec<Verdict>, Failure> {
        if let [only] = documents
            && only.spans_lines()
        {
            return self.send_alone(only).await.map(|verdict| vec![verdict]);
        }
        let index = documents.first().map_or("", Document::index);
        let path = format!(
            "/{}/_bulk?{}filter_path=errors,items.*.status,items.*.error",
            escape(index),
            self.pipeline
        );
        let request = Request::new(Method::POST, path).lines(self.body(documents, index)).at_most_once();
        let reply = self.client.send(&request).await?;
        let reply: BulkReply = serde_json::from_slice(&reply).map_err(unreadable)?;
        Ok(reply.items.into_iter().flat_map(HashMap::into_values).collect())
    }

    fn body(&self, documents: &[Document], default_index: &str) -> Vec<u8> {
        let (before, after) = match self.operation {
            Some(Operation::Update) => ("{\"doc\":", "}"),
            Some(Operation::Upsert) => ("{\"doc_as_upsert\":true,\"doc\":", "}"),
            _ => ("", ""),
        };
        let mut body = Vec::with_capacity(documents.iter().map(|one| one.source().len() + 64).sum());
        let push =
            |body: &mut Vec<u8>, parts: &[&str]| parts.iter().for_each(|part| body.extend(part.as_bytes()));
        for document in documents {
            push(&mut body, &["{\"", self.action(document), "\":{"]);
            let index = Some(document.index()).filter(|index| *index != default_index);
            let metadata = [("_index", index), ("_id", document.id()), ("routing", document.routing())];
            for (at, (key, text)) in
                metadata.into_iter().filter_map(|(key, text)| Some((key, text?))).enumerate()
            {
                push(
                    &mut body,
                    &[if at == 0 { "\"" } else { ",\"" }, key, "\":", &Value::from(text).to_string()],
                );
            }
            push(&mut body, &["}}\n", before, document.source(), after, "\n"]);
        }
        body
    }

    async fn send_alone(&self, document: &Document) -> Result<Verdict, Failure> {
        let id = document.id().map(|id| format!("/{}", escape(id))).unwrap_or_default();
        let routing =
            document.routing().map(|value| format!("&routing={}", escape(value))).unwrap_or_default();
        let (index, action) = (escape(document.index()), self.action(document));
        let path = format!("/{index}/_doc{id}?{}op_type={action}{routing}", self.pipeline);
        match self
            .client
            .send(&Request::new(Method::POST, path).body(document.source().to_owned()).at_most_once())
            .await
        {
            Ok(_) => Ok(Verdict { status: 200, error: Value::Null }),
            Err(Failure { outcome: Outcome::Status(status @ (400 | CONFLICT)), details, .. }) => {
                Ok(Verdict { status, error: *details })
            }
            Err(failure) => Err(failure),
        }
    }
}
