//! Works out what a kernel needs for a launch, from all the functions that it can reach.

use super::function::pack;
use super::{LoadError, Loaded};
use crate::KernelInfo;
use crate::memory::address::MAX_SHARED_VARIABLES;
use crate::program::{Entry, Function, Instruction, Op, Preset, Program, Scope, Space, stack_bytes};
use crate::rules::Level;
use crate::run::Builtin;
use crate::syntax::{self, LaunchBounds};

const MAX_STATIC_SHARED_BYTES: usize = 48 << 10;

pub(super) fn describe(
    program: &Program,
    kernel: usize,
    declared: &syntax::Function,
    level: Level,
    constant_bytes: usize,
) -> Loaded<Entry> {
    let too_much = |what: &str, amount: usize, limit: usize| {
        let message = format!("`{}` has {amount} {what}, and a kernel can have {limit}", declared.name);
        if amount > limit { Err(LoadError::at(declared.line, message)) } else { Ok(()) }
    };
    let functions = reachable(program, kernel);
    let mut is_used = vec![false; program.shared.len()];
    for (_, preset) in functions.iter().flat_map(|function| &function.presets) {
        if let Preset::Shared { index, .. } = preset {
            is_used[*index] = true;
        }
    }
    let used = || program.shared.iter().enumerate().filter(|&(index, _)| is_used[index]);
    let mut shared_offsets = vec![None; is_used.len()];
    let mut static_shared_bytes: usize = 0;
    for (index, variable) in used() {
        if let Some(bytes) = variable.bytes {
            let offset = static_shared_bytes.next_multiple_of(variable.align);
            (shared_offsets[index], static_shared_bytes) = (Some(offset), offset + bytes);
        }
    }
    let dynamic = || used().filter(|(_, variable)| variable.bytes.is_none());
    let dynamic_align = dynamic().fold(16, |align, (_, variable)| variable.align.max(align));
    let dynamic_shared_offset = static_shared_bytes.next_multiple_of(dynamic_align);
    dynamic().for_each(|(index, _)| shared_offsets[index] = Some(dynamic_shared_offset));

    let parameters = pack(&declared.parameters);
    too_much("bytes of static shared memory", static_shared_bytes, MAX_STATIC_SHARED_BYTES)?;
    too_much("shared variables", used().count(), MAX_SHARED_VARIABLES)?;
    too_much("bytes of parameters", parameters.last().map_or(0, |last| last.end), level.parameter_bytes())?;

    let LaunchBounds { max_threads, required_block, max_registers, .. } = declared.bounds;
    let is_unlimited = max_threads.is_none() && required_block.is_none() && max_registers.is_none();
    let info = KernelInfo {
        name: declared.name.into(),
        parameters,
        static_shared_bytes,
        local_bytes: functions.iter().map(|function| stack_bytes(&function.locals[1..])).sum(),
        constant_bytes,
        registers: registers(&functions, declared.bounds),
        max_threads,
        required_block,
        required_cluster: declared.bounds.required_cluster,
        needs_cluster: declared.bounds.needs_cluster,
        max_cluster_blocks: declared.bounds.max_cluster_blocks,
        target: level.target,
    };
    let blocks_communicate = functions.iter().any(|function| {
        function.builtin.is_some_and(Builtin::changes_the_device) || code(program, function).iter().any(communicates)
    });
    let steps = || functions.iter().flat_map(|function| function.code.start as usize..function.code.end as usize);
    let has_device_fence = steps().any(|pc| matches!(program.code[pc].op, Op::Fence(Scope::Device)));
    // Within a launch the system's scope is the device's, so only the text still tells them apart.
    let has_system_scope = steps().any(|pc| {
        matches!(program.code[pc].op, Op::Fence(_) | Op::Atomic(..)) && program.origins[pc].ptx_text.contains(".sys")
    });
    // A fifth is allowed for predicates and counters, which ptxas keeps elsewhere or merges.
    let fewest_registers = if is_unlimited { (program.functions[kernel].carried * 4 / 5).min(255) } else { 0 };
    Ok(Entry {
        info,
        shared_offsets,
        dynamic_shared_offset,
        blocks_communicate,
        handles_structs: points_to_a_struct(declared.name)
            || program.functions.iter().any(|function| function.stores_members),
        has_device_fence,
        has_system_scope,
        fewest_registers,
    })
}

/// Whether a mangled name has a parameter that points to a class. `uchar4` and its kin have no padding.
fn points_to_a_struct(name: &str) -> bool {
    let signature = cpp_demangle::Symbol::new(name).ok().and_then(|symbol| symbol.demangle().ok()).unwrap_or_default();
    let parameters = signature.rsplit_once('(').map_or("", |(_, parameters)| parameters);
    parameters.split(',').filter_map(|parameter| parameter.split_once('*')).any(|(pointee, _)| {
        const PLAIN: [&str; 13] = [
            "void", "bool", "char", "short", "int", "long", "longlong", "float", "double", "signed", "unsigned",
            "const", "volatile",
        ];
        let stem = |word: &str| {
            word.strip_suffix(['1', '2', '3', '4']).map_or(word, |vector| vector.trim_start_matches('u')).to_owned()
        };
        pointee.split_whitespace().any(|word| !word.starts_with("__") && !PLAIN.contains(&stem(word).as_str()))
    })
}

fn code<'p>(program: &'p Program, function: &Function) -> &'p [Instruction] {
    &program.code[function.code.start as usize..function.code.end as usize]
}

fn reachable(program: &Program, kernel: usize) -> Vec<&Function> {
    let mut seen = vec![false; program.functions.len()];
    let (mut found, mut pending) = (Vec::new(), vec![kernel]);
    let mut took_all = false;
    while let Some(index) = pending.pop() {
        let function = &program.functions[index];
        if std::mem::replace(&mut seen[index], true) || (function.is_kernel && index != kernel) {
            continue;
        }
        found.push(function);
        let named = |(_, preset): &(_, Preset)| if let Preset::Function(index) = *preset { Some(index) } else { None };
        pending.extend(function.presets.iter().filter_map(named));
        // A pointer may lead to any function.
        if !took_all && code(program, function).iter().any(|step| matches!(&step.op, Op::Call(call) if call.indirect)) {
            took_all = true;
            pending.extend(0..seen.len());
        }
    }
    found
}

/// Whether the order in which blocks run this instruction can show in a correct kernel's result.
fn communicates(instruction: &Instruction) -> bool {
    let (access, shows) = match &instruction.op {
        Op::Atomic(access, atomic) => (access, !atomic.commutes || !instruction.outputs().is_empty()),
        Op::Load(access) | Op::Store(access) => (access, access.strong.is_some() || access.is_peek),
        _ => return false,
    };
    shows && matches!(access.space, Space::Global | Space::Generic)
}

fn registers(functions: &[&Function], bounds: LaunchBounds) -> u32 {
    let pressure = functions.iter().map(|function| function.pressure).max().unwrap_or(0);
    let threads =
        bounds.max_threads.or(bounds.required_block.and_then(|block| block.into_iter().reduce(u32::saturating_mul)));
    // Without bounds, the estimate stays low enough for 1024 threads: a guess must not refuse a launch that a GPU takes.
    let threads = threads.unwrap_or(1024).clamp(1, 1024).next_multiple_of(128);
    let resident = threads.saturating_mul(bounds.min_blocks.unwrap_or(1).max(1));
    let limit = (65536 / resident / 8 * 8).clamp(16, 255).min(bounds.max_registers.unwrap_or(255).max(16));
    (pressure + 2).clamp(8, limit)
}
