//! Functions that take text apart, such as `grok`. They are costly, and most statements read few of their fields.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, AsArray, StringArray};
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::DataType;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{Result as RunResult, ScalarValue, plan_datafusion_err};
use datafusion::logical_expr::{
    ColumnarValue, Expr, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility,
};

use super::Call;
use super::collection::field_access;
use crate::error::Result;
use crate::typed::Typed;
use crate::types::STRING;

/// What is read of a value.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Reads {
    All,
    /// Whether it is NULL, and this much of these fields.
    Fields(BTreeMap<String, Reads>),
}

impl Reads {
    /// What is read of a field, if anything is.
    pub fn field(&self, name: &str) -> Option<&Self> {
        match self {
            Self::All => Some(self),
            Self::Fields(fields) => fields.get(name),
        }
    }

    /// All that is at the end of each path. No path at all stands for the whole.
    pub fn at(paths: &BTreeSet<Vec<String>>) -> Self {
        let mut reads = if paths.is_empty() { Self::All } else { Self::nullness() };
        paths.iter().for_each(|path| reads.add(path));
        reads
    }

    fn nullness() -> Self {
        Self::Fields(BTreeMap::new())
    }

    fn add(&mut self, path: &[String]) {
        match (&mut *self, path) {
            (Self::Fields(fields), [name, rest @ ..]) => {
                fields.entry(name.clone()).or_insert_with(Self::nullness).add(rest)
            }
            _ => *self = Self::All,
        }
    }
}

/// Gives a value for each text. Fields that are not read may be left NULL.
pub type Extract = Box<dyn Fn(&StringArray) -> RunResult<ArrayRef> + Send + Sync>;

/// A call on the text that is argument `at`. `identity` is all that `prepare` depends on.
pub fn extraction(
    call: &Call,
    at: usize,
    identity: impl Hash,
    returns: DataType,
    prepare: impl Fn(&Reads) -> Result<Extract> + Send + Sync + 'static,
) -> Result<Typed> {
    let mut hasher = DefaultHasher::new();
    identity.hash(&mut hasher);
    let function = Extraction {
        name: format!("{}#{:x}", call.name, hasher.finish()),
        reads: Reads::All,
        signature: Signature::any(1, Volatility::Immutable),
        returns: returns.clone(),
        extract: prepare(&Reads::All)?,
        prepare: Arc::new(prepare),
    };
    Ok(Typed::new(ScalarUDF::new_from_impl(function).call(vec![call.arg_as(at, &STRING)?.expr]), returns))
}

/// Whether any part of `expr` is such a call.
pub fn has_extraction(expr: &Expr) -> bool {
    matches!(expr.exists(|part| Ok(Extraction::of(part).is_some())), Ok(true))
}

/// `expr`, with each such call extracting only what is needed when `reads` is read of the result.
#[recursive::recursive]
pub fn extract_only(mut expr: Expr, reads: &Reads) -> RunResult<Transformed<Expr>> {
    let narrowed = Extraction::of(&expr).filter(|function| function.reads != *reads);
    let narrowed = narrowed.map(|function| function.reading(reads)).transpose()?;
    if let (Expr::ScalarFunction(call), Some(narrowed)) = (&mut expr, narrowed) {
        call.func = Arc::new(ScalarUDF::new_from_impl(narrowed));
    }
    let inner = match (&expr, field_access(&expr).and_then(|(_, mut path)| path.pop())) {
        (_, Some(field)) => Reads::Fields([(field.to_owned(), reads.clone())].into()),
        (Expr::Alias(_), _) => reads.clone(),
        (Expr::IsNull(_) | Expr::IsNotNull(_), _) => Reads::nullness(),
        _ => Reads::All,
    };
    Ok(Transformed::yes(expr.map_children(|child| extract_only(child, &inner))?.data))
}

type Prepare = Arc<dyn Fn(&Reads) -> Result<Extract> + Send + Sync>;

struct Extraction {
    name: String,
    reads: Reads,
    signature: Signature,
    returns: DataType,
    extract: Extract,
    prepare: Prepare,
}

impl Extraction {
    fn of(expr: &Expr) -> Option<&Self> {
        let Expr::ScalarFunction(call) = expr else { return None };
        call.func.inner().downcast_ref()
    }

    fn reading(&self, reads: &Reads) -> RunResult<Self> {
        Ok(Self {
            name: self.name.clone(),
            reads: reads.clone(),
            signature: self.signature.clone(),
            returns: self.returns.clone(),
            extract: (self.prepare)(reads).map_err(|error| plan_datafusion_err!("{error}"))?,
            prepare: Arc::clone(&self.prepare),
        })
    }
}

impl std::fmt::Debug for Extraction {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.name)
    }
}

impl PartialEq for Extraction {
    fn eq(&self, other: &Self) -> bool {
        (&self.name, &self.reads) == (&other.name, &other.reads)
    }
}

impl Eq for Extraction {}

impl Hash for Extraction {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (&self.name, &self.reads).hash(state);
    }
}

impl ScalarUDFImpl for Extraction {
    fn name(&self) -> &str {
        &self.name
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[DataType]) -> RunResult<DataType> {
        Ok(self.returns.clone())
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> RunResult<ColumnarValue> {
        // The optimiser tries conditions on NULLs that have no type.
        let extract = |texts: &ArrayRef| (self.extract)(cast(texts, &STRING)?.as_string());
        Ok(match &call.args[0] {
            ColumnarValue::Array(texts) => ColumnarValue::Array(extract(texts)?),
            ColumnarValue::Scalar(text) => {
                ColumnarValue::Scalar(ScalarValue::try_from_array(&extract(&text.to_array()?)?, 0)?)
            }
        })
    }
}
