//! Standard error: the log, a line of progress while it is a terminal, and the closing summary.

use std::io::Write;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use indicatif::{HumanCount, ProgressBar};
use punchline_runtime::{Error, Fault, Line, Progress, Result, Summary};
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum LogFormat {
    Text,
    /// An object on each line, for a collector
    Json,
}

#[derive(Clone)]
pub struct Terminal {
    format: LogFormat,
    /// It draws nothing unless standard error is a terminal.
    line: ProgressBar,
    /// The end of what was printed, if it is being kept.
    transcript: Arc<Mutex<Option<String>>>,
}

impl Terminal {
    pub fn start(verbosity: u8, is_quiet: bool, format: LogFormat) -> Self {
        let line = if format == LogFormat::Json { ProgressBar::hidden() } else { ProgressBar::new_spinner() };
        let terminal = Self { format, line, transcript: Arc::default() };
        let usual = if is_quiet { Level::WARN } else { Level::INFO };
        let level = [usual, Level::DEBUG, Level::TRACE][usize::from(verbosity).min(2)];
        let writer = terminal.clone();
        let log = tracing_subscriber::fmt::layer().with_target(false).with_writer(move || writer.clone());
        let log = match format {
            LogFormat::Text => log.without_time().boxed(),
            LogFormat::Json => log.json().flatten_event(true).boxed(),
        };
        // Libraries log requests whole, with their credentials, so only our own crates are heard.
        let ours = Targets::new().with_target("punchline", level);
        tracing_subscriber::registry().with(log).with(ours).init();
        terminal
    }

    /// Gauges for a run, which are drawn until it has results to print.
    pub fn progress(&self) -> Progress {
        const REDRAW: Duration = Duration::from_millis(150);
        let line = self.line.clone();
        let progress = Progress::ending_with(move || line.finish_and_clear());
        let (line, watched) = (self.line.clone(), progress.clone());
        if !line.is_hidden() {
            std::thread::spawn(move || {
                while !line.is_finished() {
                    std::thread::sleep(REDRAW);
                    let gauges = watched.gauges();
                    let rows = gauges
                        .iter()
                        .map(|gauge| format!("{} {}", gauge.component, HumanCount(gauge.rows())));
                    let rows = rows.collect::<Vec<_>>().join(", ");
                    line.set_message(harmless(&format!("{} s, rows: {rows}", line.elapsed().as_secs())));
                }
            });
        }
        progress
    }

    pub fn summarise(&self, summary: &Summary, elapsed: Duration) {
        let lines = || {
            let read = summary.inputs.iter().map(|line| ("read", line));
            read.chain(summary.outputs.iter().map(|line| ("wrote", line)))
        };
        if self.format == LogFormat::Json {
            for (verb, Line { component, node_type, rows, note, .. }) in lines() {
                tracing::info!(component, node_type, rows, note, "{verb}");
            }
            summary.warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
            return tracing::info!(seconds = elapsed.as_secs_f64(), "finished");
        }
        let names: Vec<_> =
            lines().map(|(_, line)| format!("{} ({})", line.component, line.node_type)).collect();
        let width = names.iter().map(|name| name.chars().count()).max().unwrap_or(0).min(60);
        let mut text = format!("Finished in {:.3} s\n", elapsed.as_secs_f64());
        for ((verb, line), name) in lines().zip(names) {
            let (rows, seconds) = (HumanCount(line.rows).to_string(), line.elapsed.as_secs_f64());
            text += &format!("  {name:width$}  {verb:5} {rows:>11} rows in {seconds:.3} s");
            text.extend(line.note.iter().map(|note| format!("; {note}")));
            text.push('\n');
        }
        text.extend(summary.warnings.iter().map(|warning| format!("warning: {warning}\n")));
        self.finish(&text);
    }

    pub fn fail(&self, error: &Error) {
        if self.format == LogFormat::Text {
            return self.finish(&crate::errors::describe(error));
        }
        for Fault { message, help, file, line, component, setting, .. } in
            error.each().map(crate::errors::without_secrets)
        {
            let file = file.map(|file| file.display().to_string());
            tracing::error!(file, line, component, setting, help, "{message}");
        }
    }

    /// Prints the last words of the process.
    pub fn finish(&self, text: &str) {
        self.line.finish_and_clear();
        self.print(text);
    }

    pub fn keep_transcript(&self) {
        *self.transcript.lock().unwrap_or_else(PoisonError::into_inner) = Some(String::new());
    }

    pub fn transcript(&self) -> String {
        self.transcript.lock().unwrap_or_else(PoisonError::into_inner).clone().unwrap_or_default()
    }

    fn print(&self, text: &str) {
        const KEPT_BYTES: usize = 1 << 20;
        if let Some(kept) = &mut *self.transcript.lock().unwrap_or_else(PoisonError::into_inner) {
            *kept += &harmless(text);
            if kept.len() > 2 * KEPT_BYTES {
                kept.replace_range(
                    ..kept.ceil_char_boundary(kept.len() - KEPT_BYTES),
                    "(earlier lines are left out)\n",
                );
            }
        }
        // With standard error closed, there is nowhere left to complain.
        self.line.suspend(|| drop(std::io::stderr().write_all(harmless(text).as_bytes())));
    }
}

impl Write for Terminal {
    fn write(&mut self, event: &[u8]) -> std::io::Result<usize> {
        self.print(&String::from_utf8_lossy(event));
        Ok(event.len())
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

/// Prints a command's result on standard output.
pub fn print(text: &str) -> Result<()> {
    punchline_nodes::print(&harmless(text))
}

pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Messages quote data, which must not be able to steer the terminal.
fn harmless(text: &str) -> String {
    text.replace("\r\n", "\n").replace(|c: char| c.is_control() && !matches!(c, '\n' | '\t'), "\u{fffd}")
}
