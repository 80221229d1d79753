//! The FFT.

use std::f64::consts::TAU;

use cuda_kernels::ErrorKind::Shape;
use cuda_kernels::{fft, fft2, irfft, rfft};

use crate::support::*;

/// One frequency of one signal, by the definition.
fn frequency(signal: &[f32], k: usize, sign: f64) -> [f64; 2] {
    let n = signal.len() / 2;
    signal.chunks(2).enumerate().fold([0.0; 2], |[real, imaginary], (j, point)| {
        let (sine, cosine) = (sign * TAU * (j * k % n) as f64 / n as f64).sin_cos();
        let [a, b] = [f64::from(point[0]), f64::from(point[1])];
        [real + a * cosine - b * sine, imaginary + a * sine + b * cosine]
    })
}

#[test]
fn any_length_matches_the_definition_in_both_directions() {
    on_device(|gpu| {
        let rng = &mut Rng(1);
        let mut shapes = vec![vec![0, 8], vec![3, 0], vec![4, 1], vec![2], vec![2, 3, 8], vec![5, 3], vec![3, 256]];
        shapes.extend([vec![2, 100], vec![1 << 14], vec![3, 53]]);
        if on_gpu() {
            shapes.extend([
                vec![300, 1024],
                vec![9, 4096],
                vec![3, 8192],
                vec![2, 1 << 18],
                vec![3, 10_007],
                vec![1 << 21],
                vec![2, 44_100],
                vec![5_764_801],
                vec![1_000_003],
            ]);
        }
        for mut shape in shapes {
            let n = shape[shape.len() - 1];
            shape.push(2);
            for sign in [-1.0, 1.0] {
                let values = rng.noise::<f32>(shape.iter().product());
                let (x, mut y) = (Scattered::new(gpu, rng, &shape, &values)?, Scattered::output(gpu, rng, &shape)?);
                run_then_replay(gpu, || {
                    if sign > 0.0 { fft(x.view()).inverse() } else { fft(x.view()) }.run(gpu, y.view_mut())
                })?;
                let (y, points) = (y.read(gpu), values.len() / 2);
                assert!(y.iter().all(|part| part.is_finite()), "{shape:?}");
                // The definition takes n steps for each frequency, so a long signal has only some checked.
                for point in (0..points).step_by((points * n / 4_000_000) | 1).chain(points.checked_sub(1)) {
                    let expected = frequency(&values[2 * (point - point % n)..][..2 * n], point % n, sign);
                    assert_close(&format!("{shape:?}"), &y[2 * point..][..2], &expected, |_| 3e-6 * (n as f64).sqrt());
                }
            }
        }
        Ok(())
    });
}

#[test]
fn a_real_signal_has_the_complex_ones_frequencies_and_comes_back() {
    on_device(|gpu| {
        let rng = &mut Rng(2);
        for n in [1, 2, 15, 48, 74, 1000, 4099, 65_536, 100_003] {
            let (values, kept) = (rng.noise::<f32>(3 * n), n / 2 + 1);
            let (x, mut y) = (Scattered::new(gpu, rng, [3, n], &values)?, Scattered::output(gpu, rng, [3, kept, 2])?);
            let mut back = Scattered::output(gpu, rng, [3, n])?;
            run_then_replay(gpu, || {
                rfft(x.view()).run(gpu, y.view_mut())?;
                irfft(y.view()).run(gpu, back.view_mut())
            })?;
            let (y, last) = (y.read(gpu), Vec::from_iter(values[2 * n..].iter().flat_map(|&x| [x, 0.0])));
            for k in (0..kept).step_by(kept.div_ceil(50)).chain([kept - 1]) {
                assert_close(&format!("{n}"), &y[2 * (2 * kept + k)..][..2], &frequency(&last, k, -1.0), |_| {
                    3e-6 * (n as f64).sqrt()
                });
            }
            let times_n = Vec::from_iter(values.iter().map(|&x| f64::from(x) * n as f64));
            assert_close(&format!("{n} and back"), &back.read(gpu), &times_n, |_| 5e-6 * n as f64);
        }
        Ok(())
    });
}

#[test]
fn an_image_is_transformed_along_its_rows_and_then_its_columns() {
    on_device(|gpu| {
        let rng = &mut Rng(3);
        for [height, width] in
            [[6, 10], [37, 2]].into_iter().chain([[3000, 45], [509, 300]].into_iter().filter(|_| on_gpu()))
        {
            let (shape, values) = ([2, height, width, 2], rng.noise::<f32>(4 * height * width));
            let (x, mut y) = (Scattered::new(gpu, rng, shape, &values)?, Scattered::output(gpu, rng, shape)?);
            run_then_replay(gpu, || fft2(x.view()).inverse().run(gpu, y.view_mut()))?;
            let (mut rows, mut both) = (gpu.zeros(shape)?, gpu.zeros::<f32>(shape)?);
            fft(x.view()).inverse().run(gpu, &mut rows)?;
            fft(rows.view().permute([0, 2, 1, 3])?).inverse().run(gpu, both.view_mut().permute([0, 2, 1, 3])?)?;
            assert_close(&format!("{shape:?}"), &y.read(gpu), &wide(&gpu.download(&both)?), |_| {
                3e-6 * ((height * width) as f64).sqrt()
            });
        }
        Ok(())
    });
}

#[test]
fn misfits_are_refused() {
    on_device(|gpu| {
        let (x, mut y) = (gpu.zeros::<f32>([4, 2])?, gpu.zeros([2, 4])?);
        assert_refused(fft(x.t()).run(gpu, &mut y), Shape, "x is 2x4, and must be ... x points x 2");
        assert_refused(fft(&x).run(gpu, &mut y), Shape, "y is 2x4, and must be 4x2");
        assert_refused(fft2(&x).run(gpu, &mut y), Shape, "x is 4x2, and must be ... x height x width x 2");
        assert_refused(rfft(&x).run(gpu, &mut y), Shape, "y is 2x4, and must be 4x2x2");
        let too_long = [0, (1 << 24) + 1, 2];
        assert_refused(fft(&gpu.zeros(too_long)?).run(gpu, &mut gpu.zeros(too_long)?), Shape, "2^24 points at most");
        Ok(())
    });
}
