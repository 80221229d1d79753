//! The settings, and the arrays that an iteration fills.

use cuda_kernels::{Activation, Array, Gpu, layer_norm};
use cudarc::driver::DeviceRepr;
use lesson::{Error, Kernel, Result, Rung, grid, launch, rung};
use reinforcement::{Design, Environment, Rules};

/// The units of each hidden layer.
pub const HIDDEN: usize = 64;
pub const VALUE_WEIGHT: f32 = 0.5;
/// The gradient is clipped to this length.
pub const MOST_NORM: f32 = 0.5;
pub const ADAMS_EPSILON: f32 = 1e-5;
/// The words of a `Step` after its episode: the action, the logarithm of its chance, the value and the reward.
pub const MORE_WORDS: usize = 4;

#[derive(Clone, Copy)]
pub struct Settings {
    pub environments: usize,
    /// The steps that each takes in an iteration.
    pub horizon: usize,
    /// The passes over a rollout, and the updates of each.
    pub epochs: usize,
    pub minibatches: usize,
    pub learning_rate: f32,
    pub discount: f32,
    pub lambda: f32,
    /// Keeps the values near 1, so that their loss does not drown the policy's.
    pub reward_scale: f32,
    pub clip: f32,
    pub entropy_weight: f32,
    pub seed: u64,
}

impl Settings {
    /// The rows of a rollout.
    pub fn rows(&self) -> usize {
        self.environments * (self.horizon + 1)
    }

    /// The first row of each update's minibatch, and how many it has. Environments are independent, so a run of them is already
    /// a random sample, and nothing is shuffled. If the rows do not divide evenly, the last minibatch overlaps the one before.
    pub fn updates(&self) -> impl Iterator<Item = [usize; 2]> + use<> {
        let (rows, minibatches, count) = (self.rows(), self.minibatches, self.rows().div_ceil(self.minibatches));
        (0..self.epochs * minibatches).map(move |update| [(update % minibatches * count).min(rows - count), count])
    }

    pub fn check(self, design: &Design) -> Result<Self> {
        if self.environments as f64 * (self.horizon as f64 + 1.0) > f64::from(1 << 26)
            || self.epochs.saturating_mul(self.minibatches) > 4096
        {
            Err(Error::input("an iteration may have 2^26 steps and 4096 updates at most"))
        } else if design.bytes(self.rows().div_ceil(self.minibatches).max(self.environments)) > 16e9 {
            Err(Error::input(
                "a minibatch would take arrays of over 2^30 elements; take more of them, or fewer environments",
            ))
        } else {
            Ok(self)
        }
    }
}

pub fn design(environment: &Environment) -> Design {
    Design::new("ppo", environment, HIDDEN, environment.actions + 1, Activation::Tanh)
}

pub fn compiles(environment: &Environment, rung: Rung) -> Rung {
    environment.compiles(rung.headers(reinforcement::headers!("length.cuh", "ppo.cuh", "tile_network.cuh")))
}

/// `Rollout` in `ppo.cuh`.
#[repr(C)]
pub struct Argument {
    rules: Rules,
    arrays: [u64; 6],
    seed: u64,
    environments_and_horizon: [i32; 2],
    numbers: [f32; 6],
}

// SAFETY: it is plain numbers.
unsafe impl DeviceRepr for Argument {}

pub struct Rollout {
    pub settings: Settings,
    rules: (Rules, Option<Array<u32>>),
    scan: Kernel,
    pub episodes: Array<i32>,
    pub steps: Array<i32>,
    pub advantages: Array<f32>,
    standardized: Array<f32>,
    pub losses: Array<f32>,
    pub iterations: Array<u64>,
}

impl Rollout {
    pub const SCAN: Rung = rung!("2_scan.cu");

    pub fn new(gpu: &Gpu, environment: &Environment, settings: Settings) -> Result<Self> {
        let (rows, words) = (settings.rows(), environment.words());
        let starts = Vec::from_iter(
            environment.starts(settings.environments, settings.seed).into_iter().flat_map(|episode| episode.0),
        );
        Ok(Self {
            settings,
            rules: environment.upload(gpu)?,
            scan: compiles(environment, Self::SCAN).load(gpu.context())?,
            episodes: gpu.upload(&starts, [settings.environments, words])?,
            steps: gpu.zeros([rows, words + MORE_WORDS])?,
            advantages: gpu.zeros([rows])?,
            standardized: gpu.zeros([rows])?,
            losses: gpu.zeros([rows])?,
            iterations: gpu.zeros([1])?,
        })
    }

    pub fn argument(&self) -> Argument {
        let Settings { environments, horizon, discount, lambda, reward_scale, clip, entropy_weight, seed, .. } =
            self.settings;
        let [advantages, standardized, losses] =
            [&self.advantages, &self.standardized, &self.losses].map(Array::address);
        Argument {
            rules: self.rules.0,
            arrays: [
                self.episodes.address(),
                self.steps.address(),
                advantages,
                standardized,
                losses,
                self.iterations.address(),
            ],
            seed,
            environments_and_horizon: [environments as i32, horizon as i32],
            numbers: [discount, lambda, reward_scale, clip, VALUE_WEIGHT, entropy_weight],
        }
    }

    /// Queues the advantages of the steps that are there.
    pub fn find_advantages(&mut self, gpu: &Gpu) -> Result<()> {
        // SAFETY: the argument matches the kernel's, and its arrays were made for its sizes.
        unsafe { launch!(gpu, self.scan, grid::thread_for_each(32 * self.settings.environments)?, self.argument()) }?;
        Ok(layer_norm(&self.advantages).run(gpu, &mut self.standardized)?)
    }
}
