//! Learns a small tokenizer on the spot, so that the lesson needs no download.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, BinaryHeap, HashMap};

use byte_pair::{Pattern, spell};
use serde_json::{Value, json};

/// The bell is one byte, yet has an id of its own. The long one is last, so that its spelling ends the table.
pub const ADDED: [&str; 7] =
    ["<|endoftext|>", "[END]", "[END]s", "~", "\x07", "o'ti\0", "<|an_added_token_that_is_no_short_piece|>"];
/// The byte that the tokenizer of SmolLM2's kind has no token for.
pub const UNKNOWN: u8 = 4;
const LONGEST_TOKEN: usize = 100;
const LLAMA3_EXPRESSION: &str = concat!(
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*",
    r"|\s*[\r\n]+|\s+(?!\S)|\s+"
);

type Pair = [usize; 2];

/// The `tokenizer.json` of a BPE with up to this many tokens, and the quirks of the model that has this pattern.
pub fn train(pattern: Pattern, sample: &str, vocabulary: usize) -> Value {
    let (mut tokens, mut merges) = learn(pattern, &sample.replace(char::from(UNKNOWN), ""), vocabulary);
    let bytes =
        |regex| json!({"type": "ByteLevel", "add_prefix_space": false, "trim_offsets": false, "use_regex": regex});
    let split =
        |regex: &str| json!({"type": "Split", "pattern": {"Regex": regex}, "behavior": "Isolated", "invert": false});
    let steps = match pattern {
        Pattern::Gpt2 => json!([bytes(true)]),
        Pattern::Gpt2SingleDigits => {
            tokens[usize::from(UNKNOWN)] = "<unused>".into();
            json!([{"type": "Digits", "individual_digits": true}, bytes(true)])
        }
        Pattern::Llama3 => {
            // Some tokens cannot be reached by merging, and some merges come before those that make their halves.
            merges = merges.chunks(10).flat_map(|ten| ten[1..].iter().rev()).copied().collect();
            json!([split(LLAMA3_EXPRESSION), bytes(false)])
        }
        Pattern::Llama3SingleDigits => json!([split(&LLAMA3_EXPRESSION.replace("{1,3}", "")), bytes(false)]),
    };
    let merges: Vec<_> = merges.iter().map(|pair| pair.map(|id| &tokens[id])).collect();
    let mut ids: BTreeMap<&str, usize> = tokens.iter().map(String::as_str).zip(0..).collect();
    let added = ADDED.map(|token| {
        let next = ids.len();
        json!({"id": ids.entry(token).or_insert(next), "content": token, "special": true, "normalized": false,
               "single_word": false, "lstrip": false, "rstrip": false})
    });
    json!({
        "version": "1.0",
        "added_tokens": added,
        "pre_tokenizer": {"type": "Sequence", "pretokenizers": steps},
        "model": {"type": "BPE", "vocab": ids, "merges": merges, "ignore_merges": pattern == Pattern::Llama3},
    })
}

/// BPE's training: start with a token for each byte, and again and again make one of the commonest pair of neighbours.
fn learn(pattern: Pattern, sample: &str, vocabulary: usize) -> (Vec<String>, Vec<Pair>) {
    let mut counts: BTreeMap<&str, i64> = BTreeMap::new();
    pattern.pieces(sample).for_each(|piece| *counts.entry(piece).or_default() += 1);
    let mut words: Vec<(Vec<usize>, i64)> =
        counts.into_iter().map(|(piece, count)| (piece.bytes().map(usize::from).collect(), count)).collect();
    let mut pairs = Pairs::default();
    words.iter().enumerate().for_each(|(place, (word, count))| pairs.add(word, *count, place, |_| true));

    let mut tokens: Vec<String> = (0..=u8::MAX).map(|byte| spell(&[byte])).collect();
    let (mut ids, mut merges) = (HashMap::new(), Vec::new());
    while tokens.len() < vocabulary {
        let Some((pair, places)) = pairs.take_commonest() else { break };
        let token = pair.map(|id| &*tokens[id]).concat();
        if token.chars().count() > LONGEST_TOKEN {
            continue;
        }
        // Two pairs may spell the same token.
        let merged = *ids.entry(token.clone()).or_insert(tokens.len());
        tokens.extend((merged == tokens.len()).then_some(token));
        merges.push(pair);
        let has_changed = |id: &usize| *id == merged || pair.contains(id);
        for place in places {
            let (word, count) = &mut words[place];
            pairs.add(word, -*count, place, has_changed);
            word.dedup_by(|right, left| {
                let is_pair = [*left, *right] == pair;
                *left = if is_pair { merged } else { *left };
                is_pair
            });
            pairs.add(word, *count, place, has_changed);
        }
    }
    (tokens, merges)
}

#[derive(Default)]
struct Pairs {
    /// How often each occurs, and the words that it has been seen in.
    seen: HashMap<Pair, (i64, BTreeSet<usize>)>,
    /// An entry for each pair. Its count starts too high, and is corrected when it comes to the top.
    counts: BinaryHeap<(i64, Reverse<Pair>)>,
}

impl Pairs {
    /// Counts the pairs of the word at `place`, as far as they have a token that `has_changed`.
    fn add(&mut self, word: &[usize], count: i64, place: usize, has_changed: impl Fn(&usize) -> bool) {
        for pair in word.windows(2).filter(|pair| pair.iter().any(&has_changed)).map(|pair| [pair[0], pair[1]]) {
            let (total, places) = self.seen.entry(pair).or_default();
            *total += count;
            if count > 0 && places.insert(place) && places.len() == 1 {
                self.counts.push((i64::MAX, Reverse(pair)));
            }
        }
    }

    fn take_commonest(&mut self) -> Option<(Pair, BTreeSet<usize>)> {
        loop {
            let (count, Reverse(pair)) = self.counts.pop().filter(|(count, _)| *count > 0)?;
            let (total, places) = self.seen.get_mut(&pair)?;
            if *total >= count {
                return Some((pair, std::mem::take(places)));
            }
            self.counts.push((*total, Reverse(pair)));
        }
    }
}
