//! The flags of every subcommand that loads a punchline.

use std::path::{Path, PathBuf};

use bytesize::ByteSize;
use punchline_runtime::{Dag, Options, Resolver, Result, Variables};

#[derive(clap::Args)]
pub struct LoadFlags {
    /// A value for ${key}, {{ key }} and, in SQL, :key
    #[arg(short = 'D', value_name = "KEY=VALUE")]
    define: Vec<String>,
    /// Rules that add addresses and credentials [default: resolv.hjson or resolv.yaml in PUNCHPLATFORM_CONF_DIR]
    #[arg(long, value_name = "FILE")]
    resolver: Option<PathBuf>,
    #[arg(from_global)]
    tenant: Option<String>,
    /// A library of functions, or a folder of them. PUNCHLINE_PLUGINS lists more, as PATH does
    #[arg(long, value_name = "PATH")]
    plugin: Vec<PathBuf>,
    /// The memory for sorts, joins and groups, such as 512MB [default: 60% of the machine]
    #[arg(long, value_name = "SIZE", value_parser = memory_limit)]
    memory_limit: Option<usize>,
}

impl LoadFlags {
    pub fn options(&self) -> Result<Options> {
        let resolver = Resolver::find(self.resolver.as_deref(), self.tenant.as_deref())?;
        let variables = Variables::parse(&self.define)?;
        crate::errors::VARIABLES.get_or_init(|| variables.clone());
        Ok(Options {
            variables: variables.with_resolver(resolver),
            plugins: plugins(&self.plugin),
            memory_limit: self.memory_limit,
            ..Options::default()
        })
    }

    pub fn load(&self, file: &Path) -> Result<(Dag, Options)> {
        let options = self.options()?;
        Ok((punchline_runtime::load(file, &options.variables, &punchline_nodes::registry())?, options))
    }
}

/// The `given` libraries and folders, then those of `PUNCHLINE_PLUGINS`.
pub fn plugins(given: &[PathBuf]) -> Vec<PathBuf> {
    let listed = std::env::var_os("PUNCHLINE_PLUGINS").unwrap_or_default();
    let listed = std::env::split_paths(&listed).filter(|path| !path.as_os_str().is_empty());
    given.iter().cloned().chain(listed).collect()
}

fn memory_limit(text: &str) -> Result<usize, String> {
    const LEAST: ByteSize = ByteSize::mb(16);
    let size: ByteSize = text.parse().map_err(|_| "expected a size such as 512MB or 4GB")?;
    if size < LEAST {
        return Err("the least is 16MB; is the unit missing?".to_owned());
    }
    Ok(usize::try_from(size.as_u64()).unwrap_or(usize::MAX))
}
