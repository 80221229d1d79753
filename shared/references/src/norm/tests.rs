//! Holds the reference against PyTorch and against finite differences.

use reference_checks::{Fixture, assert_gradient, fixtures};

use super::{Bounded, Elements, Kind, Norm, Sums};

const KINDS: [(Kind, &str); 4] = [
    (Kind::Layer, "layer_norm"),
    (Kind::Rms, "rms_norm"),
    (Kind::Batch, "batch_norm"),
    (Kind::Frozen, "batch_norm_eval"),
];

fn values(sums: &Sums) -> Vec<f64> {
    sums.sums.iter().map(|sum| sum.0).collect()
}

fn all(norm: &Norm<f64>, elements: impl Elements) -> Vec<f64> {
    (0..norm.x.len()).map(|i| elements(i).0).collect()
}

fn statistics(norm: &Norm<f64>, case: &Fixture) -> Bounded {
    if norm.kind == Kind::Frozen { Bounded::given(&case.values("running")) } else { norm.statistics() }
}

fn for_each_case(test: impl Fn(&Fixture, &Norm<f64>, &[f64])) {
    for (kind, function) in KINDS {
        for case in fixtures(include_str!("../../tests/normalization/fixtures.json"), function) {
            let (x, weight) = (case.values("x"), case.values("weight"));
            let shape = [0, 1, 2].map(|i| case.values("groups")[i] as usize);
            let bias = if case.has("bias") { case.values("bias") } else { Vec::new() };
            test(&case, &Norm { kind, shape, epsilon: case.number("eps"), x: &x, weight: &weight }, &bias);
        }
    }
}

#[test]
fn values_and_gradients_are_pytorchs() {
    for_each_case(|case, norm, bias| {
        let statistics = statistics(norm, case);
        case.assert_matches("y", &all(norm, norm.forward(&statistics, bias)));
        if norm.kind == Kind::Batch {
            case.assert_matches("running_after", &norm.running(&statistics, &case.values("running"), 0.1).values);
        }
        if case.has("dx") {
            let dy = case.values("dy");
            let (dx, [dweight, dbias]) = norm.backward(&statistics, &dy);
            case.assert_matches("dx", &all(norm, dx));
            case.assert_matches("dweight", &values(&dweight));
            if !bias.is_empty() {
                case.assert_matches("dbias", &values(&dbias));
            }
        }
    });
}

#[test]
fn the_gradients_are_the_slopes() {
    for_each_case(|case, norm, bias| {
        // Far from 0, a step is lost in the rounding of x itself.
        if !norm.x.iter().all(|x| x.abs() < 2.0) {
            return;
        }
        let forward = |x: &[f64], weight: &[f64], bias: &[f64]| {
            let norm = Norm { x, weight, ..*norm };
            all(&norm, norm.forward(&statistics(&norm, case), bias))
        };
        let (dy, saved) = (case.values("dy"), statistics(norm, case));
        let (dx, [dweight, dbias]) = norm.backward(&saved, &dy);
        assert_gradient(|x| forward(x, norm.weight, bias), norm.x, &dy, &all(norm, dx));
        assert_gradient(|weight| forward(norm.x, weight, bias), norm.weight, &dy, &values(&dweight));
        assert_gradient(|bias| forward(norm.x, norm.weight, bias), norm.weight, &dy, &values(&dbias));
    });
}
