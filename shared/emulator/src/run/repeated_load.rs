//! The quick way for the commonest load: a whole warp reads 32-bit words in the same pattern as last time.
//! The pattern's extent is known, so one comparison checks all the lanes.

use super::interpreter::Interpreter;
use super::locate::{Addresses, read, window};
use crate::check::pattern::Form;
use crate::lanes::{ALL_LANES, Lanes, each_lane};
use crate::memory::address;
use crate::program::{Access, Instruction, Space};

impl Interpreter<'_> {
    /// Does the load and returns true, or does nothing.
    #[inline(always)]
    pub(super) fn repeat_load(&mut self, access: &Access, instruction: &Instruction) -> bool {
        let (base, registers) = (instruction.inputs()[0], &self.frame.registers);
        let first = match base.wide {
            true => registers.wide(base)[0].wrapping_add_signed(access.offset),
            false => registers.narrow(base)[0].wrapping_add(access.offset as u32).into(),
        };
        let first = first | u64::from(window(access.space)) << 32;
        let space = address::space_of(first);
        if !access.is_plain_words || space != access.space || first & u64::from(access.bytes - 1) != 0 {
            return false;
        }
        let Some(window) = self.window(space, first, access.bytes) else { return false };
        let Some(pattern) = self.worker.harvest.tally.last_pattern(self.pc, space, first) else { return false };
        let offset = first.wrapping_sub(window.address) as i64;
        let is_inside = (0..=window.bytes as i64).contains(&offset)
            && offset + i64::from(pattern.lowest) >= 0
            && offset + i64::from(pattern.highest) + i64::from(access.bytes) <= window.bytes as i64;
        if !is_inside || self.frame.taints.touches(&[base], ALL_LANES) || !pattern.fits(&self.frame.registers, base) {
            return false;
        }
        let start = window.start + offset as usize;
        let needs_checks = self.checks()
            && !(space == Space::Shared
                && !self.grid.is_second_run
                && self.block.shadow.is_settled(start, pattern, access.bytes, self.block.order.barrier));

        for (word, &output) in instruction.outputs().iter().enumerate() {
            let (place, values) = (window.data.wrapping_add(start + 4 * word), self.frame.registers.narrow_mut(output));
            // SAFETY: the first lane is aligned, every step keeps that, and the lowest and highest are in the window.
            // Shared memory belongs to this host thread alone, so it needs no atomic reads.
            unsafe {
                match pattern.form {
                    Form::Uniform => *values = [read(place, 4) as u32; 32],
                    Form::Consecutive if space == Space::Shared => *values = place.cast::<Lanes<u32>>().read(),
                    _ => {
                        for (value, &step) in values.iter_mut().zip(&pattern.steps) {
                            *value = read(place.offset(step as isize), 4) as u32;
                        }
                    }
                }
            }
        }
        if needs_checks {
            let addresses =
                Addresses::new(space, each_lane(|lane| first.wrapping_add_signed(pattern.steps[lane].into())));
            // SAFETY: as above.
            let piece = unsafe { window.piece(space, start, pattern, access.bytes) };
            self.check_load(access, &piece, &addresses, instruction.outputs());
        } else {
            self.frame.taints.clear(instruction.outputs(), ALL_LANES);
        }
        self.worker.harvest.tally.loaded_again(self.pc, space, first);
        true
    }
}
