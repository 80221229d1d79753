//! Draws from a softmax, among its top k and top p.

use cuda_kernels::*;

use crate::support::{Rng, Scattered, assert_refused, on_device, on_gpu, run_then_replay, wide};

/// The probability of each column, by sorting.
fn probabilities(row: &[f64], temperature: f64, top_k: usize, top_p: f64) -> Vec<f64> {
    let mut sorted: Vec<f64> = row.iter().copied().filter(|x| !x.is_nan()).collect();
    sorted.sort_by(|x, y| y.total_cmp(x));
    let weight = |x: f64| ((x - sorted[0]) / temperature).exp();
    let total_from = |floor: f64| sorted.iter().filter(|&&x| x >= floor).map(|&x| weight(x)).sum::<f64>();
    let last_of_k = sorted[top_k.min(sorted.len()) - 1];
    let (target, mut sum) = (top_p * total_from(last_of_k), 0.0);
    let reaches = |x: &f64| {
        sum += weight(*x);
        sum >= target
    };
    let floor = sorted.iter().copied().find(reaches).map_or(last_of_k, |x| x.max(last_of_k));
    let total = total_from(floor);
    row.iter().map(|&x| if x >= floor { weight(x) / total } else { 0.0 }).collect()
}

/// Draws from many copies of one row. What is left out must never come, and the rest about as often as it should.
fn check<T: Float>(gpu: &Gpu, row: &[T], draws: usize, (temperature, top_k, top_p): (f32, usize, f32)) -> Result<()> {
    let (logits, mut drawn) = (gpu.upload(row, [row.len()])?, gpu.zeros::<i32>([draws])?);
    let call = sample(logits.view().broadcast([draws, row.len()])?, 7);
    call.temperature(temperature).top_k(top_k).top_p(top_p).run(gpu, &mut drawn)?;
    let mut counts = vec![0.0; row.len()];
    gpu.download(&drawn)?.into_iter().for_each(|column| counts[column as usize] += 1.0);
    for (column, p) in probabilities(&wide(row), temperature.into(), top_k, top_p.into()).into_iter().enumerate() {
        let (count, mean) = (counts[column], p * draws as f64);
        let allowed = if p > 0.0 { 4.0 * (mean * (1.0 - p)).sqrt() + 2.0 } else { 0.0 };
        assert!((count - mean).abs() <= allowed, "column {column} of {} came {count} times, not {mean}", row.len());
    }
    Ok(())
}

#[test]
fn short_rows_are_drawn_in_proportion() {
    on_device(|gpu| {
        // Zeros of both signs tie, and the last two differ only in their lowest bit.
        let row = [0.5, -0.0, f32::NAN, 2.0, 0.0, f32::NEG_INFINITY, -1.0, 1.0, 1.0_f32.next_up()];
        let draws = if on_gpu() { 100_000 } else { 150 };
        let settings =
            [(1.0, 99, 1.0), (0.3, 99, 1.0), (9.0, 2, 1.0), (9.0, 5, 1.0), (2.0, 8, 0.5), (9.0, 4, 0.6), (1.0, 3, 0.0)];
        settings.into_iter().try_for_each(|settings| check(gpu, &row, draws, settings))?;
        // Keys in the last bin of each pass, and in the first past it. Only the least is left out.
        let below = 1.0_f32.next_down();
        check(gpu, &[1.0, below, below.next_down()], draws, (1.0, 2, 1.0))?;
        Ok(check(gpu, &[-3.0, -2.5, -1e30, -2.0].map(bf16::from_f32), draws, (4.0, 2, 1.0))?)
    });
}

#[test]
fn long_rows_keep_only_their_top() {
    on_device(|gpu| {
        let (rng, draws) = (&mut Rng(1), if on_gpu() { 4000 } else { 24 });
        for (cols, settings) in [(257, (50.0, 2, 1.0)), (if on_gpu() { 128_256 } else { 2500 }, (1.0, usize::MAX, 0.5))]
        {
            let mut row = rng.noise::<f32>(cols);
            for (column, logit) in [(0, 20.0), (cols / 2, 19.9), (cols - 1, 20.1)] {
                row[column] = logit;
            }
            check(gpu, &row, draws, settings)?;
        }
        Ok(())
    });
}

#[test]
fn a_draw_follows_from_the_seed_and_the_offset() {
    on_device(|gpu| {
        let rng = &mut Rng(2);
        let logits = Scattered::new(gpu, rng, [12, 40], &Rng(3).noise::<f16>(480))?;
        let mut draw = |seed: u64, offset: u64| -> Result<Vec<i32>> {
            let (offset, mut drawn) = (gpu.upload(&[offset], [1])?, Scattered::<i32>::output(gpu, rng, [12])?);
            run_then_replay(gpu, || sample(logits.view(), seed).offset(&offset).run(gpu, drawn.view_mut()))?;
            Ok(drawn.read(gpu))
        };
        let first = draw(1, 0)?;
        assert_eq!(draw(1, 0)?, first);
        for (seed, offset) in [(2, 0), (1 << 32 | 1, 0), (1, 1), (1, 1 << 32)] {
            assert_ne!(draw(seed, offset)?, first);
        }
        Ok(())
    });
}

#[test]
fn infinity_wins_and_bad_settings_are_refused() {
    on_device(|gpu| {
        let (nan, inf, mut drawn) = (f32::NAN, f32::INFINITY, gpu.zeros::<i32>([3])?);
        let logits = gpu.upload(&[9.0, nan, inf, nan, nan, nan, nan, -inf, nan], [3, 3])?;
        sample(&logits, 0).top_p(0.9).run(gpu, &mut drawn)?;
        assert_eq!(gpu.download(&drawn)?, [2, 0, 1]);
        assert_refused(sample(&logits, 0).temperature(-1.0).run(gpu, &mut drawn), ErrorKind::Argument, "temperature");
        assert_refused(sample(&logits, 0).top_k(0).run(gpu, &mut drawn), ErrorKind::Argument, "top_k is 0");
        assert_refused(sample(&logits, 0).top_p(nan).run(gpu, &mut drawn), ErrorKind::Argument, "top_p NaN");
        assert_refused(sample(&gpu.zeros::<f32>([3, 0])?, 0).run(gpu, &mut drawn), ErrorKind::Shape, "at least one");
        Ok(())
    });
}
