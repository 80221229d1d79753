//! Calls a lesson's function for each case, and keeps going after a rung has failed.

use std::panic::{self, AssertUnwindSafe};
use std::sync::{Mutex, PoisonError};

use crate::emulation::Observed;
use crate::operation::{AnyCase, Declaration};
use crate::plan::{self, Job};
use crate::report::{DeviceKind, Report, Row, Status};
use crate::solve::Signature;
use crate::{Error, Result, Run, memory, progress};

/// The name of a row that stands for the rungs that could not be run.
const OTHER_RUNGS: &str = "(rest)";

/// Why a run of the jobs stopped.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum End {
    Finished,
    /// A fault left the GPU unusable for this process. The report's last row is the rung that did it.
    DeviceLost,
}

/// Runs the jobs, and calls `finished` with the name of each. If the report has rows, it goes on from the last.
pub(crate) fn run_all(
    run: &mut Run,
    jobs: &[Job],
    finished: &mut dyn FnMut(&Report, &str) -> Result<()>,
) -> Result<End> {
    let resume_at = run.state.report.results.last().map(|row| row.case.clone());
    for job in jobs.iter().skip_while(|job| resume_at.as_ref().is_some_and(|case| *case != job.name())) {
        let end = run_job(run, job)?;
        progress::end();
        if end == End::DeviceLost {
            return Ok(end);
        }
        compare_with_baseline(&mut run.state.report, &job.name());
        // A lesson does not offer every case to a `solve`.
        if run.state.solve.is_none() || !run.state.report.rows(&job.name()).is_empty() {
            finished(&run.state.report, &job.name())?;
        }
    }
    Ok(End::Finished)
}

fn run_job(run: &mut Run, job: &Job) -> Result<End> {
    // Each turn finishes at least one row, and no row runs twice.
    loop {
        run.prepare()?;
        if let Err(too_large) = check_memory(run, job) {
            skip_the_rest(&mut run.state.report, job.name(), too_large.to_string());
            return Ok(End::Finished);
        }
        progress::begin(format!("{} inputs and reference", job.name()));
        let Err(error) = call(run, job) else { return Ok(End::Finished) };
        // A fault while a row was being set up: its finding says more than its error code.
        let seen = Observed::take();
        run.launches.extend(seen.launches);
        let findings: Vec<String> = seen.findings.into_iter().map(|finding| finding.text).collect();
        run.blame_open_row(if findings.is_empty() { error } else { Error::failure(findings.join("\n")) })?;
        if !recover(run) {
            return Ok(End::DeviceLost);
        }
    }
}

pub(crate) fn skip_the_rest(report: &mut Report, case: String, reason: String) {
    report.results.push(Row { reason: Some(reason), ..Row::new(case, OTHER_RUNGS, Status::Skipped) });
}

fn call(run: &mut Run, job: &Job) -> Result<()> {
    (run.state.operation, run.state.case, run.state.case_name) =
        (job.operation.name, Some(job.case.clone()), job.name());
    run.state.swept = run.state.options.sweep.then_some(job.operation.swept);
    without_panic(|| (job.operation.body)(run, &job.case.size))?;
    run.no_row_is_open()
}

/// Clears the last error, and says whether the device works.
fn recover(run: &Run) -> bool {
    if run.device().kind == DeviceKind::Emulator {
        cuda_emu::recover();
    }
    let stream = run.stream();
    let _ = stream.context().check_err();
    stream.context().synchronize().is_ok()
}

pub(crate) fn check_memory(run: &Run, job: &Job) -> Result<()> {
    let context = run.stream().context().clone();
    // Freed memory goes back to the driver only at a synchronisation.
    context.synchronize()?;
    memory::check_job(job, run.device().kind, context.mem_get_info()?.0)
}

/// Shrinks a GPU's usual cases to this machine's memory. One that the report has from an earlier process stays as it was.
pub(crate) fn fit_to_memory(run: &mut Run, jobs: &mut [Job]) -> Result<()> {
    run.prepare()?;
    let free = [run.stream().context().mem_get_info()?.0 as f64, memory::host_free()];
    for job in jobs {
        let report = &run.state.report;
        let begun = memory::ever_smaller(job).find(|smaller| !report.rows(&smaller.name()).is_empty());
        let fitted = begun.or_else(|| memory::ever_smaller(job).find(|smaller| memory::fits_easily(smaller, free)));
        if let Some(fitted) = fitted.filter(|fitted| fitted.case != job.case) {
            run.state.case_name = fitted.name();
            run.note(format!("This stands in for {}, which needs more memory than this machine has free.", job.name()));
            *job = fitted;
        }
    }
    Ok(())
}

/// An operation's rungs, and the parameters of its `solve`. Those are known only to the lesson's function, so that is
/// called at a small size with every row declined. `--kernel` is compiled and checked on the way.
pub(crate) fn survey(run: &mut Run, operation: &Declaration) -> Result<(Vec<&'static str>, Option<Signature>)> {
    survey_at(run, operation, &operation.emulator[0])
}

fn survey_at(run: &mut Run, operation: &Declaration, case: &AnyCase) -> Result<(Vec<&'static str>, Option<Signature>)> {
    (run.state.survey, run.state.offered) = (Some(Vec::new()), None);
    call(run, &Job { operation, case: case.clone() })?;
    let sized = |offered| Signature { dimensions: operation.dimensions.clone(), ..offered };
    Ok((run.state.survey.take().unwrap_or_default(), run.state.offered.take().map(sized)))
}

/// The names of the operations that have the rung which `--only` names.
pub(crate) fn operations_with_the_rung(run: &mut Run, operations: &[&Declaration]) -> Result<Vec<&'static str>> {
    let only = run.state.only.clone().unwrap_or_default();
    let (mut having_it, mut all_rungs) = (Vec::new(), Vec::new());
    // Some rungs take only short inputs, or odd ones, and so may show only among the other small cases.
    for turn in 0.. {
        let cases = operations.iter().filter_map(|&of| Some((of, of.emulator.iter().chain(&of.edges).nth(turn)?)));
        let cases = Vec::from_iter(cases);
        for &(operation, case) in &cases {
            for rung in survey_at(run, operation, case)?.0 {
                having_it.extend((rung == only).then_some(operation.name));
                all_rungs.extend((!all_rungs.contains(&rung)).then_some(rung));
            }
        }
        if cases.is_empty() || !having_it.is_empty() {
            break;
        }
    }
    if having_it.is_empty() {
        let names = operations.iter().map(|operation| operation.name);
        let or_operation =
            if operations.len() > 1 { format!(", and the operations: {}", plan::list(names)) } else { String::new() };
        return Err(Error::input(format!(
            "there is no rung `{only}`; the rungs are: {}{or_operation}",
            all_rungs.join(", ")
        )));
    }
    Ok(having_it)
}

fn compare_with_baseline(report: &mut Report, case: &str) {
    let Some(baseline) = report.rows(case).into_iter().find(|row| row.baseline && row.ms.is_some()).cloned() else {
        return;
    };
    for row in report.results.iter_mut().filter(|row| row.case == case) {
        // Rates, where they can be compared, allow for a baseline that moves other bytes than the rungs do.
        let by_rate = row.rate.zip(baseline.rate).filter(|_| row.unit == baseline.unit);
        row.vs_baseline = by_rate.or(baseline.ms.zip(row.ms)).map(|(a, b)| a / b);
    }
}

static PANIC: Mutex<Option<String>> = Mutex::new(None);

/// Keeps a panic's message for [`without_panic`], unless `RUST_BACKTRACE` asks for Rust's own report too.
pub fn hold_back_panics() {
    let rusts_own = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        if std::env::var_os("RUST_BACKTRACE").is_some_and(|value| value != "0") {
            rusts_own(panic);
        }
        let payload = panic.payload();
        let message = payload.downcast_ref::<String>().map(String::as_str).or(payload.downcast_ref::<&str>().copied());
        let place = panic.location().map(|location| format!(" (at {location})")).unwrap_or_default();
        PANIC
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .get_or_insert(format!("{}{place}", message.unwrap_or("?")));
    }));
}

/// Turns a panic into an error. cudarc panics if a library lacks a function, and lessons that users edit may panic too.
pub fn without_panic<T>(action: impl FnOnce() -> Result<T>) -> Result<T> {
    panic::catch_unwind(AssertUnwindSafe(action)).unwrap_or_else(|_| {
        let message = PANIC.lock().unwrap_or_else(PoisonError::into_inner).take().unwrap_or_default();
        Err(match message.strip_prefix("Missing symbol ").and_then(|rest| rest.split([':', ' ']).next()) {
            Some(symbol) => Error::unavailable(format!("needs {symbol}, which the installed driver or library lacks")),
            None => Error::failure(format!("a bug in the lesson's Rust code: {message}")),
        })
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rows_are_compared_by_rate_where_the_units_agree_and_else_by_time() {
        let timed = |rung: &str, ms, rate, unit: &str| Row {
            baseline: rung == "library",
            ms: Some(ms),
            rate: Some(rate),
            unit: Some(unit.into()),
            ..Row::new("8", rung, Status::Pass)
        };
        let failed = Row::new("8", "wrong", Status::Fail);
        let results = vec![
            timed("a", 1.0, 30.0, "GB/s"),
            timed("b", 8.0, 1.0, "TFLOP/s"),
            failed,
            timed("library", 2.0, 10.0, "GB/s"),
        ];
        let mut report = Report { results, ..Report::default() };
        compare_with_baseline(&mut report, "8");
        assert_eq!(
            report.results.iter().map(|row| row.vs_baseline).collect::<Vec<_>>(),
            [Some(3.0), Some(0.25), None, Some(1.0)]
        );
    }
}
