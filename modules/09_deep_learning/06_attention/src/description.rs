//! The sizes and options of one attention.

use cudarc::driver::DevicePtr;
use lesson::{Error, Result};

/// The kernels count rows in an `int`, with room to round up to a tile.
const MAX_ROWS: usize = 1 << 30;

/// The sizes and options of one attention.
///
/// Queries and the output are batch × heads × queries × head size, and keys and values batch × heads × keys × head
/// size, unless [`by_token`](Self::by_token) or [`cached`](Self::cached) says otherwise. A gradient is shaped as its
/// array is. The head size is 64 or 128, no size is zero, and no array has more than 2³⁰ rows.
#[derive(Clone, Copy)]
#[must_use]
pub struct Attention<'a> {
    pub(crate) batch: usize,
    pub(crate) heads: usize,
    pub(crate) queries: usize,
    pub(crate) keys: usize,
    pub(crate) capacity: usize,
    pub(crate) head_size: usize,
    pub(crate) scale: f32,
    pub(crate) causal: bool,
    pub(crate) by_token: bool,
    pub(crate) mask: Option<&'a dyn DevicePtr<f32>>,
}

impl<'a> Attention<'a> {
    /// Every token attends to every other, with scores scaled by 1 / √head size.
    pub fn new([batch, heads, tokens, head_size]: [usize; 4]) -> Self {
        let (queries, keys, capacity, scale) = (tokens, tokens, tokens, (head_size as f64).sqrt().recip() as f32);
        Self { batch, heads, queries, keys, capacity, head_size, scale, causal: false, by_token: false, mask: None }
    }

    /// Query `i` sees only keys 0 to `i`, as with PyTorch's `is_causal`.
    pub fn causal(self) -> Self {
        Self { causal: true, ..self }
    }

    /// There are this many keys and values, and not one for each query.
    pub fn keys(self, keys: usize) -> Self {
        self.cached(keys, keys)
    }

    /// The keys and values are the first `length` tokens of arrays that have room for `capacity`.
    pub fn cached(self, length: usize, capacity: usize) -> Self {
        Self { keys: length, capacity, ..self }
    }

    /// Scores are scaled by this, which must be positive.
    pub fn scale(self, scale: f32) -> Self {
        Self { scale, ..self }
    }

    /// The arrays are batch × tokens × heads × head size, as a linear layer makes and takes them.
    pub fn by_token(self) -> Self {
        Self { by_token: true, ..self }
    }

    /// `mask`, batch × keys (or × the cache's capacity), is added to each key's scores. −∞ hides a key, such as padding.
    pub fn key_mask(self, mask: &'a dyn DevicePtr<f32>) -> Self {
        Self { mask: Some(mask), ..self }
    }

    #[doc(hidden)]
    pub fn check(&self) -> Result<()> {
        let Self { batch, heads, queries, keys, capacity, head_size, scale, .. } = *self;
        let rows = batch.saturating_mul(heads).saturating_mul(queries.max(capacity));
        Err(Error::input(if ![64, 128].contains(&head_size) {
            format!("the head size must be 64 or 128, and is {head_size}")
        } else if [batch, heads, queries, keys].contains(&0) {
            format!("no size may be zero: the batch is {batch}, with {heads} heads, {queries} queries and {keys} keys")
        } else if keys > capacity {
            format!("the cache has room for {capacity} tokens, and not for {keys}")
        } else if rows > MAX_ROWS {
            format!("batch x heads x tokens may be 2^30 at most, and is {batch}x{heads}x{}", queries.max(capacity))
        } else if !(scale.is_normal() && scale > 0.0) {
            format!("the scale must be positive and finite, and is {scale}")
        } else {
            return Ok(());
        }))
    }

    /// The shape of an array with room for this many tokens.
    #[doc(hidden)]
    pub fn shape(&self, tokens: usize) -> [usize; 4] {
        let [outer, inner] = if self.by_token { [tokens, self.heads] } else { [self.heads, tokens] };
        [self.batch, outer, inner, self.head_size]
    }
}
