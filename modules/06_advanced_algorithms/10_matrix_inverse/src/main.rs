//! Gauss-Jordan inversion: N steps that each need all of the last, so the cost is in how threads wait for one another.

mod cublas;
mod in_global;
mod reference;

use std::process::ExitCode;

use cudarc::driver::PushKernelArg;
use lesson::{Error, Expected, Operation, Result, Run, Rung, SourceFile, Work, grid, parallel, rung};

const IN_GLOBAL: Rung = rung!("1_in_global.cu");
const IN_SHARED: Rung = rung!("2_in_shared.cu");
const IN_REGISTERS: Rung = rung!("3_in_registers.cu");
const HEADERS: &[SourceFile] = &[lesson::source!("pivot.cuh")];
const THREADS: u32 = 128;

lesson::data_kinds!(Matrices { Noise = "noise", Singular = "singular" });

fn main() -> ExitCode {
    let single = Operation::new("N", |run, [n]| invert(run, 1, n, &[n, n]))
        .named("single")
        .input::<f32>("a", "NxN")
        .output::<f32>("inverse", "NxN")
        .workspace(|[n]| 4.0 * n * (n + 4.0))
        .on_gpu([[768]])
        .on_emulator([[33]])
        .edges([[1], [33]]);
    let batched = Operation::new("BxN", |run, [batch, n]| invert(run, batch, n, &[batch, n, n]))
        .named("batched")
        .input::<f32>("a", "BxNxN")
        .output::<f32>("inverse", "BxNxN")
        .workspace(|[batch, n]| 4.0 * batch * (n * (n + 4.0) + 5.0))
        .on_gpu([[1 << 17, 16]])
        .on_emulator([[16, 16]])
        // Warps that are partly filled, lanes without a row, and the most that a warp holds.
        .edges([[130, 1], [35, 3], [2, 32]])
        .edges([([9, 16], Matrices::Noise), ([9, 16], Matrices::Singular), ([9, 3], Matrices::Singular)]);
    lesson::run!(single, batched)
}

fn invert(run: &mut Run, batch: usize, n: usize, shape: &[usize]) -> Result<()> {
    let a = matrices(run, n, shape)?;
    let inverses = parallel::map(batch, |matrix| reference::invert(&a[matrix * n * n..][..n * n], n));
    let singular: Vec<i32> = inverses.iter().map(|inverse| inverse.is_singular().into()).collect();
    let count = singular.iter().filter(|&&flag| flag == 1).count();
    let is_planted = run.kind()? == Some(Matrices::Singular);
    if let Some(first) = singular.iter().position(|&flag| flag == 1).filter(|_| !is_planted) {
        let which = if batch == 1 { "a".into() } else { format!("a[{first}] (and {} more of the {batch})", count - 1) };
        return Err(Error::input(format!("{which} has no inverse: {}", inverses[first].why_singular())));
    } else if count > 0 {
        run.note(format!("{count} of the {batch} matrices have no inverse. Each rung must flag exactly those."));
    } else if run.file("a").is_some() {
        let worst = inverses.iter().map(|inverse| inverse.condition).fold(1.0, f64::max);
        run.note(format!("The condition number reaches {worst:.1e}: up to {:.0} of 7 digits are lost.", worst.log10()));
    }

    let stream = run.stream();
    let a = stream.clone_htod(&a)?;
    let inverse = run.output("inverse", shape, reference::expected(&inverses, n))?;
    let mut outputs = (inverse, run.output("singular", [batch], Expected::exact(singular))?);

    run.work(Work::flops(2 * batch * n * n * n, 2 * a.num_bytes()));
    run.solve(&[("a", &a)], &mut outputs)?;
    let specialise = |rung: Rung| rung.headers(HEADERS).define("N", n as i64);
    if let Some(kernel) = run.rung(specialise(IN_GLOBAL))? {
        let mut steps = in_global::Steps::new(&stream, kernel, batch, n)?;
        run.check_and_time(&mut outputs, |(inverse, singular)| steps.launch(&a, inverse, singular))?;
    }
    // Each of the other rungs, with its largest N and the threads of a matrix.
    for (rung, largest, threads) in [(IN_SHARED, 96, THREADS as usize), (IN_REGISTERS, 32, n.next_power_of_two())] {
        if n > largest {
            run.skip_rung(rung, format!("needs N to be {largest} at most"))?;
            continue;
        }
        let Some(kernel) = run.rung(specialise(rung))? else { continue };
        let config = grid::blocks((batch * threads).div_ceil(THREADS as usize), THREADS)?;
        // SAFETY: the arguments match the kernel's, and the buffers hold `batch` matrices or flags.
        run.check_and_time(&mut outputs, |(inverse, singular)| unsafe {
            stream.launch_builder(&kernel).arg(&a).arg(inverse).arg(singular).arg(&batch).launch(config)
        })?;
    }
    if shape.len() == 3 { cublas::compare(run, &a, &mut outputs.0, n) } else { Ok(()) }
}

/// The user's matrices, or made-up ones.
fn matrices(run: &Run, n: usize, shape: &[usize]) -> Result<Vec<f32>> {
    let mut a = run.input::<f32>("a", shape)?;
    if run.file("a").is_some() || run.kind()? == Some(Matrices::Noise) {
        return Ok(a);
    }
    // One heavy entry in each row and column keeps a matrix far from singular, and so the check tight. They lie in a
    // random order, and the diagonal is otherwise zero, so elimination fails without pivoting.
    let (random, has_singular) = (run.random("order"), run.kind()? == Some(Matrices::Singular));
    parallel::for_chunks(&mut a, n * n, |number, matrix| {
        let mut order: Vec<usize> = (0..n).collect();
        order.sort_by_key(|row| random.bits(number * n + row));
        for (row, col) in order.into_iter().enumerate() {
            matrix[row * n + row] = 0.0;
            matrix[row * n + col] += 2.0 * n as f32;
        }
        match number % 8 {
            1 if has_singular => matrix[n / 2 * n..][..n].fill(0.0),
            2 if has_singular => matrix.iter_mut().step_by(n).for_each(|entry| *entry = 0.0),
            4 if has_singular => matrix[n - 1] = f32::NAN,
            7 if has_singular => matrix[n * n - 1] = f32::INFINITY,
            _ => {}
        }
    });
    Ok(a)
}
