//! The triplet margin loss, with each reduction.

use lesson::{Expected, Float, Result, Run, Work, parallel};
use losses::{Reduction, TripletMargin};

use super::{LOSS_ONLY, NOT_FINITE, REDUCTIONS, Terms};
use crate::reference::{Triangle, TripletSettings};

/// Rows in which two or all three of the inputs are the same.
pub const COINCIDENT: &str = "coincident";
const SWAP: &str = "swap";

pub fn triplet<T: Float>(run: &mut Run, shape @ [rows, cols]: [usize; 2]) -> Result<()> {
    let (stream, data) = (run.stream(), run.data());
    // Lengths of noise grow as √cols, and hardly differ. Stretching some rows puts them on both sides of the hinge.
    let input = |corner: usize, name| {
        super::input::<T>(run, name, shape, |i, noise| match (data, i / cols % 4) {
            (COINCIDENT, kind) if kind != corner => (i % 7) as f64,
            (NOT_FINITE, kind) if kind == corner && i % cols == 0 => [f64::NAN, f64::INFINITY][i / cols / 4 % 2],
            (_, kind) => noise * if kind == corner { 3.0 } else { 1.0 },
        })
    };
    let values = [input(0, "anchor")?, input(1, "positive")?, input(2, "negative")?];
    let inputs = [&stream.clone_htod(&values[0])?, &stream.clone_htod(&values[1])?, &stream.clone_htod(&values[2])?];
    let bytes = 3 * inputs[0].num_bytes();

    for (name, reduction) in [(LOSS_ONLY, Reduction::Mean), (SWAP, Reduction::Mean)].into_iter().chain(REDUCTIONS) {
        let loss = TripletMargin::new(cols, reduction).swap(name == SWAP);
        let Some(kernel) = run.rung(loss.rung::<T>(stream.context(), rows, &[])?.0.named(name))? else { continue };
        // SAFETY: the kernel is that rung's, or the user's file with the same parameters, and the arrays are aligned.
        let mut loss = unsafe { loss.with_kernel(kernel) };

        let settings = TripletSettings { margin: 1.0, eps: 1e-6_f32.into(), swap: name == SWAP };
        let triangles = parallel::map(rows, |row| {
            let rows = values.each_ref().map(|matrix| super::wide_row(matrix, row, cols));
            Triangle::new(rows.each_ref().map(Vec::as_slice), settings)
        });
        let terms = Terms { input: "anchor", shape: &[rows], counted: rows, term: |row: usize| triangles[row].loss };
        let mut total = terms.loss(run, reduction)?;
        if name == LOSS_ONLY {
            run.work(Work::bytes(bytes));
            run.check_and_time(&mut total, |total| loss.forward(&stream, inputs, total))?;
            continue;
        }
        let upstream = terms.upstream(run, reduction)?;
        let gradient = |corner, name| {
            let column = |i: usize| values.each_ref().map(|matrix| matrix[i].to_f64());
            let element = |i: usize| triangles[i / cols].gradient(corner, column(i), upstream.weight(i / cols));
            run.output::<T>(name, shape, Expected::each(rows * cols, element))
        };
        let mut outputs = (total, gradient(0, "danchor")?, gradient(1, "dpositive")?, gradient(2, "dnegative")?);
        run.work(Work::bytes(2 * bytes));
        run.check_and_time(&mut outputs, |(total, danchor, dpositive, dnegative)| {
            loss.forward_backward(&stream, inputs, &upstream.dloss, total, [danchor, dpositive, dnegative])
        })?;
    }
    run.work(Work::bytes(2 * bytes));
    run.copy_baseline()
}
