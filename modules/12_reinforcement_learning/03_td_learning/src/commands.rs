//! The `train` and `sweep` commands.

use application::{Chart, Common, Curve, Device, values};
use lesson::{Result, Rung};
use reinforcement::curves::{self, mean_and_deviation};
use serde_json::json;

use crate::experiments::{Experiments, IN_REGISTERS, MONTE_CARLO, TD_ZERO};

/// The rates that a sweep tries, evenly spaced up to 1.
const RATES: usize = 20;

#[derive(clap::Args)]
pub struct Train {
    /// Between the walk's ends, of which the right one earns 1
    #[arg(long, value_name = "N", default_value_t = 5, value_parser = values::count)]
    states: usize,
    /// For each agent
    #[arg(long, value_name = "N", default_value_t = 100, value_parser = values::count)]
    episodes: usize,
    /// For each curve
    #[arg(long, value_name = "N", default_value_t = 1000, value_parser = values::count)]
    agents: usize,
    /// Those to try with each method; by default 0.05 and 0.1 for TD, and 0.01 and 0.03 for Monte Carlo
    #[arg(long, value_name = "RATE", value_delimiter = ',', value_parser = values::rate, alias = "lr")]
    learning_rate: Vec<f32>,
    /// Try TD(λ) too
    #[arg(long, value_name = "SHARE", value_parser = values::share)]
    lambda: Option<f32>,
    #[command(flatten)]
    common: Common,
}

#[derive(clap::Args)]
pub struct Sweep {
    /// Between the walk's ends, which earn −1 and 1
    #[arg(long, value_name = "N", default_value_t = 19, value_parser = values::count)]
    states: usize,
    /// The error is the mean over so many
    #[arg(long, value_name = "N", default_value_t = 10, value_parser = values::count)]
    episodes: usize,
    /// For each rate and λ; by default 1000 on a GPU, and 64 on the emulator
    #[arg(long, value_name = "N", value_parser = values::count)]
    agents: Option<usize>,
    /// Those to try
    #[arg(long, value_name = "SHARE", value_delimiter = ',', default_value = "0,0.4,0.8,0.9,0.95,1", value_parser = values::share)]
    lambda: Vec<f32>,
    #[command(flatten)]
    common: Common,
}

/// One launch, with so many agents for each setting.
fn run(
    device: &Device,
    rung: Rung,
    walk: (usize, f32),
    settings: &[[f32; 2]],
    size @ [agents, episodes]: [usize; 2],
    seed: u64,
) -> Result<(Experiments, [Vec<f32>; 2])> {
    let (gpu, count) = (&device.gpu, agents * settings.len());
    let bytes = 4.0 * count as f64 * (episodes + walk.0 + 4) as f64;
    device.check_memory("the errors", bytes, "take fewer --agents or --episodes")?;
    lesson::check_host_memory("the errors", bytes)?;
    let all = Experiments::new(gpu, walk, (0..count).map(|number| settings[number / agents]).collect(), size, seed)?;
    let (values, errors) = (gpu.zeros::<f32>([all.truth.len(), count])?, gpu.zeros::<f32>([episodes, count])?);
    application::doing(format!("{count} experiments"));
    // SAFETY: the arrays have those shapes.
    unsafe { all.launch(gpu, &all.compiles(rung).load(gpu.context())?, [values.address(), errors.address()]) }?;
    Ok((all, [gpu.download(&values)?, gpu.download(&errors)?]))
}

impl Train {
    pub fn run(&self) -> Result<()> {
        let (&Self { states, episodes, agents, ref common, .. }, device) = (self, self.common.open()?);
        let mut methods =
            vec![("Monte Carlo".into(), MONTE_CARLO, [0.01, 0.03]), ("TD(0)".into(), TD_ZERO, [0.05, 0.1])];
        methods.extend(self.lambda.map(|lambda| (format!("TD({lambda})"), IN_REGISTERS, [0.05, 0.1])));
        let mut chart = Chart {
            title: format!("A random walk of {states} states"),
            axes: ["episode", "root mean square error"],
            curves: Vec::new(),
        };
        let line = |name: &str, values: &[f64]| {
            format!("{name:<26}{}\n", String::from_iter(values.iter().map(|value| format!(" {value:.3}"))))
        };
        let (mut results, mut truth) = (Vec::new(), Vec::new());
        for (method, rung, usual) in &methods {
            for &rate in if self.learning_rate.is_empty() { &usual[..] } else { &self.learning_rate } {
                let (name, setting) = (format!("{method}, rate {rate}"), [rate, self.lambda.unwrap_or(0.0)]);
                let (all, [values, errors]) =
                    run(&device, *rung, (states, 0.0), &[setting], [agents, episodes], common.seed)?;
                let mean = |row: &[f32]| row.iter().map(|&value| f64::from(value)).sum::<f64>() / row.len() as f64;
                let values = Vec::from_iter(values.chunks(agents).skip(1).take(states).map(mean));
                truth = Vec::from_iter(all.truth[1..=states].iter().map(|&value| f64::from(value)));
                common.print(&line(&name, &values))?;
                let curve = curves::over_agents(&name, [episodes, agents], |episode, agent| {
                    errors[episode * agents + agent].into()
                });
                results.push(
                    json!({ "method": method, "rate": rate, "values": values, "error": curves::at_the_end(&curve) }),
                );
                chart.curves.push(curve);
            }
        }
        common.print(&line("The truth", &truth))?;
        common.draw(&chart)?;
        common.report(&device, json!({ "truth": truth, "results": results, "curves": curves::to_json(&chart) }))
    }
}

impl Sweep {
    pub fn run(&self) -> Result<()> {
        let (&Self { states, episodes, ref common, .. }, device) = (self, self.common.open()?);
        let agents = self.agents.unwrap_or(if device.is_gpu() { 1000 } else { 64 });
        // Closer together where they are small, since a large λ can stand only those.
        let rate = |number: usize| ((number + 1) as f32 / RATES as f32).powi(2);
        let settings =
            Vec::from_iter(self.lambda.iter().flat_map(|&lambda| (0..RATES).map(move |number| [rate(number), lambda])));
        let (all, [_, errors]) =
            run(&device, IN_REGISTERS, (states, -1.0), &settings, [agents, episodes], common.seed)?;
        let untaught = (all.truth.iter().map(|&value| f64::from(value).powi(2)).sum::<f64>() / states as f64).sqrt();

        let (title, mut results) =
            (format!("The first {episodes} episodes of a random walk of {states} states"), Vec::new());
        let mut chart = Chart { title, axes: ["rate", "root mean square error"], curves: Vec::new() };
        for (row, lambda) in self.lambda.iter().enumerate() {
            let mut curve = Curve::new(format!("λ = {lambda}"), vec![[0.0, untaught]]);
            curve.spreads.push(0.0);
            for number in 0..RATES {
                let first = (row * RATES + number) * agents;
                let of_agent = |agent: usize| {
                    errors[first + agent..]
                        .iter()
                        .step_by(all.settings.len())
                        .map(|&error| f64::from(error) / episodes as f64)
                        .sum()
                };
                let (error, spread) = mean_and_deviation(&Vec::from_iter((0..agents).map(of_agent)));
                // It has gone past its best, and is worse than no learning. From here on it diverges.
                if error.is_nan() || error > untaught {
                    break;
                }
                curve.points.push([rate(number).into(), error]);
                curve.spreads.push(spread / (agents as f64).sqrt());
            }
            let [rate, error] =
                curve.points.iter().fold([0.0, untaught], |best, point| if point[1] < best[1] { *point } else { best });
            common.print(&format!("λ = {lambda}: an error of {error:.3}, at a rate of {rate:.3}\n"))?;
            results.push(json!({ "lambda": lambda, "rate": rate, "error": error }));
            chart.curves.push(curve);
        }
        common.draw(&chart)?;
        common.report(&device, json!({ "results": results, "curves": curves::to_json(&chart) }))
    }
}
