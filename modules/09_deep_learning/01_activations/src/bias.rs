//! How a bias lies over an array of shape `[batch, channels, plane]`.

use lesson::{Error, Result};

/// The kernel counts the elements of one image in 31 bits.
const LARGEST_IMAGE: usize = 1 << 31;

/// The first extent of an array of `len` elements whose shape is `[batch, channels, plane]`.
pub(crate) fn batch_of(name: &str, len: usize, channels: usize, plane: usize) -> Result<usize> {
    let each = channels.saturating_mul(plane);
    if len.is_multiple_of(each) {
        return Ok(len / each.max(1));
    }
    let unit = if plane == 1 { format!("rows of {channels}") } else { format!("{channels} channels of {plane}") };
    Err(Error::input(format!("{name} has {len} elements, which do not divide into the bias's {unit}")))
}

/// `Bias` in bias.cuh.
#[repr(C)]
#[derive(Default)]
pub(crate) struct OnDevice {
    address: u64,
    channels: Divisor,
    plane: Divisor,
}

impl OnDevice {
    /// Neither extent may be zero.
    pub fn new(address: u64, channels: usize, plane: usize) -> Result<Self> {
        if channels.saturating_mul(plane) > LARGEST_IMAGE {
            return Err(Error::input(format!(
                "a bias may span 2^31 elements at most, and this spans {channels}x{plane}"
            )));
        }
        Ok(Self { address, channels: Divisor::new(channels as u32), plane: Divisor::new(plane as u32) })
    }
}

/// `Divisor` in bias.cuh.
#[repr(C)]
#[derive(Default)]
struct Divisor {
    value: u32,
    multiplier: u32,
    shift: u32,
}

impl Divisor {
    /// For a value from 1 to 2³¹. Its reciprocal, rounded up, is (2³² + multiplier) / 2^(32 + shift).
    fn new(value: u32) -> Self {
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
        assert!(OnDevice::new(0, 2, 1 << 30).is_ok() && OnDevice::new(0, 3, 1 << 30).is_err());
    }
}
