//! Rotary position embedding.

use cuda_kernels::ErrorKind::{Argument, Shape};
use cuda_kernels::{Float, Gpu, Scalar, bf16, rope_backward_in_place, rope_in_place};

use crate::support::*;

fn turn<T: Float>(
    gpu: &Gpu,
    rng: &mut Rng,
    shape @ [batch, heads, tokens, size]: [usize; 4],
    is_interleaved: bool,
) -> Outcome {
    let (values, is_backward, is_on_host) = (rng.noise::<T>(shape.iter().product()), rng.flip(), rng.flip());
    let positions: Vec<i32> = (0..batch.max(1)).map(|_| rng.pick(&[0, 7, 131_000, -5, i32::MAX])).collect();
    let (theta, table) = (rng.pick(&[10_000.0, 500_000.0]), rng.flip().then(|| rng.noise::<f32>(size / 2)));

    let mut expected = wide(&values);
    for (number, row) in expected.chunks_mut(size.max(1)).enumerate() {
        let sequence = if is_on_host { 0 } else { number / tokens / heads };
        let position = f64::from(positions[sequence]) + (number % tokens) as f64;
        for pair in 0..size / 2 {
            let power = f64::from(theta).powf(-2.0 * pair as f64 / size as f64);
            let angle = position * table.as_ref().map_or(power, |table| table[pair].into());
            let (sine, cosine) = if is_backward { -angle } else { angle }.sin_cos();
            let [a, b] = if is_interleaved { [2 * pair, 2 * pair + 1] } else { [pair, pair + size / 2] };
            (row[a], row[b]) = (row[a] * cosine - row[b] * sine, row[a] * sine + row[b] * cosine);
        }
    }

    let (original, mut x) = (gpu.upload(&values, shape)?, Scattered::<T>::output(gpu, rng, shape)?);
    let on_device = Scattered::new(gpu, rng, [batch], &positions[..batch])?;
    let table = table.map(|table| Scattered::new(gpu, rng, [size / 2], &table)).transpose()?;
    run_then_replay(gpu, || {
        cuda_kernels::copy(&original).run(gpu, x.view_mut())?;
        let position = if is_on_host { Scalar::Host(positions[0]) } else { on_device.view().into() };
        let rope = if is_backward { rope_backward_in_place(position) } else { rope_in_place(position) }.theta(theta);
        let rope = table.iter().fold(rope, |rope, table| rope.inverse_frequencies(table.view()));
        if is_interleaved { rope.interleaved() } else { rope }.run(gpu, x.view_mut())
    })?;
    assert_close(&format!("{shape:?} from {positions:?}"), &x.read(gpu), &expected, |_| 2e-6);
    Ok(())
}

#[test]
fn any_view_turns_either_way_at_any_position() {
    on_device(|gpu| {
        let rng = &mut Rng(1);
        for round in 0..40 {
            let shape =
                [rng.pick(&[0, 1, 2, 3, 3]), rng.pick(&[1, 3, 40]), rng.pick(&[0, 1, 2, 5, 5]), rng.pick(&[6, 64])];
            turn::<f32>(gpu, rng, shape, round % 2 == 0)?;
        }
        turn::<bf16>(gpu, rng, [2, 35, 3, 128], false)?;
        turn::<bf16>(gpu, rng, [1, 2, 3, 300], true)?;
        turn::<f32>(gpu, rng, [1, 2, 3, 0], true)?;
        if on_gpu() { turn::<bf16>(gpu, rng, [3, 32, 500, 128], false) } else { Ok(()) }
    });
}

#[test]
fn refusals_name_their_cause() {
    on_device(|gpu| {
        let (mut x, table) = (gpu.zeros::<f32>([1, 1, 2, 6])?, gpu.zeros::<f32>([6])?);
        assert_refused(rope_in_place(0).run(gpu, x.view_mut().slice(3, 0..5)?), Shape, "5, and must be even");
        assert_refused(rope_in_place(0).run(gpu, x.view_mut().select(0, 0)?), Shape, "must be batch x heads");
        assert_refused(rope_in_place(0).theta(-1.0).run(gpu, &mut x), Argument, "theta must be positive");
        assert_refused(rope_in_place(0).inverse_frequencies(&table).run(gpu, &mut x), Shape, "is 6, and must be 3");
        Ok(())
    });
}
