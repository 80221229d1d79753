//! Many experiments on one random walk, on the device or on the CPU.

use cuda_kernels::{Array, Gpu};
use cudarc::driver::DeviceRepr;
use lesson::{Error, Kernel, Result, Rung, grid, launch, rung};
use reinforcement::luck::luck_of;
use reinforcement::{Finite, Rules, Table};

pub const MONTE_CARLO: Rung = rung!("1_monte_carlo.cu");
pub const TD_ZERO: Rung = rung!("2_td_zero.cu");
pub const IN_REGISTERS: Rung = rung!("4_in_registers.cu");

/// `Experiments` in `walk.cuh`.
#[repr(C)]
struct Argument {
    rules: Rules,
    arrays: [u64; 4],
    seed: u64,
    sizes: [i32; 3],
    first_guess: f32,
}

// SAFETY: it is plain numbers.
unsafe impl DeviceRepr for Argument {}

pub struct Experiments {
    table: Table,
    /// Each state's value.
    pub truth: Vec<f32>,
    /// The rate and λ of each.
    pub settings: Vec<[f32; 2]>,
    pub episodes: usize,
    walks: usize,
    first_guess: f32,
    seed: u64,
    rules: (Rules, Array<u32>),
    on_device: [Array<f32>; 2],
}

impl Experiments {
    /// The walk has `inner` states between its ends, of which the left one earns `left` and the right one 1. Experiments that
    /// are `walks` apart see the same episodes.
    pub fn new(
        gpu: &Gpu,
        (inner, left): (usize, f32),
        settings: Vec<[f32; 2]>,
        [walks, episodes]: [usize; 2],
        seed: u64,
    ) -> Result<Self> {
        if inner > 99 {
            return Err(Error::input("a walk has 99 states at most, so that their values and traces fit in registers"));
        }
        grid::as_ints([settings.len(), episodes])?;
        let mut truth =
            Vec::from_iter((0..inner + 2).map(|state| left + (1.0 - left) * state as f32 / (inner + 1) as f32));
        (truth[0], truth[inner + 1]) = (0.0, 0.0);
        let table = Table::new(Finite::walk(inner, left))?;
        let on_device = [gpu.upload(settings.as_flattened(), [settings.len(), 2])?, gpu.upload(&truth, [inner + 2])?];
        Ok(Self {
            rules: table.upload(gpu)?,
            table,
            truth,
            settings,
            episodes,
            walks,
            first_guess: (left + 1.0) / 2.0,
            seed,
            on_device,
        })
    }

    pub fn compiles(&self, rung: Rung) -> Rung {
        reinforcement::as_on_the_cpu(rung.headers(reinforcement::headers!("walk.cuh")))
            .define("STATES", self.truth.len() as i64)
    }

    /// # Safety
    /// The addresses are of states × experiments floats, and of episodes × experiments.
    pub unsafe fn launch(&self, gpu: &Gpu, kernel: &Kernel, [values, errors]: [u64; 2]) -> Result<()> {
        let ([settings, truth], count) = (self.on_device.each_ref().map(Array::address), self.settings.len());
        let all = Argument {
            rules: self.rules.0,
            arrays: [settings, truth, values, errors],
            seed: self.seed,
            sizes: grid::as_ints([count, self.episodes, self.walks])?,
            first_guess: self.first_guess,
        };
        // SAFETY: the argument matches the kernel's, the inputs have its sizes, and the caller vouches for the outputs.
        Ok(unsafe { launch!(gpu, *kernel, grid::blocks(count.div_ceil(64), 64)?, all) }?)
    }

    /// One experiment on the CPU, which keeps each episode whole: its last values, its errors, and its steps. With no λ it is
    /// Monte Carlo.
    pub fn replay(&self, number: usize, lambda: Option<f32>) -> (Vec<f32>, Vec<f32>, u32) {
        let ([rate, _], states) = (self.settings[number], self.truth.len());
        let (mut values, mut errors, mut clock) = (vec![self.first_guess; states], Vec::new(), 0);
        (values[0], values[states - 1]) = (0.0, 0.0);
        for _ in 0..self.episodes {
            let (mut state, mut steps) = (self.table.finite.start, Vec::new());
            while self.table.finite.choices(state) > 0 {
                let outcome = self.table.follow(state, 0, luck_of(self.seed, number % self.walks, clock, 0));
                steps.push((state, outcome.reward, outcome.state as usize));
                (state, clock) = (outcome.state as usize, clock.wrapping_add(1));
            }
            // Only the last step earns anything, so its reward is every state's return.
            let (mut traces, earned) = (vec![0.0; states], steps[steps.len() - 1].1);
            for (state, reward, next) in steps {
                let Some(lambda) = lambda else {
                    values[state] += rate * (earned - values[state]);
                    continue;
                };
                let nudge = rate * (reward + values[next] - values[state]);
                traces[state] += 1.0;
                values
                    .iter_mut()
                    .zip(&mut traces)
                    .for_each(|(value, trace)| (*value, *trace) = (*value + nudge * *trace, *trace * lambda));
            }
            let squares: f32 =
                values.iter().zip(&self.truth).map(|(value, truth)| (value - truth) * (value - truth)).sum();
            errors.push((squares / (states - 2) as f32).sqrt());
        }
        (values, errors, clock)
    }
}
