//! Runs the lesson and its library on the emulator.

use std::sync::Arc;

use attention::Attention;
use cuda_kernels::internals::attention::{Cores, Variant};
use cuda_kernels_runtime::Program;
use cudarc::driver::{CudaContext, CudaSlice, CudaStream};
use half::bf16;
use lesson::{Random, testing};

const BINARY: &str = env!("CARGO_BIN_EXE_attention");

lesson::standard_tests!(BINARY);

fn caught(rung: &str, cases: &[&str], bug: &str) -> String {
    testing::caught(BINARY, &[&["--only", rung], cases].concat(), bug)
}

/// A copy of the library's `mma.sync` kernel for a pass, with one change.
fn edited(pass: fn(Variant, Cores) -> Program, from: &str, to: &str) -> String {
    let file = pass(Variant::new::<bf16>(64, false), Cores::Mma).file();
    testing::write_edited(file, from, to, env!("CARGO_TARGET_TMPDIR"))
}

#[test]
fn sums_that_do_not_shrink_are_caught() {
    let bug = edited(Variant::forward, "scale_rows(sums, softmax.shrink);", "");
    assert!(caught("mma_sync", &["--size", "1x1x65x64"], &bug).contains("elements of out are wrong"));
}

#[test]
fn keys_that_only_fill_a_tile_must_be_hidden() {
    let bug = edited(Variant::forward, "key0, is_last)", "key0, false)");
    assert!(caught("mma_sync", &["--size", "1x1x63x64"], &bug).contains("wrong"));
}

#[test]
fn a_gradient_without_its_mean_is_caught() {
    let bug = edited(Variant::backward, " - terms.mean[row]", "");
    assert!(caught("mma_backward", &["--size", "1x1x64x64"], &bug).contains("elements of dk are wrong"));
}

#[test]
fn a_fused_rung_moves_no_scores() {
    let report = testing::run(BINARY, &["--only", "mma_sync", "--size", "1x1x64x64", "--json"]).report();
    // Q, K, V and the output, and a log-sum-exp for each query.
    assert_eq!(report.results[0].counts.unwrap().global.ideal, (4 * 64 * 64 * 2 + 64 * 4) / 32);
}

#[test]
fn bad_sizes_and_values_are_named() {
    testing::run(BINARY, &["--size", "1x1x8x96"]).assert_error(2, &["head size must be 64 or 128, and is 96"]);
    let folder = std::path::Path::new(env!("CARGO_TARGET_TMPDIR")).join("attention");
    std::fs::create_dir_all(&folder).unwrap();
    let refusal = |name: &str, shape: &[usize], values: &[f32]| {
        let path = folder.join("input.npy");
        testing::write_floats(&path, shape, values);
        testing::run(BINARY, &["--only", "fp32_forward", "--input", &format!("{name}={}", path.display())])
    };
    refusal("v", &[1, 1, 1, 64], &[f32::INFINITY; 64]).assert_error(2, &["v must be finite"]);
    refusal("mask", &[1, 2], &[0.0, f32::NAN]).assert_error(2, &["finite or -inf, and its element 1"]);
    refusal("mask", &[1, 2], &[-1e9, -1e9]).assert_error(2, &["too large to check"]);
    refusal("mask", &[1, 3], &[0.0, -1e9, f32::MIN]).assert_prints(0, &["pass"]);
}

fn noise(name: &str, len: usize) -> Vec<f32> {
    (0..len).map(|i| (Random::new(1, name).uniform(i) * 2.0 - 1.0) as f32).collect()
}

fn zeros(stream: &Arc<CudaStream>, len: usize) -> CudaSlice<f32> {
    stream.alloc_zeros(len).unwrap()
}

fn assert_near(actual: &[f32], expected: &[f32], tolerance: f32) {
    assert_eq!(actual.len(), expected.len());
    assert!(actual.iter().zip(expected).all(|(a, e)| (a - e).abs() <= tolerance), "{actual:?} against {expected:?}");
}

#[test]
fn a_prompt_and_then_one_token_at_a_time_give_causal_attention() {
    const WIDTH: usize = 2 * 64;
    cuda_emu::test(|| {
        let stream = CudaContext::new(0)?.default_stream();
        let [q, k, v] = ["q", "k", "v"].map(|name| stream.clone_htod(&noise(name, 7 * WIDTH)).unwrap());
        let mut whole = zeros(&stream, 7 * WIDTH);
        let shape = |tokens| Attention::new([1, 2, tokens, 64]).by_token().causal().scale(0.5);
        attention::forward(&stream, &shape(7), [&q, &k, &v], &mut whole, &mut zeros(&stream, 2 * 7))?;
        let whole = stream.clone_dtoh(&whole)?;

        let [mut k_cache, mut v_cache] = [(); 2].map(|()| stream.clone_htod(&[f32::NAN; 9 * WIDTH]).unwrap());
        for (start, end) in [(0, 5), (5, 6), (6, 7)] {
            let (step, new) = (shape(end - start).cached(end, 9), start * WIDTH..end * WIDTH);
            attention::append_to_cache(&stream, &step, &k.slice(new.clone()), &mut k_cache)?;
            attention::append_to_cache(&stream, &step, &v.slice(new.clone()), &mut v_cache)?;
            let (q, mut out) = (q.slice(new.clone()), zeros(&stream, new.len()));
            if start == 0 {
                attention::forward(&stream, &step, [&q, &k_cache, &v_cache], &mut out, &mut zeros(&stream, 2 * 5))?;
            } else {
                attention::decode(&stream, &step, [&q, &k_cache, &v_cache], &mut out)?;
            }
            assert_near(&stream.clone_dtoh(&out)?, &whole[new], 1e-5);
        }
        Ok(())
    });
}

#[test]
fn backward_takes_what_forward_wrote() {
    cuda_emu::test(|| {
        let stream = CudaContext::new(0)?.default_stream();
        let rows =
            |rows: &[f32]| stream.clone_htod(&rows.iter().flat_map(|&x| [bf16::from_f32(x); 64]).collect::<Vec<_>>());
        // A query of zeros weighs the two keys that it can see equally.
        let mask = stream.clone_htod(&[0.0, f32::NEG_INFINITY, 0.0])?;
        let shape = Attention::new([1, 1, 1, 64]).keys(3).key_mask(&mask);
        let (q, k, v, d_out) = (rows(&[0.0])?, rows(&[1.0, 5.0, 2.0])?, rows(&[1.0, 7.0, 3.0])?, rows(&[1.0])?);
        let (mut out, mut log_sum_exp) = (rows(&[9.0])?, zeros(&stream, 1));
        let (mut dq, mut dk, mut dv) = (rows(&[9.0])?, rows(&[9.0; 3])?, rows(&[9.0; 3])?);
        attention::forward(&stream, &shape, [&q, &k, &v], &mut out, &mut log_sum_exp)?;
        attention::backward(&stream, &shape, [&q, &k, &v], (&out, &log_sum_exp), &d_out, [&mut dq, &mut dk, &mut dv])?;

        assert_near(&stream.clone_dtoh(&log_sum_exp)?, &[2_f32.ln()], 1e-6);
        // dS is (-32, 0, 32), and the scale 1/8.
        for (actual, expected) in [(out, &[2.0][..]), (dq, &[4.0]), (dk, &[0.0; 3]), (dv, &[0.5, 0.0, 0.5])] {
            assert_eq!(stream.clone_dtoh(&actual)?, stream.clone_dtoh(&rows(expected)?)?);
        }
        Ok(())
    });
}

#[test]
fn a_refusal_names_its_cause_and_writes_nothing() {
    cuda_emu::test(|| {
        let stream = CudaContext::new(0)?.default_stream();
        let (memory, mut out) = (zeros(&stream, 129), stream.clone_htod(&[7.0; 128])?);
        let (x, shape) = (memory.slice(..128), Attention::new([1, 1, 2, 64]));
        let mut refusal = |shape: Attention, start: usize| {
            let arrays = [&memory.slice(start..start + 128) as _, &x as _, &x as _];
            attention::forward(&stream, &shape, arrays, &mut out, &mut zeros(&stream, 2)).unwrap_err().to_string()
        };
        assert_eq!(refusal(shape, 1), "q must start at a multiple of 16 bytes, and is 4 past one");
        assert_eq!(refusal(shape.keys(3), 0), "k has 128 elements, and must have 1x1x3x64");
        assert_eq!(refusal(shape.key_mask(&x), 0), "the mask has 128 elements, and must have 1x2");
        assert_eq!(refusal(shape.cached(3, 2), 0), "the cache has room for 2 tokens, and not for 3");
        assert_eq!(refusal(shape.scale(f32::NAN), 0), "the scale must be positive and finite, and is NaN");
        assert!(refusal(shape.keys(0), 0).starts_with("no size may be zero"));
        assert!(refusal(Attention::new([usize::MAX, 2, 2, 64]), 0).contains("may be 2^30 at most"));

        let error = attention::decode(&stream, &shape, [&x, &x, &x], &mut out).unwrap_err();
        assert_eq!(error.to_string(), "decoding takes one query for each head, and not 2");
        let error = attention::append_to_cache(&stream, &shape.cached(1, 2), &x, &mut out).unwrap_err();
        assert_eq!(error.to_string(), "the cache's length is 1, and must count the 2 new tokens");
        assert_eq!(stream.clone_dtoh(&out)?, [7.0; 128]);
        Ok(())
    });
}

#[test]
fn false_in_a_mask_hides_a_key_and_integers_are_not_guessed_at() {
    let [mask, v, out] = ["mask", "v", "out"].map(|name| format!("{}/boolean_{name}.npy", env!("CARGO_TARGET_TMPDIR")));
    testing::write_floats(&v, &[1, 1, 2, 64], &[[5.0; 64], [7.0; 64]].concat());
    let run = |descr: &str| {
        let header = format!("{{'descr': '{descr}', 'fortran_order': False, 'shape': (1, 2)}}");
        std::fs::write(&mask, testing::npy_bytes(&header, &[0, 1])).unwrap();
        let (mask, v) = (format!("mask={mask}"), format!("v={v}"));
        testing::run(BINARY, &["--only", "fp32_forward/naive", "--input", &mask, "--input", &v, "--output", &out])
    };
    run("|b1").assert_prints(0, &["pass"]);
    let saved = std::fs::read(&out).unwrap();
    let values = saved[128..].chunks(4).map(|bytes| f32::from_le_bytes(bytes.try_into().unwrap()).round());
    // It is causal, so the first query sees no key at all.
    assert_eq!(values.collect::<Vec<_>>(), [[0.0; 64], [7.0; 64]].concat());
    run("|u1").assert_error(2, &["save it as bool"]);
}
