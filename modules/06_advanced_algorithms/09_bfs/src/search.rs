//! Drives a search on the device, with a launch for each level or one for them all.

use std::sync::Arc;

use cudarc::driver::{CudaFunction, CudaSlice, CudaStream, DevicePtr, DevicePtrMut, DeviceRepr, PushKernelArg};
use lesson::{Error, Result, grid};

use crate::graph::{Adjacency, UNSEEN};

const THREADS: usize = 256;
/// Pulling pays once the frontier's edges are this share of those not yet followed (Beamer, Asanović and Patterson)...
const PULL_AT_ONE_IN: usize = 14;
/// ...unless they are so few that a thread for each vertex of the graph costs more.
const VERTICES_PER_EDGE: usize = 4;

/// What a rung launches a thread for.
#[derive(Clone, Copy, PartialEq)]
pub enum Threads {
    Vertices,
    Edges,
    Frontier,
    /// The frontier's edges or all vertices, level by level.
    Either,
    /// As many as the device holds, which stay for all the levels.
    Resident,
}

/// These two are `Graph` and `Step` in search.cuh, with addresses for pointers.
#[repr(C)]
struct Graph {
    arrays: [u64; 5],
    vertices: u32,
    edges: u32,
}

#[repr(C)]
struct StepArgument {
    levels: u64,
    found: u64,
    frontier: u64,
    next: u64,
    frontier_size: u32,
    level: i32,
}

// SAFETY: it has the layout of the kernels' struct.
unsafe impl DeviceRepr for Graph {}
// SAFETY: likewise.
unsafe impl DeviceRepr for StepArgument {}

/// A graph on the device, and the memory that a search of it needs.
pub struct Search {
    stream: Arc<CudaStream>,
    graph: Graph,
    /// What `graph` points to.
    _arrays: Vec<CudaSlice<u32>>,
    /// This level's and the next's. `direction_optimizing` numbers the edges in their second halves.
    frontiers: [CudaSlice<u32>; 2],
    /// A `Found`, or the last rung's three `Turn`s.
    found: CudaSlice<u32>,
    unseen: CudaSlice<i32>,
    source: usize,
    source_degree: usize,
}

impl Search {
    pub fn new(stream: Arc<CudaStream>, out: &Adjacency, source: usize) -> Result<Self> {
        let (n, into) = (out.vertices(), out.reversed());
        // A graph may have no edges, and an allocation may not be empty.
        let upload = |array: &Vec<u32>| stream.clone_htod(if array.is_empty() { &[0][..] } else { &array[..] });
        let arrays = [&out.offsets, &out.heads, &into.offsets, &into.heads, &out.tails].map(upload);
        let arrays = arrays.into_iter().collect::<Result<Vec<_>, _>>()?;
        let addresses = std::array::from_fn(|i| arrays[i].device_ptr(&stream).0);
        let mut unseen = vec![UNSEEN; n];
        unseen[source] = 0;
        Ok(Self {
            graph: Graph { arrays: addresses, vertices: n as u32, edges: out.heads.len() as u32 },
            _arrays: arrays,
            frontiers: [stream.alloc_zeros(2 * n)?, stream.alloc_zeros(2 * n)?],
            found: stream.alloc_zeros(3 * 3)?,
            unseen: stream.clone_htod(&unseen)?,
            source,
            source_degree: out.neighbours(source).len(),
            stream,
        })
    }

    /// Fills `levels`. `pull` is the second kernel of a rung that has both directions.
    pub fn run(
        &mut self,
        threads: Threads,
        kernel: &CudaFunction,
        pull: Option<&CudaFunction>,
        levels: &mut CudaSlice<i32>,
    ) -> Result<()> {
        let (stream, vertices) = (&self.stream, self.graph.vertices as usize);
        stream.memcpy_dtod(&self.unseen, levels)?;
        stream.memcpy_htod(&[self.source as u32], &mut self.frontiers[0])?;
        stream.memset_zeros(&mut self.frontiers[0].slice_mut(vertices..=vertices))?;
        let (mut size, mut edges, mut edges_left) = (1, self.source_degree, self.graph.edges as usize);

        for level in 0..vertices {
            stream.memset_zeros(&mut self.found)?;
            let [frontier, next] = &mut self.frontiers;
            // All the work is on one stream, so these addresses need no further guard.
            let step = StepArgument {
                levels: levels.device_ptr_mut(stream).0,
                found: self.found.device_ptr_mut(stream).0,
                frontier: frontier.device_ptr(stream).0,
                next: next.device_ptr_mut(stream).0,
                frontier_size: size as u32,
                level: level as i32,
            };
            if threads == Threads::Resident {
                let (step, blocks) =
                    (StepArgument { next: step.frontier, ..step }, grid::multiprocessors(stream.context())?);
                let mut builder = stream.launch_builder(kernel);
                // SAFETY: the arguments match the kernel's, and its queue has room for every vertex.
                unsafe { builder.arg(&self.graph).arg(&step).launch_cooperative(grid::blocks(blocks, 1024)?) }?;
                return Ok(());
            }
            let pull = pull.filter(|_| edges * PULL_AT_ONE_IN > edges_left && edges * VERTICES_PER_EDGE > vertices);
            let frontier_edges = edges as u32;
            let mut builder = stream.launch_builder(pull.unwrap_or(kernel));
            builder.arg(&self.graph).arg(&step);
            let count = match threads {
                Threads::Edges => self.graph.edges as usize,
                Threads::Frontier => size,
                Threads::Either if pull.is_none() => {
                    builder.arg(&frontier_edges);
                    edges
                }
                _ => vertices,
            };
            // SAFETY: the arguments match the kernel's. The arrays outlive the launch, and a frontier has room for
            // every vertex.
            unsafe { builder.launch(grid::blocks(count.div_ceil(THREADS).max(1), THREADS as u32)?) }?;

            let found = stream.clone_dtoh(&self.found)?;
            self.frontiers.reverse();
            edges_left = edges_left.saturating_sub(edges);
            (size, edges) = (found[0] as usize, found[1] as usize);
            if size == 0 {
                return Ok(());
            }
        }
        Err(Error::failure(format!("the search does not end: it has more levels than the {vertices} vertices")))
    }
}
