//! Lets registers that are never live together share a slot. PTX uses a new register for nearly every value, and
//! without this a warp's registers would not fit the host's cache.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use crate::lanes::{RESERVED_SLOTS, Register};
use crate::program::{Function, Instruction, Place};

/// The instructions over which a register must keep its value.
#[derive(Clone, Copy)]
struct Life {
    first: usize,
    last: usize,
    wide: bool,
    /// Whether it is set and used up within one run of straight code, so that no loop carries it around.
    brief: bool,
}

pub(super) fn assign_slots(code: &mut [Instruction], function: &mut Function, register_count: u32) {
    let mut lives = lives(code, register_count);
    let mut slots = vec![0; lives.len()];
    let mut slot_count = RESERVED_SLOTS;
    let mut new_slot = |wide: bool| {
        slot_count += 1 + u32::from(wide);
        slot_count - 1 - u32::from(wide)
    };

    // Presets and parameters are set before the code starts, and results are read after it ends.
    let places = function.parameters.iter_mut().chain(&mut function.results);
    let in_places =
        places.filter_map(|place| if let Place::Register(register) = place { Some(register) } else { None });
    for register in function.presets.iter_mut().map(|(register, _)| register).chain(in_places) {
        let index = register.slot as usize;
        (lives[index], slots[index]) = (None, new_slot(register.wide));
        register.slot = slots[index];
    }

    let mut by_start: Vec<_> = lives.iter().enumerate().filter_map(|(index, life)| Some((index, (*life)?))).collect();
    by_start.sort_by_key(|(_, life)| life.first);
    let mut free: [Vec<u32>; 2] = Default::default();
    let mut taken: BinaryHeap<Reverse<(usize, u32, bool)>> = BinaryHeap::new();
    let mut live = 0;
    for (index, life) in by_start {
        while let Some(&Reverse((_, slot, wide))) = taken.peek().filter(|Reverse((last, ..))| *last < life.first) {
            taken.pop();
            free[usize::from(wide)].push(slot);
            live -= 1 + u32::from(wide);
        }
        slots[index] = free[usize::from(life.wide)].pop().unwrap_or_else(|| new_slot(life.wide));
        taken.push(Reverse((life.last, slots[index], life.wide)));
        live += 1 + u32::from(life.wide);
        function.pressure = function.pressure.max(live);
    }
    function.slots = slot_count;

    for instruction in code {
        let guard = instruction.guard.as_mut().map(|guard| &mut guard.register);
        instruction
            .registers
            .iter_mut()
            .chain(guard)
            .for_each(|register| register.slot = slots[register.slot as usize]);
    }
}

fn lives(code: &mut [Instruction], register_count: u32) -> Vec<Option<Life>> {
    let mut is_entered = vec![false; code.len()];
    let mut loops = Vec::new();
    for (pc, instruction) in code.iter_mut().enumerate() {
        for target in instruction.op.targets().iter().map(|&target| target as usize) {
            is_entered[target] = true;
            loops.extend((target <= pc).then_some((target, pc)));
        }
    }

    let mut lives: Vec<Option<Life>> = vec![None; register_count as usize];
    let mut straight_from = 0;
    for (pc, instruction) in code.iter().enumerate() {
        if is_entered[pc] {
            straight_from = pc;
        }
        let mut mention = |Register { slot, wide }, overwrites: bool| {
            let life = lives[slot as usize].get_or_insert(Life { first: pc, last: pc, wide, brief: overwrites });
            life.last = pc;
            life.brief &= life.first >= straight_from;
        };
        instruction.guard.iter().for_each(|guard| mention(guard.register, false));
        instruction.inputs().iter().for_each(|&input| mention(input, false));
        instruction.outputs().iter().for_each(|&output| mention(output, instruction.guard.is_none()));
    }

    // Any other register may be live all the way round each loop that it touches.
    loops.sort_unstable();
    loops.dedup_by(|later, earlier| {
        let overlaps = later.0 <= earlier.1;
        earlier.1 = if overlaps { earlier.1.max(later.1) } else { earlier.1 };
        overlaps
    });
    let loop_around = |pc| loops.get(loops.partition_point(|&(_, end)| end < pc)).filter(|&&(start, _)| start <= pc);
    for life in lives.iter_mut().flatten().filter(|life| !life.brief) {
        life.first = loop_around(life.first).map_or(life.first, |&(start, _)| start);
        life.last = loop_around(life.last).map_or(life.last, |&(_, end)| end);
    }
    lives
}
