//! A PTX emulator: PTX in, effects on memory out, with the bugs that it met and what each source line cost.
//!
//! A text goes through `syntax` (a tree), `rules` (what ptxas refuses), then `load` and `isa` (a compact `program`).
//! `run` executes that a warp at a time against `memory`, and tells `check` about every access. `timing` estimates how long a
//! real card would take.
//!
//! ```
//! use emulator::{Device, Launch, MemoryKind, Settings};
//!
//! let ptx = ".version 8.0 .target sm_80 .address_size 64
//!     .visible .entry answer(.param .u64 out) {
//!         .reg .u64 %out;
//!         ld.param.u64 %out, [out];
//!         st.global.u8 [%out], 42;
//!     }";
//! let mut device = Device::new(Settings::default());
//! let kernel = device.load(&[ptx])?.kernel("answer").ok_or("no such kernel")?;
//! let out = device.allocate(1, MemoryKind::Device)?;
//! let launch = Launch { grid: [1; 3], block: [1; 3], arguments: &out.to_le_bytes(), ..Launch::default() };
//! let outcome = device.launch(&kernel, &launch, &|_, _| ())?;
//!
//! let mut answer = [0];
//! device.read(out, &mut answer)?;
//! assert_eq!((answer, outcome.findings.len(), outcome.counters.global_store.requests), ([42], 0, 1));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod card;
mod check;
mod cost;
mod device;
mod finding;
mod footprint;
mod isa;
mod lanes;
mod launch;
mod load;
mod memory;
mod module;
mod program;
mod rules;
mod run;
mod syntax;
mod tensor_map;
mod timing;

pub use card::Card;
pub use cost::{Counters, LineCost, Traffic, WarpAccess};
pub use device::{Device, Settings};
pub use finding::{Finding, FindingKind, Location, Site, SourceLine, demangle};
pub use footprint::{Footprint, Span, Use};
pub use launch::{Launch, LaunchAttributes, LaunchError, Outcome};
pub use load::LoadError;
pub use memory::{Allocation, MemoryError, MemoryKind};
pub use module::{Kernel, KernelInfo, Module};
pub use tensor_map::TensorMap;
#[doc(hidden)]
pub use timing::{Bound, Estimate, Growth, Profile, Timing};
