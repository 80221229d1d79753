//! What `--sweep` comes to: a rung's speed over its baseline's at each size, and the mean and the worst of those.

use serde::{Deserialize, Serialize};

use crate::report::Row;

/// One operation over its range of sizes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Sweep {
    /// Empty in a lesson that has only one.
    pub operation: String,
    /// The sizes at which both a rung and a baseline were timed.
    pub points: Vec<Point>,
    /// The geometric mean of their ratios.
    pub mean: f64,
    /// The least of them.
    pub worst: f64,
}

/// One size of a [`Sweep`].
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Point {
    /// As in the report's rows.
    pub case: String,
    /// The last of the sweep's rungs that takes this size.
    pub rung: String,
    /// The fastest of its baselines at this size.
    pub baseline: String,
    /// The rung's speed over the baseline's.
    pub ratio: f64,
}

impl Point {
    pub(crate) fn of(rows: &[&Row]) -> Option<Self> {
        let timed = |is_baseline| {
            rows.iter().filter(move |row| row.baseline == is_baseline).filter_map(|row| Some((*row, row.vs_baseline?)))
        };
        let ((rung, ours), (baseline, theirs)) =
            (timed(false).next_back()?, timed(true).max_by(|a, b| a.1.total_cmp(&b.1))?);
        Some(Self {
            case: rung.case.clone(),
            rung: rung.rung.clone(),
            baseline: baseline.rung.clone(),
            ratio: ours / theirs,
        })
    }
}

impl Sweep {
    /// `None` if there are no points.
    pub(crate) fn of(operation: &str, points: Vec<Point>) -> Option<Self> {
        let worst = points.iter().map(|point| point.ratio).reduce(f64::min)?;
        let mean = (points.iter().map(|point| point.ratio.ln()).sum::<f64>() / points.len() as f64).exp();
        Some(Self { operation: operation.into(), points, mean, worst })
    }

    /// Such as "CUB", or "cudnn or cudnn_graph".
    pub fn baselines(&self) -> String {
        let mut names = Vec::from_iter(self.points.iter().map(|point| point.baseline.as_str()));
        names.sort_unstable();
        names.dedup();
        names.join(" or ")
    }

    /// A sentence with its mean and its worst.
    pub(crate) fn summary(&self) -> String {
        let (sizes, baselines, mean, worst) = (self.points.len(), self.baselines(), self.mean, self.worst);
        format!(
            "{} over {sizes} sizes: a geometric mean of {mean:.2}× {baselines}, and {worst:.2}× at worst",
            self.operation
        )
        .trim_start()
        .to_owned()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::report::Status;

    #[test]
    fn the_last_rung_that_ran_meets_the_fastest_baseline() {
        let row = |name, baseline, vs_baseline| Row { baseline, vs_baseline, ..Row::new("8", name, Status::Pass) };
        let rows = [
            row("a", false, Some(3.0)),
            row("b", false, Some(1.0)),
            row("c", false, None),
            row("x", true, Some(1.0)),
            row("y", true, Some(4.0)),
        ];
        let point = Point::of(&rows.each_ref()).unwrap();
        assert_eq!((&*point.rung, &*point.baseline, point.ratio), ("b", "y", 0.25));
        assert_eq!(Point::of(&rows.each_ref()[..3]), None);

        let sweep =
            Sweep::of("sum", vec![Point { ratio: 16.0, baseline: "x".into(), ..point.clone() }, point]).unwrap();
        assert_eq!(sweep.summary(), "sum over 2 sizes: a geometric mean of 2.00× x or y, and 0.25× at worst");
    }
}
