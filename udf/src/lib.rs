//! The plugin ABI of punchline, and the SDK for plugins in Rust.
//!
//! A plugin is a shared library. Columns cross by Arrow's C data interface, so a plugin does not
//! depend on the runtime's versions of Rust, Arrow or DataFusion. This is a whole one:
//!
//! ```ignore
//! fn shout(text: &str) -> String {
//!     text.to_uppercase()
//! }
//!
//! punchline_udf::export![scalar!("acme.Shout", shout)];
//! ```

#![deny(missing_docs)]

pub mod abi;
pub mod sdk;
mod state;

pub use chrono;
pub use state::State;

/// Arrow's arrays and types, under the names that the `arrow` crate gives them.
pub mod arrow {
    pub use arrow_buffer as buffer;

    /// Arrays, and their builders.
    pub mod array {
        pub use arrow_array::builder::*;
        pub use arrow_array::cast::*;
        pub use arrow_array::*;
    }

    /// The types of arrays.
    pub mod datatypes {
        pub use arrow_array::types::*;
        pub use arrow_schema::*;
    }
}
