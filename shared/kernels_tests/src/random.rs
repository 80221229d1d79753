//! Seeded random fills.

use cuda_kernels::ErrorKind::{Argument, Shape};
use cuda_kernels::{bf16, increment, random_normal, random_uniform};

use crate::support::*;

#[test]
fn the_generator_is_philox() {
    on_device(|gpu| {
        let mut y = gpu.zeros::<f32>([4])?;
        random_uniform(0.0, 16_777_216.0, 0).run(gpu, &mut y)?;
        // Philox4x32-10 of a zero counter and key, as its authors publish it.
        let words = [0x6627_e8d5_u32, 0xe169_c58d, 0xbc57_ac4c, 0x9b00_dbd8];
        assert_eq!(gpu.download(&y)?, words.map(|word| (word >> 8) as f32));
        Ok(())
    });
}

#[test]
fn a_value_depends_on_its_index_and_not_on_the_layout_or_the_type() {
    on_device(|gpu| {
        let (rng, mut all) = (&mut Rng(1), gpu.zeros::<f32>([17 * 17 * 17])?);
        random_normal(1.0, 2.0, 7).offset(3).run(gpu, &mut all)?;
        let all = gpu.download(&all)?;
        for _ in 0..16 {
            let shape: Vec<usize> = (0..rng.below(4)).map(|_| rng.pick(&[0, 1, 3, 8, 17])).collect();
            let (mut y, mut narrow) = (Scattered::output(gpu, rng, &shape)?, Scattered::output(gpu, rng, &shape)?);
            run_then_replay(gpu, || {
                random_normal(1.0, 2.0, 7).offset(3).run::<f32>(gpu, y.view_mut())?;
                random_normal(1.0, 2.0, 7).offset(3).run::<bf16>(gpu, narrow.view_mut())
            })?;
            let expected = &all[..shape.iter().product()];
            assert_eq!(y.read(gpu), expected);
            assert_eq!(narrow.read(gpu), expected.iter().copied().map(bf16::from_f32).collect::<Vec<_>>());
        }
        Ok(())
    });
}

/// Kolmogorov and Smirnov's test, and one of the correlation between neighbours. Each fails a true sample once in 10⁴.
fn assert_independent_and_uniform(mut values: Vec<f64>) {
    let n = values.len() as f64;
    let correlation = values.windows(2).map(|pair| 12.0 * (pair[0] - 0.5) * (pair[1] - 0.5)).sum::<f64>() / n;
    assert!(correlation.abs() * n.sqrt() < 3.9, "neighbours have a correlation of {correlation}");
    values.sort_by(f64::total_cmp);
    let distance = values.iter().enumerate().map(|(rank, value)| (value - rank as f64 / n).abs()).fold(0.0, f64::max);
    assert!(distance * n.sqrt() < 2.23, "the distribution is {distance} from the wanted one");
}

#[test]
fn the_distributions_are_the_ones_asked_for() {
    on_device(|gpu| {
        let mut y = gpu.zeros::<f32>([if on_gpu() { 4_000_001 } else { 40_001 }])?;
        random_uniform(-3.0, 5.0, 11).run(gpu, &mut y)?;
        let shares: Vec<f64> = wide(&gpu.download(&y)?).iter().map(|value| (value + 3.0) / 8.0).collect();
        assert!(shares.iter().all(|share| (0.0..=1.0).contains(share)));
        assert_independent_and_uniform(shares);

        random_normal(-3.0, 0.5, 12).run(gpu, &mut y)?;
        let share_below = |value: &f64| 0.5 * libm::erfc(-(value + 3.0) / 0.5 / 2_f64.sqrt());
        assert_independent_and_uniform(wide(&gpu.download(&y)?).iter().map(share_below).collect());
        Ok(())
    });
}

#[test]
fn a_graph_draws_new_numbers_from_an_offset_on_the_device() {
    on_device(|gpu| {
        let (seed, mut step, mut y) = (gpu.upload(&[5_u64 << 32], [1])?, gpu.zeros::<u64>([1])?, gpu.zeros([64])?);
        run_then_replay(gpu, || {
            increment(1 << 32).run(gpu, &mut step)?;
            random_uniform(0.0, 1.0, &seed).offset(&step).run(gpu, &mut y)
        })?;
        let replayed: Vec<f32> = gpu.download(&y)?;
        for (seed, offset, shared) in [(5, 2, 64), (5, 1, 0), (6, 2, 0)] {
            random_uniform(0.0, 1.0, seed << 32).offset(offset << 32).run(gpu, &mut y)?;
            assert_eq!(gpu.download(&y)?.iter().filter(|value| replayed.contains(value)).count(), shared);
        }
        Ok(())
    });
}

#[test]
fn bad_settings_are_refused() {
    on_device(|gpu| {
        let (mut y, seeds) = (gpu.zeros::<f32>([3])?, gpu.zeros::<u64>([2])?);
        assert_refused(random_uniform(1.0, 0.0, 0).run(gpu, &mut y), Argument, "low must be at most high");
        assert_refused(random_uniform(f32::MIN, f32::MAX, 0).run(gpu, &mut y), Argument, "finite distance");
        assert_refused(random_normal(0.0, -1.0, 0).run(gpu, &mut y), Argument, "not negative");
        assert_refused(random_normal(f32::NAN, 1.0, 0).run(gpu, &mut y), Argument, "finite");
        assert_refused(random_normal(0.0, 1.0, &seeds).run(gpu, &mut y), Shape, "seed has 2 elements");
        assert_eq!(gpu.download(&y)?, [0.0; 3]);
        Ok(())
    });
}
