//! Reads objects and arrays into their columns, a value at a time.

use std::cell::Cell;

use super::column::{Column, Members, Values};
use super::scalars::misfit;
use super::{Declared, Rules};
use crate::error::{Fault, Result};
use crate::scanner::{Kind, Scanner};

impl Rules<'_> {
    pub(super) fn is_document(self) -> bool {
        matches!(self, Self::Document(_))
    }

    pub(super) fn members(self, members: &mut Members, outer: &mut Scanner, row: usize) -> Result<()> {
        let (mut scanner, mut previous) = (outer.clone(), members.keys.start());
        let mut has_more = scanner.open(b'{')?;
        while has_more {
            let mut found = members.keys.take(previous, &mut scanner);
            if found.is_none() {
                let key = scanner.key()?;
                found = members.keys.position(&key);
                match found {
                    Some(at) => members.keys.learn(previous, at),
                    None => scanner.aside(|scanner| self.other_member(members, &key, scanner, row))?,
                }
            }
            if let Some(at) = found {
                previous = at;
                self.field(&mut members.columns[at], &mut scanner, row)
                    .map_err(|error| error.under(&members.names[at]))?;
            }
            has_more = scanner.has_more(b'{')?;
        }
        *outer = scanner;
        Ok(())
    }

    #[inline(always)]
    fn field(self, column: &mut Column, scanner: &mut Scanner, row: usize) -> Result<()> {
        match column.values {
            Values::Unread => return scanner.skip_inline(),
            Values::Struct(_) if column.valid.len() <= row && scanner.next_byte() == Some(b'{') => {
                enter(column, row);
                if let Values::Struct(members) = &mut column.values {
                    return scanner.aside(|scanner| self.members(members, scanner, row));
                }
            }
            _ => {}
        }
        if column.take_plain(scanner, row)? {
            return Ok(());
        }
        scanner.aside(|scanner| match self {
            Self::Declared(Declared { nulled: Some(nulled), .. }) => {
                self.value_or_null(column, scanner, row, nulled)
            }
            _ => self.value(column, scanner, row),
        })
    }

    #[inline(never)]
    fn value_or_null(
        self,
        column: &mut Column,
        scanner: &mut Scanner,
        row: usize,
        nulled: &Cell<bool>,
    ) -> Result<()> {
        let start = scanner.clone();
        match self.value(column, scanner, row) {
            Err(error) if matches!(error.fault(), Fault::Misfit { .. }) => {
                column.truncate(row);
                nulled.set(true);
                *scanner = start;
                scanner.skip()
            }
            outcome => outcome,
        }
    }

    /// A key that is no field's name: a path to one, or else something unforeseen.
    #[inline(never)]
    fn other_member(self, members: &mut Members, key: &str, scanner: &mut Scanner, row: usize) -> Result<()> {
        if self.is_document()
            && let Some((first, rest)) = key.split_once('.')
            && let Some(at) = members.keys.position(first)
        {
            return self
                .value_at_path(&mut members.columns[at], rest, scanner, row)
                .map_err(|error| error.under(first));
        }
        if members.skips_others { scanner.skip() } else { Err(misfit(scanner, "no value", false).under(key)) }
    }

    fn value_at_path(self, column: &mut Column, path: &str, scanner: &mut Scanner, row: usize) -> Result<()> {
        if column.is_json {
            let mut object = format!("{{\"{}\":", path.replace('\\', "\\\\").replace('"', "\\\""));
            scanner.compact(&mut object)?;
            return self.value(column, &mut Scanner::new(&(object + "}")), row);
        }
        enter(column, row);
        match &mut column.values {
            Values::Unread => scanner.skip(),
            Values::Struct(members) => match members.keys.position(path) {
                Some(at) => {
                    self.value(&mut members.columns[at], scanner, row).map_err(|error| error.under(path))
                }
                None => self.other_member(members, path, scanner, row),
            },
            // The dotted keys of one record make one object, so they share an element.
            Values::List(ends, item) => {
                ends.0[row] = ends.0[row].max(ends.start_of(row) + 1);
                self.value_at_path(item, path, scanner, ends.0[row] - 1)
            }
            _ => Err(misfit(scanner, &format!("a value, and not the key `{path}`"), false)),
        }
    }

    #[inline(never)]
    pub(super) fn value(self, column: &mut Column, scanner: &mut Scanner, row: usize) -> Result<()> {
        let kind = scanner.peek()?;
        if column.valid.len() > row && !self.is_document() {
            column.truncate(row);
        }
        match (&column.values, kind) {
            (Values::Unread, _) | (_, Kind::Null) => scanner.skip(),
            (Values::Struct(_) | Values::Map(..), Kind::Object) | (Values::List(..), Kind::Array) => {
                self.container(column, scanner, row)
            }
            (Values::List(..), _) if self.is_document() => self.container(column, scanner, row),
            (Values::Struct(members), Kind::Array) if self.is_document() && !members.is_path => {
                let mut count = 0;
                scanner.array(|scanner| {
                    count += 1;
                    if count > 1 {
                        Err(misfit(scanner, "one object", true))
                    } else {
                        self.value(column, scanner, row)
                    }
                })
            }
            (_, Kind::Array) if self.is_document() && !column.is_json => {
                scanner.array(|scanner| self.value(column, scanner, row))
            }
            // A value where the path expects an object: the fields under it are absent.
            (Values::Struct(members), _) if members.is_path => scanner.skip(),
            _ => self.scalar(column, kind, scanner, row),
        }
    }

    fn container(self, column: &mut Column, scanner: &mut Scanner, row: usize) -> Result<()> {
        enter(column, row);
        match &mut column.values {
            Values::Struct(members) => self.members(members, scanner, row),
            Values::List(ends, item) => {
                let is_array = scanner.peek()? == Kind::Array;
                let mut element = |scanner: &mut Scanner| {
                    ends.0[row] += 1;
                    if item.take_plain(scanner, ends.0[row] - 1)? {
                        Ok(())
                    } else {
                        self.value(item, scanner, ends.0[row] - 1)
                    }
                };
                if is_array { scanner.array(element) } else { element(scanner) }
            }
            Values::Map(ends, pair) => scanner.object(|scanner, key| {
                let [keys, values] = &mut **pair;
                if let Values::Text(key_ends, text) = &mut keys.values {
                    text.push_str(&key);
                    key_ends.0.push(text.len());
                    keys.valid.append_non_null();
                }
                ends.0[row] += 1;
                self.value(values, scanner, ends.0[row] - 1).map_err(|error| error.under(&key))
            }),
            _ => scanner.skip(),
        }
    }
}

/// Makes `row` of a container present, if it is not yet.
#[inline]
pub(super) fn enter(column: &mut Column, row: usize) {
    column.pad(row);
    if column.valid.len() == row {
        column.valid.append_non_null();
        if let Values::List(ends, _) | Values::Map(ends, _) = &mut column.values {
            ends.0.push(ends.total());
        }
    }
}
