//! `mbarrier`, the barrier in shared memory behind `cuda::barrier` and `cuda::pipeline`.

use super::Fallible;
use super::interpreter::Interpreter;
use crate::FindingKind;
use crate::check::tally::Direction;
use crate::lanes::{Mask, first_lane, lanes_of};
use crate::program::{Access, Instruction, MbarrierOp, Space};

const COUNT_BITS: u32 = 20;

/// The state of a barrier. Packed, it is both the barrier's 8 bytes and the token that an arrival returns.
#[derive(Clone, Copy, Default)]
pub(crate) struct Mbarrier {
    pub pending: u64,
    expected: u64,
    phase: u64,
}

impl Mbarrier {
    pub fn unpack(bits: u64) -> Self {
        let count = |bits: u64| bits % (1 << COUNT_BITS);
        Self { pending: count(bits), expected: count(bits >> COUNT_BITS), phase: bits >> 63 }
    }

    fn pack(self) -> u64 {
        self.phase << 63 | self.expected << COUNT_BITS | self.pending
    }

    /// The state after `op`, or `None` if this state does not allow it.
    fn after(self, op: MbarrierOp, operand: u64) -> Option<Self> {
        let (arrivals, dropped) = match op {
            MbarrierOp::Init => {
                let is_valid = (1..1 << COUNT_BITS).contains(&operand);
                return is_valid.then_some(Self { pending: operand, expected: operand, phase: 0 });
            }
            MbarrierOp::Invalidate => return Some(Self::default()),
            MbarrierOp::Test { .. } | MbarrierOp::CopiesArrive { counted: false } => return Some(self),
            MbarrierOp::CopiesArrive { counted: true } => (1, 0),
            MbarrierOp::Arrive { drop } => (operand, if drop { operand } else { 0 }),
        };
        let expected = self.expected.checked_sub(dropped)?;
        Some(match self.pending.checked_sub(arrivals)? {
            0 => Self { pending: expected, expected, phase: self.phase ^ 1 },
            pending => Self { pending, expected, ..self },
        })
    }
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
        self.count(access, &addresses, mask, Direction::Atomic);
        if let MbarrierOp::CopiesArrive { .. } = op {
            self.complete_copies(mask, None);
        }
        let arrives = matches!(op, MbarrierOp::Arrive { .. } | MbarrierOp::CopiesArrive { .. });
        let snapshot =
            (arrives && self.checks()).then(|| self.warp.order.snapshot(&mut self.block.order, self.warp.index, mask));

        let (mut results, mut rest) = ([0; 32], mask);
        while rest != 0 {
            let piece = self.locate(access, &addresses, rest, true)?;
            rest &= !piece.lanes;
            if piece.space != Space::Shared {
                let message = "an mbarrier must be in shared memory".into();
                return Err(self.fault(FindingKind::IllegalInstruction, piece.lanes, message, "uses the mbarrier"));
            }
            for lane in lanes_of(piece.lanes) {
                let before = Mbarrier::unpack(piece.read(lane, 0, 8));
                let Some(after) = before.after(op, operands[lane]) else {
                    let message = format!("an mbarrier that awaits {} arrivals cannot take this count", before.pending);
                    return Err(self.fault(FindingKind::IllegalInstruction, 1 << lane, message, "uses the mbarrier"));
                };
                piece.write(lane, 0, 8, after.pack());
                piece.mark(lane, 0, 8, 0);
                results[lane] = match op {
                    MbarrierOp::Test { parity: true } => u64::from(operands[lane] & 1 != before.phase),
                    MbarrierOp::Test { parity: false } => {
                        u64::from(Mbarrier::unpack(operands[lane]).phase != before.phase)
                    }
                    _ => before.pack(),
                };
                let [arrived, completed] = self.block.mbarriers.entry(addresses.of(lane)).or_default();
                if let Some(snapshot) = &snapshot {
                    arrived.learn(snapshot);
                    if after.phase != before.phase {
                        *completed = arrived.clone();
                    }
                } else if matches!(op, MbarrierOp::Test { .. }) && results[lane] == 1 {
                    self.warp.order.acquire(completed);
                }
            }
        }
        self.set_clean(instruction.outputs(), mask, results);
        if matches!(op, MbarrierOp::Test { .. }) && lanes_of(mask).any(|lane| results[lane] == 0) {
            self.warp.polling.saw([addresses.of(first_lane(mask)), mask.into()].into_iter());
        }
        Ok(())
    }
}
