//! The steps that a pattern is compiled to.

use memchr::memmem::Finder;
use regex_syntax::hir::ClassUnicode;

use super::tree::Anchor;

/// The position of a step in its [`Program`].
pub type StepId = u16;
/// The step that fails. It is the first of every program.
pub const FAIL: StepId = 0;
/// The step that ends a match, or the inside of a group that is matched by itself. It is the second.
pub const DONE: StepId = 1;

/// What [`peek`] gives at the end of the text.
pub const END: usize = 256;
/// Something for each byte, and for [`END`].
pub type ByteTable<T> = [T; END + 1];

pub struct Program {
    pub steps: Vec<Step>,
    pub start: StepId,
    /// The bytes at which a match can start.
    pub first: ByteTable<bool>,
    /// Text that every match holds. It may be empty.
    pub required: Finder<'static>,
    /// Two for each capture, and then one for each loop whose body may match nothing.
    pub slots: usize,
}

/// The last field of most is the step that comes next.
#[repr(u8)]
pub enum Step {
    Fail,
    Done,
    Byte(u8, StepId),
    Text(Box<[u8]>, StepId),
    Char(Box<Class>, StepId),
    /// Takes as many bytes as it can. The `GiveBack`, or `FAIL` if taking fewer cannot help, comes first.
    Greedy(Box<Run>, StepId, StepId),
    /// Goes back to the last place where the next step can start.
    GiveBack(Box<Run>, StepId),
    /// Takes as few bytes as it must, and goes on to its `TakeMore`.
    Lazy(Box<Run>, StepId),
    /// Goes on to the first place where the next step can start.
    TakeMore(Box<Run>, StepId),
    /// By the next byte: the step to try, and the one to try if that fails.
    Fork(Box<ByteTable<[StepId; 2]>>),
    /// Notes the position in a slot.
    Save(u32, StepId),
    /// Leaves a loop if nothing was matched since the slot was saved, or else goes round again.
    Again {
        slot: u32,
        head: StepId,
        exit: StepId,
    },
    Anchor(Anchor, StepId),
    /// Look-around of one character.
    Beside {
        class: Box<Class>,
        is_behind: bool,
        is_negated: bool,
        next: StepId,
    },
    /// Goes back by so many characters.
    Back(usize, StepId),
    /// Matches `body` by itself, so that no later failure returns into it.
    Group {
        kind: Group,
        body: StepId,
        next: StepId,
    },
}

#[derive(Clone, Copy)]
pub enum Group {
    Atomic,
    Look,
    NegatedLook,
}

#[inline(always)]
pub fn peek(text: &[u8], at: usize) -> usize {
    text.get(at).map_or(END, |byte| *byte as usize)
}

pub fn is_continuation(byte: usize) -> bool {
    (0x80..0xC0).contains(&byte)
}

#[derive(Clone)]
pub struct Class {
    /// Exact for ASCII. The other bytes are all in it if any other character is.
    pub bytes: ByteTable<bool>,
    chars: ClassUnicode,
}

impl Class {
    pub fn new(chars: &ClassUnicode) -> Self {
        let mut bytes = [false; END + 1];
        for range in chars.ranges().iter().take_while(|range| range.start().is_ascii()) {
            bytes[range.start() as usize..=(range.end() as usize).min(0x7F)].fill(true);
        }
        bytes[0x80..END].fill(!chars.is_ascii());
        Self { bytes, chars: chars.clone() }
    }

    /// Whether it has every character that is not ASCII.
    pub fn has_all_wide(&self) -> bool {
        self.chars.ranges().last().is_some_and(|last| last.start() <= '\u{80}' && last.end() == char::MAX)
    }

    /// The length of the character at `at`, if it is one of these.
    #[inline(always)]
    pub fn after(&self, text: &str, at: usize) -> Option<usize> {
        match peek(text.as_bytes(), at) {
            byte if !self.bytes[byte] => None,
            ..0x80 => Some(1),
            _ => text.get(at..)?.chars().next().filter(|c| self.has(*c)).map(char::len_utf8),
        }
    }

    /// Whether the character before `at` is one of these.
    #[inline(always)]
    pub fn is_before(&self, text: &str, at: usize) -> bool {
        match peek(text.as_bytes(), at.wrapping_sub(1)) {
            byte if !self.bytes[byte] => false,
            ..0x80 => true,
            _ => text.get(..at).and_then(|head| head.chars().next_back()).is_some_and(|c| self.has(c)),
        }
    }

    fn has(&self, c: char) -> bool {
        let ranges = self.chars.ranges();
        ranges.get(ranges.partition_point(|range| range.end() < c)).is_some_and(|range| range.start() <= c)
    }
}

/// A repeated class that can be matched and counted byte by byte.
#[derive(Clone)]
pub struct Run {
    pub least: usize,
    /// `usize::MAX` if there is no bound.
    pub most: usize,
    pub bytes: ByteTable<bool>,
    /// The bytes at which the next step can start.
    pub follow: ByteTable<bool>,
    /// The bytes that are not among `bytes`, if they are few enough to search for.
    pub stops: Option<Vec<u8>>,
}

impl Run {
    pub fn is_bounded(&self) -> bool {
        self.most < usize::MAX
    }

    /// How many bytes at the start of `text` are in the class.
    #[inline(always)]
    pub fn length(&self, text: &[u8]) -> usize {
        let stop = match self.stops.as_deref() {
            None => text.iter().position(|byte| !self.bytes[*byte as usize]),
            Some([a]) => memchr::memchr(*a, text),
            Some([a, b]) => memchr::memchr2(*a, *b, text),
            Some([a, b, c]) => memchr::memchr3(*a, *b, *c, text),
            Some(_) => None,
        };
        stop.unwrap_or(text.len())
    }
}
