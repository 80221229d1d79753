//! Reads users' files, for the lessons that take more than `.npy`. It is apart from `lesson` so that the other lessons
//! need not build the decoders.

mod csr;
pub mod edge_list;
pub mod image;
pub mod matrix_market;

pub use csr::Csr;
