//! `schema_ddl`: the type that a function's results are cast to.

use datafusion::arrow::datatypes::DataType::{self, *};
use datafusion::arrow::datatypes::Fields;
use punchline_runtime::plugins::Function;
use punchline_runtime::{Error, Result};
use punchline_sql::functions::Kind;
use punchline_sql::{decimal, parse_columns, parse_type, types};

use crate::sql::is_same;

/// The type of a call. For a table function it is an array of structs, a field for each column.
pub fn of(function: &Function, schema_ddl: Option<&str>) -> Result<DataType> {
    let is_table = matches!(function.kind, Kind::Generator { .. });
    let declared = if is_table { as_rows(&function.returns) } else { function.returns.clone() };
    let Some(ddl) = schema_ddl.filter(|ddl| !ddl.trim().is_empty()) else { return Ok(declared) };
    // As in Spark, it is a type or else a list of columns.
    let wanted = parse_type(ddl).or_else(|error| parse_columns(ddl).map(Struct).map_err(|_| error));
    let wanted = wanted.map_err(|error| Error::in_sql(error, ddl))?;
    let readings = match is_table {
        // The type of one row, or of all the rows of a call.
        true => vec![as_rows(&types::array(wanted.clone())), as_rows(&wanted)],
        false => vec![wanted.clone()],
    };
    readings.into_iter().find(|reading| holds(reading, &declared)).ok_or_else(|| {
        let (class, library) = (&function.class_name, function.library.display());
        let (declared, wanted) = (types::name(&function.returns), types::name(&wanted));
        Error::new(format!("`{class}` of {library} returns {declared}, which {wanted} cannot hold"))
            .with_help("leave `schema_ddl` out, and CAST the result in the statement".to_owned())
    })
}

/// The elements of an array, if they are no structs, make the one column that `explode` gives them.
fn as_rows(returns: &DataType) -> DataType {
    match returns {
        List(element) if !matches!(element.data_type(), Struct(_)) => {
            types::array(types::structure([("col", element.data_type().clone())]))
        }
        other => other.clone(),
    }
}

/// Whether a cast to `to` keeps every value of `from`.
fn holds(to: &DataType, from: &DataType) -> bool {
    match (to, from) {
        _ if to == from => true,
        (_, Null) => true,
        (List(to), List(from)) => holds(to.data_type(), from.data_type()),
        (Struct(to), Struct(from)) => holds_fields(to, from),
        (Map(..), Map(..)) => types::map_parts(to)
            .zip(types::map_parts(from))
            .is_some_and(|(to, from)| holds(to.0, from.0) && holds(to.1, from.1)),
        (Utf8, _) => types::is_atomic(from) && *from != Binary,
        (Binary, Utf8) | (Timestamp(..), Date32) => true,
        (Decimal128(precision, scale), Int64) => i32::from(*precision) - i32::from(*scale) >= 19,
        (Decimal128(..), _) => decimal::holds(to, from),
        (Float64, Int8 | Int16 | Int32 | Float32) | (Float32, Int8 | Int16) => true,
        (Int8 | Int16 | Int32 | Int64, Boolean) => true,
        (Int8, Decimal128(..=2, 0)) | (Int16, Decimal128(..=4, 0)) => true,
        (Int32, Decimal128(..=9, 0)) | (Int64, Decimal128(..=18, 0)) => true,
        _ => {
            types::is_integral(to)
                && types::is_integral(from)
                && to.primitive_width() > from.primitive_width()
        }
    }
}

/// Fields go by position and may be renamed, but not to the name of another: that would swap their values.
fn holds_fields(to: &Fields, from: &Fields) -> bool {
    let is_taken = |name: &str| from.iter().any(|field| is_same(field.name(), name));
    to.len() == from.len()
        && to.iter().zip(from).all(|(to, from)| {
            (is_same(to.name(), from.name()) || !is_taken(to.name()))
                && holds(to.data_type(), from.data_type())
        })
}
