//! The one table of functions and operators. It is an allow-list: a name that is not here is refused.

pub mod aggregate;
mod call;
pub mod collection;
pub mod conditional;
pub mod csv;
pub mod datetime;
pub(crate) mod extraction;
pub mod generator;
pub mod hash;
pub mod json;
pub mod logs;
pub mod math;
pub mod misc;
pub mod network;
pub mod operator;
mod prepared;
#[cfg(test)]
mod reference;
pub mod string;
mod user;
pub mod window;

use std::collections::HashMap;
use std::ops::RangeInclusive;
use std::sync::{Arc, LazyLock};

pub use call::{BindLambda, Call, Lambda};
pub use user::{UserFunction, plugin_name};

use crate::error::{Result, SqlError, suggest};
use crate::settings::Settings;
use crate::typed::Typed;

/// A heading in the reference, and its rows.
pub type Family = (&'static str, fn() -> Vec<Function>);

pub const FAMILIES: &[Family] = &[
    ("Operators", operator::functions),
    ("Conditions", conditional::functions),
    ("Maths", math::functions),
    ("Strings", string::functions),
    ("Dates and times", datetime::functions),
    ("Arrays, maps and structs", collection::functions),
    ("JSON", json::functions),
    ("CSV", csv::functions),
    ("Hashes and encryption", hash::functions),
    ("Aggregates", aggregate::functions),
    ("Windows", window::functions),
    ("Generators", generator::functions),
    ("Others", misc::functions),
    ("[Log lines](logs.md), which Spark lacks", logs::functions),
    ("[Addresses](webhooks.md), which Spark lacks", network::functions),
];

/// The upper end of the arity of a function that takes any number of arguments.
pub const MANY: usize = usize::MAX;

/// Checks and casts the arguments of a call, and gives its expression.
pub type Build = fn(Call) -> Result<Typed>;

/// A [`Build`] that may hold data, as a [`UserFunction`]'s does.
type AnyBuild = Arc<dyn Fn(Call) -> Result<Typed> + Send + Sync>;

/// Gives an unaliased call's column name from the name as called and its arguments' column names.
pub type Title = fn(&str, &[String]) -> String;

/// A [`Title`] that depends on the types of the arguments. `None` leaves the usual one.
pub type TypedTitle = fn(&str, &[Typed], &[String]) -> Option<String>;

/// What the binder does with a function's expression.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// One value a row.
    Scalar,
    /// A scalar expression around `Expr::AggregateFunction`s. The builder applies `DISTINCT` and
    /// `IGNORE NULLS`; the binder adds `FILTER` and `OVER` to each of them.
    Aggregate,
    /// A scalar expression around `Expr::WindowFunction`s, to which the binder adds `OVER`.
    Window,
    /// An `ARRAY<STRUCT<...>>`: a row for each element, a column for each field. With `outer`, no
    /// element gives a row of nulls.
    Generator { outer: bool },
    /// Known to Spark and refused here, for this reason.
    Refused(&'static str),
}

/// A row of the table.
#[derive(Clone)]
pub struct Function {
    /// Its names in lower case, separated by spaces.
    pub names: &'static str,
    pub kind: Kind,
    arity: RangeInclusive<usize>,
    build: AnyBuild,
    title: Title,
    pub title_by_types: TypedTitle,
    /// Trailing optional arguments as Spark prints them in a column name, when they are left out.
    defaults: &'static [&'static str],
}

impl Function {
    pub fn new(kind: Kind, names: &'static str, arity: RangeInclusive<usize>, build: Build) -> Self {
        Self::with_build(kind, names, arity, Arc::new(build))
    }

    fn with_build(kind: Kind, names: &'static str, arity: RangeInclusive<usize>, build: AnyBuild) -> Self {
        let title: Title = |name, args| format!("{name}({})", args.join(", "));
        Self { names, kind, arity, build, title, title_by_types: |_, _, _| None, defaults: &[] }
    }

    pub fn scalar(names: &'static str, arity: RangeInclusive<usize>, build: Build) -> Self {
        Self::new(Kind::Scalar, names, arity, build)
    }

    pub fn refused(names: &'static str, reason: &'static str) -> Self {
        Self::new(Kind::Refused(reason), names, 0..=MANY, |call| Err(SqlError::unsupported(call.name)))
    }

    /// For a column name that is not `name(arguments)`.
    pub fn titled(self, title: Title) -> Self {
        Self { title, ..self }
    }

    /// For a column name that differs when the arguments have certain types.
    pub fn titled_by_types(self, title_by_types: TypedTitle) -> Self {
        Self { title_by_types, ..self }
    }

    /// For a column name that spells out optional arguments: `round(x)` is `round(x, 0)`.
    pub fn showing_defaults(self, defaults: &'static [&'static str]) -> Self {
        Self { defaults, ..self }
    }

    /// The column name of an unaliased call.
    pub fn title(&self, name: &str, args: &[String]) -> String {
        let given = args.len().saturating_sub(*self.arity.start());
        let defaults = self.defaults.iter().skip(given).map(|text| text.to_string());
        (self.title)(name, &args.iter().cloned().chain(defaults).collect::<Vec<_>>())
    }

    pub fn build(&self, call: Call) -> Result<Typed> {
        let (name, given) = (call.name, call.args.len());
        if let Kind::Refused(reason) = self.kind {
            return Err(SqlError::new(format!("the function `{name}` is not supported: {reason}")));
        }
        if !self.arity.contains(&given) {
            let wanted = match (*self.arity.start(), *self.arity.end()) {
                (least, MANY) => format!("at least {least}"),
                (least, most) if least == most => least.to_string(),
                (least, most) => format!("{least} to {most}"),
            };
            return Err(SqlError::new(format!("`{name}` takes {wanted} argument(s), not {given}")));
        }
        (self.build)(call)
    }
}

static TABLE: LazyLock<HashMap<&str, Function>> = LazyLock::new(|| {
    let rows = FAMILIES.iter().flat_map(|(_, rows)| rows());
    rows.flat_map(|row| row.names.split(' ').map(move |name| (name, row.clone()))).collect()
});

/// The function of this lower-case name, if there is one.
pub fn lookup(name: &str) -> Option<&'static Function> {
    TABLE.get(name)
}

/// Every name in the table, in order.
pub fn names() -> Vec<&'static str> {
    let mut names: Vec<_> = TABLE.keys().copied().collect();
    names.sort_unstable();
    names
}

/// The function of this lower-case name.
pub fn find(name: &str) -> Result<&'static Function> {
    lookup(name)
        .ok_or_else(|| SqlError::new(format!("unknown function `{name}`")).with_help(suggest(name, names())))
}

/// Calls a function or an operator by name, to define one in terms of others.
pub fn apply(name: &str, args: Vec<Typed>, settings: &Settings) -> Result<Typed> {
    find(name)?.build(Call::new(name, args, settings))
}
