//! Reorders a function's code so that diverged lanes meet again as they do on a GPU.
//!
//! The scheduler always runs the lanes that are furthest back in the code. That makes them reconverge at the earliest
//! place only if every block comes after all that can lead to it, and a loop's exits come after the whole loop. The
//! compiler's own order promises neither.

use std::ops::Range;

use crate::program::{Instruction, Op, Origin, Pc};

/// A run of instructions that is entered only at its start. An added latch has none.
struct Block {
    code: Range<usize>,
    /// Where its last instruction jumps to, in the order of its targets.
    jumps: Vec<usize>,
    /// Where lanes go if they do not jump.
    next: Option<usize>,
}

impl Block {
    fn successors(&mut self) -> impl Iterator<Item = &mut usize> {
        self.jumps.iter_mut().chain(&mut self.next)
    }
}

/// `code` must end with an unguarded return. Code that cannot be reached is dropped.
pub(super) fn arrange(mut code: Vec<(Instruction, Origin)>) -> (Vec<Instruction>, Vec<Origin>) {
    let mut blocks = split(&mut code);
    let order = order(&mut blocks);
    let needs_jump = |place: usize| blocks[order[place]].next.filter(|next| order.get(place + 1) != Some(next));

    let mut starts = vec![0; blocks.len()];
    let mut end = 0;
    for (place, &block) in order.iter().enumerate() {
        starts[block] = end as Pc;
        end += blocks[block].code.len() + usize::from(needs_jump(place).is_some());
    }
    let mut code: Vec<_> = code.into_iter().map(Some).collect();
    let mut arranged: Vec<(Instruction, Origin)> = Vec::with_capacity(end);
    for (place, &block) in order.iter().enumerate() {
        let block = &blocks[block];
        for (mut instruction, origin) in code[block.code.clone()].iter_mut().filter_map(Option::take) {
            instruction.op.targets().iter_mut().zip(&block.jumps).for_each(|(target, &to)| *target = starts[to]);
            arranged.push((instruction, origin));
        }
        if let Some(next) = needs_jump(place) {
            let origin = Origin {
                counted: false,
                price: Default::default(),
                ..arranged.last().map(|(_, origin)| origin.clone()).unwrap_or_default()
            };
            arranged.push((
                Instruction {
                    op: Op::Branch(starts[next]),
                    guard: None,
                    registers: [].into(),
                    written: 0,
                    straight: 0,
                },
                origin,
            ));
        }
    }
    arranged.into_iter().unzip()
}

fn split(code: &mut [(Instruction, Origin)]) -> Vec<Block> {
    let mut starts = vec![0, code.len()];
    for (pc, (instruction, _)) in code.iter_mut().enumerate().filter(|(_, (instruction, _))| instruction.op.leaves()) {
        starts.push(pc + 1);
        starts.extend(instruction.op.targets().iter().map(|&target| target as usize));
    }
    starts.sort_unstable();
    starts.dedup();
    let block_at = |pc: Pc| starts.partition_point(|&start| start < pc as usize);
    let block = |(index, bounds): (usize, &[usize])| {
        let (last, _) = &mut code[bounds[1] - 1];
        let next = (last.guard.is_some() || !last.op.leaves()).then_some(index + 1);
        Block {
            code: bounds[0]..bounds[1],
            jumps: last.op.targets().iter().map(|&target| block_at(target)).collect(),
            next,
        }
    };
    starts.windows(2).enumerate().map(block).collect()
}

/// The reachable blocks, each after all that lead to it other than around a loop.
fn reverse_postorder(blocks: &mut [Block]) -> Vec<usize> {
    let mut seen = vec![false; blocks.len()];
    let mut finished = Vec::new();
    let mut stack = vec![(0, false)];
    while let Some((block, done)) = stack.pop() {
        if done {
            finished.push(block);
        } else if !std::mem::replace(&mut seen[block], true) {
            stack.push((block, true));
            // The last successor is explored first, which keeps the compiler's order where it is free.
            let mut successors: Vec<_> = blocks[block].successors().map(|next| (*next, false)).collect();
            successors.sort_unstable();
            stack.extend(successors);
        }
    }
    finished.reverse();
    finished
}

/// Reverse postorder, with each loop gathered at its head. A loop with several ways back gets one latch for them all,
/// at which lanes that `continue` wait for the rest.
fn order(blocks: &mut Vec<Block>) -> Vec<usize> {
    let mut order = reverse_postorder(blocks);
    let mut rank = vec![0; blocks.len()];
    let mut predecessors = vec![Vec::new(); blocks.len()];
    for (place, &block) in order.iter().enumerate() {
        rank[block] = place;
        blocks[block].successors().for_each(|next| predecessors[*next].push(block));
    }
    // A block sorts by the ranks of the heads of its loops, outermost first, and then by its own.
    let mut keys = vec![Vec::new(); blocks.len()];
    for head in order.clone() {
        keys[head].push(rank[head]);
        let ways_back: Vec<usize> =
            predecessors[head].iter().copied().filter(|&from| rank[from] >= rank[head]).collect();
        let mut body = ways_back.clone();
        while let Some(block) = body.pop() {
            if rank[block] > rank[head] && keys[block].last() != Some(&rank[head]) {
                keys[block].push(rank[head]);
                body.extend(&predecessors[block]);
            }
        }
        if ways_back.len() > 1 {
            let latch = blocks.len();
            for &from in &ways_back {
                blocks[from].successors().filter(|next| **next == head).for_each(|next| *next = latch);
            }
            blocks.push(Block { code: 0..0, jumps: Vec::new(), next: Some(head) });
            keys.push([&keys[head][..], &[usize::MAX]].concat());
            order.push(latch);
        }
    }
    order.sort_by_key(|&block| &keys[block]);
    order
}
