//! Punch's resolver: rules that complete punchlines and plans with addresses and credentials.

mod clusters;
mod rule;
mod scope;
mod secrets;

use std::path::{Path, PathBuf};

use clusters::Clusters;
use rule::Rule;
pub(crate) use scope::Scope;
pub(super) use secrets::{fill_secrets, refuse_secret_in_sql};
use serde_json::{Value, json};

use super::syntax::Tree;
use super::{Spelling, Variables, read_tree};
use crate::Result;

const FILE_NAMES: [&str; 3] = ["resolv.hjson", "resolv.yaml", "resolv.yml"];

/// What a platform adds to the files that run on it. By default, nothing.
#[derive(Clone, Default)]
pub struct Resolver {
    file: Option<PathBuf>,
    rules: Vec<Rule>,
    clusters: Clusters,
    /// The tenant of the command line, which wins over a file's own.
    tenant: Option<String>,
    /// The plan that the file is the template of.
    parent: Option<Scope>,
}

impl Resolver {
    /// Reads the `given` file, or else the one in `PUNCHPLATFORM_CONF_DIR`, if there is one.
    pub fn find(given: Option<&Path>, tenant: Option<&str>) -> Result<Self> {
        let folder = std::env::var_os("PUNCHPLATFORM_CONF_DIR").filter(|name| !name.is_empty());
        let folder = folder.map(PathBuf::from);
        let mut usual = folder.iter().flat_map(|folder| FILE_NAMES.map(|name| folder.join(name)));
        let file = given.map(Path::to_owned).or_else(|| usual.find(|file| file.symlink_metadata().is_ok()));
        let rules = file.as_deref().map(|file| read_rules(file).map_err(|error| error.in_file(file)));
        let beside = given.and_then(Path::parent);
        Ok(Self {
            rules: rules.transpose()?.unwrap_or_default(),
            clusters: Clusters::find(beside.into_iter().chain(folder.as_deref())),
            tenant: tenant.map(str::to_owned),
            parent: None,
            file,
        })
    }

    /// The same rules, for the template of the plan that has this scope.
    pub(crate) fn under(&self, plan: Scope) -> Self {
        Self { parent: Some(plan), ..self.clone() }
    }

    pub(super) fn is_for_template(&self) -> bool {
        self.parent.is_some()
    }

    /// Applies each rule that selects the file. What is there already wins, and so do earlier rules.
    pub(crate) fn complete(&self, top: &mut Tree, scope: &Scope, spelling: &mut Spelling) -> Result<()> {
        let Some(file) = &self.file else { return Ok(()) };
        // Rules are written for Punch 6, and expect every node to have `settings`.
        let old_keys = [("job", "dag"), ("plan_settings", "settings")];
        let old_key =
            old_keys.into_iter().find(|(old, new)| top.contains_key(*old) && !top.contains_key(*new));
        let mut tree = Value::Object(std::mem::take(top));
        if let Some((old, new)) = old_key {
            tree[new] = tree[old].take();
        }
        let nodes = tree.get_mut("dag").and_then(Value::as_array_mut).into_iter().flatten();
        for node in nodes.filter(|node| node.is_object() && node["settings"].is_null()) {
            node["settings"] = json!({});
        }
        for rule in self.rules.iter().filter(|rule| rule.selects(scope)) {
            let applied = rule.apply(&mut tree, file, spelling);
            applied.map_err(|error| error.in_setting(&rule.name).in_file(file))?;
        }
        if let Value::Object(completed) = tree {
            *top = completed;
        }
        if let Some((old, new)) = old_key {
            top[old] = top.shift_remove(new).unwrap_or_default();
        }
        Ok(())
    }

    /// Finds the servers of the cluster that a node names, and drops what only Punch's Kafka client reads.
    pub(super) fn settle(&self, node: &mut Value, variables: &Variables) -> Result<()> {
        let is_of = |family: &str| node["type"].as_str().is_some_and(|name| name.starts_with(family));
        let (is_elastic, is_kafka) = (is_of("elastic_"), is_of("kafka_"));
        let Some(Value::Object(settings)) = node.get_mut("settings") else { return Ok(()) };
        if is_kafka {
            settings.shift_remove("metric_cluster_id");
        }
        if is_elastic { self.locate_cluster(settings, variables) } else { Ok(()) }
    }

    /// Gives `settings` the address of their `es_cluster`, unless they have one.
    pub(crate) fn locate_cluster(&self, settings: &mut Tree, variables: &Variables) -> Result<()> {
        self.clusters.locate(settings, self.file.as_deref(), variables)
    }
}

/// Its rules may hold passwords.
impl std::fmt::Debug for Resolver {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Resolver").field(&self.file).finish()
    }
}

fn read_rules(file: &Path) -> Result<Vec<Rule>> {
    let is_resolver = |rules: &Tree| rules.values().all(|rule| rule["additional_values"].is_object());
    let (rules, _) = read_tree(file, &Variables::default(), is_resolver)?;
    crate::Error::gather(
        rules.iter().map(|(name, rule)| Rule::read(name, rule).map_err(|error| error.in_setting(name))),
    )
}
