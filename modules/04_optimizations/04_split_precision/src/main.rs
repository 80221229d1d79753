//! Split precision: several rough products on tensor cores add up to one accurate product, and still finish first.

mod scheme;

use std::process::ExitCode;

use cudarc::cublas::CudaBlas;
use cudarc::driver::PushKernelArg;
use lesson::{Error, Expected, Operation, Result, Run, Work, grid, parallel, reference};
use scheme::{FP32_ROUNDOFF, SCHEMES};
use tiled_matmul::yardsticks::{CUBLAS_SGEMM, errors_beside_cublas, sgemm};

/// A row's pieces take three times its room, and must still fit the main loops' counters.
const MAX_DIMENSION: usize = tensor_cores::MAX_DIMENSION / 4;
/// Splitting and one tile's truncation cost a product no more than this many FP32 additions would.
const EXTRA_ROUNDINGS: usize = 32;

lesson::data_kinds!(Values { Extremes = "extremes" });

fn main() -> ExitCode {
    let operation = Operation::new("MxNxK", matmul)
        .input::<f32>("a", "MxK")
        .input::<f32>("b", "KxN")
        .output::<f32>("c", "MxN")
        .workspace(|[m, n, k]| 12.0 * (m + n) * (k + 7.0))
        .on_gpu([[4096; 3]])
        .on_emulator([[256, 256, 64]])
        .edges([[1, 1, 1], [67, 61, 71], [260, 4, 3], [129, 132, 9]])
        .edges([([9, 12, 33], Values::Extremes)])
        .exact_at([[9, 8, 523]]);
    lesson::run!(operation)
}

fn matmul(run: &mut Run, size @ [m, n, k]: [usize; 3]) -> Result<()> {
    if m.max(n).max(k) > MAX_DIMENSION {
        return Err(Error::input(format!("no size may be over {MAX_DIMENSION}")));
    }
    let (mut a, mut b) = (run.input::<f32>("a", [m, k])?, run.input::<f32>("b", [k, n])?);
    if run.kind()? == Some(Values::Extremes) {
        // Each has a row of its own. The NaN has only its lowest bit set, and the ones in B have no second piece.
        let extremes = [f32::INFINITY, f32::from_bits(0x7f80_0001), f32::MAX, 1e-20, f32::NEG_INFINITY];
        a.chunks_mut(k).zip(extremes).for_each(|(row, value)| row[0] = value);
        b[..2].fill(0.5);
    }
    let (values, magnitudes) = product_on_cpu(&a, &b, size);
    let output = |run: &Run, roundoff| {
        let expected = Expected::sums(values.clone(), magnitudes.clone(), k + EXTRA_ROUNDINGS);
        run.output::<f32>("c", [m, n], expected.with_roundoff(roundoff))
    };

    let stream = run.stream();
    let (a, b) = (stream.clone_htod(&a)?, stream.clone_htod(&b)?);
    run.work(Work::flops(2 * m * n * k, size_of::<f32>() * (m * k + k * n + m * n)));
    if run.wants_solve() {
        run.solve(&[("a", &a), ("b", &b)], &mut output(run, FP32_ROUNDOFF)?)?;
    }
    for scheme in SCHEMES {
        let step = scheme.step();
        let Some(kernel) = run.rung(step.rung)? else { continue };
        let (split_a, split_b) = (kernel.function("split_a")?, kernel.function("split_b")?);
        let (words, padded_k) = (scheme.row_words(k), scheme::padded(k));
        let (mut a_pieces, mut b_pieces) = (stream.alloc_zeros::<u32>(m * words)?, stream.alloc_zeros(n * words)?);
        let mut c = output(run, scheme.roundoff(k))?;

        run.check_and_time(&mut c, |c| {
            for (split, operand, pieces, lines) in [(&split_a, &a, &mut a_pieces, m), (&split_b, &b, &mut b_pieces, n)]
            {
                let config = grid::blocks(lines.div_ceil(64) * padded_k.div_ceil(64), 256)?;
                let [lines, k, padded_k] = [lines, k, padded_k].map(|extent| extent as i32);
                let mut launch = stream.launch_builder(split);
                // SAFETY: these are the kernel's arguments, and `pieces` has `words` for each line.
                unsafe { launch.arg(operand).arg(pieces).arg(&lines).arg(&k).arg(&padded_k).launch(config) }?;
            }
            // SAFETY: the kernel is this step's, or the user's file with the same parameters.
            unsafe { step.launch(&kernel, &stream, (&a_pieces, &b_pieces), c, [m, n, words], &[]) }
        })?;
    }
    if run.step(CUBLAS_SGEMM)? {
        let (blas, mut c) = (CudaBlas::new(stream.clone())?, output(run, FP32_ROUNDOFF)?);
        run.check_and_time(&mut c, |c| sgemm(&blas, &a, &b, c, size))?;
    }
    errors_beside_cublas(run);
    Ok(())
}

/// The product in `f64`, and that of the magnitudes, to which the errors are in proportion.
fn product_on_cpu(a: &[f32], b: &[f32], size: [usize; 3]) -> (Vec<f64>, Vec<f64>) {
    let product = |each: fn(f64) -> f64| {
        let [a, b] = [a, b].map(|values| parallel::map(values.len(), |i| each(values[i].into())));
        reference::product(&a, &b, size)
    };
    (product(|x| x), product(f64::abs))
}
