//! `register_udf`: a plugin's function under a name that SQL can call.

mod expression;
mod result_type;

use std::sync::Arc;

use punchline_runtime::{Context, Error, Result};
use punchline_sql::{UserFunction, suggest};
use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Registration {
    /// What statements call it.
    pub function_name: String,
    /// The class that a loaded plugin lists it under.
    class_name: String,
    /// The type of its result, such as `ARRAY<STRING>`, or the columns of a table function. It must hold every
    /// value of the type that the plugin declares, which is the default.
    schema_ddl: Option<String>,
}

impl Registration {
    pub fn find(&self, context: &Context) -> Result<UserFunction> {
        let function = context.plugins.get(&self.class_name).map(Arc::clone).ok_or_else(|| {
            let loading = "load the library that has it with --plugin PATH, or list it in PUNCHLINE_PLUGINS";
            let classes = context.plugins.functions().map(|function| &function.class_name);
            let nearest = suggest(&self.class_name, classes);
            let help = nearest.map_or(loading.to_owned(), |nearest| format!("{nearest} If not, {loading}"));
            let message = format!("no loaded plugin has the class `{}`", self.class_name);
            Error::new(message).with_help(help).in_setting("class_name")
        })?;
        let returns = result_type::of(&function, self.schema_ddl.as_deref());
        let returns = returns.map_err(|error| error.in_setting("schema_ddl"))?;
        let (name, parameters) = (self.function_name.clone(), function.parameters.clone());
        Ok(UserFunction::new(name, function.kind, parameters, move |call| {
            expression::of(&function, &returns, call)
        }))
    }
}
