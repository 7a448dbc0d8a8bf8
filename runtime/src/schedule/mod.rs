//! Plans: a punchline that is run at each tick of a schedule, with that tick's dates.

mod cursor;
mod dates;
mod offset;
mod persistence;
mod resource;
mod scheduler;
mod ticks;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use chrono::{DateTime, Utc};
pub use cursor::{Cursor, CursorStore, FolderCursor};
use dates::{DateSettings, DateVariable};
use offset::Offset;
pub use persistence::Persistence;
use punchline_sql::time::Zone;
pub use scheduler::Scheduler;
use serde::Deserialize;
use serde_json::{Map, Value};
use ticks::Ticks;

use crate::load::{Document, Scope, Spelling, Tree, is_resource};
use crate::{Error, Properties, Result, Variables, parse_settings};

/// Early plans use the second.
const SETTINGS_KEYS: [&str; 2] = ["settings", "plan_settings"];
const SETTINGS: &str = "cron interval start stop delay timezone max_retries retry_delay persistence";
const DEFAULT_RETRIES: u32 = 3;
const DEFAULT_RETRY_DELAY: Duration = Duration::from_secs(1);

type Time = DateTime<Utc>;

/// A valid plan.
pub struct Plan {
    file: PathBuf,
    scope: Scope,
    /// What the file itself says of its tenant, channel and name.
    labels: Scope,
    is_named: bool,
    has_template: bool,
    zone: Zone,
    ticks: Ticks,
    start: Option<Time>,
    stop: Option<Time>,
    delay: Duration,
    max_retries: u32,
    retry_delay: Duration,
    constants: BTreeMap<String, String>,
    dates: BTreeMap<String, DateVariable>,
    pub persistence: Persistence,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Settings {
    cron: Option<String>,
    interval: Option<Offset>,
    start: Option<String>,
    stop: Option<String>,
    delay: Option<Offset>,
    #[serde(alias = "time_zone")]
    timezone: Option<String>,
    max_retries: Option<u32>,
    retry_delay: Option<Offset>,
}

impl Plan {
    pub fn load(file: &Path, variables: &Variables) -> Result<Self> {
        let is_plan = |top: &Tree| {
            let has_cron = |key: &&str| top.get(*key).is_some_and(|settings| settings["cron"].is_string());
            is_resource(top) || SETTINGS_KEYS.iter().any(has_cron)
        };
        let Document { tree, variables, origin, .. } = Document::open(file, variables, is_plan)?;
        let mut spelling = Spelling::default();
        Self::read(tree, file, variables, &mut spelling)
            .map_err(|error| origin.place(spelling.restore(error)))
    }

    fn read(mut top: Tree, file: &Path, variables: Variables, spelling: &mut Spelling) -> Result<Self> {
        let (scope, labels) = (Scope::of(&top, file, variables.resolver()), Scope::written(&top, file));
        let has_template = is_resource(&top);
        let is_named = has_template || top.contains_key("name");
        if has_template {
            top = resource::translate(top, spelling)?;
        }
        let key = SETTINGS_KEYS.into_iter().find(|key| top.contains_key(*key)).ok_or_else(|| {
            let help = top.contains_key("dag").then(|| "a punchline goes after --template".to_owned());
            Error::new("the plan has no `settings`, with its `cron`").with_help(help)
        })?;
        spelling.rename(None, "settings", if has_template { "spec" } else { key });
        // Other keys at the top are labels, among which a setting must not be lost.
        for name in SETTINGS.split(' ').filter(|name| !variables.values().contains_key(*name)) {
            if let Some(stray) = top.shift_remove(name)
                && top[key].as_object_mut().and_then(|all| all.insert(name.to_owned(), stray)).is_some()
            {
                return Err(Error::new(format!("it is set both in `{key}` and beside it")).in_setting(name));
            }
        }
        let written = top[key].clone();
        variables.resolver().complete(&mut top, &scope, spelling)?;
        let (mut settings, mut entries) = (top[key].take(), Value::Null);
        if let Some(settings) = settings.as_object_mut() {
            // Resolvers add the tuning of punchlines to every `settings`.
            settings.retain(|name, _| written.get(name).is_some() || is_setting(name));
            entries = settings.shift_remove("persistence").unwrap_or_default();
        }
        let in_settings = |error: Error| error.in_setting("settings");
        variables.fill(&mut settings, false).map_err(in_settings)?;
        let settings: Settings = parse_settings(&settings).map_err(in_settings)?;
        let zone = dates::zone(settings.timezone.as_deref())
            .map_err(|error| error.in_setting("settings.timezone"))?;
        let model = read_model(top.remove("model").unwrap_or_default(), zone, &variables);
        let (constants, dates) = model.map_err(|error| error.in_setting("model"))?;

        let time = |key: &str, text: Option<String>| {
            let time = text.map(|text| dates::parse_time(&text, zone)).transpose();
            time.map_err(|error| in_settings(error.in_setting(key)))
        };
        let length = |key: &str, offset: Option<Offset>| {
            offset.map(Offset::length).transpose().map_err(|error| in_settings(error.in_setting(key)))
        };
        let (start, stop) = (time("start", settings.start)?, time("stop", settings.stop)?);
        if start.zip(stop).is_some_and(|(start, stop)| stop < start) {
            return Err(Error::new("`stop` is before `start`").in_setting("settings.stop"));
        }
        Ok(Self {
            ticks: Ticks::new(settings.cron, length("interval", settings.interval)?, zone)
                .map_err(in_settings)?,
            delay: length("delay", settings.delay)?.unwrap_or_default(),
            max_retries: settings.max_retries.unwrap_or(DEFAULT_RETRIES),
            retry_delay: length("retry_delay", settings.retry_delay)?.unwrap_or(DEFAULT_RETRY_DELAY),
            persistence: Persistence {
                entries,
                variables,
                spelling: spelling.clone(),
                file: Some(file.to_owned()),
            },
            file: file.to_owned(),
            scope,
            labels,
            is_named,
            has_template,
            zone,
            start,
            stop,
            constants,
            dates,
        })
    }

    /// What its cursor is called in a folder of its own.
    pub fn id(&self) -> String {
        self.labels.id()
    }

    /// What its cursor is called among those of other plans, which may have the same name.
    pub fn shared_id(&self) -> String {
        match self.is_named {
            true => self.scope.id(),
            false => self.file.canonicalize().unwrap_or_else(|_| self.file.clone()).display().to_string(),
        }
    }

    pub fn name(&self) -> &str {
        self.labels.name.as_deref().unwrap_or_default()
    }

    /// The file of the punchline: the `given` one, or the plan's own if that holds it.
    pub fn template<'a>(&'a self, given: Option<&'a Path>) -> Result<&'a Path> {
        let missing = || Error::new("--template must name the punchline that the plan runs");
        given.or(self.has_template.then_some(&self.file)).ok_or_else(missing)
    }

    /// A time from the command line. Without a zone, it is in the plan's.
    pub fn parse_time(plan: Option<&Self>, text: &str) -> Result<Time> {
        dates::parse_time(text, plan.map_or(Zone::UTC, |plan| plan.zone))
    }

    /// What the template is filled with at a tick. The command line wins over the plan.
    fn variables_at(&self, tick: Time, given: &Variables) -> Result<Variables> {
        let mut values = self.constants.clone();
        for (name, date) in &self.dates {
            let text = date.at(tick).map_err(|error| error.in_setting(format!("model.dates.{name}")));
            values.insert(name.clone(), text.map_err(|error| error.in_file(&self.file))?);
        }
        Ok(given.over(values).with_resolver(given.resolver().under(self.scope.clone())))
    }
}

fn is_setting(name: &str) -> bool {
    SETTINGS.split(' ').any(|known| known == name)
}

type Model = (BTreeMap<String, String>, BTreeMap<String, DateVariable>);

/// The constants, with a dotted name for each value in an object, and the dates.
fn read_model(mut model: Value, zone: Zone, variables: &Variables) -> Result<Model> {
    // A `{{ name }}` without a value is text here, and a secret is filled where the template uses it.
    variables.fill(&mut model, true)?;
    let mut model: Map<_, _> = parse_settings::<Option<_>>(&model)?.unwrap_or_default();
    let dates = model.shift_remove("dates").unwrap_or_default();
    let dates: Option<BTreeMap<String, DateSettings>> =
        parse_settings(&dates).map_err(|error| error.in_setting("dates"))?;
    let dates = dates.into_iter().flatten().map(|(name, settings)| {
        let date =
            DateVariable::new(settings, zone).map_err(|error| error.in_setting(format!("dates.{name}")));
        Ok((name, date?))
    });
    let constants: Properties = parse_settings(&model.into())?;
    Ok((constants.0.into_iter().collect(), Error::gather(dates)?.into_iter().collect()))
}
