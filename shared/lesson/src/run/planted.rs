//! Rungs with a bug planted in them, which pass when it is caught.

use std::process::{Command, Stdio};

use super::trial::{OnOutputs, Trial};
use super::{Run, State};
use crate::report::{Report, Row, Status};
use crate::{Error, FindingKind, Outputs, Result, figures, kernel, restart};

/// Set to 1, it lets the planted bug that `--only` names run on the GPU, to be hunted with NVIDIA's tools.
const ON_GPU_VARIABLE: &str = "CUDA_KERNELS_BUGS_ON_GPU";

impl Run {
    /// Finishes the open row of a kernel that has a bug on purpose. The row passes if the emulator finds a bug of this
    /// kind, and the finding becomes a note.
    ///
    /// A GPU might not notice the bug, or might hang, so there the lesson starts itself again on the emulator for this
    /// row. `CUDA_KERNELS_BUGS_ON_GPU=1` with `--only` runs it on the GPU after all, unless it is of a kind that hangs.
    /// With `--kernel` the user's file is taken for an attempt at a fix, and passes only if it is clean.
    pub fn expect_finding<O: Outputs, R, E: Into<Error>>(
        &mut self,
        kind: FindingKind,
        outputs: &mut O,
        launch: impl FnMut(O::Buffers<'_>) -> Result<R, E>,
    ) -> Result<()> {
        self.catch(kind, &mut OnOutputs { outputs, launch })
    }

    /// Finishes the open row of a kernel whose arithmetic fails on this data, on purpose. The row passes if the check
    /// finds wrong elements and nothing else, and they become a note. With `--kernel` the user's file is taken for an
    /// attempt at a fix, and passes only if it is right.
    pub fn expect_wrong_result<O: Outputs, R, E: Into<Error>>(
        &mut self,
        outputs: &mut O,
        launch: impl FnMut(O::Buffers<'_>) -> Result<R, E>,
    ) -> Result<()> {
        let trial = &mut OnOutputs { outputs, launch };
        if self.open.as_ref().is_none_or(|open| open.replaced) {
            return self.check(trial, true);
        }
        let row = self.try_out(trial, false)?;
        let (status, reason) = match &row.reason {
            Some(reason) if row.findings.is_empty() && reason.contains(", expected ") => {
                self.note(format!("It is wrong here, as it is meant to be:\n{reason}"));
                (Status::Pass, None)
            }
            Some(reason) => (Status::Fail, Some(reason.clone())),
            None => (Status::Fail, Some("it is meant to be wrong here, and the check did not catch it".into())),
        };
        self.finish(Row { status, reason, error: None, counts: None, ..row });
        Ok(())
    }

    fn catch(&mut self, kind: FindingKind, trial: &mut dyn Trial) -> Result<()> {
        let asked_for =
            self.state.only.is_some() && std::env::var_os(ON_GPU_VARIABLE).is_some_and(|value| value == "1");
        let could_hang = matches!(kind, FindingKind::Deadlock | FindingKind::EndlessLoop);
        let row = match &self.open {
            _ if self.on_gpu() && asked_for && !could_hang => return self.check(trial, false),
            Some(open) if self.on_gpu() => self.run_in_another_process(open.name, open.replaced)?,
            Some(open) if !open.replaced => judge(kind, self.try_out(trial, false)?),
            _ => return self.check(trial, true),
        };
        if row.status == Status::Pass && !row.findings.is_empty() {
            let texts: Vec<&str> = row.findings.iter().map(|finding| finding.text.as_str()).collect();
            self.note(format!("The emulator caught the planted bug:\n{}", texts.join("\n")));
        }
        self.finish(row);
        Ok(())
    }

    /// A process has one driver, so the emulator needs a process of its own.
    fn run_in_another_process(&self, rung: &str, replaced: bool) -> Result<Row> {
        let State { options, operation, case, .. } = &self.state;
        let cannot_start = |error| Error::failure(format!("cannot start the lesson on the emulator: {error}"));
        let only = if operation.is_empty() { rung.to_owned() } else { format!("{operation}/{rung}") };
        let size = case.as_ref().map(|case| figures::size(&case.size)).unwrap_or_default();

        let mut lesson = Command::new(std::env::current_exe().map_err(cannot_start)?);
        lesson.args(["--device", "emulator", "--json", "--only", &only, "--size", &size]);
        if kernel::compute_capability(self.stream.context())? >= (9, 0) {
            lesson.args(["--card", "h100"]);
        }
        lesson.arg(format!("--seed={}", options.seed));
        if let Some(file) = options.kernel.as_ref().filter(|_| replaced) {
            lesson.arg("--kernel").arg(file);
        }
        restart::hide_from(&mut lesson);
        let output = lesson.stdin(Stdio::null()).output().map_err(cannot_start)?;
        let rows = serde_json::from_slice::<Report>(&output.stdout).map(|report| report.results).unwrap_or_default();
        let no_row = || Error::failure(format!("on the emulator: {}", String::from_utf8_lossy(&output.stderr).trim()));
        Ok(Row { counts: None, ..rows.into_iter().next().ok_or_else(no_row)? })
    }
}

fn judge(kind: FindingKind, row: Row) -> Row {
    if row.findings.iter().any(|finding| finding.kind == kind.to_string()) {
        return Row { status: Status::Pass, reason: None, error: None, counts: None, ..row };
    }
    let instead = row.reason.as_ref().map(|reason| format!("\n{reason}")).unwrap_or_default();
    Row {
        status: Status::Fail,
        reason: Some(format!("the planted bug ({kind}) was not caught{instead}")),
        error: None,
        ..row
    }
}
