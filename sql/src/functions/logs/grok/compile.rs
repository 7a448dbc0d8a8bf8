//! Makes a program of a pattern.
//!
//! It works from the end to the start, so each step knows at which bytes the next can start. Most choices
//! are then settled by one look at the text, and most repeats never have to give anything back.

use std::array;

use memchr::memmem::Finder;

use super::program::{ByteTable, Class, DONE, END, FAIL, Group, Program, Run, Step, StepId, is_continuation};
use super::tree::{Count, Node, Pattern};
use crate::error::{Result, SqlError};

type Bytes = ByteTable<bool>;

const NONE: Bytes = [false; END + 1];

/// Captures that are not `wanted` note nothing.
pub fn compile(pattern: &Pattern, wanted: &[bool]) -> Result<Program> {
    let slots = 2 * pattern.captures.len();
    let (steps, firsts) = (vec![Step::Fail, Step::Done], vec![NONE, anywhere()]);
    let mut compiler = Compiler { steps, firsts, wanted, slots, work: 0 };
    let start = compiler.node(&pattern.root, DONE)?;
    let required = Finder::new(&pattern.root.required_text()).into_owned();
    Ok(Program {
        first: compiler.first(start),
        steps: compiler.steps,
        start,
        required,
        slots: compiler.slots,
    })
}

/// Every byte that can start a character, and the end.
fn anywhere() -> Bytes {
    array::from_fn(|byte| !is_continuation(byte))
}

fn either(a: Bytes, b: Bytes) -> Bytes {
    array::from_fn(|byte| a[byte] | b[byte])
}

fn leading(bytes: &Bytes) -> Bytes {
    array::from_fn(|byte| bytes[byte] & !is_continuation(byte))
}

/// The bytes at which a match of `node` that is not empty can start.
#[recursive::recursive]
fn first_of(node: &Node) -> Bytes {
    match node {
        Node::Class(class) => leading(&Class::new(class).bytes),
        Node::Anchor(_) | Node::Look { .. } => NONE,
        Node::Sequence(parts) => {
            let optional = parts.iter().take_while(|part| part.may_be_empty()).count();
            parts.iter().take(optional + 1).map(first_of).fold(NONE, either)
        }
        Node::Choice(ways) => ways.iter().map(first_of).fold(NONE, either),
        Node::Repeat(node, _) | Node::Capture(_, node) | Node::Atomic(node) => first_of(node),
    }
}

fn too_large() -> SqlError {
    SqlError::new(format!("with its repeats written out it has over {} steps", StepId::MAX))
}

struct Compiler<'a> {
    steps: Vec<Step>,
    /// For each step, the bytes at which it may succeed.
    firsts: Vec<Bytes>,
    wanted: &'a [bool],
    slots: usize,
    /// Counts the nodes compiled, since repeats of nothing make no steps.
    work: usize,
}

impl Compiler<'_> {
    fn first(&self, step: StepId) -> Bytes {
        self.firsts[step as usize]
    }

    fn add(&mut self, step: Step, first: Bytes) -> Result<StepId> {
        let id = StepId::try_from(self.steps.len()).map_err(|_| too_large())?;
        self.steps.push(step);
        self.firsts.push(first);
        Ok(id)
    }

    /// The step that matches `node` and goes on to `next`.
    #[recursive::recursive]
    fn node(&mut self, node: &Node, next: StepId) -> Result<StepId> {
        const MOST_WORK: usize = 1 << 20;
        self.work += 1;
        if self.work > MOST_WORK {
            return Err(too_large());
        }
        match node {
            Node::Class(_) if let Some(text) = node.literal() => self.text(text, next),
            Node::Class(class) => self.add(Step::Char(Box::new(Class::new(class)), next), first_of(node)),
            Node::Anchor(anchor) => self.add(Step::Anchor(*anchor, next), self.first(next)),
            Node::Sequence(parts) => {
                let runs = parts.chunk_by(|a, b| a.literal().and(b.literal()).is_some());
                runs.rev().try_fold(next, |next, run| match run {
                    [part] => self.node(part, next),
                    _ => self.text(run.iter().filter_map(Node::literal).flatten().collect(), next),
                })
            }
            Node::Choice(ways) => self.choice(ways, |compiler, way| compiler.node(way, next)),
            Node::Repeat(node, count) => self.repeat(node, *count, next),
            Node::Capture(capture, node) if self.wanted[*capture] => {
                let end = self.save(2 * capture + 1, next)?;
                let body = self.node(node, end)?;
                self.save(2 * capture, body)
            }
            Node::Capture(_, node) => self.node(node, next),
            Node::Atomic(node) => {
                let body = self.node(node, DONE)?;
                self.add(Step::Group { kind: Group::Atomic, body, next }, self.first(body))
            }
            Node::Look { node, is_behind, is_negated } => self.look(node, *is_behind, *is_negated, next),
        }
    }

    fn text(&mut self, text: Vec<u8>, next: StepId) -> Result<StepId> {
        let first = array::from_fn(|byte| byte == text[0] as usize);
        self.add(
            if let [byte] = text[..] { Step::Byte(byte, next) } else { Step::Text(text.into(), next) },
            first,
        )
    }

    fn save(&mut self, slot: usize, next: StepId) -> Result<StepId> {
        self.add(Step::Save(slot as u32, next), self.first(next))
    }

    fn choice(
        &mut self,
        ways: &[Node],
        mut way: impl FnMut(&mut Self, &Node) -> Result<StepId>,
    ) -> Result<StepId> {
        ways.iter().rev().try_fold(FAIL, |others, node| match way(self, node)? {
            only if others == FAIL => Ok(only),
            preferred => self.add_fork([preferred, others]),
        })
    }

    fn add_fork(&mut self, ways: [StepId; 2]) -> Result<StepId> {
        self.add(self.fork(ways), either(self.first(ways[0]), self.first(ways[1])))
    }

    /// For each byte it leaves out a way that cannot start there, and skips forks that are settled.
    fn fork(&self, ways: [StepId; 2]) -> Step {
        let open = |way: StepId, byte: usize| match &self.steps[way as usize] {
            _ if !self.firsts[way as usize][byte] => [FAIL, FAIL],
            Step::Fork(table) => table[byte],
            _ => [way, FAIL],
        };
        Step::Fork(Box::new(array::from_fn(|byte| match ways.map(|way| open(way, byte)) {
            [only, [FAIL, _]] | [[FAIL, _], only] => only,
            both => array::from_fn(|at| if let [one, FAIL] = both[at] { one } else { ways[at] }),
        })))
    }

    fn repeat(&mut self, node: &Node, count: Count, next: StepId) -> Result<StepId> {
        if let Node::Class(chars) = node
            && let class = Class::new(chars)
            && (chars.is_ascii() || (class.has_all_wide() && count.least <= 1 && count.most.is_none()))
        {
            return self.run(&class, count, next);
        }
        let ordered = |more: StepId| if count.is_lazy { [next, more] } else { [more, next] };
        let (optional, copies) = match count.most {
            Some(most) => {
                let optional = (count.least..most).try_fold(next, |rest, _| {
                    let more = self.node(node, rest)?;
                    self.add_fork(ordered(more))
                });
                (optional?, count.least)
            }
            None => {
                let head = self.add(Step::Fail, either(first_of(node), self.first(next)))?;
                let body = self.loop_body(node, head, next)?;
                self.steps[head as usize] = self.fork(ordered(body));
                if count.least == 0 { (head, 0) } else { (body, count.least - 1) }
            }
        };
        (0..copies).try_fold(optional, |rest, _| self.node(node, rest))
    }

    fn loop_body(&mut self, node: &Node, head: StepId, exit: StepId) -> Result<StepId> {
        if !node.may_be_empty() {
            return self.node(node, head);
        }
        let slot = self.slots;
        self.slots += 1;
        let again = self.add(Step::Again { slot: slot as u32, head, exit }, self.first(head))?;
        let body = self.node(node, again)?;
        self.save(slot, body)
    }

    fn run(&mut self, class: &Class, Count { least, most, is_lazy }: Count, next: StepId) -> Result<StepId> {
        let (bytes, follow) = (class.bytes, self.first(next));
        let stops: Vec<u8> = (0..=u8::MAX).filter(|byte| !bytes[*byte as usize]).collect();
        let stops = (stops.len() <= 3).then_some(stops);
        let run = Box::new(Run { least, most: most.unwrap_or(usize::MAX), bytes, follow, stops });
        let first = either(leading(&bytes), if least == 0 { follow } else { NONE });
        // If the next step cannot start inside the run, the run has one possible end, lazy or not.
        let step = if !(0..END).any(|byte| bytes[byte] && follow[byte]) {
            Step::Greedy(run, FAIL, next)
        } else if is_lazy {
            Step::Lazy(run.clone(), self.add(Step::TakeMore(run, next), NONE)?)
        } else {
            Step::Greedy(run.clone(), self.add(Step::GiveBack(run, next), NONE)?, next)
        };
        self.add(step, first)
    }

    fn look(&mut self, node: &Node, is_behind: bool, is_negated: bool, next: StepId) -> Result<StepId> {
        let kind = if is_negated { Group::NegatedLook } else { Group::Look };
        let step = match node {
            Node::Class(class) => {
                Step::Beside { class: Box::new(Class::new(class)), is_behind, is_negated, next }
            }
            _ if is_behind => Step::Group { kind, body: self.behind(node)?, next },
            _ => Step::Group { kind, body: self.node(node, DONE)?, next },
        };
        self.add(step, self.first(next))
    }

    fn behind(&mut self, node: &Node) -> Result<StepId> {
        if let Node::Choice(ways) = node {
            return self.choice(ways, Self::behind);
        }
        let width = node.width().ok_or_else(|| SqlError::new("a look-behind must have a fixed length"))?;
        let body = self.node(node, DONE)?;
        self.add(Step::Back(width, body), anywhere())
    }
}
