//! The lesson: one token of a model with random weights, on each rung.

use application::OwnStream;
use cuda_kernels::{Array, Float, argmax, bf16, f16, fill};
use lesson::{Error, Expected, Operation, PyTorch, Random, Result, Run, Step, Work, parallel};
use models::generation::{CHUNK, Cursor, Decoder};

use crate::config::{self, Config, Shape};
use crate::fused::{self, Fused, Kernels};
use crate::per_operation::PerOperation;
use crate::reference::{Logits, Reference};
use crate::weights::{Source, Weight, Weights};

// With no kind, the weights are BF16, and all tokens but the last are in the cache already. `bf16` is the same without PyTorch,
// which takes half a minute to compile each shape.
lesson::data_kinds!(Kind { Bf16 = "bf16", Prompt = "prompt", Biases = "biases", Fp16 = "fp16", Fp32 = "fp32" });

/// What the fused kernels lose in one operation: FP32's rounding in sums of thousands of terms, and quick exponentials.
const FUSED_ROUNDOFF: f64 = 4.0 * f32::ROUNDOFF;

/// Layers, the widths of the stream and the MLP, heads, groups, head size, vocabulary, and the tokens so far.
pub fn operation() -> Operation<8> {
    Operation::new("LxDxFxHxGxSxVxT", |run, size| match run.kind()? {
        Some(Kind::Fp32) => decode::<f32>(run, size),
        Some(Kind::Fp16) => decode::<f16>(run, size),
        _ => decode::<bf16>(run, size),
    })
    .workspace(|[l, d, f, h, g, s, v, t]| 4.0 * d * (l * (2.0 * (h + g) * s + 3.0 * f) + v) + 32.0 * l * g * s * t)
    // The shapes of Llama-3.2-1B and SmolLM2-135M.
    .on_gpu([[16, 2048, 8192, 32, 8, 64, 128_256, 129], [30, 576, 1536, 9, 3, 64, 49_152, 129]])
    .on_emulator([[2, 256, 512, 4, 2, 64, 1000, 33]])
    // The first token of the least model; rows so long that a thread takes several packs; a cache split among blocks.
    .edges([([1, 16, 1, 1, 1, 4, 1, 1], Kind::Bf16), ([1, 24, 4111, 2, 1, 128, 9, 64], Kind::Bf16)])
    .edges([([2, 67, 131, 6, 2, 20, 101, 641], Kind::Biases), ([2, 40, 24, 2, 2, 64, 33, 70], Kind::Prompt)])
    // A prompt whose rows take several warps each.
    .edges([([1, 64, 600, 1, 1, 8, 9, 40], Kind::Prompt)])
    // With few heads, the emulator's two SMs split it too.
    .edges([([1, 16, 8, 1, 1, 20, 9, 641], Kind::Biases), ([1, 16, 8, 2, 1, 8, 9, 323], Kind::Prompt)])
}

/// Weights that any float holds exactly, of a size that keeps the activations near 1.
struct Noise {
    seed: u64,
}

impl Source for Noise {
    fn floats<T: Float>(&self, name: &str, shape: &[usize]) -> Result<Vec<T>> {
        let (middle, reach) = match shape {
            [_, columns] => (0.0, (3.0 / *columns as f64).sqrt().log2().round().exp2()),
            _ => (if name.ends_with("norm.weight") { 1.0 } else { 0.0 }, 0.5),
        };
        let levels: Vec<T> =
            (0..128).map(|level| T::from_f64(middle + reach * (f64::from(level) / 64.0 - 1.0))).collect();
        let random = Random::new(self.seed, name);
        // The lowest level is left out, so that the mean is the middle.
        Ok(parallel::map(shape.iter().product(), |index| levels[1 + (random.bits(index) % 127) as usize]))
    }
}

struct Case {
    gpu: OwnStream,
    config: Config,
    source: Noise,
    /// The tokens to read, after the `known` ones in `cache`. The rest of it is NaN.
    tokens: Vec<u32>,
    known: usize,
    cache: Vec<f32>,
    room: usize,
}

fn decode<T: Float + Weight>(run: &mut Run, size: [usize; 8]) -> Result<()> {
    let case = Case::new(run, size)?;
    let (Case { gpu, config, source, room, .. }, shape) = (&case, case.config.shape);
    let logits = case.reference(false)?;
    let is_prompt = case.tokens.len() > 1;

    // INT8's rate counts the same bytes, so that the rates compare as the times do.
    run.work(Work::bytes(shape.weights() * size_of::<T>()));
    if run.step(Step::new("per_operation"))? {
        let mut decoder = PerOperation::new(gpu, config, Weights::<T>::load(gpu, config, source)?, *room)?;
        let expected = case.expect(&logits, T::ROUNDOFF.max(FUSED_ROUNDOFF));
        case.check_and_time(run, &mut decoder, |decoder| &mut decoder.cache, false, &expected)?;
    }

    let (file, expected) = (fused::rung::<T>(shape, is_prompt), case.expect(&logits, FUSED_ROUNDOFF));
    let mut kept: Option<Fused<T>> = None;
    for (rung, is_graph, starts_early) in [
        (file, false, false),
        (file.named("graph"), true, false),
        (file.named("dependent_launch").needs(9, 0), true, true),
    ] {
        let Some(kernel) = run.rung(rung)? else { continue };
        let weights = kept.take().map_or_else(|| Weights::load(gpu, config, source), |last| Ok(last.into_weights()))?;
        let decoder =
            kept.insert(Fused::new(gpu, config, weights, *room, [Kernels::of(&kernel)?, Kernels::of(&kernel)?])?);
        decoder.starts_early = starts_early;
        case.check_and_time(run, decoder, |decoder| &mut decoder.cache, is_graph, &expected)?;
    }
    drop(kept);

    if let Some(kernel) = run.rung(fused::rung::<u8>(shape, is_prompt).named("int8"))? {
        let kernels = [Kernels::of(&kernel)?, Kernels::of(&kernel)?];
        let mut decoder = Fused::new(gpu, config, Weights::<u8>::load(gpu, config, source)?, *room, kernels)?;
        let expected = case.expect(&case.reference(true)?, FUSED_ROUNDOFF);
        case.check_and_time(run, &mut decoder, |decoder| &mut decoder.cache, true, &expected)?;
    }

    if run.data().is_empty() { case.beside_pytorch(run, &logits) } else { Ok(()) }
}

impl Case {
    fn new(
        run: &Run,
        [layers, width, hidden, heads, groups, head_size, vocabulary, length]: [usize; 8],
    ) -> Result<Self> {
        let shape = Shape { layers, width, hidden, heads, groups, head_size, vocabulary }.check()?;
        if width < 16 {
            return Err(Error::input(
                "D must be 16 or more: a norm of fewer elements can magnify rounding without bound",
            ));
        }
        let (kind, room) = (run.kind()?, length.next_power_of_two());
        let known = if kind == Some(Kind::Prompt) { 0 } else { length - 1 };
        let source = Noise { seed: run.random("weights").bits(0) };
        let mut cache: Vec<f32> = source.floats("cache", &[shape.cache(room).iter().product()])?;
        for group in cache.chunks_mut(room * head_size) {
            group.iter_mut().for_each(|value| *value *= 4.0);
            group[known * head_size..].fill(f32::NAN);
        }
        let biased = if kind == Some(Kind::Biases) { vec!["_proj"] } else { vec![] };
        let frequencies = config::frequencies(1e4, head_size).collect();
        Ok(Self {
            gpu: OwnStream::new(run)?,
            config: Config { shape, context: room, epsilon: 1e-5, frequencies, is_tied: biased.is_empty(), biased },
            source,
            tokens: (known..length)
                .map(|place| (run.random("tokens").bits(place) % vocabulary as u64) as u32)
                .collect(),
            known,
            cache,
            room,
        })
    }

    fn reference(&self, quantizes: bool) -> Result<Logits> {
        Reference { config: &self.config, source: &self.source, quantizes }.logits(
            &self.tokens,
            &self.cache,
            self.known,
        )
    }

    /// A layer rounds about ten times, and such errors add up as a random walk does. The bound is six deviations.
    fn expect(&self, logits: &Logits, roundoff: f64) -> Expected<f32> {
        let steps = (10 * self.config.shape.layers + 3) as f64;
        Expected::close(logits.values.clone(), 0.0, 6.0 * roundoff * (steps / 3.0).sqrt() * logits.size)
    }

    /// Times a whole step, from the token on the device to the next one there.
    fn check_and_time<D: Decoder, C: Float>(
        &self,
        run: &mut Run,
        decoder: &mut D,
        cache_of: fn(&mut D) -> &mut Array<C>,
        is_graph: bool,
        expected: &Expected<f32>,
    ) -> Result<()> {
        let (gpu, vocabulary) = (&self.gpu, self.config.shape.vocabulary);
        let cache: Vec<C> = self.cache.iter().map(|&value| C::from_f64(value.into())).collect();
        let mut chunks =
            self.tokens.chunks(CHUNK).enumerate().map(|(number, chunk)| (chunk, self.known + number * CHUNK));
        let (last, last_place) = chunks.next_back().unwrap_or_default();

        let reset = |(decoder, cursor): &mut (&mut D, Cursor)| {
            gpu.write(&cache, cache_of(decoder))?;
            for (chunk, place) in chunks.clone() {
                cursor.set(gpu, chunk, place)?;
                decoder.read(gpu, cursor, chunk.len())?;
            }
            cursor.set(gpu, last, last_place)?;
            fill(f32::NAN).run(gpu, &mut cursor.logits)?;
            Ok(gpu.synchronize()?)
        };
        let step = |(decoder, cursor): &mut (&mut D, Cursor)| {
            decoder.read(gpu, cursor, last.len())?;
            argmax(&cursor.logits).run(gpu, cursor.tokens.view_mut().slice(0, 0..1)?)
        };
        let mut state = (decoder, Cursor::new(gpu, vocabulary)?);
        // A first call compiles, and makes the scratch memory.
        argmax(&state.1.logits).run(gpu, state.1.tokens.view_mut().slice(0, 0..1)?)?;
        let graph = is_graph.then(|| gpu.capture(|| step(&mut state))).transpose()?;

        let launch = |state: &mut (&mut D, Cursor)| {
            gpu.timed(|| graph.as_ref().map_or_else(|| step(state), |graph| gpu.replay(graph)))
        };
        run.check_and_time_by(&mut state, reset, launch, |(_, cursor)| {
            Expected::exact(vec![(last_place + last.len()) as i32]).check(
                "position",
                &[1],
                &gpu.download(&cursor.position)?,
            )?;
            expected.check("logits", &[vocabulary], &gpu.download(&cursor.logits)?)
        })
    }

    fn beside_pytorch(&self, run: &mut Run, logits: &Logits) -> Result<()> {
        let shape @ Shape { width, hidden, .. } = self.config.shape;
        let mut tensors =
            vec![("embed_tokens".to_owned(), vec![shape.vocabulary, width]), ("norm".into(), vec![width])];
        for layer in 0..shape.layers {
            let norms = ["input", "post_attention"].map(|name| (format!("{name}_layernorm"), vec![width]));
            let matrices = [
                ("self_attn.q", [shape.queries(), width]),
                ("self_attn.k", [shape.keys(), width]),
                ("self_attn.v", [shape.keys(), width]),
                ("self_attn.o", [width, shape.queries()]),
                ("mlp.gate", [hidden, width]),
                ("mlp.up", [hidden, width]),
                ("mlp.down", [width, hidden]),
            ];
            let parts = norms.into_iter().chain(matrices.map(|(name, shape)| (format!("{name}_proj"), shape.into())));
            tensors.extend(parts.map(|(name, shape)| (format!("layers.{layer}.{name}"), shape)));
        }
        let mut weights: Vec<bf16> = Vec::new();
        for (name, shape) in tensors {
            weights.extend(self.source.floats::<bf16>(&format!("model.{name}.weight"), &shape)?);
        }
        let peer = PyTorch::new("torch_compile", include_str!("../peers.py"), "decode")
            .input("weights", [weights.len()], &weights)
            .input("cache", shape.cache(self.room), &self.cache)
            .input("frequencies", [shape.head_size / 2], &self.config.frequencies)
            .option("sizes", vec![width, hidden, shape.heads, shape.vocabulary])
            .option("token", self.tokens[0])
            .option("position", self.known)
            .option("epsilon", self.config.epsilon);
        let mut output = run.output("logits", [shape.vocabulary], self.expect(logits, bf16::ROUNDOFF))?;
        run.pytorch_baseline(peer, &mut output)
    }
}
