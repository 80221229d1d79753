//! Matrix products, and the layers of a network.

use lesson::{Element, Expected, Float, Result, reference};
use references::attention::{Arithmetic, Head, Matrix};
use references::norm::{Kind, Norm};

use super::Task;

/// The columns of attention's Q, K and V.
const HEAD_SIZE: usize = 32;

pub fn matrix_vector(mut task: Task, [rows, cols]: [usize; 2]) -> Result<()> {
    let (a, x) = (task.noise::<f32, 2>("a", [rows, cols])?, task.noise::<f32, 2>("x", [cols, 1])?);
    let expected = reference::matmul::<f32, f32>(&a.values, &x.values, [rows, 1, cols]);
    task.beside(("y", &[rows, 1]), expected, |gpu, y| cuda_kernels::matmul(&a.array, &x.array).run(gpu, y))
}

pub fn matmul<T: Element + Float>(mut task: Task, [m, n, k]: [usize; 3]) -> Result<()> {
    let (a, b) = (task.noise::<T, 2>("a", [m, k])?, task.noise::<T, 2>("b", [k, n])?);
    let expected = reference::matmul::<T, f32>(&a.values, &b.values, [m, n, k]);
    task.beside(("c", &[m, n]), expected, |gpu, c| cuda_kernels::matmul(&a.array, &b.array).run(gpu, c))
}

pub fn softmax(mut task: Task, [rows, cols]: [usize; 2]) -> Result<()> {
    // In some rows every exponential overflows, and in others it vanishes, unless the largest is taken off first.
    let score = |(i, x): (usize, f32)| 4.0 * x + [0.0, 120.0, -120.0][i / cols % 3];
    let scores = task.run.input::<f32>("x", [rows, cols])?.into_iter().enumerate().map(score).collect();
    let x = task.given::<f32, 2>("x", [rows, cols], scores)?;
    let expected = references::softmax::forward(&x.values, cols, false, false);
    task.beside(("y", &[rows, cols]), expected, |gpu, y| cuda_kernels::softmax(&x.array).run(gpu, y))
}

pub fn layer_norm(mut task: Task, [rows, cols]: [usize; 2]) -> Result<()> {
    // Every other row has a large mean, which a variance from the mean of the squares does not survive.
    let shifted = |(i, x): (usize, f32)| x + 300.0 * (i / cols % 2) as f32;
    let values = task.run.input::<f32>("x", [rows, cols])?.into_iter().enumerate().map(shifted).collect();
    let x = task.given::<f32, 2>("x", [rows, cols], values)?;
    let (weight, bias) = (vec![1.0; cols], vec![0.0; cols]);
    let norm = Norm { kind: Kind::Layer, shape: [1, rows, cols], epsilon: 1e-5, x: &x.values, weight: &weight };
    let expected = Expected::<f32>::each(rows * cols, norm.forward(&norm.statistics(), &bias));
    task.beside(("y", &[rows, cols]), expected, |gpu, y| cuda_kernels::layer_norm(&x.array).run(gpu, y))
}

pub fn attention(mut task: Task, [n]: [usize; 1]) -> Result<()> {
    let shape = [1, 1, n, HEAD_SIZE];
    // Scores this far apart make a missing rescale show.
    let sharp = task.run.input::<f32>("q", shape)?.iter().map(|q| 8.0 * q).collect();
    let inputs = [task.given::<f32, 4>("q", shape, sharp)?, task.noise("k", shape)?, task.noise("v", shape)?];
    let [q, k, v] = inputs
        .each_ref()
        .map(|input| Matrix { cols: HEAD_SIZE, items: input.values.iter().map(|&x| x.into()).collect() });
    let head = Head { q, k, v, mask: vec![0.0; n], scale: (HEAD_SIZE as f64).sqrt().recip(), causal: false };
    let out = head.attend(None, Arithmetic::of::<f32>().scaling_first()).out;
    let [q, k, v] = inputs.each_ref().map(|input| &input.array);
    let expected = Expected::within(out.values.items, out.bounds.items);
    task.beside(("out", &shape), expected, |gpu, out| cuda_kernels::attention(q, k, v).run(gpu, out))
}
