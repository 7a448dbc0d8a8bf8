//! The Elasticsearch clusters that a platform's own settings describe, for `es_cluster`.

use std::path::{Path, PathBuf};

use punchline_sql::suggest;
use serde_json::{Value, json};

use crate::load::syntax::Tree;
use crate::load::{Properties, Variables, parse_settings, read_tree};
use crate::{Error, Result};

const FILE_NAMES: [&str; 2] = ["punchplatform.properties", "punchplatform-deployment.settings"];
pub(super) const NAME_KEYS: [&str; 2] = ["es_cluster", "cluster_name"];
pub(super) const HOST_KEYS: [&str; 3] = ["nodes", "http_hosts", "elastic_settings.es.nodes"];
pub(super) const PORT_KEYS: [&str; 2] = ["port", "elastic_settings.es.port"];

/// The files, which are read only when a name needs them.
#[derive(Clone, Default)]
pub(super) struct Clusters(Vec<PathBuf>);

impl Clusters {
    pub fn find<'a>(folders: impl Iterator<Item = &'a Path>) -> Self {
        let files = folders.flat_map(|folder| FILE_NAMES.map(|name| folder.join(name)));
        Self(files.filter(|file| file.exists()).collect())
    }

    pub fn locate(&self, settings: &mut Tree, resolver: Option<&Path>, variables: &Variables) -> Result<()> {
        let given: Properties = parse_settings(&settings.clone().into())?;
        let text = |key: &'static str| Some((key, given.0.get(key).filter(|text| !text.is_empty())?));
        let has = |keys: &[&'static str]| keys.iter().any(|key| text(key).is_some());
        let has_host = has(&HOST_KEYS) || settings.get("nodes").is_some_and(Value::is_object);
        let Some((key, name)) = NAME_KEYS.into_iter().find_map(text).filter(|_| !has_host) else {
            return Ok(());
        };
        let mut name = Value::from(name.as_str());
        variables.fill(&mut name, false).map_err(|error| error.in_setting(key))?;
        let (name, clusters) = (name.as_str().unwrap_or_default(), self.read()?);
        let cluster = clusters.get(name).unwrap_or(&Value::Null);
        let hosts = hosts(cluster);
        if !hosts.is_empty() {
            settings.insert("nodes".to_owned(), hosts.into());
            if !has(&PORT_KEYS) {
                settings.insert("port".to_owned(), cluster["http_api_port"].clone());
            }
            if cluster["ssl_enabled"] == true {
                settings.entry("tls").or_insert(json!({}));
            }
        } else if !clusters.is_empty() || (resolver.is_some() && !has(&PORT_KEYS)) {
            let rule = "give it `nodes`, here or in a rule of the resolver".to_owned();
            let error = Error::new(format!("no address is known for the cluster `{name}`"));
            return Err(error.with_help(suggest(name, clusters.keys()).unwrap_or(rule)).in_setting(key));
        } else if !has(&PORT_KEYS) {
            tracing::warn!("no resolver gives the address of the cluster `{name}`, so it is localhost");
        }
        Ok(())
    }

    /// Every cluster by name, as the first file that has it describes it.
    fn read(&self) -> Result<Tree> {
        let mut clusters = Tree::new();
        for file in self.0.iter().rev() {
            let read = read_tree(file, &Variables::default(), |_| true);
            let settings = Value::from(read.map_err(|error| error.in_file(file))?.0);
            clusters.extend(settings["elasticsearch"]["clusters"].as_object().cloned().unwrap_or_default());
        }
        Ok(clusters)
    }
}

fn hosts(cluster: &Value) -> Vec<&str> {
    let nodes = cluster["nodes"].as_object().into_iter().flatten();
    nodes.map(|(name, node)| node["http_api_address"].as_str().unwrap_or(name)).collect()
}
