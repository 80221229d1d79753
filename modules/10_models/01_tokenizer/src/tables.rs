//! A tokenizer's rules, laid out for the kernels. `lookup.cuh` searches the hash tables that are filled here.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;

use byte_pair::{Class, Pattern, Tokenizer};
use cuda_kernels_runtime::element::{Element, as_bytes};
use cudarc::driver::{CudaSlice, CudaStream, DevicePtr, DeviceRepr};
use lesson::{Error, Result, parallel};

const NONE: u32 = u32::MAX;
/// The widths of the fields in the hash tables' entries. `byte_pair` refuses a wider id.
const ID_BITS: u32 = 21;
const RANK_BITS: u32 = 22;
const LENGTH_BITS: u32 = 32 - ID_BITS;

/// `Tables` in `job.cuh`, which describes the fields.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Tables {
    classes: u64,
    byte_tokens: u64,
    ranks: PairTable,
    merged: u64,
    words: u64,
    spellings: Spellings,
    added: PairTable,
    begins_added: u64,
    word_bits: u32,
    longest_word: u32,
    pattern: u32,
    single_digits: u32,
    ignores_merges: u32,
}

// SAFETY: it is plain numbers, laid out as in C.
unsafe impl DeviceRepr for Tables {}

#[repr(C)]
#[derive(Clone, Copy)]
struct PairTable {
    slots: u64,
    bits: u32,
}

/// The bytes of every token end to end, and where each id's start.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Spellings {
    pub bytes: u64,
    pub starts: u64,
}

/// Arrays on the device, kept alive for kernels that are given only their addresses.
pub struct Memory {
    stream: Arc<CudaStream>,
    arrays: Vec<CudaSlice<u8>>,
}

impl Memory {
    pub fn new(stream: &Arc<CudaStream>) -> Self {
        Self { stream: stream.clone(), arrays: Vec::new() }
    }

    /// The address of a new array of `len` elements, which hold nothing yet.
    pub fn reserve<T>(&mut self, len: usize) -> Result<u64> {
        // SAFETY: the host never reads it, and kernels write each element before they read it.
        self.arrays.push(unsafe { self.stream.alloc(len.max(1) * size_of::<T>()) }?);
        Ok(self.arrays[self.arrays.len() - 1].device_ptr(&self.stream).0)
    }

    /// The address of a copy of `values`.
    fn upload<T: Element>(&mut self, values: &[T]) -> Result<u64> {
        let address = self.reserve::<T>(values.len())?;
        let newest = self.arrays.len() - 1;
        self.stream.memcpy_htod(as_bytes(values), &mut self.arrays[newest])?;
        Ok(address)
    }
}

impl PairTable {
    fn upload(entries: impl ExactSizeIterator<Item = ((u32, u32), u32)>, memory: &mut Memory) -> Result<Self> {
        let mut table = HashTable::new(entries.len(), u64::MAX);
        for ((left, right), value) in entries {
            let key = u64::from(left) << ID_BITS | u64::from(right);
            table.insert(key, key << RANK_BITS | u64::from(value));
        }
        Ok(Self { slots: memory.upload(&table.slots)?, bits: table.bits() })
    }
}

impl Spellings {
    /// They are valid for as long as `memory` lives.
    pub fn upload(tokenizer: &Tokenizer, memory: &mut Memory) -> Result<Self> {
        let (mut bytes, mut starts) = (Vec::<u8>::new(), vec![0]);
        for id in 0..tokenizer.vocabulary_size() as u32 {
            bytes.extend(tokenizer.bytes_of(id).unwrap_or_default());
            starts.push(bytes.len() as u32);
        }
        Ok(Self { bytes: memory.upload(&bytes)?, starts: memory.upload(&starts)? })
    }
}

impl Tables {
    /// They are valid for as long as `memory` lives.
    pub fn upload(tokenizer: &Tokenizer, memory: &mut Memory) -> Result<Self> {
        let spelling = |id: u32| tokenizer.bytes_of(id).unwrap_or_default();
        let merges = tokenizer.merges();
        let mut merged = vec![NONE; merges.last().map_or(0, |merge| merge.rank as usize + 1)];
        merges.iter().for_each(|merge| merged[merge.rank as usize] = merge.merged);
        let ranks = merges.iter().map(|merge| ((merge.left, merge.right), merge.rank));

        // Added tokens go in first, so that a search finds them before any other token of the same bytes.
        let added: Vec<u32> = tokenizer.added_tokens().iter().map(|token| token.id).collect();
        let whole = [added.clone(), tokenizer.whole_pieces()].concat();
        let longest_word = whole.iter().map(|&id| spelling(id).len()).max().unwrap_or(0);
        let trie = trie_of(added.iter().map(|&id| spelling(id)));
        if merged.len().max(2 * trie.len() + 1) >> RANK_BITS > 0 || longest_word >> LENGTH_BITS > 0 {
            let limits = "2^22 merges, 2 MiB of added tokens and 2 KiB in one token";
            return Err(Error::input(format!("the tokenizer is too large: the kernels take less than {limits}")));
        }
        let mut words = HashTable::new(whole.len(), [0; 4]);
        for id in whole {
            let (key, entry) = word_entry(spelling(id), id);
            words.insert(key, entry);
        }

        Ok(Self {
            classes: memory.upload(&classes(tokenizer.pattern()))?,
            byte_tokens: memory.upload(&for_each_byte(|byte| tokenizer.id_of_byte(byte).unwrap_or(NONE)))?,
            ranks: PairTable::upload(ranks, memory)?,
            merged: memory.upload(&merged)?,
            words: memory.upload(words.slots.as_flattened())?,
            spellings: Spellings::upload(tokenizer, memory)?,
            begins_added: memory.upload(&for_each_byte(|byte| u8::from(trie.contains_key(&(0, byte.into())))))?,
            added: PairTable::upload(trie.into_iter(), memory)?,
            word_bits: words.bits(),
            longest_word: longest_word as u32,
            pattern: is_like_llama3(tokenizer.pattern()).into(),
            single_digits: matches!(tokenizer.pattern(), Pattern::Gpt2SingleDigits | Pattern::Llama3SingleDigits)
                .into(),
            ignores_merges: tokenizer.ignores_merges().into(),
        })
    }
}

pub fn is_like_llama3(pattern: Pattern) -> bool {
    matches!(pattern, Pattern::Llama3 | Pattern::Llama3SingleDigits)
}

/// The text as the kernels take it, or else why they cannot. It is the same text unless the tokenizer normalizes.
pub fn prepare<'t>(tokenizer: &Tokenizer, text: &'t str) -> Result<Cow<'t, str>> {
    check_added_tokens(tokenizer)?;
    tokenizer.prepared(text).ok_or_else(|| Error::input("normalizing this text changes which added tokens it has"))
}

/// Fails if finding one added token could depend on having found another, because the kernels find each by itself.
fn check_added_tokens(tokenizer: &Tokenizer) -> Result<()> {
    for first in tokenizer.added_tokens() {
        let bytes = first.content.as_bytes();
        if tokenizer.bytes_of(first.id) != Some(bytes) {
            return Err(Error::input(format!("the added token {:?} shares its id with other bytes", first.content)));
        }
        for second in tokenizer.added_tokens() {
            let other = second.content.as_bytes();
            // Of two that start together the longer wins, unless they are looked for in different passes.
            let mut shifts = usize::from(first.normalized == second.normalized)..bytes.len();
            if shifts.any(|shift| bytes[shift..].iter().zip(other).all(|(x, y)| x == y)) {
                let (first, second) = (&first.content, &second.content);
                return Err(Error::input(format!("the added tokens {first:?} and {second:?} can overlap")));
            }
        }
    }
    Ok(())
}

/// The edges of a trie, a tree with a node for each prefix, as `added_token_at` follows them from node 0.
fn trie_of<'a>(tokens: impl Iterator<Item = &'a [u8]>) -> BTreeMap<(u32, u32), u32> {
    let mut edges = BTreeMap::new();
    for token in tokens {
        let mut node = 0;
        for (length, &byte) in (1..).zip(token) {
            let new_node = edges.len() as u32 + 1;
            let edge = edges.entry((node, byte.into())).or_insert(2 * new_node);
            *edge |= u32::from(length == token.len());
            node = *edge / 2;
        }
    }
    edges
}

fn for_each_byte<T>(value: impl Fn(u8) -> T) -> Vec<T> {
    (0..=u8::MAX).map(value).collect()
}

fn classes(pattern: Pattern) -> Vec<u8> {
    parallel::map(char::MAX as usize + 1, |code| match char::from_u32(code as u32).map(|c| pattern.class_of(c)) {
        Some(Class::Letter) => 0,
        Some(Class::Number) => 1,
        Some(Class::Whitespace) => 2,
        Some(Class::Other) | None => 3,
    })
}

/// A token's key and entry, as `whole_word` makes and reads them.
fn word_entry(bytes: &[u8], id: u32) -> (u64, [u32; 4]) {
    let word = |i: usize| u32::from_le_bytes(std::array::from_fn(|j| bytes.get(4 * i + j).copied().unwrap_or(0)));
    let rest = (u64::from(word(2)) + bytes.len() as u64).wrapping_mul(0xff51_afd7_ed55_8ccd);
    let key = (u64::from(word(1)) << 32 | u64::from(word(0))).wrapping_add(rest);
    (key, [word(0), word(1), word(2), (bytes.len() as u32) << ID_BITS | id])
}

struct HashTable<Entry> {
    slots: Vec<Entry>,
    empty: Entry,
}

impl<Entry: Copy + PartialEq> HashTable<Entry> {
    fn new(entries: usize, empty: Entry) -> Self {
        Self { slots: vec![empty; (4 * entries.max(1)).next_power_of_two()], empty }
    }

    fn bits(&self) -> u32 {
        self.slots.len().ilog2()
    }

    /// The first entries get the slots that their hashes name, so insert the commonest first.
    fn insert(&mut self, key: u64, entry: Entry) {
        let mut slot = (key.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - self.bits())) as usize;
        while self.slots[slot] != self.empty {
            slot = (slot + 1) % self.slots.len();
        }
        self.slots[slot] = entry;
    }
}
