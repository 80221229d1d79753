//! How the ranks find each other. All that they know at first is where rank 0 waits.
//!
//! 1. Each listens on a free port, and tells rank 0 which.
//! 2. The table of addresses goes down a binary tree, whose links stay open: rank r calls 2r + 1 and 2r + 2.
//! 3. Each calls the next rank, which closes the ring.
//!
//! So no rank keeps more than five connections, however large the job.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::io::{self, Read, Write};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener, TcpStream, ToSocketAddrs};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{self as unix, UnixListener, UnixStream};
use std::time::{Duration, Instant};

use lesson::{Error, Result};
use serde::{Deserialize, Serialize};

use crate::launcher::{Meeting, Place};
use crate::wire;

/// Raise it when any message changes.
const PROTOCOL: u32 = 1;
/// How long a caller has to say who it is.
const GREETING_TIME: Duration = Duration::from_secs(2);

pub struct Links {
    /// With each neighbour's rank: the parent first, if there is one.
    pub tree: Vec<(usize, TcpStream)>,
    pub ring: RingLinks,
}

pub struct RingLinks {
    pub previous: TcpStream,
    pub next: TcpStream,
}

#[derive(Serialize, Deserialize)]
struct Arrival {
    protocol: u32,
    rank: usize,
    size: usize,
    port: u16,
}

/// A rank's host and port. No host means rank 0's machine, which each rank has its own way to reach.
type Address = (Option<IpAddr>, u16);

#[derive(Serialize, Deserialize)]
enum Caller {
    Parent(Vec<Address>),
    Previous,
}

trait Socket: Read + Write {}
impl<T: Read + Write> Socket for T {}

struct Rendezvous<'a> {
    place: &'a Place,
    meeting: &'a Meeting,
    /// Rank 0's machine.
    first_host: IpAddr,
    patience: u32,
}

pub fn meet(place: &Place, meeting: &Meeting, patience: u32) -> Result<Links> {
    let first_host = match meeting {
        Meeting::Local(_) => Ipv4Addr::LOCALHOST.into(),
        Meeting::At(host, port) => {
            let addresses = (host.as_str(), *port).to_socket_addrs().map_err(failed(&format!("find {host}")))?;
            let first = addresses.min_by_key(SocketAddr::is_ipv6);
            first.ok_or_else(|| Error::input(format!("{host} has no address")))?.ip()
        }
    };
    application::doing(format!("rank {} is waiting for the others", place.rank));
    let links = Rendezvous { place, meeting, first_host, patience }.run();
    lesson::parts::end_activity();
    links
}

impl Rendezvous<'_> {
    fn run(&self) -> Result<Links> {
        let Place { rank, size, .. } = *self.place;
        let listener = self.listen(0).map_err(failed("listen for the other ranks"))?;
        let port = listener.local_addr().map_err(failed("learn its own port"))?.port();
        let (mut tree, mut previous, mut table) = (Vec::new(), None, Vec::new());
        if rank == 0 {
            table = self.take_arrivals(port)?;
        } else {
            self.arrive(port)?;
        }
        // The previous rank may get the table, and call, before the parent does.
        while table.is_empty() {
            match self.answer(&listener)? {
                (Caller::Parent(addresses), socket) => (table, tree) = (addresses, vec![((rank - 1) / 2, socket)]),
                (Caller::Previous, socket) => previous = Some(socket),
            }
        }
        for child in [2 * rank + 1, 2 * rank + 2].into_iter().filter(|&child| child < size) {
            tree.push((child, self.call(&table, child, &Caller::Parent(table.clone()))?));
        }
        let next = self.call(&table, (rank + 1) % size, &Caller::Previous)?;
        let previous = previous.map_or_else(|| self.answer(&listener).map(|(_, socket)| socket), Ok)?;
        Ok(Links { tree, ring: RingLinks { previous, next } })
    }

    /// Rank 0's side of step 1.
    fn take_arrivals(&self, own_port: u16) -> Result<Vec<Address>> {
        let size = self.place.size;
        let accept = self.open_meeting().map_err(failed(&format!("listen at {}", self.meeting_name())))?;
        let mut table: Vec<Option<Address>> = vec![None; size];
        table[0] = Some((None, own_port));
        while let Some(missing) = table.iter().position(Option::is_none) {
            let greeted = self.keep_trying(|| {
                let (mut socket, host) = accept()?;
                Ok((wire::receive::<Arrival>(&mut socket)?, socket, host))
            });
            let (arrival, socket, host) = greeted.map_err(|_| {
                let (count, seconds) = (table.iter().flatten().count(), self.patience);
                Error::failure(format!("rank {missing} did not come within {seconds} s (--patience); {count} did"))
            })?;
            let verdict = match table.get_mut(arrival.rank) {
                _ if arrival.protocol != PROTOCOL => Err("the ranks run different versions of this program".into()),
                _ if arrival.size != size => Err(format!("jobs of {size} and {} ranks have met", arrival.size)),
                Some(entry @ None) => {
                    *entry = Some((host, arrival.port));
                    Ok(())
                }
                _ => Err(format!("two processes claim to be rank {}", arrival.rank)),
            };
            // If that rank has died, calling it will show so.
            let _ = wire::send(socket, &verdict);
            verdict.map_err(Error::input)?;
        }
        Ok(table.into_iter().flatten().collect())
    }

    /// The other ranks' side of step 1.
    fn arrive(&self, port: u16) -> Result<()> {
        let patience = Some(Duration::from_secs(self.patience.into()));
        let connected = self.keep_trying(|| -> io::Result<Box<dyn Socket>> {
            match self.meeting {
                Meeting::Local(job) => {
                    let socket = UnixStream::connect_addr(&unix_address(job)?)?;
                    socket.set_read_timeout(patience).map(|()| Box::new(socket) as _)
                }
                Meeting::At(_, port) => {
                    let socket = TcpStream::connect_timeout(&(self.first_host, *port).into(), GREETING_TIME)?;
                    socket.set_read_timeout(patience).map(|()| Box::new(socket) as _)
                }
            }
        });
        let (name, seconds) = (self.meeting_name(), self.patience);
        let mut socket =
            connected.map_err(failed(&format!("reach rank 0 at {name} within {seconds} s (--patience)")))?;
        let arrival = Arrival { protocol: PROTOCOL, rank: self.place.rank, size: self.place.size, port };
        let verdict = wire::send(&mut socket, &arrival).and_then(|()| wire::receive::<Result<(), String>>(socket));
        verdict.map_err(failed(&format!("get rank 0's answer at {name}")))?.map_err(Error::input)
    }

    /// Gives a function that takes a caller, with its host, if one is waiting.
    #[expect(clippy::type_complexity)]
    fn open_meeting(&self) -> io::Result<Box<dyn Fn() -> io::Result<(Box<dyn Socket>, Option<IpAddr>)>>> {
        match self.meeting {
            Meeting::Local(job) => {
                let listener = UnixListener::bind_addr(&unix_address(job)?)?;
                listener.set_nonblocking(true)?;
                Ok(Box::new(move || {
                    let (socket, _) = listener.accept()?;
                    socket.set_read_timeout(Some(GREETING_TIME))?;
                    Ok((Box::new(socket), None))
                }))
            }
            Meeting::At(_, port) => {
                let listener = self.listen(*port)?;
                Ok(Box::new(move || {
                    let (socket, caller) = listener.accept()?;
                    socket.set_read_timeout(Some(GREETING_TIME))?;
                    Ok((Box::new(socket), Some(caller.ip()).filter(|host| !host.is_loopback())))
                }))
            }
        }
    }

    fn listen(&self, port: u16) -> io::Result<TcpListener> {
        let host = match self.first_host {
            host if self.meeting.is_on_loopback() => host,
            IpAddr::V4(_) => Ipv4Addr::UNSPECIFIED.into(),
            IpAddr::V6(_) => Ipv6Addr::UNSPECIFIED.into(),
        };
        let listener = TcpListener::bind((host, port))?;
        listener.set_nonblocking(true)?;
        Ok(listener)
    }

    fn call(&self, table: &[Address], rank: usize, caller: &Caller) -> Result<TcpStream> {
        let address = SocketAddr::new(table[rank].0.unwrap_or(self.first_host), table[rank].1);
        let called = TcpStream::connect_timeout(&address, Duration::from_secs(self.patience.into()));
        let greeted = called.and_then(|socket| {
            socket.set_nodelay(true)?;
            wire::send(&socket, caller).map(|()| socket)
        });
        greeted.map_err(failed(&format!("reach rank {rank} at {address}")))
    }

    fn answer(&self, listener: &TcpListener) -> Result<(Caller, TcpStream)> {
        let answered = self.keep_trying(|| {
            let (socket, _) = listener.accept()?;
            socket.set_read_timeout(Some(GREETING_TIME))?;
            let caller = wire::receive(&socket)?;
            socket.set_read_timeout(None)?;
            socket.set_nodelay(true).map(|()| (caller, socket))
        });
        let seconds = self.patience;
        answered.map_err(|_| Error::failure(format!("not all ranks came within {seconds} s (--patience)")))
    }

    /// Nobody may be there yet, and whoever calls may be no rank at all.
    fn keep_trying<T>(&self, attempt: impl Fn() -> io::Result<T>) -> io::Result<T> {
        let start = Instant::now();
        loop {
            match attempt() {
                Err(_) if application::interrupt::is_asked() => std::process::exit(130),
                Err(_) if start.elapsed().as_secs() < self.patience.into() => {
                    std::thread::sleep(Duration::from_millis(10));
                }
                outcome => return outcome,
            }
        }
    }

    fn meeting_name(&self) -> String {
        match self.meeting {
            Meeting::Local(job) => format!("this machine's meeting place for \"{job}\""),
            Meeting::At(host, port) => format!("{host}:{port}"),
        }
    }
}

/// An abstract address is no file, so none is left behind by a job that was killed.
fn unix_address(job: &str) -> io::Result<unix::SocketAddr> {
    let hash = BuildHasherDefault::<DefaultHasher>::new().hash_one(job);
    unix::SocketAddr::from_abstract_name(format!("cuda-kernels-{hash:x}"))
}

fn failed(task: &str) -> impl Fn(io::Error) -> Error {
    move |cause| Error::failure(format!("cannot {task}: {cause}"))
}
