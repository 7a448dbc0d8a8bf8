//! Why a statement was refused, and where.

use std::ops::Range;

use datafusion::arrow::error::ArrowError;
use datafusion::error::DataFusionError;

/// The result of planning.
pub type Result<T, E = SqlError> = std::result::Result<T, E>;

/// A statement that cannot be planned.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{message}")]
pub struct SqlError {
    /// What is wrong.
    pub message: String,
    /// The bytes of the statement that are at fault.
    pub span: Option<Range<usize>>,
    /// What to do about it.
    pub help: Option<String>,
}

impl SqlError {
    /// A statement that Spark refuses too.
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), span: None, help: None }
    }

    /// Something that Spark can do and we cannot.
    pub fn unsupported(construct: impl std::fmt::Display) -> Self {
        Self::new(format!("{construct} is not supported"))
    }

    /// Places the error, unless an inner expression has already placed it more exactly.
    pub fn at(mut self, span: Range<usize>) -> Self {
        self.span.get_or_insert(span);
        self
    }

    /// Adds advice.
    pub fn with_help(mut self, help: impl Into<Option<String>>) -> Self {
        self.help = help.into();
        self
    }
}

impl From<DataFusionError> for SqlError {
    fn from(error: DataFusionError) -> Self {
        Self::new(error.find_root().message())
    }
}

impl From<ArrowError> for SqlError {
    fn from(error: ArrowError) -> Self {
        Self::new(error.to_string())
    }
}

/// The one of `known` that `name` is a slip of the fingers for, if there is little doubt.
pub fn meant<S: AsRef<str>>(name: &str, known: impl IntoIterator<Item = S>) -> Option<S> {
    const MOST_SLIPS: usize = 3;
    const LONGEST_NAME: usize = 200;
    let plain = |name: &str| name.to_lowercase().replace(['_', '-'], "");
    let name = plain(name);
    let allowed = (name.len() / 4).clamp(1, MOST_SLIPS);
    let near = known.into_iter().filter(|_| name.len() <= LONGEST_NAME).filter_map(|known| {
        let other =
            Some(plain(known.as_ref())).filter(|other| other.len().abs_diff(name.len()) <= allowed)?;
        let slips = strsim::osa_distance(&name, &other);
        (slips <= allowed && slips < name.len().max(other.len())).then_some((slips, other, known))
    });
    let mut near: Vec<_> = near.collect();
    near.sort_by_key(|(slips, ..)| *slips);
    let mut near = near.into_iter();
    let (least, nearest, meant) = near.next()?;
    near.all(|(slips, other, _)| slips > least || other == nearest).then_some(meant)
}

/// Advice for a name that is not one of `known`: the nearest, or else what there is.
pub fn suggest<S: AsRef<str>>(name: &str, known: impl IntoIterator<Item = S>) -> Option<String> {
    const MOST_LISTED: usize = 12;
    const LEAST_LIKENESS: f64 = 0.6;
    let known: Vec<S> = known.into_iter().collect();
    if let Some(meant) = meant(name, &known) {
        return Some(format!("did you mean `{}`?", meant.as_ref()));
    }
    let name = name.to_lowercase();
    let likeness = |other: &S| strsim::jaro_winkler(&name, &other.as_ref().to_lowercase());
    let nearest = known.iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b)))?;
    if likeness(nearest) >= LEAST_LIKENESS {
        return Some(format!("did you mean `{}`?", nearest.as_ref()));
    }
    let mut listed: Vec<String> =
        known.iter().take(MOST_LISTED).map(|other| format!("`{}`", other.as_ref())).collect();
    if known.len() > MOST_LISTED {
        listed.push(format!("and {} more", known.len() - MOST_LISTED));
    }
    Some(format!("the choices are {}", listed.join(", ")))
}
