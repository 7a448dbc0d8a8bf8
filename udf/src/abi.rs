//! What a plugin exports. `include/punchline_udf.h` says the same in C, and gives each contract in full.

use std::ffi::{c_char, c_void};

use arrow_array::Array;
use arrow_array::ffi::{FFI_ArrowArray, FFI_ArrowSchema, from_ffi, to_ffi};
use arrow_data::ArrayData;
use arrow_schema::ArrowError;

/// The version that `punchline_abi_version` must return.
pub const VERSION: u32 = 1;

/// The type of the symbol `punchline_abi_version`.
pub type VersionSymbol = unsafe extern "C" fn() -> u32;

/// The type of `punchline_scalar` and `punchline_aggregate`: the function at an index, or null past the last.
pub type ListSymbol<Function> = unsafe extern "C" fn(index: usize) -> *const Function;

/// A flag: the function may give different results for the same arguments.
pub const NON_DETERMINISTIC: u32 = 1;

/// A flag of a [`Scalar`] that returns arrays: it is a table function, and each element is a row.
pub const TABLE: u32 = 2;

/// What the address of an aggregate's state is a multiple of.
pub const STATE_ALIGNMENT: usize = 16;

/// Room for a message that ends in a zero byte.
pub type Message = [u8; 1024];

/// The first fields of every function. It and its strings live as long as the library.
#[repr(C)]
pub struct Declaration {
    /// What `register_udf` calls it.
    pub class_name: *const c_char,
    /// The parameters, as columns in Spark's DDL: `text STRING, times INT`.
    pub parameters: *const c_char,
    /// The result type, in Spark's DDL.
    pub returns: *const c_char,
    /// Any of [`NON_DETERMINISTIC`] and [`TABLE`].
    pub flags: u32,
    /// Passed back to each callback.
    pub data: Data,
}

// SAFETY: the ABI makes a function constant, and its callbacks callable from any thread.
unsafe impl Send for Declaration {}
unsafe impl Sync for Declaration {}

/// What a function keeps for its own callbacks.
pub type Data = *const c_void;

/// A scalar function or a table function.
#[repr(C)]
pub struct Scalar {
    /// Its class and types.
    pub declaration: Declaration,
    /// Fills `result` and returns 0, or fills `error`.
    pub call: Option<unsafe extern "C" fn(Data, *mut Call) -> i32>,
}

/// Appends bytes to a sink of the runtime's.
pub type Write = unsafe extern "C" fn(sink: *mut c_void, bytes: *const u8, length: usize);

/// An aggregate function. A callback that can fail returns 0, or else leaves a message.
#[repr(C)]
pub struct Aggregate {
    /// Its class and types.
    pub declaration: Declaration,
    /// The bytes of one group's state, which the runtime allocates and zeroes.
    pub state_size: usize,
    /// Adds each row of the call to `states[groups[row]]`.
    pub update: Option<
        unsafe extern "C" fn(
            Data,
            *mut Call,
            states: *const *mut c_void,
            state_count: usize,
            groups: *const usize,
        ) -> i32,
    >,
    /// Adds another state, in its saved form.
    pub merge: Option<
        unsafe extern "C" fn(Data, state: *mut c_void, saved: *const u8, length: usize, *mut Message) -> i32,
    >,
    /// Fills the call's result with a value for each state.
    pub finish: Option<unsafe extern "C" fn(Data, *mut Call, states: *const *const c_void) -> i32>,
    /// Makes a state of no rows, unless zeros are one.
    pub init: Option<unsafe extern "C" fn(Data, state: *mut c_void, *mut Message) -> i32>,
    /// Writes a state's saved form, unless that is its own bytes.
    pub save: Option<
        unsafe extern "C" fn(Data, state: *const c_void, Write, sink: *mut c_void, *mut Message) -> i32,
    >,
    /// Frees what a state owns.
    pub release: Option<unsafe extern "C" fn(Data, state: *mut c_void)>,
    /// Roughly how many bytes a state owns.
    pub heap_size: Option<unsafe extern "C" fn(Data, state: *const c_void) -> usize>,
}

/// An array and its type. Whoever ends up with one releases it.
#[repr(C)]
pub struct Column {
    /// The values.
    pub array: FFI_ArrowArray,
    /// Their type.
    pub schema: FFI_ArrowSchema,
}

/// One call, on a batch of rows.
#[repr(C)]
pub struct Call {
    /// The length of each argument, and of the result.
    pub rows: usize,
    /// How many arguments there are.
    pub argument_count: usize,
    /// The plugin may move any of them out; the runtime releases the rest.
    pub arguments: *mut Column,
    /// Empty at first.
    pub result: Column,
    /// Why the call failed.
    pub error: Message,
}

impl Column {
    /// A place for a result.
    pub fn empty() -> Self {
        Self { array: FFI_ArrowArray::empty(), schema: FFI_ArrowSchema::empty() }
    }

    /// Shares the buffers of `array`.
    pub fn export(array: &dyn Array) -> Result<Self, ArrowError> {
        to_ffi(&array.to_data()).map(|(array, schema)| Self { array, schema })
    }

    /// Moves the array out.
    ///
    /// # Safety
    /// It must follow the C data interface.
    pub unsafe fn import(&mut self) -> Result<ArrayData, ArrowError> {
        let array = std::mem::replace(&mut self.array, FFI_ArrowArray::empty());
        // SAFETY: the caller's promise.
        unsafe { from_ffi(array, &self.schema) }.map(without_empty_slices)
    }
}

/// Arrow imports an empty slice of strings with its offset but without its bytes, which is not valid.
fn without_empty_slices(data: ArrayData) -> ArrayData {
    if data.is_empty() {
        return ArrayData::new_empty(data.data_type());
    }
    if data.child_data().is_empty() {
        return data;
    }
    let children = data.child_data().iter().cloned().map(without_empty_slices).collect();
    // SAFETY: each child has the type and the values that it had.
    unsafe { data.into_builder().child_data(children).build_unchecked() }
}
