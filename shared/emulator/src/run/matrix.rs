//! The matrix instructions. All the warp's live lanes run each together.
//!
//! Their `.sync` makes the lanes wait for each other, as a shuffle does. PTX promises no ordering of memory with it.

use std::array;

use super::Fallible;
use super::interpreter::Interpreter;
use super::locate::Addresses;
use crate::check::shadow::Kind;
use crate::check::taint::Taint;
use crate::check::tally::Direction;
use crate::isa::{Fragment, Multiply, QuickMultiply, Tile, Type};
use crate::lanes::{ALL_LANES, Lanes, Register, SCRATCH, each_lane, first_lane};
use crate::program::{Access, Instruction};

/// The values of some registers, and their taints as bits; `None` if all are clean.
pub(super) struct Contents {
    pub values: Vec<Lanes<u64>>,
    pub taints: Option<Vec<Lanes<u64>>>,
}

/// Lane `4 * row + pair` holds that pair of an 8×8 matrix of 16-bit elements. Returns the transposed matrix; `join`
/// makes a pair from the two pairs that hold its elements, and which half of them those are.
fn transposed(pairs: &Lanes<u64>, join: impl Fn(u64, u64, usize) -> u64) -> Lanes<u64> {
    each_lane(|lane| join(pairs[lane % 4 * 8 + lane / 8], pairs[lane % 4 * 8 + 4 + lane / 8], lane / 4 % 2))
}

fn halves(low: u64, high: u64, half: usize) -> u64 {
    low >> (16 * half) & 0xffff | (high >> (16 * half) & 0xffff) << 16
}

fn either(a: u64, b: u64) -> u64 {
    if a == 0 { b } else { a }
}

/// A pair counts as uninitialized only if both its halves are.
fn both(a: u64, b: u64) -> u64 {
    a.min(b)
}

impl Contents {
    fn transposed(self) -> Self {
        Self {
            values: self.values.iter().map(|pairs| transposed(pairs, halves)).collect(),
            taints: self.taints.map(|all| all.iter().map(|pairs| transposed(pairs, |a, b, _| both(a, b))).collect()),
        }
    }
}

impl Interpreter<'_> {
    pub(super) fn contents(&self, registers: &[Register]) -> Contents {
        self.contents_with(registers, |taint| taint)
    }

    fn contents_with(&self, registers: &[Register], spread: impl Fn(Taint) -> Taint + Copy) -> Contents {
        self.give_up_following(registers, ALL_LANES);
        let (taints, word) = (&self.frame.taints, |taint: Taint| spread(taint).used_at(self.pc).to_word());
        Contents {
            values: registers.iter().map(|&register| self.frame.registers.get(register)).collect(),
            taints: taints
                .touches(registers, ALL_LANES)
                .then(|| registers.iter().map(|&r| taints.get(r).map(word)).collect()),
        }
    }

    pub(super) fn set_contents(&mut self, registers: &[Register], Contents { values, taints }: Contents) {
        registers.iter().zip(values).for_each(|(&register, values)| self.set_clean(&[register], ALL_LANES, values));
        for (&register, bits) in registers.iter().zip(taints.into_iter().flatten()) {
            self.frame.taints.set(register, ALL_LANES, |lane| Taint::from_word(bits[lane]));
        }
    }

    pub(super) fn load_matrix(&mut self, access: &Access, transpose: bool, instruction: &Instruction) -> Fallible {
        let count = instruction.outputs().len();
        let rows = self.warp.live & ALL_LANES >> (32 - 8 * count);
        let addresses = self.addresses(access, instruction.inputs()[0], rows);
        self.count(access, &addresses, rows, Direction::LoadRows);
        self.meet(self.warp.live, false);
        self.load(access, &addresses, rows, &SCRATCH)?;
        self.meet(self.warp.live, false);

        // Each lane has read one row; every row is now dealt out to four lanes.
        if !self.frame.taints.touches(&SCRATCH, ALL_LANES) {
            let words = SCRATCH.map(|scratch| *self.frame.registers.narrow(scratch));
            for (matrix, &output) in instruction.outputs().iter().enumerate() {
                let pairs = each_lane(|lane| words[lane % 4][(8 * matrix + lane / 4) % 32].into());
                self.set_clean(&[output], ALL_LANES, if transpose { transposed(&pairs, halves) } else { pairs });
            }
            return Ok(());
        }
        let deal = |words: &Vec<Lanes<u64>>| {
            (0..count).map(|matrix| each_lane(|lane| words[lane % 4][8 * matrix + lane / 4])).collect()
        };
        let read = self.contents(&SCRATCH);
        let dealt = Contents { values: deal(&read.values), taints: read.taints.as_ref().map(deal) };
        self.frame.taints.clear(&SCRATCH, ALL_LANES);
        self.set_contents(instruction.outputs(), if transpose { dealt.transposed() } else { dealt });
        Ok(())
    }

    /// The reverse of `load_matrix`.
    pub(super) fn store_matrix(&mut self, access: &Access, transpose: bool, inputs: &[Register]) -> Fallible {
        let count = inputs.len() - 1;
        let rows = self.warp.live & ALL_LANES >> (32 - 8 * count);
        let addresses = self.addresses(access, inputs[0], rows);
        self.count(access, &addresses, rows, Direction::Store);
        let held = if transpose { self.contents(&inputs[1..]).transposed() } else { self.contents(&inputs[1..]) };
        let gather = |matrices: &Vec<Lanes<u64>>| {
            (0..4).map(|word| each_lane(|lane| matrices[lane / 8 % count][lane % 8 * 4 + word])).collect()
        };
        self.set_contents(
            &SCRATCH,
            Contents { values: gather(&held.values), taints: held.taints.as_ref().map(gather) },
        );
        self.meet(self.warp.live, false);
        self.store(access, &addresses, rows, &SCRATCH, Kind::Write)?;
        self.meet(self.warp.live, false);
        self.frame.taints.clear(&SCRATCH, ALL_LANES);
        Ok(())
    }

    pub(super) fn transpose_matrix(&mut self, output: Register, input: Register) {
        self.set_contents(&[output], self.contents(&[input]).transposed());
    }

    pub(super) fn multiply(
        &mut self,
        (multiply, quick): &(Multiply, Option<QuickMultiply>),
        instruction: &Instruction,
    ) {
        let quick = quick.as_ref().filter(|_| !self.frame.taints.touches(instruction.inputs(), ALL_LANES));
        if quick.is_some_and(|quick| {
            quick.apply(multiply, &mut self.frame.registers, instruction.outputs(), instruction.inputs())
        }) {
            self.frame.taints.clear(instruction.outputs(), ALL_LANES);
            return self.meet(self.warp.live, false);
        }
        // The elements of one word of A or B go into the same sums, so one that is undefined spoils as much as all.
        let has_wide_sums = multiply.c.element.bits() >= 32;
        let spread =
            |taint: Taint| if has_wide_sums && taint.bits as u32 != 0 { taint.in_bits(u64::MAX) } else { taint };
        let inputs = self.contents_with(instruction.inputs(), spread);
        let taints = inputs.taints.map(|taints| {
            let [a, b, c, _] = multiply.operands(&taints);
            let [a, b, c] =
                [(&multiply.a, a), (&multiply.b, b), (&multiply.c, c)].map(|(f, bits)| f.gather(bits, |bits, _| bits));
            taints_of_product(multiply, [&a, &b, &c])
        });
        self.set_contents(instruction.outputs(), Contents { values: multiply.apply(&inputs.values), taints });
        self.meet(self.warp.live, false);
    }

    /// `wmma.load` and `wmma.store`. The tile moves in pieces of 16 bytes (8 if its lines are so short), one to a lane.
    pub(super) fn move_tile(&mut self, tile: &Tile, instruction: &Instruction) -> Fallible {
        let (fragment, inputs, live) = (&tile.fragment, instruction.inputs(), self.warp.live);
        let bits = fragment.element.bits() as usize;
        let line = if tile.row_major { fragment.columns } else { fragment.rows };
        let base = self.addresses(&tile.access, inputs[0], live).of(first_lane(live));
        let stride_bytes = self.frame.registers.get(inputs[1])[first_lane(live)].wrapping_mul(bits as u64) / 8;
        let words = tile.access.bytes as usize / 4;
        let (per_line, pieces) = (line * bits / 32 / words, fragment.rows * fragment.columns * bits / 32 / words);
        let address = |piece: usize| {
            base.wrapping_add(((piece / per_line) as u64).wrapping_mul(stride_bytes))
                .wrapping_add((4 * words * (piece % per_line)) as u64)
        };

        let mut image =
            if tile.stores { Image::of(tile, &self.contents(&inputs[2..])) } else { Image::empty(words * pieces) };
        self.meet(live, false);
        for first in (0..pieces).step_by(32) {
            let mask = ALL_LANES >> (32 - (pieces - first).min(32));
            let addresses = Addresses::new(tile.access.space, array::from_fn(|lane| address(first + lane)));
            if tile.stores {
                self.count(&tile.access, &addresses, mask, Direction::Store);
                self.set_contents(&SCRATCH, image.pieces(first, words));
                self.store(&tile.access, &addresses, mask, &SCRATCH[..words], Kind::Write)?;
            } else {
                self.count(&tile.access, &addresses, mask, Direction::LoadRows);
                self.load(&tile.access, &addresses, mask, &SCRATCH[..words])?;
                image.set_pieces(first, &self.contents(&SCRATCH[..words]));
            }
        }
        self.meet(live, false);
        self.frame.taints.clear(&SCRATCH, ALL_LANES);
        if !tile.stores {
            self.set_contents(instruction.outputs(), image.to_fragment(tile));
        }
        Ok(())
    }
}

/// From those of A, B and C, row by row.
pub(super) fn taints_of_product(multiply: &Multiply, [a, b, c]: [&[u64]; 3]) -> Vec<Lanes<u64>> {
    let (depth, width) = (multiply.a.columns, multiply.b.columns);
    let of_row = |row: usize| a[row * depth..][..depth].iter().copied().fold(0, either);
    let of_column = |column: usize| b[column..].iter().step_by(width).copied().fold(0, either);
    let sums: Vec<u64> =
        (0..c.len()).map(|at| either(c[at], either(of_row(at / width), of_column(at % width)))).collect();
    scatter_taints(&multiply.d, &sums)
}

fn scatter_taints(fragment: &Fragment, matrix: &[u64]) -> Vec<Lanes<u64>> {
    fragment
        .scatter(matrix, |register, taint, shift| *register = if shift == 0 { taint } else { both(*register, taint) })
}

/// A tile as it lies in memory, without the gaps between its lines: each 32-bit word, and its taint.
struct Image(Vec<(u32, u64)>);

impl Image {
    fn empty(words: usize) -> Self {
        Self(vec![(0, 0); words])
    }

    /// The first bit of each element, taking the elements row by row.
    fn positions(tile: &Tile) -> impl Iterator<Item = usize> {
        let (Fragment { rows, columns, element, .. }, row_major) = (&tile.fragment, tile.row_major);
        let index = move |at: usize| if row_major { at } else { at % columns * rows + at / columns };
        (0..rows * columns).map(move |at| index(at) * element.bits() as usize)
    }

    fn of(tile: &Tile, contents: &Contents) -> Self {
        let fragment = &tile.fragment;
        let (elements, field) = (fragment.unpack(&contents.values), Type::Bits(fragment.element.bits()));
        let taints = contents.taints.as_ref().map(|taints| fragment.gather(taints, |bits, _| bits));
        let mut image = Self::empty(elements.len() * field.bits() as usize / 32);
        for (at, bit) in Self::positions(tile).enumerate() {
            let value = field.extend(elements[at]) << (bit % 32);
            for (half, word) in image.0[bit / 32..].iter_mut().take(field.bytes().div_ceil(4)).enumerate() {
                *word = (word.0 | (value >> (32 * half)) as u32, taints.as_ref().map_or(0, |taints| taints[at]));
            }
        }
        image
    }

    fn to_fragment(&self, tile: &Tile) -> Contents {
        let word = |index: usize| self.0.get(index).map_or(0, |&(value, _)| u64::from(value));
        let (elements, taints): (Vec<u64>, Vec<u64>) = Self::positions(tile)
            .map(|bit| ((word(bit / 32 + 1) << 32 | word(bit / 32)) >> (bit % 32), self.0[bit / 32].1))
            .unzip();
        let taints = taints.iter().any(|&taint| taint != 0).then(|| scatter_taints(&tile.fragment, &taints));
        Contents { values: tile.fragment.pack(&elements), taints }
    }

    /// The words of each of the 32 pieces from `first` on.
    fn pieces(&self, first: usize, words: usize) -> Contents {
        let word = |index: usize, lane: usize| self.0.get(words * (first + lane) + index).copied().unwrap_or_default();
        Contents {
            values: (0..words).map(|index| each_lane(|lane| word(index, lane).0.into())).collect(),
            taints: Some((0..words).map(|index| each_lane(|lane| word(index, lane).1)).collect()),
        }
    }

    fn set_pieces(&mut self, first: usize, read: &Contents) {
        let words = read.values.len();
        for (at, word) in self.0[words * first..].iter_mut().take(words * 32).enumerate() {
            *word = (
                read.values[at % words][at / words] as u32,
                read.taints.as_ref().map_or(0, |taints| taints[at % words][at / words]),
            );
        }
    }
}
