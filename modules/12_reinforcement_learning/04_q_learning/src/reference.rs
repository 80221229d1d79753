//! An agent's life on the CPU, with the same luck as on the device.

use lesson::parallel;
use reinforcement::Table;
use reinforcement::choice::{best, boltzmann, draw, epsilon_greedy, largest};
use reinforcement::luck::luck_of;

use crate::school::{Plan, Rule};

pub struct Life {
    /// Tables × states × actions.
    pub values: Vec<f32>,
    /// Each one's score and length.
    pub episodes: Vec<(f32, i32)>,
}

/// All the agents, on all cores. This is the baseline too, so its rows have a fixed length, as the kernels' have.
pub fn lives(table: &Table, plan: &Plan) -> Vec<Life> {
    parallel::map(plan.agents, |agent| {
        if table.finite.actions <= 4 { live::<4>(table, plan, agent) } else { live::<10>(table, plan, agent) }
    })
}

fn live<const N: usize>(table: &Table, plan: &Plan, agent: usize) -> Life {
    let (finite, tables) = (&table.finite, plan.tables());
    let fresh = |row: usize| {
        std::array::from_fn(|action| if action < finite.choices(row % finite.states) { 0.0 } else { f32::NEG_INFINITY })
    };
    let (mut q, mut clock) = (Vec::<[f32; N]>::from_iter((0..tables * finite.states).map(fresh)), 0_u32);
    let mut episodes = Vec::with_capacity(plan.schedule.len());
    for &[rate, exploration] in &plan.schedule {
        let policy = |q: &[[f32; N]], state: usize, choices: usize| {
            let mut chances = q[state];
            if tables == 2 {
                chances.iter_mut().zip(q[finite.states + state]).for_each(|(one, other)| *one = (*one + other) / 2.0);
            }
            if plan.is_boltzmann {
                boltzmann(&mut chances, exploration)
            } else {
                epsilon_greedy(&mut chances, choices, exploration)
            }
            chances
        };
        let (mut state, mut choices, mut planned) = (finite.start, finite.choices(finite.start), None);
        let (mut score, mut length) = (0.0, 0);
        while choices > 0 && length < finite.limit {
            let luck = luck_of(plan.seed, agent, clock, 0);
            let action = planned.unwrap_or_else(|| draw(&policy(&q, state, choices), luck[0]));
            let outcome = table.follow(state, action, luck);
            let (next, learner) = (outcome.state as usize, luck[3] as usize & (tables - 1));
            choices = outcome.choices as usize;
            let ahead = match plan.rule {
                _ if choices == 0 => 0.0,
                Rule::QLearning => largest(&q[next]),
                Rule::Sarsa => q[next][*planned.insert(draw(&policy(&q, next, choices), luck[3]))],
                Rule::ExpectedSarsa => policy(&q, next, choices)
                    .iter()
                    .zip(&q[next][..choices])
                    .fold(0.0, |mean, (chance, value)| mean + chance * value),
                Rule::DoubleQ => q[(1 - learner) * finite.states + next][best(&q[learner * finite.states + next])],
            };
            let value = &mut q[learner * finite.states + state][action];
            *value += rate * (outcome.reward + plan.discount * ahead - *value);
            (state, score, length, clock) = (next, score + outcome.reward, length + 1, clock.wrapping_add(1));
        }
        episodes.push((score, length as i32));
    }
    let stored = |&value: &f32| if value == f32::NEG_INFINITY { 0.0 } else { value };
    Life { values: q.iter().flat_map(|row| row[..finite.actions].iter().map(stored)).collect(), episodes }
}
