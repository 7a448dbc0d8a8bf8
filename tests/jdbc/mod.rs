//! `jdbc_input` and `jdbc_output`, on real PostgreSQL, MySQL and SQLite.

mod connection;
mod database;
mod reading;
mod types;
mod writing;

pub use database::{databases, table};
