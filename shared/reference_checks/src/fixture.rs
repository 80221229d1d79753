//! Reads the `tests/fixtures.json` that `scripts/make_fixtures` writes.

use std::collections::BTreeMap;

use serde::Deserialize;

/// PyTorch and the references both work in `f64`, so they differ only by the order of a few operations.
const TOLERANCE: f64 = 1e-9;

/// One call of a PyTorch function: its arguments and its results, by name.
#[derive(Debug, Deserialize)]
pub struct Fixture {
    /// What was called.
    pub function: String,
    #[serde(flatten)]
    entries: BTreeMap<String, Entry>,
}

#[derive(Debug, Deserialize)]
#[serde(untagged)]
enum Entry {
    /// The values are words, because JSON has no numbers for NaN and the infinities.
    Array {
        shape: Vec<usize>,
        values: String,
    },
    Text(String),
}

#[derive(Deserialize)]
struct File {
    cases: Vec<Fixture>,
}

/// The cases of this function in `json`, which is `include_str!("../tests/fixtures.json")`. There must be some.
#[track_caller]
pub fn fixtures(json: &str, function: &str) -> Vec<Fixture> {
    let mut cases = serde_json::from_str::<File>(json).expect("the fixtures can be read").cases;
    cases.retain(|case| case.function == function);
    assert!(!cases.is_empty(), "there are no fixtures of {function}");
    cases
}

impl Fixture {
    /// Whether it has this entry, for an argument that may be left out.
    pub fn has(&self, name: &str) -> bool {
        self.entries.contains_key(name)
    }

    /// An array's elements, row after row.
    #[track_caller]
    pub fn values(&self, name: &str) -> Vec<f64> {
        self.array(name).1.split_whitespace().map(|word| word.parse().expect("a number")).collect()
    }

    /// An array's shape, which must have `N` dimensions.
    #[track_caller]
    pub fn shape<const N: usize>(&self, name: &str) -> [usize; N] {
        self.array(name).0.try_into().expect("that many dimensions")
    }

    /// Every array whose name starts with `prefix`: its name, its shape and its elements.
    pub fn arrays(&self, prefix: &str) -> Vec<(String, Vec<usize>, Vec<f64>)> {
        let names = self.entries.keys().filter(|name| name.starts_with(prefix));
        names.map(|name| (name.clone(), self.array(name).0.to_vec(), self.values(name))).collect()
    }

    /// A single number. True is 1.
    #[track_caller]
    pub fn number(&self, name: &str) -> f64 {
        let [number] = self.values(name).try_into().expect("a single number");
        number
    }

    /// A string, such as the name of a reduction.
    #[track_caller]
    pub fn text(&self, name: &str) -> &str {
        match self.entries.get(name) {
            Some(Entry::Text(text)) => text,
            _ => panic!("{} has no text `{name}`", self.function),
        }
    }

    /// Asserts that `ours` is PyTorch's array of this name, NaN and infinities included.
    #[track_caller]
    pub fn assert_matches(&self, name: &str, ours: &[f64]) {
        let theirs = self.values(name);
        assert_eq!(ours.len(), theirs.len(), "the length of {name} in {self:?}");
        for (index, (ours, theirs)) in ours.iter().zip(theirs).enumerate() {
            let close = theirs.is_finite() && (ours - theirs).abs() <= TOLERANCE * theirs.abs().max(1e-3);
            let same = *ours == theirs || (ours.is_nan() && theirs.is_nan());
            assert!(close || same, "{name}[{index}] is {ours}, and PyTorch has {theirs}, in {self:?}");
        }
    }

    #[track_caller]
    fn array(&self, name: &str) -> (&[usize], &str) {
        match self.entries.get(name) {
            Some(Entry::Array { shape, values }) => (shape, values),
            _ => panic!("{} has no array `{name}`", self.function),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const JSON: &str =
        r#"{"cases": [{"function": "f", "mode": "sum", "y": {"shape": [1, 3], "values": "0.5 -inf nan"}}]}"#;

    #[test]
    fn only_the_same_values_match() {
        let case = &fixtures(JSON, "f")[0];
        assert_eq!((case.shape("y"), case.text("mode"), case.has("x")), ([1, 3], "sum", false));
        let matches = |ours: &[f64]| std::panic::catch_unwind(|| case.assert_matches("y", ours)).is_ok();
        let (minus_infinity, nan) = (f64::NEG_INFINITY, f64::NAN);
        assert!(matches(&[0.5 + 1e-12, minus_infinity, nan]));
        for wrong in [[0.500001, minus_infinity, nan], [nan, minus_infinity, nan], [0.5, -1e300, nan], [0.5; 3]] {
            assert!(!matches(&wrong), "{wrong:?}");
        }
        assert!(!matches(&[0.5]));
    }
}
