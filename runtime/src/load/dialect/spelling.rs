//! How the names of a translated punchline are written in its file.

use std::collections::HashMap;

use crate::{Error, Fault};

/// Takes an error about the translation back to the file that its author knows.
#[derive(Debug, Clone, Default)]
pub struct Spelling {
    /// By component; the settings of the file itself are under none.
    renamed: HashMap<Option<String>, Vec<Renamed>>,
    added: HashMap<Option<String>, Vec<Added>>,
    /// The components that the translation named, each with the name in the file.
    components: HashMap<String, String>,
}

#[derive(Debug, Clone)]
struct Renamed {
    ours: String,
    theirs: String,
}

/// A key that is not in the file at all.
#[derive(Debug, Clone)]
struct Added {
    key: String,
    origin: String,
}

impl Spelling {
    /// Notes that the setting `ours`, with all under it, is written `theirs`. The last note wins.
    pub(crate) fn rename(&mut self, component: Option<&str>, ours: &str, theirs: &str) {
        let renamed = Renamed { ours: ours.to_owned(), theirs: theirs.to_owned() };
        self.renamed.entry(component.map(str::to_owned)).or_default().push(renamed);
    }

    /// Gives `ours` what is known of the node that the file calls `theirs`.
    pub(super) fn rename_component(&mut self, ours: &str, theirs: &str) {
        let renamed = self.renamed.remove(&Some(theirs.to_owned())).unwrap_or_default();
        self.renamed.insert(Some(ours.to_owned()), renamed);
        self.components.insert(ours.to_owned(), theirs.to_owned());
    }

    pub(crate) fn add(&mut self, component: Option<&str>, key: &str, origin: &str) {
        let added = Added { key: key.to_owned(), origin: origin.to_owned() };
        self.added.entry(component.map(str::to_owned)).or_default().push(added);
    }

    pub(crate) fn restore(&self, error: Error) -> Error {
        error.change_each(|fault| {
            self.restore_settings(fault);
            if let Some(theirs) = fault.component.as_ref().and_then(|ours| self.components.get(ours)) {
                fault.component = Some(theirs.clone());
            }
            let mut added = self.added.get(&fault.component).into_iter().flatten();
            if let Some(Added { key, origin }) = added.find(|added| is_about(fault, &added.key)) {
                fault.message += &format!("; `{key}` comes from {origin}");
            }
        })
    }

    fn restore_settings(&self, fault: &mut Fault) {
        let mut setting = None;
        for Renamed { ours, theirs } in self.renamed.get(&fault.component).into_iter().flatten().rev() {
            let rest = fault.setting.as_deref().and_then(|setting| under(setting, ours));
            setting = setting.or(rest.map(|rest| format!("{theirs}{rest}")));
            for text in [Some(&mut fault.message), fault.help.as_mut()].into_iter().flatten() {
                *text = text.replace(&format!("`{ours}`"), &format!("`{theirs}`"));
            }
        }
        fault.setting = setting.or(fault.setting.take());
    }
}

/// What follows `prefix` in the path of a setting that is `prefix`, or is under it.
fn under<'a>(setting: &'a str, prefix: &str) -> Option<&'a str> {
    setting.strip_prefix(prefix).filter(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
}

fn is_about(fault: &Fault, key: &str) -> bool {
    let setting = fault.setting.as_deref().unwrap_or_default();
    let mut tails = std::iter::successors(Some(setting), |tail| Some(tail.split_once('.')?.1));
    tails.any(|tail| under(tail, key).is_some()) || fault.message.contains(&format!("`{key}`"))
}
