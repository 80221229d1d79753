//! Losses. Each writes its gradient in the same pass, if it is asked for one.

pub(crate) mod cross_entropy;
pub(crate) mod pointwise;
pub(crate) mod reduction;
pub(crate) mod triplet;

use cuda_kernels_runtime::SourceFile;

use crate::pitch::{DIVISOR, MATRIX_ROW, PITCH};

/// What the losses' kernels include.
pub const LOSS_HEADERS: &[SourceFile] = &[source!("labels.cuh"), source!("upstream.cuh"), DIVISOR, PITCH, MATRIX_ROW];
