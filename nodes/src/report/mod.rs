//! The `report` node: one HTML page, and a zip file that also holds what the page was made from.
//!
//! Each dataset is staged as a `section`: its first rows as text, and all of them as Parquet. When the
//! run has succeeded, `page` and `archive` put the sections together.

mod archive;
mod axis;
mod chart;
mod drawing;
mod format;
mod page;
mod run;
mod section;

use std::any::Any;
use std::io::Write;
use std::path::PathBuf;
use std::sync::OnceLock;

use async_trait::async_trait;
use chart::ChartSettings;
use format::Format;
use punchline_runtime::{Committed, Context, Error, Node, Output, Properties, Result, Rows, Staged, Summary};
use punchline_sql::{Settings, Table, suggest};
pub use run::{Failure, RunReport};
use schemars::JsonSchema;
use section::Section;
use serde::Deserialize;

use crate::file::{ParquetFile, Replacement};
use crate::sql::is_same;

/// A browser is slow with more.
const MOST_ROWS: usize = 100_000;

/// Writes [one HTML page](reports.md), with a section for each dataset that it subscribes to. It
/// replaces the previous page only when the whole run has succeeded.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Report {
    /// The page, a local file.
    path: String,
    /// The heading of the page.
    #[serde(default = "default_title")]
    title: String,
    /// A [format](reports.md#formats), such as `"DOLLAR13.2"`, for each column that is named.
    #[serde(default)]
    formats: Properties,
    /// A chart, drawn for each dataset that has both of its columns.
    chart: Option<ChartSettings>,
    /// A local zip file for the page, every row as Parquet, the SQL and the summary of the run.
    archive: Option<String>,
    /// How many rows of each dataset the page shows, up to 100,000.
    #[serde(default = "default_rows")]
    max_rows: usize,
    #[serde(skip)]
    checked: OnceLock<Checked>,
}

/// What the settings come to.
struct Checked {
    page: PathBuf,
    archive: Option<PathBuf>,
    formats: Vec<(String, Format)>,
    settings: Settings,
}

fn default_title() -> String {
    "Report".to_owned()
}

fn default_rows() -> usize {
    1000
}

impl Node for Report {
    const TYPE: &'static str = "report";
}

impl Report {
    fn checked(&self) -> Result<&Checked> {
        self.checked.get().ok_or_else(|| Error::new("the output was not checked"))
    }
}

impl Checked {
    fn format(&self, column: &str) -> Option<Format> {
        self.formats.iter().find(|(name, _)| is_same(name, column)).map(|(_, format)| *format)
    }
}

fn in_format(error: Error, column: &str) -> Error {
    error.in_setting(column).in_setting("formats")
}

#[async_trait]
impl Output for Report {
    fn check(&self, _: usize, context: &Context) -> Result<()> {
        if self.max_rows > MOST_ROWS {
            let help = "an `archive` holds every row".to_owned();
            return Err(Error::new("a page shows at most 100,000 rows of a dataset")
                .with_help(help)
                .in_setting("max_rows"));
        }
        let formats = self.formats.0.iter().map(|(column, format)| {
            Ok((column.clone(), Format::parse(format).map_err(|error| in_format(error, column))?))
        });
        let formats = formats.collect::<Result<_>>()?;
        let resolve =
            |path, setting| Replacement::resolve(path, context).map_err(|error| error.in_setting(setting));
        let page = resolve(&self.path, "path")?;
        let archive = self.archive.as_deref().map(|path| resolve(path, "archive")).transpose()?;
        if archive.as_ref() == Some(&page) {
            return Err(Error::new("the page is also written there").in_setting("archive"));
        }
        self.checked.get_or_init(|| Checked { page, archive, formats, settings: context.sql.clone() });
        Ok(())
    }

    fn target(&self) -> Option<String> {
        Some(self.checked.get()?.page.display().to_string())
    }

    fn other_targets(&self) -> Vec<String> {
        self.checked
            .get()
            .iter()
            .flat_map(|checked| &checked.archive)
            .map(|path| path.display().to_string())
            .collect()
    }

    fn describes_run(&self) -> bool {
        true
    }

    fn check_together(&self, datasets: &[(String, Table)]) -> Result<()> {
        for (at, (name, _)) in datasets.iter().enumerate() {
            if datasets[..at].iter().any(|(earlier, _)| earlier == name) {
                return Err(Error::new(format!("`{name}` is subscribed to twice")).in_setting("subscribe"));
            }
        }
        // An empty dataset may have lost the very columns that are named.
        if datasets.iter().any(|(_, table)| table.names.is_empty()) {
            return Ok(());
        }
        let require = |name: &str| {
            let known: indexmap::IndexSet<_> = datasets.iter().flat_map(|(_, table)| &table.names).collect();
            match known.iter().any(|known| is_same(known, name)) {
                true => Ok(()),
                false => Err(Error::new(format!("unknown column `{name}`")).with_help(suggest(name, known))),
            }
        };
        for column in self.formats.0.keys() {
            require(column).map_err(|error| in_format(error, column))?;
        }
        let Some(chart) = &self.chart else { return Ok(()) };
        require(&chart.x).map_err(|error| error.in_setting("chart.x"))?;
        require(&chart.y).map_err(|error| error.in_setting("chart.y"))?;
        match datasets.iter().any(|(_, table)| chart.columns(&table.schema()).is_some()) {
            true => Ok(()),
            false => Err(Error::new(format!("no dataset has both `{}` and `{}`", chart.x, chart.y))
                .in_setting("chart")),
        }
    }

    fn plan(&self, dataset: Table) -> Result<Table> {
        let (checked, schema) = (self.checked()?, dataset.schema());
        for column in schema.fields() {
            let fits = checked.format(column.name()).map_or(Ok(()), |format| format.check(column));
            fits.map_err(|error| in_format(error, column.name()))?;
        }
        if let Some((_, y)) = self.chart.as_ref().and_then(|chart| chart.columns(&schema)) {
            format::require_number(schema.field(y)).map_err(|error| error.in_setting("chart.y"))?;
        }
        if checked.archive.is_some() {
            ParquetFile::check(&schema, &checked.settings).map_err(|error| error.in_setting("archive"))?;
        }
        Ok(dataset)
    }

    async fn stage(&self, rows: Rows, _: &Context) -> Result<Box<dyn Staged>> {
        Ok(Box::new(Section::read(rows, self).await?))
    }

    async fn commit(
        &self,
        staged: Vec<Box<dyn Staged>>,
        run: &Summary,
        context: &Context,
    ) -> Result<Vec<Committed>> {
        let checked = self.checked()?;
        let sections = staged.into_iter().filter_map(|staged| (staged as Box<dyn Any>).downcast().ok());
        let sections: Vec<Section> = sections.map(|section| *section).collect();
        // Skipped datasets alone never replace existing data.
        let is_all_skipped = sections.iter().all(|section| section.is_skipped);
        if is_all_skipped && checked.page.exists() {
            let left = |section: &Section| {
                let note =
                    format!("`{}` was skipped, so the existing report was left as it is", section.dataset);
                Committed { rows: 0, note: Some(note) }
            };
            return Ok(sections.iter().map(left).collect());
        }
        let keeps_archive = is_all_skipped && checked.archive.as_ref().is_some_and(|path| path.exists());
        let archive = checked.archive.as_ref().filter(|_| !keeps_archive);

        let html = page::render(&self.title, &sections, archive.map(PathBuf::as_path), &context.sql)?;
        let page = Replacement::write(&checked.page, |mut file| file.write_all(html.as_bytes()))?;
        if let Some(path) = archive {
            let contents = archive::Contents { html: &html, sections: &sections, run, context };
            Replacement::write(path, |file| contents.write(file))?.commit()?;
        }
        page.commit()?;

        let mut committed =
            sections.into_iter().map(|section| Box::new(section).commit()).collect::<Result<Vec<_>>>()?;
        for note in committed.iter_mut().filter(|_| keeps_archive).flat_map(|done| &mut done.note) {
            *note += "; the existing archive was left as it is";
        }
        Ok(committed)
    }
}
