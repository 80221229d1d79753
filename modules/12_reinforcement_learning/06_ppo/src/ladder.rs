//! The lesson: advantages, one minibatch's gradient, and a whole iteration.

use std::sync::Arc;

use application::OwnStream;
use cuda_kernels::{Gpu, fill};
use lesson::{Expected, Operation, PyTorch, Result, Run, Work, grid, launch, rung};
use reinforcement::Learner;
use reinforcement::luck::uniform;

use crate::agent::{Agent, Method};
use crate::case::{Case, Game, ROUNDING};
use crate::reference::Batch;
use crate::rollout::{self, Rollout, Settings};

/// With more, one environment at a time would take seconds on a GPU, and as long on the emulator with a hundredth.
const MOST_ONE_BY_ONE: usize = 40_000;

/// The environments, and the steps that each takes. An iteration also has its epochs, and the minibatches of each.
pub fn operations() -> (Operation<4>, Operation<2>, Operation<2>) {
    let iteration = Operation::new("NxTxExM", iteration)
        .named("iteration")
        .workspace(|[n, t, ..]| 3000.0 * n * (t + 1.0))
        .on_gpu([[1024, 32, 4, 4]])
        .on_emulator([[8, 8, 1, 2]])
        .edges([([1, 1, 1, 1], Game::CartPole), ([17, 3, 2, 3], Game::Lake)]);
    let advantages = Operation::new("NxT", advantages)
        .named("advantages")
        .workspace(|[n, t]| 1500.0 * n * (t + 1.0))
        .on_gpu([[1024, 32], [256, 1024]])
        .on_emulator([[32, 64]])
        .edges([[1, 1], [257, 2], [9, 33]])
        .edges([([3, 97], Game::Gridworld)]);
    let gradient = Operation::new("NxT", gradient)
        .named("gradient")
        .workspace(|[n, t]| 3000.0 * n * (t + 1.0))
        .on_gpu([[256, 32], [8192, 32]])
        .on_emulator([[8, 15]])
        .edges([[1, 1], [107, 2]])
        .edges([([5, 12], Game::Gridworld)]);
    (iteration, advantages, gradient)
}

fn advantages(run: &mut Run, size @ [environments, horizon]: [usize; 2]) -> Result<()> {
    let (case, gpu) = (Case::new(run, size, [1, 1])?, &Gpu::on_stream(&run.stream())?.fetching_compiler());
    let (words, mut rollout) = (case.made_up_rollout(), Rollout::new(gpu, &case.environment, case.settings)?);
    gpu.write(&words, &mut rollout.steps)?;
    let expected =
        Expected::close(Batch::new(case.settings, &case.design, &case.read(&words).1).advantages, 0.0, ROUNDING);
    run.work(Work::items(environments * horizon, "steps", 4 * (words.len() + case.settings.rows())));
    for (rung, threads) in [(rung!("1_backwards.cu").baseline(), environments), (Rollout::SCAN, 32 * environments)] {
        let Some(kernel) = run.rung(rollout::compiles(&case.environment, rung))? else { continue };
        run.check_and_time_by(
            &mut rollout,
            |rollout| Ok(fill(f32::NAN).run(gpu, &mut rollout.advantages)?),
            // SAFETY: the argument matches the kernel's, and its arrays were made for its sizes.
            |rollout| Ok(unsafe { launch!(gpu, kernel, grid::thread_for_each(threads)?, rollout.argument()) }?),
            |rollout| {
                expected.check("the advantages", &[environments, horizon + 1], &gpu.download(&rollout.advantages)?)
            },
        )?;
    }
    Ok(())
}

/// Starts a method's row, and makes its agent.
fn start(run: &mut Run, gpu: &Gpu, case: &Case, method: Method, name: &'static str) -> Result<Option<Agent>> {
    let rung = method.rung(&case.environment).named(name);
    let most_rows = MOST_ONE_BY_ONE / if run.device().kind == lesson::report::DeviceKind::Gpu { 1 } else { 100 };
    if method == Method::Fused && !Method::can_fuse(gpu, &case.environment)? {
        return run.skip_rung(rung, "needs more shared memory than a block has").map(|()| None);
    } else if method == Method::OneByOne && case.settings.rows() > most_rows {
        return run.skip_rung(rung, "too slow at this size").map(|()| None);
    }
    let agent =
        |file| Agent::new(gpu, (&case.environment, &case.design), case.settings, &case.weights, (method, &file));
    run.rung(if name == "on_library" { rung.baseline() } else { rung })?.map(agent).transpose()
}

fn gradient(run: &mut Run, size: [usize; 2]) -> Result<()> {
    let (case, gpu) = (Case::new(run, size, [1, 1])?, &Gpu::on_stream(&run.stream())?.fetching_compiler());
    let (words, rows) = (case.made_up_rollout(), case.settings.rows());
    let (losses, gradient) =
        Batch::new(case.settings, &case.design, &case.read(&words).1).gradient(&case.wide_weights(), 0..rows);
    let losses = Expected::close(losses, ROUNDING, ROUNDING);
    let gradient = Expected::by_parts(gradient, case.design.layout.parts("the gradient of"), ROUNDING);
    run.work(Work::flops(6 * rows * case.weights.len(), 4 * words.len()));
    for (method, name) in [(Method::Together, "on_library"), (Method::Fused, "fused")] {
        let Some(mut agent) = start(run, gpu, &case, method, name)? else { continue };
        gpu.write(&words, &mut agent.rollout.steps)?;
        agent.rollout.find_advantages(gpu)?;
        let reset = |agent: &mut Agent| {
            Ok([&mut agent.gradient, &mut agent.rollout.losses]
                .into_iter()
                .try_for_each(|array| fill(f32::NAN).run(gpu, array))?)
        };
        run.check_and_time_by(
            &mut agent,
            reset,
            |agent| agent.find_gradient(gpu, [0, rows]),
            |agent| {
                losses.check("the losses", &[rows], &gpu.download(&agent.rollout.losses)?)?;
                gradient.check("the gradient", &[case.weights.len()], &gpu.download(&agent.gradient)?)
            },
        )?;
    }
    Ok(())
}

fn iteration(run: &mut Run, [environments, horizon, epochs, minibatches]: [usize; 4]) -> Result<()> {
    let (case, gpu) =
        (Arc::new(Case::new(run, [environments, horizon], [epochs, minibatches])?), &OwnStream::new(run)?);
    let starts = Vec::from_iter(case.episodes.iter().flat_map(|episode| &episode.0).copied());
    run.work(Work::items(environments * horizon, "steps", 52 * case.settings.rows() * (1 + epochs)));
    for (method, name, is_graph) in [
        (Method::OneByOne, "one_environment", false),
        (Method::Together, "many_environments", false),
        (Method::Together, "graph", true),
        (Method::Fused, "fused", true),
    ] {
        let Some(mut agent) = start(run, gpu, &case, method, name)? else { continue };
        let reset = |agent: &mut Agent| {
            gpu.write(&starts, &mut agent.rollout.episodes)?;
            fill(-1).run(gpu, &mut agent.rollout.steps)?;
            agent.forget(gpu, &case.weights)?;
            Ok(gpu.synchronize()?)
        };
        // A first iteration compiles the kernels and makes their scratch memory, so that neither is captured.
        let graph = is_graph
            .then(|| agent.round(gpu).and_then(|()| application::capture(gpu, || agent.round(gpu))))
            .transpose()?;
        let launch = |agent: &mut Agent| {
            gpu.timed(|| graph.as_ref().map_or_else(|| agent.round(gpu), |graph| Ok(gpu.replay(graph)?)))
        };
        run.check_and_time_by(&mut agent, reset, launch, |agent| {
            let (steps, length) = (gpu.download(&agent.rollout.steps)?, case.environment.words());
            let error = case.judge(&steps, &gpu.download(&agent.weights)?)?;
            let last = steps
                .chunks(steps.len() / case.settings.rows())
                .skip(horizon)
                .step_by(horizon + 1)
                .flat_map(|row| &row[..length]);
            let next = Expected::exact(last.copied().collect());
            next.check(
                "the next iteration's episodes",
                &[environments, length],
                &gpu.download(&agent.rollout.episodes)?,
            )
            .map(|_| error)
        })?;
    }
    if run.data().is_empty() { beside_pytorch(run, &case) } else { Ok(()) }
}

fn beside_pytorch(run: &mut Run, case: &Arc<Case>) -> Result<()> {
    let Settings { environments, horizon, learning_rate, discount, lambda, reward_scale, clip, entropy_weight, .. } =
        case.settings;
    let as_floats = |words: Vec<i32>| {
        (0..7).map(move |at| if at == 4 { words[at] as f32 } else { f32::from_bits(words[at] as u32) })
    };
    let lucks = Vec::from_iter((0..case.settings.rows()).map(|at| case.luck(at % environments, at / environments)));
    let episodes = Vec::from_iter(case.episodes.iter().flat_map(|episode| as_floats(episode.0.clone())));
    let fresh = Vec::from_iter(lucks.iter().flat_map(|&luck| as_floats(case.environment.reset(luck).0)));
    let (darts, words, judged) =
        (Vec::from_iter(lucks.iter().map(|luck| uniform(luck[0]))), 11 * lucks.len(), case.clone());
    let judge = move |all: &[i32]| {
        judged.judge(&all[..words], &Vec::from_iter(all[words..].iter().map(|&bits| f32::from_bits(bits as u32))))
    };
    let mut result = run.output("rollout and weights", [words + case.weights.len()], Expected::judged_by(judge))?;
    for (name, is_graph) in [("torch_compile", false), ("torch_compile_graph", true)] {
        let peer = PyTorch::new(name, include_str!("../peers.py"), "iteration")
            .input("weights", [case.weights.len()], &case.weights)
            .input("episodes", [environments, 7], &episodes)
            .input("darts", [horizon + 1, environments], &darts)
            .input("fresh", [horizon + 1, environments, 7], &fresh)
            .option("updates", Vec::from_iter(case.settings.updates().map(Vec::from)))
            .option("numbers", vec![learning_rate, discount, lambda, reward_scale, clip, entropy_weight])
            .option("is_graph", is_graph);
        run.pytorch_baseline(peer, &mut result)?;
    }
    Ok(())
}
