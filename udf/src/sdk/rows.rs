//! Calls a plain function on each row of some arrays. The macros expand to this, so that the loop is
//! compiled for each function, and its results may borrow from its arguments.

use std::fmt::Display;

use arrow_array::ArrayRef;
use arrow_buffer::NullBuffer;

use super::Error;
use super::values::{Argument, Output, failure};

/// The parameters of a function, as a tuple.
pub trait Arguments<'a>: Sized {
    type Columns;

    /// As columns in Spark's DDL.
    fn ddl() -> String;

    /// The columns, and as NULLs the rows that the function is not to see.
    fn open(arrays: &'a [ArrayRef]) -> Result<(Self::Columns, Option<NullBuffer>), Error>;

    fn read(columns: &Self::Columns, row: usize) -> Result<Self, Error>;
}

/// A function of the arguments `A`.
pub trait Plain<A> {
    type Result;

    fn call(&self, arguments: A) -> Self::Result;
}

/// A function that adds the arguments `A` to a state.
pub trait Update<S, A> {
    fn call(&self, state: &mut S, arguments: A) -> Result<(), Error>;
}

/// Nothing, or a `Result` of nothing.
pub trait Outcome {
    fn into_result(self) -> Result<(), Error>;
}

impl Outcome for () {
    #[inline]
    fn into_result(self) -> Result<(), Error> {
        Ok(())
    }
}

impl<E: Display> Outcome for Result<(), E> {
    #[inline]
    fn into_result(self) -> Result<(), Error> {
        self.map_err(failure)
    }
}

/// For the parameters in brackets, and then again with each of the others added in turn.
macro_rules! arities {
    ([$($known:tt)*] $next:ident $at:tt $($rest:tt)*) => {
        arities!([$($known)*]);
        arities!([$($known)* $next $at] $($rest)*);
    };
    ([$($argument:ident $at:tt)*]) => {
        #[allow(unused_variables)]
        impl<'a, $($argument: Argument<'a>),*> Arguments<'a> for ($($argument,)*) {
            type Columns = ($($argument::Column,)*);

            fn ddl() -> String {
                <[String]>::join(&[$(format!("arg{} {}", $at + 1, $argument::ddl())),*], ", ")
            }

            fn open(arrays: &'a [ArrayRef]) -> Result<(Self::Columns, Option<NullBuffer>), Error> {
                let skipped = None;
                $(let skipped = match $argument::TAKES_NULL {
                    true => skipped,
                    false => NullBuffer::union(skipped.as_ref(), arrays[$at].nulls()),
                };)*
                Ok((($($argument::open(&arrays[$at])?,)*), skipped))
            }

            #[inline]
            fn read(columns: &Self::Columns, row: usize) -> Result<Self, Error> {
                Ok(($($argument::read(&columns.$at, row)?,)*))
            }
        }

        #[allow(unused_variables)]
        impl<Function: Fn($($argument),*) -> R, R, $($argument),*> Plain<($($argument,)*)> for Function {
            type Result = R;

            #[inline]
            fn call(&self, arguments: ($($argument,)*)) -> R {
                self($(arguments.$at),*)
            }
        }

        #[allow(unused_variables)]
        impl<Function, S, R: Outcome, $($argument),*> Update<S, ($($argument,)*)> for Function
        where
            Function: Fn(&mut S, $($argument),*) -> R,
        {
            #[inline]
            fn call(&self, state: &mut S, arguments: ($($argument,)*)) -> Result<(), Error> {
                self(state, $(arguments.$at),*).into_result()
            }
        }
    };
}

// Spark's functions in Java take up to 22 arguments too.
arities!([] A0 0 A1 1 A2 2 A3 3 A4 4 A5 5 A6 6 A7 7 A8 8 A9 9 A10 10 A11 11 A12 12 A13 13 A14 14 A15 15
    A16 16 A17 17 A18 18 A19 19 A20 20 A21 21);

/// The result of `function` on each row.
pub fn map<'a, A: Arguments<'a>, F: Plain<A, Result: Output>>(
    function: &F,
    arrays: &'a [ArrayRef],
    rows: usize,
) -> Result<ArrayRef, Error> {
    let (columns, skipped) = A::open(arrays)?;
    let value = |row| Ok(Some(function.call(A::read(&columns, row)?)));
    match skipped.filter(|skipped| skipped.null_count() > 0) {
        // Without a test on each row, the compiler can work on several at once.
        None => Output::collect(rows, value),
        Some(skipped) => {
            Output::collect(rows, |row| if skipped.is_null(row) { Ok(None) } else { value(row) })
        }
    }
}

/// The states that the rows of a batch belong to.
pub struct Groups<'a, S> {
    states: &'a [*mut S],
    of_rows: &'a [usize],
}

impl<'a, S> Groups<'a, S> {
    /// # Safety
    /// Nothing else may use the states during `'a`.
    pub(super) unsafe fn new(states: &'a [*mut S], of_rows: &'a [usize]) -> Self {
        Self { states, of_rows }
    }
}

/// Adds each row to its state.
pub fn update<'a, S, A: Arguments<'a>>(
    function: &impl Update<S, A>,
    arrays: &'a [ArrayRef],
    rows: usize,
    groups: Groups<S>,
) -> Result<(), Error> {
    let (columns, skipped) = A::open(arrays)?;
    let add = |state: &mut S, row| function.call(state, A::read(&columns, row)?);
    // SAFETY: the promise of `Groups::new`. One state is borrowed at a time.
    unsafe {
        match (groups.states, skipped.filter(|skipped| skipped.null_count() > 0)) {
            (&[only], None) => add_all(&mut *only, rows, add),
            (states, None) => {
                (0..).zip(groups.of_rows).try_for_each(|(row, at)| add(states[*at].as_mut_unchecked(), row))
            }
            (states, Some(skipped)) => skipped
                .valid_indices()
                .try_for_each(|row| add(states[groups.of_rows[row]].as_mut_unchecked(), row)),
        }
    }
}

/// As a parameter, the state is known to overlap no column, and so can stay in registers.
fn add_all<S>(
    state: &mut S,
    rows: usize,
    add: impl Fn(&mut S, usize) -> Result<(), Error>,
) -> Result<(), Error> {
    (0..rows).try_for_each(|row| add(state, row))
}

/// The result of `function` on each state.
pub fn finish<'a, S, R: Output>(function: &impl Fn(&'a S) -> R, states: &[&'a S]) -> Result<ArrayRef, Error> {
    R::collect(states.len(), |at| Ok(Some(function(states[at]))))
}
