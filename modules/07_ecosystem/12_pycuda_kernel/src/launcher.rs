//! With no GPU, Python runs under `cuda_emu`, whose report gives the row its counts and findings.

use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

use lesson::report::{Explanation, Finding, Row};
use lesson::{Error, Result, Run};
use serde::Deserialize;
use walkthrough::tool::{self, Folder};

const REPORT: &str = "report.json";

#[derive(Default, Deserialize)]
struct Report {
    launches: Vec<Launch>,
    kernels: Vec<Explanation>,
}

#[derive(Deserialize)]
struct Launch {
    findings: Vec<Found>,
    warnings: Vec<Found>,
}

#[derive(Deserialize)]
struct Found {
    kind: String,
    message: String,
    hint: Option<String>,
    sites: Vec<Site>,
}

#[derive(Deserialize)]
struct Site {
    action: String,
    file: Option<String>,
    line: Option<u32>,
    text: Option<String>,
}

/// Python, on the card that the lesson emulates. The launcher is the checkout's, or the one beside this program.
pub fn python(run: &Run, folder: &Folder) -> Result<Command> {
    let beside = env::current_exe().unwrap_or_default().with_file_name("cuda_emu");
    if let Some(cargo) = env::var_os("CARGO").filter(|_| !beside.is_file()) {
        // A failure leaves it missing, which is reported below.
        let _ = Command::new(cargo).args(["build", "-p", "cuda_emu"]).current_dir(env!("CARGO_MANIFEST_DIR")).status();
    }
    let installed =
        env::split_paths(&env::var_os("PATH").unwrap_or_default()).map(|folder| folder.join("cuda_emu")).collect();
    let found = [vec![beside], installed].concat().into_iter().find(|path: &PathBuf| path.is_file());
    let missing = || Error::unavailable("needs the launcher; `cargo build -p cuda_emu` builds it");
    let mut command = Command::new(found.ok_or_else(missing)?);
    command.args(run.device().card.iter().flat_map(|card| ["--card", card]));
    command.arg("--report").arg(folder.path().join(REPORT)).arg("--").arg(tool::python());
    // The emulator's sizes are small on purpose.
    command.env("NUMBA_CUDA_LOW_OCCUPANCY_WARNINGS", "0");
    Ok(command)
}

/// What the emulator saw. It is empty if Python ended before its first launch.
pub fn seen(folder: &Folder) -> Row {
    let text = folder.shorten(&fs::read(folder.path().join(REPORT)).unwrap_or_default());
    let Report { launches, kernels } = serde_json::from_str(&text).unwrap_or_default();
    let mut row = Row::default();
    for line in kernels.iter().flat_map(|kernel| &kernel.lines) {
        *row.counts.get_or_insert_default() += line.counts;
    }
    row.explain = kernels.into_iter().next_back();
    row.findings = launches.iter().flat_map(|launch| &launch.findings).map(describe).collect();
    row.warnings = launches.iter().flat_map(|launch| &launch.warnings).map(describe).collect();
    row
}

fn describe(Found { kind, message, hint, sites }: &Found) -> Finding {
    let mut finding = Finding::default();
    (finding.kind, finding.text) = (kind.clone(), format!("{kind}: {message}"));
    for Site { action, file, line, text } in sites {
        let Some((file, line)) = file.as_ref().zip(*line) else { continue };
        finding.lines.push(format!("{file}:{line}"));
        finding.text += &format!("\n  {file}:{line}: {action}\n    {}", text.as_deref().unwrap_or_default().trim());
    }
    finding.text.extend(hint.iter().map(|hint| format!("\n  hint: {hint}")));
    finding
}
