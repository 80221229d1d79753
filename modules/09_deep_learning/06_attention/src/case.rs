//! The inputs of one case, and what the rungs should make of them.

use attention::Attention;
use lesson::{Error, Expected, Float, NpyKind, Outputs, Result, Run, SolveInput, parallel};

use crate::reference::{Arithmetic, Bounded, Head, Matrix, Results};

/// What a case computes.
#[derive(Clone, Copy, PartialEq)]
pub enum Pass {
    Forward,
    Backward,
    Decode,
}

lesson::data_kinds!(
    /// The README says what each tries.
    pub Data {
        Sharp = "sharp",
        Huge = "huge",
        Diagonal = "diagonal",
        Masked = "masked",
        FewKeys = "few_keys",
        ManyKeys = "many_keys",
        ByToken = "by_token",
        Cached = "cached",
    }
);

/// Noise alone gives scores near 0, whose weights are all alike. With this, they spread as a trained model's do.
const QUERY_GAIN: f64 = 4.0;
/// What the `cached` data leaves unused at the end of each head's keys.
const SPARE_TOKENS: usize = 5;

/// The host's side of a case.
pub struct Case<T> {
    pub size: [usize; 4],
    pub queries: usize,
    pub keys: usize,
    /// The tokens that `k` and `v` have room for.
    pub capacity: usize,
    pub causal: bool,
    by_token: bool,
    pub q: Vec<T>,
    pub k: Vec<T>,
    pub v: Vec<T>,
    pub mask: Option<Vec<f32>>,
    /// Empty but for the backward pass.
    pub d_out: Vec<T>,
}

impl<T: Float> Case<T> {
    pub fn new(run: &Run, size @ [batch, _, tokens, _]: [usize; 4], pass: Pass, causal: bool) -> Result<Self> {
        let data = run.kind::<Data>()?;
        let queries = if pass == Pass::Decode { 1 } else { tokens };
        let keys = match data {
            Some(Data::FewKeys) => tokens.div_ceil(3),
            Some(Data::ManyKeys) => tokens.saturating_mul(9),
            _ => tokens,
        };
        let capacity = if data == Some(Data::Cached) { keys.saturating_add(SPARE_TOKENS) } else { keys };
        let [q, k, v, d_out] = [(); 4].map(|()| Vec::new());
        let by_token = data == Some(Data::ByToken);
        let mut case = Self { size, queries, keys, capacity, causal, by_token, q, k, v, mask: None, d_out };
        let attention = case.attention();
        attention.check()?;

        let finite = |name: &str, tokens: usize| -> Result<Vec<T>> {
            let values = run.input::<T>(name, attention.shape(tokens))?;
            match run.file(name).and_then(|_| values.iter().position(|x| !x.to_f64().is_finite())) {
                Some(index) => Err(Error::input(format!("{name} must be finite, and its element {index} is not"))),
                None => Ok(values),
            }
        };
        (case.q, case.k, case.v) = (finite("q", queries)?, finite("k", capacity)?, finite("v", capacity)?);
        if pass == Pass::Backward {
            case.d_out = finite("d_out", queries)?;
        }
        if run.file("q").is_none() {
            let gain = if matches!(data, Some(Data::Sharp | Data::ManyKeys)) { 8.0 * QUERY_GAIN } else { QUERY_GAIN };
            case.q = parallel::map(case.q.len(), |i| T::from_f64(gain * case.q[i].to_f64()));
        }
        if run.file("mask").is_some() || matches!(data, Some(Data::Masked | Data::Cached)) {
            case.mask = Some(mask(run, [batch, capacity])?);
        }
        match data {
            Some(Data::Huge) => case.make_scores_huge(),
            Some(Data::Diagonal) => case.aim_at_the_diagonal(),
            Some(Data::Cached) => case.spoil_the_spare_tokens(),
            _ => {}
        }
        Ok(case)
    }

    /// Gives each query one score so far above the rest that a maximum which misses it overflows. In even heads that
    /// is the last key that a causal mask shows, and in odd heads the first that it hides.
    fn aim_at_the_diagonal(&mut self) {
        let ([batch, heads, _, head_size], queries) = (self.size, self.queries);
        for (head, query) in (0..batch * heads).flat_map(|head| (0..queries).map(move |query| (head, query))) {
            let to = self.row(head, query, self.queries) * head_size;
            let from = self.row(head, (query + head % 2) % self.keys, self.capacity) * head_size;
            for (q, k) in self.q[to..][..head_size].iter_mut().zip(&self.k[from..]) {
                *q = T::from_f64(16.0 * QUERY_GAIN * k.to_f64());
            }
        }
    }

    /// Its description, but for the mask, which is not on the device yet.
    pub fn attention(&self) -> Attention<'static> {
        let [batch, heads, _, head_size] = self.size;
        let attention = Attention::new([batch, heads, self.queries, head_size]).cached(self.keys, self.capacity);
        let attention = if self.causal { attention.causal() } else { attention };
        if self.by_token { attention.by_token() } else { attention }
    }

    /// Offers the case to a user's `solve`, if its size says all about its shape.
    pub fn offer(&self, run: &mut Run, outputs: &mut impl Outputs) -> Result<()> {
        let [batch, _, tokens, _] = self.size;
        if self.by_token || [self.keys, self.capacity] != [tokens; 2] {
            return Ok(());
        }
        let mask = self.mask.clone().unwrap_or_else(|| vec![0.0; batch * tokens]);
        let mut inputs: Vec<(&str, &dyn SolveInput)> =
            vec![("q", &self.q), ("k", &self.k), ("v", &self.v), ("mask", &mask)];
        inputs.extend((!self.d_out.is_empty()).then_some(("d_out", &self.d_out as _)));
        inputs.push(("a score", &"q . k / sqrt(D) + the key's mask. A query that sees no key gives zeros"));
        inputs.extend(self.causal.then_some(("causal", &"a query sees no key after its own" as _)));
        run.solve(&inputs, outputs)
    }

    /// How many pairs of a query and a key count, in all the heads.
    pub fn pairs(&self) -> usize {
        let ([batch, heads, ..], square) = (self.size, self.queries.min(self.keys));
        let in_future = if self.causal { square * self.keys - square * (square + 1) / 2 } else { 0 };
        batch * heads * (self.queries * self.keys - in_future)
    }

    /// Runs the reference on each head.
    pub fn solve(&self, arithmetic: Arithmetic) -> Result<Solution<'_, T>> {
        let [batch, heads, _, head_size] = self.size;
        let results = parallel::map(batch * heads, |head| {
            let gather = |array: &[T], room: usize, tokens: usize| {
                let rows = (0..tokens).flat_map(|token| &array[self.row(head, token, room) * head_size..][..head_size]);
                Matrix { cols: head_size, items: rows.map(|x| x.to_f64()).collect() }
            };
            let [k, v] = [&self.k, &self.v].map(|array| gather(array, self.capacity, self.keys));
            let bias =
                |key: usize| self.mask.as_ref().map_or(0.0, |mask| mask[head / heads * self.capacity + key].into());
            let (mask, scale) = ((0..self.keys).map(bias).collect(), (head_size as f64).sqrt().recip());
            let d_out = (!self.d_out.is_empty()).then(|| gather(&self.d_out, self.queries, self.queries));
            Head { q: gather(&self.q, self.queries, self.queries), k, v, mask, scale, causal: self.causal }
                .attend(d_out.as_ref(), arithmetic)
        });
        if results.iter().flat_map(|head| &head.log_sum_exp.bounds.items).any(|&score_error| score_error > 1.0) {
            return Err(Error::input(
                "the scores are too large to check: FP32 cannot hold them to within 1. To hide a key, mask it with -inf",
            ));
        }
        Ok(Solution { case: self, results })
    }

    /// Which row holds this token of this head, in an array with room for that many tokens.
    fn row(&self, head: usize, token: usize, room: usize) -> usize {
        let heads = self.size[1];
        if self.by_token { (head / heads * room + token) * heads + head % heads } else { head * room + token }
    }

    /// Adds ±10⁴ to every score, through the first column. In even heads all keys agree, so some rows are all -10⁴.
    fn make_scores_huge(&mut self) {
        let head_size = self.size[3];
        let root = (1e4 * (head_size as f64).sqrt()).sqrt();
        for x in self.q.iter_mut().step_by(head_size) {
            *x = T::from_f64(root.copysign(x.to_f64()));
        }
        for (row, x) in self.k.iter_mut().step_by(head_size).enumerate() {
            *x = T::from_f64(if (row / self.keys).is_multiple_of(2) { root } else { root.copysign(x.to_f64()) });
        }
    }

    /// A rung that reads past the cache's length will spread this NaN, even at a weight of zero.
    fn spoil_the_spare_tokens(&mut self) {
        let head_size = self.size[3];
        for head in [&mut self.k, &mut self.v].into_iter().flat_map(|array| array.chunks_mut(self.capacity * head_size))
        {
            head[self.keys * head_size..].fill(T::from_f64(f64::NAN));
        }
    }
}

/// The user's mask, or one whose sequences take turns: padding on the left, keys hidden at random, and no key at all.
fn mask(run: &Run, [batch, keys]: [usize; 2]) -> Result<Vec<f32>> {
    let mut mask = run.input::<f32>("mask", [batch, keys])?;
    let kind = run.file("mask").map(lesson::npy_kind).transpose()?;
    if kind == Some(NpyKind::Boolean) {
        mask.iter_mut().for_each(|is_seen| *is_seen = if *is_seen == 0.0 { f32::NEG_INFINITY } else { 0.0 });
    } else if kind == Some(NpyKind::Integer) && mask.contains(&1.0) && mask.iter().all(|x| [0.0, 1.0].contains(x)) {
        return Err(Error::input(
            "a mask of the integers 0 and 1 may mean two things: save it as bool if 0 hides a key, or as floats to add it to the scores",
        ));
    } else if kind.is_none() {
        for (index, bias) in mask.iter_mut().enumerate() {
            let is_hidden = [index % keys < keys * 2 / 3, *bias < 0.0, true][index / keys % 3];
            *bias = if is_hidden { f32::NEG_INFINITY } else { *bias };
        }
    }
    match mask.iter().position(|bias| bias.is_nan() || *bias == f32::INFINITY) {
        Some(index) => Err(Error::input(format!("the mask must be finite or -inf, and its element {index} is not"))),
        None => Ok(mask),
    }
}

/// The reference's results for every head.
pub struct Solution<'a, T> {
    case: &'a Case<T>,
    results: Vec<Results>,
}

impl<T: Float> Solution<'_, T> {
    pub fn out(&self) -> Expected<T> {
        expected(self.array(|head| &head.out))
    }

    /// dQ, dK and dV.
    pub fn gradients(&self) -> [Expected<T>; 3] {
        [0, 1, 2].map(|which| expected(self.array(|head| &head.gradients[which])))
    }

    pub fn log_sum_exp(&self) -> Expected<f32> {
        expected(self.log_sum_exps())
    }

    /// What a forward pass hands to the backward one: `out` and the log-sum-exp, rounded.
    pub fn saved(&self) -> (Vec<T>, Vec<f32>) {
        let ([out, _], [log_sum_exp, _]) = (self.array(|head| &head.out), self.log_sum_exps());
        (parallel::map(out.len(), |i| T::from_f64(out[i])), log_sum_exp.into_iter().map(|x| x as f32).collect())
    }

    fn log_sum_exps(&self) -> [Vec<f64>; 2] {
        PARTS.map(|part| self.results.iter().flat_map(|head| &part(&head.log_sum_exp).items).copied().collect())
    }

    /// The values and the bounds of one result, laid out as the case's arrays are.
    fn array(&self, of_head: impl Fn(&Results) -> &Bounded) -> [Vec<f64>; 2] {
        let (head_size, tokens) = (self.case.size[3], of_head(&self.results[0]).values.rows());
        PARTS.map(|part| {
            let mut rows = vec![&[][..]; self.results.len() * tokens];
            for (head, results) in self.results.iter().enumerate() {
                (0..tokens)
                    .for_each(|token| rows[self.case.row(head, token, tokens)] = part(of_head(results)).row(token));
            }
            parallel::map(rows.len() * head_size, |i| rows[i / head_size][i % head_size])
        })
    }
}

const PARTS: [fn(&Bounded) -> &Matrix; 2] = [|result| &result.values, |result| &result.bounds];

fn expected<T: Float>([values, bounds]: [Vec<f64>; 2]) -> Expected<T> {
    Expected::within(values, bounds)
}
