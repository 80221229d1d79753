//! A binary tree of connections over the ranks. Small sums go up and down it, and it carries the news of a death.
//!
//! A thread listens to each neighbour, and another tells them every second that this rank lives. Neither waits for
//! the GPU, so they work while the rest of the process is stuck in a sum that will never end.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::io::ErrorKind::{Interrupted, TimedOut, WouldBlock};
use std::net::TcpStream;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::Duration;

use lesson::{Error, Result};
use serde::{Deserialize, Serialize};

use crate::wire;

const SECOND: Duration = Duration::from_secs(1);

#[derive(Serialize, Deserialize)]
enum Message {
    Heartbeat,
    /// The bits of `f64`s, since JSON has no NaN.
    Numbers(Vec<u64>),
    Left(Departure),
    /// Why the job is over.
    Failed(String),
}

/// A rank that left in good order. That is a failure only if another starts a collective which it never joined.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Departure {
    rank: usize,
    collectives: u64,
}

#[derive(Default)]
struct Progress {
    /// How many collectives, which are calls that all ranks must make, this one has started.
    collectives: u64,
    earliest_departure: Option<Departure>,
    has_left: bool,
}

/// What the threads share.
pub struct Watch {
    rank: usize,
    neighbours: Vec<Mutex<TcpStream>>,
    progress: Mutex<Progress>,
    /// Held by work that the end of the job must wait for.
    undisturbed: Mutex<()>,
}

pub struct Tree {
    pub watch: Arc<Watch>,
    /// The numbers from each neighbour. Rank 0 has no parent, and for the others it comes first.
    inboxes: Vec<Receiver<Vec<u64>>>,
}

impl Tree {
    pub fn watching(rank: usize, links: Vec<(usize, TcpStream)>, patience: u32) -> Result<Self> {
        let start = || {
            let neighbours: std::io::Result<_> = links.iter().map(|link| link.1.try_clone().map(Mutex::new)).collect();
            let (progress, undisturbed) = Default::default();
            let watch = Arc::new(Watch { rank, neighbours: neighbours?, progress, undisturbed });
            let mut inboxes = Vec::new();
            for (neighbour, socket) in links {
                let (watch, (sender, inbox)) = (watch.clone(), channel());
                thread::Builder::new().spawn(move || watch.listen(neighbour, &socket, &sender, patience))?;
                inboxes.push(inbox);
            }
            let beating = Arc::downgrade(&watch);
            thread::Builder::new().spawn(move || {
                while beating.upgrade().map(|watch| watch.tell_all(&Message::Heartbeat)).is_some() {
                    thread::sleep(SECOND);
                }
            })?;
            Ok(Self { watch, inboxes })
        };
        start().map_err(|cause: std::io::Error| Error::failure(format!("cannot watch the other ranks: {cause}")))
    }

    /// Partial sums go up to rank 0, and its total comes down, so all get the same bits.
    pub fn sum(&self, numbers: &mut [f64]) -> Result<()> {
        self.watch.start_collective();
        let (parents, count) = (usize::from(self.watch.rank > 0), numbers.len());
        let children = parents..self.inboxes.len();
        let send = |to: usize, numbers: &[f64]| {
            self.watch.tell(to, &Message::Numbers(numbers.iter().map(|number| number.to_bits()).collect()));
        };
        let receive = |from: usize| match self.inboxes[from].recv() {
            Ok(bits) if bits.len() == count => Ok(bits.into_iter().map(f64::from_bits)),
            Ok(_) => Err(Error::failure("the ranks are out of step: they sum different numbers of values")),
            Err(_) => self.watch.lose_contact("a neighbour left in the middle of a sum"),
        };
        for child in children.clone() {
            numbers.iter_mut().zip(receive(child)?).for_each(|(sum, term)| *sum += term);
        }
        for parent in 0..parents {
            send(parent, numbers);
            numbers.iter_mut().zip(receive(parent)?).for_each(|(sum, total)| *sum = total);
        }
        children.for_each(|child| send(child, numbers));
        Ok(())
    }

    /// A hash of each rank's bytes. Each fills its own place among zeros, and an `f64` holds 52 bits exactly.
    pub fn gather(&self, size: usize, bytes: &[u8]) -> Result<Vec<f64>> {
        let mut hashes = vec![0.0; size];
        hashes[self.watch.rank] = (BuildHasherDefault::<DefaultHasher>::new().hash_one(bytes) >> 12) as f64;
        self.sum(&mut hashes).map(|()| hashes)
    }

    pub fn undisturbed<T>(&self, work: impl FnOnce() -> T) -> T {
        let _held = lock(&self.watch.undisturbed);
        work()
    }
}

impl Drop for Tree {
    fn drop(&mut self) {
        let mut progress = lock(&self.watch.progress);
        progress.has_left = true;
        self.watch.tell_all(&Message::Left(Departure { rank: self.watch.rank, collectives: progress.collectives }));
    }
}

impl Watch {
    pub fn start_collective(&self) {
        lock(&self.progress).collectives += 1;
        self.check_that_all_are_here();
    }

    /// Says that this rank could not do its part of the collectives that it started, so nobody should wait for it.
    pub fn disown_collectives(&self) {
        lock(&self.progress).collectives = 0;
    }

    /// Ends the job for a broken connection. The neighbour has most likely stopped for another rank's sake, so the
    /// tree gets a moment to bring the first cause.
    pub fn lose_contact(&self, cause: &str) -> ! {
        thread::sleep(2 * SECOND);
        self.end_job(cause)
    }

    fn listen(&self, neighbour: usize, socket: &TcpStream, inbox: &Sender<Vec<u64>>, patience: u32) {
        let cause = loop {
            if !speaks_within(socket, patience) {
                break format!("rank {neighbour} has been silent for {patience} s (--patience)");
            }
            match wire::receive(socket) {
                Ok(Message::Heartbeat) => {}
                Ok(Message::Numbers(bits)) => drop(inbox.send(bits)),
                Ok(Message::Left(departure)) => {
                    self.note(departure);
                    if departure.rank == neighbour {
                        return;
                    }
                }
                Ok(Message::Failed(cause)) => break cause,
                Err(_) => break format!("rank {neighbour} has died"),
            }
        };
        if !lock(&self.progress).has_left {
            self.end_job(&cause);
        }
    }

    fn note(&self, departure: Departure) {
        let mut progress = lock(&self.progress);
        if progress.earliest_departure.is_none_or(|earliest| departure.collectives < earliest.collectives) {
            progress.earliest_departure = Some(departure);
            self.tell_all(&Message::Left(departure));
        }
        drop(progress);
        self.check_that_all_are_here();
    }

    fn check_that_all_are_here(&self) {
        let Progress { collectives, earliest_departure, has_left } = *lock(&self.progress);
        if let Some(departure) = earliest_departure.filter(|departure| departure.collectives < collectives && !has_left)
        {
            self.end_job(&format!("rank {} has left before the others", departure.rank));
        }
    }

    fn end_job(&self, cause: &str) -> ! {
        self.tell_all(&Message::Failed(cause.into()));
        let _held = lock(&self.undisturbed);
        application::say(&format!("error: rank {} stops, because {cause}", self.rank));
        // SAFETY: it only ends the process. `exit` would run the driver's handlers, which wait for the stuck GPU.
        unsafe { libc::_exit(1) }
    }

    fn tell_all(&self, message: &Message) {
        (0..self.neighbours.len()).for_each(|neighbour| self.tell(neighbour, message));
    }

    /// If the neighbour is gone, the thread that listens to it will find out why.
    fn tell(&self, neighbour: usize, message: &Message) {
        let _ = wire::send(&*lock(&self.neighbours[neighbour]), message);
    }
}

/// Whether there is something to read, or the connection has ended. It counts waits of a second and reads no clock,
/// so a job that was suspended as a whole can go on.
fn speaks_within(socket: &TcpStream, seconds: u32) -> bool {
    let _ = socket.set_read_timeout(Some(SECOND));
    let is_silent =
        |_| socket.peek(&mut [0]).is_err_and(|error| matches!(error.kind(), WouldBlock | TimedOut | Interrupted));
    let speaks = !(0..seconds).all(is_silent);
    let _ = socket.set_read_timeout(Some(seconds * SECOND));
    speaks
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
