//! Step three: merging the tokens of one piece. The pair of least rank goes first, and of equals the leftmost.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use rustc_hash::FxHashMap;

/// A rule that joins two neighbouring tokens.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Merge {
    /// The first token.
    pub left: u32,
    /// The one after it.
    pub right: u32,
    /// The token that replaces both.
    pub merged: u32,
    /// Its place in the file's list. The lower, the sooner.
    pub rank: u32,
}

pub(crate) type Merges = FxHashMap<(u32, u32), Merge>;

/// A link to no token.
const NONE: usize = usize::MAX;

/// A token in a doubly linked list.
struct Link {
    id: u32,
    previous: usize,
    next: usize,
}

/// Working memory, kept from piece to piece. With a heap, a piece of n bytes takes n log n steps.
#[derive(Default)]
pub(crate) struct Merger {
    links: Vec<Link>,
    /// The rank and place of every pair that could merge when it was pushed.
    candidates: BinaryHeap<Reverse<(u32, usize)>>,
}

impl Merger {
    /// Merges `tokens` until no rule applies, and appends what is left to `ids`.
    pub(crate) fn run(&mut self, merges: &Merges, tokens: impl Iterator<Item = u32>, ids: &mut Vec<u32>) {
        self.links.clear();
        let link =
            |(place, id): (usize, u32)| Link { id, previous: place.checked_sub(1).unwrap_or(NONE), next: place + 1 };
        self.links.extend(tokens.enumerate().map(link));
        for place in 0..self.links.len() {
            self.offer(merges, place);
        }
        while let Some(Reverse((rank, place))) = self.candidates.pop() {
            // One of the two may have merged with its other neighbour since.
            let Some(merge) = self.merge_at(merges, place).filter(|merge| merge.rank == rank) else { continue };
            let absorbed = self.links[place].next;
            let next = std::mem::replace(&mut self.links[absorbed].next, NONE);
            self.links[place].id = merge.merged;
            self.links[place].next = next;
            if let Some(after) = self.links.get_mut(next) {
                after.previous = place;
            }
            self.offer(merges, self.links[place].previous);
            self.offer(merges, place);
        }
        let remaining = std::iter::successors(self.links.first(), |link| self.links.get(link.next));
        ids.extend(remaining.map(|link| link.id));
    }

    fn merge_at(&self, merges: &Merges, place: usize) -> Option<Merge> {
        let left = self.links.get(place)?;
        merges.get(&(left.id, self.links.get(left.next)?.id)).copied()
    }

    fn offer(&mut self, merges: &Merges, place: usize) {
        if let Some(merge) = self.merge_at(merges, place) {
            self.candidates.push(Reverse((merge.rank, place)));
        }
    }
}
