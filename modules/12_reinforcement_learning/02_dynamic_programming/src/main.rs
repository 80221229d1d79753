//! Dynamic programming: the best policy of a known Markov decision process, by sweeps of a sparse matrix.

mod process;
mod solver;
mod train;

use std::path::Path;
use std::process::ExitCode;

use cuda_kernels::Gpu;
use lesson::{Error, Expected, Float, Operation, Result, Run, Work, grid, launch, parallel, rung};
use process::Process;
use reinforcement::Finite;
use solver::{Ell, Method, Solution, Solver};

const TOLERANCE: f32 = 1e-6;
const TOO_FEW_SWEEPS: usize = 3;

lesson::data_kinds!(
    /// Other than a slippery lake of N × N cells. The gambler's goal is N.
    Problem { Gambler = "gambler", Gridworld = "gridworld", Cliff = "cliff", Hurried = "too few sweeps" }
);

#[derive(clap::Subcommand)]
enum Command {
    /// Solve a gridworld, the gambler's problem or a maze of your own, and print the policy
    #[command(visible_alias = "solve")]
    Train(train::Train),
}

fn main() -> ExitCode {
    fn side_of(path: &Path) -> Result<Vec<usize>> {
        Finite::read(path, false).map(|maze| vec![maze.states.isqrt()])
    }
    let declare = |name, body: fn(&mut Run, [usize; 1]) -> Result<()>| {
        let operation = Operation::new("N", body).named(name).sparse_input("maze", "N", side_of);
        operation.workspace(|[n]| Process::bytes(n * n)).edges([([2], Problem::Gambler), ([5], Problem::Gridworld)])
    };
    let sweep = declare("sweep", sweep)
        .on_gpu([[4096]])
        .on_emulator([[64]])
        .edges([[2], [33]])
        .edges([([257], Problem::Gambler)]);
    let solve = declare("solve", |run, size| {
        find(run, size, &[Method::HostDecides, Method::ValueIteration, Method::PolicyIteration])
    });
    let solve = solve.on_gpu([[128], [1024]]).on_emulator([[8]]).edges([[17]]).edges([
        ([100], Problem::Gambler),
        ([12], Problem::Cliff),
        ([4], Problem::Hurried),
    ]);
    let evaluate = declare("evaluate", |run, size| find(run, size, &[Method::PolicyEvaluation]))
        .on_gpu([[1024]])
        .on_emulator([[8]])
        .edges([([41], Problem::Gambler)]);
    application::main(
        "dynamic_programming",
        || lesson::run!(sweep, solve, evaluate),
        |Command::Train(train)| train.run(),
    )
}

fn process_of(run: &Run, n: usize) -> Result<Process> {
    let finite = match (run.file("maze"), run.kind()?) {
        (Some(path), _) => Some(Finite::read(path, false)?),
        (_, Some(Problem::Gambler)) => return Ok(Process::gambler(n, 0.4)),
        (_, Some(Problem::Hurried) | None) => None,
        (_, Some(_)) => Finite::named(run.data())?,
    };
    Ok(Process::of(&finite.map_or_else(|| Finite::large_lake(n, run.random("holes")), Ok)?))
}

fn sweep(run: &mut Run, [n]: [usize; 1]) -> Result<()> {
    let (process, stream) = (process_of(run, n)?, run.stream());
    let (states, before) = (process.states(), run.input::<f32>("values", [process.states()])?);
    let expected = process.sweep(&parallel::map(states, |state| before[state].into()), false);
    // The values lie within ±1, and a row's chances add up to 1 at most.
    let mut swept =
        run.output::<f32>("swept", [states], Expected::close(expected, 2.0 * f32::ROUNDOFF, 6.0 * f32::ROUNDOFF))?;
    let (gpu, values, config) =
        (&Gpu::on_stream(&stream)?, stream.clone_htod(&before)?, grid::thread_for_each(states)?);
    // What any layout must move: the entries, the rewards, and the values in and out.
    run.work(Work::bytes(8 * process.next.len() + 4 * process.rewards.len() + 8 * states));

    if let Some(kernel) = run.rung(rung!("1_csr.cu"))? {
        let [first_row, first_entry, next] =
            [&process.first_row, &process.first_entry, &process.next].map(|words| gpu.upload(words, [words.len()]));
        let [rewards, chances] = [&process.rewards, &process.chances].map(|floats| gpu.upload(floats, [floats.len()]));
        let (first_row, first_entry, next, rewards, chances) = (first_row?, first_entry?, next?, rewards?, chances?);
        let [rows, entries, rewards, next, chances] =
            [first_row.address(), first_entry.address(), rewards.address(), next.address(), chances.address()];
        // SAFETY: the arguments match the kernel's, and the matrix's indices are within its arrays.
        run.check_and_time(&mut swept, |swept| unsafe {
            launch!(
                gpu,
                kernel,
                config,
                rows,
                entries,
                rewards,
                next,
                chances,
                states as i32,
                process.discount,
                values,
                *swept
            )
        })?;
    }
    let ell = Ell::new(gpu, &process)?;
    if let Some(kernel) = run.rung(ell.compiles(rung!("2_ell.cu")))? {
        // SAFETY: as above.
        run.check_and_time(&mut swept, |swept| unsafe {
            launch!(gpu, kernel, config, ell.argument(), values, *swept)
        })?;
    }
    run.copy_baseline()
}

fn find(run: &mut Run, [n]: [usize; 1], methods: &[Method]) -> Result<()> {
    let (process, is_random) = (process_of(run, n)?, methods == [Method::PolicyEvaluation]);
    let (exact, sweeps) = process.solve(is_random, f64::from(TOLERANCE) / 10.0);
    // What a sweep leaves undone or rounds away can add up over as many steps as an episode looks ahead.
    let horizon = (sweeps as f64).min(1.0 / (1.0 - f64::from(process.discount)));
    let allowed = horizon
        * (2.0 * f64::from(TOLERANCE)
            + 8.0 * f32::ROUNDOFF * exact.iter().fold(0.0, |most: f64, value| most.max(value.abs())));
    let gpu = &Gpu::on_stream(&run.stream())?.fetching_compiler();
    let kind = run.kind()?;
    let (most_sweeps, tolerance) = match kind {
        Some(Problem::Hurried) => (TOO_FEW_SWEEPS, TOLERANCE),
        // Its values are whole numbers, and stop changing altogether.
        Some(Problem::Cliff) => (1000 + 300 * sweeps, 0.0),
        _ => (1000 + 300 * sweeps, TOLERANCE),
    };
    let (ell, mut solver) = (Ell::new(gpu, &process)?, Solver::new(gpu, process.states(), most_sweeps, tolerance)?);
    let verify = |Solution { values, policy, changes, has_converged }: Solution| {
        if kind == Some(Problem::Hurried) {
            let gave_up = !has_converged && changes.iter().filter(|&&change| change > 0.0).count() == TOO_FEW_SWEEPS;
            return gave_up.then_some(0.0).ok_or(Error::failure("it did not use all its sweeps, and then give up"));
        }
        let is_best = |&state: &usize| match process.rows(state).nth(policy[state] as usize) {
            Some(row) => !is_random && process.worth(row, &exact) >= exact[state] - 2.0 * allowed,
            None => policy[state] == -1 && (is_random || process.rows(state).is_empty()),
        };
        if !has_converged {
            return Err(Error::failure("the values did not converge"));
        }
        let error = Expected::close(exact.clone(), 0.0, allowed).check("the values", &[values.len()], &values)?;
        match (0..values.len()).find(|state| !is_best(state)) {
            Some(state) => {
                Err(Error::failure(format!("the policy's action {} in state {state} is not a best one", policy[state])))
            }
            None => Ok(error),
        }
    };
    for &method in methods {
        let Some(kernel) = run.rung(ell.compiles(method.rung()))? else { continue };
        run.check_and_time_by(
            &mut solver,
            |solver| solver.reset(gpu),
            |solver| solver.solve(gpu, &ell, method, &kernel),
            |solver| verify(solver.download(gpu)?),
        )?;
        run.note(format!("{} took {} sweeps", method.rung().name(), solver.download(gpu)?.changes.len()));
    }
    Ok(())
}
