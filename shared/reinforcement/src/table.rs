//! A finite environment as the table that kernels follow.

use cuda_kernels::{Array, Gpu};
use cudarc::driver::DeviceRepr;
use lesson::{Result, parallel};

use crate::finite::{Finite, Outcome};
use crate::luck::{below, luck_of, normal};

/// `Rules` in `rules.cuh`. It holds an address, so the table must outlive each launch that is given it.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Rules {
    pub(crate) outcomes: u64,
    sizes: [i32; 3],
    start: [i32; 2],
    pub(crate) limit: i32,
}

// SAFETY: it is plain numbers.
unsafe impl DeviceRepr for Rules {}

/// Every outcome of an environment.
pub struct Table {
    /// What it was made from.
    pub finite: Finite,
    outcomes: Vec<Outcome>,
}

impl Table {
    /// Fails if the host has too little memory.
    pub fn new(finite: Finite) -> Result<Self> {
        let Finite { states, actions, branches, .. } = finite;
        lesson::check_host_memory("the environment's table", 32.0 * (states * actions * branches) as f64)?;
        let outcomes = parallel::map(states * actions * branches, |at| {
            let (state, action) = (at / branches / actions, at / branches % actions);
            if action < finite.choices(state) {
                finite.outcome(state, action, at % branches)
            } else {
                Outcome::default()
            }
        });
        Ok(Self { finite, outcomes })
    }

    pub(crate) fn on_host(&self) -> Rules {
        let Finite { states, actions, branches, start, limit, .. } = self.finite;
        Rules {
            outcomes: self.outcomes.as_ptr().expose_provenance() as u64,
            sizes: [states, actions, branches].map(|size| size as i32),
            start: [start, self.finite.choices(start)].map(|number| number as i32),
            limit: limit as i32,
        }
    }

    /// The kernels' argument, and the memory that it points to.
    pub fn upload(&self, gpu: &Gpu) -> Result<(Rules, Array<u32>)> {
        let words =
            |one: &Outcome| [one.state as u32, one.choices as u32, one.reward.to_bits(), one.deviation.to_bits()];
        let array = gpu.upload(&Vec::from_iter(self.outcomes.iter().flat_map(words)), [self.outcomes.len(), 4])?;
        Ok((Rules { outcomes: array.address(), ..self.on_host() }, array))
    }

    /// One step.
    #[inline]
    pub fn follow(&self, state: usize, action: usize, luck: [u32; 4]) -> Outcome {
        let Finite { actions, branches, .. } = self.finite;
        let mut outcome = self.outcomes[(state * actions + action) * branches + below(luck[1], branches)];
        if outcome.deviation != 0.0 {
            outcome.reward += outcome.deviation * normal(luck[2]);
        }
        outcome
    }

    /// The mean score of a policy over so many episodes.
    pub fn score(&self, action_in: impl Fn(usize) -> usize + Sync, episodes: usize, seed: u64) -> f64 {
        let play = |episode: usize| {
            let (mut state, mut score) = (self.finite.start, 0.0);
            for step in 0..self.finite.limit as u32 {
                let outcome = self.follow(state, action_in(state), luck_of(seed, episode, step, 0));
                (state, score) = (outcome.state as usize, score + f64::from(outcome.reward));
                if outcome.choices == 0 {
                    break;
                }
            }
            score
        };
        parallel::map(episodes, play).iter().sum::<f64>() / episodes as f64
    }

    /// The value of each state's actions under the best policy, by value iteration in `f64`. Those not allowed have −∞.
    pub fn optimal_values(&self, discount: f64) -> Vec<f64> {
        let Finite { states, actions, branches, .. } = self.finite;
        let (mut of_action, mut of_state) = (vec![f64::NEG_INFINITY; states * actions], vec![0.0; states]);
        loop {
            let mut change = 0.0_f64;
            for state in (0..states).filter(|&state| self.finite.choices(state) > 0) {
                let rows = state * actions..state * actions + self.finite.choices(state);
                for row in rows.clone() {
                    let worth = |next: &Outcome| f64::from(next.reward) + discount * of_state[next.state as usize];
                    of_action[row] =
                        self.outcomes[row * branches..][..branches].iter().map(worth).sum::<f64>() / branches as f64;
                }
                let best = of_action[rows].iter().copied().fold(f64::MIN, f64::max);
                change = change.max((best - std::mem::replace(&mut of_state[state], best)).abs() / best.abs().max(1.0));
            }
            if change < 1e-12 {
                return of_action;
            }
        }
    }
}
