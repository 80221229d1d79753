//! A process on the device, in ELL, and the launches that solve it.

use cuda_kernels::{Array, Gpu, fill};
use cudarc::driver::{DeviceRepr, PushKernelArg};
use lesson::{Kernel, Result, Rung, SourceFile, grid, launch, parallel, rung, source};

use crate::process::Process;

const HEADERS: [SourceFile; 3] = [source!("process.cuh"), source!("solver.cuh"), source!("converge.cuh")];
const THREADS: u32 = 256;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Method {
    #[value(skip)]
    HostDecides,
    ValueIteration,
    PolicyIteration,
    /// Of the policy that takes every action alike
    PolicyEvaluation,
}

impl Method {
    pub fn rung(self) -> Rung {
        match self {
            Self::HostDecides => rung!("3_host_decides.cu").baseline(),
            Self::ValueIteration => rung!("4_value_iteration.cu"),
            Self::PolicyEvaluation => rung!("5_policy_evaluation.cu"),
            Self::PolicyIteration => rung!("6_policy_iteration.cu"),
        }
    }
}

/// `Process` in `process.cuh`, or `Solver` in `solver.cuh`.
#[repr(C)]
pub struct Argument<const ARRAYS: usize>([u64; ARRAYS], i32, f32);

// SAFETY: it is plain numbers.
unsafe impl<const ARRAYS: usize> DeviceRepr for Argument<ARRAYS> {}

pub struct Ell {
    rewards: Array<f32>,
    next: Array<u32>,
    chances: Array<f32>,
    discount: f32,
}

impl Ell {
    pub fn new(gpu: &Gpu, process: &Process) -> Result<Self> {
        let most = |firsts: &[u32]| firsts.windows(2).map(|pair| (pair[1] - pair[0]) as usize).fold(1, usize::max);
        let shape @ [actions, branches, states] =
            [most(&process.first_row), most(&process.first_entry), process.states()];
        let row = |action: usize, state: usize| process.rows(state).nth(action);
        let entry = |at: usize| process.entries(row(at / states / branches, at % states)?).nth(at / states % branches);
        let reward = |at: usize| row(at / states, at % states).map_or(f32::NEG_INFINITY, |row| process.rewards[row]);
        let all = actions * branches * states;
        Ok(Self {
            rewards: gpu.upload(&parallel::map(actions * states, reward), [actions, states])?,
            next: gpu.upload(
                &parallel::map(all, |at| entry(at).map_or((at % states) as u32, |at| process.next[at])),
                shape,
            )?,
            chances: gpu.upload(&parallel::map(all, |at| entry(at).map_or(0.0, |at| process.chances[at])), shape)?,
            discount: process.discount,
        })
    }

    pub fn compiles(&self, rung: Rung) -> Rung {
        rung.headers(&HEADERS)
            .define("ACTIONS", self.next.shape()[0] as i64)
            .define("BRANCHES", self.next.shape()[1] as i64)
    }

    pub fn argument(&self) -> Argument<3> {
        Argument(
            [self.rewards.address(), self.next.address(), self.chances.address()],
            self.next.shape()[2] as i32,
            self.discount,
        )
    }
}

pub struct Solver {
    values: Array<f32>,
    policy: Array<i32>,
    changes: Array<f32>,
    outcome: Array<i32>,
    tolerance: f32,
}

pub struct Solution {
    pub values: Vec<f32>,
    /// −1 where there is no action, or where all are taken alike.
    pub policy: Vec<i32>,
    /// The largest of each sweep.
    pub changes: Vec<f32>,
    pub has_converged: bool,
}

impl Solver {
    pub fn new(gpu: &Gpu, states: usize, most_sweeps: usize, tolerance: f32) -> Result<Self> {
        let (values, policy, changes) = (gpu.zeros([2, states])?, gpu.zeros([states])?, gpu.zeros([most_sweeps])?);
        Ok(Self { values, policy, changes, outcome: gpu.zeros([2])?, tolerance })
    }

    pub fn reset(&mut self, gpu: &Gpu) -> Result<()> {
        fill(0.0).run(gpu, &mut self.values)?;
        fill(0.0).run(gpu, &mut self.changes)?;
        fill(-1).run(gpu, &mut self.policy)?;
        Ok(fill(0).run(gpu, &mut self.outcome)?)
    }

    /// `kernel` is the method's rung, compiled for `ell`.
    pub fn solve(&mut self, gpu: &Gpu, ell: &Ell, method: Method, kernel: &Kernel) -> Result<()> {
        assert_eq!(ell.next.shape()[2], self.policy.len());
        let arrays = [self.values.address(), self.policy.address(), self.changes.address(), self.outcome.address()];
        let (process, solver) = (ell.argument(), Argument(arrays, self.changes.len() as i32, self.tolerance));
        let blocks =
            grid::resident_blocks(gpu.context(), kernel, THREADS)?.min(self.policy.len().div_ceil(THREADS as usize));
        let config = grid::blocks(blocks, THREADS)?;
        if method != Method::HostDecides {
            // SAFETY: the arguments match the kernel's, and the arrays are for as many states.
            unsafe { gpu.stream().launch_builder(kernel).arg(&process).arg(&solver).launch_cooperative(config) }?;
            return Ok(());
        }
        for sweep in 0..self.changes.len() {
            // SAFETY: as above, and this sweep has a word in `changes`.
            unsafe { launch!(gpu, *kernel, config, process, solver, sweep as i32) }?;
            if gpu.download(self.changes.view().slice(0, sweep..sweep + 1)?)?[0] <= self.tolerance {
                return Ok(gpu.write(&[sweep as i32 + 1, 1], &mut self.outcome)?);
            }
        }
        Ok(gpu.write(&[self.changes.len() as i32, 0], &mut self.outcome)?)
    }

    pub fn download(&self, gpu: &Gpu) -> Result<Solution> {
        let outcome = gpu.download(&self.outcome)?;
        let sweeps = self.changes.len().min(outcome[0] as usize);
        Ok(Solution {
            values: gpu.download(self.values.view().select(0, sweeps % 2)?)?,
            policy: gpu.download(&self.policy)?,
            changes: gpu.download(self.changes.view().slice(0, 0..sweeps)?)?,
            has_converged: outcome[1] == 1,
        })
    }
}
