//! `--explain`, for lessons and the launcher: what each source line costs, and a plain sentence on the worst.

mod costs;
mod counts;
pub mod figures;
mod picture;
pub mod table;

use serde::{Deserialize, Serialize};

pub use costs::Costs;
use costs::{Cost, Worst};
pub use counts::{Counts, Traffic};

/// Waste below this share of a kernel's traffic, or of its instructions, is not what holds it back.
const NEGLIGIBLE: f64 = 0.05;
/// A multiprocessor issues four warp instructions in the time of one wavefront or sector.
const INSTRUCTIONS_PER_TRANSACTION: f64 = 4.0;

/// What `--explain` says of a rung or a kernel.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Explanation {
    /// Every source line that ran, in order.
    pub lines: Vec<Line>,
    /// A plain sentence on the worst line.
    pub summary: String,
    /// Which lane touches which sector or bank on that line, drawn in text.
    pub picture: Option<String>,
}

/// What one source line cost, with all that was inlined into it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Line {
    /// The file's name.
    pub file: String,
    /// Counted from 1.
    pub line: u32,
    /// The line's text.
    pub text: String,
    /// Its counts.
    pub counts: Counts,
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

impl Costs {
    /// `None` if no line ran.
    pub fn explain(&self) -> Option<Explanation> {
        let costs = &self.0;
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
        Some(Explanation { lines: costs.iter().map(|cost| cost.line.clone()).collect(), summary, picture })
    }
}

fn picture_of(access: &Option<Worst>) -> Option<String> {
    access.as_ref().map(|worst| worst.picture.clone())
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
            picture_of(&cost.worst_global),
        ),
        Waste::Wavefronts => (
            against_ideal(counts.shared, "wavefronts of shared memory"),
            if counts.shared_atomics > 0 {
                "Atomics on one bank take turns, even on one word: spread the lanes over the 32 banks."
            } else {
                "Lanes that want different words of one bank take turns: pad or swizzle to spread them over the banks."
            },
            picture_of(&cost.worst_shared),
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
        (counts.global.transactions, "sectors of global memory", picture_of(&cost.worst_global))
    } else {
        (counts.shared.transactions, "wavefronts of shared memory", picture_of(&cost.worst_shared))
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
