//! Q-learning and its kin: a table for each of thousands of agents, and then one table for all.

mod reference;
mod school;
mod train;

use std::process::ExitCode;

use cuda_kernels::Gpu;
use lesson::{DataKind, Error, Expected, Operation, Result, Run, Step, Work, parallel};
use reinforcement::{Finite, Table, choice};
use school::{Keeping, Plan, Rule, School};

/// With so many episodes on the cliff, even one agent has found the best path.
const ENOUGH_EPISODES: usize = 200;

lesson::data_kinds!(
    /// Other than ε-greedy Q-learning on the cliff.
    Setting {
        Sarsa = "SARSA, short cliff",
        ExpectedSarsa = "Expected SARSA, Boltzmann, bias",
        DoubleQ = "Double Q, bias",
        Lake = "Boltzmann, lake",
        Gridworld = "gridworld",
    }
);

#[derive(clap::Subcommand)]
enum Command {
    /// Let many agents learn, plot how they do, and print their policy
    Train(train::Train),
}

fn main() -> ExitCode {
    // The agents, and the episodes of each.
    let own = Operation::new("AxE", own_tables)
        .named("own_tables")
        .workspace(|[a, e]| a * (16.0 * e + 1600.0))
        .on_gpu([[1 << 17, 100]])
        .on_gpu([([1 << 17, 300], Setting::Lake)])
        .on_emulator([[128, 20]])
        .edges([[1, 1], [129, 2]])
        .edges(Setting::ALL.iter().map(|&setting| ([33, 40], setting)));
    let one = Operation::new("AxE", one_table)
        .named("one_table")
        .workspace(|[a, e]| 16.0 * a * e)
        .on_gpu([[512, ENOUGH_EPISODES]])
        .on_emulator([[64, 20]])
        .edges([[1, ENOUGH_EPISODES], [33, ENOUGH_EPISODES]]);
    application::main("q_learning", || lesson::run!(own, one), |Command::Train(train)| train.run())
}

fn case(run: &Run, [agents, episodes]: [usize; 2]) -> Result<(Table, Plan)> {
    let (name, rule, is_boltzmann) = match run.kind()? {
        None => ("cliff", Rule::QLearning, false),
        Some(Setting::Sarsa) => ("cliff", Rule::Sarsa, false),
        Some(Setting::ExpectedSarsa) => ("bias", Rule::ExpectedSarsa, true),
        Some(Setting::DoubleQ) => ("bias", Rule::DoubleQ, false),
        Some(Setting::Lake) => ("frozen-lake", Rule::QLearning, true),
        Some(Setting::Gridworld) => ("gridworld", Rule::QLearning, false),
    };
    let mut finite = Finite::named(name)?.ok_or(Error::failure("there is no such environment"))?;
    // So that most of its episodes are truncated.
    finite.limit = if rule == Rule::Sarsa { 30 } else { finite.limit };
    let schedule = (0..episodes)
        .map(|episode| [0.5, 0.1].map(|first| first * (1.0 - 0.1 * episode as f32 / episodes as f32)))
        .collect();
    let plan =
        Plan { rule, is_boltzmann, schedule, discount: finite.discount, agents, seed: run.random("luck").bits(0) };
    Ok((Table::new(finite)?, plan))
}

fn own_tables(run: &mut Run, size @ [agents, episodes]: [usize; 2]) -> Result<()> {
    let ((table, plan), gpu) = (case(run, size)?, &Gpu::on_stream(&run.stream())?.fetching_compiler());
    let mut lives = reference::lives(&table, &plan);
    let values_of = |lives: &[reference::Life]| {
        parallel::map(lives[0].values.len() * agents, |at| lives[at % agents].values[at / agents])
    };
    let (scores, lengths): (Vec<f32>, Vec<i32>) =
        parallel::map(episodes * agents, |at| lives[at % agents].episodes[at / agents]).into_iter().unzip();
    let (values, shape) =
        (Expected::exact(values_of(&lives)), [plan.tables(), table.finite.states, table.finite.actions, agents]);
    run.work(Work::items(
        lengths.iter().map(|&length| length as usize).sum(),
        "steps",
        8 * lengths.len() + 4 * shape.iter().product::<usize>(),
    ));
    let (scores, lengths) = (Expected::exact(scores), Expected::exact(lengths));

    for keeping in [Keeping::Global, Keeping::Shared, Keeping::Sparse] {
        let Some(kernel) = run.rung(keeping.rung(&table, &plan))? else { continue };
        let verify = |school: &mut School| {
            values.check("the tables", &shape, &gpu.download(&school.values)?)?;
            scores.check("the scores", &[episodes, agents], &gpu.download(&school.scores)?)?;
            lengths.check("the lengths", &[episodes, agents], &gpu.download(&school.lengths)?)
        };
        let mut school = School::new(gpu, &table, &plan, keeping)?;
        run.check_and_time_by(&mut school, |school| school.reset(gpu), |school| school.run(gpu, &kernel), verify)?;
    }
    if !run.step(Step::new("all_cpu_cores").baseline())? {
        return Ok(());
    } else if run.device().kind != lesson::report::DeviceKind::Gpu {
        run.skip("needs a GPU: it is the reference, and is a row only to be timed");
        return Ok(());
    }
    run.note(format!("The CPU has {} threads", std::thread::available_parallelism().map_or(1, usize::from)));
    let wipe = |lives: &mut Vec<_>| {
        lives.clear();
        Ok(())
    };
    let live = |lives: &mut Vec<_>| {
        lives.extend(reference::lives(&table, &plan));
        Ok(())
    };
    run.check_and_time_by(&mut lives, wipe, live, |lives| values.check("the tables", &shape, &values_of(lives)))
}

/// The agents' order is up to the hardware, so the check is of what must hold in any order.
fn one_table(run: &mut Run, size @ [agents, episodes]: [usize; 2]) -> Result<()> {
    let ((table, plan), gpu) = (case(run, size)?, &Gpu::on_stream(&run.stream())?.fetching_compiler());
    let optimal = table.optimal_values(plan.discount.into());
    for keeping in [Keeping::Racing, Keeping::CompareAndSwap] {
        let Some(kernel) = run.rung(keeping.rung(&table, &plan))? else { continue };
        let mut note = String::new();
        let verify = |school: &mut School| {
            let (values, updates): (Vec<f32>, Vec<u64>) =
                gpu.download(&school.values)?.chunks(2).map(|pair| (pair[0], u64::from(pair[1].to_bits()))).unzip();
            let (lengths, kept) = (gpu.download(&school.lengths)?, updates.iter().sum::<u64>());
            let steps: u64 = lengths.iter().map(|&length| length as u64).sum();
            note = format!("{} kept {kept} of {steps} updates", kernel.rung().name());
            // Every reward is negative, so a value falls from 0 with its first update, and never below the truth.
            let is_possible = |at: usize| {
                if updates[at] == 0 {
                    values[at] == 0.0
                } else {
                    values[at] < 0.0 && f64::from(values[at]) >= optimal[at] * (1.0 + 1e-5)
                }
            };
            let greedy = table.score(|state| choice::best(&values[4 * state..][..4]), 1, 0);
            if let Some(at) = (0..values.len()).find(|&at| !is_possible(at)) {
                Err(Error::failure(format!(
                    "value {at} is {} after {} updates, and the truth is {}",
                    values[at], updates[at], optimal[at]
                )))
            } else if lengths.contains(&0) || kept > steps || (keeping == Keeping::CompareAndSwap && kept != steps) {
                Err(Error::failure(format!(
                    "{note}, in {} episodes",
                    lengths.iter().filter(|&&length| length > 0).count()
                )))
            } else if episodes >= ENOUGH_EPISODES
                && greedy != optimal[4 * table.finite.start..][..4].iter().copied().fold(f64::MIN, f64::max)
            {
                Err(Error::failure(format!("the table's best actions score {greedy}, which is not the best path")))
            } else if agents == 1 {
                Expected::exact(reference::lives(&table, &plan).remove(0).values).check(
                    "the table",
                    &[values.len()],
                    &values,
                )
            } else {
                Ok(0.0)
            }
        };
        let mut school = School::new(gpu, &table, &plan, keeping)?;
        run.check_and_time_by(&mut school, |school| school.reset(gpu), |school| school.run(gpu, &kernel), verify)?;
        if !note.is_empty() {
            run.note(note);
        }
    }
    Ok(())
}
