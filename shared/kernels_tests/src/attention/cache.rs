//! Filling a cache, and decoding from one.

use cuda_kernels::ErrorKind::{Argument, Shape};
use cuda_kernels::{Float, Gpu, append_to_cache, attention_decode, bf16, f16};

use super::reference::Case;
use crate::support::*;

/// `size` is batch, heads, key heads, room and head size. There is one length, or one for each sequence.
fn decode<T: Float>(gpu: &Gpu, rng: &mut Rng, size: [usize; 5], lengths: &[i32], is_masked: bool) -> Outcome {
    let [batch, heads, key_heads, room, head_size] = size;
    let mut case = Case::<T>::new(rng, [batch, heads, key_heads, 1, room, head_size]);
    case.seen = lengths.iter().cycle().take(batch).map(|&length| room.min(length.max(0) as usize)).collect();
    for cache in [&mut case.k, &mut case.v] {
        for (head, rows) in cache.chunks_mut((room * head_size).max(1)).enumerate() {
            rows[case.seen[head / key_heads] * head_size..].fill(T::from_f64(f64::NAN));
        }
    }
    let case = if is_masked { case.masked(rng) } else { case };
    let inputs = [(case.of_queries, &case.q), (case.of_keys, &case.k), (case.of_keys, &case.v)];
    let [q, k, v] = inputs.map(|(shape, values)| Scattered::new(gpu, rng, shape, values).unwrap());
    let mask = case.mask.as_ref().map(|mask| Scattered::new(gpu, rng, [batch, room], mask)).transpose()?;
    let (on_device, mut out) =
        (Scattered::new(gpu, rng, [lengths.len()], lengths)?, Scattered::output(gpu, rng, case.of_queries)?);
    run_then_replay(gpu, || {
        let call =
            mask.iter().fold(attention_decode(q.view(), k.view(), v.view()), |call, mask| call.key_mask(mask.view()));
        if let &[length] = lengths { call.length(length) } else { call.length(on_device.view()) }
            .run(gpu, out.view_mut())
    })?;
    case.check_forward(&out.read(gpu), None);
    Ok(())
}

#[test]
fn decoding_reads_only_the_tokens_in_use() {
    on_device(|gpu| {
        let rng = &mut Rng(1);
        decode::<f32>(gpu, rng, [2, 2, 2, 200, 64], &[131], true)?;
        decode::<f32>(gpu, rng, [1, 2, 2, 0, 64], &[0], false)?;
        decode::<bf16>(gpu, rng, [4, 3, 1, 140, 128], &[i32::MAX, 1, -3, 77], false)?;
        decode::<f16>(gpu, rng, [3, 12, 1, 20, 40], &[20, 7, 9], true)?;
        if on_gpu() {
            decode::<bf16>(gpu, rng, [2, 32, 4, 5000, 128], &[5000, 1234], false)?;
            decode::<f32>(gpu, rng, [40, 16, 2, 300, 128], &[299], true)?;
        }
        Ok(())
    });
}

#[test]
fn one_graph_decodes_every_position() {
    on_device(|gpu| {
        const ROOM: usize = 5;
        let mut case = Case::<f32>::new(&mut Rng(2), [2, 2, 1, 1, ROOM, 64]);
        let (q, mut out) = (gpu.upload(&case.q, case.of_queries)?, gpu.zeros(case.of_queries)?);
        let [mut k_cache, mut v_cache] =
            [(); 2].map(|()| gpu.upload(&[f32::NAN; 2 * ROOM * 64], case.of_keys).unwrap());
        let (mut position, mut newest) = (gpu.zeros::<i32>([1])?, gpu.zeros::<f32>([2, 2, 1, 1, 64])?);
        let mut step = || {
            append_to_cache(newest.view().select(0, 0)?, &position).run(gpu, &mut k_cache)?;
            append_to_cache(newest.view().select(0, 1)?, &position).run(gpu, &mut v_cache)?;
            attention_decode(&q, &k_cache, &v_cache).position(&position).run(gpu, &mut out)
        };
        step()?;
        let graph = capturing(|| gpu.capture(step))?;
        // The last position is past the cache, whose tokens then stay as they were.
        for token in 0..=ROOM {
            let rows = [&case.k, &case.v].into_iter().flat_map(|all| all.chunks(64).skip(token % ROOM).step_by(ROOM));
            gpu.write(&rows.flatten().copied().collect::<Vec<_>>(), &mut newest)?;
            gpu.write(&[token as i32], &mut position)?;
            gpu.replay(&graph)?;
            case.seen.fill(token + 1);
            case.check_forward(&gpu.download(&out)?, None);
        }
        Ok(())
    });
}

#[test]
fn appending_drops_what_falls_outside_the_cache() {
    on_device(|gpu| {
        let rng = &mut Rng(3);
        for _ in 0..30 {
            let [batch, heads, tokens, room] = [3, 3, 4, 7].map(|end| rng.below(end) + usize::from(end == 3));
            let size = rng.pick(&[0, 3, 8, 16]);
            let (new, mut expected) =
                (rng.noise::<f16>(batch * heads * tokens * size), rng.noise(batch * heads * room * size));
            let positions: Vec<i32> = (0..batch).map(|_| rng.pick(&[0, 1, 2, 4, -1, i32::MIN, i32::MAX])).collect();
            let newest = Scattered::new(gpu, rng, [batch, heads, tokens, size], &new)?;
            let mut cache = Scattered::new(gpu, rng, [batch, heads, room, size], &expected)?;
            let on_device = Scattered::new(gpu, rng, [batch], &positions)?;
            run_then_replay(gpu, || append_to_cache(newest.view(), on_device.view()).run(gpu, cache.view_mut()))?;
            for row in 0..batch * heads * tokens {
                let place = i64::from(positions[row / tokens / heads]) + (row % tokens) as i64;
                if (0..room as i64).contains(&place) {
                    expected[(row / tokens * room + place as usize) * size..][..size]
                        .copy_from_slice(&new[row * size..][..size]);
                }
            }
            assert_eq!(cache.read(gpu), expected);
        }
        Ok(())
    });
}

#[test]
fn a_place_on_the_host_must_be_in_the_cache() {
    on_device(|gpu| {
        let [one, two, mut out, mut cache] = [1, 2, 1, 3].map(|tokens| gpu.zeros::<f32>([1, 1, tokens, 8]).unwrap());
        let decode = || attention_decode(&one, &two, &two);
        assert_refused(
            decode().length(3).run(gpu, &mut out),
            Argument,
            "the length is 3, and the cache has room for 2",
        );
        assert_refused(decode().position(2).run(gpu, &mut out), Argument, "the position is 2");
        assert_refused(decode().position(-1).run(gpu, &mut out), Argument, "the position is -1");
        assert_refused(
            attention_decode(&two, &two, &two).run(gpu, &mut out),
            Shape,
            "one query for each head, and not 2",
        );
        assert_refused(append_to_cache(&two, 2).run(gpu, &mut cache), Argument, "2 tokens from position 2 do not fit");
        assert_refused(append_to_cache(&two, -1).run(gpu, &mut cache), Argument, "position -1");
        let narrow = cache.view_mut().slice(3, 0..4)?;
        assert_refused(append_to_cache(&two, 0).run(gpu, narrow), Shape, "the cache is 1x1x3x4, and must be 1x1x3x8");
        Ok(())
    });
}
