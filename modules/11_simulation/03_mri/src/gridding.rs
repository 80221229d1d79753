//! F and Fᴴ by way of a grid and the library's FFT.

use std::f64::consts::TAU;

use cuda_kernels::{Array, Gpu, ViewMut, fft, fill};
use lesson::{Error, Kernel, Result, Rung, SourceFile, grid, launch, rung, source};

pub const HEADERS: [SourceFile; 1] = [source!("sample.cuh")];
pub const GRIDDING: Rung = rung!("6_gridding.cu").headers(&HEADERS);
/// As in the kernels.
const WIDTH: usize = 6;

/// `Sample` in `sample.cuh`: kx, ky, and the two parts of the value there.
pub type Sample = [f32; 4];

pub fn check_sizes(side: usize, samples: usize) -> Result<()> {
    if side > 1 << 13 || samples > 1 << 25 {
        return Err(Error::input("an image may be 8192 pixels wide, and have 2^25 samples, at most"));
    }
    Ok(())
}

/// All arrays that it is given are dense: rows of [`Sample`]s, and images of its side × side × 2.
pub struct Gridding {
    file: Kernel,
    side: usize,
    corrections: Array<f32>,
    grid: Array<f32>,
    halfway: Array<f32>,
}

impl Gridding {
    pub fn new(gpu: &Gpu, side: usize, file: &Kernel) -> Result<Self> {
        const POINTS: usize = 256;
        let bump = |distance: f64| (2.3 * WIDTH as f64 * ((1.0 - distance * distance).sqrt() - 1.0)).exp();
        let transform = |pixel: usize| {
            let turns = (pixel as f64 - (side / 2) as f64) / (2 * side) as f64 * (WIDTH / 2) as f64;
            let distances = (0..POINTS).map(|point| (point as f64 + 0.5) / POINTS as f64);
            distances.map(|distance| bump(distance) * (TAU * turns * distance).cos()).sum::<f64>() * WIDTH as f64
                / POINTS as f64
        };
        let (corrections, fine) =
            (Vec::from_iter((0..side).map(|pixel| transform(pixel).recip() as f32)), [2 * side, 2 * side, 2]);
        Ok(Self {
            file: file.clone(),
            side,
            corrections: gpu.upload(&corrections, [side])?,
            grid: gpu.zeros(fine)?,
            halfway: gpu.zeros(fine)?,
        })
    }

    /// image = Fᴴ · samples.
    pub fn adjoint(&mut self, gpu: &Gpu, samples: &Array<f32>, image: ViewMut<f32>) -> Result<()> {
        self.spread(gpu, samples)?;
        fft(&self.grid).inverse().run(gpu, &mut self.halfway)?;
        fft(self.halfway.view().permute([1, 0, 2])?).inverse().run(gpu, &mut self.grid)?;
        self.correct(gpu, image.address(), false)
    }

    /// results = weights × F · image, at the places of the samples.
    pub fn forward(
        &mut self,
        gpu: &Gpu,
        image: &Array<f32>,
        weights_and_samples: [&Array<f32>; 2],
        results: ViewMut<f32>,
    ) -> Result<()> {
        fill(0.0).run(gpu, &mut self.grid)?;
        self.correct(gpu, image.address(), true)?;
        fft(&self.grid).run(gpu, &mut self.halfway)?;
        fft(self.halfway.view().permute([1, 0, 2])?).run(gpu, &mut self.grid)?;
        self.interpolate(gpu, weights_and_samples, results)
    }

    pub fn spread(&mut self, gpu: &Gpu, samples: &Array<f32>) -> Result<()> {
        let (count, fine) = (samples.shape()[0], 2 * self.side as i32);
        let config = grid::thread_for_each(count * WIDTH * WIDTH)?;
        fill(0.0).run(gpu, &mut self.grid)?;
        // SAFETY: the arguments match the kernel's, and every k was checked to lie within ±1/2.
        Ok(unsafe { launch!(gpu, self.file, config, samples.address(), count as i32, self.grid.address(), fine) }?)
    }

    pub fn interpolate(&self, gpu: &Gpu, [weights, samples]: [&Array<f32>; 2], results: ViewMut<f32>) -> Result<()> {
        let (kernel, config) = (self.file.function("interpolate")?, grid::thread_for_each(weights.len())?);
        let ([grid, weights], count) = ([&self.grid, weights].map(Array::address), weights.len() as i32);
        // SAFETY: as in `spread`, and there is a sample and a result for each weight.
        Ok(unsafe {
            launch!(
                gpu,
                kernel,
                config,
                grid,
                2 * self.side as i32,
                weights,
                samples.address(),
                count,
                results.address()
            )
        }?)
    }

    fn correct(&self, gpu: &Gpu, image: u64, into_grid: bool) -> Result<()> {
        let (kernel, config) = (self.file.function("correct")?, grid::thread_for_each(self.side * self.side)?);
        let [corrections, grid] = [&self.corrections, &self.grid].map(Array::address);
        // SAFETY: the arguments match the kernel's, and the arrays are of this side.
        Ok(unsafe { launch!(gpu, kernel, config, corrections, image, self.side as i32, grid, i32::from(into_grid)) }?)
    }
}
