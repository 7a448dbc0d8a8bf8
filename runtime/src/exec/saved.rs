//! Rows kept on disk, so that a repeat of a run sends the very same ones in the same order.

use std::fs::File;

use datafusion::arrow::ipc::reader::FileReader;
use datafusion::arrow::ipc::writer::FileWriter;
use futures::{StreamExt, TryStreamExt};

use super::{Batches, Rows};
use crate::state::Draft;
use crate::{Error, Result, Step};

impl Rows {
    /// The rows of the first attempt at `step`, and whether that was an earlier one.
    pub async fn saved(self, step: &Step) -> Result<(Batches, bool)> {
        let (path, schema) = (step.saved_rows(), self.schema.clone());
        let is_repeat = path.exists();
        if !is_repeat {
            let (draft, file) = Draft::create(&path)?;
            let mut writer = FileWriter::try_new(file, &schema).map_err(|error| draft.error(error))?;
            let mut batches = self.in_order()?;
            while let Some(batch) = batches.try_next().await? {
                writer.write(&batch).map_err(|error| draft.error(error))?;
            }
            draft.finish(writer.into_inner().map_err(|error| draft.error(error))?)?;
        }
        let file = File::open(&path).map_err(|error| Error::io("read", &path, error))?;
        let reader =
            FileReader::try_new_buffered(file, None).map_err(|error| Error::io("read", &path, error))?;
        if reader.schema().fields() != schema.fields() {
            let help = format!(
                "finish that attempt with the punchline as it was, or remove {} and risk wrong rows",
                path.display()
            );
            return Err(
                Error::new("an unfinished attempt began to send rows with other columns").with_help(help)
            );
        }
        let batches = reader.map(move |batch| batch.map_err(|error| Error::io("read", &path, error)));
        Ok((futures::stream::iter(batches).boxed(), is_repeat))
    }
}
