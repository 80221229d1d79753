//! `--ranks N`: a small launcher, for one machine.

use std::convert::Infallible;
use std::io::{self, Read, Write};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::time::{Duration, Instant};

use application::{interrupt, say};
use lesson::{Error, Result};

use crate::launcher::OWN;

/// Once one rank has failed, the others have this long to end by themselves, and perhaps to finish a checkpoint.
const GRACE: Duration = Duration::from_secs(30);
const INTERRUPTED: i32 = 130;

/// Runs this program `ranks` times over with the same arguments, and exits when they have.
pub fn run_copies(ranks: usize) -> Result<Infallible> {
    let input = stdin_if_named()?;
    // It fails only if the command is listening already, which serves as well.
    let _ = interrupt::catch("");
    let started: io::Result<Vec<_>> = (0..ranks).map(|rank| Ok((rank, start(rank, ranks, input.clone())?))).collect();
    let mut running = started.map_err(|cause| Error::failure(format!("cannot start {ranks} ranks: {cause}")))?;

    let (mut worst, mut failed_at, mut is_interrupted) = (0, None, false);
    while !running.is_empty() {
        std::thread::sleep(Duration::from_millis(10));
        if interrupt::is_asked() && !std::mem::replace(&mut is_interrupted, true) {
            running.iter().for_each(|(_, child)| signal(child, libc::SIGINT));
        }
        if failed_at.is_some_and(|moment: Instant| moment.elapsed() > GRACE) {
            running.iter().for_each(|(_, child)| signal(child, libc::SIGKILL));
        }
        running.retain_mut(|(rank, child)| {
            let Ok(Some(status)) = child.try_wait() else { return true };
            let is_as_asked = is_interrupted && status.signal() == Some(libc::SIGINT);
            if !status.success() && status.code() != Some(INTERRUPTED) && !is_as_asked {
                if status.code().is_none() {
                    say(&format!("error: rank {rank} of {ranks} was ended by {status}"));
                }
                failed_at.get_or_insert_with(Instant::now);
                // The rank with bad input has a higher status than those that only lost it.
                worst = worst.max(status.code().unwrap_or(1));
            }
            is_interrupted |= status.code() == Some(INTERRUPTED);
            false
        });
    }
    std::process::exit(if worst == 0 && is_interrupted { INTERRUPTED } else { worst })
}

/// A command reads stdin if it is given `-` for a file, and then every rank needs all of it.
fn stdin_if_named() -> Result<Arc<[u8]>> {
    let mut input = Vec::new();
    if std::env::args_os().any(|argument| argument == "-") {
        io::stdin().read_to_end(&mut input).map_err(|cause| Error::input(format!("cannot read stdin: {cause}")))?;
    }
    Ok(input.into())
}

fn start(rank: usize, ranks: usize, input: Arc<[u8]>) -> io::Result<Child> {
    let mut command = Command::new(std::env::current_exe()?);
    command.args(std::env::args_os().skip(1)).stdin(Stdio::piped());
    command.env(OWN.rank, rank.to_string()).env(OWN.size, ranks.to_string());
    // Containers that share a network may have the same process ids, but not the same namespace of them.
    let namespace = std::fs::read_link("/proc/self/ns/pid").unwrap_or_default();
    command.env(OWN.job[0], format!("{} {}", namespace.display(), std::process::id()));
    // A terminal sends Ctrl-C to a whole process group. In ours they would get it twice, which means "end at once".
    command.process_group(0);
    // SAFETY: `prctl` is one system call, which may be made between `fork` and `exec`. No rank outlives this process.
    unsafe { command.pre_exec(|| Ok(_ = libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL))) };
    let mut child = command.spawn()?;
    let stdin = child.stdin.take();
    std::thread::Builder::new().spawn(move || stdin.map(|mut stdin| stdin.write_all(&input)))?;
    Ok(child)
}

fn signal(child: &Child, signal: i32) {
    // SAFETY: it touches no memory. The child has not been waited for, so the id is still its own.
    unsafe { libc::kill(child.id() as i32, signal) };
}
