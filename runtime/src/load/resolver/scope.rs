//! What a rule's `selection` can ask of a file.

use std::path::Path;

use serde::Deserialize;
use serde_json::Value;

use super::Resolver;
use crate::load::syntax::Tree;

/// The labels of a file, or those that a rule wants. A rule that leaves one out, or has `*`, takes any.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Scope {
    tenant: Option<String>,
    channel: Option<String>,
    pub name: Option<String>,
    runtime: Option<String>,
    file: Option<String>,
}

impl Scope {
    /// Takes what the file does not say from its plan, or from a path such as `tenants/a/channels/b/`.
    pub fn of(top: &Tree, path: &Path, resolver: &Resolver) -> Self {
        let own = Self::written(top, path);
        let path = std::path::absolute(path).unwrap_or_default();
        let parts: Vec<_> = path.parent().into_iter().flatten().collect();
        let folder =
            |kind: &str| Some(parts.windows(2).rfind(|pair| pair[0] == kind)?[1].to_str()?.to_owned());
        let plan = resolver.parent.clone().unwrap_or_default();
        Self {
            tenant: resolver.tenant.clone().or(own.tenant).or(plan.tenant).or_else(|| folder("tenants")),
            channel: own.channel.or(plan.channel).or_else(|| folder("channels")),
            ..own
        }
    }

    /// What the file says, wherever it is and whoever runs it. Its name is by default that of the file.
    pub fn written(top: &Tree, path: &Path) -> Self {
        let label = |key: &str| {
            let inner = ["meta", "metadata"].map(|outer| top.get(outer).and_then(|labels| labels.get(key)));
            let value = [top.get(key)].into_iter().chain(inner).flatten().find(|value| !value.is_null())?;
            Some(value.as_str().map_or_else(|| Value::to_string(value), str::to_owned))
        };
        let text = |name: Option<&std::ffi::OsStr>| Some(name?.to_string_lossy().into_owned());
        Self {
            tenant: label("tenant").or_else(|| label("tenant_name")),
            channel: label("channel"),
            name: label("name").or_else(|| text(path.file_stem())),
            runtime: label("runtime").filter(|runtime| runtime != "*"),
            file: text(path.file_name()),
        }
    }

    pub fn id(&self) -> String {
        let parts = [&self.tenant, &self.channel, &self.name].into_iter().flatten();
        parts.map(String::as_str).collect::<Vec<_>>().join("_")
    }

    pub(super) fn selects(&self, file: &Self) -> bool {
        let takes = |wanted: &Option<String>, own: &Option<String>| {
            wanted.as_deref().is_none_or(|name| name == "*") || wanted == own
        };
        let is_spark = file.runtime.is_none() && matches!(self.runtime.as_deref(), Some("spark" | "pyspark"));
        takes(&self.tenant, &file.tenant)
            && takes(&self.channel, &file.channel)
            && takes(&self.name, &file.name)
            && takes(&self.file, &file.file)
            && (is_spark || takes(&self.runtime, &file.runtime))
    }
}
