//! Where the keys of a YAML file are.

use serde_saphyr::granit_parser::{Event, Marker, Parser};

use super::Entry;

/// An object or a list whose end has not come.
struct Open {
    entry: Entry,
    is_list: bool,
    /// A key that waits for its value, and its offset.
    key: Option<(String, usize)>,
}

pub(super) fn scan(text: &str) -> Entry {
    let mut open: Vec<Open> = Vec::new();
    for (event, span) in Parser::new_from_str(text).map_while(Result::ok) {
        let offset = |marker: Marker| marker.byte_offset().unwrap_or_default();
        let value = offset(span.start)..offset(span.end);
        let entry = Entry { start: value.start, value, ..Entry::default() };
        let complete = match event {
            Event::MappingStart { .. } | Event::SequenceStart { .. } => {
                open.push(Open { entry, is_list: matches!(event, Event::SequenceStart { .. }), key: None });
                continue;
            }
            Event::MappingEnd { .. } | Event::SequenceEnd { .. }
                if let Some(Open { entry: ended, .. }) = open.pop() =>
            {
                Entry { value: ended.start..entry.value.end, ..ended }
            }
            Event::Scalar { value, .. } => Entry { key: value.into_owned(), ..entry },
            Event::Alias { .. } => entry,
            _ => continue,
        };
        let Some(Open { entry: parent, is_list, key }) = open.last_mut() else { return complete };
        match key.take() {
            Some((key, start)) => parent.children.push(Entry { key, start, ..complete }),
            None if *is_list => {
                parent.children.push(Entry { key: format!("[{}]", parent.children.len()), ..complete })
            }
            None => *key = Some((complete.key, complete.start)),
        }
    }
    Entry::default()
}
