//! Mean squared error and KL divergence, with each reduction.

use cuda_kernels::{Array, Gpu, Reduction, ViewMut};
use lesson::{Expected, Float, Result, Run, Rung, Work, parallel};

use super::rungs::{handle, start};
use super::{Data, LOSS_ONLY, REDUCTIONS, Terms, as_vector};
use crate::reference::Pointwise;

/// A case of the "not finite" kind pairs each of these with each.
pub const SPECIAL: [f64; 9] = [0.0, -0.0, 1e-40, 0.25, 1.0, -1e4, f64::INFINITY, f64::NEG_INFINITY, f64::NAN];

/// A case's inputs, on the host and on the device.
struct Pair<T> {
    shape: [usize; 2],
    values: [Vec<T>; 2],
    on_device: [Array<T>; 2],
    gpu: Gpu,
}

impl<T: Float> Pair<T> {
    fn new(run: &Run, shape: [usize; 2], values: [Vec<T>; 2]) -> Result<Self> {
        let gpu = handle(run)?;
        let on_device = [gpu.upload(&values[0], shape)?, gpu.upload(&values[1], shape)?];
        Ok(Self { shape, values, on_device, gpu })
    }

    /// `x` and `target` make the inputs from noise.
    fn of_noise(run: &Run, shape: [usize; 2], x: fn(f64) -> f64, target: fn(f64) -> f64) -> Result<Self> {
        let is_special = run.kind()? == Some(Data::NotFinite);
        let input =
            |name, step: usize, shaped: fn(f64) -> f64| {
                super::input(run, name, shape, |i, noise| {
                    if is_special { SPECIAL[i / step % SPECIAL.len()] } else { shaped(noise) }
                })
            };
        Self::new(run, shape, [input("x", 1, x)?, input("target", SPECIAL.len(), target)?])
    }

    fn row(&self, run: &mut Run, name: &'static str, kind: Pointwise, reduction: Reduction) -> Result<()> {
        let (gpu, [x, target], [xs, targets]) = (&self.gpu, &self.on_device, &self.values);
        let term = |i: usize| kind.loss(xs[i].to_f64(), targets[i].to_f64());
        let terms = Terms { input: "x", shape: &self.shape, counted: xs.len(), term };
        if name == LOSS_ONLY && run.wants_solve() {
            run.work(Work::bytes(2 * size_of_val(&xs[..])));
            run.solve(&[("x", xs), ("target", targets), ("loss", &"the mean")], &mut terms.loss(run, reduction)?)?;
        }
        let upstream = terms.upstream(run, gpu, reduction)?;
        let call = || {
            let loss = match kind {
                Pointwise::Mse => cuda_kernels::mse(x, target),
                Pointwise::KlDiv => cuda_kernels::kl_div(x, target),
                Pointwise::KlDivOfLogs => cuda_kernels::kl_div_of_logs(x, target),
            };
            loss.reduction(reduction).dloss(&upstream.dloss)
        };
        if !start(run, gpu, Rung::of(call().program()).named(name))? {
            return Ok(());
        }

        let (mut loss, bytes) = (terms.loss(run, reduction)?, size_of_val(&xs[..]));
        if name == LOSS_ONLY {
            run.work(Work::bytes(2 * bytes));
            return run.check_and_time(&mut loss, |loss| call().run(gpu, as_vector(loss)?));
        }
        let gradient = |i: usize| kind.gradient(xs[i].to_f64(), targets[i].to_f64(), upstream.weight(i));
        let mut outputs = (loss, run.output("dx", self.shape, Expected::each(xs.len(), gradient))?);
        run.work(Work::bytes(3 * bytes + 2 * size_of_val(&upstream.values[..])));
        run.check_and_time(&mut outputs, |(loss, dx)| {
            call().gradient(ViewMut::new(dx, self.shape)?).run(gpu, as_vector(loss)?)
        })
    }

    fn rows(&self, run: &mut Run, kind: Pointwise) -> Result<()> {
        self.row(run, LOSS_ONLY, kind, Reduction::Mean)?;
        REDUCTIONS.into_iter().try_for_each(|(name, reduction)| self.row(run, name, kind, reduction))
    }

    fn copy_baseline(&self, run: &mut Run) -> Result<()> {
        run.work(Work::bytes(3 * size_of_val(&self.values[0][..])));
        run.copy_baseline()
    }
}

pub fn mse<T: Float>(run: &mut Run, shape: [usize; 2]) -> Result<()> {
    let pair = Pair::<T>::of_noise(run, shape, |noise| noise, |noise| noise)?;
    pair.rows(run, Pointwise::Mse)?;
    pair.copy_baseline(run)
}

pub fn kl_div<T: Float>(run: &mut Run, shape @ [rows, _]: [usize; 2]) -> Result<()> {
    // Log-probabilities from -8 to 0, and probabilities of which a fifth are 0.
    let pair = Pair::<T>::of_noise(run, shape, |noise| 4.0 * noise - 4.0, |noise| (0.625 * noise + 0.375).max(0.0))?;
    pair.rows(run, Pointwise::KlDiv)?;

    // As in PyTorch, a target of -inf would make this row's loss NaN.
    let [x, target] = &pair.values;
    let logs = parallel::map(x.len(), |i| T::from_f64(target[i].to_f64().ln().clamp(-100.0, f64::INFINITY)));
    Pair::new(run, shape, [x.clone(), logs])?.row(
        run,
        "log_target",
        Pointwise::KlDivOfLogs,
        Reduction::BatchMean(rows),
    )?;
    pair.row(run, "batchmean", Pointwise::KlDiv, Reduction::BatchMean(rows))?;
    pair.copy_baseline(run)
}
