//! What the end of a file says of it.

use std::sync::Arc;

use datafusion::arrow::datatypes::{Fields, Schema, TimeUnit};
use datafusion::common::Statistics;
use datafusion::common::stats::Precision;
use datafusion::datasource::physical_plan::parquet::metadata::DFParquetMetadata;
use datafusion::datasource::table_schema::TableSchema;
use datafusion::parquet::file::metadata::ParquetMetaData;
use futures::{StreamExt, TryStreamExt};
use object_store::ObjectMeta;
use punchline_runtime::Result;

use super::Parquet;
use super::columns::{scanned, with_plain_strings};
use crate::file::input::data_file::{DataFile, Place};

/// How many are fetched at once.
const AT_ONCE: usize = 32;

pub struct Footer {
    /// A position in the listing.
    pub file: usize,
    pub object: ObjectMeta,
    pub metadata: Arc<ParquetMetaData>,
    /// As its writer describes it.
    pub schema: Schema,
    /// The columns as a scan gives them, less those that folders name.
    pub fields: Fields,
}

impl Parquet {
    pub(super) async fn footers(&self, files: impl IntoIterator<Item = usize>) -> Result<Vec<Footer>> {
        let footers: Vec<_> = files.into_iter().map(|at| self.footer(at)).collect();
        futures::stream::iter(footers).buffered(AT_ONCE).try_collect().await
    }

    async fn footer(&self, at: usize) -> Result<Footer> {
        let file = &self.listing.files[at];
        let (object, options) = (object(file)?, &self.format.options().global);
        let reader = DFParquetMetadata::new(self.store.as_ref(), &object)
            .with_metadata_size_hint(options.metadata_size_hint)
            .with_file_metadata_cache(Some(
                self.session.runtime_env().cache_manager.get_file_metadata_cache(),
            ))
            .with_coerce_int96(Some(TimeUnit::Microsecond))
            .with_coerce_int96_tz(options.coerce_int96_tz.as_deref().map(Arc::from));
        let metadata = reader.fetch_metadata().await.map_err(|error| file.error(error.find_root()))?;
        let schema = reader.fetch_schema().await.map_err(|error| file.error(error.find_root()))?;
        let plain = with_plain_strings(&schema);
        let stored =
            plain.fields().iter().filter(|field| self.listing.partitions.position(field.name()).is_none());
        Ok(Footer { file: at, fields: stored.map(scanned).collect(), object, metadata, schema })
    }
}

/// Footers are cached by path, size and time.
fn object(file: &DataFile) -> Result<ObjectMeta> {
    match &file.place {
        Place::S3(_, object) => Ok(object.clone()),
        Place::Local(path) => Ok(ObjectMeta {
            location: object_store::path::Path::from_filesystem_path(path)
                .map_err(|error| file.error(error))?,
            last_modified: file.modified.into(),
            size: file.size,
            e_tag: None,
            version: None,
        }),
    }
}

/// Sizes and bounds, with which joins are planned. They are marked inexact so that no answer is taken
/// from them: writers leave NaN out of bounds.
pub fn statistics(footers: &[Footer], table: &TableSchema) -> Result<Statistics> {
    let each = footers.iter().map(|footer| {
        DFParquetMetadata::statistics_from_parquet_metadata(&footer.metadata, table.file_schema())
    });
    let each = each.collect::<Result<Vec<_>, _>>()?;
    let mut all = Statistics::try_merge_iter(&each, table.file_schema())?.to_inexact();
    all.column_statistics.resize(table.table_schema().fields().len(), Default::default());
    if all.total_byte_size == Precision::Absent {
        all.total_byte_size =
            Precision::Inexact(footers.iter().map(|footer| footer.object.size as usize).sum());
    }
    Ok(all)
}
