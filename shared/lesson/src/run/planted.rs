//! Rungs with a bug planted in them, which pass when the emulator catches it.

use std::process::{Command, Stdio};

use super::Run;
use super::trial::{OnOutputs, Trial};
use crate::report::{Report, Row, Status};
use crate::{Error, FindingKind, Outputs, Result, figures};

impl Run {
    /// Finishes the open row of a kernel that has a bug on purpose. The row passes if the emulator finds a bug of this
    /// kind, and the finding becomes a note.
    ///
    /// Such a kernel could hang a GPU, so it never runs on one: there the lesson starts itself again, on the emulator,
    /// for this row. With `--kernel` the user's file is taken for an attempt at a fix, and is checked like any rung.
    pub fn expect_finding<O: Outputs, R, E: Into<Error>>(
        &mut self,
        kind: FindingKind,
        outputs: &mut O,
        launch: impl FnMut(O::Buffers<'_>) -> Result<R, E>,
    ) -> Result<()> {
        self.catch(kind, &mut OnOutputs { outputs, launch })
    }

    fn catch(&mut self, kind: FindingKind, trial: &mut dyn Trial) -> Result<()> {
        let Some(open) = self.open.as_ref().filter(|open| !open.replaced) else { return self.check(trial, true) };
        let row = if self.on_gpu() {
            self.run_in_another_process(open.name)?
        } else {
            judge(kind, self.try_out(trial, false)?)
        };
        if row.status == Status::Pass {
            let texts: Vec<&str> = row.findings.iter().map(|finding| finding.text.as_str()).collect();
            self.note(format!("The emulator caught the planted bug:\n{}", texts.join("\n")));
        }
        self.finish(row);
        Ok(())
    }

    /// A process has one driver, so the emulator needs a process of its own.
    fn run_in_another_process(&self, rung: &str) -> Result<Row> {
        let state = &self.state;
        let only = if state.operation.is_empty() { rung.to_owned() } else { format!("{}/{rung}", state.operation) };
        let size = state.case.as_ref().map(|case| figures::size(&case.size)).unwrap_or_default();
        let arguments = [
            "--device",
            "emulator",
            "--json",
            "--only",
            &only,
            "--size",
            &size,
            "--seed",
            &state.options.seed.to_string(),
        ];
        let output = std::env::current_exe()
            .and_then(|program| Command::new(program).args(arguments).stdin(Stdio::null()).output())
            .map_err(|error| Error::failure(format!("cannot start the lesson on the emulator: {error}")))?;
        let row =
            serde_json::from_slice::<Report>(&output.stdout).ok().and_then(|report| report.results.into_iter().next());
        let no_row = || Error::failure(format!("on the emulator: {}", String::from_utf8_lossy(&output.stderr).trim()));
        Ok(Row { counts: None, ..row.ok_or_else(no_row)? })
    }
}

fn judge(kind: FindingKind, row: Row) -> Row {
    if row.findings.iter().any(|finding| finding.kind == kind.to_string()) {
        return Row { status: Status::Pass, reason: None, error: None, ..row };
    }
    let instead = row.reason.as_ref().map(|reason| format!("\n{reason}")).unwrap_or_default();
    Row {
        status: Status::Fail,
        reason: Some(format!("the planted bug ({kind}) was not caught{instead}")),
        error: None,
        ..row
    }
}
