//! The `dataset_generator` node: rows written in the punchline itself.

use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::array::RecordBatch;
use punchline_json::{Decoder, Object, Rules, Scanner};
use punchline_runtime::{Constant, Context, Error, Input, Node, Offline, Result, Source};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

/// Publishes rows that are written in the punchline. Columns are inferred as from a JSON file.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct DatasetGenerator {
    /// An object for each row. A key that a row lacks is NULL.
    input_data: Vec<Map<String, Value>>,
}

impl Node for DatasetGenerator {
    const TYPE: &'static str = "dataset_generator";
    const DATA_SETTING: Option<&'static str> = Some("input_data");
}

#[async_trait]
impl Input for DatasetGenerator {
    async fn open(&self, _: &Context) -> Result<Arc<dyn Source>> {
        Ok(Arc::new(Constant(infer_rows(&self.input_data).map_err(|error| error.in_setting("input_data"))?)))
    }

    async fn open_offline(&self, context: &Context) -> Result<Offline> {
        self.open(context).await.map(Offline::Opened)
    }
}

pub fn infer_rows(rows: &[Map<String, Value>]) -> Result<RecordBatch> {
    decode(&serde_json::to_string(rows).map_err(Error::new)?).map_err(Error::new)
}

fn decode(list: &str) -> punchline_json::Result<RecordBatch> {
    let mut shape = Object::default();
    Scanner::new(list).array(|scanner| shape.observe(scanner))?;
    shape.sort();
    let mut decoder = Decoder::new(&shape);
    Scanner::new(list).array(|scanner| decoder.decode(scanner, Rules::Inferred))?;
    decoder.finish()
}
