//! What the emulator saw during a rung, in the report's terms.

use std::path::Path;

use cuda_emu::explain::{Costs, Explanation};
use cuda_emu::{Counters, LineCost, Profile, SourceLine, Timed};

use crate::console::LONGEST_PRINTED;
use crate::report::Finding;

/// The launches of one rung, added up.
#[derive(Default)]
pub(crate) struct Observed {
    pub counters: Counters,
    /// For each launch.
    lines: Vec<Vec<LineCost>>,
    pub findings: Vec<Finding>,
    pub warnings: Vec<Finding>,
    pub printed: String,
    pub launches: Vec<crate::run::Launch>,
    /// One for each launch, unless one has none or the host took part.
    pub profiles: Option<Vec<Profile>>,
    pub grids: Vec<crate::report::Grid>,
}

impl Observed {
    /// The launches since the last call.
    pub fn take() -> Self {
        let mut observed = Self::default();
        let (records, has_copied) = (cuda_emu::take_launches(), cuda_emu::take_host_copies());
        observed.launches = records.iter().filter(|record| record.launches > 0).map(Into::into).collect();
        observed.grids = crate::run::grids(&records);
        let profiles = records.iter().filter(|record| record.launches > 0).map(|record| record.outcome.profile.clone());
        observed.profiles = profiles.collect::<Option<_>>().filter(|_| !has_copied);
        for cuda_emu::LaunchRecord { outcome, launches, .. } in records {
            observed.counters += outcome.counters;
            observed.lines.extend((launches > 0).then_some(outcome.lines));
            if observed.printed.len() < LONGEST_PRINTED {
                observed.printed += &outcome.printed;
            }
            add_new(&mut observed.findings, &outcome.findings);
            add_new(&mut observed.warnings, &outcome.warnings);
        }
        observed
    }

    pub fn explain(&self, timed: Option<&Timed>) -> Option<Explanation> {
        let is_shared = |name: &str| cuda_kernels_runtime::SHARED_HEADERS.iter().any(|header| header.name == name);
        let mut costs = Costs::default();
        let mut launches = self.lines.clone();
        launches
            .iter_mut()
            .zip(timed.iter().flat_map(|timed| &timed.parts))
            .for_each(|(lines, part)| weigh(lines, part));
        costs.add(&launches.concat(), file_name, is_shared);
        if let Some((timed, profiles @ [first, ..])) = timed.zip(self.profiles.as_deref()) {
            costs.add_estimate(timed, profiles.iter().map(|profile| profile.launches).sum(), first.card);
        }
        costs.explain()
    }
}

/// Launches grow unlike each other towards the estimated size, so each one's lines share out its estimated `limits`.
fn weigh(lines: &mut [LineCost], limits: &[f64]) {
    for (bound, ms) in limits.iter().enumerate() {
        let total: f64 = lines.iter().map(|line| line.demand[bound] as f64).sum();
        lines.iter_mut().for_each(|line| line.demand[bound] = (line.demand[bound] as f64 / total * ms * 1e12) as u64);
    }
}

fn add_new(known: &mut Vec<Finding>, found: &[cuda_emu::Finding]) {
    for finding in found.iter().map(describe) {
        if !known.iter().any(|known| (&known.kind, &known.lines) == (&finding.kind, &finding.lines)) {
            known.push(finding);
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
fn file_name(line: &SourceLine) -> &str {
    Path::new(&line.file).file_name().and_then(|name| name.to_str()).unwrap_or(&line.file)
}
