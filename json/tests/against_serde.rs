//! Seeded random records, whole and damaged, are read as `serde_json` reads them.

#![cfg(test)]

use arrow::array::{Array, AsArray, StructArray};
use arrow::datatypes::{DataType, Decimal128Type, Float64Type, Int64Type};
use punchline_json::{Decoder, Object, Records, Rules, Scanner, Stops};
use rand::prelude::*;
use serde_json::{Map, Value, json};

const KEYS: [&str; 9] = [
    "a",
    "ab",
    "",
    "é",
    "a\"b",
    "a\0",
    "sixteen_bytes_ok",
    "seventeen_bytes_no",
    "a_key_too_long_to_be_predicted_at_once",
];

/// The type of each field depends on its key alone, so that no two conflict.
fn value(random: &mut StdRng, kind: usize, depth: usize) -> Value {
    match kind % 6 {
        _ if random.random_ratio(1, 8) => Value::Null,
        0 => (random.random::<i64>() >> random.random_range(0..64)).into(),
        1 => {
            let pieces = ["x", "0123456789", "\"", "\\", "\n", "\u{1}", "é", "😀", "'", "/", "{", ":"];
            (0..random.random_range(0..12))
                .map(|_| *pieces.choose(random).unwrap())
                .collect::<String>()
                .into()
        }
        2 if random.random() => f64::from_bits(random.random::<u64>() >> 2).into(),
        2 => (f64::from(random.random::<i32>()) / 10f64.powi(random.random_range(0..12))).into(),
        3 if depth > 0 => object(random, depth - 1),
        4 => (0..random.random_range(0..4)).map(|_| value(random, depth, depth.saturating_sub(1))).collect(),
        _ => random.random::<bool>().into(),
    }
}

fn object(random: &mut StdRng, depth: usize) -> Value {
    let mut kinds: Vec<usize> = (0..KEYS.len()).filter(|_| random.random_ratio(4, 5)).collect();
    if random.random_ratio(1, 4) {
        kinds.shuffle(random);
    }
    kinds
        .into_iter()
        .map(|kind| (KEYS[kind].to_owned(), value(random, kind, depth)))
        .collect::<Map<_, _>>()
        .into()
}

fn written(random: &mut StdRng, record: &Value) -> String {
    let ascii = |text: String| {
        text.encode_utf16()
            .map(|unit| if unit < 128 { char::from(unit as u8).into() } else { format!("\\u{unit:04X}") })
            .collect()
    };
    match random.random_range(0..4) {
        0 => serde_json::to_string_pretty(record).unwrap(),
        1 => ascii(record.to_string()),
        _ => record.to_string(),
    }
}

/// A row as JSON, without the null fields of objects.
fn row(array: &dyn Array, at: usize) -> Value {
    match array.data_type() {
        _ if array.is_null(at) => Value::Null,
        DataType::Int64 => array.as_primitive::<Int64Type>().value(at).into(),
        DataType::Float64 => array.as_primitive::<Float64Type>().value(at).into(),
        DataType::Decimal128(..) => array.as_primitive::<Decimal128Type>().value_as_string(at).into(),
        DataType::Boolean => array.as_boolean().value(at).into(),
        DataType::Utf8 => array.as_string::<i32>().value(at).into(),
        DataType::List(_) => {
            let elements = array.as_list::<i32>().value(at);
            (0..elements.len()).map(|at| row(&elements, at)).collect()
        }
        _ => {
            let fields = array.as_struct().fields().iter().zip(array.as_struct().columns());
            without_nulls(fields.map(|(field, column)| (field.name().clone(), row(column, at))).collect())
        }
    }
}

fn without_nulls(value: Value) -> Value {
    match value {
        Value::Object(members) => members
            .into_iter()
            .filter(|(_, value)| !value.is_null())
            .map(|(key, value)| (key, without_nulls(value)))
            .collect(),
        Value::Array(elements) => elements.into_iter().map(without_nulls).collect(),
        other => other,
    }
}

fn decode(text: &[u8], paths: &[&[String]]) -> punchline_json::Result<Vec<Value>> {
    let (mut shape, mut records) = (Object::default(), Records::new(text));
    while records.next_block(|scanner| shape.observe(scanner))? {}
    shape.keep_only(paths);
    let (mut decoder, mut records, mut rows, mut has_more) =
        (Decoder::new(&shape), Records::new(text), Vec::new(), true);
    while has_more {
        has_more = records
            .next_block_with(
                &mut decoder,
                |decoder, text| decoder.decode_many(text, Rules::Inferred),
                |decoder, scanner| decoder.decode(scanner, Rules::Inferred),
            )
            .expect("a record fits its own shape");
        let batch = StructArray::from(decoder.finish()?);
        rows.extend((0..batch.len()).map(|at| row(&batch, at)));
    }
    Ok(rows)
}

#[test]
fn records_decode_to_their_values_whole_or_pruned() {
    for seed in 0..4 {
        let mut random = StdRng::seed_from_u64(seed);
        let records: Vec<Value> = (0..700).map(|_| object(&mut random, 2)).collect();
        let texts: Vec<String> = records.iter().map(|record| written(&mut random, record)).collect();
        let text = if seed % 2 == 0 { texts.join("\n") } else { format!("[{}]", texts.join(",")) };
        assert!(text.len() > 300_000, "blocks must end inside records");
        let records: Vec<Value> = records.into_iter().map(without_nulls).collect();
        assert_eq!(decode(text.as_bytes(), &[&[]]).unwrap(), records);

        let pruned = decode(text.as_bytes(), &[&["ab".into()], &["é".into(), "a".into()]]).unwrap();
        let kept = |record: &Value| {
            let inner = record.get("é").map(|inner| json!({ "a": inner["a"] }));
            without_nulls(json!({ "ab": record["ab"], "é": inner }))
        };
        assert_eq!(pruned, records.iter().map(kept).collect::<Vec<_>>());
    }
}

/// `ROUNDS=10000000` makes this a long fuzzing run.
#[test]
fn damaged_text_is_refused_exactly_when_serde_refuses_it() {
    let (mut random, mut stops, mut refused) = (StdRng::seed_from_u64(9), Stops::default(), 0);
    let rounds = std::env::var("ROUNDS").map_or(5_000, |rounds| rounds.parse().unwrap());
    for _ in 0..rounds {
        let record = object(&mut random, 1);
        let mut bytes = written(&mut random, &record).into_bytes();
        for _ in 0..random.random_range(1..3) {
            let (at, byte) = (
                random.random_range(0..bytes.len()),
                *b"{}[]\",:\\ \n0-.eEut\xC3".choose(&mut random).unwrap(),
            );
            match random.random_range(0..4) {
                0 => bytes[at] = byte,
                1 => bytes.insert(at, byte),
                2 if bytes.len() > 1 => _ = bytes.remove(at),
                _ => bytes.truncate(at + 1),
            }
        }
        let decoded = decode(&bytes, &[&[]]);
        // Strings in single quotes, and `\'`, are ours alone.
        let Some(text) = str::from_utf8(&bytes).ok().filter(|text| !text.contains('\'')) else { continue };
        let is_json = serde_json::from_str::<&serde_json::value::RawValue>(text).is_ok();
        for mut scanner in [Scanner::new(text), Scanner::indexed(text, &mut stops)] {
            assert_eq!(scanner.skip().is_ok() && scanner.is_at_end(), is_json, "{text}");
        }
        if text.starts_with('{') {
            assert_eq!(decoded.is_ok_and(|rows| rows.len() == 1), is_json, "{text}");
        }
        refused += usize::from(!is_json);
    }
    assert!(refused > rounds / 10);
}

/// Records whose keys need no escape, with white space of any width and kind between tokens.
fn plain_records(random: &mut StdRng) -> String {
    let mut text = String::new();
    for _ in 0..random.random_range(1..6) {
        let record = object(random, 2);
        let mut record = written(random, &record);
        for (escaped, plain) in
            [(r#""a\"b":"#, r#""b":"#), (r#""a\u0000":"#, r#""ba":"#), (r#""\u00E9":"#, r#""é":"#)]
        {
            record = record.replace(escaped, plain);
        }
        if random.random_ratio(1, 8) {
            let space = " ".repeat(random.random_range(1..200)) + "\t\r";
            record = record.replace("\"a\":", &format!("\"a\"{space}:{space}"));
        }
        text.extend([&record, *["\n", "\r\n", "\n\n", " ", ""].choose(random).unwrap()]);
    }
    text + "\n"
}

/// `ROUNDS=10000000` makes this a long fuzzing run.
#[test]
fn reading_many_records_at_once_is_reading_them_one_by_one() {
    const DAMAGE: &str = r#"{ } [ ] " , : \ \\ \u 0 - . e 1 true null NaN ' 'a' / {} [] "a": "a":1, "é":{},"#;
    let (mut random, mut whole) = (StdRng::seed_from_u64(3), Object::default());
    for _ in 0..100 {
        let text = plain_records(&mut random);
        Records::new(text.as_bytes()).next_block(|scanner| whole.observe(scanner)).unwrap();
    }
    let path = |random: &mut StdRng| {
        let mut path = vec!["é".to_owned(); random.random_range(0..3)];
        path.push(
            ["a", "ab", "", "é", "b", "ba", KEYS[6], KEYS[7], KEYS[8]].choose(random).unwrap().to_string(),
        );
        path
    };
    let (rounds, mut taken_whole) =
        (std::env::var("ROUNDS").map_or(3_000, |rounds| rounds.parse().unwrap()), 0);
    let deep = [12, 14, 15, 16, 127]
        .map(|depth| format!(r#""z":{}{},"#, r#"[{"a":"#.repeat(depth) + "1", "}]".repeat(depth)));
    let damage: Vec<&str> = DAMAGE.split(' ').chain([" ", "\n", "\u{1}", ""]).collect();
    for round in 0..rounds {
        let (mut text, mut shape) = (plain_records(&mut random), whole.clone());
        let paths: Vec<_> = (0..random.random_range(0..5)).map(|_| path(&mut random)).collect();
        shape.keep_only(&paths.iter().map(Vec::as_slice).collect::<Vec<_>>());
        if round % 30 == 1 {
            text = text.replacen("\"ab\":", &format!("{}\"ab\":", deep.choose(&mut random).unwrap()), 1);
            shape.skips_others = true;
        }
        for _ in 0..round % 3 * usize::from(round % 60 != 1) {
            let start = text.floor_char_boundary(random.random_range(0..text.len()));
            let end = text.floor_char_boundary(start + random.random_range(0..2));
            text.replace_range(start..end, damage.choose(&mut random).unwrap());
        }
        let (mut many, mut single) = (Decoder::new(&shape), Decoder::new(&shape));
        let taken = many.decode_many(&text, Rules::Inferred);
        let mut scanner = Scanner::new(&text[..taken]);
        while !scanner.is_at_end() {
            single.decode(&mut scanner, Rules::Inferred).unwrap_or_else(|error| panic!("{error}: {text}"));
        }
        assert_eq!(many.finish().unwrap(), single.finish().unwrap(), "{paths:?}: {text}");
        taken_whole += usize::from(round % 3 == 0 && taken + 1 == text.len());
    }
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx512vbmi2") {
        assert_eq!(taken_whole, usize::div_ceil(rounds, 3), "nothing that is sound may be left over");
    }
}
