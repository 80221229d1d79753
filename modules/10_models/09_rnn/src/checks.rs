//! What the rungs must give, and the arrays that they write it to.

use cuda_kernels::ViewMut;
use cudarc::driver::CudaSlice;
use lesson::{Error, Expected, Float, Output, Result, Run};

use crate::lstm::Shape;
use crate::reference::{self, Given};

/// As a share of an array's largest element: FP32's rounding through sums of a thousand terms, and a few steps' worth
/// of memory.
const TOLERANCE: f64 = 256.0 * f32::ROUNDOFF;

/// What [`reference::both_ways`] returns, each with the error that it may have.
pub struct Results([(Vec<f64>, f64); 5]);

impl Results {
    pub fn of(run: &Run, shape: Shape, given: &[Vec<f32>; 4]) -> Result<Self> {
        if given.iter().flatten().any(|value| !value.is_finite()) {
            return Err(Error::input("the inputs must be finite"));
        }
        let [weights, x, state, dy] = given.each_ref().map(|array| array.iter().map(|&value| value.into()).collect());
        let mut given = Given { weights, x, state, dy };
        let largest = |values: &[f64]| values.iter().fold(0.0, |largest: f64, value| largest.max(value.abs()));
        let mut results = reference::both_ways(shape, &given).map(|values| {
            let bound = TOLERANCE * largest(&values);
            (values, bound)
        });
        // Trained weights can magnify an error from step to step. Rounding them anew shows by how much.
        if ["x", "w_ih", "w_hh", "bias", "state"].iter().any(|name| run.file(name).is_some()) {
            let random = run.random("rounding");
            for (at, weight) in given.weights.iter_mut().enumerate() {
                *weight *= 1.0 + 64.0 * f32::ROUNDOFF * (random.uniform(at) - 0.5);
            }
            for ((values, bound), other) in results.iter_mut().zip(reference::both_ways(shape, &given)) {
                *bound += largest(&Vec::from_iter(values.iter().zip(other).map(|(value, other)| value - other)));
            }
            if results[0].1 > 0.01 {
                return Err(Error::input("these weights magnify rounding too much to check so many steps; take fewer"));
            }
        }
        Ok(Self(results))
    }

    /// The gradient of the last `repeated` weights is expected twice.
    pub fn outputs(&self, run: &Run, shape: Shape, trains: bool, repeated: usize, slack: f64) -> Result<Checked> {
        let output = |number: usize| {
            let ((values, bound), (name, extents)) = (&self.0[number], &outputs_of(shape, repeated)[number]);
            let again = &values[values.len() - if *name == "dweights" { repeated } else { 0 }..];
            run.output(name, extents, Expected::close([values, again].concat(), 0.0, slack * bound))
        };
        let forward = (output(0)?, output(1)?);
        Ok(if trains {
            Checked::BothWays((forward, (output(2)?, output(3)?, output(4)?)))
        } else {
            Checked::Forward(forward)
        })
    }
}

fn outputs_of(
    shape @ Shape { steps, batch, inputs, hidden }: Shape,
    more_weights: usize,
) -> [(&'static str, Vec<usize>); 5] {
    [
        ("y", vec![steps, batch, hidden]),
        ("last", vec![2, batch, hidden]),
        ("dweights", vec![shape.weights() + more_weights]),
        ("dx", vec![steps, batch, inputs]),
        ("dstate", vec![2, batch, hidden]),
    ]
}

type Floats = Output<f32>;
pub type Gradients<'a> = Option<[ViewMut<'a, f32>; 3]>;

#[expect(clippy::large_enum_variant, reason = "a case has only one")]
pub enum Checked {
    Forward((Floats, Floats)),
    BothWays(((Floats, Floats), (Floats, Floats, Floats))),
}

impl Checked {
    pub fn check_and_time(
        &mut self,
        run: &mut Run,
        shape: Shape,
        mut launch: impl FnMut([ViewMut<f32>; 2], Gradients) -> Result<()>,
    ) -> Result<()> {
        fn view<'a>(buffer: &'a mut CudaSlice<f32>, shape: Shape, number: usize) -> Result<ViewMut<'a, f32>> {
            let more_weights = buffer.len().saturating_sub(shape.weights());
            Ok(ViewMut::new(buffer, &outputs_of(shape, more_weights)[number].1)?)
        }
        match self {
            Self::Forward(outputs) => {
                run.check_and_time(outputs, |(y, last)| launch([view(y, shape, 0)?, view(last, shape, 1)?], None))
            }
            Self::BothWays(outputs) => run.check_and_time(outputs, |((y, last), (dweights, dx, dstate))| {
                let gradients = [view(dweights, shape, 2)?, view(dx, shape, 3)?, view(dstate, shape, 4)?];
                launch([view(y, shape, 0)?, view(last, shape, 1)?], Some(gradients))
            }),
        }
    }
}
