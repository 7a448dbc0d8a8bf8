//! Where the runtime's calls come in: no panic crosses, and each failure becomes a message.

use std::cell::Cell;
use std::ffi::{CString, c_char};
use std::panic::{AssertUnwindSafe, catch_unwind};

use arrow_array::{ArrayRef, make_array};

use super::Error;
use crate::abi::{Call, Column, Data, Declaration, Message};

thread_local! {
    static PLACE_OF_PANIC: Cell<Option<String>> = const { Cell::new(None) };
}

/// A panic reaches the user as an error, so the library, which has a hook of its own, need not print it too.
pub fn note_panics() {
    std::panic::set_hook(Box::new(|panic| {
        let place = panic.location().map(|place| format!(" at {}:{}", place.file(), place.line()));
        let _ = PLACE_OF_PANIC.try_with(|noted| noted.set(place));
    }));
}

/// Runs `work`, and gives the status that the ABI wants.
///
/// # Safety
/// `message` must be writable.
#[inline]
pub unsafe fn guarded(message: *mut Message, work: impl FnOnce() -> Result<(), Error>) -> i32 {
    let text = match catch_unwind(AssertUnwindSafe(|| work().map_err(|error| error.to_string()))) {
        Ok(Ok(())) => return 0,
        Ok(Err(text)) => text,
        Err(panic) => {
            let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref().copied());
            format!("a panic{}: {}", PLACE_OF_PANIC.take().unwrap_or_default(), text.unwrap_or("no message"))
        }
    };
    let mut filled: Message = [0; _];
    let text = text.replace('\0', "\\0");
    let length = text.floor_char_boundary(filled.len() - 1);
    filled[..length].copy_from_slice(&text.as_bytes()[..length]);
    // SAFETY: the caller's promise.
    unsafe { message.write(filled) };
    1
}

/// Runs `work` on the arguments and the count of rows, and leaves its array, if any, as the result.
///
/// # Safety
/// `call` must be lent by the runtime.
pub unsafe fn answer(
    call: *mut Call,
    work: impl FnOnce(&[ArrayRef], usize) -> Result<Option<ArrayRef>, Error>,
) -> i32 {
    // SAFETY: the runtime passes that many columns, exported by Arrow.
    unsafe {
        let Call { rows, argument_count, arguments, result, error } = &mut *call;
        guarded(error, || {
            let arrays = (0..*argument_count).map(|at| (*arguments.add(at)).import().map(make_array));
            if let Some(array) = work(&arrays.collect::<Result<Vec<_>, _>>()?, *rows)? {
                *result = Column::export(&array)?;
            }
            Ok(())
        })
    }
}

/// Its strings are never freed, since the library is never unloaded.
pub fn declare(class_name: &str, parameters: &str, returns: &str, data: Data) -> Declaration {
    let keep = |text: &str| -> *const c_char { CString::new(text).unwrap_or_default().into_raw() };
    Declaration {
        class_name: keep(class_name),
        parameters: keep(parameters),
        returns: keep(returns),
        flags: 0,
        data,
    }
}
