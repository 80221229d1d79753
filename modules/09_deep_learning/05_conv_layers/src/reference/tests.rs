//! The references against PyTorch's values, and their gradients against finite differences.

use conv_layers::{Conv, Layer, Pass, Pool};
use reference_checks::{Fixture, assert_gradient, fixtures};

use super::{convolution, pooling};

const FIXTURES: &str = include_str!("../../tests/fixtures.json");

fn pair(case: &Fixture, name: &str) -> [usize; 2] {
    let values = case.values(name);
    [values[0] as usize, values[1] as usize]
}

fn pool_of(case: &Fixture) -> Layer {
    let pool = Pool::new(case.shape("x"), pair(case, "window")).stride(pair(case, "stride"));
    let layer = pool.padding(pair(case, "padding")).ceil_mode(case.number("ceil_mode") == 1.0).layer().unwrap();
    assert_eq!(layer.y_shape(), case.shape("y"));
    layer
}

#[test]
fn convolution_is_pytorchs() {
    for case in fixtures(FIXTURES, "conv2d") {
        let [filters, _, rows, cols] = case.shape("w");
        let conv = Conv::new(case.shape("x"), filters, [rows, cols]).stride(pair(&case, "stride"));
        let layer = conv.padding(pair(&case, "padding")).layer().unwrap();
        assert_eq!(layer.y_shape(), case.shape("y"));

        let [x, w, bias, dy] = ["x", "w", "bias", "dy"].map(|name| case.values(name));
        let compute = |pass, a: &[f64], b: &[f64]| convolution::compute(pass, &layer, a, b);
        let (dx, dw) =
            (compute(Pass::InputGradient, &dy, &w).values(), compute(Pass::WeightGradient, &x, &dy).values());
        case.assert_matches("y", &convolution::plus_bias(compute(Pass::Forward, &x, &w), &layer, &bias).values());
        case.assert_matches("dx", &dx);
        case.assert_matches("dw", &dw);
        if x.iter().all(|x| x.is_finite()) {
            assert_gradient(|x| compute(Pass::Forward, x, &w).values(), &x, &dy, &dx);
            assert_gradient(|w| compute(Pass::Forward, &x, w).values(), &w, &dy, &dw);
        }
    }
}

#[test]
fn max_pooling_is_pytorchs() {
    for case in fixtures(FIXTURES, "max_pool2d") {
        let (layer, x, dy) = (pool_of(&case), case.values("x"), case.values("dy"));
        let winners = pooling::winners(&layer, &x);
        case.assert_matches("indices", &super::widen(&winners));
        case.assert_matches("y", &pooling::max(&layer, &x, &winners));
        case.assert_matches("dx", &pooling::max_backward(&layer, &dy, &winners).values());

        // A tie is a kink, so these all differ.
        let x: Vec<f64> = (0..x.len()).map(|at| (at * 37 % 101) as f64).collect();
        let dx = pooling::max_backward(&layer, &dy, &pooling::winners(&layer, &x)).values();
        assert_gradient(|x| pooling::max(&layer, x, &pooling::winners(&layer, x)), &x, &dy, &dx);
    }
}

#[test]
fn average_pooling_is_pytorchs() {
    for case in fixtures(FIXTURES, "avg_pool2d") {
        let (layer, x, dy) = (pool_of(&case), case.values("x"), case.values("dy"));
        let counts_padding = case.number("count_include_pad") == 1.0;
        let forward = |x: &[f64]| pooling::average(&layer, x, counts_padding).values();
        let dx = pooling::average_backward(&layer, &dy, counts_padding).values();
        case.assert_matches("y", &forward(&x));
        case.assert_matches("dx", &dx);
        assert_gradient(forward, &x, &dy, &dx);
    }
}
