//! The Elasticsearch nodes, against a real server.

mod cases;
mod cluster;
mod connection;
mod faults;
mod inspecting;
mod proxy;
mod pushdown;
mod random;
mod reading;
mod writing;

pub use cluster::{Cluster, HTTP, merged, sorted};
pub use proxy::{Answer, Proxy};
