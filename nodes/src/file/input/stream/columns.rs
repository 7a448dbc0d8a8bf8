//! The columns that a stream has inferred so far.

use datafusion::arrow::datatypes::{DataType, Fields};
use punchline_sql::{coercion, types};

/// `ours`, with wider numbers and further fields where `theirs` has them. Where the two conflict, ours
/// stand, as rows have gone out with them: a value that does not fit is a bad record.
pub fn widened(ours: &Fields, theirs: &Fields) -> Fields {
    let mut all = ours.to_vec();
    for field in theirs {
        let found = types::from_arrow(field.data_type());
        match all.iter_mut().find(|known| known.name() == field.name()) {
            Some(known) => *known = types::field(field.name(), wider(known.data_type(), &found)),
            None => all.push(types::field(field.name(), found)),
        }
    }
    all.into()
}

fn wider(ours: &DataType, theirs: &DataType) -> DataType {
    match (ours, theirs) {
        (DataType::Struct(ours), DataType::Struct(theirs)) => DataType::Struct(widened(ours, theirs)),
        (DataType::List(ours), DataType::List(theirs)) => {
            types::array(wider(ours.data_type(), theirs.data_type()))
        }
        _ => coercion::wider_without_strings([ours, theirs]).unwrap_or_else(|| ours.clone()),
    }
}

/// As `schema` would declare them.
pub fn to_ddl(columns: &Fields) -> String {
    let columns = columns
        .iter()
        .map(|column| format!("`{}` {}", column.name().replace('`', "``"), type_ddl(column.data_type())));
    columns.collect::<Vec<_>>().join(", ")
}

fn type_ddl(data_type: &DataType) -> String {
    match (data_type, types::map_parts(data_type)) {
        (DataType::Struct(fields), _) => format!("struct<{}>", to_ddl(fields)),
        (DataType::List(element), _) => format!("array<{}>", type_ddl(element.data_type())),
        (_, Some((key, value))) => format!("map<{}, {}>", type_ddl(key), type_ddl(value)),
        _ => types::name(data_type),
    }
}

#[cfg(test)]
mod tests {
    use punchline_sql::parse_columns;

    use super::*;

    #[test]
    fn widened_columns_survive_the_checkpoint() {
        let ours =
            parse_columns("n BIGINT, `a``b.c` STRUCT<`@t`: BIGINT>, m MAP<STRING, DECIMAL(9,2)>").unwrap();
        let theirs =
            parse_columns("n DOUBLE, `a``b.c` STRUCT<`@t`: STRING, l: ARRAY<DATE>>, t TIMESTAMP").unwrap();
        let both = "n DOUBLE, `a``b.c` STRUCT<`@t`: BIGINT, l: ARRAY<DATE>>, m MAP<STRING, DECIMAL(9,2)>, t TIMESTAMP";
        assert_eq!(parse_columns(&to_ddl(&widened(&ours, &theirs))).unwrap(), parse_columns(both).unwrap());
    }
}
