//! Seeded noise.

use crate::element::{ElementType, Number, Numeric};
use crate::parallel;

/// An endless, repeatable sequence of random numbers. Any one can be had directly, so all cores can draw from it and
/// the result is the same however many there are.
#[derive(Clone, Copy, Debug)]
pub struct Random {
    key: u64,
}

impl Random {
    /// The sequence of this seed and name. Those of other names are independent of it.
    pub fn new(seed: u64, name: &str) -> Self {
        Self { key: name.bytes().fold(mix(seed), |key, byte| mix(key ^ u64::from(byte))) }
    }

    /// Its 64 bits at `index`.
    #[inline]
    pub fn bits(self, index: usize) -> u64 {
        mix(self.key.wrapping_add((index as u64).wrapping_mul(GOLDEN_RATIO)))
    }

    /// Those bits as a number in [0, 1).
    #[inline]
    pub fn uniform(self, index: usize) -> f64 {
        (self.bits(index) >> 11) as f64 / (1_u64 << 53) as f64
    }

    pub(crate) fn fill(self, element: ElementType, bytes: &mut [u8]) {
        parallel::for_chunks(bytes, CHUNK * element.size(), |number, chunk| {
            element.fill(chunk, |index| self.bits(number * CHUNK + index));
        });
    }

    /// As `fill`, but floats are ±1 and ±2. Never 0, which would hide its term.
    pub(crate) fn fill_with_small_integers(self, element: ElementType, bytes: &mut [u8]) {
        if element.float_limits().is_none() {
            return self.fill(element, bytes);
        }
        parallel::for_chunks(bytes, CHUNK * element.size(), |number, chunk| {
            for (index, item) in (number * CHUNK..).zip(chunk.chunks_mut(element.size())) {
                element.write(Number::Integer([1, 2, -2, -1][(self.bits(index) >> 62) as usize]), item);
            }
        });
    }
}

/// The elements that one core fills at a time.
const CHUNK: usize = 1 << 18;
const GOLDEN_RATIO: u64 = 0x9e37_79b9_7f4a_7c15;

/// One step of SplitMix64.
#[inline]
fn mix(state: u64) -> u64 {
    let z = state.wrapping_add(GOLDEN_RATIO);
    let z = (z ^ (z >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let z = (z ^ (z >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    z ^ (z >> 31)
}

#[cfg(test)]
pub(crate) mod tests {
    use super::*;
    use crate::element::as_bytes_mut;

    pub fn noise(seed: u64, name: &str, len: usize) -> Vec<f32> {
        let mut values = vec![0.0; len];
        Random::new(seed, name).fill(ElementType::F32, as_bytes_mut(&mut values));
        values
    }

    #[test]
    fn noise_is_uniform_and_depends_on_seed_name_and_place() {
        let values = noise(1, "a", 1 << 19);
        let moment = |power| values.iter().map(|&x| f64::from(x).powi(power)).sum::<f64>() / values.len() as f64;
        assert!(moment(1).abs() < 0.005 && (moment(2) - 1.0 / 3.0).abs() < 0.005);
        assert!(values.iter().all(|x| x.abs() <= 1.0));
        assert_eq!(values[..8], noise(1, "a", 8));
        for other in [&noise(2, "a", 8), &noise(1, "b", 8), &values[1 << 18..][..8]] {
            assert!(other.iter().all(|x| !values[..8].contains(x)));
        }
    }
}
