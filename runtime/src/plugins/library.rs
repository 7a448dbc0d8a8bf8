//! Opens a library, and reads what it declares.

use std::ffi::{CStr, c_char};
use std::mem::ManuallyDrop;
use std::path::Path;

use datafusion::arrow::datatypes::DataType;
use libloading::os::unix::{Library, RTLD_LOCAL, RTLD_NOW};
use punchline_sql::functions::Kind;
use punchline_sql::{SqlError, parse_columns, parse_type};
use punchline_udf::abi::{self, ListSymbol};

use super::fault;
use super::function::{Code, Function};
use crate::Result;

/// The functions of the library `file`.
pub fn open(file: &Path) -> Result<impl Iterator<Item = Result<Function>>> {
    // SAFETY: a plugin is trusted code, which the user named and which follows the ABI.
    unsafe {
        // A symbol that was looked up lazily, and missing, would end the process in the middle of a run.
        let library = Library::open(Some(file), RTLD_NOW | RTLD_LOCAL).map_err(|error| {
            let cause = std::error::Error::source(&error).unwrap_or(&error);
            fault(file, format!("it is not a shared library that can be loaded: {cause}"))
        })?;
        // Its arrays and states hold pointers to its code, so it is never unloaded.
        let library = ManuallyDrop::new(library);
        let missing = |name| fault(file, format!("it is not a punchline plugin: it does not export {name}"));
        let version = library.get::<abi::VersionSymbol>("punchline_abi_version");
        let version = version.map_err(|_| missing("`punchline_abi_version`"))?();
        if version != abi::VERSION {
            let ours = abi::VERSION;
            return Err(fault(file, format!("it has ABI version {version}; rebuild it for version {ours}")));
        }
        let scalars = library.get::<ListSymbol<abi::Scalar>>("punchline_scalar").ok().map(|list| *list);
        let aggregates =
            library.get::<ListSymbol<abi::Aggregate>>("punchline_aggregate").ok().map(|list| *list);
        if scalars.is_none() && aggregates.is_none() {
            return Err(missing("`punchline_scalar` or `punchline_aggregate`"));
        }
        let code = listed(scalars).map(Code::Scalar).chain(listed(aggregates).map(Code::Aggregate));
        Ok(code.map(move |code| declared(file, code)))
    }
}

fn listed<F: 'static>(list: Option<ListSymbol<F>>) -> impl Iterator<Item = &'static F> {
    // SAFETY: it gives null, or a function that lives as long as its library, which is for ever.
    (0..).map_while(move |index| unsafe { list?(index).as_ref() })
}

fn declared(file: &Path, code: Code) -> Result<Function> {
    let (declaration, known_flags) = match code {
        Code::Scalar(scalar) => (&scalar.declaration, abi::NON_DETERMINISTIC | abi::TABLE),
        Code::Aggregate(aggregate) => (&aggregate.declaration, abi::NON_DETERMINISTIC),
    };
    let [class_name, parameters, returns] =
        [declaration.class_name, declaration.parameters, declaration.returns].map(text);
    if class_name.is_empty() {
        return Err(fault(file, "one of its functions has no class name"));
    }
    let wrong = |what: &str| fault(file, format!("`{class_name}` is declared wrongly: {what}"));
    let wrong_ddl = |ddl: &str, error: SqlError| wrong(&format!("in `{ddl}`, {error}"));
    if declaration.flags & !known_flags != 0 {
        return Err(wrong(&format!("its flags, {}, are not known to this punchline", declaration.flags)));
    }
    if let Some(callback) = missing_callback(code) {
        return Err(wrong(&format!("it has no `{callback}`")));
    }
    let columns = match parameters.as_str() {
        "" => Default::default(),
        ddl => parse_columns(ddl).map_err(|error| wrong_ddl(ddl, error))?,
    };
    let result_type = parse_type(&returns).map_err(|error| wrong_ddl(&returns, error))?;
    let kind = match (code, declaration.flags & abi::TABLE != 0, &result_type) {
        (Code::Aggregate(_), ..) => Kind::Aggregate,
        (_, false, _) => Kind::Scalar,
        (_, true, DataType::List(_)) => Kind::Generator { outer: false },
        _ => return Err(wrong(&format!("a table function returns an ARRAY of its rows, not {returns}"))),
    };
    Ok(Function {
        library: file.to_owned(),
        signature: format!("({parameters}) -> {returns}"),
        class_name,
        kind,
        parameters: columns.iter().map(|column| column.data_type().clone()).collect(),
        returns: result_type,
        is_deterministic: declaration.flags & abi::NON_DETERMINISTIC == 0,
        code,
    })
}

fn missing_callback(code: Code) -> Option<&'static str> {
    match code {
        Code::Scalar(abi::Scalar { call: None, .. }) => Some("call"),
        Code::Aggregate(abi::Aggregate { update: None, .. }) => Some("update"),
        Code::Aggregate(abi::Aggregate { merge: None, .. }) => Some("merge"),
        Code::Aggregate(abi::Aggregate { finish: None, .. }) => Some("finish"),
        // The bytes of a state that owns memory would hold pointers, which outlive nothing.
        Code::Aggregate(abi::Aggregate { save: None, release: Some(_), .. }) => Some("save"),
        _ => None,
    }
}

fn text(pointer: *const c_char) -> String {
    // SAFETY: a declaration's strings end in a zero byte.
    let text = (!pointer.is_null()).then(|| unsafe { CStr::from_ptr(pointer) });
    text.unwrap_or_default().to_string_lossy().trim().to_owned()
}
