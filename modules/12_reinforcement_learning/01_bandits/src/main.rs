//! Many-armed bandits: four ways to explore, on thousands of testbeds at once.

mod testbeds;
mod train;

use std::process::ExitCode;

use cuda_kernels::Gpu;
use cudarc::driver::DevicePtr;
use lesson::{DataKind, Expected, Operation, Result, Run, Rung, Work, grid, launch, parallel, rung};
use testbeds::{Strategy, Testbeds};

const ONE_LAUNCH: Rung = rung!("2_one_launch.cu");

#[derive(clap::Subcommand)]
enum Command {
    /// Compare the strategies on Sutton and Barto's testbed
    Train(train::Train),
}

fn main() -> ExitCode {
    let each = |size: [usize; 3]| Strategy::ALL.iter().map(move |&strategy| (size, strategy));
    let operation = Operation::new("TxAxS", play)
        .input::<f32>("means", "TxA")
        .output::<u8>("arms", "SxT")
        .output::<f32>("rewards", "SxT")
        .output::<f32>("gamblers", "Tx2xA")
        .on_gpu(each([1 << 16, 10, 1000]))
        .on_emulator(each([64, 10, 100]))
        .edges([[1, 1, 1], [3, 32, 70]])
        .edges(each([257, 7, 33]));
    application::main("bandits", || lesson::run!(operation), |Command::Train(train)| train.run())
}

fn play(run: &mut Run, size @ [count, arms, steps]: [usize; 3]) -> Result<()> {
    let (strategy, stream) = (run.kind()?.unwrap_or(Strategy::EpsilonGreedy), run.stream());
    let (gpu, (_, setting)) = (&Gpu::on_stream(&stream)?, strategy.setting());
    let means = run.file("means").map(|_| run.input("means", [count, arms])).transpose()?;
    let testbeds = Testbeds::new(gpu, size, means, run.random("testbeds"))?;
    let lives = parallel::map(count, |testbed| testbeds.replay(testbed, strategy, setting));
    let (pulled, paid) = parallel::map(steps * count, |at| lives[at % count].0[at / count]).into_iter().unzip();
    let mut outputs = (
        run.output::<u8>("arms", [steps, count], Expected::exact(pulled))?,
        run.output::<f32>("rewards", [steps, count], Expected::exact(paid))?,
        run.output::<f32>(
            "gamblers",
            [count, 2, arms],
            Expected::exact(lives.iter().flat_map(|life| life.1.concat()).collect()),
        )?,
    );
    let config = grid::blocks(count.div_ceil(64), 64)?;
    run.work(Work::items(count * steps, "pulls", 5 * count * steps + 12 * count * arms));

    if let Some(kernel) = run.rung(testbeds.compiles(rung!("1_launch_per_step.cu").baseline(), strategy))? {
        run.check_and_time(&mut outputs, |(arms, rewards, gamblers)| {
            let all = testbeds.argument(setting, [arms.device_ptr(&stream).0, rewards.device_ptr(&stream).0]);
            stream.memset_zeros(gamblers)?;
            // SAFETY: the arguments match the kernel's, and the arrays have the testbeds' sizes.
            (0..steps as i32).try_for_each(|step| unsafe { launch!(gpu, kernel, config, all, *gamblers, step) })
        })?;
    }
    if let Some(kernel) = run.rung(testbeds.compiles(ONE_LAUNCH, strategy))? {
        run.check_and_time(&mut outputs, |(arms, rewards, gamblers)| {
            let all = testbeds.argument(setting, [arms.device_ptr(&stream).0, rewards.device_ptr(&stream).0]);
            // SAFETY: as above.
            unsafe { launch!(gpu, kernel, config, all, *gamblers) }
        })?;
    }
    Ok(())
}
