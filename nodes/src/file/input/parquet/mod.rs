//! Parquet, through DataFusion's scan, which skips row groups and pages by their statistics.

mod columns;
mod footer;
mod packing;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use async_trait::async_trait;
use columns::{narrowed, refilled, with_plain_strings};
use datafusion::arrow::datatypes::{FieldRef, Fields, Schema, SchemaRef};
use datafusion::catalog::Session;
use datafusion::datasource::file_format::FileFormat;
use datafusion::datasource::file_format::parquet::ParquetFormat;
use datafusion::datasource::listing::PartitionedFile;
use datafusion::datasource::physical_plan::{FileGroup, FileScanConfigBuilder, ParquetSource};
use datafusion::datasource::table_schema::TableSchema;
use datafusion::execution::SessionState;
use datafusion::execution::object_store::ObjectStoreUrl;
use datafusion::physical_expr::conjunction_opt;
use datafusion::physical_plan::ExecutionPlan;
use footer::{Footer, statistics};
use object_store::ObjectStore;
use packing::{filter_on, is_packed, on_dictionary, with_packing};
use punchline_runtime::{Erased, FieldPath, Packed, Remedy, Result, Scan, Source, parts, unpacked};
use punchline_sql::types;

use super::Request;
use super::data_file::Place;
use super::listing::Listing;
use super::pieces::{Piece, cut};
use super::schemas::{merge, position};
use crate::file::in_options;

#[derive(Debug, Clone)]
struct Parquet {
    listing: Arc<Listing>,
    format: Arc<ParquetFormat>,
    session: Erased<SessionState>,
    url: ObjectStoreUrl,
    store: Arc<dyn ObjectStore>,
    /// The columns in the files.
    stored: Fields,
    /// Whether they are the first file's, and each other file must be checked against them.
    is_sampled: bool,
    has_scanned: Arc<AtomicBool>,
}

pub async fn open(request: Request, session: &Erased<SessionState>) -> Result<Arc<dyn Source>> {
    let mut options = session.table_options().parquet.clone();
    options.global.schema_force_view_types = false;
    // Spark writes its `TIMESTAMP` as INT96.
    (options.global.coerce_int96, options.global.coerce_int96_tz) = (Some("us".into()), Some("UTC".into()));
    let url = match request.listing.files.first().map(|file| &file.place) {
        Some(Place::S3(bucket, _)) => bucket.url.clone(),
        _ => ObjectStoreUrl::local_filesystem(),
    };
    let mut parquet = Parquet {
        listing: Arc::clone(&request.listing),
        format: Arc::new(ParquetFormat::new().with_options(options)),
        session: session.clone(),
        store: session.runtime_env().object_store(&url)?,
        url,
        stored: Fields::empty(),
        is_sampled: false,
        has_scanned: Arc::default(),
    };
    if let Some(first) = parquet.footers((0..request.listing.files.len()).take(1)).await?.pop() {
        parquet.stored = first.fields;
    }
    if let Some(declared) = &request.declared {
        // DataFusion finds a column only by its exact name.
        let spelled = |name: &str| {
            position(&parquet.stored, name).map_or(name.to_owned(), |at| parquet.stored[at].name().clone())
        };
        parquet.stored = declared
            .iter()
            .map(|field| types::field(spelled(field.name()), field.data_type().clone()))
            .collect();
    } else {
        parquet.is_sampled = request.listing.files.len() > 1
            && request.options.flag("mergeSchema", true).map_err(in_options)?;
    }
    Ok(Arc::new(parquet))
}

impl Parquet {
    fn piece(&self, piece: &Piece, footer: &Footer, packed: &[FieldRef]) -> Result<PartitionedFile> {
        let planned = PartitionedFile::new_from_meta(footer.object.clone())
            .with_partition_values(self.listing.partitions.values(piece.file)?)
            .with_range(piece.bytes.start as i64, piece.bytes.end as i64);
        let plain = with_plain_strings(&footer.schema);
        let wanted: Fields = plain.fields().iter().map(|field| with_packing(field, packed)).collect();
        Ok(if wanted == *footer.schema.fields() {
            planned
        } else {
            planned.with_arrow_schema(Arc::new(Schema::new(wanted)))
        })
    }

    /// The columns that hold those of these files too.
    fn merged(&self, footers: &[Footer]) -> Result<Fields> {
        footers.iter().try_fold(self.stored.clone(), |all, footer| {
            let file = &self.listing.files[footer.file];
            merge(&all, &footer.fields).map_err(|error| file.error(&error).with_help(error.help.clone()))
        })
    }

    /// The stored columns, with structs cut down to `paths`. One stays whole if a file lacks part of
    /// what is left, because DataFusion cannot read a struct that has none of the wanted fields.
    fn narrowest(&self, footers: &[Footer], paths: &[FieldPath]) -> Fields {
        let paths: Vec<&[String]> = paths.iter().map(Vec::as_slice).collect();
        let is_in = |cut: &FieldRef, footer: &Footer| {
            footer
                .fields
                .find(cut.name())
                .is_none_or(|(_, field)| narrowed(field, &paths).as_ref() == Some(cut))
        };
        let narrow = |whole: &FieldRef| {
            let cut = narrowed(whole, &paths)
                .filter(|cut| cut != whole && footers.iter().all(|footer| is_in(cut, footer)));
            cut.unwrap_or(Arc::clone(whole))
        };
        self.stored.iter().map(narrow).collect()
    }

    fn table(&self, stored: Fields) -> TableSchema {
        TableSchema::builder(Arc::new(Schema::new(stored)))
            .with_table_partition_cols(self.listing.partitions.fields().clone())
            .build()
    }
}

#[async_trait]
impl Source for Parquet {
    fn schema(&self) -> SchemaRef {
        Arc::clone(self.table(self.stored.clone()).table_schema())
    }

    async fn scan(&self, scan: Scan<'_>, session: &dyn Session) -> Result<Arc<dyn ExecutionPlan>> {
        let (files, chosen) = (&self.listing.files, self.listing.partitions.select(scan.filters, session)?);
        let footers = self.footers(chosen.iter().copied()).await?;
        if self.is_sampled && self.merged(&footers)? != self.stored {
            return Err(
                punchline_runtime::Error::new("the files have different columns").with_remedy(Remedy::Widen)
            );
        }
        self.has_scanned.store(true, Ordering::Relaxed);
        if chosen.is_empty() {
            return Ok(parts(Arc::new(self.schema().project(scan.columns)?), Vec::new(), Some(0)));
        }
        let stored = self.narrowest(&footers, scan.paths);
        let (mut packed_fields, mut packed, mut pruning) = (Vec::new(), Vec::new(), Vec::new());
        for (column, &at) in scan.columns.iter().enumerate() {
            if let Some(field) = stored.get(at).filter(|field| is_packed(field, &footers)) {
                let filter = filter_on(field, scan.filters, session);
                pruning.extend(filter.as_ref().map(|filter| on_dictionary(filter, at)).transpose()?);
                packed_fields.push(Arc::clone(field));
                packed.push(Packed { column, filter });
            }
        }
        let mut groups = Vec::new();
        for run in cut(files, &chosen, session.config().target_partitions(), |_| true) {
            let footer = |piece: &Piece| &footers[chosen.partition_point(|at| *at < piece.file)];
            let pieces = run.iter().map(|piece| self.piece(piece, footer(piece), &packed_fields));
            groups.push(FileGroup::new(pieces.collect::<Result<_>>()?));
        }
        let source = ParquetSource::new(
            self.table(stored.iter().map(|field| with_packing(field, &packed_fields)).collect()),
        );
        let source = conjunction_opt(pruning).map(|filter| source.with_predicate(filter)).unwrap_or(source);
        let config = FileScanConfigBuilder::new(self.url.clone(), Arc::new(source))
            .with_file_groups(groups)
            .with_statistics(statistics(&footers, &self.table(stored))?)
            .with_projection_indices(Some(scan.columns.to_vec()))?
            .with_preserve_order(true)
            .with_limit(scan.limit);
        let plan = self.format.create_physical_plan(session, config.build()).await?;
        refilled(unpacked(plan, packed), &self.schema().project(scan.columns)?)
    }

    fn is_cheap_to_reread(&self) -> bool {
        true
    }

    /// A scan checks the files that it reads, and those that it rules out do not count.
    fn is_unverified(&self) -> bool {
        self.is_sampled && !self.has_scanned.load(Ordering::Relaxed)
    }

    async fn widen(&self) -> Result<Option<Arc<dyn Source>>> {
        if !self.is_sampled {
            return Ok(None);
        }
        let stored = self.merged(&self.footers(0..self.listing.files.len()).await?)?;
        Ok((stored != self.stored).then(|| Arc::new(Self { stored, is_sampled: false, ..self.clone() }) as _))
    }
}
