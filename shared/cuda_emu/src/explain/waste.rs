//! What a line spends for nothing: sectors, wavefronts, reads of constant memory, or lanes.

use super::costs::Cost;
use super::{Line, Traffic, figures};

/// Waste below this share of a kernel's traffic, or of its instructions, is not what holds it back.
const NEGLIGIBLE: f64 = 0.05;
/// A multiprocessor issues four warp instructions in the time of one wavefront or sector.
const INSTRUCTIONS_PER_TRANSACTION: f64 = 4.0;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Waste {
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
            // A request for single bytes that straddles two sectors wants wider loads, and not another order.
            Self::Sectors if counts.global.transactions <= 2 * counts.global.requests => 0.0,
            Self::Sectors => excess(counts.global),
            Self::Wavefronts => excess(counts.shared),
            Self::ConstantAddresses => excess(counts.constant),
            Self::IdleLanes => {
                counts.instructions as f64 * (1.0 - counts.active_lanes / 32.0) / INSTRUCTIONS_PER_TRANSACTION
            }
        }
    }

    /// Whether it is at least a third of what the line takes.
    pub fn is_most_of(self, line: &Line) -> bool {
        let whole = match self {
            Self::Sectors => line.counts.global.transactions as f64,
            Self::Wavefronts => line.counts.shared.transactions as f64,
            Self::ConstantAddresses => line.counts.constant.transactions as f64,
            Self::IdleLanes => line.counts.instructions as f64 / INSTRUCTIONS_PER_TRANSACTION,
        };
        3.0 * self.on(line) > whole
    }

    /// The largest that is not negligible. Scattered atomics are seldom a matter of coalescing, so they are left out.
    pub fn worst(costs: &[Cost]) -> Option<(Self, &Cost)> {
        let all_traffic: u64 =
            costs.iter().map(|cost| cost.line.counts.global.transactions + cost.line.counts.shared.transactions).sum();
        let all_instructions: u64 = costs.iter().map(|cost| cost.line.counts.instructions).sum();
        let matters = |waste: Self, line: &Line| match waste {
            Self::IdleLanes => waste.on(line) * INSTRUCTIONS_PER_TRANSACTION > NEGLIGIBLE * all_instructions as f64,
            Self::Sectors if line.counts.global_atomics > 0 => false,
            _ => waste.on(line) > NEGLIGIBLE * all_traffic as f64,
        };
        let kinds = [Self::Sectors, Self::Wavefronts, Self::ConstantAddresses, Self::IdleLanes];
        let wastes = costs.iter().flat_map(|cost| kinds.map(|waste| (waste, cost)));
        wastes
            .filter(|(waste, cost)| matters(*waste, &cost.line))
            .max_by(|a, b| a.0.on(&a.1.line).total_cmp(&b.0.on(&b.1.line)))
    }

    /// Which lane touches what.
    pub fn picture(self, cost: &Cost) -> Option<String> {
        let access = match self {
            Self::Sectors => cost.worst_global.as_ref(),
            Self::Wavefronts => cost.worst_shared.as_ref(),
            Self::ConstantAddresses | Self::IdleLanes => None,
        };
        access.map(|worst| worst.picture.clone())
    }

    /// What it comes to on this line, and what to try.
    pub fn blame(self, cost: &Cost) -> String {
        let Line { file, line, counts, .. } = &cost.line;
        let against_ideal = |traffic: Traffic, what: &str| {
            let (taken, ideal) = (figures::count(traffic.transactions), figures::count(traffic.ideal));
            format!("takes {taken} {what} where {ideal} would do")
        };
        let (cost_text, cause) = match self {
            Self::Sectors => (
                against_ideal(counts.global, "sectors of global memory"),
                "Memory moves in whole 32-byte sectors, and the lanes of a warp use only part of each. Coalesce it: let neighbouring \
             lanes touch neighbouring, aligned addresses.",
            ),
            Self::Wavefronts => (
                against_ideal(counts.shared, "wavefronts of shared memory"),
                if counts.shared_atomics > 0 {
                    "Atomics on one bank take turns, even on one word: spread the lanes over the 32 banks."
                } else {
                    "Bank conflicts: lanes that want different words of one bank take turns, so pad or swizzle to spread them over the banks."
                },
            ),
            Self::ConstantAddresses => (
                against_ideal(counts.constant, "reads of constant memory"),
                "Constant memory serves a warp one address at a time, so it suits only values that all lanes share.",
            ),
            Self::IdleLanes => (
                format!("runs with {:.1} of 32 lanes active on average", counts.active_lanes),
                "Divergence: a warp spends an instruction on its idle lanes too, so give its lanes the same branch and enough work.",
            ),
        };
        format!("The worst line is {file}:{line}, which {cost_text}. {cause}")
    }
}
