//! What the rungs must write. The forward pass is judged a step at a time, and each step's reference starts from the
//! device's own results of the steps before.

use std::sync::{Arc, Mutex, MutexGuard};

use half::bf16;
use lesson::{Error, Expected, Float, Output, Result, Run, parallel};

use crate::case::Case;
use crate::reference::{Choices, widen};
use crate::shape::{Token, compressed_by, row_at};
use crate::softmax::{F32_ROUNDOFF, Near};

/// The compressed keys and values, the blocks, and `out`. The harness checks them in this order.
pub type ForwardOutputs = (Output<bf16>, Output<i32>, Output<bf16>);
/// dq, dk and dv; and the gradients of the gates and of the pooling weights.
pub type BackwardOutputs = ((Output<bf16>, Output<bf16>, Output<bf16>), (Output<f32>, Output<f32>));

/// Judges one case's forward passes, and remembers the choices of the latest.
pub struct Judge {
    case: Arc<Case>,
    compressed: Vec<Near>,
    latest: Mutex<Latest>,
}

#[derive(Default)]
struct Latest {
    choices: Choices,
    /// Rungs seldom differ in their choices, so the reference is kept until they do.
    are_blocks_valid: bool,
    out: Option<Vec<Near>>,
}

impl Judge {
    pub fn new(case: &Arc<Case>) -> Arc<Self> {
        Arc::new(Self { case: case.clone(), compressed: case.inputs.compress(), latest: Mutex::default() })
    }

    pub fn forward_outputs(self: Arc<Self>, run: &Run) -> Result<ForwardOutputs> {
        let (shape, [first, second, third]) = (self.case.shape(), [(); 3].map(|()| self.clone()));
        let compressed = Expected::judged_by(move |actual| first.check_compressed(actual));
        let compressed = match self.case.positions {
            Some(_) => run.in_place("compressed", shape.of_compressed(), &self.cache_before_the_step(), compressed),
            None => run.output("compressed", shape.of_compressed(), compressed),
        }?;
        let blocks = run.output("blocks", shape.of_blocks(), Expected::judged_by(move |x| second.check_blocks(x)))?;
        Ok((compressed, blocks, run.output("out", shape.of_q(), Expected::judged_by(move |x| third.check_out(x)))?))
    }

    /// For the backward pass, from all that a forward pass saved. `outs` has the checked tokens' outputs by branch.
    pub fn backward_outputs(&self, run: &Run, saved: (&[bf16], &[i32]), outs: &[Vec<bf16>]) -> Result<BackwardOutputs> {
        let (case, shape) = (&self.case, self.case.shape());
        self.check_compressed(saved.0).and_then(|_| self.check_blocks(saved.1))?;
        let choices = &self.latest().choices;
        let expected = self.for_checked(|token| case.inputs.branch_outs(choices, token));
        compare("the branches' outputs", &[outs.len(), 3, shape.heads, shape.size], &outs.concat(), &expected)?;

        let outs: Vec<_> = outs.iter().map(|outs| widen(outs)).collect();
        let gradients = case.inputs.gradients(choices, &case.checked, &outs, &case.d_out);
        // Beside the roundings of its terms, a key's gradient has those of a long sum. They grow as its square root.
        let long_sum = 8.0 * ((case.checked.len() * shape.group()) as f64).sqrt() * F32_ROUNDOFF;
        let widened = |near: Near| (near.value, near.bound * (1.0 + 256.0 * long_sum) + case.unchecked_share);
        let [dk, dv] = [0, 1].map(|side| {
            Expected::each(case.inputs.k.len(), |i| widened(case.inputs.key_gradient(&gradients, side, i)))
        });
        let d_pooling = Expected::each(gradients.pooling.len(), |i| widened(gradients.pooling[i]));
        let (of_dq, of_gates) = (case.clone(), case.clone());
        let dq = Expected::judged_by(move |actual| compare_tokens(&of_dq, actual, &gradients.q));
        let d_gates = Expected::judged_by(move |actual| compare_tokens(&of_gates, actual, &gradients.gates));
        let [of_q, of_k] = [&shape.of_q()[..], &shape.of_k()];
        Ok((
            (run.output("dq", of_q, dq)?, run.output("dk", of_k, dk)?, run.output("dv", of_k, dv)?),
            (
                run.output("d_gates", shape.of_gates(), d_gates)?,
                run.output("d_pooling", shape.of_pooling(), d_pooling)?,
            ),
        ))
    }

    fn latest(&self) -> MutexGuard<'_, Latest> {
        self.latest.lock().expect("no check has panicked")
    }

    fn for_checked(&self, of_token: impl Fn(Token) -> Vec<Near> + Sync) -> Vec<Near> {
        parallel::map(self.case.checked.len(), |i| of_token(self.case.checked[i])).concat()
    }

    /// Whether this element of `compressed` exists, in a sequence that is `earlier` tokens short of its length.
    fn is_complete(&self, index: usize, earlier: usize) -> bool {
        let [_, batch, room, groups, size] = self.case.shape().of_compressed();
        let key = index / (groups * size);
        key % room < compressed_by(self.case.length(key / room % batch) - earlier)
    }

    fn cache_before_the_step(&self) -> Vec<bf16> {
        let value = |i: usize| if self.is_complete(i, 1) { self.compressed[i].value } else { f64::NAN };
        parallel::map(self.compressed.len(), |i| bf16::from_f64(value(i)))
    }

    fn check_compressed(&self, actual: &[bf16]) -> Result<f64> {
        // The rest of the array is never read, so it may hold anything.
        let kept = parallel::map(actual.len(), |i| if self.is_complete(i, 0) { actual[i] } else { bf16::ZERO });
        let expected =
            parallel::map(kept.len(), |i| if self.is_complete(i, 0) { self.compressed[i] } else { Default::default() });
        let error = compare("it", &self.case.shape().of_compressed(), &kept, &expected)?;
        let (mut latest, compressed) = (self.latest(), widen(&kept));
        if latest.choices.compressed != compressed {
            *latest = Latest { choices: Choices { compressed, blocks: Vec::new() }, ..Latest::default() };
        }
        Ok(error)
    }

    fn check_blocks(&self, actual: &[i32]) -> Result<f64> {
        let (shape, latest) = (self.case.shape(), &mut *self.latest());
        let of = |token: Token| row_at(&shape.of_blocks(), [token.sequence, token.query]);
        let is_known = |&token: &Token| latest.choices.blocks[of(token)] == actual[of(token)];
        if !(latest.are_blocks_valid && self.case.checked.iter().all(is_known)) {
            (latest.choices.blocks, latest.are_blocks_valid, latest.out) = (actual.to_vec(), false, None);
            let check =
                |i: usize| self.check_picks(&latest.choices, self.case.checked[i / shape.groups], i % shape.groups);
            parallel::map(self.case.checked.len() * shape.groups, check).into_iter().collect::<Result<()>>()?;
            latest.are_blocks_valid = true;
        }
        Ok(0.0)
    }

    /// A block may stand in for one of the reference's only if rounding could have made it the more important.
    fn check_picks(&self, choices: &Choices, token: Token, group: usize) -> Result<()> {
        let (shape, inputs) = (self.case.shape(), &self.case.inputs);
        let importance = inputs.importance(choices, token, group);
        let expected = inputs.pick(&importance, token);
        let actual = &choices.blocks[row_at(&shape.of_blocks(), [token.sequence, token.query, group])];
        let only_in = |these: &[i32], those: &[i32]| -> Option<Vec<Near>> {
            let blocks = these.iter().filter(|block| !those.contains(block)).map(|&block| block as usize);
            blocks.map(|block| shape.candidates(token).contains(&block).then(|| importance[block])).collect()
        };
        let is_a_near_tie = only_in(actual, &expected).zip(only_in(&expected, actual)).is_some_and(|(taken, left)| {
            let could_beat = |a: &Near, b: &Near| a.value + a.bound >= b.value - b.bound;
            actual.is_sorted_by(|a, b| a < b) && taken.iter().all(|a| left.iter().all(|b| could_beat(a, b)))
        });
        if actual == expected || is_a_near_tie {
            return Ok(());
        }
        let Token { sequence, position, .. } = token;
        Err(Error::failure(format!(
            "token {position} of sequence {sequence} selects {actual:?} for group {group}, and should select {expected:?}"
        )))
    }

    fn check_out(&self, actual: &[bf16]) -> Result<f64> {
        let (inputs, Latest { choices, out, .. }) = (&self.case.inputs, &mut *self.latest());
        let of_token = |token| inputs.mix(&inputs.branch_outs(choices, token), token);
        compare_tokens(&self.case, actual, out.get_or_insert_with(|| self.for_checked(of_token)))
    }
}

pub fn compare<T: Float>(name: &str, shape: &[usize], actual: &[T], expected: &[Near]) -> Result<f64> {
    Expected::each(expected.len(), |i| (expected[i].value, expected[i].bound)).check(name, shape, actual)
}

/// For an array with a part for each token. The unchecked tokens' parts must at least have been written.
fn compare_tokens<T: Float>(case: &Case, actual: &[T], expected: &[Near]) -> Result<f64> {
    let (shape, len) = (case.shape(), expected.len() / case.checked.len());
    let (tokens, width) = (shape.batch * shape.queries, len / shape.heads);
    if case.checked.len() == tokens {
        return compare("it", &[shape.batch, shape.queries, shape.heads, width], actual, expected);
    }
    let part = |number: usize| &actual[number * len..][..len];
    // The harness fills an output with NaN, or with about 10³⁶.
    let is_written = parallel::map(tokens, |number| part(number).iter().all(|x| x.to_f64().abs() < 1e35));
    if let Some(number) = is_written.iter().position(|is_written| !is_written) {
        return Err(Error::failure(format!("token {number} of the batch is not finite, or was not written")));
    }
    let sample: Vec<T> = case.checked.iter().flat_map(|&token| part(shape.number(token))).copied().collect();
    compare("its sample", &[case.checked.len(), shape.heads, width], &sample, expected)
}
