//! The inputs of one case, and which of its tokens are checked.

use half::bf16;
use lesson::{Error, Float, Result, Run, SolveInput, parallel};

use crate::reference::Inputs;
use crate::shape::{BLOCK, BRANCHES, POOLED, Shape, Token, row_at};
use crate::softmax::F32_ROUNDOFF;

#[derive(Clone, Copy, PartialEq)]
pub enum Pass {
    Forward,
    Backward,
    Decode,
}

lesson::data_kinds!(
    /// The README says what each tries.
    pub Data { Sharp = "sharp", Negative = "negative", Tied = "tied", Ragged = "ragged" }
);

/// Noise alone gives scores near 0, whose weights are all alike. With this, they spread as a trained model's do.
const QUERY_GAIN: f64 = 4.0;
/// With this, a compressed key is about as long as a token's.
const POOLING_GAIN: f64 = 0.3;
/// The multiply-adds of one product that the reference may take. Past that, it takes a sample of the tokens.
const AFFORDABLE: usize = 1 << 30;
/// The tokens outside the sample have their `d_out` multiplied by this, so that they all but vanish from dk and dv.
const FADE: f64 = 1.0 / (1_u128 << 70) as f64;

pub struct Case {
    pub inputs: Inputs,
    /// Empty but for the backward pass.
    pub d_out: Vec<bf16>,
    /// When decoding, the place of each sequence's newest token.
    pub positions: Option<Vec<i32>>,
    /// The tokens that the reference computes.
    pub checked: Vec<Token>,
    /// The most that the other tokens add to the gradient of a key, a value or a pooling weight.
    pub unchecked_share: f64,
}

impl Case {
    pub fn new(run: &mut Run, size: [usize; 7], pass: Pass) -> Result<Self> {
        let (shape, data) = (Shape::new(size, pass == Pass::Decode)?, run.kind::<Data>()?);
        let gain = match data {
            Some(Data::Sharp) => 8.0 * QUERY_GAIN,
            Some(Data::Tied) => 0.0,
            _ => QUERY_GAIN,
        };
        let mut inputs = Inputs {
            shape,
            q: input(run, "q", &shape.of_q(), gain)?,
            k: input(run, "k", &shape.of_k(), 1.0)?,
            v: input(run, "v", &shape.of_k(), 1.0)?,
            gates: input(run, "gates", &shape.of_gates(), 1.0)?,
            pooling: input(run, "pooling", &shape.of_pooling(), POOLING_GAIN)?,
        };
        if data == Some(Data::Negative) {
            // Every token's key scores about -200, so a key of zeros that only fills a tile would outweigh them all.
            inputs.q.iter_mut().step_by(shape.size).for_each(|x| *x = bf16::from_f64(-200.0 / shape.scale()));
            inputs.k.iter_mut().step_by(shape.size).for_each(|x| *x = bf16::ONE);
        }
        let positions = (pass == Pass::Decode).then(|| positions(run, shape, data)).transpose()?;
        if let Some(positions) = &positions {
            spoil_the_unused_cache(&mut inputs, positions);
        }
        let checked = sample(run, shape, positions.as_deref());
        let mut case = Self { inputs, d_out: Vec::new(), positions, checked, unchecked_share: 0.0 };
        if pass == Pass::Backward {
            case.d_out = input(run, "d_out", &shape.of_q(), 1.0)?;
        }
        case.refuse_what_is_not_finite(run)?;
        if ["q", "k", "pooling"].iter().any(|name| run.file(name).is_some()) {
            refuse_huge_scores(&case.inputs)?;
        }
        if case.checked.len() < shape.batch * shape.queries {
            case.leave_out_the_rest(run);
        }
        Ok(case)
    }

    pub fn shape(&self) -> Shape {
        self.inputs.shape
    }

    /// The inputs that a user's `solve` gets in every pass.
    pub fn for_solve(&self) -> Vec<(&str, &dyn SolveInput)> {
        let Inputs { q, k, v, gates, pooling, .. } = &self.inputs;
        vec![("q", q), ("k", k), ("v", v), ("gates", gates), ("pooling", pooling)]
    }

    /// The tokens that a sequence has so far.
    pub fn length(&self, sequence: usize) -> usize {
        self.positions.as_ref().map_or(self.shape().tokens, |positions| positions[sequence] as usize + 1)
    }

    fn leave_out_the_rest(&mut self, run: &mut Run) {
        let (shape, count) = (self.shape(), self.checked.len());
        run.note(format!("{count} of the {} tokens are compared with the CPU's", shape.batch * shape.queries));
        if run.file("d_out").is_some() {
            self.unchecked_share = f32::MAX.into();
            run.note("dk, dv and d_pooling sum over all the tokens, so they are only checked to be finite");
        } else if !self.d_out.is_empty() {
            self.unchecked_share = FADE.sqrt();
            parallel::for_chunks(&mut self.d_out, shape.heads * shape.size, |number, row| {
                if self.checked.binary_search_by_key(&number, |&token| shape.number(token)).is_err() {
                    row.iter_mut().for_each(|x| *x = bf16::from_f32(x.to_f32() * FADE as f32));
                }
            });
        }
    }

    /// Only the part of a cache that is not yet in use may hold anything.
    fn refuse_what_is_not_finite(&self, run: &Run) -> Result<()> {
        let Inputs { shape, q, k, v, gates, pooling } = &self.inputs;
        let in_use = |index: usize| {
            let token = index / (shape.groups * shape.size);
            token % shape.tokens < self.length(token / shape.tokens % shape.batch)
        };
        must_be_finite(run, "q", q, |_| true)?;
        must_be_finite(run, "k", k, in_use)?;
        must_be_finite(run, "v", v, in_use)?;
        must_be_finite(run, "gates", gates, |_| true)?;
        must_be_finite(run, "pooling", pooling, |_| true)?;
        must_be_finite(run, "d_out", &self.d_out, |_| true)
    }
}

/// The user's file as it is, or else noise times `gain`.
fn input<T: Float>(run: &Run, name: &str, shape: &[usize], gain: f64) -> Result<Vec<T>> {
    let mut values = run.input::<T>(name, shape)?;
    if run.file(name).is_none() && gain != 1.0 {
        parallel::for_chunks(&mut values, 1 << 16, |_, chunk| {
            chunk.iter_mut().for_each(|x| *x = T::from_f64(gain * x.to_f64()));
        });
    }
    Ok(values)
}

fn must_be_finite<T: Float>(run: &Run, name: &str, values: &[T], matters: impl Fn(usize) -> bool) -> Result<()> {
    let is_bad = |&index: &usize| !values[index].to_f64().is_finite() && matters(index);
    match run.file(name).and_then(|_| (0..values.len()).find(is_bad)) {
        Some(index) => Err(Error::input(format!("{name} must be finite, and its element {index} is not"))),
        None => Ok(()),
    }
}

/// Where FP32 cannot hold a score to within a fraction of 1, the bounds would let any result pass.
fn refuse_huge_scores(Inputs { shape, q, k, pooling, .. }: &Inputs) -> Result<()> {
    let length = |row: &[bf16]| row.iter().map(|x| x.to_f64().powi(2)).sum::<f64>().sqrt();
    let [q, k] = [q, k].map(|rows| rows.chunks(shape.size).map(length).fold(0.0, f64::max));
    let gain = |d: usize| (0..POOLED).map(|i| f64::from(pooling[i * shape.size + d].abs())).sum();
    let score = q * k * (0..shape.size).map(gain).fold(1.0, f64::max) * shape.scale();
    if score * (shape.size + 4) as f64 * F32_ROUNDOFF > 1.0 {
        return Err(Error::input(format!(
            "q, k and pooling allow scores of {score:.1e}, which are too large to check"
        )));
    }
    Ok(())
}

/// The user's, or else each cache is full. Ragged ones start around the places where a branch gains a key or a block.
fn positions(run: &Run, shape: Shape, data: Option<Data>) -> Result<Vec<i32>> {
    let last = shape.tokens - 1;
    if run.file("positions").is_some() {
        let positions = run.input::<i32>("positions", [shape.batch])?;
        return match positions.iter().find(|&&position| !(0..=last as i32).contains(&position)) {
            Some(position) => Err(Error::input(format!("a position is {position}, and the cache has 0 to {last}"))),
            None => Ok(positions),
        };
    }
    let first_choice = shape.picks * BLOCK;
    let awkward = [last, first_choice, 31, 0, first_choice - 1, 15, 30, 32, shape.window];
    let ragged = |sequence: usize| awkward.get(sequence).copied().unwrap_or(run.random("").bits(sequence) as usize);
    let position = |sequence| if data == Some(Data::Ragged) { ragged(sequence) % shape.tokens } else { last };
    Ok((0..shape.batch).map(|sequence| position(sequence) as i32).collect())
}

/// A rung that reads past a cache's length will spread this NaN, even at a weight of zero.
fn spoil_the_unused_cache(inputs: &mut Inputs, positions: &[i32]) {
    let shape = inputs.shape.of_k();
    for (branch, (sequence, &position)) in
        BRANCHES.into_iter().flat_map(|b| positions.iter().enumerate().map(move |p| (b, p)))
    {
        let used = row_at(&shape, [branch as usize, sequence, position as usize]).end;
        let unused = used..row_at(&shape, [branch as usize, sequence]).end;
        inputs.k[unused.clone()].fill(bf16::NAN);
        inputs.v[unused].fill(bf16::NAN);
    }
}

/// Every token if the reference can afford that. Otherwise the first, the last, and one from each stretch between.
fn sample(run: &Run, shape: Shape, positions: Option<&[i32]>) -> Vec<Token> {
    let all = shape.batch * shape.queries;
    let typical = shape.tokens - 1 - shape.queries / 2;
    let count = (AFFORDABLE / (shape.keys_seen(typical) * shape.heads * shape.size)).max(2).min(all);
    let numbers = (0..count).map(|i| {
        let (first, end) = (i * all / count, (i + 1) * all / count);
        let inside = first + run.random("sample").bits(i) as usize % (end - first);
        if i + 1 == count {
            all - 1
        } else if i == 0 {
            0
        } else {
            inside
        }
    });
    let token = |number: usize| {
        let (sequence, query) = (number / shape.queries, number % shape.queries);
        Token { sequence, query, position: positions.map_or(query, |positions| positions[sequence] as usize) }
    };
    numbers.map(token).collect()
}
