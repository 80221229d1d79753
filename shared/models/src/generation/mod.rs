//! Generating text, a token at a time. A model only has to be a [`Decoder`].

mod command;
mod generator;
mod vocabulary;

pub use command::Generate;
use cuda_kernels::{Array, Gpu, Result};
pub use generator::{Continuation, Ending, Generator, Sampling};
pub use vocabulary::Vocabulary;

/// The most tokens that a decoder is given at once. A longer prompt comes in several chunks.
pub const CHUNK: usize = 64;

/// What changes from one token to the next. It lives on the device, so that one graph serves for every token.
pub struct Cursor {
    /// The tokens to read: room for a [`CHUNK`].
    pub tokens: Array<i32>,
    /// How many tokens come before them.
    pub position: Array<i32>,
    /// 1 × vocabulary: the score of each token that might come next.
    pub logits: Array<f32>,
}

impl Cursor {
    /// At the start of a text.
    pub fn new(gpu: &Gpu, vocabulary: usize) -> Result<Self> {
        Ok(Self { tokens: gpu.zeros([CHUNK])?, position: gpu.zeros([1])?, logits: gpu.zeros([1, vocabulary])? })
    }

    /// Sets the tokens to read, and their place in the text.
    pub fn set(&mut self, gpu: &Gpu, tokens: &[u32], position: usize) -> Result<()> {
        let tokens: Vec<i32> = tokens.iter().map(|&token| token as i32).collect();
        gpu.write(&tokens, self.tokens.view_mut().slice(0, 0..tokens.len())?)?;
        gpu.write(&[position as i32], &mut self.position)
    }
}

/// A language model, with its cache of the keys and values of the tokens so far.
pub trait Decoder {
    /// Queues the model on the cursor's first `count` tokens. That puts them in the cache, writes the logits of what
    /// follows the last, and moves the position on. The caller sees to it that they are in the vocabulary, and that
    /// the cache has room.
    fn read(&mut self, gpu: &Gpu, cursor: &mut Cursor, count: usize) -> Result<()>;
}
