//! Runs a program on a line, by backtracking, as Logstash's engine does.
//!
//! Engines that never backtrack have no look-around or atomic groups, which the usual patterns need, and
//! are several times slower at captures. Here a line that backtracks much is matched again while
//! remembering which steps have failed at which positions, and that takes linear time.

use super::program::{FAIL, Group, Program, Run, Step, StepId, peek};
use super::tree::Anchor;
use super::visits::Visits;

/// Steps for each byte of a line, and for any line, before failures are remembered.
const QUICK_FUEL: (i64, i64) = (48, 2_000);
/// The same, before the line is given up. Only a group that is matched by itself, and succeeds over a long
/// stretch from many positions, takes more than linear time.
const CAREFUL_FUEL: (i64, i64) = (1_000, 1_000_000);
const UNSET: u32 = u32::MAX;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    Match,
    NoMatch,
    TooCostly,
}

/// Where to go on after a failure. Positions fit 32 bits, as the offsets of an array of strings do.
struct Retry {
    step: StepId,
    at: u32,
    /// How far a `GiveBack` or a `TakeMore` may move.
    limit: u32,
    saves: u32,
}

/// Room for matching, kept from line to line.
pub struct Matcher<'p> {
    program: &'p Program,
    retries: Vec<Retry>,
    /// Each slot and position that was noted on the way here.
    saves: Vec<(u32, u32)>,
    slots: Vec<u32>,
    visits: Visits,
    fuel: i64,
}

impl<'p> Matcher<'p> {
    pub fn new(program: &'p Program) -> Self {
        let slots = vec![UNSET; program.slots];
        Self { program, retries: vec![], saves: vec![], slots, visits: Visits::default(), fuel: 0 }
    }

    /// Finds the first match in `text`.
    pub fn find(&mut self, text: &str) -> Verdict {
        match self.search::<false>(text) {
            Verdict::TooCostly => self.search::<true>(text),
            settled => settled,
        }
    }

    /// A capture of the latest match, if it took part.
    #[inline]
    pub fn capture<'t>(&self, capture: usize, text: &'t str) -> Option<&'t str> {
        text.get(self.slots[2 * capture] as usize..self.slots[2 * capture + 1] as usize)
    }

    pub(super) fn search<const CAREFUL: bool>(&mut self, text: &str) -> Verdict {
        let (program, bytes) = (self.program, text.as_bytes());
        let (each, base) = if CAREFUL { CAREFUL_FUEL } else { QUICK_FUEL };
        self.fuel = base + each * bytes.len() as i64;
        if CAREFUL {
            self.visits.reset(program.steps.len(), bytes.len());
        }
        let is_anchored = matches!(
            program.steps[program.start as usize],
            Step::Anchor(Anchor::LineStart | Anchor::TextStart, _)
        );
        let mut start = 0;
        while start <= bytes.len() {
            self.retries.clear();
            self.saves.clear();
            if program.first[peek(bytes, start)]
                && self.attempt::<CAREFUL>(text, program.start, start).is_some()
            {
                self.slots.fill(UNSET);
                self.saves.iter().for_each(|(slot, at)| self.slots[*slot as usize] = *at);
                return Verdict::Match;
            }
            if self.fuel < 0 {
                return Verdict::TooCostly;
            }
            if start == 0 && program.required.find(bytes).is_none() {
                break;
            }
            let rest = &bytes[start..];
            start += 1 + if is_anchored { memchr::memchr(b'\n', rest).unwrap_or(rest.len()) } else { 0 };
        }
        Verdict::NoMatch
    }

    /// Where the steps from `step` reach `Done`. A failure with no fuel left proves nothing.
    fn attempt<const CAREFUL: bool>(&mut self, text: &str, mut step: StepId, mut at: usize) -> Option<usize> {
        let (steps, bytes, base) = (&self.program.steps[..], text.as_bytes(), self.retries.len());
        let (mut fuel, mut limit) = (self.fuel, 0);
        // Each arm goes on with `continue`, or fails by reaching its end.
        loop {
            fuel -= 1;
            match &steps[step as usize] {
                Step::Fail => {}
                Step::Done => {
                    self.retries.truncate(base);
                    self.fuel = fuel;
                    return Some(at);
                }
                Step::Byte(byte, next) => {
                    if bytes.get(at) == Some(byte) {
                        (step, at) = (*next, at + 1);
                        continue;
                    }
                }
                Step::Text(wanted, next) => {
                    // Most are too short to repay a call of `memcmp`.
                    let found = bytes.get(at..at + wanted.len());
                    if found.is_some_and(|found| found.iter().zip(wanted).all(|(a, b)| a == b)) {
                        (step, at) = (*next, at + wanted.len());
                        continue;
                    }
                }
                Step::Char(class, next) => {
                    if let Some(length) = class.after(text, at) {
                        (step, at) = (*next, at + length);
                        continue;
                    }
                }
                Step::Greedy(run, give_back, next) => {
                    let length = match CAREFUL {
                        true => self.unvisited_length(run, step, bytes, at),
                        false => Some(run.length(&bytes[at..][..run.most.min(bytes.len() - at)])),
                    };
                    fuel -= length.unwrap_or(0) as i64;
                    if let Some(length) = length.filter(|length| *length >= run.least) {
                        (limit, at) = (at + run.least, at + length);
                        if *give_back != FAIL && at > limit {
                            self.retry(*give_back, at - 1, limit);
                        }
                        if run.follow[peek(bytes, at)] {
                            step = *next;
                            continue;
                        }
                    }
                }
                Step::GiveBack(run, next) => {
                    let found = bytes[limit..=at].iter().rposition(|byte| run.follow[*byte as usize]);
                    if let Some(kept) = found {
                        if kept > 0 {
                            self.retry(step, limit + kept - 1, limit);
                        }
                        (step, at) = (*next, limit + kept);
                        continue;
                    }
                }
                Step::Lazy(run, take_more) => {
                    fuel -= run.least as i64;
                    if bytes.get(at..at + run.least).is_some_and(|least| run.length(least) == run.least) {
                        (step, limit, at) = (*take_more, at + run.most.min(bytes.len() - at), at + run.least);
                        if !(CAREFUL && run.is_bounded()) || self.visits.is_new(step, at) {
                            continue;
                        }
                    }
                }
                Step::TakeMore(run, next) => {
                    let from = at;
                    let found = loop {
                        if CAREFUL && !run.is_bounded() && !self.visits.is_new(step, at) {
                            break false;
                        }
                        let byte = peek(bytes, at);
                        let may_go_on = at < limit && run.bytes[byte];
                        if run.follow[byte] && may_go_on {
                            self.retry(step, at + 1, limit);
                        }
                        if run.follow[byte] || !may_go_on {
                            break run.follow[byte];
                        }
                        at += 1;
                    };
                    fuel -= (at - from) as i64;
                    if found {
                        step = *next;
                        continue;
                    }
                }
                Step::Fork(ways) => {
                    let [first, second] = ways[peek(bytes, at)];
                    if !CAREFUL || self.visits.is_new(step, at) {
                        if second != FAIL {
                            self.retry(second, at, 0);
                        }
                        step = first;
                        continue;
                    }
                }
                Step::Save(slot, next) => {
                    self.saves.push((*slot, at as u32));
                    step = *next;
                    continue;
                }
                Step::Again { slot, head, exit } => {
                    let began = self.saves.iter().rfind(|(saved, _)| saved == slot);
                    step = if began.is_some_and(|(_, began)| *began as usize == at) { *exit } else { *head };
                    continue;
                }
                Step::Anchor(anchor, next) => {
                    if anchor.holds(text, at) {
                        step = *next;
                        continue;
                    }
                }
                Step::Beside { class, is_behind, is_negated, next } => {
                    let is_there =
                        if *is_behind { class.is_before(text, at) } else { class.after(text, at).is_some() };
                    if is_there != *is_negated {
                        step = *next;
                        continue;
                    }
                }
                Step::Back(chars, next) => {
                    fuel -= (*chars).min(at) as i64;
                    if let Some(start) = (0..=at).rev().filter(|at| text.is_char_boundary(*at)).nth(*chars) {
                        (step, at) = (*next, start);
                        continue;
                    }
                }
                Step::Group { kind, body, next } => {
                    if fuel >= 0 && (!CAREFUL || self.visits.is_new(step, at)) {
                        self.fuel = fuel;
                        let end = self.group::<CAREFUL>(text, *kind, *body, at);
                        fuel = self.fuel;
                        if let Some(end) = end.filter(|_| fuel >= 0) {
                            (step, at) = (*next, end);
                            continue;
                        }
                    }
                }
            }
            if CAREFUL && self.visits.is_full() {
                fuel = -1;
            }
            let may_retry = fuel >= 0 && self.retries.len() > base;
            let Some(retry) = self.retries.pop_if(|_| may_retry) else {
                self.fuel = fuel;
                return None;
            };
            (step, at, limit) = (retry.step, retry.at as usize, retry.limit as usize);
            self.saves.truncate(retry.saves as usize);
        }
    }

    /// Where matching goes on after a group that starts `at`.
    #[inline(always)]
    fn group<const CAREFUL: bool>(
        &mut self,
        text: &str,
        kind: Group,
        body: StepId,
        at: usize,
    ) -> Option<usize> {
        let (saves, mark) = (self.saves.len(), if CAREFUL { self.visits.enter() } else { 0 });
        let end = self.attempt::<CAREFUL>(text, body, at);
        if CAREFUL {
            self.visits.leave(mark, end.is_some());
        }
        match kind {
            Group::Atomic => end,
            Group::Look => end.and(Some(at)),
            Group::NegatedLook => {
                self.saves.truncate(saves);
                end.is_none().then_some(at)
            }
        }
    }

    #[inline(always)]
    fn retry(&mut self, step: StepId, at: usize, limit: usize) {
        self.retries.push(Retry { step, at: at as u32, limit: limit as u32, saves: self.saves.len() as u32 });
    }

    /// How much `run` takes from `at`, short of the ends that have been tried.
    fn unvisited_length(&mut self, run: &Run, step: StepId, text: &[u8], at: usize) -> Option<usize> {
        let within = |most: usize| run.length(&text[at..][..most.min(text.len() - at)]);
        if run.is_bounded() {
            return self.visits.is_new(step, at).then(|| within(run.most));
        }
        let mut end = at + run.least;
        if within(run.least) < run.least || !self.visits.is_new(step, end) {
            return None;
        }
        while run.bytes[peek(text, end)] && self.visits.is_new(step, end + 1) {
            end += 1;
        }
        Some(end - at)
    }
}
