//! One job in many processes, called ranks: they find each other, and sum their gradients.
//!
//! The same program runs alone, with `--ranks N`, or under `mpirun`, `srun` or `torchrun`. It needs no MPI. The
//! `data_parallel` lesson explains how it works.
//!
//! ```no_run
//! # fn train(options: &ranks::Options, common: &application::Common) -> lesson::Result<()> {
//! let world = ranks::join(options)?; // first of all
//! let device = common.open_for_rank(world.local_rank())?;
//! let mut all_reduce = ranks::AllReduce::new(&world, &device)?;
//!
//! let gpu = &device.gpu;
//! let mut gradient = gpu.zeros::<f32>([2, 1000])?;
//! for layer in [1, 0] {
//!     // Queue this layer's backward pass, and then:
//!     all_reduce.start(gpu, gradient.view_mut().select(0, layer)?)?;
//! }
//! all_reduce.finish(gpu)?;
//! // Queue the optimizer's step. Every rank has the same sums, bit for bit.
//! # let loss = 0.0;
//! let [loss, stops] = world.sum([loss, f64::from(application::interrupt::is_asked())])?;
//! # Ok(()) }
//! ```
//!
//! Every rank must make the same calls in the same order. If one dies, falls silent, or leaves while the others still
//! need it, each of them says so and exits with status 1. That cannot be an `Err`: a rank may be waiting for its GPU,
//! which waits for the dead one.

mod all_reduce;
mod launcher;
mod nccl;
mod rendezvous;
#[doc(hidden)]
pub mod ring;
mod spawn;
mod tree;
mod wire;

use std::rc::Rc;

use lesson::{Error, Result};

pub use all_reduce::AllReduce;
use launcher::Place;
use rendezvous::RingLinks;
use tree::Tree;

/// The options of a command that runs on many ranks.
#[derive(clap::Args, Clone, Debug)]
#[command(next_help_heading = "Many ranks (or start it with mpirun, srun or torchrun)", about = None, long_about = None)]
pub struct Options {
    /// Run as N processes on this machine, which take its GPUs in turn
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=256))]
    ranks: Option<u16>,
    /// How gradients are summed; without it, by NCCL if every rank has that and a GPU
    #[arg(long, value_name = "ring|nccl", hide_possible_values = true)]
    all_reduce: Option<Method>,
    /// Where rank 0 listens, if the launcher does not say (also MASTER_ADDR and MASTER_PORT)
    #[arg(long, value_name = "HOST:PORT")]
    rendezvous: Option<String>,
    /// How long a rank may be late or silent before the job ends
    #[arg(long, value_name = "SECONDS", default_value_t = 60, value_parser = clap::value_parser!(u32).range(3..))]
    patience: u32,
}

/// How arrays are summed over the ranks.
#[derive(clap::ValueEnum, Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    /// Our own ring over TCP, which runs anywhere.
    Ring,
    /// NVIDIA's library.
    Nccl,
}

impl std::fmt::Display for Method {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str(if *self == Self::Ring { "ring" } else { "nccl" })
    }
}

/// This process among the job's others. Dropping it and its [`AllReduce`] leaves the job in good order.
pub struct World {
    place: Place,
    method: Option<Method>,
    is_on_loopback: bool,
    tree: Rc<Tree>,
    /// The first [`AllReduce`] takes them.
    ring: std::cell::Cell<Option<RingLinks>>,
}

/// Finds this process's place, and waits for the other ranks. With no launcher and no `--ranks`, it is a world of one.
///
/// With `--ranks N`, the process that the user started never returns from here. It starts N copies of itself, passes
/// on Ctrl-C, and exits as they do. So call this before printing, reading stdin or opening the device.
pub fn join(options: &Options) -> Result<World> {
    let variable = |name: &str| std::env::var(name).ok().filter(|value| !value.is_empty());
    let place = Place::find(&variable)?;
    match options.ranks.map(usize::from) {
        Some(ranks) if ranks > 1 && place.size == 1 => match spawn::run_copies(ranks)? {},
        Some(ranks) if ranks != place.size => {
            let (launcher, size) = (place.launcher.name, place.size);
            return Err(Error::input(format!("--ranks is {ranks}, but {launcher} started {size}; leave --ranks out")));
        }
        _ => {}
    }
    let (mut links, mut ring, mut is_on_loopback) = (Vec::new(), None, true);
    if place.size > 1 {
        let meeting = place.meeting(options.rendezvous.as_deref(), &variable)?;
        let met = rendezvous::meet(&place, &meeting, options.patience)
            .map_err(|error| error.about(format!("rank {} of {}", place.rank, place.size)))?;
        (links, ring, is_on_loopback) = (met.tree, Some(met.ring), meeting.is_on_loopback());
    }
    let tree = Rc::new(Tree::watching(place.rank, links, options.patience)?);
    Ok(World { place, method: options.all_reduce, is_on_loopback, tree, ring: ring.into() })
}

impl World {
    /// This process's number, from 0. By custom rank 0 alone prints and saves.
    pub fn rank(&self) -> usize {
        self.place.rank
    }

    /// Its number among the ranks on this machine, which chooses its GPU.
    pub fn local_rank(&self) -> usize {
        self.place.local_rank
    }

    /// How many ranks there are.
    pub fn size(&self) -> usize {
        self.place.size
    }

    /// Sums a few numbers on the host, such as a loss or a wish to stop. Every rank gets the same bits. No rank
    /// returns before all have called it, so `sum([])` is a barrier.
    pub fn sum<const N: usize>(&self, mut numbers: [f64; N]) -> Result<[f64; N]> {
        self.tree.sum(&mut numbers)?;
        Ok(numbers)
    }

    /// Fails unless every rank gives the same bytes: settings, say, or a file's contents. `what` names them.
    pub fn agree(&self, what: &str, bytes: &[u8]) -> Result<()> {
        let prints = self.tree.gather(self.size(), bytes)?;
        match prints.iter().position(|print| *print != prints[0]) {
            Some(rank) => Err(Error::input(format!("ranks 0 and {rank} differ in {what}"))),
            None => Ok(()),
        }
    }

    /// Lets `work`, such as saving a checkpoint, run to its end even if another rank dies meanwhile. It must not wait
    /// for the others, nor for a sum that is under way.
    pub fn undisturbed<T>(&self, work: impl FnOnce() -> T) -> T {
        self.tree.undisturbed(work)
    }
}
