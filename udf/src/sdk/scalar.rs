//! Scalar functions, and table functions, which are scalar functions that return arrays.

use std::ffi::CStr;

use arrow_array::ArrayRef;

use super::rows::{Arguments, Plain};
use super::values::{Output, Value};
use super::{Error, Exports, boundary};
use crate::abi::{self, Call, Data, Declaration};

/// A plain function as a scalar function: `scalar!("acme.Shout", shout)`.
///
/// Its parameters are [`Argument`](crate::sdk::values::Argument)s, and its result is an [`Output`]. It is not
/// called for a NULL, unless the parameter is an `Option`: the result is then NULL.
#[macro_export]
macro_rules! scalar {
    ($class_name:expr, $function:expr $(,)?) => {
        $crate::sdk::Scalar::plain($class_name, &$function, |arrays, rows| {
            $crate::sdk::rows::map(&$function, arrays, rows)
        })
    };
}

/// A plain function that returns a `Vec` as a table function: `table!("acme.Words", words)`.
///
/// Each element is a row. A [`record!`](crate::record) or a tuple gives several columns.
#[macro_export]
macro_rules! table {
    ($class_name:expr, $function:expr $(,)?) => {
        $crate::scalar!($class_name, $function).table()
    };
}

/// Takes one array for each parameter, and the number of rows; gives an array of that length.
pub type Body = fn(arguments: &[ArrayRef], rows: usize) -> Result<ArrayRef, Error>;

/// A scalar function or a table function, ready for [`export!`](crate::export).
pub struct Scalar(abi::Scalar);

impl Scalar {
    /// A function of whole arrays, which sees NULLs too. `parameters` and `returns` are in Spark's DDL:
    /// `c"text STRING"`, `c"ARRAY<STRING>"`.
    pub const fn new(
        class_name: &'static CStr,
        parameters: &'static CStr,
        returns: &'static CStr,
        body: Body,
    ) -> Self {
        let declaration = Declaration {
            class_name: class_name.as_ptr(),
            parameters: parameters.as_ptr(),
            returns: returns.as_ptr(),
            flags: 0,
            data: body as Data,
        };
        Self(abi::Scalar { declaration, call: Some(call_body) })
    }

    /// The function only lends its types: `body` calls it.
    #[doc(hidden)]
    pub fn plain<'a, A: Arguments<'a>, F: Plain<A, Result: Output>>(
        class_name: &str,
        _: &F,
        body: Body,
    ) -> Self {
        let declaration = boundary::declare(class_name, &A::ddl(), &F::Result::ddl(), body as Data);
        Self(abi::Scalar { declaration, call: Some(call_body) })
    }

    /// For a function that may give different results for the same arguments.
    pub const fn non_deterministic(mut self) -> Self {
        self.0.declaration.flags |= abi::NON_DETERMINISTIC;
        self
    }

    /// Makes a function that returns an `ARRAY` a table function, with a row for each element.
    pub const fn table(mut self) -> Self {
        self.0.declaration.flags |= abi::TABLE;
        self
    }

    #[doc(hidden)]
    pub fn add_to(self, exports: &mut Exports) {
        exports.scalars.push(self.0);
    }
}

unsafe extern "C" fn call_body(data: Data, call: *mut Call) -> i32 {
    // SAFETY: `data` was made from a `Body`, and the runtime lends `call`.
    unsafe {
        let body = std::mem::transmute::<Data, Body>(data);
        boundary::answer(call, |arrays, rows| body(arrays, rows).map(Some))
    }
}
