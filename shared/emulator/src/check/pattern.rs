//! The shape of a warp's access. Most instructions repeat one shape, so all that follows from it is worked out once.

use crate::lanes::{ALL_LANES, Lanes, Mask, Register, Registers, any_bits, each_lane, first_lane, has_lane};

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Form {
    /// Every lane has the same address.
    Uniform,
    /// Each lane has the word after its neighbour's.
    Consecutive,
    /// Some other shape that the whole warp takes part in, and that is aligned if its first lane is.
    Regular,
    #[default]
    Irregular,
}

#[derive(Clone, Default)]
pub(crate) struct Pattern {
    mask: Mask,
    /// Each lane's address, less the first lane's.
    pub steps: Lanes<i32>,
    pub lowest: i32,
    pub highest: i32,
    pub form: Form,
}

impl Pattern {
    /// Takes on the shape of an access of `bytes` a lane. Returns whether that changed it.
    #[inline(always)]
    pub fn learn(&mut self, addresses: &Lanes<u32>, mask: Mask, bytes: u32) -> bool {
        let origin = addresses[first_lane(mask)];
        let steps =
            each_lane(|lane| if has_lane(mask, lane) { addresses[lane].wrapping_sub(origin) as i32 } else { 0 });
        let is_new = mask != self.mask || any_bits(|lane| steps[lane] ^ self.steps[lane]) != 0;
        if is_new {
            *self = Self::new(mask, steps, bytes);
        }
        is_new
    }

    #[inline(never)]
    fn new(mask: Mask, steps: Lanes<i32>, bytes: u32) -> Self {
        let (lowest, highest) = (steps.into_iter().fold(0, i32::min), steps.into_iter().fold(0, i32::max));
        let form = if mask != ALL_LANES || steps.iter().any(|&step| step as u32 & (bytes - 1) != 0) {
            Form::Irregular
        } else if lowest == highest {
            Form::Uniform
        } else if steps == each_lane(|lane| 4 * lane as i32) {
            Form::Consecutive
        } else {
            Form::Regular
        };
        Self { mask, steps, lowest, highest, form }
    }

    /// Whether the whole warp's addresses in `base` have this shape, and it is not irregular.
    #[inline(always)]
    pub fn fits(&self, registers: &Registers, base: Register) -> bool {
        let differences = if base.wide {
            let base = registers.wide(base);
            any_bits(|lane| base[lane].wrapping_sub(base[0]) ^ i64::from(self.steps[lane]) as u64)
        } else {
            let base = registers.narrow(base);
            any_bits(|lane| base[lane].wrapping_sub(base[0]) ^ self.steps[lane] as u32).into()
        };
        differences == 0 && self.form != Form::Irregular
    }
}
