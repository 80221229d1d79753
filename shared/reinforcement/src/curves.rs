//! Learning curves of many agents, with their spread.

use application::{Chart, Curve};
use serde_json::{Value, json};

/// The agents are split into so many groups. A curve's band is the deviation among the groups' means.
const GROUPS: usize = 10;
/// A longer curve is thinned, by taking means.
const MOST_POINTS: usize = 500;

/// Of values that must not be empty.
pub fn mean_and_deviation(values: &[f64]) -> (f64, f64) {
    let mean = values.iter().sum::<f64>() / values.len() as f64;
    (mean, (values.iter().map(|value| (value - mean).powi(2)).sum::<f64>() / values.len() as f64).sqrt())
}

/// The mean of `measure(time, agent)` over the agents, at each time from 1.
pub fn over_agents(name: &str, [times, agents]: [usize; 2], measure: impl Fn(usize, usize) -> f64 + Sync) -> Curve {
    let (stride, groups) = (times.div_ceil(MOST_POINTS), GROUPS.min(agents));
    let points = lesson::parallel::map(times.div_ceil(stride), |point| {
        let times = point * stride..times.min((point + 1) * stride);
        let mean_of = |agents: std::ops::Range<usize>| {
            let total: f64 = times
                .clone()
                .flat_map(|time| agents.clone().map(move |agent| (time, agent)))
                .map(|(time, agent)| measure(time, agent))
                .sum();
            total / (times.len() * agents.len()) as f64
        };
        let means =
            Vec::from_iter((0..groups).map(|group| mean_of(group * agents / groups..(group + 1) * agents / groups)));
        ([times.end as f64, mean_of(0..agents)], mean_and_deviation(&means).1)
    });
    let (points, spreads) = points.into_iter().unzip();
    Curve { name: name.into(), points, spreads }
}

/// The mean of the last tenth of a curve.
pub fn at_the_end(curve: &Curve) -> f64 {
    mean_and_deviation(&Vec::from_iter(curve.points[curve.points.len() * 9 / 10..].iter().map(|[_, y]| *y))).0
}

/// A chart's curves, for a command's JSON.
pub fn to_json(chart: &Chart) -> Value {
    let axis = |curve: &Curve, axis: usize| Vec::from_iter(curve.points.iter().map(|point| point[axis]));
    let one = |curve: &Curve| json!({ "name": curve.name, "x": axis(curve, 0), "mean": axis(curve, 1), "spread": curve.spreads });
    chart.curves.iter().map(one).collect()
}

#[test]
fn a_long_curve_is_thinned_and_its_band_is_the_deviation_of_the_groups() {
    let curve = over_agents("", [1001, 20], |time, agent| time as f64 + if agent < 10 { 1.0 } else { -1.0 });
    assert_eq!((curve.points[0], curve.points.last(), curve.spreads[7]), ([3.0, 1.0], Some(&[1001.0, 999.5]), 1.0));
}
