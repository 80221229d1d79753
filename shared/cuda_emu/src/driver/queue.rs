//! Runs the work that streams are given.
//!
//! The order in which work is issued is always a valid order to run it in, so it runs at once. Only a host function
//! runs on a thread of its own, since it may wait for the thread that issued it. Work behind one waits in the queue.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::sync::{Arc, Condvar, OnceLock, PoisonError};
use std::time::Instant;

use super::copy::Transfer;
use super::launch::KernelLaunch;
use super::memset::Fill;
use super::{DRIVER, Driver, Handle, Locked, Result, Status, answer};
use crate::lock;

/// One step of a stream or a graph.
#[derive(Clone)]
pub(crate) enum Work {
    Kernel(KernelLaunch),
    Transfer(Transfer),
    Fill(Fill),
    /// A host function. It is told of the context's fault, if there is one.
    Host(Arc<dyn Fn(Status) + Send + Sync>),
    Free(u64),
    /// Notes the time for an event.
    Stamp(Arc<OnceLock<Instant>>),
    /// Only holds back what follows.
    Wait,
}

/// Names a piece of work. It has finished once the queue no longer holds it; the default never was there.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Ticket(u64);

struct Queued {
    context: Handle,
    after: Vec<Ticket>,
    /// Taken when it starts.
    work: Option<Work>,
}

#[derive(Default)]
pub(crate) struct Queue {
    unfinished: BTreeMap<Ticket, Queued>,
    issued: u64,
}

impl Queue {
    pub fn are_finished(&self, tickets: &[Ticket]) -> bool {
        !tickets.iter().any(|ticket| self.unfinished.contains_key(ticket))
    }
}

static WORK_FINISHED: Condvar = Condvar::new();

thread_local! {
    static IN_HOST_FUNCTION: Cell<bool> = const { Cell::new(false) };
}

pub(crate) fn is_in_host_function() -> bool {
    IN_HOST_FUNCTION.get()
}

/// Waits for `tickets`, and lets other threads use the driver meanwhile.
pub(crate) fn wait(driver: Locked, tickets: &[Ticket]) -> Locked {
    WORK_FINISHED
        .wait_while(driver, |driver| !driver.queue.are_finished(tickets))
        .unwrap_or_else(PoisonError::into_inner)
}

/// Waits for all that `context` has been given so far.
pub(crate) fn drain(driver: Locked, context: Handle) -> Locked {
    let its_own = driver.queue.unfinished.iter().filter(|(_, queued)| queued.context == context);
    let tickets: Vec<_> = its_own.map(|(ticket, _)| *ticket).collect();
    wait(driver, &tickets)
}

impl Driver {
    /// Runs `work` now if all of `after` has finished, or else once it has.
    pub fn schedule(&mut self, context: Handle, after: Vec<Ticket>, work: Work) -> Result<Ticket> {
        let is_ready = self.queue.are_finished(&after);
        if is_ready && !matches!(work, Work::Host(_)) {
            return self.run(context, &work).map(|()| Ticket::default());
        }
        self.queue.issued += 1;
        let ticket = Ticket(self.queue.issued);
        self.queue.unfinished.insert(ticket, Queued { context, after, work: Some(work) });
        if is_ready {
            self.start(ticket);
        }
        Ok(ticket)
    }

    fn start(&mut self, ticket: Ticket) {
        let Some(Queued { context, work, .. }) = self.queue.unfinished.get_mut(&ticket) else { return };
        let (context, Some(work)) = (*context, work.take()) else { return };
        let driver = std::cell::RefCell::new(&mut *self);
        let status = answer(super::Call::named("queued work"), &|| match &work {
            Work::Host(function) => call_host(function.clone(), driver.borrow().fault_of(context), ticket),
            work => driver.borrow_mut().run(context, work),
        });
        // The call that issued it has returned, so a failure can only become the context's fault.
        if status != Status::SUCCESS {
            self.set_fault(context, status);
        }
        if status != Status::SUCCESS || !matches!(work, Work::Host(_)) {
            self.queue.unfinished.remove(&ticket);
        }
    }

    fn finish(&mut self, ticket: Ticket) {
        self.queue.unfinished.remove(&ticket);
        // Work waits only for earlier work, so one pass in order starts all that can start.
        for ticket in self.queue.unfinished.keys().copied().collect::<Vec<_>>() {
            if self.queue.are_finished(&self.queue.unfinished[&ticket].after) {
                self.start(ticket);
            }
        }
        WORK_FINISHED.notify_all();
    }

    fn run(&mut self, context: Handle, work: &Work) -> Result {
        match work {
            Work::Free(address) => self.free_buffer(*address),
            Work::Stamp(time) => {
                time.get_or_init(Instant::now);
                Ok(())
            }
            _ if self.fault_of(context).is_some() => Ok(()),
            Work::Kernel(launch) => self.run_kernel(context, launch),
            Work::Transfer(transfer) => transfer.run(&mut self.device),
            Work::Fill(fill) => fill.run(&mut self.device),
            Work::Host(_) | Work::Wait => Ok(()),
        }
    }
}

fn call_host(function: Arc<dyn Fn(Status) + Send + Sync>, fault: Option<Status>, ticket: Ticket) -> Result {
    let call = move || {
        IN_HOST_FUNCTION.set(true);
        function(fault.unwrap_or(Status::SUCCESS));
        if let Some(driver) = DRIVER.get() {
            lock(driver).finish(ticket);
        }
    };
    let spawned = std::thread::Builder::new().stack_size(8 << 20).spawn(call);
    spawned.map(drop).map_err(|error| Status::OPERATING_SYSTEM.because(format!("cannot start a thread: {error}")))
}
