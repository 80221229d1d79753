//! Cross-entropy: the ladder, and each reduction.

use cuda_kernels::internals::rows::LOSS_HEADERS;
use cuda_kernels::{Array, CrossEntropy, Gpu, Reduction, ViewMut, cross_entropy};
use cudarc::driver::{CudaFunction, LaunchConfig};
use lesson::{Expected, Float, Output, Result, Run, Rung, SolveInput, Work, grid, parallel};

use super::Data::{AllIgnored, BadLabels, Extreme, NotFinite, Peaks};
use super::rungs::{handle, start};
use super::{LOSS_ONLY, REDUCTIONS, Terms, Upstream, as_vector};
use crate::reference::{Classified, Near};

const SEPARATE: Rung = lesson::rung!("1_separate.cu").headers(LOSS_HEADERS);
const FUSED: Rung = lesson::rung!("2_fused.cu").headers(LOSS_HEADERS);
const IGNORED: i32 = -100;

/// A case's inputs, and its reference.
struct Batch<T> {
    gpu: Gpu,
    shape: [usize; 2],
    values: Vec<T>,
    logits: Array<T>,
    labels: Array<i32>,
    counted: usize,
    rows: Vec<Classified>,
}

impl<T: Float> Batch<T> {
    fn new(run: &Run, shape @ [rows, cols]: [usize; 2]) -> Result<Self> {
        let (gpu, [classes], data) = (handle(run)?, grid::as_ints([cols])?, run.kind()?);
        let mut labels = run.input::<i32>("labels", [rows])?;
        let is_users = run.file("labels").is_some();
        for (row, label) in labels.iter_mut().enumerate().filter(|_| !is_users) {
            *label = match (data, row % 8) {
                (Some(AllIgnored), _) | (_, 7) => IGNORED,
                (Some(BadLabels), kind @ 0..4) => [classes, -1, i32::MAX, i32::MIN][kind],
                (_, 1) => classes - 1,
                (_, 2) => 0,
                _ => label.rem_euclid(classes),
            };
        }
        let values = super::input::<T>(run, "logits", shape, |i, noise| {
            let Some(data) = data else { return 4.0 * noise };
            let (row, is_label) = (i / cols, labels[i / cols] == (i % cols) as i32);
            match (data, row % 5) {
                (Extreme, 0) => 1e4 * noise.signum(),
                (Extreme, 1) => 1e4 * noise,
                (Extreme, 2) => -1e4 + noise,
                (Extreme, 3) if !is_label => f64::NEG_INFINITY,
                (Extreme, 4) if !is_label && noise < 0.5 => f64::NEG_INFINITY,
                (NotFinite, 0) => f64::NEG_INFINITY,
                (NotFinite, 1) if is_label => f64::NEG_INFINITY,
                (NotFinite, 2) if i % cols == cols / 2 => f64::NAN,
                (NotFinite, 3) if i % cols == cols / 2 => f64::INFINITY,
                // A search for the largest that misses it overflows. Steps of 33 take it through every lane and warp.
                (Peaks, _) if i % cols == 33 * row % cols => 200.0,
                _ => 4.0 * noise,
            }
        })?;
        Ok(Self {
            shape,
            logits: gpu.upload(&values, shape)?,
            labels: gpu.upload(&labels, [rows])?,
            counted: labels.iter().filter(|&&label| label != IGNORED).count(),
            rows: parallel::map(rows, |row| {
                Classified::new(&super::wide_row(&values, row, cols), labels[row], IGNORED)
            }),
            values,
            gpu,
        })
    }

    fn terms(&self) -> Terms<'_, impl Fn(usize) -> Near + Sync> {
        let rows = &self.rows;
        Terms {
            input: "logits",
            shape: &self.shape[..1],
            counted: self.counted,
            term: move |row: usize| rows[row].loss,
        }
    }

    fn dlogits(&self, run: &Run, upstream: &Upstream) -> Result<Output<T>> {
        let (cols, rows, values) = (self.shape[1], &self.rows, &self.values);
        let gradient = |i: usize| rows[i / cols].gradient(i % cols, values[i].to_f64(), upstream.weight(i / cols));
        run.output("dlogits", self.shape, Expected::each(values.len(), gradient))
    }

    fn call(&self, reduction: Reduction) -> CrossEntropy<'_, T> {
        cross_entropy(&self.logits, &self.labels).reduction(reduction)
    }

    /// Starts a row in which the library's own kernel runs.
    fn start(&self, run: &mut Run, name: &'static str, call: CrossEntropy<T>) -> Result<bool> {
        start(run, &self.gpu, Rung::of(call.program(&self.gpu, self.shape, name != LOSS_ONLY)?).named(name))
    }

    /// The work of a rung that moves the logits this many times.
    fn work(&self, times: usize) -> Work {
        Work::bytes(times * size_of_val(&self.values[..]) + 2 * self.shape[0] * size_of::<i32>())
    }

    /// Finishes the open row, with the library's kernel or else with a plain rung's `launches`.
    fn check(
        &self,
        run: &mut Run,
        (reduction, upstream): (Reduction, &Upstream),
        launches: Option<&[(CudaFunction, LaunchConfig)]>,
        outputs: &mut (Output<f32>, Output<T>),
    ) -> Result<()> {
        run.work(self.work(2));
        run.check_and_time(outputs, |(loss, dlogits)| {
            let mut call = self.call(reduction).dloss(&upstream.dloss).gradient(ViewMut::new(dlogits, self.shape)?);
            if let Some(launches) = launches {
                // SAFETY: each of those kernels takes a `Batch` of dense floats, and has a block for each row.
                call = unsafe { call.with_launches(launches) };
            }
            call.run(&self.gpu, as_vector(loss)?)
        })
    }

    /// Offers the mean loss to a user's `solve`, and its gradient if `with_gradient`.
    fn offer(&self, run: &mut Run, with_gradient: bool) -> Result<()> {
        if !run.wants_solve() {
            return Ok(());
        }
        let (labels, mut loss) = (self.gpu.download(&self.labels)?, self.terms().loss(run, Reduction::Mean)?);
        let meaning = "the mean over the rows whose label is not -100";
        let inputs: [(&str, &dyn SolveInput); 3] = [("logits", &self.values), ("labels", &labels), ("loss", &meaning)];
        run.work(self.work(1 + usize::from(with_gradient)));
        if !with_gradient {
            return run.solve(&inputs, &mut loss);
        }
        let of_mean =
            Upstream { dloss: self.gpu.upload(&[1.0], [1])?, values: vec![1.0], divisor: self.counted as f64 };
        run.solve(&inputs, &mut (loss, self.dlogits(run, &of_mean)?))
    }

    fn copy_baseline(&self, run: &mut Run) -> Result<()> {
        run.work(Work::bytes(2 * size_of_val(&self.values[..])));
        run.copy_baseline()
    }
}

pub fn ladder(run: &mut Run, shape @ [rows, cols]: [usize; 2]) -> Result<()> {
    let (batch, mean) = (Batch::<f32>::new(run, shape)?, Reduction::Mean);
    batch.offer(run, true)?;
    let upstream = batch.terms().upstream(run, &batch.gpu, mean)?;
    let mut outputs = (batch.terms().loss(run, mean)?, batch.dlogits(run, &upstream)?);

    let config = grid::blocks(rows, cols.next_multiple_of(32).min(1024) as u32)?;
    for (rung, kernels) in [(SEPARATE, &["log_softmax", "separate"][..]), (FUSED, &["fused"])] {
        let Some(file) = run.rung(rung.of_type::<f32>())? else { continue };
        let launches: Vec<_> = kernels.iter().map(|name| Ok((file.function(name)?, config))).collect::<Result<_>>()?;
        batch.check(run, (mean, &upstream), Some(&launches), &mut outputs)?;
    }
    if batch.start(run, "on_chip", batch.call(mean).dloss(&upstream.dloss))? {
        batch.check(run, (mean, &upstream), None, &mut outputs)?;
    }
    batch.copy_baseline(run)
}

pub fn reductions<T: Float>(run: &mut Run, shape: [usize; 2]) -> Result<()> {
    let (batch, mean) = (Batch::<T>::new(run, shape)?, Reduction::Mean);
    batch.offer(run, false)?;
    if batch.start(run, LOSS_ONLY, batch.call(mean))? {
        run.work(batch.work(1));
        let mut loss = batch.terms().loss(run, mean)?;
        run.check_and_time(&mut loss, |loss| batch.call(mean).run(&batch.gpu, as_vector(loss)?))?;
    }
    for (name, reduction) in REDUCTIONS {
        let upstream = batch.terms().upstream(run, &batch.gpu, reduction)?;
        if batch.start(run, name, batch.call(reduction).dloss(&upstream.dloss))? {
            let mut outputs = (batch.terms().loss(run, reduction)?, batch.dlogits(run, &upstream)?);
            batch.check(run, (reduction, &upstream), None, &mut outputs)?;
        }
    }
    batch.copy_baseline(run)
}
