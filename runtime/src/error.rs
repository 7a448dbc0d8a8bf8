//! A fault, its place in the punchline, and what to do about it.

use std::ops::{Deref, Range};
use std::path::{Path, PathBuf};

use datafusion::arrow::error::ArrowError;
use datafusion::error::DataFusionError;
use punchline_sql::SqlError;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a punchline did not run to its end: one fault, or several that were found together. It reads
/// as the first. Each layer that it passes adds what it knows of the place, to all of them.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{}", .first.message)]
pub struct Error {
    first: Box<Fault>,
    others: Vec<Fault>,
}

#[derive(Debug, Clone, Default)]
pub struct Fault {
    pub message: String,
    pub help: Option<String>,
    pub file: Option<PathBuf>,
    /// The line of the file, counted from 1. It is never quoted: it may hold a password.
    pub line: Option<usize>,
    pub component: Option<String>,
    /// The place of that node in the file's list, which tells namesakes apart.
    pub position: Option<usize>,
    /// A path such as `statement_list[1].statement`.
    pub setting: Option<String>,
    pub excerpt: Option<Excerpt>,
    pub remedy: Option<Remedy>,
    /// Whether it is an outage, which may be over later.
    pub is_passing: bool,
    pub flaw: Option<Flaw>,
}

/// Why a settings struct was refused, for mending what it was read from.
#[derive(Debug, Clone)]
pub enum Flaw {
    UnknownKey(String, &'static [&'static str]),
    UnknownChoice(String, &'static [&'static str]),
    Missing(&'static str),
}

impl Fault {
    /// The first name that the message quotes.
    pub fn subject(&self) -> Option<&str> {
        self.message.split('`').nth(1)
    }

    pub fn unknown_table(&self) -> Option<&str> {
        self.subject().filter(|_| self.message.starts_with("unknown table `"))
    }

    pub fn unknown_function(&self) -> Option<&str> {
        self.subject().filter(|_| self.message.starts_with("unknown function `"))
    }

    pub fn unknown_column(&self) -> Option<&str> {
        let (before, name) = self.message.split_once("column `")?;
        name.split('`').next().filter(|_| matches!(before, "unknown " | "the dataset has no "))
    }
}

/// The part of a statement that is at fault.
#[derive(Debug, Clone)]
pub struct Excerpt {
    pub text: String,
    pub span: Range<usize>,
}

/// How another attempt could get past an error.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Remedy {
    /// A record did not fit what its source had assumed: see [`Source::widen`](crate::Source::widen).
    Widen,
    /// The memory limit was reached, perhaps by a hash join or a top-N, which cannot spill.
    Spill,
}

impl Deref for Error {
    type Target = Fault;

    fn deref(&self) -> &Fault {
        &self.first
    }
}

impl Error {
    pub fn new(message: impl ToString) -> Self {
        Fault { message: message.to_string(), ..Fault::default() }.into()
    }

    /// An error of `text`, a statement or a type, with a caret under the fault.
    pub fn in_sql(error: SqlError, text: &str) -> Self {
        let mut placed = Self::new(error.message).with_help(error.help);
        placed.first.excerpt = error.span.map(|span| Excerpt { text: text.to_owned(), span });
        placed
    }

    /// For a task or thread that panicked, which has already printed why.
    pub fn task_stopped<Cause>(_: Cause) -> Self {
        Self::new("a task stopped unexpectedly")
    }

    /// An operating system's error about `path`.
    pub fn io(doing: &str, path: &Path, error: impl std::fmt::Display) -> Self {
        Self::new(format!("cannot {doing} {}: {error}", path.display()))
    }

    /// Fails with every fault of `results`, so that one does not hide another.
    pub fn gather<T>(results: impl IntoIterator<Item = Result<T>>) -> Result<Vec<T>> {
        let (mut values, mut errors) = (Vec::new(), Vec::new());
        for result in results {
            match result {
                Ok(value) => values.push(value),
                Err(error) => errors.push(error),
            }
        }
        Self::any(errors).map(|()| values)
    }

    /// Fails with all of `errors`, if there are any.
    pub fn any(errors: impl IntoIterator<Item = impl Into<Self>>) -> Result<()> {
        errors.into_iter().map(Into::into).reduce(Self::and).map_or(Ok(()), Err)
    }

    /// The faults of both.
    pub fn and(mut self, other: Self) -> Self {
        self.others.push(*other.first);
        self.others.extend(other.others);
        self
    }

    pub fn each(&self) -> impl Iterator<Item = &Fault> {
        std::iter::once(&*self.first).chain(&self.others)
    }

    pub fn change_each(mut self, change: impl FnMut(&mut Fault)) -> Self {
        std::iter::once(&mut *self.first).chain(&mut self.others).for_each(change);
        self
    }

    pub fn with_help(mut self, help: impl Into<Option<String>>) -> Self {
        self.first.help = help.into();
        self
    }

    /// Adds a fact to the message.
    pub fn followed_by(mut self, fact: impl std::fmt::Display) -> Self {
        self.first.message += &format!("; {fact}");
        self
    }

    pub(crate) fn with_flaw(mut self, flaw: Flaw) -> Self {
        self.first.flaw = Some(flaw);
        self
    }

    pub fn with_remedy(mut self, remedy: Remedy) -> Self {
        self.first.remedy = Some(remedy);
        self
    }

    /// Marks it as an outage, which a stream waits out.
    pub fn passing(self) -> Self {
        self.passing_if(true)
    }

    pub fn passing_if(mut self, is_outage: bool) -> Self {
        self.first.is_passing |= is_outage;
        self
    }

    pub(crate) fn without_remedy(mut self) -> Self {
        self.first.remedy = None;
        self
    }

    pub fn at_line(mut self, line: usize) -> Self {
        self.first.line = Some(line).filter(|line| *line > 0);
        self
    }

    /// Blames a file, unless one that it led to has been blamed.
    pub fn in_file(self, file: &Path) -> Self {
        self.change_each(|fault| {
            fault.file.get_or_insert_with(|| file.to_owned());
        })
    }

    /// Blames a node, unless one further upstream has been blamed.
    pub fn in_component(self, component: &str) -> Self {
        self.change_each(|fault| {
            fault.component.get_or_insert_with(|| component.to_owned());
        })
    }

    /// Puts `name`, a key or an `[index]`, in front of the path of the setting.
    pub fn in_setting(self, name: impl std::fmt::Display) -> Self {
        self.change_each(|fault| {
            fault.setting = Some(match fault.setting.take() {
                Some(inner) if inner.starts_with('[') => format!("{name}{inner}"),
                Some(inner) => format!("{name}.{inner}"),
                None => name.to_string(),
            });
        })
    }
}

impl From<Fault> for Error {
    fn from(fault: Fault) -> Self {
        Self { first: Box::new(fault), others: Vec::new() }
    }
}

impl From<SqlError> for Error {
    fn from(error: SqlError) -> Self {
        Self::new(error.message).with_help(error.help)
    }
}

impl From<ArrowError> for Error {
    fn from(error: ArrowError) -> Self {
        DataFusionError::from(error).into()
    }
}

impl From<DataFusionError> for Error {
    fn from(error: DataFusionError) -> Self {
        match error.find_root() {
            DataFusionError::External(inner) if let Some(ours) = inner.downcast_ref::<Self>() => ours.clone(),
            DataFusionError::ResourcesExhausted(cause) => {
                tracing::debug!("{cause}");
                let help = "raise --memory-limit. Sorts, joins and GROUP BY spill to disk; a window function, \
                            a cross join or one huge group must fit in memory";
                Self::new("the run needs more memory than its limit")
                    .with_help(help.to_owned())
                    .with_remedy(Remedy::Spill)
            }
            root => Self::new(root.message()),
        }
    }
}

impl From<Error> for DataFusionError {
    fn from(error: Error) -> Self {
        Self::External(Box::new(error))
    }
}
