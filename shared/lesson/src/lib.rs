//! What every cuda-kernels lesson shares: options, device, inputs, checks, timing and reports.
//!
//! A lesson declares its sizes and arrays, and gives a function that runs one case with plain cudarc. The same code
//! runs on a GPU and on the emulator.
//!
//! ```no_run
//! use cudarc::driver::{LaunchConfig, PushKernelArg};
//! use lesson::{Expected, Operation, Result, Run, Rung, Work, parallel};
//!
//! # const NAIVE: Rung = Rung::new(lesson::SourceFile::new("1_naive.cu", "")); /*
//! const NAIVE: Rung = lesson::rung!("1_naive.cu");
//! # */
//!
//! fn main() -> std::process::ExitCode {
//!     let operation = Operation::new("RxC", transpose).input::<f32>("x", "RxC").output::<f32>("y", "CxR");
//!     lesson::run!(operation.on_gpu([[16384, 16384]]).on_emulator([[256, 256]]).edges([[1, 1], [33, 31]]))
//! }
//!
//! fn transpose(run: &mut Run, [rows, cols]: [usize; 2]) -> Result<()> {
//!     let input = run.input::<f32>("x", [rows, cols])?; // seeded noise, or the user's file
//!     let expected = Expected::exact(parallel::map(input.len(), |i| input[i % rows * cols + i / rows]));
//!
//!     let stream = run.stream();
//!     let x = stream.clone_htod(&input)?;
//!     let mut y = run.output("y", [cols, rows], expected)?;
//!     let config = LaunchConfig::for_num_elems(input.len() as u32);
//!
//!     run.work(Work::bytes(2 * x.num_bytes()));
//!     run.solve(&[("x", &x)], &mut y)?; // a user's own launch, if there is one
//!     for rung in [NAIVE] {
//!         let Some(kernel) = run.rung(rung)? else { continue };
//!         // SAFETY: the arguments match the kernel's, and both buffers hold rows * cols floats.
//!         run.check_and_time(&mut y, |y| unsafe {
//!             stream.launch_builder(&kernel).arg(&x).arg(y).arg(&rows).arg(&cols).launch(config)
//!         })?;
//!     }
//!     run.copy_baseline()
//! }
//! ```

mod arrays;
mod checking;
mod command;
mod error;
mod hardware;
mod ladder;
mod reporting;
mod run;
mod solve;
pub mod testing;

use arrays::{element, npy, output, random};
use checking::{compare, expected, sum};
use command::{cases, console, destination, help, options, pipes, plan, progress, restart, session};
use hardware::{buffer, device, emulation, memory, probe, timing};
use ladder::{cub, data_kind, kernel, operation, pytorch, rung, signature, step};
use reporting::{figures, table};

pub use arrays::parallel;
pub use buffer::{InUse, check_buffer};
pub use checking::reference;
pub use cub::Cub;
pub use cuda_emu::FindingKind;
pub use cuda_kernels_runtime::{Float, SourceFile};
pub use data_kind::DataKind;
pub use element::Element;
pub use error::{Error, ErrorKind, Result};
pub use expected::Expected;
pub use hardware::grid;
#[doc(hidden)]
pub use hardware::rows;
pub use kernel::Kernel;
#[doc(hidden)]
pub use ladder::{cusparse as cusparse_descriptors, gemm};
pub use memory::check_host as check_host_memory;
pub use npy::shape as npy_shape;
#[doc(hidden)]
pub use npy::{NpyKind, complex_shape as npy_complex_shape, is_npy, kind as npy_kind, values as npy_values};
pub use operation::{Case, Encode, Operation, ShapeOf};
pub use output::{HostOutput, Output, Outputs};
pub use pytorch::PyTorch;
pub use random::Random;
pub use report::Work;
pub use reporting::{plot, report};
pub use run::Run;
pub use rung::Rung;
#[doc(hidden)]
pub use session::Lesson;
pub use solve::SolveInput;
pub use step::{Library, Step};
pub use sum::Sum;
#[doc(hidden)]
pub use timing::Timer;
pub use timing::elapsed_ms;

/// What the `application` crate builds its commands from. It may change in any release.
#[doc(hidden)]
pub mod parts {
    pub use crate::cases::{hold_back_panics, without_panic};
    pub use crate::console::{print, tell};
    pub use crate::destination::{check as check_file, write as write_file};
    pub use crate::device::open_for_command;
    pub use crate::figures::bytes;
    pub use crate::hardware::turns::VARIABLE as TURNS_VARIABLE;
    pub use crate::kernel::toolkit_for;
    pub use crate::npy::write as write_npy;
    pub use crate::progress::{begin as begin_activity, end as end_activity};
}
