//! How long one block would take with an SM to itself, and what its warps wait for.
//!
//! ptxas reorders the instructions between two branches, so within such a stretch each starts when its inputs are ready.
//! The next stretch starts when all of them have.

use std::collections::VecDeque;
use std::ops::Range;

use super::caches::{Caches, Request, Served};
use super::machine::*;
use super::{Bound, ByAddress, Timing};
use crate::check::tally::Direction;
use crate::check::traffic::{Service, wavefronts};
use crate::lanes::{Lanes, Mask, Register, first_lane, lanes_of};
use crate::memory::address;
use crate::program::{Access, BarrierOp, Collective, Dependence, Op, Pc, Preset, Program, Space};

/// After so many instructions a block's pace is known.
const LONGEST_TRACE: u64 = 1 << 17;
/// ptxas turns a branch over so few instructions into predicates.
const LONGEST_PREDICATED: Pc = 12;

/// A cycle, and the instruction that it waited for.
type Moment = (f64, Pc);

fn later(a: Moment, b: Moment) -> Moment {
    if b.0 > a.0 { b } else { a }
}

#[derive(Clone, Default)]
struct WarpClock {
    /// When its stretch began, the last start within it, and the cycles that issuing it takes.
    began: f64,
    latest: Moment,
    issuing: f64,
    /// When each register has its value.
    ready: Vec<Moment>,
    /// The last store to global and to shared memory, which a later load might alias.
    stored: [f64; 2],
    /// When its asynchronous copies will have landed: the open group's, and the committed ones'.
    copies: Moment,
    groups: VecDeque<Moment>,
    barriers: usize,
    requests: u32,
    instructions: u64,
}

impl WarpClock {
    fn now(&self) -> f64 {
        self.latest.0.max(self.began + self.issuing)
    }

    fn can_start(&self, program: &Program, pc: Pc) -> Moment {
        let instruction = &program.code[pc as usize];
        let inputs = instruction.inputs().iter().chain(instruction.guard.as_ref().map(|guard| &guard.register));
        let ready = inputs.map(|input| self.ready[input.slot as usize]).fold((self.began, pc), later);
        match &instruction.op {
            Op::Load(access) if !program.origins[pc as usize].price.is_read_only => {
                later(ready, (self.stored[usize::from(access.space == Space::Shared)], ready.1))
            }
            _ => ready,
        }
    }
}

/// What the sampled blocks did at one instruction.
#[derive(Clone, Copy, Default)]
pub(super) struct Sampled {
    pub served: Served,
    /// The cycles that warps waited for it.
    pub waits: f64,
}

pub(crate) struct Trace {
    pipes: Pipes,
    warps: Vec<WarpClock>,
    /// When each barrier opened.
    openings: Vec<f64>,
    pub(super) caches: Caches,
    /// The latency of the access that the current instruction has made.
    latency: Option<f64>,
    pub(super) sites: ByAddress<Sampled>,
    instructions: u64,
}

impl Trace {
    /// For a block of so many `warps` and `shared_bytes`, when an SM runs this many `blocks` at once.
    pub fn new(program: &Program, Timing { card, .. }: Timing, warps: usize, shared_bytes: usize, blocks: f64) -> Self {
        let slots = program.functions.iter().map(|function| function.slots).max().unwrap_or(0);
        let l1 = (l1_bytes(card) - blocks * shared_bytes as f64).max(l1_bytes(card) / 10.0);
        // L2 is two halves, which both keep what SMs of both sides use.
        let l2 = card.l2_cache as f64 / 2.0 / f64::from(card.multiprocessors);
        Self {
            pipes: Pipes::of(card),
            warps: vec![WarpClock { ready: vec![(0.0, 0); slots as usize], ..WarpClock::default() }; warps],
            openings: Vec::new(),
            caches: Caches::new([l1, l2].map(|bytes| bytes / blocks / warps as f64)),
            latency: None,
            sites: ByAddress::default(),
            instructions: 0,
        }
    }

    pub fn is_long_enough(&self) -> bool {
        self.instructions > LONGEST_TRACE
    }

    /// The cycles so far, and the instructions of the warp that ran the most.
    pub(super) fn length(&self) -> [f64; 2] {
        self.warps
            .iter()
            .fold([0.0; 2], |[cycles, most], warp| [warp.now().max(cycles), most.max(warp.instructions as f64)])
    }

    /// Comes before [`ran`](Self::ran) for the same instruction.
    #[inline(never)]
    pub fn accessed(
        &mut self,
        program: &Program,
        (warp, pc): (usize, Pc),
        access: &Access,
        direction: Direction,
        addresses: &Lanes<u64>,
        mask: Mask,
    ) {
        let (clock, instruction) = (&mut self.warps[warp], &program.code[pc as usize]);
        let is_float = program.origins[pc as usize].price.is_float;
        let (served, latency) = match (address::space_of(addresses[first_lane(mask)]), direction) {
            (Space::Global, Direction::Atomic) if program.origins[pc as usize].price.is_later_step => {
                (Served { requests: 1.0, ..Served::default() }, 0.0)
            }
            (Space::Global, _) => {
                clock.requests += 1;
                let passes_l1 =
                    access.strong.is_some() || (matches!(instruction.op, Op::CopyAsync(_)) && access.bytes == 16);
                let (number, now) = (clock.requests, clock.can_start(program, pc).0);
                let (mut served, latency) = self.caches.serve(&Request {
                    addresses,
                    mask,
                    bytes: access.bytes,
                    direction,
                    passes_l1,
                    number,
                    now,
                });
                if direction == Direction::Atomic {
                    // ptxas has a warp add up its integers first, if it can see that they all go to one place.
                    let is_joined = !is_float && is_same_for_all(program, pc, instruction.inputs()[0]);
                    let lanes = if is_joined { 1 << first_lane(mask) } else { mask };
                    served.atomics = self.caches.queue_atomics(addresses, lanes, is_float);
                }
                (served, latency + served.atomics)
            }
            (Space::Shared, Direction::Atomic) => {
                // Lanes that each add 1 to a word are counted, and need no turns.
                let adds_one = instruction.inputs().get(1).and_then(|&term| preset_in(program, pc, term))
                    == Some(Preset::Constant(1));
                let service = if adds_one { Service::Plain } else { Service::Atomic };
                let turns = f64::from(wavefronts(addresses, mask, access.bytes, service).transactions);
                let l1 = turns * if is_float { SHARED_FLOAT_ATOMIC } else { 1.0 };
                (Served { requests: 1.0, l1, ..Served::default() }, SHARED_LATENCY + l1)
            }
            (Space::Shared, Direction::Load) if access.bytes == 4 => {
                // What it would take as a quarter of a 16-byte load, which needs every lane to be aligned.
                let starts = addresses.map(|address| address.wrapping_sub(access.offset as u64 % 16));
                let l1 = match lanes_of(mask).all(|lane| starts[lane] % 16 == 0) {
                    true => f64::from(wavefronts(&starts, mask, 16, Service::Load).transactions.max(2)) / 4.0,
                    false => f64::from(wavefronts(addresses, mask, 4, Service::Load).transactions),
                };
                return self.sites.entry(pc.into()).or_default().served.add(&Served {
                    requests: 1.0,
                    l1,
                    ..Served::default()
                });
            }
            _ => return,
        };
        self.sites.entry(pc.into()).or_default().served.add(&served);
        self.latency = Some(latency.max(self.latency.unwrap_or(0.0)));
    }

    #[inline(never)]
    pub fn ran(&mut self, program: &Program, warp: usize, code: Range<Pc>) {
        self.instructions += code.len() as u64;
        self.warps[warp].instructions += code.len() as u64;
        code.for_each(|pc| self.step(program, warp, pc));
    }

    fn step(&mut self, program: &Program, warp: usize, pc: Pc) {
        let (instruction, price, clock) =
            (&program.code[pc as usize], &program.origins[pc as usize].price, &mut self.warps[warp]);
        let (start, measured) = (clock.can_start(program, pc), self.latency.take());
        let done = (start.0 + measured.unwrap_or(price.latency.into()), if measured.is_some() { pc } else { start.1 });
        instruction.outputs().iter().for_each(|output| clock.ready[output.slot as usize] = done);
        clock.latest = later(clock.latest, start);
        // A warp has one of the SM's schedulers, and that one's share of each pipe.
        let cycles = price.cycles(&instruction.op, &self.pipes);
        clock.issuing +=
            SCHEDULERS * cycles[Bound::Issue as usize..=Bound::Tensor as usize].iter().fold(0.0, |a: f64, &b| a.max(b));

        let mut opening = 0.0;
        match &instruction.op {
            Op::Store(access) | Op::Atomic(access, _) => {
                let stored = &mut clock.stored[usize::from(access.space == Space::Shared)];
                *stored = stored.max(start.0);
                return;
            }
            Op::CopyAsync(_) => return clock.copies = later(clock.copies, done),
            Op::CommitCopies => return clock.groups.push_back(clock.copies),
            Op::WaitCopies(pending) => {
                let landed = clock.groups.len().saturating_sub(*pending as usize);
                clock.latest = clock.groups.drain(..landed).fold(clock.latest, later);
            }
            Op::Collective(Collective::Barrier(op)) if *op != BarrierOp::Arrive => {
                let passed = clock.barriers;
                if self.openings.len() <= passed {
                    // The first warp to pass finds the others still waiting there.
                    let waiting = self.warps.iter().filter(|other| other.barriers == passed);
                    self.openings.push(waiting.fold(0.0, |last, other| other.now().max(last)));
                }
                (opening, self.warps[warp].barriers) = (self.openings[passed], passed + 1);
            }
            Op::Branch(target) if (pc..=pc + LONGEST_PREDICATED).contains(target) => return,
            Op::Branch(_) | Op::BranchTable(_) | Op::Call(_) | Op::Return | Op::Exit | Op::Fence(_) => {}
            _ => return,
        }
        let clock = &mut self.warps[warp];
        let (now, latency) = (clock.now(), f64::from(price.latency));
        self.sites.entry(clock.latest.1.into()).or_default().waits += now - clock.began;
        self.sites.entry(pc.into()).or_default().waits += latency;
        clock.began = now.max(opening) + latency;
        (clock.latest, clock.issuing) = ((clock.began, pc), 0.0);
    }
}

/// What `register` holds from the start, if the code before `pc` has only copied that into it.
fn preset_in(program: &Program, pc: Pc, register: Register) -> Option<Preset> {
    let function = program.functions.iter().find(|function| function.code.contains(&pc))?;
    if let Some(&(_, preset)) = function.presets.iter().find(|(its, _)| its.slot == register.slot) {
        return Some(preset);
    }
    let writer = (function.code.start..pc).rfind(|&pc| program.code[pc as usize].outputs().contains(&register))?;
    let instruction = &program.code[writer as usize];
    matches!(instruction.op, Op::Compute(_, Dependence::Copy))
        .then(|| preset_in(program, writer, instruction.inputs()[0]))?
}

fn is_same_for_all(program: &Program, pc: Pc, register: Register) -> bool {
    matches!(preset_in(program, pc, register), Some(Preset::Constant(_) | Preset::Argument { .. }))
}
