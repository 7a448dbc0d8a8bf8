//! Loads, validates, plans and runs a punchline. It defines the node traits, and knows no node.
//!
//! Data goes one way: text, a [`Dag`], logical plans, Arrow batches, outputs.

mod back_off;
mod context;
mod dag;
mod erased;
mod error;
mod exec;
mod inspect;
mod label;
mod load;
mod node;
mod plan;
pub mod plugins;
mod reference;
mod registry;
mod run;
mod schedule;
mod secret;
mod source;
mod state;
mod stream;
mod wiring;

pub use back_off::BackOff;
pub use context::{Background, Context};
pub use dag::Dag;
pub use erased::Erased;
pub use error::{Error, Excerpt, Fault, Flaw, Remedy, Result};
pub use exec::{Batches, Ledger, Packed, Part, Rows, parts, unordered_parts, unpacked};
pub use inspect::{Edge, Findings, Graph, Kind, Rehearsal, Vertex, check, explain, indented, json_schema};
pub use label::{Label, Step};
pub use load::{
    Document, Draft, Interval, Origin, Properties, Resolver, Variables, load, parse_settings, read,
};
pub use node::{Committed, Input, Node, Offline, Output, Review, Staged, Transform};
pub use plan::{Datasets, REJECTED_PREFIX};
pub use reference::node_reference;
pub use registry::Registry;
pub use run::{Gauge, Line, Options, Passage, Progress, Summary, run};
pub use schedule::{Cursor, CursorStore, FolderCursor, Persistence, Plan, Scheduler};
pub use secret::Secret;
pub use source::{Constant, FieldPath, FirstRows, Grouping, Groups, Measure, Scan, Source};
pub use state::StateFolder;
pub use stream::{
    Advance, Feed, LANE_COLUMN, Lane, Metrics, News, Position, Start, StreamInput, StreamOptions, run_stream,
};
