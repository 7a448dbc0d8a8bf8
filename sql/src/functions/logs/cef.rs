//! `parse_cef`: ArcSight's Common Event Format.

use datafusion::arrow::datatypes::DataType;

use super::{Pairs, line_parser, pairs_type, push_pairs, split_unescaped, unescaped};
use crate::error::Result;
use crate::formats::Column;
use crate::functions::Call;
use crate::typed::Typed;
use crate::types::{self, STRING};

/// The fields of the header after the version. A severity may be a word.
const HEADER: [&str; 6] =
    ["device_vendor", "device_product", "device_version", "signature_id", "name", "severity"];

pub fn parse_cef(call: Call) -> Result<Typed> {
    let fields = [("version", DataType::Int32)].into_iter().chain(HEADER.map(|name| (name, STRING)));
    line_parser(&call, (), types::structure(fields.chain([("extensions", pairs_type())])), parse)
}

fn parse(line: &str, event: &mut Column) -> Option<()> {
    // A syslog header often comes first.
    let (version, mut rest) = line.match_indices("CEF:").find_map(|(at, mark)| {
        let rest = line[at + mark.len()..].trim_start_matches(' ');
        let (digits, rest) = rest.split_at(rest.find(|c: char| !c.is_ascii_digit())?);
        Some((digits.parse::<u8>().ok()?, rest.strip_prefix('|')?))
    })?;
    let mut header = [""; HEADER.len()];
    for (name, field) in HEADER.iter().zip(&mut header) {
        // Some devices leave out the last bar when there is no extension.
        let is_last = *name == "severity" && !rest.is_empty() && !rest.contains('=');
        (*field, rest) = split_unescaped(rest, b'|').or(is_last.then_some((rest, "")))?;
    }
    let [version_field, header_fields @ .., extensions_field] = &mut event.children[..] else { return None };
    version_field.push_integer(version.into());
    for (column, text) in header_fields.iter_mut().zip(header) {
        column.push_bytes(unescaped(text, |c| matches!(c, '|' | '\\').then_some(c)).as_bytes());
    }
    push_pairs(extensions_field, &extensions(rest));
    event.close(true);
    Some(())
}

/// A value may hold spaces, and runs to the next key. Many devices do not escape the `=` of a URL, so
/// a key is only a whole word of the characters that keys have.
fn extensions(text: &str) -> Pairs<'_> {
    let is_in_key = |c: char| c.is_ascii_alphanumeric() || "_.-[]".contains(c);
    let keys = text.match_indices('=').filter_map(|(end, _)| {
        let before = text[..end].trim_end_matches(is_in_key);
        (before.len() < end && (before.is_empty() || before.ends_with(' '))).then_some(before.len()..end)
    });
    let (mut pairs, mut keys) = (Pairs::new(), keys.peekable());
    while let Some(key) = keys.next() {
        // Of the spaces before a key only the last separates, and those at the end of the line are no part.
        let value = match keys.peek() {
            Some(next) => &text[key.end + 1..next.start - 1],
            None => text[key.end + 1..].trim_end_matches(' '),
        };
        let meaning = |c| match c {
            'n' => Some('\n'),
            'r' => Some('\r'),
            _ => matches!(c, '=' | '\\').then_some(c),
        };
        pairs.insert(&text[key], unescaped(value, meaning));
    }
    pairs
}
