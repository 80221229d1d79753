//! A Markov decision process as a sparse matrix, and its sweeps on the CPU.

use std::ops::Range;

use lesson::parallel;
use reinforcement::Finite;

/// In CSR, with a row for each action of each state. An outcome that ends the episode adds to its row's reward, and has no entry.
pub struct Process {
    pub first_row: Vec<u32>,
    pub first_entry: Vec<u32>,
    /// The mean of what each row's action earns.
    pub rewards: Vec<f32>,
    pub next: Vec<u32>,
    pub chances: Vec<f32>,
    pub discount: f32,
}

impl Process {
    /// The host memory for so many states of a slippery grid, in both layouts.
    pub fn bytes(states: f64) -> f64 {
        280.0 * states
    }

    fn empty(discount: f32) -> Self {
        Self { first_row: vec![0], first_entry: vec![0], rewards: vec![], next: vec![], chances: vec![], discount }
    }

    /// Each outcome has a chance, a reward, and a next state unless it is the end.
    fn add_action(&mut self, outcomes: impl IntoIterator<Item = (f32, f32, Option<usize>)>) {
        let mut mean = 0.0;
        for (chance, reward, next) in outcomes {
            mean += chance * reward;
            if let Some(next) = next {
                self.next.push(next as u32);
                self.chances.push(chance);
            }
        }
        self.rewards.push(mean);
        self.first_entry.push(self.next.len() as u32);
    }

    pub fn of(finite: &Finite) -> Self {
        let (mut process, chance) = (Self::empty(finite.discount), 1.0 / finite.branches as f32);
        for state in 0..finite.states {
            for action in 0..finite.choices(state) {
                let outcomes = (0..finite.branches).map(|branch| finite.outcome(state, action, branch));
                process.add_action(
                    outcomes.map(|one| (chance, one.reward, (one.choices > 0).then_some(one.state as usize))),
                );
            }
            process.first_row.push(process.rewards.len() as u32);
        }
        process
    }

    /// A state is the gambler's capital, and action a stakes a + 1 on a coin. Reaching the goal earns 1.
    pub fn gambler(goal: usize, heads: f32) -> Self {
        let mut process = Self::empty(1.0);
        for capital in 0..=goal {
            for stake in 1..=capital.min(goal - capital) {
                let outcome = |chance, then: usize| {
                    (chance, f32::from(then == goal), (then != 0 && then != goal).then_some(then))
                };
                process.add_action([outcome(heads, capital + stake), outcome(1.0 - heads, capital - stake)]);
            }
            process.first_row.push(process.rewards.len() as u32);
        }
        process
    }

    pub fn states(&self) -> usize {
        self.first_row.len() - 1
    }

    pub fn rows(&self, state: usize) -> Range<usize> {
        self.first_row[state] as usize..self.first_row[state + 1] as usize
    }

    pub fn entries(&self, row: usize) -> Range<usize> {
        self.first_entry[row] as usize..self.first_entry[row + 1] as usize
    }

    pub fn worth(&self, row: usize, values: &[f64]) -> f64 {
        let ahead: f64 = self.entries(row).map(|at| f64::from(self.chances[at]) * values[self.next[at] as usize]).sum();
        f64::from(self.rewards[row]) + f64::from(self.discount) * ahead
    }

    /// By the best actions, or by all of them alike.
    pub fn sweep(&self, values: &[f64], is_random: bool) -> Vec<f64> {
        parallel::map(self.states(), |state| {
            let worths = self.rows(state).map(|row| self.worth(row, values));
            match self.rows(state).len() {
                0 => 0.0,
                count if is_random => worths.sum::<f64>() / count as f64,
                _ => worths.fold(f64::MIN, f64::max),
            }
        })
    }

    /// Sweeps until no value changes by `tolerance`, and says how many that took.
    pub fn solve(&self, is_random: bool, tolerance: f64) -> (Vec<f64>, usize) {
        let (mut values, mut sweeps) = (vec![0.0; self.states()], 0);
        loop {
            let swept = self.sweep(&values, is_random);
            let is_steady = swept.iter().zip(&values).all(|(new, old)| (new - old).abs() < tolerance);
            (values, sweeps) = (swept, sweeps + 1);
            if is_steady {
                return (values, sweeps);
            }
        }
    }
}
