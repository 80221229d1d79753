//! Embeddings and their gradients.

use cuda_kernels::ErrorKind::{Argument, Shape};
use cuda_kernels::{Float, Gpu, bf16, embedding, embedding_backward};

use crate::support::*;

/// Sequences, their length, the vocabulary and the channels.
fn sizes() -> Vec<[usize; 4]> {
    let mut sizes = vec![
        [0, 3, 5, 4],
        [2, 0, 5, 4],
        [2, 3, 0, 4],
        [2, 3, 5, 0],
        [1, 1, 1, 1],
        [3, 7, 300, 5],
        [2, 33, 256, 16],
        [4, 50, 9, 33],
        [2, 40, 20, 136],
        [1, 3, 4, 1032],
        [3, 90, 2, 8],
    ];
    if on_gpu() {
        sizes.extend([[8, 1024, 5000, 768], [3, 999, 70_000, 50], [64, 2048, 3, 8]]);
    }
    sizes
}

/// Token 0 is frequent, so that its run spans chunks. Some tokens are not in the table.
fn draw_tokens(rng: &mut Rng, count: usize, vocabulary: usize) -> Vec<i32> {
    let token = |_| match rng.below(10) {
        0 => rng.pick(&[-1, i32::MIN, i32::MAX, vocabulary as i32]),
        1..5 => 0,
        _ => rng.below(vocabulary.max(1)) as i32,
    };
    (0..count).map(token).collect()
}

/// For each element of y, where it comes from in a table of `rows` rows.
fn sources(indices: impl Iterator<Item = i64>, rows: usize, channels: usize) -> Vec<Option<usize>> {
    let row = |index| usize::try_from(index).ok().filter(|&row| row < rows);
    indices.flat_map(|index| (0..channels).map(move |channel| Some(row(index)? * channels + channel))).collect()
}

fn check<T: Float>(gpu: &Gpu, rng: &mut Rng, [batch, length, vocabulary, channels]: [usize; 4]) -> Outcome {
    let (ids, known, shape) = (draw_tokens(rng, batch * length, vocabulary), length + 2, [batch, length, channels]);
    let (first, has_positions) = (rng.pick(&[0, 2, 2, 4, -1, i32::MAX]), rng.below(4) > 0);
    let (tokens, first_position) = (Scattered::new(gpu, rng, [batch, length], &ids)?, gpu.upload(&[first], [1])?);
    let in_table = sources(ids.iter().map(|&id| id.into()), vocabulary, channels);
    let places = (0..ids.len()).map(|i| if has_positions { i64::from(first) + (i % length) as i64 } else { -1 });
    let in_positions = sources(places, known, channels);

    let (words, spots) = (rng.noise::<T>(vocabulary * channels), rng.noise::<T>(known * channels));
    let table = Scattered::new(gpu, rng, [vocabulary, channels], &words)?;
    let (positions, mut y) =
        (Scattered::new(gpu, rng, [known, channels], &spots)?, Scattered::output(gpu, rng, shape)?);
    run_then_replay(gpu, || {
        let look_up = embedding(table.view(), tokens.view()).first_position(&first_position);
        if has_positions { look_up.positions(positions.view()) } else { look_up }.run(gpu, y.view_mut())
    })?;
    let at = |table: &[T], place: Option<usize>| place.map_or(0.0, |place| table[place].to_f64());
    let expected: Vec<f64> = in_table.iter().zip(&in_positions).map(|(&a, &b)| at(&words, a) + at(&spots, b)).collect();
    assert_close("y", &y.read(gpu), &expected, |_| 1e-7);

    let slopes = rng.noise::<T>(in_table.len());
    let dy = Scattered::new(gpu, rng, shape, &slopes)?;
    for accumulates in [false, true] {
        let (words, spots) = (rng.noise::<f32>(words.len()), rng.noise::<f32>(spots.len()));
        let mut d_table = Scattered::new(gpu, rng, [vocabulary, channels], &words)?;
        let mut d_positions = Scattered::new(gpu, rng, [known, channels], &spots)?;
        run_then_replay(gpu, || {
            let pass = embedding_backward(dy.view(), tokens.view()).first_position(&first_position);
            let pass = if has_positions { pass.positions(d_positions.view_mut()) } else { pass };
            if accumulates { pass.accumulate() } else { pass }.run(gpu, d_table.view_mut())
        })?;
        let gradients = [("d_table", d_table, words, &in_table), ("d_positions", d_positions, spots, &in_positions)];
        for (name, gradient, start, sources) in gradients.into_iter().take(1 + usize::from(has_positions)) {
            let (mut sums, times) = if accumulates { (wide(&start), 2.0) } else { (vec![0.0; start.len()], 1.0) };
            let mut terms = vec![1.0_f64; start.len()];
            for (place, slope) in sources.iter().zip(&slopes).filter_map(|(place, slope)| Some(((*place)?, slope))) {
                sums[place] += times * slope.to_f64();
                terms[place] += 1.0;
            }
            assert_close(name, &gradient.read(gpu), &sums, |i| 4e-6 * terms[i].sqrt());
        }
    }
    Ok(())
}

#[test]
fn both_passes_are_right_with_tokens_and_positions_that_the_tables_lack() {
    on_device(|gpu| {
        let rng = &mut Rng(1);
        for size in sizes() {
            check::<f32>(gpu, rng, size)?;
            check::<bf16>(gpu, rng, size)?;
        }
        Ok(())
    });
}

#[test]
fn one_token_may_fill_hundreds_of_chunks_and_the_bits_repeat() {
    on_device(|gpu| {
        let n = if on_gpu() { 1 << 20 } else { 8300 };
        let slopes = Rng(2).noise::<f32>(n);
        let (dy, tokens, mut d_table) =
            (gpu.upload(&slopes, [n, 1])?, gpu.upload(&vec![1; n], [n])?, gpu.zeros([2, 1])?);
        embedding_backward(&dy, &tokens).run(gpu, &mut d_table)?;
        let first = gpu.download(&d_table)?;
        assert_close("d_table", &first, &[0.0, wide(&slopes).iter().sum()], |_| 4e-6 * (n as f64).sqrt());
        embedding_backward(&dy, &tokens).run(gpu, &mut d_table)?;
        assert_eq!(gpu.download(&d_table)?, first);
        Ok(())
    });
}

#[test]
fn misfits_are_refused() {
    on_device(|gpu| {
        let (mut table, tokens) = (gpu.upload(&[1.0_f32; 20], [5, 4])?, gpu.zeros::<i32>([2, 3])?);
        let mut y = gpu.zeros([2, 3, 4])?;
        assert_refused(embedding(table.t(), &tokens).run(gpu, &mut y), Shape, "y is 2x3x4, and must be 2x3x5");
        assert_refused(
            embedding(table.view().reshape([20])?, &tokens).run(gpu, &mut y),
            Shape,
            "vocabulary x channels",
        );
        assert_refused(embedding(&table, &tokens).positions(table.t()).run(gpu, &mut y), Shape, "positions is 4x5");
        for first in [-1, 3] {
            let look_up = embedding(&table, &tokens).positions(&table).first_position(first);
            assert_refused(look_up.run(gpu, &mut y), Argument, "positions has 5 rows");
        }
        assert_refused(
            embedding_backward(&y, tokens.t()).run(gpu, &mut table),
            Shape,
            "dy is 2x3x4, and must be 3x2x4",
        );
        assert_eq!((gpu.download(&y)?, gpu.download(&table)?), (vec![0.0; 24], vec![1.0; 20]));
        Ok(())
    });
}
