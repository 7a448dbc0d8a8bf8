//! A function of a loaded library, and the calls that carry columns.

use std::ffi::c_void;
use std::fmt::{self, Display};
use std::path::PathBuf;

use datafusion::arrow::array::{ArrayRef, new_empty_array};
use datafusion::arrow::datatypes::DataType;
use punchline_sql::functions::Kind;
use punchline_udf::abi::{self, Call, Column};

use super::state::{GroupState, Live};
use super::{fault, result};
use crate::{Error, Result};

/// A function of a loaded library. Its class alone identifies it.
pub struct Function {
    /// The file that it came from.
    pub library: PathBuf,
    /// What `register_udf` calls it.
    pub class_name: String,
    /// Its parameters and its result, as it spells them.
    pub signature: String,
    /// A table function is a generator.
    pub kind: Kind,
    pub parameters: Vec<DataType>,
    /// Its arrays may be in any of Arrow's forms of this type.
    pub returns: DataType,
    /// Whether equal arguments give equal results.
    pub is_deterministic: bool,
    pub(super) code: Code,
}

#[derive(Clone, Copy)]
pub(super) enum Code {
    Scalar(&'static abi::Scalar),
    Aggregate(&'static abi::Aggregate),
}

impl fmt::Debug for Function {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.class_name)
    }
}

// SAFETY, in each call: the library is never unloaded, and the pointers are as the ABI describes them.
impl Function {
    /// Its kind, as users call it.
    pub fn kind_name(&self) -> &'static str {
        match self.kind {
            Kind::Aggregate => "aggregate",
            Kind::Generator { .. } => "table",
            _ => "scalar",
        }
    }

    /// Calls a scalar or table function on arrays of `rows` values each.
    pub fn call(&self, arguments: &[ArrayRef], rows: usize) -> Result<ArrayRef> {
        let Code::Scalar(abi::Scalar { declaration, call: Some(callback) }) = self.code else {
            return Err(self.failure("it is an aggregate"));
        };
        let result = self.exchange(arguments, rows, |call| unsafe { callback(declaration.data, call) })?;
        result::accept(result, &self.returns, rows).map_err(|error| self.failure(error))
    }

    /// Adds each row of `arguments` to `states[places[row]]`.
    pub fn update(&self, arguments: &[ArrayRef], states: &mut [GroupState], places: &[usize]) -> Result<()> {
        let code @ abi::Aggregate { update: Some(update), .. } = self.aggregate()? else { return Ok(()) };
        if places.is_empty() {
            return Ok(());
        }
        let address = |state: &mut GroupState| state.live(code).map(|live| live.address());
        // The plugin is given a table of addresses, which must not cost more than the batch.
        let own_rows: Vec<usize>;
        let (addresses, places): (Result<Vec<*mut c_void>, _>, _) = if states.len() <= places.len() {
            (states.iter_mut().map(address).collect(), places)
        } else {
            own_rows = (0..places.len()).collect();
            (places.iter().map(|place| address(&mut states[*place])).collect(), &own_rows[..])
        };
        let addresses = addresses.map_err(|error| self.failure(error))?;
        let outcome = self.exchange(arguments, places.len(), |call| unsafe {
            update(code.declaration.data, call, addresses.as_ptr(), addresses.len(), places.as_ptr())
        });
        outcome.map(drop)
    }

    /// Adds `other` to `state`. A failure stays in the state, until it is updated or finished.
    pub fn merge(&self, state: &mut GroupState, other: GroupState) {
        if let Code::Aggregate(code) = self.code {
            state.merge(other, code);
        }
    }

    /// The result of an aggregate for each of `states`.
    pub fn finish(&self, states: &[GroupState]) -> Result<ArrayRef> {
        let code = self.aggregate()?;
        let Some(finish) = code.finish.filter(|_| !states.is_empty()) else {
            return Ok(new_empty_array(&self.returns));
        };
        let mut loaded: Vec<Live> = Vec::new();
        let addresses = states.iter().map(|state| state.readable(code, &mut loaded));
        let addresses = addresses.collect::<Result<Vec<_>, _>>().map_err(|error| self.failure(error))?;
        let result = self.exchange(&[], states.len(), |call| unsafe {
            finish(code.declaration.data, call, addresses.as_ptr())
        })?;
        result::accept(result, &self.returns, states.len()).map_err(|error| self.failure(error))
    }

    fn aggregate(&self) -> Result<&'static abi::Aggregate> {
        match self.code {
            Code::Aggregate(code) => Ok(code),
            Code::Scalar(_) => Err(self.failure("it is no aggregate")),
        }
    }

    /// Lends `arguments` to `callback`, and gives what that left as the result.
    fn exchange(
        &self,
        arguments: &[ArrayRef],
        rows: usize,
        callback: impl FnOnce(*mut Call) -> i32,
    ) -> Result<Column> {
        let columns = arguments.iter().map(|argument| Column::export(argument));
        let mut columns = columns.collect::<Result<Vec<_>, _>>().map_err(|error| self.failure(error))?;
        let mut call = Call {
            rows,
            argument_count: columns.len(),
            arguments: columns.as_mut_ptr(),
            result: Column::empty(),
            error: [0; _],
        };
        match callback(&mut call) {
            0 => Ok(call.result),
            status => Err(self.failure(reason(&call.error, status))),
        }
    }

    /// An error that names the library and the function.
    fn failure(&self, cause: impl Display) -> Error {
        fault(&self.library, format!("`{}` failed: {cause}", self.class_name))
    }
}

/// What a callback that returned `status` has said.
pub(super) fn reason(message: &[u8], status: i32) -> String {
    match message.split(|byte| *byte == 0).next().unwrap_or_default() {
        [] => format!("it returned {status}, and no message"),
        text => String::from_utf8_lossy(text).into_owned(),
    }
}
