//! Estimates what a rung that ran on the emulator would take on a real card, at the size that the lesson is timed at.

use std::collections::BTreeSet;

use cuda_emu::{Growth, Timed};

use super::Run;
use crate::emulation::Observed;
use crate::report::{Estimate, Grid, Projection};

/// The recorded times, which `scripts/verify_all --write-docs` keeps up to date. A line has a lesson, a card, a case, a
/// rung, its milliseconds, its work's amount and bytes, and each of its [`Grid`]s.
const RECORDED: &str = include_str!("recorded.tsv");
/// A lesson that is timed at more sizes is about the sizes, and none of them stands for the rest.
const MOST_SIZES: usize = 8;

struct Recorded {
    card: &'static str,
    case: &'static str,
    rung: &'static str,
    ms: f64,
    work: [f64; 2],
    grids: &'static str,
}

impl Recorded {
    /// Its launches of the same kernel, the blocks of each and their size, over `own`'s.
    fn grid_over(&self, own: &Grid) -> Option<[f64; 3]> {
        let figures = self.grids.split(' ').find_map(|grid| grid.strip_prefix(&own.kernel)?.strip_prefix(','))?;
        let figures = figures.split(',').zip([own.launches, own.blocks, own.threads]);
        let ratios: Option<Vec<f64>> = figures.map(|(its, own)| Some(its.parse::<f64>().ok()? / own as f64)).collect();
        let [launches, blocks, threads] = ratios?.try_into().ok()?;
        Some([launches, blocks / launches, threads / blocks])
    }
}

fn recorded(lesson: &str) -> impl Iterator<Item = Recorded> {
    RECORDED.lines().filter_map(move |line| {
        let fields = Vec::from_iter(line.strip_prefix(lesson)?.strip_prefix('\t')?.split('\t'));
        let [card, case, rung, ms, amount, bytes, grids] = fields.try_into().ok()?;
        Some(Recorded {
            card,
            case,
            rung,
            ms: ms.parse().ok()?,
            work: [amount.parse().ok()?, bytes.parse().ok()?],
            grids,
        })
    })
}

/// A case's operation and the name of its data, which stand on either side of its size.
fn kind_of(case: &str) -> (&str, &str) {
    let is_size = |word: &str| word.starts_with(|letter: char| letter.is_ascii_digit());
    let start: usize = case.split_inclusive(' ').take_while(|word| !is_size(word)).map(str::len).sum();
    let (operation, rest) = case.split_at(start);
    (operation, rest.find(' ').map_or("", |end| &rest[end..]))
}

impl Run {
    /// `None` for a rung that waits for copies to or from the host, of which the model knows nothing.
    pub(super) fn estimate(&self, seen: &Observed) -> Option<(Projection, Timed)> {
        let (profiles, open, options) = (seen.profiles.as_ref()?, self.open.as_ref()?, &self.state.options);
        let (card, own_case) = (profiles.first()?.card, self.state.case_name.as_str());
        let rows = Vec::from_iter(recorded(&self.state.report.lesson));
        let is_own_size = options.size.is_some() || !options.inputs.is_empty() || self.work.is_none();
        let alike = || rows.iter().filter(|row| kind_of(row.case) == kind_of(own_case));
        let of_operation = rows.iter().map(|row| row.case).filter(|case| kind_of(case).0 == kind_of(own_case).0);
        // A lesson's later cases of one kind are there to take other paths than the benchmark does.
        let mut earlier = self.state.report.results.iter().map(|row| row.case.as_str());
        let is_first = earlier.find(|case| kind_of(case) == kind_of(own_case)).is_none_or(|case| case == own_case);
        let has_benchmark = is_first && BTreeSet::from_iter(of_operation).len() <= MOST_SIZES;
        let case = alike().next().filter(|_| has_benchmark && !is_own_size).map_or(own_case, |row| row.case);

        let of_case = || rows.iter().filter(|row| row.case == case);
        let of_rung = of_case().find(|row| row.rung == open.name);
        let larger = of_rung.or(of_case().next()).map(|row| row.work).filter(|_| case != own_case);
        let growth =
            self.work.as_ref().zip(larger).map(|(own, [amount, bytes])| [amount / own.amount, bytes / own.bytes]);
        let growth = growth.filter(|factors| factors.iter().all(|factor| factor.is_normal()));
        let (case, [work, bytes]) = growth.map_or((own_case, [1.0; 2]), |growth| (case, growth));
        let of_rung = of_rung.filter(|row| row.case == case);
        let growths = seen.launches.iter().map(|launch| {
            let own = seen.grids.iter().find(|grid| grid.kernel == launch.bare_name());
            Growth { work, bytes, grid: own.zip(of_rung).and_then(|(own, row)| row.grid_over(own)) }
        });
        let timed = Timed::grown(profiles, growths);

        let record = of_rung.filter(|_| !open.replaced);
        let work = self.work.as_ref().map(|own| (own, own.amount * work));
        let projection = Projection {
            estimate: Estimate::of(&timed, card),
            case: case.to_owned(),
            estimated_rate: work.map(|(work, amount)| work.in_unit(amount / timed.ms * 1e3)),
            dram_bytes: timed.dram_bytes,
            recorded_ms: record.map(|row| row.ms),
            recorded_on: record.map(|row| row.card.to_owned()),
        };
        Some((projection, timed))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_case_is_matched_by_all_but_its_size() {
        assert_eq!(kind_of("fp16 8x16 power law"), ("fp16 ", " power law"));
        assert_eq!((kind_of("16"), kind_of("a_1 1")), (("", ""), ("a_1 ", "")));
        assert!(recorded("transpose").any(|row| row.rung == "naive") && recorded("transpos").next().is_none());
    }
}
