//! The launches that ran, kept until someone takes them.

use emulator::{Finding, Outcome, WarpAccess};

/// Launches kept one by one. Later ones are added into their kernel's last record.
const SEPARATE_RECORDS: usize = 1024;
/// Captured `printf` that one merged record keeps. A GPU's buffer overflows too.
const PRINTED_BYTES: usize = 8 << 20;

/// A kernel launch, and what came of it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct LaunchRecord {
    /// The kernel's name in the PTX.
    pub kernel: String,
    /// Blocks in x, y and z.
    pub grid: [u32; 3],
    /// Threads of a block in x, y and z.
    pub block: [u32; 3],
    /// Shared memory asked for at the launch.
    pub dynamic_shared_bytes: usize,
    /// The bytes of each argument.
    pub arguments: Vec<Vec<u8>>,
    /// How many launches this stands for: 1, until 1024 records lie untaken. From then on a launch is added into its
    /// kernel's last record, so totals and findings stay complete while memory stays bounded.
    /// It is 0 in a record that only carries a finding outside any launch, such as a race between two copies.
    pub launches: u64,
    /// Findings, counters, costs by line, and captured `printf`.
    pub outcome: Outcome,
}

impl LaunchRecord {
    /// The kernel's name as C++ spells it, without its parameters.
    pub fn name(&self) -> String {
        emulator::demangle(&self.kernel)
    }
}

/// Adds `record` to `records`.
pub(crate) fn keep(records: &mut Vec<LaunchRecord>, record: LaunchRecord) {
    let full = records.len() >= SEPARATE_RECORDS;
    match records.iter_mut().rev().take_while(|_| full).find(|kept| kept.kernel == record.kernel) {
        Some(kept) => {
            kept.launches += record.launches;
            merge(&mut kept.outcome, record.outcome);
        }
        None => records.push(record),
    }
}

fn merge(kept: &mut Outcome, new: Outcome) {
    kept.counters += new.counters;
    kept.profile.iter_mut().for_each(|profile| profile.launches += 1);
    if kept.printed.len() < PRINTED_BYTES {
        kept.printed += &new.printed;
    }
    for (kept, new) in [(&mut kept.findings, new.findings), (&mut kept.warnings, new.warnings)] {
        for finding in new {
            if !kept.iter().any(|known| is_same_bug(known, &finding)) {
                kept.push(finding);
            }
        }
    }
    for line in new.lines {
        let Some(known) = kept.lines.iter_mut().find(|known| known.location == line.location) else {
            kept.lines.push(line);
            continue;
        };
        known.counters += line.counters;
        keep_worse(&mut known.worst_global, line.worst_global);
        keep_worse(&mut known.worst_shared, line.worst_shared);
    }
}

fn keep_worse(kept: &mut Option<WarpAccess>, new: Option<WarpAccess>) {
    let excess = |access: &WarpAccess| access.transactions.saturating_sub(access.ideal);
    if new.as_ref().map(excess) > kept.as_ref().map(excess) {
        *kept = new;
    }
}

/// Whether two findings differ only in the threads and addresses that met the bug.
pub(crate) fn is_same_bug(a: &Finding, b: &Finding) -> bool {
    (a.kind, &a.kernel) == (b.kind, &b.kernel)
        && a.sites.iter().map(|site| &site.location).eq(b.sites.iter().map(|site| &site.location))
}
