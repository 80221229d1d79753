//! `mbarrier`, the barrier in shared memory behind `cuda::barrier`, `cuda::pipeline` and bulk copies.

use super::Fallible;
use super::interpreter::Interpreter;
use super::stretch::{Cargo, Stretch, little_endian};
use super::{hints, report};
use crate::check::clock::Clock;
use crate::check::shadow::{Kind, Record};
use crate::check::tally::Direction;
use crate::lanes::{Mask, first_lane, lanes_of};
use crate::memory::address;
use crate::program::{Access, Instruction, MbarrierOp, Pc, Space};
use crate::{Finding, FindingKind};

const COUNT_BITS: u32 = 20;

/// The state of a barrier. Packed, it is both the barrier's 8 bytes and the token that an arrival returns.
#[derive(Clone, Copy, Default)]
pub(crate) struct Mbarrier {
    pub pending: u64,
    pub(super) expected: u64,
    /// Those that it has been told to expect, less those that have come.
    pub(super) bytes: i64,
    pub(super) phase: u64,
}

impl Mbarrier {
    pub fn unpack(bits: u64) -> Self {
        let count = |bits: u64| bits % (1 << COUNT_BITS);
        let bytes = (bits << 1) as i64 >> (2 * COUNT_BITS + 1);
        Self { pending: count(bits), expected: count(bits >> COUNT_BITS), bytes, phase: bits >> 63 }
    }

    fn pack(self) -> u64 {
        self.phase << 63 | (self.bytes as u64) << (2 * COUNT_BITS + 1) >> 1 | self.expected << COUNT_BITS | self.pending
    }

    /// The state after `op`, or `None` if this state does not allow it.
    fn after(self, op: MbarrierOp, operand: u64) -> Option<Self> {
        let (arrivals, dropped, bytes) = match op {
            MbarrierOp::Init => {
                let is_valid = (1..1 << COUNT_BITS).contains(&operand);
                return is_valid.then_some(Self { pending: operand, expected: operand, ..Self::default() });
            }
            MbarrierOp::Invalidate => return Some(Self::default()),
            MbarrierOp::Test { .. } | MbarrierOp::CopiesArrive { counted: false } => return Some(self),
            MbarrierOp::CopiesArrive { counted: true } => (1, 0, 0),
            MbarrierOp::Arrive { drop, expects: false } => (operand, u64::from(drop) * operand, 0),
            MbarrierOp::Arrive { drop, expects: true } => (1, drop.into(), operand as i64),
            MbarrierOp::ExpectBytes => (0, 0, operand as i64),
            MbarrierOp::CompleteBytes => (0, 0, -(operand as i64)),
        };
        let (pending, expected) = (self.pending.checked_sub(arrivals)?, self.expected.checked_sub(dropped)?);
        match self.bytes + bytes {
            0 if pending == 0 => Some(Self { pending: expected, expected, bytes: 0, phase: self.phase ^ 1 }),
            bytes => (bytes.abs() < 1 << COUNT_BITS).then_some(Self { pending, expected, bytes, ..self }),
        }
    }
}

/// What the checks keep beside a barrier.
#[derive(Default)]
pub(super) struct Handover {
    /// Its number in its block. In the record of a copy, that stands in for a thread.
    pub number: usize,
    init: Record,
    /// What has arrived, and what had arrived when its last phase ended.
    arrived: Clock,
    completed: Clock,
    /// The copies that have reported to it, and the block and thread that started the last.
    copies: u32,
    pub copier: (u64, usize),
    /// The phases that have ended.
    pub phases: u64,
}

/// A test of a barrier that failed.
#[derive(Clone, Copy)]
pub(super) struct Awaited {
    pub address: u64,
    pub pc: Pc,
    pub lane: usize,
}

impl Interpreter<'_> {
    pub(super) fn mbarrier(
        &mut self,
        access: &Access,
        op: MbarrierOp,
        instruction: &Instruction,
        mask: Mask,
    ) -> Fallible {
        let addresses = self.addresses(access, instruction.inputs()[0], mask);
        let operands = self.frame.registers.get(instruction.inputs()[1]);
        self.observe(instruction.inputs()[1], mask, "goes into an mbarrier");
        if let MbarrierOp::CopiesArrive { .. } = op {
            self.complete_copies(mask, None);
        }
        let (arrives, tests) = (
            matches!(op, MbarrierOp::Arrive { .. } | MbarrierOp::CopiesArrive { .. }),
            matches!(op, MbarrierOp::Test { .. }),
        );
        let visit = self.own_record(Kind::BlindUpdate, 0);
        let snapshot =
            (arrives && self.checks()).then(|| self.warp.order.released(&mut self.block.order, self.warp.index, mask));

        let (mut results, mut last) = ([0; 32], None);
        for lane in lanes_of(mask) {
            let (address, operand) = (addresses.of(lane), operands[lane]);
            results[lane] = match last {
                Some((same, result)) if tests && same == (address, operand) => result,
                _ => self.use_barrier(address, op, operand, lane, snapshot.as_ref())?,
            };
            last = Some(((address, operand), results[lane]));
            if arrives {
                self.note_visit(self.peer_of(address), visit.by(self.thread(lane), 15), lane, address);
            }
        }
        self.set_clean(instruction.outputs(), mask, results);
        match lanes_of(mask).find(|&lane| tests && results[lane] == 0) {
            Some(lane) => {
                self.warp.polling.saw([addresses.of(first_lane(mask)), mask.into()].into_iter());
                self.warp.awaited = Some(Awaited { address: addresses.of(lane), pc: self.pc, lane });
            }
            // A test costs no wavefronts that a programmer could save.
            None if tests => {}
            None => self.count(access, &addresses, mask, Direction::Atomic),
        }
        Ok(())
    }

    fn misused_barrier(&self, lane: usize, message: String, hint: &'static str) -> Box<Finding> {
        Box::new(Finding {
            hint,
            ..*self.fault(FindingKind::IllegalInstruction, 1 << lane, message, "uses the mbarrier")
        })
    }

    /// The barrier's bytes. Unless `op` makes it, it must have been made, and by a thread that this one has waited for.
    fn find_barrier(&mut self, address: u64, op: MbarrierOp, lane: usize) -> Fallible<Stretch> {
        if address::space_of(address) != Space::Shared {
            return Err(self.misused_barrier(lane, "an mbarrier must be in shared memory".into(), hints::WRONG_SPACE));
        }
        let (stretch, init) =
            (self.stretch(Space::Shared, address, [8; 2], lane, true)?, self.own_record(Kind::Write, lane));
        let handovers = &mut self.state_of(stretch.owner).mbarriers;
        if op == MbarrierOp::Init {
            let number = handovers.len() % 1024;
            handovers.entry(stretch.start).or_insert_with(|| Handover { number, ..Handover::default() }).init = init;
            return Ok(stretch);
        }
        let Some(init) = handovers.get(&stretch.start).map(|handover| handover.init) else {
            let message = format!("the mbarrier at {} has not been initialised", self.place_of(address));
            return Err(self.misused_barrier(lane, message, hints::BARRIER_NOT_READY));
        };
        let hint = if !self.checks() {
            None
        } else if !self.warp.order.follows(&self.block.order, self.thread(lane), init) {
            Some(hints::BARRIER_NOT_READY)
        } else {
            (stretch.owner.is_some() && !self.cluster.published.includes(init)).then_some(hints::BARRIER_NOT_PUBLISHED)
        };
        if let Some(hint) = hint {
            let clash = report::Clash { earlier: init, actions: ["initialises it", "uses it"], lane, address };
            self.report_hopper_race(clash, "an mbarrier's initialisation before its use", hint);
        }
        Ok(stretch)
    }

    fn handover(&mut self, barrier: &Stretch) -> &mut Handover {
        self.state_of(barrier.owner).mbarriers.entry(barrier.start).or_default()
    }

    /// Returns the instruction's result. `released` is what an arrival hands on.
    fn use_barrier(
        &mut self,
        address: u64,
        op: MbarrierOp,
        operand: u64,
        lane: usize,
        released: Option<&Clock>,
    ) -> Fallible<u64> {
        let barrier = self.find_barrier(address, op, lane)?;
        let before = Mbarrier::unpack(little_endian(&barrier.contents().data));
        if let MbarrierOp::Test { parity } = op {
            let has_ended = before.phase != if parity { operand & 1 } else { Mbarrier::unpack(operand).phase };
            if has_ended {
                let completed = self.handover(&barrier).completed.clone();
                self.warp.order.acquire(&completed);
            }
            return Ok(has_ended.into());
        }
        let Some(after) = before.after(op, operand) else {
            let message = format!("the mbarrier at {} cannot take this count: {before}", self.place_of(address));
            return Err(self.misused_barrier(lane, message, hints::BARRIER_COUNTS));
        };
        barrier.write(&Cargo::of(after.pack().to_le_bytes().into()), 0);
        self.cluster.events += 1;
        let handover = self.handover(&barrier);
        released.into_iter().for_each(|clock| handover.arrived.learn(clock));
        if op == MbarrierOp::Init {
            (handover.phases, handover.completed) = (0, Clock::default());
        } else if after.phase != before.phase {
            (handover.phases, handover.completed) = (handover.phases + 1, handover.arrived.clone());
        }
        Ok(before.pack())
    }

    /// The record of an access by the next copy that reports to this barrier.
    pub(super) fn copy_record(&mut self, kind: Kind, barrier: u64, lane: usize) -> Fallible<Record> {
        let (barrier, copier, pc) = (
            self.find_barrier(barrier, MbarrierOp::CompleteBytes, lane)?,
            (self.block.index, self.thread(lane)),
            self.pc,
        );
        let block = self.state_of(barrier.owner).order.block();
        let handover = self.handover(&barrier);
        handover.copier = copier;
        Ok(Record::new(kind, false, block, handover.copies, pc).by(handover.number, 15))
    }

    /// That copy has brought its bytes.
    pub(super) fn complete_bytes(
        &mut self,
        barrier: u64,
        bytes: usize,
        lane: usize,
        released: Option<&Clock>,
    ) -> Fallible {
        let place = self.find_barrier(barrier, MbarrierOp::CompleteBytes, lane)?;
        self.handover(&place).copies += 1;
        let mut done = self.copy_record(Kind::CopiedIn, barrier, lane)?.all_before();
        released.into_iter().for_each(|clock| done.learn(clock));
        self.use_barrier(barrier, MbarrierOp::CompleteBytes, bytes as u64, lane, Some(&done)).map(drop)
    }
}

impl std::fmt::Display for Mbarrier {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "its phase of parity {} lacks {} of {} arrivals", self.phase, self.pending, self.expected)?;
        match self.bytes {
            0 => Ok(()),
            1.. => write!(f, ", and {} bytes that it was told to expect", self.bytes),
            _ => write!(f, ", and has had {} bytes more than it was told to expect", -self.bytes),
        }
    }
}
