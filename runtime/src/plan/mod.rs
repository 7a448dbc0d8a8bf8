//! From the DAG to logical plans, and from those to plans that run.

mod datasets;
mod delegate;
mod link;
mod mixed;
mod needs;
mod tables;

pub(crate) use datasets::DatasetId;
pub use datasets::Datasets;
pub(crate) use link::{Fate, Linked, Prepared, fates, link};
pub(crate) use mixed::Mixed;
pub use mixed::REJECTED_PREFIX;
pub(crate) use tables::InputTable;
