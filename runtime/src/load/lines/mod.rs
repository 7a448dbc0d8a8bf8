//! The line of the file that a fault is on. The parsers keep none, so the text is scanned again when one is needed.

mod braces;
mod yaml;

use std::ops::Range;

use punchline_sql::meant;

use super::path::{after, join};
use super::syntax::Syntax;
use crate::{Excerpt, Fault};

/// Where each form of punchline has its nodes.
const NODE_LISTS: [&str; 6] = [
    "dag",
    "job",
    "spec.dag",
    "spec.punchline.dag",
    "spec.templateSpec.dag",
    "spec.templateSpec.punchline.dag",
];
const NAMING_KEYS: [&str; 2] = ["component", "id"];

/// A member of an object or an element of a list. Places are offsets in the text.
#[derive(Default)]
struct Entry {
    /// As in the path of a setting: `[0]` for a first element.
    key: String,
    start: usize,
    value: Range<usize>,
    children: Vec<Entry>,
}

pub(super) struct Lines<'a> {
    text: &'a str,
    root: Entry,
    breaks: Vec<usize>,
}

impl<'a> Lines<'a> {
    pub fn new(text: &'a str, syntax: Syntax) -> Self {
        let root = if syntax == Syntax::Yaml { yaml::scan(text) } else { braces::scan(text, syntax) };
        Self { text, root, breaks: text.match_indices('\n').map(|(at, _)| at).collect() }
    }

    /// `None` if the fault is not in this text, as with a node that another file holds.
    pub fn of(&self, fault: &Fault) -> Option<usize> {
        let setting = fault.setting.as_deref().unwrap_or_default();
        let (within, paths) = match &fault.component {
            Some(name) => {
                (self.node(name, fault.position)?, vec![join("settings", setting), setting.to_owned()])
            }
            None => (&self.root, vec![setting.to_owned()]),
        };
        // A message that names a key under its setting is about that key.
        let named = paths.iter().filter_map(|path| Some(within.find(&join(path, fault.subject()?))));
        let named = named.filter(|_| fault.excerpt.is_none()).find(|(_, left)| *left == 0);
        let (entry, _) =
            named.or(paths.iter().rev().map(|path| within.find(path)).min_by_key(|(_, left)| *left))?;
        let in_statement = fault.excerpt.as_ref().and_then(|excerpt| self.quoted(excerpt, &entry.value));
        let offset = match in_statement {
            Some(offset) => offset,
            None if std::ptr::eq(entry, &self.root) => return None,
            None if std::ptr::eq(entry, within) => within.name().unwrap_or(within).start,
            None => entry.start,
        };
        Some(self.breaks.partition_point(|at| *at < offset) + 1)
    }

    fn node(&self, name: &str, position: Option<usize>) -> Option<&Entry> {
        let lists = NODE_LISTS.iter().map(|path| self.root.find(path)).filter(|(_, left)| *left == 0);
        let mut listed: Vec<&Entry> = lists.flat_map(|(list, _)| &list.children).collect();
        if listed.is_empty() {
            // The key of the list is one of the faults.
            listed.extend(
                self.root
                    .children
                    .iter()
                    .flat_map(|list| &list.children)
                    .filter(|node| node.key.starts_with('[')),
            );
        }
        let written = |node: &Entry| self.text.get(node.name()?.value.clone());
        let is_named = |node: &&Entry| {
            written(node).is_some_and(|text| text.trim_matches(['"', '\'', ' ', '\r']) == name)
        };
        let is_unnamed = |node: &&Entry| {
            written(node).is_none_or(|text| text.contains(['{', '[']) || text.trim() == "null")
        };
        let placed = position.and_then(|position| listed.get(position).copied());
        // HOCON can define a node beside the list, or add it with `+=`.
        let mut elsewhere = listed.iter().copied().chain(&self.root.children);
        placed.filter(is_named).or_else(|| elsewhere.find(is_named)).or(placed.filter(is_unnamed))
    }

    /// Where the faulty word of a statement is. Quoting and indenting change its offset, but not how
    /// often the word has come before.
    fn quoted(&self, Excerpt { text, span }: &Excerpt, value: &Range<usize>) -> Option<usize> {
        let is_plain = |c: char| !c.is_whitespace() && !matches!(c, '"' | '\'' | '\\');
        let start = match text.get(span.start..)?.find(is_plain) {
            Some(ahead) => span.start + ahead,
            None => text.char_indices().rfind(|(_, c)| is_plain(*c))?.0,
        };
        let word = text[start..].split(|c| !is_plain(c)).next()?;
        let earlier = text[..start].matches(word).count();
        Some(value.start + self.text.get(value.clone())?.match_indices(word).nth(earlier)?.0)
    }
}

impl Entry {
    fn name(&self) -> Option<&Self> {
        NAMING_KEYS.iter().find_map(|key| self.children.iter().rfind(|child| child.key == *key))
    }

    /// The deepest entry on `path`, and how many bytes of the path are left over. Of two that have the
    /// same key the later counts.
    fn find(&self, path: &str) -> (&Self, usize) {
        let exact = self.children.iter().rev().filter_map(|child| Some(child.find(after(path, &child.key)?)));
        let inexact = || match path.strip_prefix("[0]") {
            // One value stands for a list of one.
            Some(rest) => Some(self.find(rest.trim_start_matches('.'))),
            None => {
                let key = path.split(['.', '[']).next().filter(|key| !key.is_empty())?;
                let misspelt = meant(key, self.children.iter().map(|child| &child.key))?;
                Some(self.children.iter().rfind(|child| child.key == *misspelt)?.find(after(path, key)?))
            }
        };
        exact.min_by_key(|(_, left)| *left).or_else(inexact).unwrap_or((self, path.len()))
    }
}
