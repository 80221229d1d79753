//! The `train` command.

use std::path::PathBuf;

use application::{Chart, Common, Curve, files, values};
use lesson::{Error, Result};
use reinforcement::{Finite, OwnMaze};
use serde_json::json;

use crate::process::Process;
use crate::solver::{Ell, Method, Solution, Solver};

/// Larger results go only to `--output`.
const MOST_LISTED: usize = 10_000;

#[derive(clap::Args)]
pub struct Train {
    /// What to solve
    #[arg(long, default_value = "gridworld", value_parser = [&Finite::GRIDS[..], &["gambler"]].concat())]
    environment: String,
    #[command(flatten)]
    maze: OwnMaze,
    #[arg(long, default_value = "value-iteration")]
    method: Method,
    /// What a reward is worth for each step of waiting; by default 0.9 on the gridworld, 0.99 on a lake, and else 1
    #[arg(long, value_name = "SHARE", value_parser = values::share)]
    discount: Option<f32>,
    /// The gambler's chance of winning a toss
    #[arg(long, value_name = "SHARE", default_value_t = 0.4, value_parser = values::share)]
    heads: f32,
    /// The capital that the gambler wants
    #[arg(long, value_name = "N", default_value_t = 100, value_parser = clap::value_parser!(u16).range(2..=10_000))]
    goal: u16,
    /// It stops when no value changes by more in a sweep; 0 goes on until only rounding is left
    #[arg(long, value_name = "CHANGE", default_value_t = 0.0, value_parser = values::not_negative)]
    tolerance: f32,
    /// It gives up after so many
    #[arg(long, value_name = "N", default_value_t = 1 << 20, value_parser = values::count)]
    sweeps: usize,
    /// Save two planes: each state's value, and its action
    #[arg(long, value_name = "FILE.npy")]
    output: Option<PathBuf>,
    #[command(flatten)]
    common: Common,
}

impl Train {
    pub fn run(&self) -> Result<()> {
        self.output.as_deref().map_or(Ok(()), files::check_npy)?;
        let (finite, common) = (self.maze.or_named(&self.environment)?, &self.common);
        if self.discount == Some(1.0) && finite.as_ref().is_some_and(|finite| !finite.has_an_end()) {
            return Err(Error::input(
                "the gridworld never ends, so its values are finite only with a --discount below 1",
            ));
        }
        let bytes =
            Process::bytes(finite.as_ref().map_or(f64::from(self.goal).powi(2) / 16.0, |finite| finite.states as f64));
        lesson::check_host_memory("the matrix", bytes)?;
        let mut process = finite.as_ref().map_or_else(|| Process::gambler(self.goal.into(), self.heads), Process::of);
        process.discount = self.discount.unwrap_or(process.discount);

        let device = common.open()?;
        device.check_memory(
            "the matrix",
            bytes / 2.0 + 4.0 * self.sweeps as f64,
            "take a smaller maze, or fewer --sweeps",
        )?;
        let (gpu, states) = (&device.gpu, process.states());
        let (ell, mut solver) = (Ell::new(gpu, &process)?, Solver::new(gpu, states, self.sweeps, self.tolerance)?);
        application::doing("sweeping");
        solver.reset(gpu)?;
        solver.solve(gpu, &ell, self.method, &ell.compiles(self.method.rung()).load(gpu.context())?)?;
        let Solution { values, policy, changes, has_converged } = solver.download(gpu)?;
        let sweeps = changes.len();
        if !has_converged {
            let change = changes[sweeps - 1];
            return Err(Error::failure(format!(
                "a value still changed by {change:.1e} in sweep {sweeps}; raise --sweeps or --tolerance"
            )));
        }

        let [rows, columns] = finite.as_ref().map_or([1, states], Finite::shape);
        let is_drawn = self.method != Method::PolicyEvaluation;
        let arrows =
            finite.as_ref().filter(|_| is_drawn).and_then(|finite| finite.draw(|state| policy[state] as usize));
        let start = finite.as_ref().map_or(states / 2, |finite| finite.start);
        if finite.is_none() {
            for capital in (1..8).map(|eighth| eighth * (states - 1) / 8) {
                let stake = if is_drawn { format!(", by staking {}", policy[capital] + 1) } else { String::new() };
                common.print(&format!("From {capital}, the gambler wins {:.4}{stake}\n", values[capital]))?;
            }
        } else if columns <= 16 && rows <= 100 {
            let decimals = if values.iter().all(|value| value.abs() <= 1.0) { 3 } else { 1 };
            let line = |row: &[f32]| String::from_iter(row.iter().map(|value| format!(" {value:>6.decimals$}"))) + "\n";
            common.print(&String::from_iter(values.chunks(columns).map(line)))?;
        }
        common.print(arrows.as_deref().unwrap_or_default())?;
        common
            .print(&format!("After {sweeps} sweeps of {states} states, the start is worth {:.4}\n", values[start]))?;

        if let Some(path) = &self.output {
            let planes = Vec::from_iter(values.iter().copied().chain(policy.iter().map(|&action| action as f32)));
            files::write_npy(path, &[2, rows, columns], &planes)?;
        }
        let points = (1..)
            .zip(&changes)
            .step_by(sweeps.div_ceil(1000))
            .map(|(sweep, change)| [f64::from(sweep), change.log10().into()]);
        let curves = vec![Curve::new("the largest change", points.collect())];
        common.draw(&Chart { title: "Convergence".into(), axes: ["sweep", "log₁₀"], curves })?;
        let listed = (states <= MOST_LISTED).then_some((&values, &policy));
        let result = json!({
            "states": states, "sweeps": sweeps, "start_value": values[start], "policy": arrows,
            "values": listed.map(|(values, _)| values), "actions": listed.map(|(_, policy)| policy),
        });
        common.report(&device, result)
    }
}
