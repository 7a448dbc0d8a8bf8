//! `punchline plan`.

use std::path::{Path, PathBuf};

use futures::FutureExt;
use punchline_nodes::ElasticCursors;
use punchline_runtime::{
    Cursor, CursorStore, Error, FolderCursor, Persistence, Plan, Result, Scheduler, StateFolder, Variables,
};

use crate::flags::LoadFlags;
use crate::terminal::Terminal;
use crate::{signals, threads};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Run the ticks that are due, then each as it comes, until the plan's `stop`
    Start {
        #[command(flatten)]
        job: Job,
        #[command(flatten)]
        place: Place,
    },
    /// Run the ticks between two times at once, and leave the cursor alone
    Run {
        #[command(flatten)]
        job: Job,
        /// The first time, such as 2024-03-05 or 2024-03-05T10:00:00Z
        #[arg(long, value_name = "TIME")]
        from: String,
        /// The last time, which is included
        #[arg(long, value_name = "TIME")]
        to: String,
        #[command(flatten)]
        place: Place,
    },
    /// Print the last tick that succeeded
    #[command(alias = "list_cursor")]
    ListCursor(Wanted),
    /// Forget the cursor, or move it
    #[command(alias = "reset_cursor")]
    ResetCursor {
        #[command(flatten)]
        wanted: Wanted,
        /// Take the ticks up to this time as done [default: start again]
        #[arg(long, value_name = "TIME")]
        to: Option<String>,
    },
}

#[derive(clap::Args)]
pub struct Job {
    /// The schedule and the variables, in HOCON, Hjson, JSON or YAML
    #[arg(short, long, value_name = "FILE")]
    plan: PathBuf,
    /// The punchline to run at each tick. A plan of Punch 7 or 8 holds its own
    #[arg(long, value_name = "FILE")]
    template: Option<PathBuf>,
    /// Both run the same way
    #[arg(short, long, value_parser = ["spark", "pyspark"], ignore_case = true)]
    runtime: Option<String>,
    /// Accepted, as by planctl, and not used
    #[arg(long, hide = true)]
    spark_cluster: Option<String>,
    #[command(flatten)]
    flags: LoadFlags,
}

#[derive(clap::Args)]
pub struct Place {
    /// The folder of the cursor, from which a restart resumes
    #[arg(long, value_name = "DIR")]
    checkpoint: Option<PathBuf>,
    /// The cursor is in the plan's Elasticsearch `persistence`
    #[arg(long)]
    last_committed: bool,
}

#[derive(clap::Args)]
pub struct Wanted {
    /// The plan whose cursor it is
    #[arg(short, long, value_name = "FILE")]
    plan: Option<PathBuf>,
    /// The plan's name, or the id that list-cursor prints
    #[arg(long, value_name = "ID")]
    plan_id: Option<String>,
    #[command(flatten)]
    place: Place,
    /// Without --plan: the `index_name` of its `persistence` [default: platform-plan-cursor]
    #[arg(long, value_name = "NAME", conflicts_with = "plan")]
    index_name_pattern: Option<String>,
    /// Without --plan: the `es_cluster` of its `persistence`
    #[arg(long, alias = "es_cluster", value_name = "NAME", conflicts_with = "plan")]
    es_cluster: Option<String>,
    /// Accepted, so that the flags of `start` can be repeated
    #[arg(long, hide = true)]
    template: Option<PathBuf>,
    #[command(flatten)]
    flags: LoadFlags,
}

impl Command {
    pub fn execute(self, terminal: &Terminal) -> Result<()> {
        threads::block_on(async {
            match self {
                Self::Start { job, place } => start(&job, &place, terminal).await,
                Self::Run { job, from, to, .. } => backfill(&job, &from, &to, terminal).await,
                Self::ListCursor(wanted) => list(&wanted).await,
                Self::ResetCursor { wanted, to } => reset(&wanted, to.as_deref()).await,
            }
        })
    }
}

async fn start(job: &Job, place: &Place, terminal: &Terminal) -> Result<()> {
    let plan = Plan::load(&job.plan, &job.flags.options()?.variables)?;
    let index = place.last_committed.then(|| plan.persistence.open(ElasticCursors::new)).transpose()?;
    let id = if index.is_some() { plan.shared_id() } else { plan.id() };
    let folder = match (&place.checkpoint, &index) {
        (Some(folder), _) => StateFolder::lock(folder)?,
        // A cursor in an index still needs a folder, for what a repeated tick must know.
        (None, Some(index)) => {
            StateFolder::lock(&StateFolder::default_for("plans", &job.plan, &[&id, &index.to_string()])?)?
        }
        (None, None) => {
            let scratch = tempfile::tempdir().map_err(Error::new)?;
            return job.scheduler(&plan, scratch.path(), terminal)?.start(&id, None).await;
        }
    };
    let mut store = index.map_or_else(|| boxed(FolderCursor::new(folder.path(), Some(&folder))), boxed);
    job.scheduler(&plan, folder.path(), terminal)?.start(&id, Some(store.as_mut())).await
}

async fn backfill(job: &Job, from: &str, to: &str, terminal: &Terminal) -> Result<()> {
    let variables = job.flags.options()?.variables;
    let plan = Plan::load(&job.plan, &variables)?;
    let (first, last) = (Plan::parse_time(Some(&plan), from)?, Plan::parse_time(Some(&plan), to)?);
    // Only the very same backfill may take up the work of one that did not finish.
    let files = [&job.plan, plan.template(job.template.as_deref())?].map(|file| std::fs::read(file).ok());
    let facts = format!("{:?}", (first, last, files, variables, std::env::current_dir().ok()));
    let kept = StateFolder::default_for("backfills", &job.plan, &[&facts]).ok();
    let scratch = tempfile::tempdir().map_err(Error::new)?;
    let kept = kept.filter(|folder| std::fs::create_dir_all(folder).is_ok());
    let folder = StateFolder::lock(kept.as_deref().unwrap_or(scratch.path()))?;
    let mut store = FolderCursor::new(folder.path(), Some(&folder));
    job.scheduler(&plan, folder.path(), terminal)?.backfill(first, last, &mut store).await?;
    std::fs::remove_dir_all(folder.path()).map_err(|error| Error::io("remove", folder.path(), error))
}

async fn list(wanted: &Wanted) -> Result<()> {
    let (variables, plan) = wanted.read()?;
    let mut store = wanted.open(plan.as_ref(), &variables, None)?;
    let cursors = wanted.find(plan.as_ref(), store.as_mut()).await?;
    if cursors.is_empty() {
        tracing::info!("there is no cursor in {store}");
    }
    print(&cursors)
}

async fn reset(wanted: &Wanted, to: Option<&str>) -> Result<()> {
    let (variables, plan) = wanted.read()?;
    let to = to.map(|to| Plan::parse_time(plan.as_ref(), to)).transpose()?;
    let lock = wanted.place.checkpoint.as_deref().map(StateFolder::lock).transpose()?;
    let mut store = wanted.open(plan.as_ref(), &variables, lock.as_ref())?;
    let cursor = match (&wanted.find(plan.as_ref(), store.as_mut()).await?[..], &plan) {
        (_, Some(plan)) => Cursor::new(&wanted.id_of(plan), plan.name(), to),
        ([old], None) if wanted.plan_id.is_some() || wanted.folder().is_some() => {
            Cursor::new(&old.id, &old.name, to)
        }
        ([], None) => return Err(Error::new(format!("there is no such cursor in {store}"))),
        (_, None) => {
            let help = "give --plan, or as --plan-id one of the ids that list-cursor prints".to_owned();
            return Err(Error::new(format!("{store} is shared by plans")).with_help(help));
        }
    };
    store.save(&cursor).await?;
    print(&[cursor])
}

fn print(cursors: &[Cursor]) -> Result<()> {
    crate::terminal::print(&cursors.iter().map(|cursor| format!("{cursor}\n")).collect::<String>())
}

fn boxed<'a>(store: impl CursorStore + 'a) -> Box<dyn CursorStore + 'a> {
    Box::new(store)
}

impl Job {
    fn scheduler<'a>(
        &'a self,
        plan: &'a Plan,
        scratch: &'a Path,
        terminal: &'a Terminal,
    ) -> Result<Scheduler<'a>> {
        Ok(Scheduler {
            plan,
            template: plan.template(self.template.as_deref())?,
            registry: punchline_nodes::registry(),
            options: Box::new(|| self.flags.options()),
            scratch,
            report: Box::new(|summary, elapsed| terminal.summarise(summary, elapsed)),
            interruption: signals::interruption().map_err(Error::new)?.boxed().shared(),
        })
    }
}

impl Wanted {
    fn read(&self) -> Result<(Variables, Option<Plan>)> {
        let variables = self.flags.options()?.variables;
        let plan = self.plan.as_deref().map(|file| Plan::load(file, &variables)).transpose()?;
        Ok((variables, plan))
    }

    /// The folder, if that is where the cursor is.
    fn folder(&self) -> Option<&Path> {
        self.place.checkpoint.as_deref().filter(|_| !self.place.last_committed)
    }

    fn id_of(&self, plan: &Plan) -> String {
        if self.folder().is_some() { plan.id() } else { plan.shared_id() }
    }

    fn open<'a>(
        &self,
        plan: Option<&Plan>,
        variables: &Variables,
        lock: Option<&'a StateFolder>,
    ) -> Result<Box<dyn CursorStore + 'a>> {
        let names_index =
            self.place.last_committed || self.plan_id.is_some() || self.index_name_pattern.is_some();
        match (self.folder(), plan) {
            (Some(folder), _) => Ok(boxed(FolderCursor::new(folder, lock))),
            (None, Some(plan)) => plan.persistence.open(ElasticCursors::new).map(boxed),
            (None, None) if names_index => {
                let (index, cluster) = (self.index_name_pattern.as_deref(), self.es_cluster.as_deref());
                Persistence::without_plan(index, cluster, variables)?.open(ElasticCursors::new).map(boxed)
            }
            (None, None) => Err(Error::new("say where the cursor is, with --checkpoint DIR or --plan PLAN")),
        }
    }

    async fn find(&self, plan: Option<&Plan>, store: &mut dyn CursorStore) -> Result<Vec<Cursor>> {
        let id = plan.map(|plan| self.id_of(plan));
        let wanted = id.as_deref().or(self.plan_id.as_deref());
        let mut cursors = store.list(wanted).await?;
        // One plan's id may be the name of others.
        if id.is_some() || cursors.iter().any(|cursor| Some(cursor.id.as_str()) == wanted) {
            cursors.retain(|cursor| Some(cursor.id.as_str()) == wanted);
        }
        Ok(cursors)
    }
}
