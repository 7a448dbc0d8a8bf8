//! `punchline schema`.

use punchline_runtime::{Result, json_schema};

use crate::terminal::print;

pub fn run() -> Result<()> {
    print(&format!("{:#}\n", json_schema(&punchline_nodes::registry())))
}
