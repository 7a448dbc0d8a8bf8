//! Built-in functions written again as a plugin, with the same algorithms, for `bench/plugins.py`.

use std::sync::Arc;

use punchline_udf::arrow::array::{ArrayRef, AsArray, Float64Builder, ListBuilder};
use punchline_udf::arrow::datatypes::Float64Type;
use punchline_udf::sdk::{Error, Scalar};

punchline_udf::export![
    scalar!("bench.sqrt", f64::sqrt),
    Scalar::new(c"bench.sqrt_of_arrays", c"number DOUBLE", c"DOUBLE", sqrt_of_arrays),
    scalar!("bench.crc32", |bytes: &[u8]| i64::from(crc32fast::hash(bytes))),
    scalar!("bench.trim", trim),
    Scalar::new(c"bench.numbers_of_arrays", c"text STRING", c"ARRAY<DOUBLE>", numbers_of_arrays),
    Scalar::new(c"bench.rows_of_arrays", c"text STRING", c"ARRAY<DOUBLE>", numbers_of_arrays).table(),
    scalar!("bench.numbers", |text| numbers(text)?.collect::<Result<Vec<_>, _>>()),
    aggregate!("bench.bit_xor", xor, merge_xors, |bits: &Option<i64>| *bits),
];

fn sqrt_of_arrays(arrays: &[ArrayRef], _: usize) -> Result<ArrayRef, Error> {
    Ok(Arc::new(arrays[0].as_primitive::<Float64Type>().unary::<_, Float64Type>(f64::sqrt)))
}

fn trim(text: &str) -> &str {
    text.trim_matches(' ')
}

fn numbers(text: &str) -> Result<impl Iterator<Item = Result<f64, Error>>, Error> {
    let inside =
        text.trim().strip_prefix('[').and_then(|rest| rest.strip_suffix(']')).ok_or("no brackets")?;
    Ok(inside.trim().split_terminator(',').map(|number| Ok(number.trim().parse()?)))
}

fn numbers_of_arrays(arrays: &[ArrayRef], _: usize) -> Result<ArrayRef, Error> {
    let mut lists = ListBuilder::new(Float64Builder::new());
    for text in arrays[0].as_string::<i32>() {
        if let Some(text) = text {
            for number in numbers(text)? {
                lists.values().append_value(number?);
            }
        }
        lists.append(text.is_some());
    }
    Ok(Arc::new(lists.finish()))
}

fn xor(bits: &mut Option<i64>, value: i64) {
    *bits = Some(bits.unwrap_or(0) ^ value);
}

fn merge_xors(bits: &mut Option<i64>, other: Option<i64>) {
    if let Some(other) = other {
        xor(bits, other);
    }
}
