//! Many agents in one environment, and the launches that run their lives.

use cuda_kernels::{Array, Gpu, fill};
use cudarc::driver::DeviceRepr;
use cudarc::driver::sys::CUdevice_attribute::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN as MOST_SHARED;
use lesson::{Kernel, Result, Rung, grid, launch, rung};
use reinforcement::{Rules, Table};

/// `Rule` in `agent.cuh`.
#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Rule {
    QLearning,
    Sarsa,
    ExpectedSarsa,
    DoubleQ,
}

/// Where the values are kept.
#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Keeping {
    #[value(skip)]
    Global,
    #[value(skip)]
    Shared,
    #[value(skip)]
    Sparse,
    Racing,
    CompareAndSwap,
}

/// How the agents learn.
#[derive(Clone)]
pub struct Plan {
    pub rule: Rule,
    /// Otherwise ε-greedy.
    pub is_boltzmann: bool,
    /// The rate of each episode, and its ε or temperature.
    pub schedule: Vec<[f32; 2]>,
    pub discount: f32,
    pub agents: usize,
    pub seed: u64,
}

impl Plan {
    /// Double Q-learning has two.
    pub fn tables(&self) -> usize {
        if self.rule == Rule::DoubleQ { 2 } else { 1 }
    }
}

/// `School` in `agent.cuh`.
#[repr(C)]
struct Argument {
    rules: Rules,
    arrays: [u64; 3],
    seed: u64,
    agents_and_episodes: [i32; 2],
    discount: f32,
}

// SAFETY: it is plain numbers.
unsafe impl DeviceRepr for Argument {}

pub struct School {
    plan: Plan,
    keeping: Keeping,
    rules: (Rules, Array<u32>),
    schedule: Array<f32>,
    /// Where each state's values start in a sparse table.
    first: Array<u32>,
    shared_bytes: usize,
    /// Episodes × agents.
    pub scores: Array<f32>,
    pub lengths: Array<i32>,
    /// Tables × states × actions × agents. For one table the last dimension has a value, and the bits of its count of updates.
    pub values: Array<f32>,
}

impl Keeping {
    pub fn rung(self, table: &Table, plan: &Plan) -> Rung {
        let rung = match self {
            Self::Global => rung!("1_global_tables.cu"),
            Self::Shared => rung!("2_shared_tables.cu"),
            Self::Sparse => rung!("3_sparse_tables.cu"),
            Self::Racing => rung!("4_racing.cu").needs(7, 0),
            Self::CompareAndSwap => rung!("5_compare_and_swap.cu").needs(7, 0).baseline(),
        };
        let rung = reinforcement::as_on_the_cpu(rung.headers(reinforcement::headers!("agent.cuh", "one_table.cuh")));
        rung.define("ACTIONS", table.finite.actions as i64)
            .define("RULE", plan.rule as i64)
            .define("BOLTZMANN", plan.is_boltzmann.into())
    }

    pub fn is_one_table(self) -> bool {
        matches!(self, Self::Racing | Self::CompareAndSwap)
    }

    /// For the tables of a warp's agents.
    fn shared_bytes(self, Table { finite, .. }: &Table, plan: &Plan) -> usize {
        let entries = match self {
            Self::Shared => finite.states * finite.actions,
            Self::Sparse => (0..finite.states).map(|state| finite.choices(state)).sum(),
            _ => 0,
        };
        32 * size_of::<f32>() * plan.tables() * entries
    }

    pub fn fits(self, gpu: &Gpu, table: &Table, plan: &Plan) -> Result<bool> {
        Ok(self.shared_bytes(table, plan) <= gpu.context().attribute(MOST_SHARED)? as usize)
    }
}

impl School {
    pub fn new(gpu: &Gpu, table: &Table, plan: &Plan, keeping: Keeping) -> Result<Self> {
        let (finite, records) = (&table.finite, [plan.schedule.len(), plan.agents]);
        let mut first = vec![0];
        (0..finite.states).for_each(|state| first.push(first[state] + finite.choices(state) as u32));
        Ok(Self {
            plan: plan.clone(),
            keeping,
            rules: table.upload(gpu)?,
            schedule: gpu.upload(plan.schedule.as_flattened(), [records[0], 2])?,
            first: gpu.upload(&first, [first.len()])?,
            shared_bytes: keeping.shared_bytes(table, plan),
            scores: gpu.zeros(records)?,
            lengths: gpu.zeros(records)?,
            values: gpu.zeros([
                plan.tables(),
                finite.states,
                finite.actions,
                if keeping.is_one_table() { 2 } else { plan.agents },
            ])?,
        })
    }

    /// Wipes what the last run left.
    pub fn reset(&mut self, gpu: &Gpu) -> Result<()> {
        fill(f32::NAN).run(gpu, &mut self.scores)?;
        fill(0).run(gpu, &mut self.lengths)?;
        Ok(fill(0.0).run(gpu, &mut self.values)?)
    }

    /// `kernel` is the rung of this keeping and plan.
    pub fn run(&mut self, gpu: &Gpu, kernel: &Kernel) -> Result<()> {
        let school = Argument {
            rules: self.rules.0,
            arrays: [self.schedule.address(), self.scores.address(), self.lengths.address()],
            seed: self.plan.seed,
            agents_and_episodes: grid::as_ints([self.plan.agents, self.plan.schedule.len()])?,
            discount: self.plan.discount,
        };
        let threads = if self.keeping == Keeping::Global { 128 } else { 32 };
        let config =
            grid::blocks_with_shared(kernel, self.plan.agents.div_ceil(threads), threads as u32, self.shared_bytes)?;
        // SAFETY: the arguments match the kernels', and all the arrays were made for this table and plan.
        unsafe {
            match self.keeping {
                Keeping::Sparse => launch!(gpu, *kernel, config, school, self.values.address(), self.first.address())?,
                _ => launch!(gpu, *kernel, config, school, self.values.address())?,
            }
        }
        Ok(())
    }
}
