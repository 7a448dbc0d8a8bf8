//! The commands that look at a punchline without letting it write.

mod commands;
mod faults;
mod statements;
mod streams;
mod testing;

use std::io::ErrorKind;
use std::net::TcpListener;

use serde_json::{Value, json};

use crate::support::*;

impl Sandbox {
    /// Writes `nodes` as `job.json`, and gives it to `command`.
    pub fn apply(&self, command: &str, nodes: &[Value], flags: &[&str]) -> Outcome {
        self.write("job.json", format!("{:#}", json!({ "dag": nodes })));
        self.punchline(&[&[command, "job.json"], flags].concat())
    }

    /// What `check --format json` says of `nodes`.
    pub fn findings(&self, nodes: &[Value], flags: &[&str]) -> Value {
        let outcome = self.apply("check", nodes, &[&["--format", "json"], flags].concat());
        let findings: Value = serde_json::from_str(&outcome.stdout).unwrap();
        assert_eq!(outcome.code, Some(i32::from(findings["ok"] == false)));
        findings
    }
}

impl Outcome {
    /// Checks that standard output has each of `words`.
    #[track_caller]
    pub fn prints(self, words: &[&str]) -> Self {
        for word in words {
            assert!(self.stdout.contains(word), "{word:?} is not in:\n{}{}", self.stdout, self.stderr);
        }
        self
    }
}

/// The `key` of each of a list of faults.
pub fn each(faults: &Value, key: &str) -> Vec<String> {
    faults.as_array().unwrap().iter().map(|fault| fault[key].as_str().unwrap().to_owned()).collect()
}

/// A port that nothing must connect to.
struct Tripwire(TcpListener);

impl Tripwire {
    fn new() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        Self(listener)
    }

    fn address(&self) -> String {
        self.0.local_addr().unwrap().to_string()
    }

    #[track_caller]
    fn assert_untouched(&self) {
        assert_eq!(self.0.accept().err().map(|error| error.kind()), Some(ErrorKind::WouldBlock));
    }

    /// Each kind of output, all reading `from`.
    fn outputs(&self, from: &str) -> Vec<Value> {
        let address = self.address();
        let outputs = [
            ("elastic_output", json!({ "nodes": address, "index": "out" })),
            (
                "jdbc_output",
                json!({ "url": format!("jdbc:postgresql://me@{address}/shop"), "dbtable": "out" }),
            ),
            ("jdbc_output", json!({ "url": "jdbc:sqlite:out.db", "dbtable": "out" })),
            ("file_output", json!({ "path": "out/rows.json" })),
            ("report", json!({ "path": "out/page.html" })),
            ("show", json!({})),
            ("http_output", json!({ "url": format!("http://{address}/hook") })),
        ];
        let numbered = outputs.into_iter().enumerate();
        numbered.map(|(at, (kind, settings))| node(kind, &format!("out{at}"), &[from], settings)).collect()
    }
}
