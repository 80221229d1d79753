//! `--explain`: what each source line costs, and a plain sentence on the worst.

mod picture;

use std::collections::BTreeMap;

use cuda_emu::{Counters, LineCost, WarpAccess};

use crate::report::{Explanation, Line, Traffic};
use crate::{emulation, figures, rung};

/// Waste below this share of a rung's traffic, or of its instructions, is not what holds it back.
const NEGLIGIBLE: f64 = 0.05;
/// A multiprocessor issues four warp instructions in the time of one wavefront or sector.
const INSTRUCTIONS_PER_TRANSACTION: f64 = 4.0;

#[derive(Default)]
struct Cost {
    line: Line,
    counters: Counters,
    worst_global: Option<WarpAccess>,
    worst_shared: Option<WarpAccess>,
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

/// Adds up the launches, and the places that a line was inlined into.
fn by_source_line(lines: &[LineCost]) -> Vec<Cost> {
    let mut costs: BTreeMap<(String, u32), Cost> = BTreeMap::new();
    for LineCost { location, counters, worst_global, worst_shared, .. } in lines {
        // A shared helper's cost is its caller's doing.
        let own = location.source.iter().find(|line| !rung::is_shared_header(emulation::file_name(line)));
        let (file, line, text) = match own.or(location.source.first()) {
            Some(source) => (emulation::file_name(source), source.line, cuda_emu::source_text(source)),
            None => ("PTX", location.ptx_line, Some(location.ptx_text.clone())),
        };
        let cost = costs.entry((file.to_owned(), line)).or_default();
        cost.counters += *counters;
        let text = text.unwrap_or_default().trim().to_owned();
        cost.line = Line { file: file.to_owned(), line, text, counts: emulation::counts(&cost.counters) };
        for (kept, access) in [(&mut cost.worst_global, worst_global), (&mut cost.worst_shared, worst_shared)] {
            let excess = |access: &WarpAccess| access.transactions.saturating_sub(access.ideal);
            if access.as_ref().map(excess) > kept.as_ref().map(excess) {
                kept.clone_from(access);
            }
        }
    }
    costs.into_values().filter(|cost| cost.counters.instructions > 0).collect()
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
            cost.worst_global.as_ref().map(picture::sectors),
        ),
        Waste::Wavefronts => (
            against_ideal(counts.shared, "wavefronts of shared memory"),
            if counts.shared_atomics > 0 {
                "Atomics on one bank take turns, even on one word: spread the lanes over the 32 banks."
            } else {
                "Lanes that want different words of one bank take turns: pad or swizzle to spread them over the 32 banks."
            },
            cost.worst_shared.as_ref().map(picture::banks),
        ),
        Waste::ConstantAddresses => (
            against_ideal(counts.constant, "reads of constant memory"),
            "Constant memory serves a warp one address at a time, so it suits only values that all lanes share.",
            None,
        ),
        Waste::IdleLanes => (
            format!("runs with {:.1} of 32 lanes active on average", counts.active_lanes),
            "A warp spends an instruction on its idle lanes too: give the lanes of a warp the same branch and enough work.",
            None,
        ),
    };
    (format!("The worst line is {file}:{line}, which {cost_text}. {cause}"), picture)
}

fn busiest(cost: &Cost) -> (String, Option<String>) {
    let Line { file, line, counts, .. } = &cost.line;
    let (count, what, picture) = if counts.global.transactions >= counts.shared.transactions {
        (counts.global.transactions, "sectors of global memory", cost.worst_global.as_ref().map(picture::sectors))
    } else {
        (counts.shared.transactions, "wavefronts of shared memory", cost.worst_shared.as_ref().map(picture::banks))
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
