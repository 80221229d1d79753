use reference_checks::{Fixture, assert_gradient, fixtures};

use super::*;

type Exact = Inputs<f64, f64>;

const NAMES: [&str; 5] = ["q", "k", "v", "gates", "pooling"];

fn cases() -> Vec<(Fixture, Exact)> {
    let with_inputs = |case: Fixture| {
        let ([batch, tokens, heads, size], [_, _, groups, picks]) = (case.shape("q"), case.shape("blocks"));
        let window = case.number("window") as usize;
        let shape = Shape { batch, tokens, queries: tokens, heads, groups, size, picks, window };
        let [q, k, v, gates, pooling] = NAMES.map(|name| case.values(name));
        (case, Inputs { shape, q, k, v, gates, pooling })
    };
    let all = fixtures(include_str!("../../tests/fixtures.json"), "sparse_attention");
    all.into_iter().map(with_inputs).collect()
}

fn values(results: &[Near]) -> Vec<f64> {
    results.iter().map(|near| near.value).collect()
}

fn tokens(inputs: &Exact) -> Vec<Token> {
    (0..inputs.shape.tokens).map(|query| Token { sequence: 0, query, position: query }).collect()
}

/// The whole pass, with each step on the reference's own results.
fn forward(inputs: &Exact) -> (Choices, Vec<f64>) {
    let mut choices = Choices { compressed: values(&inputs.compress()), blocks: Vec::new() };
    let mut out = Vec::new();
    for token in tokens(inputs) {
        for group in 0..inputs.shape.groups {
            choices.blocks.extend(inputs.pick(&inputs.importance(&choices, token, group), token));
        }
        out.extend(values(&inputs.mix(&inputs.branch_outs(&choices, token), token)));
    }
    (choices, out)
}

fn backward(inputs: &Exact, d_out: &[f64]) -> [Vec<f64>; 5] {
    let (choices, tokens) = (forward(inputs).0, tokens(inputs));
    let outs: Vec<_> = tokens.iter().map(|&token| values(&inputs.branch_outs(&choices, token))).collect();
    let gradients = inputs.gradients(&choices, &tokens, &outs, d_out);
    let [k, v] = [0, 1].map(|side| (0..inputs.k.len()).map(|i| inputs.key_gradient(&gradients, side, i)).collect());
    let Gradients { q, gates, pooling, .. } = gradients;
    [q, k, v, gates, pooling].map(|gradient| values(&gradient))
}

#[test]
fn values_blocks_and_gradients_are_pytorchs() {
    for (case, inputs) in cases() {
        let (choices, out) = forward(&inputs);
        case.assert_matches("compressed", &choices.compressed);
        case.assert_matches("blocks", &widen(&choices.blocks));
        case.assert_matches("out", &out);
        for (name, gradient) in NAMES.iter().zip(backward(&inputs, &case.values("d_out"))) {
            case.assert_matches(&format!("d_{name}"), &gradient);
        }
    }
}

#[test]
fn gradients_are_the_slopes_of_the_forward_pass() {
    // There are thousands of inputs, so each of these steps moves every 13th element of an array, by its own amount.
    const STEPS: usize = 13;
    let amount = |index: usize| (index as f64).cos();
    for (case, inputs) in cases() {
        let d_out = case.values("d_out");
        for (which, gradient) in backward(&inputs, &d_out).into_iter().enumerate() {
            let moved_by = |steps: &[f64]| {
                let mut moved = inputs.clone();
                let arrays = [&mut moved.q, &mut moved.k, &mut moved.v, &mut moved.gates, &mut moved.pooling];
                arrays[which].iter_mut().enumerate().for_each(|(i, x)| *x += steps[i % STEPS] * amount(i));
                forward(&moved).1
            };
            let slope = |step| (step..gradient.len()).step_by(STEPS).map(|i| gradient[i] * amount(i)).sum();
            assert_gradient(moved_by, &[0.0; STEPS], &d_out, &Vec::from_iter((0..STEPS).map(slope)));
        }
    }
}
