//! Why a request failed, and what can be told from that.

use punchline_runtime::Error;
use serde_json::Value;

use crate::http::{Outcome, unanswered};

#[derive(Debug)]
pub struct Failure {
    pub outcome: Outcome,
    /// The server's own `error` object, or null.
    pub details: Box<Value>,
    error: Error,
}

impl Failure {
    pub(super) fn transport(server: &str, error: reqwest::Error) -> Self {
        let (outcome, error) = unanswered(server, "`nodes`, `port` and `tls`", error);
        Self { outcome, details: Box::default(), error }
    }

    /// Only the server's own form of error is quoted: a proxy's page may repeat our headers.
    pub(super) fn refusal(server: &str, status: reqwest::StatusCode, body: &[u8]) -> Self {
        let reply: Value = serde_json::from_slice(body).unwrap_or_default();
        let help = match status.as_u16() {
            300..=399 => Some("redirects are not followed; put the final address in `nodes`"),
            401 => Some("check `credentials`"),
            _ => None,
        };
        let mut message = format!("{server} answered {status}");
        if help.is_none() && reply["error"].is_object() {
            message += &format!(": {}", reason(&reply["error"]));
        }
        Self {
            outcome: Outcome::Status(status.as_u16()),
            details: Box::new(reply["error"].clone()),
            error: Error::new(message).with_help(help.map(str::to_owned)),
        }
    }

    /// The server's name for the fault, such as `index_not_found_exception`.
    pub fn kind(&self) -> &str {
        self.details["type"].as_str().unwrap_or_default()
    }

    /// Whether the request asked for more than a limit of the server allows.
    pub fn is_over_limit(&self) -> bool {
        self.error.message.contains("too_many_") || self.error.message.contains("circuit_breaking_exception")
    }

    /// Whether the server would not do this for this user, or does not know the request.
    pub fn is_denial(&self) -> bool {
        matches!(self.outcome, Outcome::Status(400 | 403 | 404 | 405 | 410 | 501))
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self { outcome: Outcome::Invalid, details: Box::default(), error }
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        failure.error.passing_if(failure.outcome.is_passing())
    }
}

/// The words of one of the server's `error` objects, with those of its causes.
pub fn reason(error: &Value) -> String {
    let first = error["root_cause"].get(0).or(error.get("caused_by"));
    let first = first.filter(|_| error["type"] == "search_phase_execution_exception");
    let chain = std::iter::successors(Some(first.unwrap_or(error)), |error| error.get("caused_by"));
    let mut reasons: Vec<&str> = chain.filter_map(|error| error["reason"].as_str()).collect();
    reasons.dedup();
    let kind = first.unwrap_or(error)["type"].as_str().unwrap_or("unknown error");
    format!("{} ({kind})", reasons.join(": ")).trim_start().to_owned()
}
