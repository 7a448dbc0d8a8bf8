//! Finds a scale for a column that allows more than 38 digits, once the usual one has not held its values.

use datafusion::arrow::array::{AsArray, RecordBatch};
use datafusion::arrow::datatypes::DataType;
use punchline_runtime::Result;
use punchline_sql::decimal::{self, MAX_PRECISION};
use punchline_sql::types;

use super::source::Relation;
use crate::jdbc::database::{Column, Holds, list};
use crate::jdbc::values::Collector;

/// The most digits that are needed on each side of the point.
#[derive(Default, Clone, Copy)]
struct Digits {
    whole: usize,
    fraction: usize,
}

impl Digits {
    /// `text` is a number, or an array of them.
    fn add(&mut self, text: &str) {
        for number in text.split(|c: char| !c.is_ascii_digit() && c != '.') {
            let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
            self.whole = self.whole.max(whole.trim_start_matches('0').len());
            self.fraction = self.fraction.max(fraction.trim_end_matches('0').len());
        }
    }

    /// The type nearest to `own` that has these digits, or `own` if none has.
    fn fit(self, own: &DataType) -> DataType {
        let room = (MAX_PRECISION as usize).checked_sub(self.whole).filter(|room| *room >= self.fraction);
        match (own, room) {
            (DataType::List(item), _) => types::array(self.fit(item.data_type())),
            (DataType::Decimal128(_, scale), Some(room)) => {
                decimal::bounded(MAX_PRECISION, i32::from(*scale).clamp(self.fraction as i32, room as i32))
            }
            _ => own.clone(),
        }
    }
}

/// The columns of `relation`, with the scales that their values need. It reads all of those values.
pub fn measured(relation: &Relation) -> Result<Vec<Column>> {
    let mut columns = relation.columns.clone();
    let mut wide: Vec<_> =
        columns.iter_mut().filter(|column| matches!(column.holds, Holds::ScaleUpTo(_))).collect();
    if wide.is_empty() {
        return Ok(columns);
    }
    let as_text = |column: &&mut Column| {
        Column::plain(&column.name, format!("concat({})", column.expression), types::STRING)
    };
    let texts: Vec<Column> = wide.iter().map(as_text).collect();
    let query = format!("SELECT {} FROM {}", list(texts.iter().map(|text| &text.expression)), relation.from);
    let mut found = vec![Digits::default(); texts.len()];
    let mut measure = |batch: RecordBatch| {
        for (digits, texts) in found.iter_mut().zip(batch.columns()) {
            texts.as_string::<i32>().iter().flatten().for_each(|text| digits.add(text));
        }
        Ok(())
    };
    Collector::new(&texts, &relation.settings, &mut measure).read(&mut *relation.connect()?, &query)?;
    wide.iter_mut().zip(found).for_each(|(column, digits)| column.data_type = digits.fit(&column.data_type));
    Ok(columns)
}
