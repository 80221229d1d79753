//! The arrays that every operation starts from, on the host and on the device.

use cudarc::driver::{CudaSlice, DevicePtr};
use lesson::{Element, Error, Expected, Float, Output, Result, Run, parallel};
use normalization::job::Job;
use normalization::{EPSILON, MOMENTUM};

use crate::reference::{Bounded, Kind, Norm};

/// The name of the data whose mean is 1700 standard deviations from 0.
pub const LARGE_MEAN: &str = "large_mean";

pub struct Inputs<T> {
    kind: Kind,
    groups: [usize; 3],
    pub x: Vec<T>,
    pub weight: Vec<T>,
    /// Empty for RMSNorm.
    pub bias: Vec<T>,
    /// Has the addresses of what is in `on_device`.
    pub job: Job,
    on_device: Vec<Box<dyn std::any::Any>>,
}

impl<T: Float + Into<f64>> Inputs<T> {
    /// `groups` is `shape` as the reference sees it, and `parameters` is the shape of the weight.
    pub fn new(run: &Run, kind: Kind, shape: &[usize], groups: [usize; 3], parameters: &[usize]) -> Result<Self> {
        let (mut x, data, [_, count, inner]) = (run.input::<T>("x", shape)?, run.data(), groups);
        if !data.is_empty() {
            x = parallel::map(x.len(), |i| {
                let (group, place, noise) = (i / inner % count, i % inner, x[i].to_f64());
                T::from_f64(match (data, group % 4) {
                    (LARGE_MEAN, _) => 100.0 + 0.1 * noise,
                    ("special", 0) if i < inner && place == inner / 2 => f64::NAN,
                    ("special", 1) if place + 1 == inner => f64::INFINITY,
                    ("special", 2) => 1e4 * noise,
                    // In a long row, an element lost at either end would otherwise be lost in rounding too.
                    ("ends", _) if place < 8 || place + 8 >= inner => 100.0 + noise,
                    _ => noise,
                })
            });
        }
        if run.file("x").is_some() && kind != Kind::Frozen {
            check_squares(&x, groups)?;
        }
        let bias = if kind == Kind::Rms { Vec::new() } else { run.input("bias", parameters)? };
        let epsilon = if kind == Kind::Rms { f32::EPSILON } else { EPSILON };
        let (weight, mut on_device) = (run.input("weight", parameters)?, Vec::new());
        let mut upload = |values| upload(run, values, &mut on_device);
        let (x_at, weight_at, bias_at) = (upload(&x)?, upload(&weight)?, upload(&bias)?);
        let job = Job { x: x_at, weight: weight_at, bias: bias_at, epsilon, momentum: MOMENTUM, ..Job::default() };
        Ok(Self { kind, groups, x, weight, bias, job, on_device })
    }

    pub fn reference(&self) -> Norm<'_, T> {
        Norm { kind: self.kind, shape: self.groups, epsilon: self.job.epsilon.into(), x: &self.x, weight: &self.weight }
    }

    /// The output of a forward pass with these statistics.
    pub fn forward(&self, run: &Run, shape: &[usize], statistics: &Bounded) -> Result<Output<T>> {
        run.output("y", shape, Expected::each(self.x.len(), self.reference().forward(statistics, &self.bias)))
    }

    /// Makes these statistics an input of the job.
    pub fn give_statistics(&mut self, run: &Run, statistics: &[f32]) -> Result<Bounded> {
        self.job.statistics = upload(run, statistics, &mut self.on_device)?;
        Ok(Bounded::given(statistics))
    }

    /// Adds the inputs of a backward pass, and gives its outputs: dx, dweight and dbias. The statistics are `frozen`,
    /// or else those that the forward pass would have saved.
    pub fn backward(
        &mut self,
        run: &Run,
        shape: &[usize],
        frozen: Option<Vec<f32>>,
    ) -> Result<(Output<T>, Output<T>, Output<T>)> {
        let saved = || self.reference().statistics().values.iter().map(|&value| value as f32).collect();
        let statistics = frozen.unwrap_or_else(saved);
        let (statistics, dy) = (self.give_statistics(run, &statistics)?, run.input::<T>("dy", shape)?);
        self.job.dy = upload(run, &dy, &mut self.on_device)?;
        let reference = self.reference();
        let (dx, [dweight, dbias]) = reference.backward(&statistics, &dy);
        let for_parameter = |name, expected| run.output(name, [self.weight.len()], expected);
        let (dweight, dbias) =
            (for_parameter("dweight", dweight.expected())?, for_parameter("dbias", dbias.expected())?);
        Ok((run.output("dx", shape, Expected::each(dy.len(), dx))?, dweight, dbias))
    }

    /// The job, with the outputs that [`backward`](Self::backward) gave.
    pub fn job_with_gradients(
        &self,
        (dx, dweight, dbias): (&mut CudaSlice<T>, &mut CudaSlice<T>, &mut CudaSlice<T>),
    ) -> Job {
        Job { dx: address(dx), dweight: address(dweight), dbias: address(dbias), ..self.job }
    }
}

/// Refuses finite data whose squares overflow the kernels' sums, which would otherwise be blamed on them.
fn check_squares<T: Float>(x: &[T], [_, count, inner]: [usize; 3]) -> Result<()> {
    let mut squares = vec![0.0; count];
    for (i, x) in x.iter().map(|x| x.to_f64()).enumerate().filter(|(_, x)| x.is_finite()) {
        // No distance between two elements is more than twice the larger.
        squares[i / inner % count] += (2.0 * x).powi(2);
    }
    match squares.iter().position(|&sum| sum > f32::MAX.into()) {
        Some(group) => Err(Error::input(format!("x is too large: the squares of its group {group} overflow FP32"))),
        None => Ok(()),
    }
}

/// Copies `values` to memory that lives as long as `keep` does. Empty ones get the address 0.
fn upload<E: Element>(run: &Run, values: &[E], keep: &mut Vec<Box<dyn std::any::Any>>) -> Result<u64> {
    if values.is_empty() {
        return Ok(0);
    }
    let buffer = run.stream().clone_htod(values)?;
    let at = address(&buffer);
    keep.push(Box::new(buffer));
    Ok(at)
}

/// The lesson has one stream, so cudarc need not be told who uses a buffer.
pub fn address<T>(buffer: &CudaSlice<T>) -> u64 {
    buffer.device_ptr(buffer.stream()).0
}
