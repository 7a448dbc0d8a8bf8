//! Puts the run's time in the place of `now`, which the server would read anew in each request, and
//! from its own clock.

use std::sync::LazyLock;

use chrono::{DateTime, SecondsFormat, Utc};
use indexmap::IndexSet;
use regex::{Captures, Regex};
use serde_json::{Map, Value};

use crate::elastic::input::decode::DEFAULT_FORMAT;
use crate::elastic::input::schema::Mapping;

const ISO_FORMAT: &str = "strict_date_optional_time";
/// The keys of an aggregation that take date math.
const BOUND_KEYS: [&str; 3] = ["ranges", "extended_bounds", "hard_bounds"];

/// In a `query_string`: a field, then a range, a group or a term.
static FIELD_QUERY: LazyLock<Result<Regex, regex::Error>> = LazyLock::new(|| {
    Regex::new(r#"([\w@](?:[\w@.-]|\\.)*):\s*([\[{][^\]}]*[\]}]|\([^)]*\)|"[^"]*"|[^\s)]+)"#)
});
static NOW: LazyLock<Result<Regex, regex::Error>> =
    LazyLock::new(|| Regex::new(r"\bnow\b((?:\\?[-+/]\d*[yMwdhHms])*)"));

pub struct Clock<'a> {
    pub now: DateTime<Utc>,
    pub mapping: &'a Mapping,
}

impl Clock<'_> {
    /// Tells whether no mention of the server's time is left in `clause`.
    pub fn fix(&self, clause: &mut Value) -> bool {
        match clause {
            Value::Array(clauses) => {
                clauses.iter_mut().fold(true, |is_fixed, inner| self.fix(inner) & is_fixed)
            }
            Value::Object(members) => {
                if let Some(path) = members.get("field").and_then(Value::as_str).map(str::to_owned) {
                    self.fix_bounds(&path, members, |key| BOUND_KEYS.contains(&key));
                }
                members.iter_mut().fold(true, |is_fixed, (key, inner)| self.fix_member(key, inner) & is_fixed)
            }
            _ => true,
        }
    }

    fn fix_member(&self, key: &str, inner: &mut Value) -> bool {
        match (key, inner) {
            ("range", Value::Object(fields)) if !fields.get("field").is_some_and(Value::is_string) => {
                for (path, bounds) in fields {
                    bounds
                        .as_object_mut()
                        .into_iter()
                        .for_each(|bounds| self.fix_bounds(path, bounds, |_| true));
                }
                true
            }
            ("query_string", inner) => match inner.get_mut("query") {
                Some(Value::String(text)) => self.fix_query_string(text),
                _ => true,
            },
            (path, inner) if is_date(path, self.mapping) && inner.to_string().contains("\"now") => {
                self.instant_for(path).is_some_and(|instant| anchor_all(inner, &instant))
            }
            (_, inner) => self.fix(inner),
        }
    }

    /// Bounds can bring their own `format`, so that the instant is read whatever the field's is.
    fn fix_bounds(&self, path: &str, members: &mut Map<String, Value>, is_bound: impl Fn(&str) -> bool) {
        let given = members.get("format").and_then(Value::as_str).map(str::to_owned);
        let own: Vec<&str> = formats(path, self.mapping).collect();
        let bounds = members.iter_mut().filter(|(key, _)| !own.is_empty() && is_bound(key));
        if bounds.fold(false, |has_changed, (_, bound)| anchor_all(bound, &self.iso()) | has_changed) {
            // The other bound must still be read, and keys be written, as they would have been.
            let lists = given.as_deref().map_or(own, |given| vec![given]);
            let mut names: IndexSet<&str> = lists.into_iter().flat_map(|list| list.split("||")).collect();
            names.insert(ISO_FORMAT);
            members.insert("format".to_owned(), Vec::from_iter(names).join("||").into());
        }
    }

    fn fix_query_string(&self, text: &mut String) -> bool {
        let (Ok(field_query), Ok(now)) = (&*FIELD_QUERY, &*NOW) else { return false };
        // With no field before it, the word is a time only where it is compared.
        let rest = field_query.replace_all(text, " ");
        let is_compared = |at: usize| {
            let before = rest[..at].trim_end_matches('"');
            before.ends_with(['[', '{', '<', '>', '=']) || before.ends_with(" TO ")
        };
        let mut is_fixed = !now.find_iter(&rest).any(|word| is_compared(word.start()));
        let fixed = field_query.replace_all(text, |parts: &Captures| {
            let (path, query) = (parts[1].replace('\\', ""), &parts[2]);
            let Some(instant) = self.instant_for(&path) else {
                is_fixed &= !(is_date(&path, self.mapping) && now.is_match(query));
                return parts[0].to_owned();
            };
            // Escapes are undone in ranges and in quotes too.
            let instant = instant.replace(':', "\\:");
            let query = now.replace_all(query, |word: &Captures| anchored(&instant, &word[1]));
            format!("{}:{query}", &parts[1])
        });
        *text = fixed.into_owned();
        is_fixed
    }

    fn iso(&self) -> String {
        self.now.to_rfc3339_opts(SecondsFormat::Millis, true)
    }

    /// The instant, in a format that a date field reads in every index.
    fn instant_for(&self, path: &str) -> Option<String> {
        let all_read = |name: &str| {
            is_date(path, self.mapping) && formats(path, self.mapping).all(|format| format.contains(name))
        };
        match all_read("date_optional_time") {
            true => Some(self.iso()),
            false => all_read("epoch_millis").then(|| self.now.timestamp_millis().to_string()),
        }
    }
}

pub fn is_date(path: &str, mapping: &Mapping) -> bool {
    formats(path, mapping).next().is_some()
}

/// The `format` of a field in each index where it is a date.
fn formats<'a>(path: &'a str, mapping: &'a Mapping) -> impl Iterator<Item = &'a str> {
    let definitions = mapping.field(mapping.stored_path(path)).into_iter().flat_map(|field| field.each());
    let dates = definitions.filter(|one| one["type"].as_str().is_some_and(|name| name.starts_with("date")));
    dates.map(|one| one["format"].as_str().unwrap_or(DEFAULT_FORMAT))
}

fn anchored(instant: &str, arithmetic: &str) -> String {
    format!("{instant}||{arithmetic}")
}

/// Tells whether anything under `value` started from `now`.
fn anchor_all(value: &mut Value, instant: &str) -> bool {
    let any = |has_changed: bool, inner: &mut Value| anchor_all(inner, instant) | has_changed;
    match value {
        Value::String(text) => {
            let arithmetic =
                text.strip_prefix("now").filter(|rest| rest.is_empty() || rest.starts_with(['-', '+', '/']));
            arithmetic.map(|arithmetic| anchored(instant, arithmetic)).map(|fixed| *text = fixed).is_some()
        }
        Value::Array(elements) => elements.iter_mut().fold(false, any),
        // These name a bucket or a clause.
        Value::Object(members) => members
            .iter_mut()
            .filter(|(key, _)| *key != "key" && *key != "_name")
            .map(|(_, inner)| inner)
            .fold(false, any),
        _ => false,
    }
}
