//! The rules of the environments that have few enough states to list.

use std::path::PathBuf;

use application::files;
use lesson::{Error, Random, Result};

use crate::maze::Maze;

const LAKE: &str = "SFFF\nFHFH\nFFFH\nHFFG";
const LARGE_LAKE: &str = "SFFFFFFF\nFFFFFFFF\nFFFHFFFF\nFFFFFHFF\nFFFHFFFF\nFHHFFFHF\nFHFFHFHF\nFFFHFFFG";
const CLIFF: &str = "............\n............\n............\nSCCCCCCCCCCG";
const MAZE: &str = ".......#G\n..#....#.\nS.#....#.\n..#......\n.....#...\n.........";
/// Any move from A or B jumps to a or b.
const GRIDWORLD: &[u8] = b".A.B.........b.......a...";

/// `Outcome` in `rules.cuh`.
#[repr(C, align(16))]
#[derive(Clone, Copy, Default)]
pub struct Outcome {
    /// Where a step leads.
    pub state: i32,
    /// The actions that are allowed there. With none, the episode has terminated.
    pub choices: i32,
    /// The mean of what the step earns.
    pub reward: f32,
    /// Of the noise on that.
    pub deviation: f32,
}

#[derive(Clone)]
enum Kind {
    /// The goal earns 1.
    Lake(Maze),
    /// Each step costs 1, and the cliff 100.
    Race(Maze),
    /// A earns 10 and B 5, and walking into the edge costs 1.
    Jumps(Maze),
    /// To the left or the right at random, until either end. The right one earns 1.
    Walk { left: f32 },
    /// From state 0, action 1 ends at once. Action 0 leads to ten actions that all earn −0.1, give or take 1.
    Bias,
}

/// A Markov decision process whose states and actions are numbered.
#[derive(Clone)]
pub struct Finite {
    kind: Kind,
    /// Walls and terminal states among them.
    pub states: usize,
    /// The most that any state allows.
    pub actions: usize,
    /// The outcomes of each action, which are equally likely.
    pub branches: usize,
    /// Where each episode starts.
    pub start: usize,
    /// An episode is truncated after so many steps.
    pub limit: usize,
    /// The one that suits it.
    pub discount: f32,
}

/// The options that give a maze of the user's own.
#[derive(clap::Args)]
#[command(about = None, long_about = None)]
pub struct OwnMaze {
    /// A maze of your own, as text: # wall, . floor, S start, G goal, H hole, C cliff
    #[arg(long, value_name = "FILE", conflicts_with = "environment")]
    pub maze: Option<PathBuf>,
    /// In that maze, a move goes to either side as often as ahead
    #[arg(long, requires = "maze")]
    slippery: bool,
}

impl OwnMaze {
    /// That maze, or else the environment of this name if it is a finite one.
    pub fn or_named(&self, name: &str) -> Result<Option<Finite>> {
        self.maze.as_deref().map_or_else(|| Finite::named(name), |path| Finite::read(path, self.slippery).map(Some))
    }
}

impl Finite {
    /// The names of those on a grid.
    pub const GRIDS: [&str; 5] = ["gridworld", "maze", "cliff", "frozen-lake", "frozen-lake-8x8"];

    /// One of [`GRIDS`](Self::GRIDS), or `bias`.
    pub fn named(name: &str) -> Result<Option<Self>> {
        let parsed = |text: &str, is_slippery: bool| Maze::parse(text).map(|maze| Self::of(maze, is_slippery));
        Ok(Some(match name {
            "gridworld" => {
                let kind = Kind::Jumps(Maze { columns: 5, cells: GRIDWORLD.into(), start: 12 });
                Self { kind, states: 25, actions: 4, branches: 1, start: 12, limit: 100, discount: 0.9 }
            }
            "maze" => parsed(MAZE, false)?,
            "cliff" => parsed(CLIFF, false)?,
            "frozen-lake" => Self { limit: 100, ..parsed(LAKE, true)? },
            "frozen-lake-8x8" => Self { limit: 200, ..parsed(LARGE_LAKE, true)? },
            "bias" => Self { kind: Kind::Bias, states: 3, actions: 10, branches: 1, start: 0, limit: 2, discount: 1.0 },
            _ => return Ok(None),
        }))
    }

    /// A user's maze.
    pub fn read(path: &std::path::Path, is_slippery: bool) -> Result<Self> {
        let maze = Maze::parse(&files::read_text(path)?).map_err(|cause| cause.about(path.display()))?;
        Ok(Self::of(maze, is_slippery))
    }

    /// A slippery square with a goal in its corner. One cell in 64 is a hole, but none on the edge.
    pub fn large_lake(side: usize, random: Random) -> Result<Self> {
        if !(2..=5792).contains(&side) {
            return Err(Error::input("a lake has 2 to 5792 cells along a side"));
        }
        let is_inside = |cell: usize| [cell / side, cell % side].iter().all(|&at| at > 0 && at + 1 < side);
        let is_hole = |cell: usize| is_inside(cell) && random.bits(cell).is_multiple_of(64);
        let mut cells = lesson::parallel::map(side * side, |cell| if is_hole(cell) { b'H' } else { b'.' });
        cells[side * side - 1] = b'G';
        Ok(Self::of(Maze::new(side, cells)?, true))
    }

    /// A random walk from the middle of this many states, with one more at each end. The left end earns `left`.
    pub fn walk(inner: usize, left: f32) -> Self {
        let (kind, start, limit) = (Kind::Walk { left }, inner.div_ceil(2), i32::MAX as usize);
        Self { kind, states: inner + 2, actions: 1, branches: 2, start, limit, discount: 1.0 }
    }

    /// With holes it is scored as FrozenLake is. If steps cost anything there, a hole would be the best way out.
    fn of(maze: Maze, is_slippery: bool) -> Self {
        let (states, start, branches) = (maze.cells.len(), maze.start, if is_slippery { 3 } else { 1 });
        let (kind, discount) =
            if maze.cells.contains(&b'H') { (Kind::Lake(maze), 0.99) } else { (Kind::Race(maze), 1.0) };
        Self { kind, states, actions: 4, branches, start, limit: 20 * states, discount }
    }

    fn maze(&self) -> Option<&Maze> {
        match &self.kind {
            Kind::Lake(maze) | Kind::Race(maze) | Kind::Jumps(maze) => Some(maze),
            _ => None,
        }
    }

    /// The rows and columns of its grid, or one row of all the states.
    pub fn shape(&self) -> [usize; 2] {
        self.maze().map_or([1, self.states], |maze| [self.states / maze.columns, maze.columns])
    }

    /// Whether only the goal earns anything.
    pub(crate) fn is_lake(&self) -> bool {
        matches!(self.kind, Kind::Lake(_))
    }

    /// Whether an episode can terminate at all.
    pub fn has_an_end(&self) -> bool {
        !matches!(self.kind, Kind::Jumps(_))
    }

    /// The actions that a state allows, which are the first so many.
    pub fn choices(&self, state: usize) -> usize {
        match &self.kind {
            Kind::Lake(maze) | Kind::Race(maze) | Kind::Jumps(maze) => 4 * usize::from(maze.is_floor(state)),
            Kind::Walk { .. } => usize::from(state != 0 && state + 1 != self.states),
            Kind::Bias => [2, 10, 0][state],
        }
    }

    /// Left, down, right or up. Gymnasium's cliff numbers its actions the other way round.
    fn way(&self, action: usize) -> usize {
        if matches!(self.kind, Kind::Race(_)) { 3 - action % 4 } else { action % 4 }
    }

    /// What an allowed action may lead to.
    pub fn outcome(&self, state: usize, action: usize, branch: usize) -> Outcome {
        let moved = |maze: &Maze| maze.neighbour(state, self.way(action + branch + 4 - self.branches / 2));
        let (next, reward) = match &self.kind {
            Kind::Lake(maze) | Kind::Race(maze) => match (moved(maze), &self.kind) {
                (next, Kind::Race(_)) if maze.cells[next] == b'C' => (self.start, -100.0),
                (next, Kind::Race(_)) => (next, -1.0),
                (next, _) if maze.cells[next] == b'C' => (self.start, 0.0),
                (next, _) => (next, f32::from(maze.cells[next] == b'G')),
            },
            Kind::Jumps(maze) => match maze.cells[state] {
                b'A' => (21, 10.0),
                b'B' => (13, 5.0),
                _ => (moved(maze), if moved(maze) == state { -1.0 } else { 0.0 }),
            },
            Kind::Walk { left } if branch == 0 => (state - 1, if state == 1 { *left } else { 0.0 }),
            Kind::Walk { .. } => (state + 1, f32::from(state + 2 == self.states)),
            Kind::Bias if state == 0 => (1 + action, 0.0),
            Kind::Bias => (2, -0.1),
        };
        let deviation = f32::from(matches!(self.kind, Kind::Bias) && state == 1);
        Outcome { state: next as i32, choices: self.choices(next) as i32, reward, deviation }
    }

    /// The letter of a grid's cell.
    pub(crate) fn cell(&self, state: usize) -> u8 {
        self.maze().map_or(b'.', |maze| maze.cells[state])
    }

    /// A policy as lines of arrows, if it is on a grid that fits a terminal.
    pub fn draw(&self, action_in: impl Fn(usize) -> usize) -> Option<String> {
        let maze = self.maze().filter(|_| self.shape().iter().all(|&side| side <= 100))?;
        let letter = |cell: usize| match maze.cells[cell] {
            b'.' | b'S' | b'a' | b'b' => ['←', '↓', '→', '↑'][self.way(action_in(cell))],
            other => other.into(),
        };
        let after = |cell: usize| if (cell + 1).is_multiple_of(maze.columns) { '\n' } else { ' ' };
        Some((0..self.states).flat_map(|cell| [letter(cell), after(cell)]).collect())
    }
}
