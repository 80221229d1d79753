//! Instructions at which the lanes of a warp wait for each other.
//!
//! Lanes may come to one from different places in the code. So each leaves its operands in the warp's exchange; once
//! all members are there the results are worked out, and each lane takes its own when it runs the instruction again.

use super::Fallible;
use super::interpreter::{Held, Interpreter};
use super::warp::PathState;
use crate::FindingKind;
use crate::check::taint::{Cause, Taint};
use crate::lanes::{
    ALL_LANES, Bits, Lanes, Mask, any_bits, blend, each_lane, first_lane, has_lane, lanes_of, mask_where, spread,
};
use crate::program::{Collective, Instruction, Pc, Reduction, Shuffle, Vote};

/// A shuffle's source that lies outside its lane's segment.
const OUTSIDE: u32 = u32::MAX;

#[derive(Default)]
pub(super) struct Exchange {
    /// The lanes that wait for other lanes, those that wait at a barrier for other warps, and those with a result.
    pub arrived: Mask,
    pub parked: Mask,
    pub served: Mask,
    /// What each lane wants to do, and with whom.
    collectives: Lanes<Option<Collective>>,
    members: Lanes<Mask>,
    /// Whether all that have arrived want the same, as they nearly always do.
    is_uniform: bool,
    pub operands: [Lanes<u64>; 3],
    /// The instruction by which each lane arrived, and the lanes whose barrier allows no other.
    pub places: Lanes<Pc>,
    pub aligned: Mask,
    /// The lanes whose value is tainted, and their taints.
    tainted: Mask,
    taints: Lanes<Taint>,
    /// A value and a flag.
    pub results: Lanes<(u64, bool)>,
    /// The lanes whose result is tainted, and their taints.
    pub tainted_results: Mask,
    result_taints: Lanes<Taint>,
}

impl Exchange {
    /// Works out the results of `group`, whose lanes have all arrived. Undefined ones are tainted if there is a
    /// `first_thread` to number their threads from.
    fn serve(&mut self, collective: Collective, group: Mask, first_thread: Option<usize>) {
        let values = &self.operands[0];
        let first = values[first_lane(group)];
        let ballot = || group & mask_where(|lane| values[lane] & 1 != 0);
        let matching = |value: u64| group & mask_where(|lane| values[lane] == value);
        let (common, flag) = match collective {
            Collective::Vote(Vote::All) => ((ballot() == group).into(), false),
            Collective::Vote(Vote::Any) => ((ballot() != 0).into(), false),
            Collective::Vote(Vote::Uniform) => ([0, group].contains(&ballot()).into(), false),
            Collective::Vote(Vote::Ballot) => (ballot(), false),
            Collective::Elect => (first_lane(group) as Mask, false),
            Collective::MatchAll if matching(first) == group => (group, true),
            Collective::Reduce(reduction) => (
                lanes_of(group).map(|lane| values[lane] as u32).reduce(|a, b| reduce(reduction, a, b)).unwrap_or(0),
                false,
            ),
            _ => (0, false),
        };
        let narrow = |operand: &Lanes<u64>| each_lane(|lane| operand[lane] as u32);
        let sources = match collective {
            Collective::Shuffle(mode) => shuffle_sources(mode, &narrow(&self.operands[1]), &narrow(&self.operands[2])),
            _ => [OUTSIDE; 32],
        };
        let taint_of = |lane| if has_lane(self.tainted, lane) { self.taints[lane] } else { Taint::CLEAN };
        let any_taint = lanes_of(group & self.tainted).map(taint_of).fold(Taint::CLEAN, Taint::or).in_bits(u64::MAX);
        self.tainted_results &= !group;
        for lane in lanes_of(group) {
            let (value, flag, taint) = match collective {
                Collective::Shuffle(_) => {
                    let source = (sources[lane] != OUTSIDE).then_some(sources[lane] as usize);
                    let from = source.unwrap_or(lane);
                    // PTX leaves the value from a lane that takes no part undefined; a GPU gives 0.
                    if has_lane(group, from) {
                        (values[from], source.is_some(), taint_of(from))
                    } else {
                        let absent = |first| Taint::new(Cause::AbsentLane, first + lane, self.places[lane]);
                        (0, true, first_thread.map_or(Taint::CLEAN, absent))
                    }
                }
                Collective::Elect => (common.into(), lane == first_lane(group), Taint::CLEAN),
                Collective::MatchAny => (matching(values[lane]).into(), false, taint_of(lane).in_bits(u64::MAX)),
                // Each lane has a bit of its own in a ballot, and those of idle lanes are often masked off later.
                Collective::Vote(Vote::Ballot) => {
                    (common.into(), false, any_taint.in_bits((group & self.tainted).into()))
                }
                _ => (common.into(), flag, any_taint),
            };
            self.results[lane] = (value, flag);
            if !taint.is_clean() {
                self.tainted_results |= 1 << lane;
                self.result_taints[lane] = taint;
            }
        }
        self.served |= group;
    }
}

fn reduce(reduction: Reduction, a: u32, b: u32) -> u32 {
    match reduction {
        Reduction::Add => a.wrapping_add(b),
        Reduction::And => a & b,
        Reduction::Or => a | b,
        Reduction::Xor => a ^ b,
        Reduction::Min { signed: true } => (a as i32).min(b as i32) as u32,
        Reduction::Max { signed: true } => (a as i32).max(b as i32) as u32,
        Reduction::Min { signed: false } => a.min(b),
        Reduction::Max { signed: false } => a.max(b),
    }
}

/// The lane that each reads from, or `OUTSIDE`. `bounds` hold the segment mask and the clamp.
#[inline(always)]
fn shuffle_sources(mode: Shuffle, operands: &Lanes<u32>, bounds: &Lanes<u32>) -> Lanes<u32> {
    let (operand, segment) = (|lane: usize| operands[lane] as i32 & 31, |lane: usize| (bounds[lane] >> 8) as i32 & 31);
    let limits = each_lane(|lane| lane as i32 & segment(lane) | bounds[lane] as i32 & 31 & !segment(lane));
    let sources = match mode {
        Shuffle::Up => each_lane(|lane| lane as i32 - operand(lane)),
        Shuffle::Down => each_lane(|lane| lane as i32 + operand(lane)),
        Shuffle::Butterfly => each_lane(|lane| lane as i32 ^ operand(lane)),
        Shuffle::Index => each_lane(|lane| lane as i32 & segment(lane) | operand(lane) & !segment(lane)),
    };
    // How far past its limit a source lies. The limit is a lower one for `Up`.
    let sign = if mode == Shuffle::Up { -1 } else { 1 };
    each_lane(|lane| if sign * (sources[lane] - limits[lane]) > 0 { OUTSIDE } else { sources[lane] as u32 })
}

impl Interpreter<'_> {
    /// The quick way for the usual shuffle, in which all members are here and every value is defined. Does it and returns
    /// true, or does nothing.
    #[inline(always)]
    pub(super) fn shuffle_at_once(&mut self, mode: Shuffle, instruction: &Instruction, mask: Mask) -> bool {
        let (registers, exchange) = (&mut self.frame.registers, &self.warp.exchange);
        let &[members, values, operands, bounds] = instruction.inputs() else { return false };
        let members = registers.narrow(members);
        let present = spread(mask);
        let others = any_bits(|lane| (members[lane] ^ mask).kept_by(present[lane]));
        if exchange.arrived | exchange.served | others != 0 || self.frame.taints.touches(instruction.inputs(), mask) {
            return false;
        }
        let sources = shuffle_sources(mode, registers.narrow(operands), registers.narrow(bounds));
        let from = each_lane(|lane| if sources[lane] == OUTSIDE { lane as u32 } else { sources[lane] });
        if mask != ALL_LANES && lanes_of(mask).any(|lane| !has_lane(mask, from[lane] as usize)) {
            return false;
        }
        registers.set_by(instruction.outputs()[0], mask, |registers| {
            let values = registers.narrow(values);
            each_lane(|lane| values[from[lane] as usize % 32])
        });
        if let Some(&flag) = instruction.outputs().get(1) {
            registers.set_by(flag, mask, |_| each_lane(|lane| u32::from(sources[lane] != OUTSIDE)));
        }
        self.frame.taints.clear(instruction.outputs(), mask);
        self.meet(mask, false);
        true
    }

    pub(super) fn collective(
        &mut self,
        collective: Collective,
        instruction: &Instruction,
        mask: Mask,
    ) -> Fallible<Held> {
        let exchange = &self.warp.exchange;
        let newcomers = mask & !(exchange.arrived | exchange.parked | exchange.served);
        if newcomers != 0 {
            self.arrive(collective, instruction, newcomers)?;
            self.serve_complete_groups()?;
        }
        let done = mask & self.warp.exchange.served;
        self.warp.exchange.served &= !done;
        if let Some((&value, flags)) = instruction.outputs().split_first() {
            if !flags.is_empty() {
                self.set_clean(flags, done, each_lane(|lane| self.warp.exchange.results[lane].1.into()));
            }
            self.set_clean(&[value], done, each_lane(|lane| self.warp.exchange.results[lane].0));
            let exchange = &self.warp.exchange;
            self.frame.taints.set(value, done & exchange.tainted_results, |lane| exchange.result_taints[lane]);
        }
        if let (Collective::Shuffle(_), &[_, _, source, _]) = (collective, instruction.inputs()) {
            // A lane that does not know whom it asked does not know what it got.
            let (value, lanes) = (instruction.outputs()[0], done & self.frame.taints.lanes(source));
            if lanes != 0 && value != source {
                let taints = self.frame.taints.get(source);
                self.frame.taints.set(value, lanes, |lane| taints[lane].used_at(self.pc).in_bits(u64::MAX));
            }
        }
        Ok(Held { moved: 0, blocked: mask & !done })
    }

    fn arrive(&mut self, collective: Collective, instruction: &Instruction, lanes: Mask) -> Fallible {
        let (members, operands) = (*self.frame.registers.narrow(instruction.inputs()[0]), &instruction.inputs()[1..]);
        let left_out = lanes & mask_where(|lane| !has_lane(members[lane], lane));
        if left_out != 0 {
            let lane = first_lane(left_out);
            let message = format!("lane {lane} is not in its own mask, {:#010x}", members[lane]);
            return Err(self.fault(FindingKind::IllegalInstruction, left_out, message, "names the mask"));
        }
        self.observe(instruction.inputs()[0], lanes, "is the mask of a `_sync` call");
        match collective {
            Collective::Shuffle(_) => self.give_up_following(&operands[1..], lanes),
            Collective::Barrier(_) => {
                operands.iter().for_each(|&operand| self.observe(operand, lanes, "goes into a barrier"))
            }
            _ => self.give_up_following(operands, lanes),
        }
        let exchange = &mut *self.warp.exchange;
        for (kept, &operand) in exchange.operands.iter_mut().zip(operands) {
            let values = self.frame.registers.get(operand);
            blend(kept, lanes, &values);
        }
        if lanes == ALL_LANES {
            exchange.collectives = [Some(collective); 32];
        } else {
            lanes_of(lanes).for_each(|lane| exchange.collectives[lane] = Some(collective));
        }
        blend(&mut exchange.members, lanes, &members);
        blend(&mut exchange.places, lanes, &[self.pc; 32]);
        let aligned = operands.get(3).map_or(0, |&aligned| self.frame.registers.predicate(aligned));
        exchange.aligned = exchange.aligned & !lanes | aligned & lanes;
        let tainted = lanes & operands.first().map_or(0, |&value| self.frame.taints.lanes(value));
        exchange.tainted = exchange.tainted & !lanes | tainted;
        lanes_of(tainted)
            .for_each(|lane| exchange.taints[lane] = self.frame.taints.of(operands[0], lane).used_at(self.pc));
        exchange.is_uniform = exchange.arrived == 0 && any_bits(|lane| members[lane] ^ members[0]) == 0;
        exchange.arrived |= lanes;
        Ok(())
    }

    /// Serves every group whose members have all arrived or exited.
    pub(super) fn serve_complete_groups(&mut self) -> Fallible {
        let mut unchecked = self.warp.exchange.arrived;
        while unchecked != 0 {
            let exchange = &mut *self.warp.exchange;
            let wanted_by = |lane: usize| exchange.collectives[lane].zip(Some(exchange.members[lane]));
            let wanted = wanted_by(first_lane(unchecked));
            let group =
                if exchange.is_uniform { unchecked } else { unchecked & mask_where(|lane| wanted_by(lane) == wanted) };
            unchecked &= !group;
            let Some((collective, _)) = wanted.filter(|(_, members)| group == members & self.warp.live) else {
                continue;
            };
            exchange.arrived &= !group;
            if let Collective::Barrier(op) = collective {
                self.arrive_at_barrier(op)?;
                continue;
            }
            exchange.serve(collective, group, self.grid.settings.checks.then_some(32 * self.warp.index));
            self.meet(group, collective == Collective::SyncWarp);
            self.warp.wake(PathState::Blocked);
        }
        Ok(())
    }

    /// Tells the race detector that `lanes` have waited for each other.
    pub(super) fn meet(&mut self, lanes: Mask, orders_memory: bool) {
        if self.checks() {
            self.warp.order.meet(&mut self.block.order, lanes, self.warp.live, orders_memory);
        }
    }
}
