//! Stream capture: work is written down in place of being run, under the driver's rules for what may happen meanwhile.

use std::cell::Cell;

use super::context::this_thread;
use super::graph::{EdgeData, Graph, nodes_in};
use super::node::Step;
use super::{Driver, Handle, In, Out, Refusal, Result, Status, driver};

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
    pub graph: Handle,
    /// Whether it made the graph, and so destroys it if it fails.
    owns_graph: bool,
    thread: Handle,
    mode: u32,
    is_invalidated: bool,
}

/// A point in a capture.
#[derive(Clone)]
pub(crate) struct Position {
    pub capture: Handle,
    /// The nodes that the next one will depend on.
    after: Vec<Handle>,
}

impl Position {
    fn follow(&mut self, nodes: Vec<Handle>) {
        for node in nodes {
            if !self.after.contains(&node) {
                self.after.push(node);
            }
        }
    }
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

    fn position_mut(&mut self, stream: Handle) -> Result<&mut Position> {
        let position = self.streams.find_mut(stream)?.capture.as_mut();
        position.ok_or_else(|| Status::ILLEGAL_STATE.because("the stream is not capturing"))
    }

    pub fn add_to_capture(&mut self, stream: Handle, step: Step) -> Result {
        let Position { capture, after } = self.position_mut(stream)?.clone();
        let node = self.add_node(self.captures.find(capture)?.graph, after, step)?;
        self.position_mut(stream).map(|position| position.after = vec![node])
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
        let position = self.streams.find_mut(stream)?.capture.get_or_insert(Position { capture, after: Vec::new() });
        if position.capture != capture {
            let (own, reason) = (position.capture, "the stream and the event are in different captures");
            let refusal = self.invalidate(own, Status::STREAM_CAPTURE_MERGE.because(reason));
            return Err(self.invalidate(capture, refusal));
        }
        position.follow(event.after);
        Ok(())
    }

    /// A call that breaks a capture's rules also spoils the capture.
    pub fn invalidate(&mut self, capture: Handle, refusal: Refusal) -> Refusal {
        self.captures.entry(capture).and_modify(|capture| capture.is_invalidated = true);
        refusal
    }

    /// The same for the capture that `stream` is in, if it is in one.
    pub fn spoil_capture_in(&mut self, stream: Handle, refusal: Refusal) -> Refusal {
        let capture = self.position_mut(stream).map_or(Handle::NULL, |position| position.capture);
        self.invalidate(capture, refusal)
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
            self.close_capture(capture, false).ok();
        }
    }

    fn close_capture(&mut self, capture: Handle, keeps_graph: bool) -> Result {
        for stream in self.streams.values_mut() {
            stream.capture.take_if(|position| position.capture == capture);
        }
        let Capture { graph, owns_graph, .. } = self.captures.take(capture)?;
        if owns_graph && !keeps_graph { self.destroy_graph(graph) } else { Ok(()) }
    }

    /// The graph of a capture that ends at `end`, if it may.
    fn finished_graph(&self, end: &Position) -> Result<Handle> {
        let capture = self.captures.find(end.capture)?;
        let may_end = capture.mode == RELAXED || capture.thread == this_thread();
        require!(may_end, STREAM_CAPTURE_WRONG_THREAD, "a capture must end in the thread that it began in");
        require!(!capture.is_invalidated, STREAM_CAPTURE_INVALIDATED, "an earlier call spoilt the capture");
        let joined = self.graphs.find(capture.graph)?.ancestry(&end.after);
        let positions = self.streams.values().filter_map(|stream| stream.capture.as_ref());
        let mut last_nodes = positions.filter(|other| other.capture == end.capture).flat_map(|other| &other.after);
        require!(
            last_nodes.all(|node| joined.contains(node)),
            STREAM_CAPTURE_UNJOINED,
            "a forked stream was not joined back"
        );
        Ok(capture.graph)
    }
}

fn check_mode(mode: u32) -> Result {
    require!(mode <= RELAXED, INVALID_VALUE, "{mode} is no capture mode");
    Ok(())
}

/// Begins to capture into a new graph, or into `graph` after some of its nodes.
fn begin(stream: Handle, graph: Option<Handle>, after: Vec<Handle>, mode: u32) -> Result {
    let mut driver = driver()?;
    let origin = driver.stream(stream)?;
    check_mode(mode)?;
    require!(!driver.is_legacy(origin), STREAM_CAPTURE_UNSUPPORTED, "the default stream cannot be captured");
    require!(driver.streams.find(origin)?.capture.is_none(), ILLEGAL_STATE, "the stream is already capturing");
    let (owns_graph, graph) = (graph.is_none(), graph.unwrap_or_else(|| driver.graphs.add(Graph::default())));
    driver.graphs.find(graph)?.check_own(&after)?;
    let (context, thread) = (driver.streams.find(origin)?.context, this_thread());
    let capture =
        driver.captures.add(Capture { context, origin, graph, owns_graph, thread, mode, is_invalidated: false });
    driver.streams.find_mut(origin).map(|stream| stream.capture = Some(Position { capture, after }))
}

entry_points!(
    fn cuStreamBeginCapture_v2(stream: Handle, mode: u32) -> Result {
        begin(stream, None, Vec::new(), mode)
    }

    fn cuStreamBeginCaptureToGraph(
        stream: Handle,
        graph: Handle,
        after: In<Handle>,
        edges: In<EdgeData>,
        count: usize,
        mode: u32,
    ) -> Result {
        begin(stream, Some(graph), nodes_in(after, edges, count)?, mode)
    }

    fn cuStreamEndCapture(stream: Handle, graph: Out<Handle>) -> Result {
        let mut driver = driver()?;
        let stream = driver.stream(stream)?;
        graph.set_if_wanted(Handle::NULL);
        let position = driver.position_mut(stream)?.clone();
        if driver.captures.find(position.capture)?.origin != stream {
            let reason = "a capture must end in the stream that it began in";
            return Err(driver.invalidate(position.capture, Status::STREAM_CAPTURE_UNMATCHED.because(reason)));
        }
        let finished = driver.finished_graph(&position);
        driver.close_capture(position.capture, finished.is_ok() && !graph.is_null())?;
        finished.map(|finished| graph.set_if_wanted(finished))
    }

    fn cuStreamUpdateCaptureDependencies(stream: Handle, nodes: In<Handle>, count: usize, flags: u32) -> Result {
        cuStreamUpdateCaptureDependencies_v2(stream, nodes, In::NULL, count, flags)
    }

    fn cuStreamUpdateCaptureDependencies_v2(
        stream: Handle,
        nodes: In<Handle>,
        edges: In<EdgeData>,
        count: usize,
        flags: u32,
    ) -> Result {
        const REPLACE: u32 = 1;
        let (mut driver, nodes) = (driver()?, nodes_in(nodes, edges, count)?);
        let stream = driver.stream(stream)?;
        super::check_flags(flags, REPLACE)?;
        let capture = driver.position_mut(stream)?.capture;
        driver.graphs.find(driver.captures.find(capture)?.graph)?.check_own(&nodes)?;
        let position = driver.position_mut(stream)?;
        position.after.retain(|_| flags != REPLACE);
        position.follow(nodes);
        Ok(())
    }

    fn cuStreamIsCapturing(stream: Handle, state: Out<u32>) -> Result {
        let mut driver = driver()?;
        let stream = driver.stream(stream)?;
        // A `CUstreamCaptureStatus`: none, active or invalidated.
        state.set(driver.is_capturing(stream).map_or(2, u32::from))
    }

    fn cuStreamGetCaptureInfo(stream: Handle, state: Out<u32>, id: Out<usize>) -> Result {
        cuStreamGetCaptureInfo_v2(stream, state, id, Out::NULL, Out::NULL, Out::NULL)
    }

    fn cuStreamGetCaptureInfo_v2(
        stream: Handle,
        state: Out<u32>,
        id: Out<usize>,
        graph: Out<Handle>,
        nodes: Out<*const Handle>,
        count: Out<usize>,
    ) -> Result {
        cuStreamGetCaptureInfo_v3(stream, state, id, graph, nodes, Out::NULL, count)
    }

    /// The list of nodes lasts until the stream is next used.
    fn cuStreamGetCaptureInfo_v3(
        stream: Handle,
        state: Out<u32>,
        id: Out<usize>,
        graph: Out<Handle>,
        nodes: Out<*const Handle>,
        edges: Out<*const EdgeData>,
        count: Out<usize>,
    ) -> Result {
        static ORDINARY: [EdgeData; 4096] = [0; 4096];
        cuStreamIsCapturing(stream, state)?;
        let mut driver = driver()?;
        let stream = driver.stream(stream)?;
        let position = driver.streams.find(stream)?.capture.as_ref();
        id.set_if_wanted(position.map_or(0, |position| position.capture.0));
        let Some(Position { capture, after }) = position else { return Ok(()) };
        require!(edges.is_null() || after.len() <= ORDINARY.len(), NOT_SUPPORTED, "there are too many edges to list");
        graph.set_if_wanted(driver.captures.find(*capture)?.graph);
        nodes.set_if_wanted(after.as_ptr());
        edges.set_if_wanted(ORDINARY.as_ptr());
        count.set_if_wanted(after.len());
        Ok(())
    }

    fn cuThreadExchangeStreamCaptureMode(mode: Out<u32>) -> Result {
        check_mode(mode.get()?)?;
        mode.set(THREAD_MODE.replace(mode.get()?))
    }
);
