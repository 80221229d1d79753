//! What the walkthroughs of Triton, CUTLASS, MLIR, PyCUDA and PyTorch share.
//!
//! Each job makes its arrays and its reference, hands them to the lesson, and then runs the course's own kernel and a
//! baseline. So every tool does the very same work. It is for the course's own use, and may change in any release.

mod attention;
mod jobs;
pub mod tool;

pub use attention::{Attention, attention};
pub use jobs::{Add, Matmul, OURS, Softmax, add, library, matmul, softmax};
