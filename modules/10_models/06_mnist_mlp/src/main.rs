//! A first neural network: it learns to read handwritten digits.

mod networks;

use std::process::ExitCode;

use application::values;
use digits::{CLASSES, Case, Judged, Layout, PIXELS, Recipe, Sample, Train};
use lesson::{Operation, Result, Run, Step, Work, reference};
use networks::{OWN_KERNELS, OnLibrary, OnOwnKernels, layout};

const RECIPE: Recipe = Recipe { epochs: 10, batch: 128, learning_rate: 0.1, shift: 0 };

#[derive(clap::Subcommand)]
enum Command {
    /// Train on MNIST or its like, and test; by default 10 epochs in batches of 128 at a rate of 0.1
    Train {
        /// Hidden units
        #[arg(long, value_name = "N", default_value_t = 128, value_parser = values::count)]
        hidden: usize,
        /// Use the library's kernels, and not the lesson's
        #[arg(long)]
        library: bool,
        #[command(flatten)]
        train: Train,
    },
}

fn main() -> ExitCode {
    // The images of a batch, the hidden units, and the steps.
    let operation = Operation::new("BxHxS", steps)
        .workspace(|[b, h, s]| 800.0 * b * (s + 4.0) + 4.0 * h * (2.0 * b + 4.0 * 795.0))
        .on_gpu([[128, 128, 469], [4096, 1024, 15]])
        .on_emulator([[32, 128, 2]])
        .edges([[1, 1, 1], [67, 7, 2], [129, 3, 1], [2, 131, 3]])
        .edges([([3, 5, 1], digits::Scores::Huge)]);
    application::main(
        "mnist_mlp",
        || lesson::run!(operation),
        |Command::Train { hidden, library, train }| {
            let mut session = train.begin(layout(hidden)?, RECIPE)?;
            let (gpu, batch) = (&session.device.gpu, session.recipe.batch);
            match library {
                true => session.train("library", &mut OnLibrary::new(gpu, batch, hidden)?),
                false => session.train(
                    "own_kernels",
                    &mut OnOwnKernels::new(gpu, batch, hidden, &OWN_KERNELS.load(gpu.context())?)?,
                ),
            }?;
            session.finish()
        },
    )
}

fn steps(run: &mut Run, [batch, hidden, steps]: [usize; 3]) -> Result<()> {
    let layout = layout(hidden)?;
    let case = Case::new(run, &layout, [batch, steps], |weights, sample, gradient| {
        on_cpu(&layout, weights, sample, gradient)
    })?;
    run.work(Work::flops(
        steps * batch * hidden * (4 * PIXELS + 6 * CLASSES),
        steps * (batch * PIXELS + 24 * layout.count()),
    ));
    if let Some(file) = run.rung(OWN_KERNELS.baseline())? {
        case.check_and_time(run, &mut OnOwnKernels::new(&case.gpu, batch, hidden, &file)?, true)?;
    }
    if run.step(Step::new("library"))? {
        case.check_and_time(run, &mut OnLibrary::new(&case.gpu, batch, hidden)?, true)?;
    }
    Ok(())
}

/// The loss of one image and its gradient, in `f64`.
fn on_cpu(layout: &Layout, weights: &[f64], sample: &Sample, gradient: &mut [f64]) -> Judged {
    let affine = |layer: usize, x: &[f64]| -> Vec<f64> {
        let [w, b] = layout.ranges(layer).map(|range| &weights[range]);
        reference::product(x, w, [1, b.len(), x.len()]).iter().zip(b).map(|(sum, bias)| sum + bias).collect()
    };
    let before = affine(0, &sample.pixels);
    let hidden: Vec<f64> = before.iter().map(|value| value.max(0.0)).collect();
    let mut dscores = affine(1, &hidden);
    reference::softmax_in_place(&mut dscores, CLASSES);
    let loss = -dscores[sample.label].ln();
    dscores[sample.label] -= 1.0;

    let mut dbefore = reference::product(&weights[layout.ranges(1)[0].clone()], &dscores, [hidden.len(), 1, CLASSES]);
    dbefore.iter_mut().zip(&before).for_each(|(d, before)| *d *= f64::from(*before > 0.0));
    for (layer, x, dy) in [(0, &sample.pixels, &dbefore), (1, &hidden, &dscores)] {
        let [w, b] = layout.ranges(layer);
        gradient[w].copy_from_slice(&reference::product(x, dy, [x.len(), dy.len(), 1]));
        gradient[b].copy_from_slice(dy);
    }
    Judged { loss, margin: before.iter().fold(f64::MAX, |least, value| least.min(value.abs())) }
}

#[test]
fn the_references_gradient_is_the_slope_of_its_loss() {
    let layout = layout(9).unwrap();
    digits::testing::assert_gradient_is_the_slope(&layout, 0, |weights, sample, gradient| {
        on_cpu(&layout, weights, sample, gradient)
    });
}
