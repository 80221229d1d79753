//! A sparse matrix times a vector.

use cuda_kernels::ErrorKind::Shape;
use cuda_kernels::{Gpu, spmv};

use crate::support::*;

fn check(gpu: &Gpu, rng: &mut Rng, lengths: &[usize], cols: usize) -> Outcome {
    let (rows, mut starts) = (lengths.len(), vec![0_u32]);
    lengths.iter().enumerate().for_each(|(row, &length)| starts.push(starts[row] + length as u32));
    let entries = starts[rows] as usize;
    let places: Vec<u32> = (0..entries).map(|_| rng.below(cols) as u32).collect();
    let (factors, vector, start) = (rng.noise::<f32>(entries), rng.noise::<f32>(cols), rng.noise::<f32>(rows));
    let (offsets, columns) =
        (Scattered::new(gpu, rng, [rows + 1], &starts)?, Scattered::new(gpu, rng, [entries], &places)?);
    let (values, x) = (Scattered::new(gpu, rng, [entries], &factors)?, Scattered::new(gpu, rng, [cols], &vector)?);
    let (mut y, mut totals) = (Scattered::output(gpu, rng, [rows])?, Scattered::new(gpu, rng, [rows], &start)?);
    let product = || spmv(offsets.view(), columns.view(), values.view(), x.view());
    run_then_replay(gpu, || {
        product().run(gpu, y.view_mut())?;
        product().accumulate().run(gpu, totals.view_mut())
    })?;

    let term = |i: u32| f64::from(factors[i as usize]) * f64::from(vector[places[i as usize] as usize]);
    let sums: Vec<f64> = starts.windows(2).map(|ends| (ends[0]..ends[1]).map(term).sum()).collect();
    let twice: Vec<f64> = sums.iter().zip(wide(&start)).map(|(sum, start)| start + 2.0 * sum).collect();
    let (bound, first) = (|row: usize| 1e-6 * (1.0 + lengths[row] as f64).sqrt(), y.read(gpu));
    assert_close("y", &first, &sums, bound);
    assert_close("totals", &totals.read(gpu), &twice, |row| 2.0 * bound(row));
    product().run(gpu, y.view_mut())?;
    assert!(y.read(gpu) == first, "the bits did not repeat");
    Ok(())
}

#[test]
fn rows_may_be_empty_short_or_longer_than_many_tiles() {
    on_device(|gpu| {
        let rng = &mut Rng(1);
        for lengths in [&[][..], &[0], &[1], &[0; 1500], &[1279, 1279], &[1280, 0, 1278], &[3, 43_000, 0, 2]] {
            check(gpu, rng, lengths, 50)?;
        }
        check(gpu, rng, &[0, 0], 0)?;
        for rows in [7, 40, if on_gpu() { 60_000 } else { 100 }] {
            let lengths: Vec<usize> = (0..rows).map(|_| rng.pick(&[0, 0, 1, 2, 5, 9, 30, 170, 400])).collect();
            check(gpu, rng, &lengths, 3 * rows)?;
        }
        Ok(())
    });
}

#[test]
fn bad_offsets_and_columns_give_nan() {
    on_device(|gpu| {
        let (values, x, nan) = (gpu.upload(&[1.0, 2.0, 3.0], [3])?, gpu.upload(&[10.0, 100.0], [2])?, f64::NAN);
        for (offsets, columns, expected) in [
            ([0, 2, 3], [0, 1, 0], [210.0, 30.0]),
            ([0, 2, 3], [0, 1, 2], [210.0, nan]),
            ([0, 2, 3], [u32::MAX, 1, 0], [nan, 30.0]),
            ([1, 2, 3], [0; 3], [nan; 2]),
            ([0, 2, 2], [0; 3], [nan; 2]),
            ([0, 2, 4000], [0; 3], [nan; 2]),
            ([0, u32::MAX, 3], [0; 3], [nan; 2]),
        ] {
            let mut y = gpu.zeros([2])?;
            spmv(&gpu.upload(&offsets, [3])?, &gpu.upload(&columns, [3])?, &values, &x).run(gpu, &mut y)?;
            assert_close(&format!("{offsets:?} and {columns:?}"), &gpu.download(&y)?, &expected, |_| 0.0);
        }
        Ok(())
    });
}

#[test]
fn misfits_are_refused() {
    on_device(|gpu| {
        let (three, values, one, mut y) = (gpu.zeros([3])?, gpu.zeros([3])?, gpu.zeros([1])?, gpu.zeros([2])?);
        assert_refused(
            spmv(&three, &three, &values, &one).run(gpu, &mut gpu.zeros([3])?),
            Shape,
            "offsets is 3, and must be 4",
        );
        assert_refused(spmv(&three, &three, &one, &one).run(gpu, &mut y), Shape, "columns is 3, and must be 1");
        assert_refused(spmv(&three, &three, &values, one.view().reshape([1, 1])?).run(gpu, &mut y), Shape, "a vector");
        assert_refused(
            spmv(&three, &three, &values, one.view().broadcast([1 << 31])?).run(gpu, &mut y),
            Shape,
            "2^31 - 1",
        );
        Ok(())
    });
}
