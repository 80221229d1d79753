//! Arrays of noise that know their own values, for the operations on rows.

use cuda_kernels::{Array, Float, Gpu, Result, View, ViewMut};

use crate::support::{Rng, Scattered, assert_close, capturing, on_gpu, wide};

/// A [`Scattered`] array, and what it held at first.
pub struct Sample<T> {
    pub array: Scattered<T>,
    pub values: Vec<f64>,
}

impl<T: Float> Sample<T> {
    /// Uniform in [-4, 4).
    pub fn new(gpu: &Gpu, rng: &mut Rng, shape: impl AsRef<[usize]>) -> Result<Self> {
        let noise = rng.noise::<f32>(shape.as_ref().iter().product());
        Self::of(gpu, rng, shape, noise.into_iter().map(|x| 4.0 * f64::from(x)))
    }

    pub fn of(
        gpu: &Gpu,
        rng: &mut Rng,
        shape: impl AsRef<[usize]>,
        values: impl IntoIterator<Item = f64>,
    ) -> Result<Self> {
        let values: Vec<T> = values.into_iter().map(T::from_f64).collect();
        Ok(Self { array: Scattered::new(gpu, rng, shape, &values)?, values: wide(&values) })
    }

    pub fn view(&self) -> View<'_, T> {
        self.array.view()
    }

    pub fn view_mut(&mut self) -> ViewMut<'_, T> {
        self.array.view_mut()
    }

    pub fn read(&self, gpu: &Gpu) -> Vec<f64> {
        wide(&self.array.read(gpu))
    }

    /// Asserts that it now holds `expected`, but for rounding to its type and an error of `bound`.
    #[track_caller]
    pub fn assert_is(&self, gpu: &Gpu, what: &str, expected: &[f64], bound: f64) {
        assert_close(&format!("{what}, {:?}", self.view()), &self.array.read(gpu), expected, |_| bound);
    }

    #[track_caller]
    pub fn assert_unchanged(&self, gpu: &Gpu) {
        assert_eq!(self.read(gpu), self.values);
    }
}

/// A matrix of noise whose rows are aligned and lie `pitch` apart, with NaN between them.
pub struct Padded<T> {
    memory: Array<T>,
    cols: usize,
    pub values: Vec<f64>,
}

impl<T: Float> Padded<T> {
    pub fn new(gpu: &Gpu, rng: &mut Rng, [rows, cols]: [usize; 2], pitch: usize) -> Result<Self> {
        let (values, mut host) = (rng.noise::<T>(rows * cols), vec![T::from_f64(f64::NAN); rows * pitch]);
        host.chunks_mut(pitch).zip(values.chunks(cols)).for_each(|(row, values)| row[..cols].copy_from_slice(values));
        Ok(Self { memory: gpu.upload(&host, [rows, pitch])?, cols, values: wide(&values) })
    }

    pub fn view(&self) -> View<'_, T> {
        self.memory.view().slice(1, 0..self.cols).unwrap()
    }

    pub fn view_mut(&mut self) -> ViewMut<'_, T> {
        self.memory.view_mut().slice(1, 0..self.cols).unwrap()
    }

    /// Its elements. Asserts that the gaps are as they were.
    #[track_caller]
    pub fn read(&self, gpu: &Gpu) -> Vec<T> {
        let host = gpu.download(&self.memory).unwrap();
        let rows = host.chunks(self.memory.shape()[1]);
        assert!(rows.clone().all(|row| row[self.cols..].iter().all(|gap| gap.to_f64().is_nan())), "a gap was written");
        rows.flat_map(|row| &row[..self.cols]).copied().collect()
    }
}

/// Runs `calls` once, as a graph, and asserts that they copied no array. The handle must not have used scratch memory
/// yet, so that a copy would have to allocate.
#[track_caller]
pub fn run_without_copies(gpu: &Gpu, calls: impl FnOnce() -> Result<()>) -> Result<()> {
    let graph = capturing(|| gpu.capture(calls))?;
    assert!(!graph.allocates(), "an array went through scratch memory");
    gpu.replay(&graph)?;
    gpu.synchronize()
}

/// `small`, and on a GPU `large` too.
pub fn cases<'a, T: Copy>(small: &'a [T], large: &'a [T]) -> impl Iterator<Item = T> + 'a {
    small.iter().chain(large.iter().filter(|_| on_gpu())).copied()
}

/// Calls a function for each type of float in turn, one type for each case.
macro_rules! in_each_type {
    ($index:expr, $check:ident $arguments:tt) => {
        match $index % 3 {
            0 => $check::<f32> $arguments,
            1 => $check::<cuda_kernels::bf16> $arguments,
            _ => $check::<cuda_kernels::f16> $arguments,
        }
    };
}
pub(crate) use in_each_type;

pub fn each(len: usize, value: impl Fn(usize) -> f64) -> Vec<f64> {
    (0..len).map(value).collect()
}

/// `ln Σ exp` of each row.
pub fn log_sums(values: &[f64], cols: usize) -> Vec<f64> {
    values.chunks(cols).map(|row| row.iter().map(|x| x.exp()).sum::<f64>().ln()).collect()
}
