//! `punchline test`.

use std::path::PathBuf;

use punchline_nodes::{Verdict, run_tests, test_files};
use punchline_runtime::{Error, Result};

use crate::flags::LoadFlags;
use crate::terminal::print;
use crate::{errors, threads};

const EXAMPLE: &str = r#"A test file, in any syntax that a punchline may have:

  punchline: "job.hjson"    # from the folder of the test file
  tests: [
    {
      name: "only errors are kept"
      # Rows in the place of any dataset, which is named component_stream.
      given: { logs_data: [{ level: "error", n: 1 }, { level: "info", n: 2 }] }
      # The rows of any other, in any order. For one order: { ordered: true, rows: [...] }
      expect: { errors_data: [{ level: "error", n: 1 }] }
    }
  ]

The file or a test may also set `variables` and `now`. See docs/checking.md."#;

#[derive(clap::Args)]
#[command(after_help = EXAMPLE)]
pub struct Flags {
    /// Test files, or folders in which to look for files named like job.test.hjson
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    #[command(flatten)]
    load: LoadFlags,
}

/// Tells whether every test passed.
pub fn run(flags: &Flags) -> Result<bool> {
    let files = Error::gather(flags.files.iter().map(|path| test_files(path)))?.concat();
    let (mut passed, mut failed) = (0, 0);
    for file in files {
        let verdicts = threads::block_on(run_tests(&file, || flags.load.options()));
        let unread =
            |error| vec![Verdict { name: "the file cannot be used".to_owned(), differences: Err(error) }];
        for verdict in verdicts.unwrap_or_else(unread) {
            let (count, word) =
                if verdict.has_passed() { (&mut passed, "ok  ") } else { (&mut failed, "FAIL") };
            *count += 1;
            let details = verdict
                .differences
                .map_or_else(|error| errors::describe(&error.in_file(&file)), |all| all.concat());
            let details: String = details.lines().map(|line| format!("     {line}\n")).collect();
            print(&format!("{word} {}: {}\n{details}", file.display(), verdict.name))?;
        }
    }
    print(&format!("{passed} passed, {failed} failed\n"))?;
    Ok(failed == 0)
}
