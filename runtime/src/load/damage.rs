//! What is amiss with a node that was read in spite of its faults.

use super::path::overlap;
use crate::Fault;

/// It tells the faults that only follow from those already reported.
#[derive(Default)]
pub(crate) struct Damage {
    /// Whether any fault was found in it, even one that was mended.
    pub is_faulty: bool,
    /// Settings whose value was wrong or missing, and is now a placeholder.
    pub spoiled: Vec<String>,
    /// Settings that still hold a variable.
    pub unfilled: Vec<String>,
    /// Whether something that was written had to be left out.
    pub is_incomplete: bool,
    /// The datasets that it subscribes to in vain.
    pub lost_datasets: Vec<String>,
    /// Whether it is not even known which datasets it was meant to subscribe to.
    pub may_read_anything: bool,
}

impl Damage {
    /// Whether its settings say all that their author meant, and nothing else.
    pub fn has_true_settings(&self) -> bool {
        let is_harmless =
            |path: &str| ["component", "publish", "min_rows"].iter().any(|key| overlap(path, key));
        self.unfilled.is_empty() && self.spoiled.iter().all(|path| is_harmless(path))
    }

    pub fn spoils(&self, setting: &str) -> bool {
        self.spoiled.iter().any(|path| overlap(path, setting))
    }

    /// Whether what was meant for `setting` is not known.
    pub fn is_unsure(&self, setting: &str) -> bool {
        self.spoils(setting) || self.unfilled.iter().any(|path| overlap(path, setting))
    }

    pub fn explains(&self, fault: &Fault) -> bool {
        if let Some(table) = fault.unknown_table()
            && (self.may_read_anything
                || self.lost_datasets.iter().any(|lost| lost.eq_ignore_ascii_case(table)))
        {
            return true;
        }
        let Some(setting) = &fault.setting else {
            return self.is_incomplete || !self.has_true_settings();
        };
        // A statement is long, and a variable excuses only the part that holds it.
        let is_at_variable = fault.excerpt.as_ref().is_none_or(|excerpt| {
            excerpt.text.get(excerpt.span.clone()).is_none_or(|part| part.contains(['{', '$']))
        });
        self.spoils(setting) || (is_at_variable && self.is_unsure(setting))
    }
}
