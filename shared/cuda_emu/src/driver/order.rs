//! Which work is sure to have finished before which: vector clocks.
//!
//! Work that uses memory takes the next tick of a timeline, on which each tick comes after the one before. A timeline
//! is not tied to a stream: work continues any whose last tick it comes after. So graphs need no rule of their own, and
//! there are only as many timelines as there has been work side by side.

/// For each timeline, the last tick that has finished.
#[derive(Clone, Debug, Default)]
pub(crate) struct Clock(Vec<u64>);

/// One piece of work's place on a timeline.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Tick {
    timeline: usize,
    count: u64,
}

impl Clock {
    pub fn includes(&self, Tick { timeline, count }: Tick) -> bool {
        self.0.get(timeline).is_some_and(|&finished| finished >= count)
    }

    pub fn join(&mut self, other: &Self) {
        self.0.resize(self.0.len().max(other.0.len()), 0);
        self.0.iter_mut().zip(&other.0).for_each(|(own, &other)| *own = other.max(*own));
    }

    /// On the clock of all that was ever issued: adds work that comes after `clock`, and moves `clock` on to its end.
    pub fn add_after(&mut self, clock: &mut Self) -> Tick {
        let timeline = self.0.iter().zip(&clock.0).position(|(last, own)| last == own).unwrap_or(self.0.len());
        for Self(counts) in [&mut *self, &mut *clock] {
            counts.resize(counts.len().max(timeline + 1), 0);
            counts[timeline] += 1;
        }
        Tick { timeline, count: self.0[timeline] }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Against reachability, in every graph of five nodes.
    #[test]
    fn a_clock_includes_exactly_the_work_before_it() {
        for mut edges in 0..1 << 10 {
            let (mut issued, mut nodes) = (Clock::default(), Vec::<(Clock, Tick, u32)>::new());
            for node in 0..5 {
                let (mut clock, mut ancestors) = (Clock::default(), 1 << node);
                for (earlier, _, its_ancestors) in &nodes {
                    if edges & 1 == 1 {
                        clock.join(earlier);
                        ancestors |= its_ancestors;
                    }
                    edges >>= 1;
                }
                let tick = issued.add_after(&mut clock);
                nodes.push((clock, tick, ancestors));
            }
            for (clock, _, ancestors) in &nodes {
                let included = nodes.iter().enumerate().filter(|(_, (_, tick, _))| clock.includes(*tick));
                assert_eq!(included.map(|(index, _)| 1 << index).sum::<u32>(), *ancestors);
            }
        }
    }
}
