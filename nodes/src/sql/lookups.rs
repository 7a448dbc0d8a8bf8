//! What a node's settings give to `grok` and `mmdb_lookup`.

use std::borrow::Cow;
use std::sync::Arc;

use punchline_runtime::{Context, Error, Result};

use super::Sql;

impl Sql {
    /// `context`, with the node's own patterns and databases.
    pub(super) fn with_lookups<'a>(&self, context: &'a Context) -> Result<Cow<'a, Context>> {
        let mut context = Cow::Borrowed(context);
        if !self.grok_patterns.is_empty() {
            context.to_mut().sql.grok_patterns = Arc::new(self.grok_patterns.clone());
        }
        for (name, path) in &self.mmdb_databases {
            let places = [path.clone(), context.folder.join(path)];
            let found = places.into_iter().find(|place| place.is_file()).ok_or_else(|| {
                let help = "a relative path starts from the working folder, or else from the punchline's";
                let error = Error::io("read", path, "there is no such file").with_help(help.to_owned());
                error.in_setting(name).in_setting("mmdb_databases")
            })?;
            Arc::make_mut(&mut context.to_mut().sql.mmdb_databases).insert(name.clone(), found);
        }
        Ok(context)
    }
}
