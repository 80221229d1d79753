//! Small data sets, and checks of a reference, for the lessons' tests.

use std::path::Path;

pub use application::testing::{report, run};
use lesson::Random;

pub use crate::dataset::FILES;
use crate::{CLASSES, Judged, Layout, PIXELS, SIDE, Sample};

pub fn idx(extents: &[usize], elements: &[u8]) -> Vec<u8> {
    let extents_in_bytes = extents.iter().flat_map(|&extent| (extent as u32).to_be_bytes());
    [0, 0, 8, extents.len() as u8].into_iter().chain(extents_in_bytes).chain(elements.iter().copied()).collect()
}

/// Writes the [`FILES`] of a data set that is easy to learn: on faint noise, each class has stripes of its own.
pub fn write_stripes(folder: &Path, counts: [usize; 2]) {
    for (names, count) in FILES.chunks(2).zip(counts) {
        let (random, labels) =
            (Random::new(0, names[0]), (0..count).map(|image| (image % CLASSES) as u8).collect::<Vec<_>>());
        let pixel = |at: usize| {
            let (class, y, x) = (at / PIXELS % CLASSES, at % PIXELS / SIDE, at % SIDE);
            let is_lit = (if class % 2 == 0 { y } else { x }).wrapping_sub(4) / 4 == class / 2;
            random.bits(at) as u8 / 16 + if is_lit { 200 } else { 0 }
        };
        let pixels: Vec<u8> = (0..count * PIXELS).map(pixel).collect();
        std::fs::write(folder.join(names[0]), idx(&[count, SIDE, SIDE], &pixels)).unwrap();
        std::fs::write(folder.join(names[1]), idx(&[count], &labels)).unwrap();
    }
}

/// Asserts that for each tensor from `first` on, a reference's gradient is the slope of its loss in a random direction.
pub fn assert_gradient_is_the_slope(
    layout: &Layout,
    first: usize,
    reference: impl Fn(&[f64], &Sample, &mut [f64]) -> Judged,
) {
    const STEP: f64 = 1e-8;
    let random = Random::new(0, "slope");
    let weights: Vec<f64> = layout.random(Random::new(0, "weights"), 0.1).into_iter().map(f64::from).collect();
    let sample = Sample { pixels: (0..PIXELS).map(|pixel| random.uniform(pixel)).collect(), label: 3, draw: 5 };
    let mut gradient = vec![0.0; weights.len()];
    reference(&weights, &sample, &mut gradient);
    for (name, range) in &layout.parts("the gradient of")[first..] {
        let loss_at = |distance: f64| {
            let mut moved = weights.clone();
            range.clone().for_each(|at| moved[at] += distance * (random.uniform(at) - 0.5));
            reference(&moved, &sample, &mut vec![0.0; weights.len()]).loss
        };
        let slope = (loss_at(STEP) - loss_at(-STEP)) / (2.0 * STEP);
        let claimed: f64 = range.clone().map(|at| gradient[at] * (random.uniform(at) - 0.5)).sum();
        assert!(claimed != 0.0 && (slope / claimed - 1.0).abs() < 1e-4, "{name}: the slope is {slope}, not {claimed}");
    }
}
