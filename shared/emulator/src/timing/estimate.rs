//! From what launches ask of the GPU to how long they take.

use super::machine::*;
use super::profile::{GridKind, Profile};
use super::{Bound, Demand};

/// Limits that are nearly level get in each other's way, so they are joined as a p-norm and not as a maximum. Fitted.
const SHARPNESS: f64 = 4.0;
/// From this share on, it is the idle SMs that are named, and not what the busy ones do.
const NOTABLY_IDLE: f64 = 1.0 / 3.0;

/// How much larger a problem is than the one that ran.
#[derive(Clone, Copy, Debug)]
pub struct Growth {
    /// Its work, over that one's.
    pub work: f64,
    /// Its bytes, over that one's.
    pub bytes: f64,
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
}

impl Estimate {
    /// With a `growth`, the grids are those that a real card would be given for the larger problem.
    pub fn of<'a>(profiles: impl IntoIterator<Item = &'a Profile>, growth: Option<Growth>) -> Self {
        let (mut total, mut longest) = (Self::default(), 0.0);
        for profile in profiles {
            let profile = &growth.map_or_else(|| profile.clone(), |growth| profile.grown(growth));
            let (limits, busy, bound) = profile.limits();
            let count = profile.launches as f64;
            let launching = count * NEXT_LAUNCH + if total.ms == 0.0 { FIRST_LAUNCH - NEXT_LAUNCH } else { 0.0 };
            total.limits.iter_mut().zip(limits).for_each(|(sum, limit)| *sum += count * limit / 1e6);
            total.binds[bound as usize] += count * busy / 1e6;
            for times in [&mut total.limits, &mut total.binds] {
                times[Bound::Launch as usize] += launching / 1e6;
            }
            total.dram_bytes += count * limits[Bound::Dram as usize] * dram_bytes_in_a_nanosecond(profile.card);
            total.ms += (count * busy + launching) / 1e6;
            if busy > longest {
                (longest, total.shape) = (busy, [profile.warps * profile.resident.min(profile.deepest()), profile.blocks]);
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
        let mut limits: Demand = std::array::from_fn(|bound| self.demand[0][bound] + self.demand[1][bound]);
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
        limits[Latency as usize] = (waves * (block + BLOCK_LATENCY / cycles_in_a_nanosecond(self.card))).max(block * self.imbalance);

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

    /// A grid grows with the bytes, and so does what runs once in each thread. What is in loops grows with the work.
    fn grown(&self, Growth { work, bytes }: Growth) -> Self {
        let blocks = match self.grid {
            GridKind::Grows => (self.blocks * bytes).round().max(1.0),
            GridKind::Strides => (self.blocks * bytes).max(self.blocks).min(self.resident * f64::from(self.card.multiprocessors)),
            GridKind::Single => 1.0,
        };
        let mut demand = self.demand;
        for (part, factor) in demand.iter_mut().zip([blocks / self.blocks, work]) {
            part.iter_mut().for_each(|time| *time *= factor);
            part[Bound::Latency as usize] *= self.blocks / blocks;
        }
        Self { blocks, demand, touched: self.touched.map(|touched| touched * bytes), random: [self.random[0] * work, self.random[1] * bytes], ..*self }
    }
}
