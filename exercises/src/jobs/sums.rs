//! Jobs that gather many inputs into an output.

use lesson::parallel::map;
use lesson::{Expected, Result};

use super::Task;

/// An output for each list of terms, of which the longest has `most`.
fn totals<Terms: Iterator<Item = f64>>(
    len: usize,
    most: usize,
    terms: impl Fn(usize) -> Terms + Sync,
) -> Expected<f32> {
    Expected::sums(map(len, |i| terms(i).sum()), map(len, |i| terms(i).map(f64::abs).sum()), most)
}

/// ±1 and ±2, whose sums are exact in any order. One lost term then shows, however long the sum.
fn integers(task: &mut Task, name: &'static str, n: usize) -> Result<super::task::Input<f32>> {
    let random = task.random(name);
    task.given(name, [n], map(n, |i| [-2.0, -1.0, 1.0, 2.0][(random.bits(i) % 4) as usize]))
}

fn exactly(n: usize, term: impl Fn(usize) -> f32) -> Expected<f32> {
    Expected::close(vec![(0..n).map(|i| f64::from(term(i))).sum()], 0.0, 0.0)
}

pub fn sum(mut task: Task, [n]: [usize; 1]) -> Result<()> {
    let x = integers(&mut task, "x", n)?;
    task.beside(("total", &[1]), exactly(n, |i| x[i]), |gpu, total| cuda_kernels::sum(&x.array).run(gpu, total))
}

pub fn dot(mut task: Task, [n]: [usize; 1]) -> Result<()> {
    let (a, b) = (integers(&mut task, "a", n)?, integers(&mut task, "b", n)?);
    task.beside_copy("total", &[1], exactly(n, |i| a[i] * b[i]))
}

pub fn maximum(mut task: Task, [n]: [usize; 1]) -> Result<()> {
    // All are negative, so that a maximum which starts from 0 shows.
    let values = task.run.input::<f32>("x", [n])?.iter().map(|x| x - 2.0).collect();
    let x = task.given::<f32, 1>("x", [n], values)?;
    let expected = Expected::exact(vec![x.values.iter().copied().fold(f32::MIN, f32::max)]);
    task.beside(("largest", &[1]), expected, |gpu, largest| cuda_kernels::maximum(&x.array).run(gpu, largest))
}

pub fn count(mut task: Task, [n]: [usize; 1]) -> Result<()> {
    let x = task.noise::<f32, 1>("x", [n])?;
    task.beside_copy("count", &[1], Expected::exact(vec![x.values.iter().filter(|&&x| x > 0.0).count() as i32]))
}

pub fn along(mut task: Task, [rows, cols]: [usize; 2], axis: usize) -> Result<()> {
    let x = &task.noise::<f32, 2>("x", [rows, cols])?;
    let ([len, terms], [apart, step]) = if axis == 0 { ([cols, rows], [1, cols]) } else { ([rows, cols], [cols, 1]) };
    let expected = totals(len, terms, |i| (0..terms).map(move |j| f64::from(x[i * apart + j * step])));
    task.beside(("sums", &[len]), expected, |gpu, sums| cuda_kernels::sum(&x.array).along(axis).run(gpu, sums))
}

pub fn histogram(mut task: Task, [n]: [usize; 1]) -> Result<()> {
    let (x, mut bins) = (task.noise::<u8, 1>("x", [n])?, vec![0_u32; 256]);
    x.values.iter().for_each(|&byte| bins[usize::from(byte)] += 1);
    task.beside(("bins", &[256]), Expected::exact(bins), |gpu, bins| cuda_kernels::histogram(&x.array).run(gpu, bins))
}

pub fn scan(mut task: Task, [n]: [usize; 1]) -> Result<()> {
    // Small numbers keep a failure's message readable.
    let random = task.random("x");
    let x = task.given("x", [n], map(n, |i| 1 + (random.bits(i) % 9) as u32))?;
    let mut sums = x.values.clone();
    (1..n).for_each(|i| sums[i] += sums[i - 1]);
    task.beside(("y", &[n]), Expected::exact(sums), |gpu, y| cuda_kernels::scan(&x.array).run(gpu, y))
}

pub fn sparse(mut task: Task, [n]: [usize; 1]) -> Result<()> {
    const LONGEST_ROW: u64 = 12;
    let (lengths, places) = (task.random("lengths"), task.random("columns"));
    // Some rows are empty, but never the first: an array needs an element.
    let mut offsets = vec![0];
    (0..n).for_each(|row| offsets.push(offsets[row] + (lengths.bits(row) % LONGEST_ROW).max((row == 0).into()) as u32));
    let count = offsets[n] as usize;
    let offsets = &task.given("offsets", [n + 1], offsets)?;
    let columns = &task.given("columns", [count], map(count, |i| (places.bits(i) % n as u64) as u32))?;
    let (values, x) = (&task.noise::<f32, 1>("values", [count])?, &task.noise::<f32, 1>("x", [n])?);
    let term = |i: u32| f64::from(values[i as usize]) * f64::from(x[columns[i as usize] as usize]);
    let expected = totals(n, LONGEST_ROW as usize, |row| (offsets[row]..offsets[row + 1]).map(term));
    task.beside(("y", &[n]), expected, |gpu, y| {
        cuda_kernels::spmv(&offsets.array, &columns.array, &values.array, &x.array).run(gpu, y)
    })
}
