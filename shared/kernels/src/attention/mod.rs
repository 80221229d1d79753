//! Multi-head attention, its gradients, and decoding from a cache. The lesson `attention` explains the kernels.

/// The options that every pass has.
macro_rules! score_options {
    () => {
        /// Multiplies the scores by this, which must be positive, and not by 1 / √head size.
        pub fn scale(mut self, scale: f32) -> Self {
            self.options.scale = Some(scale);
            self
        }

        /// Adds `mask`, batch × keys, to each key's scores. −∞ hides a key, such as padding.
        pub fn key_mask(mut self, mask: impl Into<View<'a, f32>>) -> Self {
            self.options.mask = Some(mask.into());
            self
        }
    };
}

/// Those that the forward and the backward pass must agree on.
macro_rules! training_options {
    () => {
        score_options!();

        /// Query `i` sees only keys 0 to `i`, as with PyTorch's `is_causal`.
        pub fn causal(self) -> Self {
            self.causal_offset(0)
        }

        /// Query `i` sees only keys 0 to `offset + i`: these queries follow `offset` earlier tokens. On the device it
        /// is one number or one for each sequence, and a negative one counts as 0.
        pub fn causal_offset(mut self, offset: impl Into<Scalar<'a, i32>>) -> Self {
            self.options.offset = Some(offset.into());
            self
        }

        /// For the lesson, which runs the slower kernels too.
        #[doc(hidden)]
        pub fn at_most(mut self, cores: Cores) -> Self {
            self.options.most = Some(cores);
            self
        }
    };
}

mod append;
mod backward;
mod decode;
mod forward;
#[allow(missing_docs)] // It is hidden from the documentation.
mod job;
pub(crate) mod position;
#[allow(missing_docs)]
mod variant;

pub use append::{AppendToCache, append_to_cache};
pub use backward::{AttentionBackward, attention_backward};
pub use decode::{AttentionDecode, attention_decode};
pub use forward::{Attention, attention};

/// What the lesson needs.
pub mod internals {
    pub use super::job::{Job, Role};
    pub use super::variant::{Cores, HEADERS, HOPPER_SHARED_BYTES, Variant};
}
