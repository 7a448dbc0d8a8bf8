//! SQLite's declared types and Spark's. A column may hold values of any class, whatever it declares.

use datafusion::arrow::datatypes::DataType::{self, *};
use punchline_sql::{decimal, types};

use crate::jdbc::database::{Access, Column, Holds};

/// The `type_id` of a column that keeps text as it is. Others turn digits into a number.
pub const KEEPS_TEXT: u32 = 1;
/// That of a column that is declared for numbers, so that text in it stands for one.
pub const FOR_NUMBERS: u32 = 2;
/// A double tells apart all decimals of this many digits.
pub const DIGITS_OF_A_DOUBLE: u8 = 15;

pub fn column(name: &str, quoted: String, declared: &str, access: Access) -> Column {
    let declared = declared.to_uppercase();
    let has = |words: &[&str]| words.iter().any(|word| declared.contains(word));
    let keeps_text = has(&["CHAR", "CLOB", "TEXT"]);
    let data_type = match decimal_type(&declared) {
        Some(data_type) => Some(data_type),
        None if has(&["INT"]) && !has(&["POINT", "INTERVAL"]) => Some(Int64),
        None if keeps_text => Some(Utf8),
        None if has(&["BLOB"]) => Some(Binary),
        None if has(&["REAL", "FLOA", "DOUB"]) => Some(Float64),
        None if has(&["BOOL"]) => Some(Boolean),
        None if has(&["TIMESTAMP_NTZ"]) => Some(types::TIMESTAMP_NTZ),
        // What is read may name its zone. What is written is in the session's.
        None if has(&["TIMESTAMP", "DATETIME"]) => {
            Some(if access == Access::Read { types::timestamp() } else { types::TIMESTAMP_NTZ })
        }
        None => (declared == "DATE").then_some(Date32),
    };
    // Without the plus, the bounds of partitions would be compared as text, and be out of order.
    let quoted =
        if keeps_text && matches!(data_type, Some(Decimal128(..))) { format!("+{quoted}") } else { quoted };
    Column {
        // Dates are text in several forms, and decimals are doubles.
        is_comparable: matches!(data_type, Some(Int64 | Utf8)),
        holds: if data_type.is_some() { Holds::ItsType } else { Holds::Anything },
        type_id: match has(&["NUM", "DEC"]) {
            _ if keeps_text || declared.is_empty() => KEEPS_TEXT,
            true => FOR_NUMBERS,
            false => 0,
        },
        ..Column::plain(name, quoted, data_type.unwrap_or(Utf8))
    }
}

fn decimal_type(declared: &str) -> Option<DataType> {
    let (name, size) = declared.strip_suffix(')')?.split_once('(')?;
    let (precision, scale) = size.split_once(',').unwrap_or((size, "0"));
    let (precision, scale): (u8, u8) = (precision.trim().parse().ok()?, scale.trim().parse().ok()?);
    let is_decimal = name.starts_with("DEC") || name.starts_with("NUM");
    (is_decimal && precision >= scale.max(1)).then(|| decimal::bounded(precision.into(), scale.into()))
}

/// Gives a column that declares no type that of the `classes` of its values.
pub fn settle(column: &mut Column, classes: &str) {
    let mut classes: Vec<&str> = classes.split(',').filter(|class| *class != "null").collect();
    classes.sort_unstable();
    column.data_type = match classes[..] {
        ["integer"] => Int64,
        ["real"] | ["integer", "real"] => Float64,
        ["blob"] | ["blob", "text"] => Binary,
        _ => {
            column.expression = format!("CAST({} AS TEXT)", column.expression);
            Utf8
        }
    };
    column.is_comparable = column.data_type == Int64;
}

/// The type of a new column.
pub fn name(data_type: &DataType) -> String {
    match data_type {
        Boolean => "BOOLEAN",
        Int8 | Int16 | Int32 | Int64 => "INTEGER",
        Float32 | Float64 => "REAL",
        Decimal128(precision @ ..=DIGITS_OF_A_DOUBLE, scale) => {
            return format!("DECIMAL({precision},{scale})");
        }
        Decimal128(precision, scale) => return format!("DECIMAL_TEXT({precision},{scale})"),
        Binary => "BLOB",
        Date32 => "DATE",
        Timestamp(_, Some(_)) => "TIMESTAMP",
        Timestamp(_, None) => "TIMESTAMP_NTZ",
        _ => "TEXT",
    }
    .to_owned()
}
