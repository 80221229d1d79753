//! The layer on the CPU, in `f64`.

use lesson::reference::{product, transposed};

use crate::lstm::Shape;

/// The arrays of [`Inputs`](crate::lstm::Inputs), and the gradient of y.
#[derive(Clone)]
pub struct Given {
    pub weights: Vec<f64>,
    pub x: Vec<f64>,
    pub state: Vec<f64>,
    pub dy: Vec<f64>,
}

/// Returns y, the last state, and the gradients of the weights, x and the first state.
pub fn both_ways(Shape { steps, batch, inputs, hidden }: Shape, given: &Given) -> [Vec<f64>; 5] {
    let (rows, width, per_step) = (steps * batch, 4 * hidden, batch * hidden);
    let (of_x, rest) = given.weights.split_at(width * inputs);
    let (of_h, biases) = rest.split_at(width * hidden);
    let gates_of = |place: usize| [0, 1, 2, 3].map(|gate| (place / hidden * 4 + gate) * hidden + place % hidden);

    // h and c start with the first state, so a unit's next place is `per_step` further on.
    let (mut h, mut c) = (given.state[..per_step].to_vec(), given.state[per_step..].to_vec());
    let (mut gates, h_to_gates) =
        (product(&given.x, &transposed(of_x, inputs), [rows, width, inputs]), transposed(of_h, hidden));
    for (step, own) in gates.chunks_mut(batch * width).enumerate() {
        let sums = product(&h[step * per_step..], &h_to_gates, [batch, width, hidden]);
        for (at, (gate, sum)) in own.iter_mut().zip(sums).enumerate() {
            let sum = *gate + sum + biases[at % width];
            *gate = if at % width / hidden == 2 { sum.tanh() } else { 0.5 + 0.5 * (sum / 2.0).tanh() };
        }
        for place in 0..per_step {
            let [input, forget, candidate, output] = gates_of(place).map(|at| own[at]);
            c.push(forget * c[step * per_step + place] + input * candidate);
            h.push(output * c[c.len() - 1].tanh());
        }
    }

    let (mut dgates, mut dh, mut dc) = (vec![0.0; gates.len()], vec![0.0; per_step], vec![0.0; per_step]);
    for step in (0..steps).rev() {
        for (unit, place) in (step * per_step..(step + 1) * per_step).enumerate() {
            let ([input, forget, candidate, output], shown) =
                (gates_of(place).map(|at| gates[at]), c[place + per_step].tanh());
            let dh = dh[unit] + given.dy[place];
            dc[unit] += dh * output * (1.0 - shown * shown);
            let dactivated = [dc[unit] * candidate, dc[unit] * c[place], dc[unit] * input, dh * shown];
            for (gate, (at, d)) in gates_of(place).into_iter().zip(dactivated).enumerate() {
                dgates[at] = d * if gate == 2 { 1.0 - gates[at].powi(2) } else { gates[at] * (1.0 - gates[at]) };
            }
            dc[unit] *= forget;
        }
        dh = product(&dgates[step * batch * width..][..batch * width], of_h, [batch, hidden, width]);
    }

    let by_gate = transposed(&dgates, width);
    let dweights = [(&given.x[..], inputs), (&h[..rows * hidden], hidden), (&vec![1.0; rows], 1)]
        .map(|(met, columns)| product(&by_gate, met, [width, columns, rows]));
    let last = [&h[rows * hidden..], &c[rows * hidden..]].concat();
    [h.split_off(per_step), last, dweights.concat(), product(&dgates, of_x, [rows, inputs, width]), [dh, dc].concat()]
}

#[test]
fn values_and_gradients_are_pytorchs() {
    for case in reference_checks::fixtures(include_str!("../tests/fixtures.json"), "lstm") {
        let ([steps, batch, inputs], [_, _, hidden]) = (case.shape("x"), case.shape("state"));
        let [weights, x, state, dy] = ["weights", "x", "state", "dy"].map(|name| case.values(name));
        let ours = both_ways(Shape { steps, batch, inputs, hidden }, &Given { weights, x, state, dy });
        for (name, ours) in ["y", "last", "dweights", "dx", "dstate"].into_iter().zip(ours) {
            case.assert_matches(name, &ours);
        }
    }
}
