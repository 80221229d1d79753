//! Prefix sums.

use cuda_kernels::ErrorKind::Shape;
use cuda_kernels::scan;

use crate::support::*;

#[test]
fn the_sums_of_any_vector_wrap_round() {
    on_device(|gpu| {
        let (rng, large) = (&mut Rng(1), if on_gpu() { 10_000_003 } else { 23_003 });
        for n in [0, 1, 5, 6, 129, 1000, 11_264, large, large] {
            let values: Vec<u32> = (0..n).map(|_| rng.bits() as u32).collect();
            let x = Scattered::new(gpu, rng, [n], &values)?;
            let (mut up_to, mut before) = (Scattered::output(gpu, rng, [n])?, Scattered::output(gpu, rng, [n])?);
            run_then_replay(gpu, || {
                scan(x.view()).run(gpu, up_to.view_mut())?;
                scan(x.view()).exclusive().run(gpu, before.view_mut())
            })?;
            let mut sums = vec![0_u32];
            values.iter().enumerate().for_each(|(i, &value)| sums.push(sums[i].wrapping_add(value)));
            assert!(up_to.read(gpu) == sums[1..] && before.read(gpu) == sums[..n], "{:?}", x.view());
        }
        Ok(())
    });
}

#[test]
fn misfits_are_refused() {
    on_device(|gpu| {
        let (mut matrix, vector) = (gpu.zeros([2, 3])?, gpu.zeros([6])?);
        assert_refused(scan(&matrix).run(gpu, &mut gpu.zeros([2, 3])?), Shape, "x is 2x3, and must be a vector");
        assert_refused(scan(&vector).run(gpu, &mut matrix), Shape, "y is 2x3, and must be 6");
        Ok(())
    });
}
