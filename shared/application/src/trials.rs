//! Picks a library's best setting, so that a baseline is not slower than it could be.

use lesson::{Error, Result, Run, Timer};

/// Times each named way on the run's stream, notes the times, and returns the fastest. Those that fail are passed over.
pub fn fastest<Way>(run: &mut Run, ways: Vec<(&str, Way)>, mut launch: impl FnMut(&Way) -> Result<()>) -> Result<Way> {
    let (timer, mut timed, mut refusal) =
        (Timer::new(&run.stream())?, Vec::new(), Error::failure("there was no way to try"));
    for (name, way) in ways {
        // The first run may load kernels.
        match (0..3).try_fold(f64::MAX, |least, _| timer.time(&mut || launch(&way)).map(|ms| least.min(ms))) {
            Ok(ms) => timed.push((ms, name, way)),
            Err(error) => refusal = error,
        }
    }
    timed.sort_by(|a, b| a.0.total_cmp(&b.0));
    let times = Vec::from_iter(timed.iter().map(|(ms, name, _)| format!("{name} {ms:.3} ms")));
    run.note(format!("The fastest in a trial: {}", times.join(", ")));
    timed.into_iter().next().map(|(.., way)| way).ok_or(refusal)
}
