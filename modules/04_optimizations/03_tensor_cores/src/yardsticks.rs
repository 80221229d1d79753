//! What the tensor core lessons need to check a product on the CPU.

pub use lesson::gemm::{transposed, truncating_roundoff};
