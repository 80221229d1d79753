//! A warp, and which of its lanes run next.
//!
//! Lanes that are at the same instruction form a path. The path that is furthest back runs first, so that diverged
//! lanes meet again. A path that only spins on a flag steps aside, so that the lanes it waits for make progress.

use std::cmp::Reverse;

use super::Fallible;
use super::collective::Exchange;
use super::copy_async::PendingCopies;
use super::frame::{Frame, Local, Slab};
use super::grid::Grid;
use super::interpreter::Interpreter;
use super::mbarrier::Awaited;
use super::overtaking::Hesitation;
use super::progress::Exits;
use crate::check::order::WarpOrder;
use crate::lanes::{ALL_LANES, Mask, Registers};
use crate::program::Pc;

/// How long a warp runs before the next gets a turn, in instructions.
const WARP_SLICE: u64 = 1 << 14;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum PathState {
    Ready,
    /// It runs only when no other path can.
    SteppedAside,
    /// It waits for other lanes or warps, and tries its instruction again when something has changed.
    Blocked,
}

#[derive(Clone, Copy)]
pub(super) struct Path {
    pub frame: usize,
    pub pc: Pc,
    pub lanes: Mask,
    pub state: PathState,
}

/// What a warp did with its turn.
pub(super) enum Turn {
    Worked,
    Spun,
    Blocked,
}

/// Notices a loop that keeps reading the same values from the same flags.
#[derive(Default)]
pub(super) struct Polling {
    /// Digests of what this round and the last one read; 0 for nothing.
    this_round: u64,
    last_round: u64,
    in_this_turn: bool,
}

impl Polling {
    pub fn saw(&mut self, values: impl Iterator<Item = u64>) {
        let mix = |digest: u64, value: u64| (digest.rotate_left(23) ^ value).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        self.this_round = values.fold(self.this_round, mix) | 1;
        self.in_this_turn = true;
    }

    /// A loop goes round. Returns whether it saw just what it saw the time before.
    #[inline(always)]
    pub fn repeats(&mut self) -> bool {
        let digest = std::mem::take(&mut self.this_round);
        digest != 0 && std::mem::replace(&mut self.last_round, digest) == digest
    }

    pub fn is_active(&self) -> bool {
        self.in_this_turn
    }
}

pub(super) struct Warp {
    pub index: usize,
    /// The lanes that have not exited.
    pub live: Mask,
    pub paths: Vec<Path>,
    pub frames: Slab<Frame>,
    pub locals: Slab<Local>,
    pub exchange: Box<Exchange>,
    pub polling: Polling,
    pub order: WarpOrder,
    pub copies: PendingCopies,
    pub exits: Exits,
    pub hesitation: Hesitation,
    /// The mbarrier that it has tested in vain in this turn.
    pub awaited: Option<Awaited>,
    /// If it waits for other warps but not at a barrier of its block: the cluster's count of events when it began to.
    pub asleep_since: Option<u64>,
    /// The lanes that have arrived at the cluster's barrier and not yet passed it, by the parity of the phase.
    pub cluster_arrivals: [Mask; 2],
    /// The kernel's registers, before its frame is made and after that has ended.
    pub kernel_registers: Option<Registers>,
    /// Its instructions so far.
    pub executed: u64,
}

/// What a warp that has ended leaves to the same warp of a later block. For a short kernel, making these anew would take
/// as long as running it. Most presets are still right, and every other register is written before it is read.
#[derive(Default)]
pub(super) struct Legacy {
    paths: Vec<Path>,
    frames: Slab<Frame>,
    locals: Slab<Local>,
    exchange: Option<Box<Exchange>>,
    registers: Option<Registers>,
}

impl Warp {
    pub fn new(grid: &Grid, block: u64, index: usize, legacy: Legacy) -> Self {
        let live = ALL_LANES >> (32 - (grid.threads - 32 * index).min(32));
        let mut warp = Self {
            index,
            live,
            paths: legacy.paths,
            frames: legacy.frames.cleared(),
            locals: legacy.locals.cleared(),
            exchange: legacy.exchange.unwrap_or_default(),
            polling: Polling::default(),
            order: WarpOrder::default(),
            copies: PendingCopies::default(),
            exits: Exits::default(),
            hesitation: Hesitation::new(grid, block),
            awaited: None,
            asleep_since: None,
            cluster_arrivals: [0; 2],
            kernel_registers: legacy.registers,
            executed: 0,
        };
        let frame = Frame::new(grid, block, &mut warp, grid.kernel.function, live);
        let frame = warp.frames.insert(frame);
        warp.add_path(frame, grid.program.functions[grid.kernel.function].code.start, live, PathState::Ready);
        warp
    }

    pub fn into_legacy(self) -> Legacy {
        let Self { paths, frames, locals, exchange, kernel_registers, .. } = self;
        Legacy { paths, frames, locals, exchange: Some(exchange), registers: kernel_registers }
    }

    pub fn add_path(&mut self, frame: usize, pc: Pc, lanes: Mask, state: PathState) {
        if lanes != 0 {
            self.paths.push(Path { frame, pc, lanes, state });
        }
    }

    /// Makes every path in `state` ready. Returns whether there was any.
    pub fn wake(&mut self, state: PathState) -> bool {
        self.paths.iter_mut().filter(|path| path.state == state).map(|path| path.state = PathState::Ready).count() > 0
    }

    /// Takes the path to run next, joined with all others at its place. Also gives the place where it meets the next.
    #[inline(always)]
    fn next_path(&mut self) -> Option<(Path, Pc)> {
        let ready = self.paths.iter().filter(|path| path.state == PathState::Ready);
        let mut next = *ready.min_by_key(|path| (Reverse(self.frames[path.frame].depth), path.frame, path.pc))?;
        let mut meeting = Pc::MAX;
        self.paths.retain(|path| {
            let joins = (path.frame, path.pc) == (next.frame, next.pc);
            if joins {
                next.lanes |= path.lanes;
            } else if path.frame == next.frame && path.pc > next.pc {
                meeting = meeting.min(path.pc);
            }
            !joins
        });
        Some((next, meeting))
    }
}

impl Interpreter<'_> {
    /// Runs the warp until it has ended, waits, or has had its share.
    pub(super) fn turn(mut self) -> Fallible<Turn> {
        self.collect_barrier();
        if self.warp.asleep_since.take_if(|events| *events != self.cluster.events).is_some() {
            self.warp.wake(PathState::Blocked);
        }
        (self.warp.polling.in_this_turn, self.warp.awaited) = (false, None);
        self.slice_end = self.block.executed + WARP_SLICE;
        let mut turn = Turn::Blocked;
        while self.block.executed < self.slice_end {
            let Some((path, meeting)) = self.warp.next_path() else {
                return Ok(if self.warp.wake(PathState::SteppedAside) { Turn::Spun } else { turn });
            };
            // The frame is held outside the warp while it runs, so that both can be borrowed.
            self.frame_index = path.frame;
            std::mem::swap(&mut self.frame, &mut self.warp.frames[path.frame]);
            let ran = self.run_path(path, meeting);
            std::mem::swap(&mut self.frame, &mut self.warp.frames[path.frame]);
            ran?;
            self.warp.release_frames(path.frame);
            turn = Turn::Worked;
        }
        // A path that steps aside at the end of its slice hands the next one to all that had done so before it.
        if let Some(last) = self.warp.paths.pop_if(|path| path.state == PathState::SteppedAside) {
            self.warp.wake(PathState::SteppedAside);
            self.warp.paths.push(last);
        }
        Ok(turn)
    }
}
