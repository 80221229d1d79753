//! Step one: finding added tokens, such as `<|endoftext|>`, in the text.

use std::cmp::Reverse;

/// A token that is matched in the text as it stands, before any splitting.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AddedToken {
    /// Its id.
    pub id: u32,
    /// Its text, never empty.
    pub content: String,
    /// Whether it is a marker, and no part of the text.
    pub special: bool,
    /// Such tokens are looked for second, in the stretches that the others leave.
    pub normalized: bool,
    /// Whether it swallows the whitespace before it, and after it.
    pub strips: [bool; 2],
}

/// Plain text, and the added token that ends it, if one does.
pub(crate) type Stretch<'a, Text> = (Text, Option<&'a AddedToken>);

#[derive(Clone)]
pub(crate) struct AddedTokens {
    longest_first: Vec<AddedToken>,
    first_bytes: [bool; 256],
}

impl AddedTokens {
    pub(crate) fn new(mut tokens: Vec<AddedToken>) -> AddedTokens {
        tokens.sort_by_key(|token| (Reverse(token.content.len()), token.id));
        let mut first_bytes = [false; 256];
        for token in &tokens {
            first_bytes[usize::from(token.content.as_bytes()[0])] = true;
        }
        AddedTokens { longest_first: tokens, first_bytes }
    }

    pub(crate) fn all(&self) -> &[AddedToken] {
        &self.longest_first
    }

    /// Cuts at the tokens that are `wanted`. The leftmost match wins, and of those that start there the longest.
    pub(crate) fn cut<'t>(&self, text: &'t str, wanted: impl Fn(&AddedToken) -> bool) -> Vec<Stretch<'_, &'t str>> {
        let (bytes, mut stretches) = (text.as_bytes(), Vec::new());
        let (mut start, mut at) = (0, 0);
        while let Some(skipped) = bytes[at..].iter().position(|&byte| self.first_bytes[usize::from(byte)]) {
            at += skipped;
            let is_here = |token: &&AddedToken| bytes[at..].starts_with(token.content.as_bytes()) && wanted(token);
            let Some(token) = self.longest_first.iter().find(is_here) else {
                at += 1;
                continue;
            };
            let before = &text[start.min(at)..at];
            stretches.push((if token.strips[0] { before.trim_end() } else { before }, Some(token)));
            at += token.content.len();
            start = if token.strips[1] { text.len() - text[at..].trim_start().len() } else { at };
        }
        stretches.push((&text[start..], None));
        stretches
    }
}
