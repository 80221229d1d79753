//! What the exercises compute: each job's inputs, its reference, and what it is timed beside on a GPU.

mod arrays;
mod layers;
mod sums;
mod task;

use std::process::ExitCode;

use lesson::{Error, Operation, Result, Run};

use crate::catalogue::Exercise;
use task::Task;

/// Names the exercise that this process is to check, with a lesson's options.
pub const CHECKER_VARIABLE: &str = "CUDA_KERNELS_CHECKS_EXERCISE";

/// The rest of a checking process's `main`.
pub fn check(exercise: &Exercise) -> Result<ExitCode> {
    let [vector, matrix, product] = ["n", "rowsxcols", "mxnxk"];
    match exercise.job.as_str() {
        "add" => run(exercise, vector, arrays::add),
        "scale" => run(exercise, vector, arrays::scale),
        "scale_by" => run(exercise, vector, arrays::scale_by),
        "reverse" => run(exercise, vector, arrays::reverse),
        "grey" => run(exercise, vector, arrays::grey),
        "even_odd" => run(exercise, vector, arrays::even_odd),
        "smooth" => run(exercise, vector, arrays::smooth),
        "merge" => run(exercise, "mxn", arrays::merge),
        "add_to_rows" => run(exercise, matrix, arrays::add_to_rows),
        "transpose" => run(exercise, matrix, arrays::transpose),
        "blur" => run(exercise, matrix, arrays::blur),
        "sum" => run(exercise, vector, sums::sum),
        "dot" => run(exercise, vector, sums::dot),
        "maximum" => run(exercise, vector, sums::maximum),
        "count" => run(exercise, vector, sums::count),
        "histogram" => run(exercise, vector, sums::histogram),
        "scan" => run(exercise, vector, sums::scan),
        "sparse" => run(exercise, vector, sums::sparse),
        "row_sums" => run(exercise, matrix, |task, size| sums::along(task, size, 1)),
        "column_sums" => run(exercise, matrix, |task, size| sums::along(task, size, 0)),
        "matrix_vector" => run(exercise, matrix, layers::matrix_vector),
        "matmul" => run(exercise, product, layers::matmul::<f32>),
        "half_matmul" => run(exercise, product, layers::matmul::<half::f16>),
        "softmax" => run(exercise, matrix, layers::softmax),
        "layer_norm" => run(exercise, matrix, layers::layer_norm),
        "attention" => run(exercise, vector, layers::attention),
        unknown => Err(Error::failure(format!("{} names the job `{unknown}`, and there is none", exercise.name))),
    }
}

fn run<const N: usize>(
    exercise: &Exercise,
    dimensions: &'static str,
    job: fn(Task, [usize; N]) -> Result<()>,
) -> Result<ExitCode> {
    let misfit = |_| Error::failure(format!("the sizes of {} must be {dimensions}", exercise.name));
    let fitted = |size: &Vec<usize>| <[usize; N]>::try_from(&size[..]).map_err(misfit);
    let sizes: Vec<[usize; N]> = exercise.sizes.iter().map(fitted).collect::<Result<_>>()?;
    let operation = Operation::new(dimensions, move |run: &mut Run, size| job(Task::new(run)?, size));
    let operation = operation.on_gpu([fitted(&exercise.timed)?]).on_emulator(sizes.clone()).edges(sizes);
    Ok(lesson::run!(operation))
}
