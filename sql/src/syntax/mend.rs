//! Guesses what a statement with a syntax error was meant to be: a keyword misspelt, or a comma too many.

use datafusion::sql::sqlparser::tokenizer::{Token, TokenWithSpan};

use super::tree::Root;
use super::{parse_tokens, tokens};
use crate::error::{SqlError, meant};

const KEYWORDS: &str = "SELECT DISTINCT FROM WHERE GROUP ORDER BY HAVING LIMIT OFFSET JOIN INNER LEFT RIGHT \
    FULL OUTER CROSS USING UNION EXCEPT INTERSECT WITH CASE WHEN THEN ELSE END AND BETWEEN LIKE NULL OVER \
    PARTITION DESC ASC LATERAL VIEW INSERT INTO OVERWRITE TABLE CREATE VALUES INTERVAL";
const MOST_CHANGES: usize = 5;
/// A misspelt keyword may pass for an alias, so that the error is met only this many tokens later.
const REACH: usize = 2;

/// The syntax errors of `text`, of which `error` is the first, and its tree if each has a likely cure.
pub fn mend(text: &str, raw_strings: bool, mut error: SqlError) -> (Vec<SqlError>, Option<Root>) {
    let Ok(mut tokens) = tokens::scan(text, raw_strings) else { return (vec![error], None) };
    let mut faults = vec![];
    while faults.len() < MOST_CHANGES {
        let start = |error: &SqlError| error.span.as_ref().map_or(0, |span| span.start);
        let met = tokens.partition_point(|token| (token.span.start.column as usize) < start(&error));
        let near = met.saturating_sub(REACH)..tokens.len().min(met + 1);
        let cures = near.flat_map(|at| cures(&tokens, at, &error)).filter_map(|(changed, fault)| {
            let outcome = parse_tokens(text, changed.clone(), |grammar| grammar.statement());
            // The next token or two pass under many a wrong guess.
            let beyond = tokens.get(met + REACH).map_or(usize::MAX, |token| token.span.start.column as usize);
            let reached = outcome.as_ref().map_or_else(start, |_| usize::MAX);
            (reached >= beyond).then_some((reached, changed, fault, outcome))
        });
        let Some((_, changed, fault, outcome)) = cures.max_by_key(|(reached, ..)| *reached) else { break };
        faults.push(fault);
        match outcome {
            Ok(root) => return (faults, Some(root)),
            Err(next) => (tokens, error) = (changed, next),
        }
    }
    faults.push(error);
    (faults, None)
}

/// Each way to change the token `at`, with `error` as it is then best told.
fn cures(tokens: &[TokenWithSpan], at: usize, error: &SqlError) -> Vec<(Vec<TokenWithSpan>, SqlError)> {
    let TokenWithSpan { token, span } = &tokens[at];
    let cure = |replacement: Option<Token>, message: String, help: String| {
        let mut changed = tokens.to_vec();
        changed.splice(at..=at, replacement.map(|token| TokenWithSpan::new(token, *span)));
        (
            changed,
            SqlError::new(message).with_help(help).at(span.start.column as usize..span.end.column as usize),
        )
    };
    let keywords = || KEYWORDS.split_whitespace();
    match token {
        Token::Comma => vec![cure(None, error.message.clone(), "remove this comma".to_owned())],
        Token::Word(word)
            if word.quote_style.is_none()
                && !keywords().any(|known| known.eq_ignore_ascii_case(&word.value)) =>
        {
            let message = format!("syntax error: unexpected `{}`", word.value);
            let near = keywords().filter(|keyword| meant(&word.value, [keyword]).is_some());
            near.map(|keyword| {
                cure(Some(tokens::word(keyword)), message.clone(), format!("did you mean `{keyword}`?"))
            })
            .collect()
        }
        _ => Vec::new(),
    }
}
