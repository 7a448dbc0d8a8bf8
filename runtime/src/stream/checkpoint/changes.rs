//! Which changes to a punchline its checkpoint survives.

use super::Checkpoint;
use super::format::{Definition, WindowState};
use crate::{Error, Result};

impl Checkpoint {
    /// `inputs` are the stream inputs, each with its origin. Another may be added.
    pub fn admit_inputs(&mut self, inputs: &[(&str, String)]) -> Result<()> {
        let origin = |name: &str| inputs.iter().find(|(known, _)| *known == name).map(|(_, origin)| origin);
        if self.is_new() {
            self.snapshot.inputs.retain(|name, input| origin(name) == Some(&input.origin));
        }
        for (name, input) in &self.snapshot.inputs {
            match origin(name) {
                None => return Err(self.refusal(format!("the input `{name}` was removed or renamed"))),
                Some(now) if *now != input.origin => {
                    return Err(self.refusal(format!("`{name}` read {}, and now reads {now}", input.origin)));
                }
                Some(_) => {}
            }
        }
        Ok(())
    }

    pub fn admit_windows(&mut self, windows: Vec<Definition>) -> Result<()> {
        let before: Vec<_> = self.snapshot.windows.iter().map(|window| &window.definition).collect();
        if before.iter().copied().eq(&windows) {
            return Ok(());
        }
        if self.snapshot.epoch > 0 {
            let at = before.iter().zip(&windows).take_while(|(old, new)| **old == *new).count();
            return Err(self.refusal(difference(before.get(at).copied(), windows.get(at))));
        }
        let empty = |definition| WindowState { definition, files: Vec::new() };
        self.snapshot.windows = windows.into_iter().map(empty).collect();
        self.rewrite()
    }

    fn refusal(&self, change: String) -> Error {
        let folder = self.folder.path().display();
        Error::new(format!(
            "the punchline has changed, and is incompatible with the checkpoint {folder}: {change}"
        ))
        .with_help("undo the change, or start from the beginning with a new --checkpoint".to_owned())
    }
}

fn difference(old: Option<&Definition>, new: Option<&Definition>) -> String {
    let name = old.or(new).map_or("", |window| &window.component);
    match (old, new) {
        (None, _) => format!("`{name}` now groups by a window, which would lack the rows read so far"),
        (Some(old), Some(new)) if old.component == new.component => {
            let changed = match () {
                () if old.grid != new.grid => "their length, slide or start".to_owned(),
                () if old.times != new.times => format!("their time, which was {},", old.times.join(" and ")),
                () if old.statements != new.statements => "its SQL".to_owned(),
                () => "the type of a key or an aggregate".to_owned(),
            };
            format!("`{name}` has open windows, and {changed} is not the same")
        }
        _ => format!("the open windows of `{name}` would be lost, as it is gone or has moved"),
    }
}
