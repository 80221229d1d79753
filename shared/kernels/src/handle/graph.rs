//! Captures calls once, and replays them with one launch.

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use cuda_kernels_runtime::Allocation;
use cudarc::driver::sys::{CUgraphInstantiate_flags, CUstreamCaptureMode, CUstreamCaptureStatus};
use cudarc::driver::{CudaContext, CudaGraph};

use super::Gpu;
use crate::{Error, Result};

/// A sequence of calls that [`Gpu::capture`] recorded, for [`Gpu::replay`].
pub struct Graph {
    graph: Option<CudaGraph>,
    allocates: bool,
    /// The identity of the handle whose scratch memory it uses.
    handle: Arc<()>,
    _memory: Memory,
}

impl Graph {
    /// Whether each replay allocates scratch memory, because a call was captured that had not run before.
    pub fn allocates(&self) -> bool {
        self.allocates
    }
}

/// Arrays and scratch memory, by address.
pub(super) type Memory = HashMap<u64, Arc<Allocation>>;

/// A capture under way.
#[derive(Default)]
pub(super) struct Recording {
    memory: Memory,
    may_borrow: bool,
    pub allocates: bool,
}

/// Ends a capture that an error or a panic cuts short.
struct Abandon<'a>(&'a Gpu);

impl Drop for Abandon<'_> {
    fn drop(&mut self) {
        if let Some(_recording) = self.0.recording.take() {
            drop(self.0.stream.end_capture(CUgraphInstantiate_flags(0)));
        }
    }
}

impl Gpu {
    /// Records what `calls` queues, and runs none of it. Make the same calls once beforehand, or the graph will
    /// allocate its scratch memory anew at each replay.
    ///
    /// The graph keeps alive every [`Array`](crate::Array) that it uses. It cannot do that for a cudarc buffer, so views
    /// of those are refused: see [`capture_borrowing`](Self::capture_borrowing). Nothing may wait, allocate an array or
    /// cross to the host inside a capture.
    pub fn capture(&self, calls: impl FnOnce() -> Result<()>) -> Result<Graph> {
        self.record(Recording::default(), Box::new(calls))
    }

    /// As [`capture`](Self::capture), but allows views of cudarc buffers. Their context's event tracking must be off
    /// (`CudaContext::disable_event_tracking`), since a graph cannot wait for events from outside it.
    ///
    /// # Safety
    /// Those buffers must outlive the graph's last replay, and no other stream may use them during one.
    pub unsafe fn capture_borrowing(&self, calls: impl FnOnce() -> Result<()>) -> Result<Graph> {
        self.record(Recording { may_borrow: true, ..Recording::default() }, Box::new(calls))
    }

    /// Queues all of a graph's work. It must have been captured on this handle.
    pub fn replay(&self, graph: &Graph) -> Result<()> {
        self.refuse_in_capture("replay a graph")?;
        if !Arc::ptr_eq(&graph.handle, &self.identity) {
            return Err(Error::argument("the graph was captured on another handle"));
        }
        Ok(graph.graph.as_ref().map_or(Ok(()), CudaGraph::launch)?)
    }

    fn record(&self, recording: Recording, calls: Box<dyn FnOnce() -> Result<()> + '_>) -> Result<Graph> {
        self.refuse_in_capture("start another capture")?;
        if self.stream.cu_stream().is_null() {
            return Err(Error::argument(
                "the default stream cannot be captured: use Gpu::new, or a stream of your own",
            ));
        }
        // The relaxed mode lets a first call load its kernels.
        self.stream.begin_capture(CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED)?;
        self.recording.replace(Some(recording));
        let _abandon = Abandon(self);
        calls()?;
        let Recording { memory, allocates, .. } = self.recording.take().unwrap_or_default();
        let graph = self.stream.end_capture(CUgraphInstantiate_flags(0))?;
        Ok(Graph { graph, allocates, handle: self.identity.clone(), _memory: memory })
    }

    /// Whether the stream is being captured, by this handle or by its owner through cudarc.
    pub(crate) fn is_capturing(&self) -> Result<bool> {
        Ok(self.stream.capture_status()? != CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_NONE)
    }

    pub(super) fn refuse_in_capture(&self, what: &str) -> Result<()> {
        if self.is_capturing()? { Err(Error::argument(format!("cannot {what} inside a capture"))) } else { Ok(()) }
    }

    /// Keeps memory alive for the graph being captured, if one is.
    pub(super) fn keep_for_graph(&self, memory: &Arc<Allocation>) -> Result<()> {
        match &mut *self.recording.borrow_mut() {
            Some(recording) => drop(recording.memory.insert(memory.address(), memory.clone())),
            // A graph that is captured through cudarc may be replayed for as long as the handle lives.
            None if self.is_capturing()? => drop(self.captured.borrow_mut().insert(memory.address(), memory.clone())),
            None => {}
        }
        Ok(())
    }

    /// Fails if a cudarc buffer of this context cannot be part of the graph being captured.
    pub(super) fn admit_buffer(&self, name: &str, context: &CudaContext) -> Result<()> {
        let problem = match &*self.recording.borrow() {
            Some(Recording { may_borrow: false, .. }) => {
                "which a graph cannot keep alive: use an Array, or Gpu::capture_borrowing"
            }
            Some(_) if context.is_managing_stream_synchronization() => {
                "whose events a graph cannot wait for: call CudaContext::disable_event_tracking first"
            }
            _ => return Ok(()),
        };
        Err(Error::argument(format!("{name} is a view of a cudarc buffer, {problem}")))
    }
}

impl fmt::Debug for Graph {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Graph").field("allocates", &self.allocates).finish_non_exhaustive()
    }
}
