//! The radix sort.

use std::cmp::Ordering;

use cuda_kernels::ErrorKind::Shape;
use cuda_kernels::{Gpu, SortKey, sort, sort_pairs};
use cuda_kernels_runtime::element::as_bytes;

use crate::support::*;

fn check<K: SortKey>(gpu: &Gpu, rng: &mut Rng, from_bits: fn(u32) -> K, order: fn(&K, &K) -> Ordering) -> Outcome {
    // At 7500, some of the histogram's threads have a whole batch of loads, and the rest fall one short.
    for n in [0, 1, 333, 7500, if on_gpu() { 2_000_003 } else { 9800 }] {
        // The extremes come often. They tie, with each other and with a last tile's padding.
        let extremes = [0, 1 << 31, u32::MAX, u32::MAX >> 1, f32::INFINITY.to_bits()];
        let key = |_| from_bits(if rng.flip() { rng.bits() as u32 } else { rng.pick(&extremes) });
        let (unsorted, mut places): (Vec<K>, Vec<u32>) = ((0..n).map(key).collect(), (0..n as u32).collect());
        let (keys, values) = (Scattered::new(gpu, rng, [n], &unsorted)?, Scattered::new(gpu, rng, [n], &places)?);
        let (mut alone, mut paired) = (Scattered::output(gpu, rng, [n])?, Scattered::output(gpu, rng, [n])?);
        let mut moved = Scattered::output(gpu, rng, [n])?;
        run_then_replay(gpu, || {
            sort(keys.view()).run(gpu, alone.view_mut())?;
            sort_pairs(keys.view(), values.view()).run(gpu, paired.view_mut(), moved.view_mut())
        })?;
        places.sort_by(|&a, &b| order(&unsorted[a as usize], &unsorted[b as usize]));
        let sorted: Vec<K> = places.iter().map(|&place| unsorted[place as usize]).collect();
        assert!([alone, paired].iter().all(|keys| as_bytes(&keys.read(gpu)) == as_bytes(&sorted)), "{n} keys");
        assert!(moved.read(gpu) == places, "{n} values");
    }
    Ok(())
}

#[test]
fn each_type_of_key_is_sorted_stably() {
    on_device(|gpu| {
        let rng = &mut Rng(1);
        check(gpu, rng, |bits| bits, u32::cmp)?;
        check(gpu, rng, u32::cast_signed, i32::cmp)?;
        check(gpu, rng, f32::from_bits, f32::total_cmp)
    });
}

#[test]
fn misfits_are_refused() {
    on_device(|gpu| {
        let (keys, one, mut sorted) = (gpu.zeros::<u32>([6])?, gpu.zeros::<u32>([1])?, gpu.zeros([6])?);
        assert_refused(sort(keys.view().reshape([2, 3])?).run(gpu, &mut sorted), Shape, "must be a vector");
        assert_refused(sort(&one).run(gpu, &mut sorted), Shape, "sorted is 6, and must be 1");
        assert_refused(sort(one.view().broadcast([1 << 30])?).run(gpu, &mut sorted), Shape, "keys at most");
        assert_refused(sort_pairs(&keys, &one).run(gpu, &mut sorted, &mut gpu.zeros([6])?), Shape, "values is 1");
        Ok(())
    });
}
