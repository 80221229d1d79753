//! Tells fair draws from biased ones.
//!
//! Lay the weights that are still in the urn end to end. A fair draw, moved to a random place within its item's stretch, is
//! uniform along that line, and independent of all earlier draws. That holds exactly, with replacement or without. χ² tests
//! then look at how those places fill equal bins.

use lesson::{Error, Random, Result};

/// A fair sampler's χ² lies further out than this many standard deviations about once in 10⁹ tests.
const MOST_DEVIATIONS: f64 = 6.0;
/// With fewer draws in a bin, its count is too far from normal for χ².
const DRAWS_IN_A_BIN: usize = 32;

/// Sums of stretches of weights in a binary tree, so that one can be taken out. Node 1 is the total.
struct Urn(Vec<f64>);

impl Urn {
    fn new(weights: impl ExactSizeIterator<Item = f64>) -> Self {
        let leaves = weights.len().next_power_of_two();
        let mut nodes = vec![0.0; 2 * leaves];
        nodes[leaves..].iter_mut().zip(weights).for_each(|(node, weight)| *node = weight);
        (1..leaves).rev().for_each(|node| nodes[node] = nodes[2 * node] + nodes[2 * node + 1]);
        Self(nodes)
    }

    /// How far along the whole line this share of an item's stretch is.
    fn place(&self, item: usize, share: f64) -> f64 {
        let mut node = self.0.len() / 2 + item;
        let mut before = share * self.0[node];
        while node > 1 {
            before += self.0[node - 1] * (node % 2) as f64;
            node /= 2;
        }
        before / self.0[1]
    }

    /// Adds up anew, since subtracting a huge weight would lose the small ones.
    fn remove(&mut self, item: usize) {
        let mut node = self.0.len() / 2 + item;
        self.0[node] = 0.0;
        while node > 1 {
            node /= 2;
            self.0[node] = self.0[2 * node] + self.0[2 * node + 1];
        }
    }
}

/// Returns the largest distance of a χ² from what is expected, in standard deviations. It uses `most_bins` at most.
pub fn judge(weights: &[f32], picks: &[i32], replaces: bool, most_bins: usize) -> Result<f64> {
    let mut is_in_the_urn = Vec::from_iter(weights.iter().map(|&weight| weight != 0.0));
    for (draw, &pick) in picks.iter().enumerate() {
        let problem = match is_in_the_urn.get_mut(pick as usize) {
            None => "which is no item",
            Some(false) if weights[pick as usize] == 0.0 => "whose weight is 0",
            Some(false) => "which was drawn before",
            Some(is_in) => {
                *is_in = replaces;
                continue;
            }
        };
        return Err(Error::failure(format!("draw {draw} is {pick}, {problem}")));
    }

    // A bias towards some places shows in the items' own order, and one towards some sizes when they are sorted.
    let judge_in = |by_weight: bool| {
        let mut order =
            Vec::from_iter((0..).zip(weights).map(|(item, weight): (u32, _)| (weight.abs().to_bits(), item)));
        if by_weight {
            order.sort_unstable();
        }
        let (mut urn, mut rank) =
            (Urn::new(order.iter().map(|&(bits, _)| f32::from_bits(bits).into())), vec![0; weights.len()]);
        (0..).zip(&order).for_each(|(place, &(_, item)): (u32, _)| rank[item as usize] = place);
        let place =
            |urn: &Urn, draw: usize| urn.place(rank[picks[draw] as usize] as usize, Random::new(0, "").uniform(draw));
        let places = match replaces {
            true => lesson::parallel::map(picks.len(), |draw| place(&urn, draw)),
            false => Vec::from_iter(
                (0..picks.len()).map(|draw| (place(&urn, draw), urn.remove(rank[picks[draw] as usize] as usize)).0),
            ),
        };
        uniformity(&places, most_bins, if by_weight { "sorted by weight" } else { "in their order" })
    };
    lesson::parallel::map(2, |order| judge_in(order == 1))
        .into_iter()
        .try_fold(0.0, |worst: f64, own| Ok(worst.max(own?)))
}

/// Few bins show a slight, broad bias, and many a narrow one. Pairs show draws that depend on each other.
fn uniformity(places: &[f64], most_bins: usize, order: &str) -> Result<f64> {
    if let Some(draw) = places.iter().position(|place| place.min(1.0 - place) * (places.len() as f64) < 1e-9) {
        return Err(Error::failure(format!("draw {draw} is far too unlikely, even among so many")));
    }
    let pairs = Vec::from_iter(places.chunks_exact(2).map(|pair| ((8.0 * pair[0]).floor() + pair[1]) / 8.0));
    let mut worst: f64 = 0.0;
    for (what, places, most) in
        [("draws", places, 16), ("draws", places, 1024), ("draws", places, usize::MAX), ("pairs of draws", &pairs, 64)]
    {
        let bins = most.min(most_bins).min(places.len() / DRAWS_IN_A_BIN);
        if bins < 4 {
            continue;
        }
        let (mut counts, expected, freedom) = (vec![0_u32; bins], places.len() as f64 / bins as f64, bins as f64 - 1.0);
        places.iter().for_each(|place| counts[((place * bins as f64) as usize).min(bins - 1)] += 1);
        let chi_squared = counts.iter().map(|&count| (f64::from(count) - expected).powi(2) / expected).sum::<f64>();
        // The cube root of χ² is close to normal (Wilson and Hilferty).
        let variance = 2.0 / (9.0 * freedom);
        let deviations = ((chi_squared / freedom).cbrt() - 1.0 + variance) / variance.sqrt();
        if deviations.abs() > MOST_DEVIATIONS {
            let fault = if deviations > 0.0 { "biased" } else { "too even to be random" };
            return Err(Error::failure(format!(
                "the {what} are {fault}: with the items {order}, χ² is {chi_squared:.0} for {freedom} degrees of freedom"
            )));
        }
        worst = worst.max(deviations.abs());
    }
    Ok(worst)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn judge(weights: &[f32], picks: &[i32], replaces: bool) -> Result<f64> {
        super::judge(weights, picks, replaces, usize::MAX)
    }

    /// One draw after another, by the definition, from weights raised to this power.
    fn draws(weights: &[f32], count: usize, replaces: bool, power: f32, seed: u64) -> Vec<i32> {
        let mut left = Vec::from_iter(weights.iter().map(|weight| f64::from(weight.powf(power))));
        let one = |draw| {
            let mut mark = Random::new(seed, "draws").uniform(draw) * left.iter().sum::<f64>();
            let pick = left.iter().position(|weight| (mark -= weight, mark < 0.0).1).unwrap();
            left[pick] *= f64::from(replaces);
            pick as i32
        };
        (0..count).map(one).collect()
    }

    #[test]
    fn fair_draws_pass_and_biased_ones_fail() {
        let weights = Vec::from_iter((0..3000).map(|item| (1 + item * 7 % 10) as f32));
        for (replaces, count, wrong_power) in [(true, 20_000, 0.8), (false, 2000, 0.4)] {
            assert!(
                (0..5)
                    .all(|seed| judge(&weights, &draws(&weights, count, replaces, 1.0, seed), replaces).unwrap() < 4.0)
            );
            let biased = judge(&weights, &draws(&weights, count, replaces, wrong_power, 0), replaces);
            assert!(biased.unwrap_err().to_string().contains("biased: with the items sorted by weight"));
        }
        let twice = Vec::from_iter(draws(&weights, 500, true, 1.0, 0).into_iter().flat_map(|pick| [pick; 2]));
        assert!(judge(&weights, &twice, true).unwrap_err().to_string().contains("pairs of draws are biased"));
        let in_turn = Vec::from_iter((0..64_000).map(|draw| draw * 7 % 64));
        assert!(judge(&[1.0; 64], &in_turn, true).unwrap_err().to_string().contains("too even"));
    }

    #[test]
    fn an_impossible_draw_is_named() {
        for (picks, problem) in
            [([0, -1], "no item"), ([0, 3], "no item"), ([0, 1], "weight is 0"), ([2, 2], "drawn before")]
        {
            assert!(judge(&[1.0, 0.0, -2.0], &picks, false).unwrap_err().to_string().ends_with(problem));
        }
    }
}
