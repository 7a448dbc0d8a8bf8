//! Reads settings in spite of their faults, so that the first does not hide the others.
//!
//! A struct is refused at its first fault. So that one is mended in the tree, with what was probably
//! meant or else a placeholder, and the tree is read again.

use std::collections::HashMap;

use punchline_sql::meant;
use serde_json::{Map, Value, json};

use super::Damage;
use super::path::{after, join, value_at};
use crate::error::Flaw;
use crate::{Error, Fault, Result};

/// Each try reads the whole tree.
const MOST_TRIES: usize = 200;

/// The faults of one node.
#[derive(Default)]
pub(super) struct Mender {
    pub faults: Vec<Fault>,
    pub damage: Damage,
    /// How many placeholders have been tried at each path.
    tries: HashMap<String, usize>,
    /// The paths of the keys that were guessed.
    guessed: Vec<String>,
    /// By the path of an object, the value of its last unknown key and the position of that fault.
    strays: HashMap<String, (Value, usize)>,
}

impl Mender {
    pub fn report(&mut self, error: &Error) {
        self.damage.is_faulty = true;
        self.faults.extend(error.each().cloned());
    }

    /// Reports variables that have no value.
    pub fn report_unfilled(&mut self, error: &Error) {
        self.report(error);
        self.damage.unfilled.extend(error.each().filter_map(|fault| fault.setting.clone()));
    }

    /// What `read` makes of `tree` once that is mended. `None` if it cannot be.
    pub fn read<T>(&mut self, mut tree: Value, read: impl Fn(&Value) -> Result<T>) -> Option<T> {
        self.strays.clear();
        for _ in 0..MOST_TRIES {
            match read(&tree) {
                Ok(value) => return Some(value),
                Err(error) => self.mend(&mut tree, &error)?,
            }
        }
        None
    }

    fn mend(&mut self, tree: &mut Value, error: &Error) -> Option<()> {
        let path = error.setting.clone().unwrap_or_default();
        let is_placeholder = self.damage.spoiled.iter().any(|outer| after(&path, outer).is_some());
        let is_told =
            is_placeholder || self.damage.unfilled.iter().any(|outer| after(&path, outer).is_some());
        match (&error.flaw, value_at(tree, &path)) {
            (Some(Flaw::UnknownKey(name, known)), Some(Value::Object(members)))
                if members.contains_key(name) =>
            {
                self.report(error);
                self.rename(members, name, known, path);
                Some(())
            }
            (Some(Flaw::Missing(name)), Some(Value::Object(members))) => {
                self.supply(members, name, &path, error, is_told)
            }
            (flaw, value) => {
                if !is_told && !self.guessed.contains(&path) {
                    self.report(error);
                }
                let value = value.filter(|_| !path.is_empty())?;
                let choice = match flaw {
                    Some(Flaw::UnknownChoice(_, known)) if is_placeholder => known.first(),
                    Some(Flaw::UnknownChoice(name, known)) => meant(name, *known),
                    _ => None,
                };
                *value = choice.map(|choice| json!(choice)).or_else(|| self.placeholder(path))?;
                Some(())
            }
        }
    }

    /// Gives the unknown key `name` the one that was meant, or else takes it out.
    fn rename(&mut self, members: &mut Map<String, Value>, name: &str, known: &[&str], path: String) {
        let value = members.shift_remove(name).unwrap_or_default();
        match meant(name, known.iter().filter(|key| !members.contains_key(**key))) {
            Some(key) => {
                let (old, new) = (join(&path, name), join(&path, key));
                for unfilled in &mut self.damage.unfilled {
                    if let Some(rest) = after(unfilled, &old) {
                        *unfilled = join(&new, rest);
                    }
                }
                self.guessed.push(new);
                members.insert((*key).to_owned(), value);
            }
            None => {
                self.damage.is_incomplete = true;
                self.strays.insert(path, (value, self.faults.len() - 1));
            }
        }
    }

    /// Gives a value to the required key `name`.
    fn supply(
        &mut self,
        members: &mut Map<String, Value>,
        name: &str,
        path: &str,
        error: &Error,
        is_told: bool,
    ) -> Option<()> {
        let own = join(path, name);
        let value = if is_told || self.damage.spoiled.contains(&own) {
            self.placeholder(own)?
        } else if let Some((value, fault)) = self.strays.remove(path) {
            // One key too many and one too few are most often one mistake.
            self.faults.get_mut(fault)?.help = Some(format!("did you mean `{name}`, which is required?"));
            self.damage.spoiled.push(own);
            value
        } else if let Some(misspelt) = meant(name, members.keys().filter(|key| *key != name)).cloned() {
            let fault =
                Error::new(format!("unknown key `{misspelt}`")).with_help(format!("did you mean `{name}`?"));
            self.report(&if path.is_empty() { fault } else { fault.in_setting(path) });
            members.shift_remove(&misspelt)?
        } else {
            self.report(error);
            self.placeholder(own)?
        };
        members.insert(name.to_owned(), value);
        Some(())
    }

    /// The next value to try at `path`. The first, null, leaves the setting out.
    fn placeholder(&mut self, path: String) -> Option<Value> {
        self.damage.spoiled.push(path.clone());
        let tries = self.tries.entry(path).or_default();
        *tries += 1;
        [Value::Null, json!([]), json!(""), json!(1), json!({}), json!(false)].into_iter().nth(*tries - 1)
    }
}
