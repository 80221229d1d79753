//! Holds the environments to Gymnasium's, step for step.

use reference_checks::fixtures;
use reinforcement::{Ending, Environment, Finite};

const JSON: &str = include_str!("fixtures.json");

#[test]
fn the_grids_have_gymnasiums_outcomes() {
    for case in fixtures(JSON, "table") {
        let finite = Finite::named(case.text("name")).unwrap().unwrap();
        let mut ours = Vec::new();
        for state in 0..finite.states {
            for at in 0..finite.choices(state) * finite.branches {
                let outcome = finite.outcome(state, at / finite.branches, at % finite.branches);
                ours.extend([outcome.state.into(), outcome.reward.into(), f64::from(outcome.choices == 0)]);
            }
        }
        case.assert_matches("outcomes", &ours);
    }
}

#[test]
fn episodes_on_grids_are_gymnasiums() {
    let mut endings = Vec::new();
    for case in fixtures(JSON, "grid") {
        let environment = Environment::named(case.text("name")).unwrap();
        let mut episode = environment.reset([0; 4]);
        let [mut seen, mut rewards, mut ended] = [vec![episode.game()[0].into()], vec![], vec![]];
        for (action, draw) in case.values("actions").into_iter().zip(case.values("draws")) {
            rewards.push(
                environment.step(&mut episode, action as usize, [0, (draw * 2_f64.powi(32)) as u32, 0, 0]).into(),
            );
            seen.push(episode.game()[0].into());
            ended.push(f64::from(episode.ending() as u8));
        }
        [("seen", seen), ("rewards", rewards), ("endings", ended)]
            .iter()
            .for_each(|(name, ours)| case.assert_matches(name, ours));
        endings.push(episode.ending());
    }
    assert!(endings.contains(&Ending::Terminated) && endings.contains(&Ending::Truncated));
}

/// Gymnasium's state is in `f64`, and a pole magnifies any difference. So each step starts from its last observation.
#[test]
fn cart_pole_is_gymnasiums() {
    let (environment, mut last) = (Environment::named("cartpole").unwrap(), Vec::new());
    for case in fixtures(JSON, "cartpole") {
        let (mut episode, seen, endings) = (environment.reset([0; 4]), case.values("seen"), case.values("endings"));
        for (step, action) in case.values("actions").into_iter().enumerate() {
            (0..4).for_each(|at| episode.0[at] = (seen[4 * step + at] as f32).to_bits() as i32);
            assert_eq!(
                (environment.step(&mut episode, action as usize, [0; 4]), f64::from(episode.ending() as u8)),
                (1.0, endings[step])
            );
            let ours = environment.observe([&episode]);
            assert!(
                ours.iter().zip(&seen[4 * step + 4..]).all(|(ours, theirs)| (ours - theirs).abs() < 5e-7),
                "step {step}"
            );
        }
        last.push((episode.ending(), seen[seen.len() - 4].abs() > 2.4));
    }
    assert_eq!(last, [(Ending::Terminated, false), (Ending::Terminated, true), (Ending::Truncated, false)]);
    let [low, high] = [0, u32::MAX].map(|bits| environment.observe([&environment.reset([bits; 4])]));
    assert!(low.iter().zip(high).all(|(low, high)| (low + 0.05).abs() < 1e-7 && (high - 0.05).abs() < 1e-7));
}

#[test]
fn in_breakout_a_still_paddle_misses_and_one_that_follows_the_ball_does_not() {
    let environment = Environment::named("breakout").unwrap();
    let play = |policy: fn(&[i32]) -> usize| {
        let mut episode = environment.reset([0; 4]);
        while episode.ending() == Ending::Going {
            let action = policy(episode.game());
            environment.step(&mut episode, action, [0; 4]);
            let (seen, bricks) = (environment.observe([&episode]), episode.game()[5].count_ones());
            assert_eq!([&seen[100..200], &seen[200..]].map(|plane| plane.iter().sum::<f64>()), [2.0, bricks.into()]);
        }
        (episode.ending(), episode.score())
    };
    assert_eq!(play(|_| 0), (Ending::Terminated, 0.0));
    // Where the ball will be next, against the paddle's two pixels.
    let (ending, score) = play(|game| match (game[1] + game[3]).clamp(0, 9) - game[0] {
        ..0 => 0,
        0 | 1 => 1,
        _ => 2,
    });
    assert!(ending == Ending::Truncated && score > 15.0, "{ending:?} {score}");
}
