//! The page of `run --report`: what one run did, whether it failed or not.

use std::path::{Path, PathBuf};
use std::time::Duration;

use chrono::{DateTime, Utc};
use minijinja::context;
use punchline_runtime::{Error, Graph, Kind, Passage, Progress, Result, Summary, Variables};
use punchline_sql::Settings;

use super::drawing::Drawing;
use super::{format, page};
use crate::file::Replacement;
use crate::sql::{Reader, without_secrets};

const TEMPLATE: &str = include_str!("page/run.html");

/// A page that is yet to be written.
pub struct RunReport {
    path: PathBuf,
    title: String,
    started: DateTime<Utc>,
    /// Empty until the punchline has been read.
    pub graph: Graph,
    pub progress: Progress,
    /// Their values are kept off the page.
    pub variables: Variables,
}

/// Why a run failed.
pub struct Failure {
    /// As the terminal shows it.
    pub text: String,
    pub components: Vec<String>,
}

impl RunReport {
    /// It fails now, and not after the run, if `path` cannot be written.
    pub fn new(path: &Path, punchline: &Path) -> Result<Self> {
        let path = Replacement::local(path, false)?;
        if punchline.canonicalize().is_ok_and(|punchline| punchline == path) {
            return Err(Error::new("the report would replace the punchline"));
        }
        let title = format!("Run of {}", punchline.display());
        Ok(Self {
            path,
            title,
            started: Utc::now(),
            graph: Graph::default(),
            progress: Progress::default(),
            variables: Variables::default(),
        })
    }

    pub fn save(&self, outcome: Result<&Summary, Failure>, log: &str) -> Result<()> {
        let outcome = outcome.as_ref().copied();
        let (summary, mut passages) = (outcome.ok(), self.progress.passages());
        // A stream keeps no gauges, and tells its totals at the end.
        if let Some(summary) = summary.filter(|_| passages.is_empty()) {
            passages.extend(summary.inputs.iter().chain(&summary.outputs).map(|line| Passage {
                component: line.component.clone(),
                dataset: String::new(),
                rows: line.rows,
                elapsed: line.elapsed,
            }));
        }
        let blamed = outcome.err().map_or(&[][..], |failure| &failure.components);
        let figures = (0..self.graph.nodes.len()).map(|at| self.figures(at, summary, &passages));
        let lines = summary.iter().flat_map(|summary| summary.inputs.iter().chain(&summary.outputs));
        let notes = lines.filter_map(|line| Some(format!("{}: {}", line.component, line.note.as_ref()?)));
        let settings = Settings::new(self.started);
        let shown = |text: &str| without_secrets(text, Reader::File, &self.variables, &settings);
        let planned = self.progress.statements();
        let statements = self.graph.nodes.iter().flat_map(|node| {
            let own = planned.iter().filter(|(name, _)| *name == node.name && node.statements.is_empty());
            let texts = node.statements.iter().chain(own.map(|(_, text)| text));
            texts.map(
                |text| context! { component => node.name, text => punchline_runtime::indented(&shown(text), "") },
            )
        });
        let content = context! {
            failure => outcome.err().map(|failure| shown(&failure.text)),
            seconds => seconds((Utc::now() - self.started).to_std().unwrap_or_default()),
            drawing => Drawing::new(&self.graph, figures.collect(), blamed),
            notes => summary.iter().flat_map(|summary| summary.warnings.clone()).chain(notes).collect::<Vec<_>>(),
            statements => statements.collect::<Vec<_>>(),
            log => shown(log),
        };
        let html = page::fill(TEMPLATE, &self.title, content, &settings)?;
        Replacement::write(&self.path, |mut file| std::io::Write::write_all(&mut file, html.as_bytes()))?
            .commit()
    }

    /// The rows and the time of a node. Those of a transform are seen only where an output takes them.
    fn figures(&self, at: usize, summary: Option<&Summary>, passages: &[Passage]) -> String {
        let node = &self.graph.nodes[at];
        let is_own = |passage: &&Passage| match node.kind {
            Kind::Transform => {
                self.graph.edges.iter().any(|edge| edge.from == at && edge.dataset == passage.dataset)
            }
            _ => passage.component == node.name,
        };
        let own: Vec<&Passage> = passages.iter().filter(is_own).collect();
        let Some(elapsed) = own.iter().map(|passage| passage.elapsed).max() else {
            return if node.kind == Kind::Transform && summary.is_some() { "rows not counted" } else { "" }
                .to_owned();
        };
        let written = |output: &str| {
            let lines =
                summary.iter().flat_map(|summary| &summary.outputs).filter(|line| line.component == output);
            lines.map(|line| line.rows).reduce(u64::saturating_add)
        };
        let taken = |output: &str| {
            passages.iter().filter(|each| each.component == output).map(|each| each.rows).sum()
        };
        let (rows, is_whole) = match node.kind {
            Kind::Transform => {
                let mut most = indexmap::IndexMap::new();
                for Passage { component, dataset, rows, .. } in own {
                    // An output that keeps fewer rows than it took may have stopped early.
                    let seen = (*rows, written(component) == Some(taken(component)));
                    most.entry(dataset).and_modify(|known| *known = seen.max(*known)).or_insert(seen);
                }
                (most.values().map(|(rows, _)| rows).sum(), most.values().all(|(_, is_whole)| *is_whole))
            }
            _ => (written(&node.name).unwrap_or(taken(&node.name)), true),
        };
        let (least, plural) = (if is_whole { "" } else { "≥ " }, if rows == 1 { "" } else { "s" });
        format!("{least}{} row{plural}, {}", format::count(rows), seconds(elapsed))
    }
}

fn seconds(time: Duration) -> String {
    format!("{:.3} s", time.as_secs_f64())
}
