//! The place of each row's largest element.

use cuda_kernels::*;

use crate::samples::{Sample, cases, in_each_type};
use crate::support::{Rng, Scattered, assert_refused, on_device, run_then_replay};

fn check<T: Float>(gpu: &Gpu, rng: &mut Rng, shape @ [rows, cols]: [usize; 2]) -> Result<()> {
    // In 16 bits, a long row of noise has several largest elements.
    let (x, mut indices) = (Sample::<T>::new(gpu, rng, shape)?, Scattered::<i32>::output(gpu, rng, [rows])?);
    run_then_replay(gpu, || argmax(x.view()).run(gpu, indices.view_mut()))?;
    let first_largest =
        |row: &[f64]| (0..cols).fold(0, |best, col| if row[col] > row[best] { col } else { best }) as i32;
    assert_eq!(indices.read(gpu), x.values.chunks(cols).map(first_largest).collect::<Vec<_>>(), "{:?}", x.view());
    Ok(())
}

#[test]
fn the_first_largest_is_found_on_any_views() {
    let small = [[1, 1], [300, 10], [9, 263], [0, 3], [3, 1500], [2, 5000], [1, 20_011], [2, 50_257], [40, 70]];
    on_device(|gpu| {
        let rng = &mut Rng(1);
        for (index, shape) in cases(&small, &[[1, 3_000_001], [600, 9001], [64, 128_256], [200_000, 10]]).enumerate() {
            in_each_type!(index, check(gpu, rng, shape))?;
        }
        Ok(())
    });
}

#[test]
fn a_row_may_end_before_its_first_aligned_pack() {
    on_device(|gpu| {
        // Each row's largest element is its last, and the next row's are all larger.
        let (rising, mut indices) = ((0..18_u8).map(f32::from).collect::<Vec<_>>(), gpu.zeros::<i32>([6])?);
        argmax(&gpu.upload(&rising, [6, 3])?).run(gpu, &mut indices)?;
        assert_eq!(gpu.download(&indices)?, [2; 6]);
        Ok(())
    });
}

#[test]
fn nan_is_largest_and_zeros_tie() {
    on_device(|gpu| {
        let (inf, cols) = (f32::INFINITY, 40);
        let mut values = vec![-inf; 4 * cols];
        for (row, col, value) in
            [(1, 3, inf), (1, 21, f32::NAN), (1, 39, -f32::NAN), (2, 5, -0.0), (2, 30, 0.0), (3, 39, -1e38)]
        {
            values[row * cols + col] = value;
        }
        let mut indices = gpu.zeros::<i32>([2, 2])?;
        argmax(&gpu.upload(&values, [2, 2, cols])?).run(gpu, &mut indices)?;
        assert_eq!(gpu.download(&indices)?, [0, 21, 5, 39]);
        assert_refused(argmax(&gpu.zeros::<f32>([2, 2, 0])?).run(gpu, &mut indices), ErrorKind::Shape, "at least one");
        assert_refused(argmax(&gpu.zeros::<f32>([3, 2])?).run(gpu, &mut indices), ErrorKind::Shape, "must be 3");
        Ok(())
    });
}
