//! The ring all-reduce, written by hand. Each rank sends only to the next, and receives only from the previous.
//!
//! The array is cut into a chunk for each rank. In the first N - 1 steps, the reduce-scatter, every chunk goes round
//! the ring and each rank adds its part. In the other N - 1, the all-gather, the finished chunks go round again and are
//! copied. A sum is made once, so all ranks get the same bits.

use std::io::{self, Read, Write};
use std::ops::Range;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::thread;

use cuda_kernels::{Array, Gpu};
use cuda_kernels_runtime::{Kernel, Program, SourceFile, grid};
use cudarc::driver::{CudaStream, PushKernelArg, result};
use lesson::{Error, Result};

use crate::World;
use crate::all_reduce::Bucket;
use crate::rendezvous::RingLinks;
use crate::tree::Watch;

/// The kernel that adds.
pub const ADD_CHUNK: Program = Program::new(SourceFile::new("add_chunk.cu", include_str!("add_chunk.cu")));
/// A longer array goes round in several parts, which bounds the buffers at 4 MiB.
const LONGEST_CHUNK: usize = 1 << 20;
const THREADS: u32 = 256;

/// What one rank does in one step.
pub struct Step {
    /// The elements that go to the next rank.
    pub sent: Range<usize>,
    /// Those that come from the previous one.
    pub received: Range<usize>,
    /// Whether these are added to its own, or replace them.
    pub adds: bool,
}

/// One rank's steps, for an array of `len` elements. What it receives in one step, it sends in the next.
pub fn steps(rank: usize, ranks: usize, len: usize) -> impl Iterator<Item = Step> {
    let chunk = move |step: usize| {
        let index = (rank + 2 * ranks - step) % ranks;
        index * len / ranks..(index + 1) * len / ranks
    };
    (0..2 * (ranks - 1)).map(move |step| Step { sent: chunk(step), received: chunk(step + 1), adds: step < ranks - 1 })
}

/// Sockets block, so the ring runs on a thread of its own, while the caller goes on queuing the backward pass.
pub(crate) struct Ring {
    buckets: Sender<Bucket>,
    outcomes: Receiver<Result<()>>,
    under_way: usize,
}

impl Ring {
    pub fn new(world: &World, links: RingLinks, stream: &Arc<CudaStream>) -> Result<Self> {
        let gpu = Gpu::on_stream(stream)?.fetching_compiler();
        let (add_chunk, arrived) = (gpu.load(&ADD_CHUNK)?, gpu.zeros([LONGEST_CHUNK])?);
        let (rank, ranks, watch) = (world.rank(), world.size(), world.tree.watch.clone());
        let worker = Worker { rank, ranks, links, watch, stream: stream.clone(), add_chunk, arrived };
        let ((buckets, queue), (report, outcomes)) = (channel(), channel());
        let work = move || {
            // After a failure this rank is out of step, so it takes no more.
            let _ = queue.iter().try_for_each(|bucket| {
                let outcome = worker.sum(&bucket);
                let _ = report.send(outcome.clone());
                outcome
            });
        };
        thread::Builder::new()
            .spawn(work)
            .map_err(|cause| Error::failure(format!("cannot start the ring: {cause}")))?;
        Ok(Self { buckets, outcomes, under_way: 0 })
    }

    pub fn start(&mut self, bucket: Bucket) {
        self.under_way += 1;
        // If the thread has failed, `wait` says why.
        let _ = self.buckets.send(bucket);
    }

    /// Waits until the last step of every bucket is queued on the stream.
    pub fn wait(&mut self) -> Result<()> {
        let stopped = |_| Err(Error::failure("the ring has stopped after an earlier error"));
        (0..std::mem::take(&mut self.under_way)).try_for_each(|_| self.outcomes.recv().unwrap_or_else(stopped))
    }
}

struct Worker {
    rank: usize,
    ranks: usize,
    links: RingLinks,
    watch: Arc<Watch>,
    stream: Arc<CudaStream>,
    add_chunk: Kernel,
    arrived: Array<f32>,
}

impl Worker {
    fn sum(&self, bucket: &Bucket) -> Result<()> {
        self.stream.wait(&bucket.ready)?;
        let (own, mut theirs) = ((bucket.len as u64).to_le_bytes(), [0; 8]);
        self.exchange(&own, &mut theirs);
        if theirs != own {
            let (len, theirs) = (bucket.len, u64::from_le_bytes(theirs));
            return Err(Error::failure(format!("the ranks are out of step: they sum {len} and {theirs} values")));
        }
        let (mut outgoing, mut incoming) = (Vec::new(), Vec::new());
        for first in (0..bucket.len).step_by(self.ranks * LONGEST_CHUNK) {
            let address = |chunk: &Range<usize>| bucket.address + ((first + chunk.start) * size_of::<f32>()) as u64;
            let len = (bucket.len - first).min(self.ranks * LONGEST_CHUNK);
            for Step { sent, received, adds } in steps(self.rank, self.ranks, len) {
                outgoing.resize(sent.len() * size_of::<f32>(), 0);
                incoming.resize(received.len() * size_of::<f32>(), 0);
                // SAFETY: both chunks lie in the bucket, and neither is longer than `arrived`.
                unsafe { self.step(address(&sent), &mut outgoing, address(&received), &mut incoming, adds) }?;
            }
        }
        Ok(())
    }

    /// Device to host, host to host, host to device.
    ///
    /// # Safety
    /// Each address must have as many bytes as its buffer, and `incoming` must fit in `arrived`.
    unsafe fn step(&self, from: u64, outgoing: &mut [u8], to: u64, incoming: &mut [u8], adds: bool) -> Result<()> {
        let (stream, arrived) = (self.stream.cu_stream(), self.arrived.address());
        if !outgoing.is_empty() {
            // SAFETY: the caller vouches for the address, and the copy is waited for.
            unsafe { result::memcpy_dtoh_async(outgoing, from, stream) }?;
            self.stream.synchronize()?;
        }
        self.exchange(outgoing, incoming);
        if incoming.is_empty() {
            return Ok(());
        }
        // SAFETY: likewise. A copy from pageable memory has read its source by the time the call returns.
        unsafe { result::memcpy_htod_async(if adds { arrived } else { to }, incoming, stream) }?;
        if adds {
            let n = (incoming.len() / size_of::<f32>()) as u32;
            let config = grid::blocks(n.div_ceil(THREADS) as usize, THREADS)?;
            // SAFETY: the arguments match the kernel's, and both arrays have n floats.
            unsafe { self.stream.launch_builder(&self.add_chunk).arg(&to).arg(&arrived).arg(&n).launch(config) }?;
        }
        Ok(())
    }

    /// Both at once: if every rank sent first, all would wait for room in a socket that nobody reads.
    fn exchange(&self, outgoing: &[u8], incoming: &mut [u8]) {
        let insist = |outcome: io::Result<()>, offset: usize| {
            let neighbour = (self.rank + offset) % self.ranks;
            outcome.unwrap_or_else(|cause| self.watch.lose_contact(&format!("it lost rank {neighbour}: {cause}")));
        };
        thread::scope(|scope| {
            scope.spawn(|| insist((&self.links.next).write_all(outgoing), 1));
            insist((&self.links.previous).read_exact(incoming), self.ranks - 1);
        });
    }
}
