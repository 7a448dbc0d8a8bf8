//! `mmdb_lookup`: the record of an address in a file of MaxMind's format.

mod record;
mod shape;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use datafusion::arrow::array::{Array, ArrayRef, StringArray, UInt32Builder};
use datafusion::arrow::compute::take;
use datafusion::arrow::datatypes::DataType;
use datafusion::common::{Result as RunResult, exec_datafusion_err};
use hashbrown::hash_map::Entry;
use hashbrown::{HashMap, HashSet};
use maxminddb::{MaxMindDbError, Reader};
use parking_lot::Mutex;
use record::Value;
use shape::Shape;

use super::Address;
use crate::error::{Result, SqlError, suggest};
use crate::formats::Column;
use crate::functions::Call;
use crate::functions::extraction::{Reads, extraction};
use crate::functions::json::required_text;
use crate::typed::Typed;

pub fn mmdb_lookup(call: Call) -> Result<Typed> {
    let (name, named) = (required_text(&call, 0)?, &call.settings.mmdb_databases);
    let path = named.get(&name).ok_or_else(|| {
        let help = suggest(&name, named.keys())
            .unwrap_or("give the node `mmdb_databases: { geo: \"City.mmdb\" }`, and pass 'geo'".to_owned());
        SqlError::new(format!("the node's `mmdb_databases` has no database named `{name}`")).with_help(help)
    })?;
    let database = Database::cached(path).map_err(|error| SqlError::new(unreadable(path, error)))?;
    extraction(&call, 1, (path, database.version), database.record_type.clone(), move |reads| {
        let (database, reads) = (Arc::clone(&database), reads.clone());
        Ok(Box::new(move |addresses| database.look_up(addresses, &reads)))
    })
}

fn unreadable(path: &Path, error: MaxMindDbError) -> String {
    format!("cannot read {} as a MaxMind database: {error}", path.display())
}

struct Database {
    path: PathBuf,
    /// The file's length and time of change.
    version: (u64, SystemTime),
    reader: Reader<Vec<u8>>,
    /// What fits every record.
    record_type: DataType,
}

impl Database {
    /// A stream plans its statements for each epoch, and reads the file again only if it has changed.
    fn cached(path: &Path) -> Result<Arc<Self>, MaxMindDbError> {
        static OPEN: Mutex<BTreeMap<PathBuf, Arc<Database>>> = Mutex::new(BTreeMap::new());
        let (file, mut open) = (path.metadata()?, OPEN.lock());
        let version = (file.len(), file.modified()?);
        if let Some(known) = open.get(path).filter(|known| known.version == version) {
            return Ok(Arc::clone(known));
        }
        let reader = Reader::open_readfile(path)?;
        let database = Arc::new(Self { path: path.into(), version, record_type: survey(&reader)?, reader });
        open.insert(path.into(), Arc::clone(&database));
        Ok(database)
    }

    /// Each record is decoded once a batch, however many addresses lead to it.
    fn look_up(&self, addresses: &StringArray, reads: &Reads) -> RunResult<ArrayRef> {
        let damaged = |error| exec_datafusion_err!("{}", unreadable(&self.path, error));
        let (mut records, mut positions) = (Column::new(&self.record_type), HashMap::new());
        let mut picks = UInt32Builder::with_capacity(addresses.len());
        let has_v6 = self.reader.metadata().ip_version == 6;
        for text in addresses {
            let address = text.and_then(Address::parse).filter(|address| has_v6 || address.v4().is_some());
            let found =
                address.map(|address| self.reader.lookup(address.into())).transpose().map_err(damaged)?;
            let Some((offset, found)) = found.and_then(|found| Some((found.offset()?, found))) else {
                picks.append_null();
                continue;
            };
            picks.append_value(match positions.entry(offset) {
                Entry::Occupied(known) => *known.get(),
                Entry::Vacant(new) => {
                    let position = *new.insert(records.rows() as u32);
                    record::push(&found, reads, &mut records).map_err(damaged)?;
                    position
                }
            });
        }
        Ok(take(&records.finish()?, &picks.finish(), None)?)
    }
}

/// The format has no schema, and a sample would miss the fields that few records have.
fn survey(reader: &Reader<Vec<u8>>) -> Result<DataType, MaxMindDbError> {
    let (mut shape, mut seen) = (Shape::Unknown, HashSet::new());
    for network in reader.networks(Default::default())? {
        let network = network?;
        if seen.insert(network.offset())
            && let Some(record) = network.decode::<Value>()?
        {
            shape.widen(&record, 0).map_err(MaxMindDbError::decoding)?;
        }
    }
    Ok(shape.data_type())
}
