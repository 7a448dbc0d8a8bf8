//! Cuts the range of a column into partitions, which together hold each row once.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, AsArray, StringArray};
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::{DataType, Int64Type};
use parking_lot::Mutex;
use punchline_runtime::{Error, Result};
use punchline_sql::types;

use super::source::Relation;
use crate::columns::find_column;
use crate::jdbc::database::{Column, Connection, Holds, fetch};
use crate::jdbc::values::{Cell, convert};

/// All partitions run at once, and servers allow about a hundred connections.
const MOST_PARTITIONS: usize = 32;

/// What the settings ask for.
pub struct Partitioning {
    pub column: String,
    pub count: usize,
    pub bounds: [Option<String>; 2],
}

pub struct Partitions {
    /// One for each partition.
    pub conditions: Vec<Option<String>>,
    pub snapshot: Option<Snapshot>,
}

pub struct Snapshot {
    /// Makes a connection see it.
    pub statement: String,
    /// Keeps it alive. It has read no table, so it holds no lock that an output could wait for.
    _holder: Mutex<Box<dyn Connection>>,
}

impl Default for Partitions {
    fn default() -> Self {
        Self { conditions: vec![None], snapshot: None }
    }
}

impl Partitioning {
    pub fn cut(&self, relation: &Relation, mut connection: Box<dyn Connection>) -> Result<Partitions> {
        let column = self.column(relation).map_err(|error| error.in_setting("partitionColumn"))?;
        let least = self.bound(0, column, relation, &mut *connection)?;
        let Some((least, most)) = least.zip(self.bound(1, column, relation, &mut *connection)?) else {
            return Ok(Partitions::default());
        };
        let span = i128::from(most) - i128::from(least) + 1;
        let count = span.min(self.count.min(MOST_PARTITIONS) as i128);
        let cuts = (1..count).filter_map(|part| {
            let at = i64::try_from(i128::from(least) + span * part / count).ok()?;
            relation.database.literal(match column.data_type {
                DataType::Date32 => Cell::Date(i32::try_from(at).ok()?),
                DataType::Timestamp(_, Some(_)) => Cell::Instant(at),
                DataType::Timestamp(_, None) => Cell::WallClock(at),
                _ => Cell::Integer(at),
            })
        });
        let (cuts, key): (Vec<String>, _) = (cuts.collect(), &column.expression);
        let (Some(first), Some(last)) = (cuts.first(), cuts.last()) else { return Ok(Partitions::default()) };
        let mut conditions = vec![format!("({key} < {first} OR {key} IS NULL)")];
        conditions
            .extend(cuts.windows(2).map(|ends| format!("{key} >= {} AND {key} < {}", ends[0], ends[1])));
        conditions.push(format!("{key} >= {last}"));
        let snapshot = connection
            .share_snapshot()?
            .map(|statement| Snapshot { statement, _holder: Mutex::new(connection) });
        Ok(Partitions { conditions: conditions.into_iter().map(Some).collect(), snapshot })
    }

    fn column<'a>(&self, relation: &'a Relation) -> Result<&'a Column> {
        let names: Vec<_> = relation.columns.iter().map(|column| &column.name).collect();
        let column =
            &relation.columns[find_column(self.column.trim_matches(['"', '`']), &names, "the input")?];
        if column.data_type.is_numeric() || types::is_datetime(&column.data_type) {
            return Ok(column);
        }
        Err(column.fault(format!(
            "expected a number, a date or a timestamp, not a {}",
            types::name(&column.data_type)
        )))
    }

    /// The lower bound if `end` is 0, and else the upper, as a whole number.
    fn bound(
        &self,
        end: usize,
        column: &Column,
        relation: &Relation,
        connection: &mut dyn Connection,
    ) -> Result<Option<i64>> {
        let (setting, function) = [("lowerBound", "min"), ("upperBound", "max")][end];
        let bound = match &self.bounds[end] {
            Some(text) => {
                let to = if column.data_type.is_numeric() { &DataType::Float64 } else { &column.data_type };
                let text: ArrayRef = Arc::new(StringArray::from(vec![text.as_str()]));
                let expected = || Error::new(format!("expected a {}", types::name(&column.data_type)));
                convert(&text, to, &relation.settings).map_err(|_| expected().in_setting(setting))?
            }
            None => {
                let (mut column, mut bound) = (column.clone(), format!("{function}({})", column.expression));
                // Its scale is not known yet.
                if let Holds::ScaleUpTo(_) = column.holds {
                    (column.data_type, bound) = (DataType::Decimal128(38, 0), format!("floor({bound})"));
                }
                let query = format!("SELECT {bound} FROM {}", relation.from);
                let found = fetch(connection, &query, &[column], &relation.settings)?;
                let Some(bound) = found.and_then(|mut arrays| arrays.pop()) else { return Ok(None) };
                bound
            }
        };
        Ok(cast(&bound, &DataType::Int64)?.as_primitive::<Int64Type>().iter().next().flatten())
    }
}
