//! Pretrained models from the Hugging Face hub or a folder: their files and weights, and generating text.
//!
//! ```no_run
//! let model = models::Model::find("openai-community/gpt2".as_ref())?;
//! let tokenizer = model.tokenizer()?;
//! let final_gain: Vec<f32> = model.weights()?.floats("ln_f.weight", &[768])?;
//! # Ok::<(), lesson::Error>(())
//! ```

pub mod generation;
mod model;
#[doc(hidden)]
pub mod testing;

pub use model::Model;
pub use tensors::{self as weights, Weights};
