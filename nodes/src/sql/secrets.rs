//! Takes the values of variables out of SQL that others will read.

use punchline_runtime::Variables;
use punchline_sql::Settings;

/// Parts of the names of variables that hold secrets.
const SECRET_WORDS: [&str; 8] = ["auth", "credential", "key", "pass", "pwd", "salt", "secret", "token"];
/// A shorter value may be a part of another word by chance, so it is replaced only where it stands alone.
const SHORTEST_INSIDE_WORDS: usize = 6;

/// Where the SQL goes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reader {
    /// Whoever started the run. Only variables with a secret's name are kept from them.
    Log,
    /// Anyone that a file is sent to. A name does not tell what is secret, so they see only plain values.
    File,
}

/// `sql` with `{{ name }}` in place of each value that `reader` must not see. It means the same again when it
/// is given the same variables.
pub fn without_secrets(sql: &str, reader: Reader, variables: &Variables, settings: &Settings) -> String {
    let mut spellings = Vec::new();
    for (name, value) in hidden(reader, variables) {
        spellings.push((crate::query::string(&value, settings), format!("'{{{{ {name} }}}}'")));
        spellings.push((value, format!("{{{{ {name} }}}}")));
    }
    spellings.retain(|(value, _)| sql.contains(value));
    // One may hold another.
    spellings.sort_by_key(|(value, _)| std::cmp::Reverse(value.len()));

    let is_in_word = |c: char| c.is_alphanumeric() || c == '_';
    let (mut shown, mut at) = (String::new(), 0);
    while let Some(next) = sql[at..].chars().next() {
        let found = spellings.iter().find(|(value, _)| {
            sql[at..].strip_prefix(value).is_some_and(|after| {
                value.len() >= SHORTEST_INSIDE_WORDS
                    || !(sql[..at].ends_with(is_in_word) || after.starts_with(is_in_word))
            })
        });
        let (read, written) =
            found.map_or((next.len_utf8(), None), |(value, name)| (value.len(), Some(name)));
        shown += written.map_or(&sql[at..at + read], String::as_str);
        at += read;
    }
    shown
}

/// Text that quotes SQL, as it may be shown to whoever gave the `variables`.
pub fn for_terminal(text: &str, variables: &Variables) -> String {
    without_secrets(text, Reader::Log, variables, &Settings::new(chrono::DateTime::UNIX_EPOCH))
}

fn hidden(reader: Reader, variables: &Variables) -> impl Iterator<Item = (String, String)> {
    let is_secret = |name: &str| {
        !["PWD", "OLDPWD"].contains(&name)
            && SECRET_WORDS.iter().any(|word| name.to_lowercase().contains(word))
    };
    // The environment is full of switches and words, such as `AUTH=on`, that no statement was filled from.
    let environment = std::env::vars_os()
        .filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()))
        .filter(move |(name, value)| match is_secret(name) {
            true => value.len() >= 4 && value.parse::<bool>().is_err(),
            false => value.len() >= 8,
        });
    variables.values().clone().into_iter().chain(environment).filter(move |(name, value)| {
        !value.is_empty() && (is_secret(name) || (reader == Reader::File && !is_plain(value)))
    })
}

/// Whether it is a date or a time, a small number, `true` or `false`: what tells one run from another.
fn is_plain(value: &str) -> bool {
    // Names of indices have dots in their dates.
    let dashed = if value.contains('-') { value.to_owned() } else { value.replace('.', "-") };
    value.parse::<bool>().is_ok()
        || (value.len() <= 5 && value.parse::<f64>().is_ok())
        || (dashed.find('-') == Some("2024".len())
            && punchline_sql::time::parse_timestamp_ntz(&dashed).is_some())
}
