//! The requests that read a cluster.

mod envelope;
mod layout;
mod pages;
mod query;
mod snapshot;
mod target;

pub use pages::{Search, pages};
pub use query::{Body, all, any, is_date, not};
pub use target::Target;
