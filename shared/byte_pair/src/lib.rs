//! Byte-level byte-pair encoding (BPE) on the CPU, from a model's `tokenizer.json`: GPT-2's, SmolLM2's, Llama 3's, Qwen2's
//! and others of their kinds. The ids are those of Hugging Face's `tokenizers`.
//!
//! Text becomes ids in three steps. Added tokens, such as `<|endoftext|>`, are cut out. What lies between them is
//! split into pieces, which are roughly words. Each piece starts as a token a byte, and neighbours are merged.
//!
//! ```
//! let tokenizer = byte_pair::Tokenizer::from_json(
//!     r#"{
//!         "pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": false},
//!         "model": {"vocab": {"a": 0, "b": 1, "Ġ": 2, "ab": 3, "Ġab": 4}, "merges": ["a b", "Ġ ab"]}
//!     }"#,
//! )?;
//! assert_eq!(tokenizer.encode("ab abb"), [3, 4, 1]);
//! assert_eq!(tokenizer.bytes_of(4), Some(&b" ab"[..]));
//! # Ok::<(), byte_pair::Error>(())
//! ```

mod added;
mod alphabet;
mod file;
mod merge;
mod split;

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;

use rustc_hash::FxHashMap;
use unicode_normalization_alignments::{IsNormalized, UnicodeNormalization, is_nfc_quick};

pub use added::AddedToken;
use added::Stretch;
pub use alphabet::spell;
pub use merge::Merge;
pub use split::{Class, Pattern};

/// Why a `tokenizer.json` cannot be used.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error(String);

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

impl std::error::Error for Error {}

/// A model's vocabulary, and its rules for splitting and merging.
#[derive(Clone)]
pub struct Tokenizer {
    /// The bytes of each id. A vocabulary may have gaps.
    bytes: Vec<Option<Box<[u8]>>>,
    /// The ids that merging can reach: all but the added tokens.
    ids: FxHashMap<Box<[u8]>, u32>,
    byte_ids: [Option<u32>; 256],
    merges: merge::Merges,
    ignores_merges: bool,
    /// Whether text is first put in Unicode's composed form, NFC.
    composes: bool,
    pattern: Pattern,
    added: added::AddedTokens,
    leading: Vec<u32>,
}

impl Tokenizer {
    /// Reads the text of a `tokenizer.json`. Its `truncation` and `padding` are ignored.
    pub fn from_json(json: &str) -> Result<Tokenizer, Error> {
        file::read(json).map_err(Error)
    }

    /// The ids of `text`. Special tokens in it are recognised, and none is added.
    ///
    /// A byte that has no token is dropped, as in `tokenizers`. SmolLM2 lacks some control characters.
    pub fn encode(&self, text: &str) -> Vec<u32> {
        let mut ids = Vec::with_capacity(text.len() / 4);
        let mut merger = merge::Merger::default();
        // Most words come again, so remember where the ids of each were first written.
        let mut seen: FxHashMap<&str, Range<usize>> = FxHashMap::default();
        let normalized = self.normalized(text);
        for (stretch, added) in self.stretches(&normalized) {
            for piece in self.pattern.pieces(stretch) {
                if let Some(earlier) = seen.get(piece) {
                    ids.extend_from_within(earlier.clone());
                    continue;
                }
                let start = ids.len();
                self.encode_piece(piece.as_bytes(), &mut merger, &mut ids);
                if seen.len() < MOST_REMEMBERED {
                    seen.insert(piece, start..ids.len());
                }
            }
            ids.extend(added.map(|token| token.id));
        }
        ids
    }

    /// Cuts out the added tokens that are matched in the raw text, and normalizes what lies between them.
    fn normalized<'t>(&self, text: &'t str) -> Vec<Stretch<'_, Cow<'t, str>>> {
        let normalize = |text: &'t str| match self.composes && !is_composed(text) {
            true => text.nfc().map(|(character, _)| character).collect(),
            false => Cow::Borrowed(text),
        };
        let stretches = self.added.cut(text, |token| !token.normalized);
        stretches.into_iter().map(|(stretch, added)| (normalize(stretch), added)).collect()
    }

    /// Cuts the other added tokens out of that.
    fn stretches<'a>(&'a self, normalized: &'a [Stretch<Cow<str>>]) -> impl Iterator<Item = Stretch<'a, &'a str>> {
        normalized.iter().flat_map(|(stretch, ending)| {
            let parts = self.added.cut(stretch, |token| token.normalized);
            parts.into_iter().map(|(part, added)| (part, added.or(*ending)))
        })
    }

    fn encode_piece(&self, piece: &[u8], merger: &mut merge::Merger, ids: &mut Vec<u32>) {
        match self.ids.get(piece) {
            Some(&id) if self.ignores_merges => ids.push(id),
            _ => merger.run(&self.merges, piece.iter().filter_map(|&byte| self.id_of_byte(byte)), ids),
        }
    }

    /// What the model expects before any text, such as Llama's `<|begin_of_text|>`. Often nothing.
    pub fn leading_tokens(&self) -> &[u32] {
        &self.leading
    }

    /// The bytes that `id` stands for. They may start or end inside a UTF-8 character.
    pub fn bytes_of(&self, id: u32) -> Option<&[u8]> {
        self.bytes.get(id as usize)?.as_deref()
    }

    /// Whether `id` is a marker, such as `<|endoftext|>`, and no part of the text.
    pub fn is_special(&self, id: u32) -> bool {
        self.added_tokens().iter().any(|token| token.id == id && token.special)
    }

    /// The id of a token as the file spells it: `<|im_end|>`, or `Ġthe` for " the".
    pub fn id_of(&self, token: &str) -> Option<u32> {
        match self.added_tokens().iter().find(|added| added.content == token) {
            Some(added) => Some(added.id),
            None => self.ids.get(&alphabet::unspell(token)?[..]).copied(),
        }
    }

    /// One more than the largest id, added tokens included.
    pub fn vocabulary_size(&self) -> usize {
        self.bytes.len()
    }
}

/// The rules themselves, for another encoder to follow, such as one on a GPU.
impl Tokenizer {
    /// A text with the same ids that needs no more normalizing, and has no whitespace that added tokens would swallow.
    /// There is none if those changes would make or break an added token.
    pub fn prepared<'t>(&self, text: &'t str) -> Option<Cow<'t, str>> {
        if !self.composes && self.added_tokens().iter().all(|token| token.strips == [false; 2]) {
            return Some(text.into());
        }
        let normalized = self.normalized(text);
        let stretches: Vec<_> = self.stretches(&normalized).collect();
        let spelled = stretches.iter().flat_map(|&(text, added)| [text, added.map_or("", |token| &token.content)]);
        let prepared: String = spelled.collect();
        (self.added.cut(&prepared, |_| true) == stretches).then_some(prepared.into())
    }

    /// The tokens that are matched in the text before it is split, longest first.
    pub fn added_tokens(&self) -> &[AddedToken] {
        self.added.all()
    }

    /// How text is split into pieces.
    pub fn pattern(&self) -> Pattern {
        self.pattern
    }

    /// The token that a byte starts as.
    pub fn id_of_byte(&self, byte: u8) -> Option<u32> {
        self.byte_ids[usize::from(byte)]
    }

    /// Every merge, by rank.
    pub fn merges(&self) -> Vec<Merge> {
        let mut merges: Vec<Merge> = self.merges.values().copied().collect();
        merges.sort_unstable_by_key(|merge| merge.rank);
        merges
    }

    /// Every token that a piece of exactly its bytes is encoded as, by id. Some tokens are not among them: merging
    /// their bytes ends elsewhere.
    pub fn whole_pieces(&self) -> Vec<u32> {
        let (mut merger, mut merged) = (merge::Merger::default(), Vec::new());
        let mut whole = Vec::new();
        for (bytes, &id) in &self.ids {
            merged.clear();
            self.encode_piece(bytes, &mut merger, &mut merged);
            if merged == [id] {
                whole.push(id);
            }
        }
        whole.sort_unstable();
        whole
    }

    /// Whether a piece that is in the vocabulary is that token, wherever merging would end.
    pub fn ignores_merges(&self) -> bool {
        self.ignores_merges
    }
}

/// A quick test, which may say no to a text that is.
fn is_composed(text: &str) -> bool {
    text.is_ascii() || is_nfc_quick(text.chars()) == IsNormalized::Yes
}

/// Bounds the memory that `encode` spends on remembering pieces: about 70 MB.
const MOST_REMEMBERED: usize = 1 << 20;
