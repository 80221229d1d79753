//! One LSTM layer over a batch of sequences, forward and back through time.
//!
//! Only the product with the last step's h has to wait its turn. Every other product takes all the steps at once.

use cuda_kernels::Activation::{Sigmoid, Tanh};
use cuda_kernels::{Array, Gpu, View, ViewMut, ViewOf, copy, fill, matmul, sum_rows};
use cudarc::driver::{CudaFunction, LaunchConfig, PushKernelArg};
use lesson::{Error, Kernel, Result, Rung, SourceFile, grid, launch, rung, source};

const HEADERS: [SourceFile; 2] = [source!("cell.cuh"), source!("step_back.cuh")];
/// As in `3_persistent.cu`.
const THREADS: u32 = 256;
const PAIR: usize = 2;
const UNWRITTEN: f32 = f32::from_bits(u32::MAX);

#[derive(Clone, Copy, PartialEq)]
pub enum Method {
    PerGate,
    FusedCell,
    Persistent,
}

#[derive(Clone, Copy)]
pub struct Shape {
    pub steps: usize,
    pub batch: usize,
    pub inputs: usize,
    pub hidden: usize,
}

impl Shape {
    pub fn new([steps, batch, inputs, hidden]: [usize; 4]) -> Result<Self> {
        if [steps, batch, hidden].into_iter().fold(4, usize::saturating_mul) > 1 << 30 {
            return Err(Error::input("steps × batch × hidden units may be 2^28 at most"));
        }
        Ok(Self { steps, batch, inputs, hidden })
    }

    /// The flat weights hold the inputs' matrix, the last h's matrix, and the biases. Each has four rows for each unit.
    pub fn weights(self) -> usize {
        4 * self.hidden * (self.inputs + self.hidden + 1)
    }

    /// Those three.
    fn split<A>(self, mut flat: ViewOf<f32, A>) -> Result<[ViewOf<f32, A>; 3]> {
        let rows = 4 * self.hidden;
        Ok([flat.take([rows, self.inputs])?, flat.take([rows, self.hidden])?, flat.take([rows])?])
    }

    /// With a row for each step of each sequence.
    pub fn rows<A>(self, array: ViewOf<f32, A>) -> Result<ViewOf<f32, A>> {
        let rows = self.steps * self.batch;
        let columns = array.len() / rows;
        Ok(array.reshape([rows, columns])?)
    }

    /// A persistent block's share of the units: as many as leave each thread 168 weights at most, of its 255 registers.
    fn units(self) -> usize {
        1 << (168 * THREADS as usize / (4 * self.hidden)).clamp(1, 32).ilog2()
    }

    /// Why the persistent kernel cannot run, if it cannot. A block needs most of an SM's registers.
    pub fn bars_persistence(self, gpu: &Gpu) -> Option<String> {
        if gpu.capability() < (7, 0) {
            return Some("needs compute capability 7.0 or later, for its relaxed loads".into());
        }
        let fits = self.hidden <= 1024 && self.hidden.div_ceil(self.units()) <= gpu.multiprocessors();
        (!fits).then(|| format!("the weights of {} units do not fit in this device's registers", self.hidden))
    }
}

impl Method {
    pub fn rung(self, shape: Shape) -> Rung {
        let rung = match self {
            Self::PerGate => rung!("1_per_gate.cu"),
            Self::FusedCell => rung!("2_fused_cell.cu"),
            Self::Persistent => {
                rung!("3_persistent.cu").define("HIDDEN", shape.hidden as i64).define("UNITS", shape.units() as i64)
            }
        };
        rung.headers(&HEADERS)
    }
}

/// What both passes read. All are dense.
#[derive(Clone, Copy)]
pub struct Inputs<'a> {
    pub weights: View<'a, f32>,
    /// Steps × batch × inputs.
    pub x: View<'a, f32>,
    /// 2 × batch × hidden: h and c before the first step.
    pub state: View<'a, f32>,
}

pub struct Lstm {
    shape: Shape,
    method: Method,
    forward: CudaFunction,
    backward: CudaFunction,
    /// The forward pass leaves these two for the backward one.
    gates: Array<f32>,
    cells: Array<f32>,
    dgates: Array<f32>,
}

impl Lstm {
    /// `file` is the method's rung.
    pub fn new(gpu: &Gpu, shape: Shape, method: Method, file: &Kernel) -> Result<Self> {
        let for_each_unit = |count: usize| gpu.zeros([shape.steps, shape.batch, count * shape.hidden]);
        Ok(Self {
            shape,
            method,
            forward: CudaFunction::clone(file),
            backward: file.function(if method == Method::Persistent { "persistent_back" } else { "step_back" })?,
            gates: for_each_unit(4)?,
            cells: for_each_unit(1)?,
            dgates: for_each_unit(4)?,
        })
    }

    /// Writes each step's h to `y`, which is dense, and the state after the last step.
    pub fn forward(&mut self, gpu: &Gpu, inputs: Inputs, mut y: ViewMut<f32>, mut last: ViewMut<f32>) -> Result<()> {
        let (shape @ Shape { steps, batch, hidden, .. }, state) = (self.shape, inputs.state);
        let [of_x, of_h, biases] = shape.split(inputs.weights)?;
        let [first_h, first_c] = [state.select(0, 0)?, state.select(0, 1)?];
        matmul(shape.rows(inputs.x)?, of_x.t()).bias(biases).run(gpu, shape.rows(self.gates.view_mut())?)?;

        if self.method == Method::Persistent {
            fill(UNWRITTEN).run(gpu, y.view_mut())?;
            let arrays = [of_h, first_h, first_c, self.gates.view(), self.cells.view(), y.view()];
            self.launch_teams(gpu, &self.forward, &arrays)?;
        } else {
            for step in 0..steps {
                let h = if step == 0 { first_h } else { y.view().select(0, step - 1)? };
                if self.method == Method::PerGate {
                    for (gate, function) in [Sigmoid, Sigmoid, Tanh, Sigmoid].into_iter().enumerate() {
                        // `dgates` is free until the backward pass.
                        let own = gate * hidden..(gate + 1) * hidden;
                        let mut sums = self.dgates.view_mut().select(0, step)?.slice(1, own.clone())?;
                        let gates = self.gates.view_mut().select(0, step)?.slice(1, own.clone())?;
                        matmul(h, of_h.slice(0, own)?.t()).plus(gates.view()).run(gpu, sums.view_mut())?;
                        cuda_kernels::activation(function, sums.view()).run(gpu, gates)?;
                    }
                } else {
                    matmul(h, of_h.t()).accumulate().run(gpu, self.gates.view_mut().select(0, step)?)?;
                }
                let c_before = self.cells_before(step, first_c)?.address();
                let [gates, c, h] = at_step(step, [self.gates.view(), self.cells.view(), y.view()])?;
                let (config, count) = (grid::thread_for_each(batch * hidden)?, (batch * hidden) as i32);
                // SAFETY: the arguments match the kernel's, and each array is one step's.
                unsafe { launch!(gpu, self.forward, config, gates, c_before, c, h, count, hidden as i32) }?;
            }
        }
        copy(y.view().select(0, steps - 1)?).run(gpu, last.view_mut().select(0, 0)?)?;
        Ok(copy(self.cells.view().select(0, steps - 1)?).run(gpu, last.select(0, 1)?)?)
    }

    /// After `forward`, writes the gradients of its three inputs. All arrays are dense.
    pub fn backward(
        &mut self,
        gpu: &Gpu,
        inputs: Inputs,
        [y, dy]: [View<f32>; 2],
        [dweights, dx, dstate]: [ViewMut<f32>; 3],
    ) -> Result<()> {
        let (shape @ Shape { steps, batch, hidden, .. }, state) = (self.shape, inputs.state);
        let ([of_x, of_h, _], [dof_x, mut dof_h, dbiases]) = (shape.split(inputs.weights)?, shape.split(dweights)?);
        let [first_h, first_c] = [state.select(0, 0)?, state.select(0, 1)?];
        let [mut dh, mut dc] = dstate.reshape([2 * batch, hidden])?.split(0, [batch, batch])?;

        if self.method == Method::Persistent {
            fill(UNWRITTEN).run(gpu, &mut self.dgates)?;
            let arrays = [of_h, first_c, self.gates.view(), self.cells.view(), dy, self.dgates.view(), dc.view()];
            self.launch_teams(gpu, &self.backward, &arrays)?;
            matmul(self.dgates.view().select(0, 0)?, of_h).run(gpu, dh)?;
        } else {
            fill(0.0).run(gpu, dh.view_mut())?;
            fill(0.0).run(gpu, dc.view_mut())?;
            for step in (0..steps).rev() {
                let [before, sent_h, sent_c] =
                    [self.cells_before(step, first_c)?.address(), dh.address(), dc.address()];
                let [gates, c, dy, dgates] =
                    at_step(step, [self.gates.view(), self.cells.view(), dy, self.dgates.view()])?;
                let (config, [count, units]) =
                    (grid::thread_for_each(batch * hidden)?, grid::as_ints([batch * hidden, hidden])?);
                // SAFETY: as in `forward`.
                unsafe {
                    launch!(gpu, self.backward, config, gates, before, c, dy, sent_h, sent_c, dgates, count, units)
                }?;
                let width = if self.method == Method::PerGate { hidden } else { 4 * hidden };
                for first in (0..4 * hidden).step_by(width) {
                    let dgates = self.dgates.view().select(0, step)?.slice(1, first..first + width)?;
                    let product = matmul(dgates, of_h.slice(0, first..first + width)?);
                    if first == 0 { product } else { product.accumulate() }.run(gpu, dh.view_mut())?;
                }
            }
        }

        // Each step's gates met the h of the step before.
        let (dgates, rows) = (shape.rows(self.dgates.view())?, steps * batch);
        matmul(dgates.slice(0, batch..rows)?.t(), shape.rows(y)?.slice(0, 0..rows - batch)?)
            .run(gpu, dof_h.view_mut())?;
        matmul(dgates.slice(0, 0..batch)?.t(), first_h).accumulate().run(gpu, dof_h)?;
        matmul(dgates.t(), shape.rows(inputs.x)?).run(gpu, dof_x)?;
        matmul(dgates, of_x).run(gpu, shape.rows(dx)?)?;
        Ok(sum_rows(dgates).run(gpu, dbiases)?)
    }

    fn cells_before<'a>(&'a self, step: usize, first: View<'a, f32>) -> Result<View<'a, f32>> {
        Ok(if step == 0 { first } else { self.cells.view().select(0, step - 1)? })
    }

    /// As many teams as the device runs at once, or as there are pairs of sequences.
    fn launch_teams(&self, gpu: &Gpu, kernel: &CudaFunction, arrays: &[View<f32>]) -> Result<()> {
        let Shape { steps, batch, hidden, .. } = self.shape;
        let team = hidden.div_ceil(self.shape.units());
        let teams = (gpu.multiprocessors() / team).min(batch.div_ceil(PAIR));
        let config = LaunchConfig { grid_dim: (team as u32, teams as u32, 1), ..grid::blocks(1, THREADS)? };
        let (addresses, sizes) = (Vec::from_iter(arrays.iter().map(View::address)), [steps as i32, batch as i32]);
        let mut launch = gpu.stream().launch_builder(kernel);
        addresses.iter().for_each(|address| _ = launch.arg(address));
        // SAFETY: the arrays are the kernel's, in its order, and have the shape that it was compiled for.
        Ok(unsafe { launch.arg(&sizes[0]).arg(&sizes[1]).launch_cooperative(config) }.map(drop)?)
    }
}

/// The address of one step's part of each array.
fn at_step<const N: usize>(step: usize, arrays: [View<f32>; N]) -> Result<[u64; N]> {
    let mut addresses = [0; N];
    for (address, array) in addresses.iter_mut().zip(arrays) {
        *address = array.select(0, step)?.address();
    }
    Ok(addresses)
}
