//! The plans of Punch 7 and 8: Kubernetes resources that hold their punchline, with Go's date layouts.

use serde_json::{Value, json};

use crate::load::{Spelling, Tree};
use crate::{Error, Result, parse_settings};

/// Go shows a layout on its reference time. Each part of that, longest first, with Java's letters for it.
const PARTS: &str = "January=MMMM Monday=EEEE Z07:00=XXX -07:00=xxx Z0700=XX -0700=xx .000000000=.SSSSSSSSS \
    .000000=.SSSSSS .000=.SSS .999999999=.SSSSSSSSS .999999=.SSSSSS .999=.SSS 2006=yyyy Z07=X -07=x Jan=MMM \
    Mon=EEE MST=z 002=DDD 01=MM 02=dd 03=hh 04=mm 05=ss 06=yy 15=HH _2=ppd PM=a 1=M 2=d 3=h 4=m 5=s";

/// The same plan as Punch 6 writes it, less its template.
pub(super) fn translate(resource: Tree, spelling: &mut Spelling) -> Result<Tree> {
    let mut resource = Value::Object(resource);
    if resource["kind"] != "Plan" {
        let help = "a punchline goes after --template".to_owned();
        return Err(Error::new("expected `Plan`").with_help(help).in_setting("kind"));
    }
    let mut spec: Tree =
        parse_settings(&resource["spec"].take()).map_err(|error| error.in_setting("spec"))?;
    let mut dates = spec.shift_remove("dates").unwrap_or_default();
    for date in dates.as_object_mut().into_iter().flat_map(Tree::values_mut) {
        if let Some(layout) = date.get_mut("format")
            && let Ok(text) = parse_settings::<String>(layout)
        {
            *layout = java_pattern(&text).into();
        }
    }
    spec.retain(|key, _| super::is_setting(key));
    spelling.rename(None, "model", "spec");
    parse_settings(&json!({ "model": { "dates": dates }, "settings": spec }))
}

fn java_pattern(mut layout: &str) -> String {
    let (mut pattern, mut text) = (String::new(), String::new());
    let quoted = |text: &str| match text.replace('\'', "''") {
        quotes if quotes.chars().all(|c| c == '\'') => quotes,
        text => format!("'{text}'"),
    };
    while let Some(first) = layout.chars().next() {
        let mut parts = PARTS.split(' ').filter_map(|part| part.split_once('='));
        // In `_2006`, the underscore is text.
        match parts.find(|(go, _)| layout.starts_with(go)).filter(|_| !layout.starts_with("_2006")) {
            Some((go, java)) => {
                pattern.extend([&quoted(&std::mem::take(&mut text)), java]);
                layout = &layout[go.len()..];
            }
            None => {
                text.push(first);
                layout = &layout[first.len_utf8()..];
            }
        }
    }
    pattern + &quoted(&text)
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_layout_becomes_a_pattern() {
        assert_eq!(
            super::java_pattern("2006-01-02T15:04:05.000Z07:00"),
            "yyyy'-'MM'-'dd'T'HH':'mm':'ss.SSSXXX"
        );
        assert_eq!(super::java_pattern("logs_20060102"), "'logs_'yyyyMMdd");
    }
}
