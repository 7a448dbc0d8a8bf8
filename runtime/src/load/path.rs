//! Paths of settings, such as `statement_list[1].statement`. A key may itself have dots.

use serde_json::Value;

pub(crate) fn join(outer: &str, inner: &str) -> String {
    let dot = if outer.is_empty() || inner.is_empty() || inner.starts_with('[') { "" } else { "." };
    format!("{outer}{dot}{inner}")
}

/// The rest of `path`, if it is `outer` or goes through it.
pub(crate) fn after<'a>(path: &'a str, outer: &str) -> Option<&'a str> {
    let rest = path.strip_prefix(outer)?;
    rest.strip_prefix('.').or((rest.is_empty() || rest.starts_with('[')).then_some(rest))
}

/// Whether either is, or is inside, the other.
pub(crate) fn overlap(one: &str, other: &str) -> bool {
    after(one, other).or(after(other, one)).is_some()
}

pub(super) fn value_at<'v>(value: &'v mut Value, path: &str) -> Option<&'v mut Value> {
    if path.is_empty() {
        return Some(value);
    }
    if let Some((position, rest)) = path.strip_prefix('[').and_then(|path| path.split_once(']')) {
        // One value stands for a list of one.
        let element = if value.is_array() { value.get_mut(position.parse::<usize>().ok()?)? } else { value };
        return value_at(element, rest.trim_start_matches('.'));
    }
    let members = value.as_object_mut()?.iter_mut();
    let (rest, member) = members
        .filter_map(|(key, member)| Some((after(path, key)?, member)))
        .min_by_key(|(rest, _)| rest.len())?;
    value_at(member, rest)
}
