//! JSON straight into Arrow arrays, with no tree between.
//!
//! [`Scanner`] reads text one value at a time, [`Records`] cuts a byte stream into records, a
//! [`Shape`] is inferred from them or declared, and a [`Decoder`] fills arrays of that shape.

#![deny(missing_docs)]

mod blocks;
mod decoder;
mod error;
mod number;
#[cfg(target_arch = "x86_64")]
mod outline;
mod records;
mod scanner;
mod shape;
mod simd;

pub use blocks::{Block, Blocks, MAX_RECORD_BYTES};
pub use decoder::{Dates, Declared, Decoder, Rules};
pub use error::{Error, Fault, Result};
pub use records::Records;
pub use scanner::{Kind, MAX_DEPTH, Scanner};
pub use shape::{Object, Shape};
pub use simd::stops::Stops;
