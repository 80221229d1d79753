//! `--explain`, for lessons and the launcher: how long it would take and why, and what each source line costs.

mod advice;
mod costs;
mod counts;
mod estimate;
pub mod figures;
mod picture;
pub mod table;
mod waste;

use serde::{Deserialize, Serialize};

pub use costs::Costs;
pub use counts::{Counts, Traffic};
pub use estimate::Estimate;
use waste::Waste;

/// What `--explain` says of a rung or a kernel.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Explanation {
    /// Every source line that ran, in order.
    pub lines: Vec<Line>,
    /// How long it would take on a real card.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub estimate: Option<Estimate>,
    /// The line that is most to blame, and what to try.
    pub summary: String,
    /// Which lane touches which sector or bank on that line, drawn in text.
    pub picture: Option<String>,
}

/// What one source line cost, with all that was inlined into it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Line {
    /// The file's name.
    pub file: String,
    /// Counted from 1.
    pub line: u32,
    /// The line's text.
    pub text: String,
    /// Its counts.
    pub counts: Counts,
}

impl Costs {
    /// `None` if no line ran.
    pub fn explain(&self) -> Option<Explanation> {
        let (costs, worst) = (Some(&self.lines).filter(|lines| !lines.is_empty())?, Waste::worst(&self.lines));
        let advice = self.times.as_ref().and_then(|times| advice::advice(times, costs));
        let blamed = advice.as_ref().and_then(|advice| advice.waste);
        let summary = match (advice, worst) {
            (Some(advice), Some((waste, cost))) if blamed.is_none_or(|(blamed, _)| blamed != waste) => {
                format!("{} There is waste elsewhere too, which matters less. {}", advice.text, waste.blame(cost))
            }
            (Some(advice), _) => advice.text,
            (None, Some((waste, cost))) => waste.blame(cost),
            (None, None) => "No line wastes many sectors, wavefronts or lanes.".to_owned(),
        };
        let picture = blamed.or(worst).and_then(|(waste, cost)| waste.picture(cost));
        let (lines, estimate) =
            (costs.iter().map(|cost| cost.line.clone()).collect(), self.times.as_ref().map(|times| times.report()));
        Some(Explanation { lines, estimate, summary, picture })
    }
}
