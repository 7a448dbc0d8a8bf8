//! The nodes that read and write Elasticsearch 7 to 9 and OpenSearch 1 to 3.

mod client;
mod cursor;
mod dated_name;
mod input;
mod output;

pub use cursor::ElasticCursors;
pub use input::{ElasticInput, ElasticStreamInput};
pub use output::ElasticOutput;
