//! The triplet margin loss, with each reduction.

use cuda_kernels::{Reduction, ViewMut, triplet_margin};
use lesson::{Expected, Float, Result, Run, Rung, Work, parallel};

use super::rungs::{handle, start};
use super::{Data, LOSS_ONLY, REDUCTIONS, Terms, Upstream, as_vector};
use crate::reference::{Triangle, TripletSettings};

const SWAP: &str = "swap";

pub fn triplet<T: Float>(run: &mut Run, shape @ [rows, cols]: [usize; 2]) -> Result<()> {
    let (gpu, data) = (&handle(run)?, run.kind()?);
    // Lengths of noise grow as √cols, and hardly differ. Stretching some rows puts them on both sides of the hinge.
    let input = |corner: usize, name| {
        super::input::<T>(run, name, shape, |i, noise| match (data, i / cols % 4) {
            (Some(Data::Coincident), kind) if kind != corner => (i % 7) as f64,
            (Some(Data::NotFinite), kind) if kind == corner && i % cols == 0 => {
                [f64::NAN, f64::INFINITY][i / cols / 4 % 2]
            }
            (_, kind) => noise * if kind == corner { 3.0 } else { 1.0 },
        })
    };
    let values = [input(0, "anchor")?, input(1, "positive")?, input(2, "negative")?];
    let inputs = [gpu.upload(&values[0], shape)?, gpu.upload(&values[1], shape)?, gpu.upload(&values[2], shape)?];
    let bytes = 3 * size_of_val(&values[0][..]);

    for (name, reduction) in [(LOSS_ONLY, Reduction::Mean), (SWAP, Reduction::Mean)].into_iter().chain(REDUCTIONS) {
        let upstream = Upstream::new(run, gpu, "anchor", &[rows], rows, reduction)?;
        let call = || {
            let loss = triplet_margin(&inputs[0], &inputs[1], &inputs[2]).swap(name == SWAP);
            loss.reduction(reduction).dloss(&upstream.dloss)
        };
        let is_offered = name == LOSS_ONLY && run.wants_solve();
        if !start(run, gpu, Rung::of(call().program(gpu, shape)?).named(name))? && !is_offered {
            continue;
        }

        let settings = TripletSettings { margin: 1.0, eps: 1e-6_f32.into(), swap: name == SWAP };
        let triangles = parallel::map(rows, |row| {
            let rows = values.each_ref().map(|matrix| super::wide_row(matrix, row, cols));
            Triangle::new(rows.each_ref().map(Vec::as_slice), settings)
        });
        let terms = Terms { input: "anchor", shape: &[rows], counted: rows, term: |row: usize| triangles[row].loss };
        let mut total = terms.loss(run, reduction)?;
        if name == LOSS_ONLY {
            run.work(Work::bytes(bytes));
            if is_offered {
                let [anchor, positive, negative] = &values;
                let meaning = "the mean, with a margin of 1 and an eps of 1e-6";
                run.solve(
                    &[("anchor", anchor), ("positive", positive), ("negative", negative), ("loss", &meaning)],
                    &mut total,
                )?;
            } else {
                run.check_and_time(&mut total, |total| call().run(gpu, as_vector(total)?))?;
            }
            continue;
        }
        let gradient = |corner, name| {
            let column = |i: usize| values.each_ref().map(|matrix| matrix[i].to_f64());
            let element = |i: usize| triangles[i / cols].gradient(corner, column(i), upstream.weight(i / cols));
            run.output::<T>(name, shape, Expected::each(rows * cols, element))
        };
        let mut outputs = (total, gradient(0, "danchor")?, gradient(1, "dpositive")?, gradient(2, "dnegative")?);
        run.work(Work::bytes(2 * bytes));
        run.check_and_time(&mut outputs, |(total, danchor, dpositive, dnegative)| {
            let matrix = |gradient| ViewMut::new(gradient, shape);
            call().gradients(matrix(danchor)?, matrix(dpositive)?, matrix(dnegative)?).run(gpu, as_vector(total)?)
        })?;
    }
    run.work(Work::bytes(2 * bytes));
    run.copy_baseline()
}
