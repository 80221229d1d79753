//! Cuts a length into passes through global memory, and a pass into stages that a thread can hold.

/// The most points that one thread transforms, and so the largest prime factor that needs no Bluestein.
const LARGEST_RADIX: usize = 32;
/// The longest signal that one block takes. Its points then fill half of the registers.
const LONGEST_IN_ONE_PASS: usize = 16384;
/// Where points lie apart, a block takes at least this many neighbouring columns, which is a sector.
const FEWEST_COLUMNS: usize = 4;
/// What lets three such blocks share a multiprocessor.
const POINTS_IN_A_BLOCK: usize = 8800;

/// How a block does one pass. `mixed_radix.cu` says what the names mean.
#[derive(Clone, Copy, Debug)]
pub(super) struct Stages {
    /// Those that are not needed are 1.
    pub radices: [usize; 4],
    pub team: usize,
    pub count: usize,
    pub pitch: usize,
    /// The blocks that a multiprocessor's registers should hold.
    pub resident: usize,
}

pub(super) fn has_only_small_factors(n: usize) -> bool {
    (2..LARGEST_RADIX).fold(n, |n, factor| {
        std::iter::successors(Some(n), |n| (n % factor == 0).then(|| n / factor)).last().unwrap_or(n)
    }) == 1
}

/// The fewest passes for `n` points that lie `inner` apart, if a block has `room` for this many points.
pub(super) fn passes(n: usize, inner: usize, room: usize) -> Option<Vec<Stages>> {
    (1..=4).find_map(|count| split(n, count, inner > 1 || count > 1, room))
}

/// The one pass for a whole image, if a block can take it.
pub(super) fn of_image([height, width]: [usize; 2], room: usize) -> Option<Stages> {
    let starts_with_columns = |radices: &[usize; 4]| {
        let is_padded = height % 2 == 1 || radices[0].is_multiple_of(2);
        is_padded && (1..4).any(|stages| radices[..stages].iter().product::<usize>() == height)
    };
    Stages::quickest(height * width, false, room, &starts_with_columns)
}

/// `count` passes, as nearly alike as the factors allow.
fn split(n: usize, count: u32, are_apart: bool, room: usize) -> Option<Vec<Stages>> {
    if count == 1 {
        return Some(vec![Stages::quickest(n, are_apart, room, &|_| true)?]);
    }
    let even = (n as f64).powf(1.0 / f64::from(count)).round() as usize;
    let longest = POINTS_IN_A_BLOCK / FEWEST_COLUMNS;
    (2..=even).rev().filter(|&radix| n.is_multiple_of(radix) && n / radix <= longest.pow(count - 1)).find_map(|radix| {
        Some([vec![Stages::quickest(radix, true, room, &|_| true)?], split(n / radix, count - 1, true, room)?].concat())
    })
}

impl Stages {
    pub fn radix(&self) -> usize {
        self.radices.iter().product()
    }

    /// Tries every way to write `radix` as a product of up to four, with every team that suits one of the stages.
    fn quickest(radix: usize, are_apart: bool, room: usize, suits: &dyn Fn(&[usize; 4]) -> bool) -> Option<Self> {
        if radix > if are_apart { POINTS_IN_A_BLOCK / FEWEST_COLUMNS } else { LONGEST_IN_ONE_PASS } {
            return None;
        }
        let factors =
            |n: usize| (2..=LARGEST_RADIX).filter(move |&factor| n.is_multiple_of(factor)).chain((n == 1).then_some(1));
        let mut best: Option<(f64, Self)> = None;
        for first in factors(radix) {
            for second in factors(radix / first) {
                for third in factors(radix / first / second) {
                    let radices = [first, second, third, radix / first / second / third];
                    let teams =
                        radices.iter().filter(|&&r| r > 1).flat_map(|r| [1, 2].map(|each| (radix / r).div_ceil(each)));
                    let ways = teams
                        .filter(|_| suits(&radices))
                        .filter_map(|team| Self::costed(radices, team, are_apart, room));
                    best = best.into_iter().chain(ways).min_by(|a, b| a.0.total_cmp(&b.0));
                }
            }
        }
        best.map(|(_, stages)| stages)
    }

    /// Its cost is roughly the instructions for each point, idle lanes included.
    fn costed(radices: [usize; 4], team: usize, are_apart: bool, room: usize) -> Option<(f64, Self)> {
        let radix: usize = radices.iter().product();
        let held_in = |r: usize| (radix / r).div_ceil(team) * r;
        let used = || radices.into_iter().filter(|&r| r > 1);
        let points = used().map(held_in).max().filter(|&points| points <= LARGEST_RADIX)?;
        // Two registers for a point, as many for its twiddle, and some for addresses.
        let registers = (3 * points + 28).clamp(48, 128).next_multiple_of(8);
        let padded = if radices[0].is_multiple_of(2) { radix + radix / radices[0] } else { radix };
        let warps = |count: usize| (count * team).div_ceil(32);
        // Neighbouring lanes are a column's members, or else the columns, and should fall in neighbouring banks.
        let pitch = |count: usize| {
            let step = if are_apart { (16 / count).max(1) } else { team } % 16;
            padded + (16 + step - padded % 16) % 16
        };
        let fits = |&count: &usize| {
            let most = if count > 1 { room.min(POINTS_IN_A_BLOCK) } else { room };
            count * pitch(count) <= most
                && warps(count).next_multiple_of(4) * 32 * registers <= 1 << 16
                && warps(count) <= 32
        };
        let idle = |count: usize| (warps(count) * 32) as f64 / (count * team) as f64;
        let count = if are_apart {
            [128, 64, 32, 16, 8, FEWEST_COLUMNS]
                .into_iter()
                .filter(fits)
                .find(|&count| count <= 16 || count * team <= 256)?
        } else {
            let counts = (96_usize.div_ceil(team)..=(320 / team).max(1)).filter(fits);
            counts
                .min_by(|&a, &b| (idle(a) + 0.005 * warps(a) as f64).total_cmp(&(idle(b) + 0.005 * warps(b) as f64)))
                .or(Some(1).filter(fits))?
        };

        let of_stage = |r: usize| (SWAP + butterfly(r) + SINES / r as f64) * (held_in(r) * team) as f64 / radix as f64;
        let is_narrow = if are_apart { count < 8 } else { team < 8 && radix > LARGEST_RADIX };
        let penalty = 1.0 + 0.01 * points.saturating_sub(16) as f64 + 0.03 * 8_usize.saturating_sub(points) as f64;
        let cost = used().map(of_stage).sum::<f64>() * idle(count) * penalty * if is_narrow { 1.3 } else { 1.0 };
        let resident = ((1 << 16) / (warps(count) * 32 * registers)).clamp(1, 32 / warps(count));
        Some((cost, Self { radices, team, count, pitch: pitch(count), resident }))
    }
}

/// The instructions for a point's trip through shared memory and its twiddle; and for a butterfly's sines.
const SWAP: f64 = 14.0;
const SINES: f64 = 50.0;

/// The instructions for each point of `small_dft`.
fn butterfly(radix: usize) -> f64 {
    match (2..=radix).find(|&factor| radix.is_multiple_of(factor)) {
        Some(2) => 2.5 + butterfly(radix / 2),
        Some(prime) => prime as f64 + 2.0 + butterfly(radix / prime),
        None => 0.0,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_length_of_small_factors_has_passes_that_fit_the_smallest_card() {
        let room = (48 << 10) / 8;
        let large = [10_000, 16_384, 44_100, 48_000, 29_791, 1_000_000, 14_348_907, 5_764_801, 1 << 24, 1 << 25];
        for (n, inner) in (2..1100).chain(large).filter(|&n| has_only_small_factors(n)).flat_map(|n| [(n, 1), (n, 3)]) {
            let passes = passes(n, inner, room).unwrap_or_else(|| panic!("{n} has none"));
            assert_eq!(passes.iter().map(Stages::radix).product::<usize>(), n);
            assert!(
                passes.iter().all(|pass| pass.count * pass.pitch <= room && pass.count * pass.team <= 1024),
                "{passes:?}"
            );
        }
        assert!(has_only_small_factors(31 * 31 * 8) && !has_only_small_factors(2 * 37));
    }
}
