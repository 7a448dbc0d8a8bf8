//! Aggregate functions: three plain functions around a [`State`].

use std::cell::RefCell;
use std::ffi::c_void;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::slice;

use arrow_array::ArrayRef;

use super::boundary::{answer, declare, guarded};
use super::rows::{Arguments, Groups, Update};
use super::values::Output;
use super::{Error, Exports};
use crate::State;
use crate::abi::{self, Call, Data, Message};

/// Three plain functions as an aggregate: `aggregate!("acme.Mean", add, merge, finish)`.
///
/// - `add(&mut State, arguments...)` takes in a row. It is not called for a NULL, unless the parameter is
///   an `Option`.
/// - `merge(&mut State, State)` takes in what was learnt from other rows.
/// - `finish(&State)` gives the result, also for the default state, which stands for no rows.
///
/// Each of them may return a `Result`.
#[macro_export]
macro_rules! aggregate {
    ($class_name:expr, $add:expr, $merge:expr, $finish:expr $(,)?) => {
        $crate::sdk::Aggregate::plain(
            $class_name,
            &$add,
            &$finish,
            $crate::sdk::Steps {
                update: |arrays, rows, groups| $crate::sdk::rows::update(&$add, arrays, rows, groups),
                merge: |state, other| $crate::sdk::rows::Outcome::into_result($merge(state, other)),
                finish: |states| $crate::sdk::rows::finish(&$finish, states),
            },
        )
    };
}

/// An aggregate function, ready for [`export!`](crate::export).
pub struct Aggregate(abi::Aggregate);

type UpdateArrays<S> = fn(&[ArrayRef], usize, Groups<S>) -> Result<(), Error>;

/// The work of an aggregate, on whole arrays.
#[doc(hidden)]
pub struct Steps<S> {
    pub update: UpdateArrays<S>,
    pub merge: fn(&mut S, S) -> Result<(), Error>,
    pub finish: fn(&[&S]) -> Result<ArrayRef, Error>,
}

impl Aggregate {
    /// The functions only lend their types: `steps` calls them.
    #[doc(hidden)]
    pub fn plain<'a, S: State, A: Arguments<'a>, R: Output>(
        class_name: &str,
        _: &impl Update<S, A>,
        _: &impl Fn(&'a S) -> R,
        steps: Steps<S>,
    ) -> Self {
        const { assert!(align_of::<S>() <= abi::STATE_ALIGNMENT, "a state is aligned to at most 16 bytes") };
        Self(abi::Aggregate {
            declaration: declare(class_name, &A::ddl(), &R::ddl(), Box::into_raw(Box::new(steps)).cast()),
            state_size: size_of::<S>(),
            update: Some(update::<S>),
            merge: Some(merge::<S>),
            finish: Some(finish::<S>),
            init: Some(init::<S>),
            save: Some(save::<S>),
            release: std::mem::needs_drop::<S>().then_some(release::<S>),
            heap_size: std::mem::needs_drop::<S>().then_some(heap_size::<S>),
        })
    }

    /// For a function that may give different results for the same rows.
    pub const fn non_deterministic(mut self) -> Self {
        self.0.declaration.flags |= abi::NON_DETERMINISTIC;
        self
    }

    #[doc(hidden)]
    pub fn add_to(self, exports: &mut Exports) {
        exports.aggregates.push(self.0);
    }
}

// SAFETY, in each callback: `data` was made from a `Steps<S>`; each state was made by `init::<S>`, and is
// lent to this thread alone; the other pointers are as the header describes them.

unsafe extern "C" fn init<S: State>(_: Data, state: *mut c_void, message: *mut Message) -> i32 {
    let work = || {
        unsafe { state.cast::<S>().write(S::default()) };
        Ok(())
    };
    unsafe { guarded(message, work) }
}

unsafe extern "C" fn update<S: State>(
    data: Data,
    call: *mut Call,
    states: *const *mut c_void,
    state_count: usize,
    groups: *const usize,
) -> i32 {
    unsafe {
        answer(call, |arrays, rows| {
            let states = slice::from_raw_parts(states.cast::<*mut S>(), state_count);
            let groups = Groups::new(states, slice::from_raw_parts(groups, rows));
            ((*data.cast::<Steps<S>>()).update)(arrays, rows, groups).map(|()| None)
        })
    }
}

unsafe extern "C" fn merge<S: State>(
    data: Data,
    state: *mut c_void,
    saved: *const u8,
    length: usize,
    message: *mut Message,
) -> i32 {
    unsafe {
        guarded(message, || {
            let other = S::read(&mut slice::from_raw_parts(saved, length));
            let other = other.ok_or("its state cannot be read as it was written")?;
            ((*data.cast::<Steps<S>>()).merge)(&mut *state.cast(), other)
        })
    }
}

unsafe extern "C" fn finish<S: State>(data: Data, call: *mut Call, states: *const *const c_void) -> i32 {
    unsafe {
        answer(call, |_, rows| {
            ((*data.cast::<Steps<S>>()).finish)(slice::from_raw_parts(states.cast::<&S>(), rows)).map(Some)
        })
    }
}

unsafe extern "C" fn save<S: State>(
    _: Data,
    state: *const c_void,
    write: abi::Write,
    sink: *mut c_void,
    message: *mut Message,
) -> i32 {
    // States are mostly small and saved by the million, so they share a buffer.
    const MOST_KEPT_BYTES: usize = 1 << 16;
    thread_local! {
        static BUFFER: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) };
    }
    let work = |bytes: &mut Vec<u8>| unsafe {
        bytes.clear();
        (*state.cast::<S>()).write(bytes);
        write(sink, bytes.as_ptr(), bytes.len());
        if bytes.capacity() > MOST_KEPT_BYTES {
            *bytes = Vec::new();
        }
        Ok(())
    };
    unsafe { guarded(message, || BUFFER.with_borrow_mut(work)) }
}

unsafe extern "C" fn release<S: State>(_: Data, state: *mut c_void) {
    let _ = catch_unwind(AssertUnwindSafe(|| unsafe { state.cast::<S>().drop_in_place() }));
}

unsafe extern "C" fn heap_size<S: State>(_: Data, state: *const c_void) -> usize {
    catch_unwind(AssertUnwindSafe(|| unsafe { (*state.cast::<S>()).heap_size() })).unwrap_or(0)
}
