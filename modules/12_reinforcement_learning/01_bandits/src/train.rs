//! The `train` command.

use application::{Chart, Common, values};
use lesson::{DataKind, Error, Random, Result, grid, launch};
use reinforcement::{choice::best, curves};
use serde_json::json;

use crate::testbeds::{Strategy, Testbeds};

#[derive(clap::Args)]
pub struct Train {
    /// Those to compare; by default all, with ε-greedy at 0.1, 0.01 and 0
    #[arg(long, value_delimiter = ',')]
    strategy: Vec<Strategy>,
    /// ε-greedy's chance of pulling any arm
    #[arg(long, value_name = "SHARE", value_delimiter = ',', default_value = "0.1,0.01,0", value_parser = values::share)]
    epsilon: Vec<f32>,
    /// Boltzmann's: an arm that seems this much better is pulled e times as often
    #[arg(long, value_name = "T", value_delimiter = ',', default_value = "0.2", value_parser = values::positive)]
    temperature: Vec<f64>,
    /// UCB's weight on what it does not know
    #[arg(long, value_name = "C", value_delimiter = ',', default_value = "2", value_parser = values::not_negative)]
    confidence: Vec<f32>,
    /// How many bandits
    #[arg(long, value_name = "N", default_value_t = 2000, value_parser = values::count)]
    testbeds: usize,
    /// Of each
    #[arg(long, value_name = "N", default_value_t = 10, value_parser = values::count)]
    arms: usize,
    /// The pulls on each
    #[arg(long, value_name = "N", default_value_t = 1000, value_parser = values::count)]
    steps: usize,
    /// Plot the mean reward, in place of how often the best arm is pulled
    #[arg(long)]
    rewards: bool,
    #[command(flatten)]
    common: Common,
}

impl Train {
    pub fn run(&self) -> Result<()> {
        let (&Self { testbeds: count, arms, steps, ref common, .. }, device) = (self, self.common.open()?);
        if self.temperature.iter().any(|temperature| !(1e-30..=1e30).contains(temperature)) {
            return Err(Error::input("--temperature must be from 1e-30 to 1e30"));
        }
        let (gpu, bytes) = (&device.gpu, count as f64 * (5.0 * steps as f64 + 12.0 * arms as f64));
        device.check_memory("every pull's record", bytes, "take fewer --testbeds or --steps")?;
        lesson::check_host_memory("every pull's record", bytes)?;
        let testbeds = Testbeds::new(gpu, [count, arms, steps], None, Random::new(common.seed, "testbeds"))?;
        let best_arms = Vec::from_iter(testbeds.means.chunks(arms).map(best));
        let (pulled, paid) = (gpu.zeros::<u8>([steps, count])?, gpu.zeros::<f32>([steps, count])?);
        let (gamblers, config) = (gpu.zeros::<f32>([count, 2, arms])?, grid::blocks(count.div_ceil(64), 64)?);

        let y = if self.rewards { "mean reward" } else { "share of pulls on the best arm" };
        let mut chart =
            Chart { title: format!("{count} bandits of {arms} arms"), axes: ["step", y], curves: Vec::new() };
        let mut results = Vec::new();
        common.print(&format!("{:<32}In the last tenth: best arm  reward\n", ""))?;
        for &strategy in if self.strategy.is_empty() { Strategy::ALL } else { &self.strategy } {
            let kernel = testbeds.compiles(crate::ONE_LAUNCH, strategy).load(gpu.context())?;
            for setting in self.settings(strategy) {
                let name = format!("{}, {} = {setting}", strategy.name(), strategy.setting().0);
                application::doing(&name);
                let all = testbeds.argument(setting, [pulled.address(), paid.address()]);
                // SAFETY: the arguments match the kernel's, and the arrays have the testbeds' sizes.
                unsafe { launch!(gpu, kernel, config, all, gamblers.address()) }?;
                let (pulled, paid) = (gpu.download(&pulled)?, gpu.download(&paid)?);
                let is_best = |step: usize, testbed: usize| {
                    f64::from(usize::from(pulled[step * count + testbed]) == best_arms[testbed])
                };
                let on_best = curves::over_agents(&name, [steps, count], is_best);
                let rewards =
                    curves::over_agents(&name, [steps, count], |step, testbed| paid[step * count + testbed].into());
                let [share, reward] = [&on_best, &rewards].map(curves::at_the_end);
                common.print(&format!("{name:<51}{:>7.1}%{reward:>8.2}\n", 100.0 * share))?;
                results.push(
                    json!({ "strategy": strategy.name(), "setting": setting, "best_arm": share, "reward": reward }),
                );
                chart.curves.push(if self.rewards { rewards } else { on_best });
            }
        }
        common.draw(&chart)?;
        common.report(&device, json!({ "results": results, "curves": curves::to_json(&chart) }))
    }

    fn settings(&self, strategy: Strategy) -> Vec<f32> {
        match strategy {
            Strategy::EpsilonGreedy => self.epsilon.clone(),
            Strategy::Boltzmann => self.temperature.iter().map(|&temperature| temperature as f32).collect(),
            Strategy::Ucb => self.confidence.clone(),
            Strategy::Thompson => vec![strategy.setting().1],
        }
    }
}
