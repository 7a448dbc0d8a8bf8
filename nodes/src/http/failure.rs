//! What became of a request that failed.

use punchline_runtime::Error;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Outcome {
    /// The request never left.
    Unsent,
    /// No answer came, or only part of one.
    Lost,
    Status(u16),
    /// It could not be made.
    Invalid,
}

impl Outcome {
    /// Whether the same request may succeed later.
    pub fn is_passing(self) -> bool {
        matches!(self, Self::Unsent | Self::Lost | Self::Status(429 | 502..=504))
    }

    /// Whether the server may have done what was asked.
    pub fn is_uncertain(self) -> bool {
        matches!(self, Self::Lost | Self::Status(500..))
    }
}

/// Why no answer came from `server`, whose address is in the named `settings`. The URL is not quoted.
pub fn unanswered(server: &str, settings: &str, error: reqwest::Error) -> (Outcome, Error) {
    let is_unsent = error.is_connect();
    let cause = if error.is_timeout() { "it timed out".to_owned() } else { cause(&error.without_url()) };
    let (outcome, message, help) = match is_unsent {
        true if cause.contains("certificate") => (
            Outcome::Invalid,
            format!("cannot trust {server}: {cause}"),
            "name the authority that signed its certificate in `tls.ca_file`".to_owned(),
        ),
        true => (Outcome::Unsent, format!("cannot reach {server}: {cause}"), format!("check {settings}")),
        false => (
            Outcome::Lost,
            format!("no whole answer came from {server}: {cause}"),
            "check whether the server speaks HTTPS, and `timeout_seconds` if it is slow".to_owned(),
        ),
    };
    (outcome, Error::new(message).with_help(help))
}

/// The innermost cause is the one that says what happened.
pub(super) fn cause(error: &dyn std::error::Error) -> String {
    error.source().map_or_else(|| error.to_string(), cause)
}
