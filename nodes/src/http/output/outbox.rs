//! Requests that wait for the rest of the run to commit.

use std::io::{BufWriter, Read, Seek, Write};

use punchline_runtime::{Committed, Error, Result, Staged};
use sha2::{Digest, Sha256};
use tempfile::SpooledTempFile;

use super::endpoint::Endpoint;

/// More than this waits in a temporary file.
const MOST_BYTES_IN_MEMORY: usize = 8 << 20;

/// How the bodies of rows make that of a request, and of how many rows at most.
#[derive(Clone, Copy)]
pub enum Framing {
    Single,
    Array(usize),
    Lines(usize),
}

impl Framing {
    pub fn content_type(self) -> &'static str {
        if let Self::Lines(_) = self { "application/x-ndjson" } else { "application/json" }
    }

    /// The most rows, and what comes before, between and after them.
    fn parts(self) -> (usize, [&'static [u8]; 3]) {
        match self {
            Self::Single => (1, [b"", b"", b""]),
            Self::Array(rows) => (rows, [b"[", b",", b"]"]),
            Self::Lines(rows) => (rows, [b"", b"\n", b"\n"]),
        }
    }
}

pub struct Outbox {
    /// Sets its requests apart from those of every other run and node.
    origin: String,
    framing: Framing,
    bodies: BufWriter<SpooledTempFile>,
    requests: Vec<Size>,
    rows: u64,
    /// How many requests have been accepted, while some are being sent.
    sent: Option<usize>,
}

struct Size {
    rows: usize,
    bytes: usize,
}

fn unspooled(error: std::io::Error) -> Error {
    Error::io("keep requests in", &std::env::temp_dir(), error)
}

impl Outbox {
    pub fn new(origin: String, framing: Framing) -> Self {
        let bodies = BufWriter::new(SpooledTempFile::new(MOST_BYTES_IN_MEMORY));
        Self { origin, framing, bodies, requests: vec![], rows: 0, sent: None }
    }

    pub fn rows(&self) -> u64 {
        self.rows
    }

    pub fn add(&mut self, row: &[u8]) -> Result<()> {
        let (most, [start, separator, _]) = self.framing.parts();
        let size = self.requests.pop_if(|last| last.rows < most).unwrap_or(Size { rows: 0, bytes: 0 });
        let before = if size.rows == 0 { start } else { separator };
        self.requests.push(Size { rows: size.rows + 1, bytes: size.bytes + before.len() + row.len() });
        self.rows += 1;
        self.bodies.write_all(before).and_then(|()| self.bodies.write_all(row)).map_err(unspooled)
    }

    /// One at a time and in order, up to the first that fails.
    pub async fn send(&mut self, endpoint: &Endpoint) -> Result<()> {
        self.bodies.rewind().map_err(unspooled)?;
        let (_, [.., end]) = self.framing.parts();
        for at in 0..self.requests.len() {
            let mut body = vec![0; self.requests[at].bytes];
            self.bodies.get_mut().read_exact(&mut body).map_err(unspooled)?;
            body.extend(end);
            // With the body in it, a repeat under other settings cannot pass for what was sent.
            let key =
                Sha256::new().chain_update(format!("{}-{at} ", self.origin)).chain_update(&body).finalize();
            self.sent = Some(at);
            let outcome = endpoint.send(body.into(), &hex::encode(&key[..16])).await;
            self.sent = None;
            outcome.map_err(|error| error.followed_by(self.progress(at)))?;
        }
        Ok(())
    }

    fn progress(&self, sent: usize) -> String {
        let rows: usize = self.requests[..sent].iter().map(|size| size.rows).sum();
        format!("{rows} of {} row(s) had been accepted, and any other outputs had been committed", self.rows)
    }
}

impl Drop for Outbox {
    fn drop(&mut self) {
        if let Some(sent) = self.sent {
            tracing::warn!("`http_output` was stopped during a request; {}", self.progress(sent));
        }
    }
}

impl Staged for Outbox {
    fn commit(self: Box<Self>) -> Result<Committed> {
        Ok(Committed { rows: self.rows, note: Some(format!("in {} request(s)", self.requests.len())) })
    }
}
