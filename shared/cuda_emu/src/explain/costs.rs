//! Charges the emulator's counts to the source lines that a reader would look at, and adds them up.

use std::collections::{BTreeSet, HashMap};

use emulator::{Bound, Card, LineCost, SourceLine, WarpAccess};
use serde::{Deserialize, Serialize};

use super::estimate::Times;
use super::{Counts, Line, picture};
use crate::source_text;

/// A call that touches memory on more lines than this is shown line by line.
const MOST_ACCESSES_IN_A_HELPER: usize = 4;

/// What each source line has cost so far, in order of file and line.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Costs {
    pub(super) lines: Vec<Cost>,
    pub(super) times: Option<Times>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Cost {
    pub line: Line,
    /// How much it asks of each bound.
    pub demand: [u64; Bound::ALL.len()],
    pub worst_global: Option<Worst>,
    pub worst_shared: Option<Worst>,
}

/// A line's access that was furthest from the ideal.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Worst {
    excess: u32,
    pub picture: String,
}

impl Cost {
    fn add(&mut self, counts: Counts, demand: &[u64]) {
        self.line.counts += counts;
        self.demand.iter_mut().zip(demand).for_each(|(sum, more)| *sum = sum.saturating_add(*more));
    }
}

impl Costs {
    /// Adds the lines of one or more launches. `name` says what to call a line's file. The files for whose names
    /// `is_library` holds are passed over in favour of their callers.
    pub fn add(&mut self, lines: &[LineCost], name: fn(&SourceLine) -> &str, is_library: impl Fn(&str) -> bool) {
        let accesses = accesses_inside(lines);
        for LineCost { location, counters, worst_global, worst_shared, demand, .. } in lines {
            if counters.instructions == 0 {
                continue;
            }
            // A helper's cost is its caller's doing, unless the header does so much that one line would stand for
            // the whole kernel. What pip has installed, such as Triton's `tl.max`, counts as a header.
            let inlined = &location.source;
            let is_small_call = |caller: &&SourceLine| {
                accesses.get(caller).is_none_or(|inside| inside.len() <= MOST_ACCESSES_IN_A_HELPER)
            };
            let in_kernel_file =
                inlined.iter().find(|line| !line.file.ends_with(".cuh") && !line.file.contains("-packages/"));
            let outside_libraries = || inlined.iter().find(|line| !is_library(name(line)));
            let cost = match in_kernel_file.filter(is_small_call).or_else(outside_libraries).or(inlined.first()) {
                Some(source) => self.entry(name(source), source.line, || source_text(source).unwrap_or_default()),
                None => self.entry("PTX", location.ptx_line, || location.ptx_text.clone()),
            };
            cost.add(Counts::of(counters), demand);
            note_access(&mut cost.worst_global, worst_global.as_ref(), picture::sectors);
            note_access(&mut cost.worst_shared, worst_shared.as_ref(), picture::banks);
        }
    }

    /// Adds the estimate for those launches.
    #[doc(hidden)]
    pub fn add_estimate(&mut self, estimate: &emulator::Estimate, launches: u64, card: &Card) {
        self.add_times(&Times::new(estimate, launches, card));
    }

    fn add_times(&mut self, times: &Times) {
        match &mut self.times {
            Some(total) => total.add(times),
            none => *none = Some(times.clone()),
        }
    }

    /// Adds what another process counted, with each file called as `rename` says.
    pub(crate) fn merge(&mut self, other: &Self, rename: impl Fn(&str) -> String) {
        other.times.iter().for_each(|times| self.add_times(times));
        for Cost { line, demand, worst_global, worst_shared } in &other.lines {
            let cost = self.entry(&rename(&line.file), line.line, || line.text.clone());
            cost.add(line.counts, demand);
            for (kept, new) in [(&mut cost.worst_global, worst_global), (&mut cost.worst_shared, worst_shared)] {
                if new.as_ref().map(|worst| worst.excess) > kept.as_ref().map(|worst| worst.excess) {
                    kept.clone_from(new);
                }
            }
        }
    }

    pub(crate) fn files(&self) -> BTreeSet<&str> {
        self.lines.iter().map(|cost| cost.line.file.as_str()).collect()
    }

    fn entry(&mut self, file: &str, line: u32, text: impl FnOnce() -> String) -> &mut Cost {
        let found = self.lines.binary_search_by(|cost| (cost.line.file.as_str(), cost.line.line).cmp(&(file, line)));
        let index = found.unwrap_or_else(|index| {
            let line = Line { file: file.to_owned(), line, text: text().trim().to_owned(), counts: Counts::default() };
            self.lines.insert(index, Cost { line, ..Cost::default() });
            index
        });
        &mut self.lines[index]
    }
}

/// For each line, the lines that touch memory on its behalf.
fn accesses_inside(lines: &[LineCost]) -> HashMap<&SourceLine, BTreeSet<&SourceLine>> {
    let mut inside: HashMap<_, BTreeSet<_>> = HashMap::new();
    for cost in lines.iter().filter(|cost| cost.worst_global.is_some() || cost.worst_shared.is_some()) {
        for caller in &cost.location.source {
            inside.entry(caller).or_default().insert(&cost.location.source[0]);
        }
    }
    inside
}

fn note_access(kept: &mut Option<Worst>, access: Option<&WarpAccess>, draw: fn(&WarpAccess) -> String) {
    let Some(access) = access else { return };
    let excess = access.transactions.saturating_sub(access.ideal);
    if kept.as_ref().is_none_or(|kept| excess > kept.excess) {
        *kept = Some(Worst { excess, picture: draw(access) });
    }
}
