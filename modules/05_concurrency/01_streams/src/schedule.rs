//! Three ways to queue the same work: copy in, compute, copy out.

use std::ops::Range;
use std::sync::Arc;

use cudarc::driver::{CudaSlice, CudaStream, PushKernelArg};
use lesson::{Kernel, Result, grid};

use crate::timeline::{Activity, Timeline};

pub const MULTIPLIER: u32 = 1_664_525;
pub const INCREMENT: u32 = 1_013_904_223;

/// More chunks shorten the start and the end, when not all three stages have work. Each costs a few calls.
const CHUNKS: usize = 16;
const THREADS: usize = 256;

pub struct Job {
    /// The stream that the caller waits on.
    main: Arc<CudaStream>,
    streams: [Arc<CudaStream>; 3],
    kernel: Kernel,
    states: CudaSlice<u32>,
    rounds: usize,
    pub timeline: Option<Timeline>,
}

impl Job {
    pub fn new(main: Arc<CudaStream>, kernel: Kernel, n: usize, rounds: usize) -> Result<Self> {
        let stream = || main.context().new_stream();
        let (streams, states) = ([stream()?, stream()?, stream()?], main.alloc_zeros(n)?);
        Ok(Self { main, streams, kernel, states, rounds, timeline: None })
    }

    /// Wipes the last run's result off the device.
    pub fn clear(&mut self) -> Result<()> {
        Ok(self.main.memset_zeros(&mut self.states)?)
    }

    /// One stream runs its work in order, so two of the GPU's three engines are always idle.
    pub fn serial(&mut self, x: &[u32], y: &mut [u32]) -> Result<()> {
        let (stream, all) = (self.main.clone(), 0..x.len());
        self.copy_in(&stream, x, all.clone())?;
        self.compute(&stream, all.clone())?;
        self.copy_out(&stream, y, all)
    }

    /// The chunks take turns on three streams. Each chunk's stages stay in order, since they share a stream.
    pub fn overlapped(&mut self, x: &[u32], y: &mut [u32]) -> Result<()> {
        let streams = self.fork()?;
        for (chunk, stream) in chunks(x.len()).zip(streams.iter().cycle()) {
            self.copy_in(stream, x, chunk.clone())?;
            self.compute(stream, chunk.clone())?;
            self.copy_out(stream, y, chunk)?;
        }
        self.join()
    }

    /// Each stage has a stream of its own, and events hand a chunk from one to the next.
    pub fn pipelined(&mut self, x: &[u32], y: &mut [u32]) -> Result<()> {
        let [incoming, computing, outgoing] = self.fork()?;
        for chunk in chunks(x.len()) {
            self.copy_in(&incoming, x, chunk.clone())?;
            let arrived = incoming.record_event(None)?;

            // `wait` holds up the stream, not this thread.
            computing.wait(&arrived)?;
            self.compute(&computing, chunk.clone())?;
            let computed = computing.record_event(None)?;

            outgoing.wait(&computed)?;
            self.copy_out(&outgoing, y, chunk)?;
        }
        self.join()
    }

    /// Makes the other streams start after what is already on the main one.
    fn fork(&self) -> Result<[Arc<CudaStream>; 3]> {
        self.streams.iter().try_for_each(|stream| stream.join(&self.main))?;
        Ok(self.streams.clone())
    }

    /// Makes the main stream wait for the others.
    fn join(&self) -> Result<()> {
        Ok(self.streams.iter().try_for_each(|stream| self.main.join(stream))?)
    }

    fn copy_in(&mut self, stream: &Arc<CudaStream>, x: &[u32], chunk: Range<usize>) -> Result<()> {
        Timeline::mark(&mut self.timeline, stream, Activity::CopyIn, || {
            stream.memcpy_htod(&x[chunk.clone()], &mut self.states.slice_mut(chunk))
        })
    }

    fn compute(&mut self, stream: &Arc<CudaStream>, chunk: Range<usize>) -> Result<()> {
        let (n, mut states) = (chunk.len(), self.states.slice_mut(chunk));
        let config = grid::blocks(n.div_ceil(THREADS), THREADS as u32)?;
        Timeline::mark(&mut self.timeline, stream, Activity::Compute, || {
            let mut launch = stream.launch_builder(&self.kernel);
            launch.arg(&mut states).arg(&n).arg(&self.rounds).arg(&MULTIPLIER).arg(&INCREMENT);
            // SAFETY: the arguments match the kernel's, and the view holds n elements.
            unsafe { launch.launch(config) }.map(drop)
        })
    }

    /// Into pinned memory this returns before the copy is done: `y` must not be read until the stream has finished.
    fn copy_out(&mut self, stream: &Arc<CudaStream>, y: &mut [u32], chunk: Range<usize>) -> Result<()> {
        Timeline::mark(&mut self.timeline, stream, Activity::CopyOut, || {
            stream.memcpy_dtoh(&self.states.slice(chunk.clone()), &mut y[chunk])
        })
    }
}

fn chunks(n: usize) -> impl Iterator<Item = Range<usize>> {
    let length = n.div_ceil(CHUNKS);
    (0..n).step_by(length).map(move |start| start..n.min(start + length))
}
