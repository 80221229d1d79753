//! Scores a network by playing whole episodes with its best actions.

use cuda_kernels::{Array, Gpu};
use lesson::{Result, grid, launch};

use crate::choice::best;
use crate::environment::{Ending, Environment, Episode};
use crate::luck::{below, luck_of};
use crate::network::{Design, Network};
use crate::reference::Pass;
use crate::table::Rules;

/// Steps between two looks at whether all the episodes have ended.
const STEPS_A_LOOK: usize = 25;

/// Plays on the device, where it is quick enough to follow the training.
pub struct Judge<'a> {
    environment: &'a Environment,
    rules: (Rules, Option<Array<u32>>),
    network: Network<f32>,
    episodes: Array<i32>,
}

impl<'a> Judge<'a> {
    pub fn new(gpu: &Gpu, environment: &'a Environment, design: &Design, count: usize) -> Result<Self> {
        let (rules, network) = (environment.upload(gpu)?, Network::new(gpu, environment, design, count)?);
        Ok(Self { environment, rules, network, episodes: gpu.zeros([count, environment.words()])? })
    }

    /// Each episode's score.
    pub fn scores(&mut self, gpu: &Gpu, weights: &Array<f32>, seed: u64) -> Result<Vec<f64>> {
        let [count, pitch] = [self.episodes.shape()[0], self.network.outputs.shape()[1]];
        let (mut episodes, config) = (self.environment.starts(count, seed), grid::thread_for_each(count)?);
        gpu.write(&Vec::from_iter(episodes.iter().flat_map(|episode| episode.0.clone())), &mut self.episodes)?;
        while episodes.iter().any(|episode| episode.ending() == Ending::Going) {
            for _ in 0..STEPS_A_LOOK {
                self.network.forward(gpu, weights.view(), self.episodes.view())?;
                let (play, episodes, scores) =
                    (&self.network.file, self.episodes.address(), self.network.outputs.address());
                // SAFETY: the arguments match the kernel's, and there are `count` episodes and rows of scores.
                unsafe {
                    launch!(gpu, *play, config, self.rules.0, episodes, count as i32, scores, pitch as i32, seed)
                }?;
            }
            episodes = gpu
                .download(&self.episodes)?
                .chunks(self.environment.words())
                .map(|words| Episode(words.into()))
                .collect();
        }
        Ok(episodes.iter().map(|episode| episode.score().into()).collect())
    }
}

/// Plays on the CPU, so that no kernel has a say in the final score. With no network, it plays at random. `watch` sees each
/// step of the first episode.
pub fn scores_on_the_cpu(
    environment: &Environment,
    network: Option<(&Design, &[f64])>,
    (count, seed): (usize, u64),
    mut watch: impl FnMut(&Episode),
) -> Vec<f64> {
    let mut episodes = environment.starts(count, seed);
    for step in 0.. {
        let going = Vec::from_iter((0..count).filter(|&number| episodes[number].ending() == Ending::Going));
        match going.first() {
            None => break,
            Some(0) => watch(&episodes[0]),
            Some(_) => {}
        }
        let chosen =
            network.map(|network| best_actions(environment, network, going.iter().map(|&number| &episodes[number])));
        for (row, number) in going.into_iter().enumerate() {
            let luck = luck_of(seed, number, step, 0);
            let action = chosen.as_ref().map_or(below(luck[0], environment.actions), |chosen| chosen[row]);
            environment.step(&mut episodes[number], action, luck);
        }
    }
    episodes.iter().map(|episode| episode.score().into()).collect()
}

pub fn best_actions<'a>(
    environment: &Environment,
    (design, weights): (&Design, &[f64]),
    episodes: impl IntoIterator<Item = &'a Episode>,
) -> Vec<usize> {
    let outputs = Pass::new(design, weights, environment.observe(episodes)).outputs;
    let narrowed = Vec::from_iter(outputs.iter().map(|&score| score as f32));
    narrowed.chunks(design.outputs()).map(|row| best(&row[..environment.actions])).collect()
}
