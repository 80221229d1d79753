//! A world on the host, and how one starts.

use std::f64::consts::TAU;

use lesson::{Error, Expected, Random, Result};

/// As in the kernels.
pub const CELL: i32 = 256;
pub const STEPS_TO_RIPEN: i32 = 32;

/// `Agent` in `world.cuh`: x, y, energy, age, pace and neighbours.
pub type Agent = [i32; 6];

#[derive(Clone)]
pub struct State {
    pub side: usize,
    /// The most agents that there can be.
    pub room: usize,
    pub seed: u64,
    /// What each cell's food gains in a step.
    pub growth: Vec<i32>,
    pub food: Vec<i32>,
    pub agents: Vec<Agent>,
    pub step: u64,
    /// The first food and energy count as grown.
    pub grown: u64,
    pub burned: u64,
}

impl State {
    /// Agents at random, on hills whose mean `growth` is this. An agent burns 6 to 14 in a step.
    pub fn new([count, room]: [usize; 2], side: usize, growth: f64, random: Random) -> Result<Self> {
        if !(3..=1 << 14).contains(&side) || room > 1 << 28 || count > room {
            return Err(Error::input(
                "a world has 3 to 16,384 cells a side, and room for its first agents but 2^28 at most",
            ));
        } else if count / (side * side) > 1 << 12 || growth > 65536.0 {
            return Err(Error::input("a cell may start with 4096 agents, and grow by 65,536, at most"));
        }
        let hill = |cell: usize| {
            let [x, y] = [cell % side, cell / side].map(|place| TAU * place as f64 / side as f64);
            (growth * (1.0 + 0.6 * x.sin() * y.cos() + 0.4 * (2.0 * x + y).cos())).round() as i32
        };
        let growth = Vec::from_iter((0..side * side).map(hill));
        let food = Vec::from_iter(growth.iter().map(|growth| STEPS_TO_RIPEN * growth));
        let agents = Vec::from_iter((0..count).map(|agent| {
            let below = |part: usize, end: i32| (random.bits(1 + 5 * agent + part) % end as u64) as i32;
            let width = side as i32 * CELL;
            [below(0, width), below(1, width), 1 + below(2, 500), below(3, 200), 8 + below(4, CELL - 7), 0]
        }));
        let state = Self { side, room, seed: random.bits(0), growth, food, agents, step: 0, grown: 0, burned: 0 };
        Ok(Self { grown: state.stock().iter().sum(), ..state })
    }

    /// The food on the ground, and the energy in the agents.
    pub fn stock(&self) -> [u64; 2] {
        [
            self.food.iter().map(|&food| food as u64).sum(),
            self.agents.iter().map(|&[_, _, energy, ..]| energy as u64).sum(),
        ]
    }

    /// All that has grown is on the ground, in an agent, or burned.
    pub fn check_the_books(&self) -> Result<()> {
        let ([food, energy], Self { grown, burned, step, .. }) = (self.stock(), self);
        if u128::from(food) + u128::from(energy) + u128::from(*burned) == u128::from(*grown) {
            return Ok(());
        }
        Err(Error::failure(format!(
            "after step {step}, {grown} has grown, but {food} lies, {energy} is held and {burned} was burned"
        )))
    }

    pub fn check_against(&self, cpus: &Self) -> Result<()> {
        let census = |state: &Self| vec![state.agents.len() as u64, state.step, state.grown, state.burned];
        Expected::exact(census(cpus)).check("the census (agents, step, grown, burned)", &[4], &census(self))?;
        Expected::exact(cpus.agents.concat()).check("agents", &[self.agents.len(), 6], self.agents.as_flattened())?;
        Expected::exact(cpus.food.clone()).check("food", &[self.side; 2], &self.food).map(drop)
    }
}

#[test]
fn food_from_nowhere_is_noticed() {
    let mut state = State::new([5, 9], 3, 2.0, Random::new(0, "")).unwrap();
    assert!(state.check_the_books().is_ok());
    state.food[4] += 1;
    assert!(state.check_the_books().is_err());
}
