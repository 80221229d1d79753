//! Sums of rows and of channels.

use cuda_kernels::*;

use crate::samples::{Padded, Sample, cases, in_each_type};
use crate::support::{Rng, assert_close, assert_refused, on_device, run_then_replay};

/// The terms are small integers, so every sum is exact, and a lost term shows.
fn check<T: Float>(gpu: &Gpu, rng: &mut Rng, shape: &[usize], axis: usize) -> Result<()> {
    let terms: Vec<f64> = (0..shape.iter().product()).map(|_| rng.below(9) as f64 - 4.0).collect();
    let (x, cols) = (Sample::<T>::of(gpu, rng, shape, terms)?, shape[axis]);
    let (mut expected, plane) = (vec![0.0; cols], shape[axis + 1..].iter().product::<usize>());
    x.values.iter().enumerate().for_each(|(i, term)| expected[i / plane % cols] += term);

    let mut sums = Sample::<f32>::new(gpu, rng, [cols])?;
    let operation = if axis + 1 == shape.len() { sum_rows(x.view()) } else { sum_channels(x.view()) };
    run_then_replay(gpu, || {
        operation.run(gpu, sums.view_mut())?;
        operation.accumulate().run(gpu, sums.view_mut())
    })?;
    sums.assert_is(gpu, "the sums", &expected.iter().map(|sum| 2.0 * sum).collect::<Vec<_>>(), 0.0);
    Ok(())
}

#[test]
fn rows_and_channels_are_summed_on_any_views() {
    let small: &[&[usize]] =
        &[&[5], &[300, 16], &[3, 50, 33], &[0, 4], &[4, 0], &[2, 3, 4104], &[1100, 2, 3], &[5, 8, 3, 3], &[2, 3, 0]];
    let large: &[&[usize]] = &[&[8192, 768], &[300_000, 10], &[7, 50_257], &[16, 64, 28, 28]];
    on_device(|gpu| {
        let rng = &mut Rng(1);
        for (index, shape) in cases(small, large).enumerate() {
            for axis in [shape.len() - 1, shape.len().min(2) - 1] {
                in_each_type!(index, check(gpu, rng, shape, axis))?;
            }
        }
        Ok(())
    });
}

#[test]
fn aligned_pitches_and_channels_last_are_summed() {
    on_device(|gpu| {
        let (x, mut sums) = (Padded::<bf16>::new(gpu, &mut Rng(2), [300, 24], 32)?, gpu.zeros::<f32>([24])?);
        let expected: Vec<f64> = (0..24).map(|col| x.values[col..].iter().step_by(24).sum()).collect();
        sum_rows(x.view()).run(gpu, &mut sums)?;
        assert_close("rows", &gpu.download(&sums)?, &expected, |_| 1e-4);
        let pixels = gpu.upload(&x.read(gpu), [3, 10, 10, 24])?;
        sum_channels(pixels.view().permute([0, 3, 1, 2])?).run(gpu, &mut sums)?;
        assert_close("channels", &gpu.download(&sums)?, &expected, |_| 1e-4);
        Ok(())
    });
}

#[test]
fn misfits_are_named() {
    on_device(|gpu| {
        let (x, mut sums) = (gpu.zeros::<f32>([6])?, gpu.zeros::<f32>([2])?);
        assert_refused(sum_rows(&x).run(gpu, &mut sums), ErrorKind::Shape, "sums is 2, and must be 6");
        assert_refused(sum_channels(&x).run(gpu, &mut sums), ErrorKind::Shape, "batch x channels");
        assert_refused(sum_rows(&gpu.zeros::<f32>([])?).run(gpu, &mut sums), ErrorKind::Shape, "x is a scalar");
        Ok(())
    });
}
