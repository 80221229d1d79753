//! The shape of a warp's access. Most instructions repeat one shape, so all that follows from it is worked out once.

use crate::lanes::{Bits, Lanes, Mask, Register, Registers, any_bits, each_lane, first_lane, spread};

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Form {
    /// Every lane has the same address.
    Uniform,
    /// Each lane has the word after its neighbour's.
    Consecutive,
    /// Some other shape that is aligned if its first lane is.
    Regular,
    #[default]
    Irregular,
}

#[derive(Clone, Default)]
pub(crate) struct Pattern {
    pub mask: Mask,
    /// The `spread` of that.
    lanes: Lanes<i32>,
    /// Each lane's address, less the first lane's; 0 for those that take no part.
    pub steps: Lanes<i32>,
    pub lowest: i32,
    pub highest: i32,
    pub form: Form,
    /// The first lane's address, when it was last repeated.
    pub start: u64,
}

impl Pattern {
    /// Each masked lane's address, less the first one's.
    #[inline(always)]
    pub fn steps_of(addresses: &Lanes<u32>, mask: Mask) -> Lanes<i32> {
        let (origin, lanes) = (addresses[first_lane(mask)], spread(mask));
        each_lane(|lane| addresses[lane].wrapping_sub(origin).kept_by(lanes[lane]) as i32)
    }

    #[inline(always)]
    pub fn is(&self, mask: Mask, steps: &Lanes<i32>) -> bool {
        mask == self.mask && any_bits(|lane| steps[lane] ^ self.steps[lane]) == 0
    }

    #[inline(never)]
    pub fn new(mask: Mask, steps: Lanes<i32>, bytes: u32) -> Self {
        let (lowest, highest) = (steps.into_iter().fold(0, i32::min), steps.into_iter().fold(0, i32::max));
        let form = if any_bits(|lane| steps[lane] as u32) & (bytes - 1) != 0 {
            Form::Irregular
        } else if lowest == highest {
            Form::Uniform
        } else if steps == each_lane(|lane| 4 * lane as i32) {
            Form::Consecutive
        } else {
            Form::Regular
        };
        Self { mask, lanes: spread(mask), steps, lowest, highest, form, start: 0 }
    }

    /// Whether its lanes' addresses in `base` have this shape, and it is not irregular.
    #[inline(always)]
    pub fn fits(&self, registers: &Registers, base: Register) -> bool {
        let first = first_lane(self.mask);
        let differences = if base.wide {
            let base = registers.wide(base);
            self.in_its_lanes(|lane| base[lane].wrapping_sub(base[first]) ^ i64::from(self.steps[lane]) as u64)
        } else {
            let base = registers.narrow(base);
            self.in_its_lanes(|lane| base[lane].wrapping_sub(base[first]) ^ self.steps[lane] as u32).into()
        };
        differences == 0 && self.form != Form::Irregular
    }

    #[inline(always)]
    fn in_its_lanes<T: Bits>(&self, bits: impl Fn(usize) -> T) -> T {
        any_bits(|lane| bits(lane).kept_by(self.lanes[lane]))
    }
}
