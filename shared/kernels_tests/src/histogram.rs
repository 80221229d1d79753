//! Counting bytes.

use cuda_kernels::ErrorKind::Shape;
use cuda_kernels::histogram;

use crate::support::*;

#[test]
fn the_bytes_of_any_view_are_counted() {
    on_device(|gpu| {
        let (rng, large) = (&mut Rng(1), if on_gpu() { 20_000_003 } else { 3003 });
        for shape in [&[0][..], &[], &[5], &[15], &[40], &[17, 33], &[3, 4, 50], &[large], &[large]] {
            let mask = rng.pick(&[0xff, 0xff, 0x81]);
            let bytes: Vec<u8> = (0..shape.iter().product()).map(|_| rng.bits() as u8 & mask).collect();
            let (x, mut counts) = (Scattered::new(gpu, rng, shape, &bytes)?, Scattered::output(gpu, rng, [256])?);
            let mut totals = Scattered::new(gpu, rng, [256], &[7; 256])?;
            run_then_replay(gpu, || {
                histogram(x.view()).run(gpu, counts.view_mut())?;
                histogram(x.view()).accumulate().run(gpu, totals.view_mut())
            })?;
            let mut expected = [0; 256];
            bytes.iter().for_each(|&byte| expected[usize::from(byte)] += 1);
            assert_eq!(counts.read(gpu), expected);
            assert_eq!(totals.read(gpu), expected.map(|count| 7 + 2 * count));
        }
        Ok(())
    });
}

#[test]
fn misfits_are_refused() {
    on_device(|gpu| {
        let x = gpu.zeros::<u8>([1])?;
        assert_refused(histogram(&x).run(gpu, &mut gpu.zeros([255])?), Shape, "counts is 255, and must be 256");
        let endless = x.view().broadcast([1 << 32])?;
        assert_refused(histogram(endless).run(gpu, &mut gpu.zeros([256])?), Shape, "a count holds");
        Ok(())
    });
}
