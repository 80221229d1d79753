//! Jobs in which an output depends on a few inputs.

use lesson::parallel::map;
use lesson::{Expected, Result};

use super::Task;

/// A few roundings of numbers near 1.
fn nearly(values: Vec<f64>) -> Expected<f32> {
    Expected::close(values, 0.0, 8.0 * f64::from(f32::EPSILON))
}

pub fn add(mut task: Task, [n]: [usize; 1]) -> Result<()> {
    let (a, b) = (task.noise::<f32, 1>("a", [n])?, task.noise::<f32, 1>("b", [n])?);
    let expected = Expected::exact(map(n, |i| a[i] + b[i]));
    task.beside(("c", &[n]), expected, |gpu, c| cuda_kernels::add(&a.array, &b.array).run(gpu, c))
}

pub fn scale(mut task: Task, [n]: [usize; 1]) -> Result<()> {
    let x = task.noise::<f32, 1>("x", [n])?;
    task.beside_copy("y", &[n], Expected::exact(map(n, |i| 2.0 * x[i] + 1.0)))
}

pub fn scale_by(mut task: Task, [n]: [usize; 1]) -> Result<()> {
    let (x, factor) = (task.noise::<f32, 1>("x", [n])?, task.noise::<f32, 1>("factor", [1])?);
    task.beside_copy("y", &[n], Expected::exact(map(n, |i| factor[0] * x[i])))
}

pub fn reverse(mut task: Task, [n]: [usize; 1]) -> Result<()> {
    let x = task.noise::<f32, 1>("x", [n])?;
    task.beside_copy("y", &[n], Expected::exact(map(n, |i| x[n - 1 - i])))
}

pub fn grey(mut task: Task, [n]: [usize; 1]) -> Result<()> {
    let rgb = task.noise::<f32, 2>("rgb", [n, 3])?;
    let grey = |i| (0..3).zip([0.299, 0.587, 0.114]).map(|(c, weight)| weight * f64::from(rgb[3 * i + c])).sum();
    task.beside_copy("grey", &[n], nearly(map(n, grey)))
}

pub fn even_odd(mut task: Task, [n]: [usize; 1]) -> Result<()> {
    let x = task.noise::<f32, 1>("x", [n])?;
    let step = |i: usize, v: f32| if i.is_multiple_of(2) { 0.5 * v + x[i] } else { (x[i] - v).max(0.25 * v) };
    task.beside_copy("y", &[n], Expected::exact(map(n, |i| (0..100).fold(0.0, |v, _| step(i, v)))))
}

pub fn smooth(mut task: Task, [n]: [usize; 1]) -> Result<()> {
    let x = task.noise::<f32, 1>("x", [n])?;
    let around = |i: usize| (i.saturating_sub(1)..n.min(i + 2)).map(|j| f64::from(x[j])).sum();
    task.beside_copy("y", &[n], nearly(map(n, around)))
}

pub fn blur(mut task: Task, [rows, cols]: [usize; 2]) -> Result<()> {
    let x = task.noise::<f32, 2>("x", [rows, cols])?;
    let near = |at: usize, extent: usize| [at.saturating_sub(1), at, (at + 1).min(extent - 1)];
    let mean = |i: usize| {
        let window = near(i / cols, rows).map(|row| near(i % cols, cols).map(|col| f64::from(x[row * cols + col])));
        window.as_flattened().iter().sum::<f64>() / 9.0
    };
    task.beside_copy("y", &[rows, cols], nearly(map(rows * cols, mean)))
}

pub fn merge(mut task: Task, [m, n]: [usize; 2]) -> Result<()> {
    let mut sorted = |name, len| {
        // So few values make ties, within an array and between the two.
        let random = task.random(name);
        let mut keys = map(len, |i| (random.bits(i) % (m + n) as u64) as i32);
        keys.sort_unstable();
        task.given(name, [len], keys)
    };
    let mut merged = [sorted("a", m)?.values, sorted("b", n)?.values].concat();
    merged.sort();
    task.beside_copy("c", &[m + n], Expected::exact(merged))
}

pub fn add_to_rows(mut task: Task, [rows, cols]: [usize; 2]) -> Result<()> {
    let (x, bias) = (task.noise::<f32, 2>("x", [rows, cols])?, task.noise::<f32, 1>("bias", [cols])?);
    let expected = Expected::exact(map(rows * cols, |i| x[i] + bias[i % cols]));
    task.beside(("y", &[rows, cols]), expected, |gpu, y| cuda_kernels::add_bias(&x.array, &bias.array).run(gpu, y))
}

pub fn transpose(mut task: Task, [rows, cols]: [usize; 2]) -> Result<()> {
    let x = task.noise::<f32, 2>("x", [rows, cols])?;
    let expected = Expected::exact(map(rows * cols, |i| x[i % rows * cols + i / rows]));
    task.beside(("y", &[cols, rows]), expected, |gpu, y| cuda_kernels::transpose(&x.array).run(gpu, y))
}
