//! The environments that are seen as observations. Their rules are in `kernels/`, and `games.cpp` runs those on the host.

use cuda_kernels::{Array, Gpu};
use lesson::{Error, Result, Rung};

use crate::finite::{Finite, OwnMaze};
use crate::luck::luck_of;
use crate::table::{Rules, Table};

unsafe extern "C" {
    fn game_reset(game: i32, rules: &Rules, words: *mut i32, luck: &[u32; 4]);
    fn game_step(game: i32, rules: &Rules, words: *mut i32, action: i32, luck: &[u32; 4], reward: &mut f32);
    fn game_observe(game: i32, words: *mut i32, count: i32, seen: *mut f64);
}

/// `GAME` in `episode.cuh`.
#[derive(Clone, Copy, PartialEq)]
enum Game {
    Walker = 1,
    CartPole,
    Breakout,
}

/// `Ending` in `episode.cuh`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    /// It has not ended.
    Going,
    /// There is nothing more to earn.
    Terminated,
    /// It reached the limit of steps, and its last state still has a value.
    Truncated,
}

/// The words of an `Episode` of `episode.cuh`: the game's, and then the steps, the ending and the score.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Episode(pub Vec<i32>);

impl Episode {
    /// The game's own words.
    pub fn game(&self) -> &[i32] {
        &self.0[..self.0.len() - 3]
    }

    /// The steps so far.
    pub fn steps(&mut self) -> &mut i32 {
        let at = self.0.len() - 3;
        &mut self.0[at]
    }

    /// Whether it is over, and how.
    pub fn ending(&self) -> Ending {
        match self.0[self.0.len() - 2] {
            0 => Ending::Going,
            1 => Ending::Terminated,
            _ => Ending::Truncated,
        }
    }

    /// The sum of its rewards so far.
    pub fn score(&self) -> f32 {
        f32::from_bits(self.0[self.0.len() - 1] as u32)
    }
}

/// A game, and how it is seen.
pub struct Environment {
    game: Game,
    /// The rules, if it is a finite one.
    pub table: Option<Table>,
    /// Every state allows all of them.
    pub actions: usize,
    /// The floats of an observation.
    pub observed: usize,
    /// The planes and the side of an observation that is a square picture.
    pub picture: Option<[usize; 2]>,
    /// An episode is truncated after so many steps.
    pub limit: usize,
}

impl Environment {
    /// A larger maze would need a network of millions of weights, and suits a table better.
    const MOST_STATES: usize = 4096;

    /// `cartpole`, `breakout`, or one of [`Finite::GRIDS`].
    pub fn named(name: &str) -> Result<Self> {
        let cart_pole = Self { game: Game::CartPole, table: None, actions: 2, observed: 4, picture: None, limit: 500 };
        match name {
            "cartpole" => Ok(cart_pole),
            "breakout" => {
                Ok(Self { game: Game::Breakout, actions: 3, observed: 300, picture: Some([3, 10]), ..cart_pole })
            }
            _ => Self::of(Finite::named(name)?.ok_or(Error::input(format!("no environment is called {name}")))?),
        }
    }

    /// The user's maze, or else the environment of this name.
    pub fn chosen(own: &OwnMaze, name: &str) -> Result<Self> {
        own.or_named(name)?.map_or_else(|| Self::named(name), Self::of)
    }

    fn of(finite: Finite) -> Result<Self> {
        let Finite { states, actions, limit, .. } = finite;
        if states > Self::MOST_STATES {
            return Err(Error::input(format!("the maze has {states} cells, and a network takes 4096; try q_learning")));
        }
        Ok(Self {
            game: Game::Walker,
            table: Some(Table::new(finite)?),
            actions,
            observed: states,
            picture: None,
            limit,
        })
    }

    /// A network learns rewards times this, which keeps its values near 1. A lake and Breakout pay seldom, and the others at
    /// almost every step.
    pub fn reward_scale(&self) -> f32 {
        if self.game == Game::Breakout || self.table.as_ref().is_some_and(|table| table.finite.is_lake()) {
            1.0
        } else {
            0.03
        }
    }

    /// The length of an [`Episode`].
    pub fn words(&self) -> usize {
        3 + [1, 4, 6][self.game as usize - 1]
    }

    /// Compiles a rung for this game.
    pub fn compiles(&self, rung: Rung) -> Rung {
        let rung = crate::as_on_the_cpu(rung).define("GAME", self.game as i64);
        rung.define("ACTIONS", self.actions as i64).define("OBSERVED", self.observed as i64)
    }

    fn on_host(&self) -> Rules {
        let mut rules = self.table.as_ref().map(Table::on_host).unwrap_or_default();
        rules.limit = self.limit as i32;
        rules
    }

    /// The kernels' argument, and any memory that it points to.
    pub fn upload(&self, gpu: &Gpu) -> Result<(Rules, Option<Array<u32>>)> {
        let (mut rules, table) = (self.on_host(), self.table.as_ref().map(|table| table.upload(gpu)).transpose()?);
        rules.outcomes = table.as_ref().map_or(0, |(on_device, _)| on_device.outcomes);
        Ok((rules, table.map(|(_, array)| array)))
    }

    /// A new episode.
    pub fn reset(&self, luck: [u32; 4]) -> Episode {
        let mut words = vec![0; self.words()];
        // SAFETY: there are as many words as this game's episode has.
        unsafe { game_reset(self.game as i32, &self.on_host(), words.as_mut_ptr(), &luck) };
        Episode(words)
    }

    /// So many new episodes. Their luck is of a purpose that no step has.
    pub fn starts(&self, count: usize, seed: u64) -> Vec<Episode> {
        (0..count).map(|number| self.reset(luck_of(seed, number, 0, u32::MAX))).collect()
    }

    /// Takes an action, and returns the reward.
    ///
    /// # Panics
    /// If the episode or the action is not one of this environment's.
    pub fn step(&self, episode: &mut Episode, action: usize, luck: [u32; 4]) -> f32 {
        let is_in_table = self.table.is_none() || (episode.0[0] as usize) < self.observed;
        assert!(episode.0.len() == self.words() && action < self.actions && is_in_table);
        let mut reward = 0.0;
        // SAFETY: the words are as many as this game has, and the state and the action have a place in its table.
        unsafe {
            game_step(self.game as i32, &self.on_host(), episode.0.as_mut_ptr(), action as i32, &luck, &mut reward)
        };
        reward
    }

    /// A row for each episode, of what an agent sees.
    ///
    /// # Panics
    /// If an episode is not one of this environment's.
    pub fn observe<'a>(&self, episodes: impl IntoIterator<Item = &'a Episode>) -> Vec<f64> {
        let mut rows = Vec::new();
        for episode in episodes {
            let (mut words, first) = (episode.0.clone(), rows.len());
            assert_eq!(words.len(), self.words());
            rows.resize(first + self.observed, 0.0);
            // SAFETY: the words are as many as this game has, and the row is as long as it is said to be.
            unsafe {
                game_observe(self.game as i32, words.as_mut_ptr(), self.observed as i32, rows[first..].as_mut_ptr())
            };
        }
        rows
    }
}
