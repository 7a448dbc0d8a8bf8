//! Spark SQL on DataFusion: the dialect of Spark 3.5 with ANSI mode off.
//!
//! Text becomes a syntax tree, which the binder turns into a DataFusion plan, resolving names and
//! applying Spark's casts on the way. DataFusion optimises and runs that plan.

mod bind;
pub mod cast;
pub mod coercion;
pub mod decimal;
mod error;
pub mod formats;
pub mod functions;
pub mod kernel;
mod optimize;
pub mod ordering;
mod outline;
mod settings;
mod statement;
mod syntax;
mod table;
pub mod time;
pub mod typed;
pub mod types;

pub use error::{Result, SqlError, meant, suggest};
pub use functions::UserFunction;
pub use functions::aggregate::BasicAggregate;
pub use functions::collection::field_access;
pub use functions::extraction::{Reads, extract_only, has_extraction};
pub use optimize::session;
pub use settings::{Settings, TimeParser};
pub use statement::{Catalog, Planned, Share, Statement};
pub use syntax::{parse_columns, parse_type};
pub use table::Table;
