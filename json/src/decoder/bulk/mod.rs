//! Decodes a few fields of a whole block: sorts the keys of its [`Outline`] by column, then fills each
//! column in one loop. Neither depends on the order of the keys.

mod names;

use names::Names;

use super::Rules;
use super::column::{Column, Members, Values};
use super::containers::enter;
use crate::outline::{MOST_LEVELS, Outline};
use crate::scanner::Scanner;
use crate::simd::bits::Avx512;
use crate::simd::positions::Positions;

/// Among the fields, what nobody reads, and the record itself.
const UNREAD: usize = 0;
const RECORD: usize = 1;
/// With more to look for, reading every key in turn is faster.
const MOST_FIELDS: usize = 64;

pub(super) struct Bulk {
    cpu: Avx512,
    fields: Vec<Field>,
    names: Names,
    outline: Outline,
    /// For each field, then each record, the byte after its key, or zero.
    cells: Vec<u32>,
}

/// A column that is read.
struct Field {
    /// Which of its struct's columns it is.
    column: usize,
    /// Whether it is a struct of which only some fields are read.
    is_entered: bool,
    /// The field that each of the [`Names`] then stands for inside it.
    members: [u8; MOST_FIELDS],
}

impl Field {
    fn new(column: usize) -> Self {
        Self { column, is_entered: false, members: [UNREAD as u8; MOST_FIELDS] }
    }
}

/// The records of one block, and the row of the first.
#[derive(Clone, Copy)]
struct Block<'a> {
    text: &'a str,
    rules: Rules<'a>,
    records: usize,
    first_row: usize,
}

impl Bulk {
    /// `None` if the processor or the columns do not suit it.
    pub fn new(record: &Members) -> Option<Self> {
        let cpu = Avx512::detect().filter(|_| record.skips_others)?;
        let (mut fields, mut wanted) = (vec![Field::new(0), Field::new(0)], Vec::new());
        let levels = add_members(record, 1, &mut fields, &mut wanted)?;
        let (names, outline) = (Names::new(&wanted), Outline::new(&wanted, levels));
        Some(Self { cpu, fields, names, outline, cells: Vec::new() })
    }

    /// Tells how many records it read, and how many bytes. If it gives up, some columns may have been written.
    pub fn decode(
        &mut self,
        text: &str,
        rules: Rules,
        record: &mut Members,
        first_row: usize,
    ) -> Option<(usize, usize)> {
        // Ending at a line break cuts no token.
        let end = text.rfind('\n').filter(|end| *end <= Positions::MOST_BYTES)?;
        let (text, cpu) = (&text[..end], self.cpu);
        let is_whole = cpu.run(
            #[inline(always)]
            || self.outline.draw(cpu, text),
        )?;
        let last_start = cpu.run(
            #[inline(always)]
            || self.sort_keys(text.as_bytes()),
        )?;
        let records = self.outline.records - usize::from(!is_whole);
        self.fill(record, RECORD, Block { text, rules, records, first_row })?;
        (records > 0).then_some((records, if is_whole { end } else { last_start }))
    }

    /// Sets the cells without a branch on what each key is, and tells where the last record starts.
    #[inline(always)]
    fn sort_keys(&mut self, text: &[u8]) -> Option<usize> {
        let Self { fields, names, outline, cells, .. } = self;
        let records = Some(outline.records).filter(|records| *records > 0)?;
        cells.clear();
        cells.resize(fields.len() * records, 0);
        let (fields, cells) = (&fields[..], &mut cells[..]);
        // For each depth, a byte with the field of the last key there.
        let (mut path, mut record, mut wanted) = (0_u64, usize::MAX, 0);
        for (at, depth) in outline.marks() {
            let parent = if depth == 0 { UNREAD as u8 } else { (path >> (8 * depth - 8)) as u8 };
            let member = fields[usize::from(parent)].members[names.find(&text[..at])];
            let field = member | (u8::from(depth == 0) * RECORD as u8);
            path = path & !(u64::MAX << (8 * depth)) | u64::from(field) << (8 * depth);
            record = record.wrapping_add(usize::from(depth == 0));
            cells[usize::from(field) * records + record] = at as u32 + 1;
            wanted += u32::from(usize::from(field) != UNREAD);
        }
        // A key that a record has twice took one cell.
        let taken: u32 = cells[RECORD * records..].iter().map(|cell| u32::from(*cell != 0)).sum();
        (taken == wanted).then(|| cells[RECORD * records + record] as usize - 1)
    }

    fn fill(&self, members: &mut Members, parent: usize, block: Block) -> Option<()> {
        for at in self.fields[parent].members.map(usize::from).into_iter().filter(|at| *at != UNREAD) {
            let (field, cells) =
                (&self.fields[at], &self.cells[at * self.outline.records..][..block.records]);
            let column = &mut members.columns[field.column];
            self.fill_column(column, field.is_entered, cells, block)?;
            if let Values::Struct(members) = &mut column.values {
                self.fill(members, at, block)?;
            }
        }
        Some(())
    }

    fn fill_column(&self, column: &mut Column, is_entered: bool, cells: &[u32], block: Block) -> Option<()> {
        let start = Scanner::with_stops(block.text, &self.outline.stops);
        if is_entered && cells.iter().all(|cell| *cell != 0 && after_colon(&start, *cell).take(b'{')) {
            column.pad(block.first_row);
            cells.iter().for_each(|_| column.valid.append_non_null());
            return Some(());
        }
        for (&cell, row) in cells.iter().zip(block.first_row..).filter(|(cell, _)| **cell != 0) {
            let mut scanner = after_colon(&start, cell);
            if is_entered && scanner.take(b'{') {
                enter(column, row);
            } else if !column.take_plain(&mut scanner, row).ok()? {
                scanner.aside(|scanner| block.rules.value(column, scanner, row)).ok()?;
            }
        }
        Some(())
    }
}

#[inline(always)]
fn after_colon<'a>(start: &Scanner<'a>, cell: u32) -> Scanner<'a> {
    let mut scanner = start.clone();
    scanner.advance(cell as usize);
    scanner.take(b':');
    scanner
}

/// Adds the members of the last field, whose keys are `depth` deep, and tells how deep the deepest is.
fn add_members<'a>(
    members: &'a Members,
    depth: usize,
    fields: &mut Vec<Field>,
    wanted: &mut Vec<&'a str>,
) -> Option<usize> {
    let (parent, mut levels) = (fields.len() - 1, depth);
    fields[parent].is_entered = true;
    for (at, (name, column)) in members.names.iter().zip(&members.columns).enumerate() {
        if matches!(column.values, Values::Unread) {
            continue;
        }
        // These are only written with escapes, which no outline has, but could match outside a key.
        (fields.len() < MOST_FIELDS && !name.contains(['"', '\0'])).then_some(())?;
        let number = wanted.iter().position(|other| other == name).unwrap_or_else(|| {
            wanted.push(name);
            wanted.len() - 1
        });
        fields[parent].members[number + 1] = fields.len() as u8;
        fields.push(Field::new(at));
        if let Values::Struct(inner) = &column.values
            && inner.skips_others
            && depth < MOST_LEVELS
        {
            levels = levels.max(add_members(inner, depth + 1, fields, wanted)?);
        }
    }
    Some(levels)
}
