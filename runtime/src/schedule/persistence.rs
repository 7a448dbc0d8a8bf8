//! The settings of the server that keeps a plan's cursor.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::load::{Scope, Spelling, Tree};
use crate::{Error, Result, Variables, parse_settings};

/// A plan's `persistence`. It stays as it was written until it is used, so that only then are its
/// secrets needed.
pub struct Persistence {
    pub(super) entries: Value,
    pub(super) variables: Variables,
    pub(super) spelling: Spelling,
    pub(super) file: Option<PathBuf>,
}

impl Persistence {
    /// What the resolver would make of a plan that says only this.
    pub fn without_plan(index: Option<&str>, cluster: Option<&str>, variables: &Variables) -> Result<Self> {
        let entry = json!({ "type": "elasticsearch", "index_name": index, "es_cluster": cluster });
        let mut top: Tree = parse_settings(&json!({ "settings": { "persistence": [entry] } }))?;
        let (resolver, mut spelling) = (variables.resolver(), Spelling::default());
        let scope = Scope::of(&top, Path::new(""), resolver);
        resolver.complete(&mut top, &scope, &mut spelling)?;
        Ok(Self {
            entries: top["settings"]["persistence"].take(),
            variables: variables.clone(),
            spelling,
            file: None,
        })
    }

    /// Gives `open` the settings of the one entry, completed.
    pub fn open<T>(&self, open: impl FnOnce(&Value) -> Result<T>) -> Result<T> {
        let opened = self.entry().and_then(|entry| open(&entry).map_err(|error| error.in_setting("[0]")));
        opened.map_err(|error| {
            let error = self.spelling.restore(error.in_setting("settings.persistence"));
            self.file.iter().fold(error, |error, file| error.in_file(file))
        })
    }

    fn entry(&self) -> Result<Value> {
        let entries: Vec<Tree> = parse_settings::<Option<_>>(&self.entries)?.unwrap_or_default();
        let Ok([mut entry]) = <[Tree; 1]>::try_from(entries) else {
            let help =
                "list one, such as {type: elasticsearch, index_name: plan-cursor}, or use --checkpoint DIR";
            return Err(Error::new("the cursor needs exactly one `persistence`").with_help(help.to_owned()));
        };
        let located = self.variables.resolver().locate_cluster(&mut entry, &self.variables);
        let mut entry = Value::Object(entry);
        located
            .and_then(|()| self.variables.fill(&mut entry, false))
            .map_err(|error| error.in_setting("[0]"))?;
        Ok(entry)
    }
}
