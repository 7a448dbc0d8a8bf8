//! Looks at a punchline without letting its outputs write. All of it plans as a run does.

mod advice;
mod bounded;
mod check;
mod explain;
mod graph;
mod muted;
mod rehearsal;
mod schema;
mod survey;

pub use check::{Findings, check};
pub use explain::{explain, indented};
pub use graph::{Edge, Graph, Kind, Vertex};
pub use rehearsal::Rehearsal;
pub use schema::json_schema;
