//! What goes into a launch, and what comes out.

use std::fmt;

use crate::{Counters, Finding, Footprint, LineCost, Profile, Timing};

/// The shape and the arguments of a launch.
#[derive(Clone, Debug, Default)]
pub struct Launch<'a> {
    /// Blocks along x, y and z.
    pub grid: [u32; 3],
    /// Threads of a block along x, y and z.
    pub block: [u32; 3],
    /// The size of `extern __shared__` arrays.
    pub dynamic_shared_bytes: usize,
    /// The arguments, packed as [`KernelInfo::parameters`](crate::KernelInfo::parameters) says.
    pub arguments: &'a [u8],
    /// Whether the whole grid may synchronise.
    pub cooperative: bool,
}

/// What more a launch may have on Hopper. Start from the default, and set fields.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct LaunchAttributes<'a> {
    /// Blocks of a cluster along x, y and z, unless the kernel says so itself.
    pub cluster: Option<[u32; 3]>,
    /// For a dependent launch, the summarised footprint of the launch that it may overlap.
    #[doc(hidden)]
    pub overlaps: Option<&'a Footprint>,
    /// Asks for the outcome's `profile`.
    #[doc(hidden)]
    pub timing: Option<Timing>,
}

/// What a launch did, the grids that it launched in turn included.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Outcome {
    /// The bugs found. A fatal one, if there is any, comes last.
    pub findings: Vec<Finding>,
    /// What works on today's GPUs but is not promised to. A warning fails nothing.
    pub warnings: Vec<Finding>,
    /// The totals of `lines`.
    pub counters: Counters,
    /// The cost of each source line, in source order. A grid that ended in a fatal finding adds nothing.
    pub lines: Vec<LineCost>,
    /// What device `printf` wrote, in block order.
    pub printed: String,
    /// The global memory that it used. The driver takes this for its own checks.
    #[doc(hidden)]
    pub footprint: Footprint,
    /// What to estimate its time from, if that was asked for. One that faults or launches others has none.
    #[doc(hidden)]
    pub profile: Option<Profile>,
}

/// A launch that could not start.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LaunchError(pub(crate) String);

impl fmt::Display for LaunchError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for LaunchError {}
