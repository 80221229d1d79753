//! Stream capture: work is written down in place of being run, under the driver's rules for what may happen meanwhile.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::sync::Arc;

use super::context::this_thread;
use super::graph::Graph;
use super::queue::Work;
use super::{Driver, Handle, Out, Refusal, Result, Status, driver};

// The values of `CUstreamCaptureMode`.
const GLOBAL: u32 = 0;
const RELAXED: u32 = 2;

thread_local! {
    static THREAD_MODE: Cell<u32> = const { Cell::new(GLOBAL) };
}

pub(crate) struct Capture {
    pub context: Handle,
    /// The stream that it began in and must end in.
    pub origin: Handle,
    /// Keeps alive the memory that was allocated in it.
    pub memory_lease: Arc<()>,
    thread: Handle,
    mode: u32,
    is_invalidated: bool,
    work: Vec<Work>,
    /// The position that follows all of its work.
    end: Steps,
}

/// For each stream of a capture, how many steps the capture had when that stream last added one.
type Steps = BTreeMap<Handle, usize>;

/// A point in a capture, given as the work that comes before it.
#[derive(Clone)]
pub(crate) struct Position {
    pub capture: Handle,
    after: Steps,
}

impl Driver {
    /// Where `stream` stands in its capture, if it is in one. Fails if that capture is spoilt.
    pub fn position_in_capture(&self, stream: Handle) -> Result<Option<Position>> {
        let Some(position) = &self.streams.find(stream)?.capture else { return Ok(None) };
        let is_spoilt = self.captures.find(position.capture)?.is_invalidated;
        if is_spoilt { Err(Status::STREAM_CAPTURE_INVALIDATED.into()) } else { Ok(Some(position.clone())) }
    }

    pub fn is_capturing(&self, stream: Handle) -> Result<bool> {
        Ok(self.position_in_capture(stream)?.is_some())
    }

    pub fn add_to_capture(&mut self, stream: Handle, work: Work) -> Result {
        let position = self.streams.find_mut(stream)?.capture.as_mut().ok_or(Status::ILLEGAL_STATE)?;
        let capture = self.captures.find_mut(position.capture)?;
        capture.work.push(work);
        capture.end.insert(stream, capture.work.len());
        position.after.insert(stream, capture.work.len());
        Ok(())
    }

    /// The capture that an event was recorded in.
    pub fn open_capture_of(&self, event: &Position) -> Result<Handle> {
        let is_open = self.captures.contains_key(&event.capture);
        require!(is_open, INVALID_VALUE, "the event was last recorded in a capture that has ended");
        Ok(event.capture)
    }

    /// Makes `stream` wait for a captured event, which forks the capture into it or joins a fork back.
    pub fn follow_in_capture(&mut self, stream: Handle, event: Position) -> Result {
        let capture = self.open_capture_of(&event)?;
        if self.is_legacy(stream) {
            let reason = "the default stream cannot join a capture";
            return Err(self.invalidate(capture, Status::STREAM_CAPTURE_IMPLICIT.because(reason)));
        }
        let position = self.streams.find_mut(stream)?.capture.get_or_insert(Position { capture, after: Steps::new() });
        if position.capture != capture {
            let (own, reason) = (position.capture, "the stream and the event are in different captures");
            let refusal = self.invalidate(own, Status::STREAM_CAPTURE_MERGE.because(reason));
            return Err(self.invalidate(capture, refusal));
        }
        for (other, step) in event.after {
            position.after.entry(other).and_modify(|known| *known = step.max(*known)).or_insert(step);
        }
        Ok(())
    }

    /// A call that breaks a capture's rules also spoils the capture.
    pub fn invalidate(&mut self, capture: Handle, refusal: Refusal) -> Refusal {
        self.captures.entry(capture).and_modify(|capture| capture.is_invalidated = true);
        refusal
    }

    /// Refuses the call, and spoils every capture that objects to it, if any does.
    pub fn forbid_during(&mut self, objects: impl Fn(&Capture) -> bool) -> Result {
        let objectors = self.captures.values_mut().filter(|capture| objects(capture));
        let spoilt = objectors.map(|capture| capture.is_invalidated = true).count();
        require!(spoilt == 0, STREAM_CAPTURE_UNSUPPORTED, "this is not allowed while a stream is capturing");
        Ok(())
    }

    /// For calls that a graph would not replay, such as allocating or waiting: the capture modes say who may make them.
    pub fn forbid_during_strict_capture(&mut self) -> Result {
        let (thread, mode) = (this_thread(), THREAD_MODE.get());
        self.forbid_during(|capture| {
            let is_ours = capture.thread == thread && capture.mode != RELAXED && mode != RELAXED;
            is_ours || (capture.mode == GLOBAL && mode == GLOBAL)
        })
    }

    pub fn abandon_captures(&mut self, is_abandoned: impl Fn(&Capture) -> bool) {
        for capture in self.captures.handles_where(is_abandoned) {
            self.close_capture(capture).ok();
        }
    }

    fn close_capture(&mut self, capture: Handle) -> Result<Capture> {
        for stream in self.streams.values_mut() {
            stream.capture.take_if(|position| position.capture == capture);
        }
        self.captures.take(capture)
    }
}

fn check_mode(mode: u32) -> Result {
    require!(mode <= RELAXED, INVALID_VALUE, "{mode} is no capture mode");
    Ok(())
}

entry_points!(
    fn cuStreamBeginCapture_v2(stream: Handle, mode: u32) -> Result {
        let mut driver = driver()?;
        let origin = driver.stream(stream)?;
        check_mode(mode)?;
        require!(!driver.is_legacy(origin), STREAM_CAPTURE_UNSUPPORTED, "the default stream cannot be captured");
        require!(driver.streams.find(origin)?.capture.is_none(), ILLEGAL_STATE, "the stream is already capturing");
        let (context, thread, memory_lease) = (driver.streams.find(origin)?.context, this_thread(), Arc::new(()));
        let (work, end) = (Vec::new(), Steps::new());
        let capture = Capture { context, origin, memory_lease, thread, mode, is_invalidated: false, work, end };
        let capture = driver.captures.add(capture);
        driver.streams.find_mut(origin).map(|stream| stream.capture = Some(Position { capture, after: Steps::new() }))
    }

    fn cuStreamEndCapture(stream: Handle, graph: Out<Handle>) -> Result {
        let mut driver = driver()?;
        let stream = driver.stream(stream)?;
        graph.set_if_wanted(Handle::NULL);
        let position = driver.streams.find(stream)?.capture.clone();
        let position = position.ok_or_else(|| Status::ILLEGAL_STATE.because("the stream is not capturing"))?;
        if driver.captures.find(position.capture)?.origin != stream {
            let reason = "a capture must end in the stream that it began in";
            return Err(driver.invalidate(position.capture, Status::STREAM_CAPTURE_UNMATCHED.because(reason)));
        }
        let capture = driver.close_capture(position.capture)?;
        let may_end = capture.mode == RELAXED || capture.thread == this_thread();
        require!(may_end, STREAM_CAPTURE_WRONG_THREAD, "a capture must end in the thread that it began in");
        require!(!capture.is_invalidated, STREAM_CAPTURE_INVALIDATED, "an earlier call spoilt the capture");
        require!(position.after == capture.end, STREAM_CAPTURE_UNJOINED, "a forked stream was not joined back");
        if !graph.is_null() {
            graph.set(driver.graphs.add(Graph::new(capture.work, capture.memory_lease)))?;
        }
        Ok(())
    }

    fn cuStreamIsCapturing(stream: Handle, state: Out<u32>) -> Result {
        let mut driver = driver()?;
        let stream = driver.stream(stream)?;
        // A `CUstreamCaptureStatus`: none, active or invalidated.
        state.set(driver.is_capturing(stream).map_or(2, u32::from))
    }

    fn cuStreamGetCaptureInfo(stream: Handle, state: Out<u32>, id: Out<usize>) -> Result {
        cuStreamIsCapturing(stream, state)?;
        if id.is_null() {
            return Ok(());
        }
        super::stream::describe(stream, id, |stream| stream.capture.as_ref().map_or(0, |position| position.capture.0))
    }

    fn cuStreamGetCaptureInfo_v2(
        stream: Handle,
        state: Out<u32>,
        id: Out<usize>,
        graph: usize,
        nodes: usize,
        count: usize,
    ) -> Result {
        require!(graph | nodes | count == 0, NOT_SUPPORTED, "the emulator cannot show a graph during its capture");
        cuStreamGetCaptureInfo(stream, state, id)
    }

    fn cuStreamGetCaptureInfo_v3(
        stream: Handle,
        state: Out<u32>,
        id: Out<usize>,
        graph: usize,
        nodes: usize,
        edges: usize,
        count: usize,
    ) -> Result {
        cuStreamGetCaptureInfo_v2(stream, state, id, graph, nodes | edges, count)
    }

    fn cuThreadExchangeStreamCaptureMode(mode: Out<u32>) -> Result {
        check_mode(mode.get()?)?;
        mode.set(THREAD_MODE.replace(mode.get()?))
    }
);
