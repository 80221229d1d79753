//! What a kernel that is right may cost.

use std::fmt;

use lesson::report::{Row, rounded};
use serde::Deserialize;

/// What is counted.
#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Cost {
    Sectors,
    Requests,
    Wavefronts,
    Atomics,
    Instructions,
    EstimatedMicroseconds,
}

/// The most of one cost.
#[derive(Clone, Copy, Deserialize)]
pub struct Budget {
    of: Cost,
    most: f64,
}

impl Budget {
    /// What the row cost, in words, and whether that is within the budget.
    pub fn judge(self, row: &Row) -> (String, bool) {
        let counts = row.counts.unwrap_or_default();
        let spent = match self.of {
            Cost::Sectors => counts.global.transactions as f64,
            Cost::Requests => counts.global.requests as f64,
            Cost::Wavefronts => counts.shared.transactions as f64,
            Cost::Atomics => counts.global_atomics as f64,
            Cost::Instructions => counts.instructions as f64,
            Cost::EstimatedMicroseconds => match &row.estimate {
                Some(projection) => 1e3 * projection.estimate.estimated_ms,
                None => return ("It cannot be estimated, because it copies to or from the host".into(), false),
            },
        };
        let figure = if spent.fract() == 0.0 { spent.to_string() } else { rounded(spent) };
        (format!("It takes {figure} {}, and may take {}", self.unit(), self.most), spent <= self.most)
    }

    fn unit(self) -> &'static str {
        match self.of {
            Cost::Sectors => "sectors of global memory",
            Cost::Requests => "requests to global memory",
            Cost::Wavefronts => "wavefronts of shared memory",
            Cost::Atomics => "atomic requests to global memory",
            Cost::Instructions => "instructions",
            Cost::EstimatedMicroseconds => "microseconds by the estimate for an H100",
        }
    }
}

impl fmt::Display for Budget {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.most, self.unit())
    }
}
