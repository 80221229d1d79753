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
}

#[derive(Clone)]
pub(crate) struct AddedTokens {
    longest_first: Vec<AddedToken>,
    first_bytes: [bool; 256],
}

impl AddedTokens {
    pub(crate) fn new(mut tokens: Vec<AddedToken>) -> AddedTokens {
        tokens.retain(|token| !token.content.is_empty());
        tokens.sort_by_key(|token| Reverse(token.content.len()));
        let mut first_bytes = [false; 256];
        for token in &tokens {
            first_bytes[usize::from(token.content.as_bytes()[0])] = true;
        }
        AddedTokens { longest_first: tokens, first_bytes }
    }

    pub(crate) fn all(&self) -> &[AddedToken] {
        &self.longest_first
    }

    /// Visits each stretch of plain text in order, with the added token that ends it, if one does.
    pub(crate) fn cut<'t>(&self, text: &'t str, visit: &mut dyn FnMut(&'t str, Option<u32>)) {
        self.cut_at(false, text, &mut |stretch, ending| {
            self.cut_at(true, stretch, &mut |part, inner| visit(part, inner.or(ending)));
        });
    }

    /// The leftmost match wins, and of those that start there the longest.
    fn cut_at<'t>(&self, normalized: bool, text: &'t str, visit: &mut dyn FnMut(&'t str, Option<u32>)) {
        let bytes = text.as_bytes();
        let (mut start, mut at) = (0, 0);
        while let Some(skipped) = bytes[at..].iter().position(|&byte| self.first_bytes[usize::from(byte)]) {
            at += skipped;
            let mut tokens = self.longest_first.iter().filter(|token| token.normalized == normalized);
            match tokens.find(|token| bytes[at..].starts_with(token.content.as_bytes())) {
                Some(token) => {
                    visit(&text[start..at], Some(token.id));
                    at += token.content.len();
                    start = at;
                }
                None => at += 1,
            }
        }
        visit(&text[start..], None);
    }
}
