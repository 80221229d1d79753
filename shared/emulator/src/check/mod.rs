//! What watches a running kernel: the race detector, the tracking of uninitialized values, and the counters.
//!
//! A race is two accesses to one byte, one of them a write, that nothing orders. `shadow` remembers recent accesses to
//! each word, and `order` knows which of them a thread has been ordered after, with `clock` for what it has learnt
//! from other warps and blocks.

pub(crate) mod clock;
pub(crate) mod global_shadow;
pub(crate) mod order;
pub(crate) mod pattern;
pub(crate) mod shadow;
pub(crate) mod taint;
pub(crate) mod tally;
pub(crate) mod traffic;
