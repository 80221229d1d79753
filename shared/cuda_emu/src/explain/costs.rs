//! Charges the emulator's counts to the source lines that a reader would look at, and adds them up.

use std::collections::{BTreeSet, HashMap};

use emulator::{LineCost, SourceLine, WarpAccess};
use serde::{Deserialize, Serialize};

use super::{Counts, Line, picture};
use crate::source_text;

/// A call that touches memory on more lines than this is shown line by line.
const MOST_ACCESSES_IN_A_HELPER: usize = 4;

/// What each source line has cost so far, in order of file and line.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Costs(pub(super) Vec<Cost>);

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Cost {
    pub line: Line,
    pub worst_global: Option<Worst>,
    pub worst_shared: Option<Worst>,
}

/// A line's access that was furthest from the ideal.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Worst {
    excess: u32,
    pub picture: String,
}

impl Costs {
    /// Adds the lines of one or more launches. `name` says what to call a line's file. The files for whose names
    /// `is_library` holds are passed over in favour of their callers.
    pub fn add(&mut self, lines: &[LineCost], name: fn(&SourceLine) -> &str, is_library: impl Fn(&str) -> bool) {
        let accesses = accesses_inside(lines);
        for LineCost { location, counters, worst_global, worst_shared, .. } in lines {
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
            cost.line.counts += Counts::of(counters);
            note_access(&mut cost.worst_global, worst_global.as_ref(), picture::sectors);
            note_access(&mut cost.worst_shared, worst_shared.as_ref(), picture::banks);
        }
    }

    /// Adds what another process counted, with each file called as `rename` says.
    pub(crate) fn merge(&mut self, other: &Self, rename: impl Fn(&str) -> String) {
        for Cost { line, worst_global, worst_shared } in &other.0 {
            let cost = self.entry(&rename(&line.file), line.line, || line.text.clone());
            cost.line.counts += line.counts;
            for (kept, new) in [(&mut cost.worst_global, worst_global), (&mut cost.worst_shared, worst_shared)] {
                if new.as_ref().map(|worst| worst.excess) > kept.as_ref().map(|worst| worst.excess) {
                    kept.clone_from(new);
                }
            }
        }
    }

    pub(crate) fn files(&self) -> BTreeSet<&str> {
        self.0.iter().map(|cost| cost.line.file.as_str()).collect()
    }

    fn entry(&mut self, file: &str, line: u32, text: impl FnOnce() -> String) -> &mut Cost {
        let found = self.0.binary_search_by(|cost| (cost.line.file.as_str(), cost.line.line).cmp(&(file, line)));
        let index = found.unwrap_or_else(|index| {
            let line = Line { file: file.to_owned(), line, text: text().trim().to_owned(), counts: Counts::default() };
            self.0.insert(index, Cost { line, ..Cost::default() });
            index
        });
        &mut self.0[index]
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
