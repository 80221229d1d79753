//! What `--help` prints.

use crate::operation::{AnyCase, Array, Declaration};
use crate::options::{self, DeviceChoice, Options};
use crate::report::Report;
use crate::run::State;
use crate::solve::Signature;
use crate::{Lesson, Run, cases, device, figures, plan};

pub(crate) fn text(lesson: &Lesson) -> String {
    let mut text = format!("{}: {}\n\nUsage: {0} [OPTIONS]\n", lesson.name, lesson.description);
    // If the emulator cannot start, a run will say why.
    let device = device::open(&Options { device: DeviceChoice::Emulator, ..Options::default() }).ok();
    let mut run = device.map(|(context, device)| {
        Run::new(&context, State { report: Report::new(lesson.name, device), ..State::default() })
    });
    for operation in &lesson.operations {
        let signature = run.as_mut().and_then(|run| cases::survey(run, operation).ok()?.1);
        text += &describe(operation, signature);
    }
    text + "\n" + options::HELP
}

fn describe(operation: &Declaration, signature: Option<Signature>) -> String {
    let array = |array: &Array| format!("{} ({}, {})", array.name, array.shape, array.element.name());
    let case = |case: &AnyCase| format!("{} {}", figures::size(&case.size), case.data).trim_end().to_owned();
    let solve = signature.map(|signature| format!("  --kernel: {}\n", signature.declaration("            ")));
    let sweep = (!operation.sweep.is_empty())
        .then(|| format!("  --sweep:  {}\n", plan::list(operation.sweep.iter().map(case))));
    let sweep = sweep.unwrap_or_default();
    format!(
        "\n{}\n  inputs:   {}\n  outputs:  {}\n  GPU:      {}\n  emulator: {}\n{sweep}{}",
        format!("{} --size {}", operation.name, operation.dimensions.join("x")).trim_start(),
        plan::list(operation.inputs.iter().map(|input| array(&input.0))),
        plan::list(operation.outputs.iter().map(|output| array(&output.0))),
        plan::list(operation.gpu.iter().map(case)),
        plan::list(operation.emulator.iter().map(case)),
        solve.unwrap_or_default(),
    )
}
