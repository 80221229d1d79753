//! The file that `--report` writes.

use std::fs::{File, Permissions};
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use emulator::{Finding, Site};
use serde_json::{Value, json};
use tempfile::NamedTempFile;

use super::Failure;
use super::kernels::Tally;
use crate::explain::Estimate;
use crate::{LaunchRecord, source_text};

pub(super) fn to_json(record: &LaunchRecord) -> Value {
    let counters = &record.outcome.counters;
    let mut launch = json!({
        "kernel": record.kernel,
        "grid": record.grid,
        "block": record.block,
        "dynamic_shared_bytes": record.dynamic_shared_bytes,
        "instructions": counters.instructions,
        "active_lanes": counters.active_lanes,
        "findings": record.outcome.findings.iter().map(finding_to_json).collect::<Value>(),
        "warnings": record.outcome.warnings.iter().map(finding_to_json).collect::<Value>(),
    });
    if let Some(profile) = &record.outcome.profile {
        let estimate = Estimate::of(&emulator::Estimate::of([profile]), profile.card);
        (launch["estimated_ms"], launch["bound"]) = (estimate.estimated_ms.into(), estimate.bound.into());
        (launch["calibrated"], launch["limits"]) = (estimate.calibrated.into(), json!(estimate.limits));
    }
    for (access, unit, traffic) in [
        ("global_load", "sectors", counters.global_load),
        ("global_store", "sectors", counters.global_store),
        ("global_atomic", "sectors", counters.global_atomic),
        ("shared_load", "wavefronts", counters.shared_load),
        ("shared_store", "wavefronts", counters.shared_store),
        ("shared_atomic", "wavefronts", counters.shared_atomic),
        ("constant_load", "addresses", counters.constant_load),
    ] {
        launch[format!("{access}_requests")] = traffic.requests.into();
        launch[format!("{access}_{unit}")] = traffic.transactions.into();
        launch[format!("{access}_ideal_{unit}")] = traffic.ideal.into();
    }
    launch
}

fn finding_to_json(finding: &Finding) -> Value {
    let site_to_json = |site: &Site| {
        let source = site.location.source.first();
        json!({
            "action": site.action,
            "file": source.map(|source| &source.file),
            "line": source.map(|source| source.line),
            "text": source.and_then(source_text),
            "ptx_line": site.location.ptx_line,
            "block": site.is_one_thread.then_some(site.block),
            "thread": site.is_one_thread.then_some(site.thread),
        })
    };
    json!({
        "kind": finding.kind.to_string(),
        "fatal": finding.fatal,
        "message": finding.message,
        "hint": finding.hint,
        "sites": finding.sites.iter().map(site_to_json).collect::<Value>(),
    })
}

/// Where the report goes. A regular file appears whole or not at all.
pub(super) struct ReportFile(PathBuf);

impl ReportFile {
    /// Fails now, and not after a long run, if the file cannot be written.
    pub fn prepare(path: &Path) -> Result<Self, Failure> {
        // Through a link, the file to replace is the one that it leads to.
        let report = Self(path.canonicalize().unwrap_or_else(|_| path.to_owned()));
        let trial = match (path.is_dir() || path.file_name().is_none(), report.is_device()) {
            (true, _) => Err(io::ErrorKind::IsADirectory.into()),
            (_, true) => Ok(()),
            _ => report.draft().map(drop),
        };
        trial.map_err(|error| report.failure(&error))?;
        Ok(report)
    }

    pub fn write(&self, launches: impl Iterator<Item = io::Result<Vec<u8>>>, kernels: &[Tally]) -> Result<(), Failure> {
        let written = if self.is_device() {
            File::create(&self.0).and_then(|device| write_json(&device, launches, kernels))
        } else {
            self.draft().and_then(|draft| {
                write_json(draft.as_file(), launches, kernels)?;
                Ok(draft.persist(&self.0).map(drop)?)
            })
        };
        written.map_err(|error| self.failure(&error))
    }

    /// A pipe or a terminal, such as /dev/stdout, is written to and never replaced.
    fn is_device(&self) -> bool {
        self.0.exists() && !self.0.is_file()
    }

    fn draft(&self) -> io::Result<NamedTempFile> {
        let folder = self.0.parent().unwrap_or(Path::new("."));
        tempfile::Builder::new().permissions(Permissions::from_mode(0o666)).tempfile_in(folder)
    }

    fn failure(&self, error: &io::Error) -> Failure {
        Failure::usage(format!("cannot write the report {}: {}", self.0.display(), error.kind()))
    }
}

fn write_json(file: &File, launches: impl Iterator<Item = io::Result<Vec<u8>>>, kernels: &[Tally]) -> io::Result<()> {
    let mut out = BufWriter::new(file);
    out.write_all(br#"{"format": 1, "launches": "#)?;
    write_list(&mut out, launches)?;
    out.write_all(br#", "kernels": "#)?;
    write_list(&mut out, kernels.iter().map(|kernel| Ok(kernel.to_json().to_string().into_bytes())))?;
    out.write_all(b"}\n")?;
    out.flush()
}

/// An item a line.
fn write_list(out: &mut impl Write, items: impl Iterator<Item = io::Result<Vec<u8>>>) -> io::Result<()> {
    out.write_all(b"[")?;
    for (index, item) in items.enumerate() {
        out.write_all(if index == 0 { b"\n" } else { b",\n" })?;
        out.write_all(&item?)?;
    }
    out.write_all(b"\n]")
}
