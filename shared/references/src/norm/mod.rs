//! All three norms on the CPU, in `f64`, and how far from them `f32` arithmetic may end.
//!
//! They differ only in which elements form a group. An array is seen as `[outer][groups][inner]`: `[1, rows, cols]` for
//! LayerNorm and RMSNorm, and `[batch, channels, plane]` for BatchNorm.

use lesson::{Element, Expected, Float, parallel};

const ROUNDOFF: f64 = <f32 as Float>::ROUNDOFF;
/// What a product that underflows may lose.
const LEAST_NORMAL: f64 = f32::MIN_POSITIVE as f64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Layer,
    Rms,
    Batch,
    /// BatchNorm with statistics that are given, as in inference.
    Frozen,
}

/// Gives an element's exact value, and the most that a kernel may be out by.
pub trait Elements: Fn(usize) -> (f64, f64) + Sync {}
impl<F: Fn(usize) -> (f64, f64) + Sync> Elements for F {}

/// Statistics, each with the most that a kernel may be out by.
pub struct Bounded {
    pub values: Vec<f64>,
    bounds: Vec<f64>,
}

impl Bounded {
    fn each(len: usize, value_and_bound: impl Elements) -> Self {
        let (values, bounds) = (0..len).map(value_and_bound).unzip();
        Self { values, bounds }
    }

    /// Statistics that are an input have no error.
    pub fn given(statistics: &[impl Copy + Into<f64>]) -> Self {
        Self { values: statistics.iter().map(|&value| value.into()).collect(), bounds: vec![0.0; statistics.len()] }
    }

    pub fn expected<T: Element>(self) -> Expected<T> {
        Expected::within(self.values, self.bounds)
    }
}

pub struct Norm<'a, T> {
    pub kind: Kind,
    pub shape: [usize; 3],
    pub epsilon: f64,
    pub x: &'a [T],
    pub weight: &'a [T],
}

impl<T: Copy + Sync + Into<f64>> Norm<'_, T> {
    fn groups(&self) -> usize {
        self.shape[1]
    }

    fn group_len(&self) -> f64 {
        (self.shape[0] * self.shape[2]) as f64
    }

    fn members(&self, group: usize) -> impl Iterator<Item = usize> {
        let [outer, groups, inner] = self.shape;
        (0..outer).flat_map(move |image| (image * groups + group) * inner..(image * groups + group + 1) * inner)
    }

    fn has_rows(&self) -> bool {
        matches!(self.kind, Kind::Layer | Kind::Rms)
    }

    /// An element's group, and the place of its weight.
    fn locate(&self, index: usize) -> (usize, usize) {
        let (run, within) = (index / self.shape[2], index % self.shape[2]);
        if self.has_rows() { (run, within) } else { (run % self.groups(), run % self.groups()) }
    }

    /// The error of a mean over a group, as a share of its terms' magnitude. A term passes through at most 32 additions
    /// in registers or one in 256 of the group's, and then through a tree of fewer than 16 levels.
    fn error_of_mean(&self) -> f64 {
        (48.0 + self.group_len() / 256.0) * ROUNDOFF
    }

    /// Every group's mean, and then every group's variance.
    ///
    /// The mean's error grows with |mean|, and shifts the distances from it by as much. So the variance may be out by
    /// about roundoff · |mean| · deviation. E[x²] − E[x]² is out by roundoff · mean², which this does not allow.
    pub fn statistics(&self) -> Bounded {
        let of_group = parallel::map(self.groups(), |group| {
            let values = || self.members(group).map(|i| self.x[i].into());
            let mean = if self.kind == Kind::Rms { 0.0 } else { values().sum::<f64>() / self.group_len() };
            let variance = values().map(|x| (x - mean).powi(2)).sum::<f64>() / self.group_len();
            if self.kind == Kind::Rms {
                return [(0.0, 0.0), (variance, self.error_of_mean() * variance + LEAST_NORMAL)];
            }
            let shift = self.error_of_mean() * (mean.abs() + variance.sqrt()) + LEAST_NORMAL;
            let bound = self.error_of_mean() * variance + shift * (2.0 * variance.sqrt() + shift) + LEAST_NORMAL;
            [(if variance.is_nan() { variance } else { mean }, shift), (variance, bound)]
        });
        Bounded::each(2 * self.groups(), |i| of_group[i % self.groups()][i / self.groups()])
    }

    /// BatchNorm's running statistics after a batch.
    pub fn running(&self, statistics: &Bounded, before: &[impl Copy + Sync + Into<f64>], momentum: f64) -> Bounded {
        Bounded::each(before.len(), |i| {
            let share = momentum * if i < self.groups() { 1.0 } else { self.group_len() / (self.group_len() - 1.0) };
            let (kept, added) = ((1.0 - momentum) * before[i].into(), share * statistics.values[i]);
            (kept + added, share * statistics.bounds[i] + 4.0 * ROUNDOFF * (kept.abs() + added.abs()))
        })
    }

    /// 1 / each group's standard deviation.
    fn scales(&self, statistics: &Bounded) -> Vec<f64> {
        statistics.values[self.groups()..].iter().map(|variance| 1.0 / (variance + self.epsilon).sqrt()).collect()
    }

    /// `bias` may be empty.
    pub fn forward(&self, statistics: &Bounded, bias: &[T]) -> impl Elements {
        let scales = self.scales(statistics);
        move |i: usize| {
            let (group, parameter) = self.locate(i);
            let factor = scales[group] * self.weight[parameter].into();
            let scaled = (self.x[i].into() - statistics.values[group]) * factor;
            // The variance's share of error is halved by the root. `rsqrtf` and four more operations add their own. An
            // infinite variance gives a scale of exactly 0.
            let of_scale = (statistics.bounds[self.groups() + group] * scales[group].powi(2) / 2.0).max(0.0);
            let bound = statistics.bounds[group] * factor.abs() + (of_scale + 8.0 * ROUNDOFF) * scaled.abs();
            (scaled + bias.get(parameter).map_or(0.0, |&bias| bias.into()), bound + LEAST_NORMAL)
        }
    }

    /// The gradients of x, the weight and the bias. The kernels are given the same statistics, so those add no error.
    pub fn backward(&self, statistics: &Bounded, dy: &[T]) -> (impl Elements, [Sums; 2]) {
        let scales = self.scales(statistics);
        let normalized = |i: usize, group: usize| (self.x[i].into() - statistics.values[group]) * scales[group];
        let weighted = move |i: usize| dy[i].into() * self.weight[self.locate(i).1].into();

        // What reaches x through the mean, and through the variance.
        let through = parallel::map(self.groups(), |group| {
            let terms = self.members(group).map(|i| (weighted(i), normalized(i, group)));
            let [of_mean, of_variance] = add_up(terms.map(|(g, n)| [g, g * n]));
            match self.kind {
                Kind::Layer | Kind::Batch => [of_mean, of_variance],
                Kind::Rms => [(0.0, 0.0), of_variance],
                Kind::Frozen => [(0.0, 0.0); 2],
            }
        });

        let [_, rows, cols] = self.shape;
        let of_parameter = parallel::map(self.weight.len(), |parameter| {
            let terms = |i: usize, group| [dy[i].into() * normalized(i, group), dy[i].into()];
            if self.has_rows() {
                add_up((0..rows).map(|row| terms(row * cols + parameter, row)))
            } else {
                add_up(self.members(parameter).map(|i| terms(i, parameter)))
            }
        });

        let dx = move |i: usize| {
            let (group, g) = (self.locate(i).0, weighted(i));
            let n = if self.kind == Kind::Frozen {
                0.0
            } else {
                (self.x[i].into() - statistics.values[group]) * scales[group]
            };
            let [of_mean, of_variance] = through[group];
            let value = g - (of_mean.0 + n * of_variance.0) / self.group_len();
            let magnitude = (of_mean.1 + n.abs() * of_variance.1) / self.group_len();
            // Sixteen roundings cover the scale and the few operations around each sum.
            let bound = self.error_of_mean() * magnitude + 16.0 * ROUNDOFF * (g.abs() + magnitude);
            (scales[group] * value, scales[group] * bound + LEAST_NORMAL)
        };
        let terms = self.x.len() / self.weight.len();
        (dx, [0, 1].map(|which| Sums { sums: of_parameter.iter().map(|sums| sums[which]).collect(), terms }))
    }
}

/// Two sums at once, each with the sum of its terms' magnitudes.
fn add_up(terms: impl Iterator<Item = [f64; 2]>) -> [(f64, f64); 2] {
    terms.fold([(0.0, 0.0); 2], |sums, term| [0, 1].map(|i| (sums[i].0 + term[i], sums[i].1 + term[i].abs())))
}

/// The gradient of a weight or a bias.
pub struct Sums {
    sums: Vec<(f64, f64)>,
    terms: usize,
}

impl Sums {
    pub fn expected<T: Element>(self) -> Expected<T> {
        let (values, magnitudes) = self.sums.into_iter().unzip();
        // A term of dweight has been through as many as eight roundings before it is added.
        Expected::sums(values, magnitudes, self.terms + 8)
    }
}

#[cfg(test)]
mod tests;
