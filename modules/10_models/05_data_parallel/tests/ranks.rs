//! Real processes on the emulator, started as each launcher would start them. They talk only to each other.

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use lesson::testing::{self, Finished};
use serde_json::Value;

const BINARY: &str = env!("CARGO_BIN_EXE_data_parallel");
const TRAIN: &str = "train --steps 4 --batch 14 --width 8 --json";
const TRAIN_FOR_EVER: &str = "train --steps 1000000000 --batch 8 --width 8";

/// In these, `{r}` is the rank, `{n}` the size and `{job}` a name that no other job has.
const OPEN_MPI: &str = "OMPI_COMM_WORLD_RANK={r} OMPI_COMM_WORLD_SIZE={n} OMPI_COMM_WORLD_LOCAL_SIZE={n} \
                        PMIX_NAMESPACE={job}";
const SRUN: &str = "SLURM_PROCID={r} SLURM_STEP_NUM_TASKS={n} SLURM_STEP_TASKS_PER_NODE={n} SLURM_JOB_ID={job}";
const TORCHRUN: &str = "RANK={r} WORLD_SIZE={n} LOCAL_RANK={r} LOCAL_WORLD_SIZE={n} TORCHELASTIC_RUN_ID={job}";
/// It names no job, so its ranks meet by their parent. Only one test may use it.
const MPICH: &str = "PMI_RANK={r} PMI_SIZE={n} MPI_LOCALRANKID={r} MPI_LOCALNRANKS={n}";

fn command(arguments: &str) -> Command {
    let mut command = testing::command(BINARY);
    command.args(arguments.split(' ')).stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

/// Starts these ranks of a job of `size`, each with its own arguments.
fn launch<'a>(launcher: &str, size: usize, ranks: impl IntoIterator<Item = (usize, &'a str)>) -> Vec<Child> {
    static JOBS: AtomicUsize = AtomicUsize::new(0);
    let job = format!("test.{}.{}", std::process::id(), JOBS.fetch_add(1, Relaxed));
    let start = |(rank, arguments): (usize, &str)| {
        let variables = launcher.replace("{r}", &rank.to_string()).replace("{n}", &size.to_string());
        let variables = variables.replace("{job}", &job);
        command(arguments).envs(variables.split(' ').filter_map(|pair| pair.split_once('='))).spawn().unwrap()
    };
    ranks.into_iter().map(start).collect()
}

fn launch_all(launcher: &str, size: usize, arguments: &str) -> Vec<Child> {
    launch(launcher, size, (0..size).map(|rank| (rank, arguments)))
}

fn assert_ends(child: Child, status: i32, phrase: &str) -> String {
    let output = child.wait_with_output().unwrap();
    let stderr = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.code() == Some(status) && stderr.contains(phrase), "{}: {stderr}", output.status);
    String::from_utf8(output.stdout).unwrap()
}

/// Rank 0's, which must be the only one to print.
fn losses(job: Vec<Child>) -> Vec<f64> {
    let printed: String = job.into_iter().map(|child| assert_ends(child, 0, "")).collect();
    serde_json::from_value(serde_json::from_str::<Value>(&printed).unwrap()["losses"].take()).unwrap()
}

fn wait_for_a_step(first_rank: &mut Child) {
    let mut line = String::new();
    BufReader::new(first_rank.stdout.take().unwrap()).read_line(&mut line).unwrap();
    assert!(line.starts_with("step"), "{line}");
}

fn signal(child: &Child, signal: i32) {
    // SAFETY: the process is this test's own, and has not been waited for.
    assert_eq!(unsafe { libc::kill(child.id() as i32, signal) }, 0);
}

#[test]
fn every_launcher_gives_one_ranks_losses() {
    let alone = losses(vec![command(TRAIN).spawn().unwrap()]);
    assert!(alone.len() == 4 && alone[3] < alone[0], "{alone:?}");
    let own = |options: &str| vec![command(&format!("{TRAIN} {options}")).spawn().unwrap()];
    let jobs: [&dyn Fn() -> Vec<Child>; 6] = [
        &|| own("--ranks 4 --checks"),
        &|| own("--ranks 2 --no-overlap"),
        &|| launch_all(OPEN_MPI, 2, TRAIN),
        &|| launch_all(SRUN, 5, TRAIN),
        &|| launch_all(TORCHRUN, 3, TRAIN),
        &|| launch_all(MPICH, 2, TRAIN),
    ];
    for job in jobs {
        let shared = losses(job());
        assert!(shared.len() == 4 && alone.iter().zip(&shared).all(|(x, y)| (x - y).abs() < 1e-5), "{shared:?}");
    }
}

#[test]
fn the_ring_sums_fewer_floats_than_ranks_and_more_than_its_buffers_hold() {
    testing::run(BINARY, &["sum", "--ranks", "3", "--size", "1,2,1009"]).assert_prints(0, &["1009 floats: right"]);
    let long = testing::run(BINARY, &["sum", "--ranks", "2", "--size", "2097155", "--repeats", "1"]);
    long.assert_prints(0, &["2097155 floats: right"]);
}

#[test]
fn ranks_meet_at_a_port_and_ignore_a_caller_that_is_no_rank() {
    // No other test listens on this loopback address, so the port stays free.
    let address = TcpListener::bind("127.0.0.77:0").unwrap().local_addr().unwrap();
    let arguments = format!("{TRAIN} --rendezvous {address}");
    let mut job = launch(SRUN, 2, [(0, &*arguments)]);
    while TcpStream::connect(address).and_then(|mut stranger| stranger.write_all(b"GET / HTTP/1.0\r\n\r\n")).is_err() {
        assert!(job[0].try_wait().unwrap().is_none());
        std::thread::sleep(std::time::Duration::from_millis(20));
    }
    job.extend(launch(SRUN, 2, [(1, &*arguments)]));
    assert_eq!(losses(job).len(), 4);
}

#[test]
fn every_other_rank_names_one_that_dies() {
    for victim in [0, 3] {
        let mut job = launch_all(SRUN, 4, TRAIN_FOR_EVER);
        wait_for_a_step(&mut job[0]);
        let mut dead = job.remove(victim);
        dead.kill().and_then(|()| dead.wait()).unwrap();
        for survivor in job {
            assert_ends(survivor, 1, &format!("because rank {victim} has died"));
        }
    }
}

#[test]
fn a_rank_that_freezes_ends_the_job() {
    let mut job = launch_all(SRUN, 2, &format!("{TRAIN_FOR_EVER} --patience 5"));
    wait_for_a_step(&mut job[0]);
    signal(&job[1], libc::SIGSTOP);
    assert_ends(job.remove(0), 1, "rank 1 has been silent for 5 s");
    job[0].kill().and_then(|()| job[0].wait()).unwrap();
}

#[test]
fn a_rank_that_fails_alone_keeps_its_message_and_ends_the_rest() {
    let mut job = launch(SRUN, 3, [(0, TRAIN), (1, TRAIN), (2, &*format!("{TRAIN} --device none"))]);
    assert_ends(job.remove(2), 2, "--device");
    for other in job {
        assert_ends(other, 1, "rank 2 has left before the others");
    }
}

#[test]
fn a_job_that_cannot_start_says_why() {
    let impatient = format!("{TRAIN} --patience 3");
    let [first, second] = [0, 1].map(|rank| launch(SRUN, 2, [(rank, &*impatient)]).remove(0));
    assert_ends(first, 1, "rank 1 did not come within 3 s");
    assert_ends(second, 1, "cannot reach rank 0");

    for rank in launch(SRUN, 2, [(0, TRAIN), (1, &*format!("{TRAIN} --seed 1"))]) {
        assert_ends(rank, 2, "ranks 0 and 1 differ in their options");
    }
    assert_ends(launch(SRUN, 2, [(0, "train --ranks 3")]).remove(0), 2, "--ranks is 3, but srun started 2");
    assert_ends(command("train --ranks 3 --batch 2").spawn().unwrap(), 2, "cannot be shared among 3 ranks");
    Finished::of(&mut command("train --all-reduce nccl")).assert_error(3, &["NCCL runs only on a GPU"]);
}

#[test]
fn ctrl_c_stops_all_ranks_at_the_same_step() {
    let mut parent = command(&format!("{TRAIN_FOR_EVER} --ranks 3")).spawn().unwrap();
    let mut lines = BufReader::new(parent.stdout.take().unwrap()).lines().map(Result::unwrap);
    lines.next().unwrap();
    signal(&parent, libc::SIGINT);
    assert!(lines.last().unwrap().ends_with("every rank has the same weights"));
    assert_ends(parent, 130, "Stopping after this step");
}
