//! Which strings are read as the dictionaries that the files keep them in, and the filters on them.

use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, FieldRef, Schema};
use datafusion::catalog::Session;
use datafusion::common::DFSchema;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::logical_expr::Expr;
use datafusion::logical_expr::expr_rewriter::unnormalize_col;
use datafusion::logical_expr::utils::conjunction;
use datafusion::physical_expr::expressions::{CastExpr, Column};
use datafusion::physical_plan::PhysicalExpr;
use punchline_runtime::Result;
use punchline_sql::types;

use super::footer::Footer;

/// A string stored plainly takes four bytes for its length alone.
const MOST_BYTES_A_ROW: i64 = 3;

/// Whether every file has few distinct strings in `column`, and enough rows for that to matter.
pub fn is_packed(column: &FieldRef, footers: &[Footer]) -> bool {
    let is_packed_in = |footer: &Footer| {
        let leaves = footer.metadata.file_metadata().schema_descr().columns();
        let leaf = leaves.iter().position(|leaf| leaf.path().parts() == std::slice::from_ref(column.name()));
        footer.fields.find(column.name()).is_some_and(|(_, field)| *field.data_type() == types::STRING)
            && leaf.is_some_and(|leaf| {
                let mut chunks = footer.metadata.row_groups().iter().map(|group| group.column(leaf));
                chunks.all(|chunk| {
                    chunk.uncompressed_size() <= chunk.num_values().saturating_mul(MOST_BYTES_A_ROW)
                })
            })
    };
    *column.data_type() == types::STRING && footers.iter().all(is_packed_in)
}

/// `field`, as a dictionary if it is one of `packed`.
pub fn with_packing(field: &FieldRef, packed: &[FieldRef]) -> FieldRef {
    if packed.iter().all(|column| column.name() != field.name()) {
        return Arc::clone(field);
    }
    let dictionary = DataType::Dictionary(Box::new(DataType::Int32), Box::new(types::STRING));
    Arc::new(field.as_ref().clone().with_data_type(dictionary))
}

/// Those of `filters` that read only `column` and give the same for the same string, over that one column.
pub fn filter_on(
    column: &FieldRef,
    filters: &[Expr],
    session: &dyn Session,
) -> Option<Arc<dyn PhysicalExpr>> {
    let own = filters.iter().cloned().map(unnormalize_col).filter(|filter| {
        let columns = filter.column_refs();
        !filter.is_volatile() && columns.len() == 1 && columns.iter().all(|read| read.name == *column.name())
    });
    let schema = DFSchema::try_from(Schema::new([Arc::clone(column)])).ok()?;
    session.create_physical_expr(conjunction(own)?, &schema).ok()
}

/// Such a filter over the dictionary at position `at` of the table, by which the scan skips row groups.
pub fn on_dictionary(filter: &Arc<dyn PhysicalExpr>, at: usize) -> Result<Arc<dyn PhysicalExpr>> {
    let moved = Arc::clone(filter).transform_up(|part| {
        let Some(column) = part.downcast_ref::<Column>() else { return Ok(Transformed::no(part)) };
        let column = Arc::new(Column::new(column.name(), at));
        Ok(Transformed::yes(Arc::new(CastExpr::new(column, types::STRING, None)) as _))
    });
    Ok(moved?.data)
}
