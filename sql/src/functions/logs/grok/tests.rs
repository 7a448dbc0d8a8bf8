use rand::prelude::*;

use super::*;

fn compiled(source: &str) -> (Pattern, Program) {
    let pattern = parse(source, &BTreeMap::new()).unwrap_or_else(|error| panic!("{source}: {error}"));
    let program = compile::compile(&pattern, &vec![true; pattern.captures.len()]).unwrap();
    (pattern, program)
}

#[test]
fn every_usual_pattern_can_be_used() {
    for (name, _) in grok::patterns() {
        let (pattern, _) = compiled(&format!("%{{{name}}}"));
        assert!(Layout::of(&pattern.captures).is_ok(), "{name}");
    }
}

/// The answers are those of Ruby 3.1.
#[test]
fn patterns_mean_what_they_do_in_ruby() {
    for (source, text, expected) in [
        (r"\w+", "été", Some("t")),
        (r"\b\w+\b", "été ok", Some("ok")),
        (r"[[:alpha:]]+", "1été", Some("été")),
        (r"a.b", "a\nb", Some("a\nb")),
        (r"(?-m)a.b", "a\nb", None),
        (r"^b$", "a\nb\nc", Some("b")),
        (r"a{1,2}+a", "aa", Some("aa")),
        (r"a++a", "aa", None),
        (r"a{,2}{x}", "aaa{x}", Some("aa{x}")),
        (r"a(?i)b|c", "aC", Some("aC")),
        (r"[a-z&&[^b]]+\h", "bacF", Some("acF")),
        ("(?x) a + # many\n b", "aab", Some("aab")),
        (r"(?<=é|ab)c.", "xc1éc2", Some("c2")),
        ("%{IPV4}", "1234.1.1.1 1.2.3.456 9.8.7.6", Some("9.8.7.6")),
        ("%{NUMBER}5", "125", None),
        ("%{QS}", r#"\"a "b\"c" d"#, Some(r#""b\"c""#)),
    ] {
        let (_, program) = compiled(&format!("(?<all>{source})"));
        let mut matcher = Matcher::new(&program);
        let found = (matcher.find(text) == Verdict::Match).then(|| matcher.capture(0, text).unwrap());
        assert_eq!(found, expected, "{source}");
    }
}

/// One whose loops cannot match nothing, since engines disagree on those.
fn random_pattern(rng: &mut StdRng, depth: usize) -> String {
    let class = *["a", "b", "é", " ", ".", "[ab]", "[^a]", "[a-cé]"].choose(rng).unwrap();
    let count = *["*", "+", "?", "*?", "+?", "*+", "{2}", "{1,3}", "{2,}", "{1,2}?"].choose(rng).unwrap();
    let kind = rng.random_range(0..if depth == 0 { 2 } else { 12 });
    let mut inner = || random_pattern(rng, depth - 1);
    match kind {
        0 => class.to_owned(),
        1 => format!("{class}{count}"),
        2..=4 => inner() + &inner(),
        5 => format!("(?:{}|{})", inner(), inner()),
        6 | 7 => format!("(?:{}{class}){count}", inner()),
        8 => format!("(?>{})", inner()),
        9 => format!("(?={}){}", inner(), inner()),
        10 => format!("{}(?!{})", inner(), inner()),
        _ => format!(r"(?<!{class}){}\b", inner()),
    }
}

#[test]
fn both_searches_agree_with_another_engine() {
    let mut rng = StdRng::seed_from_u64(1);
    for _ in 0..300 {
        let source = format!("(?<x>{})(?<y>{})", random_pattern(&mut rng, 3), random_pattern(&mut rng, 2));
        let (other, (_, program)) = (fancy_regex::Regex::new(&source).unwrap(), compiled(&source));
        let mut matcher = Matcher::new(&program);
        for length in 0..12 {
            let text: String =
                (0..length).map(|_| *['a', 'a', 'b', 'c', ' ', 'é'].choose(&mut rng).unwrap()).collect();
            let expected = other
                .captures(&text)
                .unwrap()
                .map(|found| [1, 2].map(|at| found.get(at).unwrap().as_str().to_owned()));
            for search in [Matcher::search::<false>, Matcher::search::<true>] {
                let is_found = search(&mut matcher, &text) == Verdict::Match;
                let found = is_found.then(|| [0, 1].map(|at| matcher.capture(at, &text).unwrap().to_owned()));
                assert_eq!(found, expected, "{source} in {text:?}");
            }
        }
    }
}

/// A verdict is reached within a number of steps that is linear in the line.
#[test]
fn lines_that_make_other_engines_backtrack_get_their_answer() {
    for (source, unit, end, verdict) in [
        ("(a+)+$", "a", "!", Verdict::NoMatch),
        ("^(a|aa)*$|!", "a", "!", Verdict::Match),
        (r"%{DATA:a} %{GREEDYDATA:b} %{DATA:c} \d", "a ", "", Verdict::NoMatch),
        ("%{COMBINEDAPACHELOG}", "a.", "] \"", Verdict::NoMatch),
        (r"%{URIPROTO}://\d", "a", "://", Verdict::NoMatch),
        (r"(?=a+!)a\d", "a", "!", Verdict::TooCostly),
    ] {
        let (_, program) = compiled(source);
        assert_eq!(Matcher::new(&program).find(&(unit.repeat(5000) + end)), verdict, "{source}");
    }
}
