//! An iteration of PPO: a rollout, its advantages, and a few passes of updates.

use cuda_kernels::{Array, Gpu, adamw, gradient_norm, increment};
use cudarc::driver::sys::CUdevice_attribute::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN as MOST_SHARED;
use lesson::{Kernel, Result, Rung, grid, launch, rung};
use reinforcement::{Design, Environment, Learner, Network};

use crate::rollout::{self, ADAMS_EPSILON, HIDDEN, MOST_NORM, Rollout, Settings};

/// The rows of a tile in `4_fused.cu`, and its blocks' threads.
const ACTING: usize = 16;
const LEARNING: usize = 64;
const THREADS: u32 = 256;

#[derive(Clone, Copy, PartialEq)]
pub enum Method {
    /// The network sees one environment at a time.
    OneByOne,
    Together,
    Fused,
}

impl Method {
    pub fn rung(self, environment: &Environment) -> Rung {
        let rung = if self == Self::Fused {
            rung!("4_fused.cu").entry("roll_out")
        } else {
            rung!("3_on_library.cu").entry("take_step")
        };
        rollout::compiles(environment, rung)
    }

    /// Whether the fused kernels' network fits in a block's shared memory.
    pub fn can_fuse(gpu: &Gpu, environment: &Environment) -> Result<bool> {
        let most = gpu.context().attribute(MOST_SHARED)? as usize;
        Ok(environment.picture.is_none() && environment.observed <= 128 && shared_bytes(environment, LEARNING) <= most)
    }
}

/// The size of a `Network` of `tile_network.cuh`.
fn shared_bytes(environment: &Environment, rows: usize) -> usize {
    let (outputs, layer) =
        (environment.actions + 1, |inputs: usize, outputs: usize| (inputs + 1) * (rows + outputs + 1));
    size_of::<f32>()
        * (layer(environment.observed, HIDDEN) + layer(HIDDEN, HIDDEN) + layer(HIDDEN, outputs) + rows * outputs)
}

enum Workspace {
    /// The network's activations for acting and for learning; the updates so far; and the gradient's norm and clipping factor.
    Library(Box<[Network<f32>; 2]>, Array<u64>, Array<f32>),
    /// Each block's part of the gradient, and the shared memory for acting and for learning.
    Fused(Array<f32>, [usize; 2]),
}

pub struct Agent {
    file: Kernel,
    workspace: Workspace,
    pub rollout: Rollout,
    pub weights: Array<f32>,
    pub gradient: Array<f32>,
    moments: [Array<f32>; 2],
    learning_rate: Array<f32>,
}

impl Agent {
    /// `file` is the method's rung.
    pub fn new(
        gpu: &Gpu,
        (environment, design): (&Environment, &Design),
        settings: Settings,
        weights: &[f32],
        (method, file): (Method, &Kernel),
    ) -> Result<Self> {
        let (flat, minibatch) = ([weights.len()], settings.rows().div_ceil(settings.minibatches));
        let workspace = if method == Method::Fused {
            let blocks = minibatch.div_ceil(LEARNING).min(2 * gpu.multiprocessors());
            Workspace::Fused(
                gpu.zeros([blocks, weights.len()])?,
                [ACTING, LEARNING].map(|rows| shared_bytes(environment, rows)),
            )
        } else {
            let network = |rows| Network::new(gpu, environment, design, rows);
            let networks =
                [network(if method == Method::OneByOne { 1 } else { settings.environments })?, network(minibatch)?];
            Workspace::Library(networks.into(), gpu.zeros([1])?, gpu.zeros([2])?)
        };
        Ok(Self {
            file: file.clone(),
            workspace,
            rollout: Rollout::new(gpu, environment, settings)?,
            weights: gpu.upload(weights, flat)?,
            gradient: gpu.zeros(flat)?,
            moments: [gpu.zeros(flat)?, gpu.zeros(flat)?],
            learning_rate: gpu.upload(&[settings.learning_rate], [1])?,
        })
    }

    /// Goes back to before its first iteration, but for the episodes.
    pub fn forget(&mut self, gpu: &Gpu, weights: &[f32]) -> Result<()> {
        if let Workspace::Library(_, updates, _) = &mut self.workspace {
            gpu.write(&[0], updates)?;
        }
        self.moments.iter_mut().try_for_each(|moment| gpu.write(&vec![0.0; weights.len()], moment))?;
        gpu.write(&[0], &mut self.rollout.iterations)?;
        Ok(gpu.write(weights, &mut self.weights)?)
    }

    fn roll_out(&mut self, gpu: &Gpu) -> Result<()> {
        let (Settings { environments, horizon, .. }, rollout, file) =
            (self.rollout.settings, self.rollout.argument(), &self.file);
        match &mut self.workspace {
            Workspace::Library(networks, ..) => {
                let (count, actor) = (networks[0].outputs.shape()[0], &mut networks[0]);
                for (first, t) in
                    (0..environments).step_by(count).flat_map(|first| (0..=horizon).map(move |t| (first, t)))
                {
                    actor.forward(
                        gpu,
                        self.weights.view(),
                        self.rollout.episodes.view().slice(0, first..first + count)?,
                    )?;
                    let (config, outputs) = (grid::thread_for_each(count)?, actor.outputs.address());
                    // SAFETY: the arguments match the kernel's, and those environments and this step are in the rollout.
                    unsafe { launch!(gpu, *file, config, rollout, first as i32, count as i32, t as i32, outputs) }?;
                }
            }
            Workspace::Fused(_, [bytes, _]) => {
                let config = grid::blocks_with_shared(file, environments.div_ceil(ACTING), THREADS, *bytes)?;
                // SAFETY: the arguments match the kernel's, which was compiled for this network.
                unsafe { launch!(gpu, *file, config, rollout, self.weights.address()) }?;
            }
        }
        Ok(())
    }

    /// Queues the gradient of a minibatch of [`Settings::updates`].
    pub fn find_gradient(&mut self, gpu: &Gpu, [first, count]: [usize; 2]) -> Result<()> {
        let (rollout, file, words) = (self.rollout.argument(), &self.file, self.rollout.episodes.shape()[1]);
        let episodes = self.rollout.steps.view().slice(0, first..first + count)?.slice(1, 0..words)?;
        let [first, rows] = grid::as_ints([first, count])?;
        // SAFETY: the arguments match the kernels', those steps are in the rollout, and the workspace was made for as many.
        unsafe {
            match &mut self.workspace {
                Workspace::Library(networks, ..) => {
                    let network = &mut networks[1];
                    network.forward(gpu, self.weights.view(), episodes)?;
                    let [outputs, d_outputs] = [&network.outputs, &network.d_outputs].map(Array::address);
                    launch!(
                        gpu,
                        file.function("find_loss")?,
                        grid::thread_for_each(count)?,
                        rollout,
                        first,
                        rows,
                        outputs,
                        d_outputs
                    )?;
                    network.backward(gpu, self.weights.view(), &mut self.gradient)
                }
                Workspace::Fused(parts, [_, bytes]) => {
                    let (kernel, blocks) = (file.function("find_gradient")?, parts.shape()[0]);
                    let config = grid::blocks_with_shared(&kernel, blocks, THREADS, *bytes)?;
                    launch!(gpu, kernel, config, rollout, first, rows, self.weights.address(), parts.address())?;
                    let config = grid::thread_for_each(8 * self.gradient.len())?;
                    Ok(launch!(
                        gpu,
                        file.function("add_up")?,
                        config,
                        parts.address(),
                        blocks as i32,
                        self.gradient.address()
                    )?)
                }
            }
        }
    }

    /// Clips the gradient, and takes a step of Adam.
    fn update(&mut self, gpu: &Gpu, number: usize) -> Result<()> {
        let [m, v] = &mut self.moments;
        if let Workspace::Library(_, updates, norm_and_factor) = &mut self.workspace {
            let [norm, mut factor] = norm_and_factor.view_mut().split(0, [1, 1])?;
            increment(1).run(gpu, &mut *updates)?;
            gradient_norm(&self.gradient).clip_factor(MOST_NORM, &mut factor).run(gpu, norm)?;
            let adam = adamw(&self.gradient, &self.learning_rate, &*updates).epsilon(ADAMS_EPSILON).weight_decay(0.0);
            return Ok(adam.gradient_scale(factor.view()).run(gpu, &mut self.weights, m, v)?);
        }
        let [gradient, rate, weights, m, v] =
            [&self.gradient, &self.learning_rate, &self.weights, m, v].map(Array::address);
        let (config, rollout, updates) = (
            grid::thread_for_each(self.weights.len())?,
            self.rollout.argument(),
            self.rollout.settings.updates().count() as i32,
        );
        // SAFETY: the arguments match the kernel's, and the arrays are as long as the network that it was compiled for.
        Ok(unsafe {
            launch!(
                gpu,
                self.file.function("adam")?,
                config,
                rollout,
                gradient,
                MOST_NORM,
                rate,
                number as i32,
                updates,
                weights,
                m,
                v
            )
        }?)
    }
}

impl Learner for Agent {
    fn round(&mut self, gpu: &Gpu) -> Result<()> {
        self.roll_out(gpu)?;
        self.rollout.find_advantages(gpu)?;
        for (number, minibatch) in self.rollout.settings.updates().enumerate() {
            self.find_gradient(gpu, minibatch)?;
            self.update(gpu, number)?;
        }
        Ok(increment(1).run(gpu, &mut self.rollout.iterations)?)
    }

    fn set_progress(&mut self, gpu: &Gpu, share: f32) -> Result<()> {
        Ok(gpu.write(&[self.rollout.settings.learning_rate * (1.0 - share)], &mut self.learning_rate)?)
    }

    fn weights(&self) -> &Array<f32> {
        &self.weights
    }
}
