//! The sizes of a layer, and where things lie in its arrays. `layer.cuh` says the same to the kernels.

use std::ops::Range;

use lesson::{Error, Result};

/// Compressed key j pools the `POOLED` tokens from j × `STRIDE`.
pub const POOLED: usize = 32;
pub const STRIDE: usize = 16;
/// Tokens are selected in blocks of this many.
pub const BLOCK: usize = 64;
/// The first block and the two newest are always selected.
const FORCED: usize = 3;

#[derive(Clone, Copy, PartialEq)]
pub enum Branch {
    Compressed,
    Selected,
    Window,
}

pub const BRANCHES: [Branch; 3] = [Branch::Compressed, Branch::Selected, Branch::Window];

#[derive(Clone, Copy)]
pub struct Shape {
    pub batch: usize,
    /// When decoding, the room in the cache.
    pub tokens: usize,
    /// As many as the tokens, or one when decoding.
    pub queries: usize,
    pub heads: usize,
    /// The heads of keys and values.
    pub groups: usize,
    /// The length of a query, a key or a value.
    pub size: usize,
    /// How many blocks each token selects.
    pub picks: usize,
    pub window: usize,
}

/// One query of one sequence, and its place among that sequence's tokens.
#[derive(Clone, Copy)]
pub struct Token {
    pub sequence: usize,
    pub query: usize,
    pub position: usize,
}

impl Shape {
    /// Refuses what the kernels cannot do.
    pub fn new([batch, tokens, heads, groups, size, picks, window]: [usize; 7], is_decoding: bool) -> Result<Self> {
        let queries = if is_decoding { 1 } else { tokens };
        let rows = batch.saturating_mul(queries).saturating_mul(heads);
        let refusal = if !heads.is_multiple_of(groups) {
            format!("the {heads} heads (H) do not fall into {groups} equal groups (G)")
        } else if !size.is_multiple_of(8) || size > 128 {
            format!("the head size (D) is {size}, and must be a multiple of 8 up to 128")
        } else if !(FORCED..=32).contains(&picks) {
            format!("a token selects 3 to 32 blocks (N), the first and the two newest among them, and not {picks}")
        } else if rows.max(tokens) > 1 << 30 || heads > 1 << 16 {
            "there may be 2^16 heads (H) at most, and 2^30 tokens (T) or rows of q".into()
        } else {
            return Ok(Self { batch, tokens, queries, heads, groups, size, picks, window: window.min(tokens) });
        };
        Err(Error::input(refusal))
    }

    /// The heads in a group.
    pub fn group(&self) -> usize {
        self.heads / self.groups
    }

    /// A row is one head of one query.
    pub fn rows(&self) -> usize {
        self.batch * self.queries * self.heads
    }

    pub fn scale(&self) -> f64 {
        (self.size as f64).sqrt().recip()
    }

    pub fn blocks(&self) -> usize {
        self.tokens.div_ceil(BLOCK)
    }

    pub fn of_q(&self) -> [usize; 4] {
        [self.batch, self.queries, self.heads, self.size]
    }

    /// Each branch has keys and values of its own.
    pub fn of_k(&self) -> [usize; 5] {
        [BRANCHES.len(), self.batch, self.tokens, self.groups, self.size]
    }

    pub fn of_gates(&self) -> [usize; 4] {
        [self.batch, self.queries, self.heads, BRANCHES.len()]
    }

    /// The weights for keys, and those for values.
    pub fn of_pooling(&self) -> [usize; 3] {
        [2, POOLED, self.size]
    }

    /// Keys, and values. It is never empty, though fewer than 32 tokens leave it unused.
    pub fn of_compressed(&self) -> [usize; 5] {
        [2, self.batch, compressed_by(self.tokens).max(1), self.groups, self.size]
    }

    pub fn of_blocks(&self) -> [usize; 4] {
        [self.batch, self.queries, self.groups, self.picks]
    }

    /// The token's number among the queries of the whole batch.
    pub fn number(&self, token: Token) -> usize {
        token.sequence * self.queries + token.query
    }

    /// The blocks that compete for the picks which are not forced. There are none while the picks suffice for all.
    pub fn candidates(&self, token: Token) -> Range<usize> {
        let own = token.position / BLOCK;
        if own < self.picks { 1..1 } else { 1..own - 1 }
    }

    /// The most keys that a token at this position sees, in all three branches together.
    pub fn keys_seen(&self, position: usize) -> usize {
        compressed_by(position + 1) + (position + 1).min(self.picks * BLOCK) + (position + 1).min(self.window)
    }
}

/// How many compressed keys this many tokens complete.
pub fn compressed_by(tokens: usize) -> usize {
    (tokens / STRIDE).saturating_sub(1)
}

/// Where the row at these leading coordinates lies, in a row-major array of this shape.
pub fn row_at<const N: usize>(shape: &[usize], coordinates: [usize; N]) -> Range<usize> {
    let number = shape.iter().zip(coordinates).fold(0, |number, (extent, coordinate)| number * extent + coordinate);
    let len: usize = shape[N..].iter().product();
    number * len..(number + 1) * len
}
