//! Cutting a long text into parts whose ids, end to end, are those of the whole.

use byte_pair::{Class, Tokenizer};

/// What [`for_devices`] looks for a cut after, and how far it looks.
const STRIDE: usize = 8 << 10;

/// Some of a text, and who should encode it.
#[derive(Debug, PartialEq)]
pub enum Part<'t> {
    Gpu(&'t str),
    /// It has nowhere to cut, so it may be one huge piece. A piece's merges depend on each other, and a CPU takes such
    /// a chain of steps far faster than a warp does.
    Cpu(&'t str),
}

/// Parts for the GPU of about `size` bytes at most, around those for the CPU.
pub fn for_devices<'t>(tokenizer: &Tokenizer, text: &'t str, size: usize) -> Vec<Part<'t>> {
    let (mut parts, mut end) = (Vec::new(), 0);
    for part in cut(tokenizer, text, STRIDE) {
        end += part.len();
        match parts.last_mut() {
            _ if part.len() > 2 * STRIDE => parts.push(Part::Cpu(part)),
            Some(Part::Gpu(last)) if last.len() < size => *last = &text[end - part.len() - last.len()..end],
            _ => parts.push(Part::Gpu(part)),
        }
    }
    parts
}

/// Parts of `size` bytes or a little more. A text with nowhere to cut stays whole.
pub fn cut<'t>(tokenizer: &Tokenizer, mut text: &'t str, size: usize) -> Vec<&'t str> {
    let mut parts = Vec::new();
    while !text.is_empty() {
        let part;
        (part, text) = text.split_at((size..text.len()).find(|&at| can_cut(tokenizer, text, at)).unwrap_or(text.len()));
        parts.push(part);
    }
    parts
}

/// In every pattern a piece ends where letters end, or numbers, and neither side looks across.
fn can_cut(tokenizer: &Tokenizer, text: &str, at: usize) -> bool {
    let Some((before, after)) = text.split_at_checked(at) else { return false };
    let class = |character: Option<char>| character.map(|character| tokenizer.pattern().class_of(character));
    let last = class(before.chars().next_back());
    let lies_across =
        |token: &[u8]| (1..token.len().min(at + 1)).any(|back| text.as_bytes()[at - back..].starts_with(token));
    matches!(last, Some(Class::Letter | Class::Number))
        && class(after.chars().next()) != last
        && !tokenizer.added_tokens().iter().any(|token| lies_across(token.content.as_bytes()))
}
