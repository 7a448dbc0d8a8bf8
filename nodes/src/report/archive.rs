//! The zip file. Its entries are stored as they are, since Parquet is compressed already.

use std::fs::File;
use std::io::{self, BufWriter, Write};

use chrono::{Datelike, Timelike};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use punchline_runtime::{Context, Line, Summary};
use serde_json::{Value, json};
use zip::write::SimpleFileOptions;
use zip::{DateTime, ZipWriter};

use super::section::Section;
use crate::sql::{Reader, without_secrets};

/// A dataset's name must not lead out of the folder that it is unpacked in.
const UNSAFE_IN_NAMES: &AsciiSet = &NON_ALPHANUMERIC.remove(b'_').remove(b'-');

pub struct Contents<'a> {
    pub html: &'a str,
    pub sections: &'a [Section],
    pub run: &'a Summary,
    pub context: &'a Context,
}

impl Contents<'_> {
    pub fn write(&self, file: File) -> io::Result<()> {
        let now = self.context.sql.now;
        let [month, day, hour, minute] =
            [now.month(), now.day(), now.hour(), now.minute()].map(|part| part as u8);
        let time = DateTime::from_date_and_time(now.year() as u16, month, day, hour, minute, 0);
        let options = SimpleFileOptions::default().last_modified_time(time.unwrap_or_default());

        let mut zip = ZipWriter::new(BufWriter::new(file));
        let (statements, summary) = (self.statements(), format!("{:#}\n", self.summary()));
        for (name, text) in
            [("report.html", self.html), ("statements.sql", &statements), ("summary.json", &summary)]
        {
            zip.start_file(name, options)?;
            zip.write_all(text.as_bytes())?;
        }
        for section in self.sections {
            let Some(mut data) = section.data.as_ref().map(|data| data.open()).transpose()? else { continue };
            zip.start_file(
                data_name(section),
                options.large_file(data.metadata()?.len() >= u32::MAX.into()),
            )?;
            io::copy(&mut data, &mut zip)?;
        }
        zip.finish()?.flush()
    }

    fn statements(&self) -> String {
        let statement = |(component, text): &(String, String)| {
            let text = without_secrets(text, Reader::File, &self.context.variables, &self.context.sql);
            let text = text.trim().trim_end_matches(';');
            let end = if text.lines().last().is_some_and(|line| line.contains("--")) { "\n;" } else { ";" };
            format!("-- {}\n{text}{end}\n", component.escape_debug())
        };
        self.run.statements.iter().map(statement).collect::<Vec<_>>().join("\n")
    }

    fn summary(&self) -> Value {
        let line = |line: &Line| {
            let seconds = line.elapsed.as_millis() as f64 / 1000.0;
            json!({ "component": line.component, "type": line.node_type, "rows": line.rows, "seconds": seconds, "note": line.note })
        };
        let dataset = |section: &Section| {
            let file = section.data.as_ref().map(|_| data_name(section));
            json!({ "name": section.dataset, "rows": section.rows, "rows_shown": section.shown, "skipped": section.is_skipped, "file": file })
        };
        json!({
            "started": self.context.sql.now.to_rfc3339_opts(chrono::SecondsFormat::Secs, true),
            "inputs": self.run.inputs.iter().map(line).collect::<Vec<_>>(),
            "outputs": self.run.outputs.iter().map(line).collect::<Vec<_>>(),
            "datasets": self.sections.iter().map(dataset).collect::<Vec<_>>(),
            "warnings": self.run.warnings,
        })
    }
}

fn data_name(section: &Section) -> String {
    format!("data/{}.parquet", utf8_percent_encode(&section.dataset, UNSAFE_IN_NAMES))
}
