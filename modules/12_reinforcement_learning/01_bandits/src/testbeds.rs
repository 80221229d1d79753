//! Many bandits, played on the device or on the CPU.

use cuda_kernels::{Array, Gpu};
use cudarc::driver::DeviceRepr;
use lesson::{Error, Random, Result, Rung, parallel};
use reinforcement::choice::{best, boltzmann, draw, epsilon_greedy};
use reinforcement::luck::{luck_of, normal};

lesson::data_kinds!(
    /// `Strategy` in `bandit.cuh`.
    #[derive(clap::ValueEnum)]
    pub Strategy { EpsilonGreedy = "epsilon-greedy", Boltzmann = "boltzmann", Ucb = "ucb", Thompson = "thompson" }
);

impl Strategy {
    /// What its one number is called, and its usual value.
    pub fn setting(self) -> (&'static str, f32) {
        [("ε", 0.1), ("temperature", 0.2), ("c", 2.0), ("spread", 1.0)][self as usize]
    }
}

/// `Testbeds` in `bandit.cuh`.
#[repr(C)]
pub struct Argument {
    arrays: [u64; 4],
    seed: u64,
    count_and_steps: [i32; 2],
    setting: f32,
}

// SAFETY: it is plain numbers.
unsafe impl DeviceRepr for Argument {}

pub struct Testbeds {
    pub size: [usize; 3],
    pub means: Vec<f32>,
    logarithms: Vec<f32>,
    seed: u64,
    on_device: [Array<f32>; 2],
}

impl Testbeds {
    /// The size is testbeds × arms × steps. With no `means`, each is drawn from a normal.
    pub fn new(
        gpu: &Gpu,
        size @ [count, arms, steps]: [usize; 3],
        means: Option<Vec<f32>>,
        random: Random,
    ) -> Result<Self> {
        if arms > 32 || steps > 1 << 24 || count > 1 << 30 {
            return Err(Error::input(
                "a gambler keeps 32 arms at most in registers, and counts 2^24 steps at most in FP32",
            ));
        } else if means.iter().flatten().any(|mean| !(-1e30..1e30).contains(mean)) {
            return Err(Error::input("the means must lie within ±1e30"));
        }
        let means = means.unwrap_or_else(|| parallel::map(count * arms, |at| normal(random.bits(1 + at) as u32)));
        let logarithms = parallel::map(steps, |step| (step as f32 + 1.0).ln());
        let on_device = [gpu.upload(&means, [count, arms])?, gpu.upload(&logarithms, [steps])?];
        Ok(Self { size, means, logarithms, seed: random.bits(0), on_device })
    }

    pub fn compiles(&self, rung: Rung, strategy: Strategy) -> Rung {
        let rung = reinforcement::as_on_the_cpu(rung.headers(reinforcement::headers!("bandit.cuh")));
        rung.define("ARMS", self.size[1] as i64).define("STRATEGY", strategy as i64)
    }

    /// `outputs` are the addresses of the arms and the rewards.
    pub fn argument(&self, setting: f32, [arms, rewards]: [u64; 2]) -> Argument {
        let ([means, logarithms], [count, _, steps]) = (self.on_device.each_ref().map(Array::address), self.size);
        Argument {
            arrays: [means, logarithms, arms, rewards],
            seed: self.seed,
            count_and_steps: [count as i32, steps as i32],
            setting,
        }
    }

    /// One gambler's life on the CPU: each step's arm and reward, and its estimates and pulls at the end.
    pub fn replay(&self, testbed: usize, strategy: Strategy, setting: f32) -> (Vec<(u8, f32)>, [Vec<f32>; 2]) {
        let [_, arms, steps] = self.size;
        let (mut estimates, mut pulls, mut scores) = (vec![0.0_f32; arms], vec![0.0_f32; arms], vec![0.0; arms]);
        let play = |step: usize| {
            let luck = |purpose: usize| luck_of(self.seed, testbed, step as u32, purpose as u32);
            let mut beliefs = [0; 4];
            for (arm, (&mean, &n)) in estimates.iter().zip(&pulls).enumerate() {
                scores[arm] = match strategy {
                    Strategy::Ucb if n == 0.0 => f32::INFINITY,
                    Strategy::Ucb => mean + setting * (self.logarithms[step] / n).sqrt(),
                    Strategy::Thompson => {
                        beliefs = if arm % 4 == 0 { luck(1 + arm / 4) } else { beliefs };
                        (mean * n + setting * normal(beliefs[arm % 4]) * (n + 1.0).sqrt()) / (n + 1.0)
                    }
                    _ => mean,
                };
            }
            let [dart, noise, ..] = luck(0);
            match strategy {
                Strategy::EpsilonGreedy => epsilon_greedy(&mut scores, arms, setting),
                Strategy::Boltzmann => boltzmann(&mut scores, setting),
                _ => {}
            }
            let arm = if matches!(strategy, Strategy::Ucb | Strategy::Thompson) {
                best(&scores)
            } else {
                draw(&scores, dart)
            };
            let reward = self.means[testbed * arms + arm] + normal(noise);
            pulls[arm] += 1.0;
            estimates[arm] += (reward - estimates[arm]) / pulls[arm];
            (arm as u8, reward)
        };
        ((0..steps).map(play).collect(), [estimates, pulls])
    }
}
