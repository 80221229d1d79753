//! Hinton's forward-forward rule: each layer learns from its own activations, and no gradient passes between layers.

mod network;
mod reference;

use std::process::ExitCode;

use application::values;
use digits::{Case, Recipe, Train};
use lesson::{Operation, Result, Run, Rung, Work};
use network::{Design, Stack};
use reference::Reference;

const KERNELS: Rung = lesson::rung!("1_layer_local.cu");
const RECIPE: Recipe = Recipe { epochs: 80, batch: 128, learning_rate: 2.0, shift: 1 };
const DESIGN: Design = Design { layers: 2, width: 1024, threshold: 5.0, sharpness: 1.0 };

#[derive(clap::Subcommand)]
enum Command {
    /// Train on MNIST or its like by both rules, and test; by default 80 epochs in batches of 128, at a rate of 2 and a shift of 1
    Train {
        /// How many
        #[arg(long, value_name = "N", default_value_t = DESIGN.layers, value_parser = values::count)]
        layers: usize,
        /// The units of each
        #[arg(long, value_name = "N", default_value_t = DESIGN.width, value_parser = values::count)]
        width: usize,
        /// The goodness that parts right labels from wrong ones
        #[arg(long, value_name = "G", default_value_t = DESIGN.threshold, value_parser = values::not_negative)]
        threshold: f32,
        /// How steeply the loss changes there
        #[arg(long, value_name = "S", default_value_t = DESIGN.sharpness, value_parser = values::not_negative)]
        sharpness: f32,
        /// Leave out the run with backpropagation
        #[arg(long)]
        alone: bool,
        #[command(flatten)]
        train: Train,
    },
}

fn main() -> ExitCode {
    // The images of a batch, the layers, their width, and the steps.
    let operation = Operation::new("BxLxWxS", steps)
        .workspace(|[b, l, w, s]| 800.0 * b * (s + 24.0) + 16.0 * w * (b * (l + 2.0) + 784.0 + l * w))
        .on_gpu([[128, 4, 1024, 100]])
        .on_emulator([[8, 2, 64, 2]])
        .edges([[1, 1, 1, 1], [5, 3, 131, 2]]);
    application::main(
        "forward_forward",
        || lesson::run!(operation),
        |Command::Train { layers, width, threshold, sharpness, alone, train }| {
            let design = Design { layers, width, threshold, sharpness };
            let mut session = train.begin(design.layout()?, RECIPE)?;
            let file = KERNELS.load(session.device.gpu.context())?;
            for (name, backpropagates) in [("forward_forward", false), ("backpropagation", true)] {
                if !(backpropagates && (alone || application::interrupt::is_asked())) {
                    session.train(
                        name,
                        &mut Stack::new(&session.device.gpu, design, session.recipe.batch, &file, backpropagates)?,
                    )?;
                }
            }
            session.finish()
        },
    )
}

fn steps(run: &mut Run, [batch, layers, width, steps]: [usize; 4]) -> Result<()> {
    // A gentle loss, so that no image is so far from the threshold that its gradient vanishes.
    let design = Design { layers, width, threshold: 1.0, sharpness: 2.0 };
    let layout = design.layout()?;
    // Both rows count the local rule's arithmetic, so that their rates compare as their times do.
    run.work(Work::flops(8 * layout.count() * batch * steps, 24 * layout.count() * steps));
    for (rung, backpropagates) in [(KERNELS, false), (KERNELS.named("backpropagation").baseline(), true)] {
        let Some(file) = run.rung(rung)? else { continue };
        let on_cpu = Reference { design, layout: layout.clone(), backpropagates };
        let case = Case::new(run, &layout, [batch, steps], |weights, sample, gradient| {
            on_cpu.judge(weights, sample, gradient)
        })?;
        case.check_and_time(run, &mut Stack::new(&case.gpu, design, batch, &file, backpropagates)?, true)?;
    }
    Ok(())
}
