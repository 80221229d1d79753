//! What a launcher tells each process through its environment: its rank, the job's size, and where to meet.

use lesson::{Error, Result};

/// Reads an environment variable.
pub type Variable<'a> = &'a dyn Fn(&str) -> Option<String>;

/// The variables that a launcher sets.
#[derive(Debug, PartialEq)]
pub struct Launcher {
    pub name: &'static str,
    pub rank: &'static str,
    pub size: &'static str,
    local_rank: &'static str,
    /// How many ranks are on this machine.
    local_size: &'static str,
    /// Together these tell one job from another on the same machine.
    pub job: &'static [&'static str],
}

pub const OWN: Launcher = Launcher {
    name: "--ranks",
    rank: "CUDA_KERNELS_RANK",
    size: "CUDA_KERNELS_RANKS",
    local_rank: "CUDA_KERNELS_RANK",
    local_size: "CUDA_KERNELS_RANKS",
    job: &["CUDA_KERNELS_JOB"],
};
const TORCHRUN: Launcher = Launcher {
    name: "torchrun",
    rank: "RANK",
    size: "WORLD_SIZE",
    local_rank: "LOCAL_RANK",
    local_size: "LOCAL_WORLD_SIZE",
    job: &["MASTER_PORT", "TORCHELASTIC_RUN_ID", "TORCHELASTIC_RESTART_COUNT"],
};
const OPEN_MPI: Launcher = Launcher {
    name: "mpirun",
    rank: "OMPI_COMM_WORLD_RANK",
    size: "OMPI_COMM_WORLD_SIZE",
    local_rank: "OMPI_COMM_WORLD_LOCAL_RANK",
    local_size: "OMPI_COMM_WORLD_LOCAL_SIZE",
    job: &["PMIX_NAMESPACE", "OMPI_MCA_ess_base_jobid", "OMPI_MCA_orte_hnp_uri"],
};
/// The launcher of MPICH, Intel MPI and MVAPICH.
const HYDRA: Launcher = Launcher {
    name: "mpiexec",
    rank: "PMI_RANK",
    size: "PMI_SIZE",
    local_rank: "MPI_LOCALRANKID",
    local_size: "MPI_LOCALNRANKS",
    job: &[],
};
/// A batch script has SLURM_PROCID and SLURM_NTASKS too, though it is one process. Only `srun` makes a step.
const SRUN: Launcher = Launcher {
    name: "srun",
    rank: "SLURM_PROCID",
    size: "SLURM_STEP_NUM_TASKS",
    local_rank: "SLURM_LOCALID",
    local_size: "SLURM_STEP_TASKS_PER_NODE",
    job: &["SLURM_JOB_ID", "SLURM_STEP_ID"],
};
/// Launchers nest, as in `srun torchrun`, and the variables of all are inherited. So the innermost come first.
const LAUNCHERS: [&Launcher; 5] = [&OWN, &TORCHRUN, &OPEN_MPI, &HYDRA, &SRUN];

/// Far beyond any cluster. It keeps a mistyped size from sizing a table.
const MOST_RANKS: usize = 1 << 20;

/// One process's place in its job.
#[derive(Debug, PartialEq)]
pub struct Place {
    pub launcher: &'static Launcher,
    pub rank: usize,
    pub local_rank: usize,
    pub size: usize,
}

/// Where rank 0 waits for the others.
#[derive(Debug, PartialEq)]
pub enum Meeting {
    /// A Unix socket of this name. It needs no free port, and no other machine can reach it.
    Local(String),
    /// A host and a TCP port.
    At(String, u16),
}

impl Meeting {
    /// Whether the job stays off the network.
    pub fn is_on_loopback(&self) -> bool {
        match self {
            Self::Local(_) => true,
            Self::At(host, _) => host == "localhost" || host.parse().is_ok_and(|ip: std::net::IpAddr| ip.is_loopback()),
        }
    }
}

impl Place {
    pub fn find(variable: Variable) -> Result<Self> {
        let has = |name| variable(name).is_some();
        // `srun --mpi=pmi2` sets Hydra's rank and size too, but not its local rank.
        let is_really_srun = |launcher: &Launcher| launcher == &HYDRA && !has(HYDRA.local_rank) && has(SRUN.size);
        let mut present = LAUNCHERS.into_iter().filter(|launcher| has(launcher.rank) && has(launcher.size));
        let Some(launcher) = present.find(|launcher| !is_really_srun(launcher)) else {
            return Ok(Self { launcher: &OWN, rank: 0, local_rank: 0, size: 1 });
        };
        let number = |name, range: std::ops::Range<usize>| {
            let (text, first, last) = (variable(name).unwrap_or_default(), range.start, range.end - 1);
            let wrong = || Error::input(format!("{name} is {text:?}, and must be a number from {first} to {last}"));
            text.trim().parse().ok().filter(|number| range.contains(number)).ok_or_else(wrong)
        };
        let size = number(launcher.size, 1..MOST_RANKS + 1)?;
        let rank = number(launcher.rank, 0..size)?;
        let local_rank = if has(launcher.local_rank) { number(launcher.local_rank, 0..size)? } else { rank };
        Ok(Self { launcher, rank, local_rank, size })
    }

    /// `option` is the value of `--rendezvous`.
    pub fn meeting(&self, option: Option<&str>, variable: Variable) -> Result<Meeting> {
        let port = |text: &str| text.parse().ok().filter(|&port: &u16| port > 0);
        if let Some(option) = option {
            let parts = option.rsplit_once(':').and_then(|(host, text)| Some((host, port(text)?)));
            let (host, port) = parts.ok_or_else(|| Error::input(format!("--rendezvous {option} is not HOST:PORT")))?;
            return Ok(Meeting::At(host.trim_matches(['[', ']']).into(), port));
        }

        let is_srun = self.launcher == &SRUN;
        let first_node = variable("SLURM_STEP_NODELIST").filter(|_| is_srun).map(|list| first_host(&list));
        let host = variable("MASTER_ADDR").or(first_node);
        let local_size = variable(self.launcher.local_size);
        let is_one_machine = local_size.map_or(host.is_none(), |local_size| local_size == self.size.to_string());
        if is_one_machine {
            let mut job: Vec<String> = self.launcher.job.iter().filter_map(|name| variable(name)).collect();
            if job.is_empty() {
                job.push(std::os::unix::process::parent_id().to_string());
            }
            return Ok(Meeting::Local(format!("{} {}", self.launcher.name, job.join(" "))));
        }

        let advice = "the ranks are on several machines: give --rendezvous HOST:PORT, with rank 0's host";
        let host = host.ok_or_else(|| Error::input(advice))?;
        let number = |name| variable(name).and_then(|text| text.parse::<u64>().ok()).unwrap_or(0) % 10_000;
        let port = match variable("MASTER_PORT") {
            // torchrun listens there itself.
            Some(text) => port(&text)
                .and_then(|port| port.checked_add(variable("TORCHELASTIC_RUN_ID").is_some().into()))
                .ok_or_else(|| Error::input(format!("MASTER_PORT is {text:?}, which is no port that can be used")))?,
            // Jobs that share a node get different ports, below those that Linux hands out.
            None if is_srun => 20_000 + ((16 * number("SLURM_JOB_ID") + number("SLURM_STEP_ID")) % 10_000) as u16,
            None => 29_500,
        };
        Ok(Meeting::At(host, port))
    }
}

/// The first host of a list as Slurm writes it: `gpu[07-09,12],big1` starts with `gpu07`.
fn first_host(list: &str) -> String {
    let (mut host, mut is_in_brackets, mut is_past_first) = (String::new(), false, false);
    for character in list.chars() {
        match character {
            '[' | ']' => (is_in_brackets, is_past_first) = (character == '[', false),
            ',' | '-' if is_in_brackets => is_past_first = true,
            ',' => break,
            _ if is_past_first => {}
            _ => host.push(character),
        }
    }
    host
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The launcher, rank, local rank and size, and the meeting, for variables written as in a shell.
    fn read(variables: &str, option: Option<&str>) -> Result<String> {
        let variable = |name: &str| {
            variables.split(' ').find_map(|pair| pair.strip_prefix(name)?.strip_prefix('=')).map(str::to_owned)
        };
        let place = Place::find(&variable)?;
        let meeting = place.meeting(option, &variable)?;
        Ok(format!("{} {} {} {} {meeting:?}", place.launcher.name, place.rank, place.local_rank, place.size))
    }

    const STEP: &str = "SLURM_PROCID=5 SLURM_LOCALID=1 SLURM_STEP_NUM_TASKS=8 SLURM_JOB_ID=70 SLURM_STEP_ID=2";
    const TWO_NODES: &str = "SLURM_STEP_TASKS_PER_NODE=4(x2) SLURM_STEP_NODELIST=gpu-a[07-09,12],big1";
    const MPI: &str = "OMPI_COMM_WORLD_RANK=3 OMPI_COMM_WORLD_SIZE=4 OMPI_COMM_WORLD_LOCAL_RANK=1";
    const TORCH: &str = "RANK=9 WORLD_SIZE=16 LOCAL_RANK=1 MASTER_ADDR=head MASTER_PORT=400 TORCHELASTIC_RUN_ID=x";

    #[test]
    fn the_innermost_launcher_gives_the_place_and_the_meeting() {
        for (variables, expected) in [
            (format!("{STEP} SLURM_STEP_TASKS_PER_NODE=8"), r#"srun 5 1 8 Local("srun 70 2")"#),
            (format!("{STEP} {TWO_NODES}"), r#"srun 5 1 8 At("gpu-a07", 21122)"#),
            (format!("{STEP} {TWO_NODES} PMI_RANK=5 PMI_SIZE=8 MASTER_PORT=9"), r#"srun 5 1 8 At("gpu-a07", 9)"#),
            (format!("{STEP} {TWO_NODES} {TORCH} LOCAL_WORLD_SIZE=8"), r#"torchrun 9 1 16 At("head", 401)"#),
            (format!("{TORCH} LOCAL_WORLD_SIZE=16"), r#"torchrun 9 1 16 Local("torchrun 400 x")"#),
            ("RANK=1 WORLD_SIZE=2 MASTER_ADDR=head MASTER_PORT=400".into(), r#"torchrun 1 1 2 At("head", 400)"#),
            (
                format!("{STEP} {MPI} OMPI_COMM_WORLD_LOCAL_SIZE=4 PMIX_NAMESPACE=n"),
                r#"mpirun 3 1 4 Local("mpirun n")"#,
            ),
            (format!("{MPI} OMPI_COMM_WORLD_LOCAL_SIZE=2 MASTER_ADDR=head"), r#"mpirun 3 1 4 At("head", 29500)"#),
            (format!("{STEP} PMI_RANK=2 PMI_SIZE=3 MPI_LOCALRANKID=0 MPI_LOCALNRANKS=3"), "mpiexec 2 0 3 Local("),
            ("SLURM_PROCID=0 SLURM_NTASKS=8".into(), "--ranks 0 0 1 Local("),
        ] {
            let found = read(&variables, None).unwrap();
            assert!(found.starts_with(expected), "{variables}: {found}");
        }
        assert_eq!(read(TORCH, Some("[::1]:7")).unwrap(), r#"torchrun 9 1 16 At("::1", 7)"#);
    }

    #[test]
    fn what_cannot_be_is_named() {
        for (variables, option, cause) in [
            ("RANK=2 WORLD_SIZE=2", None, r#"RANK is "2", and must be a number from 0 to 1"#),
            ("RANK=0 WORLD_SIZE=0", None, r#"WORLD_SIZE is "0""#),
            ("RANK=0 WORLD_SIZE=2 MASTER_ADDR=head MASTER_PORT=70000", None, r#"MASTER_PORT is "70000""#),
            (&format!("{MPI} OMPI_COMM_WORLD_LOCAL_SIZE=2"), None, "give --rendezvous"),
            (MPI, Some("head"), "is not HOST:PORT"),
        ] {
            let error = read(variables, option).unwrap_err().to_string();
            assert!(error.contains(cause), "{error}");
        }
    }

    #[test]
    fn a_list_of_nodes_starts_with_its_first() {
        assert_eq!(["a-1", "a,b", "r[1-2]n[03,5]x,c"].map(first_host), ["a-1", "a", "r1n03x"]);
    }
}
