//! The state of one group of a plugin's aggregate.

use std::alloc::{Layout, alloc_zeroed, dealloc};
use std::cell::RefCell;
use std::ffi::c_void;
use std::ptr::NonNull;

use punchline_udf::State;
use punchline_udf::abi::{self, Message};

use super::function::reason;

type Code = &'static abi::Aggregate;

/// What a plugin's aggregate knows of a group. It is handed to the plugin only when that must work on it.
#[derive(Default)]
pub struct GroupState(Form);

#[derive(Default)]
enum Form {
    #[default]
    Empty,
    Live(Live),
    /// As the plugin saved it.
    Saved(Vec<u8>),
    /// Copying, saving and merging have no other way to fail.
    Failed(String),
}

/// A state in the plugin's own layout.
pub(super) struct Live {
    memory: NonNull<u8>,
    code: Code,
}

// SAFETY: the ABI lets a state move between threads, and lets several read it.
unsafe impl Send for Live {}
unsafe impl Sync for Live {}

fn layout(code: Code) -> Option<Layout> {
    Layout::from_size_align(code.state_size.max(1), abi::STATE_ALIGNMENT).ok()
}

/// Calls what returns a status, and may leave a message.
#[inline]
fn attempt(callback: impl FnOnce(*mut Message) -> i32) -> Result<(), String> {
    thread_local! {
        // Clearing one for each call would take longer than most calls do.
        static MESSAGE: RefCell<Message> = const { RefCell::new([0; _]) };
    }
    MESSAGE.with_borrow_mut(|message| match callback(message) {
        0 => Ok(()),
        status => Err(reason(&std::mem::replace(message, [0; _]), status)),
    })
}

// SAFETY, in each call: `memory` has the layout that the plugin asked for, and has been through its `init`.
impl Live {
    fn new(code: Code) -> Result<Self, String> {
        let memory = layout(code).and_then(|layout| NonNull::new(unsafe { alloc_zeroed(layout) }));
        let memory =
            memory.ok_or_else(|| format!("there is no room for a state of {} bytes", code.state_size))?;
        if let Some(init) = code.init {
            attempt(|message| unsafe { init(code.declaration.data, memory.as_ptr().cast(), message) })
                .inspect_err(|_| unsafe { free(memory, code) })?;
        }
        Ok(Self { memory, code })
    }

    pub fn address(&self) -> *mut c_void {
        self.memory.as_ptr().cast()
    }

    fn merge(&mut self, saved: &[u8]) -> Result<(), String> {
        let (data, state) = (self.code.declaration.data, self.address());
        self.code.merge.map_or(Ok(()), |merge| {
            attempt(|message| unsafe { merge(data, state, saved.as_ptr(), saved.len(), message) })
        })
    }

    fn save(&self, out: &mut Vec<u8>) -> Result<(), String> {
        unsafe extern "C" fn append(sink: *mut c_void, bytes: *const u8, length: usize) {
            if length > 0 {
                unsafe {
                    (*sink.cast::<Vec<u8>>()).extend_from_slice(std::slice::from_raw_parts(bytes, length))
                };
            }
        }
        let (data, sink) = (self.code.declaration.data, std::ptr::from_mut(out).cast());
        match self.code.save {
            Some(save) => attempt(|message| unsafe { save(data, self.address(), append, sink, message) }),
            None => {
                unsafe { append(sink, self.memory.as_ptr(), self.code.state_size) };
                Ok(())
            }
        }
    }

    fn saved(&self) -> Form {
        let mut bytes = Vec::new();
        self.save(&mut bytes).map_or_else(Form::Failed, |()| Form::Saved(bytes))
    }
}

/// # Safety
/// `memory` must have been allocated for a state of `code`.
unsafe fn free(memory: NonNull<u8>, code: Code) {
    if let Some(layout) = layout(code) {
        unsafe { dealloc(memory.as_ptr(), layout) };
    }
}

impl Drop for Live {
    fn drop(&mut self) {
        // SAFETY: the state is whole, and is not used again.
        unsafe {
            if let Some(release) = self.code.release {
                release(self.code.declaration.data, self.address());
            }
            free(self.memory, self.code);
        }
    }
}

impl GroupState {
    /// A new copy of a state that is not live.
    fn load(&self, code: Code) -> Result<Live, String> {
        let mut live = Live::new(code)?;
        match &self.0 {
            Form::Saved(bytes) => live.merge(bytes).map(|()| live),
            Form::Failed(message) => Err(message.clone()),
            _ => Ok(live),
        }
    }

    /// The state, for the plugin to change.
    #[inline]
    pub(super) fn live(&mut self, code: Code) -> Result<&mut Live, String> {
        match self.0 {
            Form::Live(ref mut live) => Ok(live),
            _ => {
                self.0 = Form::Live(self.load(code)?);
                self.live(code)
            }
        }
    }

    /// Where the plugin can read the state, for as long as it and `loaded` live.
    pub(super) fn readable(&self, code: Code, loaded: &mut Vec<Live>) -> Result<*const c_void, String> {
        Ok(match &self.0 {
            Form::Live(live) => live.address(),
            _ => loaded.push_mut(self.load(code)?).address(),
        })
    }

    pub(super) fn merge(&mut self, other: Self, code: Code) {
        match (&self.0, other.0) {
            (_, Form::Empty) | (Form::Failed(_), _) => {}
            (Form::Empty, other) | (_, other @ Form::Failed(_)) => self.0 = other,
            (_, Form::Live(other)) => self.merge(Self(other.saved()), code),
            (_, Form::Saved(bytes)) => {
                if let Err(message) = self.live(code).and_then(|live| live.merge(&bytes)) {
                    self.0 = Form::Failed(message);
                }
            }
        }
    }
}

impl Clone for GroupState {
    fn clone(&self) -> Self {
        Self(match &self.0 {
            Form::Empty => Form::Empty,
            Form::Live(live) => live.saved(),
            Form::Saved(bytes) => Form::Saved(bytes.clone()),
            Form::Failed(message) => Form::Failed(message.clone()),
        })
    }
}

const EMPTY: u8 = 0;
const SAVED: u8 = 1;
const FAILED: u8 = 2;

impl State for GroupState {
    fn write(&self, out: &mut Vec<u8>) {
        match &self.0 {
            Form::Empty => EMPTY.write(out),
            Form::Live(live) => Self(live.saved()).write(out),
            Form::Saved(bytes) => {
                SAVED.write(out);
                bytes.write(out);
            }
            Form::Failed(message) => {
                FAILED.write(out);
                message.write(out);
            }
        }
    }

    fn read(bytes: &mut &[u8]) -> Option<Self> {
        Some(Self(match u8::read(bytes)? {
            EMPTY => Form::Empty,
            SAVED => Form::Saved(State::read(bytes)?),
            _ => Form::Failed(State::read(bytes)?),
        }))
    }

    fn heap_size(&self) -> usize {
        match &self.0 {
            Form::Live(live @ Live { code, .. }) => {
                // SAFETY: the state is whole.
                let owned = code.heap_size.map(|size| unsafe { size(code.declaration.data, live.address()) });
                code.state_size + owned.unwrap_or(0)
            }
            Form::Saved(bytes) => bytes.capacity(),
            Form::Empty | Form::Failed(_) => 0,
        }
    }
}
