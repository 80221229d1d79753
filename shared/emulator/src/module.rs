//! Loaded PTX, and its kernels.

use std::collections::HashMap;
use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use crate::Allocation;
use crate::program::{Entry, Program};

/// Loaded PTX. Clones share it.
#[derive(Clone)]
pub struct Module {
    pub(crate) program: Arc<Program>,
    pub(crate) variables: Arc<HashMap<String, Allocation>>,
    /// The addresses of all its variables, those whose names clash included.
    pub(crate) allocations: Arc<[u64]>,
}

impl Module {
    /// The kernel of this name.
    pub fn kernel(&self, name: &str) -> Option<Kernel> {
        self.kernels().into_iter().find(|kernel| kernel.info().name == name)
    }

    /// All its kernels.
    pub fn kernels(&self) -> Vec<Kernel> {
        (0..self.program.functions.len()).filter_map(|function| Kernel::at(&self.program, function)).collect()
    }

    /// A `__device__`, `__constant__` or `__managed__` variable, which the device's `read` and `write` reach.
    pub fn variable(&self, name: &str) -> Option<Allocation> {
        self.variables.get(name).copied()
    }
}

impl fmt::Debug for Module {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Module").field("kernels", &self.kernels()).field("variables", &self.variables).finish()
    }
}

/// A kernel of a loaded module.
#[derive(Clone)]
pub struct Kernel {
    pub(crate) program: Arc<Program>,
    pub(crate) function: usize,
    pub(crate) entry: Arc<Entry>,
}

impl Kernel {
    pub(crate) fn at(program: &Arc<Program>, function: usize) -> Option<Self> {
        let entry = program.functions.get(function)?.kernel.clone()?;
        Some(Self { program: program.clone(), function, entry })
    }

    pub(crate) fn argument_bytes(&self) -> usize {
        self.info().parameters.last().map_or(0, |last| last.end)
    }

    /// What it takes and needs.
    pub fn info(&self) -> &KernelInfo {
        &self.entry.info
    }
}

impl fmt::Debug for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.info().fmt(f)
    }
}

/// What a kernel takes and needs.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct KernelInfo {
    /// Its name in the PTX.
    pub name: String,
    /// Where each parameter lies in the packed arguments.
    pub parameters: Vec<Range<usize>>,
    /// Shared memory for each block, without `extern __shared__` arrays.
    pub static_shared_bytes: usize,
    /// Local memory for each thread.
    pub local_bytes: usize,
    /// The constant memory of its module.
    pub constant_bytes: usize,
    /// An estimate from the values that are live at once, capped by launch bounds. Only ptxas knows the real number.
    pub registers: u32,
    /// From `.maxntid`, which `__launch_bounds__` becomes.
    pub max_threads: Option<u32>,
    /// From `.reqntid`.
    pub required_block: Option<[u32; 3]>,
    /// From `.reqnctapercluster`, which `__cluster_dims__` becomes.
    pub required_cluster: Option<[u32; 3]>,
    /// From `.explicitcluster`: it must be launched with clusters.
    pub needs_cluster: bool,
    /// From `.maxclusterrank`.
    pub max_cluster_blocks: Option<u32>,
    /// The number in `.target`, such as 80.
    pub target: u32,
}
