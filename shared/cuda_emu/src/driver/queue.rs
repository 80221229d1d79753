//! Runs the work that streams are given.
//!
//! The order in which work is issued is always a valid order to run it in, so it runs at once. Only a host function
//! runs on a thread of its own, since it may wait for the thread that issued it. Work behind one waits in the queue.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::sync::{Arc, Condvar, OnceLock, PoisonError};
use std::time::Instant;

use emulator::{Footprint, Use};

use super::actor::Actor;
use super::copy::Transfer;
use super::launch::KernelLaunch;
use super::memset::Fill;
use super::order::{Clock, Tick};
use super::stream::HostCall;
use super::{Call, DRIVER, Driver, Handle, Locked, Result, Status, answer, guard};
use crate::{lock, monitor};

/// One step of a stream or a graph.
#[derive(Clone)]
pub(crate) enum Work {
    Kernel(KernelLaunch),
    Transfer(Transfer),
    Fill(Fill),
    Host(HostCall),
    Free(u64),
    /// Notes the time for an event.
    Stamp(Arc<OnceLock<Instant>>),
    /// Only holds back what follows.
    Wait,
}

impl Work {
    pub fn uses_memory(&self) -> bool {
        !matches!(self, Self::Host(_) | Self::Stamp(_) | Self::Wait)
    }
}

/// Names a piece of work. The default names none.
#[derive(Clone, Default)]
pub(crate) struct Ticket {
    /// It has run once the queue no longer holds this number; 0 never was there.
    number: u64,
    /// What a GPU would be sure to have finished when this has.
    clock: Clock,
}

/// Work, with its place in the order.
pub(crate) struct Job {
    pub work: Work,
    pub actor: Actor,
    pub context: Handle,
    pub clock: Clock,
    /// Only work that uses memory has one.
    pub tick: Option<Tick>,
}

struct Queued {
    context: Handle,
    after: Vec<u64>,
    /// Taken when it starts.
    job: Option<Job>,
}

#[derive(Default)]
pub(crate) struct Queue {
    unfinished: BTreeMap<u64, Queued>,
    last_number: u64,
}

impl Queue {
    fn have_run(&self, tickets: &[Ticket]) -> bool {
        self.are_gone(tickets.iter().map(|ticket| ticket.number))
    }

    fn are_gone(&self, mut numbers: impl Iterator<Item = u64>) -> bool {
        !numbers.any(|number| self.unfinished.contains_key(&number))
    }
}

static WORK_FINISHED: Condvar = Condvar::new();

thread_local! {
    static IN_HOST_FUNCTION: Cell<bool> = const { Cell::new(false) };
}

pub(crate) fn is_in_host_function() -> bool {
    IN_HOST_FUNCTION.get()
}

/// Waits until `tickets` have run, and lets other threads use the driver meanwhile. On a GPU the call might not wait,
/// so the program may not rely on it.
pub(crate) fn let_run(driver: Locked, tickets: &[Ticket]) -> Locked {
    WORK_FINISHED.wait_while(driver, |driver| !driver.queue.have_run(tickets)).unwrap_or_else(PoisonError::into_inner)
}

/// Waits for `tickets`, as the call does on a GPU.
pub(crate) fn wait(driver: Locked, tickets: &[Ticket]) -> Locked {
    let mut driver = let_run(driver, tickets);
    driver.note_finished(tickets);
    driver
}

/// Waits for all that `context` has been given so far.
pub(crate) fn drain(driver: Locked, context: Handle) -> Locked {
    let tickets = driver.all_work_of(context);
    wait(driver, &tickets)
}

impl Driver {
    pub fn all_work_of(&self, context: Handle) -> Vec<Ticket> {
        let its_own = self.queue.unfinished.iter().filter(|(_, queued)| queued.context == context);
        let mut tickets: Vec<_> = its_own.map(|(&number, _)| Ticket { number, ..Ticket::default() }).collect();
        tickets.extend(self.contexts.get(&context).map(|context| Ticket { number: 0, clock: context.issued.clone() }));
        tickets
    }

    /// The host has learnt that `tickets` have finished, which is also when a GPU hands over what kernels printed.
    fn note_finished(&mut self, tickets: &[Ticket]) {
        self.host_learns(tickets.iter().map(|ticket| &ticket.clock));
        monitor::flush_printf();
    }

    /// Answers whether `tickets` have finished. A yes is as good as a wait.
    pub fn query(&mut self, context: Handle, tickets: &[Ticket]) -> Result {
        self.reveal_fault(context)?;
        if !self.queue.have_run(tickets) {
            return Err(Status::NOT_READY.into());
        }
        self.note_finished(tickets);
        Ok(())
    }

    /// Runs `work` now if all of `after` has run, or else once it has.
    pub fn schedule(&mut self, context: Handle, after: &[Ticket], work: Work, actor: Actor) -> Result<Ticket> {
        let mut clock = self.ledger.known_to_host.clone();
        after.iter().for_each(|ticket| clock.join(&ticket.clock));
        let tick = work.uses_memory().then(|| self.ledger.issued.add_after(&mut clock));
        self.contexts.find_mut(context)?.issued.join(&clock);

        let (is_ready, job) = (self.queue.have_run(after), Job { work, actor, context, clock: clock.clone(), tick });
        if is_ready && !matches!(job.work, Work::Host(_)) {
            return self.run(&job).map(|()| Ticket { number: 0, clock });
        }
        self.queue.last_number += 1;
        let (number, after) = (self.queue.last_number, after.iter().map(|ticket| ticket.number).collect());
        self.queue.unfinished.insert(number, Queued { context, after, job: Some(job) });
        if is_ready {
            self.start(number);
        }
        Ok(Ticket { number, clock })
    }

    fn start(&mut self, number: u64) {
        let Some(job) = self.queue.unfinished.get_mut(&number).and_then(|queued| queued.job.take()) else { return };
        if matches!(job.work, Work::Host(_)) {
            // It may tell any thread that it has been called.
            self.note_finished(&[Ticket { number, clock: job.clock.clone() }]);
        }
        let driver = RefCell::new(&mut *self);
        let status = answer(Call::named("queued work"), &|| match job.work {
            Work::Host(call) => call_host(call, driver.borrow().fault_of(job.context), number),
            _ => driver.borrow_mut().run(&job),
        });
        // The call that issued it has returned, so a failure can only become the context's fault.
        if status != Status::SUCCESS {
            self.set_fault(job.context, status);
        }
        if status != Status::SUCCESS || !matches!(job.work, Work::Host(_)) {
            self.queue.unfinished.remove(&number);
        }
    }

    fn finish(&mut self, number: u64) {
        self.queue.unfinished.remove(&number);
        // Work waits only for earlier work, so one pass in order starts all that can start.
        for number in self.queue.unfinished.keys().copied().collect::<Vec<_>>() {
            if self.queue.are_gone(self.queue.unfinished[&number].after.iter().copied()) {
                self.start(number);
            }
        }
        WORK_FINISHED.notify_all();
    }

    fn run(&mut self, job: &Job) -> Result {
        if let Work::Stamp(time) = &job.work {
            time.get_or_init(Instant::now);
        }
        if !job.work.uses_memory() {
            return Ok(());
        }
        guard::lift();
        self.report_trespasses();
        self.prepare_for(job);
        let result = self.use_memory(job);
        self.guard_host_memory();
        result
    }

    fn use_memory(&mut self, job: &Job) -> Result {
        let footprint = match &job.work {
            Work::Free(address) => {
                let bytes = self.buffers.get(address).map_or(0, |buffer| buffer.bytes as u64);
                self.report_races(job, Footprint::of_ranges([(Use::Write, *address..address + bytes)]));
                return self.free_buffer(*address);
            }
            _ if self.fault_of(job.context).is_some() => return Ok(()),
            Work::Kernel(launch) => return self.run_kernel(job, launch),
            Work::Transfer(transfer) => transfer.run(&mut self.device)?,
            Work::Fill(fill) => fill.run(&mut self.device)?,
            Work::Host(_) | Work::Stamp(_) | Work::Wait => return Ok(()),
        };
        self.report_races(job, footprint);
        Ok(())
    }
}

fn call_host(call: HostCall, fault: Option<Status>, number: u64) -> Result {
    let call = move || {
        IN_HOST_FUNCTION.set(true);
        call.make(fault.unwrap_or(Status::SUCCESS));
        if let Some(driver) = DRIVER.get() {
            lock(driver).finish(number);
        }
    };
    let spawned = std::thread::Builder::new().stack_size(8 << 20).spawn(call);
    spawned.map(drop).map_err(|error| Status::OPERATING_SYSTEM.because(format!("cannot start a thread: {error}")))
}
