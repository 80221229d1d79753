//! Softmax and log-softmax.

use cuda_kernels::*;

use crate::samples::{Padded, Sample, cases, each, in_each_type, log_sums, run_without_copies};
use crate::support::{Rng, assert_close, assert_refused, on_device, on_gpu, run_then_replay};

fn check<T: Float>(gpu: &Gpu, rng: &mut Rng, shape: &[usize], is_log: bool) -> Result<()> {
    let [mut x, mut y, mut dy, mut dx] = [(); 4].map(|()| Sample::<T>::new(gpu, rng, shape).unwrap());
    let (len, cols) = (x.values.len(), shape[shape.len() - 1].max(1));
    run_then_replay(gpu, || {
        if is_log {
            log_softmax(x.view()).run(gpu, y.view_mut())?;
            log_softmax_backward(y.view(), dy.view()).run(gpu, dx.view_mut())
        } else {
            softmax(x.view()).run(gpu, y.view_mut())?;
            softmax_backward(y.view(), dy.view()).run(gpu, dx.view_mut())
        }
    })?;
    let [forward, backward] = [softmax_in_place(), softmax_backward_in_place(y.view())];
    if is_log { forward.log() } else { forward }.run(gpu, x.view_mut())?;
    if is_log { backward.log() } else { backward }.run(gpu, dy.view_mut())?;

    let (logs, saved) = (log_sums(&x.values, cols), y.read(gpu));
    let expected =
        each(len, |i| if is_log { x.values[i] - logs[i / cols] } else { (x.values[i] - logs[i / cols]).exp() });
    let terms = each(len, |i| dy.values[i] * if is_log { 1.0 } else { saved[i] });
    let sums: Vec<f64> = terms.chunks(cols).map(|row| row.iter().sum()).collect();
    let gradient = each(len, |i| terms[i] - sums[i / cols] * if is_log { saved[i].exp() } else { saved[i] });
    // No probability here exceeds 10 / cols. Those that are subnormal in `f16` lose up to 3e-8.
    let bound = if is_log { 2e-5 } else { 2e-5 / cols as f64 + 3e-8 };
    [&y, &x].iter().for_each(|result| result.assert_is(gpu, "y", &expected, bound));
    [&dx, &dy].iter().for_each(|result| result.assert_is(gpu, "dx", &gradient, 4.0 * bound));
    Ok(())
}

#[test]
fn both_are_right_both_ways_on_any_views() {
    let small: &[&[usize]] = &[&[2, 9, 10], &[5, 263], &[3, 1024], &[1], &[0, 5], &[5, 0], &[2, 33_001]];
    let large: &[&[usize]] = &[&[40, 50_257], &[3, 300_000]];
    on_device(|gpu| {
        let rng = &mut Rng(1);
        for (index, shape) in cases(small, large).enumerate() {
            in_each_type!(index, check(gpu, rng, shape, index % 2 == 1))?;
        }
        Ok(())
    });
}

#[test]
fn pitches_cost_no_copy() {
    on_device(|gpu| {
        for (shape @ [rows, cols], pitches) in cases(
            &[([5, 263], [264, 272]), ([9, 263], [267, 267]), ([9, 64], [72, 64])],
            &[([90, 50_257], [50_304; 2])],
        ) {
            let [x, mut y] = pitches.map(|pitch| Padded::<f32>::new(gpu, &mut Rng(2), shape, pitch).unwrap());
            run_without_copies(gpu, || log_softmax(x.view()).run(gpu, y.view_mut()))?;
            let logs = log_sums(&x.values, cols);
            assert_close("y", &y.read(gpu), &each(rows * cols, |i| x.values[i] - logs[i / cols]), |_| 1e-5);
        }
        Ok(())
    });
}

#[test]
fn a_broadcast_row_is_read_where_it_lies() {
    on_device(|gpu| {
        for cols in cases(&[263, 512], &[50_256]) {
            let (row, mut y) = (Padded::<f32>::new(gpu, &mut Rng(4), [1, cols], cols)?, gpu.zeros::<f32>([50, cols])?);
            run_without_copies(gpu, || log_softmax(row.view().broadcast([50, cols])?).run(gpu, &mut y))?;
            let log_sum = log_sums(&row.values, cols)[0];
            assert_close("y", &gpu.download(&y)?, &each(50 * cols, |i| row.values[i % cols] - log_sum), |_| 1e-5);
        }
        Ok(())
    });
}

/// A maximum that overlooked the peak would let its exponential overflow.
#[test]
fn a_row_too_long_to_hold_has_its_peak_found_anywhere_in_a_pack() {
    on_device(|gpu| {
        let (rows, cols) = (4, if on_gpu() { 300_000 } else { 33_004 });
        let peaks = each(rows * cols, |at| f64::from(at % cols == cols - 1 - at / cols));
        let mut x = gpu.upload(&peaks.iter().map(|&peak| 200.0 * peak as f32).collect::<Vec<_>>(), [rows, cols])?;
        softmax_in_place().run(gpu, &mut x)?;
        assert_close("y", &gpu.download(&x)?, &peaks, |_| 1e-6);
        Ok(())
    });
}

#[test]
fn log_softmax_takes_masks_and_huge_logits() {
    on_device(|gpu| {
        let (inf, nan, half) = (f64::INFINITY, f64::NAN, -std::f64::consts::LN_2);
        let mut x = Sample::<f32>::of(gpu, &mut Rng(3), [4, 2], [1e4, 1e4, -inf, 3.0, -inf, -inf, 0.0, -200.0])?;
        softmax_in_place().log().run(gpu, x.view_mut())?;
        x.assert_is(gpu, "y", &[half, half, -inf, 0.0, nan, nan, 0.0, -200.0], 1e-6);
        let other = gpu.zeros::<f32>([2, 4])?;
        assert_refused(softmax(&other).run(gpu, x.view_mut()), ErrorKind::Shape, "y is 4x2, and must be 2x4");
        assert_refused(softmax_backward_in_place(&other).run(gpu, x.view_mut()), ErrorKind::Shape, "dx is 4x2");
        Ok(())
    });
}
