//! The shape of a punchline, for drawing.

use crate::Dag;
use crate::registry::Role;

#[derive(Default)]
pub struct Graph {
    /// Each comes after those that it reads.
    pub nodes: Vec<Vertex>,
    pub edges: Vec<Edge>,
}

pub struct Vertex {
    pub name: String,
    pub node_type: &'static str,
    pub kind: Kind,
    /// The SQL that its settings hold.
    pub statements: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Input,
    Transform,
    Output,
}

/// A subscription, between two positions in [`Graph::nodes`].
pub struct Edge {
    pub from: usize,
    pub to: usize,
    pub dataset: String,
}

impl Graph {
    pub fn of(dag: &Dag) -> Self {
        let mut graph = Self::default();
        for (to, component) in dag.components.iter().enumerate() {
            let (kind, statements) = match &component.role {
                Role::Input(_) => (Kind::Input, Vec::new()),
                Role::Transform(node) => {
                    (Kind::Transform, node.written_sql().into_iter().map(str::to_owned).collect())
                }
                Role::Output(_) => (Kind::Output, Vec::new()),
            };
            graph.nodes.push(Vertex {
                name: component.name.clone(),
                node_type: component.type_name,
                kind,
                statements,
            });
            let edges = component.subscriptions.iter();
            graph.edges.extend(edges.map(|from| Edge { from: from.publisher, to, dataset: from.dataset() }));
        }
        graph
    }

    /// Nodes are numbered, because a name may be a word of the language.
    pub fn mermaid(&self) -> String {
        let escaped = |text: &str| -> String {
            let is_plain = |c: char| c.is_alphanumeric() || " _-.".contains(c);
            text.chars()
                .map(|c| if is_plain(c) { c.to_string() } else { format!("#{};", u32::from(c)) })
                .collect()
        };
        let mut text = "flowchart LR\n".to_owned();
        for (at, Vertex { name, node_type, kind, .. }) in self.nodes.iter().enumerate() {
            let (open, close) = match kind {
                Kind::Input => ("[(", ")]"),
                Kind::Transform => ("[", "]"),
                Kind::Output => ("([", "])"),
            };
            text += &format!("    n{at}{open}\"{}<br>{node_type}\"{close}\n", escaped(name));
        }
        for Edge { from, to, dataset } in &self.edges {
            text += &format!("    n{from} -->|\"{}\"| n{to}\n", escaped(dataset));
        }
        text
    }

    pub fn dot(&self) -> String {
        let escaped = |text: &str| {
            text.replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;").replace('\n', "\\n")
        };
        let mut text = "digraph punchline {\n    rankdir=LR\n".to_owned();
        for Vertex { name, node_type, kind, .. } in &self.nodes {
            let shape = match kind {
                Kind::Input => "cylinder",
                Kind::Transform => "box",
                Kind::Output => "oval",
            };
            text += &format!("    \"{0}\" [label=\"{0}\\n{node_type}\", shape={shape}]\n", escaped(name));
        }
        for Edge { from, to, dataset } in &self.edges {
            let [from, to, dataset] =
                [&self.nodes[*from].name, &self.nodes[*to].name, dataset].map(|name| escaped(name));
            text += &format!("    \"{from}\" -> \"{to}\" [label=\"{dataset}\"]\n");
        }
        text + "}\n"
    }
}
