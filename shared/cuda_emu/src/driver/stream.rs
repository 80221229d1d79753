//! Streams, and the order that they put work in.

use std::collections::BTreeMap;

use super::actor::{Actor, Lane};
use super::capture::Position;
use super::context::this_thread;
use super::memory::Origin;
use super::node::Step;
use super::queue::{self, Ticket, Work};
use super::{Call, Driver, Handle, In, Out, Result, Status, check_flags, driver};

pub(crate) const GREATEST_PRIORITY: i32 = -5;
const NON_BLOCKING: u32 = 1;
const LEGACY: Handle = Handle(1);
const PER_THREAD: Handle = Handle(2);

pub(crate) struct Stream {
    pub context: Handle,
    /// Where it stands in the capture that it is part of.
    pub capture: Option<Position>,
    /// Its latest work.
    last: Ticket,
    lane: Lane,
    priority: i32,
    /// Hints on caching and scheduling, which are only kept.
    attributes: BTreeMap<u32, AttributeValue>,
}

/// A `CUstreamAttrValue`.
pub(crate) type AttributeValue = [i32; 16];

impl Stream {
    pub fn new(context: Handle, lane: Lane, priority: i32) -> Self {
        Self { context, capture: None, last: Ticket::default(), lane, priority, attributes: BTreeMap::new() }
    }

    fn takes_turns_with_legacy(&self) -> bool {
        !matches!(self.lane, Lane::Stream { is_blocking: false, .. })
    }
}

impl Driver {
    /// The stream that the caller means by `handle`, if it can be used.
    pub fn stream(&mut self, handle: Handle) -> Result<Handle> {
        let stream = self.stream_in(handle, Self::current)?;
        self.usable(self.streams.find(stream)?.context)?;
        Ok(stream)
    }

    /// The stream that the caller means by `handle`; `context` says whose, if it names a default stream.
    pub fn stream_in(&mut self, handle: Handle, context: impl Fn(&Self) -> Result<Handle>) -> Result<Handle> {
        match handle {
            Handle::NULL if Call::current().has_per_thread_stream => self.stream_in(PER_THREAD, context),
            Handle::NULL | LEGACY => Ok(self.contexts.find(context(self)?)?.legacy_stream),
            PER_THREAD => {
                let context = context(self)?;
                let own = self.contexts.find_mut(context)?.thread_streams.entry(this_thread());
                Ok(*own.or_insert_with(|| self.streams.add(Stream::new(context, Lane::PerThread, 0))))
            }
            _ => self.streams.find(handle).map(|_| handle),
        }
    }

    pub fn is_legacy(&self, stream: Handle) -> bool {
        self.contexts.values().any(|context| context.legacy_stream == stream)
    }

    /// Gives `work` to a stream that [`Self::stream`] returned, or to its capture.
    pub fn submit(&mut self, stream: Handle, work: Work) -> Result {
        if self.is_capturing(stream)? {
            return self.add_to_capture(stream, Step::Work(work));
        }
        self.submit_after(stream, Vec::new(), work).map(drop)
    }

    /// Gives `work` to a stream that is not capturing, to run no sooner than `after`.
    pub fn submit_after(&mut self, stream: Handle, mut after: Vec<Ticket>, work: Work) -> Result<Ticket> {
        after.extend(self.predecessors(stream)?);
        let &Stream { context, lane, .. } = self.streams.find(stream)?;
        let actor = Actor::new(lane, work.uses_memory() && self.may_have_races());
        let last = self.schedule(context, &after, work, actor)?;
        if lane == Lane::Legacy {
            self.contexts.find_mut(context)?.orphans.clear();
        }
        self.streams.find_mut(stream)?.last = last.clone();
        Ok(last)
    }

    /// For a call that takes its turn in a stream and has nothing to do on the emulator. A capture leaves it out.
    pub fn take_turn(&mut self, stream: Handle) -> Result {
        if self.is_capturing(stream)? { Ok(()) } else { self.submit(stream, Work::Wait) }
    }

    /// Whether there is a second stream, or memory that the host shares, and so reason to note where work came from.
    fn may_have_races(&self) -> bool {
        let is_shared = |origin| !matches!(origin, Origin::Device | Origin::Pool(_));
        // The host's addresses are the lowest.
        self.streams.len() > 1 || self.buffers.values().next().is_some_and(|lowest| is_shared(lowest.origin))
    }

    /// What new work in a stream must wait for. The legacy stream and the blocking streams wait for each other.
    fn predecessors(&mut self, handle: Handle) -> Result<Vec<Ticket>> {
        let stream = self.streams.find(handle)?;
        let legacy = self.contexts.find(stream.context)?.legacy_stream;
        if handle != legacy {
            let legacy = self.streams.get(&legacy).filter(|_| stream.takes_turns_with_legacy());
            return Ok(legacy.into_iter().chain([stream]).map(|stream| stream.last.clone()).collect());
        }
        let blocking =
            || self.streams.values().filter(|other| other.context == stream.context && other.takes_turns_with_legacy());
        let orphans = &self.contexts.find(stream.context)?.orphans;
        let tickets = blocking().map(|other| &other.last).chain(orphans).cloned().collect();
        if let Some(capture) = blocking().find_map(|other| other.capture.as_ref()).map(|position| position.capture) {
            let reason = "the default stream would wait for a blocking stream that is capturing";
            return Err(self.invalidate(capture, Status::STREAM_CAPTURE_IMPLICIT.because(reason)));
        }
        Ok(tickets)
    }

    /// The context and the outstanding work of a stream that the host is about to wait for or ask about.
    pub fn outstanding(&mut self, stream: Handle) -> Result<(Handle, Vec<Ticket>)> {
        if let Some(capture) = self.streams.find(stream)?.capture.as_ref().map(|position| position.capture) {
            let reason = "the stream is capturing, so its work is not running";
            return Err(self.invalidate(capture, Status::STREAM_CAPTURE_UNSUPPORTED.because(reason)));
        }
        Ok((self.streams.find(stream)?.context, self.predecessors(stream)?))
    }
}

/// Gives `work` to the stream that the caller means by `handle`.
fn submit(handle: Handle, work: Work) -> Result {
    let mut driver = driver()?;
    let stream = driver.stream(handle)?;
    driver.submit(stream, work)
}

/// Answers a question about the stream that the caller means by `handle`.
fn describe<T: Copy>(handle: Handle, answer: Out<T>, read: impl Fn(&Stream) -> T) -> Result {
    let mut driver = driver()?;
    let stream = driver.stream(handle)?;
    answer.set(read(driver.streams.find(stream)?))
}

pub(crate) type HostFunction = unsafe extern "C" fn(data: usize);
pub(crate) type Callback = unsafe extern "C" fn(stream: Handle, status: Status, data: usize);

/// A `CUDA_HOST_NODE_PARAMS`.
#[repr(C)]
#[derive(Clone, Copy)]
pub(crate) struct HostParameters {
    function: Option<HostFunction>,
    data: usize,
}

/// Host code that a stream calls.
#[derive(Clone, Copy)]
pub(crate) enum HostCall {
    Function(HostParameters),
    Callback { callback: Callback, stream: Handle, data: usize },
}

impl HostCall {
    pub fn function(parameters: HostParameters) -> Result<Self> {
        require!(parameters.function.is_some(), INVALID_VALUE, "the function is null");
        Ok(Self::Function(parameters))
    }

    /// `status` is the context's fault, if there is one. Then only a callback is called.
    pub fn make(self, status: Status) {
        // SAFETY: the caller gave each to be called with this data, on any thread.
        unsafe {
            match self {
                Self::Function(HostParameters { function: Some(function), data }) if status == Status::SUCCESS => {
                    function(data)
                }
                Self::Function(_) => {}
                Self::Callback { callback, stream, data } => callback(stream, status, data),
            }
        }
    }
}

/// The `CUstreamAttrID` of the priority.
const PRIORITY: u32 = 8;

fn check_attribute(attribute: u32) -> Result {
    require!([1, 3, PRIORITY, 9, 10].contains(&attribute), INVALID_VALUE, "{attribute} is no stream attribute");
    Ok(())
}

entry_points!(
    fn cuStreamCreate(stream: Out<Handle>, flags: u32) -> Result {
        cuStreamCreateWithPriority(stream, flags, 0)
    }

    fn cuStreamCreateWithPriority(stream: Out<Handle>, flags: u32, priority: i32) -> Result {
        let mut driver = driver()?;
        let context = driver.current()?;
        check_flags(flags, NON_BLOCKING)?;
        driver.streams_created += 1;
        let lane = Lane::Stream { number: driver.streams_created, is_blocking: flags != NON_BLOCKING };
        stream.set_with(|| Ok(driver.streams.add(Stream::new(context, lane, priority.clamp(GREATEST_PRIORITY, 0)))))
    }

    fn cuStreamDestroy_v2(stream: Handle) -> Result {
        let mut driver = driver()?;
        require!(!driver.is_legacy(stream), INVALID_HANDLE, "the default stream cannot be destroyed");
        driver.abandon_captures(|capture| capture.origin == stream);
        let stream = driver.streams.take(stream)?;
        let orphans = &mut driver.contexts.find_mut(stream.context)?.orphans;
        orphans.extend(stream.takes_turns_with_legacy().then_some(stream.last));
        Ok(())
    }

    fn cuStreamSynchronize(stream: Handle) -> Result {
        let mut driver = driver()?;
        let stream = driver.stream(stream)?;
        let (context, tickets) = driver.outstanding(stream)?;
        driver.forbid_during_strict_capture()?;
        queue::wait(driver, &tickets).reveal_fault(context)
    }

    fn cuStreamQuery(stream: Handle) -> Result {
        let mut driver = driver()?;
        let stream = driver.stream(stream)?;
        let (context, tickets) = driver.outstanding(stream)?;
        driver.forbid_during_strict_capture()?;
        driver.query(context, &tickets)
    }

    fn cuStreamGetFlags(stream: Handle, flags: Out<u32>) -> Result {
        describe(stream, flags, |stream| if stream.takes_turns_with_legacy() { 0 } else { NON_BLOCKING })
    }

    fn cuStreamGetPriority(stream: Handle, priority: Out<i32>) -> Result {
        describe(stream, priority, |stream| stream.priority)
    }

    fn cuStreamGetDevice(stream: Handle, device: Out<i32>) -> Result {
        describe(stream, device, |_| 0)
    }

    fn cuStreamGetCtx(stream: Handle, context: Out<Handle>) -> Result {
        describe(stream, context, |stream| stream.context)
    }

    fn cuStreamGetCtx_v2(stream: Handle, context: Out<Handle>, green_context: Out<Handle>) -> Result {
        green_context.set_if_wanted(Handle::NULL);
        cuStreamGetCtx(stream, context)
    }

    fn cuStreamGetId(stream: Handle, id: Out<usize>) -> Result {
        id.set(driver()?.stream(stream)?.0)
    }

    fn cuStreamGetAttribute(stream: Handle, attribute: u32, value: Out<AttributeValue>) -> Result {
        check_attribute(attribute)?;
        describe(stream, value, |stream| {
            let mut value = stream.attributes.get(&attribute).copied().unwrap_or_default();
            value[0] = if attribute == PRIORITY { stream.priority } else { value[0] };
            value
        })
    }

    fn cuStreamSetAttribute(stream: Handle, attribute: u32, value: In<AttributeValue>) -> Result {
        let (mut driver, value) = (driver()?, value.get()?);
        check_attribute(attribute)?;
        let stream = driver.stream(stream)?;
        let stream = driver.streams.find_mut(stream)?;
        stream.priority = if attribute == PRIORITY { value[0].clamp(GREATEST_PRIORITY, 0) } else { stream.priority };
        stream.attributes.insert(attribute, value);
        Ok(())
    }

    fn cuStreamCopyAttributes(to: Handle, from: Handle) -> Result {
        let mut driver = driver()?;
        let (to, from) = (driver.stream(to)?, driver.stream(from)?);
        let attributes = driver.streams.find(from)?.attributes.clone();
        driver.streams.find_mut(to).map(|stream| stream.attributes = attributes)
    }

    fn cuLaunchHostFunc(stream: Handle, function: Option<HostFunction>, data: usize) -> Result {
        submit(stream, Work::Host(HostCall::function(HostParameters { function, data })?))
    }

    fn cuStreamAddCallback(stream: Handle, callback: Option<Callback>, data: usize, flags: u32) -> Result {
        let callback = callback.ok_or_else(|| Status::INVALID_VALUE.because("the callback is null"))?;
        check_flags(flags, 0)?;
        let mut driver = driver()?;
        let resolved = driver.stream(stream)?;
        driver.outstanding(resolved)?;
        driver.submit(resolved, Work::Host(HostCall::Callback { callback, stream, data }))
    }
);
