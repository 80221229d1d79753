//! The text, cut into sequences, and the order in which training takes them.

use lesson::{Error, Random, Result};

use super::settings::Settings;

/// A label that `cross_entropy` passes over.
const IGNORED: i32 = -100;
/// Validation reads no more than this many batches.
const VALIDATION_BATCHES: usize = 4;

/// Sequence n is the `context` tokens from n × `context` on. Its labels are the same, one place later.
pub struct Text {
    tokens: Vec<u32>,
    context: usize,
    /// The first sequences are for training, and those after them for validation.
    pub training: usize,
    pub validation: Vec<usize>,
    seed: Option<u64>,
    /// The epoch that was last asked for, and its order.
    shuffled: (usize, Vec<usize>),
}

impl Text {
    pub fn new(tokens: Vec<u32>, settings: &Settings) -> Result<Self> {
        let &Settings { context, batch, validation, .. } = settings;
        let all = tokens.len().saturating_sub(1) / context;
        let held = if validation > 0.0 { ((all as f64 * f64::from(validation)).round() as usize).max(1) } else { 0 };
        if all < batch + held {
            return Err(Error::input(format!(
                "the text is too short for a batch: its {} tokens make {all} sequences of {context}, and a batch needs {batch}, \
                 with {held} more for validation. Lower --batch, --context or --validation",
                tokens.len()
            )));
        }
        let (training, read) = (all - held, held.min(VALIDATION_BATCHES * batch));
        let validation = (0..read).map(|index| training + index * held / read).collect();
        let seed = (!settings.in_order).then_some(settings.seed);
        Ok(Self { tokens, context, training, validation, seed, shuffled: (usize::MAX, Vec::new()) })
    }

    /// The sequence that comes after `seen` others. It follows from that count and the seed alone, so a resumed run, and
    /// any number of ranks, see the same order.
    pub fn sequence_after(&mut self, seen: usize) -> usize {
        let (epoch, place) = (seen / self.training, seen % self.training);
        let Some(seed) = self.seed else { return place };
        if self.shuffled.0 != epoch {
            let (random, mut order) = (Random::new(seed, &format!("epoch {epoch}")), Vec::from_iter(0..self.training));
            order.sort_by_cached_key(|&sequence| random.bits(sequence));
            self.shuffled = (epoch, order);
        }
        self.shuffled.1[place]
    }

    /// The tokens and the labels of these sequences, filled up to `rows` with sequences that count for nothing.
    pub fn batch(&self, sequences: &[usize], rows: usize) -> [Vec<i32>; 2] {
        [(0, 0), (1, IGNORED)].map(|(shift, filler)| {
            let ids =
                sequences.iter().flat_map(|sequence| &self.tokens[sequence * self.context + shift..][..self.context]);
            ids.map(|&id| id as i32).chain(std::iter::repeat(filler)).take(rows * self.context).collect()
        })
    }
}

/// FNV-1a of the tokens, by which a resumed run knows its text.
pub fn fingerprint(tokens: &[u32]) -> u64 {
    tokens.iter().fold(0xcbf2_9ce4_8422_2325, |hash, &token| (hash ^ u64::from(token)).wrapping_mul(0x100_0000_01b3))
}
