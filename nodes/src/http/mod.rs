//! The `http_output` node, and what it shares with the Elasticsearch nodes: the client, its failures and its pauses.

mod client;
mod failure;
mod output;
mod retry;

pub use client::{Tls, Transport, hidden, seconds};
pub use failure::{Outcome, unanswered};
pub use output::HttpOutput;
pub use retry::{DEFAULT_RETRIES, pause};
