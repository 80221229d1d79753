//! Finds the image that best explains the samples: FᴴWF · image = FᴴW · d, by conjugate gradients.

use cuda_kernels::{Array, Gpu, add, add_in_place, copy, fill, matmul};
use lesson::Result;

use crate::gridding::{Gridding, Sample};

/// A residual this small is gridding's own error, and further steps would only magnify it.
const LEAST_RESIDUAL: f32 = 1e-5;

pub struct Solver {
    pub image: Array<f32>,
    gridding: Gridding,
    /// W: small where samples crowd, as spokes do in the middle. Without it, the solver would take far more steps.
    weights: Array<f32>,
    weighted: Array<f32>,
    predicted: Array<f32>,
    residual: Array<f32>,
    direction: Array<f32>,
    spare: Array<f32>,
    dot: Array<f32>,
}

impl Solver {
    pub fn new(gpu: &Gpu, mut gridding: Gridding, side: usize, samples: &[Sample]) -> Result<Self> {
        let (rows, image) = ([samples.len(), 4], || gpu.zeros([side, side, 2]));
        // Pipe and Menon's rule: smear the weights, and divide each by what is then found at its place.
        let (mut weights, mut predicted) = (vec![1.0; samples.len()], gpu.zeros(rows)?);
        let ones = gpu.upload(&weights, [samples.len()])?;
        for _ in 0..5 {
            let placed = Vec::from_iter(samples.iter().zip(&weights).flat_map(|(&[kx, ky, ..], &w)| [kx, ky, w, 0.0]));
            let placed = gpu.upload(&placed, rows)?;
            gridding.spread(gpu, &placed)?;
            gridding.interpolate(gpu, [&ones, &placed], predicted.view_mut())?;
            weights.iter_mut().zip(gpu.download(&predicted)?.chunks(4)).for_each(|(weight, found)| *weight /= found[2]);
        }
        // Weights that add up to 1 keep the sums near the data's own size.
        let total = weights.iter().map(|&weight| f64::from(weight)).sum::<f64>() as f32;
        weights.iter_mut().for_each(|weight| *weight /= total);
        let weighted =
            Vec::from_iter(samples.iter().zip(&weights).flat_map(|(&[kx, ky, re, im], w)| [kx, ky, w * re, w * im]));
        Ok(Self {
            image: image()?,
            gridding,
            weights: gpu.upload(&weights, [samples.len()])?,
            weighted: gpu.upload(&weighted, rows)?,
            predicted,
            residual: image()?,
            direction: image()?,
            spare: image()?,
            dot: gpu.zeros([1, 1])?,
        })
    }

    /// Starts from a black image. After each step `goes_on` gets the image, and the residual's length as a share of the first.
    pub fn solve(
        &mut self,
        gpu: &Gpu,
        steps: usize,
        mut goes_on: impl FnMut(&Array<f32>, f32) -> Result<bool>,
    ) -> Result<()> {
        let Self { image, gridding, weights, weighted, predicted, residual, direction, spare, dot } = self;
        // Complex numbers are pairs of real ones here: the products that the method needs are all real.
        let mut dot = |a: &Array<f32>, b: &Array<f32>| -> Result<f32> {
            matmul(a.view().reshape([1, a.len()])?, b.view().reshape([b.len(), 1])?).run(gpu, &mut *dot)?;
            Ok(gpu.download(&*dot)?[0])
        };
        fill(0.0).run(gpu, &mut *image)?;
        gridding.adjoint(gpu, weighted, residual.view_mut())?;
        copy(&*residual).run(gpu, &mut *direction)?;
        let first = dot(residual, residual)?;
        let mut squared = first;
        for _ in 0..steps {
            if squared <= LEAST_RESIDUAL.powi(2) * first {
                break;
            }
            gridding.forward(gpu, direction, [weights, weighted], predicted.view_mut())?;
            gridding.adjoint(gpu, predicted, spare.view_mut())?;
            let length = squared / dot(direction, spare)?;
            add_in_place(&*direction).scale(length).run(gpu, &mut *image)?;
            add_in_place(&*spare).scale(-length).run(gpu, &mut *residual)?;

            // The next direction keeps some of the last, by just enough that it undoes none of the earlier steps.
            let before = std::mem::replace(&mut squared, dot(residual, residual)?);
            add(&*residual, &*direction).scale(squared / before).run(gpu, &mut *spare)?;
            std::mem::swap(direction, spare);
            if !goes_on(image, (squared / first).sqrt())? {
                break;
            }
        }
        Ok(())
    }
}
