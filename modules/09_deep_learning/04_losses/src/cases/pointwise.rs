//! Mean squared error and KL divergence, with each reduction.

use cudarc::driver::CudaSlice;
use lesson::{Expected, Float, Result, Run, Work, parallel};
use losses::Reduction;

use super::{LOSS_ONLY, NOT_FINITE, REDUCTIONS, Terms};
use crate::reference::Pointwise;

/// A case of the "not finite" kind pairs each of these with each.
pub const SPECIAL: [f64; 9] = [0.0, -0.0, 1e-40, 0.25, 1.0, -1e4, f64::INFINITY, f64::NEG_INFINITY, f64::NAN];

/// A case's inputs, on the host and on the device.
struct Pair<T> {
    shape: [usize; 2],
    values: [Vec<T>; 2],
    on_device: [CudaSlice<T>; 2],
}

impl<T: Float> Pair<T> {
    fn new(run: &Run, shape: [usize; 2], values: [Vec<T>; 2]) -> Result<Self> {
        let on_device = [run.stream().clone_htod(&values[0])?, run.stream().clone_htod(&values[1])?];
        Ok(Self { shape, values, on_device })
    }

    /// `x` and `target` make the inputs from noise.
    fn of_noise(run: &Run, shape: [usize; 2], x: fn(f64) -> f64, target: fn(f64) -> f64) -> Result<Self> {
        let is_special = run.data() == NOT_FINITE;
        let input =
            |name, step: usize, shaped: fn(f64) -> f64| {
                super::input(run, name, shape, |i, noise| {
                    if is_special { SPECIAL[i / step % SPECIAL.len()] } else { shaped(noise) }
                })
            };
        Self::new(run, shape, [input("x", 1, x)?, input("target", SPECIAL.len(), target)?])
    }

    fn row(&self, run: &mut Run, name: &'static str, kind: Pointwise, reduction: Reduction) -> Result<()> {
        let loss = match kind {
            Pointwise::Mse => losses::Pointwise::mse(reduction),
            Pointwise::KlDiv => losses::Pointwise::kl_div(reduction),
            Pointwise::KlDivOfLogs => losses::Pointwise::kl_div_of_logs(reduction),
        };
        let Some(kernel) = run.rung(loss.rung::<T>().named(name))? else { return Ok(()) };
        // SAFETY: the kernel is that rung's, or the user's file with the same parameters.
        let mut loss = unsafe { loss.with_kernel(kernel) };

        let (stream, [x, target], [xs, targets]) = (run.stream(), &self.on_device, &self.values);
        let term = |i: usize| kind.loss(xs[i].to_f64(), targets[i].to_f64());
        let terms = Terms { input: "x", shape: &self.shape, counted: x.len(), term };
        let mut total = terms.loss(run, reduction)?;
        if name == LOSS_ONLY {
            run.work(Work::bytes(2 * x.num_bytes()));
            return run.check_and_time(&mut total, |total| loss.forward(&stream, x, target, total));
        }
        let upstream = terms.upstream(run, reduction)?;
        let gradient = |i: usize| kind.gradient(xs[i].to_f64(), targets[i].to_f64(), upstream.weight(i));
        let mut outputs = (total, run.output("dx", self.shape, Expected::each(x.len(), gradient))?);
        run.work(Work::bytes(3 * x.num_bytes() + 2 * upstream.dloss.num_bytes()));
        run.check_and_time(&mut outputs, |(total, dx)| {
            loss.forward_backward(&stream, x, target, &upstream.dloss, total, dx)
        })
    }

    fn rows(&self, run: &mut Run, kind: Pointwise) -> Result<()> {
        self.row(run, LOSS_ONLY, kind, Reduction::Mean)?;
        REDUCTIONS.into_iter().try_for_each(|(name, reduction)| self.row(run, name, kind, reduction))
    }

    fn copy_baseline(&self, run: &mut Run) -> Result<()> {
        run.work(Work::bytes(3 * self.on_device[0].num_bytes()));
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
