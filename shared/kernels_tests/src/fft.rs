//! The FFT.

use std::f64::consts::TAU;

use cuda_kernels::ErrorKind::Shape;
use cuda_kernels::fft;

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
        shapes.extend([vec![2, 100], vec![1 << 14]]);
        if on_gpu() {
            shapes.extend([
                vec![300, 1024],
                vec![9, 4096],
                vec![3, 8192],
                vec![2, 1 << 18],
                vec![3, 10_007],
                vec![1 << 21],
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
fn misfits_are_refused() {
    on_device(|gpu| {
        let (x, mut y) = (gpu.zeros::<f32>([4, 2])?, gpu.zeros([2, 4])?);
        assert_refused(fft(x.t()).run(gpu, &mut y), Shape, "x is 2x4, and must be ... x points x 2");
        assert_refused(fft(&x).run(gpu, &mut y), Shape, "y is 2x4, and must be 4x2");
        let too_long = [0, (1 << 24) + 1, 2];
        assert_refused(fft(&gpu.zeros(too_long)?).run(gpu, &mut gpu.zeros(too_long)?), Shape, "2^24 points at most");
        Ok(())
    });
}
