//! A world on the device, and the launches of a step.

use cuda_kernels::{Array, Gpu, fill, scan, sort_pairs};
use cudarc::driver::DeviceRepr;
use lesson::{Kernel, Result, Rung, SourceFile, grid, launch, rung, source};

use crate::state::State;

const HEADERS: [SourceFile; 3] = [source!("world.cuh"), source!("life.cuh"), source!("cells.cuh")];

/// How agents find their neighbours.
#[derive(Clone, Copy, PartialEq)]
pub enum Search {
    AllPairs,
    RadixSort,
    CountingSort,
}

impl Search {
    pub fn rung(self) -> Rung {
        let rung = match self {
            Self::AllPairs => rung!("1_all_pairs.cu"),
            Self::RadixSort => rung!("2_radix_sort.cu").baseline(),
            Self::CountingSort => rung!("3_counting_sort.cu"),
        };
        rung.headers(&HEADERS)
    }
}

/// `World` in `world.cuh`.
#[repr(C)]
struct Argument {
    arrays: [u64; 9],
    seed: u64,
    side_and_room: [i32; 2],
}

// SAFETY: it is plain numbers.
unsafe impl DeviceRepr for Argument {}

pub struct World {
    search: Search,
    file: Kernel,
    side: usize,
    seed: u64,
    census: Array<u64>,
    /// This step's, and room for the next one's.
    agents: [Array<i32>; 2],
    pushes: Array<i32>,
    growth: Array<i32>,
    food: Array<i32>,
    claims: Array<u64>,
    fates: Array<u32>,
    places: Array<u32>,
    /// The agents in the order of their cells, and where each cell's start.
    spots: Array<i32>,
    names: Array<i32>,
    starts: Array<u32>,
    /// What the sorts work with.
    tickets: Array<i32>,
    counts: Array<u32>,
    cells: [Array<u32>; 2],
}

impl World {
    pub fn bytes(side: f64, room: f64) -> f64 {
        24.0 * side * side + 120.0 * room
    }

    /// `file` is the search's rung.
    pub fn new(gpu: &Gpu, state: &State, search: Search, file: &Kernel) -> Result<Self> {
        let (room, cells) = (state.room, state.food.len());
        let mut world = Self {
            search,
            file: file.clone(),
            side: state.side,
            seed: state.seed,
            census: gpu.zeros([4])?,
            agents: [gpu.zeros([room, 6])?, gpu.zeros([room, 6])?],
            pushes: gpu.zeros([room, 2])?,
            growth: gpu.upload(&state.growth, [cells])?,
            food: gpu.zeros([cells])?,
            claims: gpu.zeros([cells])?,
            fates: gpu.zeros([2 * room])?,
            places: gpu.zeros([2 * room])?,
            spots: gpu.zeros([room, 2])?,
            names: gpu.zeros([room])?,
            starts: gpu.zeros([cells + 1])?,
            tickets: gpu.zeros([room])?,
            counts: gpu.zeros([cells + 1])?,
            cells: [gpu.zeros([room])?, gpu.zeros([room])?],
        };
        world.go_back_to(gpu, state).map(|()| world)
    }

    /// `state` is of the world that this was made from.
    pub fn go_back_to(&mut self, gpu: &Gpu, state: &State) -> Result<()> {
        gpu.write(&[state.agents.len() as u64, state.step, state.grown, state.burned], &mut self.census)?;
        gpu.write(state.agents.as_flattened(), self.agents[0].view_mut().slice(0, 0..state.agents.len())?)?;
        Ok(gpu.write(&state.food, &mut self.food)?)
    }

    /// Brings such a state up to date.
    pub fn download(&self, gpu: &Gpu, state: &mut State) -> Result<()> {
        let census = gpu.download(&self.census)?;
        let agents = gpu.download(self.agents[0].view().slice(0, 0..state.room.min(census[0] as usize))?)?;
        (state.step, state.grown, state.burned) = (census[1], census[2], census[3]);
        (state.agents, state.food) = (agents.as_chunks().0.to_vec(), gpu.download(&self.food)?);
        Ok(())
    }

    /// Queues a step.
    pub fn step(&mut self, gpu: &Gpu) -> Result<()> {
        let [agents, next, pushes, growth, food] =
            [&self.agents[0], &self.agents[1], &self.pushes, &self.growth, &self.food].map(Array::address);
        let (census, claims, room) = (self.census.address(), self.claims.address(), self.names.len());
        let arrays = [census, agents, next, pushes, growth, food, claims, self.fates.address(), self.places.address()];
        let world = Argument { arrays, seed: self.seed, side_and_room: grid::as_ints([self.side, room])? };
        let (file, each_agent, each_cell) =
            (&self.file, grid::thread_for_each(room)?, grid::thread_for_each(self.starts.len())?);
        let [spots, names, tickets, starts] =
            [self.spots.address(), self.names.address(), self.tickets.address(), self.starts.address()];

        // SAFETY: the arguments match the kernels'. The arrays were made for this side and room, which the census never passes.
        unsafe {
            match self.search {
                Search::AllPairs => launch!(gpu, *file, each_agent, world)?,
                Search::RadixSort => {
                    let [cells, sorted] = &mut self.cells;
                    launch!(gpu, *file, each_agent, world, cells.address(), tickets)?;
                    sort_pairs(&*cells, &self.tickets).run(gpu, &mut *sorted, &mut self.names)?;
                    launch!(gpu, file.function("gather")?, each_agent, world, names, spots)?;
                    launch!(gpu, file.function("find_starts")?, each_cell, world, sorted.address(), starts)?;
                }
                Search::CountingSort => {
                    fill(0).run(gpu, &mut self.counts)?;
                    launch!(gpu, *file, each_agent, world, self.counts.address(), tickets)?;
                    scan(&self.counts).exclusive().run(gpu, &mut self.starts)?;
                    launch!(gpu, file.function("scatter")?, each_agent, world, starts, tickets, spots, names)?;
                }
            }
            if self.search != Search::AllPairs {
                launch!(gpu, file.function("sense")?, each_agent, world, spots, names, starts)?;
            }
            launch!(gpu, file.function("move")?, each_agent, world)?;
            launch!(gpu, file.function("eat")?, each_agent, world)?;
            scan(&self.fates).run(gpu, &mut self.places)?;
            launch!(gpu, file.function("pass_on")?, each_agent, world)?;
            launch!(gpu, file.function("regrow")?, each_cell, world)?;
        }
        self.agents.swap(0, 1);
        Ok(())
    }
}
