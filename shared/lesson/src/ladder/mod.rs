//! What a lesson declares: its operations and cases, its rungs, and its baselines.

pub(crate) mod cub;
pub mod cusparse;
pub(crate) mod data_kind;
pub mod gemm;
pub(crate) mod kernel;
pub(crate) mod operation;
pub(crate) mod pytorch;
pub(crate) mod rung;
pub(crate) mod signature;
pub(crate) mod step;
