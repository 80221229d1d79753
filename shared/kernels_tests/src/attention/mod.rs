//! Attention's forward and backward passes.

mod cache;
mod reference;

use cuda_kernels::ErrorKind::{Argument, Shape};
use cuda_kernels::internals::attention::{Cores, Variant};
use cuda_kernels::{Float, Gpu, Result, Scalar, ViewOf, attention, attention_backward, bf16, copy, f16};
use toolkit::{Target, Toolkit};

use crate::support::*;
use reference::Case;

#[derive(Clone, Copy)]
enum Causal {
    No,
    By(i32),
    /// One offset, or one for each sequence.
    OnDevice(&'static [i32]),
}

/// `size` is batch, heads, key heads, queries, keys and head size.
fn both_passes<T: Float>(gpu: &Gpu, rng: &mut Rng, size: [usize; 6], causal: Causal, is_masked: bool) -> Outcome {
    let mut case = Case::<T>::new(rng, size);
    let offsets = match causal {
        Causal::No => Vec::new(),
        Causal::By(offset) => vec![offset],
        Causal::OnDevice(offsets) => offsets.to_vec(),
    };
    case.seen.iter_mut().zip(offsets.iter().cycle()).for_each(|(seen, &offset)| *seen = offset.max(0) as usize + 1);
    let scale = rng.flip().then_some(0.0625);
    case.scale = scale.map_or(case.scale, f64::from);
    let case = if is_masked { case.masked(rng) } else { case };

    let (of_queries, of_keys) = (case.of_queries, case.of_keys);
    let inputs = [(of_queries, &case.q), (of_keys, &case.k), (of_keys, &case.v), (of_queries, &case.d_out)];
    let [q, k, v, d_out] = inputs.map(|(shape, values)| Scattered::new(gpu, rng, shape, values).unwrap());
    let [mut out, mut dq, mut dk, mut dv] =
        [of_queries, of_queries, of_keys, of_keys].map(|shape| Scattered::<T>::output(gpu, rng, shape).unwrap());
    let mut log_sum_exp = Scattered::<f32>::output(gpu, rng, &of_queries[..3])?;
    let mask = case.mask.as_ref().map(|mask| Scattered::new(gpu, rng, [size[0], size[4]], mask)).transpose()?;
    let offsets = Scattered::new(gpu, rng, [offsets.len()], &offsets)?;

    macro_rules! with_options {
        ($call:expr) => {{
            let call = scale.into_iter().fold($call, |call, scale| call.scale(scale));
            let call = mask.iter().fold(call, |call, mask| call.key_mask(mask.view()));
            match causal {
                Causal::No => call,
                Causal::By(offset) => call.causal_offset(offset),
                Causal::OnDevice(_) => call.causal_offset(offsets.view()),
            }
        }};
    }
    run_then_replay(gpu, || {
        let forward = attention(q.view(), k.view(), v.view()).log_sum_exp(log_sum_exp.view_mut());
        with_options!(forward).run(gpu, out.view_mut())?;
        let backward = attention_backward(d_out.view(), q.view(), k.view(), v.view(), out.view(), log_sum_exp.view());
        with_options!(backward).run(gpu, dq.view_mut(), dk.view_mut(), dv.view_mut())
    })?;
    case.check_forward(&out.read(gpu), Some(&log_sum_exp.read(gpu)));
    case.check_backward(&out.read(gpu), [&dq, &dk, &dv].map(|gradient| gradient.read(gpu)));
    Ok(())
}

#[test]
fn fp32_takes_any_shape_and_view() {
    on_device(|gpu| {
        let rng = &mut Rng(1);
        for _ in 0..10 {
            let (key_heads, [queries, keys]) = (1 + rng.below(2), [(); 2].map(|()| rng.pick(&[1, 2, 7, 25, 34])));
            let size =
                [1 + rng.below(2), key_heads * rng.pick(&[2, 3]), key_heads, queries, keys, rng.pick(&[1, 20, 64])];
            let (causal, is_masked) = (rng.pick(&[Causal::By(3), Causal::By(40), Causal::OnDevice(&[9])]), rng.flip());
            both_passes::<f32>(gpu, rng, size, causal, is_masked)?;
        }
        both_passes::<f32>(gpu, rng, [3, 1, 1, 5, 37, 80], Causal::No, true)?;
        // The queries fill their saved terms exactly, while the blocks reach further.
        both_passes::<f32>(gpu, rng, [1, 1, 1, 64, 40, 64], Causal::By(0), false)
    });
}

#[test]
fn tensor_cores_take_groups_offsets_and_padded_heads() {
    on_device(|gpu| {
        let rng = &mut Rng(2);
        both_passes::<bf16>(gpu, rng, [1, 2, 1, 70, 131, 64], Causal::By(61), false)?;
        both_passes::<bf16>(gpu, rng, [1, 3, 1, 40, 200, 48], Causal::By(33), false)?;
        both_passes::<bf16>(gpu, rng, [3, 2, 1, 9, 67, 64], Causal::OnDevice(&[i32::MIN, i32::MAX, 5]), true)?;
        both_passes::<f16>(gpu, rng, [1, 2, 2, 66, 33, 96], Causal::By(0), false)?;
        // The first query that could see the last block of keys is one past the end.
        both_passes::<bf16>(gpu, rng, [1, 1, 1, 128, 129, 64], Causal::By(0), false)?;
        // A head's queries end with a whole tile, and the next head's follow in the same block.
        both_passes::<bf16>(gpu, rng, [1, 2, 1, 64, 32, 64], Causal::No, false)?;
        if !on_gpu() {
            return Ok(());
        }
        // More tiles than multiprocessors, so that blocks which stay take several.
        both_passes::<bf16>(gpu, rng, [4, 40, 8, 150, 300, 64], Causal::OnDevice(&[150, 0, 77, 128]), false)?;
        both_passes::<bf16>(gpu, rng, [3, 4, 1, 300, 700, 128], Causal::By(333), true)?;
        both_passes::<f16>(gpu, rng, [1, 4, 2, 130, 900, 128], Causal::By(1), false)?;
        both_passes::<f16>(gpu, rng, [2, 2, 2, 515, 641, 80], Causal::No, false)?;
        both_passes::<f32>(gpu, rng, [2, 4, 2, 260, 300, 128], Causal::By(40), true)
    });
}

#[test]
fn a_sum_of_nothing_is_zero() {
    on_device(|gpu| {
        let sizes =
            [[0, 2, 2, 3, 3, 64], [1, 0, 0, 3, 3, 64], [1, 0, 2, 3, 3, 64], [1, 1, 1, 0, 3, 64], [1, 1, 1, 3, 0, 64]];
        sizes.into_iter().try_for_each(|size| both_passes::<bf16>(gpu, &mut Rng(4), size, Causal::No, false))
    });
}

/// Batch × tokens × heads × head size, seen with its heads before its tokens.
fn by_head<T: Float, Access>(view: ViewOf<'_, T, Access>) -> Result<ViewOf<'_, T, Access>> {
    view.permute([0, 2, 1, 3])
}

#[test]
fn a_packed_qkv_is_used_where_it_lies() {
    on_device(|gpu| {
        let (tokens, parts) = (if on_gpu() { 333 } else { 19 }, [4, 2, 2]);
        let mut case = Case::<bf16>::new(&mut Rng(5), [2, 4, 2, tokens, tokens, 64]);
        case.seen.fill(1);
        let [mut qkv, mut d_qkv, mut out] = [8, 8, 4].map(|heads| gpu.zeros::<bf16>([2, tokens, heads, 64]).unwrap());
        for (part, values) in by_head(qkv.view_mut())?.split(1, parts)?.into_iter().zip([&case.q, &case.k, &case.v]) {
            copy(&gpu.upload(values, part.shape())?).run(gpu, part)?;
        }
        let [q, k, v] = by_head(qkv.view())?.split(1, parts)?;
        let (d_out, mut log_sum_exp) = (gpu.upload(&case.d_out, case.of_queries)?, gpu.zeros([2, 4, tokens])?);

        // A handle with no scratch memory yet would have to allocate some for a copy.
        let fresh = Gpu::on_stream(gpu.stream())?.fetching_compiler();
        let mut forward =
            |gpu: &Gpu| attention(q, k, v).causal().log_sum_exp(&mut log_sum_exp).run(gpu, by_head(out.view_mut())?);
        forward(gpu)?;
        assert!(!capturing(|| fresh.capture(|| forward(&fresh)))?.allocates());

        let (out, mut repeated) = (by_head(out.view())?, Vec::new());
        case.check_forward(&gpu.download(out)?, None);
        for is_repeatable in [false, true, true] {
            let [dq, dk, dv] = by_head(d_qkv.view_mut())?.split(1, parts)?;
            let backward = attention_backward(&d_out, q, k, v, out, &log_sum_exp).causal();
            if is_repeatable { backward.repeatable() } else { backward }.run(gpu, dq, dk, dv)?;
            let gradients = by_head(d_qkv.view())?.split(1, parts)?.map(|part| gpu.download(part).unwrap());
            repeated.push(gradients.clone());
            case.check_backward(&gpu.download(out)?, gradients);
        }
        assert!(repeated[1] == repeated[2]);
        Ok(())
    });
}

#[test]
fn keys_may_be_broadcast_over_the_batch() {
    on_device(|gpu| {
        let mut case = Case::<f16>::new(&mut Rng(6), [2, 1, 1, 5, 7, 64]);
        let [k, v] = [&mut case.k, &mut case.v].map(|values| {
            values.copy_within(..7 * 64, 7 * 64);
            gpu.upload(&values[..7 * 64], [7, 64]).unwrap()
        });
        let (q, mut out) = (gpu.upload(&case.q, case.of_queries)?, gpu.zeros(case.of_queries)?);
        attention(&q, k.view().broadcast(case.of_keys)?, v.view().broadcast(case.of_keys)?).run(gpu, &mut out)?;
        case.check_forward(&gpu.download(&out)?, None);
        Ok(())
    });
}

#[test]
fn refusals_name_their_cause_and_write_nothing() {
    on_device(|gpu| {
        let zeros = |shape: &[usize]| gpu.zeros::<f32>(shape).unwrap();
        let (x, mut out) = (zeros(&[1, 3, 2, 8]), gpu.upload(&[7.0_f32; 48], [1, 3, 2, 8])?);
        let (two_heads, wide, flat) = (zeros(&[1, 2, 2, 8]), zeros(&[1, 1, 1, 129]), zeros(&[3, 2]));
        let (plain, offsets) = (|| attention(&x, &x, &x), gpu.zeros::<i32>([2])?);
        let refusals = [
            (attention(&flat, &x, &x), Shape, "q is 3x2, and must be batch x heads x tokens x head size"),
            (attention(&x, &two_heads, &two_heads), Shape, "3 heads, which is no multiple of the 2"),
            (attention(&x, &x, &two_heads), Shape, "v is 1x2x2x8, and must be 1x3x2x8"),
            (attention(&two_heads, &two_heads, &two_heads), Shape, "out is 1x3x2x8"),
            (attention(&wide, &wide, &wide), Shape, "the head size is 129"),
            (plain().key_mask(&flat), Shape, "the mask is 3x2, and must be 1x2"),
            (plain().scale(0.0), Argument, "the scale must be positive"),
            (plain().causal_offset(-1), Argument, "may not be negative"),
            (plain().causal_offset(Scalar::from(&offsets)), Shape, "one for each of the 1 sequences"),
        ];
        for (call, kind, phrase) in refusals {
            assert_refused(call.run(gpu, &mut out), kind, phrase);
        }
        let (mut dk, mut dv) = (zeros(x.shape()), zeros(x.shape()));
        let backward = attention_backward(&x, &x, &x, &x, &x, &flat).run(gpu, &mut out, &mut dk, &mut dv);
        assert_refused(backward, Shape, "log_sum_exp is 3x2, and must be 1x3x2");
        assert_eq!(gpu.download(&out)?, [7.0; 48]);
        Ok(())
    });
}

/// The lesson compiles them with no options.
#[test]
fn hoppers_kernels_compile_with_every_option() -> Outcome {
    let toolkit = Toolkit::for_target(Target::Gpu { compute_capability: (9, 0), driver_version: 13_000 })?;
    let variant = Variant::new::<bf16>(128, true).with_every_option();
    for program in [variant.forward(Cores::Wgmma), variant.backward(Cores::Wgmma)] {
        assert_eq!(toolkit.compile(&program.source(None).flag("-Xptxas=--warn-on-spills"))?.log, "");
    }
    Ok(())
}
