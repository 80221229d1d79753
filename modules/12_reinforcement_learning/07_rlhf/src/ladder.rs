//! The lesson: writing, a step of the reward model, and a step of the policy, on random weights.

use application::OwnStream;
use cuda_kernels::{add_in_place, fill};
use gpt::reference::{forward, weights_from};
use gpt::{BETAS, Config};
use lesson::{Error, Expected, Operation, Result, Run, Work, parallel};

use crate::batch::{self, Batch, Gpt, HEADS, restart};
use crate::reference::{self, Shape};

/// FP32's rounding, and the quick exponentials, on the way through a few layers and back.
const ROUNDING: f64 = 5e-5;
const PENALTY: f32 = 0.3;

/// Sequences, their length, layers, width and words.
pub fn operation(name: &'static str, body: fn(&mut Run, &Case) -> Result<()>) -> Operation<5> {
    Operation::new("BxTxLxDxV", move |run, size| Case::new(run, size).and_then(|case| body(run, &case)))
        .named(name)
        .workspace(|[b, t, l, d, v]| {
            72.0 * d * (12.0 * l * d + v + t) + 24.0 * b * t * (16.0 * (l + 2.0) * d + v + 64.0)
        })
        .on_gpu([[256, 16, 2, 64, 500]])
        .on_emulator([[4, 6, 1, 16, 30]])
        .edges([[2, 1, 1, 16, 2], [6, 3, 1, 16, 64]])
}

pub struct Case {
    gpu: OwnStream,
    config: Config,
    shape: Shape,
    /// The policy's, the first model's and the reward model's.
    weights: [Vec<f32>; 3],
    text: Vec<i32>,
}

type State = (Batch, [Gpt; 3]);

impl Case {
    fn new(run: &Run, [sequences, length, layers, width, words]: [usize; 5]) -> Result<Self> {
        let config = batch::config(words, [sequences, length, layers, width])?;
        if width < 16 || words < 2 {
            return Err(Error::input(
                "D must be 16 or more, and V 2 or more: below that, the gradient is mostly rounding",
            ));
        }
        let noise = |name| run.input(name, [config.parameters()]).map(|noise| weights_from(config, noise));
        let random = run.random("text");
        // Neighbours start and go on differently, or a pair would teach nothing.
        let word = |at: usize| if at % (length + 1) < 2 { at / (length + 1) } else { random.bits(at) as usize };
        let text = parallel::map(sequences * (length + 1), |at| (word(at) % words) as i32);
        Ok(Self {
            gpu: OwnStream::new(run)?,
            config,
            shape: [sequences, length, words + 1],
            weights: [noise("policy")?, noise("first")?, noise("judge")?],
            text,
        })
    }

    /// One model's logits on `text` from this column on. `loss` turns them into a loss and their gradient, and this returns that
    /// loss and the parameters' gradient.
    fn on_the_cpu(
        &self,
        model: usize,
        (text, column): (&[i32], usize),
        loss: impl FnOnce(Vec<f64>) -> (f64, Vec<f64>),
    ) -> (f64, Vec<f64>) {
        let ([_, length, columns], weights) =
            (self.shape, Vec::from_iter(self.weights[model].iter().map(|&weight| f64::from(weight))));
        let (logits, backwards): (Vec<_>, Vec<_>) =
            text.chunks(length + 1).map(|own| forward(self.config, &weights, &own[column..][..length])).unzip();
        let ((loss, dlogits), mut gradient) = (loss(logits.concat()), vec![0.0; weights.len()]);
        backwards
            .into_iter()
            .zip(dlogits.chunks(length * columns))
            .for_each(|(backward, dlogits)| backward(dlogits, &mut gradient));
        (loss, gradient)
    }

    fn logits(&self, model: usize, text: (&[i32], usize)) -> Vec<f64> {
        let mut kept = Vec::new();
        self.on_the_cpu(model, text, |logits| (0.0, std::mem::replace(&mut kept, logits)));
        kept
    }

    /// Both rungs of an operation.
    fn rungs(
        &self,
        run: &mut Run,
        step: impl Fn(&mut State) -> Result<()>,
        verify: impl Fn(&State) -> Result<f64>,
    ) -> Result<()> {
        let (gpu, [sequences, length, _]) = (&self.gpu, self.shape);
        run.work(Work::items(sequences * length, "tokens", 4 * self.config.parameters()));
        for (rung, is_graph) in [(HEADS.named("launches").baseline(), false), (HEADS.named("graph"), true)] {
            let Some(file) = run.rung(rung)? else { continue };
            let model = || Gpt::new(gpu, self.config, [1, sequences, length]);
            let mut state = (Batch::new(gpu, self.config, sequences, &file)?, [model()?, model()?, model()?]);
            let reset = |(batch, models): &mut State| {
                for (model, weights) in models.iter_mut().zip(&self.weights) {
                    restart(gpu, model, weights, 0.01)?;
                    model.max_norm = f32::MAX;
                }
                batch.penalty = PENALTY;
                gpu.write(&self.text, &mut batch.text)?;
                gpu.write(&self.wins(), &mut batch.wins)?;
                fill(f32::NAN).run(gpu, &mut batch.losses)?;
                Ok(gpu.synchronize()?)
            };
            // A first step compiles the kernels and makes their scratch memory, so that neither is captured.
            let first_step = |state: &mut State| reset(state).and_then(|()| step(state));
            let graph = is_graph
                .then(|| first_step(&mut state).and_then(|()| application::capture(gpu, || step(&mut state))))
                .transpose()?;
            let launch = |state: &mut State| {
                gpu.timed(|| graph.as_ref().map_or_else(|| step(state), |graph| Ok(gpu.replay(graph)?)))
            };
            run.check_and_time_by(&mut state, reset, launch, |state| verify(state))?;
        }
        Ok(())
    }

    fn wins(&self) -> Vec<f32> {
        (0..self.shape[0]).map(|sequence| [1.0, 0.0, 0.5, 0.5, 0.0, 1.0][sequence % 6]).collect()
    }

    /// After one step, AdamW's running mean is a fixed share of the gradient.
    fn check_step(&self, batch: &Batch, model: &Gpt, (loss, gradient): &(f64, Vec<f64>)) -> Result<f64> {
        let (losses, mean) = (self.gpu.download(&batch.losses)?, self.gpu.download(&model.state.moments[0])?);
        let actual = losses.iter().map(|&loss| f64::from(loss)).sum::<f64>() / losses.len() as f64;
        Expected::close(vec![*loss], ROUNDING, ROUNDING).check("the loss", &[1], &[actual as f32])?;
        let parts = self.config.tensors().into_iter().map(|own| (format!("the gradient of {}", own.name), own.range));
        let actual = Vec::from_iter(mean.iter().map(|mean| mean / (1.0 - BETAS[0])));
        Expected::by_parts(gradient.clone(), parts.collect(), ROUNDING).check("the gradient", &[mean.len()], &actual)
    }
}

/// At a temperature of 0, each word must have its row's largest logit.
pub fn write(run: &mut Run, case: &Case) -> Result<()> {
    let (gpu, [_, length, columns]) = (&case.gpu, case.shape);
    case.rungs(
        run,
        |(batch, [policy, ..])| batch.write(gpu, policy, 0.0, 0),
        |(batch, _)| {
            let text = gpu.download(&batch.text)?;
            let is_word = |(at, &word): (usize, &i32)| {
                if at % (length + 1) == 0 { word == case.text[at] } else { (0..columns as i32 - 1).contains(&word) }
            };
            if !text.iter().enumerate().all(is_word) {
                return Err(Error::failure("a prompt has changed, or a word is not in the vocabulary"));
            }
            case.logits(0, (&text, 0)).chunks(columns).enumerate().try_fold(0.0, |worst: f64, (row, logits)| {
                let taken = logits[text[row + row / length + 1] as usize];
                match logits[..columns - 1].iter().fold(0.0, |lead: f64, logit| lead.max(logit - taken)) {
                    lead if lead > ROUNDING => Err(Error::failure(format!(
                        "word {} of sequence {} is not the likeliest",
                        row % length,
                        row / length
                    ))),
                    lead => Ok(worst.max(lead)),
                }
            })
        },
    )
}

pub fn reward(run: &mut Run, case: &Case) -> Result<()> {
    let wins = Vec::from_iter(case.wins().into_iter().map(f64::from));
    let expected = case.on_the_cpu(2, (&case.text, 1), |logits| reference::preference_loss(case.shape, &logits, &wins));
    case.rungs(
        run,
        |(batch, [.., judge])| batch.teach_judge(&case.gpu, judge),
        |(batch, [.., judge])| case.check_step(batch, judge, &expected),
    )
}

pub fn policy(run: &mut Run, case: &Case) -> Result<()> {
    let (gpu, [sequences, length, _], random) = (&case.gpu, case.shape, run.random("ratios"));
    // As if the policy had moved since it wrote: many ratios are clipped, and none nearly is.
    let ratios = parallel::map(sequences * length, |row| {
        [0.6, 0.9, 1.1, 1.5][if row < 4 { (row + 1) % 4 } else { random.bits(row) as usize % 4 }]
    });
    let moves = gpu.upload(&Vec::from_iter(ratios.iter().map(|ratio: &f64| -ratio.ln() as f32)), [ratios.len()])?;
    let words = Vec::from_iter(case.text.chunks(length + 1).flat_map(|own| &own[1..]).map(|&word| word as usize));
    let scores = Vec::from_iter(
        reference::scores(case.shape, &case.logits(2, (&case.text, 1))).iter().map(|score| (score - 0.25) / 0.5),
    );
    let first = case.logits(1, (&case.text, 0));
    let loss = |logits: Vec<f64>| {
        reference::policy_loss(case.shape, [&logits, &first], &words, &scores, &ratios, PENALTY.into())
    };
    let expected = case.on_the_cpu(0, (&case.text, 0), loss);
    let step = |(batch, [policy, first, judge]): &mut State| {
        batch.score(gpu, judge, [0.25, 0.5])?;
        batch.appraise(gpu, [first, policy])?;
        add_in_place(&moves).run(gpu, &mut batch.log_chances)?;
        batch.teach_policy(gpu, policy)
    };
    case.rungs(run, step, |(batch, [policy, ..])| case.check_step(batch, policy, &expected))
}
