//! JSON: a record on each line, or arrays of them, or documents that span lines.

mod rows;

use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, Fields};
use punchline_json::{Blocks, Kind, Object, Records, Scanner, Shape};
use punchline_runtime::{Error, Result};
use punchline_sql::formats::Times;
use punchline_sql::types;
use rows::Rows;
pub use rows::read_instant;

use super::Request;
use super::data_file::DataFile;
use super::lines::{Flaw, Mode, Stream, TextFiles, corrupt_column, next_lines, require_usual_lines};
use super::pieces::{Piece, sample, visit_all};
use super::reader::{BATCH_BYTES, BATCH_ROWS, Batches, Reader, Wanted, batches};
use crate::file::{in_options, wrong_option};

pub const OPTIONS: &str = "mode columnNameOfCorruptRecord multiLine primitivesAsString allowComments dateFormat \
    timestampFormat timestampNTZFormat timeZone samplingRatio inferSchema header allowSingleQuotes \
    allowNonNumericNumbers prefersDecimal dropFieldIfAllNull inferTimestamp allowUnquotedFieldNames \
    allowNumericLeadingZeros allowBackslashEscapingAnyCharacter allowUnquotedControlChars";

/// Options that we take only with Spark's default, which is false.
const NEVER: [&str; 7] = [
    "prefersDecimal",
    "dropFieldIfAllNull",
    "inferTimestamp",
    "allowUnquotedFieldNames",
    "allowNumericLeadingZeros",
    "allowBackslashEscapingAnyCharacter",
    "allowUnquotedControlChars",
];

#[derive(Clone)]
struct Json {
    files: TextFiles,
    shape: Object,
    is_sampled: bool,
    /// Present when the shape is declared.
    times: Option<Times>,
    /// With any other than `Fail`, a record is a line.
    mode: Mode,
    corrupt_column: String,
    has_comments: bool,
    primitives_as_strings: bool,
}

pub fn open(request: &Request) -> Result<Arc<dyn Reader>> {
    let flag = |name| request.options.flag(name, false).map_err(in_options);
    require_usual_lines(&request.options)?;
    for name in NEVER {
        if flag(name)? {
            return Err(wrong_option(name, "false: true is not supported"));
        }
    }
    let (mut files, mode) = (TextFiles::new(request)?, Mode::of(&request.options)?);
    files.may_split = !flag("multiLine")?;
    let mut json = Json {
        // After a fault in a document, nothing tells where the next record starts.
        mode: if files.may_split { mode } else { Mode::Fail },
        files,
        shape: Object::default(),
        is_sampled: false,
        times: None,
        corrupt_column: corrupt_column(&request.options),
        has_comments: flag("allowComments")?,
        primitives_as_strings: flag("primitivesAsString")?,
    };
    let Some(columns) = &request.declared else { return Ok(Arc::new(json.sampled()?)) };
    json.shape = declared_json(columns)?;
    json.times = Some(Times::new(&request.options, &request.settings).map_err(in_options)?);
    Ok(Arc::new(json))
}

/// The shape of records that have these `columns`.
pub fn declared_json(columns: &Fields) -> Result<Object> {
    if columns.iter().any(|column| {
        types::contains(column.data_type(), &|inner| {
            matches!(inner, DataType::Interval(_) | DataType::Duration(_))
        })
    }) {
        return Err(
            Error::new("intervals cannot be read from JSON; read a string and CAST it").in_setting("schema")
        );
    }
    Ok(match Shape::declared(&DataType::Struct(columns.clone())) {
        Shape::Object(shape) => shape,
        _ => Object::default(),
    })
}

/// The records of a piece.
enum Input {
    Strict(Records<Stream>),
    Lines(Blocks<Stream>),
}

/// What is done with records.
trait Sink {
    fn record(&mut self, scanner: &mut Scanner) -> punchline_json::Result<()>;
    /// Takes at once what records it can from the start of `text`, and tells their bytes.
    fn records(&mut self, _text: &str) -> usize {
        0
    }
    /// Called after the records of each line, or in their place if it is not JSON.
    fn line(&mut self, text: &str, is_json: bool);
}

impl Json {
    fn input(&self, files: &TextFiles, piece: &Piece) -> Result<Input> {
        let stream = files.open(piece)?;
        Ok(match self.mode {
            Mode::Fail => Input::Strict(Records::new(stream).with_comments(self.has_comments)),
            _ => Input::Lines(Blocks::new(stream)),
        })
    }

    /// Gives `sink` the next block. Tells how many bytes have been read in all, unless they are the last.
    fn next_block(&self, input: &mut Input, sink: &mut impl Sink) -> Result<Option<u64>, Flaw> {
        Ok(match input {
            Input::Strict(records) => {
                records.next_block_with(sink, Sink::records, Sink::record)?.then(|| records.consumed())
            }
            Input::Lines(blocks) => {
                next_lines(blocks, |line| self.visit_line(line, sink))?.then(|| blocks.consumed())
            }
        })
    }

    fn visit_line(&self, line: &str, sink: &mut impl Sink) {
        let each_record = |visit: &mut dyn FnMut(&mut Scanner) -> punchline_json::Result<()>| {
            let mut scanner =
                if self.has_comments { Scanner::new(line).with_comments() } else { Scanner::new(line) };
            while !scanner.is_at_end() {
                if scanner.peek()? == Kind::Array {
                    scanner.array(&mut *visit)?
                } else {
                    visit(&mut scanner)?
                }
            }
            Ok::<(), punchline_json::Error>(())
        };
        // The line is checked first, so that nothing of a broken one is kept.
        let is_json = each_record(&mut |scanner| scanner.object(|scanner, _| scanner.skip())).is_ok();
        let is_json = is_json && each_record(&mut |scanner| sink.record(scanner)).is_ok();
        sink.line(line, is_json);
    }

    /// Widens `found` by up to `most` bytes of `piece`, and tells whether that was all of it.
    fn infer(&self, files: &TextFiles, piece: &Piece, most: u64, found: &mut Inference) -> Result<bool> {
        let mut input = self.input(files, piece)?;
        loop {
            match self.next_block(&mut input, found).map_err(|flaw| files.blame(piece, flaw))? {
                Some(read) if read < most => {}
                read => return Ok(read.is_none()),
            }
        }
    }

    fn sampled(self) -> Result<Self> {
        let (mut found, mut whole) = (Inference::default(), 0);
        let (pieces, most) = sample(&self.files.listing.files);
        for piece in pieces {
            whole += usize::from(self.infer(&self.files, &piece, most, &mut found)?);
        }
        let is_sampled = whole < self.files.listing.files.len();
        let mut files = self.files.clone();
        files.may_split &= !found.spans_lines;
        Ok(self.inferred(files, [found], is_sampled))
    }

    fn inferred(
        &self,
        files: TextFiles,
        found: impl IntoIterator<Item = Inference>,
        is_sampled: bool,
    ) -> Self {
        let mut shape = Object::default();
        for found in found {
            shape.merge(found.shape);
            if found.has_bad_lines && self.mode == Mode::Null {
                shape.fields.insert(self.corrupt_column.clone(), Shape::Scalar(types::STRING));
            }
        }
        shape.sort();
        if self.primitives_as_strings {
            shape.primitives_as_strings();
        }
        Self { files, shape, is_sampled, ..self.clone() }
    }

    /// The shape that skips all that is not wanted.
    fn pruned(&self, wanted: &Wanted) -> Object {
        let mut shape = self.shape.clone();
        shape.keep_only(&wanted.paths.iter().map(Vec::as_slice).collect::<Vec<_>>());
        // A column without a type takes no memory.
        shape
            .fields
            .values_mut()
            .filter(|column| matches!(column, Shape::Unread(_)))
            .for_each(|column| *column = Shape::Unread(DataType::Null));
        shape
    }
}

impl Reader for Json {
    fn fields(&self) -> Fields {
        self.shape.arrow_fields()
    }

    fn can_split(&self, file: &DataFile) -> bool {
        self.files.can_split(file)
    }

    fn read(self: Arc<Self>, piece: &Piece, wanted: &Arc<Wanted>) -> Result<Batches> {
        let (mut input, piece, mut read) = (self.input(&self.files, piece)?, piece.clone(), Some(0));
        let mut rows = Rows::new(&self, wanted);
        Ok(batches(move || {
            let most = read.unwrap_or_default() + BATCH_BYTES;
            while read.is_some_and(|read| read < most) && rows.decoder.rows() < BATCH_ROWS {
                read =
                    self.next_block(&mut input, &mut rows).map_err(|flaw| self.files.blame(&piece, flaw))?;
            }
            if rows.needs_widening {
                return Err(self.files.blame(
                    &piece,
                    Flaw { offset: 0, error: Error::new("it changed while it was being read") },
                ));
            }
            Ok((rows.finish()?, read.is_some()))
        }))
    }

    fn is_sampled(&self) -> bool {
        self.is_sampled
    }

    fn settle(&self) -> Result<Option<Arc<dyn Reader>>> {
        if !self.files.is_guessing {
            return Ok(None);
        }
        let (files, found) = self.files.settle(|files| {
            let infer =
                |found: &mut Inference, piece: &Piece| self.infer(files, piece, u64::MAX, found).map(drop);
            visit_all(&files.listing.files, |file| files.can_split(file), Inference::default, infer)
        })?;
        Ok(Some(Arc::new(match self.times {
            Some(_) => Self { files, ..self.clone() },
            None => self.inferred(files, found, false),
        })))
    }
}

#[derive(Default)]
struct Inference {
    shape: Object,
    has_bad_lines: bool,
    /// Whether a record was seen that splitting at line breaks could cut.
    spans_lines: bool,
}

impl Sink for Inference {
    fn record(&mut self, scanner: &mut Scanner) -> punchline_json::Result<()> {
        let start = scanner.clone();
        self.shape.observe(scanner)?;
        self.spans_lines |= scanner.text_since(&start).trim_start().contains('\n');
        Ok(())
    }

    fn line(&mut self, _: &str, is_json: bool) {
        self.has_bad_lines |= !is_json;
    }
}
