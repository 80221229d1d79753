//! Events. The time between two is the time that the emulator took, which says nothing about a GPU.

use std::sync::{Arc, OnceLock};
use std::time::Instant;

use super::capture::Position;
use super::node::Step;
use super::queue::{self, Ticket, Work};
use super::{Driver, Handle, Out, Result, Status, check_flags, driver};

const BLOCKING_SYNC: u32 = 1;
const DISABLE_TIMING: u32 = 2;
/// Of a record or a wait in a capture: the event belongs to the world outside the graph.
const EXTERNAL: u32 = 1;

pub(crate) struct Event {
    pub context: Handle,
    is_timed: bool,
    record: Record,
}

#[derive(Clone)]
enum Record {
    Never,
    InStream(Ticket, Arc<OnceLock<Instant>>),
    InCapture(Position),
}

impl Driver {
    /// The context and the outstanding work of an event that the host is about to wait for or ask about.
    fn awaited(&mut self, event: Handle) -> Result<(Handle, Ticket)> {
        let Event { context, record, .. } = self.events.find(event)?;
        match record {
            Record::Never => Ok((*context, Ticket::default())),
            Record::InStream(ticket, _) => Ok((*context, ticket.clone())),
            Record::InCapture(position) => {
                let capture = self.open_capture_of(position)?;
                Err(self.invalidate(capture, Status::CAPTURED_EVENT.because("the event was recorded in a capture")))
            }
        }
    }

    /// Records `event` at the place that `schedule` gives to the work that notes its time.
    pub fn record(
        &mut self,
        event: Handle,
        schedule: impl FnOnce(&mut Self, Work) -> Result<Ticket>,
    ) -> Result<Ticket> {
        let time = Arc::new(OnceLock::new());
        let ticket = schedule(self, Work::Stamp(time.clone()))?;
        // A graph may outlive the events that it records.
        self.events.entry(event).and_modify(|event| event.record = Record::InStream(ticket.clone(), time));
        Ok(ticket)
    }

    /// What a graph's wait for `event` waits for.
    pub fn ticket_of(&self, event: Handle) -> Result<Ticket> {
        Ok(if let Record::InStream(ticket, _) = &self.events.find(event)?.record {
            ticket.clone()
        } else {
            Ticket::default()
        })
    }

    fn time_of(&mut self, handle: Handle) -> Result<Instant> {
        let (context, ticket) = self.awaited(handle)?;
        self.query(context, &[ticket])?;
        let event = self.events.find(handle)?;
        require!(event.is_timed, INVALID_HANDLE, "the event was created with timing disabled");
        match &event.record {
            Record::InStream(_, time) => time.get().copied().ok_or(Status::NOT_READY.into()),
            _ => Err(Status::INVALID_HANDLE.because("the event has not been recorded")),
        }
    }
}

entry_points!(
    fn cuEventCreate(event: Out<Handle>, flags: u32) -> Result {
        let mut driver = driver()?;
        let context = driver.current()?;
        check_flags(flags, BLOCKING_SYNC | DISABLE_TIMING)?;
        let is_timed = flags & DISABLE_TIMING == 0;
        event.set_with(|| Ok(driver.events.add(Event { context, is_timed, record: Record::Never })))
    }

    fn cuEventDestroy_v2(event: Handle) -> Result {
        driver()?.events.take(event).map(drop)
    }

    fn cuEventRecord(event: Handle, stream: Handle) -> Result {
        cuEventRecordWithFlags(event, stream, 0)
    }

    fn cuEventRecordWithFlags(event: Handle, stream: Handle, flags: u32) -> Result {
        let mut driver = driver()?;
        let stream = driver.stream(stream)?;
        check_flags(flags, EXTERNAL)?;
        let is_same_context = driver.events.find(event)?.context == driver.streams.find(stream)?.context;
        require!(is_same_context, INVALID_HANDLE, "the event and the stream belong to different contexts");
        match driver.position_in_capture(stream)? {
            _ if flags == EXTERNAL => driver.add_to_capture(stream, Step::RecordEvent(event)),
            Some(position) => driver.events.find_mut(event).map(|event| event.record = Record::InCapture(position)),
            None => driver.record(event, |driver, stamp| driver.submit_after(stream, Vec::new(), stamp)).map(drop),
        }
    }

    fn cuStreamWaitEvent(stream: Handle, event: Handle, flags: u32) -> Result {
        let mut driver = driver()?;
        let stream = driver.stream(stream)?;
        check_flags(flags, EXTERNAL)?;
        match (driver.events.find(event)?.record.clone(), driver.position_in_capture(stream)?) {
            _ if flags == EXTERNAL => driver.add_to_capture(stream, Step::WaitForEvent(event)),
            (Record::Never, _) => Ok(()),
            (Record::InCapture(position), _) => driver.follow_in_capture(stream, position),
            (Record::InStream(ticket, _), None) => driver.submit_after(stream, vec![ticket], Work::Wait).map(drop),
            (Record::InStream(..), Some(position)) => {
                let reason = "a capturing stream cannot wait for an event recorded outside the capture; \
                              with cudarc, call `disable_event_tracking` before allocating";
                Err(driver.invalidate(position.capture, Status::STREAM_CAPTURE_ISOLATION.because(reason)))
            }
        }
    }

    fn cuEventQuery(event: Handle) -> Result {
        let mut driver = driver()?;
        let (context, ticket) = driver.awaited(event)?;
        driver.forbid_during_strict_capture()?;
        driver.query(context, &[ticket])
    }

    fn cuEventSynchronize(event: Handle) -> Result {
        let mut driver = driver()?;
        let (context, ticket) = driver.awaited(event)?;
        driver.forbid_during_strict_capture()?;
        queue::wait(driver, &[ticket]).reveal_fault(context)
    }

    fn cuEventElapsedTime_v2(milliseconds: Out<f32>, start: Handle, end: Handle) -> Result {
        let mut driver = driver()?;
        let (start, end) = (driver.time_of(start)?, driver.time_of(end)?);
        // An `Instant` subtraction stops at zero, so one of the two terms is zero.
        milliseconds.set(((end - start).as_secs_f32() - (start - end).as_secs_f32()) * 1e3)
    }
);
