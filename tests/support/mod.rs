//! A scratch folder to run punchlines in, and short ways to write them.

mod nodes;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

pub use nodes::*;
use serde_json::{Value, json};
use tempfile::TempDir;

/// A file of the repository.
pub fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

pub fn starter_kit() -> String {
    built_library("punch_starter_kit")
}

/// The path of a plugin that Cargo builds beside this program.
pub fn built_library(name: &str) -> String {
    let name = format!("{}{name}{}", std::env::consts::DLL_PREFIX, std::env::consts::DLL_SUFFIX);
    std::env::current_exe().unwrap().with_file_name(name).display().to_string()
}

/// The URL of a real OpenSearch. Without one, the test is to return.
pub fn opensearch() -> Option<String> {
    server("PUNCHLINE_TEST_OPENSEARCH")
}

/// The address that `scripts/test` puts in `variable`.
pub fn server(variable: &str) -> Option<String> {
    let address = std::env::var(variable).ok();
    if address.is_none() {
        assert!(std::env::var("CI").as_deref() != Ok("true"), "{variable} is not set");
        eprintln!("skipped: {variable} is not set; scripts/test starts the server");
    }
    address
}

/// The working directory of the binary. It is removed when dropped.
pub struct Sandbox(TempDir);

impl Sandbox {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> &Self {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents).unwrap();
        self
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// The relative path of every file under `folder`, hidden ones too, in order.
    pub fn files(&self, folder: &str) -> Vec<String> {
        let mut files = Vec::new();
        for entry in fs::read_dir(self.path(folder)).into_iter().flatten().flatten() {
            let name = entry.file_name().into_string().unwrap();
            match entry.path().is_dir() {
                true => files.extend(
                    self.files(entry.path().to_str().unwrap()).iter().map(|file| format!("{name}/{file}")),
                ),
                false => files.push(name),
            }
        }
        files.sort();
        files
    }

    /// The binary with these arguments, not yet started.
    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_punchline"));
        command.args(arguments).current_dir(self.0.path()).env_remove("PUNCHLINE_PLUGINS");
        command.env_remove("PUNCHPLATFORM_CONF_DIR").env("XDG_STATE_HOME", self.path("user-state"));
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub fn punchline(&self, arguments: &[&str]) -> Outcome {
        self.command(arguments).output().unwrap().into()
    }

    /// Writes `nodes` as `job.json`, and gives the command that runs it.
    pub fn job(&self, nodes: &[Value]) -> Command {
        self.write("job.json", json!({ "version": "6.0", "dag": nodes }).to_string());
        self.command(&["run", "job.json"])
    }

    pub fn run(&self, nodes: &[Value]) -> Outcome {
        self.run_with(nodes, &[])
    }

    pub fn run_with(&self, nodes: &[Value], flags: &[&str]) -> Outcome {
        self.job(nodes).args(flags).output().unwrap().into()
    }
}

/// Runs `nodes` in a sandbox of their own.
pub fn run(nodes: &[Value]) -> Outcome {
    Sandbox::new().run(nodes)
}

/// How a process ended.
#[derive(Debug)]
pub struct Outcome {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl From<Output> for Outcome {
    fn from(output: Output) -> Self {
        let text = |bytes| String::from_utf8(bytes).unwrap();
        let outcome =
            Self { code: output.status.code(), stdout: text(output.stdout), stderr: text(output.stderr) };
        assert!(!outcome.stderr.contains("panicked"), "{}", outcome.stderr);
        outcome
    }
}

impl Outcome {
    #[track_caller]
    pub fn succeeds(self) -> Self {
        assert_eq!(self.code, Some(0), "{}", self.stderr);
        self
    }

    /// Checks that it exited 1, printed no result, and said each of `words`.
    #[track_caller]
    pub fn fails(self, words: &[&str]) -> Self {
        assert_eq!((self.code, self.stdout.as_str()), (Some(1), ""), "{}", self.stderr);
        self.says(words)
    }

    /// Checks that standard error has each of `words`.
    #[track_caller]
    pub fn says(self, words: &[&str]) -> Self {
        for word in words {
            assert!(self.stderr.contains(word), "{word:?} is not in:\n{}", self.stderr);
        }
        self
    }

    /// Checks that it succeeded, and gives each line of the tables shown, header included, as `a|b`.
    #[track_caller]
    pub fn table(&self) -> Vec<String> {
        assert_eq!(self.code, Some(0), "{}", self.stderr);
        let lines = self.stdout.lines().filter_map(|line| line.strip_prefix('|')?.strip_suffix('|'));
        lines.map(|line| line.split('|').map(str::trim).collect::<Vec<_>>().join("|")).collect()
    }
}
