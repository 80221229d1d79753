//! One case of a job: its inputs are gathered, and then offered to `solve`.

use std::ops::Index;

use cuda_kernels::{Array, Gpu, ViewMut};
use lesson::report::DeviceKind;
use lesson::{Element, Expected, Output, Random, Result, Run, SolveInput, Step, Work};

/// An array, on the host for the reference and on the device for the library.
pub struct Input<T: cuda_kernels::Element> {
    pub values: Vec<T>,
    pub array: Array<T>,
}

impl<T: cuda_kernels::Element> Index<usize> for Input<T> {
    type Output = T;

    fn index(&self, index: usize) -> &T {
        &self.values[index]
    }
}

pub struct Task<'r> {
    pub run: &'r mut Run,
    gpu: Gpu,
    inputs: Vec<(&'static str, Box<dyn SolveInput>)>,
    bytes: usize,
}

impl<'r> Task<'r> {
    pub fn new(run: &'r mut Run) -> Result<Self> {
        Ok(Self { gpu: Gpu::on_stream(&run.stream())?.fetching_compiler(), run, inputs: Vec::new(), bytes: 0 })
    }

    /// The next parameter of `solve`, which is noise.
    pub fn noise<T: Element + cuda_kernels::Element, const N: usize>(
        &mut self,
        name: &'static str,
        shape: [usize; N],
    ) -> Result<Input<T>> {
        self.given(name, shape, self.run.input(name, shape)?)
    }

    /// The next parameter, with these values.
    pub fn given<T: Element + cuda_kernels::Element, const N: usize>(
        &mut self,
        name: &'static str,
        shape: [usize; N],
        values: Vec<T>,
    ) -> Result<Input<T>> {
        self.bytes += size_of_val(&values[..]);
        self.inputs.push((name, Box::new(values.clone())));
        Ok(Input { array: self.gpu.upload(&values, shape)?, values })
    }

    pub fn random(&self, name: &str) -> Random {
        self.run.random(name)
    }

    /// Checks `solve`. On a GPU it is timed beside a copy of as many bytes, since the library has no such job.
    pub fn beside_copy<T: Element>(mut self, name: &str, shape: &[usize], expected: Expected<T>) -> Result<()> {
        self.solve(name, shape, expected)?;
        self.run.copy_baseline()
    }

    /// Checks `solve`. On a GPU it is timed beside the `library`.
    pub fn beside<T: Element + cuda_kernels::Element>(
        mut self,
        (name, shape): (&str, &[usize]),
        expected: Expected<T>,
        library: impl Fn(&Gpu, ViewMut<T>) -> cuda_kernels::Result<()>,
    ) -> Result<()> {
        let mut output = self.solve(name, shape, expected)?;
        if self.run.device().kind == DeviceKind::Gpu && self.run.step(Step::new("cuda_kernels").baseline())? {
            self.run.check_and_time(&mut output, |output| library(&self.gpu, ViewMut::new(output, shape)?))?;
        }
        Ok(())
    }

    fn solve<T: Element>(&mut self, name: &str, shape: &[usize], expected: Expected<T>) -> Result<Output<T>> {
        let mut output = self.run.output(name, shape, expected)?;
        self.run.work(Work::bytes(self.bytes + size_of::<T>() * shape.iter().product::<usize>()));
        self.run.solve(&Vec::from_iter(self.inputs.iter().map(|(name, input)| (*name, &**input))), &mut output)?;
        Ok(output)
    }
}
