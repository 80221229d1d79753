//! Bulk and tensor copies, and `st.async`. The bytes move at once, which a GPU may also do. To the race detector they stay
//! in flight until a thread has seen their barrier's phase end, or has waited for their group.

use std::ops::Range;

use super::Fallible;
use super::interpreter::Interpreter;
use super::stretch::{Cargo, Stretch, little_endian};
use crate::check::shadow::{Kind, Record};
use crate::check::taint::{Cause, Taint};
use crate::check::tally::Direction;
use crate::check::traffic::Cost;
use crate::isa::{self, Bulk, Type};
use crate::lanes::{Lanes, Mask, Register, lanes_of};
use crate::memory::address::{self, SHARED_OFFSET};
use crate::program::{Access, Pc, Space, Update};
use crate::tensor_map::swizzled;
use crate::{FindingKind, TensorMap};

/// One thread's bulk stores.
#[derive(Default)]
pub(super) struct BulkGroups {
    committed: u32,
    /// The group of its last store, and the instruction, until it has waited for that.
    pub unfinished: Option<(u32, Pc)>,
}

/// The parts of the cargo that lie in memory, each with its address.
type Layout = Vec<(u64, Range<usize>)>;

/// What one copy moves.
struct Plan {
    /// It starts as what a load gives outside the tensor.
    cargo: Cargo,
    /// In the target and in the source.
    layouts: [Layout; 2],
    /// The type of a reduction or of a tensor, and whether it flushes subnormals.
    element: Option<(Type, bool)>,
    rounds_to_tf32: bool,
}

impl Interpreter<'_> {
    pub(super) fn bulk_copy(&mut self, bulk: &Bulk, inputs: &[Register], mask: Mask) -> Fallible {
        inputs.iter().for_each(|&input| self.observe(input, mask, "goes into a bulk copy"));
        let values: Vec<Lanes<u64>> = inputs.iter().map(|&input| self.frame.registers.get(input)).collect();
        let mut last = Vec::new();
        for lane in lanes_of(mask) {
            let own = Vec::from_iter(values.iter().map(|values| values[lane]));
            // CUTLASS lets a whole warp start one store.
            if own != last || bulk.spaces[0] == Space::Shared || bulk.reduction.is_some() {
                self.one_copy(bulk, &own, lane)?;
            }
            last = own;
        }
        Ok(())
    }

    fn illegal_copy(&self, lane: usize, message: String) -> Box<crate::Finding> {
        self.fault(FindingKind::IllegalInstruction, 1 << lane, message, "starts the copy")
    }

    fn one_copy(&mut self, bulk: &Bulk, operands: &[u64], lane: usize) -> Fallible {
        let (&[target, source, barrier, blocks], numbers) = operands.split_first_chunk().unwrap_or((&[0; 4], &[]));
        let Plan { mut cargo, layouts: [to, from], element, rounds_to_tf32 } = if bulk.rank == 0 {
            self.plan_bytes(bulk, [target, source], numbers[0], lane)?
        } else {
            self.plan_box(bulk, [target, source], numbers, lane)?
        };
        let update = bulk.reduction.zip(element).map(|((operation, _), (ty, flushes))| {
            let update = isa::update_of(operation, ty).map_err(|cause| self.illegal_copy(lane, cause))?;
            Fallible::Ok((update, ty.bytes(), flushes))
        });
        let update = update.transpose()?;
        self.count_bulk(bulk.spaces[0], &to, if update.is_some() { Direction::Atomic } else { Direction::Store });
        self.count_bulk(bulk.spaces[1], &from, Direction::Load);

        let reading = match bulk.spaces {
            [_, Space::Global] => self.own_record(Kind::Read, lane),
            [Space::Global, _] => self.bulk_store_record(lane),
            _ => self.copy_record(Kind::CopiedAcross, barrier, lane)?,
        };
        for (address, part) in from {
            let stretch = self.stretch(bulk.spaces[1], address, [part.len(), 16], lane, false)?;
            self.check_stretch(&stretch, reading, lane, false);
            stretch.read(&mut cargo, part.start);
            if rounds_to_tf32 {
                let rounded = |word: &mut [u8; 4]| *word = isa::to_tf32(u32::from_le_bytes(*word)).to_le_bytes();
                cargo.data[part].as_chunks_mut().0.iter_mut().for_each(rounded);
            }
        }
        let deliver = |this: &mut Self, stretch: &Stretch, at: usize, record: Record| {
            let is_same = || stretch.contents().data == cargo.data[at..][..stretch.bytes];
            this.check_stretch(stretch, record, lane, record.kind() == Kind::Write && this.checks() && is_same());
            match &update {
                Some((update, size, flushes)) => {
                    stretch.update(&cargo, at, *size, |old, given| update([old, given, 0], !flushes))
                }
                None => stretch.write(&cargo, at),
            }
        };
        if bulk.spaces[0] == Space::Global {
            let writing = self.own_record(if update.is_some() { Kind::BlindUpdate } else { Kind::Write }, lane);
            for (address, part) in to {
                let stretch = self.stretch(Space::Global, address, [part.len(), 16], lane, true)?;
                deliver(self, &stretch, part.start, writing);
                if cargo.defined[part].chunks(4).any(|word| word.iter().all(|&bits| bits == 0))
                    || (update.is_some() && !stretch.is_defined())
                {
                    self.report_uninitialized(
                        Taint::new(Cause::Memory, self.thread(lane), self.pc),
                        "is stored to global memory",
                    );
                }
            }
            return Ok(());
        }
        let ranks =
            if bulk.is_multicast { Vec::from_iter(lanes_of(blocks as u16 as u32).map(Some)) } else { vec![None] };
        for rank in ranks {
            let moved = |address: u64| rank.map_or(address, |rank| address::in_block(address, rank));
            self.require_one_block([target, barrier].map(moved), lane)?;
            let writing = self.copy_record(
                if update.is_some() { Kind::ReducedIn } else { Kind::CopiedIn },
                moved(barrier),
                lane,
            )?;
            for (address, part) in &to {
                let stretch = self.stretch(Space::Shared, moved(*address), [part.len(), 16], lane, true)?;
                deliver(self, &stretch, part.start, writing);
            }
            self.complete_bytes(moved(barrier), cargo.data.len(), lane, None)?;
        }
        Ok(())
    }

    fn require_one_block(&self, [target, barrier]: [u64; 2], lane: usize) -> Fallible {
        if self.peer_of(target) == self.peer_of(barrier) {
            return Ok(());
        }
        Err(self
            .illegal_copy(lane, "its mbarrier must be in the same block as its target; map both with `mapa`".into()))
    }

    fn plan_bytes(&mut self, bulk: &Bulk, addresses: [u64; 2], bytes: u64, lane: usize) -> Fallible<Plan> {
        let bytes = bytes as u32 as usize;
        if !bytes.is_multiple_of(16) {
            return Err(self.illegal_copy(lane, format!("a bulk copy moves a multiple of 16 bytes, and not {bytes}")));
        }
        // Before any room is made for them.
        self.stretch(bulk.spaces[1], addresses[1], [bytes, 16], lane, false)?;
        let element = bulk.reduction.and_then(|(_, ty)| Some((ty?, false)));
        Ok(Plan {
            cargo: Cargo::of(vec![0; bytes]),
            layouts: addresses.map(|address| vec![(address, 0..bytes)]),
            element,
            rounds_to_tf32: false,
        })
    }

    fn read_map(&mut self, bulk: &Bulk, address: u64, lane: usize) -> Fallible<TensorMap> {
        if matches!(address::space_of(address), Space::Local | Space::Shared) {
            let message =
                "a tensor map must be in global or constant memory, or be a `const __grid_constant__` parameter";
            return Err(self.illegal_copy(lane, message.into()));
        }
        let stretch = self.stretch(Space::Generic, address, [TensorMap::BYTES, 64], lane, false)?;
        self.check_stretch(&stretch, self.own_record(Kind::Read, lane), lane, false);
        let map = TensorMap::from_bytes(&stretch.contents().data.try_into().unwrap_or([0; TensorMap::BYTES]));
        let mode = |is_im2col| if is_im2col { "im2col" } else { "tiled" };
        let problem = match map.check() {
            Err(rule) => format!("its tensor map is not valid, or was never made: {rule}"),
            Ok(()) if (map.rank, map.corners.is_some()) == (bulk.rank, bulk.is_im2col) => return Ok(map),
            Ok(()) => format!(
                "it is {} in {} dimensions, and its map is {} in {}",
                mode(bulk.is_im2col),
                bulk.rank,
                mode(map.corners.is_some()),
                map.rank
            ),
        };
        Err(self.illegal_copy(lane, problem))
    }

    fn plan_box(&mut self, bulk: &Bulk, [target, source]: [u64; 2], numbers: &[u64], lane: usize) -> Fallible<Plan> {
        let loads = bulk.spaces[0] == Space::Shared;
        let (tile, map) = if loads {
            (target, self.read_map(bulk, source, lane)?)
        } else {
            (source, self.read_map(bulk, target, lane)?)
        };
        let corner = Vec::from_iter(numbers[..bulk.rank].iter().map(|&place| i64::from(place as i32)));
        let tap = Vec::from_iter(numbers[bulk.rank..].iter().map(|&offset| i64::from(offset as u16)));
        let (unit, columns, span) = (map.unit(), map.counts()[0], 16 << map.swizzle);
        if corner[0] * unit as i64 % 16 != 0 {
            let message = format!("its box starts at element {} of a row, which is no multiple of 16 bytes", corner[0]);
            return Err(self.illegal_copy(lane, message));
        } else if !loads && corner.iter().any(|&place| place < 0) {
            return Err(
                self.illegal_copy(lane, format!("a store's box cannot start before its tensor, as {corner:?} does"))
            );
        }
        self.stretch(Space::Shared, tile, [16, 128], lane, loads)?;

        let (rows, row_bytes) = (map.rows(&corner, &tap), columns * unit);
        let (mut in_tensor, mut in_tile) = (Layout::new(), Layout::new());
        // Columns are neighbours unless they are interleaved, and each is then a run of its own.
        let (run, step) = if map.interleave == 0 { (columns, 1) } else { (1, map.steps[0].into()) };
        // A store writes whole runs of 16 bytes, even past the end of a row.
        let row_end =
            if loads { map.sizes[0] } else { map.sizes[0].next_multiple_of(16_usize.div_ceil(unit) as u64) } as i64;
        for (row, start) in rows.iter().enumerate().filter_map(|(row, place)| Some((row, map.start_of(place)?))) {
            for column in (0..columns).step_by(run) {
                let first = corner[0] + column as i64 * step;
                let inside = first.max(0)..(first + run as i64).min(row_end);
                if !inside.is_empty() {
                    let at = row * row_bytes + (column + (inside.start - first) as usize) * unit;
                    in_tensor.push((
                        start.wrapping_add(inside.start as u64 * unit as u64),
                        at..at + (inside.end - inside.start) as usize * unit,
                    ));
                }
            }
        }
        let (pitch, offset) =
            (if map.interleave == 0 { row_bytes.max(span) } else { row_bytes }, (tile as u32 & SHARED_OFFSET) as usize);
        for at in (0..rows.len() * row_bytes).step_by(16) {
            let place =
                tile - offset as u64 + swizzled(offset + at / row_bytes * pitch + at % row_bytes, span, 0) as u64;
            match in_tile.last_mut() {
                Some((start, part)) if *start + part.len() as u64 == place => part.end += 16,
                _ => in_tile.push((place, at..at + 16)),
            }
        }
        let data = if map.fill == 0 { [0; 2] } else { [0xf7, 0x7f] }.repeat(rows.len() * row_bytes / 2);
        let layouts = if loads { [in_tile, in_tensor] } else { [in_tensor, in_tile] };
        Ok(Plan {
            cargo: Cargo::of(data),
            layouts,
            element: map.element_type(),
            rounds_to_tf32: loads && map.is_tf32(),
        })
    }

    /// One request, of the sectors that it touches or of a wavefront for each 128 bytes.
    fn count_bulk(&mut self, space: Space, layout: &Layout, direction: Direction) {
        let bytes: usize = layout.iter().map(|(_, part)| part.len()).sum();
        let sectors = |(address, part): &(u64, Range<usize>)| (*address as usize % 32 + part.len()).div_ceil(32);
        let ideal = bytes.div_ceil(if space == Space::Shared { 128 } else { 32 }) as u32;
        let transactions =
            if space == Space::Shared { ideal } else { layout.iter().map(sectors).sum::<usize>() as u32 };
        self.worker.harvest.tally.moved(self.pc, space, direction, Cost { transactions, ideal });
        if space == Space::Global && self.grid.attributes.timing.is_some() {
            let touched = &mut self.worker.harvest.survey.touched[usize::from(direction != Direction::Load)];
            layout
                .iter()
                .for_each(|(address, part)| touched.mark_all(*address..address.saturating_add(part.len() as u64)));
        }
    }

    fn bulk_store_record(&mut self, lane: usize) -> Record {
        let (thread, block) = (self.thread(lane), self.block.order.block());
        let groups = self.block.bulk_groups.entry(thread).or_default();
        groups.unfinished = Some((groups.committed, self.pc));
        Record::new(Kind::CopiedOut, false, block, groups.committed, self.pc).by(thread, 15)
    }

    pub(super) fn commit_bulk(&mut self, mask: Mask) {
        for lane in lanes_of(mask) {
            self.block.bulk_groups.entry(self.thread(lane)).or_default().committed += 1;
        }
    }

    pub(super) fn wait_for_bulk(&mut self, mask: Mask, pending: u32) {
        for thread in lanes_of(mask).map(|lane| 32 * self.warp.index + lane) {
            let Some(groups) = self.block.bulk_groups.get_mut(&thread) else { continue };
            let done = groups.committed.saturating_sub(pending);
            groups.unfinished.take_if(|(group, _)| *group < done);
            self.warp.order.acquire(
                &Record::new(Kind::CopiedOut, false, self.block.order.block(), done, 0).by(thread, 15).all_before(),
            );
        }
    }

    /// `st.async`, or with an update `red.async`.
    pub(super) fn store_async(
        &mut self,
        access: &Access,
        update: Option<&Update>,
        inputs: &[Register],
        mask: Mask,
    ) -> Fallible {
        inputs[..2].iter().for_each(|&input| self.observe(input, mask, "becomes an address"));
        let values: Vec<Lanes<u64>> = inputs.iter().map(|&input| self.frame.registers.get(input)).collect();
        self.count(access, &super::Addresses::new(Space::Shared, values[0]), mask, Direction::Store);
        self.give_up_following(&inputs[2..], mask);
        let (size, bytes) = (access.element.bytes(), access.bytes as usize);
        for lane in lanes_of(mask) {
            let (target, barrier) = (values[0][lane], values[1][lane]);
            let bytes_of = |value: u64| value.to_le_bytes().into_iter().take(size);
            let cargo = Cargo {
                data: values[2..].iter().flat_map(|values| bytes_of(values[lane])).collect(),
                defined: inputs[2..]
                    .iter()
                    .flat_map(|&input| bytes_of(!self.frame.taints.of(input, lane).bits))
                    .collect(),
            };
            let stretch = self.stretch(Space::Shared, target, [bytes; 2], lane, true)?;
            self.require_one_block([target, barrier], lane)?;
            let record =
                self.copy_record(if update.is_some() { Kind::ReducedIn } else { Kind::CopiedIn }, barrier, lane)?;
            self.check_stretch(&stretch, record, lane, false);
            match update {
                Some(update) => {
                    stretch.update(&cargo, 0, size, |old, _| update([old, little_endian(&cargo.data), 0], true))
                }
                None => stretch.write(&cargo, 0),
            }
            let released =
                self.checks().then(|| self.warp.order.released(&mut self.block.order, self.warp.index, 1 << lane));
            self.complete_bytes(barrier, bytes, lane, released.as_ref())?;
        }
        Ok(())
    }
}
