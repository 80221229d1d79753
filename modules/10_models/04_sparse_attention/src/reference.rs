//! The layer on the CPU, a token at a time.
//!
//! Each step takes the results of the steps before it as arguments. The checks pass it the device's, once those have
//! passed, because a rounding that tips the choice between two blocks is no error, and changes all that follows.

use std::ops::Range;
use std::sync::Mutex;

use half::bf16;
use lesson::parallel;

use crate::shape::{BLOCK, BRANCHES, Branch, POOLED, STRIDE, Shape, Token, compressed_by, row_at};
use crate::softmax::{BF16_ROUNDOFF, F32_ROUNDOFF, Keys, Near, Upstream, dot};

/// A layer's inputs. The reference's own tests give them in `f64`.
#[derive(Clone)]
pub struct Inputs<Narrow = bf16, Wide = f32> {
    pub shape: Shape,
    pub q: Vec<Narrow>,
    pub k: Vec<Narrow>,
    pub v: Vec<Narrow>,
    pub gates: Vec<Wide>,
    pub pooling: Vec<Wide>,
}

/// What the forward pass chose.
#[derive(Default)]
pub struct Choices {
    pub compressed: Vec<f64>,
    pub blocks: Vec<i32>,
}

/// The gradients of `q` and `gates` hold only the tokens that were asked for, and the others only those tokens' shares.
pub struct Gradients {
    pub q: Vec<Near>,
    pub gates: Vec<Near>,
    pub pooling: Vec<Near>,
    /// What `key_gradient` reads.
    sums: [Vec<Vec<Near>>; 2],
}

pub fn widen<T: Copy + Into<f64>>(values: &[T]) -> Vec<f64> {
    values.iter().map(|&x| x.into()).collect()
}

impl<Narrow: Copy + Into<f64> + Sync, Wide: Copy + Into<f64> + Sync> Inputs<Narrow, Wide> {
    /// The compressed keys and values, as `Shape::of_compressed`.
    pub fn compress(&self) -> Vec<Near> {
        let [_, batch, room, groups, size] = self.shape.of_compressed();
        let mut compressed = vec![Near::default(); 2 * batch * room * groups * size];
        if self.shape.tokens < POOLED {
            return compressed;
        }
        parallel::for_chunks(&mut compressed, groups * size, |number, sums| {
            let (side, sequence, key) = (number / room / batch, number / room % batch, number % room);
            for i in 0..POOLED {
                let values = &[&self.k, &self.v][side][row_at(&self.shape.of_k(), [0, sequence, key * STRIDE + i])];
                let weights = &self.pooling[row_at(&self.shape.of_pooling(), [side, i])];
                for ((sum, &value), &weight) in sums.iter_mut().zip(values).zip(weights.iter().cycle()) {
                    sum.add(
                        Near { value: value.into(), bound: 0.0 }.rounded(POOLED as f64 * F32_ROUNDOFF),
                        weight.into(),
                    );
                }
            }
        });
        compressed
    }

    /// The importance of each block up to the token's own: the weight that the group's compressed branch puts on its
    /// tokens, where each 16 of a compressed key's tokens count once.
    pub fn importance(&self, choices: &Choices, token: Token, group: usize) -> Vec<Near> {
        let keys = self.keys(choices, token, group, Branch::Compressed).0;
        let mut importance = vec![Near::default(); token.position / BLOCK + 1];
        for head in self.heads_of(group) {
            for (key, weight) in keys.weights(&self.query(token, head)).into_iter().enumerate() {
                for first in (key * STRIDE..key * STRIDE + POOLED).step_by(STRIDE) {
                    importance[first / BLOCK].add(weight.rounded(self.shape.group() as f64 * F32_ROUNDOFF), 1.0);
                }
            }
        }
        importance
    }

    /// The blocks that the token selects, in rising order and then -1.
    pub fn pick(&self, importance: &[Near], token: Token) -> Vec<i32> {
        let candidates = self.shape.candidates(token);
        let mut blocks: Vec<usize> = (0..importance.len()).rev().collect();
        let rank = |block: usize| if candidates.contains(&block) { importance[block].value } else { f64::INFINITY };
        blocks.sort_by(|&a, &b| rank(b).total_cmp(&rank(a)));
        blocks.truncate(self.shape.picks);
        blocks.sort();
        (0..self.shape.picks).map(|pick| blocks.get(pick).map_or(-1, |&block| block as i32)).collect()
    }

    /// The token's output in each branch: branches × heads × size.
    pub fn branch_outs(&self, choices: &Choices, token: Token) -> Vec<Near> {
        let mut outs = Vec::new();
        for (branch, group) in self.branches_and_groups() {
            let keys = self.keys(choices, token, group, branch).0;
            outs.extend(self.heads_of(group).flat_map(|head| keys.attend(&self.query(token, head))));
        }
        outs
    }

    /// The token's output, heads × size, from its branches', which the device stores in BF16.
    pub fn mix(&self, outs: &[Near], token: Token) -> Vec<Near> {
        let Shape { heads, size, .. } = self.shape;
        let mut out = vec![Near::default(); heads * size];
        for (index, own) in outs.iter().enumerate() {
            let gate = self.gate(token, index / size % heads, BRANCHES[index / size / heads]);
            out[index % (heads * size)].add(own.rounded(BF16_ROUNDOFF + 4.0 * F32_ROUNDOFF), gate);
        }
        out
    }

    /// `outs` has each token's `branch_outs`.
    pub fn gradients(&self, choices: &Choices, tokens: &[Token], outs: &[Vec<f64>], d_out: &[Narrow]) -> Gradients {
        let (shape, size) = (self.shape, self.shape.size);
        // A row for each key, which is empty until it is needed. As on the device, the first rows of the compressed
        // branch stand for its compressed keys.
        let sums = [(); 2].map(|()| parallel::map(self.k.len() / size, |_| Mutex::new(Vec::new())));
        let of_tokens = parallel::map(tokens.len(), |number| {
            let token = tokens[number];
            let [mut dq, mut d_gates] = [size, BRANCHES.len()].map(|len| vec![Near::default(); shape.heads * len]);
            for (branch, group) in self.branches_and_groups() {
                let upstream = |head: usize| {
                    let d_out = widen(&d_out[row_at(&shape.of_q(), [token.sequence, token.query, head])]);
                    let d_gate = dot(&d_out, &outs[number][row_at(&[3, shape.heads, size], [branch as usize, head])]);
                    d_gates[head * BRANCHES.len() + branch as usize] = d_gate;
                    Upstream { q: self.query(token, head), d_out, gate: self.gate(token, head, branch), d_gate }
                };
                let (keys, places) = self.keys(choices, token, group, branch);
                let share = keys.backward(&Vec::from_iter(self.heads_of(group).map(upstream)), |key, shares| {
                    let row = row_at(&shape.of_k(), [branch as usize, token.sequence, places[key], group]).start / size;
                    for (sums, share) in sums.iter().zip(shares) {
                        let mut sums = sums[row].lock().expect("no thread has panicked");
                        sums.resize(size, Near::default());
                        sums.iter_mut().zip(share).for_each(|(sum, share)| sum.add(share, 1.0));
                    }
                });
                for (sum, share) in dq[self.heads_of(group).start * size..].iter_mut().zip(share) {
                    // The device stores dq in BF16 between one branch and the next.
                    *sum = sum.rounded(BF16_ROUNDOFF);
                    sum.add(share, 1.0);
                }
            }
            [dq, d_gates]
        });
        let [q, gates] = [0, 1].map(|which| of_tokens.iter().flat_map(|of_token| &of_token[which]).copied().collect());
        let sums = sums.map(|rows| Vec::from_iter(rows.into_iter().map(|row| row.into_inner().unwrap_or_default())));
        let pooling = parallel::map(2 * POOLED, |i| self.pooling_gradient(i / POOLED, i % POOLED, &sums[i / POOLED]));
        Gradients { q, gates, pooling: pooling.concat(), sums }
    }

    /// One element of dk (side 0) or dv (side 1). A token of the compressed branch takes its share of the two
    /// compressed keys that it went into.
    pub fn key_gradient(&self, gradients: &Gradients, side: usize, index: usize) -> Near {
        let Shape { batch, tokens, groups, size, .. } = self.shape;
        let (row, d) = (index / size, index % size);
        let sum = |row: usize| gradients.sums[side][row].get(d).copied().unwrap_or_default();
        if row >= batch * tokens * groups {
            return sum(row);
        }
        let (token, mut gradient) = (row / groups % tokens, Near::default());
        for key in (token / STRIDE).saturating_sub(1)..=token / STRIDE {
            let weight = self.pooling[(side * POOLED + token - key * STRIDE) * size + d];
            gradient.add(sum(row - (token - key) * groups), weight.into());
        }
        gradient
    }

    /// The gradient of the weights that pool each compressed key's token number `i`.
    fn pooling_gradient(&self, side: usize, i: usize, sums: &[Vec<Near>]) -> Vec<Near> {
        let Shape { batch, tokens, groups, size, .. } = self.shape;
        let long_sum = (batch * compressed_by(tokens) * groups) as f64 * F32_ROUNDOFF;
        let mut gradient = vec![Near::default(); size];
        for (row, pooled) in sums[..batch * tokens * groups].iter().enumerate().filter(|(_, sums)| !sums.is_empty()) {
            let key = row / groups % tokens;
            let values = &[&self.k, &self.v][side][(row + (key * STRIDE + i - key) * groups) * size..];
            for ((sum, pooled), &value) in gradient.iter_mut().zip(pooled).zip(values) {
                sum.add(pooled.rounded(long_sum), value.into());
            }
        }
        gradient
    }

    /// The keys that the token sees in a branch, and their places.
    fn keys(&self, choices: &Choices, token: Token, group: usize, branch: Branch) -> (Keys, Vec<usize>) {
        let (shape, end) = (self.shape, token.position + 1);
        let places: Vec<usize> = match branch {
            Branch::Compressed => (0..compressed_by(end)).collect(),
            Branch::Window => (end.saturating_sub(shape.window)..end).collect(),
            Branch::Selected => {
                let blocks = &choices.blocks[row_at(&shape.of_blocks(), [token.sequence, token.query, group])];
                (0..end).filter(|place| blocks.contains(&((place / BLOCK) as i32))).collect()
            }
        };
        if branch != Branch::Compressed {
            return (self.gather(branch, token, group, &places), places);
        }
        let [k, v] = [0, 1].map(|side| {
            let row = |&key: &usize| row_at(&shape.of_compressed(), [side, token.sequence, key, group]);
            places.iter().flat_map(|key| &choices.compressed[row(key)]).copied().collect()
        });
        (Keys { k, v, scale: shape.scale() }, places)
    }

    /// These tokens' keys and values.
    pub fn gather(&self, branch: Branch, token: Token, group: usize, places: &[usize]) -> Keys {
        let row = |&place: &usize| row_at(&self.shape.of_k(), [branch as usize, token.sequence, place, group]);
        let [k, v] = [&self.k, &self.v].map(|all| places.iter().flat_map(|place| widen(&all[row(place)])).collect());
        Keys { k, v, scale: self.shape.scale() }
    }

    pub fn query(&self, token: Token, head: usize) -> Vec<f64> {
        widen(&self.q[row_at(&self.shape.of_q(), [token.sequence, token.query, head])])
    }

    fn gate(&self, token: Token, head: usize, branch: Branch) -> f64 {
        self.gates[row_at(&self.shape.of_gates(), [token.sequence, token.query, head, branch as usize]).start].into()
    }

    fn heads_of(&self, group: usize) -> Range<usize> {
        group * self.shape.group()..(group + 1) * self.shape.group()
    }

    fn branches_and_groups(&self) -> impl Iterator<Item = (Branch, usize)> {
        BRANCHES.into_iter().flat_map(|branch| (0..self.shape.groups).map(move |group| (branch, group)))
    }
}

#[cfg(test)]
mod tests;
