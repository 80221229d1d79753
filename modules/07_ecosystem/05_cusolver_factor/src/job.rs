//! Runs one factorisation: sets its inputs before each launch, and reads `info` before it trusts the factors.

use cudarc::driver::{CudaSlice, DeviceRepr};
use lesson::{Error, Result, Run, Step};

use crate::residuals::Matrix;
use crate::solver::{Problem, Solver};

pub fn vector<T: DeviceRepr>(array: &CudaSlice<T>) -> Result<Vec<T>> {
    Ok(array.stream().clone_dtoh(array)?)
}

pub fn matrix(array: &CudaSlice<f32>, shape: [usize; 2]) -> Result<Matrix> {
    Ok(Matrix::from_columns(shape, &vector(array)?))
}

/// A matrix to factor, and what it means if that cannot be done.
pub struct Job<'a> {
    pub a: &'a Matrix,
    /// The right-hand side, if there is one.
    pub b: &'a [f32],
    /// What a positive `info` says of the matrix.
    pub refusal: &'static str,
    /// The column, from 0, at which this case was made to fail.
    pub planted: Option<usize>,
}

impl<'a> Job<'a> {
    pub fn of(a: &'a Matrix) -> Self {
        Self {
            a,
            b: &[],
            refusal: "could not be factored: the number of values that did not converge is",
            planted: None,
        }
    }

    pub fn call(
        &self,
        run: &mut Run,
        step: Step,
        call: fn(&mut Solver, &mut Problem) -> Result<()>,
        judge: impl Fn(&Problem) -> Result<f64>,
    ) -> Result<()> {
        if !run.step(step)? {
            return Ok(());
        }
        let mut solver = Solver::new(run.stream())?;
        self.check(run, |problem| call(&mut solver, problem), judge)
    }

    pub fn check(
        &self,
        run: &mut Run,
        launch: impl FnMut(&mut Problem) -> Result<()>,
        judge: impl Fn(&Problem) -> Result<f64>,
    ) -> Result<()> {
        let (stream, columns, is_users) = (run.stream(), self.a.to_columns(), run.file("a").is_some());
        let reset = |p: &mut Problem| {
            [&mut p.vector, &mut p.left, &mut p.right].into_iter().try_for_each(|array| stream.memset_zeros(array))?;
            stream.memcpy_htod(&columns, &mut p.a)?;
            stream.memcpy_htod(self.b, &mut p.vector)?;
            Ok(stream.memcpy_htod(&[i32::MIN, 0], &mut p.info)?)
        };
        let mut said = None;
        let verify = |p: &mut Problem| {
            let info = vector(&p.info)?;
            let refusal = format!("the matrix {} {}", self.refusal, info[0]);
            match (info[0], info[1], self.planted) {
                (0, 0, None) => judge(p),
                (1.., _, None) if is_users => Err(Error::input(refusal)),
                (step @ 1.., _, Some(column)) if step as usize == column + 1 => {
                    said = Some(refusal);
                    Ok(0.0)
                }
                _ => Err(Error::failure(format!("info is {info:?}, which is wrong for this matrix"))),
            }
        };
        run.check_and_time_by(&mut Problem::new(&stream, self.a.shape)?, reset, launch, verify)?;
        said.into_iter().for_each(|refusal| run.note(format!("As planted, {refusal}.")));
        Ok(())
    }
}
