//! Names the line behind an estimate's bound, and what to try there.

use emulator::{Bound, Card};

use super::costs::Cost;
use super::estimate::Times;
use super::figures::count;
use super::waste::Waste;

/// From this ratio of the slowest block's time to the mean, uneven work is named.
const UNEVEN: f64 = 2.0;

/// A sentence or two, and the waste that it speaks of, if any.
pub(super) struct Advice<'a> {
    pub text: String,
    pub waste: Option<(Waste, &'a Cost)>,
}

pub(super) fn advice<'a>(times: &Times, costs: &'a [Cost]) -> Option<Advice<'a>> {
    let bound = times.bound(|bound| bound != Bound::Launch);
    let Advice { text, waste } = on(bound, times, costs)?;
    let lead = match (times.bound(|_| true), times.launches) {
        (Bound::Launch, 1) => {
            format!("It does so little that the launch takes longer. After that comes {}. ", bound.name())
        }
        (Bound::Launch, launches) => format!(
            "Starting its {launches} launches takes longer than they run: join them, or replay them as a graph. After that comes {}. ",
            bound.name()
        ),
        (_, launches) if times.has_several_passes() => {
            format!("The work is spread over {launches} launches, and fusing them may save trips through memory. ")
        }
        _ => String::new(),
    };
    Some(Advice { text: lead + &text, waste })
}

fn on<'a>(bound: Bound, times: &Times, costs: &'a [Cost]) -> Option<Advice<'a>> {
    use Bound::*;
    let measure = if matches!(bound, Blocks | LastWave) { Latency } else { bound };
    let cost = costs.iter().max_by_key(|cost| cost.demand[measure as usize])?;
    let (counts, place) = (cost.line.counts, format!("{}:{}", cost.line.file, cost.line.line));
    let wastes: &[Waste] = match bound {
        Dram | L2 | L1 => &[Waste::Sectors],
        Shared => &[Waste::Wavefronts],
        Constant => &[Waste::ConstantAddresses],
        Issue | Fp32 | Integer | Fp64 | Special => &[Waste::IdleLanes],
        _ => &[],
    };
    if let Some(&waste) = wastes.iter().find(|waste| waste.is_most_of(&cost.line) && counts.global_atomics == 0) {
        return Some(Advice { text: waste.blame(cost), waste: Some((waste, cost)) });
    }

    let card: &Card = times.card.parse().ok()?;
    let ([warps, blocks], most_warps, sms) = (times.shape, card.threads_per_sm / 32, card.multiprocessors);
    let occupancy = match warps * 2.0 <= f64::from(most_warps) {
        true if blocks < 4.0 * f64::from(sms) => format!(
            " An SM has only {warps} of its {most_warps} warps, since the grid has {blocks} blocks for {sms} SMs: give more threads a share."
        ),
        true => format!(
            " Occupancy is low too: an SM holds {warps} of its {most_warps} warps, as the block's size, shared memory or registers allow."
        ),
        false => String::new(),
    };
    let uneven = match times.imbalance {
        ratio @ UNEVEN.. => format!(
            "The work is uneven: the slowest block runs {ratio:.1} times as long as the mean, and the rest wait for it. Share the work out in equal pieces. "
        ),
        _ => String::new(),
    };
    let waste = [Waste::Sectors, Waste::IdleLanes].into_iter().find(|waste| waste.is_most_of(&cost.line));
    if let Some(waste) = waste.filter(|_| bound == Latency && counts.global_atomics == 0) {
        let text = format!("{uneven}{} Warps wait longest there too.{occupancy}", waste.blame(cost));
        return Some(Advice { text, waste: Some((waste, cost)) });
    }
    let text = match bound {
        Dram => format!(
            "It runs at DRAM's speed, and {place} moves the most. Only moving fewer bytes helps: read nothing twice, fuse it with its neighbours, or use a narrower type."
        ),
        L2 | Atomics if counts.global_atomics > 0 => format!(
            "Contention: the atomics of {place} take turns at a few addresses. Add up in registers, across the warp or in shared memory first, and issue far fewer."
        ),
        L2 | L1 | Atomics => format!(
            "The caches serve too many requests, most for {place}. Use each value more often once it is fetched, from registers or a tile in shared memory, and load 16 bytes at a time."
        ),
        Shared if counts.shared_atomics > 0 => format!(
            "The shared atomics of {place} take turns. Give each warp or lane its own copy, or add up in registers first."
        ),
        Shared | Constant => format!(
            "Shared memory and shuffles serve too many requests, most for {place}. Give a thread several outputs, so that it uses each value more often from registers, and load 16 bytes at a time."
        ),
        Issue | Integer => format!(
            "It runs too many instructions, most for {place}. Give a thread more elements for each index that it works out, move them 16 bytes at a time, and make sizes constants."
        ),
        Fp32 => {
            format!("The FP32 lanes are full, mostly with {place}. Only less arithmetic, or tensor cores, can help.")
        }
        Fp64 => format!(
            "The FP64 lanes are full, mostly with {place}. Look for a `double` that need not be one, such as `0.5` for `0.5f`."
        ),
        Special => format!(
            "The special function units are full, mostly with {place}. Divide, convert and take roots and exponentials less often, or once outside the loop."
        ),
        Tensor => {
            format!("The tensor cores are full, mostly with {place}. Only a narrower type or fewer products can help.")
        }
        Latency if counts.global_atomics > 0 => format!(
            "{uneven}Warps wait for the loads and the atomics of {place}, and atomics on one address take turns. Give a thread several terms, add them up in registers or across the warp, and issue far fewer.{occupancy}"
        ),
        Latency if counts.global.requests > 0 => format!(
            "{uneven}Warps wait for the loads of {place}, with too few bytes in flight to hide the latency. Have each thread start several loads, or wider ones, before it uses any, and keep what is used twice in registers or a shared tile.{occupancy}"
        ),
        Latency => format!(
            "Warps go through a long chain of steps and barriers that each wait for the last, most at {place}. Give a thread more work between barriers, and independent work to overlap.{occupancy}"
        ),
        Blocks => format!(
            "Starting its {} blocks takes longer than their work. Make them larger, or give each thread several elements.{occupancy}",
            count(blocks as u64)
        ),
        LastWave | Launch => format!(
            "{uneven}Most SMs stand idle while the last of its {} blocks finish, which spend longest at {place}. Cut the work into more and equal pieces, enough for all {sms} SMs several times over.",
            count(blocks as u64)
        ),
    };
    Some(Advice { text, waste: None })
}
