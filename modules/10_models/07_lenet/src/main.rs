//! LeNet-5. It is so small that launches cost more than arithmetic, until a whole image's work is one block's.

mod cudnn;
mod fused;
mod layers;
mod picture;
mod predict;
mod reference;

use std::process::ExitCode;

use digits::{Case, PIXELS, Recipe, Train};
use fused::{FUSED, Fused};
use layers::{LayerByLayer, Ours, layout};
use lesson::{Library, Operation, Result, Run, Step, Work};

const RECIPE: Recipe = Recipe { epochs: 20, batch: 128, learning_rate: 0.03, shift: 2 };
/// Those of one image, by the layers' definitions: forward, and twice that backward, but for the images' own gradient.
const MULTIPLY_ADDS: usize = 3 * (117_600 + 240_000 + 48_000 + 10_080 + 840) - 117_600;
/// PyTorch lets cuDNN round to TF32, which also flips some of the ReLUs and pools that are near a tie.
const PYTORCHS_TOLERANCE: f64 = 0.05;

#[derive(clap::Subcommand)]
enum Command {
    /// Train on MNIST or its like, and test; by default 20 epochs in batches of 128, at a rate of 0.03 and a shift of 2
    Train(Train),
    /// Read the digit in a picture
    Predict(predict::Predict),
}

fn main() -> ExitCode {
    // The images of a batch, and the steps.
    let operation = Operation::new("BxS", steps)
        .workspace(|[b, s]| 4000.0 * b * s + 70_000.0 * b)
        .on_gpu([[128, 469]])
        .on_emulator([[4, 2]])
        .edges([[1, 1], [17, 2]])
        .edges([([2, 1], digits::Scores::Huge)]);
    application::main(
        "lenet",
        || lesson::run!(operation),
        |command| match command {
            Command::Train(train) => {
                let mut session = train.begin(layout(), RECIPE)?;
                let gpu = &session.device.gpu;
                session.train("lenet", &mut Fused::new(gpu, session.recipe.batch, &FUSED.load(gpu.context())?)?)?;
                session.finish()
            }
            Command::Predict(predict) => predict.run(),
        },
    )
}

fn steps(run: &mut Run, size @ [batch, steps]: [usize; 2]) -> Result<()> {
    let (layout, on_cpu) = (layout(), reference::Reference::new(&layout()));
    let case = Case::new(run, &layout, size, |weights, sample, gradient| on_cpu.judge(weights, sample, gradient))?;
    let gpu = &case.gpu;
    run.work(Work::flops(2 * MULTIPLY_ADDS * batch * steps, steps * (batch * PIXELS + 16 * layout.count())));
    if run.step(Step::new("layer_by_layer"))? {
        case.check_and_time(run, &mut LayerByLayer::new(gpu, batch, Ours)?, false)?;
    }
    if run.step(Step::new("on_cudnn").needs(&[Library::Cudnn]))? {
        case.check_and_time(run, &mut LayerByLayer::new(gpu, batch, cudnn::OnCudnn::new(gpu, batch)?)?, false)?;
    }
    if run.step(Step::new("graph"))? {
        case.check_and_time(run, &mut LayerByLayer::new(gpu, batch, Ours)?, true)?;
    }
    if let Some(file) = run.rung(FUSED)? {
        case.check_and_time(run, &mut Fused::new(gpu, batch, &file)?, true)?;
    }
    case.beside_pytorch(run, ["pytorch_graph", include_str!("../peers.py"), "epoch"], PYTORCHS_TOLERANCE)
}
