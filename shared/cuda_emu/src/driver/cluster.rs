//! Which clusters a kernel may have, and how many of them fit on the device.

use super::function::Function;
use super::launch::{Shape, size_text};
use super::manner::{Config, Manner};
use super::occupancy::Needs;
use super::{Handle, In, Out, Result, Status, driver, multiprocessors};

/// The SMs of each group of an H200, as its answers imply them. A cluster lies within a group, on an SM for each block.
const GROUPS: [u32; 12] = [18, 18, 16, 16, 16, 16, 16, 8, 2, 2, 2, 2];
const BLOCKS_PER_SM: u32 = 8;

/// The most blocks that a cluster of this kernel can have.
fn most_blocks(function: &Function) -> u32 {
    let of_card = match (function.card.is_hopper(), function.allows_large_clusters) {
        (false, _) => 1,
        (true, false) => 8,
        (true, true) => 16,
    };
    function.kernel.info().max_cluster_blocks.map_or(of_card, |declared| declared.min(of_card))
}

/// The shape of a launch's clusters, from the launch or else from the kernel.
pub(super) fn shape_of(function: &Function, grid: [u32; 3], asked: Option<[u32; 3]>) -> Result<Option<[u32; 3]>> {
    let refuse = |why: String| {
        let name = emulator::demangle(&function.kernel.info().name);
        Err(Status::INVALID_CLUSTER_SIZE.because(format!("`{name}` {why}")))
    };
    let required = Some(function.required_cluster).filter(|&sides| sides != [0; 3]);
    let Some(cluster) = asked.or(required) else {
        let is_needed = function.kernel.info().needs_cluster;
        return if is_needed { refuse("must be launched with a cluster's size".into()) } else { Ok(None) };
    };
    let (blocks, most) = (cluster.into_iter().fold(1, u32::saturating_mul), most_blocks(function));
    let has = || format!("has clusters of {}", size_text(cluster));
    if let Some(required) = required.filter(|&required| required != cluster) {
        refuse(format!("{}, and requires {}", has(), size_text(required)))
    } else if blocks > 1 && !function.card.is_hopper() {
        refuse(format!("{}, which need compute capability 9.0: run as `--card h100`", has()))
    } else if !(1..=most).contains(&blocks) {
        let way_out =
            if most == 8 { "; the function attribute NON_PORTABLE_CLUSTER_SIZE_ALLOWED allows 16" } else { "" };
        refuse(format!("{}, and they can have from 1 to {most} blocks{way_out}", has()))
    } else if (0..3).any(|axis| !grid[axis].is_multiple_of(cluster[axis])) {
        refuse(format!("{}, which do not divide its grid of {}", has(), size_text(grid)))
    } else {
        Ok(function.card.is_hopper().then_some(cluster))
    }
}

/// How many clusters of so many blocks run at once. Another number of SMs than the card's has its share, or else one.
fn active_clusters(function: &Function, shape: Shape, blocks: u32) -> Result<u32> {
    let threads = shape.block.into_iter().fold(1, u32::saturating_mul);
    require!(threads > 0, INVALID_VALUE, "a block of {} is empty", size_text(shape.block));
    let per_sm = Needs::of(function).blocks_per_sm(threads, shape.dynamic_shared as usize).min(BLOCKS_PER_SM);
    let on_card: u32 = GROUPS.iter().filter(|&&sms| sms >= blocks).map(|sms| sms * per_sm / blocks).sum();
    Ok((on_card * multiprocessors()? / GROUPS.iter().sum::<u32>()).max(per_sm.min(1)))
}

pub(crate) fn count_active(count: Out<u32>, function: Handle, shape: Shape, manner: Manner) -> Result {
    let driver = driver()?;
    let function = driver.functions.find(function)?;
    let cluster = shape_of(function, shape.grid, manner.cluster)?;
    let cluster = cluster.ok_or_else(|| Status::INVALID_CLUSTER_SIZE.because("no cluster's size was given"))?;
    count.set(active_clusters(function, shape, cluster.into_iter().product())?)
}

pub(crate) fn find_largest(blocks: Out<u32>, function: Handle, shape: Shape) -> Result {
    let driver = driver()?;
    let function = driver.functions.find(function)?;
    let required = function.required_cluster.into_iter().fold(1, u32::saturating_mul);
    let largest = if required > 0 { required } else { most_blocks(function) };
    blocks.set(if active_clusters(function, shape, largest)? > 0 { largest } else { 0 })
}

entry_points!(
    fn cuOccupancyMaxActiveClusters(count: Out<u32>, function: Handle, config: In<Config>) -> Result {
        let config = config.get()?;
        count_active(count, function, config.shape, config.attributes.read()?)
    }

    fn cuOccupancyMaxPotentialClusterSize(blocks: Out<u32>, function: Handle, config: In<Config>) -> Result {
        find_largest(blocks, function, config.get()?.shape)
    }
);
