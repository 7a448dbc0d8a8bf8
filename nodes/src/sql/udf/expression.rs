//! The call of a plugin's function, as an expression.
//!
//! A plan names the function by its class, and it depends on nothing else of the registration: the casts of
//! its arguments and of its result are expressions of their own.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use datafusion::arrow::array::ArrayRef;
use datafusion::arrow::compute::filter;
use datafusion::arrow::datatypes::DataType;
use datafusion::common::Result;
use punchline_runtime::plugins::{Function, GroupState};
use punchline_sql::functions::aggregate::{Aggregator, Groups, aggregate};
use punchline_sql::functions::{Call, Kind, plugin_name};
use punchline_sql::kernel::{Batch, kernel, volatile_kernel};
use punchline_sql::typed::Typed;
use punchline_sql::{Settings, cast, coercion};

/// `function` on the arguments of `call`, with a result of the type `returns`.
pub fn of(function: &Arc<Function>, returns: &DataType, call: Call) -> punchline_sql::Result<Typed> {
    let plugin = Plugin { function: Arc::clone(function), settings: call.settings.clone() };
    let value = match (function.kind, &function.returns) {
        (Kind::Aggregate, _) => plugin.aggregate(&call)?,
        (Kind::Generator { .. }, DataType::List(row)) if !matches!(row.data_type(), DataType::Struct(_)) => {
            call.apply("explode", vec![plugin.scalar(&call)])?
        }
        _ => plugin.scalar(&call),
    };
    coercion::convert(value, returns, call.settings)
}

struct Plugin {
    function: Arc<Function>,
    settings: Settings,
}

impl Plugin {
    fn scalar(self, call: &Call) -> Typed {
        let build = if self.function.is_deterministic { kernel } else { volatile_kernel };
        let (name, returns) = (plugin_name(&self.function.class_name), self.function.returns.clone());
        build(name, call.args.clone(), returns, move |batch: &Batch| {
            let arguments = (0..batch.args.len()).map(|at| batch.column(at)).collect::<Result<Vec<_>>>()?;
            self.conformed(&self.function.call(&arguments, batch.rows)?)
        })
    }

    fn aggregate(self, call: &Call) -> punchline_sql::Result<Typed> {
        static CALLS: AtomicUsize = AtomicUsize::new(0);
        let mut name = plugin_name(&self.function.class_name);
        if !self.function.is_deterministic {
            // Aggregates of the same name and arguments are computed once.
            name += &format!("#{}", CALLS.fetch_add(1, Ordering::Relaxed));
        }
        // DataFusion counts the rows of an aggregate by its arguments.
        let args = if call.args.is_empty() { vec![Typed::literal(1)] } else { call.args.clone() };
        let call = Call { distinct: call.distinct, ..Call::new(&name, call.args.clone(), call.settings) };
        aggregate(&call, args, self.function.returns.clone(), self)
    }

    /// A result in the one Arrow form that stands for its type here. It is not copied if it is in that already.
    fn conformed(&self, result: &ArrayRef) -> Result<ArrayRef> {
        cast::cast_array(result, &self.function.returns, &self.settings)
    }
}

impl Aggregator for Plugin {
    type State = GroupState;

    fn update(&self, args: &[ArrayRef], groups: Groups<GroupState>) -> Result<()> {
        let (function, arguments) = (&self.function, &args[..self.function.parameters.len()]);
        Ok(match (groups.places, groups.filter) {
            (None, _) => function.update(arguments, groups.states, &vec![0; args[0].len()]),
            (Some(places), None) => function.update(arguments, groups.states, places),
            (Some(places), Some(kept)) => {
                let arguments = arguments.iter().map(|argument| filter(argument, kept));
                let places: Vec<_> = kept.values().set_indices().map(|row| places[row]).collect();
                function.update(&arguments.collect::<Result<Vec<_>, _>>()?, groups.states, &places)
            }
        }?)
    }

    fn merge(&self, state: &mut GroupState, later: GroupState) {
        self.function.merge(state, later);
    }

    fn finish(&self, states: &[GroupState]) -> Result<ArrayRef> {
        self.conformed(&self.function.finish(states)?)
    }
}
