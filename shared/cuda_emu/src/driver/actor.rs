//! Where a piece of work came from, for a report.

use std::fmt;

use super::{Call, Handle};
use crate::host_code::Caller;

/// Where work runs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Lane {
    Legacy,
    PerThread,
    /// The streams that the program created are counted from 1.
    Stream {
        number: usize,
        is_blocking: bool,
    },
    /// One launch of a graph.
    Graph(Handle),
    /// In no stream: the call itself does it.
    Host,
}

impl fmt::Display for Lane {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Legacy => f.write_str("the default stream"),
            Self::PerThread => f.write_str("a thread's default stream"),
            Self::Stream { number, is_blocking: true } => write!(f, "stream {number}"),
            Self::Stream { number, is_blocking: false } => write!(f, "non-blocking stream {number}"),
            Self::Graph(_) => f.write_str("a graph"),
            Self::Host => f.write_str("no stream"),
        }
    }
}

/// The call that issued a piece of work.
#[derive(Clone)]
pub(crate) struct Actor {
    pub lane: Lane,
    pub call: &'static str,
    pub caller: Option<Caller>,
}

impl Actor {
    /// The call that this thread is in. Noting its stack takes some microseconds.
    pub fn new(lane: Lane, with_stack: bool) -> Self {
        Self { lane, call: Call::current().name, caller: with_stack.then(Caller::here) }
    }

    pub fn in_lane(self, lane: Lane) -> Self {
        Self { lane, ..self }
    }
}
