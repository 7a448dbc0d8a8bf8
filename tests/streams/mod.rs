//! Punchlines that have a stream input.

mod checkpoints;
mod files;
mod kafka;
mod kills;
mod servers;
mod windows;

use std::fs::File;
use std::process::Child;
use std::time::{Duration, Instant, UNIX_EPOCH};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::elastic::merged;
use crate::support::*;

const COUNT: &str = "SELECT date_format(window.start, 'HH:mm') AS start, k, count(*) AS n \
                     FROM in_data GROUP BY window(ts, '1 minute'), k";

/// A row at this many seconds past 10:00.
fn event(seconds: u32, k: &str) -> Value {
    json!({"ts": format!("2024-06-01T{}:{:02}:{:02}Z", 10 + seconds / 3600, seconds / 60 % 60, seconds % 60), "k": k})
}

/// A node called `in`, which reads the folder `in`.
fn files(settings: Value) -> Value {
    let usual = json!({"path": "in", "format": "json", "schema": "ts TIMESTAMP, k STRING, id BIGINT"});
    node("file_stream_input", "in", &[], merged(usual, settings))
}

fn watermark(delay: &str) -> Value {
    json!({"watermark": {"column": "ts", "delay": delay}})
}

/// Writes JSON to a folder of its own name.
fn save(name: &str, reads: &str) -> Value {
    node("file_output", name, &[reads], json!({"path": name, "format": "json"}))
}

/// `input` with one more stream, and a node that saves it under the stream's name.
fn publishing(mut input: Value, stream: &str) -> [Value; 2] {
    input["publish"].as_array_mut().unwrap().push(json!({"stream": stream}));
    let mut output = save(stream, input["component"].as_str().unwrap());
    output["subscribe"][0]["stream"] = json!(stream);
    [input, output]
}

#[track_caller]
fn eventually(mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(120);
    while !holds() {
        assert!(Instant::now() < deadline, "it did not come about");
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// Makes it seem that the process was killed after its outputs, and before its last commit.
fn forget_last_commit(sandbox: &Sandbox) {
    let journal = sandbox.read("state/journal.jsonl");
    sandbox.write("state/journal.jsonl", &journal[..journal.rfind("{\"commit\"").unwrap()]);
}

impl Sandbox {
    /// Puts a file in `in`, whole, and younger than those before it.
    fn arrive(&self, name: &str, rows: impl IntoIterator<Item = impl ToString>) {
        let age = Duration::from_secs(std::fs::read_dir(self.path("in")).map_or(0, Iterator::count) as u64);
        self.write("draft", rows.into_iter().map(|row| row.to_string() + "\n").collect::<String>());
        File::open(self.path("draft")).unwrap().set_modified(UNIX_EPOCH + age).unwrap();
        std::fs::create_dir_all(self.path("in").join(name).parent().unwrap()).unwrap();
        std::fs::rename(self.path("draft"), self.path("in").join(name)).unwrap();
    }

    fn until_idle(&self, nodes: &[Value]) -> Outcome {
        self.run_with(nodes, &["--checkpoint", "state", "--until-idle"])
    }

    fn follow(&self, nodes: &[Value], flags: &[&str]) -> Running<'_> {
        let mut command = self.job(nodes);
        command.args(["--checkpoint", "state"]).args(flags).stderr(File::create(self.path("log")).unwrap());
        Running { child: command.spawn().unwrap(), sandbox: self }
    }

    /// The lines of all parts in `folder`, sorted.
    fn lines(&self, folder: &str) -> Vec<String> {
        let parts = self.files(folder).into_iter().filter(|name| !name.starts_with(['.', '_']));
        let text: String = parts.map(|name| self.read(&format!("{folder}/{name}"))).collect();
        let mut lines: Vec<String> = text.lines().map(str::to_owned).collect();
        lines.sort();
        lines
    }

    /// The same as `a|b`, with the values of `keys`.
    fn rows(&self, folder: &str, keys: &str) -> Vec<String> {
        let cells = |line: &String| {
            let row: Value = serde_json::from_str(line).unwrap();
            let text = |key| row[key].as_str().map_or_else(|| row[key].to_string(), str::to_owned);
            keys.split(' ').map(text).collect::<Vec<_>>().join("|")
        };
        self.lines(folder).iter().map(cells).collect()
    }
}

/// It is killed when dropped.
struct Running<'a> {
    child: Child,
    sandbox: &'a Sandbox,
}

impl Running<'_> {
    /// The rest of the first line of the log that has `words`.
    #[track_caller]
    fn says(&mut self, words: &str) -> String {
        let log = || self.sandbox.read("log");
        eventually(|| log().contains(words) || self.child.try_wait().unwrap().is_some());
        let log = log();
        log.split_once(words)
            .unwrap_or_else(|| panic!("{words:?} is not in:\n{log}"))
            .1
            .lines()
            .next()
            .unwrap()
            .to_owned()
    }

    /// The status and the text of a page of `--metrics`.
    fn page(&mut self, path: &str) -> (u16, String) {
        let url = self.says("serving metrics on ").replace("/metrics", path);
        let response = crate::elastic::HTTP.get(url).send().unwrap();
        (response.status().as_u16(), response.text().unwrap())
    }

    #[track_caller]
    fn terminate(mut self) -> Outcome {
        kill_process(Pid::from_child(&self.child), Signal::TERM).unwrap();
        let code = self.child.wait().unwrap().code();
        Outcome { code, stdout: String::new(), stderr: self.sandbox.read("log") }.succeeds()
    }
}

impl Drop for Running<'_> {
    fn drop(&mut self) {
        drop((self.child.kill(), self.child.wait()));
    }
}
