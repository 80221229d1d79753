//! Division by multiplying.

/// `Divisor` in divisor.cuh.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub(crate) struct Divisor {
    value: u32,
    multiplier: u32,
    shift: u32,
}

impl Divisor {
    /// For a value from 1 to 2³¹. Its reciprocal, rounded up, is (2³² + multiplier) / 2^(32 + shift).
    pub fn new(value: u32) -> Self {
        let shift = value.next_power_of_two().ilog2();
        Self { value, multiplier: (1_u64 << (32 + shift)).div_ceil(value.into()) as u32, shift }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn multiplying_divides_exactly_up_to_the_largest_index() {
        const LAST: u32 = (1 << 31) - 1;
        for value in [1, 2, 3, 7, 49, 768, 50_257, (1 << 30) + 1, LAST, 1 << 31] {
            let Divisor { multiplier, shift, .. } = Divisor::new(value);
            for n in
                [0, value - 1, value.min(LAST), (LAST / value * value).saturating_sub(1), LAST / value * value, LAST]
            {
                let high = ((u64::from(n) * u64::from(multiplier)) >> 32) as u32;
                assert_eq!((high + n) >> shift, n / value, "{n} / {value}");
            }
        }
    }
}
