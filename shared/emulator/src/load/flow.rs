//! Follows a function's registers through its code, before they are given slots, for what the checks need to know.

use std::collections::{HashMap, HashSet};
use std::ops::RangeInclusive;

use super::atomics::Sums;
use crate::lanes::Register;
use crate::program::{Function, Instruction, Op, Place, Preset, Semantics, Space};

/// How many instructions are followed back from a stored value.
const MAX_STEPS: usize = 64;

pub(super) fn analyse(code: &mut [Instruction], function: &mut Function, register_count: u32) {
    let loops = loops(code);
    let mut writers = vec![Vec::new(); register_count as usize];
    for (pc, instruction) in code.iter().enumerate() {
        instruction.outputs().iter().for_each(|output| writers[output.slot as usize].push(pc));
    }
    classify_volatile_loads(code, function, &loops, &writers);
    mark_updates(code, function, &writers);
    mark_loads_that_end_loops(code, &loops, &writers);
    function.stores_members = stores_members(code, function);
    function.carried = loops.iter().map(|body| carried(&code[body.clone()])).max().unwrap_or(0);
    let unwritten = read_before_written(code, function, register_count);
    function.presets.extend(unwritten.into_iter().map(|register| (register, Preset::Undefined)));
}

fn loops(code: &mut [Instruction]) -> Vec<RangeInclusive<usize>> {
    let mut loops = Vec::new();
    for (pc, instruction) in code.iter_mut().enumerate() {
        loops.extend(instruction.op.targets().iter().map(|&to| to as usize..=pc).filter(|body| !body.is_empty()));
    }
    loops
}

fn reads(instruction: &Instruction) -> impl Iterator<Item = Register> {
    instruction.inputs().iter().copied().chain(guard(instruction))
}

fn in_registers(places: &[Place]) -> impl Iterator<Item = Register> {
    places.iter().filter_map(|place| if let Place::Register(register) = place { Some(*register) } else { None })
}

/// The registers that some path reads before it writes them. One pass is enough: each instruction comes after all that
/// lead to it, other than round a loop, and going round only writes more.
fn read_before_written(code: &mut [Instruction], function: &Function, register_count: u32) -> Vec<Register> {
    let place = |register: Register| (register.slot as usize / 64, 1u64 << (register.slot % 64));
    let add = |set: &mut [u64], register| set[place(register).0] |= place(register).1;
    let intersect = |set: &mut [u64], other: &[u64]| set.iter_mut().zip(other).for_each(|(a, b)| *a &= b);
    let mut written = vec![0; register_count.div_ceil(64) as usize];
    let given = function.presets.iter().map(|&(register, _)| register).chain(in_registers(&function.parameters));
    given.for_each(|register| add(&mut written, register));

    let mut at_targets: HashMap<usize, Vec<u64>> = HashMap::new();
    let mut found = Vec::new();
    for (pc, instruction) in code.iter_mut().enumerate() {
        at_targets.remove(&pc).inspect(|other| intersect(&mut written, other));
        found.extend(reads(instruction).filter(|&register| written[place(register).0] & place(register).1 == 0));
        for &target in instruction.op.targets().iter().filter(|&&target| target as usize > pc) {
            intersect(at_targets.entry(target as usize).or_insert_with(|| written.clone()), &written);
        }
        match instruction.guard {
            Some(_) => {}
            None if instruction.op.leaves() => written.fill(u64::MAX),
            None => instruction.outputs().iter().for_each(|&output| add(&mut written, output)),
        }
    }
    // A result has its slot already.
    found.retain(|&register| in_registers(&function.results).all(|result| result != register));
    found.sort_unstable_by_key(|register| register.slot);
    found.dedup();
    found
}

/// The 32-bit values that each round of a loop changes and hands to the next. No compiler can do without them.
fn carried(body: &[Instruction]) -> u32 {
    let (mut written, mut handed_in) = (HashSet::new(), HashSet::new());
    for instruction in body {
        handed_in.extend(instruction.inputs().iter().filter(|&input| !written.contains(input)).copied());
        written.extend(instruction.outputs().iter().copied());
    }
    handed_in.intersection(&written).map(|register| 1 + u32::from(register.wide)).sum()
}

/// The loads whose values go into `registers`, as far as `steps` instructions back.
fn feeding_loads(
    code: &[Instruction],
    writers: &[Vec<usize>],
    registers: impl Iterator<Item = Register>,
    steps: usize,
) -> HashSet<usize> {
    let (mut pending, mut seen): (Vec<_>, HashSet<usize>) = (registers.collect(), HashSet::new());
    while let Some(register) = pending.pop().filter(|_| seen.len() < steps) {
        for &pc in &writers[register.slot as usize] {
            if seen.insert(pc) && matches!(code[pc].op, Op::Compute(..) | Op::Collective(_)) {
                pending.extend(code[pc].inputs());
            }
        }
    }
    seen.retain(|&pc| matches!(code[pc].op, Op::Load(_)));
    seen
}

fn guard(instruction: &Instruction) -> Option<Register> {
    instruction.guard.map(|guard| guard.register)
}

/// The predicates by which lanes leave the loop `body`.
fn exit_tests(code: &[Instruction], body: &RangeInclusive<usize>) -> impl Iterator<Item = Register> {
    let is_exit = |&pc: &usize| match code[pc].op {
        Op::Branch(target) => pc == *body.end() || !body.contains(&(target as usize)),
        ref op => op.leaves(),
    };
    body.clone().filter(is_exit).filter_map(|pc| guard(&code[pc]))
}

fn mark_loads_that_end_loops(code: &mut [Instruction], loops: &[RangeInclusive<usize>], writers: &[Vec<usize>]) {
    for body in loops {
        for pc in feeding_loads(code, writers, exit_tests(code, body), MAX_STEPS) {
            if let Op::Load(access) = &mut code[pc].op {
                access.may_end_loop |= body.contains(&pc);
            }
        }
    }
}

/// Whether stores of elements of different sizes go into one 8-byte word.
fn stores_members(code: &[Instruction], function: &Function) -> bool {
    let (sums, mut sizes) = (Sums::new(code, &function.presets), HashMap::new());
    code.iter().any(|instruction| {
        let Op::Store(access) = &instruction.op else { return false };
        let (registers, variables, offset) = sums.terms(instruction.inputs()[0], access.offset);
        *sizes.entry((registers, variables, offset / 8)).or_insert(access.element.bytes()) != access.element.bytes()
    })
}

/// Tells the volatile loads that wait on a flag, or look at one, from those that fetch data.
fn classify_volatile_loads(
    code: &mut [Instruction],
    function: &Function,
    loops: &[RangeInclusive<usize>],
    writers: &[Vec<usize>],
) {
    let is_volatile = |op: &Op| matches!(op, Op::Load(access) if access.semantics == Semantics::Volatile);
    let volatile: Vec<usize> = (0..code.len()).filter(|&pc| is_volatile(&code[pc].op)).collect();
    if volatile.is_empty() {
        return;
    }
    let feeding = |registers: Vec<Register>| feeding_loads(code, writers, registers.into_iter(), usize::MAX);
    let mut polled = HashSet::new();
    for body in loops.iter().filter(|body| volatile.iter().any(|pc| body.contains(pc))) {
        let loads = feeding(exit_tests(code, body).collect());
        polled.extend(loads.into_iter().filter(|pc| body.contains(pc) && volatile.contains(pc)));
    }
    let (mut handed_on, mut stored): (Vec<_>, _) = (in_registers(&function.results).collect(), Vec::new());
    for instruction in code.iter() {
        match &instruction.op {
            Op::Store(access) if access.semantics == Semantics::Volatile => stored.extend(&instruction.inputs()[1..]),
            Op::Store(access) if access.space != Space::Global => handed_on.extend(&instruction.inputs()[1..]),
            Op::Call(_) => handed_on.extend(instruction.inputs()),
            _ => {}
        }
    }
    let [handed_on, stored, tested] = [handed_on, stored, code.iter().filter_map(guard).collect()].map(feeding);
    for pc in volatile {
        let Op::Load(access) = &mut code[pc].op else { continue };
        // A value that is handed on may be waited for elsewhere, and a compiler peels the first round off a wait.
        if polled.contains(&pc) || handed_on.contains(&pc) || (tested.contains(&pc) && !polled.is_empty()) {
            access.semantics = Semantics::Plain;
        } else if tested.contains(&pc) && !stored.contains(&pc) {
            access.semantics = Semantics::Tested;
        }
    }
}

/// Marks the load and the store of each `*place += x`. One that mixes the elements of a shared array is a step of a
/// scan or a sort, whose threads are meant to take turns.
fn mark_updates(code: &mut [Instruction], function: &Function, writers: &[Vec<usize>]) {
    let sums = Sums::new(code, &function.presets);
    let address = |instruction: &Instruction| match &instruction.op {
        Op::Load(access) | Op::Store(access) => Some(sums.terms(instruction.inputs()[0], access.offset)),
        _ => None,
    };
    let mut updates = Vec::new();
    for (pc, store) in code.iter().enumerate().filter(|(_, instruction)| matches!(instruction.op, Op::Store(_))) {
        let loads = feeding_loads(code, writers, store.inputs()[1..].iter().copied(), MAX_STEPS);
        let Some(place) = address(store).filter(|_| !loads.is_empty()) else { continue };
        let (own, others): (Vec<_>, Vec<_>) =
            loads.iter().partition(|&&pc| address(&code[pc]).as_ref() == Some(&place));
        let (indices, arrays, _) = &place;
        let in_same_array = |&pc: &usize| address(&code[pc]).is_some_and(|(_, other, _)| other == *arrays);
        if !own.is_empty() && (indices.is_empty() || arrays.is_empty() || !others.iter().any(in_same_array)) {
            updates.extend(own.into_iter().chain([pc]));
        }
    }
    for pc in updates {
        if let Op::Load(access) | Op::Store(access) = &mut code[pc].op {
            access.is_update = true;
        }
    }
}
