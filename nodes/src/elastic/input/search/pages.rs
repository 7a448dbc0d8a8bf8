//! Fetches the pages of a search, one ahead of whoever decodes them.

use std::sync::Arc;

use futures::StreamExt;
use futures::stream::BoxStream;
use punchline_runtime::{Error, Result};
use serde_json::{Value, json};
use tokio::sync::mpsc;

use super::Target;
use super::snapshot::Snapshot;
use crate::elastic::client::{Method, Request, unreadable};
use crate::http::Outcome;

/// One partition of a scan.
#[derive(Debug, Clone)]
pub enum Search {
    /// Every hit, or every hit of one slice among so many.
    Every { query: Value, slice: Option<(usize, usize)> },
    /// The first hits in an order. They must fit in the result window.
    First { query: Value, sort: Value, count: usize },
}

impl Search {
    /// The body of its first request. `content` has the keys that say what a hit holds.
    pub fn body(&self, mut content: Value, page_size: usize, target: &Target) -> Value {
        let (query, sort, size, counted) = match self {
            Self::First { query, sort, count } => (query, sort.clone(), *count, json!(count.max(&1))),
            Self::Every { query, .. } => (
                query,
                target.snapshot().map_or(json!(["_doc"]), Snapshot::total_order),
                page_size,
                json!(true),
            ),
        };
        (content["query"], content["sort"]) = (query.clone(), sort);
        (content["size"], content["track_total_hits"]) = (size.into(), counted);
        if let Self::Every { slice: Some((id, max)), .. } = self {
            content["slice"] = json!({"id": id, "max": max});
        }
        content
    }
}

pub struct Page {
    pub text: String,
    /// The number of hits that it must hold, for the pages to add up to the server's total.
    hits: usize,
}

impl Page {
    pub fn check(&self, found: usize) -> Result<()> {
        match found == self.hits {
            true => Ok(()),
            false => Err(Error::new(format!(
                "a page has {found} hits, where the server's total promised {}",
                self.hits
            ))),
        }
    }
}

/// `content` has the keys that say what a hit holds. Dropping the stream frees the server's side.
pub fn pages(
    target: Arc<Target>,
    search: Search,
    content: Value,
    size: usize,
) -> BoxStream<'static, Result<Page>> {
    let start = async move {
        let (sender, receiver) = mpsc::channel(1);
        target.background.clone().spawn(async move {
            let pager = Pager { target: &target, sender: &sender, size };
            let end = pager.run(search, content).await;
            drop(sender.send(end.map(|()| None)).await);
        });
        futures::stream::try_unfold(receiver, |mut receiver| async {
            let page = receiver.recv().await.ok_or_else(|| Error::new("a search stopped unexpectedly"))??;
            Ok(page.map(|page| (page, receiver)))
        })
    };
    futures::stream::once(start).flatten().boxed()
}

struct Pager<'a> {
    target: &'a Target,
    /// `None` marks the end, so that a task that dies is not taken for one that finished.
    sender: &'a mpsc::Sender<Result<Option<Page>>>,
    size: usize,
}

impl Pager<'_> {
    async fn run(&self, search: Search, content: Value) -> Result<()> {
        let body = search.body(content, self.size, self.target);
        match search {
            Search::First { count, .. } => {
                let first = async {
                    let (text, envelope) = self.target.search(body).await?;
                    self.deliver(text, &mut envelope.total()?, count).await;
                    Ok(())
                };
                self.while_wanted(first).await
            }
            Search::Every { .. } if self.target.snapshot().is_some() => {
                self.while_wanted(self.page_through(body)).await
            }
            Search::Every { .. } => self.scroll(body).await,
        }
    }

    async fn while_wanted(&self, work: impl Future<Output = Result<()>>) -> Result<()> {
        tokio::select! {
            biased;
            () = self.sender.closed() => Ok(()),
            outcome = work => outcome,
        }
    }

    /// Hands a page on, and takes its hits from those that are `left`.
    async fn deliver(&self, text: String, left: &mut u64, size: usize) {
        let hits = (*left).min(size as u64);
        *left -= hits;
        drop(self.sender.send(Ok(Some(Page { text, hits: hits as usize }))).await);
    }

    async fn page_through(&self, mut body: Value) -> Result<()> {
        let (mut text, mut envelope) = self.target.search(body.clone()).await?;
        let mut left = envelope.total()?;
        loop {
            self.deliver(text, &mut left, self.size).await;
            if left == 0 {
                return Ok(());
            }
            (body["search_after"], body["track_total_hits"]) =
                (envelope.0["hits"]["sort"].take(), false.into());
            (text, envelope) = self.target.search(body.clone()).await?;
        }
    }

    async fn scroll(&self, body: Value) -> Result<()> {
        let (target, keep_alive) = (self.target, self.target.keep_alive());
        // This request is never abandoned, since only its answer names what must be freed.
        let (mut text, mut envelope) =
            target.fetch(&target.plain_search(&format!("scroll={keep_alive}&"), &body)).await?;
        let mut id = envelope.0["_scroll_id"].take();
        let rest = async {
            let mut left = envelope.total()?;
            loop {
                envelope.check()?;
                self.deliver(text, &mut left, self.size).await;
                if left == 0 {
                    return Ok(());
                }
                // The same id gives the next page each time, so asking twice would skip one.
                let next = json!({"scroll": keep_alive, "scroll_id": id.as_str().ok_or_else(|| unreadable("it names no scroll"))?});
                let request = Request::new(Method::POST, "/_search/scroll").json(&next).at_most_once();
                (text, envelope) = target.fetch(&request).await.map_err(|failure| match failure.outcome {
                    Outcome::Status(404) => {
                        Error::new(format!("the scroll expired: {}", Error::from(failure)))
                            .with_help("raise `es.scroll.keepalive` in `elastic_settings`".to_owned())
                    }
                    _ => failure.into(),
                })?;
                if envelope.0["_scroll_id"].is_string() {
                    id = envelope.0["_scroll_id"].take();
                }
            }
        };
        let outcome = self.while_wanted(rest).await;
        if id.is_string() {
            let request = Request::new(Method::DELETE, "/_search/scroll").json(&json!({"scroll_id": [id]}));
            target.client.release(&request).await;
        }
        outcome
    }
}
