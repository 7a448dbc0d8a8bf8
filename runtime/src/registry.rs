//! The node types that a punchline may use.

use punchline_sql::suggest;
use schemars::Schema;
use serde_json::Value;

use crate::load::{out_of_reach, parse_settings};
use crate::node::{Input, Node, Output, Transform};
use crate::{Error, Flaw, Result};

/// A node with its settings read, and its type erased.
pub(crate) enum Role {
    Input(Box<dyn Input>),
    Transform(Box<dyn Transform>),
    Output(Box<dyn Output>),
}

pub(crate) struct NodeType {
    pub name: &'static str,
    pub aliases: &'static [&'static str],
    pub data_setting: Option<&'static str>,
    pub is_input: bool,
    /// Those of its settings, aliases included.
    pub keys: &'static [&'static str],
    pub mistaken: &'static [(&'static str, &'static str)],
    pub home_of: fn(&str) -> Option<&'static str>,
    pub schema: fn() -> Schema,
    pub build: fn(&Value) -> Result<Role>,
}

impl NodeType {
    /// Whether `key` is a setting, or another spelling that the node [tidies](Node::tidy) into one.
    pub fn takes(&self, key: &str) -> bool {
        let is_refused = |error: Error| matches!(error.flaw, Some(Flaw::UnknownKey(..)));
        self.keys.contains(&key) || !(self.build)(&serde_json::json!({ key: "" })).is_err_and(is_refused)
    }
}

#[derive(Default)]
pub struct Registry {
    pub(crate) types: Vec<NodeType>,
}

impl Registry {
    pub fn input<N: Node + Input>(self) -> Self {
        self.with::<N>(true, |settings| Ok(Role::Input(Box::new(read::<N>(settings)?))))
    }

    pub fn transform<N: Node + Transform>(self) -> Self {
        self.with::<N>(false, |settings| Ok(Role::Transform(Box::new(read::<N>(settings)?))))
    }

    pub fn output<N: Node + Output>(self) -> Self {
        self.with::<N>(false, |settings| Ok(Role::Output(Box::new(read::<N>(settings)?))))
    }

    fn with<N: Node>(mut self, is_input: bool, build: fn(&Value) -> Result<Role>) -> Self {
        let schema = || schemars::schema_for!(N);
        self.types.push(NodeType {
            name: N::TYPE,
            aliases: N::ALIASES,
            data_setting: N::DATA_SETTING,
            is_input,
            keys: crate::load::keys_of(|probe| build(probe).map(drop)),
            mistaken: N::MISTAKEN,
            home_of: N::home_of,
            schema,
            build,
        });
        self
    }

    pub(crate) fn find(&self, name: &str) -> Result<&NodeType> {
        let found = self.types.iter().find(|known| known.name == name || known.aliases.contains(&name));
        found.ok_or_else(|| {
            let help = suggest(name, self.types.iter().map(|known| known.name));
            out_of_reach(name).unwrap_or(Error::new(format!("unknown node type `{name}`")).with_help(help))
        })
    }
}

fn read<N: Node>(settings: &Value) -> Result<N> {
    let mut settings = settings.clone();
    settings.as_object_mut().map_or(Ok(()), N::tidy)?;
    parse_settings(&settings)
}
