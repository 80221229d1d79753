//! Watches the tests that end loops, for signs that a loop will end.
//!
//! Two signs are progress, and start the budget again. Each can be seen only so often, so an endless loop still runs out.
//!
//! - The two sides of a test come closer than they have been.
//! - A test reads memory that it has not read before, as in a walk along a list or to a sentinel.
//!
//! A loop that shows neither may still be at work, as in a search or an iteration to a fixed point. It only gets more time.

use std::ops::RangeInclusive;

use super::interpreter::Interpreter;
use crate::lanes::{Mask, Register, first_lane};
use crate::program::{Dependence, Instruction, Op, Pc};

/// A loop with more rounds to go than this is taken to count to a bound that has wrapped.
const MAX_ROUNDS: u64 = 1 << 28;
/// How far before a branch its comparisons are looked for.
const MAX_LOOK_BACK: Pc = 32;

/// The branches, and the loads that feed them, that a warp has run while it was watched.
#[derive(Default)]
pub(super) struct Exits(Vec<Exit>);

struct Exit {
    pc: Pc,
    lane: usize,
    depth: u32,
    /// The loop that it can leave, and whether that writes to memory. `None` if it leaves none.
    body: Option<(RangeInclusive<Pc>, bool)>,
    /// What a branch compares.
    tests: Vec<([Register; 2], Course)>,
    /// Where a load has read.
    addresses: Cycle,
}

/// Notices that a sequence comes back to an earlier value, by Brent's method: it keeps the 1st, 2nd, 4th, 8th and so on.
#[derive(Default)]
struct Cycle {
    kept: u64,
    length: u64,
    /// When the kept value was last seen.
    seen_at: u64,
    /// How long a value last took to come back, if one has.
    gap: Option<u64>,
}

impl Cycle {
    fn add(&mut self, value: u64) {
        self.length += 1;
        if self.length > 1 && value == self.kept {
            self.gap = Some(self.length - std::mem::replace(&mut self.seen_at, self.length));
        }
        if self.length.is_power_of_two() {
            (self.kept, self.seen_at) = (value, self.length);
        }
    }

    /// A value that came back by chance will be late sooner or later.
    fn is_periodic(&self) -> bool {
        self.gap.is_some_and(|gap| self.length - self.seen_at < gap)
    }
}

/// How the difference between the two sides of a test has gone.
#[derive(Default)]
struct Course {
    least: Option<u64>,
    last: i64,
    has_risen: bool,
    has_fallen: bool,
    /// A digest of the last 64 differences, since one alone may recur by chance.
    recent: u64,
    cycle: Cycle,
}

impl Course {
    /// Returns whether the two sides are closer than ever, and will meet in good time at this pace.
    fn add(&mut self, difference: i64) -> bool {
        let (distance, last) = (difference.unsigned_abs(), std::mem::replace(&mut self.last, difference));
        self.recent =
            (self.recent << 1).wrapping_add((difference as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(32));
        self.cycle.add(self.recent);
        let Some(least) = self.least.replace(self.least.map_or(distance, |least| least.min(distance))) else {
            return true;
        };
        (self.has_risen, self.has_fallen) = (self.has_risen || difference > last, self.has_fallen || difference < last);
        distance < least && distance / (least - distance) < MAX_ROUNDS
    }

    fn wanders(&self) -> bool {
        self.has_risen && self.has_fallen && !self.cycle.is_periodic()
    }

    fn stands_still(&self) -> bool {
        !self.has_risen && !self.has_fallen
    }
}

/// The innermost loop around `pc`, unless a branch there cannot leave it.
fn loop_left_by(code: &[Instruction], pc: Pc, function_end: Pc) -> Option<RangeInclusive<Pc>> {
    let target = |pc: Pc| if let Op::Branch(target) = code[pc as usize].op { Some(target) } else { None };
    let body = (pc..function_end).find_map(|end| target(end).filter(|&start| start <= pc).map(|start| start..=end))?;
    // A jump to the latch goes round again, and so leaves by not being taken.
    (pc == *body.end() || target(pc).is_none_or(|to| to >= *body.end() || !body.contains(&to))).then_some(body)
}

/// The operands of the comparisons that make up `predicate` at `pc`.
fn comparisons(code: &[Instruction], pc: Pc, predicate: Register) -> Vec<[Register; 2]> {
    let (mut wanted, mut found) = (vec![predicate], Vec::new());
    for instruction in code[pc.saturating_sub(MAX_LOOK_BACK) as usize..pc as usize].iter().rev() {
        let Some(at) = wanted.iter().position(|register| instruction.outputs().contains(register)) else { continue };
        wanted.swap_remove(at);
        match (&instruction.op, instruction.inputs()) {
            (Op::Compute(_, Dependence::All), &[a, b]) => found.push([a, b]),
            (Op::Compute(..), inputs) => wanted.extend(inputs),
            _ => {}
        }
    }
    found
}

impl Interpreter<'_> {
    /// The place among the warp's exits of the one that `lane` is at.
    fn exit_here(&mut self, lane: usize, predicate: Option<Register>) -> usize {
        let (pc, depth, program) = (self.pc, self.frame.depth, self.grid.program);
        let exits = &mut self.warp.exits.0;
        exits.binary_search_by_key(&(pc, lane), |exit| (exit.pc, exit.lane)).unwrap_or_else(|at| {
            let writes = |pc: Pc| matches!(program.code[pc as usize].op, Op::Store(_) | Op::Atomic(..) | Op::Call(_));
            let body = loop_left_by(&program.code, pc, program.functions[self.frame.function].code.end);
            let body = body.map(|body| (body.clone(), body.into_iter().any(writes)));
            let tests = predicate.filter(|_| body.is_some()).map(|predicate| comparisons(&program.code, pc, predicate));
            let tests = tests.into_iter().flatten().map(|operands| (operands, Course::default())).collect();
            exits.insert(at, Exit { pc, lane, depth, body, tests, addresses: Cycle::default() });
            at
        })
    }

    /// `lanes` are at a branch that `predicate` decides.
    #[inline(never)]
    pub(super) fn watch_branch(&mut self, predicate: Register, lanes: Mask) {
        let lane = first_lane(lanes);
        let at = self.exit_here(lane, Some(predicate));
        let (exit, registers, mut is_nearer) = (&mut self.warp.exits.0[at], &self.frame.registers, false);
        for &mut ([a, b], ref mut course) in &mut exit.tests {
            is_nearer |= course.add(match a.wide && b.wide {
                true => registers.wide(a)[lane].wrapping_sub(registers.wide(b)[lane]) as i64,
                false => (registers.narrow(a)[lane].wrapping_sub(registers.narrow(b)[lane]) as i32).into(),
            });
        }
        let (courses, writes) =
            (|| exit.tests.iter().map(|(_, course)| course), exit.body.as_ref().is_some_and(|body| body.1));
        if is_nearer {
            self.note_progress(at);
        } else if courses().any(Course::wanders) || (writes && courses().all(Course::stands_still)) {
            self.worker.watchdog.note_work();
        }
    }

    /// `lanes` load from `base` a value that may end their loop.
    #[inline(never)]
    pub(super) fn watch_load(&mut self, base: Register, lanes: Mask) {
        let (lane, registers) = (first_lane(lanes), &self.frame.registers);
        let address = if base.wide { registers.wide(base)[lane] } else { registers.narrow(base)[lane].into() };
        let at = self.exit_here(lane, None);
        let addresses = &mut self.warp.exits.0[at].addresses;
        addresses.add(address);
        if addresses.gap.is_none() {
            self.note_progress(at);
        }
    }

    /// The loop of the exit `at` has made progress, and so those inside it start afresh.
    fn note_progress(&mut self, at: usize) {
        self.worker.watchdog.start_again();
        let exits = &mut self.warp.exits.0;
        let (Some((body, _)), depth) = (exits[at].body.clone(), exits[at].depth) else { return };
        let is_nested = |(inner, _): &(RangeInclusive<Pc>, _)| body.contains(inner.start()) && inner.end() < body.end();
        for exit in exits {
            if exit.depth > depth || (exit.depth == depth && exit.body.as_ref().is_some_and(is_nested)) {
                exit.addresses = Cycle::default();
                exit.tests.iter_mut().for_each(|(_, course)| *course = Course::default());
            }
        }
    }
}
