//! GPT-2 on the library's kernels, for the lessons `gpt2` and `rlhf`. Start with `model.rs`, which has the forward and the
//! backward pass.

#![expect(missing_docs, reason = "it is two lessons' own code, to be read in its source")]

mod blocks;
mod config;
mod model;
mod parameters;
pub mod reference;
mod step;

pub use blocks::as_heads;
pub use config::Config;
pub use parameters::{Affine, Tensor};
pub use step::{BETAS, State, Trainer};
