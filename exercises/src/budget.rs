//! What a kernel that is right may cost.

use std::fmt;

use lesson::report::{Counts, Explanation, Row, rounded};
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
        let estimated = row.estimate.as_ref().map(|projection| 1e3 * projection.estimate.estimated_ms);
        let Some(spent) = self.counted(row.counts.unwrap_or_default()).map(|count| count as f64).or(estimated) else {
            return ("It cannot be estimated, because it copies to or from the host".into(), false);
        };
        let figure = if spent.fract() == 0.0 { spent.to_string() } else { rounded(spent) };
        (format!("It takes {figure} {}, and may take {}", self.unit(), self.most), spent <= self.most)
    }

    /// Where the cost comes from.
    pub fn blame(self, Explanation { lines, summary, picture, .. }: &Explanation) -> String {
        let counts = lines.iter().filter_map(|line| Some((self.counted(line.counts)?, line)));
        let Some((count, line)) = counts.max_by_key(|(count, _)| *count) else { return summary.clone() };
        let costliest = format!("{}:{} takes {count} of them:\n    {}", line.file, line.line, line.text);
        // The rest of the summary is about time, which at so small a size is mostly the launch's.
        let waste = summary.find("The worst line is").map(|start| &summary[start..]);
        Vec::from_iter([Some(costliest.as_str()), waste, waste.and(picture.as_deref())].into_iter().flatten())
            .join("\n")
    }

    /// `None` for a budget of time.
    fn counted(self, counts: Counts) -> Option<u64> {
        match self.of {
            Cost::Sectors => Some(counts.global.transactions),
            Cost::Requests => Some(counts.global.requests),
            Cost::Wavefronts => Some(counts.shared.transactions),
            Cost::Atomics => Some(counts.global_atomics),
            Cost::Instructions => Some(counts.instructions),
            Cost::EstimatedMicroseconds => None,
        }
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
