//! Arrays whose rows may lie apart, as kernels take them: the host's half of `pitch.cuh`.

pub(crate) mod divisor;
mod flat;
mod members;
mod rows;

use cuda_kernels_runtime::SourceFile;

pub(crate) use flat::{Elements, Flat};
pub(crate) use members::Members;

pub(crate) use rows::{Matrix, Passes, Rows};

pub(crate) const DIVISOR: SourceFile = source!("divisor.cuh");
pub(crate) const PITCH: SourceFile = source!("pitch.cuh");
pub(crate) const MATRIX_ROW: SourceFile = source!("matrix_row.cuh");
