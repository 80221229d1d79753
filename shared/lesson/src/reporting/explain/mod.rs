//! `--explain`: what each source line costs, and a plain sentence on the worst.

mod picture;

use std::collections::{BTreeMap, BTreeSet};

use cuda_emu::{LineCost, SourceLine};

use crate::report::{Explanation, Line, Traffic};
use crate::{emulation, figures};

/// Waste below this share of a rung's traffic, or of its instructions, is not what holds it back.
const NEGLIGIBLE: f64 = 0.05;
/// A multiprocessor issues four warp instructions in the time of one wavefront or sector.
const INSTRUCTIONS_PER_TRANSACTION: f64 = 4.0;
/// A call that touches memory on more lines than this is shown line by line.
const MOST_ACCESSES_IN_A_HELPER: usize = 4;

struct Cost {
    line: Line,
    total: LineCost,
}

#[derive(Clone, Copy)]
enum Waste {
    Sectors,
    Wavefronts,
    ConstantAddresses,
    IdleLanes,
}

impl Waste {
    /// How much of it a line has, in transactions.
    fn on(self, line: &Line) -> f64 {
        let excess = |traffic: Traffic| traffic.transactions.saturating_sub(traffic.ideal) as f64;
        let counts = line.counts;
        match self {
            Self::Sectors => excess(counts.global),
            Self::Wavefronts => excess(counts.shared),
            Self::ConstantAddresses => excess(counts.constant),
            Self::IdleLanes => {
                counts.instructions as f64 * (1.0 - counts.active_lanes / 32.0) / INSTRUCTIONS_PER_TRANSACTION
            }
        }
    }
}

pub(crate) fn explain(lines: &[LineCost]) -> Option<Explanation> {
    let costs = by_source_line(lines);
    let traffic = |line: &Line| (line.counts.global.transactions + line.counts.shared.transactions) as f64;
    let all_traffic: f64 = costs.iter().map(|cost| traffic(&cost.line)).sum();
    let all_instructions: u64 = costs.iter().map(|cost| cost.line.counts.instructions).sum();
    let matters = |waste: Waste, line: &Line| match waste {
        Waste::IdleLanes => waste.on(line) * INSTRUCTIONS_PER_TRANSACTION > NEGLIGIBLE * all_instructions as f64,
        _ => waste.on(line) > NEGLIGIBLE * all_traffic,
    };

    let kinds = [Waste::Sectors, Waste::Wavefronts, Waste::ConstantAddresses, Waste::IdleLanes];
    let wastes = costs
        .iter()
        .flat_map(|cost| kinds.map(|waste| (waste, cost)))
        .filter(|(waste, cost)| matters(*waste, &cost.line));
    let (summary, picture) = match wastes.max_by(|a, b| a.0.on(&a.1.line).total_cmp(&b.0.on(&b.1.line))) {
        Some((waste, cost)) => blame(waste, cost),
        None => busiest(costs.iter().max_by(|a, b| traffic(&a.line).total_cmp(&traffic(&b.line)))?),
    };
    Some(Explanation { lines: costs.into_iter().map(|cost| cost.line).collect(), summary, picture })
}

/// Adds up all that is charged to each line.
fn by_source_line(lines: &[LineCost]) -> Vec<Cost> {
    let mut totals: BTreeMap<(&str, u32), (Option<String>, LineCost)> = BTreeMap::new();
    for cost @ LineCost { location, .. } in lines.iter().filter(|cost| cost.counters.instructions > 0) {
        let (place, text) = match line_to_charge(&location.source, lines) {
            Some(source) => ((emulation::file_name(source), source.line), cuda_emu::source_text(source)),
            None => (("PTX", location.ptx_line), Some(location.ptx_text.clone())),
        };
        totals.entry(place).and_modify(|(_, total)| emulation::add_cost(total, cost)).or_insert((text, cost.clone()));
    }
    let cost = |((file, line), (text, total)): ((&str, u32), (Option<String>, LineCost))| {
        let text = text.unwrap_or_default().trim().to_owned();
        Cost { line: Line { file: file.to_owned(), line, text, counts: emulation::counts(&total.counters) }, total }
    };
    totals.into_iter().map(cost).collect()
}

/// Of a line and those that it was inlined into, the one that a reader would look at. A helper's cost is its caller's
/// doing, unless the header does so much that one line would stand for the whole kernel.
fn line_to_charge<'a>(inlined: &'a [SourceLine], all: &[LineCost]) -> Option<&'a SourceLine> {
    let in_kernel_file = inlined.iter().find(|line| !line.file.ends_with(".cuh"));
    let is_small_call = |caller: &&SourceLine| {
        let accesses = all.iter().filter(|cost| cost.worst_global.is_some() || cost.worst_shared.is_some());
        let inside = accesses.map(|cost| &cost.location.source).filter(|source| source.contains(caller));
        inside.map(|source| &source[0]).collect::<BTreeSet<_>>().len() <= MOST_ACCESSES_IN_A_HELPER
    };
    let is_shared = |name| cuda_kernels_runtime::SHARED_HEADERS.iter().any(|header| header.name == name);
    let outside_shared_headers = || inlined.iter().find(|line| !is_shared(emulation::file_name(line)));
    in_kernel_file.filter(is_small_call).or_else(outside_shared_headers).or(inlined.first())
}

fn blame(waste: Waste, cost: &Cost) -> (String, Option<String>) {
    let Line { file, line, counts, .. } = &cost.line;
    let against_ideal = |traffic: Traffic, what: &str| {
        let (taken, ideal) = (figures::count(traffic.transactions), figures::count(traffic.ideal));
        format!("takes {taken} {what} where {ideal} would do")
    };
    let (cost_text, cause, picture) = match waste {
        Waste::Sectors => (
            against_ideal(counts.global, "sectors of global memory"),
            "Memory moves in whole 32-byte sectors, and the lanes of a warp use only part of each: let neighbouring \
             lanes touch neighbouring, aligned addresses.",
            cost.total.worst_global.as_ref().map(picture::sectors),
        ),
        Waste::Wavefronts => (
            against_ideal(counts.shared, "wavefronts of shared memory"),
            if counts.shared_atomics > 0 {
                "Atomics on one bank take turns, even on one word: spread the lanes over the 32 banks."
            } else {
                "Lanes that want different words of one bank take turns: pad or swizzle to spread them over the banks."
            },
            cost.total.worst_shared.as_ref().map(picture::banks),
        ),
        Waste::ConstantAddresses => (
            against_ideal(counts.constant, "reads of constant memory"),
            "Constant memory serves a warp one address at a time, so it suits only values that all lanes share.",
            None,
        ),
        Waste::IdleLanes => (
            format!("runs with {:.1} of 32 lanes active on average", counts.active_lanes),
            "A warp spends an instruction on its idle lanes too: give its lanes the same branch and enough work.",
            None,
        ),
    };
    (format!("The worst line is {file}:{line}, which {cost_text}. {cause}"), picture)
}

fn busiest(cost: &Cost) -> (String, Option<String>) {
    let Line { file, line, counts, .. } = &cost.line;
    let (count, what, picture) = if counts.global.transactions >= counts.shared.transactions {
        (counts.global.transactions, "sectors of global memory", cost.total.worst_global.as_ref().map(picture::sectors))
    } else {
        (
            counts.shared.transactions,
            "wavefronts of shared memory",
            cost.total.worst_shared.as_ref().map(picture::banks),
        )
    };
    if count == 0 {
        return ("No line touches global or shared memory, or leaves many lanes idle.".to_owned(), None);
    }
    let count = figures::count(count);
    let summary = format!(
        "No line wastes much. The busiest is {file}:{line}, with {count} {what}: only using each value more often, \
         once it is fetched, can bring that down."
    );
    (summary, picture)
}
