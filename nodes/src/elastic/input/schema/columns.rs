//! The columns of the dataset, and where in a hit each comes from.

use std::collections::BTreeSet;
use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, FieldRef, Schema, SchemaRef};
use datafusion::logical_expr::Expr;
use punchline_json::{Object, Shape};
use punchline_runtime::{Error, FieldPath, Result};
use punchline_sql::{suggest, types};
use schemars::JsonSchema;
use serde::Deserialize;

use super::mapping::{Field, Mapping, prefixes};

/// The dotted paths that are known to hold arrays, which a mapping does not say.
pub type Arrays = BTreeSet<String>;

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct OutputColumn {
    /// A dotted path in the document, or `_id`, `_index`, `_routing` or `_source`.
    pub field: String,
    /// A Spark type, such as `string` or `array<int>`. By default, it comes from the mapping.
    pub r#type: Option<String>,
    /// The column's name. By default, `field`.
    pub alias: Option<String>,
}

/// The columns that a node's settings ask for.
#[derive(Debug, Clone)]
pub struct Wanted {
    /// `None` stands for the top-level fields.
    pub listed: Option<Vec<OutputColumn>>,
    pub extra: Vec<Column>,
}

#[derive(Debug, Clone)]
pub struct Columns(pub Vec<Column>);

#[derive(Debug, Clone)]
pub struct Column {
    pub name: String,
    pub origin: Origin,
}

#[derive(Debug, Clone)]
pub enum Origin {
    Metadata(Metadata),
    Constant(String),
    /// The first is the column. Any other is an alias inside it, with the names that lead there.
    Fields(Vec<(FieldPath, Pick)>),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Metadata {
    Id,
    Index,
    Routing,
    Source,
}

/// What is decoded at one path of `_source`.
#[derive(Debug, Clone)]
pub struct Pick {
    pub path: String,
    pub shape: Shape,
    /// Whether the user gave the type, so that it may not widen.
    pub is_declared: bool,
}

/// A value without parts, somewhere in a [`Pick`].
#[derive(Debug, Clone)]
pub struct Leaf {
    pub path: String,
    pub data_type: DataType,
    pub is_in_array: bool,
    pub is_declared: bool,
}

impl Columns {
    pub fn new(wanted: &Wanted, mapping: &Mapping, arrays: &Arrays) -> Result<Self> {
        let inference = Inference { mapping, arrays };
        let mut columns = Vec::new();
        for (at, listed) in wanted.listed.iter().flatten().enumerate() {
            let origin = inference
                .listed(listed)
                .map_err(|error| error.in_setting(format!("output_columns[{at}]")))?;
            columns.push(Column { name: listed.name().clone(), origin });
        }
        for name in mapping.root.children.keys().filter(|_| wanted.listed.is_none()) {
            columns.extend(inference.origin(name).map(|origin| Column { name: name.clone(), origin }));
        }
        columns.extend(wanted.extra.iter().cloned());
        require_distinct(columns.iter().map(|column| &column.name)).map(|()| Self(columns))
    }

    /// Finds the faults of `wanted` that need no mapping.
    pub fn check(wanted: &Wanted) -> Result<()> {
        let inference = Inference { mapping: &Mapping::default(), arrays: &Arrays::new() };
        let typed = wanted.listed.iter().flatten().enumerate().filter(|(_, listed)| listed.r#type.is_some());
        Error::gather(typed.map(|(at, listed)| {
            inference.listed(listed).map_err(|error| error.in_setting(format!("output_columns[{at}]")))
        }))?;
        let listed = wanted.listed.iter().flatten().map(OutputColumn::name);
        require_distinct(listed.chain(wanted.extra.iter().map(|column| &column.name)))
    }

    /// The columns that `wanted` lists. Where only the mapping can tell a type, it is NULL.
    pub fn declared(wanted: &Wanted) -> Option<SchemaRef> {
        let inference = Inference { mapping: &Mapping::default(), arrays: &Arrays::new() };
        let listed = wanted.listed.as_ref()?.iter().map(|listed| {
            let origin = inference.listed(listed).ok();
            let column = origin.map(|origin| Column { name: listed.name().clone(), origin });
            column.map_or_else(|| types::field(listed.name(), DataType::Null), |column| column.field())
        });
        Some(Arc::new(Schema::new(listed.chain(wanted.extra.iter().map(Column::field)).collect::<Vec<_>>())))
    }

    pub fn schema(&self) -> SchemaRef {
        Arc::new(Schema::new(self.0.iter().map(Column::field).collect::<Vec<_>>()))
    }

    /// The columns at `positions`, which decode only what is on or under `paths`.
    pub fn narrowed(&self, positions: &[usize], paths: &[FieldPath]) -> Self {
        let mut columns: Vec<Column> = positions.iter().map(|at| self.0[*at].clone()).collect();
        for Column { name, origin } in &mut columns {
            let Origin::Fields(picks) = origin else { continue };
            let inside = paths.iter().filter_map(|path| path.strip_prefix(std::slice::from_ref(name)));
            let inside: Vec<&[String]> = inside.collect();
            if let (Shape::Object(object), false) = (&mut picks[0].1.shape, inside.is_empty()) {
                object.keep_only(&inside);
                picks
                    .retain(|(at, _)| inside.iter().any(|path| at.starts_with(path) || path.starts_with(at)));
            }
        }
        Self(columns)
    }

    /// The columns whose types may still widen, narrowed to `paths` if there are any.
    pub fn inferred(&self, paths: Option<&BTreeSet<FieldPath>>) -> Self {
        let is_read = |column: &Column| {
            paths.is_none_or(|all| all.iter().any(|path| path.first() == Some(&column.name)))
        };
        let is_kept = |at: &usize| self.0[*at].picks().any(|pick| !pick.is_declared) && is_read(&self.0[*at]);
        let positions: Vec<usize> = (0..self.0.len()).filter(is_kept).collect();
        self.narrowed(&positions, &paths.into_iter().flatten().cloned().collect::<Vec<_>>())
    }

    pub fn check_conflicts(&self, mapping: &Mapping) -> Result<()> {
        let has_conflict =
            |leaf: &Leaf| !leaf.is_declared && mapping.field(&leaf.path).is_some_and(Field::has_conflict);
        let Some(Leaf { path, .. }) = self.leaves().into_iter().find(has_conflict) else { return Ok(()) };
        let help = "give it a type in `output_columns`, or read the indices with separate nodes".to_owned();
        Err(Error::new(format!("`{path}` is an object or an alias in some indices, and a value in others"))
            .with_help(help))
    }

    pub fn picks(&self) -> impl Iterator<Item = &Pick> {
        self.0.iter().flat_map(Column::picks)
    }

    pub fn leaves(&self) -> Vec<Leaf> {
        let mut leaves = Vec::new();
        self.picks().for_each(|pick| pick.add_leaves(&pick.path, &pick.shape, false, &mut leaves));
        leaves
    }

    /// The column that `expr` is, or is a field of, and the names that lead into it.
    pub fn behind<'a>(&self, expr: &'a Expr) -> Option<(&Column, Vec<&'a str>)> {
        let (Expr::Column(column), names) = punchline_sql::field_access(expr).unwrap_or((expr, vec![]))
        else {
            return None;
        };
        Some((self.0.iter().find(|ours| ours.name == column.name)?, names))
    }
}

fn require_distinct<'a>(mut names: impl Iterator<Item = &'a String>) -> Result<()> {
    let mut seen = BTreeSet::new();
    names
        .find(|name| !seen.insert(*name))
        .map_or(Ok(()), |name| Err(Error::new(format!("two columns are named `{name}`"))))
}

impl OutputColumn {
    fn name(&self) -> &String {
        self.alias.as_ref().unwrap_or(&self.field)
    }
}

impl Column {
    fn field(&self) -> FieldRef {
        let shape = self.picks().next().and_then(|pick| pick.shape.data_type());
        types::field(&self.name, shape.unwrap_or(DataType::Utf8))
    }

    fn picks(&self) -> impl Iterator<Item = &Pick> {
        let picks = if let Origin::Fields(picks) = &self.origin { picks.as_slice() } else { &[] };
        picks.iter().map(|(_, pick)| pick)
    }

    /// The single value that `names` lead to.
    pub fn leaf(&self, names: &[&str]) -> Option<Leaf> {
        let Origin::Fields(picks) = &self.origin else { return None };
        let (pick, names) = match picks.iter().find(|(at, _)| at == names) {
            Some((_, pick)) => (pick, &[][..]),
            None => (&picks[0].1, names),
        };
        let shape = names.iter().try_fold(&pick.shape, |shape, name| match shape {
            Shape::Object(object) => object.fields.get(*name),
            _ => None,
        });
        let Shape::Scalar(data_type) = shape? else { return None };
        let path = [&[pick.path.as_str()], names].concat().join(".");
        Some(Leaf { path, data_type: data_type.clone(), is_in_array: false, is_declared: pick.is_declared })
    }
}

impl Pick {
    fn add_leaves(&self, path: &str, shape: &Shape, is_in_array: bool, leaves: &mut Vec<Leaf>) {
        match shape {
            Shape::Unread(_) => {}
            Shape::List(item) | Shape::Map(item, _) => self.add_leaves(path, item, true, leaves),
            Shape::Object(object) => {
                for (name, shape) in &object.fields {
                    self.add_leaves(&format!("{path}.{name}"), shape, is_in_array, leaves);
                }
            }
            value => leaves.push(Leaf {
                path: path.to_owned(),
                data_type: value.data_type().unwrap_or(DataType::Utf8),
                // JSON text holds an array as it holds anything else.
                is_in_array: is_in_array || *value == Shape::Json,
                is_declared: self.is_declared,
            }),
        }
    }
}

struct Inference<'a> {
    mapping: &'a Mapping,
    arrays: &'a Arrays,
}

impl Inference<'_> {
    fn listed(&self, column: &OutputColumn) -> Result<Origin> {
        let parse = |ddl| {
            punchline_sql::parse_type(ddl).map_err(|error| Error::in_sql(error, ddl).in_setting("type"))
        };
        let declared = column.r#type.as_deref().map(parse).transpose()?;
        let metadata = match column.field.as_str() {
            "_id" => Metadata::Id,
            "_index" => Metadata::Index,
            "_routing" => Metadata::Routing,
            "_source" => Metadata::Source,
            path => return self.field(path, declared),
        };
        match declared {
            None | Some(DataType::Utf8) => Ok(Origin::Metadata(metadata)),
            Some(_) => {
                Err(Error::new(format!("`{}` is a string; cast it in SQL", column.field)).in_setting("type"))
            }
        }
    }

    fn field(&self, named: &str, declared: Option<DataType>) -> Result<Origin> {
        let path = self.mapping.stored_path(named);
        let Some(data_type) = declared else {
            return self.origin(named).ok_or_else(|| {
                let (parent, name) = path.rsplit_once('.').unwrap_or(("", path));
                let siblings = self.mapping.field(parent).unwrap_or(&self.mapping.root).children.keys();
                let help = suggest(name, siblings).unwrap_or("give it a `type` to read it anyway".to_owned());
                Error::new(format!("no index has a field `{named}`")).with_help(help).in_setting("field")
            });
        };
        if types::contains(&data_type, &|inner| {
            matches!(inner, DataType::Interval(_) | DataType::Duration(_))
        }) {
            return Err(Error::new("a document cannot hold an interval").in_setting("type"));
        }
        let has_parts = self.mapping.field(path).is_some_and(|field| field.value_shape() == Shape::Json);
        let shape =
            if has_parts && data_type == DataType::Utf8 { Shape::Json } else { Shape::declared(&data_type) };
        Ok(Origin::Fields(vec![(vec![], Pick { path: path.to_owned(), shape, is_declared: true })]))
    }

    fn origin(&self, path: &str) -> Option<Origin> {
        let mut picks = Vec::new();
        let pick = self.pick(path, Some(&mut picks))?;
        picks.insert(0, (vec![], pick));
        Some(Origin::Fields(picks))
    }

    fn pick(&self, named: &str, aliases: Option<&mut Vec<(FieldPath, Pick)>>) -> Option<Pick> {
        let path = self.mapping.stored_path(named);
        let field = self.mapping.field(path)?;
        // Each object of an array gives a value to the paths that go through it.
        let is_array =
            self.mapping.is_in_nested(path) || prefixes(path).any(|prefix| self.arrays.contains(prefix));
        let shape = self.shape(path, field, is_array, &[], aliases);
        Some(Pick { path: path.to_owned(), shape, is_declared: false })
    }

    /// `at` leads from the column to `field`. An alias has a place only outside arrays.
    fn shape(
        &self,
        path: &str,
        field: &Field,
        is_array: bool,
        at: &[String],
        aliases: Option<&mut Vec<(FieldPath, Pick)>>,
    ) -> Shape {
        let mut aliases = aliases.filter(|_| !is_array);
        let mut object = Object { skips_others: true, ..Object::default() };
        for (name, child) in field.children.iter().filter(|_| !field.has_conflict()) {
            let (path, at) = (format!("{path}.{name}"), [at, std::slice::from_ref(name)].concat());
            if child.alias_of().is_none() {
                let is_array = child.is_nested() || self.arrays.contains(&path);
                object
                    .fields
                    .insert(name.clone(), self.shape(&path, child, is_array, &at, aliases.as_deref_mut()));
            } else if let Some(aliases) = &mut aliases
                && let Some(pick) = self.pick(&path, None)
            {
                object.fields.extend(pick.shape.data_type().map(|like| (name.clone(), Shape::Unread(like))));
                aliases.push((at, pick));
            }
        }
        match if object.fields.is_empty() { field.value_shape() } else { Shape::Object(object) } {
            shape if is_array && (shape != Shape::Json || field.is_nested()) => Shape::List(Box::new(shape)),
            shape => shape,
        }
    }
}
