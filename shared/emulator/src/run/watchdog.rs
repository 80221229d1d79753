//! Tells an endless loop from a long one.
//!
//! The budget starts again whenever there is progress: a block finishes, or the two sides of the test that ends a loop
//! come closer than they have been. They can do that only so often, so an endless loop still runs out.

use std::cmp::Reverse;
use std::ops::RangeInclusive;
use std::time::{Duration, Instant};

use super::Fallible;
use super::interpreter::Interpreter;
use crate::device::DEFAULT_BUDGET;
use crate::lanes::{Mask, Register, first_lane};
use crate::program::{Dependence, Instruction, Op, Pc};

/// The processor time that the default budget may take, since a `printf` or an atomic costs as much as hundreds of adds.
const PROCESSOR_SECONDS: f64 = 6.0;
/// On a busy machine it ends after this long by the clock, if it has had a third of its processor time.
const CLOCK_SECONDS: f64 = 10.0;
/// The share of the budget after which loops are watched for progress, and that after which one is picked to blame.
const WATCH_FROM: f64 = 1.0 / 32.0;
const BLAME_FROM: f64 = 7.0 / 8.0;
/// Instructions between two looks at the clock.
const LOOK_EVERY: u64 = 1 << 13;
/// A loop with more rounds to go than this is taken to count to a bound that has wrapped.
const MAX_ROUNDS: u64 = 1 << 28;
/// How far before a branch its comparisons are looked for.
const MAX_LOOK_BACK: Pc = 32;

/// A backward branch that was taken. The greater one is the outer loop.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Loop {
    depth: Reverse<u32>,
    length: Pc,
    pc: Pc,
    block_and_thread: Reverse<(u64, usize)>,
}

/// What one host thread has spent since it last made progress.
#[derive(Default)]
pub(super) struct Watchdog {
    pub is_watching: bool,
    instructions: u64,
    next_look: u64,
    since: Option<(Duration, Instant)>,
    /// The share of the time that was gone at the last look.
    time_spent: f64,
    suspect: Option<Loop>,
}

/// The branches that a warp has run while it was watched.
#[derive(Default)]
pub(super) struct Exits(Vec<Exit>);

struct Exit {
    pc: Pc,
    lane: usize,
    depth: u32,
    /// The loop that it can leave.
    body: RangeInclusive<Pc>,
    /// What it compares, each with the least distance so far. Empty if it leaves no loop.
    tests: Vec<([Register; 2], Option<u64>)>,
}

fn processor_time() -> Duration {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `time` is valid to write.
    unsafe { libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &mut time) };
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

/// The innermost loop around the branch at `pc`, if the branch can leave it.
fn loop_left_by(code: &[Instruction], pc: Pc, function_end: Pc) -> Option<RangeInclusive<Pc>> {
    let target = |pc: Pc| if let Op::Branch(target) = code[pc as usize].op { Some(target) } else { None };
    let body = (pc..function_end).find_map(|end| target(end).filter(|&start| start <= pc).map(|start| start..=end))?;
    // A jump to the latch goes round again, and so leaves by not being taken.
    (pc == *body.end() || target(pc)? >= *body.end() || !body.contains(&target(pc)?)).then_some(body)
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
    /// `lanes` go round a loop of `length` instructions, or make a call.
    #[inline(always)]
    pub(super) fn spend_budget(&mut self, length: Pc, lanes: Mask) -> Fallible {
        let watchdog = &mut self.worker.watchdog;
        watchdog.instructions += self.block.executed - std::mem::replace(&mut self.block.charged, self.block.executed);
        if watchdog.instructions < LOOK_EVERY.min(self.grid.settings.budget / 2) {
            Ok(())
        } else {
            self.look(length, lanes)
        }
    }

    /// Of the loops that still go round at the end of the budget, the outermost is the one that never ends.
    #[inline(never)]
    fn look(&mut self, length: Pc, lanes: Mask) -> Fallible {
        let (budget, thread) = (self.grid.settings.budget, self.thread(first_lane(lanes)));
        let watchdog = &mut self.worker.watchdog;
        let counted = watchdog.instructions as f64 / budget as f64;
        // A budget that was lowered is a plain limit on instructions.
        if budget >= DEFAULT_BUDGET && watchdog.instructions >= watchdog.next_look {
            let now = processor_time();
            let (then, instant) = *watchdog.since.get_or_insert_with(|| (now, Instant::now()));
            let worked = now.saturating_sub(then).as_secs_f64() / PROCESSOR_SECONDS;
            let waited = instant.elapsed().as_secs_f64() / CLOCK_SECONDS;
            watchdog.time_spent = worked.max(waited.min(3.0 * worked)) * DEFAULT_BUDGET as f64 / budget as f64;
            watchdog.next_look = watchdog.instructions + LOOK_EVERY;
            watchdog.is_watching |= counted.max(watchdog.time_spent) >= WATCH_FROM;
        }
        let spent = counted.max(watchdog.time_spent);
        if spent < BLAME_FROM {
            return Ok(());
        }
        let block_and_thread = Reverse((self.block.index, thread));
        let here = Loop { depth: Reverse(self.frame.depth), length, pc: self.pc, block_and_thread };
        let suspect = *watchdog.suspect.insert(watchdog.suspect.map_or(here, |suspect| suspect.max(here)));
        let Reverse((block, thread)) = suspect.block_and_thread;
        if spent < 1.0 { Ok(()) } else { Err(self.grid.endless_loop(block, thread, suspect.pc)) }
    }

    /// `lanes` are at a branch that `predicate` decides. Notes whether it brings the end of a loop nearer.
    #[inline(never)]
    pub(super) fn watch_branch(&mut self, predicate: Register, lanes: Mask) {
        let (pc, lane, depth, program) = (self.pc, first_lane(lanes), self.frame.depth, self.grid.program);
        let exits = &mut self.warp.exits.0;
        let at = exits.binary_search_by_key(&(pc, lane), |exit| (exit.pc, exit.lane)).unwrap_or_else(|at| {
            let body = loop_left_by(&program.code, pc, program.functions[self.frame.function].code.end);
            let tests = body.iter().flat_map(|_| comparisons(&program.code, pc, predicate));
            let tests = tests.map(|operands| (operands, None)).collect();
            exits.insert(at, Exit { pc, lane, depth, body: body.unwrap_or(pc..=pc), tests });
            at
        });
        let (registers, mut is_nearer) = (&self.frame.registers, false);
        for &mut ([a, b], ref mut least) in &mut exits[at].tests {
            let distance = match a.wide && b.wide {
                true => (registers.wide(a)[lane].wrapping_sub(registers.wide(b)[lane]) as i64).unsigned_abs(),
                false => {
                    (registers.narrow(a)[lane].wrapping_sub(registers.narrow(b)[lane]) as i32).unsigned_abs().into()
                }
            };
            is_nearer |= least.is_none_or(|least| distance < least && distance / (least - distance) < MAX_ROUNDS);
            *least = Some(least.map_or(distance, |least| least.min(distance)));
        }
        if !is_nearer {
            return;
        }
        self.worker.watchdog = Watchdog { is_watching: true, ..Watchdog::default() };
        // The loops inside this one start afresh.
        let (body, depth) = (exits[at].body.clone(), exits[at].depth);
        let is_nested = |inner: &RangeInclusive<Pc>| body.contains(inner.start()) && inner.end() < body.end();
        let is_inside = |exit: &&mut Exit| exit.depth > depth || (exit.depth == depth && is_nested(&exit.body));
        exits.iter_mut().filter(is_inside).flat_map(|exit| &mut exit.tests).for_each(|(_, least)| *least = None);
    }
}
