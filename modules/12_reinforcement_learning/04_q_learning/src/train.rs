//! The `train` command.

use std::path::PathBuf;

use application::{Chart, Common, files, values};
use clap::ValueEnum;
use cuda_kernels::Gpu;
use lesson::{Error, Random, Result};
use reinforcement::{Finite, OwnMaze, Table, choice, curves};
use serde_json::json;

use crate::school::{Keeping, Plan, Rule, School};

#[derive(clap::Args)]
pub struct Train {
    /// Where they learn
    #[arg(long, default_value = "cliff", value_parser = [&Finite::GRIDS[..], &["bias"]].concat())]
    environment: String,
    #[command(flatten)]
    maze: OwnMaze,
    /// Those to compare; by default all four
    #[arg(long, value_delimiter = ',')]
    algorithm: Vec<Rule>,
    /// For each algorithm; by default 4096 on a GPU, and on the emulator as many as take a few seconds
    #[arg(long, value_name = "N", value_parser = values::count)]
    agents: Option<usize>,
    /// For each agent; by default 500, or 10,000 where moves slip
    #[arg(long, value_name = "N", value_parser = values::count)]
    episodes: Option<usize>,
    /// One, or the first and the last; by default 0.5, or 0.1 on `bias`, or 0.2,0.005 where moves slip
    #[arg(long, value_name = "RATE[,LAST]", value_delimiter = ',', value_parser = values::rate, alias = "lr")]
    learning_rate: Vec<f32>,
    /// The chance of taking any action; by default 0.1, or 1,0.1 where moves slip
    #[arg(long, value_name = "SHARE[,LAST]", value_delimiter = ',', value_parser = values::share)]
    epsilon: Vec<f32>,
    /// Explore by Boltzmann's rule: an action that seems this much better is taken e times as often
    #[arg(long, value_name = "T[,LAST]", value_delimiter = ',', value_parser = values::positive, conflicts_with = "epsilon")]
    temperature: Vec<f64>,
    /// What a reward is worth for each step of waiting; by default 0.9 on the gridworld, 0.99 on a lake, and else 1
    #[arg(long, value_name = "SHARE", value_parser = values::share)]
    discount: Option<f32>,
    /// Let all the agents update one table
    #[arg(long, value_name = "HOW")]
    one_table: Option<Keeping>,
    /// Save the agents' mean table: algorithms × states × actions
    #[arg(long, value_name = "FILE.npy")]
    output: Option<PathBuf>,
    #[command(flatten)]
    common: Common,
}

/// The first episodes can cost thousands, and would flatten the rest of a plot.
fn leave_out_the_first_blunders(chart: &mut Chart) {
    let floor = 2.0 * chart.curves.iter().map(curves::at_the_end).fold(0.0, f64::min);
    for curve in chart.curves.iter_mut().filter(|_| floor < 0.0) {
        let first = curve.points.iter().position(|&[_, score]| score >= floor).unwrap_or(0);
        curve.points.drain(..first);
        curve.spreads.drain(..first);
    }
}

impl Train {
    pub fn run(&self) -> Result<()> {
        self.output.as_deref().map_or(Ok(()), files::check_npy)?;
        let finite = self.maze.or_named(&self.environment)?.ok_or(Error::input("there is no such environment"))?;
        let (is_bias, slips, common) = (self.environment == "bias", finite.branches > 1, &self.common);
        let (episodes, discount) =
            (self.episodes.unwrap_or(if slips { 10_000 } else { 500 }), self.discount.unwrap_or(finite.discount));
        if discount == 1.0 && !finite.has_an_end() {
            return Err(Error::input(
                "the gridworld never ends, so its values are finite only with a --discount below 1",
            ));
        }
        let device = common.open()?;
        let on_emulator = if is_bias {
            2048
        } else if slips {
            32
        } else {
            128
        };
        let (gpu, agents) = (&device.gpu, self.agents.unwrap_or(if device.is_gpu() { 4096 } else { on_emulator }));
        let bytes = 8.0 * (agents as f64 + 1.0) * (episodes + finite.states * finite.actions) as f64;
        device.check_memory("the agents' tables and records", bytes, "take fewer --agents or --episodes")?;
        lesson::check_host_memory("the agents' tables and records", bytes)?;
        let (schedule, table) = (self.schedule(episodes, is_bias, slips)?, Table::new(finite)?);

        let title = self.maze.maze.as_ref().map_or(self.environment.clone(), |path| path.display().to_string());
        let y = if is_bias { "share that go left" } else { "score while exploring" };
        let mut chart = Chart { title: format!("{agents} agents: {title}"), axes: ["episode", y], curves: Vec::new() };
        let (mut results, mut tables) = (Vec::new(), Vec::new());
        for &rule in if self.algorithm.is_empty() { Rule::value_variants() } else { &self.algorithm } {
            let name = rule.to_possible_value().map(|value| value.get_name().to_owned()).unwrap_or_default();
            application::doing(&name);
            let plan = Plan {
                rule,
                is_boltzmann: !self.temperature.is_empty(),
                schedule: schedule.clone(),
                discount,
                agents,
                seed: common.seed,
            };
            let (school, values) = self.learn(gpu, &table, &plan)?;
            let (scores, lengths) = (gpu.download(&school.scores)?, gpu.download(&school.lengths)?);
            let measure = |at: usize| if is_bias { f64::from(lengths[at] == 2) } else { scores[at].into() };
            let curve =
                curves::over_agents(&name, [episodes, agents], |episode, agent| measure(episode * agents + agent));

            let Finite { actions, .. } = table.finite;
            let action_in = |state: usize| choice::best(&values[state * actions..][..table.finite.choices(state)]);
            let fresh = if slips || is_bias { 20_000 } else { 1 };
            let (score, late) =
                (table.score(action_in, fresh, Random::new(common.seed, "test").bits(0)), curves::at_the_end(&curve));
            let policy = table.finite.draw(action_in);
            common.print(&format!(
                "\n{name}: in the last tenth, the {y} was {late:.3}. The mean table's best actions score {score:.3}\n"
            ))?;
            common.print(policy.as_deref().unwrap_or_default())?;
            results.push(json!({ "algorithm": name, "late": late, "test_score": score, "policy": policy }));
            chart.curves.push(curve);
            tables.extend(values);
        }
        let shape = [results.len(), table.finite.states, table.finite.actions];
        self.output.iter().try_for_each(|path| files::write_npy(path, &shape, &tables))?;
        let result =
            json!({ "agents": agents, "episodes": episodes, "results": results, "curves": curves::to_json(&chart) });
        leave_out_the_first_blunders(&mut chart);
        common.draw(&chart)?;
        common.report(&device, result)
    }

    /// Each episode's rate and exploration, on a straight line from the first to the last.
    fn schedule(&self, episodes: usize, is_bias: bool, slips: bool) -> Result<Vec<[f32; 2]>> {
        let ends = |option: &str, given: &[f32], usual: [f32; 2]| match *given {
            [] => Ok(usual),
            [only] => Ok([only; 2]),
            [first, last] => Ok([first, last]),
            _ => Err(Error::input(format!("{option} takes one number, or the first and the last"))),
        };
        let rates = ends(
            "--learning-rate",
            &self.learning_rate,
            if slips { [0.2, 0.005] } else { [if is_bias { 0.1 } else { 0.5 }; 2] },
        )?;
        let epsilons = ends("--epsilon", &self.epsilon, if slips { [1.0, 0.1] } else { [0.1; 2] })?;
        let temperatures =
            Vec::from_iter(self.temperature.iter().map(|temperature| temperature.clamp(1e-30, 1e30) as f32));
        let explorations = ends("--temperature", &temperatures, epsilons)?;
        let at = |share: f32| [rates, explorations].map(|[first, last]| first * (1.0 - share) + last * share);
        Ok((0..episodes).map(|episode| at(episode as f32 / (episodes - 1).max(1) as f32)).collect())
    }

    /// Returns the school when it is done, and the mean of its tables.
    fn learn(&self, gpu: &Gpu, table: &Table, plan: &Plan) -> Result<(School, Vec<f32>)> {
        let keeping = self.one_table.unwrap_or(if Keeping::Sparse.fits(gpu, table, plan)? {
            Keeping::Sparse
        } else {
            Keeping::Global
        });
        let mut school = School::new(gpu, table, plan, keeping)?;
        school.run(gpu, &keeping.rung(table, plan).load(gpu.context())?)?;
        let (all, entries) = (gpu.download(&school.values)?, table.finite.states * table.finite.actions);
        let (pitch, count) = if keeping.is_one_table() { (2, 1) } else { (plan.agents, plan.agents) };
        let mean = |entry: usize| {
            let values = (0..plan.tables()).flat_map(|table| &all[(table * entries + entry) * pitch..][..count]);
            (values.map(|&value| f64::from(value)).sum::<f64>() / (plan.tables() * count) as f64) as f32
        };
        Ok((school, lesson::parallel::map(entries, mean)))
    }
}
