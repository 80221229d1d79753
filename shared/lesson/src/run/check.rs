//! Finishes a row: launches the rung, checks it, and times or counts it.

use std::collections::HashMap;

use cuda_emu::relay;

use super::trial::{OnOutputs, OnPrinted, OnSlots, OnState, Trial};
use super::{Run, Saved, launches};
use crate::emulation::Observed;
use crate::hardware::turns::Turn;
use crate::output::POISONS;
use crate::pytorch::Server;
use crate::report::{Row, Status, Work};
use crate::timing::{self, Times};
use crate::{Error, ErrorKind, Expected, Outputs, PyTorch, Result, Step, console};

impl Run {
    /// Finishes the open row: poisons `outputs`, calls `launch`, and checks every element. On a GPU it then times
    /// further calls, so `launch` must do all that the result needs, and nothing else.
    ///
    /// A wrong result fails the row and is not an error, so the later rungs still run.
    pub fn check_and_time<O: Outputs, R, E: Into<Error>>(
        &mut self,
        outputs: &mut O,
        launch: impl FnMut(O::Buffers<'_>) -> Result<R, E>,
    ) -> Result<()> {
        self.check(&mut OnOutputs { outputs, launch }, true)
    }

    /// As [`check_and_time`](Self::check_and_time), with a `further` array that only this row has.
    #[doc(hidden)]
    pub fn check_and_time_with(
        &mut self,
        outputs: &mut impl Outputs,
        further: &mut impl Outputs,
        launch: impl FnMut() -> Result<()>,
    ) -> Result<()> {
        let slots = outputs.slots().into_iter().chain(further.slots()).collect();
        self.check(&mut OnSlots { slots, launch }, true)
    }

    /// As [`check_and_time`](Self::check_and_time), for results that the lesson keeps and judges itself: pinned or
    /// managed memory, or factors that are only right together. `reset` runs before each launch, untimed, and must
    /// wipe the last result. `verify` returns the error to report, or an [`Error::failure`].
    pub fn check_and_time_by<S>(
        &mut self,
        state: &mut S,
        mut reset: impl FnMut(&mut S) -> Result<()>,
        mut launch: impl FnMut(&mut S) -> Result<()>,
        mut verify: impl FnMut(&mut S) -> Result<f64>,
    ) -> Result<()> {
        self.check(&mut OnState { state, reset: &mut reset, launch: &mut launch, verify: &mut verify }, true)
    }

    /// Finishes the open row of a kernel whose result is what it prints. It runs once, untimed.
    pub fn check_printed<R, E: Into<Error>>(
        &mut self,
        mut launch: impl FnMut() -> Result<R, E>,
        mut verify: impl FnMut(&str) -> Result<()>,
    ) -> Result<()> {
        self.check(
            &mut OnPrinted { launch: &mut || launch().map(drop).map_err(Into::into), verify: &mut verify },
            false,
        )
    }

    /// Adds a baseline called `copy`: a device copy that moves as many bytes as the [`work`](Self::work) does. That is
    /// the ceiling for a kernel which only streams through memory.
    pub fn copy_baseline(&mut self) -> Result<()> {
        if !self.step(Step::new("copy").baseline())? {
            return Ok(());
        } else if !self.on_gpu() {
            self.skip("needs a GPU: a copy is only there to be timed");
            return Ok(());
        }
        let bytes = self.work.as_ref().ok_or_else(|| Error::failure("the lesson did not state its work"))?.bytes;
        let len = (bytes as usize).div_ceil(2 * size_of::<u32>());
        let (stream, values) = (self.stream(), self.input::<u32>("copy", [len])?);
        let source = stream.clone_htod(&values)?;
        let mut copy = self.output("copy", [len], Expected::exact(values))?;
        let own_work = self.work.replace(Work::bytes(2 * source.num_bytes()));
        let result = self.check_and_time(&mut copy, |copy| stream.memcpy_dtod(&source, copy));
        self.work = own_work;
        result
    }

    /// Adds a baseline that PyTorch runs. What it returns is checked against the references of `outputs`, in order.
    /// The row is skipped, with the reason, on the emulator or without PyTorch.
    pub fn pytorch_baseline(&mut self, peer: PyTorch, outputs: &mut impl Outputs) -> Result<()> {
        self.run_in_pytorch(Step::new(peer.name).baseline(), peer, outputs)
    }

    /// The same for a row that is no baseline.
    #[doc(hidden)]
    pub fn pytorch_step(&mut self, peer: PyTorch, outputs: &mut impl Outputs) -> Result<()> {
        self.run_in_pytorch(Step::new(peer.name), peer, outputs)
    }

    fn run_in_pytorch(&mut self, step: Step, peer: PyTorch, outputs: &mut impl Outputs) -> Result<()> {
        if !self.step(step)? {
            return Ok(());
        } else if !self.on_gpu() {
            self.skip("needs PyTorch and a GPU");
            return Ok(());
        }
        let server = self.pytorch.get_or_insert_with(Server::start).as_mut().map_err(|error| error.clone());
        match server.and_then(|server| peer.measure(server, &outputs.slots())) {
            Ok((times, error)) => {
                let mut row =
                    Row { status: Status::Pass, error: Some(error), work: self.work.clone(), ..Row::default() };
                set_times(&mut row, &times);
                self.finish(row);
                Ok(())
            }
            Err(error) => self.blame_open_row(error),
        }
    }

    pub(crate) fn check(&mut self, trial: &mut dyn Trial, timed: bool) -> Result<()> {
        let row = self.try_out(trial, timed)?;
        if row.status == Status::Pass {
            self.save(trial);
        }
        self.finish(row);
        Ok(())
    }

    /// Runs the open row's rung and returns its results, leaving the row open.
    pub(crate) fn try_out(&mut self, trial: &mut dyn Trial, timed: bool) -> Result<Row> {
        if self.open.is_none() {
            return Err(Error::failure("the lesson checked a rung that it had not started"));
        }
        let (mut row, mut printed) = (Row { work: self.work.clone(), ..Row::default() }, String::new());
        let mut inputs_are_spoilt = false;
        let outcome = match self.on_gpu() {
            true => self.run_on_gpu(trial, timed, &mut row, &mut printed, &mut inputs_are_spoilt),
            false => self.run_both_builds(trial, &mut row, &mut printed),
        };
        if !printed.is_empty() {
            self.note(printed);
        }
        match outcome {
            Ok(()) => Ok(Row { status: Status::Pass, ..row }),
            // The lesson's function is then called again, and makes new ones.
            Err(error) if inputs_are_spoilt => Err(error),
            // After a fault on a GPU nothing more works in this process.
            Err(error) if error.kind() != ErrorKind::Failure || self.stream.context().synchronize().is_err() => {
                Err(error)
            }
            Err(error) => Ok(Row { status: Status::Fail, reason: Some(error.to_string()), error: None, ..row }),
        }
    }

    fn run_both_builds(&mut self, trial: &mut dyn Trial, row: &mut Row, printed: &mut String) -> Result<()> {
        let usual = self.run_on_emulator(trial, row, printed);
        if usual.as_ref().is_err_and(|error| error.kind() != ErrorKind::Failure) {
            return usual;
        }
        let hidden = self.hidden_bugs(trial, row)?;
        if hidden.is_empty() {
            return usual;
        }
        let reasons =
            hidden.iter().map(|finding| finding.text.clone()).chain(usual.err().map(|error| error.to_string()));
        let failure = Error::failure(reasons.collect::<Vec<_>>().join("\n"));
        row.findings = hidden;
        Err(failure)
    }

    fn run_on_emulator(&mut self, trial: &mut dyn Trial, row: &mut Row, printed: &mut String) -> Result<()> {
        let (context, source) = (&self.stream.context().clone(), self.source());
        context.synchronize()?;
        self.inputs.remember()?;
        let twice = trial.slots().iter().any(|slot| slot.needs_second_poison());
        for (round, &poison) in POISONS.iter().enumerate().take(if twice { 2 } else { 1 }) {
            reset(trial, Some(poison))?;
            context.synchronize()?;
            // What ran while the rung was set up is not its cost, but a bug there is its bug.
            row.findings = Observed::take().findings;
            let launched = trial.launch().and_then(|()| Ok(context.synchronize()?));
            let seen = Observed::take();
            cuda_emu::recover();
            let _ = context.check_err();

            if round == 0 {
                row.counts = Some(crate::report::Counts::of(&seen.counters)).filter(|counts| counts.instructions > 0);
                let timed;
                (row.estimate, timed) = self.estimate(&seen).unzip();
                row.explain = if self.state.options.explain { seen.explain(timed.as_ref()) } else { None };
                *printed = seen.printed;
                row.warnings = seen.warnings;
            }
            self.launches = seen.launches;
            row.findings.extend(seen.findings);
            let mut reasons: Vec<String> = row.findings.iter().map(|finding| finding.text.clone()).collect();
            reasons.extend(self.inputs.restore(&self.launches, source)?.reasons);
            match launched {
                // A fault's error code says less than its finding.
                Err(error) if reasons.is_empty() => return Err(error),
                Err(_) => {}
                Ok(()) => match verify(trial, printed) {
                    Ok(error) => row.error = error,
                    // The user's input may be what the check turned down.
                    Err(error) if error.kind() != ErrorKind::Failure && reasons.is_empty() => return Err(error),
                    Err(wrong) => reasons.push(wrong.to_string()),
                },
            }
            if !reasons.is_empty() {
                return Err(Error::failure(reasons.join("\n")));
            }
        }
        Ok(())
    }

    fn run_on_gpu(
        &mut self,
        trial: &mut dyn Trial,
        timed: bool,
        row: &mut Row,
        printed: &mut String,
        inputs_are_spoilt: &mut bool,
    ) -> Result<()> {
        self.remember_inputs()?;
        let is_slow = self.open.as_ref().is_some_and(|open| open.has_slow_host_code);
        let evictions = if is_slow { crate::timing::LONG_HEAD_START } else { 1 };
        let (timer, source) =
            (self.timer.as_ref().ok_or_else(|| Error::failure("the lesson has no timer"))?, self.source());
        reset(trial, Some(POISONS[0]))?;
        let mut launch_and_record = || {
            let mut counts = HashMap::new();
            let count = move |kernel: &str| {
                *counts
                    .entry(kernel.to_owned())
                    .or_insert_with(|| launches::parameters(kernel, source).map_or(0, |all| all.len()))
            };
            let (launched, records) = relay::recording(count, || trial.launch());
            self.launches = records.iter().map(Into::into).collect();
            row.grids = if timed { launches::grids(&records) } else { Vec::new() };
            launched
        };
        let first;
        // A step's first call may spend seconds on the host, compiling, for which nobody should wait.
        let turn = (!source.is_empty()).then(Turn::shared);
        (first, *printed) = console::capture(|| timer.time(&mut launch_and_record));
        drop(turn);
        let first = first?;
        let mut verify_all = |trial: &mut dyn Trial| {
            let (verified, mut changes) = (verify(trial, printed), self.inputs.restore(&self.launches, source)?);
            *inputs_are_spoilt = changes.are_lasting;
            if changes.reasons.is_empty() {
                return verified;
            }
            changes.reasons.extend(verified.err().map(|wrong| wrong.to_string()));
            Err(Error::failure(changes.reasons.join("\n")))
        };
        row.error = verify_all(trial)?;
        if !timed {
            return Ok(());
        }

        // The last timed run is checked too, under the other poison. That also catches a rung which is right only once.
        let mut sample = |last: bool| {
            reset(trial, last.then_some(POISONS[1]))?;
            timer.time_after(evictions, &mut || trial.launch())
        };
        let times = console::capture(|| relay::paused(|| timing::measure(first, &mut sample))).0?;
        verify_all(trial).map_err(|error| error.about("when run again"))?;
        set_times(row, &times);
        Ok(())
    }

    /// Keeps what `--output` asks for. A baseline's result stands in only if no rung's has.
    pub(super) fn save(&mut self, trial: &mut dyn Trial) {
        let baseline = self.open.as_ref().is_some_and(|row| row.baseline);
        for (wanted, saved) in
            self.state.wanted.iter().zip(&mut self.state.saved).filter(|(_, saved)| !baseline || saved.is_none())
        {
            if let Some(slot) = trial.slots().iter().find(|slot| slot.name == wanted.name) {
                *saved = Some(Saved { shape: slot.shape.clone(), element: slot.element, bytes: slot.host().to_vec() });
            }
        }
    }
}

pub(super) fn set_times(row: &mut Row, times: &Times) {
    (row.ms, row.spread, row.repeats) = (Some(times.median), Some(times.spread), Some(times.repeats));
    if let Some(work) = &row.work {
        (row.rate, row.unit) = (Some(work.in_unit(work.amount / times.median * 1e3)), Some(work.unit()));
    }
}

/// Restores what a launch changes in place, and poisons the other outputs if there is a poison.
pub(super) fn reset(trial: &mut dyn Trial, poison: Option<u8>) -> Result<()> {
    for slot in trial.slots().into_iter().filter(|slot| poison.is_some() || slot.is_in_place()) {
        slot.reset(poison.unwrap_or_default())?;
    }
    trial.reset()
}

/// The largest error of all that the launch made.
fn verify(trial: &mut dyn Trial, printed: &str) -> Result<Option<f64>> {
    let mut errors = trial.slots().into_iter().map(|slot| slot.verify()).collect::<Result<Vec<_>>>()?;
    errors.extend(trial.verify(printed)?);
    if errors.iter().any(|error| error.is_nan()) {
        return Err(Error::failure("the result's error is NaN"));
    }
    Ok(errors.into_iter().reduce(f64::max))
}
