//! An error as the text that a user reads.

use std::sync::OnceLock;

use punchline_runtime::{Error, Excerpt, Fault, Variables};
use unicode_width::UnicodeWidthStr;

/// Those of the command line, some of which may be secrets that were pasted into SQL.
pub static VARIABLES: OnceLock<Variables> = OnceLock::new();

/// `fault` with the names of secret variables in place of their values, if it quotes a statement.
pub fn without_secrets(fault: &Fault) -> Fault {
    let (Some(Excerpt { text, span }), Some(variables)) = (&fault.excerpt, VARIABLES.get()) else {
        return fault.clone();
    };
    let hidden = |text: &str| punchline_nodes::for_terminal(text, variables);
    let shown = hidden(text);
    let moved = |at: usize| shown.floor_char_boundary(hidden(text.get(..at).unwrap_or(text)).len());
    let (start, end) = (moved(span.start), moved(span.end));
    Fault {
        message: hidden(&fault.message),
        excerpt: Some(Excerpt { span: start..end.max(start), text: shown }),
        ..fault.clone()
    }
}

pub fn describe(error: &Error) -> String {
    error.each().map(describe_one).collect::<Vec<_>>().join("\n")
}

pub fn describe_one(error: &Fault) -> String {
    let error = without_secrets(error);
    let mut place = Vec::from_iter(error.file.iter().map(|file| file.display().to_string()));
    place.extend(error.line.map(|line| format!("line {line}")));
    place.extend(error.component.iter().map(|component| format!("component `{component}`")));
    place.extend(error.setting.iter().map(|setting| format!("setting `{setting}`")));
    let mut text = format!("error: {}\n", error.message);
    if !place.is_empty() {
        text += &format!("  in {}\n", place.join(", "));
    }
    text.extend(error.excerpt.iter().filter_map(with_caret));
    text.extend(error.help.iter().map(|help| format!("  help: {help}\n")));
    text
}

/// The line of the fault, cut to fit a screen, above a line that points at it.
pub fn with_caret(Excerpt { text, span }: &Excerpt) -> Option<String> {
    const AROUND: usize = 50;
    let first_line = |text: &str| {
        let line = text.lines().next().unwrap_or_default();
        line.chars().take(AROUND).collect::<String>()
    };
    let before = text.get(..span.start)?;
    let number = (before.matches('\n').count() + 1).to_string();
    let before = before.rsplit('\n').next()?;
    let before = match before.char_indices().rev().nth(AROUND) {
        Some((start, _)) => format!("...{}", &before[start..]),
        None => before.to_owned(),
    };
    let fault = first_line(text.get(span.clone())?);
    let line = format!("{before}{fault}{}", first_line(&text[span.start + fault.len()..])).replace('\t', " ");
    let (indent, carets) = (" ".repeat(before.width()), "^".repeat(fault.width().max(1)));
    Some(format!("  {number} | {line}\n  {} | {indent}{carets}\n", " ".repeat(number.len())))
}
