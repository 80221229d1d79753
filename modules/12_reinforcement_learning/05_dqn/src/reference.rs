//! DQN's loss and its gradient on the CPU, in `f64`.

use reinforcement::Design;
use reinforcement::reference::Pass;

/// What the loss needs of a step, beside its two observations.
pub struct Lesson {
    pub action: usize,
    pub reward: f64,
    pub has_terminated: bool,
}

/// Each row's loss, and the gradient of their mean. The arrays are the online network's, and then the target's.
pub fn learn(
    design: &Design,
    weights: [&[f64]; 2],
    [before, after]: [Vec<f64>; 2],
    steps: &[Lesson],
    discount: f64,
) -> (Vec<f64>, Vec<f64>) {
    let (online, target, actions) =
        (Pass::new(design, weights[0], before), Pass::new(design, weights[1], after), design.outputs());
    let (mut losses, mut d_values) = (Vec::new(), vec![0.0; online.outputs.len()]);
    for (row, (step, next)) in steps.iter().zip(target.outputs.chunks(actions)).enumerate() {
        let ahead = if step.has_terminated { 0.0 } else { next.iter().copied().fold(f64::MIN, f64::max) };
        let error = online.outputs[row * actions + step.action] - step.reward - discount * ahead;
        losses.push(if error.abs() < 1.0 { error * error / 2.0 } else { error.abs() - 0.5 });
        d_values[row * actions + step.action] = error.clamp(-1.0, 1.0) / steps.len() as f64;
    }
    (losses, online.backward(d_values))
}

#[test]
fn it_agrees_with_pytorch() {
    for case in reference_checks::fixtures(include_str!("../tests/fixtures.json"), "learn") {
        let mut environment = reinforcement::Environment::named(case.text("environment")).unwrap();
        // A smaller screen keeps the fixture short.
        environment.picture = environment.picture.map(|[planes, _]| [planes, 4]);
        environment.observed = case.shape::<2>("before")[1];
        let [actions, rewards, ends, online, target] =
            ["actions", "rewards", "terminated", "online", "target"].map(|name| case.values(name));
        let step = |row: usize| Lesson {
            action: actions[row] as usize,
            reward: rewards[row],
            has_terminated: ends[row] == 1.0,
        };
        let (steps, seen) =
            (Vec::from_iter((0..ends.len()).map(step)), ["before", "after"].map(|name| case.values(name)));
        let (losses, gradient) = learn(&crate::agent::design(&environment, 5), [&online, &target], seen, &steps, 0.9);
        case.assert_matches("losses", &losses);
        case.assert_matches("gradient", &gradient);
    }
}
