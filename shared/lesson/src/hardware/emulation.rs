//! What the emulator saw during a rung, in the report's terms.

use std::path::Path;

use cuda_emu::{Counters, LineCost, SourceLine, WarpAccess};

use crate::console::LONGEST_PRINTED;
use crate::report::{Counts, Finding, Traffic};

/// The launches of one rung, added up.
#[derive(Default)]
pub(crate) struct Observed {
    pub counters: Counters,
    pub lines: Vec<LineCost>,
    pub findings: Vec<Finding>,
    pub printed: String,
    pub launches: Vec<crate::run::Launch>,
}

impl Observed {
    /// The launches since the last call.
    pub fn take() -> Self {
        let mut observed = Self::default();
        let records = cuda_emu::take_launches();
        observed.launches = records.iter().map(Into::into).collect();
        for cuda_emu::LaunchRecord { outcome, .. } in records {
            observed.counters += outcome.counters;
            outcome.lines.into_iter().for_each(|line| observed.add_line(line));
            if observed.printed.len() < LONGEST_PRINTED {
                observed.printed += &outcome.printed;
            }
            for finding in outcome.findings.iter().map(describe) {
                if !observed.findings.iter().any(|known| (&known.kind, &known.lines) == (&finding.kind, &finding.lines))
                {
                    observed.findings.push(finding);
                }
            }
        }
        observed
    }

    fn add_line(&mut self, line: LineCost) {
        match self.lines.iter_mut().find(|known| known.location == line.location) {
            Some(known) => add_cost(known, &line),
            None => self.lines.push(line),
        }
    }
}

/// Adds up the counts, and keeps the accesses that are furthest from the ideal.
pub(crate) fn add_cost(total: &mut LineCost, more: &LineCost) {
    total.counters += more.counters;
    let excess = |access: &WarpAccess| access.transactions.saturating_sub(access.ideal);
    for (kept, other) in [(&mut total.worst_global, &more.worst_global), (&mut total.worst_shared, &more.worst_shared)]
    {
        if other.as_ref().map(excess) > kept.as_ref().map(excess) {
            kept.clone_from(other);
        }
    }
}

fn describe(finding: &cuda_emu::Finding) -> Finding {
    let mut text = cuda_emu::render(finding);
    let mut lines = Vec::new();
    for line in finding.sites.iter().flat_map(|site| &site.location.source) {
        let place = format!("{}:{}", file_name(line), line.line);
        text = text.replace(&line.to_string(), &place);
        if !lines.contains(&place) {
            lines.push(place);
        }
    }
    Finding { kind: finding.kind.to_string(), lines, text: text.trim_end().to_owned() }
}

/// The compiler puts the working folder before an embedded file's name, where no such file is.
pub(crate) fn file_name(line: &SourceLine) -> &str {
    Path::new(&line.file).file_name().and_then(|name| name.to_str()).unwrap_or(&line.file)
}

pub(crate) fn counts(counters: &Counters) -> Counts {
    let total = |kinds: &[cuda_emu::Traffic]| Traffic {
        requests: kinds.iter().map(|kind| kind.requests).sum(),
        transactions: kinds.iter().map(|kind| kind.transactions).sum(),
        ideal: kinds.iter().map(|kind| kind.ideal).sum(),
    };
    Counts {
        instructions: counters.instructions,
        active_lanes: counters.active_lanes as f64 / counters.instructions.max(1) as f64,
        global: total(&[counters.global_load, counters.global_store, counters.global_atomic]),
        shared: total(&[counters.shared_load, counters.shared_store, counters.shared_atomic]),
        constant: total(&[counters.constant_load]),
        global_atomics: counters.global_atomic.requests,
        shared_atomics: counters.shared_atomic.requests,
    }
}
