//! `matmul`, by the library's own plan and by random others.

use cuda_kernels::ErrorKind::{Argument, Shape};
use cuda_kernels::internals::{Method, Plan, Task};
use cuda_kernels::{Activation, Float, Gpu, bf16, f16, matmul};

use crate::support::*;

/// Small whole numbers, so that every sum is exact in any order and a lost or doubled term cannot hide.
fn integers<T: Float>(rng: &mut Rng, len: usize) -> Vec<T> {
    (0..len).map(|_| T::from_f64(rng.below(5) as f64 - 2.0)).collect()
}

fn product(a: &[f64], b: &[f64], [batch, m, n, k]: [usize; 4]) -> Vec<f64> {
    let mut c = vec![0.0; batch * m * n];
    for (row, sums) in c.chunks_mut(n.max(1)).enumerate() {
        // A `b` of one matrix serves the whole batch.
        let b = &b[row / m * k * n % b.len().max(1)..];
        for i in 0..k {
            sums.iter_mut().zip(&b[i * n..]).for_each(|(sum, factor)| *sum += a[row * k + i] * factor);
        }
    }
    c
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Ending {
    Plain,
    Accumulate,
    Forward,
    Backward,
}

/// One product of random views. `choose` is given the plans that could serve.
fn check<T: Float, Out: Float>(
    gpu: &Gpu,
    rng: &mut Rng,
    size @ [batch, m, n, k]: [usize; 4],
    ending: Ending,
    mut choose: Option<&mut dyn FnMut(&Task) -> Plan>,
) -> Outcome {
    let of_b = rng.pick(&[1, batch]);
    let (a, b) = (integers::<T>(rng, batch * m * k), integers::<T>(rng, of_b * k * n));
    let (bias, first) = (integers::<T>(rng, n), integers::<Out>(rng, batch * m * n));
    let sums = product(&wide(&a), &wide(&b), size);
    let linear: Vec<f64> = sums.iter().enumerate().map(|(at, sum)| 0.5 * sum + bias[at % n].to_f64()).collect();
    let expected = (0..sums.len()).map(|at| match (ending, first[at].to_f64()) {
        (Ending::Plain, _) => sums[at],
        (Ending::Accumulate, first) => sums[at] + first,
        (Ending::Forward, first) => linear[at].max(0.0) + first,
        (Ending::Backward, before) => sums[at] * if before > 0.0 { 1.0 } else { 0.25 },
    });
    let expected: Vec<f64> = expected.collect();

    // Half the time a factor is stored transposed.
    let mut factor = |values: &[T], [count, rows, cols]: [usize; 3]| {
        let is_turned = rng.flip();
        let turned = (0..values.len()).map(|at| values[at - at % (rows * cols) + at % rows * cols + at / rows % cols]);
        let stored = if is_turned {
            Scattered::new(gpu, rng, [count, cols, rows], &turned.collect::<Vec<_>>())
        } else {
            Scattered::new(gpu, rng, [count, rows, cols], values)
        };
        stored.map(|stored| (stored, is_turned))
    };
    let (a, b) = (factor(&a, [batch, m, k])?, factor(&b, [of_b, k, n])?);
    let [a, b] = [&a, &b].map(|(stored, is_turned)| if *is_turned { stored.view().t() } else { stored.view() });
    let (bias, first) = (Scattered::new(gpu, rng, [n], &bias)?, Scattered::new(gpu, rng, [batch, m, n], &first)?);
    let (mut c, mut kept) =
        (Scattered::<Out>::output(gpu, rng, [batch, m, n])?, Scattered::output(gpu, rng, [batch, m, n])?);

    let mut plan = None;
    run_then_replay(gpu, || {
        let call = match ending {
            Ending::Plain => matmul(a, b),
            Ending::Accumulate => {
                cuda_kernels::copy(first.view()).run(gpu, c.view_mut())?;
                matmul(a, b).accumulate()
            }
            Ending::Forward => {
                let linear = matmul(a, b).scale(0.5).bias(bias.view()).keep_before(kept.view_mut());
                linear.activation(Activation::Relu).plus(first.view())
            }
            Ending::Backward => matmul(a, b).activation_gradient(Activation::LeakyRelu { slope: 0.25 }, first.view()),
        };
        match &mut choose {
            Some(choose) => call.run_by(gpu, c.view_mut(), &mut |task| *plan.get_or_insert_with(|| choose(task))),
            None => call.run(gpu, c.view_mut()),
        }
    })?;
    let what = format!("{size:?} {ending:?} {a:?} {b:?} {:?} {plan:?}", c.view());
    assert_close(&what, &c.read(gpu), &expected, |_| 0.0);
    if ending == Ending::Forward {
        assert_close(&what, &kept.read(gpu), &linear, |_| 0.0);
    }
    Ok(())
}

const ENDINGS: [Ending; 4] = [Ending::Plain, Ending::Accumulate, Ending::Forward, Ending::Backward];

fn random_size(rng: &mut Rng, most_rows: usize) -> [usize; 4] {
    let extents: &[usize] =
        if on_gpu() { &[1, 3, 8, 16, 40, 72, 127, 136, 200, 264, 333, 512, 776] } else { &[1, 3, 8, 16, 33, 40, 72] };
    let k = if rng.flip() { rng.pick(extents) } else { rng.pick(&[136, 333, if on_gpu() { 2600 } else { 264 }]) };
    [rng.pick(&[1, 1, 2, 3]), rng.pick(extents).min(most_rows), rng.pick(extents), k]
}

/// Random sizes, layouts and endings, each by a random plan of one kernel.
fn by_random_plans<T: Float, Out: Float>(seed: u64, most_rows: usize, is_wanted: fn(Method) -> bool) {
    on_device(|gpu| {
        let (rng, mut for_plans) = (&mut Rng(seed), Rng(!seed));
        for round in 0..if on_gpu() { 20 } else { 6 } {
            let mut choose = |task: &Task| {
                let is_shared = for_plans.flip();
                let mut plans: Vec<Plan> = Plan::all(task).collect();
                if plans.iter().any(|plan| is_wanted(plan.tile().method)) {
                    plans.retain(|plan| is_wanted(plan.tile().method));
                }
                if plans.iter().any(|plan| (plan.sharers() > 0) == is_shared) {
                    plans.retain(|plan| (plan.sharers() > 0) == is_shared);
                }
                for_plans.pick(&plans)
            };
            let size = random_size(rng, most_rows);
            check::<T, Out>(gpu, rng, size, ENDINGS[round % 4], Some(&mut choose))?;
        }
        Ok(())
    });
}

macro_rules! by_random_plans {
    ($($name:ident: $in:ty => $out:ty, $seed:literal, $rows:expr, $method:pat,)*) => {$(
        #[test]
        fn $name() {
            by_random_plans::<$in, $out>($seed, $rows, |method| matches!(method, $method));
        }
    )*};
}

by_random_plans! {
    fp32_tiles: f32 => f32, 1, usize::MAX, Method::Fma { .. },
    fp32_tiles_into_bf16: f32 => bf16, 2, usize::MAX, Method::Fma { .. },
    fp32_few_rows: f32 => f32, 3, 7, Method::FewRows,
    bf16_few_rows: bf16 => bf16, 4, 4, Method::FewRows,
    fp16_by_mma: f16 => f16, 5, usize::MAX, Method::Mma,
    // Hopper has far more plans by wgmma than by mma.
    bf16_on_tensor_cores: bf16 => bf16, 6, usize::MAX, Method::Wgmma | Method::Mma,
    bf16_into_fp32_on_tensor_cores: bf16 => f32, 7, usize::MAX, Method::Wgmma | Method::Mma,
    fp16_flat_on_tensor_cores: f16 => f16, 8, 24, Method::Wgmma | Method::Mma,
}

#[test]
fn the_librarys_own_plans_are_right() {
    on_device(|gpu| {
        let rng = &mut Rng(9);
        let mut sizes = vec![[1, 1, 1, 1], [2, 0, 3, 4], [0, 2, 3, 4], [2, 3, 4, 0], [1, 1, 40, 200], [1, 50, 2, 64]];
        if on_gpu() {
            // More tiles than multiprocessors, so that Hopper's blocks take several.
            sizes.extend([[1, 3000, 2104, 136], [1, 4104, 1001, 72], [150, 130, 136, 72], [1, 136, 200, 20000]]);
        }
        for (size, ending) in sizes.into_iter().zip(ENDINGS.into_iter().cycle().skip(3)) {
            check::<bf16, bf16>(gpu, rng, size, ending, None)?;
            check::<f32, f32>(gpu, rng, size, ending, None)?;
        }
        Ok(())
    });
}

/// Lines of 35, 70 and 76 elements start at multiples of 2, 4 and 8 bytes. Each slice leaves out a line's last element.
#[test]
fn factors_that_are_not_aligned_are_right_whether_copied_or_not() {
    on_device(|gpu| {
        let rng = &mut Rng(10);
        for (m, pitches, method) in [
            (75, [76, 70], Method::Mma),
            (69, [70, 35], Method::Mma),
            (34, [35, 76], Method::Mma),
            (3, [4, 301], Method::FewRows),
        ] {
            if method == Method::Mma && gpu.capability() < (8, 0) {
                continue;
            }
            let (n, k) = (pitches[1] - 1, 140);
            let [a, b] = pitches.map(|pitch| integers::<bf16>(rng, k * pitch));
            let a_by_rows: Vec<f64> = (0..m * k).map(|at| a[at % k * pitches[0] + at / k].to_f64()).collect();
            let b_by_rows: Vec<f64> = (0..k * n).map(|at| b[at / n * pitches[1] + at % n].to_f64()).collect();
            let expected = product(&a_by_rows, &b_by_rows, [1, m, n, k]);
            let (a, b) = (gpu.upload(&a, [k, pitches[0]])?, gpu.upload(&b, [k, pitches[1]])?);
            let (a, b) = (a.view().slice(1, 0..m)?.t(), b.view().slice(1, 0..n)?);
            let (mut done, mut count) = (0, 1);
            while done < count {
                let mut choose = |task: &Task| {
                    let mut plans = Plan::whole_tiles(task);
                    plans.retain(|plan| plan.tile().method == method && plan.tile().cols >= 64);
                    count = plans.len();
                    plans[done]
                };
                let mut c = gpu.upload(&vec![f32::NAN; m * n], [m, n])?;
                matmul(a, b).run_by(gpu, c.view_mut(), &mut choose)?;
                assert_close(&format!("{pitches:?}, plan {done}"), &gpu.download(&c)?, &expected, |_| 0.0);
                done += 1;
            }
        }
        Ok(())
    });
}

#[test]
fn few_rows_read_a_transposed_factor_of_odd_depth() {
    on_device(|gpu| {
        let (rng, [m, n, k]) = (&mut Rng(11), [2, 37, 1301]);
        let (a, b) = (integers::<f16>(rng, m * k), integers::<f16>(rng, n * k));
        let b_by_rows: Vec<f64> = (0..k * n).map(|at| b[at % n * k + at / n].to_f64()).collect();
        let expected = product(&wide(&a), &b_by_rows, [1, m, n, k]);
        let (a, b) = (gpu.upload(&a, [m, k])?, gpu.upload(&b, [n, k])?);
        for cols in [32, 8] {
            let mut most_shared = |task: &Task| {
                let is_wanted = |plan: &Plan| plan.tile().method == Method::FewRows && plan.tile().cols == cols;
                Plan::all(task).filter(is_wanted).max_by_key(Plan::sharers).unwrap()
            };
            let mut c = gpu.upload(&vec![f32::NAN; m * n], [m, n])?;
            matmul(&a, b.t()).run_by(gpu, c.view_mut(), &mut most_shared)?;
            assert_close(&format!("{cols} columns"), &gpu.download(&c)?, &expected, |_| 0.0);
        }
        Ok(())
    });
}

/// The smallest tile of a kernel, a block for each.
fn smallest_tile(task: &Task, is_wanted: fn(Method) -> bool) -> Plan {
    let plans =
        Plan::whole_tiles(task).into_iter().filter(|plan| is_wanted(plan.tile().method) && !plan.tile().is_swapped);
    plans.min_by_key(|plan| plan.tile().rows * plan.tile().cols).unwrap()
}

/// A block then does two pieces in the same shared memory. With 14 tiles for 108 blocks, some tile has nine pieces,
/// which is one more than `fix_up` loads at once.
#[test]
fn a_share_of_stream_k_may_run_on_into_the_next_tile() {
    let stream_k = |is_wanted| {
        move |task: &Task| {
            let whole = smallest_tile(task, is_wanted);
            whole.stream_k().next().or(on_gpu().then_some(whole)).unwrap()
        }
    };
    on_device(|gpu| {
        let (rng, plain) = (&mut Rng(10), Ending::Plain);
        let [mut fma, mut mma, mut few_rows] = [
            |method| matches!(method, Method::Fma { .. }),
            |method| method == Method::Mma,
            |method| method == Method::FewRows,
        ]
        .map(stream_k);
        check::<f32, f32>(gpu, rng, [1, 3, 445, 500], plain, Some(&mut fma))?;
        check::<f32, f32>(gpu, rng, [1, 2, 211, 2900], plain, Some(&mut few_rows))?;
        if gpu.capability() >= (8, 0) {
            check::<bf16, f32>(gpu, rng, [1, 3, 445, 700], plain, Some(&mut mma))?;
        }
        Ok(())
    });
}

/// An odd width sends the sums out row by row, and each warp of this tile has only half a row's lanes to fill.
#[test]
fn every_width_of_tile_reads_a_dense_addend_or_side() {
    on_device(|gpu| {
        let (rng, size @ [_, m, n, k]) = (&mut Rng(9), if on_gpu() { [1, 333, 776, 72] } else { [1, 19, 40, 16] });
        let (a, b, other) = (integers::<bf16>(rng, m * k), integers::<bf16>(rng, k * n), integers::<bf16>(rng, m * n));
        let (sums, others) = (product(&wide(&a), &wide(&b), size), wide(&other));
        let (a, b, other) = (gpu.upload(&a, [m, k])?, gpu.upload(&b, [k, n])?, gpu.upload(&other, [m, n])?);
        let spans = [[128, 256], [192, 192], [256, 128], [128, 112], [64, 16]];
        for (span, is_gradient) in spans.into_iter().flat_map(|span| [(span, false), (span, true)]) {
            let (mut c, call) = (gpu.zeros::<bf16>([m, n])?, matmul(&a, &b));
            let call = if is_gradient { call.activation_gradient(Activation::Relu, &other) } else { call.plus(&other) };
            call.run_by(gpu, c.view_mut(), &mut |task| {
                let plans = Plan::whole_tiles(task);
                plans.iter().copied().find(|plan| plan.tile().span() == span).unwrap_or(plans[0])
            })?;
            let end =
                |(sum, other): (&f64, &f64)| if is_gradient { sum * f64::from(*other > 0.0) } else { sum + other };
            let expected: Vec<f64> = sums.iter().zip(&others).map(end).collect();
            assert_close(&format!("{span:?} {is_gradient}"), &gpu.download(&c)?, &expected, |_| 0.0);
        }
        Ok(())
    });
}

#[test]
fn a_narrow_warp_stores_only_its_own_columns() {
    on_device(|gpu| {
        let mut narrow = |task: &Task| smallest_tile(task, |method| matches!(method, Method::Mma | Method::Fma { .. }));
        check::<bf16, f32>(gpu, &mut Rng(11), [1, 37, 35, 16], Ending::Plain, Some(&mut narrow))
    });
}

/// A slice of logits that ends within 16 bytes, in rows that are aligned.
#[test]
fn an_odd_width_in_padded_rows_leaves_the_padding_alone() {
    on_device(|gpu| {
        let (a, b) = (gpu.upload(&[bf16::ONE; 70 * 8], [70, 8])?, gpu.upload(&[bf16::ONE; 77 * 8], [77, 8])?);
        let (mut c, mut d) = (gpu.upload(&[bf16::NAN; 70 * 80], [70, 80])?, gpu.zeros::<f32>([70, 8])?);
        let mut largest = |task: &Task| Plan::whole_tiles(task)[0];
        matmul(&a, b.t()).run_by(gpu, c.view_mut().slice(1, 0..77)?, &mut largest)?;
        let expected: Vec<f64> = (0..70 * 80).map(|at| if at % 80 < 77 { 8.0 } else { f64::NAN }).collect();
        assert_close("c", &gpu.download(&c)?, &expected, |_| 0.0);
        matmul(c.view().slice(1, 0..77)?, &b).run_by(gpu, d.view_mut(), &mut largest)?;
        assert_eq!(gpu.download(&d)?, [8.0 * 77.0; 70 * 8]);
        Ok(())
    });
}

#[test]
fn pairs_of_blocks_share_either_factor() {
    on_device(|gpu| {
        for cluster in [[2, 1], [1, 2]].into_iter().filter(|_| gpu.capability().0 == 9) {
            let mut paired = |task: &Task| Plan::all(task).find(|plan| plan.tile().cluster == cluster).unwrap();
            assert_ones_in_padded_rows(gpu, [300, 300, 72], &mut paired)?;
        }
        Ok(())
    });
}

/// With more tiles than blocks, a ragged tile goes out through the memory that TMA stored the last one from.
#[test]
fn a_ragged_tile_may_follow_a_whole_one() {
    on_device(|gpu| {
        if gpu.capability().0 != 9 {
            return Ok(());
        }
        let mut wide = |task: &Task| Plan::all(task).find(|plan| plan.tile().span() == [128, 112]).unwrap();
        Ok(assert_ones_in_padded_rows(gpu, [29 * 128, 4 * 112 + 3, 8], &mut wide)?)
    });
}

/// Multiplies ones into rows that are aligned, and whose padding must stay.
fn assert_ones_in_padded_rows(
    gpu: &Gpu,
    [m, n, k]: [usize; 3],
    choose: &mut dyn FnMut(&Task) -> Plan,
) -> cuda_kernels::Result<()> {
    let pitch = n.next_multiple_of(16);
    let (a, b) = (gpu.upload(&vec![bf16::ONE; m * k], [m, k])?, gpu.upload(&vec![bf16::ONE; n * k], [n, k])?);
    let mut c = gpu.upload(&vec![bf16::NAN; m * pitch], [m, pitch])?;
    matmul(&a, b.t()).run_by(gpu, c.view_mut().slice(1, 0..n)?, choose)?;
    let expected: Vec<f64> = (0..m * pitch).map(|at| if at % pitch < n { k as f64 } else { f64::NAN }).collect();
    assert_close("c", &gpu.download(&c)?, &expected, |_| 0.0);
    Ok(())
}

#[test]
fn batches_broadcast_and_a_split_sum_repeats_exactly() {
    on_device(|gpu| {
        let a = gpu.upload(&[1.0_f32, 2.0, 3.0, 4.0], [2, 1, 1, 2])?;
        let b = gpu.upload(&[1.0, 10.0, 100.0, 1000.0, 0.0, 1.0], [3, 2, 1])?;
        let mut c = gpu.zeros::<f32>([2, 3, 1, 1])?;
        matmul(&a, &b).run(gpu, &mut c)?;
        assert_eq!(gpu.download(&c)?, [21.0, 2100.0, 2.0, 43.0, 4300.0, 4.0]);

        let k = if on_gpu() { 100_000 } else { 3000 };
        let (x, mut gram) = (gpu.upload(&Rng(1).noise::<f32>(20 * k), [20, k])?, gpu.zeros::<f32>([20, 20])?);
        let mut run = || {
            let mut split = |task: &Task| Plan::all(task).max_by_key(Plan::sharers).unwrap();
            matmul(&x, x.t()).run_by(gpu, gram.view_mut(), &mut split).and_then(|()| gpu.download(&gram))
        };
        assert_eq!(run()?, run()?);
        Ok(())
    });
}

#[test]
fn what_does_not_fit_is_refused_and_nothing_is_written() {
    on_device(|gpu| {
        let zeros = |shape: &[usize]| gpu.zeros::<f32>(shape);
        let (a, b, vector, mut c) =
            (zeros(&[2, 3])?, zeros(&[3, 4])?, zeros(&[3])?, gpu.upload(&[7.0_f32; 8], [2, 4])?);
        assert_refused(matmul(&a, b.t()).run(gpu, &mut c), Shape, "a is 2x3 and b is 4x3");
        assert_refused(matmul(&a, &vector).run(gpu, &mut c), Shape, "b is 3, and must be a matrix");
        assert_refused(matmul(&a, a.t()).run(gpu, &mut c), Shape, "c is 2x4, and must be 2x2");
        assert_refused(matmul(&a, &b).bias(&vector).run(gpu, &mut c), Shape, "bias is 3, and must be 4");
        assert_refused(matmul(&a, &b).plus(&b).run(gpu, &mut c), Shape, "the addend: 3x4 cannot be broadcast");
        assert_refused(matmul(&a, &b).plus(&b).accumulate().run(gpu, &mut c), Argument, "one addend");
        assert_refused(matmul(&zeros(&[2, 2, 3])?, &zeros(&[3, 3, 4])?).run(gpu, &mut c), Shape, "batches");
        let one = zeros(&[1])?;
        let [wide, tall] = [[2, 1 << 31], [1 << 31, 4]].map(|shape| one.view().broadcast(shape).unwrap());
        assert_refused(matmul(wide, tall).run(gpu, &mut c), Shape, "2^30 at most");
        assert_eq!(gpu.download(&c)?, [7.0; 8]);
        Ok(())
    });
}
