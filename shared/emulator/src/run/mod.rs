//! Runs a launch. `grid` hands blocks to host threads, `cluster` and `block` take turns among warps, `warp` chooses which lanes go
//! next, and `interpreter` runs their instructions; the other files are its instructions, by subject.

mod access;
mod atomic;
mod barrier;
mod block;
mod builtin;
mod bulk;
mod call;
mod cluster;
mod collective;
mod copy_async;
mod frame;
mod grid;
mod hand_over;
pub(crate) mod hints;
mod interpreter;
mod locate;
mod matrix;
mod mbarrier;
mod overtaking;
mod printf;
mod progress;
mod races;
mod racing_loads;
mod repeated_load;
mod report;
mod stretch;
mod transposed_read;
mod warp;
mod warpgroup;
mod watchdog;
mod worker;

pub(crate) use builtin::Builtin;
pub(crate) use grid::launch;
pub(crate) use locate::Addresses;
pub(crate) use mbarrier::Mbarrier;
pub(crate) use report::place_in;

/// The error is a finding that ends the launch.
type Fallible<T = ()> = Result<T, Box<crate::Finding>>;
