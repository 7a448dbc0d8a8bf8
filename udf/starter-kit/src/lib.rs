//! Punch's sample functions, as a punchline plugin.

use std::sync::Arc;

use punchline_udf::arrow::array::{ArrayRef, AsArray, ListBuilder, StringBuilder};
use punchline_udf::sdk::{Aggregate, Error, Scalar};

const fn str_to_array_string_as(class_name: &'static std::ffi::CStr) -> Scalar {
    Scalar::new(class_name, c"text STRING", c"ARRAY<STRING>", str_to_array_string)
}

fn sum_aggregate_as(class_name: &str) -> Aggregate {
    punchline_udf::aggregate!(class_name, add, merge, mean)
}

punchline_udf::export![
    str_to_array_string_as(c"org.thales.punch.udf.starter.kit.StrToArrayString"),
    str_to_array_string_as(c"io.github.starter.punchline.spark.udf.StrToArrayString"),
    str_to_array_string_as(c"io.github.starter.punchline.spark.udf.CustomUDF"),
    sum_aggregate_as("org.thales.punch.udf.starter.kit.SumAggregate"),
    sum_aggregate_as("io.github.starter.punchline.spark.udf.SumAggregate"),
    sum_aggregate_as("io.github.starter.punchline.spark.udf.CustomUDAF"),
];

/// `[1, 2]` as the strings `1` and `2`. The first and last characters go, whatever they are.
fn str_to_array_string(arguments: &[ArrayRef], rows: usize) -> Result<ArrayRef, Error> {
    let mut lists = ListBuilder::with_capacity(StringBuilder::new(), rows);
    for text in arguments[0].as_string::<i32>() {
        if let Some(text) = text {
            let mut characters = text.chars();
            if characters.next().and(characters.next_back()).is_none() {
                return Err(format!("`{text}` has fewer than two characters").into());
            }
            for piece in pieces(characters.as_str()) {
                piece.split(' ').try_for_each(|part| std::fmt::Write::write_str(lists.values(), part))?;
                lists.values().append_value("");
            }
        }
        lists.append(text.is_some());
    }
    Ok(Arc::new(lists.finish()))
}

/// As Java splits: empty pieces at the end are dropped, but text without a comma is one piece.
fn pieces(text: &str) -> impl Iterator<Item = &str> {
    let kept = text.trim_end_matches(',');
    kept.split(',').filter(move |_| !kept.is_empty() || text.is_empty())
}

punchline_udf::record! {
    /// Despite its name, `SumAggregate` is a mean of integers.
    #[derive(Default, Clone)]
    struct Total {
        /// It wraps, as a Java `int` does.
        sum: i32,
        count: i64,
    }
}

fn add(total: &mut Total, value: i32) {
    merge(total, Total { sum: value, count: 1 });
}

fn merge(total: &mut Total, other: Total) {
    total.sum = total.sum.wrapping_add(other.sum);
    total.count += other.count;
}

/// Rounded toward zero.
fn mean(total: &Total) -> Option<i32> {
    i64::from(total.sum).checked_div(total.count).map(|mean| mean as i32)
}
