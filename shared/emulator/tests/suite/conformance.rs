//! The emulator gives what a GPU gave.

use std::collections::HashMap;

use crate::cases::{self, Case};
use crate::{assert_all, rendered, run, settings};

fn difference(case: &Case, output: &[u8], recorded: &str) -> Option<String> {
    if case.tolerance() == 0.0 {
        return (case.summary(output) != recorded).then(|| "its output is not the GPU's".into());
    }
    let pairs = recorded.split(' ').map(|pair| pair.split_once(':').unwrap());
    let wanted: HashMap<usize, f64> = pairs.map(|(at, value)| (at.parse().unwrap(), value.parse().unwrap())).collect();
    case.floats(output).unwrap().into_iter().enumerate().find_map(|(at, got)| {
        let want = wanted.get(&at).copied().unwrap_or(0.0);
        let is_close = want.is_finite() && (got - want).abs() <= case.tolerance() * want.abs().max(1.0);
        (!(is_close || got == want || (got.is_nan() && want.is_nan())))
            .then(|| format!("value {at} is {got}, not {want}"))
    })
}

fn assert_as_recorded(cases: &[Case], recording: &str) {
    let text = cases::read(recording);
    let recorded: HashMap<&str, &str> = text.lines().map(|line| line.split_once('\t').unwrap()).collect();
    assert_all(cases, |case| {
        let ptx = case.ptx();
        [true, false].into_iter().find_map(|checks| {
            let (outcome, output) = run(settings(|settings| settings.checks = checks), &ptx, &case.input, case.shape());
            // A case may record what a GPU gives where PTX leaves it undefined.
            let kinds: Vec<_> = outcome.findings.iter().map(|finding| finding.kind.to_string()).collect();
            let expected = Vec::from_iter(case.setting("fault").filter(|_| checks));
            let accusation = (kinds != expected).then(|| format!("{expected:?} is expected: {}", rendered(&outcome)));
            accusation.or_else(|| difference(case, &output, recorded[case.name.as_str()]))
        })
    });
}

#[test]
fn instructions_give_the_gpus_bits() {
    assert_as_recorded(&cases::instructions(), "instructions.gpu.txt");
}

#[test]
fn programs_give_the_gpus_output_and_are_not_accused() {
    assert_as_recorded(&cases::kernels("programs.cu"), "programs.gpu.txt");
}

#[test]
fn counters_are_nsight_computes() {
    assert_all(&cases::kernels("counters.cu"), |case| {
        let counters = run(settings(|_| ()), &case.ptx(), &case.input, case.shape()).0.counters;
        let (loads, stores) = (counters.global_load, counters.global_store);
        let counted = [
            loads.requests,
            loads.transactions,
            stores.requests,
            stores.transactions,
            counters.shared_load.transactions,
        ];
        (case.numbers("counts").unwrap() != counted.map(|count| count as u32)).then(|| format!("counted {counted:?}"))
    });
}
