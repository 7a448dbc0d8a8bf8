//! Functions that are not built in.

use std::sync::Arc;

use datafusion::arrow::datatypes::DataType;

use super::{Call, Function, Kind};
use crate::error::{Result, SqlError};
use crate::typed::Typed;

/// A function under a name that the user chose.
#[derive(Clone)]
pub struct UserFunction {
    pub name: String,
    pub(crate) function: Function,
}

impl UserFunction {
    /// `build` is given a call whose arguments Spark's implicit casts have brought to `parameters`.
    pub fn new(
        name: String,
        kind: Kind,
        parameters: Vec<DataType>,
        build: impl Fn(Call) -> Result<Typed> + Send + Sync + 'static,
    ) -> Self {
        let arity = parameters.len()..=parameters.len();
        let checked = move |call: Call| {
            // The binder allows these by the name of the built-in function that this one hides.
            if call.ignore_nulls || call.within_group.is_some() {
                let name = call.name;
                return Err(SqlError::new(format!("`{name}` does not take IGNORE NULLS or WITHIN GROUP")));
            }
            build(Call { args: call.args_as(&parameters)?, ..call })
        };
        Self { name, function: Function::with_build(kind, "", arity, Arc::new(checked)) }
    }
}

const PLUGIN: &str = "plugin(";

/// What a plan calls the function of a plugin's class. No rule can take it for a built-in one.
pub fn plugin_name(class_name: &str) -> String {
    format!("{PLUGIN}{class_name})")
}

pub(super) fn is_plugin_name(name: &str) -> bool {
    name.starts_with(PLUGIN)
}
