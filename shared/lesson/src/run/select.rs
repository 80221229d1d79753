//! Starts a row: decides whether it runs, and readies its kernel or library.

use cuda_emu::Card;
use toolkit::{Target, Toolkit};

use super::debug_build::Replacement;
use super::{OpenRow, Run, launches};
use crate::report::{Row, Status};
use crate::{Error, ErrorKind, FindingKind, Kernel, Result, Rung, Step, kernel, progress, signature};

/// Set to 1, it makes a compiler's warning fail the rung, and has rungs for other hardware compiled all the same.
pub(crate) const STRICT_VARIABLE: &str = "CUDA_KERNELS_DENY_WARNINGS";

impl Run {
    /// Starts a rung's row and compiles its file, or the user's. `None` means that it is not to run: `--only` names
    /// another, or this device lacks the hardware.
    pub fn rung(&mut self, rung: Rung) -> Result<Option<Kernel>> {
        let context = self.stream.context().clone();
        let unmet_need = rung.program().unmet_need(kernel::compute_capability(&context)?);
        let replacement = self.state.replacement.clone().filter(|_| self.is_chosen(rung.name()));
        if let (Some(source), Some(_), None) = (&replacement, &self.state.survey, &unmet_need) {
            signature::check_replacement(&kernel::toolkit_for(&context)?, &rung, source)?;
        }
        if !self.start(rung.name(), rung.is_baseline(), replacement.is_some(), rung.file().text)? {
            return Ok(None);
        }
        let strict = std::env::var_os(STRICT_VARIABLE).is_some_and(|value| value == "1");
        if let Some(reason) = unmet_need {
            if strict {
                let target = Target::Gpu {
                    compute_capability: rung.program().least_capability(),
                    driver_version: kernel::driver_version()?,
                };
                deny_warnings(
                    &Toolkit::for_target(target)?
                        .compile(&rung.program().source(replacement.as_ref()).flag("-Xptxas=--warn-on-spills"))?
                        .log,
                )?;
            }
            let runs_it =
                |card: &&Card| rung.program().unmet_need((card.capability / 10, card.capability % 10)).is_none();
            let way_out = Card::ALL.iter().find(runs_it).map(|card| format!("; --card {card} emulates it"));
            self.finish_without_running(Status::Skipped, reason + &way_out.unwrap_or_default());
            return Ok(None);
        }

        let kernel = if replacement.is_some() {
            kernel::load(&rung, replacement.as_ref(), &context)
        } else {
            rung.load(&context)
        }?;
        if let Some(open) = self.open.as_mut().filter(|open| open.replaced) {
            let source = rung.program().source(replacement.as_ref());
            open.replacement = Some(Replacement { source, function: kernel.cu_function() as usize });
        }
        if strict {
            deny_warnings(kernel.warnings())?;
        } else if !kernel.warnings().is_empty() {
            self.note(kernel.warnings());
        }
        Ok(Some(kernel))
    }

    /// Starts a step's row and loads its libraries. `false` means that it is not to run: `--only` names another, or
    /// what it needs is absent.
    pub fn step(&mut self, step: Step) -> Result<bool> {
        let replaced = self.state.replacement.is_some() && self.is_chosen(step.name);
        if replaced && step.file.is_none() {
            return Err(Error::input(format!("`{}` has no kernel file for --kernel to replace", step.name)));
        } else if !self.start(step.name, step.baseline, replaced, "")? {
            return Ok(false);
        }
        self.open.iter_mut().for_each(|open| open.file = step.file);
        let toolkit = kernel::toolkit_for(self.stream.context())?;
        let loaded = match step.beyond_the_emulator(&toolkit).filter(|_| !self.on_gpu()) {
            Some(reason) => Err(Error::unavailable(reason)),
            None => step.load(&toolkit),
        };
        match loaded {
            Ok(library) => self.host_library = library,
            Err(error) if error.kind() == ErrorKind::Unavailable => {
                self.finish_without_running(Status::Skipped, error.to_string())
            }
            // A lesson's own C++ that this machine's nvcc rejects is no fault of the user's input.
            Err(error) => self.finish_without_running(Status::Fail, error.to_string()),
        }
        Ok(self.open.is_some())
    }

    /// A function of the file that the open step was [built from](Step::built_from).
    ///
    /// # Safety
    /// `F` must be the `extern "C" fn` type that matches the function's declaration.
    pub unsafe fn symbol<F: Copy>(&self, name: &str) -> Result<F> {
        // SAFETY: the caller vouches for the type, and the library is never unloaded.
        let found = self.host_library.and_then(|library| unsafe { library.get::<F>(name) }.ok());
        found.map(|symbol| *symbol).ok_or_else(|| Error::failure(format!("the step's C++ has no function `{name}`")))
    }

    /// Gives a rung a skipped row without compiling it, for a size at which it would not compile.
    pub fn skip_rung(&mut self, rung: Rung, reason: impl Into<String>) -> Result<()> {
        if self.start(rung.name(), rung.is_baseline(), false, "")? {
            self.skip(reason);
        }
        Ok(())
    }

    /// Finishes the open row as skipped, such as when its rung does not take this size.
    pub fn skip(&mut self, reason: impl Into<String>) {
        self.finish_without_running(Status::Skipped, reason.into());
    }

    /// Records the error that ended the lesson's function against the open row. Gives it back if no row is to blame.
    pub(crate) fn blame_open_row(&mut self, error: Error) -> Result<()> {
        let status = match error.kind() {
            _ if self.open.is_none() => return Err(error),
            ErrorKind::Input => return Err(error),
            ErrorKind::Failure => Status::Fail,
            ErrorKind::Unavailable => Status::Skipped,
        };
        self.finish_without_running(status, error.to_string());
        Ok(())
    }

    pub(crate) fn no_row_is_open(&self) -> Result<()> {
        self.open.as_ref().map_or(Ok(()), |row| {
            Err(Error::failure(format!("the lesson started `{}` and never checked it", row.name)))
        })
    }

    /// Takes this case's row out of the report if it has passed, so that it can be started again.
    pub(crate) fn take_passed_row(&mut self, name: &str) -> Option<Row> {
        let (case, rows) = (&self.state.case_name, &mut self.state.report.results);
        let at = rows.iter().position(|row| row.case == *case && row.rung == name && row.status == Status::Pass)?;
        Some(rows.remove(at))
    }

    fn is_chosen(&self, name: &str) -> bool {
        self.state.only.as_deref() == Some(name)
    }

    /// Opens the row, if it is to run.
    pub(crate) fn start(
        &mut self,
        name: &'static str,
        baseline: bool,
        replaced: bool,
        source: &'static str,
    ) -> Result<bool> {
        self.no_row_is_open()?;
        if let Some(names) = &mut self.state.survey {
            names.push(name);
            return Ok(false);
        }
        // One rung's time means little without the baseline's, but the emulator has no times to compare.
        let has_no_peer = self.state.solve.is_some() && self.rows().is_empty();
        let wanted = self.state.only.is_none() || self.is_chosen(name) || (baseline && self.on_gpu() && !has_no_peer);
        let is_swept = self.state.swept.is_none_or(|rows| rows.contains(&name)) || self.is_chosen(name);
        if wanted && is_swept && self.rows().iter().all(|row| row.rung != name) {
            progress::begin(format!("{} {name}", self.state.case_name));
            self.open = Some(OpenRow {
                name,
                baseline,
                replaced,
                has_slow_host_code: false,
                replacement: None,
                source,
                file: None,
            });
            // Each endless loop takes seconds to be sure of, and the first has said all that there is to say.
            let was_endless =
                |row: &Row| row.findings.iter().any(|finding| finding.kind == FindingKind::EndlessLoop.to_string());
            if replaced && self.state.report.results.iter().any(|row| row.rung == name && was_endless(row)) {
                self.finish_without_running(Status::Skipped, "an earlier case never ended".into());
            } else {
                // Already now, because a lesson may launch its rung while it sets the row up.
                self.remember_inputs()?;
            }
        }
        Ok(self.open.is_some())
    }

    /// On a GPU a step's inputs are left alone: the relay does not see the copies that NVIDIA's libraries make, and some of
    /// those work in place.
    pub(super) fn remember_inputs(&mut self) -> Result<()> {
        if self.on_gpu() && self.source().is_empty() { Ok(()) } else { self.inputs.remember() }
    }

    /// The text of the open row's own file.
    pub(super) fn source(&self) -> &'static str {
        self.open.as_ref().map_or("", |open| open.source)
    }

    pub(super) fn finish_without_running(&mut self, status: Status, reason: String) {
        self.finish(Row { status, reason: Some(reason), ..Row::default() });
    }

    /// Closes the open row with these results.
    pub(crate) fn finish(&mut self, mut row: Row) {
        let launches = std::mem::take(&mut self.launches);
        self.inputs.forget();
        if let Some(OpenRow { name, baseline, replaced, source, .. }) = self.open.take() {
            let shows_launches = replaced && row.status == Status::Fail && !launches.is_empty();
            if let Some(reason) = row.reason.as_mut().filter(|_| shows_launches) {
                *reason += &format!("\n{}", launches::describe(&launches, source, !self.on_gpu()));
            }
            self.state.report.results.push(Row {
                case: self.state.case_name.clone(),
                rung: name.to_owned(),
                baseline,
                ..row
            });
        }
    }
}

fn deny_warnings(log: &str) -> Result<()> {
    if log.is_empty() { Ok(()) } else { Err(Error::failure(format!("the compiler warned:\n{log}"))) }
}
