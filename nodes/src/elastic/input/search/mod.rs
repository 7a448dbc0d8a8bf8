//! The requests that read a cluster.

mod envelope;
mod layout;
mod now;
mod pages;
mod query;
mod snapshot;
mod target;

pub use now::is_date;
pub use pages::{Search, pages};
pub use query::{Body, all, any, not};
pub use target::Target;
