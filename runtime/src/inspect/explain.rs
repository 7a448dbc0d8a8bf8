//! Says in words how a punchline would run.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use punchline_sql::types;

use super::bounded::bounded;
use super::muted::muted;
use crate::dag::Component;
use crate::plan::{DatasetId, Fate, InputTable, fates, link};
use crate::registry::Role;
use crate::run::{Attempts, Blueprint, Ledgers, check};
use crate::{Context, Dag, Error, Options, Progress, Result};

/// Inputs are opened, and so servers are asked what planning needs. If it `analyzes`, the rows are also
/// computed and counted. No output writes.
pub async fn explain(
    mut dag: Dag,
    options: Options,
    analyzes: bool,
    cancel: impl Future<Output = ()>,
) -> Result<String> {
    let is_stream = dag.is_stream();
    dag.components = dag.components.into_iter().map(|node| muted(bounded(node, is_stream, false))).collect();
    let context = Arc::new(Context::new(&dag, &options).map_err(|error| dag.origin.place(error))?);
    let dag = Arc::new(dag);
    let outcome = tokio::select! {
        biased;
        () = cancel => Err(Error::new("it was interrupted")),
        outcome = study(&dag, &context, &options.progress, analyzes) => outcome,
    };
    context.background.finish().await;
    options.progress.end();
    let start =
        if is_stream { "This is a stream, shown as one batch of what its inputs hold now.\n\n" } else { "" };
    Ok(format!("{start}{}", outcome.map_err(|error| dag.origin.place(error))?))
}

async fn study(
    dag: &Arc<Dag>,
    context: &Arc<Context>,
    progress: &Progress,
    analyzes: bool,
) -> Result<String> {
    let started = Instant::now();
    check(dag, context)?;
    let mut attempts =
        Attempts::open(Arc::clone(dag), Arc::clone(context), progress.clone(), Ledgers::new(dag)).await?;
    let mut blueprint = if analyzes { attempts.settle().await? } else { attempts.draw().await? };
    let elapsed = started.elapsed();
    let roots: Vec<DatasetId> = blueprint.deliveries.iter().map(|delivery| delivery.root).collect();
    if !analyzes {
        // Sources choose their requests as their scans are planned.
        link(&blueprint.datasets, &roots, &context.session).await?;
    }
    let mut story = Story {
        dag,
        fates: fates(&blueprint.datasets, &roots, &context.session)?,
        requests: attempts.inputs.iter().map(|(at, input)| (*at, input.source.requests())).collect(),
        passages: HashMap::new(),
        rows: HashMap::new(),
    };
    if analyzes {
        story.measure(&mut blueprint, &attempts.inputs, progress, context).await;
    }
    let nodes =
        dag.components.iter().enumerate().map(|(at, component)| story.node(at, component, &blueprint));
    let end = analyzes.then(|| format!("Ran in {:.3} s. No output was written.\n", elapsed.as_secs_f64()));
    Ok(nodes.chain(end).collect::<Vec<_>>().join("\n"))
}

struct Story<'a> {
    dag: &'a Dag,
    /// For each dataset.
    fates: Vec<Fate>,
    /// By the position of the input.
    requests: HashMap<usize, Vec<String>>,
    /// The rows that passed an input, or a dataset of an output, and how long they took.
    passages: HashMap<(String, String), (u64, Duration)>,
    rows: HashMap<DatasetId, u64>,
}

impl Story<'_> {
    /// Fused datasets have no rows of their own to see, so those that no output took whole are counted apart.
    async fn measure(
        &mut self,
        blueprint: &mut Blueprint,
        inputs: &HashMap<usize, InputTable>,
        progress: &Progress,
        context: &Context,
    ) {
        let passages = progress.passages().into_iter();
        self.passages.extend(
            passages.map(|passage| ((passage.component, passage.dataset), (passage.rows, passage.elapsed))),
        );
        for delivery in &blueprint.deliveries {
            let key = (self.dag.components[delivery.output].name.clone(), delivery.dataset.clone());
            if let Some((rows, _)) =
                self.passages.get(&key).filter(|(rows, _)| blueprint.took_whole(delivery, *rows))
            {
                self.rows.insert(blueprint.published[&delivery.dataset].0, *rows);
            }
        }
        let transforms = self.dag.components.iter().enumerate().filter(|(at, _)| !inputs.contains_key(at));
        let ids = transforms.flat_map(|(_, node)| node.datasets()).map(|name| blueprint.published[&name].0);
        let unseen: Vec<DatasetId> =
            ids.filter(|id| self.fates[*id] != Fate::Unread && !self.rows.contains_key(id)).collect();
        match blueprint.count_each(&unseen, None, context).await {
            Ok(counts) => self.rows.extend(unseen.into_iter().zip(counts)),
            Err(error) => tracing::warn!("the rows of fused datasets were not counted: {error}"),
        }
    }

    fn node(&self, at: usize, component: &Component, blueprint: &Blueprint) -> String {
        let mut text = format!("{} ({})\n", component.name, component.type_name);
        let passage = |dataset: &str| {
            let (rows, elapsed) = self.passages.get(&(component.name.clone(), dataset.to_owned()))?;
            Some(format!("{} in {:.3} s", count(*rows), elapsed.as_secs_f64()))
        };
        for from in &component.subscriptions {
            text += &format!("  reads {}", from.dataset());
            text.extend(passage(&from.dataset()).map(|passed| format!(": {passed}")));
            text.push('\n');
        }
        if blueprint.skipped.contains(&at) {
            text += "  skipped: a dataset that it reads is empty\n";
        }
        for (_, sql) in blueprint.statements.iter().filter(|(name, _)| *name == component.name) {
            text += &format!("  sql:\n{}", indented(sql, "    "));
        }
        text.extend(self.requests.get(&at).into_iter().flatten().map(|request| indented(request, "  ")));
        if let (Role::Input(_), Some(passed)) = (&component.role, passage("")) {
            text += &format!("  read {passed}\n");
        }
        for name in component.datasets() {
            let (id, table) = &blueprint.published[&name];
            text += &format!("  dataset {name}: {}", self.fate(&name, *id, blueprint));
            text.extend(self.rows.get(id).map(|rows| format!("; {}", count(*rows))));
            text.push('\n');
            let schema = table.schema();
            let width = table.names.iter().map(|name| name.chars().count()).max().unwrap_or(0).min(40);
            for column in schema.fields() {
                text += &format!("    {:width$}  {}\n", column.name(), types::name(column.data_type()));
            }
        }
        text
    }

    fn fate(&self, dataset: &str, id: DatasetId, blueprint: &Blueprint) -> String {
        let is_read = |name: String| self.fates[blueprint.published[&name].0] != Fate::Unread;
        let runs = |node: &&Component| node.is_output() || node.datasets().any(is_read);
        let reads = |node: &&Component| node.subscriptions.iter().any(|from| from.dataset() == dataset);
        let readers: Vec<&str> =
            self.dag.components.iter().filter(reads).filter(runs).map(|node| node.name.as_str()).collect();
        let readers = readers.join("`, `");
        match self.fates[id] {
            Fate::Unread => "not computed, as no output needs it".to_owned(),
            _ if readers.is_empty() => "no output needs it under this name".to_owned(),
            Fate::Fused => format!("fused into `{readers}`"),
            Fate::Reread => {
                format!("read again for each use by `{readers}`, which is cheaper than keeping it")
            }
            Fate::Shared => format!("shared: computed once for `{readers}`"),
        }
    }
}

fn count(rows: u64) -> String {
    format!("{rows} row{}", if rows == 1 { "" } else { "s" })
}

/// `text` behind `margin`, in place of the margin that its own lines share.
pub fn indented(text: &str, margin: &str) -> String {
    let lines = || text.lines().filter(|line| !line.trim().is_empty());
    let own = lines().map(|line| line.len() - line.trim_start_matches([' ', '\t']).len()).min().unwrap_or(0);
    lines().map(|line| format!("{margin}{}\n", line[own..].trim_end())).collect()
}
