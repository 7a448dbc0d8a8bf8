//! The functions in Rust that the tests of plugins call.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

use punchline_udf::arrow::array::{ArrayRef, AsArray, DictionaryArray, Float64Array, Int32Array};
use punchline_udf::arrow::datatypes::{Int8Type, IntervalMonthDayNano};
use punchline_udf::chrono::{DateTime, NaiveDate, NaiveDateTime, TimeDelta, Utc};
use punchline_udf::sdk::{Decimal, Error, Months, Scalar};

punchline_udf::export![
    scalar!("test.Repeat", repeat),
    scalar!("test.OrElse", or_else),
    scalar!("test.Parse", str::parse::<i32>),
    scalar!("test.Total", total),
    scalar!("test.Next", next).non_deterministic(),
    scalar!("test.Numbers", same::<Numbers>),
    scalar!("test.Times", same::<Times>),
    scalar!("test.Nested", same::<Nested>),
    scalar!("test.Tomorrow", tomorrow),
    scalar!("test.Cents", |cents: i64| Decimal::<5, 2>(cents.into())),
    table!("test.Words", words),
    table!("test.UpTo", |last: i32| (1..=last).collect::<Vec<_>>()),
    aggregate!("test.AddUp", add, |sum: &mut i64, other| *sum += other, |sum: &i64| *sum),
    aggregate!("test.Rows", |rows: &mut i64| *rows += 1, add, |rows: &i64| *rows),
    aggregate!("test.Ticket", add, add, |_: &i64| next()).non_deterministic(),
    aggregate!("test.Set", insert, extend, sorted),
    aggregate!("test.Tally", tally, merge_tallies, commonest),
    Scalar::new(c"test.Same", c"lists ARRAY<STRING>", c"ARRAY<STRING>", |arrays, _| Ok(arrays[0].clone())),
    Scalar::new(c"test.Dictionary", c"text STRING", c"STRING", dictionary),
    // Each of the rest has a fault.
    scalar!("test.Panics", |at: i32| [1, 2][at as usize]),
    table!("test.NoRows", |_: i32| Err::<Vec<i32>, _>("no rows today")),
    aggregate!("test.BadAdd", refuse, add, |sum: &i64| *sum),
    aggregate!("test.BadMerge", add, refuse, |sum: &i64| *sum),
    aggregate!("test.BadFinish", add, add, |sum: &i64| 1 / (*sum - 6)),
    Scalar::new(c"test.WrongType", c"n INT", c"INT", wrong_type),
    Scalar::new(c"test.WrongLength", c"n INT", c"INT", wrong_length),
];

fn repeat(text: &str, times: i32) -> Option<String> {
    Some(text.repeat(times.try_into().ok()?))
}

fn or_else<'a>(text: Option<&'a str>, other: &'a str) -> Cow<'a, str> {
    text.unwrap_or(other).into()
}

fn total(numbers: Vec<i32>) -> i32 {
    numbers.iter().sum()
}

fn next() -> i64 {
    static CALLS: AtomicI64 = AtomicI64::new(0);
    CALLS.fetch_add(1, Ordering::Relaxed)
}

fn same<T>(value: T) -> T {
    value
}

fn tomorrow(day: NaiveDate) -> Option<NaiveDate> {
    day.succ_opt()
}

punchline_udf::record! {
    struct Numbers { flag: bool, tiny: i8, small: i16, int: i32, big: i64, float: f32, double: f64, exact: Decimal<6, 2> }

    struct Times {
        day: NaiveDate,
        instant: DateTime<Utc>,
        wall: NaiveDateTime,
        span: TimeDelta,
        months: Months,
        mixed: IntervalMonthDayNano,
    }

    struct Nested {
        r#type: Option<Vec<u8>>,
        lists: Vec<Option<Vec<Option<String>>>>,
        pairs: BTreeMap<String, Option<(i32, Option<String>)>>,
    }

    struct Word<'a> { position: i32, word: &'a str }
}

fn words(text: &str) -> Vec<Word<'_>> {
    (1..).zip(text.split_whitespace()).map(|(position, word)| Word { position, word }).collect()
}

fn add(sum: &mut i64, value: i64) {
    *sum += value;
}

fn refuse(_: &mut i64, value: i64) -> Result<(), String> {
    Err(format!("{value} is too much"))
}

fn insert(set: &mut BTreeSet<String>, text: String) {
    set.insert(text);
}

fn extend(set: &mut BTreeSet<String>, other: BTreeSet<String>) {
    set.extend(other);
}

fn sorted(set: &BTreeSet<String>) -> Vec<&str> {
    set.iter().map(String::as_str).collect()
}

type Tally = HashMap<Option<String>, i64>;

fn tally(tally: &mut Tally, text: Option<String>, weight: i64) {
    *tally.entry(text).or_default() += weight;
}

fn merge_tallies(into: &mut Tally, other: Tally) {
    other.into_iter().for_each(|(text, weight)| tally(into, text, weight));
}

fn commonest(tally: &Tally) -> Option<(Option<&str>, i64)> {
    tally.iter().map(|(text, weight)| (text.as_deref(), *weight)).max_by_key(|(_, weight)| *weight)
}

fn dictionary(arrays: &[ArrayRef], _: usize) -> Result<ArrayRef, Error> {
    Ok(Arc::new(arrays[0].as_string::<i32>().iter().collect::<DictionaryArray<Int8Type>>()))
}

fn wrong_type(_: &[ArrayRef], rows: usize) -> Result<ArrayRef, Error> {
    Ok(Arc::new(Float64Array::from_value(0.5, rows)))
}

fn wrong_length(_: &[ArrayRef], rows: usize) -> Result<ArrayRef, Error> {
    Ok(Arc::new(Int32Array::from_value(1, rows + 1)))
}
