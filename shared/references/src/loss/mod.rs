//! The CPU references, in `f64`. Each gives a value, and a bound on what `f32` arithmetic may make of it. The check
//! itself allows for rounding that to the output's type.

use cuda_kernels::Reduction;
use lesson::{Float, parallel};

/// A value and its bound.
pub type Near = (f64, f64);

/// The error of one `f32` operation, as a share of its result.
const ROUNDOFF: f64 = <f32 as Float>::ROUNDOFF;
/// What is smaller than this may become zero.
const FLUSHED: f64 = f32::MIN_POSITIVE as f64;

/// What the sum of the terms is divided by, if `counted` of them count.
pub fn divisor(reduction: Reduction, counted: usize) -> f64 {
    match reduction {
        Reduction::Mean => counted as f64,
        Reduction::BatchMean(rows) => rows as f64,
        _ => 1.0,
    }
}

/// Σ term / divisor. A term goes through at most 26 additions in each of four launches, and a division.
pub fn total(terms: usize, divisor: f64, term: impl Fn(usize) -> Near + Sync) -> Near {
    const CHUNK: usize = 1 << 14;
    let add = |a: Near, b: Near| (a.0 + b.0, a.1 + b.1);
    let with_additions = |(value, error): Near| (value, error + 110.0 * ROUNDOFF * value.abs());
    let parts = parallel::map(terms.div_ceil(CHUNK), |chunk| {
        (chunk * CHUNK..terms.min((chunk + 1) * CHUNK)).map(&term).map(with_additions).fold((0.0, 0.0), add)
    });
    let (sum, error) = parts.into_iter().fold((0.0, 0.0), add);
    (sum / divisor, error / divisor)
}

/// A slope times dloss / divisor. Working that out and applying it takes up to 8 roundings.
fn weighted((slope, error): Near, weight: f64) -> Near {
    (weight * slope, weight.abs() * (error + 8.0 * ROUNDOFF * slope.abs()) + FLUSHED)
}

#[derive(Clone, Copy, PartialEq)]
pub enum Pointwise {
    Mse,
    KlDiv,
    KlDivOfLogs,
}

impl Pointwise {
    pub fn loss(self, x: f64, target: f64) -> Near {
        let (value, error) = match self {
            Self::Mse => ((x - target).powi(2), 4.0 * (x - target).powi(2)),
            Self::KlDiv => {
                // The fast logarithm is within 6 roundings of its result, or near 1 within 6 roundings of 1.
                let entropy = if target == 0.0 { 0.0 } else { target * target.ln() };
                (entropy - target * x, 6.0 * target.abs() + 8.0 * entropy.abs() + 2.0 * (target * x).abs())
            }
            Self::KlDivOfLogs => {
                let value = target.exp() * (target - x);
                (value, (exp_roundings(target) + 2.0) * value.abs() + 4.0 * FLUSHED * (target - x).abs())
            }
        };
        (value, ROUNDOFF * error + FLUSHED)
    }

    pub fn gradient(self, x: f64, target: f64, weight: f64) -> Near {
        let (slope, roundings) = match self {
            Self::Mse => (2.0 * (x - target), 1.0),
            Self::KlDiv => (-target, 0.0),
            Self::KlDivOfLogs => (-target.exp(), exp_roundings(target)),
        };
        weighted((slope, roundings * ROUNDOFF * slope.abs()), weight)
    }
}

/// The fast e^t is within 4 roundings, and multiplies the 3 that went into t by |t|. Past 104 it has vanished.
fn exp_roundings(t: f64) -> f64 {
    4.0 + 3.0 * t.abs().min(104.0)
}

/// One row of cross-entropy.
pub struct Classified {
    largest: f64,
    log_sum: f64,
    /// The relative error of the sum of exponentials, which is the absolute error of its logarithm.
    sum_error: f64,
    /// The right class, or else what the row's loss is.
    answer: Result<usize, f64>,
    pub loss: Near,
}

impl Classified {
    pub fn new(logits: &[f64], label: i32, ignore_index: i32) -> Self {
        let largest = logits.iter().copied().fold(f64::NEG_INFINITY, f64::max);
        let log_sum = logits.iter().map(|x| (x - largest).exp()).sum::<f64>().ln();
        // Weighted by their shares, the exponents average less than ln(cols). Then come up to 32 additions, and a tree
        // of merges of 6 roundings each. A longer row is streamed, at up to 10 roundings for each 1024 elements.
        let cols = logits.len() as f64;
        let sum_error =
            ROUNDOFF * (exp_roundings(cols.ln()) + cols.min(32.0) + 6.0 * cols.log2() + 10.0 * cols / 1024.0);
        let answer = match usize::try_from(label) {
            _ if label == ignore_index => Err(0.0),
            Ok(class) if class < logits.len() => Ok(class),
            _ => Err(f64::NAN),
        };
        let loss = answer.map(|class| log_sum + (largest - logits[class]));
        let loss = loss.map_or_else(|fixed| (fixed, 0.0), |loss| (loss, sum_error + 4.0 * ROUNDOFF * loss));
        Self { largest, log_sum, sum_error, answer, loss }
    }

    /// That of the logit `x` in column `col`.
    pub fn gradient(&self, col: usize, x: f64, weight: f64) -> Near {
        let log_probability = x - self.largest - self.log_sum;
        let probability = log_probability.exp();
        // The first rung stores the logarithm, and so rounds as much again.
        let error = probability * (self.sum_error + 2.0 * ROUNDOFF * exp_roundings(log_probability)) + FLUSHED;
        let one_hot = f64::from(self.answer == Ok(col));
        weighted((probability - one_hot, error), self.answer.err().unwrap_or(weight))
    }
}

#[derive(Clone, Copy)]
pub struct TripletSettings {
    pub margin: f64,
    pub eps: f64,
    pub swap: bool,
}

/// The sides of a triangle of anchor (0), positive (1) and negative (2).
const SIDES: [(usize, usize); 3] = [(0, 1), (0, 2), (1, 2)];

/// One row of the triplet margin loss.
pub struct Triangle {
    settings: TripletSettings,
    lengths: [Near; 3],
    /// The loss's derivative by each length.
    slopes: [f64; 3],
    /// Whether it is so near the hinge, or a tie, that rounding may put it on either side.
    is_on_a_kink: bool,
    pub loss: Near,
}

impl Triangle {
    pub fn new(rows: [&[f64]; 3], settings @ TripletSettings { margin, eps, swap }: TripletSettings) -> Self {
        // A square has 5 roundings and goes through up to 45 additions, or more in a row too long to hold. The root
        // halves that. Adding eps may cancel, which leaves an error of eps's own size.
        let cols = rows[0].len() as f64;
        let lengths @ [near, from_anchor, from_positive] = SIDES.map(|(from, to)| {
            let length = rows[from].iter().zip(rows[to]).map(|(x, y)| (x - y + eps).powi(2)).sum::<f64>().sqrt();
            (length, ROUNDOFF * ((27.0 + cols / 2048.0) * length + 2.0 * eps.abs() * cols.sqrt()))
        });
        let gap = if swap { from_anchor.0 - from_positive.0 } else { -1.0 };
        let (far, swapped) =
            if gap < 0.0 { (from_anchor, 0.0) } else { (from_positive, if gap == 0.0 { 0.5 } else { 1.0 }) };
        let hinge = margin + near.0 - far.0;
        let error = near.1 + far.1 + 2.0 * ROUNDOFF * (margin + near.0 + far.0);
        let is_tied = swap && gap.abs() < from_anchor.1 + from_positive.1;
        Self {
            settings,
            lengths,
            slopes: if hinge >= 0.0 { [1.0, swapped - 1.0, -swapped] } else { [0.0; 3] },
            is_on_a_kink: hinge.abs() < error || is_tied,
            loss: if hinge < -error || hinge == f64::NEG_INFINITY {
                (0.0, 0.0)
            } else {
                (hinge.clamp(0.0, f64::INFINITY), error)
            },
        }
    }

    /// That of one element of `corner`, given the three rows' elements in its column.
    pub fn gradient(&self, corner: usize, column: [f64; 3], weight: f64) -> Near {
        let TripletSettings { eps, swap, .. } = self.settings;
        let (mut slope, mut error) = (0.0, 0.0);
        for (side, &(from, to)) in SIDES.iter().enumerate().take(if swap { 3 } else { 2 }) {
            let (length, length_error) = self.lengths[side];
            if length != 0.0 && (corner == from || corner == to) {
                let direction = (column[from] - column[to] + eps) / length;
                slope += self.slopes[side] * if corner == from { direction } else { -direction };
                let share = length_error / length + 10.0 * ROUNDOFF + f64::from(self.is_on_a_kink);
                // A side of infinite length has no direction, and so no error.
                error += (direction.abs() * share + 2.0 * ROUNDOFF * eps.abs() / length).max(0.0);
            }
        }
        weighted((slope, error), weight)
    }
}

#[cfg(test)]
mod tests;
