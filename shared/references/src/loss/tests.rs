//! The references against PyTorch's values, and their gradients against finite differences.

use reference_checks::{Fixture, assert_gradient, fixtures};

use super::*;

const FIXTURES: &str = include_str!("../../tests/losses/fixtures.json");

/// The case's reduction, of terms of which `counted` count.
struct Reduced {
    reduction: Reduction,
    divisor: f64,
    dloss: Vec<f64>,
}

impl Reduced {
    fn new(case: &Fixture, rows: usize, counted: usize) -> Self {
        let reduction = match case.text("reduction") {
            "none" => Reduction::None,
            "sum" => Reduction::Sum,
            "mean" => Reduction::Mean,
            _ => Reduction::BatchMean(rows),
        };
        Self { reduction, divisor: divisor(reduction, counted), dloss: case.values("dloss") }
    }

    fn loss(&self, terms: Vec<Near>) -> Vec<f64> {
        match self.reduction {
            Reduction::None => terms.iter().map(|term| term.0).collect(),
            _ => vec![total(terms.len(), self.divisor, |i| terms[i]).0],
        }
    }

    fn weight(&self, term: usize) -> f64 {
        self.dloss[term % self.dloss.len()] / self.divisor
    }

    fn assert(
        &self,
        case: &Fixture,
        input: &str,
        terms: impl Fn(&[f64]) -> Vec<Near>,
        gradient: impl Fn(usize) -> Near,
    ) {
        let x = case.values(input);
        let gradient: Vec<f64> = (0..x.len()).map(|i| gradient(i).0).collect();
        case.assert_matches("loss", &self.loss(terms(&x)));
        case.assert_matches(&format!("d{input}"), &gradient);
        if case.has("smooth") {
            assert_gradient(|x| self.loss(terms(x)), &x, &self.dloss, &gradient);
        }
    }
}

#[test]
fn pointwise_losses_are_right() {
    use Pointwise::*;
    for (name, kind) in [("mse", Mse), ("kl_div", KlDiv), ("kl_div_of_logs", KlDivOfLogs)] {
        for case in fixtures(FIXTURES, name) {
            let ([rows, cols], x, target) = (case.shape("x"), case.values("x"), case.values("target"));
            let reduced = Reduced::new(&case, rows, rows * cols);
            let terms = |x: &[f64]| x.iter().zip(&target).map(|(&x, &target)| kind.loss(x, target)).collect();
            reduced.assert(&case, "x", terms, |i| kind.gradient(x[i], target[i], reduced.weight(i)));
        }
    }
}

#[test]
fn cross_entropy_is_right() {
    for case in fixtures(FIXTURES, "cross_entropy") {
        let ([rows, cols], x, labels) = (case.shape("logits"), case.values("logits"), case.values("labels"));
        let ignored = case.number("ignore_index");
        let reduced = Reduced::new(&case, rows, labels.iter().filter(|&&label| label != ignored).count());
        let row = |x: &[f64], row: usize| Classified::new(&x[row * cols..][..cols], labels[row] as i32, ignored as i32);
        let terms = |x: &[f64]| (0..rows).map(|i| row(x, i).loss).collect();
        reduced
            .assert(&case, "logits", terms, |i| row(&x, i / cols).gradient(i % cols, x[i], reduced.weight(i / cols)));
    }
}

#[test]
fn the_triplet_margin_loss_is_right() {
    const NAMES: [&str; 3] = ["anchor", "positive", "negative"];
    for case in fixtures(FIXTURES, "triplet_margin") {
        let ([rows, cols], inputs) = (case.shape("anchor"), NAMES.map(|name| case.values(name)));
        let settings = TripletSettings {
            margin: case.number("margin"),
            eps: case.number("eps"),
            swap: case.number("swap") == 1.0,
        };
        let reduced = Reduced::new(&case, rows, rows);
        for (corner, name) in NAMES.into_iter().enumerate() {
            let row = |moved: &[f64], row: usize| {
                let all = [0, 1, 2].map(|i| if i == corner { moved } else { &inputs[i] });
                Triangle::new(all.map(|x| &x[row * cols..][..cols]), settings)
            };
            let gradient = |i: usize| {
                row(&inputs[corner], i / cols).gradient(
                    corner,
                    inputs.each_ref().map(|x| x[i]),
                    reduced.weight(i / cols),
                )
            };
            reduced.assert(&case, name, |x| (0..rows).map(|i| row(x, i).loss).collect(), gradient);
        }
    }
}
