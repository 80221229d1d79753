//! Cross-entropy: the ladder, and each reduction.

use cudarc::driver::{CudaFunction, CudaSlice};
use lesson::{Expected, Float, Output, Result, Run, Rung, Work, grid, parallel};
use losses::{CrossEntropy, HEADERS, Reduction};

use super::{LOSS_ONLY, NOT_FINITE, REDUCTIONS, Terms, Upstream};
use crate::reference::{Classified, Near};

const SEPARATE: Rung = lesson::rung!("1_separate.cu").headers(HEADERS);
const FUSED: Rung = lesson::rung!("2_fused.cu").headers(HEADERS);
const IGNORED: i32 = -100;

/// Logits of ±10⁴, masks of −∞, and a large mean with a small spread. The loss is finite.
pub const EXTREME: &str = "extreme";
pub const BAD_LABELS: &str = "bad labels";
pub const ALL_IGNORED: &str = "all ignored";

/// A case's inputs, and its reference.
struct Batch<T> {
    shape: [usize; 2],
    values: Vec<T>,
    logits: CudaSlice<T>,
    labels: CudaSlice<i32>,
    counted: usize,
    rows: Vec<Classified>,
}

impl<T: Float> Batch<T> {
    fn new(run: &Run, shape @ [rows, cols]: [usize; 2]) -> Result<Self> {
        let ([classes], data) = (grid::as_ints([cols])?, run.data());
        let mut labels = run.input::<i32>("labels", [rows])?;
        let is_users = run.file("labels").is_some();
        for (row, label) in labels.iter_mut().enumerate().filter(|_| !is_users) {
            *label = match (data, row % 8) {
                (ALL_IGNORED, _) | (_, 7) => IGNORED,
                (BAD_LABELS, kind @ 0..4) => [classes, -1, i32::MAX, i32::MIN][kind],
                (_, 1) => classes - 1,
                (_, 2) => 0,
                _ => label.rem_euclid(classes),
            };
        }
        let values = super::input::<T>(run, "logits", shape, |i, noise| {
            if data.is_empty() {
                return 4.0 * noise;
            }
            let (row, is_label) = (i / cols, labels[i / cols] == (i % cols) as i32);
            match (data, row % 5) {
                (EXTREME, 0) => 1e4 * noise.signum(),
                (EXTREME, 1) => 1e4 * noise,
                (EXTREME, 2) => -1e4 + noise,
                (EXTREME, 3) if !is_label => f64::NEG_INFINITY,
                (EXTREME, 4) if !is_label && noise < 0.5 => f64::NEG_INFINITY,
                (NOT_FINITE, 0) => f64::NEG_INFINITY,
                (NOT_FINITE, 1) if is_label => f64::NEG_INFINITY,
                (NOT_FINITE, 2) if i % cols == cols / 2 => f64::NAN,
                (NOT_FINITE, 3) if i % cols == cols / 2 => f64::INFINITY,
                _ => 4.0 * noise,
            }
        })?;
        Ok(Self {
            shape,
            logits: run.stream().clone_htod(&values)?,
            labels: run.stream().clone_htod(&labels)?,
            counted: labels.iter().filter(|&&label| label != IGNORED).count(),
            rows: parallel::map(rows, |row| {
                Classified::new(&super::wide_row(&values, row, cols), labels[row], IGNORED)
            }),
            values,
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

    /// Starts a row in which the library's own kernel runs.
    fn start(&self, run: &mut Run, name: &'static str, reduction: Reduction) -> Result<Option<CrossEntropy>> {
        let loss = CrossEntropy::new(self.shape[1], reduction);
        let aligned: &[u64] = if name == LOSS_ONLY { &[0] } else { &[0, 0] };
        let (rung, config) = loss.rung::<T>(run.stream().context(), self.shape[0], aligned)?;
        let kernel = run.rung(rung.named(name))?;
        // SAFETY: the kernel is that rung's, or the user's file with the same parameters, and the arrays are aligned.
        Ok(kernel.map(|kernel| unsafe { loss.with_launches(vec![(CudaFunction::clone(&kernel), config)]) }))
    }

    fn check(
        &self,
        run: &mut Run,
        mut loss: CrossEntropy,
        upstream: &Upstream,
        outputs: &mut (Output<f32>, Output<T>),
    ) -> Result<()> {
        let stream = run.stream();
        run.work(Work::bytes(2 * self.logits.num_bytes() + 2 * self.labels.num_bytes()));
        run.check_and_time(outputs, |(total, dlogits)| {
            loss.forward_backward(&stream, &self.logits, &self.labels, &upstream.dloss, total, dlogits)
        })
    }
}

pub fn ladder(run: &mut Run, shape @ [rows, cols]: [usize; 2]) -> Result<()> {
    let (batch, mean) = (Batch::<f32>::new(run, shape)?, Reduction::Mean);
    let upstream = batch.terms().upstream(run, mean)?;
    let mut outputs = (batch.terms().loss(run, mean)?, batch.dlogits(run, &upstream)?);

    let config = grid::blocks(rows, cols.next_multiple_of(32).min(1024) as u32)?;
    for (rung, kernels) in [(SEPARATE, &["log_softmax", "separate"][..]), (FUSED, &["fused"])] {
        let Some(file) = run.rung(rung.of_type::<f32>())? else { continue };
        let launches = kernels.iter().map(|name| Ok((file.function(name)?, config))).collect::<Result<_>>()?;
        // SAFETY: each of these kernels takes a `Batch` of floats, and a block for each row.
        batch.check(run, unsafe { CrossEntropy::new(cols, mean).with_launches(launches) }, &upstream, &mut outputs)?;
    }
    if let Some(loss) = batch.start(run, "on_chip", mean)? {
        batch.check(run, loss, &upstream, &mut outputs)?;
    }
    run.work(Work::bytes(2 * batch.logits.num_bytes()));
    run.copy_baseline()
}

pub fn reductions<T: Float>(run: &mut Run, shape: [usize; 2]) -> Result<()> {
    let (stream, batch) = (run.stream(), Batch::<T>::new(run, shape)?);
    if let Some(mut loss) = batch.start(run, LOSS_ONLY, Reduction::Mean)? {
        run.work(Work::bytes(batch.logits.num_bytes() + 2 * batch.labels.num_bytes()));
        let mut total = batch.terms().loss(run, Reduction::Mean)?;
        run.check_and_time(&mut total, |total| loss.forward(&stream, &batch.logits, &batch.labels, total))?;
    }
    for (name, reduction) in REDUCTIONS {
        let Some(loss) = batch.start(run, name, reduction)? else { continue };
        let upstream = batch.terms().upstream(run, reduction)?;
        let mut outputs = (batch.terms().loss(run, reduction)?, batch.dlogits(run, &upstream)?);
        batch.check(run, loss, &upstream, &mut outputs)?;
    }
    run.work(Work::bytes(2 * batch.logits.num_bytes()));
    run.copy_baseline()
}
