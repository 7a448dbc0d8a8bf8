//! The node types of a punchline: a module each, and a line each in [`registry`].

mod columns;
mod elastic;
mod file;
mod generator;
mod http;
mod jdbc;
mod query;
mod report;
mod show;
mod sql;

use punchline_runtime::Registry;

/// Every node type.
pub fn registry() -> Registry {
    Registry::default()
        .input::<generator::DatasetGenerator>()
        .input::<file::FileInput>()
        .input::<elastic::ElasticInput>()
        .input::<jdbc::JdbcInput>()
        .transform::<sql::Sql>()
        .transform::<query::Query>()
        .output::<show::Show>()
        .output::<elastic::ElasticOutput>()
        .output::<file::FileOutput>()
        .output::<report::Report>()
        .output::<jdbc::JdbcOutput>()
        .output::<http::HttpOutput>()
}
