//! The node types of a punchline: a module each, and a line each in [`registry`].

mod columns;
mod elastic;
mod file;
mod generator;
mod host;
mod http;
mod jdbc;
mod kafka;
mod query;
mod report;
mod show;
mod sql;
mod testing;
mod time;

pub use elastic::ElasticCursors;
use punchline_runtime::Registry;
pub use report::{Failure, RunReport};
pub use show::{preview, print};
pub use sql::{for_terminal, run_statement};
pub use testing::{Verdict, run_tests, test_files};

/// Every node type.
pub fn registry() -> Registry {
    Registry::default()
        .input::<generator::DatasetGenerator>()
        .input::<file::FileInput>()
        .input::<elastic::ElasticInput>()
        .input::<jdbc::JdbcInput>()
        .input::<kafka::KafkaInput>()
        .input::<kafka::KafkaStreamInput>()
        .input::<file::FileStreamInput>()
        .input::<elastic::ElasticStreamInput>()
        .transform::<sql::Sql>()
        .transform::<query::Query>()
        .output::<show::Show>()
        .output::<elastic::ElasticOutput>()
        .output::<file::FileOutput>()
        .output::<report::Report>()
        .output::<jdbc::JdbcOutput>()
        .output::<http::HttpOutput>()
        .output::<kafka::KafkaOutput>()
}
