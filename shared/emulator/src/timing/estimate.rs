//! From what launches ask of the GPU to how long they take.

use super::machine::*;
use super::profile::{GridKind, Profile};
use super::{Bound, Demand};

/// Limits that are nearly level get in each other's way, so they are joined as a p-norm and not as a maximum. Fitted.
const SHARPNESS: f64 = 4.0;
/// From this share on, it is the idle SMs that are named, and not what the busy ones do.
const NOTABLY_IDLE: f64 = 1.0 / 3.0;
/// A launch that touches less than this share of what another does only tidies up, as by adding partial sums.
const MINOR_SHARE: f64 = 1.0 / 8.0;

/// How much larger a problem is than the one that ran.
#[derive(Clone, Copy, Debug)]
pub struct Growth {
    /// Its work, over that one's.
    pub work: f64,
    /// Its bytes, over that one's.
    pub bytes: f64,
    /// If it is known how the larger one launches the kernel: its launches, the blocks of each and the warps of each block,
    /// all over that one's.
    pub grid: Option<[f64; 3]>,
}

/// How long some launches would take, one after another, each with a cold L2.
#[derive(Clone, Debug, Default)]
pub struct Estimate {
    /// In milliseconds.
    pub ms: f64,
    /// For each of [`Bound::ALL`], the milliseconds that it alone would take.
    pub limits: Demand,
    /// For each, the milliseconds of the launches that it binds.
    pub binds: Demand,
    /// The warps on a busy SM in the longest launch, and the blocks of its grid.
    pub shape: [f64; 2],
    /// The bytes that move to and from DRAM.
    pub dram_bytes: f64,
    /// How long the longest launch runs, without its start.
    pub longest_ms: f64,
    /// In that launch, the slowest block's time over the mean.
    pub imbalance: f64,
    /// `limits`, for each profile by itself.
    pub parts: Vec<Demand>,
}

impl Estimate {
    /// For the launches as they ran.
    pub fn of<'a>(profiles: impl IntoIterator<Item = &'a Profile>) -> Self {
        Self::add_up(profiles.into_iter().map(|profile| (profile.clone(), profile.launches as f64)))
    }

    /// For a larger problem, with the grids that a real card would be given. Each profile has its own growth.
    pub fn grown(profiles: &[Profile], growths: impl IntoIterator<Item = Growth>) -> Self {
        let size = |profile: &Profile| profile.touched[0] + profile.touched[1];
        let most = profiles.iter().map(size).fold(0.0, f64::max);
        let grown = |(profile, growth): (&Profile, Growth)| {
            let launches = profile.launches as f64 * growth.grid.map_or(1.0, |grid| grid[0]);
            (profile.grown(growth, size(profile) < MINOR_SHARE * most), launches)
        };
        Self::add_up(profiles.iter().zip(growths).map(grown))
    }

    fn add_up(launches: impl Iterator<Item = (Profile, f64)>) -> Self {
        let mut total = Self::default();
        for (profile, count) in launches {
            let (limits, busy, bound) = profile.limits();
            let next = if profile.is_replayed { NEXT_NODE } else { NEXT_LAUNCH };
            let launching = count * next + if total.ms == 0.0 { FIRST_LAUNCH - next } else { 0.0 };
            let part = limits.map(|limit| count * limit / 1e6);
            total.parts.push(part);
            total.limits.iter_mut().zip(part).for_each(|(sum, ms)| *sum += ms);
            total.binds[bound as usize] += count * busy / 1e6;
            for times in [&mut total.limits, &mut total.binds] {
                times[Bound::Launch as usize] += launching / 1e6;
            }
            total.dram_bytes += count * limits[Bound::Dram as usize] * dram_bytes_in_a_nanosecond(profile.card);
            total.ms += (count * busy + launching) / 1e6;
            if busy / 1e6 > total.longest_ms {
                (total.longest_ms, total.imbalance) = (busy / 1e6, profile.imbalance);
                total.shape = [profile.warps * profile.resident.min(profile.deepest()), profile.blocks];
            }
        }
        total
    }
}

impl Profile {
    /// The blocks of the SM that gets the most.
    fn deepest(&self) -> f64 {
        (self.blocks / f64::from(self.card.multiprocessors)).ceil()
    }

    /// In nanoseconds: what each limit alone would take, and all of them together. And the one that binds.
    fn limits(&self) -> (Demand, f64, Bound) {
        use Bound::*;
        let mut limits: Demand = std::array::from_fn(|bound| self.demand.iter().map(|part| part[bound]).sum());
        let [read, written] = self.touched;
        let written_back = (written - UNWRITTEN_SHARE * self.card.l2_cache as f64).max(0.0);
        // Blocks that come back to the same bytes find them in L2, unless they pick at random from more than it holds.
        let missed = self.random[0] * (1.0 - self.card.l2_cache as f64 / 2.0 / self.random[1]).max(0.0);
        limits[Dram as usize] += (read + written_back + missed) / dram_bytes_in_a_nanosecond(self.card);
        limits[Blocks as usize] = self.blocks * BLOCK_START;

        // The launch ends with its busiest SM, however idle the others are by then.
        let crowding = self.deepest() * f64::from(self.card.multiprocessors) / self.blocks;
        limits[L1 as usize..=Tensor as usize].iter_mut().for_each(|limit| *limit *= crowding);
        limits[L2 as usize] *= (crowding / L2_HEADROOM).max(1.0);
        let block = limits[Latency as usize];
        let waves = (self.deepest() / self.resident).ceil();
        limits[Latency as usize] =
            (waves * (block + BLOCK_LATENCY / cycles_in_a_nanosecond(self.card))).max(block * self.imbalance);

        // L1 and shared memory are one pipe, and the pipes of arithmetic all go through the schedulers.
        let of = |bound: Bound| limits[bound as usize];
        let larger = |a: Bound, b: Bound| if of(b) > of(a) { b } else { a };
        let pipe = [Fp32, Integer, Fp64, Special, Tensor].into_iter().fold(Issue, larger);
        let mut parts = [Dram, L2, Constant, pipe, Atomics, Latency, Blocks].map(|bound| (of(bound), bound)).to_vec();
        parts.push((of(L1) + of(Shared), larger(L1, Shared)));
        let busy = parts.iter().map(|(time, _)| time.powf(SHARPNESS)).sum::<f64>().powf(SHARPNESS.recip());
        let (time, bound) = parts.into_iter().max_by(|a, b| a.0.total_cmp(&b.0)).unwrap_or((0.0, Launch));

        let idle = match bound {
            Dram | Atomics | Blocks => 0.0,
            Latency => 1.0 - waves * block / (block * self.imbalance).max(waves * block),
            _ => 1.0 - crowding.recip(),
        };
        limits[LastWave as usize] = idle * time;
        (limits, busy, if idle > NOTABLY_IDLE { LastWave } else { bound })
    }

    /// What runs once in each thread grows with the threads, a loop over pieces with the bytes, and other loops with the work.
    fn grown(&self, Growth { mut work, mut bytes, grid }: Growth, is_minor: bool) -> Self {
        let one_wave = self.resident * f64::from(self.card.multiprocessors);
        let (blocks, warps) = match (grid, self.grid) {
            (Some([_, blocks, warps]), _) => (self.blocks * blocks, self.warps * warps),
            (None, GridKind::Grows) => (self.blocks * bytes, self.warps),
            (None, GridKind::Strides) => ((self.blocks * bytes).max(self.blocks).min(one_wave), self.warps),
            (None, GridKind::Single) => (1.0, self.warps),
        };
        let [blocks, warps] = [blocks, warps].map(|count| count.round().max(1.0));
        let threads = blocks * warps / (self.blocks * self.warps);
        let mut once = threads;
        if let Some([launches, ..]) = grid {
            if is_minor {
                (work, bytes) = (threads, threads);
            } else if self.demand[1..].as_flattened().iter().all(|&time| time == 0.0) {
                // It has no loops, so if its threads grow less than its data, each was compiled to take more.
                once = threads.max(bytes / launches);
                (work, bytes) = (once, once);
            } else if work > bytes {
                work = bytes.max(work / launches);
            }
        }
        let mut demand = self.demand;
        for (part, factor) in demand.iter_mut().zip([once, bytes, work]) {
            part.iter_mut().for_each(|time| *time *= factor);
            part[Bound::Latency as usize] /= threads;
            part[Bound::Atomics as usize] /= if self.spreads_atomics { bytes } else { 1.0 };
        }
        let resident = (self.resident * self.warps / warps).floor().clamp(1.0, self.card.blocks_per_sm.into());
        let (touched, random) =
            (self.touched.map(|size| size * bytes), [self.random[0] * work, self.random[1] * bytes]);
        Self { blocks, warps, resident, demand, touched, random, ..*self }
    }
}
