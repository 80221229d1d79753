//! `wgmma`. A warp works out its 16 rows at once. To the checks, its reads and its sums stay in flight until it has waited.

use std::collections::BTreeMap;
use std::ops::Range;

use super::Fallible;
use super::grid::SharedWindow;
use super::interpreter::Interpreter;
use super::stretch::{Cargo, little_endian};
use crate::FindingKind;
use crate::check::clock::Clock;
use crate::check::shadow::{Kind, Record};
use crate::check::taint::{Cause, Taint};
use crate::check::tally::Direction;
use crate::check::traffic::Cost;
use crate::isa::{Descriptor, Fragment, WarpgroupProduct};
use crate::lanes::{ALL_LANES, Lanes, Mask, first_lane};
use crate::memory::address::{self, DYNAMIC_SHARED, SHARED_OFFSET};
use crate::program::{Dependence, Instruction, Op, Pc, Space};

#[derive(Default)]
pub(super) struct Warpgroup {
    /// The groups that each of its warps has committed.
    committed: [u32; 4],
    /// What its warps had done when they committed each of the last groups.
    before: BTreeMap<u32, Clock>,
}

/// For each of a frame's slots, the group and the product that is still to write it. It is empty if there is none.
#[derive(Default)]
pub(super) struct InFlight(Vec<Option<(u32, Pc)>>);

impl InFlight {
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    fn set(&mut self, slot: usize, product: Option<(u32, Pc)>) {
        self.0.resize(self.0.len().max(slot + 1), None);
        self.0[slot] = product;
    }
}

/// An operand's elements, row by row, and for each whether it is undefined, unless none is.
struct Operand {
    elements: Vec<u64>,
    taints: Option<Vec<u64>>,
}

impl Interpreter<'_> {
    fn warpgroup(&mut self) -> &mut Warpgroup {
        self.block.warpgroups.resize_with(self.grid.threads.div_ceil(128), Warpgroup::default);
        &mut self.block.warpgroups[self.warp.index / 4]
    }

    /// Stands for the warpgroup's products of this group.
    fn product_record(&self, group: u32) -> Record {
        Record::new(Kind::Multiplied, false, self.block.order.block(), group, self.pc).by(self.thread(0), 15)
    }

    pub(super) fn start_product(&mut self, product: &WarpgroupProduct, instruction: &Instruction) -> Fallible {
        let (multiply, warp) = (&product.multiply, self.warp.index % 4);
        if self.warp.live != ALL_LANES || self.warp.index / 4 >= self.grid.threads / 128 {
            let message = "`wgmma` needs a whole warpgroup: 128 threads, from a multiple of 128 on".into();
            return Err(self.fault(FindingKind::IllegalInstruction, self.warp.live, message, "multiplies"));
        }
        let (sums, rest) = instruction.inputs().split_at(multiply.c.registers);
        let (of_a, rest) = rest.split_at(if product.is_a_in_registers { multiply.a.registers } else { 1 });
        rest.iter()
            .chain(of_a.iter().filter(|_| !product.is_a_in_registers))
            .for_each(|&input| self.observe(input, ALL_LANES, "steers a `wgmma`"));
        let rest: Vec<Lanes<u64>> = rest.iter().map(|&input| self.frame.registers.get(input)).collect();
        let group = self.warpgroup().committed[warp];

        let mut a = if product.is_a_in_registers {
            let contents = self.contents(of_a);
            Operand {
                elements: multiply.a.unpack(&contents.values),
                taints: contents.taints.map(|taints| multiply.a.gather(&taints, |bits, _| bits)),
            }
        } else {
            let descriptor = self.frame.registers.get(of_a[0])[0];
            self.read_operand(
                &multiply.a,
                descriptor,
                (16 * warp..16 * warp + 16, false),
                product.transposed[0],
                group,
            )?
        };
        let mut b =
            self.read_operand(&multiply.b, rest[0][0], (0..multiply.b.columns, true), product.transposed[1], group)?;
        for (operand, fragment, is_negated) in
            [(&mut a, &multiply.a, product.negated[0]), (&mut b, &multiply.b, product.negated[1])]
        {
            operand
                .elements
                .iter_mut()
                .filter(|_| is_negated)
                .for_each(|bits| *bits ^= 1 << (fragment.element.bits() - 1));
        }
        // The four warps share their reads of B.
        let of_b = multiply.b.rows * multiply.b.columns * multiply.b.element.bits() as usize / 8 / 4;
        let wavefronts = (of_b + if product.is_a_in_registers { 0 } else { 16 * 32 }).div_ceil(128) as u32;
        self.worker.harvest.tally.moved(
            self.pc,
            Space::Shared,
            Direction::Load,
            Cost { transactions: wavefronts, ideal: wavefronts },
        );

        let (adds, metadata) = (rest[rest.len() - 1][0] & 1 != 0, &rest[1..rest.len() - 1]);
        let before = adds.then(|| self.contents(sums));
        let c = before
            .as_ref()
            .map_or_else(|| vec![0; 16 * multiply.b.columns], |before| multiply.c.unpack(&before.values));
        let c_taints = before.and_then(|before| before.taints).map(|taints| multiply.c.gather(&taints, |bits, _| bits));
        let taints = [a.taints, b.taints, c_taints];
        let taints = taints.iter().any(Option::is_some).then(|| {
            let lengths = [a.elements.len(), b.elements.len(), c.len()].into_iter();
            let all: Vec<_> = taints
                .into_iter()
                .zip(lengths)
                .map(|(taints, length)| taints.unwrap_or_else(|| vec![0; length]))
                .collect();
            super::matrix::taints_of_product(multiply, [&all[0], &all[1], &all[2]])
        });
        let values = multiply.d.pack(&multiply.on_elements([&a.elements, &b.elements], c, metadata, product.is_quick));
        self.set_contents(instruction.outputs(), super::matrix::Contents { values, taints });
        self.meet(ALL_LANES, false);
        if self.checks() {
            instruction
                .outputs()
                .iter()
                .for_each(|output| self.frame.in_flight.set(output.slot as usize, Some((group, self.pc))));
        }
        Ok(())
    }

    /// On a GPU a shared address is small enough to go into a descriptor unmasked. Here its high bits name its variable.
    fn untagged(&self, descriptor: u64) -> u64 {
        let (offset, is_tagged) =
            (((descriptor as u32) << 4 & SHARED_OFFSET) as usize, descriptor << 4 & u64::from(SHARED_OFFSET + 1) != 0);
        let variable = is_tagged.then(|| self.variable_holding(offset)).flatten();
        variable.map_or(descriptor, |variable| descriptor & !(address::shared(variable, 0) >> 4))
    }

    fn variable_holding(&self, offset: usize) -> Option<usize> {
        let holds = |window: &SharedWindow| (window.offset..window.offset + window.bytes).contains(&offset);
        (DYNAMIC_SHARED..self.grid.shared.len()).find(|&variable| holds(&self.grid.shared[variable]))
    }

    /// Reads these rows of A, or if `is_b` these columns of B.
    fn read_operand(
        &mut self,
        shape: &Fragment,
        descriptor: u64,
        (lines, is_b): (Range<usize>, bool),
        is_transposed: bool,
        group: u32,
    ) -> Fallible<Operand> {
        let (descriptor, record, bits) =
            (Descriptor::new(self.untagged(descriptor)), self.product_record(group), shape.element.bits() as usize);
        let (depth, each) = (if is_b { shape.rows } else { shape.columns }, 128 / bits);
        let mut operand = Operand { elements: vec![0; lines.len() * depth], taints: None };
        let index =
            |line: usize, k: usize| if is_b { k * lines.len() + line } else { (line - lines.start) * depth + k };
        let (outer, pieces) = if is_transposed {
            (0..depth, lines.start / each..lines.end / each)
        } else {
            (lines.clone(), 0..depth / each)
        };
        let mut cargo = Cargo::of(vec![0; 16]);
        for (outer, piece) in outer.flat_map(|outer| pieces.clone().map(move |piece| (outer, piece))) {
            // A descriptor has no room to say which variable it means.
            let offset = descriptor.place(is_transposed, outer, piece);
            let variable = self.variable_holding(offset).unwrap_or(DYNAMIC_SHARED);
            let place =
                address::SHARED | address::shared(variable, offset) | (self.block.rank as u64) << address::RANK_SHIFT;
            let stretch = self.stretch(Space::Shared, place, [16; 2], 0, false)?;
            self.check_stretch(&stretch, record, 0, false);
            stretch.read(&mut cargo, 0);

            let places = (piece * each..(piece + 1) * each)
                .map(|inner| if is_transposed { index(inner, outer) } else { index(outer, inner) });
            let field =
                |bytes: &[u8], at: usize| little_endian(&bytes[at * bits / 8..][..bits.div_ceil(8)]) >> (at * bits % 8);
            places
                .clone()
                .enumerate()
                .for_each(|(at, place)| operand.elements[place] = shape.element.extend(field(&cargo.data, at)));
            if cargo.defined.contains(&0) {
                let (taints, word) = (
                    operand.taints.get_or_insert_with(|| vec![0; lines.len() * depth]),
                    Taint::new(Cause::Memory, self.thread(0), self.pc).to_word(),
                );
                places
                    .enumerate()
                    .filter(|&(at, _)| field(&cargo.defined, at) == 0)
                    .for_each(|(_, place)| taints[place] = word);
            }
        }
        Ok(operand)
    }

    pub(super) fn commit_products(&mut self) {
        // More groups than a program leaves pending.
        const KEPT: usize = 64;
        let (warp, live) = (self.warp.index, self.warp.live);
        let done =
            if self.checks() { self.warp.order.snapshot(&mut self.block.order, warp, live) } else { Clock::default() };
        let Warpgroup { committed, before } = self.warpgroup();
        committed[warp % 4] += 1;
        before.entry(committed[warp % 4]).or_default().learn(&done);
        if before.len() > KEPT {
            before.pop_first();
        }
        self.cluster.events += 1;
    }

    /// Returns false if another warp has yet to do its part. A product is the whole warpgroup's, so one thread that has waited
    /// may speak for all four warps.
    pub(super) fn wait_for_products(&mut self, pending: u32) -> bool {
        let warp = self.warp.index % 4;
        let Warpgroup { committed, before } = self.warpgroup();
        let done = committed[warp].saturating_sub(pending);
        if committed.iter().any(|&groups| groups < done) {
            return false;
        }
        let mut known = before.get(&done).cloned().unwrap_or_default();
        known.learn(&self.product_record(done).all_before());
        self.warp.order.acquire(&known);
        let slots = &mut self.frame.in_flight.0;
        slots.iter_mut().for_each(|slot| _ = slot.take_if(|(group, _)| *group < done));
        if slots.iter().all(Option::is_none) {
            slots.clear();
        }
        true
    }

    /// Looks at an instruction that runs while sums are in flight. Compilers move them about, which ptxas undoes.
    #[inline(never)]
    pub(super) fn watch_sums(&mut self, instruction: &Instruction, mask: Mask) {
        let slots = &self.frame.in_flight.0;
        let (inputs, is_move) = match &instruction.op {
            Op::Hopper(op) if matches!(**op, crate::isa::Hopper::Product(_)) => {
                (&instruction.inputs()[instruction.outputs().len()..], false)
            }
            Op::Compute(_, Dependence::Copy | Dependence::Selected) => (instruction.inputs(), true),
            Op::Compute(_, Dependence::Packed) => {
                (instruction.inputs(), self.grid.program.origins[self.pc as usize].ptx_text.contains("mov."))
            }
            _ => (instruction.inputs(), false),
        };
        let product = inputs.iter().find_map(|input| *slots.get(input.slot as usize)?);
        if let Some((_, pc)) = product.filter(|_| !is_move) {
            self.report_early_sum(pc, first_lane(mask));
        }
        instruction
            .outputs()
            .iter()
            .for_each(|output| self.frame.in_flight.set(output.slot as usize, product.filter(|_| is_move)));
    }
}
