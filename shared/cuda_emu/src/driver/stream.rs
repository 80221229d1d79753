//! Streams, and the order that they put work in.

use std::sync::Arc;

use super::capture::Position;
use super::context::this_thread;
use super::queue::{self, Ticket, Work};
use super::{Call, Driver, Handle, Locked, Out, Result, Status, check_flags, driver};

pub(crate) const GREATEST_PRIORITY: i32 = -5;
const NON_BLOCKING: u32 = 1;
const LEGACY: Handle = Handle(1);
const PER_THREAD: Handle = Handle(2);

pub(crate) struct Stream {
    pub context: Handle,
    /// Where it stands in the capture that it is part of.
    pub capture: Option<Position>,
    /// Its latest work.
    pub last: Ticket,
    flags: u32,
    priority: i32,
}

impl Stream {
    pub fn new(context: Handle, flags: u32, priority: i32) -> Self {
        Self { context, capture: None, last: Ticket::default(), flags, priority }
    }

    fn takes_turns_with_legacy(&self) -> bool {
        self.flags & NON_BLOCKING == 0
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
                Ok(*own.or_insert_with(|| self.streams.add(Stream::new(context, 0, 0))))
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
            return self.add_to_capture(stream, work);
        }
        self.submit_after(stream, Ticket::default(), work)
    }

    /// Gives `work` to a stream that is not capturing, to run no sooner than `ticket`.
    pub fn submit_after(&mut self, stream: Handle, ticket: Ticket, work: Work) -> Result {
        let mut after = self.predecessors(stream)?;
        after.push(ticket);
        let last = self.schedule(self.streams.find(stream)?.context, after, work)?;
        self.streams.find_mut(stream).map(|stream| stream.last = last)
    }

    /// What new work in a stream must wait for. The legacy stream and the blocking streams wait for each other.
    fn predecessors(&mut self, handle: Handle) -> Result<Vec<Ticket>> {
        let stream = self.streams.find(handle)?;
        let legacy = self.contexts.find(stream.context)?.legacy_stream;
        if handle != legacy {
            let legacy_last = self.streams.find(legacy)?.last;
            return Ok(vec![stream.last, if stream.takes_turns_with_legacy() { legacy_last } else { stream.last }]);
        }
        let blocking =
            || self.streams.values().filter(|other| other.context == stream.context && other.takes_turns_with_legacy());
        let tickets = blocking().map(|other| other.last).collect();
        if let Some(capture) = blocking().find_map(|other| other.capture.as_ref()).map(|position| position.capture) {
            let reason = "the default stream would wait for a blocking stream that is capturing";
            return Err(self.invalidate(capture, Status::STREAM_CAPTURE_IMPLICIT.because(reason)));
        }
        Ok(tickets)
    }

    /// The context and the outstanding work of a stream that the host is about to wait for or ask about.
    fn outstanding(&mut self, stream: Handle) -> Result<(Handle, Vec<Ticket>)> {
        if let Some(capture) = self.streams.find(stream)?.capture.as_ref().map(|position| position.capture) {
            let reason = "the stream is capturing, so its work is not running";
            return Err(self.invalidate(capture, Status::STREAM_CAPTURE_UNSUPPORTED.because(reason)));
        }
        Ok((self.streams.find(stream)?.context, self.predecessors(stream)?))
    }
}

/// Waits for a stream that [`Driver::stream`] returned, and fails if its context has faulted.
pub(crate) fn synchronize(mut driver: Locked, stream: Handle) -> Result<Locked> {
    let (context, tickets) = driver.outstanding(stream)?;
    let mut driver = queue::wait(driver, &tickets);
    driver.reveal_fault(context)?;
    Ok(driver)
}

/// Gives `work` to the stream that the caller means by `handle`.
pub(crate) fn submit(handle: Handle, work: Work) -> Result {
    let mut driver = driver()?;
    let stream = driver.stream(handle)?;
    driver.submit(stream, work)
}

/// Answers a question about the stream that the caller means by `handle`.
pub(crate) fn describe<T: Copy>(handle: Handle, answer: Out<T>, read: impl Fn(&Stream) -> T) -> Result {
    let mut driver = driver()?;
    let stream = driver.stream(handle)?;
    answer.set(read(driver.streams.find(stream)?))
}

pub(crate) type HostFunction = unsafe extern "C" fn(data: usize);
pub(crate) type Callback = unsafe extern "C" fn(stream: Handle, status: Status, data: usize);

entry_points!(
    fn cuStreamCreate(stream: Out<Handle>, flags: u32) -> Result {
        cuStreamCreateWithPriority(stream, flags, 0)
    }

    fn cuStreamCreateWithPriority(stream: Out<Handle>, flags: u32, priority: i32) -> Result {
        let mut driver = driver()?;
        let context = driver.current()?;
        check_flags(flags, NON_BLOCKING)?;
        stream.set_with(|| Ok(driver.streams.add(Stream::new(context, flags, priority.clamp(GREATEST_PRIORITY, 0)))))
    }

    fn cuStreamDestroy_v2(stream: Handle) -> Result {
        let mut driver = driver()?;
        require!(!driver.is_legacy(stream), INVALID_HANDLE, "the default stream cannot be destroyed");
        driver.abandon_captures(|capture| capture.origin == stream);
        driver.streams.take(stream).map(drop)
    }

    fn cuStreamSynchronize(stream: Handle) -> Result {
        let mut driver = driver()?;
        let stream = driver.stream(stream)?;
        driver.outstanding(stream)?;
        driver.forbid_during_strict_capture()?;
        synchronize(driver, stream).map(drop)
    }

    fn cuStreamQuery(stream: Handle) -> Result {
        let mut driver = driver()?;
        let stream = driver.stream(stream)?;
        let (context, tickets) = driver.outstanding(stream)?;
        driver.forbid_during_strict_capture()?;
        driver.reveal_fault(context)?;
        if driver.queue.are_finished(&tickets) { Ok(()) } else { Err(Status::NOT_READY.into()) }
    }

    fn cuStreamGetFlags(stream: Handle, flags: Out<u32>) -> Result {
        describe(stream, flags, |stream| stream.flags)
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

    fn cuLaunchHostFunc(stream: Handle, function: Option<HostFunction>, data: usize) -> Result {
        let function = function.ok_or_else(|| Status::INVALID_VALUE.because("the function is null"))?;
        let call = move |status| {
            if status == Status::SUCCESS {
                // SAFETY: the caller gave this function to be called with this data, on any thread.
                unsafe { function(data) }
            }
        };
        submit(stream, Work::Host(Arc::new(call)))
    }

    fn cuStreamAddCallback(stream: Handle, callback: Option<Callback>, data: usize, flags: u32) -> Result {
        let callback = callback.ok_or_else(|| Status::INVALID_VALUE.because("the callback is null"))?;
        check_flags(flags, 0)?;
        let mut driver = driver()?;
        let resolved = driver.stream(stream)?;
        driver.outstanding(resolved)?;
        // SAFETY: the caller gave this function to be called with this data, on any thread.
        driver.submit(resolved, Work::Host(Arc::new(move |status| unsafe { callback(stream, status, data) })))
    }
);
