//! A round of DQN: each environment takes a step, and the network learns from one batch of the replay buffer.

use cuda_kernels::{Activation, Array, Float, Gpu, adamw, cast, copy, increment};
use cudarc::driver::DeviceRepr;
use lesson::{Error, Kernel, Result, Rung, grid, launch, rung};
use reinforcement::{Design, Environment, Learner, Network, Rules};

#[derive(Clone, Copy)]
pub struct Settings {
    pub environments: usize,
    /// Of the replay buffer.
    pub capacity: usize,
    pub batch: usize,
    /// The rounds between two copies to the target network.
    pub period: usize,
    pub discount: f32,
    /// At first. It falls to a tenth.
    pub learning_rate: f32,
    /// At last. It falls from 1 over the first third of the training.
    pub epsilon: f32,
    pub seed: u64,
}

impl Settings {
    pub fn check(self, design: &Design) -> Result<Self> {
        if self.capacity < self.environments {
            return Err(Error::input("the replay buffer must hold a step of every environment"));
        } else if design.bytes(self.batch.max(self.environments)) > 16e9 {
            return Err(Error::input(
                "so many rows would take arrays of over 2^30 elements; take fewer environments, or a smaller batch",
            ));
        }
        Ok(self)
    }
}

pub fn design(environment: &Environment, hidden: usize) -> Design {
    Design::new("dqn", environment, hidden, environment.actions, Activation::Swish)
}

pub fn rung<T: Float>(environment: &Environment) -> Rung {
    environment.compiles(rung!("dqn.cu").entry("act").headers(reinforcement::headers!())).of_type::<T>()
}

/// `Agent` in `dqn.cu`.
#[repr(C)]
struct Argument {
    rules: Rules,
    arrays: [u64; 5],
    seed: u64,
    sizes: [i32; 4],
    discount: f32,
    reward_scale: f32,
}

// SAFETY: it is plain numbers.
unsafe impl DeviceRepr for Argument {}

/// In mixed precision `T` is BF16. The networks then read rounded copies, and Adam changes FP32 weights.
pub struct Agent<T> {
    settings: Settings,
    reward_scale: f32,
    file: Kernel,
    rules: (Rules, Option<Array<u32>>),
    pub episodes: Array<i32>,
    pub replay: Array<i32>,
    batch: Array<i32>,
    pub rounds: Array<u64>,
    /// The learning rate, and ε.
    pub dials: Array<f32>,
    pub weights: Array<f32>,
    pub working: Array<T>,
    pub target: Array<T>,
    pub gradients: Array<f32>,
    pub moments: [Array<f32>; 2],
    pub losses: Array<f32>,
    /// The network's activations for acting, for the batch, and for the batch's next states.
    networks: [Network<T>; 3],
}

impl<T: Float> Agent<T> {
    /// `file` is the [`rung`] of this environment.
    pub fn new(
        gpu: &Gpu,
        environment: &Environment,
        design: &Design,
        settings: Settings,
        weights: &[f32],
        file: &Kernel,
    ) -> Result<Self> {
        let (Settings { environments, capacity, batch, .. }, words, flat) =
            (settings, environment.words(), [weights.len()]);
        let starts =
            Vec::from_iter(environment.starts(environments, settings.seed).into_iter().flat_map(|episode| episode.0));
        let network = |rows| Network::new(gpu, environment, design, rows);
        let mut agent = Self {
            settings,
            reward_scale: environment.reward_scale(),
            file: file.clone(),
            rules: environment.upload(gpu)?,
            episodes: gpu.upload(&starts, [environments, words])?,
            replay: gpu.zeros([capacity, 2 * words + 2])?,
            batch: gpu.zeros([batch, 2 * words + 2])?,
            rounds: gpu.zeros([1])?,
            dials: gpu.zeros([2])?,
            weights: gpu.upload(weights, flat)?,
            working: gpu.zeros(flat)?,
            target: gpu.zeros(flat)?,
            gradients: gpu.zeros(flat)?,
            moments: [gpu.zeros(flat)?, gpu.zeros(flat)?],
            losses: gpu.zeros([batch])?,
            networks: [network(environments)?, network(batch)?, network(batch)?],
        };
        cast(&agent.weights).run(gpu, &mut agent.working)?;
        copy(&agent.working).run(gpu, &mut agent.target)?;
        Ok(agent)
    }
}

impl<T: Float> Learner for Agent<T> {
    fn round(&mut self, gpu: &Gpu) -> Result<()> {
        let Settings { environments, capacity, batch, period, discount, seed, .. } = self.settings;
        let [learning_rate, epsilon] = self.dials.view().split(0, [1, 1])?;
        let arrays = [
            self.episodes.address(),
            self.replay.address(),
            self.batch.address(),
            self.rounds.address(),
            epsilon.address(),
        ];
        let agent = Argument {
            rules: self.rules.0,
            arrays,
            seed,
            sizes: grid::as_ints([environments, capacity, batch, period])?,
            discount,
            reward_scale: self.reward_scale,
        };
        let ([actor, learner, critic], file, words) = (&mut self.networks, &self.file, self.episodes.shape()[1]);
        let [each_environment, each_row, each_weight] =
            [environments, batch, self.weights.len()].map(grid::thread_for_each);
        let (each_row, [before, after, _]) = (each_row?, self.batch.view().split(1, [words, words, 2])?);

        // SAFETY: the arguments match the kernels', and every array was made for these settings and this environment.
        unsafe {
            actor.forward(gpu, self.working.view(), self.episodes.view())?;
            launch!(gpu, *file, each_environment?, agent, actor.outputs.address())?;

            launch!(gpu, file.function("sample")?, each_row, agent)?;
            learner.forward(gpu, self.working.view(), before)?;
            critic.forward(gpu, self.target.view(), after)?;
            let [values, targets, losses] = [&learner.outputs, &critic.outputs, &self.losses].map(Array::address);
            launch!(
                gpu,
                file.function("temporal_difference")?,
                each_row,
                agent,
                values,
                targets,
                learner.d_outputs.address(),
                losses
            )?;
            learner.backward(gpu, self.working.view(), &mut self.gradients)?;

            increment(1).run(gpu, &mut self.rounds)?;
            let ([m, v], adam) =
                (&mut self.moments, adamw(&self.gradients, learning_rate, &self.rounds).weight_decay(0.0));
            adam.working_copy(&mut self.working).run(gpu, &mut self.weights, m, v)?;
            let count = self.weights.len() as i32;
            Ok(launch!(
                gpu,
                file.function("follow")?,
                each_weight?,
                agent,
                self.working.address(),
                self.target.address(),
                count
            )?)
        }
    }

    fn set_progress(&mut self, gpu: &Gpu, share: f32) -> Result<()> {
        let Settings { learning_rate, epsilon, .. } = self.settings;
        Ok(gpu.write(&[learning_rate * (1.0 - 0.9 * share), epsilon.max(1.0 - 3.0 * share)], &mut self.dials)?)
    }

    fn weights(&self) -> &Array<f32> {
        &self.weights
    }
}
