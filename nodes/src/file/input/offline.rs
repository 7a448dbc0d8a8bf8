//! What a `file_input` can tell without a connection, in spite of its faults.

use punchline_runtime::{Context, Error, Input, Offline, Result};
use punchline_sql::meant;

use super::{EVERY_OPTION, FileInput};
use crate::file::location::Location;

impl FileInput {
    pub(super) async fn look(&self, context: &Context) -> Result<Offline> {
        let (mut mended, mut faults) = (self.clone(), Vec::new());
        let known = || EVERY_OPTION.iter().flat_map(|list| list.split_whitespace());
        mended.options.0.clear();
        for (name, value) in &self.options.0 {
            let alone = punchline_runtime::Properties([(name.clone(), value.clone())].into());
            faults.extend(super::options(&alone, &EVERY_OPTION).err());
            mended.options.0.extend(meant(name, known()).map(|name| (name.to_owned(), value.clone())));
        }
        if let Err(error) = self.declared() {
            faults.push(error);
            mended.schema = None;
        }
        let found = mended.open_here(context).await;
        // Other columns than those meant would make false faults.
        let is_true = mended.schema == self.schema && mended.options.0.len() == self.options.0.len();
        let Err(error) = Error::any(faults) else { return found };
        match found {
            Ok(found) if is_true => Ok(Offline::Despite(error, Box::new(found))),
            Err(other)
                if other
                    .setting
                    .as_deref()
                    .is_some_and(|setting| ["path", "file_name"].contains(&setting)) =>
            {
                Err(error.and(other))
            }
            _ => Err(error),
        }
    }

    async fn open_here(&self, context: &Context) -> Result<Offline> {
        let (setting, path) = self.path(context)?;
        match Location::parse(path, context).map_err(|error| error.in_setting(setting))? {
            Location::Local(_) => self.open(context).await.map(Offline::Opened),
            Location::S3(..) => Ok(Offline::Unknown),
        }
    }
}
